//! Attempts from start to end, and the record of them.

use heddle_common::ids::ContainerId;
use heddle_mapreduce::{Phase, TaskAttemptId, TaskId, TaskKind};

use super::placement::Errand;
use super::{Effect, JobState, Verdict};
use crate::history::{AttemptRecord, JOB_COUNTERS, PackedCounters, State, Tally, TaskRecord};
use crate::protocol::{Ending, FailedAttempt, Word};

/// Progress is summed in whole parts, so that no rounding builds up.
const PARTS: u64 = 1_000_000;
/// The most that a task shows until it is done.
const NEARLY: f32 = 0.99;
/// Each task has its own limit, but tasks may all use different names.
const MOST_COUNTERS: u32 = 10_000;

/// Over the tasks of one kind.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    progress: u64,
    successes: u64,
    success_ms: u64,
}

impl Sums {
    pub fn of_done(tasks: u32) -> Self {
        Self { progress: PARTS * u64::from(tasks), ..Self::default() }
    }

    pub fn percent_of(&self, tasks: u32) -> u8 {
        (100 * self.progress / (PARTS * u64::from(tasks.max(1)))) as u8
    }

    /// How long a successful attempt takes.
    pub fn mean_ms(&self) -> Option<u64> {
        self.success_ms.checked_div(self.successes)
    }

    pub fn add_success(&mut self, duration_ms: u64) {
        self.successes += 1;
        self.success_ms += duration_ms;
    }
}

impl JobState {
    pub(super) fn start_attempt(&mut self, task: TaskId, container: ContainerId, is_backup: bool) {
        let last = self.task(task).attempts.last();
        let id = task.attempt(last.map_or(0, |last| last.id.attempt + 1).max(self.first_attempt));
        let now_ms = self.now_ms;
        let node = self.workers.change(container, |worker| {
            (worker.attempt, worker.active_ms, worker.moved_ms) = (Some(id), now_ms, now_ms);
            worker.complaints.clear();
            worker.node
        });
        let Some(node) = node else { return };
        let record = self.task_mut(task);
        record.state = State::Running;
        record.attempts.reserve_exact(1);
        record.attempts.push(AttemptRecord {
            id,
            state: State::Running,
            container,
            node,
            shuffle_port: None,
            is_backup,
            started_ms: now_ms,
            shuffled_ms: None,
            merged_ms: None,
            finished_ms: None,
            phase: if task.kind == TaskKind::Map { Phase::Map } else { Phase::Shuffle },
            progress: 0.0,
            status: String::new(),
            diagnostics: String::new(),
            counters: PackedCounters::default(),
        });

        self.count(&format!("Launched {} tasks", noun(task.kind)), 1);
        if task.kind == TaskKind::Map {
            self.count(self.maps_waiting.locality(task.index, &self.record.nodes[node as usize]), 1);
        }
        if self.is_uber() {
            self.count("TOTAL_LAUNCHED_UBERTASKS", 1);
            self.count(
                if task.kind == TaskKind::Map { "NUM_UBER_SUBMAPS" } else { "NUM_UBER_SUBREDUCES" },
                1,
            );
        }
    }

    /// Records what a running attempt says of itself, and returns whether it has come further.
    pub(super) fn note(&mut self, word: Word) -> bool {
        let counters = self.record.counter_names.pack(&word.counters);
        let attempt = self.attempt_mut(word.attempt);
        let has_moved = word.progress > attempt.progress;
        attempt.progress = attempt.progress.max(word.progress).min(1.0);
        for (phase, after_ms) in word.phases {
            let at_ms = Some(attempt.started_ms + after_ms);
            *(if phase == Phase::Sort { &mut attempt.shuffled_ms } else { &mut attempt.merged_ms }) = at_ms;
            attempt.phase = phase;
        }
        (attempt.status, attempt.counters) = (word.status, counters);
        self.follow_attempts(word.attempt.task);
        if self.record.counter_names.count() > MOST_COUNTERS {
            self.finish(Verdict::failed(format!(
                "its tasks made more than {MOST_COUNTERS} different counters"
            )));
        }
        has_moved
    }

    pub(super) fn on_ended(&mut self, container: ContainerId, last_word: Word, ending: Ending) {
        let attempt = last_word.attempt;
        let Some(worker) = self.workers.get(container).filter(|worker| worker.attempt == Some(attempt))
        else {
            return;
        };
        self.hosts.note_alive(&worker.host);
        self.note(last_word);
        match ending {
            _ if self.is_finished => {}
            Ending::Succeeded { shuffle_port } => self.succeed(container, attempt, shuffle_port),
            // The failure may have left the process in any state.
            Ending::Failed(reason) => self.stop_worker(container, true, reason),
        }
    }

    /// The first attempt to finish wins.
    fn succeed(&mut self, container: ContainerId, winner: TaskAttemptId, shuffle_port: Option<u16>) {
        let (task, now_ms) = (winner.task, self.now_ms);
        self.workers.change(container, |worker| {
            (worker.attempt, worker.active_ms, worker.heard_ms) = (None, now_ms, now_ms);
        });
        let attempt = self.attempt_mut(winner);
        (attempt.shuffle_port, attempt.progress) = (shuffle_port, 1.0);
        let (node, started_ms) = (attempt.node, attempt.started_ms);
        let duration_ms = now_ms - started_ms.max(self.unhindered_ms(task.kind));
        self.sums[task.kind].add_success(duration_ms);
        self.close(winner, State::Succeeded, String::new());
        self.task_mut(task).winner = Some(winner.attempt);

        self.errands.remove(&task);
        let rivals: Vec<_> = self.running_attempts(task).map(|rival| (rival.id, rival.container)).collect();
        for (rival, container) in rivals {
            self.release(container);
            self.close(rival, State::Killed, format!("{winner} finished first"));
        }
        if task.kind != self.last_kind() {
            self.outputs_on.entry(node).or_default().push(winner);
        }
        if self.writes_output(task.kind) {
            self.set_progress(task, NEARLY);
            self.effects.push(Effect::Gather(winner));
        } else {
            self.complete(task, Vec::new());
        }
    }

    pub(super) fn complete(&mut self, task: TaskId, files: Vec<String>) {
        self.mark_done(task);
        self.unsaved.tasks.insert(task, files);
    }

    pub(super) fn mark_done(&mut self, task: TaskId) {
        self.task_mut(task).state = State::Succeeded;
        self.set_progress(task, 1.0);
        self.tally_mut(task.kind).done += 1;
        if task.kind == TaskKind::Map && self.are_maps_done() {
            self.mapped_ms = self.now_ms;
        }
    }

    pub(super) fn fail(&mut self, attempt: TaskAttemptId, reason: String) {
        // As in Hadoop: the master's process cannot be replaced as a worker's is.
        let limit = if self.is_uber() { 1 } else { self.rules.tasks[attempt.task.kind].max_failures };
        let Some(host) = self.blame(attempt, reason, limit) else { return };
        if self.running_attempts(attempt.task).next().is_none() {
            self.task_mut(attempt.task).state = State::Scheduled;
            let avoided = self.hosts.has_others_than(&host).then_some(host);
            self.errands.insert(attempt.task, Errand { avoided, is_backup: false, since_ms: self.now_ms });
        }
    }

    /// Holds a failure against the task and its host. Returns that host, unless the job has now failed.
    pub(super) fn blame(&mut self, attempt: TaskAttemptId, reason: String, limit: usize) -> Option<String> {
        self.close(attempt, State::Failed, reason.clone());
        let node = self.attempt_mut(attempt).node;
        let host = self.record.nodes[node as usize].id.host.clone();
        self.hosts.strike(&host);
        let failures =
            self.task(attempt.task).attempts.iter().filter(|any| any.state == State::Failed).count();
        if failures < limit {
            self.failures.push(FailedAttempt { attempt, reason });
            return Some(host);
        }
        self.task_mut(attempt.task).state = State::Failed;
        let times = if failures == 1 { String::new() } else { format!(" {failures} times") };
        self.finish(Verdict::failed(format!("{} failed{times}: {reason}", attempt.task)));
        None
    }

    /// Lets a task wait its turn again, unless another of its attempts still runs.
    pub(super) fn requeue(&mut self, task: TaskId) {
        if self.running_attempts(task).next().is_some() {
            return;
        }
        self.errands.remove(&task);
        self.task_mut(task).state = State::Scheduled;
        match task.kind {
            TaskKind::Map => self.maps_waiting.add(task.index),
            TaskKind::Reduce => drop(self.reduces_waiting.insert(task.index)),
        }
    }

    /// Records the end of an attempt, or the loss of a map's output.
    pub(super) fn close(&mut self, id: TaskAttemptId, state: State, diagnostics: String) {
        let (now_ms, noun, size) = (self.now_ms, noun(id.task.kind), self.rules.tasks[id.task.kind].size);
        let attempt = self.attempt_mut(id);
        (attempt.state, attempt.diagnostics) = (state, diagnostics);
        if attempt.finished_ms.is_none() {
            attempt.finished_ms = Some(now_ms);
            let spent_ms = now_ms - attempt.started_ms;
            self.count(&format!("Total time spent by all {noun} tasks (ms)"), spent_ms);
            for (unit, amount) in [("megabyte", size.memory_mb), ("vcore", size.vcores)] {
                self.count(
                    &format!("Total {unit}-milliseconds taken by all {noun} tasks"),
                    spent_ms * amount,
                );
            }
        }
        self.record.endings.push(id);
        match state {
            State::Failed => self.count(&format!("Failed {noun} tasks"), 1),
            State::Killed => self.count(&format!("Killed {noun} tasks"), 1),
            _ => return,
        }
        self.follow_attempts(id.task);
    }

    /// Gives a final state to each task that lacks one when the job ends.
    pub(super) fn close_tasks(&mut self, job_state: State) {
        let tasks = self.record.maps.iter().chain(&self.record.reduces);
        let open: Vec<_> = tasks.filter(|task| !task.state.is_final()).map(|task| task.id).collect();
        for task in open {
            if job_state == State::Succeeded {
                // Its output was lost, but only after every reducer had it.
                self.mark_done(task);
            } else {
                self.task_mut(task).state = State::Killed;
            }
        }
    }

    pub(super) fn running_attempts(&self, task: TaskId) -> impl Iterator<Item = &AttemptRecord> {
        self.task(task).attempts.iter().filter(|attempt| attempt.state == State::Running)
    }

    fn follow_attempts(&mut self, task: TaskId) {
        let furthest = self.running_attempts(task).map(|attempt| attempt.progress).fold(0.0, f32::max);
        self.set_progress(task, furthest.min(NEARLY));
    }

    fn set_progress(&mut self, task: TaskId, progress: f32) {
        let parts = |progress: f32| (progress * PARTS as f32) as u64;
        let former = std::mem::replace(&mut self.task_mut(task).progress, progress);
        let sum = self.sums[task.kind].progress + parts(progress) - parts(former);
        self.sums[task.kind].progress = sum;
        let tally = self.tally_mut(task.kind);
        tally.progress = (sum as f64 / (PARTS * u64::from(tally.total)) as f64) as f32;
    }

    fn count(&mut self, name: &str, amount: u64) {
        self.record.job_counters.add(JOB_COUNTERS, name, amount as i64);
    }

    pub(super) fn task(&self, id: TaskId) -> &TaskRecord {
        &self.record.tasks(id.kind)[id.index as usize]
    }

    pub(super) fn task_mut(&mut self, id: TaskId) -> &mut TaskRecord {
        let tasks = if id.kind == TaskKind::Map { &mut self.record.maps } else { &mut self.record.reduces };
        &mut tasks[id.index as usize]
    }

    fn attempt_mut(&mut self, id: TaskAttemptId) -> &mut AttemptRecord {
        let attempts = &mut self.task_mut(id.task).attempts;
        attempts.iter_mut().rfind(|attempt| attempt.id == id).expect("an attempt is recorded when it starts")
    }

    pub(super) fn tally(&self, kind: TaskKind) -> Tally {
        if kind == TaskKind::Map { self.record.summary.maps } else { self.record.summary.reduces }
    }

    pub(super) fn tally_mut(&mut self, kind: TaskKind) -> &mut Tally {
        if kind == TaskKind::Map { &mut self.record.summary.maps } else { &mut self.record.summary.reduces }
    }
}

fn noun(kind: TaskKind) -> &'static str {
    if kind == TaskKind::Map { "map" } else { "reduce" }
}
