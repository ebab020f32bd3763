//! Backups for attempts that lag behind their peers.

use heddle_mapreduce::{TaskAttemptId, TaskKind};

use super::placement::Errand;
use super::{JobState, Worker};

/// A backup must promise to save this much, which also covers the start of its container.
const LEAST_GAIN_MS: u64 = 1000;
/// As in Hadoop, one task in this many must be done before any is called slow.
const SAMPLE: u32 = 20;

impl JobState {
    /// Chooses anew among the attempts that have no backup yet.
    pub(super) fn plan_backups(&mut self) {
        self.errands.retain(|_, errand| !errand.is_backup);
        let kind = if self.are_maps_done() { TaskKind::Reduce } else { TaskKind::Map };
        let waiting =
            if kind == TaskKind::Map { self.maps_waiting.len() } else { self.reduces_waiting.len() };
        let tally = self.tally(kind);
        let is_time =
            waiting == 0 && self.due_errands().next().is_none() && tally.done * SAMPLE >= tally.total;
        let is_allowed = self.rules.tasks[kind].is_speculative && !self.is_uber();
        let Some(mean_ms) = self.sums[kind].mean_ms().filter(|_| is_time && is_allowed) else { return };

        let (alone, paired): (Vec<_>, Vec<_>) =
            self.workers.on(kind).partition(|(_, attempt)| self.running_attempts(attempt.task).count() == 1);
        let (caps, backups) = (self.rules.backups, paired.len() / 2);
        let of_total = caps.of_total * f64::from(tally.total);
        let of_running = caps.of_running * (alone.len() + backups) as f64;
        let cap = caps.least.max(of_total.max(of_running) as usize);

        let mut laggards = Vec::new();
        for (worker, attempt) in alone {
            let avoided = self.hosts.has_others_than(&worker.host).then(|| worker.host.clone());
            let remaining_ms = self.remaining_ms(worker, attempt, avoided.is_some(), mean_ms + LEAST_GAIN_MS);
            laggards.extend(remaining_ms.map(|remaining_ms| (remaining_ms, attempt.task, avoided)));
        }
        laggards.sort_unstable_by(|one, other| other.cmp(one));
        for (_, task, avoided) in laggards.into_iter().take(cap.saturating_sub(backups)) {
            self.errands.insert(task, Errand { avoided, is_backup: true, since_ms: self.now_ms });
        }
    }

    /// How much longer an attempt will take, if both that and its age are beyond `limit_ms`.
    fn remaining_ms(&self, worker: &Worker, id: TaskAttemptId, can_move: bool, limit_ms: u64) -> Option<u64> {
        let attempt = self.record.attempt(id)?;
        let since = |time_ms: u64| self.now_ms - time_ms.max(self.unhindered_ms(id.task.kind));
        let (elapsed_ms, progress) = (since(attempt.started_ms), f64::from(attempt.progress));
        let at_this_rate_ms =
            if progress > 0.0 { (elapsed_ms as f64 * (1.0 / progress - 1.0)) as u64 } else { 0 };
        // One that stands still is taken to do so for as long again. On the same host a backup would be
        // just as slow, so there it is only for an attempt that shows no life at all.
        let remaining_ms =
            if can_move { at_this_rate_ms.max(since(worker.moved_ms)) } else { since(worker.active_ms) };
        (elapsed_ms.min(remaining_ms) > limit_ms).then_some(remaining_ms)
    }
}
