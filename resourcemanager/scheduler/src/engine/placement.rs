//! One run of the scheduler: turn after turn, until nothing more can be placed.

use heddle_yarn::Resource;

use super::Engine;
use super::locality::{Choice, Search};
use super::tree::ROOT;
use crate::amount::UNLIMITED;
use crate::{Grant, Shape};

enum Move {
    Grant(Shape, usize),
    Reserve(Shape, usize),
    Pass,
}

impl Engine {
    pub(super) fn place_all(&mut self, grants: &mut Vec<Grant>) {
        self.honour_reservations(grants);
        self.round.number += 1;
        let mut passed_over = Vec::new();
        while let Some(smallest) = self.smallest_need().filter(|&need| self.pool.has_room(need))
            && let Some((index, limit)) = self.next_in_line(ROOT, UNLIMITED)
        {
            let tenant = self.applications[index].tenant;
            if self.is_over_user_limit(tenant) {
                self.cap_tenant(tenant);
                continue;
            }
            match self.choose_move(index, limit, smallest) {
                Move::Grant(shape, _) | Move::Reserve(shape, _)
                    if !self.may_overtake(index, shape.resource) => {}
                Move::Grant(shape, node) => grants.push(self.grant(index, shape, node)),
                Move::Reserve(shape, node) => self.reserve(index, shape, node),
                Move::Pass => {
                    self.applications[index].is_passed_over = true;
                    self.settle(index);
                    passed_over.push(index);
                }
            }
        }
        for index in passed_over {
            self.applications[index].is_passed_over = false;
            self.settle(index);
        }
    }

    /// Serves the most urgent ask within `limit` that can be served. If no node has room for it, it takes
    /// the room that a container as small as `smallest` would otherwise get.
    fn choose_move(&mut self, index: usize, limit: Resource, smallest: Resource) -> Move {
        let scale = self.scale();
        let demand = &mut self.applications[index].attempt_mut().demand;
        let reservable = self.rules.reservable_nodes * f64::from(self.pool.open_nodes);
        let may_reserve = (demand.usage.reserved_containers as f64) < reservable.max(1.0);
        for (&shape, ask) in &mut demand.asks {
            let need = scale.counted(shape.resource);
            if !ask.is_open() || !need.fits_in(limit) {
                continue;
            }
            let search = Search::new(&self.pool, &demand.blacklist, need, self.rules.locality_delay_ms);
            match ask.choose(&search, &mut self.round) {
                Choice::Node(node) => return Move::Grant(shape, node),
                Choice::NoRoom if may_reserve => {}
                Choice::NoRoom | Choice::Delayed => continue,
            }
            let search = Search { room: smallest, later_room: Some(need), delay_ms: 0, ..search };
            if let Choice::Node(node) = ask.choose(&search, &mut self.round) {
                return Move::Reserve(shape, node);
            }
        }
        Move::Pass
    }
}
