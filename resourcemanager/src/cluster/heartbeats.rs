//! What nodes and the cluster tell each other. A heartbeat's work grows only with its own node's containers.

use std::sync::Arc;

use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_yarn::{ContainerStatus, LogStatus, NodeId, NodeState, Utilization, exit_status};

use super::dossier::shortened;
use super::masters::following;
use super::state::{Exit, Phase};
use super::{Cluster, Effect, Record, Topic};

#[derive(Default)]
pub struct Heartbeat {
    pub response_id: i32,
    /// Every container that runs, and those that ended since the last answered heartbeat.
    pub containers: Vec<ContainerStatus>,
    pub is_unhealthy: bool,
    pub health_report: String,
    pub node_utilization: Option<Utilization>,
    pub containers_utilization: Option<Utilization>,
    pub uploads: Vec<(ApplicationId, LogStatus)>,
}

/// The answer to a heartbeat.
#[derive(Debug)]
pub enum Order {
    Carry(Arc<Commands>),
    RegisterAgain,
    /// The node has been decommissioned.
    ShutDown,
}

#[derive(Debug, Default)]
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

impl Cluster {
    pub fn heartbeat(&mut self, id: &NodeId, beat: Heartbeat) -> Order {
        let Some(&slot) = self.slots.get(id) else { return self.order_for_stranger(id) };
        let node = &mut self.nodes[slot];
        let is_repeat = following(beat.response_id) == node.last_sent.response_id;
        if !is_repeat && beat.response_id != node.last_sent.response_id {
            self.drop_node(slot, NodeState::Rebooted, "lost step with the ResourceManager");
            return self.order_for_stranger(id);
        }
        (node.beats, node.heard_ms, node.is_healthy) =
            (node.beats + 1, self.now.steady_ms, !beat.is_unhealthy);
        let report = &mut node.report;
        (report.last_heartbeat_ms, report.health_report) = (self.now.wall_ms, shortened(&beat.health_report));
        report.node_utilization = beat.node_utilization;
        report.containers_utilization = beat.containers_utilization;
        self.settle_node(slot);

        if !is_repeat {
            self.confirm_cleared(slot, &beat.containers);
        }
        self.reconcile(slot, beat.containers, is_repeat);
        for (application, status) in beat.uploads {
            self.upload_changed(slot, application, status);
        }
        if self.decommission_if_drained(slot) {
            return Order::ShutDown;
        }
        let node = &mut self.nodes[slot];
        if !is_repeat {
            let commands =
                Commands { response_id: following(beat.response_id), ..std::mem::take(&mut node.pending) };
            node.clearing.extend(&commands.clear);
            node.last_sent = Arc::new(commands);
        }
        Order::Carry(node.last_sent.clone())
    }

    fn order_for_stranger(&self, id: &NodeId) -> Order {
        let is_decommissioned =
            self.departed.get(id).is_some_and(|last| last.state == NodeState::Decommissioned);
        if is_decommissioned { Order::ShutDown } else { Order::RegisterAgain }
    }

    /// Makes the books agree with what the node really runs, so that no room leaks and no stray survives.
    fn reconcile(&mut self, slot: usize, statuses: Vec<ContainerStatus>, is_repeat: bool) {
        let beat = self.nodes[slot].beats;
        let mut strays = Vec::new();
        for status in statuses {
            if status.is_complete {
                self.reported_exit(slot, status);
            } else if let Some(last_seen) = self.nodes[slot].containers.get_mut(&status.id) {
                *last_seen = beat;
            } else {
                strays.push(status.id);
            }
        }
        // A repeat may be older than what is known.
        if is_repeat {
            return;
        }
        if !strays.is_empty() {
            let stop = &mut self.nodes[slot].pending.stop;
            stop.extend(strays);
            stop.sort_unstable();
            stop.dedup();
        }
        for id in self.nodes[slot].container_ids(|_, last_seen| (1..beat).contains(&last_seen)) {
            let diagnostics = "Container is missing from its node".into();
            self.container_ended(Exit { id, status: exit_status::ABORTED, diagnostics });
        }
    }

    pub(super) fn reported_exit(&mut self, slot: usize, status: ContainerStatus) {
        if self.nodes[slot].containers.contains_key(&status.id) {
            self.container_ended(status.into());
        } else {
            self.relay_old_exit(status.into());
        }
    }

    fn confirm_cleared(&mut self, slot: usize, statuses: &[ContainerStatus]) {
        let is_busy =
            |id| statuses.iter().any(|status| !status.is_complete && status.id.attempt.application == id);
        for application in Vec::from_iter(self.nodes[slot].clearing.extract_if(.., |&id| !is_busy(id))) {
            self.nodes[slot].applications.remove(&application);
            self.leave(application, slot);
        }
    }

    /// An application's logs are collected when no node is at it any more, and failed if any node failed.
    pub(super) fn upload_changed(&mut self, slot: usize, id: ApplicationId, status: LogStatus) {
        let is_under_way = matches!(status, LogStatus::NotStarted | LogStatus::Running);
        let uploads = &mut self.nodes[slot].uploads;
        _ = if is_under_way { uploads.insert(id) } else { uploads.remove(&id) };
        let Some(application) = self.applications.get_mut(&id) else { return };
        _ = if is_under_way { application.uploads.insert(slot) } else { application.uploads.remove(&slot) };
        let shown = &mut application.dossier.report.log_status;
        let has_failed = !is_under_way && status != LogStatus::Succeeded
            || matches!(shown, Some(LogStatus::Failed | LogStatus::RunningWithFailure));
        let is_done = application.uploads.is_empty();
        let overall = match (is_done, has_failed) {
            (false, false) => LogStatus::Running,
            (false, true) => LogStatus::RunningWithFailure,
            (true, false) => LogStatus::Succeeded,
            (true, true) => LogStatus::Failed,
        };
        if shown.replace(overall) != Some(overall) && is_done && application.phase == Phase::Ended {
            let record = Record::Ended(Arc::new(application.dossier.clone()));
            self.store(record);
        }
    }

    /// The number of the node's news, if a heartbeat has something to tell that arrived after `seen`.
    pub fn commands_after(&self, id: &NodeId, seen: u64) -> Option<u64> {
        // An unknown node has news too: it must register again.
        let Some(&slot) = self.slots.get(id) else { return (seen != u64::MAX).then_some(u64::MAX) };
        let node = &self.nodes[slot];
        (!node.pending.is_empty() && node.news_number != seen).then_some(node.news_number)
    }

    /// The node's next commands, to add to. The node is woken for them.
    pub(super) fn command(&mut self, slot: usize) -> &mut Commands {
        let node = &mut self.nodes[slot];
        if node.pending.is_empty() {
            node.news_number += 1;
            self.effects.push(Effect::Wake(Topic::Node(node.site.id.clone())));
        }
        &mut node.pending
    }
}
