//! A record as the objects of the REST API.

use heddle_common::clock::now_ms;
use heddle_common::http::json::{float, merged};
use heddle_common::ids::ContainerId;
use heddle_common::net::Address;
use heddle_mapreduce::{Counters, TaskKind};
use serde_json::{Value, json};

use super::counters::{Group, Label, groups};
use crate::history::{AttemptRecord, JobRecord, JobSummary, MasterRecord, State, TaskRecord};

/// A record as one caller sees it.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub record: &'a JobRecord,
    /// The caller may see what the job keeps from other users.
    pub is_open: bool,
    /// It comes from a master, whose objects have other fields than the history server's.
    pub is_live: bool,
}

/// A part of an attempt's time.
#[derive(Clone, Copy)]
pub enum Stage {
    Whole,
    Shuffle,
    Merge,
    Reduce,
}

impl Stage {
    /// When it began and ended, as far as it has.
    pub fn span_ms(self, attempt: &AttemptRecord) -> (Option<u64>, Option<u64>) {
        // A reducer may pass a phase between two of its reports.
        let merged = attempt.merged_ms.or(attempt.finished_ms);
        let shuffled = attempt.shuffled_ms.or(merged);
        match self {
            Self::Whole => (Some(attempt.started_ms), attempt.finished_ms),
            Self::Shuffle => (Some(attempt.started_ms), shuffled),
            Self::Merge => (shuffled, merged),
            Self::Reduce => (merged, attempt.finished_ms),
        }
    }

    pub fn elapsed_ms(self, attempt: &AttemptRecord) -> u64 {
        let (start_ms, end_ms) = self.span_ms(attempt);
        elapsed_ms(start_ms, end_ms)
    }

    /// Over the attempts that succeeded.
    pub fn average_ms(self, tasks: &[TaskRecord]) -> u64 {
        let times = attempts_in(tasks, State::Succeeded).map(|attempt| self.elapsed_ms(attempt));
        let (sum, count) = times.fold((0u64, 0), |(sum, count), time| (sum.saturating_add(time), count + 1));
        sum.checked_div(count).unwrap_or(0)
    }
}

pub fn attempts_in(tasks: &[TaskRecord], state: State) -> impl Iterator<Item = &AttemptRecord> {
    tasks.iter().flat_map(|task| &task.attempts).filter(move |attempt| attempt.state == state)
}

pub fn kind_name(kind: TaskKind) -> &'static str {
    match kind {
        TaskKind::Map => "MAP",
        TaskKind::Reduce => "REDUCE",
    }
}

/// That of the NodeManager on which an attempt ran.
pub fn web_address(record: &JobRecord, attempt: &AttemptRecord) -> Address {
    let node = record.node_of(attempt);
    Address::new(&node.id.host, node.http_port)
}

pub fn logs_url(record: &JobRecord, node: &Address, container: ContainerId) -> String {
    format!("http://{node}/node/containerlogs/{container}/{}", record.summary.user)
}

/// Each of a job's counters, with its value for maps, for reducers and in all.
pub fn counter_table<T>(record: &JobRecord, row: impl Fn(Label, Vec<(Label, [i64; 3])>) -> T) -> Vec<T> {
    let (maps, reduces) = (record.counters_of_tasks(&record.maps), record.counters_of_tasks(&record.reduces));
    let total = record.counters();
    let rows = |Group { label: group, members }| {
        // The first form is a job's own, and the second that of Hadoop's names with a trailing space.
        let share = |counters: &Counters, counter: Label| match counters.get(group.display, counter.display) {
            0 if group.name != group.display => {
                counters.get(group.display.trim_end(), counter.display.trim_end())
            }
            value => value,
        };
        let values = |(counter, total)| (counter, [share(&maps, counter), share(&reduces, counter), total]);
        row(group, members.into_iter().map(values).collect())
    };
    groups(&total).into_iter().map(rows).collect()
}

/// Up to now, for what has not ended.
pub(super) fn elapsed_ms(start_ms: Option<u64>, end_ms: Option<u64>) -> u64 {
    start_ms.map_or(0, |start_ms| end_ms.unwrap_or_else(now_ms).saturating_sub(start_ms))
}

fn times(start_ms: Option<u64>, end_ms: Option<u64>) -> Value {
    json!({
        "startTime": start_ms.unwrap_or(0),
        "finishTime": end_ms.unwrap_or(0),
        "elapsedTime": elapsed_ms(start_ms, end_ms),
    })
}

fn percent(fraction: f32) -> Value {
    float((100.0 * fraction).into())
}

/// What the history server lists of a job.
pub fn summary(summary: &JobSummary) -> Value {
    let times = json!({
        "submitTime": summary.submitted_ms,
        "startTime": summary.started_ms,
        "finishTime": summary.finished_ms.unwrap_or(0),
    });
    merged([identity(summary), times])
}

fn identity(summary: &JobSummary) -> Value {
    json!({
        "id": summary.id.to_string(),
        "name": summary.name,
        "user": summary.user,
        "queue": summary.queue,
        "state": summary.state.name(),
        "mapsTotal": summary.maps.total,
        "mapsCompleted": summary.maps.done,
        "reducesTotal": summary.reduces.total,
        "reducesCompleted": summary.reduces.done,
    })
}

pub(super) fn counter_groups(counters: &Counters) -> Value {
    let group = |Group { label, members }| {
        let counter = |(label, value): (Label, i64)| json!({"name": label.name, "value": value});
        json!({"counterGroupName": label.name, "counter": Value::from_iter(members.into_iter().map(counter))})
    };
    unless_empty(groups(counters).into_iter().map(group).collect())
}

/// Hadoop leaves an empty list out, as [`merged`] does a null.
fn unless_empty(items: Vec<Value>) -> Value {
    if items.is_empty() { Value::Null } else { items.into() }
}

impl<'a> View<'a> {
    /// Text that a job wrote, which may quote its data.
    pub fn private(self, text: &'a str) -> &'a str {
        if self.is_open { text } else { "" }
    }

    pub fn job(self) -> Value {
        let JobRecord { summary: job, maps, reduces, .. } = self.record;
        let mut fields = if self.is_live {
            merged([identity(job), times(Some(job.started_ms), job.finished_ms)])
        } else {
            let averages = json!({
                "avgMapTime": Stage::Whole.average_ms(maps),
                "avgShuffleTime": Stage::Shuffle.average_ms(reduces),
                "avgMergeTime": Stage::Merge.average_ms(reduces),
                "avgReduceTime": Stage::Reduce.average_ms(reduces),
            });
            merged([summary(job), averages])
        };
        fields["uberized"] = job.is_uber.into();
        fields["diagnostics"] = self.private(&job.diagnostics).into();
        for (kind, tasks, tally) in [("Map", maps, job.maps), ("Reduce", reduces, job.reduces)] {
            let attempts = |state| Value::from(attempts_in(tasks, state).count());
            for (name, state) in
                [("successful", State::Succeeded), ("failed", State::Failed), ("killed", State::Killed)]
            {
                fields[format!("{name}{kind}Attempts")] = attempts(state);
            }
            if self.is_live {
                let tasks = |state| Value::from(tasks.iter().filter(|task| task.state == state).count());
                let lower = kind.to_lowercase();
                fields[format!("{lower}Progress")] = percent(tally.progress);
                fields[format!("{lower}sPending")] = tasks(State::Scheduled);
                fields[format!("{lower}sRunning")] = tasks(State::Running);
                fields[format!("new{kind}Attempts")] = tasks(State::Scheduled);
                fields[format!("running{kind}Attempts")] = attempts(State::Running);
            }
        }
        fields
    }

    pub fn master(self, master: &MasterRecord) -> Value {
        let node = Address::new(&master.node.host, master.node_http_port);
        json!({
            "id": master.container.attempt.attempt,
            "startTime": master.started_ms,
            "containerId": master.container.to_string(),
            "nodeId": master.node.to_string(),
            "nodeHttpAddress": node.to_string(),
            "logsLink": logs_url(self.record, &node, master.container),
        })
    }

    pub fn job_counters(self) -> Value {
        let groups = counter_table(self.record, |group, members| {
            let counter = |(label, [maps, reduces, total]): (Label, [i64; 3])| json!({"name": label.name, "mapCounterValue": maps, "reduceCounterValue": reduces, "totalCounterValue": total});
            json!({"counterGroupName": group.name, "counter": Value::from_iter(members.into_iter().map(counter))})
        });
        merged([json!({"id": self.record.summary.id.to_string(), "counterGroup": unless_empty(groups)})])
    }

    pub fn conf(self, url: &str) -> Value {
        let config = &self.record.config;
        let property = |(name, value)| {
            let file = config.file_of(name).and_then(|file| file.file_name()?.to_str());
            json!({"name": name, "value": value, "source": [file.unwrap_or("programmatically")]})
        };
        json!({"path": url, "property": Value::from_iter(config.iter().map(property))})
    }

    pub fn task(self, task: &TaskRecord) -> Value {
        let fields = json!({
            "id": task.id.to_string(),
            "type": kind_name(task.id.kind),
            "state": task.state.name(),
            "progress": percent(task.progress),
            "successfulAttempt": task.winner.map_or_else(String::new, |number| task.id.attempt(number).to_string()),
            "status": self.is_live.then(|| task.best_attempt().map_or("", |best| self.private(&best.status))),
        });
        merged([fields, times(task.started_ms(), task.finished_ms())])
    }

    pub fn attempt(self, attempt: &AttemptRecord) -> Value {
        let fields = json!({
            "id": attempt.id.to_string(),
            "type": kind_name(attempt.id.task.kind),
            "state": attempt.state.name(),
            "progress": percent(attempt.progress),
            "status": self.private(&attempt.status),
            "diagnostics": self.private(&attempt.diagnostics),
            "rack": self.record.node_of(attempt).rack,
            "nodeHttpAddress": web_address(self.record, attempt).to_string(),
            "assignedContainerId": attempt.container.to_string(),
        });
        let stages = (attempt.id.task.kind == TaskKind::Reduce).then(|| {
            json!({
                "shuffleFinishTime": Stage::Shuffle.span_ms(attempt).1.unwrap_or(0),
                "mergeFinishTime": Stage::Merge.span_ms(attempt).1.unwrap_or(0),
                "elapsedShuffleTime": Stage::Shuffle.elapsed_ms(attempt),
                "elapsedMergeTime": Stage::Merge.elapsed_ms(attempt),
                "elapsedReduceTime": Stage::Reduce.elapsed_ms(attempt),
            })
        });
        merged([fields, times(Some(attempt.started_ms), attempt.finished_ms), stages.unwrap_or_default()])
    }
}
