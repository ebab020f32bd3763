//! Answers the calls of [`crate::protocol`].

use std::sync::Arc;

use heddle_common::ids::ContainerId;
use heddle_common::ipc::{Call, RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_common::net::{Address, listen};
use heddle_mapreduce::{TaskAttemptId, TaskKind};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::signal::unix::{SignalKind, signal};

use super::archive::Archivist;
use super::shared::{Shared, Signal};
use crate::protocol::{self, Briefing, Ending, Exchange, MapOutputs, Order, Progress, Pulse, Update, Word};
use crate::state::Event;
use crate::{MasterError, client_service};

/// Serves on a thread of its own, until the process ends. Returns the address for calls, and the page's URL.
pub(super) fn start(
    shared: Arc<Shared>,
    archivist: Option<Arc<Archivist>>,
    host: &str,
) -> Result<(Address, String), MasterError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let bind = || -> Result<_, MasterError> {
        let listener = runtime.block_on(listen(&Address::new(host, 0), "yarn.nodemanager.address"))?;
        Ok((Address::new(host, listener.local_addr()?.port()), listener))
    };
    let ((address, listener), (web_address, web_listener)) = (bind()?, bind()?);
    runtime.spawn(client_service::serve_web(web_listener, shared.clone()));
    if let Some(archivist) = archivist {
        let (shared, mut stop) =
            (shared.clone(), runtime.block_on(async { signal(SignalKind::terminate()) })?);
        runtime.spawn(async move {
            stop.recv().await;
            archivist.store_and_exit(&shared);
        });
    }
    let router = Routes(Router::new(shared.clone()).tokens(shared.clone()))
        .add(&protocol::BRIEF, brief)
        .add(&protocol::NEXT, next)
        .add(&protocol::HEARTBEAT, heartbeat)
        .add(&protocol::MAP_OUTPUTS, map_outputs)
        .add(&protocol::FETCH_FAILED, fetch_failed)
        .add(&protocol::WATCH, watch)
        .add(&protocol::DISMISS, dismiss);
    let router = client_service::add_calls(router.0, shared);
    std::thread::spawn(move || runtime.block_on(router.serve(listener)));
    Ok((address, format!("http://{web_address}")))
}

impl TokenVerifier for Shared {
    fn verify(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        Ok(TokenGrant {
            user: String::from_utf8_lossy(identifier).into(),
            password: self.secret.sign(identifier),
        })
    }
}

/// The name in a caller's token: a worker's is its container's id.
struct Holder(String);

impl Holder {
    fn container(&self) -> Result<ContainerId, RemoteError> {
        self.0.parse().map_err(|_| RemoteError::access_denied("only a worker may make this call"))
    }
}

type Reply<T> = Result<T, RemoteError>;

struct Routes(Router<Arc<Shared>>);

impl Routes {
    fn add<Q, R, F>(self, exchange: &Exchange<Q, R>, handler: fn(Arc<Shared>, Holder, Q) -> F) -> Self
    where
        Q: DeserializeOwned + Send + 'static,
        R: Serialize + 'static,
        F: Future<Output = Reply<R>> + Send + 'static,
    {
        Self(self.0.route(&exchange.method, move |shared, call: Call, request: Vec<u8>| async move {
            if call.caller.token.is_none() {
                return Err(RemoteError::access_denied(
                    "a job's master answers only to the job's own tokens",
                ));
            }
            let request = postcard::from_bytes(&request)
                .map_err(|error| RemoteError::invalid_argument(error.to_string()))?;
            Ok(protocol::encode(&handler(shared, Holder(call.caller.user.clone()), request).await?))
        }))
    }
}

async fn brief(shared: Arc<Shared>, holder: Holder, (): ()) -> Reply<Option<Briefing>> {
    let memory_mb = shared.job.lock().worker(holder.container()?).map(|worker| worker.memory_mb);
    let description = &shared.description;
    Ok(memory_mb.map(|memory_mb| Briefing {
        config: description.config.clone(),
        spec: description.spec.clone(),
        maps: description.splits.len() as u32,
        memory_mb,
    }))
}

async fn next(shared: Arc<Shared>, holder: Holder, ended: Option<(Word, Ending)>) -> Reply<Order> {
    let container = holder.container()?;
    if let Some((last_word, ending)) = ended {
        shared.handle(Event::Ended(container, last_word, ending));
    }
    let order = shared.wait_for(|job| {
        let Some(worker) = job.worker(container) else { return Some(Order::Exit) };
        let attempt = worker.attempt?;
        let (kind, index) = (attempt.task.kind, attempt.task.index as usize);
        let split = (kind == TaskKind::Map).then(|| shared.description.splits[index].clone().into());
        let committer = shared.committer.as_ref().filter(|_| job.writes_output(kind));
        Some(Order::Run {
            attempt,
            split,
            output_dir: committer.map(|committer| committer.attempt_dir(attempt)),
        })
    });
    Ok(order.await.unwrap_or(Order::Wait))
}

async fn heartbeat(shared: Arc<Shared>, holder: Holder, pulse: Pulse) -> Reply<bool> {
    Ok(shared.pulse(holder.container()?, pulse))
}

async fn map_outputs(
    shared: Arc<Shared>,
    holder: Holder,
    (reducer, cursor): (TaskAttemptId, usize),
) -> Reply<Option<MapOutputs>> {
    let container = holder.container()?;
    let unseen = shared.wait_for(|job| {
        let is_wanted = job.worker(container).is_some_and(|worker| worker.attempt == Some(reducer));
        if is_wanted { job.map_outputs(cursor).map(Some) } else { Some(None) }
    });
    Ok(unseen.await.unwrap_or(Some((cursor, Vec::new()))))
}

async fn fetch_failed(shared: Arc<Shared>, holder: Holder, map: TaskAttemptId) -> Reply<()> {
    shared.handle(Event::FetchFailed(holder.container()?, map));
    Ok(())
}

async fn watch(shared: Arc<Shared>, _: Holder, (known, failures_seen): (Progress, usize)) -> Reply<Update> {
    let update = shared.wait_for(|job| {
        let new_failures = job.failures().get(failures_seen..).unwrap_or_default().to_vec();
        let update = Update { progress: job.progress(), new_failures, report: shared.report.get().cloned() };
        (update.progress != known || !update.new_failures.is_empty() || update.report.is_some())
            .then_some(update)
    });
    Ok(update.await.unwrap_or(Update { progress: known, new_failures: Vec::new(), report: None }))
}

async fn dismiss(shared: Arc<Shared>, _: Holder, (): ()) -> Reply<()> {
    shared.signal(Signal::Dismissed);
    Ok(())
}
