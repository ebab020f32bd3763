//! Runs tasks, one after another, in a container.

mod collector;
pub mod error;
mod fetch;
mod inbox;
pub mod map;
pub mod part;
mod presort;
pub mod reduce;

use std::path::{Path, PathBuf};

use heddle_common::Config;
use heddle_common::net::{Address, Dialer};
use heddle_common::security::SecretKey;
use heddle_fs::{FileSystems, FsPath};
use serde::{Deserialize, Serialize};

pub use self::error::TaskError;
use self::error::{Context, CurrentRecord, Fault, guard};
use crate::api::reporter::MOST_COUNTERS;
use crate::kind::decode_job;
use crate::sort::memory::{Arena, Budget};
use crate::{
    Conventions, Counters, Job, JobId, JobKind, JobSpec, Piece, Reporter, Split, TaskAttemptId, TaskContext,
};

/// How many records pass between reports of progress.
const PROGRESS_INTERVAL: u64 = 4096;

pub type LinkError = Box<dyn std::error::Error + Send + Sync>;

/// A task's line to its application master.
pub trait TaskLink: Sync {
    /// Notes the share of the task that is done. It is called often, so it must not block.
    fn set_progress(&self, progress: f32);

    /// Notes that a reducer has gone on to its next phase.
    fn set_phase(&self, _phase: Phase) {}

    /// Where the attempt keeps its status, its live counters and its progress less any backlog.
    fn reporter(&self) -> Reporter {
        Reporter::default()
    }

    /// The events after the first `seen`. Blocks until there are some.
    fn map_outputs(&self, seen: usize) -> Result<Vec<MapOutputEvent>, LinkError>;

    /// The task has given up on this output, after retries, and now waits for a later event for that map.
    fn fetch_failed(&self, attempt: TaskAttemptId);
}

/// A map has only the first of these, and a reducer the others in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Map,
    Shuffle,
    Sort,
    Reduce,
}

/// Where a finished map's output is served. A later event for the same map supersedes an earlier one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapOutputEvent {
    pub attempt: TaskAttemptId,
    /// `None` if the map ran in the same container as the reducer, which then reads its files itself.
    pub shuffle: Option<Address>,
}

/// What a container gives its tasks.
#[derive(Clone)]
pub struct TaskEnvironment {
    pub job: JobId,
    pub memory_bytes: u64,
    /// The application's folders on this node, where the shuffle service finds map output.
    pub local_dirs: Vec<PathBuf>,
    /// This node, as it is named in [`MapOutputEvent::shuffle`].
    pub host: String,
    pub shuffle_secret: SecretKey,
}

/// What stays the same from task to task.
pub struct Container {
    pub spec: JobSpec,
    pub config: Config,
    pub environment: TaskEnvironment,
    pub files: FileSystems,
    pub dialer: Dialer,
    pub budget: Budget,
}

/// Kept from task to task, so that pages are faulted in once.
pub struct Buffers {
    working: Arena,
    cache: Arena,
    input: Vec<u8>,
}

/// Runs the tasks of one job in one container.
pub struct TaskRunner {
    kind: JobKind,
    container: Container,
    buffers: Buffers,
}

impl TaskRunner {
    pub fn new(
        kind: &JobKind,
        spec: JobSpec,
        config: &Config,
        environment: TaskEnvironment,
    ) -> Result<Self, TaskError> {
        if environment.local_dirs.is_empty() {
            return Err(Fault::Job("the container has no local folder".to_owned()).into());
        }
        let budget = Budget::of_container(environment.memory_bytes, spec.conventions);
        let arena = |len| Arena::new(len).context(|| format!("reserve {len} bytes of memory"));
        let buffers =
            Buffers { working: arena(budget.working)?, cache: arena(budget.cache)?, input: Vec::new() };
        let files = FileSystems::new(config).map_err(Fault::from)?;
        let dialer = Dialer::from_config(config).map_err(Fault::from)?;
        let container = Container { spec, config: config.clone(), environment, files, dialer, budget };
        Ok(Self { kind: *kind, container, buffers })
    }

    /// Maps a split. Only a map-only job writes to `output_dir`, which must exist.
    pub fn run_map(
        &mut self,
        attempt: TaskAttemptId,
        split: &Split,
        output_dir: Option<&FsPath>,
        link: &dyn TaskLink,
    ) -> Result<Counters, TaskError> {
        let run_map = self.kind.run_map;
        let outcome =
            self.run(attempt, &split.pieces, link, |task, buffers| run_map(task, buffers, split, output_dir));
        match self.container.spec.conventions {
            Conventions::Native => outcome,
            // A script is some way behind the record that was last read for it.
            Conventions::Streaming => outcome.map_err(|error| error.blame_split(split)),
        }
    }

    /// Reduces one partition of the output of `maps` maps into `output_dir`, which must exist.
    pub fn run_reduce(
        &mut self,
        attempt: TaskAttemptId,
        maps: u32,
        output_dir: Option<&FsPath>,
        link: &dyn TaskLink,
    ) -> Result<Counters, TaskError> {
        let run_reduce = self.kind.run_reduce;
        self.run(attempt, &[], link, |task, buffers| run_reduce(task, buffers, maps, output_dir))
    }

    fn run(
        &mut self,
        attempt: TaskAttemptId,
        pieces: &[Piece],
        link: &dyn TaskLink,
        work: impl FnOnce(Task, &mut Buffers) -> Result<Counters, Fault>,
    ) -> Result<Counters, TaskError> {
        let (container, reporter) = (&self.container, &link.reporter());
        let task = |current: &_| {
            work(Task { container, attempt, pieces, link, reporter, current }, &mut self.buffers)
        };
        let mut counters = guard(pieces, task)?;
        counters.merge(&reporter.counters());
        if counters.len() > MOST_COUNTERS {
            let problem =
                format!("the task made {} counters, and the limit is {MOST_COUNTERS}", counters.len());
            return Err(Fault::Job(problem).into());
        }
        reporter.set_handed_over(1.0);
        link.set_progress(1.0);
        Ok(counters)
    }
}

/// One attempt at one task.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub container: &'a Container,
    pub attempt: TaskAttemptId,
    /// A reducer has none.
    pub pieces: &'a [Piece],
    pub link: &'a dyn TaskLink,
    pub reporter: &'a Reporter,
    pub current: &'a CurrentRecord,
}

impl<'a> Task<'a> {
    fn set_progress(&self, progress: f32) {
        self.reporter.set_handed_over(progress);
        self.link.set_progress(self.reporter.progress());
    }

    fn set_up_job<J: Job>(&self, draft_dir: Option<&FsPath>) -> Result<J, Fault> {
        let (Container { spec, config, files, .. }, task) = (self.container, self.attempt.task);
        let mut job = decode_job::<J>(&spec.parameters)?;
        let context = TaskContext {
            kind: task.kind,
            index: task.index,
            attempt: self.attempt,
            maps: spec.maps,
            reducers: spec.reducers,
            pieces: self.pieces,
            config,
            file_systems: files,
            output: spec.output.as_ref(),
            draft_dir,
            side_dir: &spec.side_dir,
            scratch_dir: self.local_dir(),
            longest_record: self.container.budget.longest_record,
            reporter: self.reporter,
        };
        job.set_up(&context).map_err(Fault::job)?;
        Ok(job)
    }

    /// Tasks spread over the node's disks, and a retry moves to the next one.
    pub fn local_dir(&self) -> &'a Path {
        let dirs = &self.container.environment.local_dirs;
        &dirs[(self.attempt.task.index as usize + self.attempt.attempt as usize) % dirs.len()]
    }

    /// Blames the local folder for a failure to write or read intermediate data.
    pub fn on_local_disk<T>(&self, result: std::io::Result<T>) -> Result<T, Fault> {
        result.context(|| format!("keep intermediate data in {}", self.local_dir().display()))
    }
}
