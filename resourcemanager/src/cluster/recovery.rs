//! Taking over from an earlier ResourceManager, without stopping what runs.
//!
//! The store knows each application and where its master ran. Nodes bring the containers when they
//! register again, and masters their asks. The epoch in a container's id tells old ones from new.

use std::sync::Arc;

use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_scheduler::{Shape, Submission};
use heddle_yarn::{Resource, exit_status};

use super::state::{Application, Attempt, Exit, Held, Phase};
use super::{Cluster, Dossier, Joining, Record, Site, Terms, Timer};

/// Releases that are remembered for nodes that have not returned. Further containers end with their attempt.
const MAX_DISOWNED: usize = 100_000;

impl Cluster {
    /// Takes in what was stored. Call it once, before any other event.
    pub fn recover(&mut self, records: Vec<Record>) {
        for record in records {
            match record {
                Record::Accepted(terms, dossier) => self.resume(terms, Arc::unwrap_or_clone(dossier)),
                Record::Ended(dossier) => {
                    let id = dossier.report.id;
                    self.history.push_back(id);
                    self.applications
                        .insert(id, Application::new(Phase::Ended, None, Arc::unwrap_or_clone(dossier)));
                }
                Record::Forgotten(_) => {}
            }
        }
        self.history.make_contiguous().sort_by_key(|id| self.applications[id].dossier.report.finish_ms);
        self.forget_oldest();
    }

    fn resume(&mut self, terms: Arc<Terms>, mut dossier: Dossier) {
        let (report, last) = (&dossier.report, dossier.last_attempt().report.clone());
        let (id, expiry, is_unmanaged) = (report.id, report.lifetime.expiry, report.is_unmanaged);
        let submission = Submission {
            queue: report.queue.clone(),
            priority: Some(report.priority),
            ..terms.for_scheduler()
        };
        let admission = self.scheduler.readmit(&submission);
        (dossier.report.queue, dossier.report.priority) = (admission.queue, admission.priority);
        (dossier.report.master, dossier.report.tracking_url) = (None, None);
        self.applications.insert(id, Application::new(Phase::Saving, Some(terms), dossier));
        self.totals.submitted += 1;
        expiry.into_iter().for_each(|expiry| self.expire_at(id, expiry));

        let attempt = self.open_attempt(id);
        (attempt.master, attempt.is_recovered) = (last.master_container, true);
        if last.master_container.is_none() && !is_unmanaged {
            // A master may have been launched whose record was lost. A new number fences it.
            return self.attempt_ended(last.id, false, "the ResourceManager restarted");
        }
        self.scheduler.add_attempt(last.id, self.epoch.into(), None);
        self.await_master(last.id);
        self.recovered.push(id);
        self.scheduler.set_expecting_nodes(true);
        self.set_timer(Timer::Recovery, self.limits.recovery_wait_ms);
    }

    /// Whether an excluded node still has work from before the restart, and so may go on draining.
    pub(super) fn was_draining(&self, joining: &Joining) -> bool {
        let is_recovered = |id| {
            self.applications
                .get(id)
                .and_then(|known| known.attempt.as_ref())
                .is_some_and(|it| it.is_recovered)
        };
        !self.departed.contains_key(&joining.site.id) && joining.applications.iter().any(is_recovered)
    }

    /// Counts a running container that a returning node has brought, if its attempt still wants it.
    pub(super) fn adopt(&mut self, slot: usize, id: ContainerId, resource: Resource) {
        let Some(attempt) = self.heir_of(id).filter(|attempt| !attempt.disowned.contains(&id)) else {
            return;
        };
        if !resource.fits_in(Resource::MAX) || self.applications[&id.attempt.application].terms.is_none() {
            return;
        }
        let (shape, is_master) =
            (Shape { priority: 0, request_id: -1, resource }, attempt.master == Some(id));
        let node = self.nodes[slot].site.id.clone();
        if !self.scheduler.recover_container(&heddle_scheduler::Grant { id, node, shape, is_master }) {
            return;
        }
        let since = self.now;
        self.attempt_mut(id.attempt).containers.insert(id, Held { slot, shape, since });
        self.known_mut(id.attempt.application).meter.add(resource, since.steady_ms);
        self.nodes[slot].hold(id, resource);
        self.find_files(slot, id.attempt.application);
    }

    /// Passes on the end of a container that only an earlier ResourceManager knew.
    pub(super) fn relay_old_exit(&mut self, exit: Exit) {
        match self.heir_of(exit.id) {
            Some(attempt) if attempt.master == Some(exit.id) => self.master_exited(&exit),
            Some(_) => self.stirred(exit.id.attempt).news.completed.push(exit),
            None => {}
        }
    }

    /// A master has released a container that is not held. If it is from before the restart, its node
    /// may yet bring it.
    pub(super) fn disown(&mut self, id: ContainerId) {
        if self.heir_of(id).is_some_and(|attempt| attempt.disowned.len() < MAX_DISOWNED)
            && self.attempt_mut(id.attempt).disowned.insert(id)
        {
            let diagnostics = "Container released by application".into();
            self.relay_old_exit(Exit { id, status: exit_status::ABORTED, diagnostics });
        }
    }

    /// The recovered attempt to which a container belongs that is from before the restart and is not held.
    fn heir_of(&self, id: ContainerId) -> Option<&Attempt> {
        if id.epoch() >= self.epoch.into() {
            return None;
        }
        self.current(id.attempt)
            .filter(|attempt| attempt.is_recovered && !attempt.containers.contains_key(&id))
    }

    /// Replaces the recovered masters that ran on one of these nodes and have not been brought back.
    pub(super) fn miss_masters(&mut self, is_on: impl Fn(&Site) -> bool, reason: &str) {
        self.replace_masters(reason, |application, _| {
            application.dossier.last_attempt().site.as_deref().is_some_and(&is_on)
        });
    }

    /// Nodes have had their time. A master that has shown no sign of life either is replaced.
    pub(super) fn end_recovery(&mut self) {
        self.scheduler.set_expecting_nodes(false);
        self.should_schedule = true;
        let reason = "neither its master nor that master's node returned after the ResourceManager restarted";
        self.replace_masters(reason, |_, attempt| !attempt.is_registered);
    }

    fn replace_masters(&mut self, reason: &str, is_lost: impl Fn(&Application, &Attempt) -> bool) {
        let is_missing = |id: &ApplicationId| {
            let application = self.applications.get(id)?;
            let attempt = self.heir_of(application.attempt.as_ref()?.master?)?;
            Some((attempt.id, is_lost(application, attempt)))
        };
        let missing = Vec::from_iter(self.recovered.iter().filter_map(is_missing));
        self.recovered = missing.iter().map(|(attempt, _)| attempt.application).collect();
        for (attempt, _) in missing.into_iter().filter(|(_, is_lost)| *is_lost) {
            self.attempt_ended(attempt, false, reason);
        }
    }
}
