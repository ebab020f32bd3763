//! Plays the ResourceManager and the workers to a job's state, and keeps the time.

mod scenarios;
mod simulation;

use std::collections::VecDeque;

use heddle_common::Config;
use heddle_mapreduce::{Counters, JobId, Phase};
use heddle_yarn::Resource;

use super::*;
use crate::history::{JobSummary, MasterRecord, NodeRecord, Tally};
use crate::protocol::{Ending, Pulse, Word};

const SLOT_MB: u64 = 1024;

fn job_id() -> JobId {
    "job_1_0001".parse().unwrap()
}

fn container(master: i32, number: i64) -> ContainerId {
    ContainerId::new(format!("appattempt_1_0001_{master:06}").parse().unwrap(), 0, number)
}

/// A host such as `a1` is in the rack that its letter names.
fn node(host: &str) -> NodeRecord {
    NodeRecord {
        id: NodeId { host: host.to_owned(), port: 1 },
        http_port: 2,
        rack: format!("/{}", &host[..1]),
    }
}

pub(crate) fn record(maps: u32, reduces: u32, master: i32) -> JobRecord {
    let summary = JobSummary {
        id: job_id(),
        name: String::new(),
        user: String::new(),
        queue: String::new(),
        priority: None,
        state: State::Running,
        diagnostics: String::new(),
        is_uber: false,
        submitted_ms: 0,
        started_ms: 0,
        finished_ms: None,
        maps: Tally { total: maps, ..Tally::default() },
        reduces: Tally { total: reduces, ..Tally::default() },
    };
    let masters = vec![MasterRecord {
        container: container(master, 0),
        node: node("a1").id,
        node_http_port: 2,
        started_ms: 0,
    }];
    JobRecord { masters, ..JobRecord::new(summary, Config::new()) }
}

#[derive(Clone)]
struct Plan {
    /// The hosts of each map's input.
    maps: Vec<Vec<String>>,
    reduces: u32,
    room: Room,
    is_uber: bool,
    config: Config,
}

impl Plan {
    fn state(&self, master: i32, now_ms: u64) -> JobState {
        let mut record = record(self.maps.len() as u32, self.reduces, master);
        record.summary.is_uber = self.is_uber;
        let replicas =
            |hosts: &Vec<String>| hosts.iter().map(|host| (host.clone(), node(host).rack)).collect();
        let outline = Outline {
            record,
            replicas: self.maps.iter().map(replicas).collect(),
            has_output: true,
            room: self.room,
        };
        JobState::new(outline, Rules::new(&self.config, Resource::new(8 * SLOT_MB, 8)).unwrap(), now_ms)
    }
}

struct Stage {
    plan: Plan,
    job: JobState,
    master: i32,
    now_ms: u64,
    granted: i64,
    probed: Vec<ContainerId>,
    /// The attempt whose files each task has in the output.
    output: BTreeMap<TaskId, TaskAttemptId>,
    saved: Checkpoint,
    verdict: Option<Verdict>,
}

impl Stage {
    fn new(plan: Plan) -> Self {
        let (job, (probed, output, saved)) = (plan.state(1, 0), Default::default());
        Self { plan, job, master: 1, now_ms: 0, granted: 0, probed, output, saved, verdict: None }
    }

    fn handle(&mut self, event: Event) {
        let mut effects = VecDeque::from(self.job.handle(event, self.now_ms));
        while let Some(effect) = effects.pop_front() {
            assert!(self.verdict.is_none(), "{effect:?} after the end");
            match effect {
                Effect::Gather(attempt) => {
                    assert_eq!(self.output.insert(attempt.task, attempt), None, "a second commit");
                    let gathered = Event::Gathered(attempt.task, vec![attempt.to_string()]);
                    effects.extend(self.job.handle(gathered, self.now_ms));
                }
                Effect::Save(later) => self.saved = std::mem::take(&mut self.saved).followed_by(*later),
                Effect::Probe(container, _) => self.probed.push(container),
                Effect::Finish(verdict) => self.verdict = Some(verdict),
                Effect::Launch(_) | Effect::Release(_) => {}
            }
        }
    }

    fn grant(&mut self, host: &str, memory_mb: u64) -> ContainerId {
        self.granted += 1;
        let container = container(self.master, self.granted);
        self.handle(Event::Granted { container, node: node(host), memory_mb });
        container
    }

    fn word(&self, container: ContainerId, progress: f32) -> Word {
        let attempt = self.job.worker(container).unwrap().attempt.unwrap();
        let mut counters = Counters::new();
        counters.add("test", "Tasks", 1);
        let is_reducing = attempt.task.kind == TaskKind::Reduce && progress > 0.4;
        let phases = if is_reducing { vec![(Phase::Sort, 0), (Phase::Reduce, 0)] } else { Vec::new() };
        Word { attempt, progress, phases, status: String::new(), counters }
    }

    fn pulse(&mut self, container: ContainerId, progress: Option<f32>, is_blocked: bool) {
        let word = progress.map(|progress| self.word(container, progress));
        self.handle(Event::Pulse(container, Pulse { word, has_advanced: false, is_blocked }));
    }

    fn succeed(&mut self, container: ContainerId) {
        let ending = Ending::Succeeded { shuffle_port: Some(3) };
        self.handle(Event::Ended(container, self.word(container, 1.0), ending));
    }

    fn fail(&mut self, container: ContainerId) {
        self.handle(Event::Ended(container, self.word(container, 0.0), Ending::Failed("boom".into())));
    }

    fn lose(&mut self, container: ContainerId, exit_status: i32) {
        self.handle(Event::Lost { container, exit_status, diagnostics: "gone".into() });
    }

    fn pass(&mut self, ms: u64) {
        self.now_ms += ms;
        self.handle(Event::Tick);
    }

    /// The output keeps only what the checkpoints claim.
    fn restart(&mut self) {
        let claims = |task: &TaskId, attempt: &TaskAttemptId| {
            self.saved.tasks.get(task).is_some_and(|saved| saved.files == [attempt.to_string()])
        };
        self.output.retain(|task, attempt| claims(task, attempt));
        self.master += 1;
        self.job = self.plan.state(self.master, self.now_ms);
        self.job.resume(self.saved.clone());
        self.handle(Event::Tick);
    }
}
