//! What the cluster holds in memory for each node.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_yarn::{NodeId, NodeReport, NodeState, Resource};
use serde::{Deserialize, Serialize};

use super::Commands;

/// Where a node can be reached.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub id: NodeId,
    pub http_port: u16,
}

impl Site {
    pub fn http_address(&self) -> String {
        self.id.http_address(self.http_port)
    }

    pub fn log_url(&self, container: ContainerId, user: &str) -> String {
        format!("http://{}/node/containerlogs/{container}/{user}", self.http_address())
    }
}

pub struct Node {
    pub site: Arc<Site>,
    /// The address from which it registered.
    pub ip: IpAddr,
    pub version: String,
    /// Its state follows from `beats` and the two flags below.
    pub report: NodeReport,
    /// Heartbeats since it registered. The first proves that it has the keys to check tokens with.
    pub beats: u64,
    pub is_healthy: bool,
    /// When its graceful decommission began.
    pub draining_since_ms: Option<u64>,
    pub heard_ms: u64,
    /// Each granted container, and the last heartbeat that showed it running, or 0.
    pub containers: HashMap<ContainerId, u64>,
    /// The applications that list this node among theirs.
    pub applications: BTreeSet<ApplicationId>,
    /// Applications that the node was told to clear, and of which it may still run containers.
    pub clearing: BTreeSet<ApplicationId>,
    /// The applications whose logs it is collecting.
    pub uploads: BTreeSet<ApplicationId>,
    pub pending: Commands,
    /// Counts the times that `pending` ceased to be empty.
    pub news_number: u64,
    /// Kept for a node that never received it.
    pub last_sent: Arc<Commands>,
}

impl Node {
    pub fn hold(&mut self, id: ContainerId, size: Resource) {
        self.containers.insert(id, 0);
        self.report.used += size;
        self.report.containers += 1;
    }

    pub fn let_go(&mut self, id: ContainerId, size: Resource) {
        self.containers.remove(&id);
        self.report.used -= size;
        self.report.containers -= 1;
    }

    pub fn has_started(&self, id: &ContainerId) -> bool {
        self.containers.get(id).is_some_and(|&beat| beat > 0)
    }

    /// Those that pass `test` with their last heartbeat, in the order of their ids.
    pub fn container_ids(&self, test: impl Fn(ContainerId, u64) -> bool) -> Vec<ContainerId> {
        let mut ids =
            Vec::from_iter(self.containers.iter().filter(|(id, beat)| test(**id, **beat)).map(|it| *it.0));
        ids.sort_unstable();
        ids
    }

    pub fn due_state(&self) -> NodeState {
        match self {
            Self { draining_since_ms: Some(_), .. } => NodeState::Decommissioning,
            Self { beats: 0, .. } => NodeState::New,
            Self { is_healthy: false, .. } => NodeState::Unhealthy,
            _ => NodeState::Running,
        }
    }
}
