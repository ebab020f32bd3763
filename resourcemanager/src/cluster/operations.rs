//! What administrators do to queues and nodes.

use heddle_scheduler::{Configuration, LoadError};
use heddle_yarn::{NodeResize, NodeState, Resource, exit_status};

use super::{Cluster, Hosts, Refusal, Timer};

impl Cluster {
    /// After an error nothing has changed.
    pub fn refresh_queues(&mut self, configuration: Configuration) -> Result<(), LoadError> {
        self.scheduler.refresh(configuration)?;
        self.should_schedule = true;
        Ok(())
    }

    /// Decommissions the nodes that `hosts` does not allow, and takes back those that it allows again.
    /// With a `grace_s`, nodes first run dry for that long, or without a limit if it is negative.
    pub fn refresh_nodes(&mut self, hosts: Hosts, grace_s: Option<i64>) {
        self.hosts = hosts;
        for slot in self.all_slots() {
            let node = &mut self.nodes[slot];
            self.timers.clear(&Timer::Decommission(slot));
            if self.hosts.allows(&node.site.id, node.ip) {
                node.draining_since_ms = None;
            } else if let Some(grace_s) = grace_s {
                self.drain(slot, grace_s);
            } else {
                self.decommission(slot);
                continue;
            }
            self.settle_node(slot);
            self.decommission_if_drained(slot);
        }
    }

    /// The node's own time in the exclude file comes before `grace_s`. Both count from when it began to drain.
    pub(super) fn drain(&mut self, slot: usize, grace_s: i64) {
        let node = &mut self.nodes[slot];
        let since_ms = *node.draining_since_ms.get_or_insert(self.now.steady_ms);
        if let Ok(grace_s) = u64::try_from(self.hosts.grace_s(&node.site.id, node.ip).unwrap_or(grace_s)) {
            self.timers.set(Timer::Decommission(slot), since_ms.saturating_add(grace_s.saturating_mul(1000)));
        }
    }

    /// Ends the grace of every node that is running dry.
    pub fn force_decommissions(&mut self) {
        for slot in self.all_slots() {
            if self.nodes[slot].draining_since_ms.is_some() {
                self.decommission(slot);
            }
        }
    }

    /// A node is dry once the applications that used it have ended, since they may need its map output.
    pub(super) fn decommission_if_drained(&mut self, slot: usize) -> bool {
        let node = &self.nodes[slot];
        let is_drained =
            node.draining_since_ms.is_some() && node.applications.is_empty() && node.uploads.is_empty();
        if is_drained {
            self.decommission(slot);
        }
        is_drained
    }

    pub(super) fn decommission(&mut self, slot: usize) {
        self.drop_node(slot, NodeState::Decommissioned, "was decommissioned");
    }

    /// Changes all the nodes or none. A node has its own size again when it next registers.
    pub fn resize_nodes(&mut self, resizes: &[NodeResize]) -> Result<(), Refusal> {
        for NodeResize { node, capability, .. } in resizes {
            self.slots.get(node).ok_or_else(|| Refusal::UnknownNode(node.clone()))?;
            if !capability.fits_in(Resource::MAX) {
                let (offered_mb, most_mb) = (capability.memory_mb, Resource::MAX.memory_mb);
                return Err(Refusal::NodeSize { offered_mb, least_mb: 0, most_mb });
            }
        }
        for resize in resizes {
            let slot = self.slots[&resize.node];
            self.resize(slot, resize.capability);
            if let Some(timeout_s) = resize.overcommit_timeout_s {
                self.set_timer(Timer::Overcommit(slot), u64::from(timeout_s) * 1000);
            }
        }
        Ok(())
    }

    pub(super) fn resize(&mut self, slot: usize, capability: Resource) {
        self.timers.clear(&Timer::Overcommit(slot));
        let report = &mut self.nodes[slot].report;
        if std::mem::replace(&mut report.capability, capability) != capability {
            self.scheduler.resize_node(&report.id, capability);
            self.should_schedule = true;
        }
    }

    /// Preempts containers until the rest fit in the node's memory: the newest first, and masters last.
    pub(super) fn relieve_node(&mut self, slot: usize) {
        let mut victims = self.nodes[slot].container_ids(|_, _| true);
        victims.sort_by_key(|&id| {
            let is_task = self.current(id.attempt).is_some_and(|attempt| attempt.master != Some(id));
            (is_task, self.held(id).map(|held| held.since.steady_ms))
        });
        while self.nodes[slot].report.used.memory_mb > self.nodes[slot].report.capability.memory_mb
            && let Some(id) = victims.pop()
        {
            self.take_back(
                id,
                exit_status::PREEMPTED,
                "Container preempted because its node was made smaller",
            );
        }
    }

    fn all_slots(&self) -> Vec<usize> {
        self.nodes.iter().map(|(slot, _)| slot).collect()
    }
}
