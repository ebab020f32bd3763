//! Which task a free worker runs next.

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{TaskId, TaskKind};

use super::{JobState, Worker};

/// A worker this old is handed back after its attempt, so that the scheduler can give others a turn.
const MOST_REUSE_MS: u64 = 10_000;
/// The same when there is no room for another container, so that others may well be waiting.
const MOST_REUSE_WHEN_FULL_MS: u64 = 2000;
/// How long a retry waits for another host than the one on which it failed.
const MOST_DETOUR_MS: u64 = 1000;

/// A retry or a backup.
pub(super) struct Errand {
    pub avoided: Option<String>,
    pub is_backup: bool,
    pub since_ms: u64,
}

impl JobState {
    pub(super) fn employ_idle_workers(&mut self) {
        let mut may_wait = Vec::new();
        for container in Vec::from_iter(self.workers.idle.iter().copied()) {
            let Some(worker) = self.workers.get(container) else { continue };
            let (is_reusable, suits_reducer) =
                (self.is_reusable(worker), self.fits(worker, TaskKind::Reduce));
            if is_reusable && self.assign(container) {
                continue;
            }
            if is_reusable && suits_reducer {
                may_wait.push(container);
            } else {
                self.release(container);
            }
        }
        // A worker that waited while a task could start might hold the only room for it.
        let are_last_maps_running = self.maps_waiting.len() == 0 && !self.are_maps_done();
        let wanted = if are_last_maps_running { self.reduces_waiting.len() } else { 0 };
        for container in may_wait.into_iter().skip(wanted) {
            self.release(container);
        }
    }

    /// Gives a free worker an attempt, if there is one that it should run.
    pub(super) fn assign(&mut self, container: ContainerId) -> bool {
        let worker = self.workers.get(container).filter(|worker| !self.hosts.is_shunned(&worker.host));
        let Some(task) = worker.and_then(|worker| self.next_task(worker)) else { return false };
        let is_backup = self.errands.remove(&task).is_some_and(|errand| errand.is_backup);
        match task.kind {
            TaskKind::Map => {
                self.maps_waiting.remove(task.index);
                self.crowded_ms = None;
            }
            TaskKind::Reduce => drop(self.reduces_waiting.remove(&task.index)),
        }
        self.start_attempt(task, container, is_backup);
        true
    }

    fn next_task(&self, worker: &Worker) -> Option<TaskId> {
        let suits = |task: TaskId, errand: &Errand| {
            errand.avoided.as_ref() != Some(&worker.host) && self.fits(worker, task.kind)
        };
        let errand = self.due_errands().find(|(task, errand)| suits(*task, errand)).map(|(task, _)| task);
        let waiting = |kind, index: Option<u32>| {
            let index = index.filter(|_| self.fits(worker, kind) && self.vacancies(kind) > 0)?;
            Some(self.record.summary.id.task(kind, index))
        };
        errand
            .or_else(|| waiting(TaskKind::Map, self.nearest_map(worker)))
            .or_else(|| waiting(TaskKind::Reduce, self.reduces_waiting.first().copied()))
    }

    /// A worker that has run out of input on its host is better handed back: the ResourceManager knows
    /// whether there is room beside the rest.
    fn nearest_map(&self, worker: &Worker) -> Option<u32> {
        let has_no_choice = self.is_uber() || !self.hosts.has_others_than(&worker.host);
        let may_stray = has_no_choice || (worker.is_stray && !self.asks.is_patient);
        let rack = &self.record.nodes[worker.node as usize].rack;
        (self.maps_waiting.first_suited_to(&worker.host))
            .or_else(|| self.maps_waiting.first_near(rack).filter(|_| may_stray))
    }

    pub(super) fn due_errands(&self) -> impl Iterator<Item = (TaskId, &Errand)> {
        let errands = self.errands.iter().map(|(task, errand)| (*task, errand));
        errands.take_while(|(task, _)| task.kind == TaskKind::Map || self.are_maps_done())
    }

    pub(super) fn are_maps_wanting(&self) -> bool {
        self.maps_waiting.len() > 0
            || self.errands.keys().next().is_some_and(|task| task.kind == TaskKind::Map)
    }

    /// How many more of the tasks that wait may start now.
    pub(super) fn vacancies(&self, kind: TaskKind) -> usize {
        let cores = (u64::from(self.cores) / self.rules.tasks[kind].size.vcores).max(1) as usize;
        let maps = self.tally(TaskKind::Map);
        let width = if kind == TaskKind::Map || self.are_maps_done() {
            // More than one for each core only makes them evict each other's caches, unless they mostly
            // wait: then the number triples with every pulse.
            cores + 2 * self.workers.blocked[kind]
        } else if self.is_uber() || f64::from(maps.done) < self.rules.slow_start * f64::from(maps.total) {
            0
        } else if self.are_maps_wanting() {
            cores.min(self.workers.busy[TaskKind::Map])
        } else {
            cores
        };
        width.saturating_sub(self.workers.busy[kind])
    }

    pub(super) fn end_long_detours(&mut self) {
        for errand in self.errands.values_mut() {
            if !errand.is_backup && self.now_ms - errand.since_ms >= MOST_DETOUR_MS {
                errand.avoided = None;
            }
        }
    }

    fn fits(&self, worker: &Worker, kind: TaskKind) -> bool {
        self.is_uber() || worker.memory_mb >= self.rules.tasks[kind].size.memory_mb
    }

    fn is_reusable(&self, worker: &Worker) -> bool {
        let is_full = self.asks.headroom_mb.is_some_and(|headroom_mb| headroom_mb < worker.memory_mb);
        let limit_ms = if is_full { MOST_REUSE_WHEN_FULL_MS } else { MOST_REUSE_MS };
        let is_wanted = !worker.is_warned && !self.hosts.is_shunned(&worker.host);
        self.is_uber() || (is_wanted && self.now_ms - worker.granted_ms < limit_ms)
    }
}
