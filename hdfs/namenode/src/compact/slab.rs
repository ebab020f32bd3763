use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// A place in a [`Slab`]. It is used again once its value is removed.
pub trait Slot: Copy {
    fn new(index: u32) -> Self;
    fn index(self) -> usize;
}

/// Values addressed from within by 4-byte slots, and from outside by ids that are never used again.
/// An id holds its slot, so finding a value takes no hash table.
///
/// Edits name slots, so the order in which they are handed out is part of the edit log's format.
#[derive(Serialize, Deserialize)]
pub struct Slab<S, T> {
    values: Vec<Option<T>>,
    /// How many values each slot has been given.
    generations: Vec<u32>,
    free: Vec<S>,
    len: usize,
}

/// Hadoop reads ids as signed, and negative block ids mean erasure coding.
const LAST_GENERATION: u32 = i32::MAX as u32;

impl<S, T> Default for Slab<S, T> {
    fn default() -> Self {
        Self { values: Vec::new(), generations: Vec::new(), free: Vec::new(), len: 0 }
    }
}

impl<S: Slot, T> Slab<S, T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn insert(&mut self, value: T) -> S {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.values.push(None);
            self.generations.push(0);
            S::new(u32::try_from(self.values.len() - 1).expect("memory ends before slots do"))
        });
        self.values[slot.index()] = Some(value);
        self.generations[slot.index()] += 1;
        self.len += 1;
        slot
    }

    pub fn remove(&mut self, slot: S) -> T {
        if self.generations[slot.index()] < LAST_GENERATION {
            self.free.push(slot);
        }
        self.len -= 1;
        self.values[slot.index()].take().expect("a slot is removed once")
    }

    pub fn id(&self, slot: S) -> u64 {
        u64::from(self.generations[slot.index()]) << 32 | slot.index() as u64
    }

    pub fn find(&self, id: u64) -> Option<S> {
        let slot = S::new(id as u32);
        (self.values.get(slot.index())?.is_some() && self.id(slot) == id).then_some(slot)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut().flatten()
    }
}

impl<S: Slot, T> Index<S> for Slab<S, T> {
    type Output = T;

    fn index(&self, slot: S) -> &T {
        self.values[slot.index()].as_ref().expect("no slot outlives its value")
    }
}

impl<S: Slot, T> IndexMut<S> for Slab<S, T> {
    fn index_mut(&mut self, slot: S) -> &mut T {
        self.values[slot.index()].as_mut().expect("no slot outlives its value")
    }
}
