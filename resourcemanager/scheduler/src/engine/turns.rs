//! Keeps the sums and rankings true, so that the next application in line is found in logarithmic time.
//!
//! A queue, tenant or application takes part in the ranking above it only while it could be given
//! something, so whoever waits for a limit costs nothing until that limit moves.

use heddle_yarn::Resource;

use super::tree::ROOT;
use super::{Engine, limits, order};
use crate::Usage;
use crate::amount::{Arithmetic, UNLIMITED, ratio};
use crate::queue_spec::Order;

impl Engine {
    /// Passes a change in what an application holds or wants up the tree. Every such change ends with this.
    pub(super) fn settle(&mut self, index: usize) {
        let scale = self.scale();
        let application = &mut self.applications[index];
        let attempt = application.active();
        let need =
            attempt.filter(|_| !application.is_passed_over).and_then(|attempt| attempt.demand.smallest());
        let new = attempt.map(|attempt| attempt.usage()).unwrap_or_default();
        let old = std::mem::replace(&mut application.counted, new);

        let (tenant, leaf) = self.tree.tenant_and_leaf(application.tenant);
        let entry = need.map(|need| (order::of_application(leaf, application, scale), scale.counted(need)));
        tenant.ranking.set(application.seat, entry);
        if tenant.usage.pending_containers > 0 {
            leaf.competitors.count -= 1;
            leaf.competitors.weight -= tenant.weight;
            leaf.competitors.held -= tenant.usage.held();
        }
        tenant.usage.replace(&old, &new);
        if tenant.usage.pending_containers > 0 {
            leaf.competitors.count += 1;
            leaf.competitors.weight += tenant.weight;
            leaf.competitors.held += tenant.usage.held();
        }
        leaf.usage.replace(&old, &new);
        if let Some(cap) = tenant.cap.take() {
            leaf.capped.remove(&(cap, application.tenant));
        }
        leaf.ranking.set(tenant.seat, tenant.ranking.front());
        let queue = application.queue;
        self.uncap_tenants(queue, false);
        self.pass_up(queue, &old, &new);
    }

    /// Follows a change to a queue that moves no sum.
    pub(super) fn rerank(&mut self, queue: usize) {
        self.pass_up(queue, &Usage::default(), &Usage::default());
    }

    fn pass_up(&mut self, mut queue: usize, old: &Usage, new: &Usage) {
        while let Some(parent) = self.tree[queue].parent {
            self.rank_queue(queue, parent);
            self.tree[parent].usage.replace(old, new);
            queue = parent;
        }
    }

    fn rank_queue(&mut self, index: usize, parent: usize) {
        let queue = &self.tree[index];
        let need = queue.ranking.front().map(|(_, need)| need).filter(|&need| queue.admits(need));
        let entry =
            need.map(|need| (order::of_queue(self.tree[parent].spec.order, queue, self.scale()), need));
        let seat = queue.seat;
        self.tree[parent].ranking.set(seat, entry);
    }

    pub(super) fn is_over_user_limit(&self, tenant: usize) -> bool {
        let (tenant, scale) = (&self.tree.tenants[tenant], self.scale());
        let limit = limits::user_limit(&self.tree[tenant.queue], tenant.weight, &self.rules);
        limit.is_some_and(|limit| scale.exceeds(tenant.usage.held(), limit))
    }

    /// A user's limit moves with every grant in the leaf, so it is checked only when that user's turn comes.
    pub(super) fn cap_tenant(&mut self, index: usize) {
        let scale = self.scale();
        let (tenant, leaf) = self.tree.tenant_and_leaf(index);
        let cap = (scale.of_cluster(tenant.usage.held()) / tenant.weight).to_bits();
        tenant.cap = Some(cap);
        leaf.capped.insert((cap, index));
        leaf.ranking.set(tenant.seat, None);
        let queue = tenant.queue;
        self.rerank(queue);
    }

    /// Lets `all` capped tenants back in line, or else those that the limit has caught up with.
    fn uncap_tenants(&mut self, queue: usize, all: bool) {
        while let Some(&(_, index)) = self.tree[queue].capped.first()
            && (all || !self.is_over_user_limit(index))
        {
            let (tenant, leaf) = self.tree.tenant_and_leaf(index);
            tenant.cap = None;
            leaf.capped.pop_first();
            leaf.ranking.set(tenant.seat, tenant.ranking.front());
        }
    }

    /// The application whose turn it is, and the most that its queues let it have.
    pub(super) fn next_in_line(&self, index: usize, room: Resource) -> Option<(usize, Resource)> {
        self.first_within(index, room.at_most(self.tree[index].room()))
    }

    /// As `next_in_line`, but without regard to this queue's own maximum.
    pub(super) fn first_within(&self, index: usize, room: Resource) -> Option<(usize, Resource)> {
        let queue = &self.tree[index];
        queue.ranking.first(room, |member| match queue.spec.is_leaf {
            true => self.tree.tenants[member].ranking.first(room, |application| Some((application, room))),
            false => self.next_in_line(member, room),
        })
    }

    /// Works out every share and rank anew, after a change to the queues or to the cluster's size.
    pub(super) fn reapportion(&mut self) {
        let total = self.pool.total;
        self.policy.apportion(&mut self.tree, total);
        self.policy.share_among_running(&mut self.tree, ROOT);
        // Most nodes leave the cluster's proportions as they are, and with them the applications' ranks.
        let mb_per_vcore = ratio(total.memory_mb as f64, total.vcores as f64);
        let is_reshaped = (mb_per_vcore - self.mb_per_vcore).abs() > mb_per_vcore / 1000.0;
        if is_reshaped {
            self.mb_per_vcore = mb_per_vcore;
        }
        for index in self.tree.top_down().into_iter().rev() {
            let queue = &mut self.tree[index];
            queue.ceiling =
                queue.shares.maximum.combine(total, |most, all| if most < all { most } else { u64::MAX });
            queue.overtaking = Default::default();
            if is_reshaped && queue.spec.order == Order::DominantResource {
                for application in Vec::from_iter(queue.applications.values().copied()) {
                    self.settle(application);
                }
            }
            self.uncap_tenants(index, true);
            if let Some(parent) = self.tree[index].parent {
                self.rank_queue(index, parent);
            }
        }
        self.start_all_masters();
    }

    /// The most that one container may take without passing the maximum of a queue above it.
    pub(super) fn room_in(&self, queue: usize) -> Resource {
        self.tree.lineage(queue).map(|queue| self.tree[queue].room()).fold(UNLIMITED, Resource::at_most)
    }

    /// No application in line needs less than this.
    pub(super) fn smallest_need(&self) -> Option<Resource> {
        Some(self.tree[ROOT].ranking.front()?.1).filter(|&need| self.tree[ROOT].admits(need))
    }
}
