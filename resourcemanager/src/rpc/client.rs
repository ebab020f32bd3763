//! The calls of submitters.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::ipc::{Call, RemoteError, Router};
use heddle_common::security::Credentials;
use heddle_yarn::protocol::client::{AWAIT_CHANGE, KILL, LIST, NEW_APPLICATION, NODES, REPORT, SUBMIT};
use heddle_yarn::{ApplicationFilter, ApplicationState, ApplicationSubmission, InvalidRecord, NodeState};
use heddle_yarn::{each, proto, repeated, required};

use super::{LONG_POLL, Reply, reaches};
use crate::cluster::{Submitter, Topic};
use crate::shell::Shell;

/// How long a submission waits for the disk before the submitter is told to try again.
const STORE_PATIENCE: Duration = Duration::from_secs(45);
/// How long a kill waits for nodes to confirm. A dead node never will.
const KILL_PATIENCE: Duration = Duration::from_secs(2);

pub fn router(shell: Arc<Shell>) -> Router<Arc<Shell>> {
    Router::new(shell)
        .route(&NEW_APPLICATION, new_application)
        .route(&SUBMIT, submit)
        .route(&REPORT, report)
        .route(&AWAIT_CHANGE, await_change)
        .route(&LIST, list)
        .route(&KILL, kill)
        .route(&NODES, nodes)
}

async fn new_application(
    shell: Arc<Shell>,
    _: Call,
    _: proto::GetNewApplicationRequest,
) -> Reply<proto::GetNewApplicationResponse> {
    let (id, maximum) = shell.with(|cluster| (cluster.new_application(), cluster.maximum()));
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
    let submission: ApplicationSubmission = required(request.application_submission_context, "submission")?;
    Credentials::decode(&submission.master.tokens)
        .map_err(|error| InvalidRecord(format!("the master's tokens are malformed: {error}")))?;
    let id = submission.id;
    let submitter = Submitter { user: call.caller.user.clone(), is_owner: call.caller.is_trusted };
    shell.with(|cluster| cluster.submit(submission, submitter))?;
    if !reaches(&shell, id, STORE_PATIENCE, |state| state != ApplicationState::NewSaving).await {
        return Err(RemoteError::new(
            RemoteError::RETRIABLE,
            format!("{id} is not stored yet; submit it again"),
        ));
    }
    Ok(proto::SubmitApplicationResponse {})
}

async fn report(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetApplicationReportRequest,
) -> Reply<proto::GetApplicationReportResponse> {
    let id = required(request.application_id, "application id")?;
    let report = shell.with(|cluster| cluster.report(id))?;
    Ok(proto::GetApplicationReportResponse { application_report: Some(report.into()) })
}

async fn await_change(
    shell: Arc<Shell>,
    call: Call,
    request: proto::AwaitChangeRequest,
) -> Reply<proto::GetApplicationReportResponse> {
    let id = required(request.application_id, "application id")?;
    let known: ApplicationState = required(request.known_state, "known state")?;
    reaches(&shell, id, LONG_POLL, |state| state != known).await;
    report(shell, call, proto::GetApplicationReportRequest { application_id: request.application_id }).await
}

async fn list(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetApplicationsRequest,
) -> Reply<proto::GetApplicationsResponse> {
    let filter = ApplicationFilter::try_from(request)?;
    Ok(proto::GetApplicationsResponse { applications: repeated(shell.with(|cluster| cluster.list(&filter))) })
}

/// Waits for the processes to end too, so that the killer can tidy up after them.
async fn kill(
    shell: Arc<Shell>,
    call: Call,
    request: proto::KillApplicationRequest,
) -> Reply<proto::KillApplicationResponse> {
    let id = required(request.application_id, "application id")?;
    shell.with(|cluster| cluster.kill(id, &call.caller.user, call.caller.is_admin, request.diagnostics()))?;
    shell.wait_for(Topic::Application(id), KILL_PATIENCE, |cluster| cluster.is_gone(id).then_some(())).await;
    let is_final = shell.with(|cluster| cluster.state(id)).map_or(true, ApplicationState::is_final);
    Ok(proto::KillApplicationResponse { is_kill_completed: Some(is_final) })
}

async fn nodes(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetClusterNodesRequest,
) -> Reply<proto::GetClusterNodesResponse> {
    let states: Vec<NodeState> = each(request.node_states)?;
    let node_reports = shell.with(|cluster| {
        repeated(cluster.node_reports().filter(|node| states.is_empty() || states.contains(&node.state)))
    });
    Ok(proto::GetClusterNodesResponse { node_reports })
}
