//! Finds who can answer for a job: its master, the history server, or only the ResourceManager.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use heddle_common::ipc::{self, CallError, Identity, RemoteError};
use heddle_common::net::Dialer;
use heddle_common::{Backoff, Config};
use heddle_mapreduce::{JobId, TaskAttemptId, TaskKind};
use heddle_mrappmaster::client_service::proto::{self, JobState};
use heddle_mrappmaster::client_service::protocol::{self, Protocol, decode_record};
use heddle_mrappmaster::client_service::settings::ADDRESS;
use heddle_mrappmaster::history::JobRecord;
use heddle_mrappmaster::settings::STAGING_DIR;
use heddle_yarn::protocol::exception::APPLICATION_NOT_FOUND;
use heddle_yarn::{ApplicationReport, ApplicationState, FinalStatus, YarnClient};

/// How long a master has to answer or to stop, before it is given up or the ResourceManager stops it.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error("Could not find job {0}")]
pub struct NoSuchJob(JobId);

struct Server {
    client: ipc::Client,
    methods: &'static Protocol,
}

/// Who knows of a job just now.
struct Whereabouts {
    /// `None` once the ResourceManager has forgotten it.
    application: Option<ApplicationReport>,
    /// `None` if it has no master, and none has finished it.
    server: Option<Server>,
}

pub struct Job<'a> {
    config: &'a Config,
    yarn: YarnClient,
    whereabouts: Whereabouts,
    pub id: JobId,
    pub report: proto::JobReport,
}

impl Server {
    fn history(config: &Config) -> Result<Self> {
        let client =
            ipc::Client::new(config.get(&ADDRESS)?, Identity::current(), Dialer::from_config(config)?);
        Ok(Self { client, methods: &protocol::HISTORY })
    }

    fn is_master(&self) -> bool {
        std::ptr::eq(self.methods, &protocol::MASTER)
    }
}

fn explained(error: CallError) -> anyhow::Error {
    match error {
        CallError::Connect { address, source } => {
            anyhow!("no history server answers at {address} ({source}); start one with `heddle up`")
        }
        other => other.into(),
    }
}

fn locate(config: &Config, yarn: &YarnClient, id: JobId) -> Result<Whereabouts> {
    let application = match yarn.report(id.0) {
        Err(error) if error.is_class(APPLICATION_NOT_FOUND) => None,
        report => Some(report?),
    };
    let server = match application.as_ref().map(|application| (application.state, &application.master)) {
        None | Some((ApplicationState::Finished, _)) => Some(Server::history(config)?),
        Some((ApplicationState::Running, Some(master))) => {
            let client = ipc::Client::new(master.clone(), Identity::current(), Dialer::from_config(config)?);
            Some(Server { client, methods: &protocol::MASTER })
        }
        Some(_) => None,
    };
    Ok(Whereabouts { application, server })
}

/// A job's whole record. One that was killed through the ResourceManager may have one too.
pub fn record(config: &Config, id: JobId) -> Result<JobRecord> {
    let fetch = |server: &Server| server.client.call(&server.methods.record, &id.into());
    let mut job = Job::find(config, id)?;
    let bytes = match job.ask(fetch)? {
        Some(bytes) => bytes,
        None if job.report.job_state() == JobState::JNew => {
            bail!("{id} has no record yet, as it has not started")
        }
        None => fetch(&Server::history(config)?).map_err(explained)?,
    };
    Ok(decode_record(&bytes)?)
}

pub fn state_of(application: &ApplicationReport) -> JobState {
    match (application.state, application.final_status) {
        (ApplicationState::Running, _) => JobState::JRunning,
        (state, _) if !state.is_final() => JobState::JNew,
        (ApplicationState::Finished, FinalStatus::Succeeded) => JobState::JSucceeded,
        (ApplicationState::Killed, _) | (_, FinalStatus::Killed) => JobState::JKilled,
        _ => JobState::JFailed,
    }
}

impl<'a> Job<'a> {
    pub fn find(config: &'a Config, id: JobId) -> Result<Self> {
        let yarn = YarnClient::new(config)?;
        let whereabouts = locate(config, &yarn, id)?;
        let mut job = Self { config, yarn, whereabouts, id, report: proto::JobReport::default() };
        let request = proto::GetJobReportRequest { job_id: Some(id.into()) };
        let reply = job.ask(|server| server.client.call(&server.methods.job_report, &request))?;
        let application = job.whereabouts.application.as_ref();
        job.report = match (reply, application) {
            (Some(reply), _) => reply.job_report.ok_or(NoSuchJob(id))?,
            (None, Some(application)) => {
                let staging = config.get(&STAGING_DIR)?;
                proto::JobReport {
                    job_state: Some(state_of(application).into()),
                    job_file: Some(format!("{staging}/{}/.staging/{id}/job.xml", application.user)),
                    ..proto::JobReport::default()
                }
            }
            (None, None) => return Err(NoSuchJob(id).into()),
        };
        if job.report.tracking_url().is_empty() {
            job.report.tracking_url = application.and_then(|application| application.proxy_url.clone());
        }
        Ok(job)
    }

    /// Follows the job from a master that has gone to whoever has it now. `None` if nobody has.
    fn ask<R>(&mut self, call: impl Fn(&Server) -> Result<R, CallError>) -> Result<Option<R>> {
        let deadline = Instant::now() + PATIENCE;
        let mut pause = Backoff::new(Duration::from_millis(1), Duration::from_millis(250));
        while let Some(server) = &self.whereabouts.server {
            match call(server) {
                Err(error) if server.is_master() && error.is_transient() && Instant::now() < deadline => {}
                Err(error) if !server.is_master() => return Err(explained(error)),
                answer => return Ok(Some(answer?)),
            }
            std::thread::sleep(pause.next_delay());
            self.whereabouts = locate(self.config, &self.yarn, self.id)?;
        }
        Ok(None)
    }

    pub fn counters(&mut self) -> Result<proto::Counters> {
        let request = proto::GetCountersRequest { job_id: Some(self.id.into()) };
        let reply = self.ask(|server| server.client.call(&server.methods.counters, &request))?;
        Ok(reply.and_then(|reply| reply.counters).unwrap_or_default())
    }

    pub fn tasks(&mut self, kind: TaskKind) -> Result<Vec<proto::TaskReport>> {
        let task_type = Some(proto::TaskType::from(kind).into());
        let request = proto::GetTaskReportsRequest { job_id: Some(self.id.into()), task_type };
        let reply = self.ask(|server| server.client.call(&server.methods.task_reports, &request))?;
        Ok(reply.unwrap_or_default().task_reports)
    }

    pub fn events(&mut self, first: i32, count: i32) -> Result<Vec<proto::TaskAttemptCompletionEvent>> {
        let request = proto::GetTaskAttemptCompletionEventsRequest {
            job_id: Some(self.id.into()),
            from_event_id: Some(first),
            max_events: Some(count),
        };
        let reply = self.ask(|server| server.client.call(&server.methods.events, &request))?;
        Ok(reply.unwrap_or_default().completion_events)
    }

    /// Returns once the job has ended, and whether that was by being killed.
    pub fn kill(&mut self) -> Result<bool> {
        let (id, deadline) = (self.id.0, Instant::now() + PATIENCE);
        let request = proto::KillJobRequest { job_id: Some(self.id.into()) };
        let master = self.whereabouts.server.as_ref().filter(|server| server.is_master());
        match master.map(|it| it.client.call_with_timeout(&it.methods.kill_job, &request, PATIENCE)) {
            Some(Ok(_)) => {
                let running = ApplicationState::Running;
                while self.yarn.await_change(id, running)?.state == running && Instant::now() < deadline {}
            }
            Some(Err(error)) if error.is_class(RemoteError::ACCESS_DENIED) => {
                // A queue's administrators are known only to the ResourceManager.
                self.yarn.kill(id).map_err(|_| error)?;
            }
            _ => {}
        }
        if !self.yarn.report(id)?.state.is_final() {
            self.yarn.kill(id)?;
        }
        Ok(state_of(&self.yarn.report(id)?) == JobState::JKilled)
    }

    /// Returns the reason, if it cannot be stopped.
    pub fn stop_attempt(&mut self, attempt: TaskAttemptId, is_failure: bool) -> Result<Option<String>> {
        let task_attempt_id = Some(attempt.into());
        let outcome = self.ask(|Server { client, methods }| {
            let stopped = if is_failure {
                client
                    .call(&methods.fail_attempt, &proto::FailTaskAttemptRequest { task_attempt_id })
                    .map(drop)
            } else {
                client
                    .call(&methods.kill_attempt, &proto::KillTaskAttemptRequest { task_attempt_id })
                    .map(drop)
            };
            match stopped {
                Err(CallError::Remote(refusal)) if refusal.class != RemoteError::ACCESS_DENIED => {
                    Ok(Some(refusal.to_string()))
                }
                stopped => stopped.map(|()| None),
            }
        })?;
        Ok(outcome.unwrap_or_else(|| Some(format!("{} is not running", self.id))))
    }
}
