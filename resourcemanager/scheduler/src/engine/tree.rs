//! The queues, and within each leaf its users.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use heddle_common::ids::ApplicationId;
use heddle_yarn::Resource;
use slab::Slab;

use super::explain::sample;
use super::order::Rank;
use super::overtaking::Overtaking;
use super::ranking::Ranking;
use crate::amount::{Arithmetic, UNLIMITED};
use crate::queue_spec::{QueueSpec, parent_path};
use crate::{Refusal, Usage, User};

pub const ROOT: usize = 0;

/// An application's place in line: the highest priority, then the oldest.
pub type Precedence = (Reverse<i32>, ApplicationId);

/// What a policy makes of a queue's configuration on the present cluster.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shares {
    pub minimum: Resource,
    pub maximum: Resource,
    pub fair: Resource,
    pub steady: Resource,
    /// `steady` and `maximum` as fractions of the cluster, which mean something even without nodes.
    pub fraction: f64,
    pub maximum_fraction: f64,
    pub max_applications: Option<usize>,
}

/// Applications by how far they have come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub all: usize,
    /// Those within the limits on running applications.
    pub running: usize,
    /// Those within the limits on masters too.
    pub active: usize,
    pub masters: Resource,
}

pub struct Queue {
    pub spec: QueueSpec,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub shares: Shares,
    pub usage: Usage,
    pub census: Census,
    pub(super) overtaking: Overtaking,
    pub(super) seat: usize,
    /// The maximum, where it is less than the cluster. Reservations may add up to more than the cluster.
    pub(super) ceiling: Resource,
    /// Its children, or in a leaf its tenants.
    pub(super) ranking: Ranking<Rank>,
    pub(super) tenants: BTreeMap<String, usize>,
    pub(super) competitors: Competitors,
    /// Tenants that sit out because they are over their limit, by [`Tenant::cap`].
    pub(super) capped: BTreeSet<(u64, usize)>,
    pub applications: BTreeMap<Precedence, usize>,
    /// The first of each tenant's waiting masters.
    pub(super) waiting_masters: BTreeSet<Precedence>,
}

impl Queue {
    /// How much more it may hold.
    pub(super) fn room(&self) -> Resource {
        self.ceiling.minus(self.usage.held())
    }

    /// What its applications hold, or will once the masters that may start have done so.
    pub fn committed(&self) -> Resource {
        self.usage.allocated.at_least(self.census.masters)
    }
}

/// The tenants of a leaf that want more.
#[derive(Clone, Copy, Default)]
pub struct Competitors {
    pub count: usize,
    pub weight: f64,
    pub held: Resource,
}

/// One user in one leaf.
pub struct Tenant {
    pub user: String,
    pub queue: usize,
    pub weight: f64,
    pub usage: Usage,
    pub census: Census,
    /// While it is over its limit: a number that sorts as what it holds for its weight.
    pub(super) cap: Option<u64>,
    /// Applications whose master does not fit in the masters' share yet.
    pub(super) waiting_masters: BTreeSet<Precedence>,
    pub(super) seat: usize,
    /// Its applications.
    pub(super) ranking: Ranking<Rank>,
}

#[derive(Default)]
pub struct Tree {
    queues: Slab<Queue>,
    by_path: HashMap<String, usize>,
    by_name: HashMap<String, Vec<usize>>,
    pub tenants: Slab<Tenant>,
    pub dynamic_queues: usize,
}

impl Index<usize> for Tree {
    type Output = Queue;

    fn index(&self, queue: usize) -> &Queue {
        &self.queues[queue]
    }
}

impl IndexMut<usize> for Tree {
    fn index_mut(&mut self, queue: usize) -> &mut Queue {
        &mut self.queues[queue]
    }
}

impl Tree {
    /// Each parent must come before its children.
    pub fn new(specs: Vec<QueueSpec>) -> Self {
        let mut tree = Self::default();
        for spec in specs {
            tree.add(spec);
        }
        tree
    }

    pub(super) fn add(&mut self, spec: QueueSpec) -> usize {
        let index = self.queues.vacant_key();
        let parent = parent_path(&spec.path).map(|path| self.by_path[path]);
        let seat = parent.map_or(0, |parent| {
            self[parent].children.push(index);
            self[parent].ranking.join(index)
        });
        self.by_path.insert(spec.path.clone(), index);
        self.by_name.entry(spec.name().to_owned()).or_default().push(index);
        self.dynamic_queues += usize::from(spec.is_dynamic);
        self.queues.insert(Queue {
            spec,
            parent,
            children: Vec::new(),
            shares: Shares::default(),
            usage: Usage::default(),
            census: Census::default(),
            overtaking: Overtaking::default(),
            seat,
            ceiling: UNLIMITED,
            ranking: Ranking::default(),
            tenants: BTreeMap::new(),
            competitors: Competitors::default(),
            capped: BTreeSet::new(),
            applications: BTreeMap::new(),
            waiting_masters: BTreeSet::new(),
        })
    }

    /// Removes this queue and those above it while they are dynamic and empty. Returns whether any went.
    pub(super) fn prune(&mut self, mut index: usize) -> bool {
        let before = self.dynamic_queues;
        while self[index].spec.is_dynamic && self[index].ranking.is_empty() {
            let queue = self.queues.remove(index);
            let parent = queue.parent.expect("the root is not dynamic");
            self.by_path.remove(&queue.spec.path);
            let namesakes = self.by_name.get_mut(queue.spec.name()).expect("each name is indexed");
            namesakes.retain(|&other| other != index);
            if namesakes.is_empty() {
                self.by_name.remove(queue.spec.name());
            }
            self[parent].children.retain(|&child| child != index);
            self[parent].ranking.leave(queue.seat);
            self.dynamic_queues -= 1;
            index = parent;
        }
        self.dynamic_queues != before
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    /// The queues whose paths end in `name`.
    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// The queue at `path`, or else its nearest ancestor that exists.
    pub fn nearest(&self, path: &str) -> usize {
        std::iter::successors(Some(path), |path| parent_path(path))
            .find_map(|path| self.find(path))
            .unwrap_or(ROOT)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().map(|(_, queue)| queue)
    }

    /// Each parent before its children.
    pub fn top_down(&self) -> Vec<usize> {
        let mut order = vec![ROOT];
        let mut next = 0;
        while let Some(&queue) = order.get(next) {
            order.extend(&self[queue].children);
            next += 1;
        }
        order
    }

    /// The queue and its ancestors, upwards.
    pub fn lineage(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&queue| self[queue].parent)
    }

    pub fn may_administer(&self, queue: usize, user: &User) -> bool {
        self.lineage(queue).any(|queue| self[queue].spec.administer_acl.allows(user))
    }

    pub fn may_submit(&self, queue: usize, user: &User) -> bool {
        self.lineage(queue).any(|queue| self[queue].spec.submit_acl.allows(user))
            || self.may_administer(queue, user)
    }

    pub fn unknown(&self, name: &str) -> Refusal {
        let leaves = self.iter().filter(|queue| queue.spec.is_leaf && !queue.spec.is_stopped);
        Refusal::UnknownQueue {
            name: name.to_owned(),
            leaves: sample(leaves.map(|queue| queue.spec.path.as_str())),
        }
    }

    /// The user's tenant in a leaf, made if there is none.
    pub(super) fn tenant(&mut self, queue: usize, user: &str) -> usize {
        let leaf = &mut self.queues[queue];
        if let Some(&tenant) = leaf.tenants.get(user) {
            return tenant;
        }
        let index = self.tenants.vacant_key();
        leaf.tenants.insert(user.to_owned(), index);
        self.tenants.insert(Tenant {
            user: user.to_owned(),
            queue,
            weight: leaf
                .spec
                .user_limits
                .as_ref()
                .and_then(|limits| limits.weights.get(user))
                .map_or(1.0, |weight| *weight),
            usage: Usage::default(),
            census: Census::default(),
            cap: None,
            waiting_masters: BTreeSet::new(),
            seat: leaf.ranking.join(index),
            ranking: Ranking::default(),
        })
    }

    pub(super) fn remove_tenant(&mut self, index: usize) {
        let tenant = self.tenants.remove(index);
        let leaf = &mut self[tenant.queue];
        leaf.tenants.remove(&tenant.user);
        leaf.capped.remove(&(tenant.cap.unwrap_or_default(), index));
        leaf.ranking.leave(tenant.seat);
    }

    pub(super) fn tenant_and_leaf(&mut self, tenant: usize) -> (&mut Tenant, &mut Queue) {
        let tenant = &mut self.tenants[tenant];
        let leaf = &mut self.queues[tenant.queue];
        (tenant, leaf)
    }

    /// Applies a change to the census of a tenant and of every queue above it.
    pub(super) fn count(&mut self, tenant: usize, change: impl Fn(&mut Census)) {
        change(&mut self.tenants[tenant].census);
        let mut next = Some(self.tenants[tenant].queue);
        while let Some(queue) = next {
            change(&mut self[queue].census);
            next = self[queue].parent;
        }
    }
}
