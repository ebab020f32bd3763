//! The calls of application masters.

use std::sync::Arc;

use heddle_common::ids::AttemptId;
use heddle_common::net::Address;
use heddle_yarn::{AllocateRequest, ApplicationState, FinalStatus, Registration, exit_status};

use super::state::{Attempt, Phase};
use super::{Answer, Cluster, Refusal, Submitter, Timer, Topic};

impl Cluster {
    /// Whose attempt this is, if it is the current one and its master has been launched.
    pub fn submitter(&self, id: AttemptId) -> Result<&Submitter, Refusal> {
        Ok(&self.launched(id)?.submitter)
    }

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
        self.attempt_mut(id).is_registered = true;
        let report = &mut self.known_mut(id.application).report;
        (report.state, report.master, report.tracking_url) =
            (ApplicationState::Running, address, tracking_url);
        let queue = report.queue.clone();
        self.set_timer(Timer::MasterHeartbeat(id), self.limits.master_expiry_ms);
        self.wake(Topic::Application(id.application));
        Ok(Registration { maximum: self.maximum(), queue, cluster: Some(self.scheduler.size()) })
    }

    /// Applies the request and schedules, so that the answer holds the containers just asked for.
    pub fn allocate(
        &mut self,
        id: AttemptId,
        response_id: i32,
        mut request: AllocateRequest,
    ) -> Result<Arc<Answer>, Refusal> {
        let last = &self.registered(id)?.last_answer;
        if following(response_id) == last.response_id {
            return Ok(last.clone());
        }
        if response_id != last.response_id {
            return Err(Refusal::OutOfSequence { given: response_id, expected: last.response_id });
        }
        for ask in &mut request.asks {
            ask.capability = self.round_up(ask.capability)?;
        }
        // A master that has finished may still call, but it is granted nothing and must exit in time.
        if self.is_active(id) {
            self.apply(id, &request);
        }
        let (headroom, cluster_nodes) = (self.scheduler.headroom(id), self.scheduler.size().nodes);
        let attempt = self.attempt_mut(id);
        attempt.last_answer = Arc::new(Answer {
            response_id: following(response_id),
            granted: std::mem::take(&mut attempt.granted),
            completed: std::mem::take(&mut attempt.completed),
            headroom,
            cluster_nodes,
        });
        Ok(attempt.last_answer.clone())
    }

    fn apply(&mut self, id: AttemptId, request: &AllocateRequest) {
        self.set_timer(Timer::MasterHeartbeat(id), self.limits.master_expiry_ms);
        self.known_mut(id.application).report.progress = request.progress;
        let master = self.attempt_mut(id).master;
        for &container in
            request.releases.iter().filter(|&&other| other.attempt == id && Some(other) != master)
        {
            self.take_back(container, exit_status::ABORTED, "Container released by application");
        }
        self.scheduler.update_demand(id, request);
        self.should_schedule |= !request.asks.is_empty() || !request.blacklist_removals.is_empty();
        self.schedule();
    }

    /// Ends the application and its tasks. The master keeps its container until it exits.
    pub fn finish(
        &mut self,
        id: AttemptId,
        status: FinalStatus,
        diagnostics: &str,
        tracking_url: Option<String>,
    ) -> Result<(), Refusal> {
        let attempt = self.registered(id)?;
        if !self.is_active(id) {
            return Ok(());
        }
        let tasks =
            Vec::from_iter(attempt.containers.keys().copied().filter(|&other| Some(other) != attempt.master));
        self.scheduler.cancel_demand(id);
        for container in tasks {
            self.take_back(container, exit_status::ABORTED, "Container of a completed application");
        }
        if tracking_url.is_some() {
            self.known_mut(id.application).report.tracking_url = tracking_url;
        }
        self.end(id.application, ApplicationState::Finished, status, diagnostics);
        Ok(())
    }

    /// The attempt's count of news, if `allocate` has something to tell that arrived after `seen`.
    pub fn news_after(&self, id: AttemptId, seen: u64) -> Result<Option<u64>, Refusal> {
        let attempt = self.launched(id)?;
        let has_news = !attempt.granted.is_empty() || !attempt.completed.is_empty();
        Ok((has_news && attempt.news != seen).then_some(attempt.news))
    }

    fn launched(&self, id: AttemptId) -> Result<&Attempt, Refusal> {
        let current =
            self.applications.get(&id.application).and_then(|application| application.attempt.as_ref());
        current
            .filter(|attempt| attempt.id == id && attempt.master.is_some())
            .ok_or(Refusal::UnknownAttempt(id))
    }

    fn registered(&self, id: AttemptId) -> Result<&Attempt, Refusal> {
        Some(self.launched(id)?).filter(|attempt| attempt.is_registered).ok_or(Refusal::NotRegistered(id))
    }

    fn is_active(&self, id: AttemptId) -> bool {
        matches!(self.applications[&id.application].phase, Phase::Active(_))
    }

    fn attempt_mut(&mut self, id: AttemptId) -> &mut Attempt {
        self.known_mut(id.application).attempt.as_mut().expect("the caller has found the attempt")
    }
}

/// Response ids wrap to 0, as Hadoop's do.
pub(super) fn following(response_id: i32) -> i32 {
    response_id.wrapping_add(1) & i32::MAX
}
