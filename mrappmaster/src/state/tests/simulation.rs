//! Random jobs on random clusters, as small as one slot, under every fault at once.

use fastrand::Rng;
use heddle_yarn::{ResourceRequest, exit_status};

use super::*;

const HOSTS: [&str; 6] = ["a1", "b1", "a2", "b2", "a3", "b3"];

/// A ResourceManager that knows asks, the blacklist and each host's slots.
struct Cluster {
    stage: Stage,
    random: Rng,
    slots: Vec<usize>,
    asks: BTreeMap<(i32, String), ResourceRequest>,
    blacklist: BTreeSet<String>,
    held: BTreeMap<ContainerId, usize>,
    /// Attempts that never end by themselves.
    hung: BTreeSet<TaskAttemptId>,
    /// Then the job may want more room than its input's hosts have.
    may_block: bool,
}

impl Cluster {
    fn new(plan: Plan, slots: Vec<usize>, random: Rng) -> Self {
        let (asks, blacklist, held, hung) = Default::default();
        Self { stage: Stage::new(plan), random, slots, asks, blacklist, held, hung, may_block: true }
    }

    fn free(&self, host: usize) -> usize {
        self.slots[host] - self.held.values().filter(|at| **at == host).count()
    }

    fn allocate(&mut self) {
        let request = self.stage.job.changed_asks();
        self.asks.extend(request.asks.into_iter().map(|ask| ((ask.priority, ask.place.clone()), ask)));
        self.blacklist.extend(request.blacklist_additions);
        self.blacklist.retain(|host| !request.blacklist_removals.contains(host));
        for container in Vec::from_iter(self.held.keys().copied()) {
            if self.stage.job.worker(container).is_none() {
                self.held.remove(&container);
                self.stage.lose(container, exit_status::ABORTED);
            }
        }
        for priority in [10, 20] {
            while let Some(host) = self.place(priority) {
                for place in [HOSTS[host], "*"] {
                    let ask = self.asks.get_mut(&(priority, place.to_owned()));
                    ask.into_iter().for_each(|ask| ask.containers = ask.containers.saturating_sub(1));
                }
                self.held.insert(self.stage.grant(HOSTS[host], SLOT_MB), host);
            }
        }
        let headroom_mb = (0..self.slots.len()).map(|host| self.free(host) as u64 * SLOT_MB).sum();
        self.stage.handle(Event::Answered { headroom_mb, nodes: self.slots.len() as u32 });
    }

    fn place(&self, priority: i32) -> Option<usize> {
        let ask = |place: &str| self.asks.get(&(priority, place.to_owned())).filter(|ask| ask.containers > 0);
        let anywhere = ask("*")?;
        let mut open = (0..self.slots.len())
            .filter(|&host| self.free(host) > 0 && !self.blacklist.contains(HOSTS[host]));
        let preferred = open.clone().find(|&host| ask(HOSTS[host]).is_some());
        preferred.or_else(|| open.next().filter(|_| anywhere.relax_locality))
    }

    /// Lets one attempt get on.
    fn work(&mut self) {
        let mut running = self.stage.job.workers.running();
        running
            .retain(|(_, attempt)| !self.hung.contains(attempt) && !self.stage.job.waits_for_maps(*attempt));
        let Some((container, _)) = self.random.choice(running) else { return };
        if self.random.u8(..3) == 0 {
            self.stage.pulse(container, Some(0.5), self.may_block && self.random.bool());
        } else {
            self.stage.succeed(container);
        }
    }

    fn harm(&mut self) {
        let Some((container, attempt)) = self.random.choice(self.stage.job.workers.running()) else { return };
        let stage = &mut self.stage;
        match self.random.u8(..9) {
            0 => stage.fail(container),
            1 => stage.lose(container, 137),
            2 => stage.lose(container, exit_status::PREEMPTED),
            3 => stage.handle(Event::Warned(container)),
            4 => stage.handle(Event::Unreachable(container, String::new())),
            5 => stage.handle(Event::NodeGone(node(HOSTS[self.held[&container]]).id)),
            6 => drop(self.hung.insert(attempt)),
            7 => {
                let outputs = stage.job.map_outputs(0).unwrap_or_default().1;
                self.random.choice(outputs).into_iter().for_each(|map| {
                    stage.handle(Event::FetchFailed(container, map.attempt));
                });
            }
            _ => {
                stage.restart();
                (self.asks, self.blacklist, self.held) = Default::default();
            }
        }
    }

    /// What is counted along the way agrees with the record.
    fn check(&self) {
        let job = &self.stage.job;
        for kind in [TaskKind::Map, TaskKind::Reduce] {
            let tasks = job.record().tasks(kind);
            let done = tasks.iter().filter(|task| task.state == State::Succeeded).count();
            let running: usize = tasks.iter().map(|task| job.running_attempts(task.id).count()).sum();
            assert_eq!((job.tally(kind).done as usize, job.workers.busy[kind]), (done, running));
            assert!(tasks.iter().all(|task| job.running_attempts(task.id).count() <= 2));
        }
    }

    fn run(&mut self, mut faults: u32) {
        for _ in 0..20_000 {
            self.allocate();
            if faults > 0 && self.random.u8(..3) == 0 {
                faults -= 1;
                self.harm();
            } else {
                self.work();
            }
            self.stage.pass(self.random.u64(..100));
            self.check();
            if self.stage.verdict.is_some() {
                return assert_eq!(self.stage.verdict, Some(Verdict::SUCCESS));
            }
        }
        panic!("the job does not finish");
    }
}

#[test]
fn every_task_counts_exactly_once_whatever_goes_wrong() {
    for seed in 0..600 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let nodes = random.usize(1..=HOSTS.len());
        let slots = Vec::from_iter((0..nodes).map(|host| random.usize(..3).max(usize::from(host == 0))));
        let mut config = Config::new();
        config.set("mapreduce.map.maxattempts", 99).set("mapreduce.reduce.maxattempts", 99);
        config.set("mapreduce.task.timeout", "20s").set("mapreduce.map.speculative", random.bool());
        config.set("mapreduce.job.reduce.slowstart.completedmaps", [0.0, 0.5, 1.0][random.usize(..3)]);
        let (count, reduces, cores) = (random.usize(..12), random.u32(..4), random.u32(1..6));
        let replicas = |_| (0..random.usize(..3)).map(|_| HOSTS[random.usize(..6)].to_owned()).collect();
        let maps = (0..count).map(replicas).collect();
        let plan = Plan { maps, reduces, room: Room { cores, nodes: nodes as u32 }, is_uber: false, config };

        let mut cluster = Cluster::new(plan, slots, random);
        cluster.run(seed as u32 % 30);
        let Stage { job, output, .. } = cluster.stage;
        let writers = job.record().tasks(job.last_kind());
        let winners = writers.iter().map(|task| task.id.attempt(task.winner.unwrap()));
        assert!(winners.eq(output.into_values()));
        assert_eq!(job.record().counters().get("test", "Tasks"), count as i64 + i64::from(reduces));
        assert_eq!(job.progress().maps, 100);
    }
}

/// With one replica where the writer was, or none, and the other in the other rack.
#[test]
fn an_idle_cluster_runs_maps_beside_their_input() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(1..80);
        let replicas = |_| {
            let first = if seed % 2 == 0 { 0 } else { 2 * random.usize(..3) };
            vec![HOSTS[first].to_owned(), HOSTS[1 + 2 * random.usize(..3)].to_owned()]
        };
        let (maps, room) = ((0..count).map(replicas).collect(), Room { cores: 6, nodes: 6 });
        let plan = Plan { maps, reduces: 1, room, is_uber: false, config: Config::new() };
        let mut cluster = Cluster { may_block: false, ..Cluster::new(plan, vec![3; 6], random) };
        cluster.run(0);
        let counters = cluster.stage.job.record().counters();
        let [local, launched] =
            ["Data-local map tasks", "Launched map tasks"].map(|name| counters.get("Job Counters", name));
        assert!(100 * local >= 95 * launched, "seed {seed}: {local} of {launched}");
    }
}
