//! Turns a policy's plan, who is owed room and who can spare it, into warnings and kills.
//!
//! Each check starts afresh. A container is killed only if every check from its warning to its deadline
//! has chosen it, and only together with enough others on its node for a starved container, which has
//! that node reserved.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use heddle_common::ids::ContainerId;
use heddle_yarn::Resource;

use super::Engine;
use super::locality::{Choice, Search};
use super::tree::ROOT;
use crate::amount::{Arithmetic, NOTHING};
use crate::policy::{Claim, Snapshot, Surplus};
use crate::{Decisions, Shape};

struct Candidate {
    id: ContainerId,
    node: usize,
    size: Resource,
    queue: usize,
    surplus: usize,
    is_taken: bool,
}

/// The containers that may be taken, best first, and what has been made of them so far.
struct Harvest {
    surpluses: Vec<Surplus>,
    candidates: Vec<Candidate>,
    /// No candidate before this one can still be taken.
    first: usize,
    /// What the victims chosen so far will free on each node.
    freed: HashMap<usize, Resource>,
    /// The node cleared last, the queue within which, and the room that its container leaves over.
    leftover: Option<(usize, usize, Resource)>,
    /// Sizes for which no node can be cleared within a queue.
    hopeless: HashSet<(Resource, usize)>,
}

impl Harvest {
    fn can_take(&self, candidate: &Candidate) -> bool {
        let surplus = &self.surpluses[candidate.surplus];
        !candidate.is_taken && surplus.pace > 0.0 && surplus.covers(NOTHING, candidate.size)
    }
}

impl Engine {
    /// Checks for starvation if that is due. Returns whether it did.
    pub(super) fn preempt(&mut self, decisions: &mut Decisions) -> bool {
        let Some(timing) = self.rules.preemption else { return false };
        let now_ms = self.round.now_ms;
        let is_needed = self.tree[ROOT].usage.pending_containers > 0 || !self.warned.is_empty();
        let due_ms = match self.next_check_ms {
            None if is_needed => *self.next_check_ms.insert(now_ms.saturating_add(timing.interval_ms)),
            None => return false,
            Some(due_ms) => due_ms,
        };
        if now_ms < due_ms {
            return false;
        }
        let mut warned = BTreeMap::new();
        for id in self.choose_victims() {
            let deadline_ms = self.warned.get(&id).copied().unwrap_or_else(|| {
                decisions.warnings.push(id);
                now_ms.saturating_add(timing.kill_wait_ms)
            });
            if deadline_ms <= now_ms {
                decisions.kills.push(id);
            }
            warned.insert(id, deadline_ms);
        }
        let deadlines = warned.values().copied().filter(|&deadline_ms| deadline_ms > now_ms);
        self.next_check_ms =
            is_needed.then(|| deadlines.fold(now_ms.saturating_add(timing.interval_ms), u64::min));
        self.warned = warned;
        true
    }

    fn choose_victims(&mut self) -> Vec<ContainerId> {
        let snapshot = Snapshot {
            tree: &self.tree,
            applications: &self.applications,
            scale: self.scale(),
            now_ms: self.round.now_ms,
        };
        let plan = self.policy.plan_preemption(&snapshot);
        if plan.claims.is_empty() {
            return Vec::new();
        }
        self.cancel_all_reservations();
        let mut harvest = self.survey(plan.surpluses);
        for claim in &plan.claims {
            self.meet(claim, &mut harvest);
        }
        harvest
            .candidates
            .iter()
            .filter(|candidate| candidate.is_taken)
            .map(|candidate| candidate.id)
            .collect()
    }

    /// Those already warned come first, and masters last. In between, the least work is lost: the
    /// applications last in line, and their newest containers.
    fn survey(&self, surpluses: Vec<Surplus>) -> Harvest {
        let mut ranked = Vec::new();
        for (number, surplus) in surpluses.iter().enumerate() {
            for application in surplus.applications.iter().map(|&index| &self.applications[index]) {
                let Some(attempt) = &application.attempt else { continue };
                for (id, container) in attempt.containers.iter() {
                    let id = ContainerId { attempt: attempt.id, id };
                    let warned_until_ms = self.warned.get(&id).map_or(u64::MAX, |deadline_ms| *deadline_ms);
                    let order =
                        (container.is_master, warned_until_ms, Reverse((application.precedence(), id.id)));
                    let (node, size) = (container.node as usize, self.scale().counted(container.size()));
                    let candidate = Candidate {
                        id,
                        node,
                        size,
                        queue: application.queue,
                        surplus: number,
                        is_taken: false,
                    };
                    if self.pool[node].is_open {
                        ranked.push((order, candidate));
                    }
                }
            }
        }
        ranked.sort_unstable_by_key(|(order, _)| *order);
        let candidates = ranked.into_iter().map(|(_, candidate)| candidate).collect();
        Harvest {
            surpluses,
            candidates,
            first: 0,
            freed: HashMap::default(),
            leftover: None,
            hopeless: HashSet::default(),
        }
    }

    fn meet(&mut self, claim: &Claim, harvest: &mut Harvest) {
        let mut owed = claim.amount;
        for &index in &claim.applications {
            let Some(attempt) = self.applications[index].active() else { continue };
            for shape in Vec::from_iter(attempt.demand.asks.keys().copied()) {
                let need = self.scale().counted(shape.resource);
                while need.fits_in(owed)
                    && self.applications[index].attempt_mut().demand.asks[&shape].is_open()
                    && !self.is_over_user_limit(self.applications[index].tenant)
                    && let Some(node) =
                        self.free_node(index, shape).or_else(|| self.clear_node(index, shape, harvest))
                {
                    self.stop_awaiting(index);
                    self.reserve(index, shape, node);
                    self.reservations.note_room(node, &self.pool);
                    owed = owed.minus(need);
                }
            }
        }
    }

    /// A node that has the room already, as when another's reservation has just been cancelled.
    fn free_node(&mut self, index: usize, shape: Shape) -> Option<usize> {
        let need = self.scale().counted(shape.resource);
        if !need.fits_in(self.room_in(self.applications[index].queue)) {
            return None;
        }
        let demand = &mut self.applications[index].attempt_mut().demand;
        let search = Search::new(&self.pool, &demand.blacklist, need, 0);
        match demand.asks.get_mut(&shape)?.choose(&search, &mut self.round) {
            Choice::Node(node) => Some(node),
            Choice::Delayed | Choice::NoRoom => None,
        }
    }

    /// Takes the first set of candidates on one node that makes room for the container.
    fn clear_node(&self, index: usize, shape: Shape, harvest: &mut Harvest) -> Option<usize> {
        let (application, need) = (&self.applications[index], self.scale().counted(shape.resource));
        let demand = &application.attempt.as_ref()?.demand;
        let (ask, search) = (&demand.asks[&shape], Search::new(&self.pool, &demand.blacklist, need, 0));
        // Under a queue that is at its maximum, only victims from within that queue help.
        let is_full = |&queue: &usize| !need.fits_in(self.tree[queue].room());
        let scope = self.tree.lineage(application.queue).find(is_full).unwrap_or(ROOT);
        let suits =
            |node: usize| search.accepts(&self.pool[node]) && ask.permits(&self.pool[node], &self.pool);
        if let Some((node, cleared_within, room)) = &mut harvest.leftover
            && *cleared_within == scope
            && need.fits_in(*room)
            && suits(*node)
        {
            *room -= need;
            return Some(*node);
        }
        if harvest.hopeless.contains(&(need, scope)) {
            return None;
        }
        while harvest.candidates.get(harvest.first).is_some_and(|candidate| !harvest.can_take(candidate)) {
            harvest.first += 1;
        }
        let mut sets: HashMap<usize, (Resource, Vec<usize>)> = HashMap::default();
        for at in harvest.first..harvest.candidates.len() {
            let candidate = &harvest.candidates[at];
            let node = &self.pool[candidate.node];
            let is_in_scope = self.tree.lineage(candidate.queue).any(|queue| queue == scope);
            if !(harvest.can_take(candidate) && is_in_scope && suits(candidate.node)) {
                continue;
            }
            let (sum, set) = sets.entry(candidate.node).or_default();
            let kin = set
                .iter()
                .map(|&other| &harvest.candidates[other])
                .filter(|other| other.surplus == candidate.surplus);
            let earlier = kin.fold(NOTHING, |sum, other| sum.plus(other.size));
            if !harvest.surpluses[candidate.surplus].covers(earlier, candidate.size) {
                continue;
            }
            *sum += candidate.size;
            set.push(at);
            let freed = harvest.freed.get(&candidate.node).map_or(NOTHING, |freed| *freed).plus(*sum);
            let room = node.capability.plus(freed).minus(node.used).minus(node.reserved);
            let room = room.at_most(self.tree[scope].room().plus(*sum));
            if need.fits_in(room) {
                let node = candidate.node;
                harvest.leftover = Some((node, scope, room.minus(need)));
                harvest.freed.insert(node, freed);
                set.iter().for_each(|&victim| self.take(victim, harvest));
                return Some(node);
            }
        }
        if ask.preferences.as_ref().is_none_or(|wish| !wish.is_strict) && demand.blacklist.is_empty() {
            harvest.hopeless.insert((need, scope));
        }
        None
    }

    fn take(&self, victim: usize, harvest: &mut Harvest) {
        let candidate = &mut harvest.candidates[victim];
        let surplus = &mut harvest.surpluses[candidate.surplus];
        candidate.is_taken = true;
        surplus.amount = surplus.amount.minus(candidate.size);
        surplus.pace -= self.scale().of_cluster(candidate.size);
    }
}
