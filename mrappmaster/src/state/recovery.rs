//! What a master leaves for its successor, and how that one goes on from it.

use std::collections::BTreeMap;

use heddle_mapreduce::{Counters, TaskId, TaskKind};
use serde::{Deserialize, Serialize};

use super::{Effect, JobState, Sums};
use crate::history::{CounterNames, MasterRecord, NodeRecord, State, TaskRecord};

/// A job shorter than this is cheaper to run again than to save.
const LEAST_INTERVAL_MS: u64 = 200;
/// A crash loses about one part in this many of the work, and a long job leaves few checkpoints.
const LOSS: u64 = 100;

/// The tasks that have changed since the last checkpoint, and the whole of what they refer to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    masters: Vec<MasterRecord>,
    nodes: Vec<NodeRecord>,
    job_counters: Counters,
    counter_names: CounterNames,
    pub tasks: BTreeMap<TaskId, SavedTask>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedTask {
    record: TaskRecord,
    /// Its files and folders in the output, by relative path.
    pub files: Vec<String>,
}

impl Checkpoint {
    pub fn followed_by(mut self, later: Self) -> Self {
        self.tasks.extend(later.tasks);
        Self { tasks: self.tasks, ..later }
    }
}

pub(super) struct Unsaved {
    pub tasks: BTreeMap<TaskId, Vec<String>>,
    born_ms: u64,
    saved_ms: Option<u64>,
}

impl Unsaved {
    pub fn new(now_ms: u64) -> Self {
        Self { tasks: BTreeMap::new(), born_ms: now_ms, saved_ms: None }
    }
}

impl JobState {
    pub(super) fn save_if_due(&mut self) {
        let Unsaved { tasks, born_ms, saved_ms } = &mut self.unsaved;
        let interval_ms = LEAST_INTERVAL_MS.max((self.now_ms - *born_ms) / LOSS);
        // The first one is for the sake of this master's own record.
        if (tasks.is_empty() && saved_ms.is_some())
            || self.now_ms - saved_ms.unwrap_or(*born_ms) < interval_ms
        {
            return;
        }
        *saved_ms = Some(self.now_ms);
        let tasks = std::mem::take(tasks).into_iter();
        self.effects.push(Effect::Save(Box::new(Checkpoint {
            masters: self.record.masters.clone(),
            nodes: self.record.nodes.clone(),
            job_counters: self.record.job_counters.clone(),
            counter_names: self.record.counter_names.clone(),
            tasks: tasks
                .map(|(id, files)| (id, SavedTask { record: self.task(id).clone(), files }))
                .collect(),
        })));
    }

    /// Takes over what earlier masters finished. Call it before the first event.
    pub fn resume(&mut self, earlier: Checkpoint) {
        let record = &mut self.record;
        record.masters.splice(..0, earlier.masters);
        record.summary.started_ms = record.masters.first().map_or(self.now_ms, |first| first.started_ms);
        (record.nodes, record.job_counters) = (earlier.nodes, earlier.job_counters);
        record.counter_names = earlier.counter_names;
        self.node_numbers = record.nodes.iter().map(|node| node.id.clone()).zip(0..).collect();

        for (id, saved) in earlier.tasks {
            self.resume_task(id, saved.record);
        }
        let reduces = self.tally(TaskKind::Reduce);
        if self.is_uber() && reduces.done < reduces.total {
            for node in 0..self.record.nodes.len() as u32 {
                self.forget_outputs_on(node, "its output went with its master");
            }
        }
    }

    /// Ignores all events, since an earlier master has done everything.
    pub fn seal(&mut self) {
        self.is_finished = true;
        for kind in [TaskKind::Map, TaskKind::Reduce] {
            self.sums[kind] = Sums::of_done(self.tally(kind).total);
        }
    }

    fn resume_task(&mut self, id: TaskId, mut saved: TaskRecord) {
        for attempt in &mut saved.attempts {
            self.record.endings.push(attempt.id);
            let finished_ms = *attempt.finished_ms.get_or_insert(self.now_ms);
            match attempt.state {
                State::Running => {
                    (attempt.state, attempt.diagnostics) = (State::Killed, "its master ended".to_owned());
                }
                State::Succeeded => {
                    self.sums[id.kind].add_success(finished_ms - attempt.started_ms);
                    if id.kind != self.last_kind() {
                        self.outputs_on.entry(attempt.node).or_default().push(attempt.id);
                    }
                }
                _ => {}
            }
        }
        let is_done = saved.state == State::Succeeded;
        *self.task_mut(id) = TaskRecord { state: State::Scheduled, progress: 0.0, ..saved };
        if is_done {
            self.mark_done(id);
            match id.kind {
                TaskKind::Map => self.maps_waiting.remove(id.index),
                TaskKind::Reduce => drop(self.reduces_waiting.remove(&id.index)),
            }
        }
    }
}
