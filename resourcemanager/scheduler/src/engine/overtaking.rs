//! What a reservation does on a node, under a queue's maximum: small containers may overtake a large one
//! that does not fit there yet, but not for ever.

use heddle_yarn::Resource;

use super::Engine;
use super::tree::Queue;
use crate::amount::{Arithmetic, NOTHING};

#[derive(Default)]
pub struct Overtaking {
    /// The containers in a row that went to an application that was not first in line.
    sum: Resource,
    /// The application for which the queue saves up room, and how much.
    awaited: Option<(usize, Resource)>,
}

impl Queue {
    /// Whether its maximum allows a container of this size now.
    pub(super) fn admits(&self, need: Resource) -> bool {
        self.overtaking.awaited.map_or(need, |(_, awaited)| need.at_least(awaited)).fits_in(self.room())
    }
}

impl Engine {
    /// Whether an application may take the turn that it has been given. If not, a queue above it has begun
    /// to save up, because those that overtook have had as much as the one in front needs.
    pub(super) fn may_overtake(&mut self, index: usize, size: Resource) -> bool {
        let mut next = Some(self.applications[index].queue);
        while let Some(queue) = next {
            let sum = self.tree[queue].overtaking.sum;
            let overtaken = self.overtaken_in(queue);
            if overtaken.is_some_and(|(_, need)| !self.scale().exceeds(need, sum)) {
                self.tree[queue].overtaking.awaited = overtaken;
                self.rerank(queue);
                return false;
            }
            self.tree[queue].overtaking =
                Overtaking { sum: overtaken.map_or(NOTHING, |_| sum.plus(size)), awaited: None };
            next = self.tree[queue].parent;
        }
        true
    }

    /// The application that would be next if the queue's tasks made way, if it does not fit now.
    fn overtaken_in(&self, index: usize) -> Option<(usize, Resource)> {
        let queue = &self.tree[index];
        if self.scale().counted(self.largest_ask).fits_in(queue.room()) {
            return None;
        }
        let (first, _) = self.first_within(index, queue.ceiling.minus(queue.census.masters))?;
        let application = &self.applications[first];
        let need = self.scale().counted(application.active()?.demand.smallest()?);
        (!need.fits_in(queue.room()) && !self.is_over_user_limit(application.tenant)).then_some((first, need))
    }

    /// Follows a change in what an application wants. If it is overtaken again, the saving resumes at once.
    pub(super) fn stop_awaiting(&mut self, index: usize) {
        let mut next = Some(self.applications[index].queue);
        while let Some(queue) = next {
            if self.tree[queue].overtaking.awaited.take_if(|(awaited, _)| *awaited == index).is_some() {
                self.rerank(queue);
            }
            next = self.tree[queue].parent;
        }
    }
}
