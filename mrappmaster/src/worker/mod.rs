//! A worker: runs the attempts that the master orders, one after another, with the same buffers.

mod link;
mod pulse;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use heddle_common::net::{Address, Dialer};
use heddle_common::{Config, describe};
use heddle_fs::{FileSystems, FsPath};
use heddle_mapreduce::{Counters, JobKind, Split, TaskEnvironment, TaskRunner};
use heddle_yarn::{ContainerEnvironment, SHUFFLE_SERVICE};
use parking_lot::Mutex;

use crate::MasterError;
use crate::commit::FOLDER_MODE;
use crate::description::job_secret;
use crate::protocol::{self, Briefing, Ending, MasterLink, Order, Word};
use link::AttemptLink;

/// Works for the master at `master` until it has no more to do. `kinds` are the program's jobs.
pub fn run_worker(master: Address, kinds: &[JobKind]) -> Result<(), MasterError> {
    let environment = ContainerEnvironment::from_env()?;
    let token = environment
        .credentials
        .token_of_kind(protocol::TOKEN_KIND)
        .ok_or(MasterError::Missing("a job token"))?;
    let master = MasterLink::new(master, token.clone(), Dialer::from_config(&Config::new())?);
    let shuffle_port =
        shuffle_port().ok_or(MasterError::Missing("the NodeManager's mapreduce_shuffle service"))?;
    work(master, environment, kinds, Some(shuffle_port))
}

/// There is no `shuffle_port` in uber mode, where the process is the master's.
pub(crate) fn work(
    master: MasterLink,
    environment: ContainerEnvironment,
    kinds: &[JobKind],
    shuffle_port: Option<u16>,
) -> Result<(), MasterError> {
    let Some(briefing) = master.call(&protocol::BRIEF, &())? else { return Ok(()) };
    let mut worker = Worker::new(briefing, environment, kinds)?;
    let current = Arc::new(Mutex::new(None));
    pulse::start(master.clone(), current.clone(), shuffle_port.is_some());
    let mut ended = None;
    loop {
        match master.call(&protocol::NEXT, &ended.take())? {
            Order::Run { attempt, split, output_dir } => {
                let link = Arc::new(AttemptLink::new(master.clone(), attempt));
                *current.lock() = Some(link.clone());
                ended = Some(match worker.run(&link, split.as_deref(), output_dir.as_ref()) {
                    Ok(counters) => (Word { counters, ..link.word() }, Ending::Succeeded { shuffle_port }),
                    Err(error) => (link.word(), Ending::Failed(describe(&error))),
                });
            }
            Order::Wait => {}
            Order::Exit => return Ok(()),
        }
    }
}

struct Worker {
    runner: TaskRunner,
    file_systems: FileSystems,
    maps: u32,
}

impl Worker {
    fn new(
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
        Ok(Self { runner: TaskRunner::new(kind, spec, &config, environment)?, file_systems, maps })
    }

    fn run(
        &mut self,
        link: &AttemptLink,
        split: Option<&Split>,
        output_dir: Option<&FsPath>,
    ) -> Result<Counters, MasterError> {
        if let Some(dir) = output_dir {
            self.file_systems.of(dir)?.mkdir(dir, FOLDER_MODE, false)?;
        }
        Ok(match split {
            Some(split) => self.runner.run_map(link.attempt, split, output_dir, link)?,
            None => self.runner.run_reduce(link.attempt, self.maps, output_dir, link)?,
        })
    }
}

fn shuffle_port() -> Option<u16> {
    let metadata =
        BASE64.decode(std::env::var(format!("NM_AUX_SERVICE_{SHUFFLE_SERVICE}")).ok()?.trim()).ok()?;
    i32::from_be_bytes(metadata.try_into().ok()?).try_into().ok()
}
