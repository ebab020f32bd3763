//! What an application master and the ResourceManager say to each other.

use heddle_common::ids::ContainerId;

use super::resource::{asked, reported};
use super::{Container, ContainerStatus, InvalidRecord, NodeReport, Resource};
use super::{each, in_range, or_zero, present, repeated, required};
use crate::proto;

/// How many containers of one kind are still wanted at one place.
///
/// A request replaces the previous one with the same priority, id, size and place. A container that
/// prefers a host is counted three times: at the host, at its rack and at [`Self::ANYWHERE`], which holds
/// the real total.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceRequest {
    /// Lower numbers are served first.
    pub priority: i32,
    pub request_id: i64,
    /// A host, a rack (which starts with `/`) or [`Self::ANYWHERE`].
    pub place: String,
    pub capability: Resource,
    pub containers: u32,
    /// When false for a rack or for anywhere, only the narrower places may be granted.
    pub relax_locality: bool,
}

impl ResourceRequest {
    pub const ANYWHERE: &str = "*";

    pub fn new(priority: i32, place: impl Into<String>, capability: Resource, containers: u32) -> Self {
        Self { priority, request_id: 0, place: place.into(), capability, containers, relax_locality: true }
    }
}

impl From<ResourceRequest> for proto::ResourceRequest {
    fn from(request: ResourceRequest) -> Self {
        Self {
            priority: Some(request.priority.into()),
            resource_name: Some(request.place),
            capability: Some(request.capability.into()),
            num_containers: Some(request.containers.try_into().unwrap_or(i32::MAX)),
            relax_locality: Some(request.relax_locality),
            node_label_expression: None,
            allocation_request_id: Some(request.request_id),
        }
    }
}

impl TryFrom<proto::ResourceRequest> for ResourceRequest {
    type Error = InvalidRecord;

    fn try_from(mut wire: proto::ResourceRequest) -> Result<Self, InvalidRecord> {
        Ok(Self {
            priority: wire.priority.unwrap_or_default().priority(),
            request_id: wire.allocation_request_id(),
            capability: asked(wire.capability.take(), wire.node_label_expression(), "request's capability")?,
            containers: in_range(wire.num_containers(), "number of containers")?,
            relax_locality: wire.relax_locality(),
            place: present(wire.resource_name, "request's resource name")?,
        })
    }
}

/// What has changed in a master's wishes since its last call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AllocateRequest {
    pub asks: Vec<ResourceRequest>,
    /// Containers to hand back. They are stopped if they run, and come back as completed.
    pub releases: Vec<ContainerId>,
    /// Hosts or racks on which to grant nothing.
    pub blacklist_additions: Vec<String>,
    pub blacklist_removals: Vec<String>,
    /// From 0 to 1.
    pub progress: f32,
}

impl AllocateRequest {
    pub(crate) fn into_wire(self, response_id: i32) -> proto::AllocateRequest {
        proto::AllocateRequest {
            ask: repeated(self.asks),
            release: repeated(self.releases),
            blacklist_request: Some(proto::ResourceBlacklistRequest {
                blacklist_additions: self.blacklist_additions,
                blacklist_removals: self.blacklist_removals,
            }),
            response_id: Some(response_id),
            progress: Some(self.progress),
        }
    }
}

impl TryFrom<proto::AllocateRequest> for AllocateRequest {
    type Error = InvalidRecord;

    fn try_from(wire: proto::AllocateRequest) -> Result<Self, InvalidRecord> {
        let progress = if wire.progress().is_nan() { 0.0 } else { wire.progress().clamp(0.0, 1.0) };
        let blacklist = wire.blacklist_request.unwrap_or_default();
        Ok(Self {
            asks: each(wire.ask)?,
            releases: each(wire.release)?,
            blacklist_additions: blacklist.blacklist_additions,
            blacklist_removals: blacklist.blacklist_removals,
            progress,
        })
    }
}

/// What has happened since a master's last call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allocation {
    pub granted: Vec<Container>,
    pub completed: Vec<ContainerStatus>,
    /// How much more the application could be granted now.
    pub headroom: Resource,
    pub cluster_nodes: u32,
    /// Containers that will be preempted unless they end first.
    pub warned: Vec<ContainerId>,
    /// Nodes that the application has used, and whose state has changed.
    pub updated_nodes: Vec<NodeReport>,
    /// The ResourceManager has restarted, and knows no asks but those of this call. Send the others again.
    pub has_lost_asks: bool,
}

impl TryFrom<proto::AllocateResponse> for Allocation {
    type Error = InvalidRecord;

    fn try_from(mut wire: proto::AllocateResponse) -> Result<Self, InvalidRecord> {
        let message = wire.preempt.take().unwrap_or_default();
        let strict = message.strict_contract.unwrap_or_default().container;
        let warned = strict.into_iter().chain(message.contract.unwrap_or_default().container);
        Ok(Self {
            cluster_nodes: or_zero(wire.num_cluster_nodes()) as u32,
            headroom: reported(wire.limit),
            granted: each(wire.allocated_containers)?,
            completed: each(wire.completed_container_statuses)?,
            warned: each(warned.filter_map(|container| container.id).collect())?,
            updated_nodes: each(wire.updated_nodes)?,
            has_lost_asks: false,
        })
    }
}

/// The running nodes taken together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterSize {
    pub nodes: u32,
    pub total: Resource,
}

/// What a master learns when it registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    /// The largest container that it may ask for.
    pub maximum: Resource,
    pub queue: String,
    /// A stock ResourceManager does not tell.
    pub cluster: Option<ClusterSize>,
}

impl From<Registration> for proto::RegisterApplicationMasterResponse {
    fn from(registration: Registration) -> Self {
        Self {
            maximum_capability: Some(registration.maximum.into()),
            queue: Some(registration.queue),
            cluster_resource: registration.cluster.map(|size| size.total.into()),
            num_cluster_nodes: registration.cluster.map(|size| size.nodes as i32),
        }
    }
}

impl TryFrom<proto::RegisterApplicationMasterResponse> for Registration {
    type Error = InvalidRecord;

    fn try_from(wire: proto::RegisterApplicationMasterResponse) -> Result<Self, InvalidRecord> {
        let total = reported(wire.cluster_resource);
        Ok(Self {
            maximum: required(wire.maximum_capability, "maximum capability")?,
            cluster: wire.num_cluster_nodes.map(|nodes| ClusterSize { nodes: or_zero(nodes) as u32, total }),
            queue: wire.queue.unwrap_or_default(),
        })
    }
}
