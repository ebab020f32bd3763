//! The state machines of applications, attempts and nodes.
//!
//! For each event: call [`Cluster::advance`] with the time, then the event's method, then
//! [`Cluster::take_effects`], and carry the effects out in order. Call `advance` again no later than
//! [`Cluster::next_deadline_ms`]. Submitters' events are in `applications` and `changes`, masters' in
//! `masters`, NodeManagers' in `membership` and `heartbeats`, and administrators' in `operations`.

mod applications;
mod attempts;
mod changes;
mod containers;
mod deadlines;
mod dossier;
mod heartbeats;
mod hosts;
mod limits;
mod masters;
mod membership;
mod node;
mod operations;
mod recovery;
mod refusal;
mod reports;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_scheduler::Scheduler;
use heddle_yarn::{NodeId, NodeReport};
use slab::Slab;

pub use self::changes::Actor;
use self::deadlines::Deadlines;
pub use self::dossier::{Dossier, PastAttempt, Record, Submitter, Terms};
pub use self::heartbeats::{Commands, Heartbeat, Order};
pub use self::hosts::Hosts;
pub use self::limits::Limits;
pub use self::membership::{Found, Joining};
use self::node::Node;
pub use self::node::Site;
pub use self::refusal::Refusal;
pub use self::reports::Totals;
use self::state::Application;
pub use self::state::{Answer, Exit, Grant};

/// The time of an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// Since 1970, for reports. It may jump.
    pub wall_ms: u64,
    /// Since any fixed moment, for deadlines. It never goes back.
    pub steady_ms: u64,
}

/// Something that a long poll can wait on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// An application's state, whether its changes are stored, and whether its processes are gone.
    Application(ApplicationId),
    /// What `allocate` would tell an attempt's master.
    Master(AttemptId),
    /// What a heartbeat would tell a node.
    Node(NodeId),
}

#[derive(Debug)]
pub enum Effect {
    /// Make this durable, then pass it to [`Cluster::stored`].
    Store(Record),
    /// Start a master in this container. If that fails, call [`Cluster::launch_failed`].
    Launch(Grant, Arc<Terms>),
    Wake(Topic),
}

/// What to look at when a deadline passes. Signs of life only note their time, and the timer is set again
/// when it finds one, so that heartbeats and grants never touch the timers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    NodeSilence(usize),
    Decommission(usize),
    Overcommit(usize),
    MasterSilence(AttemptId),
    UnstartedContainers(AttemptId),
    Lifetime(ApplicationId),
    Recovery,
}

pub struct Cluster {
    limits: Limits,
    scheduler: Box<dyn Scheduler>,
    hosts: Hosts,
    epoch: u32,
    /// The id most recently issued.
    last_id: ApplicationId,
    now: Time,
    applications: BTreeMap<ApplicationId, Box<Application>>,
    /// The applications whose outcome is decided, oldest first.
    history: VecDeque<ApplicationId>,
    /// The applications whose masters ran before the restart, until their nodes have brought them back.
    recovered: Vec<ApplicationId>,
    totals: Totals,
    /// Everything else names a node by its slot here.
    nodes: Slab<Node>,
    slots: HashMap<NodeId, usize>,
    /// The last report of each node that was lost, shut down or decommissioned.
    departed: BTreeMap<NodeId, NodeReport>,
    timers: Deadlines<Timer>,
    /// Whether room or demand has changed since the scheduler last ran.
    should_schedule: bool,
    effects: Vec<Effect>,
}

impl Cluster {
    pub fn new(limits: Limits, scheduler: Box<dyn Scheduler>, hosts: Hosts, epoch: u32, now: Time) -> Self {
        Self {
            limits,
            scheduler,
            hosts,
            epoch,
            last_id: ApplicationId { cluster_timestamp: now.wall_ms as i64, id: 0 },
            now,
            applications: BTreeMap::new(),
            history: VecDeque::new(),
            recovered: Vec::new(),
            totals: Totals::default(),
            nodes: Slab::new(),
            slots: HashMap::default(),
            departed: BTreeMap::new(),
            timers: Deadlines::new(),
            should_schedule: false,
            effects: Vec::new(),
        }
    }

    /// Moves the clock and acts on the deadlines that have passed.
    pub fn advance(&mut self, now: Time) {
        self.now = now;
        while let Some(timer) = self.timers.pop_due(now.steady_ms) {
            match timer {
                Timer::NodeSilence(slot) => self.check_node_silence(slot),
                Timer::Decommission(slot) => self.decommission(slot),
                Timer::Overcommit(slot) => self.relieve_node(slot),
                Timer::MasterSilence(attempt) => self.check_master_silence(attempt),
                Timer::UnstartedContainers(attempt) => self.expire_unstarted(attempt),
                Timer::Lifetime(id) => self.expire_application(id),
                Timer::Recovery => self.end_recovery(),
            }
        }
        self.should_schedule |= self.scheduler.next_deadline_ms().is_some_and(|at_ms| at_ms <= now.steady_ms);
    }

    pub fn next_deadline_ms(&self) -> Option<u64> {
        self.timers.next_ms().into_iter().chain(self.scheduler.next_deadline_ms()).min()
    }

    /// Grants what the last event made possible, and returns all that it calls for.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.schedule();
        std::mem::take(&mut self.effects)
    }

    /// For questions about queues and sizes.
    pub fn scheduler(&self) -> &dyn Scheduler {
        &*self.scheduler
    }

    /// When this ResourceManager started, as its application ids say.
    pub fn timestamp(&self) -> i64 {
        self.last_id.cluster_timestamp
    }

    fn set_timer(&mut self, timer: Timer, after_ms: u64) {
        self.timers.set(timer, self.now.steady_ms.saturating_add(after_ms));
    }

    /// Whether `expiry_ms` has passed since the last sign of life. If not, sets the timer for when it will.
    fn has_expired(&mut self, timer: Timer, heard_ms: u64, expiry_ms: u64) -> bool {
        let due_ms = heard_ms.saturating_add(expiry_ms);
        if due_ms > self.now.steady_ms {
            self.timers.set(timer, due_ms);
        }
        due_ms <= self.now.steady_ms
    }

    fn wake(&mut self, topic: Topic) {
        self.effects.push(Effect::Wake(topic));
    }

    fn application(&self, id: ApplicationId) -> Result<&Application, Refusal> {
        self.applications.get(&id).map(Box::as_ref).ok_or(Refusal::UnknownApplication(id))
    }

    fn known_mut(&mut self, id: ApplicationId) -> &mut Application {
        self.applications.get_mut(&id).expect("the caller has found the application")
    }
}
