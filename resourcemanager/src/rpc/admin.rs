//! The calls of `yarn rmadmin`.

use std::sync::Arc;

use heddle_common::blocking;
use heddle_common::describe;
use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::security::groups_of;
use heddle_yarn::protocol::admin::{DRAINING_NODES, GROUPS, REFRESH_NODES, REFRESH_QUEUES, RESIZE_NODES};
use heddle_yarn::protocol::exception;
use heddle_yarn::{NodeResize, NodeState, each, proto, repeated};

use super::Reply;
use crate::refresh;
use crate::shell::Shell;

pub fn router(shell: Arc<Shell>) -> Router<Arc<Shell>> {
    Router::new(shell)
        .route(&REFRESH_QUEUES, refresh_queues)
        .route(&REFRESH_NODES, refresh_nodes)
        .route(&DRAINING_NODES, draining_nodes)
        .route(&RESIZE_NODES, resize_nodes)
        .route(&GROUPS, groups)
}

async fn check_admin(shell: &Shell, call: &Call) -> Reply<()> {
    if shell.actor(&call.caller).await.is_admin {
        return Ok(());
    }
    let (user, key) = (&call.caller.user, heddle_yarn::settings::ADMINISTRATORS.key);
    Err(RemoteError::access_denied(format!("{user} is not an administrator of this cluster; see {key}")))
}

fn unchanged(error: impl std::error::Error) -> RemoteError {
    RemoteError::new(exception::YARN, format!("nothing has changed: {}", describe(&error)))
}

async fn refresh_queues(
    shell: Arc<Shell>,
    call: Call,
    _: proto::RefreshQueuesRequest,
) -> Reply<proto::RefreshQueuesResponse> {
    check_admin(&shell, &call).await?;
    blocking(move || refresh::refresh_queues(&shell)).await.map_err(unchanged)?;
    Ok(proto::RefreshQueuesResponse {})
}

async fn refresh_nodes(
    shell: Arc<Shell>,
    call: Call,
    request: proto::RefreshNodesRequest,
) -> Reply<proto::RefreshNodesResponse> {
    check_admin(&shell, &call).await?;
    blocking(move || refresh::refresh_nodes(&shell, request.into())).await.map_err(unchanged)?;
    Ok(proto::RefreshNodesResponse {})
}

async fn draining_nodes(
    shell: Arc<Shell>,
    _: Call,
    _: proto::CheckForDecommissioningNodesRequest,
) -> Reply<proto::CheckForDecommissioningNodesResponse> {
    let nodes = shell.with(|cluster| cluster.node_reports(&[NodeState::Decommissioning]));
    let decommissioning_nodes = repeated(nodes.into_iter().map(|node| node.id));
    Ok(proto::CheckForDecommissioningNodesResponse { decommissioning_nodes })
}

async fn resize_nodes(
    shell: Arc<Shell>,
    call: Call,
    request: proto::UpdateNodeResourceRequest,
) -> Reply<proto::UpdateNodeResourceResponse> {
    check_admin(&shell, &call).await?;
    let resizes: Vec<NodeResize> = each(request.node_resource_map)?;
    shell.with(|cluster| cluster.resize_nodes(&resizes))?;
    Ok(proto::UpdateNodeResourceResponse {})
}

async fn groups(
    _: Arc<Shell>,
    _: Call,
    request: proto::GetGroupsForUserRequest,
) -> Reply<proto::GetGroupsForUserResponse> {
    Ok(proto::GetGroupsForUserResponse { groups: blocking(move || groups_of(&request.user)).await })
}
