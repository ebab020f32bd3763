//! An application's way from admission to having its asks served, past the limits on running
//! applications and on masters.

use std::collections::BTreeSet;
use std::ops::Bound;

use heddle_yarn::Resource;

use super::application::{Application, Stage};
use super::tree::{Census, Precedence, Queue, ROOT};
use super::{Engine, limits};
use crate::amount::{Arithmetic, NOTHING};

/// A limit that holds an application back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    RunningInQueue(usize),
    RunningOfUser,
    MastersInQueue,
    MastersOfUser,
}

impl Engine {
    /// Enters an application in a leaf, at the stage that it has.
    pub(super) fn attach(&mut self, index: usize, queue: usize, user: &str) {
        let tenant = self.tree.tenant(queue, user);
        let application = &mut self.applications[index];
        (application.queue, application.tenant) = (queue, tenant);
        application.seat = self.tree.tenants[tenant].ranking.join(index);
        self.tree[queue].applications.insert(application.precedence(), index);
        self.tree.count(tenant, |census| census.all += 1);
        self.enrol(index, true);
        self.settle(index);
    }

    /// Undoes `attach`, and returns the user's name. The application keeps its stage.
    pub(super) fn detach(&mut self, index: usize) -> String {
        self.stop_awaiting(index);
        self.enrol(index, false);
        let stage = std::mem::replace(&mut self.applications[index].stage, Stage::Held);
        self.settle(index);
        let application = &mut self.applications[index];
        application.stage = stage;
        self.tree.count(application.tenant, |census| census.all -= 1);
        let (tenant, leaf) = self.tree.tenant_and_leaf(application.tenant);
        leaf.applications.remove(&application.precedence());
        tenant.ranking.leave(application.seat);
        let user = tenant.user.clone();
        if tenant.ranking.is_empty() {
            self.tree.remove_tenant(application.tenant);
        }
        user
    }

    /// Changes an application's stage or attempt, and keeps the counts and waiting lists true.
    pub(super) fn restage(&mut self, index: usize, change: impl FnOnce(&mut Application)) {
        self.enrol(index, false);
        change(&mut self.applications[index]);
        self.enrol(index, true);
        self.settle(index);
    }

    /// Adds an application to the counts and the waiting list of its stage, or takes it out.
    fn enrol(&mut self, index: usize, is_joining: bool) {
        let application = &self.applications[index];
        let step = |count: &mut usize| *count = if is_joining { *count + 1 } else { *count - 1 };
        let list = |list: &mut BTreeSet<Precedence>| match is_joining {
            true => list.insert(application.precedence()),
            false => list.remove(&application.precedence()),
        };
        if application.stage == Stage::Held {
            list(&mut self.held);
            return;
        }
        let user = &self.tree.tenants[application.tenant].user;
        let running = self.running_by_user.entry(user.clone()).or_default();
        step(running);
        if *running == 0 {
            self.running_by_user.remove(user);
        }
        let master = application.active().map(|attempt| attempt.master);
        self.tree.count(application.tenant, |census| {
            step(&mut census.running);
            if let Some(master) = master {
                step(&mut census.active);
                census.masters =
                    if is_joining { census.masters.plus(master) } else { census.masters.minus(master) };
            }
        });
        if application.stage == Stage::Running && application.attempt.is_some() {
            let (tenant, leaf) = self.tree.tenant_and_leaf(application.tenant);
            tenant.waiting_masters.first().map(|first| leaf.waiting_masters.remove(first));
            list(&mut tenant.waiting_masters);
            leaf.waiting_masters.extend(tenant.waiting_masters.first());
            match leaf.waiting_masters.is_empty() {
                true => self.gated_leaves.remove(&application.queue),
                false => self.gated_leaves.insert(application.queue),
            };
        }
    }

    /// The limits on running applications that one more of this user in this queue would break.
    pub(super) fn closed_gates(&self, queue: usize, user: &str) -> impl Iterator<Item = Gate> {
        let is_full = |&queue: &usize| {
            self.tree[queue].spec.max_running.is_some_and(|most| self.tree[queue].census.running >= most)
        };
        let running = self.running_by_user.get(user).map_or(0, |count| *count);
        let is_user_full = self.rules.max_running_of(user).is_some_and(|most| running >= most);
        self.tree
            .lineage(queue)
            .filter(is_full)
            .map(Gate::RunningInQueue)
            .chain(is_user_full.then_some(Gate::RunningOfUser))
    }

    /// Lets a held application run if its limits allow. Returns whether they did.
    pub(super) fn try_to_run(&mut self, index: usize) -> bool {
        let application = &self.applications[index];
        let queue = application.queue;
        if self.closed_gates(queue, &self.tree.tenants[application.tenant].user).next().is_some() {
            return false;
        }
        self.restage(index, |application| application.stage = Stage::Running);
        if self.tree[queue].census.running == 1 {
            self.reshare(queue);
        }
        self.start_master(index);
        true
    }

    /// Gives held applications their chance, in order, until `is_enough` says that no more can run.
    pub(super) fn run_held(&mut self, is_enough: impl Fn(&Self) -> bool) {
        let mut next = self.held.first().copied();
        while let Some(place) = next {
            if self.try_to_run(self.by_id[&place.1]) && is_enough(self) {
                return;
            }
            next = following(&self.held, place);
        }
    }

    /// Follows a leaf's change between having running applications and having none.
    pub(super) fn reshare(&mut self, leaf: usize) {
        let top = self.tree.lineage(leaf).skip(1).find(|&queue| self.tree[queue].census.running > 1);
        if self.policy.share_among_running(&mut self.tree, top.unwrap_or(ROOT)) {
            self.start_all_masters();
        }
    }

    pub(super) fn masters_limit(&self, queue: usize) -> Resource {
        let Queue { spec, shares, .. } = &self.tree[queue];
        spec.master_share.map_or(shares.maximum, |share| self.policy.masters_limit(&self.tree, queue, share))
    }

    pub(super) fn user_masters_limit(&self, queue: usize, weight: f64) -> Resource {
        limits::user_masters_limit(&self.tree[queue], self.masters_limit(queue), weight, &self.rules)
    }

    /// Masters that filled a queue would wait for ever for their tasks, so they get only a share of it.
    /// The first always may start, however large.
    pub(super) fn master_gate(&self, index: usize) -> Option<Gate> {
        let application = &self.applications[index];
        let master = application.attempt.as_ref()?.master;
        let (leaf, tenant) = (&self.tree[application.queue], &self.tree.tenants[application.tenant]);
        let exceeds = |census: Census, limit: Resource| {
            !self.scale().counted(census.masters.plus(master)).fits_in(limit)
        };
        if master == NOTHING || leaf.census.masters == NOTHING || leaf.spec.master_share.is_none() {
            None
        } else if exceeds(leaf.census, self.masters_limit(application.queue)) {
            Some(Gate::MastersInQueue)
        } else {
            exceeds(tenant.census, self.user_masters_limit(application.queue, tenant.weight))
                .then_some(Gate::MastersOfUser)
        }
    }

    /// Follows a new attempt. One that takes nothing of the masters' share need not stand in line.
    pub(super) fn start_master(&mut self, index: usize) {
        let application = &self.applications[index];
        let is_free = application.attempt.as_ref().is_some_and(|attempt| attempt.master == NOTHING);
        if application.stage == Stage::Running && is_free {
            self.restage(index, |application| application.stage = Stage::Active);
        } else {
            self.start_masters(application.queue);
        }
    }

    /// Smaller masters do not overtake one that waits for the queue's share, or it might wait for ever.
    pub(super) fn start_masters(&mut self, queue: usize) {
        let mut next = self.tree[queue].waiting_masters.first().copied();
        while let Some(place) = next {
            let index = self.tree[queue].applications[&place];
            match self.master_gate(index) {
                None => self.restage(index, |application| application.stage = Stage::Active),
                Some(Gate::MastersOfUser) => {}
                Some(_) => break,
            }
            next = following(&self.tree[queue].waiting_masters, place);
        }
    }

    pub(super) fn start_all_masters(&mut self) {
        for queue in Vec::from_iter(self.gated_leaves.iter().copied()) {
            self.start_masters(queue);
        }
    }

    /// The masters' share grows with the room that is free. Returns whether that has let any start. A look
    /// at every waiting queue is worth it only once a noticeable part of the cluster has come free.
    pub(super) fn start_masters_in_freed_room(&mut self) -> bool {
        const NOTICEABLE: f64 = 0.01;
        let (allocated, active) = (self.tree[ROOT].usage.allocated, self.tree[ROOT].census.active);
        self.peak_allocated = self.peak_allocated.at_least(allocated);
        if !self.gated_leaves.is_empty()
            && self.scale().of_cluster(self.peak_allocated.minus(allocated)) > NOTICEABLE
        {
            self.peak_allocated = allocated;
            self.start_all_masters();
        }
        self.tree[ROOT].census.active > active
    }
}

fn following(line: &BTreeSet<Precedence>, place: Precedence) -> Option<Precedence> {
    line.range((Bound::Excluded(place), Bound::Unbounded)).next().copied()
}
