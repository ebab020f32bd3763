//! The job's containers, and what becomes of an attempt when its container goes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{TaskAttemptId, TaskKind};
use heddle_yarn::exit_status;

use super::{ByKind, Effect, JobState};
use crate::history::{NodeRecord, State};
use crate::protocol::Pulse;

/// How long a worker waits for the last maps, in order to run a reducer.
const MOST_IDLE_MS: u64 = 2000;
/// Five pulses.
const MOST_SILENT_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Worker {
    pub memory_mb: u64,
    pub attempt: Option<TaskAttemptId>,
    pub(super) node: u32,
    pub(super) host: String,
    /// It has little use for its processor.
    pub is_blocked: bool,
    /// It is about to be preempted.
    pub(super) is_warned: bool,
    /// The ResourceManager put it here for want of room near the input.
    pub(super) is_stray: bool,
    pub(super) granted_ms: u64,
    /// When it last called, or was last probed for.
    pub(super) heard_ms: u64,
    /// When its attempt last began, gave a sign of life or ended.
    pub(super) active_ms: u64,
    /// When its attempt last began or reported more progress than before.
    pub(super) moved_ms: u64,
    /// The maps whose output its attempt could not fetch.
    pub(super) complaints: BTreeSet<u32>,
}

/// Keeps count as workers change, so that no decision has to.
#[derive(Default)]
pub(super) struct Workers {
    all: BTreeMap<ContainerId, Worker>,
    pub idle: BTreeSet<ContainerId>,
    pub busy: ByKind<usize>,
    pub blocked: ByKind<usize>,
    /// Handed back, but perhaps still taking up room.
    pub leaving: BTreeSet<ContainerId>,
}

impl Workers {
    pub fn get(&self, container: ContainerId) -> Option<&Worker> {
        self.all.get(&container)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ContainerId, &Worker)> {
        self.all.iter().map(|(container, worker)| (*container, worker))
    }

    pub fn on(&self, kind: TaskKind) -> impl Iterator<Item = (&Worker, TaskAttemptId)> {
        let busy = self.all.values().filter_map(|worker| Some((worker, worker.attempt?)));
        busy.filter(move |(_, attempt)| attempt.task.kind == kind)
    }

    pub fn running(&self) -> Vec<(ContainerId, TaskAttemptId)> {
        self.iter().filter_map(|(container, worker)| Some((container, worker.attempt?))).collect()
    }

    pub fn change<T>(&mut self, container: ContainerId, change: impl FnOnce(&mut Worker) -> T) -> Option<T> {
        let mut worker = self.remove(container)?;
        let outcome = change(&mut worker);
        self.insert(container, worker);
        Some(outcome)
    }

    fn insert(&mut self, container: ContainerId, worker: Worker) {
        if let Some(attempt) = worker.attempt {
            self.busy[attempt.task.kind] += 1;
            self.blocked[attempt.task.kind] += usize::from(worker.is_blocked);
        } else {
            self.idle.insert(container);
        }
        self.all.insert(container, worker);
    }

    fn remove(&mut self, container: ContainerId) -> Option<Worker> {
        let worker = self.all.remove(&container)?;
        if let Some(attempt) = worker.attempt {
            self.busy[attempt.task.kind] -= 1;
            self.blocked[attempt.task.kind] -= usize::from(worker.is_blocked);
        } else {
            self.idle.remove(&container);
        }
        Some(worker)
    }
}

impl JobState {
    pub(super) fn on_granted(&mut self, container: ContainerId, node: NodeRecord, memory_mb: u64) {
        self.asks.is_stale = true;
        let host = node.id.host.clone();
        let is_stray = !self.asks.has_named(&host);
        let node = *self.node_numbers.entry(node.id.clone()).or_insert_with(|| {
            self.record.nodes.push(node);
            self.record.nodes.len() as u32 - 1
        });
        let (granted_ms, heard_ms) = (self.now_ms, self.now_ms);
        let worker = Worker { memory_mb, node, host, is_stray, granted_ms, heard_ms, ..Worker::default() };
        self.workers.insert(container, worker);
        if !self.assign(container) {
            self.release(container);
        } else if !self.is_uber() {
            self.effects.push(Effect::Launch(container));
        }
    }

    /// The ResourceManager takes minutes to notice a dead node, and grants its room meanwhile.
    pub(super) fn on_unreachable(&mut self, container: ContainerId, reason: String) {
        let Some(worker) = self.workers.get(container) else { return };
        let is_hopeless = self.hosts.note_unreachable(&worker.host, self.now_ms);
        self.stop_worker(container, is_hopeless, reason);
        self.workers.leaving.remove(&container);
    }

    pub(super) fn on_lost(&mut self, container: ContainerId, status: i32, diagnostics: &str) {
        use exit_status::{ABORTED, KILLED_BY_RESOURCE_MANAGER, PREEMPTED};
        let is_failure = !matches!(status, ABORTED | PREEMPTED | KILLED_BY_RESOURCE_MANAGER);
        let reason = format!("its container ended with status {status}: {}", diagnostics.trim());
        self.stop_worker(container, is_failure, reason);
        self.workers.leaving.remove(&container);
    }

    /// An attempt may still finish in time, unless it waits for others.
    pub(super) fn on_warned(&mut self, container: ContainerId) {
        let attempt = self.workers.change(container, |worker| {
            worker.is_warned = true;
            worker.attempt
        });
        if !self.is_uber() && attempt.flatten().is_some_and(|attempt| self.waits_for_maps(attempt)) {
            self.stop_worker(container, false, "the scheduler wanted its container back".to_owned());
        }
    }

    pub(super) fn on_pulse(&mut self, container: ContainerId, pulse: Pulse) {
        let Some(worker) = self.workers.get(container) else { return };
        self.hosts.note_alive(&worker.host);
        let word = pulse.word.filter(|word| worker.attempt == Some(word.attempt));
        let is_active = worker.attempt.is_some() && (word.is_some() || pulse.has_advanced);
        let (has_moved, now_ms) = (word.is_some_and(|word| self.note(word)), self.now_ms);
        self.workers.change(container, |worker| {
            (worker.heard_ms, worker.is_blocked) = (now_ms, pulse.is_blocked);
            worker.active_ms = if is_active { now_ms } else { worker.active_ms };
            worker.moved_ms = if has_moved { now_ms } else { worker.moved_ms };
        });
    }

    pub(super) fn on_stop(&mut self, attempt: TaskAttemptId, is_failure: bool, reason: String) {
        if let Some(attempt) = self.record.attempt(attempt).filter(|attempt| attempt.state == State::Running)
        {
            self.stop_worker(attempt.container, is_failure, reason);
        }
    }

    pub(super) fn probe_silent_workers(&mut self) {
        let now_ms = self.now_ms;
        let silent = self.workers.iter().filter(|(_, worker)| now_ms - worker.heard_ms > MOST_SILENT_MS);
        for (container, node) in Vec::from_iter(silent.map(|(id, worker)| (id, worker.node))) {
            self.workers.change(container, |worker| worker.heard_ms = now_ms);
            if !self.is_uber() {
                self.effects.push(Effect::Probe(container, self.record.nodes[node as usize].id.clone()));
            }
        }
    }

    pub(super) fn stop_overdue_workers(&mut self) {
        let is_past = |since_ms: u64, limit_ms: u64| self.now_ms - since_ms > limit_ms;
        let fault = |worker: &Worker| {
            let Some(attempt) = worker.attempt else {
                return is_past(worker.active_ms, MOST_IDLE_MS).then(String::new);
            };
            let limit_ms = self.rules.timeout_ms.filter(|_| !self.waits_for_maps(attempt))?;
            let limit = Duration::from_millis(limit_ms);
            is_past(worker.active_ms.max(self.unhindered_ms(attempt.task.kind)), limit_ms)
                .then(|| format!("it made no progress for {limit:?} (mapreduce.task.timeout)"))
        };
        let overdue: Vec<_> =
            self.workers.iter().filter_map(|(id, worker)| Some((id, fault(worker)?))).collect();
        for (container, reason) in overdue {
            self.stop_worker(container, true, reason);
        }
    }

    /// Ends whatever attempt the worker has, and runs its task again if need be.
    pub(super) fn stop_worker(&mut self, container: ContainerId, is_failure: bool, reason: String) {
        match self.release(container) {
            Some(attempt) if is_failure => self.fail(attempt, reason),
            Some(attempt) => {
                self.close(attempt, State::Killed, reason);
                self.requeue(attempt.task);
            }
            None => {}
        }
    }

    /// Hands a container back, and returns the attempt that it was running. The master keeps its own.
    pub(super) fn release(&mut self, container: ContainerId) -> Option<TaskAttemptId> {
        if self.is_uber() {
            return self.workers.change(container, |worker| worker.attempt.take())?;
        }
        let worker = self.workers.remove(container)?;
        self.workers.leaving.insert(container);
        self.effects.push(Effect::Release(container));
        worker.attempt
    }
}
