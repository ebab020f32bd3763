//! A tournament tree: the lowest key among the members whose need fits a given room.
//!
//! Each cell holds the lowest key and the smallest need below it. A change takes logarithmic time and
//! allocates nothing, and a search skips every branch in which nothing fits.

use heddle_common::cache::prefetch_whole;
use heddle_yarn::Resource;
use slab::Slab;

/// Needs and rooms are cut off here.
pub const LARGEST: Resource = Resource::new(u32::MAX as u64 - 1, u32::MAX as u64 - 1);

const KEPT_SEATS: usize = 64;

pub trait Key: Copy + Ord {
    const LAST: Self;
}

impl Key for u32 {
    const LAST: Self = Self::MAX;
}

impl Key for u128 {
    const LAST: Self = Self::MAX;
}

#[derive(Clone, Copy, PartialEq)]
struct Cell<K> {
    key: K,
    need: [u32; 2],
}

impl<K: Key> Cell<K> {
    /// Its need fits no room.
    const ABSENT: Self = Self { key: K::LAST, need: [u32::MAX; 2] };

    fn merge(self, other: Self) -> Self {
        Self { key: self.key.min(other.key), need: [0, 1].map(|part| self.need[part].min(other.need[part])) }
    }

    fn fits(self, room: [u32; 2]) -> bool {
        self.need[0] <= room[0] && self.need[1] <= room[1]
    }
}

fn narrow(amount: Resource) -> [u32; 2] {
    [amount.memory_mb, amount.vcores].map(|part| part.min(LARGEST.memory_mb) as u32)
}

/// Each member has a seat. The seats decide ties.
pub struct Ranking<K> {
    /// Cell `i` merges `2i` and `2i + 1`. The upper half are the seats.
    cells: Vec<Cell<K>>,
    members: Slab<usize>,
}

impl<K: Key> Default for Ranking<K> {
    fn default() -> Self {
        Self { cells: vec![Cell::ABSENT; 2], members: Slab::with_capacity(1) }
    }
}

impl<K: Key> Ranking<K> {
    /// Returns the member's seat. It takes no part until it is `set`.
    pub fn join(&mut self, member: usize) -> usize {
        let seat = self.members.insert(member);
        let seats = self.seats();
        if seat >= seats {
            let mut cells = vec![Cell::ABSENT; 4 * seats];
            cells[2 * seats..3 * seats].copy_from_slice(&self.cells[seats..]);
            for at in (1..2 * seats).rev() {
                cells[at] = cells[2 * at].merge(cells[2 * at + 1]);
            }
            self.cells = cells;
        }
        seat
    }

    pub fn leave(&mut self, seat: usize) {
        self.set(seat, None);
        self.members.remove(seat);
        // A cluster that has filled up would otherwise keep the deep tree of its idle days.
        if self.members.is_empty() && self.seats() > KEPT_SEATS {
            *self = Self::default();
        }
    }

    /// With `None` the member sits out.
    pub fn set(&mut self, seat: usize, entry: Option<(K, Resource)>) {
        let mut at = self.seats() + seat;
        let mut cell = entry.map_or(Cell::ABSENT, |(key, need)| Cell { key, need: narrow(need) });
        while self.cells[at] != cell {
            self.cells[at] = cell;
            if at == 1 {
                break;
            }
            cell = cell.merge(self.cells[at ^ 1]);
            at /= 2;
        }
    }

    /// Asks for the top of the tree, which in most rankings is all of it.
    pub fn prefetch(&self, seat: usize) {
        prefetch_whole(&self.cells[..self.cells.len().min(8)]);
        prefetch_whole(&self.members[seat]);
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The lowest key, the least memory and the fewest vcores. They may be those of three members.
    pub fn front(&self) -> Option<(K, Resource)> {
        let Cell { key, need } = self.cells[1];
        (need != Cell::<K>::ABSENT.need).then(|| (key, Resource::new(need[0].into(), need[1].into())))
    }

    /// What `visit` makes of the first member that fits `room` and for which it returns something.
    pub fn first<T>(&self, room: Resource, mut visit: impl FnMut(usize) -> Option<T>) -> Option<T> {
        let mut best = None;
        self.search(1, narrow(room), &mut visit, &mut best);
        best.map(|(_, found)| found)
    }

    fn search<T>(
        &self,
        top: usize,
        room: [u32; 2],
        visit: &mut impl FnMut(usize) -> Option<T>,
        best: &mut Option<(K, T)>,
    ) {
        let key = self.cells[top].key;
        if !self.cells[top].fits(room) || best.as_ref().is_some_and(|(best, _)| *best <= key) {
            return;
        }
        // The lowest key nearly always fits, so go straight to it, and try the other branches only if not.
        let mut at = top;
        while at < self.seats() && self.cells[at].fits(room) {
            at = 2 * at + usize::from(self.cells[2 * at].key != key);
        }
        if self.cells[at].fits(room)
            && let Some(found) = visit(self.members[at - self.seats()])
        {
            *best = Some((key, found));
            return;
        }
        while at != top {
            self.search(at ^ 1, room, visit, best);
            at /= 2;
        }
    }

    /// The members that fit `room`, by seat.
    pub fn fitting(&self, room: Resource) -> impl Iterator<Item = usize> {
        let room = narrow(room);
        // The branch to the right of `at`, or 1 after the last.
        let after = |at: usize| (at >> at.trailing_ones()) + 1;
        let mut next = Some(1);
        std::iter::from_fn(move || {
            loop {
                let at = next?;
                let fits = self.cells[at].fits(room);
                if fits && at < self.seats() {
                    next = Some(2 * at);
                    continue;
                }
                next = Some(after(at)).filter(|&at| at != 1);
                if fits {
                    return Some(self.members[at - self.seats()]);
                }
            }
        })
    }

    fn seats(&self) -> usize {
        self.cells.len() / 2
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn searches_match_a_look_at_every_member() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut ranking, mut by_seat) = (Ranking::<u32>::default(), BTreeMap::new());
            for member in 0..200 {
                let [need, room] = [(); 2].map(|()| Resource::new(random.u64(..6), random.u64(..6)));
                if let Some(seat) = random.choice(by_seat.keys().copied()).filter(|_| random.u8(..3) == 0) {
                    ranking.leave(seat);
                    by_seat.remove(&seat);
                } else {
                    let (seat, key) = (ranking.join(member), random.u32(..20));
                    ranking.set(seat, Some((key, need)));
                    by_seat.insert(seat, (key, need, member));
                }
                let fitting = by_seat.values().filter(|(_, need, _)| need.fits_in(room));
                assert!(ranking.fitting(room).eq(fitting.clone().map(|(.., member)| *member)), "seed {seed}");
                let lowest = fitting.clone().filter(|(.., member)| member % 3 > 0).map(|(key, ..)| key).min();
                let found = ranking.first(room, |member| (member % 3 > 0).then_some(member));
                let key_of = |found| {
                    fitting.clone().find(|(.., member)| *member == found).map(|(key, ..)| key).unwrap()
                };
                assert_eq!(found.map(key_of), lowest, "seed {seed}");
            }
        }
    }
}
