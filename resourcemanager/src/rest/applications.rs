//! Applications, their attempts and their containers.

use axum::Json;
use axum::extract::{Path, Query, State};
use heddle_common::clock;
use heddle_common::http::Parameters;
use heddle_common::ids::{AttemptId, ContainerId};
use heddle_yarn::{ApplicationFilter, ApplicationReport, ApplicationState, ContainerReport, FinalStatus};
use serde_json::{Value, json};

use super::{Manager, Reply, RestError, application_id, float, listing, merged, parsed};
use crate::cluster::{Dossier, PastAttempt};
use crate::shell::Fixed;

pub async fn one(State(shell): Manager, Path(id): Path<String>) -> Reply {
    let id = application_id(&id)?;
    Ok(Json(json!({"app": describe(&shell.fixed, &shell.with(|cluster| cluster.dossier(id))?)})))
}

pub async fn list(State(shell): Manager, Query(query): Query<Parameters>) -> Reply {
    let statuses = query.named(&["finalStatus"], "final status", FinalStatus::named, FinalStatus::ALL)?;
    let limit = query.number("limit", 1)?.unwrap_or(u64::MAX);
    let filter = ApplicationFilter {
        states: states(&query)?,
        types: query.list("applicationTypes"),
        users: query.list("user"),
        queues: query.list("queue"),
        tags: query.list("applicationTags"),
        name: query.all("name").next().map(str::to_owned),
        start_ms: query.period("startedTime")?,
        finish_ms: query.period("finishedTime")?,
        ..ApplicationFilter::default()
    };
    let is_wanted =
        |dossier: &Dossier| statuses.is_empty() || statuses.contains(&dossier.report.final_status);
    let found = shell
        .with(|cluster| Vec::from_iter(cluster.dossiers(&filter).filter(is_wanted).take(limit as usize)));
    let deselected = query.list("deSelects");
    let describe = |dossier| {
        let mut app = describe(&shell.fixed, dossier);
        app.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|name, _| !deselected.contains(name)));
        app
    };
    Ok(Json(Value::from_iter([("apps", listing("app", found.iter().map(describe)))])))
}

pub fn states(query: &Parameters) -> Result<Vec<ApplicationState>, RestError> {
    query.named(&["state", "states"], "application-state", ApplicationState::named, ApplicationState::ALL)
}

fn describe(fixed: &Fixed, dossier: &Dossier) -> Value {
    let (report, attempt) = (&dossier.report, dossier.last_attempt());
    let has_ended = report.state.is_final();
    let tracking_ui = match report.state {
        ApplicationState::Running => "ApplicationMaster",
        _ if has_ended => "History",
        _ => "UNASSIGNED",
    };
    let site = attempt.site.as_ref();
    let identity = json!({
        "id": report.id.to_string(),
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": report.state.name(),
        "finalStatus": report.final_status.name(),
        "progress": float(f64::from(report.progress * 100.0)),
        "trackingUI": tracking_ui,
        "trackingUrl": (tracking_ui != "UNASSIGNED").then(|| fixed.proxy_url(report.id)),
        "diagnostics": report.diagnostics,
        "clusterId": report.id.cluster_timestamp,
        "applicationType": report.application_type,
        "applicationTags": report.tags.join(","),
        "priority": report.priority,
        "startedTime": report.start_ms,
        "launchTime": report.launch_ms,
        "finishedTime": report.finish_ms,
        "elapsedTime": if has_ended { report.finish_ms } else { clock::now_ms() }.saturating_sub(report.start_ms),
        "amContainerLogs": log_url(attempt, &report.user),
        "amHostHttpAddress": site.map(|site| site.http_address()),
        "amRPCAddress": report.master.as_ref().map(ToString::to_string),
        "masterNodeId": site.map(|site| site.id.to_string()),
        "logAggregationStatus": report.log_status.map(|status| status.name()),
        "unmanagedApplication": report.is_unmanaged,
        "amNodeLabelExpression": (!report.is_unmanaged).then_some(""),
        "timeouts": {"timeout": [timeout(report)]},
    });
    merged([identity, usage(dossier)])
}

fn usage(Dossier { report, preempted, .. }: &Dossier) -> Value {
    let usage = report.usage;
    // Hadoop gives -1 for what an ended application holds.
    let held = |amount: u64| if report.state.is_final() { -1 } else { amount as i64 };
    let by_name = |memory: u64, vcores: u64| json!({"entry": [{"key": "memory-mb", "value": memory}, {"key": "vcores", "value": vcores}]});
    json!({
        "allocatedMB": held(usage.held.memory_mb),
        "allocatedVCores": held(usage.held.vcores),
        "reservedMB": held(usage.reserved.memory_mb),
        "reservedVCores": held(usage.reserved.vcores),
        "runningContainers": held(usage.containers.into()),
        "memorySeconds": usage.memory_mb_seconds,
        "vcoreSeconds": usage.vcore_seconds,
        "queueUsagePercentage": float(usage.queue_percent.into()),
        "clusterUsagePercentage": float(usage.cluster_percent.into()),
        "resourceSecondsMap": by_name(usage.memory_mb_seconds, usage.vcore_seconds),
        "preemptedResourceMB": preempted.resource.memory_mb,
        "preemptedResourceVCores": preempted.resource.vcores,
        "numNonAMContainerPreempted": preempted.tasks,
        "numAMContainerPreempted": preempted.masters,
        "preemptedMemorySeconds": usage.preempted_memory_mb_seconds,
        "preemptedVcoreSeconds": usage.preempted_vcore_seconds,
        "preemptedResourceSecondsMap": (preempted.tasks + preempted.masters > 0)
            .then(|| by_name(usage.preempted_memory_mb_seconds, usage.preempted_vcore_seconds)),
    })
}

pub fn timeout(report: &ApplicationReport) -> Value {
    let (expiry, remaining_s) = report.lifetime.shown();
    json!({"type": "LIFETIME", "expiryTime": expiry, "remainingTimeInSeconds": remaining_s})
}

pub fn log_url(attempt: &PastAttempt, user: &str) -> Option<String> {
    Some(attempt.site.as_ref()?.log_url(attempt.report.master_container?, user))
}

pub async fn attempts(State(shell): Manager, Path(id): Path<String>) -> Reply {
    let id = application_id(&id)?;
    let dossier = shell.with(|cluster| cluster.dossier(id))?;
    let describe = |attempt: &PastAttempt| {
        let (report, site) = (&attempt.report, attempt.site.as_ref());
        json!({
            "id": report.id.attempt,
            "startTime": report.start_ms,
            "finishedTime": report.finish_ms,
            "containerId": report.master_container.map(|id| id.to_string()).unwrap_or_default(),
            "nodeHttpAddress": site.map(|site| site.http_address()).unwrap_or_default(),
            "nodeId": site.map(|site| site.id.to_string()).unwrap_or_default(),
            "logsLink": log_url(attempt, &dossier.report.user).unwrap_or_default(),
            "appAttemptId": report.id.to_string(),
            "appAttemptState": report.state.name(),
        })
    };
    Ok(Json(json!({"appAttempts": listing("appAttempt", dossier.attempts.iter().map(describe))})))
}

pub async fn containers(State(shell): Manager, Path((id, attempt)): Path<(String, String)>) -> Reply {
    let attempt = attempt_id(&id, &attempt)?;
    let reports = shell.with(|cluster| cluster.container_reports(attempt))?;
    Ok(Json(listing("container", reports.iter().map(describe_container))))
}

pub async fn container(
    State(shell): Manager,
    Path((id, attempt, text)): Path<(String, String, String)>,
) -> Reply {
    let container: ContainerId = parsed(&text, "ContainerId")?;
    if container.attempt != attempt_id(&id, &attempt)? {
        return Err(RestError::NotFound(format!("{container} does not belong to {attempt}")));
    }
    Ok(Json(describe_container(&shell.with(|cluster| cluster.container_report(container))?)))
}

fn attempt_id(application: &str, text: &str) -> Result<AttemptId, RestError> {
    let attempt: AttemptId = parsed(text, "AppAttemptId")?;
    if attempt.application != application_id(application)? {
        return Err(RestError::NotFound(format!("{attempt} does not belong to {application}")));
    }
    Ok(attempt)
}

fn describe_container(report: &ContainerReport) -> Value {
    json!({
        "containerId": report.id.to_string(),
        "allocatedMB": report.resource.memory_mb,
        "allocatedVCores": report.resource.vcores,
        "assignedNodeId": report.node.to_string(),
        "priority": report.priority,
        "startedTime": report.start_ms,
        "finishedTime": 0,
        "elapsedTime": clock::now_ms().saturating_sub(report.start_ms),
        "logUrl": report.log_url,
        "containerExitStatus": 0,
        "containerState": "RUNNING",
        "nodeHttpAddress": report.node_url(),
        "nodeId": report.node.to_string(),
    })
}
