use heddle_common::ids::ContainerId;
use heddle_common::security::Token;

use super::node::port_of;
use super::{InvalidRecord, NodeId, Resource, or_zero, present, required};
use crate::proto;

/// The exit statuses that YARN itself gives. A process's own are 0 to 255.
pub mod exit_status {
    /// The container never ran, for example because its files could not be fetched.
    pub const INVALID: i32 = -1000;
    /// The container was released, expired unused, or was lost with its node. It is not to blame.
    pub const ABORTED: i32 = -100;
    /// The scheduler took the container back for another application. It is not to blame.
    pub const PREEMPTED: i32 = -102;
    pub const EXCEEDED_MEMORY: i32 = -104;
    pub const KILLED_BY_MASTER: i32 = -105;
    pub const KILLED_BY_RESOURCE_MANAGER: i32 = -106;
    pub const KILLED_AFTER_APPLICATION: i32 = -107;
    pub const EXCEEDED_LOGS: i32 = -109;
}

/// The right to run one process tree on one node.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub id: ContainerId,
    pub node: NodeId,
    /// Where the node serves its REST API.
    pub node_http_port: u16,
    pub resource: Resource,
    /// The priority and id of the request that this container answers.
    pub priority: i32,
    pub request_id: i64,
    pub token: Token,
}

impl From<Container> for proto::Container {
    fn from(container: Container) -> Self {
        Self {
            id: Some(container.id.into()),
            node_http_address: Some(container.node.http_address(container.node_http_port)),
            node_id: Some(container.node.into()),
            resource: Some(container.resource.into()),
            priority: Some(container.priority.into()),
            container_token: Some(container.token),
            allocation_request_id: Some(container.request_id),
        }
    }
}

impl TryFrom<proto::Container> for Container {
    type Error = InvalidRecord;

    fn try_from(wire: proto::Container) -> Result<Self, InvalidRecord> {
        Ok(Self {
            request_id: wire.allocation_request_id(),
            node_http_port: port_of(wire.node_http_address()),
            id: required(wire.id, "container id")?,
            node: required(wire.node_id, "container's node")?,
            resource: required(wire.resource, "container's resource")?,
            priority: wire.priority.unwrap_or_default().priority(),
            token: present(wire.container_token, "container token")?,
        })
    }
}

/// Whether and how a container has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerStatus {
    pub id: ContainerId,
    pub is_complete: bool,
    /// The process's exit code, 128 plus the signal that ended it, or one of [`exit_status`].
    pub exit_status: i32,
    pub diagnostics: String,
}

impl ContainerStatus {
    pub fn running(id: ContainerId) -> Self {
        Self { id, is_complete: false, exit_status: exit_status::INVALID, diagnostics: String::new() }
    }

    pub fn complete(id: ContainerId, exit_status: i32, diagnostics: impl Into<String>) -> Self {
        Self { id, is_complete: true, exit_status, diagnostics: diagnostics.into() }
    }
}

impl From<ContainerStatus> for proto::ContainerStatus {
    fn from(status: ContainerStatus) -> Self {
        let state = if status.is_complete {
            proto::ContainerState::CComplete
        } else {
            proto::ContainerState::CRunning
        };
        Self {
            container_id: Some(status.id.into()),
            state: Some(state.into()),
            diagnostics: Some(status.diagnostics),
            exit_status: Some(status.exit_status),
        }
    }
}

impl TryFrom<proto::ContainerStatus> for ContainerStatus {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ContainerStatus) -> Result<Self, InvalidRecord> {
        Ok(Self {
            id: required(wire.container_id, "container id")?,
            is_complete: wire.state() == proto::ContainerState::CComplete,
            exit_status: wire.exit_status(),
            diagnostics: wire.diagnostics.unwrap_or_default(),
        })
    }
}

/// A container that has been granted and has not ended. The ResourceManager remembers no others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerReport {
    pub id: ContainerId,
    pub node: NodeId,
    pub node_http_port: u16,
    pub resource: Resource,
    pub priority: i32,
    pub start_ms: u64,
    pub log_url: String,
}

impl ContainerReport {
    pub fn node_url(&self) -> String {
        format!("http://{}", self.node.http_address(self.node_http_port))
    }
}

impl From<ContainerReport> for proto::ContainerReport {
    fn from(report: ContainerReport) -> Self {
        Self {
            node_http_address: Some(report.node_url()),
            container_id: Some(report.id.into()),
            resource: Some(report.resource.into()),
            node_id: Some(report.node.into()),
            priority: Some(report.priority.into()),
            creation_time: Some(report.start_ms as i64),
            log_url: Some(report.log_url),
            container_state: Some(proto::ContainerState::CRunning.into()),
        }
    }
}

impl TryFrom<proto::ContainerReport> for ContainerReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ContainerReport) -> Result<Self, InvalidRecord> {
        Ok(Self {
            node_http_port: port_of(wire.node_http_address()),
            start_ms: or_zero(wire.creation_time()),
            id: required(wire.container_id, "container id")?,
            node: required(wire.node_id, "container's node")?,
            resource: required(wire.resource, "container's resource")?,
            priority: wire.priority.unwrap_or_default().priority(),
            log_url: wire.log_url.unwrap_or_default(),
        })
    }
}
