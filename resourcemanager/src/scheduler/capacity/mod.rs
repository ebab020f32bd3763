//! The capacity scheduler: the queue that is furthest below its guarantee goes first, and within a
//! queue the oldest application.

mod queues;

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;

use heddle_common::ids::AttemptId;
use heddle_common::{Config, ConfigError};
use heddle_yarn::{AllocateRequest, ClusterSize, NodeId, Resource};

use self::queues::{QueueSpec, read_queues};
use super::demand::{Demand, Round};
use super::pool::NodePool;
use super::{Placement, QueueError, Scheduler};
use crate::settings;

const ROOT: usize = 0;

struct Queue {
    spec: QueueSpec,
    used_mb: u64,
    /// The memory of the masters that have been admitted, whether or not they have been placed.
    masters_mb: u64,
    /// Attempts whose master does not yet fit in the masters' share.
    waiting: BTreeSet<AttemptId>,
    /// Admitted attempts that want a container.
    hungry: BTreeSet<AttemptId>,
    /// In this round, the attempts up to here can be given nothing more. `None` once that is all of them.
    resume: Option<Bound<AttemptId>>,
}

impl Queue {
    /// How much of its guarantee the queue uses. Queues without one come after all others.
    fn fullness(&self) -> (bool, f64) {
        let is_unguaranteed = self.spec.guaranteed == 0.0;
        (is_unguaranteed, self.used_mb as f64 / if is_unguaranteed { 1.0 } else { self.spec.guaranteed })
    }
}

struct Attempt {
    queue: usize,
    master_mb: u64,
    demand: Demand,
}

pub struct CapacityScheduler {
    queues: Vec<Queue>,
    attempts: HashMap<AttemptId, Attempt>,
    pool: NodePool,
    round: Round,
    smallest_mb: u64,
}

impl CapacityScheduler {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let queue = |spec| Queue {
            spec,
            used_mb: 0,
            masters_mb: 0,
            waiting: BTreeSet::new(),
            hungry: BTreeSet::new(),
            resume: None,
        };
        let locality_delay_ms = config.get(&settings::LOCALITY_DELAY)?.0.as_millis() as u64;
        Ok(Self {
            queues: read_queues(config)?.into_iter().map(queue).collect(),
            attempts: HashMap::new(),
            pool: NodePool::default(),
            round: Round { number: 0, now_ms: 0, locality_delay_ms, deadline_ms: None },
            smallest_mb: config.get(&settings::MINIMUM_ALLOCATION_MB)?.into(),
        })
    }

    fn share_mb(&self, fraction: f64) -> u64 {
        (self.pool.size().total.memory_mb as f64 * fraction).round() as u64
    }

    fn below_ceiling_mb(&self, queue: usize) -> u64 {
        let queue = &self.queues[queue];
        self.share_mb(queue.spec.ceiling).saturating_sub(queue.used_mb)
    }

    fn lineage(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].spec.parent)
    }

    fn change_used(&mut self, leaf: usize, change: impl Fn(u64) -> u64) {
        let mut next = Some(leaf);
        while let Some(queue) = next.map(|index| &mut self.queues[index]) {
            queue.used_mb = change(queue.used_mb);
            next = queue.spec.parent;
        }
    }

    /// Masters that filled a queue would wait for ever for their tasks, so they get only a share of it.
    fn admit_masters(&mut self, index: usize) {
        let spec = &self.queues[index].spec;
        let limit_mb = self.share_mb(spec.ceiling * spec.master_share);
        let queue = &mut self.queues[index];
        while let Some(&oldest) = queue.waiting.first() {
            let master_mb = self.attempts[&oldest].master_mb;
            if queue.masters_mb > 0 && queue.masters_mb + master_mb > limit_mb {
                break;
            }
            queue.masters_mb += master_mb;
            queue.waiting.remove(&oldest);
            queue.hungry.insert(oldest);
        }
    }

    /// Places one container of at most `limit_mb` in this queue or below it.
    fn place_under(&mut self, index: usize, limit_mb: u64) -> Option<Placement> {
        let limit_mb = limit_mb.min(self.below_ceiling_mb(index));
        let queue = &self.queues[index];
        if limit_mb < self.smallest_mb || queue.resume.is_none() {
            return None;
        }
        let placement = if queue.spec.children.is_empty() {
            self.place_in_leaf(index, limit_mb)
        } else {
            let mut children = queue.spec.children.clone();
            children.sort_by(|&a, &b| {
                self.queues[a]
                    .fullness()
                    .partial_cmp(&self.queues[b].fullness())
                    .expect("fullness is a number")
            });
            children.into_iter().find_map(|child| self.place_under(child, limit_mb))
        };
        if placement.is_none() {
            self.queues[index].resume = None;
        }
        placement
    }

    fn place_in_leaf(&mut self, index: usize, limit_mb: u64) -> Option<Placement> {
        let queue = &mut self.queues[index];
        let (placement, is_satisfied) =
            queue.hungry.range((queue.resume?, Bound::Unbounded)).find_map(|&id| {
                let demand = &mut self.attempts.get_mut(&id).expect("hungry attempts exist").demand;
                let (shape, node) = demand.place(&self.pool, limit_mb, &mut self.round)?;
                Some((Placement { attempt: id, node, shape }, demand.is_empty()))
            })?;
        queue.resume = Some(Bound::Included(placement.attempt));
        if is_satisfied {
            queue.hungry.remove(&placement.attempt);
        }
        self.pool.take(&placement.node, placement.shape.resource);
        self.change_used(index, |used_mb| used_mb + placement.shape.resource.memory_mb);
        Some(placement)
    }

    fn change_demand(&mut self, id: AttemptId, change: impl FnOnce(&mut Demand, &NodePool)) {
        let attempt = self.attempts.get_mut(&id).expect("the attempt was added");
        change(&mut attempt.demand, &self.pool);
        let hungry = &mut self.queues[attempt.queue].hungry;
        if attempt.demand.is_empty() {
            hungry.remove(&id);
        } else {
            hungry.insert(id);
        }
    }
}

impl Scheduler for CapacityScheduler {
    fn add_node(&mut self, node: NodeId, rack: &str, capability: Resource) {
        self.pool.add(node, rack, capability);
    }

    fn remove_node(&mut self, node: &NodeId) {
        self.pool.remove(node);
    }

    fn find_queue(&self, name: &str) -> Result<String, QueueError> {
        let name = if name.trim().is_empty() { "default" } else { name.trim() };
        let leaves = || self.queues.iter().map(|queue| &queue.spec).filter(|spec| spec.children.is_empty());
        let mut named =
            leaves().filter(|spec| spec.path == name || spec.path.rsplit('.').next() == Some(name));
        match (named.next(), named.next()) {
            (Some(_), Some(_)) => Err(QueueError::Ambiguous(name.to_owned())),
            (Some(spec), None) if spec.is_stopped => Err(QueueError::Stopped(spec.path.clone())),
            (Some(spec), None) => Ok(spec.path.clone()),
            (None, _) => Err(QueueError::Unknown {
                name: name.to_owned(),
                leaves: leaves().map(|spec| spec.path.as_str()).collect::<Vec<_>>().join(", "),
            }),
        }
    }

    fn add_attempt(&mut self, id: AttemptId, path: &str, master: Resource) {
        let queue =
            self.queues.iter().position(|queue| queue.spec.path == path).expect("the queue was found");
        self.attempts
            .insert(id, Attempt { queue, master_mb: master.memory_mb, demand: Demand::for_master(master) });
        self.queues[queue].waiting.insert(id);
    }

    fn update_demand(&mut self, id: AttemptId, request: &AllocateRequest) {
        self.change_demand(id, |demand, pool| demand.update(request, pool));
    }

    fn cancel_demand(&mut self, id: AttemptId) {
        self.change_demand(id, |demand, _| *demand = Demand::default());
    }

    fn release(&mut self, id: AttemptId, node: &NodeId, resource: Resource) {
        self.pool.give_back(node, resource);
        self.change_used(self.attempts[&id].queue, |used_mb| used_mb - resource.memory_mb);
    }

    fn remove_attempt(&mut self, id: AttemptId) {
        let attempt = self.attempts.remove(&id).expect("the attempt was added");
        let queue = &mut self.queues[attempt.queue];
        queue.hungry.remove(&id);
        if !queue.waiting.remove(&id) {
            queue.masters_mb -= attempt.master_mb;
        }
    }

    fn schedule(&mut self, now_ms: u64) -> Vec<Placement> {
        self.round = Round { number: self.round.number + 1, now_ms, deadline_ms: None, ..self.round };
        for index in 0..self.queues.len() {
            self.admit_masters(index);
            self.queues[index].resume = Some(Bound::Unbounded);
        }
        std::iter::from_fn(|| self.place_under(ROOT, self.pool.largest_room_mb())).collect()
    }

    fn next_deadline_ms(&self) -> Option<u64> {
        self.round.deadline_ms
    }

    fn headroom(&self, id: AttemptId) -> Resource {
        let free = self.pool.free();
        let ceilings = self.lineage(self.attempts[&id].queue).map(|queue| self.below_ceiling_mb(queue));
        Resource { memory_mb: ceilings.fold(free.memory_mb, u64::min), ..free }
    }

    fn guaranteed_mb(&self, id: AttemptId) -> u64 {
        self.share_mb(self.queues[self.attempts[&id].queue].spec.guaranteed)
    }

    fn size(&self) -> ClusterSize {
        self.pool.size()
    }
}
