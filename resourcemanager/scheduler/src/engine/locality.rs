//! The choice of a node for one ask: a preferred host, then after a delay its rack, then any node.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use heddle_yarn::{Resource, ResourceRequest};

use super::pool::{Node, Pool};
use crate::amount::Arithmetic;

/// A stretch of scheduling in which room only shrinks, so that a search that fails need not be repeated.
#[derive(Default)]
pub struct Round {
    pub number: u64,
    pub now_ms: u64,
    /// The earliest end of a locality delay that held a container back.
    pub deadline_ms: Option<u64>,
}

impl Round {
    /// Whether `until_ms` has come. If not, the scheduler will be run again then.
    fn has_waited(&mut self, until_ms: u64) -> bool {
        if self.now_ms < until_ms {
            self.deadline_ms = Some(self.deadline_ms.map_or(until_ms, |earlier| earlier.min(until_ms)));
        }
        self.now_ms >= until_ms
    }
}

/// The nodes that could take one particular container.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub pool: &'a Pool,
    pub blacklist: &'a BTreeSet<String>,
    /// What must be free now.
    pub room: Resource,
    /// What must be free once the node's tasks have ended, if that is more.
    pub later_room: Option<Resource>,
    pub delay_ms: u64,
}

impl<'a> Search<'a> {
    pub fn new(pool: &'a Pool, blacklist: &'a BTreeSet<String>, room: Resource, delay_ms: u64) -> Self {
        Self { pool, blacklist, room, later_room: None, delay_ms }
    }

    pub fn accepts(&self, node: &Node) -> bool {
        let is_listed = |place: &str| self.blacklist.contains(place);
        self.later_room.is_none_or(|size| size.fits_in(node.capability.minus(node.masters)))
            && (self.blacklist.is_empty()
                || !(is_listed(&node.id.host) || is_listed(self.pool.rack_of(node))))
    }

    pub fn at(&self, place: Option<&str>) -> Option<usize> {
        self.pool.roomiest(place, self.room, |node| self.accepts(node))
    }
}

pub enum Choice {
    Node(usize),
    /// There is room, but a better node may soon have some.
    Delayed,
    NoRoom,
}

/// Where an ask would like its containers.
#[derive(Default)]
pub struct Preferences {
    /// Whether only the listed hosts and racks will do.
    pub is_strict: bool,
    hosts: Places,
    racks: Places,
    /// When the ask first passed over a node with room, in the hope of a preferred one.
    waiting_since_ms: Option<u64>,
}

impl Preferences {
    pub fn set_place(&mut self, entry: &ResourceRequest, pool: &Pool) {
        // A place without a working NodeManager is not worth a delay, unless nothing else will do.
        let is_possible = self.is_strict || pool.has_place(&entry.place);
        if entry.place.starts_with('/') {
            self.racks
                .set(&entry.place, if is_possible && entry.relax_locality { entry.containers } else { 0 });
        } else {
            self.hosts.set(&entry.place, if is_possible { entry.containers } else { 0 });
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &str> {
        self.hosts.counts.keys().chain(self.racks.counts.keys()).map(String::as_str)
    }

    pub fn place_count(&self) -> usize {
        self.hosts.counts.len() + self.racks.counts.len()
    }

    pub fn permits(&self, node: &Node, pool: &Pool) -> bool {
        !self.is_strict
            || self.hosts.counts.contains_key(&node.id.host)
            || self.racks.counts.contains_key(pool.rack_of(node))
    }

    /// `total` is how many containers the ask still wants.
    pub fn choose(&mut self, total: u32, search: &Search, round: &mut Round) -> Choice {
        let Some(roomiest) = search.at(None) else { return Choice::NoRoom };
        if let Some(node) = self.hosts.find(search, round, |_, node| &node.id.host) {
            return Choice::Node(node);
        }
        // Containers beyond the sum of a level's counts never preferred that level, so they do not wait for it.
        let delay_for = |places: &Places| if places.sum >= total.into() { search.delay_ms } else { 0 };
        let (host_delay_ms, rack_delay_ms) = (delay_for(&self.hosts), delay_for(&self.racks));
        let (node, delay_ms) = match self.racks.find(search, round, Pool::rack_of) {
            Some(node) => (node, host_delay_ms),
            None if self.is_strict => return Choice::NoRoom,
            None => (roomiest, host_delay_ms.saturating_add(rack_delay_ms)),
        };
        if delay_ms == 0
            || round.has_waited(self.waiting_since_ms.get_or_insert(round.now_ms).saturating_add(delay_ms))
        {
            Choice::Node(node)
        } else {
            Choice::Delayed
        }
    }

    pub fn count_grant(&mut self, node: &Node, pool: &Pool) {
        self.hosts.count_grant(&node.id.host);
        self.racks.count_grant(pool.rack_of(node));
    }
}

/// The preferred hosts, or the preferred racks, of an ask.
#[derive(Default)]
struct Places {
    counts: BTreeMap<String, u32>,
    sum: u64,
    /// The next search starts after this place, which spreads grants and skips the places already filled.
    last_granted: String,
    /// The round in which none of the places had this much room.
    failure: Option<(u64, Resource)>,
}

impl Places {
    fn set(&mut self, place: &str, count: u32) {
        let before =
            if count == 0 { self.counts.remove(place) } else { self.counts.insert(place.to_owned(), count) };
        self.sum = self.sum + u64::from(count) - u64::from(before.unwrap_or(0));
    }

    fn count_grant(&mut self, place: &str) {
        if let Some(&count) = self.counts.get(place) {
            self.set(place, count - 1);
            place.clone_into(&mut self.last_granted);
        }
    }

    /// Walks the preferred places and the nodes with room side by side. Either list alone would find a
    /// match if there is one, so the search ends with the shorter: it is quick on a full cluster and on
    /// an empty one.
    fn find(
        &mut self,
        search: &Search,
        round: &Round,
        place_of: for<'a> fn(&'a Pool, &'a Node) -> &'a str,
    ) -> Option<usize> {
        if self.failure == Some((round.number, search.room)) {
            return None;
        }
        let (pool, last) = (search.pool, self.last_granted.as_str());
        let after = self.counts.range::<str, _>((Bound::Excluded(last), Bound::Unbounded));
        let before = self.counts.range::<str, _>((Bound::Unbounded, Bound::Included(last)));
        let is_preferred = |&node: &usize| {
            self.counts.contains_key(place_of(pool, &pool[node])) && search.accepts(&pool[node])
        };
        let found = (after.chain(before).zip(pool.with_room(search.room)))
            .find_map(|((place, _), node)| search.at(Some(place)).or(Some(node).filter(is_preferred)));
        if found.is_none() {
            self.failure = Some((round.number, search.room));
        }
        found
    }
}
