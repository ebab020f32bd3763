//! A job's decisions: events and the time go in, effects come out. It knows no socket, clock or file.
//!
//! A worker is a container whose process runs one attempt after another. Reducers start when the last map
//! has finished, in the maps' workers where they fit.

mod asks;
mod backlog;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{Counters, JobId, MapOutputEvent, Room, TaskAttemptId, TaskId, TaskKind};
use heddle_yarn::exit_status;

use crate::protocol::{Ending, FailedAttempt, JobReport, Progress, Pulse};
pub(crate) use backlog::Replicas;
use backlog::{Backlog, Locality};

/// A worker this old is handed back after its attempt, so that the scheduler can give others a turn.
const MAX_REUSE: Duration = Duration::from_secs(10);
/// How long a worker waits for the last maps, in order to run a reducer.
const MAX_WAIT: Duration = Duration::from_secs(2);
const JOB_COUNTERS: &str = "Job Counters";

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub map: TaskRules,
    pub reduce: TaskRules,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) struct TaskRules {
    pub memory_mb: u64,
    pub max_failures: u32,
}

impl Rules {
    fn of(&self, kind: TaskKind) -> TaskRules {
        match kind {
            TaskKind::Map => self.map,
            TaskKind::Reduce => self.reduce,
        }
    }
}

/// What a job consists of.
pub(crate) struct Outline {
    pub id: JobId,
    pub maps: Vec<Replicas>,
    pub reduces: u32,
    pub has_output: bool,
    /// Keeps this master's attempt ids apart from its predecessors'.
    pub first_attempt: u32,
}

#[derive(Debug)]
pub(crate) enum Event {
    Granted {
        container: ContainerId,
        host: String,
        memory_mb: u64,
    },
    /// The container has ended, or could not be started.
    Lost {
        container: ContainerId,
        exit_status: i32,
        diagnostics: String,
    },
    Pulse(ContainerId, Pulse),
    Ended(ContainerId, TaskAttemptId, Ending),
    /// The reducer in this container cannot get that map's output.
    FetchFailed(ContainerId, TaskAttemptId),
    /// The answer to [`Effect::Gather`].
    Gathered(TaskAttemptId),
    /// Something outside the tasks dooms the job.
    Doomed(String),
    Tick,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Launch(ContainerId),
    Release(ContainerId),
    /// Move this attempt's files into the output.
    Gather(TaskAttemptId),
    /// The last effect. Publish the output unless the report holds a failure.
    Finish(JobReport),
}

pub(crate) struct Worker {
    host: String,
    pub memory_mb: u64,
    pub attempt: Option<TaskAttemptId>,
    progress: f32,
    is_blocked: bool,
    granted_at: Instant,
    /// When its attempt last began, advanced or ended.
    active_at: Instant,
}

#[derive(Default)]
struct Task {
    attempts: u32,
    failures: u32,
    /// The attempt whose output stands.
    winner: Option<u32>,
    /// A map that runs again for lost output must not count twice.
    is_counted: bool,
}

pub(crate) struct JobState {
    id: JobId,
    rules: Rules,
    room: Room,
    has_output: bool,
    first_attempt: u32,
    maps: Tally,
    reduces: Tally,
    tasks: BTreeMap<TaskId, Task>,
    maps_waiting: Backlog,
    reduces_waiting: BTreeSet<u32>,
    workers: BTreeMap<ContainerId, Worker>,
    map_outputs: Vec<MapOutputEvent>,
    failures: Vec<FailedAttempt>,
    counters: Counters,
    told: asks::Wishes,
    granted_since_told: bool,
    is_finished: bool,
    effects: Vec<Effect>,
}

#[derive(Clone, Copy)]
struct Tally {
    done: u32,
    total: u32,
}

impl JobState {
    pub fn new(outline: Outline, rules: Rules, room: Room) -> Self {
        Self {
            id: outline.id,
            rules,
            room,
            has_output: outline.has_output,
            first_attempt: outline.first_attempt,
            maps: Tally { done: 0, total: outline.maps.len() as u32 },
            reduces: Tally { done: 0, total: outline.reduces },
            tasks: BTreeMap::new(),
            maps_waiting: Backlog::new(outline.maps),
            reduces_waiting: (0..outline.reduces).collect(),
            workers: BTreeMap::new(),
            map_outputs: Vec::new(),
            failures: Vec::new(),
            counters: Counters::new(),
            told: asks::Wishes::new(),
            granted_since_told: false,
            is_finished: false,
            effects: Vec::new(),
        }
    }

    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Effect> {
        if self.is_finished {
            return Vec::new();
        }
        match event {
            Event::Granted { container, host, memory_mb } => self.on_granted(container, host, memory_mb, now),
            Event::Lost { container, exit_status, diagnostics } => {
                self.on_lost(container, exit_status, &diagnostics)
            }
            Event::Pulse(container, pulse) => self.on_pulse(container, pulse, now),
            Event::Ended(container, attempt, ending) => self.on_ended(container, attempt, ending, now),
            Event::FetchFailed(container, map) => self.on_fetch_failed(container, map),
            Event::Gathered(attempt) => self.tally(attempt.task.kind).done += 1,
            Event::Doomed(reason) => self.finish(Some(reason)),
            Event::Tick => self.on_tick(now),
        }
        self.employ_free_workers(now);
        if self.maps.done == self.maps.total && self.reduces.done == self.reduces.total {
            self.finish(None);
        }
        std::mem::take(&mut self.effects)
    }

    /// `None` once the container is no longer wanted.
    pub fn worker(&self, container: ContainerId) -> Option<&Worker> {
        self.workers.get(&container)
    }

    /// A later entry for a map supersedes an earlier one.
    pub fn map_outputs(&self) -> &[MapOutputEvent] {
        &self.map_outputs
    }

    pub fn failures(&self) -> &[FailedAttempt] {
        &self.failures
    }

    pub fn progress(&self) -> Progress {
        let percent = |kind, Tally { done, total }| {
            let running: f32 = self.workers_on(kind).map(|worker| worker.progress.min(0.99)).sum();
            (100.0 * (f64::from(done) + f64::from(running)) / f64::from(total.max(1))) as u8
        };
        let maps = if self.maps.total == 0 { 100 } else { percent(TaskKind::Map, self.maps) };
        Progress { maps, reduces: percent(TaskKind::Reduce, self.reduces) }
    }

    fn on_granted(&mut self, container: ContainerId, host: String, memory_mb: u64, now: Instant) {
        self.granted_since_told = true;
        let (granted_at, active_at) = (now, now);
        let worker = Worker {
            host,
            memory_mb,
            attempt: None,
            progress: 0.0,
            is_blocked: false,
            granted_at,
            active_at,
        };
        self.workers.insert(container, worker);
        if self.assign(container, now) {
            self.effects.push(Effect::Launch(container));
        } else {
            self.release(container);
        }
    }

    fn on_lost(&mut self, container: ContainerId, status: i32, diagnostics: &str) {
        let Some(attempt) = self.release(container) else { return };
        match status {
            exit_status::ABORTED | exit_status::PREEMPTED => self.requeue(attempt.task),
            _ => self
                .fail(attempt, format!("its container ended with status {status}: {}", diagnostics.trim())),
        }
    }

    fn on_pulse(&mut self, container: ContainerId, pulse: Pulse, now: Instant) {
        let Some(worker) = self.workers.get_mut(&container).filter(|worker| worker.attempt.is_some()) else {
            return;
        };
        worker.is_blocked = pulse.is_blocked;
        let progress = pulse.progress.filter(|(attempt, _)| worker.attempt == Some(*attempt));
        worker.progress = progress.map_or(worker.progress, |(_, progress)| progress);
        if progress.is_some() || pulse.has_advanced {
            worker.active_at = now;
        }
    }

    fn on_ended(&mut self, container: ContainerId, attempt: TaskAttemptId, ending: Ending, now: Instant) {
        let Some(worker) = self.workers.get_mut(&container).filter(|worker| worker.attempt == Some(attempt))
        else {
            return;
        };
        (worker.attempt, worker.active_at) = (None, now);
        let (counters, shuffle) = match ending {
            Ending::Succeeded { counters, shuffle } => (counters, shuffle),
            Ending::Failed(reason) => {
                // The failure may have left the process in any state.
                self.release(container);
                return self.fail(attempt, reason);
            }
        };
        let task = self.tasks.entry(attempt.task).or_default();
        task.winner = Some(attempt.attempt);
        if !std::mem::replace(&mut task.is_counted, true) {
            self.counters.merge(&counters);
        }
        if self.writes_output(attempt.task.kind) {
            self.effects.push(Effect::Gather(attempt));
        } else {
            self.tally(attempt.task.kind).done += 1;
        }
        if attempt.task.kind == TaskKind::Map {
            self.map_outputs.push(MapOutputEvent { attempt, shuffle: Some(shuffle) });
        }
    }

    /// The reducer gives up its container, so that the map can run again even on a full cluster.
    fn on_fetch_failed(&mut self, container: ContainerId, map: TaskAttemptId) {
        let Some(reducer) = self.release(container) else { return };
        self.requeue(reducer.task);
        if self
            .tasks
            .get_mut(&map.task)
            .and_then(|task| task.winner.take_if(|winner| *winner == map.attempt))
            .is_some()
        {
            self.maps.done -= 1;
            self.fail(map, format!("{reducer} could not fetch its output"));
        }
    }

    fn on_tick(&mut self, now: Instant) {
        let is_overdue = |worker: &Worker| {
            let limit = if worker.attempt.is_some() { self.rules.timeout } else { Some(MAX_WAIT) };
            limit.is_some_and(|limit| now - worker.active_at > limit)
        };
        let overdue: Vec<_> =
            self.workers.iter().filter(|(_, worker)| is_overdue(worker)).map(|(id, _)| *id).collect();
        for container in overdue {
            if let (Some(attempt), Some(timeout)) = (self.release(container), self.rules.timeout) {
                self.fail(attempt, format!("it made no progress for {timeout:?} (mapreduce.task.timeout)"));
            }
        }
    }

    pub fn writes_output(&self, kind: TaskKind) -> bool {
        self.has_output && (kind == TaskKind::Reduce || self.reduces.total == 0)
    }

    /// The kind of task that may start now, and how many wait.
    fn runnable(&self) -> Option<(TaskKind, usize)> {
        let phase = if self.maps.done < self.maps.total {
            (TaskKind::Map, self.maps_waiting.len())
        } else {
            (TaskKind::Reduce, self.reduces_waiting.len())
        };
        (phase.1 > 0 && !self.is_finished).then_some(phase)
    }

    /// How many attempts to run at once. More than one for each core only makes them evict each other's
    /// caches, unless they mostly wait: then the number triples with every pulse.
    fn width(&self) -> usize {
        self.room.cores.max(1) as usize + 2 * self.workers.values().filter(|worker| worker.is_blocked).count()
    }

    fn workers_on(&self, kind: TaskKind) -> impl Iterator<Item = &Worker> {
        self.workers
            .values()
            .filter(move |worker| worker.attempt.is_some_and(|attempt| attempt.task.kind == kind))
    }

    fn busy_workers(&self, kind: TaskKind) -> usize {
        self.workers_on(kind).count()
    }

    fn employ_free_workers(&mut self, now: Instant) {
        let free: Vec<_> =
            self.workers.iter().filter(|(_, worker)| worker.attempt.is_none()).map(|(id, _)| *id).collect();
        let mut may_wait = Vec::new();
        for container in free {
            let Worker { granted_at, memory_mb, .. } = self.workers[&container];
            let is_young = now - granted_at < MAX_REUSE;
            if is_young && self.assign(container, now) {
                continue;
            }
            if is_young && memory_mb >= self.rules.reduce.memory_mb {
                may_wait.push(container);
            } else {
                self.release(container);
            }
        }
        // A worker that waited while a task could start might hold the only room for it.
        let wanted = if self.runnable().is_none() { self.reduces_waiting.len() } else { 0 };
        for container in may_wait.into_iter().skip(wanted) {
            self.release(container);
        }
    }

    /// Gives a free worker an attempt, if there is one that it should run.
    fn assign(&mut self, container: ContainerId, now: Instant) -> bool {
        let Some((kind, _)) = self.runnable() else { return false };
        let worker = &self.workers[&container];
        if worker.memory_mb < self.rules.of(kind).memory_mb || self.busy_workers(kind) >= self.width() {
            return false;
        }
        let next = match kind {
            TaskKind::Map => self.maps_waiting.take_nearest(&worker.host),
            TaskKind::Reduce => self.reduces_waiting.pop_first().map(|index| (index, Locality::Elsewhere)),
        };
        let (Some((index, locality)), Some(worker)) = (next, self.workers.get_mut(&container)) else {
            return false;
        };
        let id = self.id.task(kind, index);
        let task = self.tasks.entry(id).or_default();
        (worker.attempt, worker.progress, worker.active_at) =
            (Some(id.attempt(self.first_attempt + task.attempts)), 0.0, now);
        task.attempts += 1;

        self.count("Launched", kind);
        match locality {
            Locality::Host => self.count("Data-local", kind),
            Locality::Rack => self.count("Rack-local", kind),
            Locality::Elsewhere => {}
        }
        true
    }

    /// Hands a container back, and returns the attempt that it was running.
    fn release(&mut self, container: ContainerId) -> Option<TaskAttemptId> {
        let worker = self.workers.remove(&container)?;
        self.effects.push(Effect::Release(container));
        worker.attempt
    }

    fn fail(&mut self, attempt: TaskAttemptId, reason: String) {
        self.count("Failed", attempt.task.kind);
        let task = self.tasks.entry(attempt.task).or_default();
        task.failures += 1;
        let failures = task.failures;
        if failures < self.rules.of(attempt.task.kind).max_failures {
            self.failures.push(FailedAttempt { attempt, reason });
            self.requeue(attempt.task);
        } else {
            let times = if failures == 1 { String::new() } else { format!(" {failures} times") };
            self.finish(Some(format!("{} failed{times}: {reason}", attempt.task)));
        }
    }

    fn requeue(&mut self, task: TaskId) {
        match task.kind {
            TaskKind::Map => self.maps_waiting.add(task.index),
            TaskKind::Reduce => drop(self.reduces_waiting.insert(task.index)),
        }
    }

    fn finish(&mut self, failure: Option<String>) {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.workers.clear();
            self.effects.push(Effect::Finish(JobReport { counters: self.counters.clone(), failure }));
        }
    }

    fn tally(&mut self, kind: TaskKind) -> &mut Tally {
        match kind {
            TaskKind::Map => &mut self.maps,
            TaskKind::Reduce => &mut self.reduces,
        }
    }

    fn count(&mut self, adjective: &str, kind: TaskKind) {
        let noun = if kind == TaskKind::Map { "map" } else { "reduce" };
        self.counters.add(JOB_COUNTERS, &format!("{adjective} {noun} tasks"), 1);
    }
}
