//! A container's life, from the scheduler's placement to its end.

use heddle_common::ids::ContainerId;
use heddle_yarn::{ContainerStatus, exit_status};

use super::state::Phase;
use super::{Cluster, Effect, Grant, Timer, Topic};
use crate::scheduler::Placement;

impl Cluster {
    pub(super) fn schedule(&mut self) {
        if std::mem::take(&mut self.should_schedule) {
            for placement in self.scheduler.schedule(self.now.steady_ms) {
                self.grant(placement);
            }
        }
    }

    fn grant(&mut self, Placement { attempt: attempt_id, node, shape }: Placement) {
        let application =
            self.applications.get_mut(&attempt_id.application).expect("placed for an application");
        let (Some(attempt), Phase::Active(accepted)) = (&mut application.attempt, &application.phase) else {
            unreachable!("only active attempts have demand");
        };
        attempt.containers_granted += 1;
        let id = ContainerId::new(attempt_id, self.epoch.into(), attempt.containers_granted);
        let grant = Grant { id, node, shape };
        self.nodes.get_mut(&grant.node).expect("placed on a node").hold(&grant);
        application.nodes.insert(grant.node.clone());
        application.meter.add(shape.resource, self.now.steady_ms);
        attempt.containers.insert(id, grant.clone());
        if attempt.master.is_none() {
            attempt.master = Some(id);
            if application.report.launch_ms == 0 {
                application.report.launch_ms = self.now.wall_ms;
            }
            self.effects.push(Effect::Launch(grant, accepted.clone()));
            self.set_timer(Timer::MasterHeartbeat(attempt_id), self.limits.master_expiry_ms);
        } else {
            attempt.granted.push(grant);
            attempt.news += 1;
            self.wake(Topic::Master(attempt_id));
        }
        self.set_timer(Timer::ContainerStart(id), self.limits.allocation_expiry_ms);
    }

    /// The master from [`Effect::Launch`] could not be started. A node that no longer listens is dropped
    /// at once, or it would be handed the next attempt too.
    pub fn launch_failed(&mut self, grant: &Grant, is_node_down: bool, reason: &str) {
        let was_held = self.take_back(grant.id, exit_status::INVALID, reason);
        if was_held && is_node_down {
            self.remove_node(&grant.node, "refused a connection");
        }
    }

    /// Ends a container by the cluster's decision, and tells its node to stop it. Returns whether it was held.
    pub(super) fn take_back(&mut self, id: ContainerId, exit_status: i32, reason: &str) -> bool {
        let Some(grant) = self.container_ended(ContainerStatus::complete(id, exit_status, reason)) else {
            return false;
        };
        self.command(&grant.node, |commands| commands.stop.push(id));
        true
    }

    /// Frees a container's room and tells its master. Does nothing if the container has already ended.
    pub(super) fn container_ended(&mut self, status: ContainerStatus) -> Option<Grant> {
        let id = status.id;
        let application = self.applications.get_mut(&id.attempt.application)?;
        let attempt = application.attempt.as_mut()?;
        let grant = attempt.containers.remove(&id)?;
        application.meter.remove(grant.shape.resource, self.now.steady_ms);
        self.nodes.get_mut(&grant.node).expect("a node outlasts its containers").let_go(&grant);
        self.scheduler.release(id.attempt, &grant.node, grant.shape.resource);
        self.should_schedule = true;
        self.timers.clear(&Timer::ContainerStart(id));
        if attempt.master == Some(id) {
            let is_to_blame = !matches!(status.exit_status, exit_status::ABORTED | exit_status::PREEMPTED);
            let reason =
                format!("its master exited with status {}: {}", status.exit_status, status.diagnostics);
            self.attempt_ended(id.attempt, is_to_blame, reason.trim_end_matches([':', ' ']));
        } else {
            attempt.completed.push(status);
            attempt.news += 1;
            self.wake(Topic::Master(id.attempt));
        }
        Some(grant)
    }
}
