//! What an administrator may ask of nodes.

use super::{InvalidRecord, NodeId, Resource, present, required};
use crate::proto::{self, DecommissionType};

/// What becomes of the nodes that the include and exclude files no longer allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decommission {
    /// They stop at once.
    Normal,
    /// They get no new containers, and stop when their applications end or the time is up. A negative
    /// time is no limit; `None` is the ResourceManager's setting.
    Graceful { timeout_s: Option<i32> },
    /// The files are not read. The nodes that are decommissioning stop at once.
    Forceful,
}

impl From<Decommission> for proto::RefreshNodesRequest {
    fn from(decommission: Decommission) -> Self {
        let (kind, decommission_timeout) = match decommission {
            Decommission::Normal => (None, None),
            Decommission::Graceful { timeout_s } => (Some(DecommissionType::Graceful), timeout_s),
            Decommission::Forceful => (Some(DecommissionType::Forceful), None),
        };
        Self { decommission_type: kind.map(Into::into), decommission_timeout }
    }
}

impl From<proto::RefreshNodesRequest> for Decommission {
    fn from(wire: proto::RefreshNodesRequest) -> Self {
        match wire.decommission_type.and_then(|kind| kind.try_into().ok()) {
            None => Self::Normal,
            Some(DecommissionType::Graceful) => Self::Graceful { timeout_s: wire.decommission_timeout },
            Some(DecommissionType::Forceful) => Self::Forceful,
        }
    }
}

/// A new size for a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeResize {
    pub node: NodeId,
    pub capability: Resource,
    /// After this long, containers are preempted until the rest fit. `None` lets them run to their end.
    pub overcommit_timeout_s: Option<u32>,
}

impl From<NodeResize> for proto::NodeResourceMap {
    fn from(resize: NodeResize) -> Self {
        let timeout =
            resize.overcommit_timeout_s.map_or(-1, |seconds| seconds.try_into().unwrap_or(i32::MAX));
        let option = proto::ResourceOption {
            resource: Some(resize.capability.into()),
            over_commit_timeout: Some(timeout),
        };
        Self { node_id: Some(resize.node.into()), resource_option: Some(option) }
    }
}

impl TryFrom<proto::NodeResourceMap> for NodeResize {
    type Error = InvalidRecord;

    fn try_from(wire: proto::NodeResourceMap) -> Result<Self, InvalidRecord> {
        let option = present(wire.resource_option, "node's new size")?;
        Ok(Self {
            node: required(wire.node_id, "node id")?,
            overcommit_timeout_s: option.over_commit_timeout.and_then(|seconds| seconds.try_into().ok()),
            capability: required(option.resource, "node's new size")?,
        })
    }
}
