//! Follows a submitted job, from one master to the next, until it ends.

use std::io;
use std::time::{Duration, Instant};

use heddle_common::Backoff;
use heddle_common::ipc::CallError;
use heddle_common::net::{Address, Dialer};
use heddle_common::security::SecretKey;
use heddle_mapreduce::JobId;
use heddle_mrappmaster::protocol::{JobReport, MasterLink, Progress};
use heddle_mrappmaster::{JobDescription, settings};
use heddle_yarn::{ApplicationReport, ApplicationState, FinalStatus, YarnError};

use crate::display::Display;
use crate::interrupt::Shield;
use crate::{Cluster, Result};

/// How long to wait for a ResourceManager that has stopped answering.
const PATIENCE: Duration = Duration::from_secs(30);
/// A living node has reported its dead master long before this.
const MOST_MOURNING: Duration = Duration::from_secs(3);

pub(crate) struct Watcher<'a> {
    pub cluster: &'a Cluster,
    pub description: &'a JobDescription,
    pub secret: SecretKey,
    pub shield: &'a Shield,
    pub display: &'a mut Display,
}

impl Watcher<'_> {
    pub fn wait(mut self) -> Result<JobReport> {
        let dialer = Dialer::from_config(self.cluster.config())?;
        let mut known = ApplicationState::New;
        // When a master last took a connection.
        let (mut pause, mut reached) = (backoff(), None);
        loop {
            let application = self.await_change(known)?;
            self.shield.check()?;
            known = application.state;
            match (known, &application.master) {
                (ApplicationState::Running | ApplicationState::Finished, Some(master)) => {
                    self.display.running(self.job(), self.description.is_uber()?);
                    match self.follow(master.clone(), dialer.clone(), &mut reached) {
                        Ok(report) => return Ok(report),
                        Err(_) if known == ApplicationState::Finished => {
                            return self.left_report(application);
                        }
                        Err(CallError::Connect { source, .. })
                            if source.kind() == io::ErrorKind::ConnectionRefused =>
                        {
                            if reached.take_if(|at| at.elapsed() > MOST_MOURNING).is_some() {
                                self.report_death(&application)?;
                            }
                        }
                        Err(CallError::Connect { .. }) => {}
                        Err(_) => reached = Some(Instant::now()),
                    }
                    // The ResourceManager is about to learn what became of that master.
                    std::thread::sleep(pause.next_delay());
                    known = ApplicationState::New;
                }
                (state, _) if state.is_final() => return self.left_report(application),
                _ => self.display.waiting("to start the job", &application.diagnostics),
            }
        }
    }

    fn await_change(&self, known: ApplicationState) -> Result<ApplicationReport, YarnError> {
        let may_pass = |error: &YarnError| error.is_transient() && self.shield.check().is_ok();
        backoff().retry(PATIENCE, may_pass, || self.cluster.yarn.await_change(self.job().0, known))
    }

    /// The ResourceManager takes ten minutes to miss a master that died with its node. Telling it uses up
    /// an attempt, which waiting does not, so that is done only for the first master and if one is to spare.
    fn report_death(&self, application: &ApplicationReport) -> Result<()> {
        let has_spare = self.description.config.get(&settings::MASTER_ATTEMPTS)? > 1;
        if let Some(first) = application.attempt.filter(|attempt| attempt.attempt == 1 && has_spare) {
            // If this fails, the ResourceManager still finds out by itself.
            let _ = self.cluster.yarn.fail_attempt(first);
        }
        Ok(())
    }

    fn follow(
        &mut self,
        master: Address,
        dialer: Dialer,
        reached: &mut Option<Instant>,
    ) -> Result<JobReport, CallError> {
        let master = MasterLink::for_submitter(master, &self.secret, dialer);
        let (mut progress, mut failures_seen) = (Progress::default(), 0);
        loop {
            let update = master.watch(progress, failures_seen)?;
            *reached = Some(Instant::now());
            if update.progress == progress && update.new_failures.is_empty() && update.report.is_none() {
                self.explain_standstill();
            }
            (progress, failures_seen) = (update.progress, failures_seen + update.new_failures.len());
            update.new_failures.iter().for_each(|failure| self.display.attempt_failed(failure));
            self.display.progress(progress);
            if let Some(report) = update.report {
                // It may exit before it has answered.
                let _ = master.dismiss();
                return Ok(report);
            }
        }
    }

    /// Says why, if the job has no container but its master's. Without a ResourceManager there is nothing to say.
    fn explain_standstill(&mut self) {
        if let Ok(ApplicationReport { waiting: Some(reason), usage, .. }) =
            self.cluster.yarn.report(self.job().0)
            && usage.containers <= 1
        {
            self.display.waiting("to run a task", &reason);
        }
    }

    /// The end of a job whose master has gone.
    fn left_report(&self, application: ApplicationReport) -> Result<JobReport> {
        let staging = &self.description.staging;
        let file_system = self.cluster.file_systems().of(&staging.dir)?;
        match (staging.take_report(&*file_system), application.final_status) {
            (Ok(report), _) => Ok(report),
            (Err(_), FinalStatus::Succeeded) => {
                // The master died while it cleaned up, and what it left is no reason to fail the job.
                let _ = staging.remove_description(&*file_system);
                Ok(self.report_in_draft().unwrap_or_else(|| {
                    self.display
                        .note("The job's output is whole, but its counters were lost with its master");
                    JobReport::default()
                }))
            }
            (Err(_), status) => Ok(JobReport {
                failure: Some(application.diagnostics.trim().to_owned()),
                was_killed: status == FinalStatus::Killed,
                ..JobReport::default()
            }),
        }
    }

    fn report_in_draft(&self) -> Option<JobReport> {
        let draft = self.description.draft.as_ref()?;
        let file_system = self.cluster.file_systems().of(draft.output()).ok()?;
        let report = draft.published_report(&*file_system).ok();
        let _ = draft.discard(&*file_system);
        report
    }

    fn job(&self) -> JobId {
        self.description.staging.job
    }
}

fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(1), Duration::from_millis(250))
}
