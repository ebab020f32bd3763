//! What one attempt still wants, and the choice of a node for it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use heddle_yarn::{AllocateRequest, NodeId, Resource, ResourceRequest};

use super::Shape;
use super::pool::{NodePool, PoolNode};

const ANYWHERE: &str = ResourceRequest::ANYWHERE;

/// One run of the scheduler. Room only shrinks during it, so a search that fails need not be repeated.
pub struct Round {
    /// Counts from 1.
    pub number: u64,
    pub now_ms: u64,
    pub locality_delay_ms: u64,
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

#[derive(Default)]
pub struct Demand {
    /// Only asks that want at least one container.
    asks: BTreeMap<Shape, Ask>,
    blacklist: BTreeSet<String>,
}

impl Demand {
    pub fn for_master(resource: Resource) -> Self {
        let shape = Shape { priority: 0, request_id: -1, resource };
        Self { asks: [(shape, Ask { total: 1, ..Ask::default() })].into(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.asks.is_empty()
    }

    pub fn update(&mut self, request: &AllocateRequest, pool: &NodePool) {
        self.blacklist.extend(request.blacklist_additions.iter().cloned());
        for place in &request.blacklist_removals {
            self.blacklist.remove(place);
        }
        let shape_of = |ask: &ResourceRequest| Shape {
            priority: ask.priority,
            request_id: ask.request_id,
            resource: ask.capability,
        };
        for entry in request.asks.iter().filter(|entry| entry.place == ANYWHERE) {
            if entry.containers == 0 {
                self.asks.remove(&shape_of(entry));
            } else {
                self.asks.entry(shape_of(entry)).or_default().set_total(entry);
            }
        }
        for entry in request.asks.iter().filter(|entry| entry.place != ANYWHERE) {
            if let Some(ask) = self.asks.get_mut(&shape_of(entry)) {
                ask.set_place(entry, pool);
            }
        }
    }

    /// Chooses a node for the most urgent container of at most `limit_mb` that can have one, and counts
    /// that container as granted.
    pub fn place(&mut self, pool: &NodePool, limit_mb: u64, round: &mut Round) -> Option<(Shape, NodeId)> {
        let mut fitting = self.asks.iter_mut().filter(|(shape, _)| shape.resource.memory_mb <= limit_mb);
        let (shape, node, left) = fitting.find_map(|(shape, ask)| {
            let search = Search { pool, memory_mb: shape.resource.memory_mb, blacklist: &self.blacklist };
            let node = ask.choose(&search, round)?;
            ask.count_grant(node);
            Some((*shape, node.id.clone(), ask.total))
        })?;
        if left == 0 {
            self.asks.remove(&shape);
        }
        Some((shape, node))
    }
}

/// The nodes that could take one particular container.
struct Search<'a> {
    pool: &'a NodePool,
    memory_mb: u64,
    blacklist: &'a BTreeSet<String>,
}

impl<'a> Search<'a> {
    fn at(&self, place: &str) -> impl Iterator<Item = &'a PoolNode> + use<'a> {
        let blacklist = self.blacklist;
        let allowed =
            |node: &&PoolNode| !blacklist.contains(&node.id.host) && !blacklist.contains(&node.rack);
        self.pool.with_room(place, self.memory_mb).filter(allowed)
    }
}

/// The outstanding containers of one shape.
#[derive(Default)]
struct Ask {
    total: u32,
    /// Whether only the listed hosts and racks will do.
    is_strict: bool,
    hosts: Places,
    racks: Places,
    /// When this ask first passed over a node with room, in the hope of a preferred one.
    waiting_since_ms: Option<u64>,
}

impl Ask {
    fn set_total(&mut self, entry: &ResourceRequest) {
        self.total = entry.containers;
        self.is_strict = !entry.relax_locality;
    }

    fn set_place(&mut self, entry: &ResourceRequest, pool: &NodePool) {
        // A place without a NodeManager is not worth a delay, unless nothing else will do.
        let is_possible = self.is_strict || pool.has_place(&entry.place);
        if entry.place.starts_with('/') {
            self.racks
                .set(&entry.place, if is_possible && entry.relax_locality { entry.containers } else { 0 });
        } else {
            self.hosts.set(&entry.place, if is_possible { entry.containers } else { 0 });
        }
    }

    fn choose<'a>(&mut self, search: &Search<'a>, round: &mut Round) -> Option<&'a PoolNode> {
        let roomiest = search.at(ANYWHERE).next()?;
        if let Some(node) = self.hosts.find(search, round, |node| &node.id.host) {
            return Some(node);
        }
        // Containers beyond the sum of a level's counts never preferred that level, so they do not wait for it.
        let delay_for =
            |places: &Places| if places.sum >= self.total.into() { round.locality_delay_ms } else { 0 };
        let (host_delay_ms, rack_delay_ms) = (delay_for(&self.hosts), delay_for(&self.racks));
        let since_ms = *self.waiting_since_ms.get_or_insert(round.now_ms);
        if !round.has_waited(since_ms + host_delay_ms) {
            return None;
        }
        if let Some(node) = self.racks.find(search, round, |node| &node.rack) {
            return Some(node);
        }
        (!self.is_strict && round.has_waited(since_ms + host_delay_ms + rack_delay_ms)).then_some(roomiest)
    }

    fn count_grant(&mut self, node: &PoolNode) {
        self.total -= 1;
        self.hosts.count_grant(&node.id.host);
        self.racks.count_grant(&node.rack);
    }
}

/// The preferred hosts, or the preferred racks, of an ask.
#[derive(Default)]
struct Places {
    counts: BTreeMap<String, u32>,
    sum: u64,
    /// The next search starts after this place, which spreads grants and skips the places already filled.
    last_granted: String,
    failed_in_round: u64,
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

    /// Walks the nodes with room and the preferred places side by side. Either list alone would find a
    /// match if there is one, so the search ends with the shorter: it is quick on a full cluster and on
    /// an empty one.
    fn find<'a>(
        &mut self,
        search: &Search<'a>,
        round: &Round,
        place_of: fn(&PoolNode) -> &String,
    ) -> Option<&'a PoolNode> {
        if self.failed_in_round == round.number {
            return None;
        }
        let last = self.last_granted.as_str();
        let after = self.counts.range::<str, _>((Bound::Excluded(last), Bound::Unbounded));
        let before = self.counts.range::<str, _>((Bound::Unbounded, Bound::Included(last)));
        let found = search.at(ANYWHERE).zip(after.chain(before)).find_map(|(node, (place, _))| {
            if self.counts.contains_key(place_of(node)) { Some(node) } else { search.at(place).next() }
        });
        if found.is_none() {
            self.failed_in_round = round.number;
        }
        found
    }
}
