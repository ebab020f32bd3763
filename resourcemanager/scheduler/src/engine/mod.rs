//! The mechanism that every policy shares.
//!
//! Queues, the users in each leaf and their applications form a tree of rankings (`turns`). A run of the
//! scheduler (`placement`) gives the application at the front a container on a node (`pool`, `locality`)
//! or a reservation, and updates only the path from there to the root.

mod admission;
pub mod application;
mod attempts;
mod containers;
mod demand;
mod explain;
mod limits;
mod locality;
mod order;
mod overtaking;
mod placement;
mod pool;
mod preemption;
mod ranking;
mod refresh;
mod reports;
mod reservations;
mod sizes;
mod stages;
pub mod tree;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::{AllocateRequest, ClusterSize, NodeId, Resource};
use slab::Slab;

use self::application::Application;
use self::locality::Round;
use self::pool::Pool;
use self::reservations::Reservations;
use self::tree::{Precedence, ROOT, Tree};
use crate::amount::{Arithmetic, NOTHING};
use crate::policy::{Policy, Rules, Scale};
use crate::{
    Admission, ApplicationReport, Configuration, Decisions, Grant, Kind, LoadError, QueueAccess, QueueReport,
    Refusal, Scheduler, Submission, Usage, User,
};

pub struct Engine {
    policy: Box<dyn Policy>,
    rules: Rules,
    tree: Tree,
    pool: Pool,
    is_expecting_nodes: bool,
    applications: Slab<Application>,
    by_id: HashMap<ApplicationId, usize>,
    /// One call from a master brings many releases and asks in a row.
    last_found: usize,
    arrivals: u64,
    /// Applications that wait for a limit on running applications.
    held: BTreeSet<Precedence>,
    running_by_user: HashMap<String, usize>,
    /// Leaves with masters that wait for their share.
    gated_leaves: BTreeSet<usize>,
    /// The most that the cluster has held since freed room last gave them a try.
    peak_allocated: Resource,
    /// No ask so far has been for more memory, and none for more vcores.
    largest_ask: Resource,
    mb_per_vcore: f64,
    reservations: Reservations,
    round: Round,
    /// When each warned container is to be killed.
    warned: BTreeMap<ContainerId, u64>,
    /// When to look for starvation next.
    next_check_ms: Option<u64>,
}

impl Engine {
    pub fn new(Configuration { policy, rules, queues }: Configuration) -> Self {
        let mut engine = Self {
            policy,
            rules,
            tree: Tree::new(queues),
            pool: Pool::default(),
            is_expecting_nodes: false,
            applications: Slab::new(),
            by_id: HashMap::default(),
            last_found: 0,
            arrivals: 0,
            held: BTreeSet::new(),
            running_by_user: HashMap::default(),
            gated_leaves: BTreeSet::new(),
            peak_allocated: NOTHING,
            largest_ask: NOTHING,
            mb_per_vcore: 0.0,
            reservations: Reservations::default(),
            round: Round::default(),
            warned: BTreeMap::new(),
            next_check_ms: None,
        };
        engine.reapportion();
        engine
    }

    fn scale(&self) -> Scale {
        Scale {
            total: self.pool.total,
            counts_vcores: self.rules.counts_vcores,
            mb_per_vcore: self.mb_per_vcore,
        }
    }

    fn change_node(&mut self, id: &NodeId, change: impl FnOnce(&mut Pool, usize)) {
        if let Some(node) = self.pool.find(id) {
            self.cancel_reservations_on(node);
            change(&mut self.pool, node);
            self.reapportion();
        }
    }
}

impl Scheduler for Engine {
    fn kind(&self) -> Kind {
        self.rules.kind
    }

    fn refresh(&mut self, configuration: Configuration) -> Result<(), LoadError> {
        self.reconfigure(configuration)
    }

    fn add_node(&mut self, node: NodeId, rack: &str, capability: Resource) {
        self.remove_node(&node);
        self.pool.add(node, rack, capability.at_most(Resource::MAX));
        self.reapportion();
    }

    fn remove_node(&mut self, id: &NodeId) {
        let Some(node) = self.pool.find(id) else { return };
        if self.pool[node].used != NOTHING {
            for container in self.containers_on(node) {
                self.release_container(container);
            }
        }
        self.change_node(id, Pool::remove);
        self.reservations.forget_node(node);
    }

    fn resize_node(&mut self, node: &NodeId, capability: Resource) {
        self.change_node(node, |pool, node| pool.resize(node, capability.at_most(Resource::MAX)));
    }

    fn set_node_open(&mut self, node: &NodeId, is_open: bool) {
        if self.pool.find(node).is_some_and(|node| self.pool[node].is_open != is_open) {
            self.change_node(node, |pool, node| pool.change(node, |node| node.is_open = is_open));
        }
    }

    fn set_expecting_nodes(&mut self, is_expecting: bool) {
        self.is_expecting_nodes = is_expecting;
    }

    fn admit(&mut self, submission: &Submission) -> Result<Admission, Refusal> {
        self.admit_new(submission)
    }

    fn readmit(&mut self, submission: &Submission) -> Admission {
        self.admit_again(submission)
    }

    fn remove_application(&mut self, application: ApplicationId) {
        self.remove(application);
    }

    fn move_application(
        &mut self,
        id: ApplicationId,
        queue: &str,
        user: Option<&User>,
    ) -> Result<String, Refusal> {
        self.move_to(id, queue, user)
    }

    fn set_priority(
        &mut self,
        application: ApplicationId,
        priority: i32,
        user: &User,
    ) -> Result<i32, Refusal> {
        self.reprioritize(application, priority, user)
    }

    fn add_attempt(&mut self, attempt: AttemptId, epoch: i64, master: Option<Resource>) {
        self.begin_attempt(attempt, epoch, master);
    }

    fn remove_attempt(&mut self, attempt: AttemptId) {
        if let Some(index) = self.find_attempt(attempt) {
            self.end_attempt(index);
            self.start_masters(self.applications[index].queue);
        }
    }

    fn update_asks(&mut self, attempt: AttemptId, request: &AllocateRequest) -> Result<(), Refusal> {
        let AllocateRequest { asks, blacklist_additions, blacklist_removals, .. } = request;
        let is_news = !(asks.is_empty() && blacklist_additions.is_empty() && blacklist_removals.is_empty());
        self.find_attempt(attempt)
            .filter(|_| is_news)
            .map_or(Ok(()), |index| self.take_request(index, request))
    }

    fn cancel_asks(&mut self, attempt: AttemptId) {
        if let Some(index) = self.find_attempt(attempt) {
            self.forget_asks(index);
        }
    }

    fn recover_container(&mut self, grant: &Grant) -> bool {
        self.recover(grant).is_some()
    }

    fn release(&mut self, container: ContainerId) {
        self.release_container(container);
    }

    fn schedule(&mut self, now_ms: u64) -> Decisions {
        let mut decisions = Decisions::default();
        (self.round.now_ms, self.round.deadline_ms) = (now_ms, None);
        self.place_all(&mut decisions.grants);
        if self.start_masters_in_freed_room() {
            self.place_all(&mut decisions.grants);
        }
        if self.preempt(&mut decisions) {
            self.place_all(&mut decisions.grants);
        }
        decisions
    }

    fn next_deadline_ms(&self) -> Option<u64> {
        self.round.deadline_ms.into_iter().chain(self.next_check_ms).min()
    }

    fn warned_containers(&self, attempt: AttemptId) -> Vec<ContainerId> {
        let all = ContainerId { attempt, id: i64::MIN }..=ContainerId { attempt, id: i64::MAX };
        self.warned.range(all).map(|(id, _)| *id).collect()
    }

    fn headroom(&self, application: ApplicationId) -> Resource {
        self.by_id.get(&application).map_or(NOTHING, |&index| self.headroom_of(index))
    }

    fn minimum_allocation(&self) -> Resource {
        self.rules.minimum
    }

    fn maximum_allocation(&self, application: Option<ApplicationId>) -> Resource {
        let index = application.and_then(|id| self.by_id.get(&id));
        self.largest_container(index.map(|&index| self.applications[index].queue))
    }

    fn why_waiting(&self, application: ApplicationId) -> Option<String> {
        self.explain(*self.by_id.get(&application)?)
    }

    fn may_administer(&self, queue: &str, user: &User) -> bool {
        self.tree.may_administer(self.tree.nearest(queue), user)
    }

    fn queue_access(&self, user: &User) -> Vec<QueueAccess> {
        let access = |queue: usize| QueueAccess {
            path: self.tree[queue].spec.path.clone(),
            may_submit: self.tree.may_submit(queue, user),
            may_administer: self.tree.may_administer(queue, user),
        };
        self.tree.top_down().into_iter().map(access).collect()
    }

    fn queue_report(&self, queue: &str) -> Result<QueueReport, Refusal> {
        Ok(self.describe_queue(self.policy.find(&self.tree, queue)?))
    }

    fn application_report(&self, application: ApplicationId) -> Option<ApplicationReport> {
        Some(self.describe_application(*self.by_id.get(&application)?))
    }

    fn size(&self) -> ClusterSize {
        ClusterSize { nodes: self.pool.open_nodes, total: self.pool.total }
    }

    fn usage(&self) -> Usage {
        self.tree[ROOT].usage
    }
}
