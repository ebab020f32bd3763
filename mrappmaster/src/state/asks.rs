//! What the job asks of the ResourceManager.

use std::collections::{BTreeMap, BTreeSet};

use heddle_mapreduce::TaskKind;
use heddle_yarn::{AllocateRequest, ResourceRequest};

use super::JobState;

const ANYWHERE: &str = ResourceRequest::ANYWHERE;

/// How many containers are wanted, by kind of task and place.
type Wishes = BTreeMap<(TaskKind, String), usize>;

/// What the ResourceManager has been told, and what it has said.
#[derive(Default)]
pub(super) struct Asks {
    told: Wishes,
    /// A container that arrives now may answer these.
    told_before: Wishes,
    blacklist: BTreeSet<String>,
    /// A grant lowers the ResourceManager's counts, at places that it does not report.
    pub is_stale: bool,
    /// The maps that wait will soon have their turn beside their input, so they go nowhere else.
    pub is_patient: bool,
    pub headroom_mb: Option<u64>,
}

impl Asks {
    pub fn has_named(&self, host: &str) -> bool {
        let key = (TaskKind::Map, host.to_owned());
        self.told.contains_key(&key) || self.told_before.contains_key(&key)
    }

    pub fn wants(&self, kind: TaskKind) -> bool {
        self.told.contains_key(&(kind, ANYWHERE.to_owned()))
    }
}

impl JobState {
    /// The request that brings the ResourceManager up to date.
    pub fn changed_asks(&mut self) -> AllocateRequest {
        let summary = &self.record.summary;
        let last = self.tally(self.last_kind());
        let progress = (summary.maps.progress + last.progress) / 2.0;
        if self.is_uber() || self.is_finished {
            return AllocateRequest { progress, ..AllocateRequest::default() };
        }
        let blacklist: BTreeSet<_> = self.hosts.shunned().chain(self.avoided_host()).cloned().collect();
        let (wishes, is_patient) = (self.wishes(&blacklist), self.can_wait_for_locality());
        let is_stale = std::mem::take(&mut self.asks.is_stale) || is_patient != self.asks.is_patient;

        let told = &self.asks.told;
        let changed = wishes.iter().filter(|(key, count)| is_stale || told.get(key) != Some(count));
        let withdrawn = told.keys().filter(|key| !wishes.contains_key(key)).map(|key| (key, &0));
        let ask = |((kind, place), count): (&(TaskKind, String), &usize)| {
            let is_wider_than_host = place == ANYWHERE || place.starts_with('/');
            ResourceRequest {
                relax_locality: !(is_patient && *kind == TaskKind::Map && is_wider_than_host && *count > 0),
                ..ResourceRequest::new(priority(*kind), place, self.rules.tasks[*kind].size, *count as u32)
            }
        };
        let request = AllocateRequest {
            asks: changed.chain(withdrawn).map(ask).collect(),
            releases: Vec::new(),
            blacklist_additions: blacklist.difference(&self.asks.blacklist).cloned().collect(),
            blacklist_removals: self.asks.blacklist.difference(&blacklist).cloned().collect(),
            progress,
        };
        if !request.asks.is_empty() {
            self.asks.told_before = std::mem::replace(&mut self.asks.told, wishes);
        }
        (self.asks.blacklist, self.asks.is_patient) = (blacklist, is_patient);
        request
    }

    /// The ResourceManager has restarted, so it must be told everything again.
    pub fn repeat_asks(&mut self) {
        self.asks.is_stale = true;
    }

    /// How many containers the errands of one kind need, and how many the tasks that wait.
    fn wanted(&self, kind: TaskKind) -> (usize, usize) {
        let errands = self.due_errands().filter(|(task, _)| task.kind == kind).count();
        let waiting =
            if kind == TaskKind::Map { self.maps_waiting.len() } else { self.reduces_waiting.len() };
        (errands, waiting.min(self.vacancies(kind).saturating_sub(errands)))
    }

    /// An ask cannot exclude a host, so the host is blacklisted for as long as only errands want room.
    fn avoided_host(&self) -> Option<&String> {
        let (task, errand) = self.due_errands().min_by_key(|(_, errand)| errand.is_backup)?;
        errand.avoided.as_ref().filter(|_| self.wanted(task.kind).1 == 0)
    }

    fn wishes(&self, blacklist: &BTreeSet<String>) -> Wishes {
        let mut wishes = Wishes::new();
        for kind in [TaskKind::Map, TaskKind::Reduce] {
            let (errands, waiting) = self.wanted(kind);
            if errands + waiting == 0 {
                continue;
            }
            wishes.insert((kind, ANYWHERE.to_owned()), errands + waiting);
            if kind == TaskKind::Reduce {
                continue;
            }
            let errand_maps = self.due_errands().filter(|(task, _)| task.kind == kind);
            let replicas = errand_maps.flat_map(|(task, _)| self.maps_waiting.replicas(task.index));
            let near_errands = replicas.map(|(host, rack)| (&**host, &**rack, 1));
            for (host, rack, count) in self.spread(waiting, blacklist).into_iter().chain(near_errands) {
                for place in [host, rack].into_iter().filter(|_| count > 0 && !blacklist.contains(host)) {
                    let total = wishes.entry((kind, place.to_owned())).or_default();
                    *total = (errands + waiting).min(*total + count);
                }
            }
        }
        wishes
    }

    /// Shares `wanted` workers among the hosts that have input, with their racks. The scheduler counts
    /// memory alone, and would put every map on the first of them.
    fn spread(&self, wanted: usize, blacklist: &BTreeSet<String>) -> Vec<(&str, &str, usize)> {
        if wanted == 0 {
            return Vec::new();
        }
        let mut busy_on = BTreeMap::<&str, usize>::new();
        for (worker, _) in self.workers.on(TaskKind::Map) {
            *busy_on.entry(&worker.host).or_default() += 1;
        }
        let demand =
            Vec::from_iter(self.maps_waiting.demand().filter(|(host, ..)| !blacklist.contains(*host)));
        let reachable = wanted.min(demand.iter().map(|(.., maps)| maps).sum());
        let mut level = (self.workers.busy[TaskKind::Map] + wanted).div_ceil(self.hosts.count());
        loop {
            let vacant = |host| level.saturating_sub(busy_on.get(host).copied().unwrap_or(0));
            let shares =
                Vec::from_iter(demand.iter().map(|&(host, rack, maps)| (host, rack, maps.min(vacant(host)))));
            if shares.iter().map(|(.., share)| share).sum::<usize>() >= reachable {
                return shares;
            }
            level += level.div_ceil(2);
        }
    }

    /// Whether the workers that sit beside waiting input will have started all of it soon.
    fn can_wait_for_locality(&self) -> bool {
        let waiting = self.maps_waiting.len();
        if waiting == 0 || self.maps_waiting.count_placed() < waiting || self.wanted(TaskKind::Map).0 > 0 {
            return false;
        }
        let beside = self.workers.on(TaskKind::Map).filter(|(worker, _)| {
            self.maps_waiting.count_at(&worker.host) > 0 && !self.hosts.is_shunned(&worker.host)
        });
        let starts = Vec::from_iter(beside.filter_map(|(_, id)| Some(self.record.attempt(id)?.started_ms)));
        let Some(latest_ms) = starts.iter().max() else { return false };
        let pace_ms = (self.now_ms - latest_ms).max(self.sums[TaskKind::Map].mean_ms().unwrap_or(0));
        pace_ms * (waiting.div_ceil(starts.len()) as u64) < self.rules.locality_wait_ms
    }
}

/// Hadoop's numbers.
fn priority(kind: TaskKind) -> i32 {
    match kind {
        TaskKind::Reduce => 10,
        TaskKind::Map => 20,
    }
}
