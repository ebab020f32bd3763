//! `/ws/v1/cluster`, with the fields and errors of Hadoop's REST API, and the pages under `/cluster`.

mod applications;
mod changes;
mod nodes;
mod pages;
mod scheduler;
mod submission;
mod summary;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::Uri;
use axum::routing::{any, get, post, put};
use axum::{Json, Router};
use heddle_common::http::json::{float, listing, merged};
use heddle_common::http::{RestError, redirect};
use heddle_common::ids::ApplicationId;
use heddle_yarn::{InvalidRecord, Resource};
use serde_json::{Value, json};

pub use self::summary::standby_info;
use crate::cluster::Refusal;
use crate::proxy;
use crate::requests::RequestError;
use crate::shell::Shell;

const MAX_BODY_BYTES: usize = 4 << 20;

type Manager = State<Arc<Shell>>;
type Reply = Result<Json<Value>, RestError>;

pub fn router(shell: Arc<Shell>) -> Router {
    let api = [
        ("", get(summary::info)),
        ("/info", get(summary::info)),
        ("/metrics", get(summary::metrics)),
        ("/appstatistics", get(summary::statistics)),
        ("/scheduler", get(scheduler::describe)),
        ("/nodes", get(nodes::list)),
        ("/nodes/{id}", get(nodes::one)),
        ("/apps", get(applications::list).post(submission::submit)),
        ("/apps/new-application", post(submission::new_application)),
        ("/apps/{id}", get(applications::one)),
        ("/apps/{id}/appattempts", get(applications::attempts)),
        ("/apps/{id}/appattempts/{attempt}/containers", get(applications::containers)),
        ("/apps/{id}/appattempts/{attempt}/containers/{container}", get(applications::container)),
        ("/apps/{id}/state", get(changes::state).put(changes::set_state)),
        ("/apps/{id}/queue", get(changes::queue).put(changes::set_queue)),
        ("/apps/{id}/priority", get(changes::priority).put(changes::set_priority)),
        ("/apps/{id}/timeouts", get(changes::timeouts)),
        ("/apps/{id}/timeouts/{kind}", get(changes::timeout)),
        ("/apps/{id}/timeout", put(changes::set_timeout)),
    ];
    let pages = [
        ("/cluster", get(pages::cluster)),
        ("/cluster/apps", get(pages::cluster)),
        ("/cluster/app/{id}", get(pages::application)),
    ];
    let api = api.into_iter().map(|(path, methods)| (format!("/ws/v1/cluster{path}"), methods));
    let mut router = Router::new();
    for (path, methods) in api.chain(pages.map(|(path, methods)| (path.to_owned(), methods))) {
        router = router.route(&format!("{path}/"), methods.clone()).route(&path, methods);
    }
    router
        .route("/", get(async || redirect("/cluster")))
        .route("/proxy/{*path}", any(proxy::redirect_here))
        .fallback(async |uri: Uri| RestError::NotFound(format!("there is nothing at {}", uri.path())))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(shell)
}

impl From<Refusal> for RestError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::UnknownApplication(id) => Self::NotFound(format!("app with id: {id} not found")),
            Refusal::NoSuchAttempt(_) | Refusal::UnknownContainer(_) => Self::NotFound(refusal.to_string()),
            _ if refusal.is_denial() => Self::Forbidden(refusal.to_string()),
            _ => Self::BadRequest(refusal.to_string()),
        }
    }
}

fn invalid(InvalidRecord(problem): InvalidRecord) -> RestError {
    RestError::BadRequest(problem)
}

impl From<RequestError> for RestError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Refused(refusal) => refusal.into(),
            RequestError::Invalid(record) => invalid(record),
            RequestError::NotStored(_) => Self::Unavailable(error.to_string()),
        }
    }
}

fn parsed<T: std::str::FromStr>(text: &str, kind: &str) -> Result<T, RestError> {
    text.parse().map_err(|_| RestError::BadRequest(format!("Invalid {kind}: {text}")))
}

fn application_id(text: &str) -> Result<ApplicationId, RestError> {
    parsed(text, "ApplicationId")
}

/// A request's body, whatever its `Content-Type` says.
fn body<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, RestError> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes)
        .map_err(|error| RestError::BadRequest(format!("the JSON body is wrong: {error}")))
}

fn resource(amount: Resource) -> Value {
    let kind = |name, units, value| {
        json!({
            "maximumAllocation": i64::MAX,
            "minimumAllocation": 0,
            "name": name,
            "resourceType": "COUNTABLE",
            "units": units,
            "value": value,
        })
    };
    let kinds = [kind("memory-mb", "Mi", amount.memory_mb), kind("vcores", "", amount.vcores)];
    json!({"memory": amount.memory_mb, "vCores": amount.vcores, "resourceInformations": {"resourceInformation": kinds}})
}

fn minus(whole: Resource, part: Resource) -> Resource {
    Resource::new(whole.memory_mb.saturating_sub(part.memory_mb), whole.vcores.saturating_sub(part.vcores))
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}
