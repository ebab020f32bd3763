use std::fmt;

use heddle_common::net::{self, Address, ParseAddressError};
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

    /// The node's web address, `HOST:PORT`.
    pub fn http_address(&self, http_port: u16) -> String {
        net::host_and_port(&self.host, http_port)
    }
}

/// The port that ends a web address, or 0.
pub(super) fn port_of(address: &str) -> u16 {
    address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).unwrap_or(0)
}

impl std::str::FromStr for NodeId {
    type Err = ParseAddressError;

    fn from_str(text: &str) -> Result<Self, ParseAddressError> {
        text.parse().map(|Address { host, port }| Self { host, port })
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.http_address(self.port))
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

/// What processes really use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Utilization {
    pub physical_mb: u64,
    pub virtual_mb: u64,
    pub cores: f32,
}

impl From<Utilization> for proto::ResourceUtilization {
    fn from(used: Utilization) -> Self {
        let narrow = |mb: u64| Some(mb.try_into().unwrap_or(i32::MAX));
        Self { pmem: narrow(used.physical_mb), vmem: narrow(used.virtual_mb), cpu: Some(used.cores) }
    }
}

impl From<proto::ResourceUtilization> for Utilization {
    fn from(wire: proto::ResourceUtilization) -> Self {
        let cores = if wire.cpu().is_finite() { wire.cpu() } else { 0.0 };
        Self { physical_mb: or_zero(wire.pmem()), virtual_mb: or_zero(wire.vmem()), cores }
    }
}

/// What the ResourceManager knows of a node.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeReport {
    pub id: NodeId,
    /// Where it serves its REST API.
    pub http_port: u16,
    pub rack: String,
    pub state: NodeState,
    pub capability: Resource,
    pub used: Resource,
    pub containers: u32,
    pub last_heartbeat_ms: u64,
    /// Why the node is unhealthy, or what it warns of.
    pub health_report: String,
    /// These two are `None` until the node has told.
    pub node_utilization: Option<Utilization>,
    pub containers_utilization: Option<Utilization>,
}

impl From<NodeReport> for proto::NodeReport {
    fn from(report: NodeReport) -> Self {
        Self {
            http_address: Some(report.id.http_address(report.http_port)),
            node_id: Some(report.id.into()),
            rack_name: Some(report.rack),
            used: Some(report.used.into()),
            capability: Some(report.capability.into()),
            num_containers: Some(report.containers as i32),
            node_state: Some(report.state.into()),
            health_report: Some(report.health_report),
            containers_utilization: report.containers_utilization.map(Into::into),
            node_utilization: report.node_utilization.map(Into::into),
            last_health_report_time: Some(report.last_heartbeat_ms as i64),
        }
    }
}

impl TryFrom<proto::NodeReport> for NodeReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::NodeReport) -> Result<Self, InvalidRecord> {
        Ok(Self {
            state: required(wire.node_state, "node's state")?,
            http_port: port_of(wire.http_address()),
            containers: or_zero(wire.num_containers()) as u32,
            last_heartbeat_ms: or_zero(wire.last_health_report_time()),
            node_utilization: wire.node_utilization.map(Into::into),
            containers_utilization: wire.containers_utilization.map(Into::into),
            capability: reported(wire.capability),
            used: reported(wire.used),
            health_report: wire.health_report.unwrap_or_default(),
            id: required(wire.node_id, "node id")?,
            rack: wire.rack_name.unwrap_or_default(),
        })
    }
}

/// How many nodes are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub running: u32,
    pub unhealthy: u32,
    pub decommissioning: u32,
    pub decommissioned: u32,
    pub lost: u32,
    pub rebooted: u32,
    pub shut_down: u32,
}

impl FromIterator<NodeState> for NodeCounts {
    fn from_iter<I: IntoIterator<Item = NodeState>>(states: I) -> Self {
        let mut counts = Self::default();
        for state in states {
            *match state {
                NodeState::New => continue,
                NodeState::Running => &mut counts.running,
                NodeState::Unhealthy => &mut counts.unhealthy,
                NodeState::Decommissioning => &mut counts.decommissioning,
                NodeState::Decommissioned => &mut counts.decommissioned,
                NodeState::Lost => &mut counts.lost,
                NodeState::Rebooted => &mut counts.rebooted,
                NodeState::Shutdown => &mut counts.shut_down,
            } += 1;
        }
        counts
    }
}

impl From<NodeCounts> for proto::YarnClusterMetrics {
    fn from(counts: NodeCounts) -> Self {
        let signed = |count: u32| Some(count as i32);
        Self {
            num_node_managers: signed(counts.running + counts.unhealthy + counts.decommissioning),
            num_decommissioned_nms: signed(counts.decommissioned),
            num_active_nms: signed(counts.running),
            num_lost_nms: signed(counts.lost),
            num_unhealthy_nms: signed(counts.unhealthy),
            num_rebooted_nms: signed(counts.rebooted),
            num_decommissioning_nms: signed(counts.decommissioning),
            num_shutdown_nms: signed(counts.shut_down),
        }
    }
}

impl From<proto::YarnClusterMetrics> for NodeCounts {
    fn from(wire: proto::YarnClusterMetrics) -> Self {
        let count = |number: i32| or_zero(number) as u32;
        Self {
            running: count(wire.num_active_nms()),
            unhealthy: count(wire.num_unhealthy_nms()),
            decommissioning: count(wire.num_decommissioning_nms()),
            decommissioned: count(wire.num_decommissioned_nms()),
            lost: count(wire.num_lost_nms()),
            rebooted: count(wire.num_rebooted_nms()),
            shut_down: count(wire.num_shutdown_nms()),
        }
    }
}
