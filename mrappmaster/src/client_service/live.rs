//! The service as a running job's master offers it.

use std::sync::Arc;

use heddle_common::http;
use heddle_common::ipc::Router;
use heddle_common::security::Acl;
use heddle_mapreduce::JobId;
use heddle_yarn::settings::{ADMINISTRATORS, PROXY_ADDRESS};
use serde_json::json;
use tokio::net::TcpListener;

use super::rest::{self, Reply, Request};
use super::views::elapsed_ms;
use super::{Loan, Refusal, Service, Source, protocol, raw_setting};
use crate::history::{JobRecord, LiveJob};

struct OwnJob(Arc<dyn LiveJob>);

impl Source for OwnJob {
    fn record(&self, job: JobId, _: Option<&str>) -> Result<Loan<'_>, Refusal> {
        let record = self.0.record();
        if record.summary.id == job { Ok(Box::new(record)) } else { Err(Refusal::UnknownJob(job)) }
    }

    fn api_url(&self, record: &JobRecord) -> String {
        let proxy = record.config.get(&PROXY_ADDRESS).map(|address| format!("http://{address}"));
        format!("{}/proxy/{}/ws/v1/mapreduce", proxy.unwrap_or_default(), record.summary.id.0)
    }

    fn live(&self) -> Option<&dyn LiveJob> {
        Some(&*self.0)
    }
}

pub(super) fn service(job: Arc<dyn LiveJob>) -> Service {
    let administrators = Acl::parse(raw_setting(&job.record().config, ADMINISTRATORS.key));
    Service { source: Arc::new(OwnJob(job)), administrators }
}

/// Adds the job client protocol to a master's own.
pub fn add_calls<S: Clone + Send + Sync + 'static>(router: Router<S>, job: Arc<dyn LiveJob>) -> Router<S> {
    Arc::new(service(job)).add_calls(router, &protocol::MASTER)
}

/// Serves the job's page and `/ws/v1/mapreduce`, directly and through the web proxy.
pub async fn serve_web(listener: TcpListener, job: Arc<dyn LiveJob>) {
    let id = job.record().summary.id;
    let service = service(job);
    let router = rest::router(move |request, path| answer(&service, id, request, path));
    // It ends only if the listener does, and the job can go on without it.
    let _ = http::serve_application(listener, router).await;
}

pub(super) fn answer(service: &Service, own: JobId, request: &Request, path: &[&str]) -> Reply {
    let caller = request.caller.as_deref();
    match path {
        [] | ["mapreduce"] => service.job_page(own, request),
        ["mapreduce", "job", job] => service.job_page(rest::job_id(job)?, request),
        ["ws", "v1", "mapreduce"] | ["ws", "v1", "mapreduce", "info"] => {
            let job = &service.record(own, caller)?.summary;
            let info = json!({
                "appId": own.0.to_string(),
                "name": job.name,
                "user": job.user,
                "startedOn": job.started_ms,
                "elapsedTime": elapsed_ms(Some(job.started_ms), None),
            });
            rest::object("info", info)
        }
        ["ws", "v1", "mapreduce", "jobs"] => {
            let record = service.record(own, caller)?;
            rest::list("jobs", "job", [service.view(&record, caller).job()].into_iter())
        }
        ["ws", "v1", "mapreduce", "jobs", job, path @ ..] => {
            service.answer_about(rest::job_id(job)?, path, request)
        }
        _ => Err(request.not_found()),
    }
}
