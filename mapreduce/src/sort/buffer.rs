//! The sort buffer: pairs grow from the front, and fixed-size entries that point at them from the back.
//!
//! Sorting moves only the entries. Each holds some bytes of its key, so most comparisons are between
//! two integers. Entries that tie are loaded with their keys' next bytes and sorted again, so a long
//! shared prefix is read once for each key and not once for each comparison.

use std::ops::Range;

use super::memory::Arena;
use super::segment::{LONGEST_HEADER, Pair, read_header, write_pair};
use super::{prefetch, prefix};

/// A `u128` of, from the top: 11 bytes to sort by; how many of them the key fills, or `CONTINUES`; and the
/// pair's offset (4 bytes). At first the 11 bytes are the partition (3) and the start of the key (8).
type Entry = [u8; 16];

const SORT_BYTES: usize = 11;
const PARTITION_BYTES: usize = 3;
const _: () = assert!(heddle_yarn::shuffle::MOST_REDUCERS <= 1 << (8 * PARTITION_BYTES));
const CONTINUES: u8 = 0xff;
/// How many entries ahead of their use pairs are fetched from memory.
const LOOK_AHEAD: usize = 12;

/// An entry for the first `width` bytes of what is left of a key, placed in the lowest sort bytes.
#[inline(always)]
fn entry(padded: &[u8], key_len: usize, width: usize, offset: usize) -> u128 {
    let filled = if key_len > width { CONTINUES } else { key_len as u8 };
    prefix(padded, key_len) >> (128 - 8 * width) << 40 | u128::from(filled) << 32 | offset as u128
}

#[inline(always)]
fn rank(entry: &Entry) -> u128 {
    u128::from_ne_bytes(*entry) >> 32
}

#[inline(always)]
fn offset(entry: &Entry) -> usize {
    u128::from_ne_bytes(*entry) as u32 as usize
}

fn partition(entry: &Entry) -> u32 {
    (u128::from_ne_bytes(*entry) >> (128 - 8 * PARTITION_BYTES)) as u32
}

pub struct SortBuffer<'a> {
    bytes: &'a mut Arena,
    pairs_end: usize,
    entries_start: usize,
}

impl<'a> SortBuffer<'a> {
    pub fn new(bytes: &'a mut Arena) -> Self {
        Self { pairs_end: 0, entries_start: bytes.len(), bytes }
    }

    /// Gives the memory back, to make room for a merge.
    pub fn release(self) -> std::io::Result<()> {
        self.bytes.release_from(0)
    }

    pub fn clear(&mut self) {
        (self.pairs_end, self.entries_start) = (0, self.bytes.len());
    }

    #[inline]
    pub fn has_room(&self, key_and_value_len: usize) -> bool {
        LONGEST_HEADER + key_and_value_len + size_of::<Entry>() <= self.entries_start - self.pairs_end
    }

    /// Adds a pair for which there is room, and returns the offset of its value.
    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> usize {
        let start = self.pairs_end;
        let mut free = &mut self.bytes[start..self.entries_start];
        write_pair(key, value, &mut free);
        self.pairs_end = self.entries_start - free.len();
        let value_at = self.pairs_end - value.len();
        // Loading the copy that was just stored would stall, so a key that is long enough is read in place.
        let padded = if key.len() >= 16 { key } else { &self.bytes[value_at - key.len()..] };
        let entry = entry(padded, key.len(), SORT_BYTES - PARTITION_BYTES, start)
            | u128::from(partition) << (128 - 8 * PARTITION_BYTES);
        self.entries_start -= size_of::<Entry>();
        self.bytes[self.entries_start..][..size_of::<Entry>()].copy_from_slice(&entry.to_ne_bytes());
        value_at
    }

    /// The pairs as they are stored, for combining values in place.
    #[inline]
    pub fn pairs_mut(&mut self) -> &mut [u8] {
        self.bytes
    }

    /// Yields the sorted pairs of each partition in turn.
    pub fn sort(&mut self, partitions: u32) -> impl Iterator<Item = Sorted<'_>> {
        let (pairs, entries) = self.bytes.split_at_mut(self.entries_start);
        let mut entries = entries.as_chunks_mut().0;
        entries.sort_unstable_by_key(rank);
        let pairs = &*pairs;
        (0..partitions).map(move |index| {
            let len = entries.partition_point(|entry| partition(entry) == index);
            let entries = entries.split_off_mut(..len).expect("the partition is within the entries");
            break_ties(pairs, entries);
            Sorted { pairs, entries }
        })
    }
}

/// Finishes the sort of entries that are in order of their first key bytes.
fn break_ties(pairs: &[u8], entries: &mut [Entry]) {
    // Ranges in order of rank that may still hold ties, with how many key bytes their ranks cover.
    let mut pending = vec![(0..entries.len(), SORT_BYTES - PARTITION_BYTES)];
    while let Some((range, depth)) = pending.pop() {
        let Some(tie) = first_tie(entries, range.clone()) else { continue };
        if tie.end < range.end {
            pending.push((tie.end..range.end, depth));
        }
        // Most ties are too short for `reload` to look ahead, and the next one usually follows at once.
        for ahead in entries[tie.start..range.end].iter().take(LOOK_AHEAD) {
            prefetch_key(pairs, ahead, depth);
        }
        let tied = &mut entries[tie.clone()];
        let mut depth = depth;
        if reload(pairs, tied, depth) && continues(&tied[0]) {
            depth += shared_len(pairs, tied, depth);
            reload(pairs, tied, depth);
        }
        tied.sort_unstable_by_key(rank);
        pending.push((tie, depth + SORT_BYTES));
    }
}

/// Fetches a pair's header, and its key at `depth`.
#[inline(always)]
fn prefetch_key(pairs: &[u8], entry: &Entry, depth: usize) {
    prefetch(pairs, offset(entry));
    prefetch(pairs, offset(entry) + depth + 16);
}

fn continues(entry: &Entry) -> bool {
    rank(entry) as u8 == CONTINUES
}

/// The first stretch of entries that are equal so far and whose keys go on.
fn first_tie(entries: &[Entry], range: Range<usize>) -> Option<Range<usize>> {
    let tied = |two: &[Entry]| rank(&two[0]) == rank(&two[1]) && continues(&two[0]);
    let start = range.start + entries[range.clone()].windows(2).position(tied)?;
    let len =
        entries[start..range.end].iter().take_while(|entry| rank(entry) == rank(&entries[start])).count();
    Some(start..start + len)
}

/// Loads the entries with their keys' bytes from `depth` on, and tells whether they all still tie.
fn reload(pairs: &[u8], entries: &mut [Entry], depth: usize) -> bool {
    let mut all_tie = true;
    for index in 0..entries.len() {
        if let Some(ahead) = entries.get(index + LOOK_AHEAD) {
            prefetch_key(pairs, ahead, depth);
        }
        let at = offset(&entries[index]);
        let (header, key_len, _) = read_header(&pairs[at..]);
        entries[index] = entry(&pairs[at + header + depth..], key_len - depth, SORT_BYTES, at).to_ne_bytes();
        all_tie &= rank(&entries[index]) == rank(&entries[0]);
    }
    all_tie
}

/// How many bytes from `depth` on all the keys share.
fn shared_len(pairs: &[u8], entries: &[Entry], depth: usize) -> usize {
    let rest = |entry| &Pair::at(&pairs[offset(entry)..]).key[depth..];
    let mut shared = rest(&entries[0]);
    for key in entries[1..].iter().map(rest) {
        if !key.starts_with(shared) {
            shared = &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()];
        }
    }
    shared.len()
}

/// The pairs of one partition, in key order.
pub struct Sorted<'a> {
    pairs: &'a [u8],
    entries: &'a [Entry],
}

impl<'a> Iterator for Sorted<'a> {
    type Item = Pair<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Pair<'a>> {
        let pair = Pair::at(&self.pairs[offset(self.entries.split_off_first()?)..]);
        if let Some(ahead) = self.entries.get(LOOK_AHEAD) {
            // That pair is probably about as long as this one.
            let len = pair.stored.len().min(128);
            for step in [0, len / 2, len] {
                prefetch(self.pairs, offset(ahead) + step);
            }
        }
        Some(pair)
    }
}
