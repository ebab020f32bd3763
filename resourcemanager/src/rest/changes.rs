//! An application's state, queue, priority and lifetime, each of which can be read and set.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::{Extension, Json};
use heddle_common::security::Caller;
use heddle_yarn::{ApplicationReport, ApplicationState};
use serde::Deserialize;
use serde_json::json;

use super::submission::Lenient;
use super::{Manager, Reply, RestError, application_id, applications, body, invalid};

type Who = Extension<Arc<Caller>>;

fn report(State(shell): &Manager, id: &str) -> Result<ApplicationReport, RestError> {
    let id = application_id(id)?;
    Ok(shell.with(|cluster| cluster.report(id))?)
}

pub async fn state(shell: Manager, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({"state": report(&shell, &id)?.state.name()})))
}

pub async fn set_state(shell: Manager, caller: Who, path: Path<String>, bytes: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Wanted {
        state: String,
        diagnostics: Option<String>,
    }
    let (wanted, report) = (body::<Wanted>(&bytes)?, report(&shell, &path)?);
    match ApplicationState::named(&wanted.state) {
        Some(state) if state == report.state => {}
        Some(ApplicationState::Killed) => {
            shell.kill(&caller, report.id, &wanted.diagnostics.unwrap_or_default()).await?;
        }
        _ => return Err(RestError::BadRequest("Only 'KILLED' is allowed as a target state.".to_owned())),
    }
    state(shell, path).await
}

pub async fn queue(shell: Manager, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({"queue": report(&shell, &id)?.queue})))
}

pub async fn set_queue(shell: Manager, caller: Who, path: Path<String>, bytes: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Wanted {
        queue: String,
    }
    let (wanted, id) = (body::<Wanted>(&bytes)?.queue, application_id(&path)?);
    shell.change(&caller, id, |cluster, actor| cluster.move_to_queue(id, &wanted, actor)).await?;
    queue(shell, path).await
}

pub async fn priority(shell: Manager, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({"priority": report(&shell, &id)?.priority})))
}

pub async fn set_priority(shell: Manager, caller: Who, path: Path<String>, bytes: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Wanted {
        priority: Lenient<i32>,
    }
    let (wanted, id) = (body::<Wanted>(&bytes)?.priority.0, application_id(&path)?);
    shell.change(&caller, id, |cluster, actor| cluster.set_priority(id, wanted, actor)).await?;
    priority(shell, path).await
}

pub async fn timeouts(shell: Manager, Path(id): Path<String>) -> Reply {
    Ok(Json(json!({"timeouts": {"timeout": [applications::timeout(&report(&shell, &id)?)]}})))
}

pub async fn timeout(shell: Manager, Path((id, kind)): Path<(String, String)>) -> Reply {
    check_kind(&kind)?;
    Ok(Json(json!({"timeout": applications::timeout(&report(&shell, &id)?)})))
}

pub async fn set_timeout(shell: Manager, caller: Who, Path(text): Path<String>, bytes: Bytes) -> Reply {
    #[derive(Deserialize)]
    struct Wanted {
        timeout: Timeout,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Timeout {
        r#type: String,
        expiry_time: String,
    }
    let (wanted, id) = (body::<Wanted>(&bytes)?.timeout, application_id(&text)?);
    check_kind(&wanted.r#type)?;
    let expiry = wanted.expiry_time.parse().map_err(invalid)?;
    shell.change(&caller, id, |cluster, actor| cluster.set_expiry(id, expiry, actor)).await?;
    timeout(shell, Path((text, wanted.r#type))).await
}

fn check_kind(kind: &str) -> Result<(), RestError> {
    if kind.trim().eq_ignore_ascii_case("LIFETIME") {
        return Ok(());
    }
    Err(RestError::BadRequest(format!(
        "Invalid application-timeout-type {kind} specified. It should be LIFETIME"
    )))
}
