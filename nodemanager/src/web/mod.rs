//! `/ws/v1/node`, with the fields and errors of Hadoop's REST API.

mod logs;

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::routing::get;
use axum::{Extension, Json, Router};
use heddle_common::http::RestError;
use heddle_common::http::json::listing;
use heddle_common::ids::ContainerId;
use heddle_common::security::Caller;
use heddle_yarn::{HADOOP_VERSION, exit_status};
use serde_json::{Value, json};

use crate::logs::local::LocalLogs;
use crate::node::{ApplicationView, ContainerView, Node};

const APPLICATION_STATES: [&str; 6] = [
    "NEW",
    "INITING",
    "RUNNING",
    "FINISHING_CONTAINERS_WAIT",
    "APPLICATION_RESOURCES_CLEANINGUP",
    "FINISHED",
];
/// Hadoop's default `yarn.nodemanager.vmem-pmem-ratio`. It is only reported.
const VIRTUAL_RATIO: f64 = 2.1;

type Reply<T = Json<Value>> = Result<T, RestError>;
type Who = Extension<Arc<Caller>>;

pub fn router(node: Arc<Node>) -> Router {
    let routes = [
        ("", get(info)),
        ("/info", get(info)),
        ("/apps", get(applications)),
        ("/apps/{id}", get(application)),
        ("/containers", get(containers)),
        ("/containers/{id}", get(container)),
        ("/containers/{id}/logs", get(logs::describe)),
        ("/containers/{id}/logs/{name}", get(logs::section)),
        ("/containerlogs/{id}/{name}", get(logs::section)),
    ];
    let routes = routes.into_iter().map(|(path, handler)| (format!("/ws/v1/node{path}"), handler)).chain([
        ("/node/containerlogs/{id}/{user}".to_owned(), get(logs::index)),
        ("/node/containerlogs/{id}/{user}/{name}".to_owned(), get(logs::contents)),
        (format!("{}/{{id}}", crate::logs::LISTING_PATH), get(logs::listing)),
    ]);
    let add = |router: Router<_>, (path, handler): (String, axum::routing::MethodRouter<_>)| {
        // Hadoop's clients begin each call with OPTIONS, to learn how to log in.
        let handler = handler.options(async || ());
        router.route(&path, handler.clone()).route(&format!("{path}/"), handler)
    };
    routes.fold(Router::new(), add).with_state(node)
}

async fn info(State(node): State<Arc<Node>>) -> Json<Value> {
    let build = format!("{HADOOP_VERSION} from Heddle {}", env!("CARGO_PKG_VERSION"));
    let health = node.health.lock();
    let finding = health.summary();
    Json(json!({"nodeInfo": {
        "id": node.id.to_string(),
        "nodeHostName": node.id.host,
        "healthReport": finding.report,
        "nodeHealthy": finding.is_healthy,
        "lastNodeUpdateTime": health.checked_ms,
        "nmStartupTime": node.started_ms,
        "totalPmemAllocatedContainersMB": node.capability.memory_mb,
        "totalVmemAllocatedContainersMB": (node.capability.memory_mb as f64 * VIRTUAL_RATIO) as u64,
        "totalVCoresAllocatedContainers": node.capability.vcores,
        "pmemCheckEnabled": node.launcher.supervisor.limits.checks_memory,
        "vmemCheckEnabled": false,
        "resourceTypes": "memory-mb (unit=Mi), vcores",
        "nodeManagerVersion": HADOOP_VERSION,
        "nodeManagerBuildVersion": build,
        "nodeManagerVersionBuiltOn": "",
        "hadoopVersion": HADOOP_VERSION,
        "hadoopBuildVersion": build,
        "hadoopVersionBuiltOn": "",
    }}))
}

async fn applications(State(node): State<Arc<Node>>, Query(query): Query<HashMap<String, String>>) -> Reply {
    let (state, user) = (query.get("state").filter(|state| !state.is_empty()), query.get("user"));
    if let Some(state) = state.filter(|state| !APPLICATION_STATES.contains(&state.as_str())) {
        let known = APPLICATION_STATES.join(", ");
        return Err(RestError::BadRequest(format!("Invalid application state {state}; use one of {known}")));
    }
    if user.is_some_and(String::is_empty) {
        return Err(RestError::BadRequest(
            "Error: You must specify a non-empty string for the user".to_owned(),
        ));
    }
    let mut all = Vec::from_iter(node.applications().iter().map(describe_application));
    all.retain(|app| {
        state.is_none_or(|state| app["state"] == **state) && user.is_none_or(|user| app["user"] == **user)
    });
    Ok(Json(json!({"apps": listing("app", all)})))
}

async fn application(State(node): State<Arc<Node>>, Path(text): Path<String>) -> Reply {
    let id = application_id(&text)?;
    let found = node.applications().into_iter().find(|application| application.id == id);
    let found = found.ok_or_else(|| RestError::NotFound(format!("app with id {text} not found")))?;
    Ok(Json(json!({"app": describe_application(&found)})))
}

async fn containers(State(node): State<Arc<Node>>, Extension(caller): Who) -> Reply {
    let all = blocking(move || Ok(describe_containers(&node, &caller, None))).await?;
    Ok(Json(json!({"containers": listing("container", all)})))
}

async fn container(State(node): State<Arc<Node>>, Extension(caller): Who, Path(text): Path<String>) -> Reply {
    let id = container_id(&text)?;
    let found = blocking(move || Ok(describe_containers(&node, &caller, Some(id)).pop())).await?;
    let found = found.ok_or_else(|| RestError::NotFound(format!("container with id, {text}, not found")))?;
    Ok(Json(json!({"container": found})))
}

fn describe_application(application: &ApplicationView) -> Value {
    let state = if application.is_ending { "FINISHING_CONTAINERS_WAIT" } else { "RUNNING" };
    let mut described = json!({"id": application.id.to_string(), "state": state, "user": application.user});
    if !application.containers.is_empty() {
        described["containerids"] =
            application.containers.iter().map(|container| container.id.to_string()).collect();
    }
    described
}

fn describe_containers(node: &Node, caller: &Caller, only: Option<ContainerId>) -> Vec<Value> {
    let mut described = Vec::new();
    for ApplicationView { id, user, containers, .. } in node.applications() {
        let logs = LocalLogs::find(&node.layout, id).filter(|_| logs::authorize(caller, &user).is_ok());
        for ContainerView { id, resource, control, .. } in containers {
            if only.is_some_and(|only| only != id) {
                continue;
            }
            let files = logs.as_ref().and_then(|logs| logs.list("", Some(id)).ok()).unwrap_or_default();
            let (state, diagnostics) = match control.stop_reason() {
                Some(reason) => ("KILLING", reason.diagnostics),
                None => (if control.has_process() { "RUNNING" } else { "LOCALIZING" }, "".into()),
            };
            described.push(json!({
                "id": id.to_string(),
                "state": state,
                "exitCode": exit_status::INVALID,
                "diagnostics": diagnostics,
                "user": user,
                "totalMemoryNeededMB": resource.memory_mb,
                "totalVCoresNeeded": resource.vcores,
                "executionType": "GUARANTEED",
                "containerLogsLink": format!("http://{}{}", node.id.http_address(node.http_port), crate::logs::link(id, &user, None)),
                "nodeId": node.id.to_string(),
                "containerLogFiles": Vec::from_iter(files.into_iter().map(|file| file.log.name)),
            }));
        }
    }
    described
}

fn application_id(text: &str) -> Reply<heddle_common::ids::ApplicationId> {
    text.parse().map_err(|_| RestError::BadRequest(format!("Invalid ApplicationId: {text}")))
}

fn container_id(text: &str) -> Reply<ContainerId> {
    text.parse().map_err(|_| RestError::BadRequest(format!("invalid container id, {text}")))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Reply<T> + Send + 'static) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| RestError::Unavailable(error.to_string()))?
}
