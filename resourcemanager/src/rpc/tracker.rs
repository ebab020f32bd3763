//! The calls of NodeManagers.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::security::SecretKey;
use heddle_common::topology::Topology;
use heddle_yarn::proto::{self, NodeAction};
use heddle_yarn::protocol::tracker::{AWAIT_COMMANDS, HEARTBEAT, REGISTER, UNREGISTER};
use heddle_yarn::{ContainerStatus, InvalidRecord, NodeId, each, present, repeated, required};

use super::{LONG_POLL, Reply};
use crate::cluster::{Found, Heartbeat, Joining, Order, Site, Topic};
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
    let joining = Joining {
        site: Site {
            id: id.clone(),
            http_port: request.http_port.and_then(|port| port.try_into().ok()).unwrap_or(0),
        },
        ip: call.caller.peer.ip(),
        rack: rack.to_string(),
        version: request.nm_version.unwrap_or_default(),
        capability,
        containers: request.container_statuses.into_iter().map(found).collect::<Result<_, _>>()?,
        applications: each(request.running_applications)?,
    };
    if let Err(refusal) = tracker.shell.with(|cluster| cluster.register_node(joining)) {
        tracing::warn!(%id, %refusal, "node refused");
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

fn found(wire: proto::NmContainerStatus) -> Result<Found, InvalidRecord> {
    let status = proto::ContainerStatus {
        container_id: wire.container_id,
        state: wire.container_state,
        diagnostics: wire.diagnostics,
        exit_status: wire.container_exit_status,
    };
    let status = ContainerStatus::try_from(status)?;
    Ok(Found { status, resource: wire.resource.unwrap_or_default().try_into()? })
}

async fn heartbeat(
    tracker: Arc<Tracker>,
    call: Call,
    request: proto::NodeHeartbeatRequest,
) -> Reply<proto::NodeHeartbeatResponse> {
    let mut status = present(request.node_status, "node status")?;
    let id = node_of(&call, status.node_id.take())?;
    let health = status.node_health_status.take().unwrap_or_default();
    let upload = |report: proto::LogAggregationReport| {
        Ok((
            required(report.application_id, "application id")?,
            required(report.log_aggregation_status, "log status")?,
        ))
    };
    let uploads = request.log_aggregation_reports_for_apps.into_iter().map(upload);
    let beat = Heartbeat {
        response_id: status.response_id(),
        containers: each(status.containers_statuses)?,
        is_unhealthy: health.is_node_healthy == Some(false),
        health_report: health.health_report.unwrap_or_default(),
        node_utilization: status.node_utilization.map(Into::into),
        containers_utilization: status.containers_utilization.map(Into::into),
        uploads: uploads.collect::<Result<_, InvalidRecord>>()?,
    };
    let mut response = proto::NodeHeartbeatResponse {
        next_heart_beat_interval: Some(tracker.heartbeat_interval.as_millis() as i64),
        epoch: Some(tracker.shell.fixed.epoch),
        ..Default::default()
    };
    match tracker.shell.with(|cluster| cluster.heartbeat(&id, beat)) {
        Order::Carry(commands) => {
            response.set_node_action(NodeAction::Normal);
            response.response_id = Some(commands.response_id);
            response.containers_to_cleanup = repeated(commands.stop.iter().copied());
            response.applications_to_cleanup = repeated(commands.clear.iter().copied());
        }
        Order::RegisterAgain => response.set_node_action(NodeAction::Resync),
        Order::ShutDown => {
            response.set_node_action(NodeAction::Shutdown);
            response.diagnostics_message = Some(format!("the node {id} has been decommissioned"));
        }
    }
    Ok(response)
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
    tracker.shell.with(|cluster| cluster.unregister_node(&id));
    tracing::info!(%id, "node left");
    Ok(proto::UnRegisterNodeManagerResponse {})
}
