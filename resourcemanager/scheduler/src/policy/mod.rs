//! What differs between the schedulers: where queues come from, which one takes an application, what
//! each is owed, and when that is worth preempting for.

pub mod capacity;
pub mod fair;
pub mod fifo;
mod rules;
mod shares;

use heddle_yarn::Resource;
use slab::Slab;

pub use self::rules::{PreemptionTiming, Rules, Scale};
use crate::amount::{Arithmetic, UNLIMITED};
use crate::engine::application::Application;
use crate::engine::tree::Tree;
use crate::queue_spec::QueueSpec;
use crate::{Refusal, Submission};

pub trait Policy: Send {
    /// The full path of the leaf for a new application. It need not exist yet.
    fn place(&self, tree: &Tree, submission: &Submission) -> Result<String, Refusal>;

    /// The queue that a user means by `name`.
    fn find(&self, tree: &Tree, name: &str) -> Result<usize, Refusal>;

    /// The configuration of a queue made on demand, or the reason why there may be none.
    fn make_queue(&self, tree: &Tree, parent: usize, path: &str, is_leaf: bool) -> Result<QueueSpec, String>;

    /// Sets every queue's shares of a cluster of this size.
    fn apportion(&self, tree: &mut Tree, total: Resource);

    /// Sets the shares below `top` that depend on which queues have running applications. Returns whether
    /// there are any.
    fn share_among_running(&self, _tree: &mut Tree, _top: usize) -> bool {
        false
    }

    /// What the masters in a leaf may hold now, given the leaf's `share` for them.
    fn masters_limit(&self, tree: &Tree, leaf: usize, share: f64) -> Resource;

    /// Called at intervals while applications wait, and once more when none does.
    fn plan_preemption(&mut self, _snapshot: &Snapshot) -> Plan {
        Plan::default()
    }

    /// How to tell an operator which setting makes this limit for `subject`, a queue's path or a user.
    fn setting(&self, limit: Limit, subject: &str) -> String;
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Maximum,
    Allocation,
    MasterShare,
    UserFactor,
    UserPercent,
    Applications,
    Running,
    UserRunning,
    SubmitAcl,
    PriorityAcl,
}

pub struct Snapshot<'a> {
    pub tree: &'a Tree,
    pub applications: &'a Slab<Application>,
    pub scale: Scale,
    pub now_ms: u64,
}

#[derive(Default)]
pub struct Plan {
    /// The most pressing first.
    pub claims: Vec<Claim>,
    pub surpluses: Vec<Surplus>,
}

/// Room that these applications are owed together. They are served in order.
pub struct Claim {
    pub applications: Vec<usize>,
    pub amount: Resource,
}

/// Room that these applications can spare together.
pub struct Surplus {
    pub applications: Vec<usize>,
    pub amount: Resource,
    /// Whether the last container taken may be larger than what is left of `amount`.
    pub may_overdraw: bool,
    /// No further node is cleared once this fraction of the cluster has been taken in one check.
    pub pace: f64,
}

impl Surplus {
    /// Whether a container of `size` may be taken after `earlier` ones that are not yet deducted.
    pub fn covers(&self, earlier: Resource, size: Resource) -> bool {
        earlier.plus(if self.may_overdraw { Resource::new(1, 1) } else { size }).fits_in(self.amount)
    }
}

/// What `held` has beyond `share` of memory or of vcores, whichever is further over, with no bound on the
/// other. A share without vcores says nothing about them.
fn excess(held: Resource, share: Resource) -> Option<Resource> {
    let over = held.minus(share);
    let by_vcores = u128::from(held.vcores) * u128::from(share.memory_mb);
    if share.vcores > 0 && by_vcores > u128::from(held.memory_mb) * u128::from(share.vcores) {
        (over.vcores > 0).then_some(Resource { vcores: over.vcores, ..UNLIMITED })
    } else {
        (over.memory_mb > 0).then_some(Resource { memory_mb: over.memory_mb, ..UNLIMITED })
    }
}

/// The queue that a submitter has named, if any. Hadoop's clients say `default` for none.
fn requested_queue(submission: &Submission) -> Option<&str> {
    Some(submission.queue.trim()).filter(|name| !name.is_empty() && *name != "default")
}
