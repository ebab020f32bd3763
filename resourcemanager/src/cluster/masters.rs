//! The calls of application masters.

use std::sync::Arc;

use heddle_common::ids::AttemptId;
use heddle_common::net::Address;
use heddle_yarn::{AllocateRequest, ApplicationState, AttemptState, FinalStatus, Registration, exit_status};

use super::state::{Attempt, Phase};
use super::{Answer, Cluster, Effect, Refusal, Terms, Topic};

/// An address or URL outlives its application, so its size is bounded.
const MAX_URL_BYTES: usize = 4096;

impl Cluster {
    /// A master whose reply was lost may register again, until it has called `allocate`.
    pub fn register_master(
        &mut self,
        id: AttemptId,
        address: Option<Address>,
        tracking_url: Option<String>,
    ) -> Result<Registration, Refusal> {
        if self.launched(id)?.last_answer.response_id != 0 || !self.is_active(id) {
            return Err(Refusal::AlreadyRegistered(id));
        }
        check_length(address.as_ref().map(|address| &address.host))?;
        check_length(tracking_url.as_ref())?;
        let now_ms = self.now.steady_ms;
        let attempt = self.attempt_mut(id);
        (attempt.is_registered, attempt.heard_ms) = (true, now_ms);
        let dossier = &mut self.known_mut(id.application).dossier;
        let own = &mut dossier.last_attempt_mut().report;
        (own.state, own.master, own.tracking_url) =
            (AttemptState::Running, address.clone(), tracking_url.clone());
        let report = &mut dossier.report;
        (report.state, report.master, report.tracking_url) =
            (ApplicationState::Running, address, tracking_url);
        let queue = report.queue.clone();
        self.wake(Topic::Application(id.application));
        let maximum = self.scheduler.maximum_allocation(Some(id.application));
        Ok(Registration { maximum, queue, cluster: Some(self.scheduler.size()) })
    }

    /// Applies the request and schedules, so that the answer holds the containers just asked for.
    pub fn allocate(
        &mut self,
        id: AttemptId,
        response_id: i32,
        request: &AllocateRequest,
    ) -> Result<(Arc<Answer>, Arc<Terms>), Refusal> {
        let attempt = self.registered(id)?;
        let (last, terms) = (&attempt.last_answer, attempt.terms.clone());
        if following(response_id) == last.response_id {
            return Ok((last.clone(), terms));
        }
        if response_id != last.response_id {
            return Err(Refusal::OutOfSequence { given: response_id, expected: last.response_id });
        }
        // A master that has finished may still call, but it is granted nothing and must exit in time.
        if self.is_active(id) {
            self.apply(id, request)?;
        }
        // Scheduling may have preempted this very master.
        let has_warnings = self.registered(id)?.has_warnings;
        let warned = if has_warnings { self.scheduler.warned_containers(id) } else { Vec::new() };
        let (headroom, cluster_nodes) =
            (self.scheduler.headroom(id.application), self.scheduler.size().nodes);
        // This answer carries the news, so the master's long poll can sleep on.
        self.effects.retain(|effect| !matches!(effect, Effect::Wake(Topic::Master(other)) if *other == id));

        let priority = self.applications[&id.application].dossier.report.priority;
        let attempt = self.attempt_mut(id);
        (attempt.has_news, attempt.has_warnings) = (false, !warned.is_empty());
        let (response_id, news) = (following(response_id), std::mem::take(&mut attempt.news));
        attempt.last_answer =
            Arc::new(Answer { response_id, news, warned, headroom, cluster_nodes, priority });
        Ok((attempt.last_answer.clone(), terms))
    }

    fn apply(&mut self, id: AttemptId, request: &AllocateRequest) -> Result<(), Refusal> {
        self.scheduler.update_asks(id, request)?;
        self.should_schedule |= !request.asks.is_empty() || !request.blacklist_removals.is_empty();
        self.known_mut(id.application).dossier.report.progress = request.progress;
        self.attempt_mut(id).heard_ms = self.now.steady_ms;
        let master = self.attempt_mut(id).master;
        self.warm_for_release(id, &request.releases);
        for &container in
            request.releases.iter().filter(|&&other| other.attempt == id && Some(other) != master)
        {
            if !self.take_back(container, exit_status::ABORTED, "Container released by application") {
                self.disown(container);
            }
        }
        self.schedule();
        Ok(())
    }

    /// Ends the application and its tasks. The master keeps its container until it exits.
    pub fn finish(
        &mut self,
        id: AttemptId,
        status: FinalStatus,
        diagnostics: &str,
        tracking_url: Option<String>,
    ) -> Result<(), Refusal> {
        // An unmanaged attempt is closed at once, and its master may repeat the call.
        let is_repeat = self.applications.get(&id.application).is_some_and(|known| {
            known.terms.is_none()
                && known.dossier.report.is_unmanaged
                && known.dossier.report.attempt == Some(id)
        });
        if is_repeat {
            return Ok(());
        }
        let attempt = self.registered(id)?;
        if !self.is_active(id) {
            return Ok(());
        }
        check_length(tracking_url.as_ref())?;
        let (master, containers) = (attempt.master, attempt.container_ids());
        self.scheduler.cancel_asks(id);
        self.should_schedule = true;
        for container in containers.into_iter().filter(|&other| Some(other) != master) {
            self.take_back(container, exit_status::ABORTED, "Container of a completed application");
        }
        self.known_mut(id.application).dossier.report.tracking_url = tracking_url;
        self.end(id.application, ApplicationState::Finished, status, diagnostics);
        if master.is_none() {
            self.wind_up(id.application);
        }
        Ok(())
    }

    /// The number of the attempt's news, if `allocate` has something to tell that arrived after `seen`.
    pub fn news_after(&self, id: AttemptId, seen: u64) -> Result<Option<u64>, Refusal> {
        let attempt = self.launched(id)?;
        // A master from before the restart has news too: it must register again.
        if attempt.is_recovered && !attempt.is_registered {
            return Ok((seen != u64::MAX).then_some(u64::MAX));
        }
        Ok((attempt.has_news && attempt.news_number != seen).then_some(attempt.news_number))
    }

    fn launched(&self, id: AttemptId) -> Result<&Attempt, Refusal> {
        self.current(id).filter(|attempt| attempt.is_launched()).ok_or(Refusal::UnknownAttempt(id))
    }

    fn registered(&self, id: AttemptId) -> Result<&Attempt, Refusal> {
        Some(self.launched(id)?).filter(|attempt| attempt.is_registered).ok_or(Refusal::NotRegistered(id))
    }

    fn is_active(&self, id: AttemptId) -> bool {
        self.applications[&id.application].phase == Phase::Active
    }
}

fn check_length(url: Option<&String>) -> Result<(), Refusal> {
    if url.is_some_and(|url| url.len() > MAX_URL_BYTES) {
        Err(Refusal::LongUrl(MAX_URL_BYTES))
    } else {
        Ok(())
    }
}

/// Response ids wrap to 0, as Hadoop's do.
pub(super) fn following(response_id: i32) -> i32 {
    response_id.wrapping_add(1) & i32::MAX
}
