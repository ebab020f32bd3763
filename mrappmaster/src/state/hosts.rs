//! The hosts that the job stays away from.

use std::collections::{BTreeMap, BTreeSet};

use heddle_mapreduce::TaskKind;

use super::JobState;
use super::rules::BlacklistRules;

/// A job that has run nothing for this long gives every host another chance.
const MOST_STUCK_MS: u64 = 2000;
/// The ResourceManager has given up on a dead node by then, so the fault lies elsewhere.
const MOST_UNREACHABLE_MS: u64 = 15 * 60_000;

pub(super) struct Hosts {
    rules: BlacklistRules,
    count: usize,
    strikes: BTreeMap<String, u32>,
    faulty: BTreeSet<String>,
    unreachable: BTreeSet<String>,
    /// Outlasts a pardon.
    unreachable_since_ms: BTreeMap<String, u64>,
    stuck_since_ms: Option<u64>,
}

impl Hosts {
    pub fn new(rules: BlacklistRules, nodes: u32) -> Self {
        Self {
            rules,
            count: nodes.max(1) as usize,
            strikes: BTreeMap::new(),
            faulty: BTreeSet::new(),
            unreachable: BTreeSet::new(),
            unreachable_since_ms: BTreeMap::new(),
            stuck_since_ms: None,
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn set_count(&mut self, nodes: u32) {
        self.count = nodes.max(1) as usize;
    }

    pub fn strike(&mut self, host: &str) {
        let strikes = self.strikes.entry(host.to_owned()).or_default();
        *strikes += 1;
        if self.rules.strikes.is_some_and(|limit| *strikes >= limit) {
            self.faulty.insert(host.to_owned());
        }
    }

    /// Returns whether it has been so for too long to wait for.
    pub fn note_unreachable(&mut self, host: &str, now_ms: u64) -> bool {
        self.unreachable.insert(host.to_owned());
        now_ms - *self.unreachable_since_ms.entry(host.to_owned()).or_insert(now_ms) > MOST_UNREACHABLE_MS
    }

    pub fn note_alive(&mut self, host: &str) {
        self.unreachable_since_ms.remove(host);
    }

    pub fn pardon(&mut self, host: &str) {
        self.strikes.remove(host);
        self.faulty.remove(host);
        self.unreachable.remove(host);
    }

    pub fn is_shunned(&self, host: &str) -> bool {
        self.unreachable.contains(host) || (self.are_faults_the_hosts() && self.faulty.contains(host))
    }

    pub fn shunned(&self) -> impl Iterator<Item = &String> {
        self.faulty.union(&self.unreachable).filter(|host| self.is_shunned(host))
    }

    /// Whether a task could run anywhere else.
    pub fn has_others_than(&self, host: &str) -> bool {
        self.count > 1 + self.shunned().filter(|shunned| *shunned != host).count()
    }

    /// When tasks fail on many hosts, it is the job that is at fault.
    fn are_faults_the_hosts(&self) -> bool {
        100 * self.faulty.len() < self.rules.most_percent * self.count
    }
}

impl JobState {
    /// The other hosts may be full or too small, and a blacklist must never keep a job from running.
    pub(super) fn pardon_hosts_if_stuck(&mut self) {
        let is_stuck = self.workers.busy[TaskKind::Map] + self.workers.busy[TaskKind::Reduce] == 0;
        let hosts = &mut self.hosts;
        if !is_stuck || hosts.shunned().next().is_none() {
            hosts.stuck_since_ms = None;
        } else if self.now_ms - *hosts.stuck_since_ms.get_or_insert(self.now_ms) >= MOST_STUCK_MS {
            hosts.stuck_since_ms = None;
            hosts.faulty.clear();
            hosts.unreachable.clear();
        }
    }
}
