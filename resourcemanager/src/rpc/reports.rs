//! The calls that look at applications and nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_common::ipc::Call;
use heddle_yarn::tokens::MasterClaim;
use heddle_yarn::{
    ApplicationFilter, ApplicationReport, ApplicationState, AttemptReport, NodeCounts, NodeState,
};
use heddle_yarn::{each, proto, repeated, required};

use super::{LONG_POLL, Reply};
use crate::cluster::{Cluster, Topic};
use crate::shell::Shell;

/// How often a long poll looks at why its application waits. Any grant in the cluster may change the
/// reason, so grants wake nobody for it.
const REASON_INTERVAL: Duration = Duration::from_millis(250);

/// The report with what only the shell knows.
pub(super) fn completed(shell: &Shell, mut report: ApplicationReport) -> proto::ApplicationReport {
    if report.state.is_final() {
        report.tracking_url.get_or_insert_with(|| shell.fixed.page_url(report.id));
    }
    ApplicationReport { proxy_url: Some(shell.fixed.proxy_url(report.id)), ..report }.into()
}

fn completed_attempt(shell: &Shell, report: AttemptReport) -> proto::ApplicationAttemptReport {
    AttemptReport { proxy_url: Some(shell.fixed.proxy_url(report.id.application)), ..report }.into()
}

pub async fn application(
    shell: Arc<Shell>,
    call: Call,
    request: proto::GetApplicationReportRequest,
) -> Reply<proto::GetApplicationReportResponse> {
    let id = required(request.application_id, "application id")?;
    let mut report = shell.with(|cluster| cluster.report(id))?;
    if report.is_unmanaged && !report.state.is_final() && report.user == call.caller.user {
        report.master_token =
            report.attempt.map(|attempt| MasterClaim { attempt }.sign(&shell.fixed.keys.master));
    }
    Ok(proto::GetApplicationReportResponse { application_report: Some(completed(&shell, report)) })
}

pub async fn await_change(
    shell: Arc<Shell>,
    call: Call,
    request: proto::AwaitChangeRequest,
) -> Reply<proto::GetApplicationReportResponse> {
    let id = required(request.application_id, "application id")?;
    let known: ApplicationState = required(request.known_state, "known state")?;
    let known_reason = request.known_waiting.as_deref();
    let patience = if known_reason.is_some() { REASON_INTERVAL } else { LONG_POLL };
    let started = Instant::now();
    let has_changed = |cluster: &Cluster| {
        // A running application's asks come and go with every grant, so its caller is made to pause.
        let may_look = known != ApplicationState::Running || started.elapsed() >= REASON_INTERVAL;
        let differs = |reason| !is_same_kind(reason, &cluster.why_waiting(id).unwrap_or_default());
        (cluster.state(id) != Ok(known) || may_look && known_reason.is_some_and(differs)).then_some(())
    };
    while shell.wait_for(Topic::Application(id), patience, has_changed).await.is_none()
        && started.elapsed() < LONG_POLL
    {}
    application(shell, call, proto::GetApplicationReportRequest { application_id: request.application_id })
        .await
}

/// Whether two reasons differ in their numbers at most.
fn is_same_kind(one: &str, other: &str) -> bool {
    let is_wording = |byte: &u8| !byte.is_ascii_digit();
    one.bytes().filter(is_wording).eq(other.bytes().filter(is_wording))
}

pub async fn applications(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetApplicationsRequest,
) -> Reply<proto::GetApplicationsResponse> {
    let filter = ApplicationFilter::try_from(request)?;
    let reports = shell.with(|cluster| Vec::from_iter(cluster.list(&filter)));
    let applications = reports.into_iter().map(|report| completed(&shell, report)).collect();
    Ok(proto::GetApplicationsResponse { applications })
}

pub async fn attempt(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetApplicationAttemptReportRequest,
) -> Reply<proto::GetApplicationAttemptReportResponse> {
    let id = required(request.application_attempt_id, "attempt id")?;
    let report = completed_attempt(&shell, shell.with(|cluster| cluster.attempt_report(id))?);
    Ok(proto::GetApplicationAttemptReportResponse { application_attempt_report: Some(report) })
}

pub async fn attempts(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetApplicationAttemptsRequest,
) -> Reply<proto::GetApplicationAttemptsResponse> {
    let id = required(request.application_id, "application id")?;
    let reports = shell.with(|cluster| cluster.attempt_reports(id))?;
    let application_attempts = reports.into_iter().map(|report| completed_attempt(&shell, report)).collect();
    Ok(proto::GetApplicationAttemptsResponse { application_attempts })
}

pub async fn container(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetContainerReportRequest,
) -> Reply<proto::GetContainerReportResponse> {
    let id = required(request.container_id, "container id")?;
    let report = shell.with(|cluster| cluster.container_report(id))?;
    Ok(proto::GetContainerReportResponse { container_report: Some(report.into()) })
}

pub async fn containers(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetContainersRequest,
) -> Reply<proto::GetContainersResponse> {
    let id = required(request.application_attempt_id, "attempt id")?;
    Ok(proto::GetContainersResponse {
        containers: repeated(shell.with(|cluster| cluster.container_reports(id))?),
    })
}

pub async fn nodes(
    shell: Arc<Shell>,
    _: Call,
    request: proto::GetClusterNodesRequest,
) -> Reply<proto::GetClusterNodesResponse> {
    let states: Vec<NodeState> = each(request.node_states)?;
    Ok(proto::GetClusterNodesResponse {
        node_reports: repeated(shell.with(|cluster| cluster.node_reports(&states))),
    })
}

pub async fn metrics(
    shell: Arc<Shell>,
    _: Call,
    _: proto::GetClusterMetricsRequest,
) -> Reply<proto::GetClusterMetricsResponse> {
    let counts: NodeCounts = shell.with(|cluster| cluster.nodes().map(|(node, _)| node.state).collect());
    Ok(proto::GetClusterMetricsResponse { cluster_metrics: Some(counts.into()) })
}

#[test]
fn numbers_alone_make_no_new_reason() {
    assert!(is_same_kind("queue root.a holds 896 MB", "queue root.a holds 1024 MB"));
    assert!(!is_same_kind("queue root.a holds 896 MB", "user ann holds 896 MB"));
}
