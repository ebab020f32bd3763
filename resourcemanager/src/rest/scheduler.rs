//! The tree of queues, in the form of whichever scheduler runs.

use axum::Json;
use axum::extract::State;
use heddle_scheduler::{CapacityMode, Kind, QueueReport, UserReport};
use heddle_yarn::{ClusterSize, Resource};
use serde_json::{Value, json};

use super::{Manager, Reply, float, listing, merged, minus, resource};
use crate::cluster::Refusal;
use crate::rpc::queues::state_of;

pub async fn describe(State(shell): Manager) -> Reply {
    let (kind, root, size, least) = shell.with(|cluster| {
        let scheduler = cluster.scheduler();
        (scheduler.kind(), scheduler.queue_report("root"), scheduler.size(), scheduler.minimum_allocation())
    });
    let root = root.map_err(Refusal::from)?;
    let info = match kind {
        Kind::Capacity => merged([json!({"type": "capacityScheduler"}), any_capacity_queue(&root, 1.0)]),
        Kind::Fair => json!({"type": "fairScheduler", "rootQueue": fair_queue(&root, size.total)}),
        Kind::Fifo => fifo(&root, size, least),
    };
    Ok(Json(json!({"scheduler": {"schedulerInfo": info}})))
}

fn percentage(fraction: f64) -> Value {
    float(100.0 * fraction)
}

/// Hadoop's limits are 32-bit numbers, of which the largest means none.
fn limit(most: Option<usize>) -> i32 {
    most.and_then(|most| most.try_into().ok()).unwrap_or(i32::MAX)
}

/// What the root shares with the queues below it. `weights` is the sum over the queue and its siblings.
fn any_capacity_queue(queue: &QueueReport, weights: f64) -> Value {
    let is_weighted = queue.mode == CapacityMode::Weight;
    let weighted = queue.children.iter().filter(|child| child.mode == CapacityMode::Weight);
    let children_weights = weighted.map(|child| child.weight).sum();
    let children = queue.children.iter().map(|child| capacity_queue(child, children_weights));
    let shares = json!({
        "capacity": percentage(queue.capacity),
        "usedCapacity": percentage(queue.used_capacity),
        "maxCapacity": percentage(queue.maximum_capacity),
        "weight": float(if is_weighted { queue.weight } else { -1.0 }),
        "normalizedWeight": float(if is_weighted { queue.weight / weights } else { 0.0 }),
    });
    let partition = json!({
        "partitionName": "",
        "maxAMLimitPercentage": percentage(if queue.is_leaf { queue.master_share } else { 0.0 }),
        "effectiveMinResource": resource(queue.minimum),
        "effectiveMaxResource": resource(queue.maximum),
    });
    let acl = |kind, list| json!({"accessType": kind, "accessControlList": list});
    let rest = json!({
        "queueName": queue.name,
        "queuePath": queue.path,
        "maxParallelApps": limit(queue.max_running_applications),
        "isAbsoluteResource": queue.mode == CapacityMode::Absolute,
        "queues": (!queue.is_leaf).then(|| listing("queue", children)),
        "capacities": {"queueCapacitiesByPartition": [merged([shares.clone(), absolute_shares(queue), partition])]},
        "maximumAllocation": resource(queue.maximum_allocation),
        "queueAcls": {"queueAcl": [acl("ADMINISTER_QUEUE", &queue.administer_acl), acl("SUBMIT_APP", &queue.submit_acl)]},
        "queuePriority": queue.priority,
        "orderingPolicyInfo": queue.ordering,
        "mode": format!("{:?}", queue.mode).to_lowercase(),
        "queueType": if queue.is_leaf { "leaf" } else { "parent" },
        "creationMethod": if queue.is_dynamic { "dynamicFlexible" } else { "static" },
        "autoCreationEligibility": if queue.makes_children { "flexible" } else { "off" },
    });
    merged([shares, rest])
}

fn absolute_shares(queue: &QueueReport) -> Value {
    json!({
        "absoluteCapacity": percentage(queue.absolute_capacity),
        "absoluteMaxCapacity": percentage(queue.absolute_maximum_capacity),
        "absoluteUsedCapacity": percentage(queue.absolute_used_capacity),
    })
}

fn capacity_queue(queue: &QueueReport, weights: f64) -> Value {
    let usage = queue.usage;
    let of_leaf = |amount| queue.is_leaf.then(|| resource(amount));
    let partition = merged([json!({
        "partitionName": "",
        "used": resource(usage.allocated),
        "reserved": resource(usage.reserved),
        "pending": resource(usage.pending),
        "amUsed": of_leaf(queue.masters_used),
        "amLimit": of_leaf(queue.masters_limit),
        "userAmLimit": of_leaf(queue.user_masters_limit),
    })]);
    let own = json!({
        "numApplications": queue.active_applications + queue.pending_applications,
        "state": state_of(queue).name(),
        "resourcesUsed": resource(usage.allocated),
        "hideReservationQueues": false,
        "nodeLabels": ["*"],
        "allocatedContainers": usage.allocated_containers,
        "reservedContainers": usage.reserved_containers,
        "pendingContainers": usage.pending_containers,
        "resources": {"resourceUsagesByPartition": [partition]},
        "minEffectiveCapacity": resource(queue.minimum),
        "maxEffectiveCapacity": resource(queue.maximum),
        "autoCreateChildQueueEnabled": queue.makes_children,
    });
    let leaf = queue.is_leaf.then(|| capacity_leaf(queue));
    merged([any_capacity_queue(queue, weights), absolute_shares(queue), own].into_iter().chain(leaf))
}

fn capacity_leaf(queue: &QueueReport) -> Value {
    let seconds = |lifetime_s: Option<u64>| lifetime_s.map_or(-1, |seconds| seconds as i64);
    let user = |user: &UserReport| {
        json!({
            "username": user.name,
            "resourcesUsed": resource(user.used),
            "numPendingApplications": user.pending_applications,
            "numActiveApplications": user.active_applications,
            "AMResourceUsed": resource(user.masters_used),
            "userResourceLimit": resource(user.limit),
            "userWeight": float(user.weight),
            "isActive": user.is_active,
        })
    };
    json!({
        "type": "capacitySchedulerLeafQueueInfo",
        "numActiveApplications": queue.active_applications,
        "numPendingApplications": queue.pending_applications,
        "numContainers": queue.usage.allocated_containers,
        "maxApplications": limit(queue.max_applications),
        "maxApplicationsPerUser": limit(queue.max_applications_per_user),
        "userLimit": float(queue.minimum_user_limit_percent),
        "users": listing("user", queue.users.iter().map(user)),
        "userLimitFactor": float(queue.user_limit_factor),
        "configuredMaxAMResourceLimit": float(queue.master_share),
        "AMResourceLimit": resource(queue.masters_limit),
        "usedAMResource": resource(queue.masters_used),
        "userAMResourceLimit": resource(queue.user_masters_limit),
        "preemptionDisabled": !queue.is_preemptable,
        "intraQueuePreemptionDisabled": true,
        "defaultPriority": queue.default_priority,
        "isAutoCreatedLeafQueue": queue.is_dynamic,
        "maxApplicationLifetime": seconds(queue.maximum_lifetime_s),
        "defaultApplicationLifetime": seconds(queue.default_lifetime_s),
    })
}

fn fair_queue(queue: &QueueReport, total: Resource) -> Value {
    let usage = queue.usage;
    let mut demand = usage.allocated;
    demand += usage.pending;
    let children = queue.children.iter().map(|child| fair_queue(child, total));
    merged([json!({
        "type": queue.is_leaf.then_some("fairSchedulerLeafQueueInfo"),
        "maxApps": limit(queue.max_running_applications),
        "minResources": resource(queue.minimum),
        "maxResources": resource(queue.maximum),
        "usedResources": resource(usage.allocated),
        "amUsedResources": resource(queue.masters_used),
        "amMaxResources": resource(queue.masters_limit),
        "demandResources": resource(demand),
        "steadyFairResources": resource(queue.steady_fair_share),
        "fairResources": resource(queue.fair_share),
        "clusterResources": resource(total),
        "reservedResources": resource(usage.reserved),
        "maxContainerAllocation": resource(queue.maximum_allocation),
        "pendingContainers": usage.pending_containers,
        "allocatedContainers": usage.allocated_containers,
        "reservedContainers": usage.reserved_containers,
        "queueName": queue.path,
        "schedulingPolicy": queue.ordering,
        "preemptable": queue.is_preemptable,
        "childQueues": (!queue.children.is_empty()).then(|| listing("queue", children)),
        "numPendingApps": queue.is_leaf.then_some(queue.pending_applications),
        "numActiveApps": queue.is_leaf.then_some(queue.active_applications),
    })])
}

fn fifo(root: &QueueReport, size: ClusterSize, least: Resource) -> Value {
    json!({
        "type": "fifoScheduler",
        "capacity": 1.0,
        "usedCapacity": float(root.absolute_used_capacity),
        "qstate": state_of(root).name(),
        "minQueueMemoryCapacity": least.memory_mb,
        "maxQueueMemoryCapacity": root.maximum_allocation.memory_mb,
        "numNodes": size.nodes,
        "usedNodeCapacity": root.usage.allocated.memory_mb,
        "availNodeCapacity": minus(size.total, root.usage.allocated).memory_mb,
        "totalNodeCapacity": size.total.memory_mb,
        "numContainers": root.usage.allocated_containers,
    })
}
