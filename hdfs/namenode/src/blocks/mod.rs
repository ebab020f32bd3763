//! Blocks and their replicas. Blocks are durable and change only by edits; where their replicas are
//! is learned anew from DataNodes after every start.

mod nodes;
mod placement;
#[cfg(test)]
pub mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::nodes::{Node, NodeId, NodeIdentity, Nodes, Place, Usage};
use crate::Now;
use crate::compact::{Slab, Slot, SmallList};
use crate::refusal::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockSlot(u32);

impl Slot for BlockSlot {
    fn new(index: u32) -> Self {
        Self(index)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A block as clients and DataNodes name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRef {
    pub id: u64,
    pub stamp: u64,
    pub length: u64,
}

/// A block and the nodes to contact for it, in order.
#[derive(Debug)]
pub struct Located {
    pub block: BlockRef,
    pub offset: u64,
    pub nodes: Vec<Arc<NodeIdentity>>,
}

#[derive(Serialize, Deserialize)]
struct Block {
    stamp: u64,
    /// Zero until the block is finished.
    length: u64,
    #[serde(skip)]
    replicas: SmallList<NodeId, 7>,
}

/// What is known of a block whose writer has not yet said how long it is.
#[derive(Default, Serialize, Deserialize)]
struct Unfinished {
    /// Whole replicas, with their lengths.
    #[serde(skip)]
    reported: BTreeMap<NodeId, u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Blocks {
    table: Slab<BlockSlot, Block>,
    unfinished: BTreeMap<BlockSlot, Unfinished>,
    last_stamp: u64,
    #[serde(skip)]
    pub nodes: Nodes,
    /// Such replicas are read last but kept: the report may be wrong, and other chunks may be good.
    #[serde(skip)]
    corrupt: BTreeSet<(BlockSlot, NodeId)>,
    /// How many finished blocks have a replica.
    #[serde(skip)]
    available: usize,
    #[serde(skip)]
    seed: u64,
}

/// Changes that edits make.
impl Blocks {
    pub fn allocate(&mut self) -> BlockSlot {
        self.last_stamp += 1;
        let slot =
            self.table.insert(Block { stamp: self.last_stamp, length: 0, replicas: SmallList::default() });
        self.unfinished.insert(slot, Unfinished::default());
        slot
    }

    pub fn finish(&mut self, slot: BlockSlot, length: u64) {
        self.table[slot].length = length;
        for (node, reported_length) in self.unfinished.remove(&slot).unwrap_or_default().reported {
            self.add_replica(slot, node, reported_length);
        }
    }

    pub fn remove(&mut self, slot: BlockSlot) {
        let id = self.table.id(slot);
        let replicas = self.table.remove(slot).replicas;
        self.available -= usize::from(!replicas.is_empty());
        let reported = self.unfinished.remove(&slot).unwrap_or_default().reported;
        for &node in replicas.iter().chain(reported.keys()) {
            self.corrupt.remove(&(slot, node));
            self.nodes.order_deletion(node, id);
        }
    }
}

/// News from DataNodes and readers.
impl Blocks {
    /// Takes a node in, with `replicas` in place of whatever it was known to hold.
    pub fn register(
        &mut self,
        identity: NodeIdentity,
        usage: Usage,
        replicas: impl IntoIterator<Item = BlockRef>,
        now: Now,
    ) -> Result<NodeId> {
        self.nodes.superseded_by(&identity).into_iter().for_each(|old| self.forget(old));
        let node = self.nodes.admit(identity, usage, now)?;
        replicas.into_iter().for_each(|replica| self.report(node, replica));
        Ok(node)
    }

    /// Notes a whole replica. Hearing of it twice changes nothing.
    pub fn report(&mut self, node: NodeId, replica: BlockRef) {
        match self.find(replica) {
            Some(slot) => match self.unfinished.get_mut(&slot) {
                Some(unfinished) => drop(unfinished.reported.insert(node, replica.length)),
                None => self.add_replica(slot, node, replica.length),
            },
            // A stamp that we never issued means that our own state is out of date. Keep the data.
            None if replica.stamp > self.last_stamp => {}
            None => self.nodes.order_deletion(node, replica.id),
        }
    }

    pub fn report_corrupt(&mut self, block: BlockRef, node_uuid: &str) {
        if let (Some(slot), Ok(node)) = (self.find(block), self.nodes.find_live(node_uuid))
            && self.table[slot].replicas.contains(&node)
        {
            self.corrupt.insert((slot, node));
        }
    }

    pub fn expire_nodes(&mut self, now: Now) {
        self.nodes.overdue(now).into_iter().for_each(|node| self.forget(node));
    }

    fn add_replica(&mut self, slot: BlockSlot, node: NodeId, length: u64) {
        let block = &mut self.table[slot];
        if !block.replicas.contains(&node) {
            self.available += usize::from(block.replicas.is_empty());
            block.replicas.push(node);
        }
        if length != block.length {
            self.corrupt.insert((slot, node));
        }
    }

    /// Scans every block, which is rare enough to be worth not keeping a list for each node.
    fn forget(&mut self, node: NodeId) {
        self.nodes.mark_dead(node);
        for block in self.table.values_mut().filter(|block| block.replicas.contains(&node)) {
            block.replicas = block.replicas.iter().copied().filter(|holder| *holder != node).collect();
            self.available -= usize::from(block.replicas.is_empty());
        }
        for unfinished in self.unfinished.values_mut() {
            unfinished.reported.remove(&node);
        }
        self.corrupt.retain(|(_, holder)| *holder != node);
    }
}

/// Questions.
impl Blocks {
    pub fn get(&self, slot: BlockSlot) -> BlockRef {
        let Block { stamp, length, .. } = self.table[slot];
        BlockRef { id: self.table.id(slot), stamp, length }
    }

    pub fn find(&self, block: BlockRef) -> Option<BlockSlot> {
        self.table.find(block.id).filter(|slot| self.table[*slot].stamp == block.stamp)
    }

    pub fn is_finished(&self, slot: BlockSlot) -> bool {
        !self.unfinished.contains_key(&slot)
    }

    /// The lengths of the whole replicas of an unfinished block.
    pub fn reported_lengths(&self, slot: BlockSlot) -> impl Iterator<Item = u64> {
        self.unfinished.get(&slot).into_iter().flat_map(|unfinished| unfinished.reported.values().copied())
    }

    /// How many finished blocks have a replica, and how many there are.
    pub fn availability(&self) -> (usize, usize) {
        (self.available, self.table.len() - self.unfinished.len())
    }

    /// The holders of a block: sound before suspect, then nearest first, then in random order.
    pub fn holders(&mut self, slot: BlockSlot, reader: &Place, now: Now) -> Vec<Arc<NodeIdentity>> {
        let mut holders = self.table[slot].replicas.to_vec();
        self.rng().shuffle(&mut holders);
        holders.sort_by_key(|&id| {
            let node = &self.nodes[id];
            (
                self.corrupt.contains(&(slot, id)),
                node.is_stale(now),
                placement::distance(reader, &node.identity.place),
            )
        });
        self.identities(&holders)
    }

    /// The pipeline for a new block. It is shorter than asked when too few nodes qualify.
    pub fn choose_targets(&mut self, wanted: &Placement<'_>, now: Now) -> Vec<Arc<NodeIdentity>> {
        let mut rng = self.rng();
        let qualifies = |node: &Node| {
            !node.is_stale(now)
                && node.usage.remaining_bytes >= wanted.block_size
                && !wanted.excluded_uuids.contains(&node.identity.uuid.as_str())
        };
        let candidates = self.nodes.live().filter(|(_, node)| qualifies(node));
        let mut candidates: Vec<_> = candidates.map(|(id, node)| (id, &node.identity.place)).collect();
        rng.shuffle(&mut candidates);
        self.identities(&placement::choose(candidates, wanted.writer, wanted.replicas.into()))
    }

    fn identities(&self, nodes: &[NodeId]) -> Vec<Arc<NodeIdentity>> {
        nodes.iter().map(|id| self.nodes[*id].identity.clone()).collect()
    }

    /// Spreads load, yet repeats exactly when the same events are replayed.
    fn rng(&mut self) -> fastrand::Rng {
        self.seed += 1;
        fastrand::Rng::with_seed(self.seed)
    }
}

pub struct Placement<'a> {
    pub writer: &'a Place,
    pub replicas: u16,
    pub block_size: u64,
    pub excluded_uuids: &'a [&'a str],
}
