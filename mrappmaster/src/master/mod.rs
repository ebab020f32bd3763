//! The master's process, from reading the job's description to handing over its report.

mod archive;
mod containers;
mod output;
mod server;
mod shared;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use heddle_common::{Backoff, describe};
use heddle_fs::FileSystems;
use heddle_mapreduce::{JobKind, Split};
use heddle_yarn::{ContainerEnvironment, FinalStatus, MasterClient, YarnError};

use crate::client_service::{history_url, redacted};
use crate::commit::Committer;
use crate::description::job_secret;
use crate::history::{JobRecord, JobSummary, MasterRecord, State, Tally};
use crate::journal::Journal;
use crate::protocol::JobReport;
use crate::state::{JobState, Outline, Replicas, Rules, Verdict};
use crate::{JobDescription, MasterError, settings};
use archive::Archivist;
use containers::Containers;
use shared::{Clock, Shared, Signal};

/// How long a master waits for a ResourceManager that does not answer.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// How long a finished master waits for its submitter to fetch the report.
const LINGER: Duration = Duration::from_secs(5);

/// Runs the job that this container was started for. An error leaves the job to the next master.
/// `kinds` are the program's jobs, for uber mode.
pub fn run_master(kinds: &[JobKind]) -> Result<(), MasterError> {
    let environment = ContainerEnvironment::from_env()?;
    let description = JobDescription::localized()?;
    let file_systems = FileSystems::for_user(&description.config, &environment.user)?;
    let manager = MasterClient::new(&description.config, &environment.credentials)?;
    let history_url = history_url(&description.config, description.staging.job)?;
    let master_attempt = environment.container.attempt.attempt as u32;

    let committer = match description.draft.clone() {
        Some(draft) => Some(Committer::take_over(file_systems.of(draft.output())?, draft, master_attempt)?),
        None => None,
    };
    let folder = committer.as_ref().map_or_else(|| description.staging.journal(), Committer::journal);
    let mut journal = Journal::new(file_systems.of(&folder)?, folder, master_attempt);
    let clock = Clock::start();
    let mut job = job_state(&description, &environment, clock.now_ms())?;
    let is_published = master_attempt > 1 && recover(&mut job, committer.as_ref(), &mut journal)?;

    let (sender, signals) = mpsc::channel();
    let secret = job_secret(&environment.credentials)?;
    let shared = Arc::new(Shared::new(description, secret, committer, job, clock, sender));
    let archivist = Archivist::open(&shared, &file_systems, master_attempt)?;
    let (address, url) = server::start(shared.clone(), archivist.clone(), &environment.node.host)?;
    let registration = with_patience(|| manager.register(&address, Some(&url)))?;
    shared.job.lock().record_mut().summary.queue = registration.queue;

    let (saves, saver) = output::start_saver(journal);
    let verdict = if is_published {
        drop(saves);
        Verdict::SUCCESS
    } else {
        let containers = Containers { shared: &shared, manager: &manager, address };
        publish(&shared, containers.run(&signals, saves, &environment, kinds)?)?
    };
    // Before the clean-up, since until the ResourceManager knows, a successor may need the draft.
    let status = match verdict.state {
        State::Succeeded => FinalStatus::Succeeded,
        State::Killed => FinalStatus::Killed,
        _ => FinalStatus::Failed,
    };
    let report = shared.conclude(&mut shared.job.lock(), verdict.clone());
    with_patience(|| manager.finish_at(status, &verdict.reason, history_url.as_deref()))?;
    output::join(saver);
    hand_over(&shared, report, archivist.as_deref(), &signals, &file_systems)
}

fn job_state(
    description: &JobDescription,
    environment: &ContainerEnvironment,
    now_ms: u64,
) -> Result<JobState, MasterError> {
    let JobDescription { config, splits, spec, .. } = description;
    let summary = JobSummary {
        id: description.staging.job,
        name: description.name()?,
        user: environment.user.clone(),
        queue: config.get(&settings::QUEUE)?,
        priority: config.get(&settings::PRIORITY)?.map(|priority| priority.0),
        state: State::Running,
        diagnostics: String::new(),
        is_uber: description.is_uber()?,
        submitted_ms: description.submitted_ms,
        started_ms: now_ms,
        finished_ms: None,
        maps: Tally { total: splits.len() as u32, ..Tally::default() },
        reduces: Tally { total: spec.reducers, ..Tally::default() },
    };
    let mut record = JobRecord::new(summary, redacted(config));
    record.masters.push(MasterRecord {
        container: environment.container,
        node: environment.node.clone(),
        node_http_port: environment.node_http_port,
        started_ms: now_ms,
    });
    let replicas = |split: &Split| -> Replicas {
        split.hosts.iter().cloned().zip(split.racks.iter().map(ToString::to_string)).collect()
    };
    let outline = Outline {
        record,
        replicas: splits.iter().map(replicas).collect(),
        has_output: description.draft.is_some(),
        room: description.room,
    };
    Ok(JobState::new(outline, Rules::new(config, description.largest_container)?, now_ms))
}

/// Goes on from where earlier masters stopped, and returns whether one of them published the output.
fn recover(
    job: &mut JobState,
    committer: Option<&Committer>,
    journal: &mut Journal,
) -> Result<bool, MasterError> {
    if let Some(published) = committer.map(Committer::published).transpose()?.flatten() {
        let masters = std::mem::replace(job.record_mut(), published).masters;
        job.record_mut().masters.extend(masters);
        job.seal();
        return Ok(true);
    }
    let mut saved = journal.read()?;
    if let Some(committer) = committer {
        let is_whole = committer.keep_only(saved.tasks.values().map(|task| &task.files[..]))?;
        let mut is_whole = is_whole.into_iter();
        saved.tasks.retain(|_, _| is_whole.next() == Some(true));
    }
    job.resume(saved);
    Ok(false)
}

fn publish(shared: &Shared, verdict: Verdict) -> Result<Verdict, MasterError> {
    let Some(committer) = shared.committer.as_ref().filter(|_| verdict.state == State::Succeeded) else {
        return Ok(verdict);
    };
    let record = shared.job.lock().record().encode();
    match committer.publish(&record) {
        Ok(()) => Ok(verdict),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Ok(Verdict::failed(format!("something else made the output while the job ran ({error})")))
        }
        // Any other error leaves it open whether the rename happened, which a successor can find out.
        Err(error) => Err(error.into()),
    }
}

fn hand_over(
    shared: &Shared,
    report: JobReport,
    archivist: Option<&Archivist>,
    signals: &Receiver<Signal>,
    file_systems: &FileSystems,
) -> Result<(), MasterError> {
    let cleaned =
        shared.committer.as_ref().map_or(Ok(()), |committer| committer.clean_up(report.failure.is_none()));
    let report = shared.report.get_or_init(|| report);
    shared.changed.notify_waiters();

    // From here on nobody waits.
    if let Some(Err(error)) = archivist.map(|archivist| archivist.store(shared)) {
        eprintln!("cannot store the job's history: {}", describe(&error));
    }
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
