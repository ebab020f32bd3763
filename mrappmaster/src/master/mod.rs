//! The master's process, from reading the job's description to handing over its report.

mod containers;
mod server;
mod shared;

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use heddle_common::{Backoff, Config, ConfigError};
use heddle_fs::FileSystems;
use heddle_mapreduce::{Split, TaskKind};
use heddle_yarn::{ContainerEnvironment, FinalStatus, MasterClient, Resource, YarnError};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::commit::Committer;
use crate::description::job_secret;
use crate::protocol::JobReport;
use crate::state::{JobState, Outline, Replicas, Rules, TaskRules};
use crate::{JobDescription, MasterError, settings};
use containers::Containers;
use shared::{Shared, Signal};

/// How long a master waits for a ResourceManager that does not answer.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a finished master waits for its submitter to fetch the report.
const LINGER: Duration = Duration::from_secs(5);

/// Runs the job that this container was started for. An error leaves the job to the next master.
pub fn run_master() -> Result<(), MasterError> {
    let environment = ContainerEnvironment::from_env()?;
    let description = JobDescription::localized()?;
    let file_systems = FileSystems::for_user(&description.config, &environment.user)?;
    let manager = MasterClient::new(&description.config, &environment.credentials)?;
    let master_attempt = environment.container.attempt.attempt as u32;

    let committer = match description.draft.clone() {
        Some(draft) => Some(Committer::take_over(file_systems.of(draft.output())?, draft, master_attempt)?),
        None => None,
    };
    let recovered =
        committer.as_ref().filter(|_| master_attempt > 1).map(Committer::recover).transpose()?.flatten();

    let (sender, signals) = mpsc::channel();
    let shared = Arc::new(Shared {
        job: Mutex::new(job_state(&description, master_attempt)?),
        secret: job_secret(&environment.credentials)?,
        description,
        committer,
        report: OnceLock::new(),
        changed: Notify::new(),
        signals: sender,
    });
    let address = server::start(shared.clone(), &environment.node.host)?;
    with_patience(|| manager.register(&address, None))?;

    let report = match recovered {
        Some(report) => report,
        None => publish(&shared, Containers { shared: &shared, manager: &manager, address }.run(&signals)?)?,
    };
    // Before the clean-up, since until the ResourceManager knows, a successor may need the draft.
    let status = if report.failure.is_none() { FinalStatus::Succeeded } else { FinalStatus::Failed };
    with_patience(|| manager.finish(status, report.failure.as_deref().unwrap_or_default()))?;
    hand_over(&shared, report, &signals, &file_systems)
}

pub(crate) fn rules(config: &Config, maximum: Resource) -> Result<Rules, ConfigError> {
    let task_rules = |kind, attempts| {
        Ok(TaskRules {
            memory_mb: settings::task_memory_mb(config, kind, maximum)?,
            max_failures: config.get(attempts)?,
        })
    };
    Ok(Rules {
        map: task_rules(TaskKind::Map, &settings::MAP_ATTEMPTS)?,
        reduce: task_rules(TaskKind::Reduce, &settings::REDUCE_ATTEMPTS)?,
        timeout: Some(config.get(&settings::TASK_TIMEOUT)?.0).filter(|timeout| !timeout.is_zero()),
    })
}

fn job_state(description: &JobDescription, master_attempt: u32) -> Result<JobState, ConfigError> {
    let replicas = |split: &Split| -> Replicas {
        split.hosts.iter().cloned().zip(split.racks.iter().map(ToString::to_string)).collect()
    };
    let outline = Outline {
        id: description.staging.job,
        maps: description.splits.iter().map(replicas).collect(),
        reduces: description.spec.reducers,
        has_output: description.draft.is_some(),
        // As in Hadoop.
        first_attempt: (master_attempt - 1) * 1000,
    };
    let maximum = Resource::new(description.largest_container_mb, 1);
    Ok(JobState::new(outline, rules(&description.config, maximum)?, description.room))
}

fn publish(shared: &Shared, mut report: JobReport) -> Result<JobReport, MasterError> {
    if let (Some(committer), None) = (&shared.committer, &report.failure) {
        match committer.publish(&report) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                report.failure = Some(format!("something else made the output while the job ran ({error})"));
            }
            // Any other error leaves it open whether the rename happened, which a successor can find out.
            published => published?,
        }
    }
    Ok(report)
}

fn hand_over(
    shared: &Shared,
    report: JobReport,
    signals: &Receiver<Signal>,
    file_systems: &FileSystems,
) -> Result<(), MasterError> {
    let cleaned =
        shared.committer.as_ref().map_or(Ok(()), |committer| committer.clean_up(report.failure.is_none()));
    let report = shared.report.get_or_init(|| report);
    shared.changed.notify_waiters();

    let staging = &shared.description.staging;
    let file_system = file_systems.of(&staging.dir)?;
    let removed = staging.remove_description(&*file_system);
    let deadline = Instant::now() + LINGER;
    let mut heard =
        std::iter::from_fn(|| signals.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
    if !heard.any(|signal| matches!(signal, Signal::Dismissed)) {
        staging.leave_report(&*file_system, report)?;
    }
    Ok(cleaned.and(removed)?)
}

/// Repeats a call to the ResourceManager while it may only be restarting.
fn with_patience<T>(call: impl Fn() -> Result<T, YarnError>) -> Result<T, YarnError> {
    Backoff::new(Duration::from_millis(2), Duration::from_secs(1)).retry(
        PATIENCE,
        YarnError::is_transient,
        call,
    )
}
