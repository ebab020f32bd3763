//! Containers' logs over HTTP, for their owner and the administrators. Once they have left the node they
//! are read from its aggregated file, so that links keep working.

use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Json};
use heddle_common::http::RestError;
use heddle_common::http::html::escape_html;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::security::Caller;
use serde_json::json;
use tokio::sync::mpsc;

use super::{Reply, Who, application_id, blocking, container_id};
use crate::account::Account;
use crate::logs::local::{LocalFile, LocalLogs};
use crate::logs::{AggregatedLogs, LogFile, RemoteLogs, Stage, link, skip_to};
use crate::node::Node;

type Parameters = Query<HashMap<String, String>>;
type Part = Box<dyn Read + Send>;

pub fn authorize(caller: &Caller, owner: &str) -> Reply<()> {
    if caller.is_admin || caller.user == owner {
        return Ok(());
    }
    Err(RestError::Forbidden(format!("User [{}] is not authorized to view the logs of {owner}", caller.user)))
}

pub async fn listing(
    State(node): State<Arc<Node>>,
    Extension(caller): Who,
    Path(id): Path<String>,
) -> Reply<Response> {
    let id = application_id(&id)?;
    let found = blocking(move || local_files(&node, &caller, id, None)).await?;
    Ok(Json(Vec::from_iter(found.into_iter().flat_map(|(_, files)| files).map(|file| file.log)))
        .into_response())
}

pub async fn describe(
    State(node): State<Arc<Node>>,
    Extension(caller): Who,
    Path(id): Path<String>,
) -> Reply {
    let (id, node_id) = (container_id(&id)?, node.id.to_string());
    let logs = blocking(move || Wanted { node, caller, id, owner: None }.list()).await?;
    let describe = |log: &LogFile| json!({"fileName": log.name, "fileSize": log.len.to_string(), "lastModifiedTime": log.modified()});
    Ok(Json(json!({"containerLogsInfo": {
        "containerId": id.to_string(),
        "nodeId": node_id,
        "logAggregationType": logs[0].stage.label(),
        "containerLogInfo": Vec::from_iter(logs.iter().map(describe)),
    }})))
}

/// A log between Hadoop's header and footer.
pub async fn section(
    State(node): State<Arc<Node>>,
    Extension(caller): Who,
    Path((id, name)): Path<(String, String)>,
    query: Parameters,
) -> Reply<Response> {
    let (id, size) = (container_id(&id)?, number(&query, "size")?.unwrap_or(i64::MAX));
    let wanted = Wanted { node, caller, id, owner: None };
    let (log, part) = blocking(move || wanted.open(&name, |log| log.span(size))).await?;
    stream(move |out| log.write_section(part, out))
}

pub async fn index(
    State(node): State<Arc<Node>>,
    Extension(caller): Who,
    Path((id, owner)): Path<(String, String)>,
) -> Reply<Html<String>> {
    let id = container_id(&id)?;
    let wanted = Wanted { node, caller, id, owner: Some(owner.clone()) };
    let mut page = format!(
        "<!doctype html><meta charset=\"utf-8\"><title>Logs for {id}</title>\n<h1>Logs for {id}</h1>\n"
    );
    for LogFile { name, len, .. } in blocking(move || wanted.list()).await? {
        page += &format!(
            "<p><a href=\"{}\">{}</a>: {len} bytes\n",
            link(id, &owner, Some(&name)),
            escape_html(&name)
        );
    }
    Ok(Html(page))
}

/// A log's bare bytes from `start` to `end`. A negative offset counts from the end.
pub async fn contents(
    State(node): State<Arc<Node>>,
    Extension(caller): Who,
    Path((id, owner, name)): Path<(String, String, String)>,
    query: Parameters,
) -> Reply<Response> {
    let (start, end) = (number(&query, "start")?.unwrap_or(0), number(&query, "end")?.unwrap_or(i64::MAX));
    let wanted = Wanted { node, caller, id: container_id(&id)?, owner: Some(owner) };
    let offset = |log: &LogFile, at: i64| if at < 0 { log.span(at).start } else { log.span(at).end };
    let (_, mut part) =
        blocking(move || wanted.open(&name, |log| offset(log, start)..offset(log, end))).await?;
    stream(move |out| io::copy(&mut part, out).map(drop))
}

/// The logs of one container, as one caller asked for them.
struct Wanted {
    node: Arc<Node>,
    caller: Arc<Caller>,
    id: ContainerId,
    /// If the request names one.
    owner: Option<String>,
}

impl Wanted {
    /// There is at least one.
    fn list(&self) -> Reply<Vec<LogFile>> {
        let mut logs =
            Vec::from_iter(self.local()?.into_iter().flat_map(|(_, files)| files).map(|file| file.log));
        if logs.is_empty() {
            self.search_aggregated(|log| {
                logs.push(log.clone());
                false
            })?;
        }
        if logs.is_empty() { Err(self.missing("logs")) } else { Ok(logs) }
    }

    fn open(&self, name: &str, span: impl Fn(&LogFile) -> Range<u64>) -> Reply<(LogFile, Part)> {
        if let Some((logs, files)) = self.local()?
            && let Some(file) = files.into_iter().find(|file| file.log.name == name)
        {
            match logs.open(&file, span(&file.log)) {
                // It has just been aggregated.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => return Ok((file.log, Box::new(opened.map_err(refusal)?))),
            }
        }
        let found = self.search_aggregated(|log| log.name == name)?;
        let (log, reader) = found.ok_or_else(|| self.missing(&format!("log named {name}")))?;
        let part = skip_to(reader, span(&log)).map_err(refusal)?;
        Ok((log, Box::new(part)))
    }

    fn local(&self) -> Reply<Option<(LocalLogs, Vec<LocalFile>)>> {
        local_files(&self.node, &self.caller, self.id.attempt.application, Some(self.id))
    }

    /// Reads with the caller's rights, up to the first of the container's logs that `is_sought`.
    fn search_aggregated(
        &self,
        mut is_sought: impl FnMut(&LogFile) -> bool,
    ) -> Reply<Option<(LogFile, AggregatedLogs)>> {
        let Self { node, caller, id, owner } = self;
        let Some(config) = &node.aggregation else { return Ok(None) };
        let account = Account::for_submitter(&caller.user, caller.is_trusted);
        let _as_caller =
            account.map_err(|error| RestError::Forbidden(error.to_string()))?.enter().map_err(refusal)?;
        let remote = RemoteLogs::as_user(config, &caller.user).map_err(refusal)?;
        let found = || remote.find_owner(id.attempt.application).map_err(refusal);
        let Some(owner) = owner.clone().map_or_else(found, |named| Ok(Some(named)))? else { return Ok(None) };
        authorize(caller, &owner)?;
        let mut logs = remote.open(&owner, id.attempt.application).map_err(refusal)?.of_node(&node.id);
        while let Some(log) = logs.next_log().map_err(refusal)? {
            if log.container == *id && is_sought(&log) {
                return Ok(Some((log, logs)));
            }
        }
        Ok(None)
    }

    fn missing(&self, what: &str) -> RestError {
        RestError::NotFound(format!("{} has no {what} on this node", self.id))
    }
}

fn local_files(
    node: &Node,
    caller: &Caller,
    id: ApplicationId,
    only: Option<ContainerId>,
) -> Reply<Option<(LocalLogs, Vec<LocalFile>)>> {
    let Some(logs) = LocalLogs::find(&node.layout, id) else { return Ok(None) };
    authorize(caller, &logs.account.user)?;
    // Asked before and after, so that a log is called whole only if its length is final.
    let mut running = node.running_containers(id);
    let mut files = logs.list(&node.id.to_string(), only).map_err(refusal)?;
    running.extend(node.running_containers(id));
    for file in files.iter_mut().filter(|file| running.contains(&file.log.container)) {
        file.log.stage = Stage::Growing;
    }
    Ok(Some((logs, files)))
}

fn number(query: &Parameters, name: &str) -> Reply<Option<i64>> {
    let parse = |text: &String| {
        text.parse().map_err(|_| RestError::BadRequest(format!("{name} must be a number, not {text:?}")))
    };
    query.get(name).filter(|text| !text.is_empty()).map(parse).transpose()
}

fn refusal(error: impl Into<io::Error>) -> RestError {
    match error.into() {
        error if error.kind() == io::ErrorKind::PermissionDenied => RestError::Forbidden(error.to_string()),
        error => RestError::Unavailable(error.to_string()),
    }
}

/// Answers with what `write` produces, as text that no browser takes for a page. A slow reader holds
/// only a thread of its own.
fn stream(write: impl FnOnce(&mut BufWriter<Chunks>) -> io::Result<()> + Send + 'static) -> Reply<Response> {
    let (sender, mut chunks) = mpsc::channel(2);
    let produce = move || {
        let mut out = BufWriter::with_capacity(128 << 10, Chunks(sender.clone()));
        if let Err(error) = write(&mut out).and_then(|()| out.flush()) {
            // It breaks the connection, so that the reader does not take a part for the whole.
            let _ = sender.blocking_send(Err(error));
        }
    };
    std::thread::Builder::new().name("log-reader".to_owned()).spawn(produce).map_err(refusal)?;
    let body = Body::from_stream(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context)));
    let headers =
        [(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, body).into_response())
}

struct Chunks(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
