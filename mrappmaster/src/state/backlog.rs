//! The maps that wait to run, indexed by where their input is.

use std::collections::{BTreeMap, BTreeSet};

/// The hosts that hold a split, each with its rack.
pub(crate) type Replicas = Vec<(String, String)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Locality {
    Host,
    Rack,
    Elsewhere,
}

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
            self.by_place.entry(place.clone()).or_default().insert(map);
        }
    }

    /// Takes the first of the maps whose input is nearest to `host`.
    pub fn take_nearest(&mut self, host: &str) -> Option<(u32, Locality)> {
        let first_at = |place: &str| self.by_place.get(place)?.first().copied();
        let (map, locality) = (first_at(host).map(|map| (map, Locality::Host)))
            .or_else(|| Some((first_at(self.rack_of_host.get(host)?)?, Locality::Rack)))
            .or_else(|| Some((*self.waiting.first()?, Locality::Elsewhere)))?;
        self.waiting.remove(&map);
        for place in places(&self.replicas[map as usize]) {
            self.by_place.get_mut(place).map(|maps| maps.remove(&map));
        }
        Some((map, locality))
    }

    /// Each host with its rack and the number of waiting maps that it holds input for.
    pub fn demand(&self) -> impl Iterator<Item = (&str, &str, usize)> {
        self.rack_of_host.iter().map(|(host, rack)| (host.as_str(), rack.as_str(), self.by_place[host].len()))
    }
}

fn places(replicas: &Replicas) -> impl Iterator<Item = &String> {
    replicas.iter().flat_map(|(host, rack)| [host, rack])
}
