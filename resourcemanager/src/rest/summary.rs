//! The cluster as a whole.

use axum::Json;
use axum::extract::{Query, State};
use heddle_common::http::Parameters;
use heddle_yarn::{ApplicationState, HADOOP_VERSION, NodeCounts};
use serde_json::{Value, json};

use super::{Manager, Reply, applications, listing, merged, minus, percent, resource};
use crate::cluster::Cluster;

const IN_ZOOKEEPER: &str = "ZKRMStateStore";

pub async fn info(State(shell): Manager) -> Reply {
    let store = match (shell.fixed.has_rivals, shell.fixed.is_durable) {
        (true, _) => IN_ZOOKEEPER,
        (false, true) => "FileSystemRMStateStore",
        (false, false) => "NullRMStateStore",
    };
    Ok(describe(shell.with(|cluster| cluster.timestamp()), "ACTIVE", store))
}

/// A standby has no cluster to take its id from.
pub fn standby_info() -> Json<Value> {
    describe(0, "STANDBY", IN_ZOOKEEPER)
}

fn describe(started_ms: i64, state: &str, store: &str) -> Json<Value> {
    let build = format!("{HADOOP_VERSION} from Heddle {}", env!("CARGO_PKG_VERSION"));
    let connection = match (store, state) {
        (IN_ZOOKEEPER, "ACTIVE") => "CONNECTED",
        (IN_ZOOKEEPER, _) => "UNKNOWN",
        _ => "Could not find leader elector. Verify both HA and automatic failover are enabled.",
    };
    Json(json!({"clusterInfo": {
        "id": started_ms,
        "startedOn": started_ms,
        "state": "STARTED",
        "haState": state,
        "rmStateStoreName": format!("org.apache.hadoop.yarn.server.resourcemanager.recovery.{store}"),
        "resourceManagerVersion": HADOOP_VERSION,
        "resourceManagerBuildVersion": build,
        "hadoopVersion": HADOOP_VERSION,
        "hadoopBuildVersion": build,
        "haZooKeeperConnectionState": connection,
    }}))
}

pub async fn metrics(State(shell): Manager) -> Reply {
    let parts = shell
        .with(|cluster| [application_metrics(cluster), resource_metrics(cluster), node_metrics(cluster)]);
    Ok(Json(json!({"clusterMetrics": merged(parts)})))
}

fn application_metrics(cluster: &Cluster) -> Value {
    let (totals, mut running, mut pending) = (cluster.totals(), 0, 0);
    for (_, state) in cluster.census().filter(|(_, state)| !state.is_final()) {
        *if state == ApplicationState::Running { &mut running } else { &mut pending } += 1;
    }
    json!({
        "appsSubmitted": totals.submitted,
        "appsCompleted": totals.completed,
        "appsPending": pending,
        "appsRunning": running,
        "appsFailed": totals.failed,
        "appsKilled": totals.killed,
    })
}

fn resource_metrics(cluster: &Cluster) -> Value {
    let (usage, total) = (cluster.scheduler().usage(), cluster.scheduler().size().total);
    let free = minus(minus(total, usage.allocated), usage.reserved);
    let measured = Vec::from_iter(cluster.nodes().filter_map(|(node, _)| node.containers_utilization));
    let utilized_mb: u64 = measured.iter().map(|used| used.physical_mb).sum();
    let utilized_cores = measured.iter().map(|used| used.cores).sum::<f32>().round() as u64;
    json!({
        "reservedMB": usage.reserved.memory_mb,
        "availableMB": free.memory_mb,
        "allocatedMB": usage.allocated.memory_mb,
        "pendingMB": usage.pending.memory_mb,
        "reservedVirtualCores": usage.reserved.vcores,
        "availableVirtualCores": free.vcores,
        "allocatedVirtualCores": usage.allocated.vcores,
        "pendingVirtualCores": usage.pending.vcores,
        "containersAllocated": usage.allocated_containers,
        "containersReserved": usage.reserved_containers,
        "containersPending": usage.pending_containers,
        "totalMB": total.memory_mb,
        "utilizedMB": utilized_mb,
        "totalVirtualCores": total.vcores,
        "utilizedVirtualCores": utilized_cores,
        "utilizedMBPercent": percent(utilized_mb, total.memory_mb) as u64,
        "utilizedVirtualCoresPercent": percent(utilized_cores, total.vcores) as u64,
        "totalUsedResourcesAcrossPartition": resource(usage.allocated),
        "totalClusterResourcesAcrossPartition": resource(total),
        "totalReservedResourcesAcrossPartition": resource(usage.reserved),
        "totalAllocatedContainersAcrossPartition": usage.allocated_containers,
        "crossPartitionMetricsAvailable": true,
        // Events are handled in the calls that bring them.
        "rmEventQueueSize": 0,
        "schedulerEventQueueSize": 0,
    })
}

fn node_metrics(cluster: &Cluster) -> Value {
    let counts = NodeCounts::from_iter(cluster.nodes().map(|(node, _)| node.state));
    let by_state = [
        ("lostNodes", counts.lost),
        ("unhealthyNodes", counts.unhealthy),
        ("decommissioningNodes", counts.decommissioning),
        ("decommissionedNodes", counts.decommissioned),
        ("rebootedNodes", counts.rebooted),
        ("activeNodes", counts.running),
        ("shutdownNodes", counts.shut_down),
    ];
    let total = ("totalNodes", by_state.iter().map(|(_, count)| count).sum());
    by_state.into_iter().chain([total]).collect()
}

pub async fn statistics(State(shell): Manager, Query(query): Query<Parameters>) -> Reply {
    const ANY_TYPE: &str = "*";
    let mut states = applications::states(&query)?;
    if states.is_empty() {
        states = ApplicationState::ALL.to_vec();
    }
    let mut types = Vec::from_iter(query.list("applicationTypes").iter().map(|kind| kind.to_lowercase()));
    match types.len() {
        0 => types.push(ANY_TYPE.to_owned()),
        1 => {}
        _ => return Err(super::RestError::BadRequest("give at most one of applicationTypes".to_owned())),
    }
    let wanted = &types[0];
    let found = shell.with(|cluster| {
        let matching =
            cluster.census().filter(|(kind, _)| wanted == ANY_TYPE || kind.eq_ignore_ascii_case(wanted));
        Vec::from_iter(matching.map(|(_, state)| state))
    });
    let item = |state: &ApplicationState| json!({"state": state.name(), "type": wanted, "count": found.iter().filter(|other| *other == state).count()});
    let asked = ApplicationState::ALL.iter().filter(|state| states.contains(state));
    Ok(Json(json!({"appStatInfo": listing("statItem", asked.map(item))})))
}
