//! `GET /ws/v1/cluster/apps[/ID]`, with the fields and errors of Hadoop's REST API.

use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use heddle_common::clock;
use heddle_yarn::{ApplicationFilter, ApplicationReport, ApplicationState, FinalStatus};
use serde_json::{Value, json};

use crate::shell::Shell;

pub fn router(shell: Arc<Shell>) -> Router {
    Router::new()
        .route("/ws/v1/cluster/apps", get(list))
        .route("/ws/v1/cluster/apps/", get(list))
        .route("/ws/v1/cluster/apps/{id}", get(one))
        .with_state(shell)
}

enum RestError {
    BadRequest(String),
    NotFound(String),
}

impl IntoResponse for RestError {
    fn into_response(self) -> Response {
        let (status, exception, message) = match self {
            Self::BadRequest(message) => (StatusCode::BAD_REQUEST, "BadRequestException", message),
            Self::NotFound(message) => (StatusCode::NOT_FOUND, "NotFoundException", message),
        };
        let class = format!("org.apache.hadoop.yarn.webapp.{exception}");
        let body =
            json!({"RemoteException": {"exception": exception, "message": message, "javaClassName": class}});
        (status, Json(body)).into_response()
    }
}

async fn one(State(shell): State<Arc<Shell>>, Path(text): Path<String>) -> Result<Json<Value>, RestError> {
    let id = text.parse().map_err(|_| RestError::BadRequest(format!("Invalid ApplicationId: {text}")))?;
    let report = shell.with(|cluster| cluster.report(id));
    let report = report.map_err(|_| RestError::NotFound(format!("app with id: {text} not found")))?;
    Ok(Json(json!({"app": describe(&report)})))
}

async fn list(
    State(shell): State<Arc<Shell>>,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<Json<Value>, RestError> {
    let query = Parameters(query);
    let final_statuses = query.named(&["finalStatus"], FinalStatus::named, FinalStatus::ALL)?;
    let limit = query.number("limit", 1)?.unwrap_or(u64::MAX);
    let filter = ApplicationFilter {
        states: query.named(&["state", "states"], ApplicationState::named, ApplicationState::ALL)?,
        types: query.list("applicationTypes"),
        users: query.list("user"),
        queues: query.list("queue"),
        tags: query.list("applicationTags"),
        name: query.all("name").next().map(str::to_owned),
        start_ms: query.period("startedTime")?,
        finish_ms: query.period("finishedTime")?,
        ..ApplicationFilter::default()
    };
    let mut reports = shell.with(|cluster| cluster.list(&filter));
    reports.retain(|report| final_statuses.is_empty() || final_statuses.contains(&report.final_status));
    let apps = Vec::from_iter(reports.iter().take(limit as usize).map(describe));
    Ok(Json(if apps.is_empty() { json!({"apps": {}}) } else { json!({"apps": {"app": apps}}) }))
}

struct Parameters(Vec<(String, String)>);

impl Parameters {
    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    /// A parameter may be repeated, and each value may hold several items between commas.
    fn list(&self, name: &str) -> Vec<String> {
        let items = self.all(name).flat_map(|value| value.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    fn named<T: ToString>(
        &self,
        names: &[&str],
        parse: fn(&str) -> Option<T>,
        valid: &[T],
    ) -> Result<Vec<T>, RestError> {
        let invalid = |item: &str| {
            let valid = Vec::from_iter(valid.iter().map(T::to_string)).join(", ");
            RestError::BadRequest(format!(
                "Invalid application-state {item} specified. It should be one of [{valid}]"
            ))
        };
        names
            .iter()
            .flat_map(|name| self.list(name))
            .map(|item| parse(&item).ok_or_else(|| invalid(&item)))
            .collect()
    }

    fn number(&self, name: &str, least: u64) -> Result<Option<u64>, RestError> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|&number| number >= least);
            number.ok_or_else(|| {
                RestError::BadRequest(format!("{name} is {text}, but must be a number from {least} up"))
            })
        };
        self.all(name).next().map(parse).transpose()
    }

    fn period(&self, name: &str) -> Result<RangeInclusive<u64>, RestError> {
        let begin = self.number(&format!("{name}Begin"), 0)?.unwrap_or(0);
        let end = self.number(&format!("{name}End"), 0)?.unwrap_or(u64::MAX);
        if begin > end {
            return Err(RestError::BadRequest(format!("{name}End must be greater than {name}Begin")));
        }
        Ok(begin..=end)
    }
}

fn describe(report: &ApplicationReport) -> Value {
    let (usage, has_ended) = (report.usage, report.state.is_final());
    // Hadoop gives -1 for what an ended application holds.
    let held = |amount: u64| if has_ended { -1 } else { amount as i64 };
    let tracking_ui = match &report.tracking_url {
        None => "UNASSIGNED",
        Some(_) if has_ended => "History",
        Some(_) => "ApplicationMaster",
    };
    let mut app = json!({
        "id": report.id.to_string(),
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": report.state.name(),
        "finalStatus": report.final_status.name(),
        "progress": report.progress * 100.0,
        "trackingUI": tracking_ui,
        "diagnostics": report.diagnostics,
        "clusterId": report.id.cluster_timestamp,
        "applicationType": report.application_type,
        "applicationTags": report.tags.join(","),
        "priority": report.priority,
        "startedTime": report.start_ms,
        "launchTime": report.launch_ms,
        "finishedTime": report.finish_ms,
        "elapsedTime": if has_ended { report.finish_ms } else { clock::now_ms() }.saturating_sub(report.start_ms),
        "allocatedMB": held(usage.held.memory_mb),
        "allocatedVCores": held(usage.held.vcores),
        "reservedMB": held(0),
        "reservedVCores": held(0),
        "runningContainers": held(usage.containers.into()),
        "memorySeconds": usage.memory_mb_seconds,
        "vcoreSeconds": usage.vcore_seconds,
        "queueUsagePercentage": usage.queue_percent,
        "clusterUsagePercentage": usage.cluster_percent,
        "resourceSecondsMap": {"entry": [
            {"key": "memory-mb", "value": usage.memory_mb_seconds},
            {"key": "vcores", "value": usage.vcore_seconds},
        ]},
        "timeouts": {"timeout": [{"type": "LIFETIME", "expiryTime": "UNLIMITED", "remainingTimeInSeconds": -1}]},
        "logAggregationStatus": "DISABLED",
        "unmanagedApplication": false,
        "amNodeLabelExpression": "",
    });
    // Nothing is ever preempted, but monitoring tools read these.
    for field in [
        "preemptedResourceMB",
        "preemptedResourceVCores",
        "numNonAMContainerPreempted",
        "numAMContainerPreempted",
        "preemptedMemorySeconds",
        "preemptedVcoreSeconds",
    ] {
        app[field] = 0.into();
    }
    if let Some(url) = &report.tracking_url {
        app["trackingUrl"] = url.as_str().into();
    }
    if let Some(master) = &report.master {
        app["amRPCAddress"] = master.to_string().into();
    }
    app
}
