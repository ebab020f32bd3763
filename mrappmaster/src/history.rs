//! The record of a job: plain data that a master keeps up to date, lends out, and stores at the end.
//!
//! Times are milliseconds since the epoch. Progress runs from 0 to 1.

mod counters;
mod store;

use heddle_common::Config;
use heddle_common::ids::ContainerId;
pub use heddle_mapreduce::Phase;
use heddle_mapreduce::{Counters, JobId, TaskAttemptId, TaskId, TaskKind};
use heddle_yarn::NodeId;
use parking_lot::MappedMutexGuard;
use serde::{Deserialize, Serialize};

pub use counters::{CounterNames, JOB_COUNTERS, PackedCounters};
pub use store::Archive;
pub(crate) use store::RECORD;

/// A running job, as its master offers it to clients. The caller checks who is asking.
pub trait LiveJob: Send + Sync + 'static {
    /// The record itself, not a copy. The job stands still while it is held.
    fn record(&self) -> MappedMutexGuard<'_, JobRecord>;

    /// Does nothing once the last task is done.
    fn kill(&self, reason: String);

    /// Stops an attempt, and returns whether it was running. Only a failure uses up one of its task's tries.
    fn stop_attempt(&self, attempt: TaskAttemptId, is_failure: bool, reason: String) -> bool;
}

/// Of a job, a task or an attempt. Only a task can be `Scheduled`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Scheduled,
    Running,
    Succeeded,
    Failed,
    Killed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobRecord {
    pub summary: JobSummary,
    /// Oldest first. A master that died in its first moments is missing.
    pub masters: Vec<MasterRecord>,
    /// By index.
    pub maps: Vec<TaskRecord>,
    pub reduces: Vec<TaskRecord>,
    /// The attempts that have ended, in that order. A map whose output was lost ends a second time.
    pub endings: Vec<TaskAttemptId>,
    pub nodes: Vec<NodeRecord>,
    /// The master's own. [`JobRecord::counters`] adds the tasks'.
    pub job_counters: Counters,
    pub counter_names: CounterNames,
    /// What the submitter had set, without its secrets. Defaults are not in it.
    pub config: Config,
}

/// What a list of jobs shows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobSummary {
    pub id: JobId,
    pub name: String,
    pub user: String,
    pub queue: String,
    pub priority: Option<i32>,
    /// `Running` until the output is published.
    pub state: State,
    /// Why it failed or was killed.
    pub diagnostics: String,
    pub is_uber: bool,
    pub submitted_ms: u64,
    pub started_ms: u64,
    pub finished_ms: Option<u64>,
    pub maps: Tally,
    pub reduces: Tally,
}

/// The tasks of one kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub total: u32,
    pub done: u32,
    pub progress: f32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MasterRecord {
    /// Its attempt's number is in here.
    pub container: ContainerId,
    pub node: NodeId,
    pub node_http_port: u16,
    pub started_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeRecord {
    pub id: NodeId,
    pub http_port: u16,
    pub rack: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskRecord {
    pub id: TaskId,
    pub state: State,
    /// That of its furthest attempt.
    pub progress: f32,
    /// The number of the latest attempt to succeed.
    pub winner: Option<u32>,
    /// Oldest first. An attempt exists from the moment that it has a container.
    pub attempts: Vec<AttemptRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub id: TaskAttemptId,
    pub state: State,
    pub container: ContainerId,
    /// For [`JobRecord::node_of`].
    pub node: u32,
    /// Where that node serves a finished map's output. `None` in uber mode.
    pub shuffle_port: Option<u16>,
    /// It was started beside a slow attempt.
    pub is_backup: bool,
    pub started_ms: u64,
    /// When a reducer left the shuffle phase, and the sort phase.
    pub shuffled_ms: Option<u64>,
    pub merged_ms: Option<u64>,
    pub finished_ms: Option<u64>,
    pub phase: Phase,
    pub progress: f32,
    /// What the task last said of itself.
    pub status: String,
    /// Why it failed or was killed.
    pub diagnostics: String,
    /// For [`JobRecord::counters_of`].
    pub counters: PackedCounters,
}

impl State {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Scheduled | Self::Running)
    }

    /// As Hadoop writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "SCHEDULED",
            Self::Running => "RUNNING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
            Self::Killed => "KILLED",
        }
    }
}

impl JobRecord {
    /// A job in which nothing has run yet. `summary` gives the numbers of tasks.
    pub fn new(summary: JobSummary, config: Config) -> Self {
        let tasks = |kind, tally: Tally| {
            let task = |index| TaskRecord {
                id: summary.id.task(kind, index),
                state: State::Scheduled,
                progress: 0.0,
                winner: None,
                attempts: Vec::new(),
            };
            (0..tally.total).map(task).collect()
        };
        Self {
            maps: tasks(TaskKind::Map, summary.maps),
            reduces: tasks(TaskKind::Reduce, summary.reduces),
            summary,
            masters: Vec::new(),
            endings: Vec::new(),
            nodes: Vec::new(),
            job_counters: Counters::new(),
            counter_names: CounterNames::default(),
            config,
        }
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        RECORD.encode(self)
    }

    pub fn tasks(&self, kind: TaskKind) -> &[TaskRecord] {
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
        }
    }

    pub fn task(&self, id: TaskId) -> Option<&TaskRecord> {
        self.tasks(id.kind).get(id.index as usize).filter(|task| task.id == id)
    }

    pub fn attempt(&self, id: TaskAttemptId) -> Option<&AttemptRecord> {
        self.task(id.task)?.attempts.iter().rfind(|attempt| attempt.id == id)
    }

    pub fn node_of(&self, attempt: &AttemptRecord) -> &NodeRecord {
        &self.nodes[attempt.node as usize]
    }

    pub fn counters_of(&self, attempt: &AttemptRecord) -> Counters {
        self.counter_names.sum([&attempt.counters])
    }

    /// The sum over each task's [best attempt](TaskRecord::best_attempt).
    pub fn counters_of_tasks(&self, tasks: &[TaskRecord]) -> Counters {
        self.counter_names.sum(tasks.iter().filter_map(|task| Some(&task.best_attempt()?.counters)))
    }

    /// The whole job's. It takes one pass over the tasks.
    pub fn counters(&self) -> Counters {
        let mut counters = self.job_counters.clone();
        counters.merge(&self.counters_of_tasks(&self.maps));
        counters.merge(&self.counters_of_tasks(&self.reduces));
        counters
    }
}

impl TaskRecord {
    /// The winner, or else the furthest of those that run.
    pub fn best_attempt(&self) -> Option<&AttemptRecord> {
        let running = self.attempts.iter().filter(|attempt| attempt.state == State::Running);
        (self.attempts.iter().rfind(|attempt| Some(attempt.id.attempt) == self.winner))
            .or_else(|| running.max_by(|one, other| one.progress.total_cmp(&other.progress)))
    }

    pub fn started_ms(&self) -> Option<u64> {
        self.attempts.first().map(|attempt| attempt.started_ms)
    }

    pub fn finished_ms(&self) -> Option<u64> {
        self.attempts.iter().filter_map(|attempt| attempt.finished_ms).max().filter(|_| self.state.is_final())
    }
}
