//! An application's life: submission, attempts, the end, and recovery after a restart.

use std::sync::Arc;

use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_yarn::{ApplicationFilter, ApplicationReport, ApplicationState, ApplicationSubmission};
use heddle_yarn::{FinalStatus, Resource, Usage, exit_status};

use super::state::{Application, Attempt, Phase};
use super::{Accepted, Cluster, Effect, Record, Refusal, Submitter, Timer, Topic};

/// Diagnostics are stored, and sent with every listing, so they are cut to Hadoop's limit.
const MAX_DIAGNOSTICS_BYTES: usize = 64 << 10;

impl Cluster {
    pub fn new_application(&mut self) -> ApplicationId {
        self.last_id.id += 1;
        self.last_id
    }

    /// The application is NEW_SAVING until its record is stored. Submitting it again changes nothing.
    pub fn submit(
        &mut self,
        mut submission: ApplicationSubmission,
        submitter: Submitter,
    ) -> Result<(), Refusal> {
        let id = submission.id;
        match self.applications.get(&id) {
            Some(known) if known.report.user == submitter.user => return Ok(()),
            None if id.cluster_timestamp != self.last_id.cluster_timestamp || id <= self.last_id => {}
            _ => return Err(Refusal::ForeignId(id)),
        }
        if self.applications.len() - self.history.len() >= self.limits.max_applications {
            return Err(Refusal::TooManyApplications(self.limits.max_applications));
        }
        submission.master_resource = self.round_up(submission.master_resource)?;
        submission.queue = self.find_queue(&submission, &submitter)?;
        let accepted =
            Accepted { submission, submitter, start_ms: self.now.wall_ms, attempt: 1, failures: 0 };
        self.add(accepted, ApplicationState::NewSaving);
        Ok(())
    }

    /// Takes in what an earlier ResourceManager stored. Unfinished applications start a new attempt.
    pub fn recover(&mut self, records: Vec<Record>) {
        let mut unfinished = Vec::new();
        for record in records {
            match record {
                Record::Accepted(accepted) => unfinished.push(Arc::unwrap_or_clone(accepted)),
                Record::Ended(report) => {
                    self.history.push_back(report.id);
                    self.applications
                        .insert(report.id, Application::new(Phase::Ended, Arc::unwrap_or_clone(report)));
                }
                Record::Forgotten(_) => {}
            }
        }
        for accepted in unfinished {
            let (id, queue) =
                (accepted.submission.id, self.find_queue(&accepted.submission, &accepted.submitter));
            self.add(Accepted { attempt: accepted.attempt + 1, ..accepted }, ApplicationState::Accepted);
            if let Err(refusal) = queue {
                self.end(id, ApplicationState::Failed, FinalStatus::Failed, &refusal.to_string());
            }
        }
    }

    /// A record from [`Effect::Store`] is durable.
    pub fn stored(&mut self, record: &Record) {
        let Some(application) = self.applications.get_mut(&record.application()) else { return };
        match (record, &application.phase) {
            (Record::Accepted(accepted), Phase::Saving) => {
                let ApplicationSubmission { id, queue, master_resource, .. } = &accepted.submission;
                let attempt = AttemptId { application: *id, attempt: accepted.attempt };
                application.phase = Phase::Active(accepted.clone());
                application.attempt = Some(Attempt::new(attempt, accepted.submitter.clone()));
                application.report.attempt = Some(attempt);
                application.report.state = ApplicationState::Accepted;
                self.scheduler.add_attempt(attempt, queue, *master_resource);
                self.should_schedule = true;
            }
            (Record::Ended(report), _) => {
                application.phase = Phase::Ended;
                application.report = ApplicationReport::clone(report);
            }
            // The application was killed while its attempt was being stored.
            (Record::Accepted(_), Phase::Active(_) | Phase::Ending | Phase::Ended)
            | (Record::Forgotten(_), _) => {
                return;
            }
        }
        self.wake(Topic::Application(record.application()));
    }

    /// Killing an application that has ended changes nothing.
    pub fn kill(
        &mut self,
        id: ApplicationId,
        user: &str,
        is_admin: bool,
        reason: &str,
    ) -> Result<(), Refusal> {
        let application = self.application(id)?;
        if !is_admin && application.report.user != user {
            return Err(Refusal::NotOwner {
                id,
                user: user.to_owned(),
                owner: application.report.user.clone(),
            });
        }
        if matches!(application.phase, Phase::Saving | Phase::Active(_)) {
            let diagnostics = format!("Application {id} was killed by user {user}. {reason}");
            self.end(id, ApplicationState::Killed, FinalStatus::Killed, diagnostics.trim_end());
            self.close_attempt(id);
            self.clear_nodes(id);
        }
        Ok(())
    }

    pub fn state(&self, id: ApplicationId) -> Result<ApplicationState, Refusal> {
        Ok(self.application(id)?.report.state)
    }

    /// Whether the application has ended and every node has confirmed that its processes are gone.
    pub fn is_gone(&self, id: ApplicationId) -> bool {
        self.applications
            .get(&id)
            .is_none_or(|known| matches!(known.phase, Phase::Ended) && known.nodes.is_empty())
    }

    pub fn report(&self, id: ApplicationId) -> Result<ApplicationReport, Refusal> {
        self.application(id).map(|application| self.report_of(application))
    }

    /// The matching applications, newest first.
    pub fn list(&self, filter: &ApplicationFilter) -> Vec<ApplicationReport> {
        let matching =
            self.applications.values().rev().filter(|application| filter.matches(&application.report));
        matching.take(filter.limit as usize).map(|application| self.report_of(application)).collect()
    }

    fn report_of(&self, application: &Application) -> ApplicationReport {
        let mut report = application.report.clone();
        if !matches!(application.phase, Phase::Ended) {
            report.usage = application.meter.read(self.now.steady_ms);
            let held_mb = report.usage.held.memory_mb as f32;
            let percent_of =
                |whole_mb: u64| if whole_mb == 0 { 0.0 } else { 100.0 * held_mb / whole_mb as f32 };
            let guaranteed_mb =
                application.attempt.as_ref().map(|attempt| self.scheduler.guaranteed_mb(attempt.id));
            report.usage.queue_percent = percent_of(guaranteed_mb.unwrap_or(0));
            report.usage.cluster_percent = percent_of(self.scheduler.size().total.memory_mb);
        }
        if let (Phase::Active(accepted), Some(Attempt { master: None, .. })) =
            (&application.phase, &application.attempt)
        {
            let (size, nodes) = (accepted.submission.master_resource, self.scheduler.size().nodes);
            let waiting =
                format!("Waiting for room in the queue for a master of {size}. Running nodes: {nodes}.");
            report.diagnostics = format!("{waiting} {}", report.diagnostics).trim_end().to_owned();
        }
        report
    }

    fn application(&self, id: ApplicationId) -> Result<&Application, Refusal> {
        self.applications.get(&id).ok_or(Refusal::UnknownApplication(id))
    }

    pub(super) fn known_mut(&mut self, id: ApplicationId) -> &mut Application {
        self.applications.get_mut(&id).expect("the caller has found the application")
    }

    fn find_queue(
        &self,
        submission: &ApplicationSubmission,
        submitter: &Submitter,
    ) -> Result<String, Refusal> {
        let refuse = |problem| Refusal::Queue { id: submission.id, user: submitter.user.clone(), problem };
        self.scheduler.find_queue(&submission.queue).map_err(refuse)
    }

    fn add(&mut self, accepted: Accepted, state: ApplicationState) {
        let accepted = Arc::new(accepted);
        let application = Application::new(Phase::Saving, accepted.report(state));
        self.applications.insert(accepted.submission.id, application);
        self.effects.push(Effect::Store(Record::Accepted(accepted)));
    }

    /// The attempt's master is gone. Unless it had finished, the application tries again or fails.
    pub(super) fn attempt_ended(&mut self, attempt: AttemptId, is_to_blame: bool, reason: &str) {
        let id = attempt.application;
        self.close_attempt(id);
        let Phase::Active(accepted) = &self.applications[&id].phase else { return self.clear_nodes(id) };
        let failures = accepted.failures + u32::from(is_to_blame);
        let allowed = accepted.submission.max_attempts.unwrap_or(u32::MAX).min(self.limits.max_attempts);
        if failures >= allowed {
            let times = if failures == 1 { "once".to_owned() } else { format!("{failures} times") };
            let diagnostics = format!("Application {id} failed {times}. {attempt} ended because {reason}");
            self.end(id, ApplicationState::Failed, FinalStatus::Failed, &diagnostics);
            return self.clear_nodes(id);
        }
        let next = Arc::new(Accepted { attempt: attempt.attempt + 1, failures, ..Accepted::clone(accepted) });
        let application = self.known_mut(id);
        application.phase = Phase::Saving;
        application.report = ApplicationReport {
            diagnostics: shortened(&format!("{attempt} ended because {reason}")),
            launch_ms: application.report.launch_ms,
            attempt: Some(attempt),
            ..next.report(ApplicationState::Accepted)
        };
        self.effects.push(Effect::Store(Record::Accepted(next)));
        self.wake(Topic::Application(id));
    }

    /// Decides the application's outcome, which reports show once it is stored.
    pub(super) fn end(
        &mut self,
        id: ApplicationId,
        state: ApplicationState,
        status: FinalStatus,
        diagnostics: &str,
    ) {
        let now = self.now;
        let application = self.known_mut(id);
        application.phase = Phase::Ending;
        let report = ApplicationReport {
            state,
            final_status: status,
            progress: 1.0,
            diagnostics: shortened(diagnostics),
            finish_ms: now.wall_ms,
            usage: Usage {
                containers: 0,
                held: Resource::default(),
                ..application.meter.read(now.steady_ms)
            },
            ..application.report.clone()
        };
        self.effects.push(Effect::Store(Record::Ended(Arc::new(report))));
        self.history.push_back(id);
        self.forget_oldest();
    }

    fn forget_oldest(&mut self) {
        while self.history.len() > self.limits.max_history
            && let Some(id) =
                self.history.pop_front_if(|id| matches!(self.applications[id].phase, Phase::Ended))
        {
            // A master that lingers after finishing goes with its application.
            if self.applications[&id].attempt.is_some() {
                self.close_attempt(id);
                self.clear_nodes(id);
            }
            self.applications.remove(&id);
            self.effects.push(Effect::Store(Record::Forgotten(id)));
            self.wake(Topic::Application(id));
        }
    }

    /// Takes back all that the application's attempt holds, if it has one, and forgets the attempt.
    fn close_attempt(&mut self, id: ApplicationId) {
        let Some(attempt) = &mut self.known_mut(id).attempt else { return };
        // From here on, the end of the master's container is no news.
        attempt.master = None;
        let (attempt, containers) = (attempt.id, Vec::from_iter(attempt.containers.keys().copied()));
        for container in containers {
            self.take_back(container, exit_status::ABORTED, "Container of a completed attempt");
        }
        self.known_mut(id).attempt = None;
        self.scheduler.remove_attempt(attempt);
        self.should_schedule = true;
        self.timers.clear(&Timer::MasterHeartbeat(attempt));
        self.wake(Topic::Master(attempt));
    }
}

fn shortened(diagnostics: &str) -> String {
    diagnostics[..diagnostics.floor_char_boundary(MAX_DIAGNOSTICS_BYTES)].to_owned()
}
