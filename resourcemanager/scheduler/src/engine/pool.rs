//! The nodes, indexed so that finding room takes logarithmic time however many there are.

use std::collections::BTreeMap;

use foldhash::HashMap;
use heddle_yarn::{NodeId, Resource};
use slab::Slab;

use super::ranking::{LARGEST, Ranking};
use crate::amount::{Arithmetic, NOTHING};

#[repr(align(64))]
pub struct Node {
    pub id: NodeId,
    pub capability: Resource,
    pub used: Resource,
    /// The part of `used` that masters hold. They do not leave to make room.
    pub masters: Resource,
    pub reserved: Resource,
    /// Oldest first.
    pub reservations: Vec<usize>,
    pub is_open: bool,
    rack: usize,
    /// In the rankings of the cluster and of its rack, while it has room. On a busy cluster the few nodes
    /// that do then share the same few seats, which stay in the processor's cache.
    seats: Option<[u32; 2]>,
}

impl Node {
    /// What is neither used nor reserved.
    pub fn room(&self) -> Resource {
        if self.is_open { self.capability.minus(self.used).minus(self.reserved) } else { NOTHING }
    }

    /// What it adds to the cluster's size.
    fn contribution(&self) -> Resource {
        if self.is_open { self.capability } else { self.used.at_most(self.capability) }
    }
}

struct Rack {
    name: String,
    size: usize,
    nodes: Ranking<u32>,
}

/// A ranking finds small needs, so a node enters with how far its room is from the largest.
fn lack(room: Resource) -> Resource {
    LARGEST.minus(room)
}

#[derive(Default)]
pub struct Pool {
    /// Not a slab, whose check of each slot would wait for the memory that is being prefetched.
    nodes: Vec<Node>,
    /// The slots of nodes that have been removed.
    vacant: Vec<usize>,
    by_id: HashMap<NodeId, usize>,
    by_host: HashMap<String, Vec<usize>>,
    racks: Slab<Rack>,
    rack_by_name: HashMap<String, usize>,
    ranking: Ranking<u32>,
    /// How many nodes have each capability.
    capabilities: BTreeMap<Resource, usize>,
    pub total: Resource,
    pub open_nodes: u32,
}

impl std::ops::Index<usize> for Pool {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.nodes[node]
    }
}

impl Pool {
    pub fn add(&mut self, id: NodeId, rack_name: &str, capability: Resource) {
        let index = self.vacant.pop().unwrap_or(self.nodes.len());
        let new_rack = || Rack { name: rack_name.to_owned(), size: 0, nodes: Ranking::default() };
        let rack =
            *self.rack_by_name.entry(rack_name.to_owned()).or_insert_with(|| self.racks.insert(new_rack()));
        self.by_host.entry(id.host.clone()).or_default().push(index);
        self.racks[rack].size += 1;
        self.by_id.insert(id.clone(), index);
        *self.capabilities.entry(capability).or_default() += 1;
        let node = Node {
            id,
            capability,
            used: NOTHING,
            masters: NOTHING,
            reserved: NOTHING,
            reservations: Vec::new(),
            is_open: false,
            rack,
            seats: None,
        };
        match self.nodes.get_mut(index) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        self.change(index, |node| node.is_open = true);
    }

    pub fn remove(&mut self, index: usize) {
        self.change(index, |node| node.is_open = false);
        self.forget_capability(self[index].capability);
        self.vacant.push(index);
        let node = &self.nodes[index];
        assert_eq!(node.used, NOTHING, "{} still holds containers", node.id);
        self.by_id.remove(&node.id);
        self.racks[node.rack].size -= 1;
        if self.racks[node.rack].size == 0 {
            self.rack_by_name.remove(&self.racks.remove(node.rack).name);
        }
        let neighbours = self.by_host.get_mut(&node.id.host).expect("each node's host is indexed");
        neighbours.retain(|&other| other != index);
        if neighbours.is_empty() {
            self.by_host.remove(&node.id.host);
        }
    }

    pub fn resize(&mut self, index: usize, capability: Resource) {
        self.forget_capability(self.nodes[index].capability);
        *self.capabilities.entry(capability).or_default() += 1;
        self.change(index, |node| node.capability = capability);
    }

    fn forget_capability(&mut self, capability: Resource) {
        let count = self.capabilities.get_mut(&capability).expect("each node's capability is counted");
        *count -= 1;
        if *count == 0 {
            self.capabilities.remove(&capability);
        }
    }

    pub fn change(&mut self, index: usize, change: impl FnOnce(&mut Node)) {
        let node = &mut self.nodes[index];
        self.total -= node.contribution();
        self.open_nodes -= u32::from(node.is_open);
        change(node);
        self.total += node.contribution();
        self.open_nodes += u32::from(node.is_open);
        let (room, mut rankings) = (node.room(), [&mut self.ranking, &mut self.racks[node.rack].nodes]);
        if room.memory_mb > 0 {
            let seats = node
                .seats
                .get_or_insert_with(|| rankings.each_mut().map(|ranking| ranking.join(index) as u32));
            for (ranking, seat) in rankings.into_iter().zip(*seats) {
                ranking.set(seat as usize, Some((lack(room).memory_mb as u32, lack(room))));
            }
        } else if let Some(seats) = node.seats.take() {
            rankings.into_iter().zip(seats).for_each(|(ranking, seat)| ranking.leave(seat as usize));
        }
    }

    pub fn find(&self, id: &NodeId) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn rack_of(&self, node: &Node) -> &str {
        &self.racks[node.rack].name
    }

    /// Whether this is a rack, or a host with an open node.
    pub fn has_place(&self, place: &str) -> bool {
        let is_open = |nodes: &Vec<usize>| nodes.iter().any(|&node| self[node].is_open);
        self.by_host.get(place).is_some_and(is_open) || self.rack_by_name.contains_key(place)
    }

    /// The different sizes of node, the one with the most memory first.
    pub fn capabilities(&self) -> impl Iterator<Item = Resource> {
        self.capabilities.keys().rev().copied()
    }

    /// The most memory and the most vcores that are free on a node, maybe not the same one.
    pub fn largest_room(&self) -> Resource {
        self.ranking.front().map_or(NOTHING, |(_, least_lack)| lack(least_lack))
    }

    /// The acceptable node with the most free memory, among those at `place` with room for `need`.
    /// Without a place, any node will do.
    pub fn roomiest(
        &self,
        place: Option<&str>,
        need: Resource,
        accept: impl Fn(&Node) -> bool,
    ) -> Option<usize> {
        let accepted = |index: usize| accept(&self.nodes[index]).then_some(index);
        match place {
            None => self.ranking.first(lack(need), accepted),
            Some(rack) if rack.starts_with('/') => {
                self.racks[*self.rack_by_name.get(rack)?].nodes.first(lack(need), accepted)
            }
            Some(host) => {
                let fitting =
                    self.by_host.get(host)?.iter().filter(|&&index| need.fits_in(self[index].room()));
                fitting.copied().filter_map(accepted).max_by_key(|&index| self[index].room())
            }
        }
    }

    pub fn has_room(&self, need: Resource) -> bool {
        need.fits_in(self.largest_room()) && (need.vcores == 0 || self.with_room(need).next().is_some())
    }

    pub fn with_room(&self, need: Resource) -> impl Iterator<Item = usize> {
        self.ranking.fitting(lack(need))
    }
}
