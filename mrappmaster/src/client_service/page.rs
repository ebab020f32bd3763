//! A job's page.

use axum::response::IntoResponse;
use heddle_common::http::html::{link, page, table, text};
use heddle_mapreduce::JobId;

use super::Service;
use super::rest::{Reply, Request};
use super::views::{Stage, counter_table, elapsed_ms, logs_url, web_address};
use crate::history::{AttemptRecord, JobSummary, State, Tally};

const LISTED_ATTEMPTS: usize = 200;

fn seconds(time_ms: u64) -> String {
    format!("{}.{:03} s", time_ms / 1000, time_ms % 1000)
}

/// `url_of` gives the link behind each job's id.
pub fn job_table<'a>(
    title: &str,
    jobs: impl Iterator<Item = &'a JobSummary>,
    url_of: impl Fn(JobId) -> String,
) -> String {
    let tally = |tally: Tally| text(format!("{} of {}", tally.done, tally.total));
    let row = |job: &JobSummary| {
        [
            link(job.id, &url_of(job.id)),
            text(&job.name),
            text(&job.user),
            text(&job.queue),
            text(job.state.name()),
            tally(job.maps),
            tally(job.reduces),
            text(seconds(elapsed_ms(Some(job.started_ms), job.finished_ms))),
        ]
    };
    table(title, ["Id", "Name", "User", "Queue", "State", "Maps", "Reducers", "Time"], jobs.map(row))
}

impl Service {
    pub fn job_page(&self, job: JobId, request: &Request) -> Reply {
        let caller = request.caller.as_deref();
        let record = self.record(job, caller)?;
        let view = self.view(&record, caller);
        let api_url = self.source.api_url(&record);
        let job_table = job_table("Job", [&record.summary].into_iter(), |id| format!("{api_url}/jobs/{id}"));

        let reason = Some(view.private(&record.summary.diagnostics)).filter(|reason| !reason.is_empty());
        let reason = reason.map(|reason| table("Diagnostics", [""], [[text(reason)]].into_iter()));

        let tasks = record.maps.iter().chain(&record.reduces);
        let mut attempts = Vec::from_iter(tasks.flat_map(|task| &task.attempts));
        attempts.sort_by_cached_key(|it| (it.state == State::Succeeded, !Stage::Whole.elapsed_ms(it)));
        let row = |attempt: &&AttemptRecord| {
            let node = web_address(&record, attempt);
            [
                text(attempt.id),
                text(attempt.state.name()),
                text(format!("{:.0}%", 100.0 * attempt.progress)),
                text(seconds(Stage::Whole.elapsed_ms(attempt))),
                link(&node.host, &logs_url(&record, &node, attempt.container)),
                text(view.private(&attempt.status)),
                text(view.private(&attempt.diagnostics)),
            ]
        };
        let attempts = table(
            "Unfinished, failed and slowest attempts",
            ["Id", "State", "Progress", "Time", "Logs", "Status", "Diagnostics"],
            attempts.iter().take(LISTED_ATTEMPTS).map(row),
        );

        let counters = view.is_open.then(|| {
            let groups = counter_table(&record, |group, members| {
                Vec::from_iter(members.into_iter().map(|(counter, [maps, reduces, total])| {
                    [text(group.display), text(counter.display), text(maps), text(reduces), text(total)]
                }))
            });
            table("Counters", ["Group", "Name", "Maps", "Reducers", "Total"], groups.into_iter().flatten())
        });
        let tables = [job_table, reason.unwrap_or_default(), counters.unwrap_or_default(), attempts];
        Ok(page(&job.to_string(), tables).into_response())
    }
}
