//! The DataNodes: who they are, whether they are alive, and what they are still to be told.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::ops::Index;
use std::sync::Arc;

use heddle_common::topology::Rack;

use crate::Now;
use crate::refusal::{Refusal, Result};

/// A node silent for this long gets no new blocks and is read last.
const STALE_MS: u64 = 30_000;
/// A node silent for this long no longer counts as holding its replicas.
const DEAD_MS: u64 = 630_000;
const MAX_DELETIONS_PER_HEARTBEAT: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u16);

/// Where a DataNode or a client is in the network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub ip: IpAddr,
    pub rack: Rack,
}

#[derive(Debug)]
pub struct NodeIdentity {
    pub uuid: String,
    pub host: String,
    pub port: u16,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub remaining_bytes: u64,
}

pub struct Node {
    pub identity: Arc<NodeIdentity>,
    pub usage: Usage,
    pub last_contact: Now,
    pub is_live: bool,
    deletions: Vec<u64>,
}

impl Node {
    pub fn is_stale(&self, now: Now) -> bool {
        now.steady_ms > self.last_contact.steady_ms + STALE_MS
    }
}

#[derive(Default)]
pub struct Nodes {
    nodes: Vec<Node>,
    by_uuid: HashMap<String, NodeId>,
    newly_commanded: BTreeSet<NodeId>,
}

impl Nodes {
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u16), node))
    }

    pub fn live(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.iter().filter(|(_, node)| node.is_live)
    }

    pub fn find_live(&self, uuid: &str) -> Result<NodeId> {
        let id = self.by_uuid.get(uuid).copied().filter(|id| self[*id].is_live);
        id.ok_or_else(|| Refusal::UnknownNode(uuid.into()))
    }

    /// Live nodes whose place `identity` takes: its earlier self, and any other at its address.
    pub(super) fn superseded_by(&self, identity: &NodeIdentity) -> Vec<NodeId> {
        let is_superseded = |old: &NodeIdentity| {
            old.uuid == identity.uuid || (old.place.ip, old.port) == (identity.place.ip, identity.port)
        };
        self.live().filter(|(_, node)| is_superseded(&node.identity)).map(|(id, _)| id).collect()
    }

    pub(super) fn admit(&mut self, identity: NodeIdentity, usage: Usage, now: Now) -> Result<NodeId> {
        let node = Node {
            identity: identity.into(),
            usage,
            last_contact: now,
            is_live: true,
            deletions: Vec::new(),
        };
        if let Some(&id) = self.by_uuid.get(&node.identity.uuid) {
            *self.node_mut(id) = node;
            return Ok(id);
        }
        let too_many = |_| Refusal::BadArgument("A NameNode serves at most 65,536 DataNodes".into());
        let id = NodeId(self.nodes.len().try_into().map_err(too_many)?);
        self.by_uuid.insert(node.identity.uuid.clone(), id);
        self.nodes.push(node);
        Ok(id)
    }

    pub fn heartbeat(&mut self, uuid: &str, usage: Usage, now: Now) -> Result<NodeId> {
        let id = self.find_live(uuid)?;
        let node = self.node_mut(id);
        (node.usage, node.last_contact) = (usage, now);
        Ok(id)
    }

    pub(super) fn overdue(&self, now: Now) -> Vec<NodeId> {
        let is_overdue = |node: &Node| now.steady_ms > node.last_contact.steady_ms + DEAD_MS;
        self.live().filter(|(_, node)| is_overdue(node)).map(|(id, _)| id).collect()
    }

    /// Its pending deletions are dropped: the report with which it returns will call for them again.
    pub(super) fn mark_dead(&mut self, id: NodeId) {
        let node = self.node_mut(id);
        (node.is_live, node.deletions) = (false, Vec::new());
    }

    pub(super) fn order_deletion(&mut self, id: NodeId, block_id: u64) {
        self.node_mut(id).deletions.push(block_id);
        self.newly_commanded.insert(id);
    }

    /// Blocks that the node must delete, once the edits made so far are durable.
    pub fn take_deletions(&mut self, id: NodeId) -> Vec<u64> {
        let deletions = &mut self.node_mut(id).deletions;
        let taken = deletions.split_off(deletions.len().saturating_sub(MAX_DELETIONS_PER_HEARTBEAT));
        if !deletions.is_empty() {
            self.newly_commanded.insert(id);
        }
        taken
    }

    /// The nodes that have been given commands since the last call.
    pub fn take_newly_commanded(&mut self) -> BTreeSet<NodeId> {
        std::mem::take(&mut self.newly_commanded)
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[usize::from(id.0)]
    }
}

impl Index<NodeId> for Nodes {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[usize::from(id.0)]
    }
}
