//! The port of submitters, and their calls that change something.

use std::sync::Arc;

use heddle_common::ids::AttemptId;
use heddle_common::ipc::{Call, Router};
use heddle_yarn::protocol::client::*;
use heddle_yarn::{proto, required};

use super::{Reply, queues, reports};
use crate::shell::Shell;

pub fn router(shell: Arc<Shell>) -> Router<Arc<Shell>> {
    Router::new(shell)
        .route(&NEW_APPLICATION, new_application)
        .route(&SUBMIT, submit)
        .route(&KILL, kill)
        .route(&FAIL_ATTEMPT, fail_attempt)
        .route(&MOVE, move_to_queue)
        .route(&SET_PRIORITY, set_priority)
        .route(&SET_EXPIRY, set_expiry)
        .route(&REPORT, reports::application)
        .route(&AWAIT_CHANGE, reports::await_change)
        .route(&LIST, reports::applications)
        .route(&ATTEMPT, reports::attempt)
        .route(&ATTEMPTS, reports::attempts)
        .route(&CONTAINER, reports::container)
        .route(&CONTAINERS, reports::containers)
        .route(&NODES, reports::nodes)
        .route(&METRICS, reports::metrics)
        .route(&QUEUE, queues::info)
        .route(&QUEUE_ACCESS, queues::access)
}

async fn new_application(
    shell: Arc<Shell>,
    _: Call,
    _: proto::GetNewApplicationRequest,
) -> Reply<proto::GetNewApplicationResponse> {
    let (id, maximum) = shell.with(|cluster| cluster.new_application());
    Ok(proto::GetNewApplicationResponse {
        application_id: Some(id.into()),
        maximum_capability: Some(maximum.into()),
    })
}

async fn submit(
    shell: Arc<Shell>,
    call: Call,
    request: proto::SubmitApplicationRequest,
) -> Reply<proto::SubmitApplicationResponse> {
    shell.submit(&call.caller, required(request.application_submission_context, "submission")?).await?;
    Ok(proto::SubmitApplicationResponse {})
}

async fn kill(
    shell: Arc<Shell>,
    call: Call,
    request: proto::KillApplicationRequest,
) -> Reply<proto::KillApplicationResponse> {
    shell
        .kill(&call.caller, required(request.application_id, "application id")?, request.diagnostics())
        .await?;
    Ok(proto::KillApplicationResponse { is_kill_completed: Some(true) })
}

async fn fail_attempt(
    shell: Arc<Shell>,
    call: Call,
    request: proto::FailApplicationAttemptRequest,
) -> Reply<proto::FailApplicationAttemptResponse> {
    let id: AttemptId = required(request.application_attempt_id, "attempt id")?;
    shell.change(&call.caller, id.application, |cluster, actor| cluster.fail_attempt(id, actor)).await?;
    Ok(proto::FailApplicationAttemptResponse {})
}

async fn move_to_queue(
    shell: Arc<Shell>,
    call: Call,
    request: proto::MoveApplicationAcrossQueuesRequest,
) -> Reply<proto::MoveApplicationAcrossQueuesResponse> {
    let (id, queue) = (request.application_id.try_into()?, &request.target_queue);
    shell.change(&call.caller, id, |cluster, actor| cluster.move_to_queue(id, queue, actor)).await?;
    Ok(proto::MoveApplicationAcrossQueuesResponse {})
}

async fn set_priority(
    shell: Arc<Shell>,
    call: Call,
    request: proto::UpdateApplicationPriorityRequest,
) -> Reply<proto::UpdateApplicationPriorityResponse> {
    let (id, wanted) = (request.application_id.try_into()?, request.application_priority.priority());
    let priority =
        shell.change(&call.caller, id, |cluster, actor| cluster.set_priority(id, wanted, actor)).await?;
    Ok(proto::UpdateApplicationPriorityResponse { application_priority: Some(priority.into()) })
}

async fn set_expiry(
    shell: Arc<Shell>,
    call: Call,
    mut request: proto::UpdateApplicationTimeoutsRequest,
) -> Reply<proto::UpdateApplicationTimeoutsResponse> {
    let id = request.application_id.try_into()?;
    let wanted = required(request.application_timeouts.pop(), "expiry time")?;
    let expiry =
        shell.change(&call.caller, id, |cluster, actor| cluster.set_expiry(id, wanted, actor)).await?;
    Ok(proto::UpdateApplicationTimeoutsResponse { application_timeouts: vec![expiry.into()] })
}
