//! Nodes joining, changing their state and leaving.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use heddle_common::ids::ApplicationId;
use heddle_yarn::{ContainerStatus, NodeId, NodeReport, NodeState, Resource, exit_status};

use super::node::Node;
use super::state::Exit;
use super::{Cluster, Refusal, Site, Timer, Topic};

/// Nodes that take a new port at each start would otherwise add up without end.
const MAX_DEPARTED_NODES: usize = 10_000;

/// What a node says when it registers.
pub struct Joining {
    pub site: Site,
    pub ip: IpAddr,
    pub rack: String,
    pub version: String,
    pub capability: Resource,
    pub containers: Vec<Found>,
    /// The applications that have files on the node.
    pub applications: Vec<ApplicationId>,
}

/// A container that a node had before it registered.
pub struct Found {
    pub status: ContainerStatus,
    pub resource: Resource,
}

impl Cluster {
    /// The containers that the node does not report have ended. Those that nobody wants are stopped by
    /// the answer to its first heartbeat.
    pub fn register_node(&mut self, joining: Joining) -> Result<(), Refusal> {
        let (least_mb, most_mb) = (self.scheduler.minimum_allocation().memory_mb, Resource::MAX.memory_mb);
        if !(least_mb..=most_mb).contains(&joining.capability.memory_mb) {
            return Err(Refusal::NodeSize { offered_mb: joining.capability.memory_mb, least_mb, most_mb });
        }
        let id = joining.site.id.clone();
        let known = self.slots.get(&id).copied();
        let is_excluded = !self.hosts.allows(&id, joining.ip) && known.is_none();
        if is_excluded && !self.was_draining(&joining) {
            return Err(Refusal::Excluded(id));
        }
        // Masters were told that the containers of a departed node have ended.
        let may_adopt = self.departed.remove(&id).is_none() && known.is_none();
        let slot = known.unwrap_or_else(|| self.add_node(&joining));
        let node = &mut self.nodes[slot];
        (node.beats, node.heard_ms, node.last_sent) = (0, self.now.steady_ms, Arc::default());
        (node.report.http_port, node.site) = (joining.site.http_port, Arc::new(joining.site));
        (node.ip, node.version) = (joining.ip, joining.version);
        node.pending.clear.extend(std::mem::take(&mut node.clearing));
        node.containers.values_mut().for_each(|beat| *beat = 0);
        if is_excluded {
            self.drain(slot, self.limits.decommission_grace_s);
        }
        self.settle_node(slot);
        self.resize(slot, joining.capability);

        let reported = BTreeSet::from_iter(joining.containers.iter().map(|found| found.status.id));
        self.lose_containers(slot, &reported, "restarted");
        for found in joining.containers {
            if may_adopt && !found.status.is_complete {
                self.adopt(slot, found.status.id, found.resource);
            } else if found.status.is_complete {
                self.reported_exit(slot, found.status);
            }
        }
        for application in joining.applications {
            self.find_files(slot, application);
        }
        if may_adopt {
            self.miss_masters(|site| site.id == id, "its master was gone when its node returned");
        }
        Ok(())
    }

    fn add_node(&mut self, joining: &Joining) -> usize {
        let Site { id, http_port } = &joining.site;
        let report = NodeReport {
            id: id.clone(),
            http_port: *http_port,
            rack: joining.rack.clone(),
            state: NodeState::New,
            capability: joining.capability,
            used: Resource::default(),
            containers: 0,
            last_heartbeat_ms: self.now.wall_ms,
            health_report: String::new(),
            node_utilization: None,
            containers_utilization: None,
        };
        let slot = self.nodes.insert(Node {
            site: Arc::new(Site { id: id.clone(), http_port: *http_port }),
            ip: joining.ip,
            version: String::new(),
            report,
            beats: 0,
            is_healthy: true,
            draining_since_ms: None,
            heard_ms: self.now.steady_ms,
            containers: Default::default(),
            applications: BTreeSet::new(),
            clearing: BTreeSet::new(),
            uploads: BTreeSet::new(),
            pending: Default::default(),
            news_number: 0,
            last_sent: Arc::default(),
        });
        self.slots.insert(id.clone(), slot);
        self.scheduler.add_node(id.clone(), &joining.rack, joining.capability);
        self.scheduler.set_node_open(id, false);
        self.set_timer(Timer::NodeSilence(slot), self.limits.node_expiry_ms);
        slot
    }

    /// The node has files of this application, which it must be told to remove some day.
    pub(super) fn find_files(&mut self, slot: usize, id: ApplicationId) {
        match self.applications.get_mut(&id).filter(|known| known.terms.is_some() || known.attempt.is_some())
        {
            Some(application) => {
                application.nodes.entry(slot).or_insert(false);
                self.nodes[slot].applications.insert(id);
            }
            None => self.command(slot).clear.push(id),
        }
    }

    /// Brings the node's state, the scheduler and the masters in line with what is known of the node.
    pub(super) fn settle_node(&mut self, slot: usize) {
        let node = &mut self.nodes[slot];
        let state = node.due_state();
        let former = std::mem::replace(&mut node.report.state, state);
        if former != state {
            self.scheduler.set_node_open(&node.site.id, state == NodeState::Running);
            self.should_schedule = true;
            if former != NodeState::New && state != NodeState::New {
                self.announce_node(slot);
            }
        }
    }

    /// Tells the masters that have used the node of its new state.
    fn announce_node(&mut self, slot: usize) {
        let report = self.nodes[slot].report.clone();
        for id in self.nodes[slot].applications.clone() {
            if let Some(attempt) = self.applications.get(&id).and_then(|known| known.attempt.as_ref()) {
                self.stirred(attempt.id).news.updated_nodes.insert(report.id.clone(), report.clone());
            }
        }
    }

    pub fn unregister_node(&mut self, id: &NodeId) {
        if let Some(&slot) = self.slots.get(id) {
            self.drop_node(slot, NodeState::Shutdown, "shut down");
        }
    }

    pub(super) fn check_node_silence(&mut self, slot: usize) {
        if self.has_expired(Timer::NodeSilence(slot), self.nodes[slot].heard_ms, self.limits.node_expiry_ms) {
            self.drop_node(slot, NodeState::Lost, "stopped sending heartbeats");
        }
    }

    /// Ends the node's containers and forgets all but its report. `reason` completes "the node …".
    pub(super) fn drop_node(&mut self, slot: usize, state: NodeState, reason: &str) {
        self.lose_containers(slot, &BTreeSet::new(), reason);
        let node = &mut self.nodes[slot];
        node.report.state = if node.draining_since_ms.is_some() { NodeState::Decommissioned } else { state };
        (node.report.node_utilization, node.report.containers_utilization) = (None, None);
        self.announce_node(slot);
        for application in self.nodes[slot].uploads.clone() {
            self.upload_changed(slot, application, heddle_yarn::LogStatus::Failed);
        }
        let Node { report, applications, .. } = self.nodes.remove(slot);
        applications.into_iter().for_each(|application| self.leave(application, slot));
        for timer in [Timer::NodeSilence, Timer::Decommission, Timer::Overcommit] {
            self.timers.clear(&timer(slot));
        }
        self.slots.remove(&report.id);
        self.scheduler.remove_node(&report.id);
        self.should_schedule = true;
        self.wake(Topic::Node(report.id.clone()));
        if self.departed.len() >= MAX_DEPARTED_NODES
            && let Some(oldest) = self.departed.values().min_by_key(|other| other.last_heartbeat_ms)
        {
            self.departed.remove(&oldest.id.clone());
        }
        self.departed.insert(report.id.clone(), report);
    }

    fn lose_containers(
        &mut self,
        slot: usize,
        spared: &BTreeSet<heddle_common::ids::ContainerId>,
        reason: &str,
    ) {
        let diagnostics = format!("Container lost: the node {} {reason}", self.nodes[slot].site.id);
        for id in self.nodes[slot].container_ids(|id, _| !spared.contains(&id)) {
            self.container_ended(Exit {
                id,
                status: exit_status::ABORTED,
                diagnostics: diagnostics.clone().into(),
            });
        }
    }

    /// The node has nothing of the application any more.
    pub(super) fn leave(&mut self, id: ApplicationId, slot: usize) {
        if let Some(application) = self.applications.get_mut(&id)
            && application.nodes.remove(&slot).is_some()
            && application.nodes.is_empty()
        {
            application.nodes.shrink_to_fit();
            self.wake(Topic::Application(id));
        }
    }
}
