//! Attempts, their asks and their containers.

use heddle_common::cache::prefetch_whole;
use heddle_common::ids::{AttemptId, ContainerId};
use heddle_yarn::{AllocateRequest, Resource};

use super::Engine;
use super::application::{Attempt, Stage};
use super::containers::Container;
use super::demand::Demand;
use crate::amount::{Arithmetic, NOTHING};
use crate::{Grant, Refusal, Shape};

impl Engine {
    /// The application's index, if this is its present attempt.
    pub(super) fn find_attempt(&mut self, id: AttemptId) -> Option<usize> {
        if self.applications.get(self.last_found).is_none_or(|last| last.id != id.application) {
            self.last_found = *self.by_id.get(&id.application)?;
            self.prefetch_application(self.last_found);
        }
        (self.applications[self.last_found].attempt.as_ref()?.id == id).then_some(self.last_found)
    }

    /// Asks for all that a release, an ask or a grant touches. On a large cluster none of it is in the cache,
    /// and the misses overlap only if they start together.
    fn prefetch_application(&self, index: usize) {
        let application = &self.applications[index];
        prefetch_whole(application);
        let (tenant, leaf) = (&self.tree.tenants[application.tenant], &self.tree[application.queue]);
        prefetch_whole(tenant);
        prefetch_whole(leaf);
        if let Some(attempt) = &application.attempt {
            attempt.containers.prefetch();
            attempt.demand.asks.first_key_value().inspect(|(shape, ask)| {
                prefetch_whole(*shape);
                prefetch_whole(*ask);
            });
        }
        tenant.ranking.prefetch(application.seat);
        leaf.ranking.prefetch(tenant.seat);
    }

    pub(super) fn begin_attempt(&mut self, id: AttemptId, epoch: i64, master: Option<Resource>) {
        let Some(&index) = self.by_id.get(&id.application) else { return };
        self.end_attempt(index);
        let master = master.map(self.sizer(self.applications[index].queue));
        let mut demand = Demand::default();
        if let Some(resource) = master {
            demand.change(Shape { priority: 0, request_id: -1, resource }, |ask| ask.total = 1);
            self.largest_ask = self.largest_ask.at_least(resource);
        }
        let attempt = Attempt {
            id,
            last_container: ContainerId::new(id, epoch, 0),
            master: master.unwrap_or(self.rules.unmanaged_master),
            wants_master: master.is_some(),
            master_holds: NOTHING,
            demand,
            allocated: NOTHING,
            containers: Default::default(),
            reservations: Vec::new(),
        };
        self.restage(index, |application| application.attempt = Some(attempt));
        self.start_master(index);
    }

    pub(super) fn end_attempt(&mut self, index: usize) {
        self.stop_awaiting(index);
        self.cancel_reservations_of(index);
        let Some(attempt) = &self.applications[index].attempt else { return };
        let attempt_id = attempt.id;
        for (id, _) in Vec::from_iter(attempt.containers.iter()) {
            self.release_container(ContainerId { attempt: attempt_id, id });
        }
        self.restage(index, |application| {
            application.attempt = None;
            application.stage = application.stage.min(Stage::Running);
        });
    }

    pub(super) fn take_request(&mut self, index: usize, request: &AllocateRequest) -> Result<(), Refusal> {
        let (queue, master) =
            (self.applications[index].queue, self.applications[index].attempt_mut().master_holds);
        let round_up = self.sizer(queue);
        let mut checked = None;
        for entry in request.asks.iter().filter(|entry| entry.containers > 0) {
            if checked.replace(entry.capability) != Some(entry.capability) {
                self.check_size(queue, entry.capability, master)?;
                self.largest_ask = self.largest_ask.at_least(round_up(entry.capability));
            }
        }
        let attempt = self.applications[index].attempt_mut();
        attempt.demand.check_growth(request)?;
        attempt.demand.update_blacklist(request);
        if !attempt.wants_master {
            attempt.demand.update_asks(&request.asks, round_up, &self.pool);
        }
        self.stop_awaiting(index);
        self.cancel_unwanted_reservations(index);
        self.settle(index);
        Ok(())
    }

    pub(super) fn forget_asks(&mut self, index: usize) {
        self.stop_awaiting(index);
        self.cancel_reservations_of(index);
        let attempt = self.applications[index].attempt_mut();
        (attempt.demand, attempt.wants_master) = (Demand::default(), false);
        self.settle(index);
    }

    pub(super) fn grant(&mut self, index: usize, shape: Shape, node: usize) -> Grant {
        let attempt = self.applications[index].attempt_mut();
        attempt.demand.count_grant(shape, &self.pool[node], &self.pool);
        attempt.last_container.id += 1;
        let (id, is_master) = (attempt.last_container, std::mem::take(&mut attempt.wants_master));
        self.hold(index, id, Container::new(node, shape.resource, is_master));
        Grant { id, node: self.pool[node].id.clone(), shape, is_master }
    }

    pub(super) fn recover(&mut self, grant: &Grant) -> Option<()> {
        let (index, node) = (self.find_attempt(grant.id.attempt)?, self.pool.find(&grant.node)?);
        if self.applications[index].attempt_mut().containers.contains(grant.id.id) {
            return Some(());
        }
        if grant.is_master && self.applications[index].attempt_mut().wants_master {
            self.forget_asks(index);
        }
        let (size, stage) = (grant.shape.resource.at_most(Resource::MAX), self.applications[index].stage);
        self.restage(index, |application| {
            application.stage = Stage::Active;
            let attempt = application.attempt_mut();
            attempt.last_container = attempt.last_container.max(grant.id);
            attempt.master = if grant.is_master { size } else { attempt.master };
        });
        self.hold(index, grant.id, Container::new(node, size, grant.is_master));
        if stage == Stage::Held || !self.pool[node].is_open {
            self.reapportion();
        }
        Some(())
    }

    fn hold(&mut self, index: usize, id: ContainerId, container: Container) {
        let (attempt, size) = (self.applications[index].attempt_mut(), container.size());
        attempt.containers.insert(id.id, container);
        attempt.allocated += size;
        attempt.master_holds += container.master_size();
        self.pool.change(container.node as usize, |node| {
            node.used += size;
            node.masters += container.master_size();
        });
        self.settle(index);
    }

    pub(super) fn release_container(&mut self, id: ContainerId) -> Option<()> {
        let index = self.find_attempt(id.attempt)?;
        let attempt = self.applications[index].attempt_mut();
        let container = attempt.containers.remove(id.id)?;
        let (node, size) = (container.node as usize, container.size());
        attempt.allocated -= size;
        attempt.master_holds -= container.master_size();
        // On a large cluster the node is not in the cache, nor its name, which its next grant will copy.
        prefetch_whole(&self.pool[node]);
        self.settle(index);
        prefetch_whole(self.pool[node].id.host.as_bytes());
        self.pool.change(node, |node| {
            node.used -= size;
            node.masters -= container.master_size();
        });
        self.warned.remove(&id);
        self.reservations.note_room(node, &self.pool);
        if !self.pool[node].is_open {
            self.reapportion();
        }
        Some(())
    }

    /// Takes a look at every container, so it is for rare events.
    pub(super) fn containers_on(&self, node: usize) -> Vec<ContainerId> {
        let attempts = self.applications.iter().filter_map(|(_, application)| application.attempt.as_ref());
        let mut found = Vec::new();
        for attempt in attempts {
            let here = attempt.containers.iter().filter(|(_, container)| container.node as usize == node);
            found.extend(here.map(|(id, _)| ContainerId { attempt: attempt.id, id }));
        }
        found
    }
}
