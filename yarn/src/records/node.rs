use std::fmt;

use heddle_common::net::Address;
use serde::{Deserialize, Serialize};

use super::resource::reported;
use super::{InvalidRecord, Resource, in_range, or_zero, present, required};
use crate::proto;

/// A NodeManager, named by the address at which it starts containers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId {
    pub host: String,
    pub port: u16,
}

impl NodeId {
    pub fn address(&self) -> Address {
        Address::new(&self.host, self.port)
    }

    /// Stock clients need a web address for every node. Port 0 says that it serves no pages.
    pub(crate) fn http_address(&self) -> String {
        Address::new(&self.host, 0).to_string()
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.address().fmt(f)
    }
}

impl From<NodeId> for proto::NodeId {
    fn from(node: NodeId) -> Self {
        Self { host: Some(node.host), port: Some(node.port.into()) }
    }
}

impl TryFrom<proto::NodeId> for NodeId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::NodeId) -> Result<Self, InvalidRecord> {
        Ok(Self { port: in_range(wire.port(), "node's port")?, host: present(wire.host, "node's host")? })
    }
}

wire_enum! {
    /// Only a running node is given containers.
    NodeState = NodeState {
        New = NsNew, "NEW";
        Running = NsRunning, "RUNNING";
        Unhealthy = NsUnhealthy, "UNHEALTHY";
        Decommissioned = NsDecommissioned, "DECOMMISSIONED";
        Lost = NsLost, "LOST";
        Rebooted = NsRebooted, "REBOOTED";
        Decommissioning = NsDecommissioning, "DECOMMISSIONING";
        Shutdown = NsShutdown, "SHUTDOWN";
    }
}

/// What the ResourceManager knows of a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeReport {
    pub id: NodeId,
    pub rack: String,
    pub state: NodeState,
    pub capability: Resource,
    pub used: Resource,
    pub containers: u32,
    pub last_heartbeat_ms: u64,
}

impl From<NodeReport> for proto::NodeReport {
    fn from(report: NodeReport) -> Self {
        Self {
            http_address: Some(report.id.http_address()),
            node_id: Some(report.id.into()),
            rack_name: Some(report.rack),
            used: Some(report.used.into()),
            capability: Some(report.capability.into()),
            num_containers: Some(report.containers as i32),
            node_state: Some(report.state.into()),
            health_report: Some(String::new()),
            last_health_report_time: Some(report.last_heartbeat_ms as i64),
        }
    }
}

impl TryFrom<proto::NodeReport> for NodeReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::NodeReport) -> Result<Self, InvalidRecord> {
        Ok(Self {
            state: required(wire.node_state, "node's state")?,
            capability: reported(wire.capability),
            used: reported(wire.used),
            containers: or_zero(wire.num_containers()) as u32,
            last_heartbeat_ms: or_zero(wire.last_health_report_time()),
            id: required(wire.node_id, "node id")?,
            rack: wire.rack_name.unwrap_or_default(),
        })
    }
}
