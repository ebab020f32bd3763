//! The maps that wait to run, indexed by where their input is.

use std::collections::{BTreeMap, BTreeSet};

use crate::history::NodeRecord;

/// The hosts that hold a split, each with its rack.
pub(crate) type Replicas = Vec<(String, String)>;

/// The place of input that is no nearer to one host than to another.
const NOWHERE: &str = "";

pub(super) struct Backlog {
    replicas: Vec<Replicas>,
    rack_of_host: BTreeMap<String, String>,
    waiting: BTreeSet<u32>,
    /// By host and by rack, which cannot clash because a rack begins with a slash.
    by_place: BTreeMap<String, BTreeSet<u32>>,
}

impl Backlog {
    pub fn new(replicas: Vec<Replicas>) -> Self {
        let (count, rack_of_host) = (replicas.len() as u32, replicas.iter().flatten().cloned().collect());
        let mut backlog =
            Self { replicas, rack_of_host, waiting: BTreeSet::new(), by_place: BTreeMap::new() };
        (0..count).for_each(|map| backlog.add(map));
        backlog
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn add(&mut self, map: u32) {
        self.waiting.insert(map);
        for place in places(&self.replicas[map as usize]) {
            self.by_place.entry(place.to_owned()).or_default().insert(map);
        }
    }

    pub fn remove(&mut self, map: u32) {
        self.waiting.remove(&map);
        for place in places(&self.replicas[map as usize]) {
            self.by_place.get_mut(place).map(|maps| maps.remove(&map));
        }
    }

    /// The first map that would be no better off on another host.
    pub fn first_suited_to(&self, host: &str) -> Option<u32> {
        self.first_at(host).or_else(|| self.first_at(NOWHERE))
    }

    /// The first map with input in this rack, or else the first of all.
    pub fn first_near(&self, rack: &str) -> Option<u32> {
        self.first_at(rack).or_else(|| self.waiting.first().copied())
    }

    pub fn count_at(&self, host: &str) -> usize {
        self.by_place.get(host).map_or(0, BTreeSet::len)
    }

    /// How many of the maps have a host to prefer.
    pub fn count_placed(&self) -> usize {
        self.len() - self.count_at(NOWHERE)
    }

    /// Each host that holds input for waiting maps, with its rack and their number.
    pub fn demand(&self) -> impl Iterator<Item = (&str, &str, usize)> {
        let hosts = self.rack_of_host.iter();
        hosts.map(|(host, rack)| (&**host, &**rack, self.count_at(host))).filter(|(.., maps)| *maps > 0)
    }

    pub fn replicas(&self, map: u32) -> &Replicas {
        &self.replicas[map as usize]
    }

    /// The counter of a map that runs on this node.
    pub fn locality(&self, map: u32, node: &NodeRecord) -> &'static str {
        match self.replicas(map) {
            replicas if replicas.iter().any(|(host, _)| *host == node.id.host) => "Data-local map tasks",
            replicas if replicas.iter().any(|(_, rack)| *rack == node.rack) => "Rack-local map tasks",
            _ => "Other local map tasks",
        }
    }

    fn first_at(&self, place: &str) -> Option<u32> {
        self.by_place.get(place)?.first().copied()
    }
}

fn places(replicas: &Replicas) -> impl Iterator<Item = &str> {
    replicas.iter().flat_map(|(host, rack)| [&**host, &**rack]).chain(replicas.is_empty().then_some(NOWHERE))
}
