//! What the job asks of the ResourceManager.

use std::collections::BTreeMap;

use heddle_mapreduce::TaskKind;
use heddle_yarn::{Resource, ResourceRequest};

use super::JobState;

/// How many containers are wanted, by kind of task and place.
pub(super) type Wishes = BTreeMap<(TaskKind, String), usize>;

impl JobState {
    /// The requests that bring the ResourceManager up to date.
    pub fn changed_asks(&mut self) -> Vec<ResourceRequest> {
        let wishes = self.wishes();
        let told = std::mem::replace(&mut self.told, wishes.clone());
        // A grant lowers the ResourceManager's counts, at places that it does not report.
        let is_stale = std::mem::take(&mut self.granted_since_told);

        let changed = wishes.iter().filter(|(key, count)| is_stale || told.get(key) != Some(count));
        let withdrawn = told.keys().filter(|key| !wishes.contains_key(key)).map(|key| (key, &0));
        let request = |((kind, place), count): (&(TaskKind, String), &usize)| {
            let size = Resource::new(self.rules.of(*kind).memory_mb, 1);
            ResourceRequest::new(priority(*kind), place, size, *count as u32)
        };
        changed.chain(withdrawn).map(request).collect()
    }

    /// The ResourceManager has restarted, so it must be told everything again.
    pub fn repeat_asks(&mut self) {
        self.granted_since_told = true;
    }

    fn wishes(&self) -> Wishes {
        let mut wishes = Wishes::new();
        let Some((kind, waiting)) = self.runnable() else { return wishes };
        let wanted = waiting.min(self.width().saturating_sub(self.busy_workers(kind)));
        if wanted == 0 {
            return wishes;
        }
        wishes.insert((kind, ResourceRequest::ANYWHERE.to_owned()), wanted);
        if kind == TaskKind::Reduce {
            return wishes;
        }
        // The scheduler counts memory alone, and would put every map on the first host that has the input.
        let per_host = self.width().div_ceil(self.room.nodes.max(1) as usize);
        let mut workers_on = BTreeMap::<&str, usize>::new();
        for worker in self.workers.values() {
            *workers_on.entry(&worker.host).or_default() += 1;
        }
        for (host, rack, maps) in self.maps_waiting.demand() {
            let count = maps.min(per_host.saturating_sub(workers_on.get(host).copied().unwrap_or(0)));
            for place in [host, rack].into_iter().filter(|_| count > 0) {
                let total = wishes.entry((kind, place.to_owned())).or_default();
                *total = wanted.min(*total + count);
            }
        }
        wishes
    }
}

/// Hadoop's numbers.
fn priority(kind: TaskKind) -> i32 {
    match kind {
        TaskKind::Reduce => 10,
        TaskKind::Map => 20,
    }
}
