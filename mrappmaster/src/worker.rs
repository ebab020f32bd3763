//! A worker's process: runs the attempts that the master orders, one after another, with the same buffers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use heddle_common::net::{Address, Dialer};
use heddle_common::{Config, describe};
use heddle_fs::{FileSystems, FsPath};
use heddle_mapreduce::{
    Counters, JobKind, LinkError, MapOutputEvent, Split, TaskAttemptId, TaskEnvironment, TaskLink,
    TaskRunner, has_advanced,
};
use heddle_yarn::{ContainerEnvironment, SHUFFLE_SERVICE};
use parking_lot::Mutex;

use crate::MasterError;
use crate::commit::FOLDER_MODE;
use crate::description::job_secret;
use crate::protocol::{self, Briefing, Ending, MasterLink, Order, Pulse};

const PULSE_INTERVAL: Duration = Duration::from_millis(200);

/// The latest progress that the master has not heard.
type Unreported = Mutex<Option<(TaskAttemptId, f32)>>;

/// Works for the master at `master` until it has no more to do. `kinds` are the program's jobs.
pub fn run_worker(master: Address, kinds: &[JobKind]) -> Result<(), MasterError> {
    let environment = ContainerEnvironment::from_env()?;
    let token = environment
        .credentials
        .token_of_kind(protocol::TOKEN_KIND)
        .ok_or(MasterError::Missing("a job token"))?;
    let master = MasterLink::new(master, token.clone(), Dialer::from_config(&Config::new())?);
    let Some(briefing) = master.call(&protocol::BRIEF, &())? else { return Ok(()) };
    let shuffle_port =
        shuffle_port().ok_or(MasterError::Missing("the NodeManager's mapreduce_shuffle service"))?;
    let shuffle = Address::new(&environment.node.host, shuffle_port);

    let mut worker = Worker::new(master.clone(), briefing, environment, kinds)?;
    start_pulse(master.clone(), worker.unreported.clone());
    let mut ended = None;
    loop {
        match master.call(&protocol::NEXT, &ended.take())? {
            Order::Run { attempt, split, output_dir } => {
                let ending = match worker.run(attempt, split.as_deref(), output_dir.as_ref()) {
                    Ok(counters) => Ending::Succeeded { counters, shuffle: shuffle.clone() },
                    Err(error) => Ending::Failed(describe(&error)),
                };
                ended = Some((attempt, ending));
            }
            Order::Wait => {}
            Order::Exit => return Ok(()),
        }
    }
}

struct Worker {
    master: MasterLink,
    runner: TaskRunner,
    file_systems: FileSystems,
    maps: u32,
    unreported: Arc<Unreported>,
}

impl Worker {
    fn new(
        master: MasterLink,
        briefing: Briefing,
        container: ContainerEnvironment,
        kinds: &[JobKind],
    ) -> Result<Self, MasterError> {
        let Briefing { config, spec, maps, memory_mb } = briefing;
        let kind = kinds.iter().find(|kind| kind.name() == spec.kind);
        let kind = kind.ok_or_else(|| MasterError::UnknownJob(spec.kind.clone()))?;
        let file_systems = FileSystems::for_user(&config, &container.user)?;
        let environment = TaskEnvironment {
            job: container.container.attempt.application.into(),
            memory_bytes: memory_mb << 20,
            shuffle_secret: job_secret(&container.credentials)?,
            local_dirs: container.local_dirs,
            host: container.node.host,
        };
        let runner = TaskRunner::new(kind, spec, &config, environment)?;
        Ok(Self { master, runner, file_systems, maps, unreported: Arc::default() })
    }

    fn run(
        &mut self,
        attempt: TaskAttemptId,
        split: Option<&Split>,
        output_dir: Option<&FsPath>,
    ) -> Result<Counters, MasterError> {
        if let Some(dir) = output_dir {
            self.file_systems.of(dir)?.mkdir(dir, FOLDER_MODE, false)?;
        }
        let link = AttemptLink { master: &self.master, unreported: &self.unreported, attempt };
        Ok(match split {
            Some(split) => self.runner.run_map(attempt, split, output_dir, &link)?,
            None => self.runner.run_reduce(attempt, self.maps, output_dir, &link)?,
        })
    }
}

struct AttemptLink<'a> {
    master: &'a MasterLink,
    unreported: &'a Unreported,
    attempt: TaskAttemptId,
}

impl TaskLink for AttemptLink<'_> {
    fn set_progress(&self, progress: f32) {
        *self.unreported.lock() = Some((self.attempt, progress));
    }

    fn map_outputs(&self, seen: usize) -> Result<Vec<MapOutputEvent>, LinkError> {
        loop {
            let events = self.master.call(&protocol::MAP_OUTPUTS, &seen)?;
            if !events.is_empty() {
                return Ok(events);
            }
        }
    }

    fn fetch_failed(&self, map: TaskAttemptId) {
        // If the master is gone, the next pulse ends this process.
        let _ = self.master.call(&protocol::FETCH_FAILED, &map);
    }
}

/// Ends the process when the master is gone or no longer wants it, whatever the task is doing.
fn start_pulse(master: MasterLink, unreported: Arc<Unreported>) {
    std::thread::spawn(move || {
        let mut last = (Instant::now(), time_runnable());
        loop {
            std::thread::sleep(PULSE_INTERVAL);
            let now = (Instant::now(), time_runnable());
            let is_blocked =
                now.1.zip(last.1).is_some_and(|(after, before)| after - before < (now.0 - last.0) / 20);
            last = now;
            let pulse =
                Pulse { progress: unreported.lock().take(), has_advanced: has_advanced(), is_blocked };
            match master.call(&protocol::HEARTBEAT, &pulse) {
                Ok(true) => {}
                Ok(false) => std::process::exit(0),
                Err(error) => {
                    eprintln!("the job's master is gone: {}", describe(&error));
                    std::process::exit(1);
                }
            }
        }
    });
}

/// How long the main thread has run or waited for a processor. Waiting counts, or else an overloaded
/// host would be sent more work.
fn time_runnable() -> Option<Duration> {
    let statistics = std::fs::read_to_string("/proc/self/schedstat").ok()?;
    let nanoseconds: Option<u64> = statistics.split(' ').take(2).map(|field| field.parse::<u64>().ok()).sum();
    nanoseconds.map(Duration::from_nanos)
}

fn shuffle_port() -> Option<u16> {
    let metadata =
        BASE64.decode(std::env::var(format!("NM_AUX_SERVICE_{SHUFFLE_SERVICE}")).ok()?.trim()).ok()?;
    i32::from_be_bytes(metadata.try_into().ok()?).try_into().ok()
}
