//! `mapred job -history -format json`.

use heddle_common::http::json::merged;
use heddle_mapreduce::TaskKind;
use heddle_mrappmaster::client_service::counters::{Label, groups};
use heddle_mrappmaster::client_service::views::{Stage, counter_table, kind_name, logs_url, web_address};
use heddle_mrappmaster::history::{AttemptRecord, JobRecord, State, TaskRecord};
use serde_json::{Value, json};

use super::history::{Census, error_of, status};

pub fn report(record: &JobRecord, conf_url: &str, is_full: bool) -> Value {
    let counters = counter_table(record, |group, members| {
        let counter = |(label, [maps, reduces, total]): (Label, [i64; 3])| json!({"counterName": label.name, "mapValue": maps, "reduceValue": reduces, "totalValue": total});
        (group.name.to_owned(), Value::from_iter(members.into_iter().map(counter)))
    });
    let summary = Census::of_each_kind(record).map(|(kind, census)| {
        let fields = json!({
            "total": census.total,
            "successful": census.successful,
            "failed": census.failed,
            "killed": census.killed,
            "startTime": census.start_ms,
            "finishTime": census.finish_ms,
        });
        (kind.to_lowercase(), fields)
    });
    let is_shown = |task: &&TaskRecord| task.state.is_final() && (is_full || task.state != State::Succeeded);
    let tasks = record.maps.iter().chain(&record.reduces).filter(is_shown);
    let job = &record.summary;
    json!({
        "hadoopJob": job.id.to_string(),
        "user": job.user,
        "jobName": job.name,
        "jobConf": conf_url,
        "submittedAt": job.submitted_ms,
        "launchedAt": job.started_ms,
        "finishedAt": job.finished_ms.unwrap_or(0),
        "status": status(record),
        "counters": Value::from_iter(counters),
        "taskSummary": Value::from_iter(summary),
        "tasks": Value::from_iter(tasks.map(|shown| task(record, shown, is_full))),
    })
}

fn task(record: &JobRecord, task: &TaskRecord, is_full: bool) -> Value {
    let counters = task.best_attempt().filter(|_| is_full).map(|best| {
        let counter = |(label, value): (Label, i64)| json!({"counterName": label.name, "value": value});
        let counters = record.counters_of(best);
        let groups = groups(&counters).into_iter();
        Value::from_iter(
            groups.map(|it| (it.label.name, Value::from_iter(it.members.into_iter().map(counter)))),
        )
    });
    merged([json!({
        "taskId": task.id.to_string(),
        "type": kind_name(task.id.kind),
        "status": task.state.name(),
        "startTime": task.started_ms().unwrap_or(0),
        "finishTime": task.finished_ms().unwrap_or(0),
        "error": Some(error_of(task)).filter(|error| !error.is_empty()),
        "counters": counters,
        // Hadoop gives one attempt under this name, not a list.
        "attempts": task.best_attempt().or(task.attempts.last()).filter(|_| is_full).map(|it| attempt(record, it)),
    })])
}

fn attempt(record: &JobRecord, attempt: &AttemptRecord) -> Value {
    let node = web_address(record, attempt);
    let end_of = |stage: Stage| stage.span_ms(attempt).1.filter(|_| attempt.id.task.kind == TaskKind::Reduce);
    merged([json!({
        "attemptId": attempt.id.to_string(),
        "startTime": attempt.started_ms,
        "shuffleFinished": end_of(Stage::Shuffle),
        "sortFinished": end_of(Stage::Merge),
        "finishTime": attempt.finished_ms.unwrap_or(0),
        "hostName": node.host,
        "error": Some(&attempt.diagnostics).filter(|error| !error.is_empty()),
        "taskLogs": logs_url(record, &node, attempt.container),
    })])
}
