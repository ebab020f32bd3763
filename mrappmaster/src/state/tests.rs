use std::collections::VecDeque;

use heddle_common::net::Address;

use super::*;

/// Plays the ResourceManager and the workers, and keeps the time.
struct Stage {
    job: JobState,
    now: Instant,
    granted: i64,
    gathered: Vec<TaskAttemptId>,
    report: Option<JobReport>,
}

const RULES: Rules = Rules {
    map: TaskRules { memory_mb: 256, max_failures: 2 },
    reduce: TaskRules { memory_mb: 256, max_failures: 2 },
    timeout: Some(Duration::from_secs(600)),
};

impl Stage {
    /// Each map is written as the `host/rack` pairs that hold its input.
    fn new(maps: &[&str], reduces: u32, cores: u32, rules: Rules) -> Self {
        let replica =
            |text: &str| text.split_once('/').map(|(host, rack)| (host.to_owned(), format!("/{rack}")));
        let maps = maps.iter().map(|replicas| replicas.split(' ').filter_map(replica).collect()).collect();
        let outline =
            Outline { id: "job_1_0001".parse().unwrap(), maps, reduces, has_output: true, first_attempt: 0 };
        let job = JobState::new(outline, rules, Room { cores, nodes: 2 });
        Self { job, now: Instant::now(), granted: 0, gathered: Vec::new(), report: None }
    }

    fn handle(&mut self, event: Event) {
        let mut effects = VecDeque::from(self.job.handle(event, self.now));
        while let Some(effect) = effects.pop_front() {
            assert!(self.report.is_none(), "{effect:?} after the end");
            match effect {
                Effect::Gather(attempt) => {
                    self.gathered.push(attempt);
                    effects.extend(self.job.handle(Event::Gathered(attempt), self.now));
                }
                Effect::Finish(report) => self.report = Some(report),
                Effect::Launch(_) | Effect::Release(_) => {}
            }
        }
    }

    fn grant(&mut self, host: &str) -> ContainerId {
        self.granted += 1;
        let container = ContainerId::new("appattempt_1_0001_000001".parse().unwrap(), 0, self.granted);
        self.handle(Event::Granted { container, host: host.to_owned(), memory_mb: 256 });
        container
    }

    fn attempt(&self, container: ContainerId) -> TaskAttemptId {
        self.job.worker(container).unwrap().attempt.unwrap()
    }

    fn succeed(&mut self, container: ContainerId) {
        let mut counters = Counters::new();
        counters.add("test", "tasks", 1);
        let ending = Ending::Succeeded { counters, shuffle: Address::new("host", 1) };
        self.handle(Event::Ended(container, self.attempt(container), ending));
    }

    fn fail(&mut self, container: ContainerId) {
        self.handle(Event::Ended(container, self.attempt(container), Ending::Failed("boom".into())));
    }

    fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.handle(Event::Tick);
    }

    fn doing(&self, container: ContainerId) -> String {
        match self.job.worker(container).map(|worker| worker.attempt) {
            None => "released".into(),
            Some(None) => "waiting".into(),
            Some(Some(attempt)) => attempt.to_string().replace("attempt_1_0001_", "").replace("00000", ""),
        }
    }

    fn asks(&mut self) -> String {
        let asks = self
            .job
            .changed_asks()
            .into_iter()
            .map(|ask| format!("{}:{}={}", ask.priority, ask.place, ask.containers));
        asks.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn maps_run_near_their_input_and_their_workers_go_on_to_reduce() {
    let mut stage = Stage::new(&["a/1", "b/2", "c/2"], 1, 2, RULES);
    assert_eq!(stage.asks(), "20:*=2 20:/1=1 20:/2=2 20:a=1 20:b=1 20:c=1");
    let (on_c, on_a, surplus) = (stage.grant("c"), stage.grant("a"), stage.grant("b"));
    assert_eq!([stage.doing(on_c), stage.doing(on_a), stage.doing(surplus)], ["m_2_0", "m_0_0", "released"]);
    assert_eq!(stage.asks(), "20:*=0 20:/1=0 20:/2=0 20:a=0 20:b=0 20:c=0");

    stage.succeed(on_c);
    stage.succeed(on_a);
    assert_eq!([stage.doing(on_c), stage.doing(on_a)], ["m_1_0", "waiting"]);
    assert_eq!(stage.job.progress(), Progress { maps: 66, reduces: 0 });
    stage.succeed(on_c);
    assert_eq!([stage.doing(on_c), stage.doing(on_a), stage.asks()], ["r_0_0", "released", ""]);
    stage.succeed(on_c);

    let JobReport { counters, failure } = stage.report.unwrap();
    assert_eq!(failure, None);
    assert_eq!(
        ["Data-local map tasks", "Rack-local map tasks"].map(|name| counters.get(JOB_COUNTERS, name)),
        [2, 1]
    );
}

#[test]
fn larger_reducers_get_containers_of_their_own() {
    let mut stage =
        Stage::new(&[""], 1, 2, Rules { reduce: TaskRules { memory_mb: 512, ..RULES.reduce }, ..RULES });
    let worker = stage.grant("a");
    stage.succeed(worker);
    assert_eq!([stage.doing(worker), stage.asks()], ["released", "10:*=1"]);
}

#[test]
fn only_a_tasks_own_faults_use_up_its_attempts() {
    let mut stage = Stage::new(&[""], 0, 1, RULES);
    let container = stage.grant("a");
    stage.handle(Event::Lost { container, exit_status: exit_status::PREEMPTED, diagnostics: String::new() });
    let hung = stage.grant("a");
    let late = stage.attempt(hung);
    stage.pass(601);
    stage.handle(Event::Ended(hung, late, Ending::Failed("too late to matter".into())));
    assert_eq!(stage.job.failures()[0].reason, "it made no progress for 600s (mapreduce.task.timeout)");

    let last = stage.grant("a");
    stage.fail(last);
    assert_eq!(stage.report.unwrap().failure.unwrap(), "task_1_0001_m_000000 failed 2 times: boom");
}

#[test]
fn tasks_that_mostly_wait_run_wider_than_the_cores() {
    let mut stage = Stage::new(&[""; 10], 0, 1, RULES);
    let worker = stage.grant("a");
    assert_eq!(stage.asks(), "");
    stage.handle(Event::Pulse(worker, Pulse { progress: None, has_advanced: false, is_blocked: true }));
    assert_eq!(stage.asks(), "20:*=2");
}

#[test]
fn no_container_is_held_for_long() {
    let mut stage = Stage::new(&[""; 2], 2, 2, RULES);
    let (quick, slow) = (stage.grant("a"), stage.grant("a"));
    stage.succeed(quick);
    stage.pass(11);
    assert_eq!(stage.doing(quick), "released");
    stage.succeed(slow);
    assert_eq!([stage.doing(slow), stage.asks()], ["released", "10:*=2"]);
}

#[test]
fn a_job_without_tasks_succeeds_at_once() {
    let mut stage = Stage::new(&[], 0, 1, RULES);
    stage.pass(0);
    assert_eq!(stage.report.unwrap().failure, None);
}

/// On clusters as small as one slot, under lost containers, failures and lost map output.
#[test]
fn every_task_counts_exactly_once_whatever_goes_wrong() {
    let patient = TaskRules { max_failures: u32::MAX, ..RULES.map };
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (maps, reduces, slots) = (random.usize(1..8), random.u32(0..4), random.usize(1..4));
        let rules = Rules { map: patient, reduce: patient, ..RULES };
        let mut stage = Stage::new(&vec!["a/1 b/2"; maps], reduces, random.u32(1..4), rules);
        let mut wanted = BTreeMap::new();
        for step in 0.. {
            assert!(step < 10_000, "seed {seed} does not finish");
            let asks = stage.job.changed_asks().into_iter().filter(|ask| ask.place == "*");
            wanted.extend(asks.map(|ask| (ask.priority, ask.containers)));
            if let Some(count) =
                wanted.values_mut().find(|count| **count > 0).filter(|_| stage.job.workers.len() < slots)
            {
                *count -= 1;
                stage.grant(["a", "b", "c"][random.usize(..3)]);
            }
            let busy: Vec<_> =
                stage.job.workers.iter().filter_map(|(id, worker)| Some((*id, worker.attempt?))).collect();
            let Some((container, attempt)) = random.choice(busy) else { continue };
            match random.u8(..10) {
                0 => stage.fail(container),
                1 => stage.handle(Event::Lost { container, exit_status: 137, diagnostics: String::new() }),
                2 if attempt.task.kind == TaskKind::Reduce => {
                    let map = random.choice(stage.job.map_outputs()).unwrap().attempt;
                    stage.handle(Event::FetchFailed(container, map));
                }
                3 => stage.pass(3),
                _ => stage.succeed(container),
            }
            if stage.report.is_some() {
                break;
            }
        }
        let gathered: BTreeSet<_> = stage.gathered.iter().map(|attempt| attempt.task).collect();
        let writers = if reduces == 0 { maps } else { reduces as usize };
        assert_eq!((stage.gathered.len(), gathered.len()), (writers, writers), "seed {seed}");
        assert_eq!(
            stage.report.unwrap().counters.get("test", "tasks"),
            maps as i64 + i64::from(reduces),
            "seed {seed}"
        );
    }
}
