//! A record as the job client protocol's reports.

use std::collections::HashMap;

use heddle_mapreduce::TaskKind;

use super::proto::{self, TaskAttemptCompletionEventStatus as Outcome};
use super::views::View;
use crate::history::{AttemptRecord, JobRecord, MasterRecord, State, TaskRecord};

/// With more tasks than this, their reports come without counters, which would outgrow the master's memory.
const MOST_TASKS_WITH_COUNTERS: usize = 5000;

fn time(time_ms: impl Into<Option<u64>>) -> Option<i64> {
    Some(time_ms.into().unwrap_or(0) as i64)
}

pub(super) fn job(view: View) -> proto::JobReport {
    let summary = &view.record.summary;
    let state = match summary.state {
        State::Scheduled | State::Running => proto::JobState::JRunning,
        State::Succeeded => proto::JobState::JSucceeded,
        State::Failed => proto::JobState::JFailed,
        State::Killed => proto::JobState::JKilled,
    };
    let master = |master: &MasterRecord| proto::AmInfo {
        application_attempt_id: Some(master.container.attempt.into()),
        start_time: time(master.started_ms),
        container_id: Some(master.container.into()),
        node_manager_host: Some(master.node.host.clone()),
        node_manager_port: Some(master.node.port.into()),
        node_manager_http_port: Some(master.node_http_port.into()),
    };
    proto::JobReport {
        job_id: Some(summary.id.into()),
        job_state: Some(state.into()),
        map_progress: Some(summary.maps.progress),
        reduce_progress: Some(summary.reduces.progress),
        setup_progress: Some(1.0),
        cleanup_progress: Some(summary.state.is_final().into()),
        submit_time: time(summary.submitted_ms),
        start_time: time(summary.started_ms),
        finish_time: time(summary.finished_ms),
        user: Some(summary.user.clone()),
        job_name: Some(summary.name.clone()),
        diagnostics: Some(view.private(&summary.diagnostics).to_owned()),
        am_infos: view.record.masters.iter().map(master).collect(),
        is_uber: Some(summary.is_uber),
        ..proto::JobReport::default()
    }
}

pub(super) fn tasks(view: View, kind: TaskKind) -> Vec<proto::TaskReport> {
    let tasks = view.record.tasks(kind);
    let has_counters = view.is_open && tasks.len() <= MOST_TASKS_WITH_COUNTERS;
    let report = |task: &TaskRecord| {
        let state = match task.state {
            State::Scheduled => proto::TaskState::TsScheduled,
            State::Running => proto::TaskState::TsRunning,
            State::Succeeded => proto::TaskState::TsSucceeded,
            State::Failed => proto::TaskState::TsFailed,
            State::Killed => proto::TaskState::TsKilled,
        };
        let counters = task.best_attempt().filter(|_| has_counters).map(|best| view.record.counters_of(best));
        let running = task.attempts.iter().filter(|attempt| attempt.state == State::Running);
        let complaints =
            task.attempts.iter().filter(|attempt| !view.private(&attempt.diagnostics).is_empty());
        proto::TaskReport {
            task_id: Some(task.id.into()),
            task_state: Some(state.into()),
            progress: Some(task.progress),
            start_time: time(task.started_ms()),
            finish_time: time(task.finished_ms()),
            counters: Some((&counters.unwrap_or_default()).into()),
            running_attempts: running.map(|attempt| attempt.id.into()).collect(),
            successful_attempt: task.winner.map(|number| task.id.attempt(number).into()),
            diagnostics: complaints
                .map(|it| format!("AttemptID:{} Info:{}", it.id, it.diagnostics))
                .collect(),
        }
    };
    tasks.iter().map(report).collect()
}

pub(super) fn attempt(record: &JobRecord, attempt: &AttemptRecord) -> proto::TaskAttemptReport {
    let state = match attempt.state {
        State::Scheduled => proto::TaskAttemptState::TaNew,
        State::Running => proto::TaskAttemptState::TaRunning,
        State::Succeeded => proto::TaskAttemptState::TaSucceeded,
        State::Failed => proto::TaskAttemptState::TaFailed,
        State::Killed => proto::TaskAttemptState::TaKilled,
    };
    let node = record.node_of(attempt);
    proto::TaskAttemptReport {
        task_attempt_id: Some(attempt.id.into()),
        task_attempt_state: Some(state.into()),
        progress: Some(attempt.progress),
        start_time: time(attempt.started_ms),
        finish_time: time(attempt.finished_ms),
        counters: Some((&record.counters_of(attempt)).into()),
        diagnostic_info: Some(attempt.diagnostics.clone()),
        state_string: Some(attempt.status.clone()),
        node_manager_host: Some(node.id.host.clone()),
        node_manager_port: Some(node.id.port.into()),
        node_manager_http_port: Some(node.http_port.into()),
        container_id: Some(attempt.container.into()),
    }
}

pub(super) fn events(
    record: &JobRecord,
    first: usize,
    most: usize,
) -> Vec<proto::TaskAttemptCompletionEvent> {
    let endings =
        || record.endings.iter().enumerate().filter_map(|(at, &id)| Some((at, record.attempt(id)?)));
    // An attempt that ends twice had succeeded, and then its output was lost.
    let mut spans = HashMap::new();
    for (at, attempt) in endings().filter(|(_, attempt)| attempt.state != State::Succeeded) {
        spans.entry(attempt.id).or_insert((at, at)).1 = at;
    }
    let event = |(at, attempt): (usize, &AttemptRecord)| {
        let ends_task = |task: &TaskRecord| {
            task.state == State::Failed && task.attempts.last().is_some_and(|last| last.id == attempt.id)
        };
        let outcome = match spans.get(&attempt.id) {
            Some(&(earliest, _)) if earliest < at => Outcome::TaceObsolete,
            Some(&(_, latest)) if at < latest => Outcome::TaceSucceeded,
            None => Outcome::TaceSucceeded,
            Some(_) if attempt.state == State::Killed => Outcome::TaceKilled,
            Some(_) if record.task(attempt.id.task).is_some_and(ends_task) => Outcome::TaceTipfailed,
            Some(_) => Outcome::TaceFailed,
        };
        let run_ms = attempt.finished_ms.unwrap_or(0).saturating_sub(attempt.started_ms);
        proto::TaskAttemptCompletionEvent {
            attempt_id: Some(attempt.id.into()),
            status: Some(outcome.into()),
            map_output_server_address: Some(format!("http://{}", super::views::web_address(record, attempt))),
            attempt_run_time: Some(run_ms.try_into().unwrap_or(i32::MAX)),
            event_id: Some(at as i32),
        }
    };
    endings().skip(first).take(most).map(event).collect()
}
