//! Room set aside on a node for a container that has won its turn but does not fit yet. Without this,
//! small containers would take each bit of room as it came free.

use heddle_yarn::Resource;
use slab::Slab;

use super::Engine;
use super::locality::{Choice, Search};
use super::order::Rank;
use super::pool::Pool;
use super::ranking::Ranking;
use crate::amount::Arithmetic;
use crate::{Grant, Shape};

#[derive(Clone, Copy)]
pub struct Reservation {
    application: usize,
    pub shape: Shape,
    pub node: usize,
    seat: usize,
    age: Rank,
}

#[derive(Default)]
pub struct Reservations {
    pub all: Slab<Reservation>,
    /// Oldest first, to find one that fits on another node.
    ranking: Ranking<Rank>,
    made: Rank,
    /// Nodes with reservations whose room has grown since the last run.
    ripe: Vec<usize>,
}

impl Reservations {
    pub fn note_room(&mut self, node: usize, pool: &Pool) {
        if !pool[node].reservations.is_empty() {
            self.ripe.push(node);
        }
    }

    pub fn forget_node(&mut self, node: usize) {
        self.ripe.retain(|&other| other != node);
    }
}

impl Engine {
    pub(super) fn reserve(&mut self, application: usize, shape: Shape, node: usize) {
        let need = self.scale().counted(shape.resource);
        let book = &mut self.reservations;
        book.made += 1;
        let index = book.all.vacant_key();
        let seat = book.ranking.join(index);
        book.ranking.set(seat, Some((book.made, need)));
        book.all.insert(Reservation { application, shape, node, seat, age: book.made });
        self.pool.change(node, |node| {
            node.reserved += shape.resource;
            node.reservations.push(index);
        });
        let attempt = self.applications[application].attempt_mut();
        attempt.reservations.push(index);
        attempt.demand.change(shape, |ask| ask.reserved += 1);
        self.settle(application);
    }

    fn cancel_reservation(&mut self, index: usize) {
        let application = self.unbook(index).application;
        self.settle(application);
    }

    /// Leaves the application to be settled.
    fn unbook(&mut self, index: usize) -> Reservation {
        let reservation = self.reservations.all.remove(index);
        let Reservation { application, shape, node, seat, .. } = reservation;
        self.reservations.ranking.leave(seat);
        self.pool.change(node, |node| {
            node.reserved -= shape.resource;
            node.reservations.retain(|&other| other != index);
        });
        self.reservations.note_room(node, &self.pool);
        self.round.number += 1;
        let attempt = self.applications[application].attempt_mut();
        attempt.reservations.retain(|&other| other != index);
        attempt.demand.change(shape, |ask| ask.reserved -= 1);
        reservation
    }

    pub(super) fn cancel_all_reservations(&mut self) {
        for index in Vec::from_iter(self.reservations.all.iter().map(|(index, _)| index)) {
            self.cancel_reservation(index);
        }
    }

    pub(super) fn cancel_reservations_on(&mut self, node: usize) {
        while let Some(&index) = self.pool[node].reservations.last() {
            self.cancel_reservation(index);
        }
    }

    pub(super) fn cancel_reservations_of(&mut self, application: usize) {
        while let Some(&index) =
            self.applications[application].attempt.as_ref().and_then(|it| it.reservations.last())
        {
            self.cancel_reservation(index);
        }
    }

    /// Follows a change of asks or of the blacklist. The newest reservations go first.
    pub(super) fn cancel_unwanted_reservations(&mut self, application: usize) {
        for at in (0..self.applications[application].attempt_mut().reservations.len()).rev() {
            let index = self.applications[application].attempt_mut().reservations[at];
            if !self.is_wanted(self.reservations.all[index]) {
                self.cancel_reservation(index);
            }
        }
    }

    fn is_wanted(&self, Reservation { application, shape, node, .. }: Reservation) -> bool {
        self.applications[application].attempt.as_ref().is_some_and(|attempt| {
            let (ask, node) = (&attempt.demand.asks[&shape], &self.pool[node]);
            let search = Search::new(&self.pool, &attempt.demand.blacklist, shape.resource, 0);
            ask.reserved <= ask.total && ask.permits(node, &self.pool) && search.accepts(node)
        })
    }

    /// Grants each reserved container that now fits, on its own node or on any other.
    pub(super) fn honour_reservations(&mut self, grants: &mut Vec<Grant>) {
        let mut stuck = Vec::new();
        loop {
            if let Some(node) = self.reservations.ripe.pop() {
                let room = self.pool[node].capability.minus(self.pool[node].used);
                if let Some(&index) = self.pool[node].reservations.first()
                    && self.need_of(index).fits_in(room)
                {
                    let is_wanted = self.is_wanted(self.reservations.all[index]);
                    self.fulfil(index, Some(node).filter(|_| is_wanted), grants);
                }
            } else if let Some(index) = self.reservations.ranking.first(self.pool.largest_room(), Some) {
                match self.choose_elsewhere(index) {
                    Choice::Node(node) => self.fulfil(index, Some(node), grants),
                    Choice::Delayed | Choice::NoRoom => {
                        self.reservations.ranking.set(self.reservations.all[index].seat, None);
                        stuck.push(index);
                    }
                }
            } else {
                break;
            }
        }
        for index in stuck {
            if let Some(&Reservation { seat, age, .. }) = self.reservations.all.get(index) {
                self.reservations.ranking.set(seat, Some((age, self.need_of(index))));
            }
        }
    }

    fn need_of(&self, reservation: usize) -> Resource {
        self.scale().counted(self.reservations.all[reservation].shape.resource)
    }

    fn choose_elsewhere(&mut self, index: usize) -> Choice {
        let (need, Reservation { application, shape, .. }) =
            (self.need_of(index), self.reservations.all[index]);
        let demand = &mut self.applications[application].attempt_mut().demand;
        let ask = demand.asks.get_mut(&shape).expect("a reservation keeps its ask");
        ask.choose(
            &Search::new(&self.pool, &demand.blacklist, need, self.rules.locality_delay_ms),
            &mut self.round,
        )
    }

    /// Ends a reservation, with a grant on `node` unless a queue's maximum has come in the way.
    fn fulfil(&mut self, index: usize, node: Option<usize>, grants: &mut Vec<Grant>) {
        let need = self.need_of(index);
        let Reservation { application, shape, .. } = self.unbook(index);
        let has_room =
            |queue: usize| need.fits_in(self.tree[queue].ceiling.minus(self.tree[queue].usage.allocated));
        if let Some(node) = node
            && self.tree.lineage(self.applications[application].queue).all(has_room)
        {
            grants.push(self.grant(application, shape, node));
        } else {
            self.settle(application);
        }
    }
}
