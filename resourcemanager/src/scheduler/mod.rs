//! Which attempt gets the next container, and on which node.
//!
//! A policy such as [`capacity`] orders the attempts. `demand` and `pool`, which choose the node, serve
//! any policy. Only memory limits a node, as with Hadoop's default calculator.

pub mod capacity;
mod demand;
mod pool;
#[cfg(test)]
mod tests;

use heddle_common::ids::AttemptId;
use heddle_yarn::{AllocateRequest, ClusterSize, NodeId, Resource};

/// A scheduling policy. Tell it what changed, then call [`Scheduler::schedule`].
pub trait Scheduler: Send {
    fn add_node(&mut self, node: NodeId, rack: &str, capability: Resource);

    /// The node's containers must have been released.
    fn remove_node(&mut self, node: &NodeId);

    /// The full path of the queue that takes applications submitted to `name`.
    fn find_queue(&self, name: &str) -> Result<String, QueueError>;

    /// The attempt's first placement is its master's. `queue` came from [`Scheduler::find_queue`].
    fn add_attempt(&mut self, attempt: AttemptId, queue: &str, master: Resource);

    /// Takes in a master's asks and blacklist.
    fn update_demand(&mut self, attempt: AttemptId, request: &AllocateRequest);

    /// Forgets all that the attempt has asked for.
    fn cancel_demand(&mut self, attempt: AttemptId);

    fn release(&mut self, attempt: AttemptId, node: &NodeId, resource: Resource);

    /// The attempt's containers must have been released.
    fn remove_attempt(&mut self, attempt: AttemptId);

    /// Places every container that can be placed now.
    fn schedule(&mut self, now_ms: u64) -> Vec<Placement>;

    /// When a locality delay ends, so that `schedule` may place more though nothing has changed.
    fn next_deadline_ms(&self) -> Option<u64>;

    /// How much more the attempt could be granted now.
    fn headroom(&self, attempt: AttemptId) -> Resource;

    /// The memory that is guaranteed to the attempt's queue.
    fn guaranteed_mb(&self, attempt: AttemptId) -> u64;

    fn size(&self) -> ClusterSize;
}

/// What tells one of an attempt's requests from another, in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub priority: i32,
    pub request_id: i64,
    pub resource: Resource,
}

/// A decision to grant one container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub attempt: AttemptId,
    pub node: NodeId,
    pub shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueueError {
    #[error("unknown queue: {name}; the queues that take applications are {leaves}")]
    Unknown { name: String, leaves: String },
    #[error("several queues are named {0}; give the full path")]
    Ambiguous(String),
    #[error("the queue {0} is STOPPED")]
    Stopped(String),
}
