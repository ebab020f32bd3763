//! The combine cache: finds a key's earlier pair in the sort buffer, so that its value is combined in place.
//!
//! The table is direct-mapped and small enough to stay in the processor's caches. It is only an index,
//! so a key that it forgets costs one more pair in the buffer, which is combined after the sort.
//! For the same reason no choice of keys can make it slow.

use std::hash::{BuildHasher, Hasher};
use std::hint::select_unpredictable;

use foldhash::fast::FixedState;

use super::prefetch;
use crate::api::datum::decoded;
use crate::{Combiner, Datum, Job, Place};

/// A `u128` of a key's [`Tag`] and, in the top 32 bits, the offset of its value. No tag is zero.
type Slot = [u8; 16];

/// A key of up to this length fits in its slot, so finding it reads nothing else.
pub const INLINE: usize = 11;
/// Longer keys go past the cache.
pub const LONGEST_KEY: usize = 4 << 10;
const QUEUE_LEN: usize = 128;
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

/// Combines one encoded value into another.
#[inline(always)]
pub fn combine_in_place<J: Job>(combine: Combiner<J>, total: &mut [u8], more: &[u8]) {
    let mut result = [0; WIDEST_VALUE];
    {
        let mut value: J::Value<'_> = decoded(total);
        combine(&mut value, decoded(more));
        value.encode(Place::WHOLE, &mut &mut result[..]);
    }
    total.copy_from_slice(&result[..total.len()]);
}

/// A short key with its length, or a long key's hash and length.
#[derive(Clone, Copy, Default)]
struct Tag(u64, u32);

impl Tag {
    #[inline(always)]
    fn of_long(key: &[u8]) -> Self {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(key);
        Self(hasher.finish(), (key.len() as u32) << 8 | LONG)
    }

    /// Overlapping loads cover every length. They select their source instead of branching, because the
    /// lengths of words are unpredictable.
    #[inline(always)]
    fn of_short(key: &[u8]) -> Self {
        let len = key.len();
        let wide = select_unpredictable(len >= 4, key, &[0; 4]);
        let narrow = select_unpredictable(len >= 1, key, &[0]);
        let word = |at: usize| u32::from_le_bytes(*wide[at..].first_chunk().expect("four bytes follow"));
        let last = wide.len() - 4;
        let bytes = u32::from_le_bytes([narrow[0], narrow[narrow.len() / 2], narrow[narrow.len() - 1], 0]);
        let first = select_unpredictable(len >= 4, word(0), bytes);
        Self(u64::from(first) | u64::from(word(last.min(4))) << 32, word(last) & !0xff | (len as u32 + 1))
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.1 & 0xff == LONG
    }

    /// Undoes `of_short`.
    #[inline]
    fn short_key(self, out: &mut [u8; INLINE]) -> &[u8] {
        let len = (self.1 & 0xff) as usize - 1;
        let (last, words) = (len.saturating_sub(4), self.0.to_le_bytes());
        out[last..][..4].copy_from_slice(&self.1.to_le_bytes());
        out[last.min(4)..][..4].copy_from_slice(&words[4..]);
        out[..4].copy_from_slice(&words[..4]);
        &out[..len]
    }
}

/// A pair on its way to the cache.
#[derive(Clone, Copy)]
pub struct Queued {
    tag: Tag,
    slot: u32,
    /// Where a long key is in [`Queue::long_keys`].
    key_start: u32,
    key_end: u32,
    pub value: [u8; WIDEST_VALUE],
}

/// Pairs wait here while their slots are fetched from memory, so that those waits overlap.
pub struct Queue {
    pairs: Box<[Queued; QUEUE_LEN]>,
    len: usize,
    long_keys: Vec<u8>,
}

impl Queue {
    pub fn new() -> Self {
        let empty =
            Queued { tag: Tag::default(), slot: 0, key_start: 0, key_end: 0, value: [0; WIDEST_VALUE] };
        Self { pairs: Box::new([empty; QUEUE_LEN]), len: 0, long_keys: Vec::new() }
    }

    /// Adds a key of at most [`LONGEST_KEY`] bytes, and tells whether the queue is now full.
    #[inline(always)]
    pub fn push<'v>(&mut self, cache: &CombineCache, key: &[u8], value: &impl Datum<'v>) -> bool {
        let pair = &mut self.pairs[self.len % QUEUE_LEN];
        let tag = if key.len() <= INLINE {
            Tag::of_short(key)
        } else {
            pair.key_start = self.long_keys.len() as u32;
            self.long_keys.extend_from_slice(key);
            pair.key_end = self.long_keys.len() as u32;
            Tag::of_long(key)
        };
        let slot = cache.slot_of(tag);
        prefetch(cache.slots.as_flattened(), slot * size_of::<Slot>());
        (pair.tag, pair.slot) = (tag, slot as u32);
        value.encode(Place::WHOLE, &mut &mut pair.value[..]);
        self.len += 1;
        self.len == QUEUE_LEN
    }

    #[inline]
    pub fn pairs(&self) -> &[Queued] {
        &self.pairs[..self.len]
    }

    #[inline]
    pub fn key<'a>(&'a self, pair: &Queued, scratch: &'a mut [u8; INLINE]) -> &'a [u8] {
        if pair.tag.is_long() { self.long_key(pair) } else { pair.tag.short_key(scratch) }
    }

    #[inline]
    fn long_key(&self, pair: &Queued) -> &[u8] {
        &self.long_keys[pair.key_start as usize..pair.key_end as usize]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
        self.long_keys.clear();
    }
}

pub struct CombineCache<'a> {
    slots: &'a mut [Slot],
    /// The count of emitted pairs at which the current trial began, or will.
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

    /// Whether the cache is worth asking, when `emitted` pairs have been emitted.
    #[inline(always)]
    pub fn is_awake(&self, emitted: u64) -> bool {
        emitted >= self.trial_start
    }

    #[inline(always)]
    fn slot_of(&self, tag: Tag) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = tag.0.wrapping_mul(GOLDEN_RATIO).rotate_left(32) ^ u64::from(tag.1);
        ((u128::from(mixed.wrapping_mul(GOLDEN_RATIO)) * self.slots.len() as u128) >> 64) as usize
    }

    /// Starts to fetch the value that `find` will probably return.
    #[inline(always)]
    pub fn prefetch_value(&self, pair: &Queued, stored: &[u8]) {
        prefetch(stored, self.tagged_value(pair).unwrap_or(0));
    }

    /// The offset in `stored` of the value that has the pair's key.
    #[inline(always)]
    pub fn find(&self, queue: &Queue, pair: &Queued, stored: &[u8]) -> Option<usize> {
        self.tagged_value(pair)
            .filter(|&at| !pair.tag.is_long() || stored[..at].ends_with(queue.long_key(pair)))
    }

    #[inline(always)]
    fn tagged_value(&self, pair: &Queued) -> Option<usize> {
        let slot = u128::from_ne_bytes(self.slots[pair.slot as usize]);
        let difference = (slot as u64 ^ pair.tag.0) | u64::from((slot >> 64) as u32 ^ pair.tag.1);
        (difference == 0).then_some((slot >> 96) as usize)
    }

    /// Remembers a key that `find` missed.
    #[inline(always)]
    pub fn insert(&mut self, pair: &Queued, value_at: usize) {
        let slot = u128::from(pair.tag.0) | u128::from(pair.tag.1) << 64 | (value_at as u128) << 96;
        self.slots[pair.slot as usize] = slot.to_ne_bytes();
        self.misses += 1;
    }

    /// Ends the trial if it has seen enough, when `emitted` pairs have been emitted.
    #[inline]
    pub fn judge(&mut self, emitted: u64) {
        if self.misses >= TRIAL_MISSES {
            let rarely_hit = emitted - self.trial_start < self.misses * 8 / 7;
            (self.trial_start, self.misses) = (emitted + if rarely_hit { REST_PAIRS } else { 0 }, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_and_the_length_of_a_short_key_are_in_its_tag() {
        for len in 0..=INLINE {
            for bits in 0..1 << len {
                let key: Vec<u8> = (0..len).map(|at| ((bits >> at) as u8 & 1) * (at as u8 + 1)).collect();
                assert_eq!(Tag::of_short(&key).short_key(&mut [0; INLINE]), key);
            }
        }
    }

    #[test]
    fn the_cache_rests_while_keys_rarely_repeat() {
        for (pairs_per_miss, stays_awake) in [(1, false), (2, true)] {
            let mut memory = [0; 1024];
            let mut cache = CombineCache::new(&mut memory, 0);
            let mut queue = Queue::new();
            for miss in 1..=TRIAL_MISSES {
                queue.clear();
                queue.push(&cache, &miss.to_be_bytes(), &());
                cache.insert(&queue.pairs()[0], 0);
                cache.judge(miss * pairs_per_miss);
            }
            assert_eq!(cache.is_awake(TRIAL_MISSES * pairs_per_miss + 1), stays_awake);
            assert!(cache.is_awake(TRIAL_MISSES * pairs_per_miss + REST_PAIRS));
        }
    }
}
