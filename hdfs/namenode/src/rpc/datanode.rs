//! The calls of DataNodes.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_hdfs_client::internal::{self, *};
use heddle_hdfs_client::protocol::datanode::*;

use super::{Result, Shared};
use crate::blocks::{BlockRef, NodeIdentity, Usage};
use crate::refusal::Refusal;

/// Short enough that a waiting node never looks stale.
const MAX_HEARTBEAT_WAIT: Duration = Duration::from_secs(15);

pub fn routes(router: Router<Shared>) -> Router<Shared> {
    router
        .route(&HANDSHAKE, handshake)
        .route(&REGISTER, register)
        .route(&HEARTBEAT, heartbeat)
        .route(&REPLICA_RECEIVED, replica_received)
}

/// A DataNode learns the key to every block, so it must run as the NameNode's owner or root.
fn check_trusted(call: &Call) -> Result<()> {
    if call.caller.is_trusted {
        return Ok(());
    }
    Err(RemoteError::access_denied(format!(
        "{} may not run a DataNode; run it as the NameNode's owner or root",
        call.caller.user
    )))
}

fn check_sender(service: &Shared, call: &Call, sender: &Sender) -> Result<()> {
    check_trusted(call)?;
    if sender.pool_id != service.cluster.pool_id {
        return Err(Refusal::UnknownNode(sender.datanode_uuid.clone()).into());
    }
    Ok(())
}

fn block_ref(replica: &Replica) -> BlockRef {
    BlockRef { id: replica.block_id, stamp: replica.generation_stamp, length: replica.length }
}

fn usage(usage: &internal::Usage) -> Usage {
    Usage { capacity_bytes: usage.capacity, used_bytes: usage.used, remaining_bytes: usage.remaining }
}

async fn handshake(service: Shared, call: Call, _: HandshakeRequest) -> Result<HandshakeResponse> {
    check_trusted(&call)?;
    Ok(HandshakeResponse {
        cluster_id: service.cluster.id.clone(),
        pool_id: service.cluster.pool_id.clone(),
        epoch: service.run_durably(|namespace, _| namespace.epoch()).await?,
        block_token_key: service.cluster.block_token_key.as_bytes().to_vec(),
    })
}

async fn register(service: Shared, call: Call, ask: RegisterRequest) -> Result<RegisterResponse> {
    check_sender(&service, &call, &ask.sender)?;
    let (Ok(ip), Ok(port)) = (ask.id.ip_addr.parse(), u16::try_from(ask.id.xfer_port)) else {
        return Err(RemoteError::invalid_argument(format!(
            "{}:{} is no address",
            ask.id.ip_addr, ask.id.xfer_port
        )));
    };
    let place = service.callers.place_host(ip, ask.id.host_name.clone()).await?;
    tracing::info!(%ip, port, rack = %place.rack, replicas = ask.replicas.len(), "a DataNode registers");
    let identity = NodeIdentity { uuid: ask.sender.datanode_uuid, host: ask.id.host_name, port, place };
    let replicas = ask.replicas.iter().map(block_ref);
    let (registered, _) = service.run(|namespace, now| {
        let node = namespace.blocks.register(identity, usage(&ask.usage), replicas, now);
        node.map(|node| service.replace_command_signal(node))
    });
    registered?;
    Ok(RegisterResponse {})
}

async fn replica_received(
    service: Shared,
    call: Call,
    ask: ReplicaReceivedRequest,
) -> Result<ReplicaReceivedResponse> {
    check_sender(&service, &call, &ask.sender)?;
    let (reported, _) = service.run(|namespace, _| {
        let node = namespace.blocks.nodes.find_live(&ask.sender.datanode_uuid)?;
        namespace.blocks.report(node, block_ref(&ask.replica));
        Ok::<_, Refusal>(ReplicaReceivedResponse {})
    });
    Ok(reported?)
}

async fn heartbeat(service: Shared, call: Call, ask: HeartbeatRequest) -> Result<HeartbeatResponse> {
    check_sender(&service, &call, &ask.sender)?;
    let uuid = &ask.sender.datanode_uuid;
    let node =
        service.run(|namespace, now| namespace.blocks.nodes.heartbeat(uuid, usage(&ask.usage), now)).0?;
    let (signal, wait) =
        (service.command_signal(node), Duration::from_millis(ask.wait_ms).min(MAX_HEARTBEAT_WAIT));
    let _ = tokio::time::timeout(wait, signal.notified()).await;
    if !Arc::ptr_eq(&signal, &service.command_signal(node)) {
        // The node has registered again, so no one is listening for this answer.
        return Err(Refusal::UnknownNode(uuid.clone()).into());
    }
    // Durably: a replica must not go before the edit that deleted its file is on disk.
    let commands = service.run_durably(|namespace, _| HeartbeatResponse {
        epoch: namespace.epoch(),
        delete_block_ids: namespace.blocks.nodes.take_deletions(node),
    });
    commands.await
}
