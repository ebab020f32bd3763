use axum::Json;
use axum::extract::{Path, Query, State};
use heddle_common::http::Parameters;
use heddle_yarn::{NodeId, NodeReport, NodeState};
use serde_json::{Value, json};

use super::{Manager, Reply, RestError, float, listing, merged, minus, parsed, percent, resource};

pub async fn list(shell: Manager, Query(query): Query<Parameters>) -> Reply {
    let states = query.named(&["state", "states"], "node state", NodeState::named, NodeState::ALL)?;
    let nodes = select(&shell, |node| states.is_empty() || states.contains(&node.state));
    Ok(Json(Value::from_iter([("nodes", listing("node", nodes))])))
}

pub async fn one(shell: Manager, Path(text): Path<String>) -> Reply {
    let id: NodeId = parsed(&text, "NodeId")?;
    let node = select(&shell, |node| node.id == id).pop();
    Ok(Json(json!({"node": node.ok_or_else(|| RestError::NotFound(format!("nodeId, {id}, is not found")))?})))
}

fn select(State(shell): &Manager, is_wanted: impl Fn(&NodeReport) -> bool) -> Vec<Value> {
    let mut nodes = shell.with(|cluster| {
        let wanted = cluster.nodes().filter(|(node, _)| is_wanted(node));
        Vec::from_iter(wanted.map(|(node, version)| (node.clone(), version.to_owned())))
    });
    nodes.sort_unstable_by(|(one, _), (other, _)| one.id.cmp(&other.id));
    nodes.iter().map(|(node, version)| describe(node, version)).collect()
}

fn describe(node: &NodeReport, version: &str) -> Value {
    let has_left = matches!(
        node.state,
        NodeState::Decommissioned | NodeState::Lost | NodeState::Rebooted | NodeState::Shutdown
    );
    let free = if has_left { Default::default() } else { minus(node.capability, node.used) };
    let [whole, containers] =
        [node.node_utilization, node.containers_utilization].map(Option::unwrap_or_default);
    merged([json!({
        "rack": node.rack,
        "state": node.state.name(),
        "id": node.id.to_string(),
        "nodeHostName": node.id.host,
        "nodeHTTPAddress": if has_left { String::new() } else { node.id.http_address(node.http_port) },
        "lastHealthUpdate": node.last_heartbeat_ms,
        "version": version,
        "healthReport": node.health_report,
        "numContainers": node.containers,
        "usedMemoryMB": node.used.memory_mb,
        "availMemoryMB": free.memory_mb,
        "usedVirtualCores": node.used.vcores,
        "availableVirtualCores": free.vcores,
        "memUtilization": float(percent(whole.physical_mb, node.capability.memory_mb)),
        "cpuUtilization": float(f64::from(whole.cores) * percent(1, node.capability.vcores)),
        // There are no opportunistic containers.
        "numRunningOpportContainers": 0,
        "usedMemoryOpportGB": 0,
        "usedVirtualCoresOpport": 0,
        "numQueuedContainers": 0,
        "allocationTags": {},
        "nodeAttributesInfo": {},
        "resourceUtilization": {
            "nodePhysicalMemoryMB": whole.physical_mb,
            "nodeVirtualMemoryMB": whole.virtual_mb,
            "nodeCPUUsage": float(whole.cores.into()),
            "aggregatedContainersPhysicalMemoryMB": containers.physical_mb,
            "aggregatedContainersVirtualMemoryMB": containers.virtual_mb,
            "containersCPUUsage": float(containers.cores.into()),
        },
        "usedResource": resource(node.used),
        "availableResource": resource(free),
        "totalResource": resource(node.capability),
    })])
}
