//! What the ResourceManager tells a scheduler, and what it gets back.

use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::{AllocateRequest, ClusterSize, NodeId, Resource};

use crate::{
    ApplicationReport, Configuration, Kind, LoadError, QueueAccess, QueueReport, Refusal, Usage, User,
};

/// A scheduler. Tell it what changed, then call [`Scheduler::schedule`].
///
/// An application's calls come in this order: `admit` or `readmit`; for each attempt `add_attempt`, any
/// number of `update_asks` and `release`, and `remove_attempt`; at last `remove_application`. A call that
/// names a node, application, attempt or container that is not here changes nothing.
pub trait Scheduler: Send {
    fn kind(&self) -> Kind;

    /// Takes over new queues and limits. After an error nothing has changed.
    fn refresh(&mut self, configuration: Configuration) -> Result<(), LoadError>;

    /// Replaces any node of the same id, as `remove_node` would.
    fn add_node(&mut self, node: NodeId, rack: &str, capability: Resource);

    /// Releases the containers that the node still holds.
    fn remove_node(&mut self, node: &NodeId);

    /// A node that shrinks below what it holds keeps its containers, and gets none until there is room.
    fn resize_node(&mut self, node: &NodeId, capability: Resource);

    /// A closed node gets no new containers, and adds to the cluster's size only what it holds.
    fn set_node_open(&mut self, node: &NodeId, is_open: bool);

    /// While nodes are expected, as just after a restart, no ask is refused for the size of the nodes
    /// that are here. The same holds while there is no node at all.
    fn set_expecting_nodes(&mut self, is_expecting: bool);

    /// Chooses the queue, and checks its access list, state and limits. From now on the application
    /// counts towards those limits.
    fn admit(&mut self, submission: &Submission) -> Result<Admission, Refusal>;

    /// Takes back an application that was admitted before a restart; `submission.queue` is the path that
    /// it was given. A queue that has vanished returns as a stopped one, until its applications end.
    fn readmit(&mut self, submission: &Submission) -> Admission;

    /// Removes its attempt too.
    fn remove_application(&mut self, application: ApplicationId);

    /// Moves an application with its containers, and returns the queue's full path. `user` must be
    /// allowed to submit there; `None` is a cluster administrator.
    fn move_application(
        &mut self,
        application: ApplicationId,
        queue: &str,
        user: Option<&User>,
    ) -> Result<String, Refusal>;

    /// Returns the priority that now holds, which is at most the cluster's maximum.
    fn set_priority(
        &mut self,
        application: ApplicationId,
        priority: i32,
        user: &User,
    ) -> Result<i32, Refusal>;

    /// Starts an attempt in place of any earlier one. Its containers are numbered from 1 within `epoch`.
    /// `master` is [`Admission::master`]: that container is the attempt's first grant. With `None` the
    /// master is unmanaged, or is about to be recovered.
    fn add_attempt(&mut self, attempt: AttemptId, epoch: i64, master: Option<Resource>);

    /// Forgets the attempt's asks and releases the containers that it still holds.
    fn remove_attempt(&mut self, attempt: AttemptId);

    /// Takes in a master's asks, rounded up, and its blacklist; not its releases. After a refusal nothing
    /// has changed. For an attempt whose master is not placed yet, the blacklist steers the master.
    fn update_asks(&mut self, attempt: AttemptId, request: &AllocateRequest) -> Result<(), Refusal>;

    /// Forgets all that the attempt has asked for.
    fn cancel_asks(&mut self, attempt: AttemptId);

    /// Counts a container that already runs, whatever the limits. Returns false if its attempt or node
    /// is not here.
    fn recover_container(&mut self, grant: &Grant) -> bool;

    fn release(&mut self, container: ContainerId);

    /// Places every container that can be placed now, and preempts if that is due. It takes next to no
    /// time when there is nothing to do.
    fn schedule(&mut self, now_ms: u64) -> Decisions;

    /// When `schedule` must be called again though nothing has changed. Valid after `schedule`.
    fn next_deadline_ms(&self) -> Option<u64>;

    /// The attempt's containers that will be killed unless they end first or the need for them passes.
    fn warned_containers(&self, attempt: AttemptId) -> Vec<ContainerId>;

    /// How much more the application could be granted now.
    fn headroom(&self, application: ApplicationId) -> Resource;

    /// Every container's size is at least this.
    fn minimum_allocation(&self) -> Resource;

    /// The largest container that this application, or else any, may ask for.
    fn maximum_allocation(&self, application: Option<ApplicationId>) -> Resource;

    /// One sentence on what holds the application back, with the numbers and the setting to change.
    /// `None` if it wants nothing.
    fn why_waiting(&self, application: ApplicationId) -> Option<String>;

    /// Whether the access list of this queue, or of one above it, lets `user` kill, move and
    /// re-prioritise other people's applications. Cluster administrators are the caller's business.
    fn may_administer(&self, queue: &str, user: &User) -> bool;

    /// What `user` may do in each queue.
    fn queue_access(&self, user: &User) -> Vec<QueueAccess>;

    /// A queue, by full path or short name, with all below it. `root` gives the whole tree.
    fn queue_report(&self, queue: &str) -> Result<QueueReport, Refusal>;

    fn application_report(&self, application: ApplicationId) -> Option<ApplicationReport>;

    fn size(&self) -> ClusterSize;

    /// What all applications together hold and want.
    fn usage(&self) -> Usage;
}

/// What a scheduler needs to know of a new application.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    pub id: ApplicationId,
    pub user: User,
    /// As the submitter wrote it. Empty means `default`.
    pub queue: String,
    pub name: String,
    pub tags: Vec<String>,
    /// Higher goes first. `None` takes the queue's default.
    pub priority: Option<i32>,
    /// `None` for an unmanaged master.
    pub master: Option<Resource>,
}

/// The terms on which an application was admitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    /// The full path.
    pub queue: String,
    pub priority: i32,
    /// The master's size, rounded up.
    pub master: Option<Resource>,
    /// The lifetime of an application that states none.
    pub default_lifetime_s: Option<u64>,
    /// No application in this queue may live longer.
    pub maximum_lifetime_s: Option<u64>,
}

/// What tells one of an attempt's asks from another, in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub priority: i32,
    pub request_id: i64,
    pub resource: Resource,
}

/// One container. It counts as held until it is released.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: ContainerId,
    pub node: NodeId,
    pub shape: Shape,
    pub is_master: bool,
}

/// What one run of the scheduler decided.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decisions {
    pub grants: Vec<Grant>,
    /// Containers that have just joined [`Scheduler::warned_containers`]. Tell their masters.
    pub warnings: Vec<ContainerId>,
    /// Warned containers whose time is up. Stop each as preempted, `release` it and schedule again.
    pub kills: Vec<ContainerId>,
}
