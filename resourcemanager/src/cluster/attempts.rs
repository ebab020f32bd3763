//! An attempt's life: it is stored, waits for a master, and ends.

use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_yarn::{
    AllocateRequest, ApplicationState, AttemptReport, AttemptState, FinalStatus, NodeState, Resource,
    exit_status,
};

use super::dossier::shortened;
use super::state::{Attempt, Phase};
use super::{Cluster, PastAttempt, Timer, Topic};

/// Attempts that are not to blame can follow each other without end.
const MAX_REMEMBERED_ATTEMPTS: usize = 16;
/// With fewer other nodes that fit a master, waiting for one would too often cost more than trying the same.
const SPARE_NODES: usize = 4;

impl Cluster {
    /// Numbers the next attempt and stores it.
    pub(super) fn prepare_attempt(&mut self, id: ApplicationId) {
        let start_ms = self.now.wall_ms;
        let application = self.known_mut(id);
        let attempts = &mut application.dossier.attempts;
        let number = attempts.last().map_or(1, |last| last.report.id.attempt + 1);
        let report = AttemptReport {
            id: AttemptId { application: id, attempt: number },
            state: AttemptState::Scheduled,
            master_container: None,
            master: None,
            tracking_url: None,
            proxy_url: None,
            diagnostics: String::new(),
            start_ms,
            finish_ms: 0,
        };
        attempts.drain(..attempts.len().saturating_sub(MAX_REMEMBERED_ATTEMPTS - 1));
        attempts.push(PastAttempt { report, site: None });
        application.phase = Phase::Saving;
        self.save(id);
    }

    /// The attempt is stored, so its master may be placed.
    pub(super) fn start_attempt(&mut self, id: ApplicationId) {
        let attempt = self.open_attempt(id);
        let (attempt, master) = (attempt.id, attempt.terms.master_size());
        self.scheduler.add_attempt(attempt, self.epoch.into(), master);
        self.should_schedule = true;
        if master.is_none() {
            self.await_master(attempt);
        }
        let blacklist_additions = Vec::from_iter(self.applications[&id].shunned_host.clone());
        self.steer(attempt, AllocateRequest { blacklist_additions, ..AllocateRequest::default() });
    }

    /// Changes an attempt's blacklist on the cluster's own account.
    pub(super) fn steer(&mut self, id: AttemptId, request: AllocateRequest) {
        self.scheduler.update_asks(id, &request).expect("a blacklist of one host is within every limit");
    }

    pub(super) fn open_attempt(&mut self, id: ApplicationId) -> &mut Attempt {
        let application = self.known_mut(id);
        let attempt = application.dossier.last_attempt().report.id;
        let terms = application.terms.clone().expect("the outcome is not decided");
        application.phase = Phase::Active;
        application.nodes.values_mut().for_each(|has_token| *has_token = false);
        let report = &mut application.dossier.report;
        (report.state, report.attempt) = (ApplicationState::Accepted, Some(attempt));
        application.attempt.insert(Attempt::new(attempt, terms))
    }

    /// From now on the master must register, and then call, in time.
    pub(super) fn await_master(&mut self, id: AttemptId) {
        let now = self.now;
        self.attempt_mut(id).heard_ms = now.steady_ms;
        let dossier = &mut self.known_mut(id.application).dossier;
        dossier.last_attempt_mut().report.state = AttemptState::Launched;
        if dossier.report.launch_ms == 0 {
            dossier.report.launch_ms = now.wall_ms;
        }
        self.set_timer(Timer::MasterSilence(id), self.limits.master_expiry_ms);
    }

    pub(super) fn check_master_silence(&mut self, id: AttemptId) {
        let (heard_ms, expiry_ms) = (self.attempt_mut(id).heard_ms, self.limits.master_expiry_ms);
        if self.has_expired(Timer::MasterSilence(id), heard_ms, expiry_ms) {
            self.attempt_ended(id, true, &format!("its master was silent for {expiry_ms} ms"));
        }
    }

    /// The attempt's master is gone. Unless it had finished, the application tries again or fails.
    pub(super) fn attempt_ended(&mut self, attempt: AttemptId, is_to_blame: bool, reason: &str) {
        let (id, now_ms, limits) = (attempt.application, self.now.wall_ms, self.limits);
        let Some(terms) = self.applications[&id].terms.clone() else { return self.wind_up(id) };
        self.close_attempt(id);
        let diagnostics = shortened(&format!("{attempt} ended because {reason}"));
        let dossier = &mut self.known_mut(id).dossier;
        let ended = &mut dossier.last_attempt_mut().report;
        (ended.state, ended.finish_ms, ended.diagnostics) =
            (AttemptState::Failed, now_ms, diagnostics.clone());

        let validity_ms = terms.submission.failure_validity_ms.unwrap_or(u64::MAX);
        dossier.failures_ms.retain(|&failed_ms| now_ms.saturating_sub(failed_ms) <= validity_ms);
        dossier.failures_ms.extend(is_to_blame.then_some(now_ms));
        let failures = dossier.failures_ms.len();
        let allowed =
            terms.submission.max_attempts.unwrap_or(limits.default_attempts).min(limits.max_attempts);
        // Nobody would start an unmanaged master a second time.
        if failures >= allowed as usize || terms.submission.is_unmanaged {
            let times = if failures <= 1 { "once".to_owned() } else { format!("{failures} times") };
            let diagnostics = format!("Application {id} failed {times}. {diagnostics}");
            self.end(id, ApplicationState::Failed, FinalStatus::Failed, &diagnostics);
            return self.wind_up(id);
        }
        let report = &mut dossier.report;
        (report.state, report.diagnostics, report.progress) = (ApplicationState::Accepted, diagnostics, 0.0);
        (report.master, report.tracking_url) = (None, None);
        let host = dossier.last_attempt().site.as_ref().map(|site| site.id.host.clone());
        let size = terms.submission.master_resource;
        self.known_mut(id).shunned_host = host.filter(|host| is_to_blame && self.can_spare(host, size));
        self.prepare_attempt(id);
        self.wake(Topic::Application(id));
    }

    fn can_spare(&self, host: &str, size: Resource) -> bool {
        let running = self.nodes().map(|(node, _)| node).filter(|node| node.state == NodeState::Running);
        running
            .filter(|node| node.id.host != host && size.fits_in(node.capability))
            .nth(SPARE_NODES - 1)
            .is_some()
    }

    /// Takes back all that the application's attempt holds, if it has one, and forgets the attempt.
    pub(super) fn close_attempt(&mut self, id: ApplicationId) {
        let Some(attempt) = &mut self.known_mut(id).attempt else { return };
        // From here on, the end of the master's container is no news.
        attempt.master = None;
        let (attempt, containers) = (attempt.id, attempt.container_ids());
        for container in containers {
            self.take_back(container, exit_status::ABORTED, "Container of a completed attempt");
        }
        self.known_mut(id).attempt = None;
        self.scheduler.remove_attempt(attempt);
        self.should_schedule = true;
        self.timers.clear(&Timer::MasterSilence(attempt));
        self.timers.clear(&Timer::UnstartedContainers(attempt));
        self.wake(Topic::Master(attempt));
    }

    /// The attempt, if it is its application's current one.
    pub(super) fn current(&self, id: AttemptId) -> Option<&Attempt> {
        self.applications.get(&id.application)?.attempt.as_deref().filter(|attempt| attempt.id == id)
    }

    pub(super) fn attempt_mut(&mut self, id: AttemptId) -> &mut Attempt {
        self.known_mut(id.application).attempt.as_mut().expect("the caller has found the attempt")
    }

    /// The attempt, for adding to its news. Its master is woken.
    pub(super) fn stirred(&mut self, id: AttemptId) -> &mut Attempt {
        if self.attempt_mut(id).stir() {
            self.wake(Topic::Master(id));
        }
        self.attempt_mut(id)
    }
}
