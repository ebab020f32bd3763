//! `/ws/v1/history`, and the pages under `/jobhistory`.

use std::sync::Arc;

use axum::response::IntoResponse;
use heddle_common::http::html::page;
use heddle_common::http::{Parameters, RestError, redirect};
use heddle_mrappmaster::client_service::rest::{self, Reply, Request};
use heddle_mrappmaster::client_service::{Service, job_table, views};
use heddle_mrappmaster::history::JobSummary;
use heddle_yarn::HADOOP_VERSION;
use serde_json::json;

use crate::shelf::Shelf;

const JOBS_ON_PAGE: usize = 200;
const JOB_STATES: [&str; 7] = ["NEW", "INITED", "RUNNING", "SUCCEEDED", "FAILED", "KILLED", "ERROR"];

pub struct Web {
    pub service: Arc<Service>,
    pub shelf: Arc<Shelf>,
    pub started_ms: u64,
}

impl Web {
    pub fn answer(&self, request: &Request, path: &[&str]) -> Reply {
        match path {
            ["ws", "v1", "history"] | ["ws", "v1", "history", "info"] => self.info(),
            ["ws", "v1", "history", "mapreduce", "jobs"] => self.jobs(&request.parameters),
            ["ws", "v1", "history", "mapreduce", "jobs", job, path @ ..] => {
                self.service.answer_about(rest::job_id(job)?, path, request)
            }
            [] => Ok(redirect("/jobhistory")),
            ["jobhistory"] | ["jobhistory", "app"] => {
                let jobs = self.shelf.list()?;
                let latest = jobs.iter().rev().take(JOBS_ON_PAGE).map(|job| &**job);
                let table = job_table("Latest jobs", latest, |id| format!("/jobhistory/job/{id}"));
                Ok(page("Job history", [table]).into_response())
            }
            // The web proxy sends those here who ask a master that has just finished.
            ["jobhistory", "job", job, "ws", "v1", "mapreduce", "jobs"] => {
                let asker = request.caller.as_ref().map(|caller| caller.user.as_str());
                let record = self.service.source.record(rest::job_id(job)?, asker)?;
                rest::list("jobs", "job", [views::summary(&record.summary)].into_iter())
            }
            ["jobhistory", "job", _, "ws", "v1", "mapreduce", "jobs", job, path @ ..] => {
                self.service.answer_about(rest::job_id(job)?, path, request)
            }
            ["jobhistory", "job", job, ..] => self.service.job_page(rest::job_id(job)?, request),
            _ => Err(request.not_found()),
        }
    }

    fn info(&self) -> Reply {
        let info = json!({
            "startedOn": self.started_ms,
            "hadoopVersion": HADOOP_VERSION,
            "hadoopBuildVersion": format!("{HADOOP_VERSION} from Heddle {}", env!("CARGO_PKG_VERSION")),
            "hadoopVersionBuiltOn": "",
        });
        rest::object("historyInfo", info)
    }

    fn jobs(&self, parameters: &Parameters) -> Reply {
        let known_state = |text: &str| JOB_STATES.into_iter().find(|state| state.eq_ignore_ascii_case(text));
        let states = parameters.named(&["state"], "job-state", known_state, &JOB_STATES)?;
        let (started, finished) = (parameters.period("startedTime")?, parameters.period("finishedTime")?);
        let limit = parameters.number("limit", 1)?.map_or(usize::MAX, |limit| limit as usize);
        let is = |name, value: &str| parameters.all(name).next().is_none_or(|wanted| wanted == value);
        let is_wanted = |job: &&Arc<JobSummary>| {
            is("user", &job.user)
                && is("queue", &job.queue)
                && (states.is_empty() || states.contains(&job.state.name()))
                && started.contains(&job.started_ms)
                && finished.contains(&job.finished_ms.unwrap_or(0))
        };
        let jobs = self.shelf.list().map_err(RestError::from)?;
        rest::list("jobs", "job", jobs.iter().filter(is_wanted).take(limit).map(|job| views::summary(job)))
    }
}
