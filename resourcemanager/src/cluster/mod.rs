//! The state machines of applications, attempts and nodes.
//!
//! For each event: call [`Cluster::advance`] with the time, then the event's method, then
//! [`Cluster::take_effects`], and carry the effects out in order. Call `advance` again no later than
//! [`Cluster::next_deadline_ms`]. Submitters' events are in `applications`, masters' in `masters` and
//! NodeManagers' in `nodes`.

mod applications;
mod containers;
mod deadlines;
mod limits;
mod masters;
mod nodes;
mod refusal;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::{ApplicationReport, NodeId, Resource, exit_status};
use serde::{Deserialize, Serialize};

use self::deadlines::Deadlines;
pub use self::limits::Limits;
use self::nodes::Node;
pub use self::refusal::Refusal;
use self::state::Application;
pub use self::state::{Accepted, Answer, Grant, Submitter};
use crate::scheduler::Scheduler;

/// The time of an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Time {
    /// Since 1970, for reports. It may jump.
    pub wall_ms: u64,
    /// Since any fixed moment, for deadlines. It never goes back.
    pub steady_ms: u64,
}

/// A change to the durable state. Each replaces what was stored for its application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Accepted(Arc<Accepted>),
    Ended(Arc<ApplicationReport>),
    Forgotten(ApplicationId),
}

impl Record {
    pub fn application(&self) -> ApplicationId {
        match self {
            Self::Accepted(accepted) => accepted.submission.id,
            Self::Ended(report) => report.id,
            Self::Forgotten(id) => *id,
        }
    }
}

/// Something that a long poll can wait on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// An application's state, and whether its processes are gone.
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
    Launch(Grant, Arc<Accepted>),
    Wake(Topic),
}

/// What has taken too long when a deadline passes.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    NodeHeartbeat(NodeId),
    MasterHeartbeat(AttemptId),
    ContainerStart(ContainerId),
}

pub struct Cluster {
    limits: Limits,
    scheduler: Box<dyn Scheduler>,
    epoch: u32,
    /// The id most recently issued.
    last_id: ApplicationId,
    now: Time,
    applications: BTreeMap<ApplicationId, Application>,
    /// The applications whose outcome is decided, oldest first.
    history: VecDeque<ApplicationId>,
    nodes: BTreeMap<NodeId, Node>,
    /// The most memory and the most vcores that any node has offered.
    largest_node: Option<Resource>,
    timers: Deadlines<Timer>,
    /// Whether room or demand has changed since the scheduler last ran.
    should_schedule: bool,
    effects: Vec<Effect>,
}

impl Cluster {
    pub fn new(limits: Limits, scheduler: Box<dyn Scheduler>, epoch: u32, now: Time) -> Self {
        Self {
            limits,
            scheduler,
            epoch,
            last_id: ApplicationId { cluster_timestamp: now.wall_ms as i64, id: 0 },
            now,
            applications: BTreeMap::new(),
            history: VecDeque::new(),
            nodes: BTreeMap::new(),
            largest_node: None,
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
                Timer::NodeHeartbeat(node) => self.remove_node(&node, "stopped sending heartbeats"),
                Timer::MasterHeartbeat(attempt) => {
                    let reason = format!("its master was silent for {} ms", self.limits.master_expiry_ms);
                    self.attempt_ended(attempt, true, &reason);
                }
                Timer::ContainerStart(id) => {
                    self.take_back(id, exit_status::ABORTED, "Container expired since it was unused");
                }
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

    /// The largest container that may be asked for. Before any node has joined, only the settings limit it.
    pub fn maximum(&self) -> Resource {
        let (limit, node) = (self.limits.maximum, self.largest_node.unwrap_or(Resource::MAX));
        Resource::new(limit.memory_mb.min(node.memory_mb), limit.vcores.min(node.vcores))
    }

    /// The size of the container that answers a request for `asked`.
    fn round_up(&self, asked: Resource) -> Result<Resource, Refusal> {
        let maximum = self.maximum();
        if !asked.fits_in(maximum) {
            return Err(Refusal::TooLarge { asked, maximum });
        }
        let memory_mb = asked.memory_mb.max(1).next_multiple_of(self.limits.minimum_mb);
        Ok(Resource::new(memory_mb.min(maximum.memory_mb), asked.vcores.max(1)))
    }

    fn set_timer(&mut self, timer: Timer, after_ms: u64) {
        self.timers.set(timer, self.now.steady_ms.saturating_add(after_ms));
    }

    fn wake(&mut self, topic: Topic) {
        self.effects.push(Effect::Wake(topic));
    }
}
