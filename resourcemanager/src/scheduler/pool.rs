//! The nodes, indexed so that finding room takes logarithmic time however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use heddle_yarn::{ClusterSize, NodeId, Resource, ResourceRequest};

/// Numbers the nodes in the order in which they joined, which also breaks ties between them.
type Serial = u64;

pub struct PoolNode {
    pub id: NodeId,
    pub rack: String,
    capability: Resource,
    free_mb: u64,
}

impl PoolNode {
    fn places(&self) -> [&str; 3] {
        [&self.id.host, &self.rack, ResourceRequest::ANYWHERE]
    }
}

#[derive(Default)]
pub struct NodePool {
    nodes: HashMap<Serial, PoolNode>,
    serials: HashMap<NodeId, Serial>,
    next_serial: Serial,
    /// For each host, each rack and anywhere: its nodes, those with the most free memory first.
    by_place: HashMap<String, BTreeSet<(Reverse<u64>, Serial)>>,
    total: Resource,
    used: Resource,
}

impl NodePool {
    pub fn add(&mut self, id: NodeId, rack: &str, capability: Resource) {
        let serial = self.next_serial;
        self.next_serial += 1;
        let node =
            PoolNode { id: id.clone(), rack: rack.to_owned(), capability, free_mb: capability.memory_mb };
        for place in node.places() {
            self.by_place.entry(place.to_owned()).or_default().insert((Reverse(node.free_mb), serial));
        }
        self.total += capability;
        self.serials.insert(id, serial);
        self.nodes.insert(serial, node);
    }

    pub fn remove(&mut self, id: &NodeId) {
        let serial = self.serials.remove(id).expect("the node was added");
        let node = self.nodes.remove(&serial).expect("each serial has a node");
        assert_eq!(node.free_mb, node.capability.memory_mb, "{id} still holds containers");
        for place in node.places() {
            let members = self.by_place.get_mut(place).expect("each node's places are indexed");
            members.remove(&(Reverse(node.free_mb), serial));
            if members.is_empty() {
                self.by_place.remove(place);
            }
        }
        self.total -= node.capability;
    }

    pub fn take(&mut self, id: &NodeId, resource: Resource) {
        self.used += resource;
        self.change_free(id, |free_mb| free_mb - resource.memory_mb);
    }

    pub fn give_back(&mut self, id: &NodeId, resource: Resource) {
        self.used -= resource;
        self.change_free(id, |free_mb| free_mb + resource.memory_mb);
    }

    fn change_free(&mut self, id: &NodeId, change: impl FnOnce(u64) -> u64) {
        let serial = self.serials[id];
        let node = self.nodes.get_mut(&serial).expect("each serial has a node");
        let before_mb = node.free_mb;
        node.free_mb = change(before_mb);
        for place in node.places() {
            let members = self.by_place.get_mut(place).expect("each node's places are indexed");
            members.remove(&(Reverse(before_mb), serial));
            members.insert((Reverse(node.free_mb), serial));
        }
    }

    pub fn has_place(&self, place: &str) -> bool {
        self.by_place.contains_key(place)
    }

    /// The nodes at `place` that have `memory_mb` free, those with the most first.
    pub fn with_room<'a>(
        &'a self,
        place: &str,
        memory_mb: u64,
    ) -> impl Iterator<Item = &'a PoolNode> + use<'a> {
        let members = self.by_place.get(place).into_iter().flatten();
        members
            .take_while(move |(Reverse(free_mb), _)| *free_mb >= memory_mb)
            .map(|(_, serial)| &self.nodes[serial])
    }

    /// The size of the largest container that fits anywhere.
    pub fn largest_room_mb(&self) -> u64 {
        self.with_room(ResourceRequest::ANYWHERE, 0).next().map_or(0, |node| node.free_mb)
    }

    pub fn size(&self) -> ClusterSize {
        ClusterSize { nodes: self.nodes.len() as u32, total: self.total }
    }

    /// Vcores limit nothing, so more of them may be in use than exist.
    pub fn free(&self) -> Resource {
        Resource::new(
            self.total.memory_mb - self.used.memory_mb,
            self.total.vcores.saturating_sub(self.used.vcores),
        )
    }
}
