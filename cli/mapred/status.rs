//! `-status`, `-counter`, `-events` and `-list-attempt-ids`.

use std::io::Write;

use anyhow::Result;
use heddle_common::writable::java_number;
use heddle_mapreduce::{TaskAttemptId, TaskKind};
use heddle_mrappmaster::client_service::counters::groups_on_wire;
use heddle_mrappmaster::client_service::proto::{JobState, TaskAttemptCompletionEventStatus, TaskState};
use heddle_yarn::{each, required};

use super::link::Job;
use crate::yarn::options::Misuse;
use crate::yarn::output::printable;

/// Hadoop looks for the reason of a failure among this many of the first events.
const EVENTS_FOR_REASON: i32 = 10;

pub fn state_name(state: JobState) -> &'static str {
    match state {
        JobState::JNew | JobState::JInited => "PREP",
        JobState::JRunning => "RUNNING",
        JobState::JSucceeded => "SUCCEEDED",
        JobState::JFailed | JobState::JError => "FAILED",
        JobState::JKilled => "KILLED",
    }
}

pub fn status(job: &mut Job, out: &mut dyn Write) -> Result<()> {
    let (counters, state) = (job.counters()?, state_name(job.report.job_state()));
    let reason = if state == "FAILED" { reason_for_failure(job)? } else { " ".to_owned() };
    let (maps, reduces) = (job.tasks(TaskKind::Map)?.len(), job.tasks(TaskKind::Reduce)?.len());
    let report = &job.report;
    let lines = [
        format!("Job: {}", job.id),
        format!("Job File: {}", report.job_file()),
        format!("Job Tracking URL : {}", report.tracking_url()),
        format!("Uber job : {}", report.is_uber()),
        format!("Number of maps: {maps}"),
        format!("Number of reduces: {reduces}"),
        format!("map() completion: {}", java_number(report.map_progress())),
        format!("reduce() completion: {}", java_number(report.reduce_progress())),
        format!("Job state: {state}"),
        "retired: false".to_owned(),
        format!("reason for failure: {reason}"),
    ];
    writeln!(out)?;
    lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line, &[])))?;

    let groups = groups_on_wire(&counters);
    writeln!(out, "Counters: {}", groups.iter().map(|group| group.members.len()).sum::<usize>())?;
    for group in groups {
        writeln!(out, "\t{}", printable(group.label.display, &[]))?;
        for (label, value) in group.members {
            writeln!(out, "\t\t{}={value}", printable(label.display, &[]))?;
        }
    }
    Ok(())
}

fn reason_for_failure(job: &mut Job) -> Result<String> {
    let mut failures = job.events(0, EVENTS_FOR_REASON)?;
    failures.retain(|event| event.status() == TaskAttemptCompletionEventStatus::TaceFailed);
    let Some(last) = failures.last() else {
        let reason = "Job is failed due to some other reason and reason can be found in the logs.";
        return Ok(format!("There are no failed tasks for the job. {reason}"));
    };
    let task = required::<_, TaskAttemptId>(last.attempt_id, "attempt")?.task.to_string();
    Ok(format!(
        " task {} failed {} times For details check tasktracker at: {}",
        task.trim_start_matches("task_"),
        failures.len() + 1,
        last.map_output_server_address()
    ))
}

/// As in Hadoop, a counter that the job never used is 0.
pub fn counter(job: &mut Job, group: &str, name: &str, out: &mut dyn Write) -> Result<()> {
    let group = match group {
        "org.apache.hadoop.mapred.Task$Counter" => "org.apache.hadoop.mapreduce.TaskCounter",
        "org.apache.hadoop.mapred.JobInProgress$Counter" => "org.apache.hadoop.mapreduce.JobCounter",
        current => current,
    };
    let counters = job.counters()?;
    let groups = groups_on_wire(&counters).into_iter().filter(|found| found.label.answers_to(group));
    let value = groups.flat_map(|group| group.members).find(|(label, _)| label.answers_to(name));
    Ok(writeln!(out, "{}", value.map_or(0, |(_, value)| value))?)
}

pub fn events(job: &mut Job, first: i32, count: i32, out: &mut dyn Write) -> Result<()> {
    let events = job.events(first, count)?;
    writeln!(out, "Task completion events for {}", job.id)?;
    writeln!(out, "Number of events (from {first}) are: {}", events.len())?;
    for event in events {
        let attempt: TaskAttemptId = required(event.attempt_id, "attempt")?;
        let status = event.status().as_str_name().trim_start_matches("TACE_");
        let node = printable(event.map_output_server_address(), &[]);
        writeln!(out, "{status} {attempt} {node}/tasklog?plaintext=true&attemptid={attempt}")?;
    }
    Ok(())
}

pub fn choice_of_tasks(kind: &str, state: &str) -> Result<(TaskKind, TaskState), Misuse> {
    let kind = match kind.to_lowercase().as_str() {
        "map" => TaskKind::Map,
        "reduce" => TaskKind::Reduce,
        _ => return Err(Misuse(format!("Error: Invalid task-type: {kind}"))),
    };
    let state = match state.to_lowercase().as_str() {
        "pending" => TaskState::TsScheduled,
        "running" => TaskState::TsRunning,
        "completed" => TaskState::TsSucceeded,
        "failed" => TaskState::TsFailed,
        "killed" => TaskState::TsKilled,
        _ => return Err(Misuse(format!("Error: Invalid task-state: {state}"))),
    };
    Ok((kind, state))
}

/// As in Hadoop, only tasks that run or have succeeded show attempts.
pub fn attempt_ids(job: &mut Job, (kind, state): (TaskKind, TaskState), out: &mut dyn Write) -> Result<()> {
    for task in job.tasks(kind)?.into_iter().filter(|task| task.task_state() == state) {
        let attempts = match state {
            TaskState::TsSucceeded => Vec::from_iter(task.successful_attempt),
            TaskState::TsRunning => task.running_attempts,
            _ => Vec::new(),
        };
        each::<_, TaskAttemptId>(attempts)?.iter().try_for_each(|attempt| writeln!(out, "{attempt}"))?;
    }
    Ok(())
}
