//! What the cluster holds in memory for each application and attempt.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use heddle_common::ids::{AttemptId, ContainerId};
use heddle_scheduler::Shape;
use heddle_yarn::{ContainerStatus, NodeId, NodeReport, Resource, Usage};

use super::{Dossier, Site, Terms, Time};

/// Where an application stands with the store. Nothing starts or is reported before it is durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The next attempt is being stored, and starts when it has been.
    Saving,
    /// An attempt waits for its master or runs. Its failure leads back to `Saving` or on to `Ending`.
    Active,
    /// The outcome is decided and is being stored. Reports do not show it yet.
    Ending,
    /// The outcome is stored and never changes. A master that finished may still be exiting.
    Ended,
}

pub struct Application {
    pub phase: Phase,
    /// `None` once the outcome is decided.
    pub terms: Option<Arc<Terms>>,
    /// The usage in its report is that of the last stored record.
    pub dossier: Dossier,
    /// How many of its records are on their way to the store.
    pub unstored: u32,
    pub attempt: Option<Box<Attempt>>,
    pub meter: Meter,
    /// The nodes that may have the application's processes or files, and whether the current attempt has
    /// been given the token for each.
    pub nodes: HashMap<usize, bool>,
    /// The host on which the last master failed, until the next has been placed elsewhere.
    pub shunned_host: Option<String>,
    /// The nodes that are collecting its logs.
    pub uploads: BTreeSet<usize>,
}

impl Application {
    pub fn new(phase: Phase, terms: Option<Arc<Terms>>, dossier: Dossier) -> Box<Self> {
        let meter = Meter::resumed(dossier.report.usage);
        let (nodes, shunned_host, uploads) = Default::default();
        Box::new(Self {
            phase,
            terms,
            dossier,
            unstored: 0,
            attempt: None,
            meter,
            nodes,
            shunned_host,
            uploads,
        })
    }
}

/// A container that has been granted and has not ended.
#[derive(Clone, Debug)]
pub struct Grant {
    pub id: ContainerId,
    pub site: Arc<Site>,
    pub shape: Shape,
}

/// The same, as its attempt holds it.
#[derive(Clone, Copy)]
pub struct Held {
    pub slot: usize,
    pub shape: Shape,
    pub since: Time,
}

/// How a container ended. Most reasons are constants, which cost no allocation under the lock.
#[derive(Clone, Debug)]
pub struct Exit {
    pub id: ContainerId,
    pub status: i32,
    pub diagnostics: Cow<'static, str>,
}

impl From<ContainerStatus> for Exit {
    fn from(status: ContainerStatus) -> Self {
        Self { id: status.id, status: status.exit_status, diagnostics: status.diagnostics.into() }
    }
}

/// What a master has not been told yet.
#[derive(Debug, Default)]
pub struct News {
    pub granted: Vec<Grant>,
    /// The nodes of those containers for which it has no token.
    pub new_sites: Vec<Arc<Site>>,
    pub completed: Vec<Exit>,
    pub updated_nodes: BTreeMap<NodeId, NodeReport>,
}

/// The answer to one `allocate` call.
#[derive(Debug, Default)]
pub struct Answer {
    pub response_id: i32,
    pub news: News,
    /// Containers that are about to be preempted.
    pub warned: Vec<ContainerId>,
    pub headroom: Resource,
    pub cluster_nodes: u32,
    pub priority: i32,
}

/// One try at running an application's master.
pub struct Attempt {
    pub id: AttemptId,
    pub terms: Arc<Terms>,
    /// `None` until the scheduler has found room for it, and for an unmanaged master.
    pub master: Option<ContainerId>,
    pub is_registered: bool,
    /// Whether an earlier ResourceManager started it, so that nodes may bring containers of it.
    pub is_recovered: bool,
    /// Containers from before the restart that the master released before their nodes returned.
    pub disowned: BTreeSet<ContainerId>,
    pub heard_ms: u64,
    pub containers: HashMap<ContainerId, Held>,
    /// Whether the timer for its unstarted containers is set.
    pub is_timing_starts: bool,
    pub has_warnings: bool,
    pub news: News,
    pub has_news: bool,
    /// Counts the times that `has_news` became true.
    pub news_number: u64,
    /// Kept for a master that never received it.
    pub last_answer: Arc<Answer>,
}

impl Attempt {
    pub fn new(id: AttemptId, terms: Arc<Terms>) -> Box<Self> {
        Box::new(Self {
            id,
            terms,
            master: None,
            is_registered: false,
            is_recovered: false,
            disowned: BTreeSet::new(),
            heard_ms: 0,
            containers: HashMap::default(),
            is_timing_starts: false,
            has_warnings: false,
            news: News::default(),
            has_news: false,
            news_number: 0,
            last_answer: Arc::default(),
        })
    }

    /// Whether a master may be running.
    pub fn is_launched(&self) -> bool {
        self.master.is_some() || self.terms.submission.is_unmanaged
    }

    /// Notes that there is news. Returns whether the master has yet to be woken for it.
    pub fn stir(&mut self) -> bool {
        let is_first = !std::mem::replace(&mut self.has_news, true);
        self.news_number += u64::from(is_first);
        is_first
    }

    /// In the order of their ids, so that no outcome depends on a hash.
    pub fn container_ids(&self) -> Vec<ContainerId> {
        let mut ids = Vec::from_iter(self.containers.keys().copied());
        ids.sort_unstable();
        ids
    }
}

/// Adds up what an application holds over time.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    containers: u32,
    held: Resource,
    since_ms: u64,
    /// These two are in MB and vcores times milliseconds.
    used: Resource,
    preempted: Resource,
}

impl Meter {
    fn resumed(usage: Usage) -> Self {
        let mut meter = Self::default();
        accrue(&mut meter.used, Resource::new(usage.memory_mb_seconds, usage.vcore_seconds), 1000);
        let preempted = Resource::new(usage.preempted_memory_mb_seconds, usage.preempted_vcore_seconds);
        accrue(&mut meter.preempted, preempted, 1000);
        meter
    }

    pub fn add(&mut self, resource: Resource, now_ms: u64) {
        self.advance(now_ms);
        self.containers += 1;
        self.held += resource;
    }

    pub fn remove(&mut self, resource: Resource, now_ms: u64) {
        self.advance(now_ms);
        self.containers -= 1;
        self.held -= resource;
    }

    pub fn count_preempted(&mut self, resource: Resource, duration_ms: u64) {
        accrue(&mut self.preempted, resource, duration_ms);
    }

    /// The usage so far, without reservations and percentages.
    pub fn read(mut self, now_ms: u64) -> Usage {
        self.advance(now_ms);
        Usage {
            containers: self.containers,
            held: self.held,
            memory_mb_seconds: self.used.memory_mb / 1000,
            vcore_seconds: self.used.vcores / 1000,
            preempted_memory_mb_seconds: self.preempted.memory_mb / 1000,
            preempted_vcore_seconds: self.preempted.vcores / 1000,
            ..Usage::default()
        }
    }

    fn advance(&mut self, now_ms: u64) {
        accrue(&mut self.used, self.held, now_ms - std::mem::replace(&mut self.since_ms, now_ms));
    }
}

fn accrue(total: &mut Resource, held: Resource, duration_ms: u64) {
    total.memory_mb = total.memory_mb.saturating_add(held.memory_mb.saturating_mul(duration_ms));
    total.vcores = total.vcores.saturating_add(held.vcores.saturating_mul(duration_ms));
}
