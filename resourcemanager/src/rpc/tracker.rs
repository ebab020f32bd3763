//! The calls of NodeManagers.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::security::SecretKey;
use heddle_common::topology::Topology;
use heddle_yarn::proto::{self, NodeAction};
use heddle_yarn::protocol::tracker::{AWAIT_COMMANDS, HEARTBEAT, REGISTER, UNREGISTER};
use heddle_yarn::{NodeId, each, present, repeated, required};

use super::{LONG_POLL, Reply};
use crate::cluster::Topic;
use crate::shell::Shell;

pub struct Tracker {
    pub shell: Arc<Shell>,
    pub topology: Topology,
    pub heartbeat_interval: Duration,
}

pub fn router(tracker: Tracker) -> Router<Arc<Tracker>> {
    Router::new(Arc::new(tracker))
        .route(&REGISTER, register)
        .route(&HEARTBEAT, heartbeat)
        .route(&AWAIT_COMMANDS, await_commands)
        .route(&UNREGISTER, unregister)
}

/// A node is given token keys and other people's work, so only the cluster's owner or root may run one.
fn node_of(call: &Call, id: Option<proto::NodeId>) -> Reply<NodeId> {
    if !call.caller.is_trusted {
        let user = &call.caller.user;
        return Err(RemoteError::access_denied(format!(
            "{user} may not run a NodeManager; run it as the ResourceManager's user or as root"
        )));
    }
    Ok(required(id, "node id")?)
}

async fn register(
    tracker: Arc<Tracker>,
    call: Call,
    request: proto::RegisterNodeManagerRequest,
) -> Reply<proto::RegisterNodeManagerResponse> {
    let id = node_of(&call, request.node_id)?;
    let capability = required(request.resource, "node's resource")?;
    let (topology, host) = (tracker.topology.clone(), id.host.clone());
    let rack = tokio::task::spawn_blocking(move || topology.resolve(&host))
        .await
        .map_err(|error| RemoteError::new(RemoteError::SERVER_FAULT, error.to_string()))?
        .map_err(|error| RemoteError::new(RemoteError::RETRIABLE, error.to_string()))?;
    if let Err(refusal) =
        tracker.shell.with(|cluster| cluster.register_node(id.clone(), rack.to_string(), capability))
    {
        return Ok(proto::RegisterNodeManagerResponse {
            node_action: Some(NodeAction::Shutdown.into()),
            diagnostics_message: Some(refusal.to_string()),
            ..Default::default()
        });
    }
    tracing::info!(%id, %rack, %capability, "node registered");
    let fixed = &tracker.shell.fixed;
    let shared = |key: &SecretKey| Some(proto::MasterKey { bytes: Some(key.as_bytes().to_vec()) });
    Ok(proto::RegisterNodeManagerResponse {
        container_token_master_key: shared(&fixed.keys.container),
        nm_token_master_key: shared(&fixed.keys.node),
        node_action: Some(NodeAction::Normal.into()),
        diagnostics_message: None,
        epoch: Some(fixed.epoch),
    })
}

async fn heartbeat(
    tracker: Arc<Tracker>,
    call: Call,
    request: proto::NodeHeartbeatRequest,
) -> Reply<proto::NodeHeartbeatResponse> {
    let status = present(request.node_status, "node status")?;
    let response_id = status.response_id();
    let (id, containers) = (node_of(&call, status.node_id)?, each(status.containers_statuses)?);
    let commands = tracker.shell.with(|cluster| cluster.heartbeat(&id, response_id, containers));
    let action = if commands.is_some() { NodeAction::Normal } else { NodeAction::Resync };
    let commands = commands.unwrap_or_default();
    Ok(proto::NodeHeartbeatResponse {
        response_id: Some(commands.response_id),
        node_action: Some(action.into()),
        containers_to_cleanup: repeated(commands.stop),
        applications_to_cleanup: repeated(commands.clear),
        next_heart_beat_interval: Some(tracker.heartbeat_interval.as_millis() as i64),
        diagnostics_message: None,
        epoch: Some(tracker.shell.fixed.epoch),
    })
}

async fn await_commands(
    tracker: Arc<Tracker>,
    call: Call,
    request: proto::AwaitCommandsRequest,
) -> Reply<proto::AwaitNewsResponse> {
    let seen = request.seen();
    let id = node_of(&call, request.node_id)?;
    let news = tracker
        .shell
        .wait_for(Topic::Node(id.clone()), LONG_POLL, |cluster| cluster.commands_after(&id, seen));
    Ok(proto::AwaitNewsResponse { seen: Some(news.await.unwrap_or(seen)) })
}

async fn unregister(
    tracker: Arc<Tracker>,
    call: Call,
    request: proto::UnRegisterNodeManagerRequest,
) -> Reply<proto::UnRegisterNodeManagerResponse> {
    let id = node_of(&call, request.node_id)?;
    tracker.shell.with(|cluster| cluster.remove_node(&id, "shut down"));
    tracing::info!(%id, "node left");
    Ok(proto::UnRegisterNodeManagerResponse {})
}
