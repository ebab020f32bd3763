//! Recent calls that must not run twice. They come from the edit log, so they outlive a restart.

use std::collections::{BTreeMap, VecDeque};

use heddle_common::ipc::RetryId;
use serde::{Deserialize, Serialize};

const KEEP_MS: u64 = 600_000;
const MAX_CALLS: usize = 250_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Retries {
    /// With the id of the file that each call created.
    done: BTreeMap<RetryId, Option<u64>>,
    oldest_first: VecDeque<(u64, RetryId)>,
}

impl Retries {
    pub fn has_run(&self, call: RetryId) -> bool {
        self.done.contains_key(&call)
    }

    pub fn file_created_by(&self, call: RetryId) -> Option<u64> {
        *self.done.get(&call)?
    }

    pub fn remember(&mut self, call: RetryId, created_id: Option<u64>, time_ms: u64) {
        while let Some(&(then_ms, oldest)) = self.oldest_first.front()
            && (then_ms + KEEP_MS < time_ms || self.oldest_first.len() >= MAX_CALLS)
        {
            self.done.remove(&oldest);
            self.oldest_first.pop_front();
        }
        self.done.insert(call, created_id);
        self.oldest_first.push_back((time_ms, call));
    }
}
