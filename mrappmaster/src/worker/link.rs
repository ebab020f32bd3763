//! One attempt's line to its master.

use std::time::Instant;

use heddle_mapreduce::{LinkError, MapOutputEvent, Phase, Reporter, TaskAttemptId, TaskLink};
use parking_lot::Mutex;

use crate::protocol::{self, MasterLink, Word};

pub(super) struct AttemptLink {
    pub attempt: TaskAttemptId,
    master: MasterLink,
    reporter: Reporter,
    started: Instant,
    phases: Mutex<Vec<(Phase, u64)>>,
    /// The master leaves out lost outputs, so its place in its list is not the number of events seen.
    cursor: Mutex<usize>,
}

impl AttemptLink {
    pub fn new(master: MasterLink, attempt: TaskAttemptId) -> Self {
        let (reporter, phases, cursor) = Default::default();
        Self { attempt, master, reporter, started: Instant::now(), phases, cursor }
    }

    pub fn word(&self) -> Word {
        Word {
            attempt: self.attempt,
            progress: self.reporter.progress(),
            phases: self.phases.lock().clone(),
            status: self.reporter.status(),
            counters: self.reporter.counters(),
        }
    }
}

impl TaskLink for AttemptLink {
    /// The reporter has it too.
    fn set_progress(&self, _: f32) {}

    fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }

    fn set_phase(&self, phase: Phase) {
        self.phases.lock().push((phase, self.started.elapsed().as_millis() as u64));
    }

    fn map_outputs(&self, _: usize) -> Result<Vec<MapOutputEvent>, LinkError> {
        let mut cursor = self.cursor.lock();
        loop {
            let reply = self.master.call(&protocol::MAP_OUTPUTS, &(self.attempt, *cursor))?;
            let events;
            (*cursor, events) = reply.ok_or("the attempt is no longer wanted")?;
            if !events.is_empty() {
                return Ok(events);
            }
        }
    }

    fn fetch_failed(&self, map: TaskAttemptId) {
        // If the master is gone, the next pulse ends this process.
        let _ = self.master.call(&protocol::FETCH_FAILED, &map);
    }
}
