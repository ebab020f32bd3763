//! The combine cache: finds a key's earlier pair in the sort buffer, so that its value is combined in place.
//!
//! The table is direct-mapped and small enough to stay in the processor's caches. It is only an index,
//! so a key that it forgets costs one more pair in the buffer, which is combined after the sort.
//! For the same reason no choice of keys can make it slow.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use crate::api::datum::decoded;
use crate::{Combiner, Datum, Job, Place};

/// A `u128` of a key's [`Tag`] and, in the top 32 bits, the offset of its value. No tag is zero.
type Slot = [u8; 16];

/// A key of up to this length fits in its slot, so finding it reads nothing else.
const INLINE: usize = 11;
const LONG: u32 = 0xff;
const WIDEST_VALUE: usize = 64;

/// The cache is judged after this many misses.
const TRIAL_MISSES: u64 = 1 << 15;
/// It rests for this many pairs if it found less than one key in eight. Input changes, so it tries again.
const REST_PAIRS: u64 = 1 << 19;

/// The job's combiner and the width of its values, if they can be combined in place.
#[inline(always)]
pub fn in_place_combiner<J: Job>() -> Option<(Combiner<J>, usize)> {
    J::COMBINER.zip(J::Value::WIDTH.filter(|&width| width <= WIDEST_VALUE))
}

/// Combines `more` into the encoded value `total`.
#[inline(always)]
pub fn combine_in_place<J: Job>(combine: Combiner<J>, total: &mut [u8], more: &J::Value<'_>) {
    // Passing through the stack gives both values one lifetime. The optimizer removes the trip.
    let (mut encoded_more, mut result) = ([0; WIDEST_VALUE], [0; WIDEST_VALUE]);
    more.encode(Place::WHOLE, &mut &mut encoded_more[..]);
    {
        let mut value: J::Value<'_> = decoded(total);
        combine(&mut value, decoded(&encoded_more[..total.len()]));
        value.encode(Place::WHOLE, &mut &mut result[..]);
    }
    total.copy_from_slice(&result[..total.len()]);
}

/// A short key with its length, or a long key's hash and length.
#[derive(Clone, Copy)]
pub struct Tag(u64, u32);

impl Tag {
    #[inline(always)]
    pub fn of(key: &[u8]) -> Self {
        let len = key.len();
        if len > INLINE {
            let mut hasher = FixedState::default().build_hasher();
            hasher.write(key);
            return Self(hasher.finish(), (len as u32) << 8 | LONG);
        }
        // Overlapping loads cover every length. They select their source instead of branching, because the
        // lengths of words are unpredictable.
        let wide = std::hint::select_unpredictable(len >= 4, key, &[0; 4]);
        let narrow = std::hint::select_unpredictable(len >= 1, key, &[0]);
        let word = |at: usize| u32::from_le_bytes(*wide[at..].first_chunk().expect("four bytes follow"));
        let last = wide.len() - 4;
        let bytes = u32::from_le_bytes([narrow[0], narrow[narrow.len() / 2], narrow[narrow.len() - 1], 0]);
        let first = std::hint::select_unpredictable(len >= 4, word(0), bytes);
        Self(u64::from(first) | u64::from(word(last.min(4))) << 32, word(last) & !0xff | (len as u32 + 1))
    }
}

pub struct CombineCache<'a> {
    slots: &'a mut [Slot],
    /// The counts of pairs at which the current trial began and at which it may begin.
    trial_start: u64,
    misses: u64,
}

impl<'a> CombineCache<'a> {
    /// A cache in as much of `memory` as is worth clearing for `input_bytes` of input.
    pub fn new(memory: &'a mut [u8], input_bytes: u64) -> Self {
        let slots = memory.as_chunks_mut().0;
        let len = slots.len().min((input_bytes / 16).max(1 << 12) as usize);
        let mut cache = Self { slots: &mut slots[..len], trial_start: 0, misses: 0 };
        cache.clear();
        cache
    }

    pub fn clear(&mut self) {
        self.slots.fill([0; 16]);
    }

    /// Whether the cache is worth asking, when `pairs` pairs have been emitted.
    #[inline(always)]
    pub fn is_awake(&self, pairs: u64) -> bool {
        pairs >= self.trial_start
    }

    #[inline(always)]
    fn index(&self, tag: Tag) -> usize {
        let product =
            u128::from(tag.0 ^ 0x243f_6a88_85a3_08d3) * u128::from(u64::from(tag.1) ^ 0x9e37_79b9_7f4a_7c15);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// The offset in `pairs` of the value that follows `key`.
    #[inline(always)]
    pub fn find(&self, tag: Tag, key: &[u8], pairs: &[u8]) -> Option<usize> {
        let slot = u128::from_ne_bytes(self.slots[self.index(tag)]);
        if (slot as u64 ^ tag.0) | u64::from((slot >> 64) as u32 ^ tag.1) != 0 {
            return None;
        }
        let value_at = (slot >> 96) as usize;
        (key.len() <= INLINE || is_long_match(key, &pairs[..value_at])).then_some(value_at)
    }

    /// Remembers a key that `find` missed, when `pairs` pairs have been emitted.
    #[inline(always)]
    pub fn insert(&mut self, tag: Tag, value_at: usize, pairs: u64) {
        let slot = u128::from(tag.0) | u128::from(tag.1) << 64 | (value_at as u128) << 96;
        self.slots[self.index(tag)] = slot.to_ne_bytes();
        self.misses += 1;
        if self.misses == TRIAL_MISSES {
            let rarely_hit = pairs - self.trial_start < TRIAL_MISSES * 8 / 7;
            (self.trial_start, self.misses) = (pairs + if rarely_hit { REST_PAIRS } else { 0 }, 0);
        }
    }
}

/// The tag vouches for the stored key's length only if all of that length fits in it.
#[inline(always)]
fn is_long_match(key: &[u8], before_value: &[u8]) -> bool {
    key.len() < 1 << 24 && before_value.ends_with(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_the_length_of_a_short_key_are_in_its_tag() {
        let mut seen = std::collections::HashSet::new();
        for len in 0..=INLINE {
            for bits in 0..1 << len {
                let key: Vec<u8> = (0..len).map(|at| (bits >> at) as u8 & 1).collect();
                let Tag(low, high) = Tag::of(&key);
                assert!(high != 0 && seen.insert((low, high)), "{key:?}");
            }
        }
    }

    #[test]
    fn the_cache_rests_while_keys_rarely_repeat() {
        for (pairs_per_miss, stays_awake) in [(1, false), (2, true)] {
            let mut memory = [0; 1024];
            let mut cache = CombineCache::new(&mut memory, 0);
            for miss in 1..=TRIAL_MISSES {
                cache.insert(Tag::of(&miss.to_be_bytes()), 0, miss * pairs_per_miss);
            }
            assert_eq!(cache.is_awake(TRIAL_MISSES * pairs_per_miss + 1), stays_awake);
            assert!(cache.is_awake(TRIAL_MISSES * pairs_per_miss + REST_PAIRS));
        }
    }
}
