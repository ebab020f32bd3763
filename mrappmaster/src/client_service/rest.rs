//! The part of the REST API below `jobs/JOB`, and the router that both servers put in front of it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query};
use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use heddle_common::blocking;
use heddle_common::http::json::{listing, merged};
use heddle_common::http::{Parameters, RestError};
use heddle_common::security::Caller;
use heddle_mapreduce::{JobId, TaskAttemptId, TaskId};
use serde_json::{Value, json};

use super::views::{self, View};
use super::{Operation, Refusal, Service};
use crate::history::{AttemptRecord, JobRecord, TaskRecord};

const MAX_BODY_BYTES: usize = 4096;

pub type Reply = Result<Response, RestError>;

pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub parameters: Parameters,
    /// `None` for a browser that came through the web proxy.
    pub caller: Option<Arc<Caller>>,
    pub body: Bytes,
}

impl Request {
    pub fn not_found(&self) -> RestError {
        RestError::NotFound(format!("there is nothing to {} at {}", self.method, self.uri.path()))
    }
}

/// Gives each request, with the parts of its path, to `answer`, which may block. One handler for all paths
/// keeps job binaries small, and costs a master nothing to set up.
pub fn router(answer: impl Fn(&Request, &[&str]) -> Reply + Send + Sync + 'static) -> Router {
    let answer = Arc::new(answer);
    let handler =
        async move |method, uri, Query(parameters), caller: Option<Extension<Arc<Caller>>>, body| {
            let request = Request { method, uri, parameters, caller: caller.map(|caller| caller.0), body };
            let answer = answer.clone();
            blocking(move || {
                let path = Vec::from_iter(request.uri.path().split('/').filter(|part| !part.is_empty()));
                match (&request.method, path.last()) {
                    (&Method::GET | &Method::HEAD, _) | (&Method::PUT, Some(&"state")) => {
                        answer(&request, &path)
                    }
                    _ => Err(request.not_found()),
                }
            })
            .await
        };
    Router::new().fallback(handler).layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

pub fn object(name: &str, value: Value) -> Reply {
    json_text(Value::from_iter([(name, value)]).to_string())
}

/// `{"outer": {"inner": [...]}}`, with only one item at a time as a tree, since a job may have 100,000 tasks.
pub fn list(outer: &str, inner: &str, items: impl Iterator<Item = Value>) -> Reply {
    let mut text = format!(r#"{{"{outer}":{{"{inner}":["#);
    text.extend(items.map(|item| item.to_string() + ","));
    if text.pop() != Some(',') {
        return object(outer, listing(inner, []));
    }
    json_text(text + "]}}")
}

fn json_text(text: String) -> Reply {
    Ok(([(header::CONTENT_TYPE, "application/json")], text).into_response())
}

pub fn job_id(text: &str) -> Result<JobId, Refusal> {
    text.parse().map_err(|_| Refusal::NotFound(format!("JobId string : {text} is not properly formed")))
}

fn find_task<'a>(record: &'a JobRecord, text: &str) -> Result<&'a TaskRecord, Refusal> {
    let malformed = |_| Refusal::NotFound(format!("TaskId string : {text} is not properly formed"));
    let task = record.task(text.parse::<TaskId>().map_err(malformed)?);
    task.ok_or_else(|| Refusal::NotFound(format!("task not found with id {text}")))
}

fn find_attempt<'a>(task: &'a TaskRecord, text: &str) -> Result<&'a AttemptRecord, Refusal> {
    let malformed = |_| Refusal::NotFound(format!("TaskAttemptId string : {text} is not properly formed"));
    let id: TaskAttemptId = text.parse().map_err(malformed)?;
    let attempt = task.attempts.iter().find(|attempt| attempt.id == id);
    attempt.ok_or_else(|| Refusal::NotFound(format!("Error getting info on task attempt id {text}")))
}

impl Service {
    pub(super) fn conf_url(&self, record: &JobRecord) -> String {
        format!("{}/jobs/{}/conf", self.source.api_url(record), record.summary.id)
    }

    /// `path` is what follows `jobs/JOB`.
    pub fn answer_about(&self, job: JobId, path: &[&str], request: &Request) -> Reply {
        let caller = request.caller.as_deref();
        if let (&Method::PUT, ["tasks", task, "attempts", attempt, "state"]) = (&request.method, path) {
            let id = find_attempt(find_task(&**self.record(job, caller)?, task)?, attempt)?.id;
            let wish = serde_json::from_slice::<Value>(&request.body).unwrap_or_default();
            if wish["state"] != "KILLED" {
                return Err(RestError::BadRequest(r#"the body must be {"state": "KILLED"}"#.to_owned()));
            }
            self.stop_attempt(id, false, caller)?;
            return json_text(json!({"state": "KILLED"}).to_string());
        }

        let record = self.record(job, caller)?;
        if matches!(path.last(), Some(&("counters" | "conf"))) {
            self.check(&record, caller, Operation::View)?;
        }
        let view = self.view(&record, caller);
        match path {
            [] => object("job", view.job()),
            ["jobattempts"] => {
                list("jobAttempts", "jobAttempt", record.masters.iter().map(|it| view.master(it)))
            }
            ["counters"] => object("jobCounters", view.job_counters()),
            ["conf"] => object("conf", view.conf(&self.conf_url(&record))),
            ["tasks"] => {
                let (maps, reduces) = match request.parameters.all("type").next() {
                    None => (&record.maps[..], &record.reduces[..]),
                    Some("m") => (&record.maps[..], &[][..]),
                    Some("r") => (&[][..], &record.reduces[..]),
                    Some(_) => {
                        return Err(RestError::BadRequest("tasktype must be either m or r".to_owned()));
                    }
                };
                list("tasks", "task", maps.iter().chain(reduces).map(|task| view.task(task)))
            }
            ["tasks", task, path @ ..] => answer_about_task(view, find_task(&record, task)?, path, request),
            _ => Err(request.not_found()),
        }
    }
}

fn answer_about_task(view: View, task: &TaskRecord, path: &[&str], request: &Request) -> Reply {
    let counters = |id: String, name: &str, attempt: Option<&AttemptRecord>| {
        let counters = attempt.map(|attempt| view.record.counters_of(attempt)).unwrap_or_default();
        merged([json!({"id": id, name: views::counter_groups(&counters)})])
    };
    match path {
        [] => object("task", view.task(task)),
        ["counters"] => {
            object("jobTaskCounters", counters(task.id.to_string(), "taskCounterGroup", task.best_attempt()))
        }
        ["attempts"] => list("taskAttempts", "taskAttempt", task.attempts.iter().map(|it| view.attempt(it))),
        ["attempts", attempt, path @ ..] => {
            let attempt = find_attempt(task, attempt)?;
            match path {
                [] => object("taskAttempt", view.attempt(attempt)),
                ["counters"] => object(
                    "jobTaskAttemptCounters",
                    counters(attempt.id.to_string(), "taskAttemptCounterGroup", Some(attempt)),
                ),
                ["state"] if view.is_live => json_text(json!({"state": attempt.state.name()}).to_string()),
                _ => Err(request.not_found()),
            }
        }
        _ => Err(request.not_found()),
    }
}
