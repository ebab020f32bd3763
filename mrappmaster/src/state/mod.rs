//! A job's decisions: events and the time go in, effects come out. It knows no socket, clock or file.
//!
//! A worker is a container whose process runs one attempt after another. In uber mode the master's own
//! container is the only worker. No event takes time that grows with the number of tasks, except the last.

mod asks;
mod attempts;
mod backlog;
mod events;
mod hosts;
mod placement;
mod recovery;
mod rules;
mod shuffle;
mod speculation;
#[cfg(test)]
pub(crate) mod tests;
mod workers;

use std::collections::{BTreeMap, BTreeSet};

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{Room, TaskAttemptId, TaskId, TaskKind};
use heddle_yarn::NodeId;

use crate::history::{JobRecord, State};
use crate::protocol::{FailedAttempt, Progress};
use attempts::Sums;
use backlog::Backlog;
pub(crate) use backlog::Replicas;
pub(crate) use events::{Effect, Event, Verdict};
use hosts::Hosts;
use placement::Errand;
pub(crate) use recovery::Checkpoint;
use rules::ByKind;
pub(crate) use rules::Rules;
use workers::{Worker, Workers};

/// What a job consists of.
pub(crate) struct Outline {
    /// With this master as the last of its masters.
    pub record: JobRecord,
    pub replicas: Vec<Replicas>,
    pub has_output: bool,
    pub room: Room,
}

pub(crate) struct JobState {
    record: JobRecord,
    rules: Rules,
    cores: u32,
    has_output: bool,
    /// Keeps this master's attempt ids apart from its predecessors'.
    first_attempt: u32,
    now_ms: u64,
    sums: ByKind<Sums>,
    /// When the maps were last all done. A reducer is neither slow nor hung before that.
    mapped_ms: u64,

    maps_waiting: Backlog,
    reduces_waiting: BTreeSet<u32>,
    /// Retries and backups, which go before the tasks that wait.
    errands: BTreeMap<TaskId, Errand>,
    workers: Workers,
    hosts: Hosts,
    node_numbers: BTreeMap<NodeId, u32>,
    /// The maps that have succeeded on each node.
    outputs_on: BTreeMap<u32, Vec<TaskAttemptId>>,
    asks: asks::Asks,
    /// Since when maps have waited for room that reducers hold.
    crowded_ms: Option<u64>,

    failures: Vec<FailedAttempt>,
    unsaved: recovery::Unsaved,
    is_finished: bool,
    effects: Vec<Effect>,
}

impl JobState {
    pub fn new(outline: Outline, rules: Rules, now_ms: u64) -> Self {
        let Outline { record, replicas, has_output, room } = outline;
        let master_attempt = record.masters.last().map_or(1, |master| master.container.attempt.attempt);
        Self {
            cores: room.cores,
            has_output,
            // As in Hadoop.
            first_attempt: (master_attempt as u32 - 1) * 1000,
            now_ms,
            sums: ByKind::default(),
            mapped_ms: now_ms,
            maps_waiting: Backlog::new(replicas),
            reduces_waiting: (0..record.summary.reduces.total).collect(),
            errands: BTreeMap::new(),
            workers: Workers::default(),
            hosts: Hosts::new(rules.blacklist, room.nodes),
            node_numbers: BTreeMap::new(),
            outputs_on: BTreeMap::new(),
            asks: asks::Asks::default(),
            crowded_ms: None,
            failures: Vec::new(),
            unsaved: recovery::Unsaved::new(now_ms),
            is_finished: false,
            effects: Vec::new(),
            record,
            rules,
        }
    }

    pub fn handle(&mut self, event: Event, now_ms: u64) -> Vec<Effect> {
        if self.is_finished {
            return Vec::new();
        }
        self.now_ms = now_ms;
        let is_pulse = matches!(event, Event::Pulse(..));
        match event {
            Event::Granted { container, node, memory_mb } => self.on_granted(container, node, memory_mb),
            Event::Unreachable(container, reason) => self.on_unreachable(container, reason),
            Event::Lost { container, exit_status, diagnostics } => {
                self.on_lost(container, exit_status, &diagnostics)
            }
            Event::Warned(container) => self.on_warned(container),
            Event::NodeGone(node) => self.on_node_gone(&node),
            Event::NodeBack(node) => self.hosts.pardon(&node.host),
            Event::Answered { headroom_mb, nodes } => self.on_answered(headroom_mb, nodes),
            Event::Pulse(container, pulse) => self.on_pulse(container, pulse),
            Event::Ended(container, last_word, ending) => self.on_ended(container, last_word, ending),
            Event::FetchFailed(container, map) => self.on_fetch_failed(container, map),
            Event::Gathered(task, files) => self.complete(task, files),
            Event::Stop { attempt, is_failure, reason } => self.on_stop(attempt, is_failure, reason),
            Event::End(verdict) => self.finish(verdict),
            Event::Tick => self.on_tick(),
        }
        let last = self.tally(self.last_kind());
        if last.done == last.total {
            self.finish(Verdict::SUCCESS);
        }
        if !is_pulse && !self.is_finished {
            self.employ_idle_workers();
        }
        std::mem::take(&mut self.effects)
    }

    pub fn record(&self) -> &JobRecord {
        &self.record
    }

    pub fn record_mut(&mut self) -> &mut JobRecord {
        &mut self.record
    }

    /// `None` once the container is no longer wanted.
    pub fn worker(&self, container: ContainerId) -> Option<&Worker> {
        self.workers.get(container)
    }

    /// The failed attempts that were not their task's last.
    pub fn failures(&self) -> &[FailedAttempt] {
        &self.failures
    }

    pub fn progress(&self) -> Progress {
        let percent = |kind| self.sums[kind].percent_of(self.tally(kind).total);
        let maps = if self.record.maps.is_empty() { 100 } else { percent(TaskKind::Map) };
        Progress { maps, reduces: percent(TaskKind::Reduce) }
    }

    pub fn writes_output(&self, kind: TaskKind) -> bool {
        self.has_output && kind == self.last_kind()
    }

    /// The job is done when these tasks are.
    fn last_kind(&self) -> TaskKind {
        if self.record.reduces.is_empty() { TaskKind::Map } else { TaskKind::Reduce }
    }

    fn is_uber(&self) -> bool {
        self.record.summary.is_uber
    }

    fn are_maps_done(&self) -> bool {
        self.record.summary.maps.done == self.record.summary.maps.total
    }

    /// Notices what no event tells: that nothing has happened.
    fn on_tick(&mut self) {
        self.stop_overdue_workers();
        if self.is_finished {
            return;
        }
        self.probe_silent_workers();
        self.end_long_detours();
        self.plan_backups();
        self.make_room_if_crowded();
        self.pardon_hosts_if_stuck();
        self.save_if_due();
    }

    fn finish(&mut self, verdict: Verdict) {
        if std::mem::replace(&mut self.is_finished, true) {
            return;
        }
        for (_, attempt) in self.workers.running() {
            self.close(attempt, State::Killed, "the job has ended".to_owned());
        }
        self.workers = Workers::default();
        self.close_tasks(verdict.state);
        self.effects.push(Effect::Finish(verdict));
    }
}
