//! A container's life, from the scheduler's grant to its end. This is the hot path.

use std::borrow::Cow;
use std::hint::black_box;

use heddle_common::ids::{AttemptId, ContainerId};
use heddle_yarn::{AllocateRequest, NodeState, exit_status};

use super::state::{Exit, Held};
use super::{Cluster, Effect, Grant, Timer, Topic};

impl Cluster {
    pub(super) fn schedule(&mut self) {
        while std::mem::take(&mut self.should_schedule) {
            let decisions = self.scheduler.schedule(self.now.steady_ms);
            for grant in &decisions.grants {
                // As in `warm_for_release`.
                let (slot, application) =
                    (self.slots[&grant.node], &self.applications[&grant.id.attempt.application]);
                let is_held = application
                    .attempt
                    .as_ref()
                    .is_some_and(|attempt| attempt.containers.contains_key(&grant.id));
                black_box((application.nodes.get(&slot).copied(), is_held));
            }
            decisions.grants.into_iter().for_each(|grant| self.grant(grant));
            for id in decisions.warnings {
                self.stirred(id.attempt).has_warnings = true;
            }
            for id in decisions.kills {
                self.take_back(id, exit_status::PREEMPTED, "Container preempted by scheduler");
            }
        }
    }

    fn grant(&mut self, heddle_scheduler::Grant { id, node, shape, is_master }: heddle_scheduler::Grant) {
        let (slot, now_ms) = (self.slots[&node], self.now.steady_ms);
        let node = &mut self.nodes[slot];
        node.hold(id, shape.resource);
        let grant = Grant { id, site: node.site.clone(), shape };
        let application = self.applications.get_mut(&id.attempt.application).expect("it has asked");
        application.meter.add(shape.resource, now_ms);
        let has_token = application.nodes.entry(slot).or_insert_with(|| {
            node.applications.insert(id.attempt.application);
            false
        });
        let attempt = application.attempt.as_mut().expect("only a current attempt has asks");
        attempt.containers.insert(id, Held { slot, shape, since: self.now });
        if !std::mem::replace(&mut attempt.is_timing_starts, true) {
            let due_ms = now_ms.saturating_add(self.limits.allocation_expiry_ms);
            self.timers.set(Timer::UnstartedContainers(id.attempt), due_ms);
        }
        if is_master {
            return self.launch(grant);
        }
        if !std::mem::replace(has_token, true) {
            attempt.news.new_sites.push(grant.site.clone());
        }
        attempt.news.granted.push(grant);
        if attempt.stir() {
            self.wake(Topic::Master(id.attempt));
        }
    }

    /// The launch does not wait for the store. If its record is lost, recovery starts another attempt.
    fn launch(&mut self, grant: Grant) {
        let id = grant.id.attempt;
        let attempt = self.attempt_mut(id);
        attempt.master = Some(grant.id);
        let terms = attempt.terms.clone();
        let launched = self.known_mut(id.application).dossier.last_attempt_mut();
        (launched.report.master_container, launched.site) = (Some(grant.id), Some(grant.site.clone()));
        let blacklist_removals = Vec::from_iter(self.known_mut(id.application).shunned_host.take());
        self.steer(id, AllocateRequest { blacklist_removals, ..AllocateRequest::default() });
        self.await_master(id);
        self.effects.push(Effect::Launch(grant, terms));
        self.save(id.application);
        self.wake(Topic::Application(id.application));
    }

    /// The master from [`Effect::Launch`] could not be started. A node that no longer listens is dropped
    /// at once, or it would be handed the next attempt too.
    pub fn launch_failed(&mut self, id: ContainerId, is_node_down: bool, reason: &str) {
        let Some(&Held { slot, .. }) = self.held(id) else { return };
        // Bounded, since a node that reports in but cannot be reached comes back again and again.
        const MOST_EXCUSED: i32 = 10;
        let is_excused = is_node_down && id.attempt.attempt <= MOST_EXCUSED;
        let status = if is_excused { exit_status::ABORTED } else { exit_status::INVALID };
        self.take_back(id, status, reason.to_owned());
        if is_node_down {
            self.drop_node(slot, NodeState::Lost, "refused a connection");
        }
    }

    pub(super) fn held(&self, id: ContainerId) -> Option<&Held> {
        self.current(id.attempt)?.containers.get(&id)
    }

    /// On a large cluster nearly every lookup misses the processor's cache. In these short loops the misses
    /// overlap, where ending one container after another would wait for each in turn.
    pub(super) fn warm_for_release(&self, attempt: AttemptId, ids: &[ContainerId]) {
        let Some(attempt) = self.current(attempt) else { return };
        let held = Vec::from_iter(
            ids.iter().filter_map(|id| Some((id, &self.nodes[attempt.containers.get(id)?.slot]))),
        );
        held.iter().for_each(|(_, node)| {
            _ = black_box((node.report.used, node.containers.len(), node.pending.stop.last().copied()))
        });
        held.iter().for_each(|(id, node)| _ = black_box(node.containers.contains_key(id)));
    }

    /// Takes back the attempt's containers that no node has shown running in time.
    pub(super) fn expire_unstarted(&mut self, id: AttemptId) {
        let (now_ms, expiry_ms) = (self.now.steady_ms, self.limits.allocation_expiry_ms);
        let attempt = self.current(id).expect("the timer goes with its attempt");
        let unstarted = attempt.containers.iter().filter(|(id, held)| !self.nodes[held.slot].has_started(id));
        let mut due =
            Vec::from_iter(unstarted.map(|(&id, held)| (held.since.steady_ms.saturating_add(expiry_ms), id)));
        due.sort_unstable();
        let (late, waiting) = due.split_at(due.partition_point(|&(due_ms, _)| due_ms <= now_ms));
        self.attempt_mut(id).is_timing_starts = !waiting.is_empty();
        if let Some(&(due_ms, _)) = waiting.first() {
            // The slack bounds how often all the containers are looked at.
            self.timers.set(Timer::UnstartedContainers(id), due_ms.max(now_ms + expiry_ms / 100));
        }
        for &(_, container) in late {
            self.take_back(container, exit_status::ABORTED, "Container expired since it was unused");
        }
    }

    /// Ends a container by the cluster's decision, and tells its node to stop it. Returns whether it was held.
    pub(super) fn take_back(
        &mut self,
        id: ContainerId,
        status: i32,
        why: impl Into<Cow<'static, str>>,
    ) -> bool {
        let slot = self.container_ended(Exit { id, status, diagnostics: why.into() });
        slot.inspect(|&slot| self.command(slot).stop.push(id)).is_some()
    }

    /// Frees a container's room, tells its master and returns its node. Does nothing if it has already ended.
    pub(super) fn container_ended(&mut self, exit: Exit) -> Option<usize> {
        let (id, now_ms) = (exit.id, self.now.steady_ms);
        let application = self.applications.get_mut(&id.attempt.application)?;
        let attempt = application.attempt.as_mut()?;
        let Held { slot, shape, since } = attempt.containers.remove(&id)?;
        let is_master = attempt.master == Some(id);
        application.meter.remove(shape.resource, now_ms);
        if exit.status == exit_status::PREEMPTED {
            application.meter.count_preempted(shape.resource, now_ms - since.steady_ms);
            let preempted = &mut application.dossier.preempted;
            preempted.resource += shape.resource;
            *if is_master { &mut preempted.masters } else { &mut preempted.tasks } += 1;
        }
        self.nodes[slot].let_go(id, shape.resource);
        self.scheduler.release(id);
        self.should_schedule = true;
        if is_master {
            self.master_exited(&exit);
        } else {
            attempt.news.completed.push(exit);
            if attempt.stir() {
                self.wake(Topic::Master(id.attempt));
            }
        }
        Some(slot)
    }

    pub(super) fn master_exited(&mut self, Exit { id, status, diagnostics }: &Exit) {
        const DISKS_FAILED: i32 = -101;
        let is_excused = matches!(
            *status,
            exit_status::ABORTED
                | exit_status::PREEMPTED
                | exit_status::KILLED_BY_RESOURCE_MANAGER
                | DISKS_FAILED
        );
        let reason = format!("its master exited with status {status}: {diagnostics}");
        self.attempt_ended(id.attempt, !is_excused, reason.trim_end_matches([':', ' ']));
    }
}
