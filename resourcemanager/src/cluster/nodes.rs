//! A node's life: registration, heartbeats and loss.

use std::collections::{BTreeMap, BTreeSet};

use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_yarn::{ContainerStatus, NodeId, NodeReport, NodeState, Resource, exit_status};

use super::masters::following;
use super::{Cluster, Grant, Refusal, Timer, Topic};

/// What a heartbeat tells a node to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    pub response_id: i32,
    pub stop: Vec<ContainerId>,
    /// Applications whose processes and files are to go.
    pub clear: Vec<ApplicationId>,
}

impl Commands {
    fn is_empty(&self) -> bool {
        self.stop.is_empty() && self.clear.is_empty()
    }
}

pub struct Node {
    /// NEW until the first heartbeat, which proves that the node has the keys to check tokens with.
    report: NodeReport,
    /// Each granted container, and whether a heartbeat has shown it running.
    containers: BTreeMap<ContainerId, bool>,
    /// The applications that list this node among theirs.
    applications: BTreeSet<ApplicationId>,
    /// Applications that the node was told to clear, and of which it may still run containers.
    clearing: BTreeSet<ApplicationId>,
    pending: Commands,
    /// Counts additions to `pending`.
    news: u64,
    /// Kept for a node that never received it.
    last_sent: Commands,
}

impl Node {
    pub fn hold(&mut self, grant: &Grant) {
        self.containers.insert(grant.id, false);
        self.applications.insert(grant.id.attempt.application);
        self.report.used += grant.shape.resource;
    }

    pub fn let_go(&mut self, grant: &Grant) {
        self.containers.remove(&grant.id);
        self.report.used -= grant.shape.resource;
    }
}

impl Cluster {
    /// A node that registers again has stopped all that it ran before.
    pub fn register_node(&mut self, id: NodeId, rack: String, capability: Resource) -> Result<(), Refusal> {
        let (least_mb, most_mb) = (self.limits.minimum_mb, Resource::MAX.memory_mb);
        if !(least_mb..=most_mb).contains(&capability.memory_mb) {
            return Err(Refusal::NodeSize { offered_mb: capability.memory_mb, least_mb, most_mb });
        }
        self.remove_node(&id, "restarted");
        let largest = self.largest_node.get_or_insert(capability);
        *largest =
            Resource::new(largest.memory_mb.max(capability.memory_mb), largest.vcores.max(capability.vcores));
        let report = NodeReport {
            id: id.clone(),
            rack,
            state: NodeState::New,
            capability,
            used: Resource::default(),
            containers: 0,
            last_heartbeat_ms: self.now.wall_ms,
        };
        let node = Node {
            report,
            containers: BTreeMap::new(),
            applications: BTreeSet::new(),
            clearing: BTreeSet::new(),
            pending: Commands::default(),
            news: 0,
            last_sent: Commands::default(),
        };
        self.set_timer(Timer::NodeHeartbeat(id.clone()), self.limits.node_expiry_ms);
        self.nodes.insert(id, node);
        Ok(())
    }

    /// `statuses` are of every container that runs, and of those that ended since the last answered
    /// heartbeat. `None` tells the node to stop everything and register again.
    pub fn heartbeat(
        &mut self,
        id: &NodeId,
        response_id: i32,
        statuses: Vec<ContainerStatus>,
    ) -> Option<Commands> {
        let node = self.nodes.get_mut(id)?;
        let is_repeat = following(response_id) == node.last_sent.response_id;
        if !is_repeat && response_id != node.last_sent.response_id {
            self.remove_node(id, "lost step with the ResourceManager");
            return None;
        }
        node.report.last_heartbeat_ms = self.now.wall_ms;
        if node.report.state == NodeState::New {
            node.report.state = NodeState::Running;
            self.scheduler.add_node(id.clone(), &node.report.rack, node.report.capability);
            self.should_schedule = true;
        }
        self.set_timer(Timer::NodeHeartbeat(id.clone()), self.limits.node_expiry_ms);
        let running =
            BTreeSet::from_iter(statuses.iter().filter(|status| !status.is_complete).map(|status| status.id));
        for status in statuses.into_iter().filter(|status| status.is_complete) {
            if self.nodes[id].containers.contains_key(&status.id) {
                self.container_ended(status);
            }
        }
        if !is_repeat {
            self.reconcile(id, &running);
            self.confirm_cleared(id, &running);
            let node = self.node_mut(id);
            node.last_sent =
                Commands { response_id: following(response_id), ..std::mem::take(&mut node.pending) };
            node.clearing.extend(&node.last_sent.clear);
        }
        Some(self.nodes[id].last_sent.clone())
    }

    /// Makes the books agree with what the node really runs, so that no room leaks and no stray survives.
    fn reconcile(&mut self, id: &NodeId, running: &BTreeSet<ContainerId>) {
        let node = self.nodes.get_mut(id).expect("the caller has found the node");
        for &container in running {
            match node.containers.get_mut(&container) {
                Some(was_seen @ false) => {
                    *was_seen = true;
                    self.timers.clear(&Timer::ContainerStart(container));
                }
                Some(true) => {}
                None if node.pending.stop.contains(&container) => {}
                None => node.pending.stop.push(container),
            }
        }
        let vanished =
            node.containers.iter().filter(|(container, was_seen)| **was_seen && !running.contains(container));
        for container in Vec::from_iter(vanished.map(|(container, _)| *container)) {
            self.container_ended(ContainerStatus::complete(
                container,
                exit_status::ABORTED,
                "Container is missing from its node",
            ));
        }
    }

    fn confirm_cleared(&mut self, id: &NodeId, running: &BTreeSet<ContainerId>) {
        let busy = BTreeSet::from_iter(running.iter().map(|container| container.attempt.application));
        let cleared =
            Vec::from_iter(self.node_mut(id).clearing.extract_if(.., |other| !busy.contains(other)));
        for application in cleared {
            self.node_mut(id).applications.remove(&application);
            self.leave(application, id);
        }
    }

    /// Drops a node, if it is known, and ends its containers. `reason` completes "the node …".
    pub fn remove_node(&mut self, id: &NodeId, reason: &str) {
        let Some(node) = self.nodes.get(id) else { return };
        let diagnostics = format!("Container lost: the node {id} {reason}");
        for container in Vec::from_iter(node.containers.keys().copied()) {
            self.container_ended(ContainerStatus::complete(container, exit_status::ABORTED, &diagnostics));
        }
        let node = self.nodes.remove(id).expect("ending containers removes no node");
        if node.report.state == NodeState::Running {
            self.scheduler.remove_node(id);
        }
        for application in node.applications {
            self.leave(application, id);
        }
        self.timers.clear(&Timer::NodeHeartbeat(id.clone()));
        self.wake(Topic::Node(id.clone()));
    }

    /// The node's count of news, if a heartbeat has something to tell that arrived after `seen`.
    pub fn commands_after(&self, id: &NodeId, seen: u64) -> Option<u64> {
        // An unknown node has news too: it must register again.
        let Some(node) = self.nodes.get(id) else { return (seen != u64::MAX).then_some(u64::MAX) };
        (!node.pending.is_empty() && node.news != seen).then_some(node.news)
    }

    pub fn node_reports(&self) -> impl Iterator<Item = NodeReport> {
        self.nodes
            .values()
            .map(|node| NodeReport { containers: node.containers.len() as u32, ..node.report.clone() })
    }

    /// Tells the application's nodes to remove its processes and files.
    pub(super) fn clear_nodes(&mut self, application: ApplicationId) {
        for node in self.applications[&application].nodes.clone() {
            self.command(&node, |commands| commands.clear.push(application));
        }
    }

    pub(super) fn command(&mut self, id: &NodeId, add: impl FnOnce(&mut Commands)) {
        let node = self.node_mut(id);
        add(&mut node.pending);
        node.news += 1;
        self.wake(Topic::Node(id.clone()));
    }

    /// The node has nothing of the application any more.
    fn leave(&mut self, id: ApplicationId, node: &NodeId) {
        if let Some(application) = self.applications.get_mut(&id)
            && application.nodes.remove(node)
            && application.nodes.is_empty()
        {
            self.wake(Topic::Application(id));
        }
    }

    fn node_mut(&mut self, id: &NodeId) -> &mut Node {
        self.nodes.get_mut(id).expect("the caller has found the node")
    }
}
