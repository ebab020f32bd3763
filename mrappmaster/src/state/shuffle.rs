//! Where the maps' output is, what happens when it is lost, and reducers that stand in the maps' way.

use heddle_common::ids::ContainerId;
use heddle_common::net::Address;
use heddle_mapreduce::{MapOutputEvent, Phase, TaskAttemptId, TaskKind};
use heddle_yarn::NodeId;

use super::JobState;
use crate::history::State;
use crate::protocol::MapOutputs;

/// Bounds one reply, and the time for which it holds up the job.
const MOST_EVENTS: usize = 10_000;
/// Lost output is seldom the map's fault, so it gets this many tries however few the settings allow.
const LEAST_TRIES: usize = 4;
/// How long maps wait for room that the ResourceManager says there is, before reducers make way.
const MOST_CROWDED_MS: u64 = 2000;

impl JobState {
    /// The outputs that stand among the endings from `cursor` on, and the cursor after them.
    pub fn map_outputs(&self, cursor: usize) -> Option<MapOutputs> {
        let endings = self.record.endings.get(cursor..)?.chunks(MOST_EVENTS).next()?;
        let maps = endings.iter().filter(|id| id.task.kind == TaskKind::Map);
        let events = maps.filter_map(|&id| {
            let attempt = self.record.attempt(id).filter(|attempt| attempt.state == State::Succeeded)?;
            let host = &self.record.node_of(attempt).id.host;
            Some(MapOutputEvent {
                attempt: id,
                shuffle: attempt.shuffle_port.map(|port| Address::new(host, port)),
            })
        });
        Some((cursor + endings.len(), events.collect()))
    }

    /// Since when nothing has kept attempts of this kind from getting on.
    pub(super) fn unhindered_ms(&self, kind: TaskKind) -> u64 {
        if kind == TaskKind::Reduce { self.mapped_ms } else { 0 }
    }

    pub(super) fn waits_for_maps(&self, attempt: TaskAttemptId) -> bool {
        !self.are_maps_done() && self.is_shuffling(attempt)
    }

    fn is_shuffling(&self, attempt: TaskAttemptId) -> bool {
        self.record.attempt(attempt).is_some_and(|attempt| attempt.phase == Phase::Shuffle)
    }

    fn stands(&self, map: TaskAttemptId) -> bool {
        map.task.kind == TaskKind::Map
            && self.record.attempt(map).is_some_and(|map| map.state == State::Succeeded)
    }

    pub(super) fn on_fetch_failed(&mut self, container: ContainerId, map: TaskAttemptId) {
        let reducer = self.workers.get(container).and_then(|worker| worker.attempt);
        let Some(reducer) =
            reducer.filter(|reducer| reducer.task.kind == TaskKind::Reduce && self.stands(map))
        else {
            return;
        };
        if self.workers.change(container, |worker| worker.complaints.insert(map.task.index)) == Some(false) {
            return self.stop_worker(
                container,
                true,
                format!("it could fetch no copy of the output of {}", map.task),
            );
        }
        self.record.summary.maps.done -= 1;
        let limit = self.rules.tasks[TaskKind::Map].max_failures.max(LEAST_TRIES);
        if self.blame(map, format!("{reducer} could not fetch its output"), limit).is_some() {
            self.map_again(map);
            if self.is_uber() {
                self.make_room();
            }
        }
    }

    pub(super) fn on_node_gone(&mut self, id: &NodeId) {
        let Some(&node) = self.node_numbers.get(id).filter(|_| !self.is_uber()) else { return };
        let reason = format!("its node {id} is no longer in service");
        let there =
            Vec::from_iter(self.workers.iter().filter(|(_, worker)| worker.node == node).map(|(id, _)| id));
        for container in there {
            self.stop_worker(container, false, reason.clone());
        }
        // Otherwise only a reducer that runs again would miss the outputs, and it will say so.
        let is_needed = !self.reduces_waiting.is_empty()
            || self.errands.keys().any(|task| task.kind == TaskKind::Reduce)
            || self.workers.on(TaskKind::Reduce).any(|(_, attempt)| self.is_shuffling(attempt));
        if is_needed {
            self.forget_outputs_on(node, &reason);
        }
    }

    pub(super) fn forget_outputs_on(&mut self, node: u32, reason: &str) {
        for map in self.outputs_on.remove(&node).unwrap_or_default() {
            if self.stands(map) {
                self.record.summary.maps.done -= 1;
                self.close(map, State::Killed, reason.to_owned());
                self.map_again(map);
            }
        }
    }

    fn map_again(&mut self, map: TaskAttemptId) {
        self.requeue(map.task);
        self.unsaved.tasks.insert(map.task, Vec::new());
    }

    pub(super) fn on_answered(&mut self, headroom_mb: u64, nodes: u32) {
        self.asks.headroom_mb = Some(headroom_mb);
        if nodes > 0 {
            self.hosts.set_count(nodes);
        }
        let has_no_room = headroom_mb < self.rules.tasks[TaskKind::Map].size.memory_mb;
        let expects_none = self.workers.busy[TaskKind::Map] == 0 && self.workers.leaving.is_empty();
        if has_no_room && expects_none && self.asks.wants(TaskKind::Map) {
            self.make_room();
        }
    }

    /// Headroom may be in pieces too small to use, or on blacklisted hosts.
    pub(super) fn make_room_if_crowded(&mut self) {
        if !self.asks.wants(TaskKind::Map) || self.in_the_way().is_empty() {
            self.crowded_ms = None;
        } else if self.now_ms - *self.crowded_ms.get_or_insert(self.now_ms) >= MOST_CROWDED_MS {
            self.make_room();
        }
    }

    fn make_room(&mut self) {
        self.crowded_ms = None;
        for container in self.in_the_way() {
            self.stop_worker(container, false, "it gave up its container so that maps could run".to_owned());
        }
    }

    /// The reducers to give up so that the maps that want room get half of it. Those with the least to
    /// lose go first. One that is past its shuffle will free its room by itself.
    fn in_the_way(&self) -> Vec<ContainerId> {
        if !self.are_maps_wanting() {
            return Vec::new();
        }
        let reducers = self.workers.on(TaskKind::Reduce).filter_map(|(_, id)| self.record.attempt(id));
        let mut waiting = Vec::from_iter(reducers.filter(|attempt| attempt.phase == Phase::Shuffle));
        waiting.sort_by(|one, other| one.progress.total_cmp(&other.progress));
        let excess = waiting.len().saturating_sub(self.workers.busy[TaskKind::Map]).div_ceil(2);
        let needed = self.maps_waiting.len() + self.due_errands().count();
        waiting.iter().take(excess.min(needed)).map(|attempt| attempt.container).collect()
    }
}
