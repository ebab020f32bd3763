//! What a task tells its master while it runs.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Counters, liveness};

/// Counters travel to the master and stay in its memory, so they cannot be one for each record.
pub(crate) const MOST_COUNTERS: usize = 1000;
/// Hadoop's limit.
const LONGEST_STATUS: usize = 512;

/// One attempt's status, progress and live counters. Clones share them, on any thread.
#[derive(Clone, Default)]
pub struct Reporter(Arc<Mutex<Report>>);

#[derive(Default)]
struct Report {
    status: String,
    counters: Counters,
    /// Where the runtime's progress stood before the job got its first record, and where it stands now.
    floor: f32,
    handed_over: f32,
    backlog: f32,
}

impl Reporter {
    /// Sets the text that listings show beside the attempt. It is cut at 512 bytes.
    pub fn set_status(&self, text: &str) {
        text[..text.floor_char_boundary(LONGEST_STATUS)].clone_into(&mut self.0.lock().status);
    }

    /// Adds to a counter that the master sees before the task ends. `out.count` is cheaper.
    pub fn count(&self, group: &str, name: &str, amount: i64) {
        let counters = &mut self.0.lock().counters;
        // One too many fails the task when it ends.
        if counters.len() <= MOST_COUNTERS {
            counters.add(group, name, amount);
        }
    }

    /// Keeps a task that is busy with one record from timing out.
    pub fn keep_alive(&self) {
        liveness::mark();
    }

    /// For a job that queues its records: the share of those it was given that is still waiting.
    pub fn set_backlog(&self, share: f32) {
        self.0.lock().backlog = share.clamp(0.0, 1.0);
    }

    /// The share of the task that is done.
    pub fn progress(&self) -> f32 {
        let Report { floor, handed_over, backlog, .. } = *self.0.lock();
        handed_over - (handed_over - floor).max(0.0) * backlog
    }

    pub fn status(&self) -> String {
        self.0.lock().status.clone()
    }

    pub fn counters(&self) -> Counters {
        self.0.lock().counters.clone()
    }

    pub(crate) fn set_handed_over(&self, progress: f32) {
        self.0.lock().handed_over = progress;
    }

    /// No backlog takes back the progress up to here.
    pub(crate) fn set_floor(&self, progress: f32) {
        self.0.lock().floor = progress;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_holds_progress_back_to_the_floor() {
        let reporter = Reporter::default();
        reporter.set_floor(0.5);
        reporter.set_handed_over(1.0);
        for (backlog, progress) in [(0.0, 1.0), (0.5, 0.75), (1.0, 0.5)] {
            reporter.set_backlog(backlog);
            assert_eq!(reporter.progress(), progress);
        }
    }
}
