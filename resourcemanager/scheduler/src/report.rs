//! Plain descriptions of queues and applications. Fractions run from 0 to 1, not to 100.

use heddle_common::ids::ApplicationId;
use heddle_yarn::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Capacity,
    Fair,
    Fifo,
}

/// What an application, or all in a queue, hold and want.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub allocated: Resource,
    pub allocated_containers: u64,
    /// Asked for and not yet granted, reserved containers included.
    pub pending: Resource,
    pub pending_containers: u64,
    /// Set aside on nodes that do not have the room yet.
    pub reserved: Resource,
    pub reserved_containers: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationReport {
    pub queue: String,
    pub priority: i32,
    pub usage: Usage,
    /// What it holds, as a fraction of its queue's guarantee (capacity, FIFO) or fair share (fair).
    pub queue_fraction: f64,
    pub cluster_fraction: f64,
}

/// How a capacity queue's guarantee is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapacityMode {
    Percentage,
    Weight,
    Absolute,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    /// The last part of the path.
    pub name: String,
    pub path: String,
    pub is_leaf: bool,
    pub is_stopped: bool,
    /// Whether it was made on demand.
    pub is_dynamic: bool,
    /// Whether queues are made on demand below it.
    pub makes_children: bool,
    /// Capacity: `utilization`, `priority-utilization`, `fifo` or `fair`. Fair: `fair`, `fifo` or `DRF`.
    pub ordering: &'static str,
    pub priority: i32,
    pub mode: CapacityMode,
    /// Meaningful when `mode` is `Weight`, as it always is in the fair scheduler.
    pub weight: f64,

    /// Capacity: the guarantee, as a fraction of the parent's. Fair: the steady share, as a fraction of
    /// the cluster. This and the next two are what `yarn queue -status` shows.
    pub capacity: f64,
    /// The maximum, as a fraction of the parent's.
    pub maximum_capacity: f64,
    /// What it holds, as a fraction of its guarantee (capacity, FIFO) or fair share (fair).
    pub used_capacity: f64,
    /// The same three as fractions of the cluster.
    pub absolute_capacity: f64,
    pub absolute_maximum_capacity: f64,
    pub absolute_used_capacity: f64,

    /// Capacity: the effective guarantee. Fair: `minResources`.
    pub minimum: Resource,
    /// Never more than the cluster.
    pub maximum: Resource,
    /// Fair: its share among the queues that have applications. Otherwise its guarantee.
    pub fair_share: Resource,
    /// Fair: its share among all queues. Otherwise its guarantee.
    pub steady_fair_share: Resource,
    pub maximum_allocation: Resource,
    pub usage: Usage,

    /// Applications that may be given containers, here and below.
    pub active_applications: usize,
    /// Applications that wait for a limit on masters or on running applications, here and below.
    pub pending_applications: usize,
    /// Beyond these, submissions are refused.
    pub max_applications: Option<usize>,
    pub max_applications_per_user: Option<usize>,
    /// Beyond this, applications wait.
    pub max_running_applications: Option<usize>,
    pub default_priority: i32,
    pub default_lifetime_s: Option<u64>,
    pub maximum_lifetime_s: Option<u64>,

    pub master_share: f64,
    pub masters_used: Resource,
    pub masters_limit: Resource,
    /// For a user of weight 1.
    pub user_masters_limit: Resource,
    pub minimum_user_limit_percent: f64,
    /// -1 for no limit.
    pub user_limit_factor: f64,
    /// Whether preemption is on and may take from this queue.
    pub is_preemptable: bool,
    /// In Hadoop's form, `users groups`.
    pub submit_acl: String,
    pub administer_acl: String,

    /// The users with applications in this leaf, by name.
    pub users: Vec<UserReport>,
    /// The applications in this leaf, oldest first.
    pub applications: Vec<ApplicationId>,
    pub children: Vec<QueueReport>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserReport {
    pub name: String,
    pub weight: f64,
    pub used: Resource,
    pub limit: Resource,
    pub masters_used: Resource,
    pub active_applications: usize,
    pub pending_applications: usize,
    /// Whether the user wants more.
    pub is_active: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueAccess {
    pub path: String,
    pub may_submit: bool,
    pub may_administer: bool,
}
