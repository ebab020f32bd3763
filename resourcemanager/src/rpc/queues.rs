//! The calls that look at queues.

use std::sync::Arc;

use heddle_common::ipc::Call;
use heddle_scheduler::{CapacityMode, Kind, QueueAccess, QueueReport};
use heddle_yarn::proto::{self, QueueAcl};
use heddle_yarn::{ApplicationReport, QueueInfo, QueueState};

use super::Reply;
use crate::cluster::{Cluster, Refusal};
use crate::shell::Shell;

pub async fn info(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetQueueInfoRequest,
) -> Reply<proto::GetQueueInfoResponse> {
    let depth = match (request.include_child_queues(), request.recursive()) {
        (false, _) => 0,
        (true, false) => 1,
        (true, true) => usize::MAX,
    };
    let found = shell.with(|cluster| {
        let report = cluster.scheduler().queue_report(request.queue_name())?;
        let applications =
            if request.include_applications() { applications_in(cluster, &report) } else { Vec::new() };
        Ok((cluster.scheduler().kind(), report, applications))
    });
    let (kind, report, applications) = match found {
        // Stock clients say in their own words that there is no such queue.
        Err(heddle_scheduler::Refusal::UnknownQueue { .. }) => {
            return Ok(proto::GetQueueInfoResponse::default());
        }
        found => found.map_err(Refusal::from)?,
    };
    let applications =
        applications.into_iter().map(|report| super::reports::completed(&shell, report)).collect();
    let queue_info = Some(proto::QueueInfo { applications, ..describe(kind, &report, depth).into() });
    Ok(proto::GetQueueInfoResponse { queue_info })
}

fn applications_in(cluster: &Cluster, queue: &QueueReport) -> Vec<ApplicationReport> {
    let own = queue.applications.iter().filter_map(|&id| cluster.report(id).ok());
    own.chain(queue.children.iter().flat_map(|child| applications_in(cluster, child))).collect()
}

fn describe(kind: Kind, queue: &QueueReport, depth: usize) -> QueueInfo {
    let children = queue.children.iter().filter(|_| depth > 0);
    QueueInfo {
        scheduler: format!("{kind:?}Scheduler"),
        name: if kind == Kind::Fair { &queue.path } else { &queue.name }.clone(),
        path: queue.path.clone(),
        state: state_of(queue),
        capacity: queue.capacity as f32,
        maximum_capacity: queue.maximum_capacity as f32,
        current_capacity: queue.used_capacity as f32,
        weight: if queue.mode == CapacityMode::Weight { queue.weight as f32 } else { -1.0 },
        max_running_applications: queue
            .max_running_applications
            .and_then(|it| it.try_into().ok())
            .unwrap_or(i32::MAX),
        is_preemption_disabled: (kind == Kind::Capacity).then_some(!queue.is_preemptable),
        minimum: queue.minimum,
        maximum: queue.maximum,
        reserved: queue.usage.reserved,
        steady_fair_share: queue.steady_fair_share,
        applications: Vec::new(),
        children: children.map(|child| describe(kind, child, depth - 1)).collect(),
    }
}

pub fn state_of(queue: &QueueReport) -> QueueState {
    match (queue.is_stopped, queue.active_applications + queue.pending_applications) {
        (false, _) => QueueState::Running,
        (true, 0) => QueueState::Stopped,
        (true, _) => QueueState::Draining,
    }
}

pub async fn access(
    shell: Arc<Shell>,
    call: Call,
    _: proto::GetQueueUserAclsInfoRequest,
) -> Reply<proto::GetQueueUserAclsInfoResponse> {
    let actor = shell.actor(&call.caller).await;
    let describe = |queue: QueueAccess| {
        let rights = [
            (queue.may_submit, QueueAcl::QaclSubmitApplications),
            (queue.may_administer || actor.is_admin, QueueAcl::QaclAdministerQueue),
        ];
        let user_acls = rights.into_iter().filter(|(is_held, _)| *is_held).map(|(_, right)| right.into());
        proto::QueueUserAclInfo { queue_name: Some(queue.path), user_acls: user_acls.collect() }
    };
    let queues = shell.with(|cluster| cluster.scheduler().queue_access(&actor.user));
    Ok(proto::GetQueueUserAclsInfoResponse { queue_user_acls: queues.into_iter().map(describe).collect() })
}
