//! The calls of `yarn rmadmin`.

use std::sync::Arc;

use heddle_common::blocking;
use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::security::groups_of;
use heddle_common::{Config, describe};
use heddle_scheduler::Acl;
use heddle_yarn::protocol::admin::{DRAINING_NODES, GROUPS, REFRESH_NODES, REFRESH_QUEUES, RESIZE_NODES};
use heddle_yarn::protocol::exception;
use heddle_yarn::settings::{ADMINISTRATORS, HA_AUTOMATIC};
use heddle_yarn::{NodeResize, NodeState, each, proto, repeated};
use tokio::sync::mpsc;

use super::{Reply, transitions};
use crate::contender::Order;
use crate::seat::Seat;
use crate::shell::Shell;
use crate::{ResourceManagerError, refresh, requests};

/// What this port serves from. It answers on a standby too.
pub struct Desk {
    pub seat: Arc<Seat>,
    /// `None` if this is the only ResourceManager.
    pub to_contender: Option<mpsc::Sender<Order>>,
    pub is_automatic: bool,
    administrators: Acl,
}

impl Desk {
    pub fn new(
        config: &Config,
        seat: Arc<Seat>,
        to_contender: Option<mpsc::Sender<Order>>,
    ) -> Result<Self, ResourceManagerError> {
        let administrators = Acl::from_config(config, &ADMINISTRATORS)?;
        Ok(Self { seat, to_contender, is_automatic: config.get(&HA_AUTOMATIC)?, administrators })
    }

    pub async fn check_admin(&self, call: &Call) -> Reply<()> {
        if requests::actor(&call.caller, &self.administrators).await.is_admin {
            return Ok(());
        }
        let (user, key) = (&call.caller.user, ADMINISTRATORS.key);
        Err(RemoteError::access_denied(format!("{user} is not an administrator of this cluster; see {key}")))
    }

    async fn shell_for_admin(&self, call: &Call) -> Reply<Arc<Shell>> {
        self.check_admin(call).await?;
        self.seat.shell()
    }
}

pub fn router(desk: Desk) -> Router<Arc<Desk>> {
    let seat = desk.seat.clone();
    transitions::add_routes(Router::new(Arc::new(desk)))
        .only_while(move || seat.is_active())
        .route(&REFRESH_QUEUES, refresh_queues)
        .route(&REFRESH_NODES, refresh_nodes)
        .route(&DRAINING_NODES, draining_nodes)
        .route(&RESIZE_NODES, resize_nodes)
        .route(&GROUPS, groups)
}

fn unchanged(error: impl std::error::Error) -> RemoteError {
    RemoteError::new(exception::YARN, format!("nothing has changed: {}", describe(&error)))
}

async fn refresh_queues(
    desk: Arc<Desk>,
    call: Call,
    _: proto::RefreshQueuesRequest,
) -> Reply<proto::RefreshQueuesResponse> {
    let shell = desk.shell_for_admin(&call).await?;
    blocking(move || refresh::refresh_queues(&shell)).await.map_err(unchanged)?;
    Ok(proto::RefreshQueuesResponse {})
}

async fn refresh_nodes(
    desk: Arc<Desk>,
    call: Call,
    request: proto::RefreshNodesRequest,
) -> Reply<proto::RefreshNodesResponse> {
    let shell = desk.shell_for_admin(&call).await?;
    blocking(move || refresh::refresh_nodes(&shell, request.into())).await.map_err(unchanged)?;
    Ok(proto::RefreshNodesResponse {})
}

async fn draining_nodes(
    desk: Arc<Desk>,
    _: Call,
    _: proto::CheckForDecommissioningNodesRequest,
) -> Reply<proto::CheckForDecommissioningNodesResponse> {
    let nodes = desk.seat.shell()?.with(|cluster| cluster.node_reports(&[NodeState::Decommissioning]));
    let decommissioning_nodes = repeated(nodes.into_iter().map(|node| node.id));
    Ok(proto::CheckForDecommissioningNodesResponse { decommissioning_nodes })
}

async fn resize_nodes(
    desk: Arc<Desk>,
    call: Call,
    request: proto::UpdateNodeResourceRequest,
) -> Reply<proto::UpdateNodeResourceResponse> {
    let shell = desk.shell_for_admin(&call).await?;
    let resizes: Vec<NodeResize> = each(request.node_resource_map)?;
    shell.with(|cluster| cluster.resize_nodes(&resizes))?;
    Ok(proto::UpdateNodeResourceResponse {})
}

async fn groups(
    _: Arc<Desk>,
    _: Call,
    request: proto::GetGroupsForUserRequest,
) -> Reply<proto::GetGroupsForUserResponse> {
    Ok(proto::GetGroupsForUserResponse { groups: blocking(move || groups_of(&request.user)).await })
}
