//! An application's life: its submission, what is stored of it, and its end.

use std::sync::Arc;

use heddle_common::ids::ApplicationId;
use heddle_yarn::{
    ApplicationState, ApplicationSubmission, AttemptState, Expiry, FinalStatus, LogStatus, Resource,
};

use super::dossier::shortened;
use super::state::{Application, Phase};
use super::{Cluster, Dossier, Effect, Record, Refusal, Submitter, Terms, Timer, Topic};

/// Names, types and tags outlive their applications, so their size is bounded.
const MAX_LABEL_BYTES: usize = 16 << 10;

impl Cluster {
    /// An id to submit under, and the largest container that may be asked for.
    pub fn new_application(&mut self) -> (ApplicationId, Resource) {
        self.last_id.id += 1;
        (self.last_id, self.scheduler.maximum_allocation(None))
    }

    /// The application is NEW_SAVING until its record is stored. Submitting it again changes nothing.
    pub fn submit(&mut self, submission: ApplicationSubmission, submitter: Submitter) -> Result<(), Refusal> {
        let id = submission.id;
        match self.applications.get(&id) {
            Some(known) if known.dossier.report.user == submitter.user => return Ok(()),
            None if id.cluster_timestamp != self.last_id.cluster_timestamp || id <= self.last_id => {}
            _ => return Err(Refusal::ForeignId(id)),
        }
        let labels = [&submission.name, &submission.application_type].into_iter().chain(&submission.tags);
        if labels.map(|label| label.len() + 1).sum::<usize>() > MAX_LABEL_BYTES {
            return Err(Refusal::LongLabels(MAX_LABEL_BYTES));
        }
        let mut terms = Terms { submission, submitter, start_ms: self.now.wall_ms, maximum_lifetime_s: None };
        let refuse = |problem| Refusal::Submission { id, user: terms.submitter.user.clone(), problem };
        let admission = self.scheduler.admit(&terms.for_scheduler()).map_err(Box::new).map_err(refuse)?;
        terms.maximum_lifetime_s = admission.maximum_lifetime_s;
        let wanted_s = terms.submission.lifetime_s.or(admission.default_lifetime_s);
        let lifetime_s = wanted_s.into_iter().chain(terms.maximum_lifetime_s).min();

        let mut dossier = Dossier::new(&terms, admission.queue, admission.priority);
        dossier.report.log_status =
            Some(if self.limits.aggregates_logs { LogStatus::NotStarted } else { LogStatus::Disabled });
        self.applications.insert(id, Application::new(Phase::Saving, Some(Arc::new(terms)), dossier));
        self.totals.submitted += 1;
        if let Some(lifetime_s) = lifetime_s {
            self.expire_at(id, Expiry::after(self.now.wall_ms, lifetime_s));
        }
        self.prepare_attempt(id);
        Ok(())
    }

    /// Stores the present state of an application whose outcome is not decided.
    pub(super) fn save(&mut self, id: ApplicationId) {
        let now_ms = self.now.steady_ms;
        let application = self.known_mut(id);
        let terms = application.terms.clone().expect("the outcome is not decided");
        application.dossier.report.usage = application.meter.read(now_ms);
        let record = Record::Accepted(terms, Arc::new(application.dossier.clone()));
        self.store(record);
    }

    pub(super) fn store(&mut self, record: Record) {
        self.known_mut(record.application()).unstored += 1;
        self.effects.push(Effect::Store(record));
    }

    /// A record from [`Effect::Store`] is durable.
    pub fn stored(&mut self, record: &Record) {
        let id = record.application();
        let (Record::Accepted(_, dossier) | Record::Ended(dossier)) = record else { return };
        let Some(application) = self.applications.get_mut(&id) else { return };
        application.unstored = application.unstored.saturating_sub(1);
        let is_latest = dossier.last_attempt().report.id == application.dossier.last_attempt().report.id;
        match (record, application.phase) {
            (Record::Accepted(..), Phase::Saving) if is_latest => self.start_attempt(id),
            (Record::Ended(_), Phase::Ending) => {
                // Nodes may have begun to collect the logs meanwhile.
                let log_status = application.dossier.report.log_status;
                (application.phase, application.dossier) = (Phase::Ended, Dossier::clone(dossier));
                application.dossier.report.log_status = log_status;
                self.forget_oldest();
            }
            _ => {}
        }
        self.wake(Topic::Application(id));
    }

    pub(super) fn expire_at(&mut self, id: ApplicationId, expiry: Expiry) {
        self.known_mut(id).dossier.report.lifetime.expiry = Some(expiry);
        self.set_timer(Timer::Lifetime(id), expiry.0.saturating_sub(self.now.wall_ms));
    }

    pub(super) fn expire_application(&mut self, id: ApplicationId) {
        let (expiry, _) = self.known_mut(id).dossier.report.lifetime.shown();
        self.stop_application(id, &format!("Application {id} was killed as its lifetime ended at {expiry}."));
    }

    pub(super) fn stop_application(&mut self, id: ApplicationId, diagnostics: &str) {
        self.end(id, ApplicationState::Killed, FinalStatus::Killed, diagnostics);
        self.wind_up(id);
    }

    /// Decides the application's outcome, which reports show once it is stored.
    pub(super) fn end(&mut self, id: ApplicationId, state: ApplicationState, status: FinalStatus, why: &str) {
        let now = self.now;
        let (attempt_state, total) = match state {
            ApplicationState::Killed => (AttemptState::Killed, &mut self.totals.killed),
            ApplicationState::Failed => (AttemptState::Failed, &mut self.totals.failed),
            _ => (AttemptState::Finished, &mut self.totals.completed),
        };
        *total += 1;
        let application = self.known_mut(id);
        (application.phase, application.terms) = (Phase::Ending, None);
        let mut outcome = application.dossier.clone();
        let report = &mut outcome.report;
        (report.state, report.final_status, report.diagnostics) = (state, status, shortened(why));
        (report.progress, report.finish_ms) = (1.0, now.wall_ms);
        // The master's page goes with it. One that finishes can name a page that lasts.
        report.tracking_url.take_if(|_| state != ApplicationState::Finished);
        report.usage = application.meter.read(now.steady_ms);
        (report.usage.containers, report.usage.held) = (0, Resource::default());
        let attempt = &mut outcome.last_attempt_mut().report;
        if attempt.finish_ms == 0 {
            (attempt.state, attempt.finish_ms, attempt.diagnostics) =
                (attempt_state, now.wall_ms, shortened(why));
        }
        self.store(Record::Ended(Arc::new(outcome)));
        self.timers.clear(&Timer::Lifetime(id));
        self.history.push_back(id);
    }

    /// Takes back all that an application with a decided outcome still has.
    pub(super) fn wind_up(&mut self, id: ApplicationId) {
        self.close_attempt(id);
        self.scheduler.remove_application(id);
        self.should_schedule = true;
        for slot in Vec::from_iter(self.applications[&id].nodes.keys().copied()) {
            self.command(slot).clear.push(id);
        }
    }

    /// The application that ended last is spared, so that those who wait for it can read its outcome.
    pub(super) fn forget_oldest(&mut self) {
        while self.history.len() > self.limits.max_history.max(1)
            && let Some(id) = self.history.pop_front_if(|id| self.applications[id].phase == Phase::Ended)
        {
            // A master that lingers after finishing goes with its application.
            if self.applications[&id].attempt.is_some() {
                self.wind_up(id);
            }
            self.applications.remove(&id);
            self.effects.push(Effect::Store(Record::Forgotten(id)));
            self.wake(Topic::Application(id));
        }
    }
}
