//! Merges sorted runs with a loser tree whose nodes cache the first bytes of their keys.

use std::hint::select_unpredictable;

use super::runs::Run;
use super::segment::Pair;
use super::{prefetch, prefix};

/// A position in one run.
pub struct Cursor<'a> {
    /// The current pair, unless the run is used up.
    pair: Option<Pair<'a>>,
    rest: &'a [u8],
    /// The run on disk, whose pages are let go when `rest` is shorter than `release_below`.
    run: Option<&'a Run>,
    release_below: usize,
}

impl<'a> Cursor<'a> {
    pub fn in_memory(pairs: &'a [u8]) -> Self {
        Self { pair: None, rest: pairs, run: None, release_below: 0 }
    }

    pub fn on_disk(run: &'a Run) -> Self {
        Self { pair: None, rest: run.pairs(), run: Some(run), release_below: usize::MAX }
    }

    /// Moves to the next pair and returns its key's first bytes.
    #[inline(always)]
    fn advance(&mut self) -> u64 {
        if self.rest.len() < self.release_below {
            self.release();
        }
        if self.rest.is_empty() {
            self.pair = None;
            return u64::MAX;
        }
        let pair = Pair::at(self.rest);
        let padded_key = &self.rest[pair.stored.len() - pair.value.len() - pair.key.len()..];
        (self.pair, self.rest) = (Some(pair), &self.rest[pair.stored.len()..]);
        // The processor follows only a few streams by itself.
        prefetch(self.rest, 256);
        prefetch(self.rest, 320);
        (prefix(padded_key, pair.key.len()) >> 64) as u64
    }

    #[cold]
    fn release(&mut self) {
        if let Some(run) = self.run {
            let len = run.pairs().len();
            self.release_below = len.saturating_sub(run.release_before(len - self.rest.len()));
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Player {
    head: u64,
    cursor: usize,
}

pub struct Merge<'a> {
    cursors: Vec<Cursor<'a>>,
    /// `tree[0]` is the winner. Node `n` holds the loser of the match between the winners of nodes `2n`
    /// and `2n + 1`, where cursor `c` counts as node `cursors.len() + c`.
    tree: Vec<Player>,
    total_bytes: usize,
}

impl<'a> Merge<'a> {
    pub fn new(cursors: impl Iterator<Item = Cursor<'a>>) -> Self {
        let mut cursors: Vec<_> = cursors.collect();
        if cursors.is_empty() {
            cursors.push(Cursor::in_memory(&[]));
        }
        let count = cursors.len();
        let total_bytes = cursors.iter().map(|cursor| cursor.rest.len()).sum();
        let mut tree = vec![Player::default(); count];
        let mut winners = tree.clone();
        winners.extend((0..count).map(|cursor| Player { head: cursors[cursor].advance(), cursor }));
        for node in (1..count).rev() {
            let (a, b) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], tree[node]) = if beats(&cursors, a, b) { (a, b) } else { (b, a) };
        }
        tree[0] = winners[1];
        Self { cursors, tree, total_bytes }
    }

    #[inline(always)]
    pub fn peek_key(&self) -> Option<&'a [u8]> {
        self.cursors[self.tree[0].cursor].pair.map(|pair| pair.key)
    }

    /// The share of the bytes that has been merged.
    pub fn progress(&self) -> f32 {
        let left: usize = self.cursors.iter().map(|cursor| cursor.rest.len()).sum();
        1.0 - left as f32 / self.total_bytes.max(1) as f32
    }
}

#[inline(always)]
fn beats(cursors: &[Cursor], a: Player, b: Player) -> bool {
    if a.head != b.head {
        return a.head < b.head;
    }
    match (&cursors[a.cursor].pair, &cursors[b.cursor].pair) {
        (Some(a), Some(b)) => a.key < b.key,
        (a, _) => a.is_some(),
    }
}

impl<'a> Iterator for Merge<'a> {
    type Item = Pair<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Pair<'a>> {
        let cursor = self.tree[0].cursor;
        let pair = self.cursors[cursor].pair?;
        let mut winner = Player { head: self.cursors[cursor].advance(), cursor };
        let mut node = (self.cursors.len() + cursor) / 2;
        while node > 0 {
            let rival = self.tree[node];
            let lost = beats(&self.cursors, rival, winner);
            let pick = |a: Player, b: Player| Player {
                head: select_unpredictable(lost, a.head, b.head),
                cursor: select_unpredictable(lost, a.cursor, b.cursor),
            };
            (self.tree[node], winner) = (pick(winner, rival), pick(rival, winner));
            node /= 2;
        }
        self.tree[0] = winner;
        crate::liveness::mark();
        Some(pair)
    }
}
