use heddle_common::config::Config;
use heddle_common::ipc::Identity;

use super::ManagerLink;
use crate::protocol::admin::{DRAINING_NODES, GROUPS, REFRESH_NODES, REFRESH_QUEUES, RESIZE_NODES};
use crate::{Decommission, NodeId, NodeResize, YarnError, each, proto, settings};

/// An administrator's line to the ResourceManager.
#[derive(Clone)]
pub struct AdminClient {
    link: ManagerLink,
}

impl AdminClient {
    /// A client that acts as the current user. It connects on its first call.
    pub fn new(config: &Config) -> Result<Self, YarnError> {
        Self::with_identity(config, Identity::current())
    }

    pub fn with_identity(config: &Config, identity: Identity) -> Result<Self, YarnError> {
        Ok(Self { link: ManagerLink::new(config, &settings::RM_ADMIN_ADDRESS, identity)? })
    }

    /// Makes the ResourceManager read its scheduler's files again. After an error nothing has changed.
    pub fn refresh_queues(&self) -> Result<(), YarnError> {
        self.link.call(&REFRESH_QUEUES, &proto::RefreshQueuesRequest {}).map(drop)
    }

    /// Makes the ResourceManager read its include and exclude files again.
    pub fn refresh_nodes(&self, decommission: Decommission) -> Result<(), YarnError> {
        self.link.call(&REFRESH_NODES, &decommission.into()).map(drop)
    }

    pub fn decommissioning_nodes(&self) -> Result<Vec<NodeId>, YarnError> {
        let reply = self.link.call(&DRAINING_NODES, &proto::CheckForDecommissioningNodesRequest {})?;
        Ok(each(reply.decommissioning_nodes)?)
    }

    pub fn resize_node(&self, resize: NodeResize) -> Result<(), YarnError> {
        let request = proto::UpdateNodeResourceRequest { node_resource_map: vec![resize.into()] };
        self.link.call(&RESIZE_NODES, &request).map(drop)
    }

    /// A user's groups, as the ResourceManager sees them.
    pub fn groups(&self, user: &str) -> Result<Vec<String>, YarnError> {
        Ok(self.link.call(&GROUPS, &proto::GetGroupsForUserRequest { user: user.to_owned() })?.groups)
    }
}
