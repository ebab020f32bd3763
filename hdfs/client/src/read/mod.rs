//! Reading a file: which replica to use, and what to do when it fails.

mod local;
mod remote;

use std::io;

use heddle_common::net::Address;

use self::local::LocalReplica;
use self::remote::RemoteReplica;
use crate::checksum::ChecksumMismatch;
use crate::proto::{DatanodeInfo, LocatedBlock, LocatedBlocks, ReportBadBlocksRequest};
use crate::{Client, HdfsError, protocol};

/// One replica of one block.
trait Replica: Send {
    /// Fills the start of `buffer` with verified bytes, at least one. The range lies within the block.
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
}

struct OpenReplica {
    block_id: u64,
    node: Address,
    replica: Box<dyn Replica>,
}

/// An open file. It never returns a byte that has not passed its checksum.
pub struct FileReader {
    client: Client,
    path: String,
    len: u64,
    blocks: Vec<LocatedBlock>,
    current: Option<OpenReplica>,
    /// Nodes that have failed this reader; they are tried last.
    suspects: Vec<Address>,
}

impl FileReader {
    pub(crate) fn new(client: Client, path: String, located: LocatedBlocks) -> Self {
        Self {
            client,
            path,
            len: located.file_length,
            blocks: located.blocks,
            current: None,
            suspects: Vec::new(),
        }
    }

    /// The length when the file was opened, without a block that was being written.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Fills `buffer` from `offset`, stopping short only at the end of the file.
    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize, HdfsError> {
        let wanted = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let mut filled = 0;
        while filled < wanted {
            let position = offset + filled as u64;
            let index = self.blocks.partition_point(|block| block.offset + block.b.num_bytes() <= position);
            let Some(block) = self.blocks.get(index).filter(|block| block.offset <= position) else {
                return Err(
                    self.unreadable(format!("byte {position}"), "the NameNode lists no block there".into())
                );
            };
            let within = position - block.offset;
            let len = (block.b.num_bytes() - within).min((wanted - filled) as u64) as usize;
            filled += self.read_block(index, &mut buffer[filled..filled + len], within)?;
        }
        Ok(filled)
    }

    fn read_block(&mut self, index: usize, buffer: &mut [u8], offset: u64) -> Result<usize, HdfsError> {
        let block_id = self.blocks[index].b.block_id;
        if let Some(open) = self.current.as_mut().filter(|open| open.block_id == block_id) {
            match open.replica.read_at(buffer, offset) {
                Ok(len) => return Ok(len),
                Err(_) => self.suspects.push(open.node.clone()),
            }
        }
        self.current = None;
        self.try_replicas(index, buffer, offset).or_else(|_| {
            // The replicas may have moved, or the token expired, since the file was opened.
            let fresh = self.client.locations(&self.path).map(|located| located.blocks).unwrap_or_default();
            if let Some(block) = fresh.into_iter().find(|block| block.b == self.blocks[index].b) {
                self.blocks[index] = block;
            }
            self.try_replicas(index, buffer, offset)
        })
    }

    fn try_replicas(&mut self, index: usize, buffer: &mut [u8], offset: u64) -> Result<usize, HdfsError> {
        let block = &self.blocks[index];
        let mut nodes: Vec<&DatanodeInfo> = block.locs.iter().collect();
        nodes.sort_by_key(|node| self.suspects.contains(&node.transfer_address()));
        let mut reasons = Vec::new();
        for node in nodes {
            let address = node.transfer_address();
            let mut replica = open_replica(&self.client, block, node);
            match replica.read_at(buffer, offset) {
                Ok(len) => {
                    self.current = Some(OpenReplica { block_id: block.b.block_id, node: address, replica });
                    return Ok(len);
                }
                Err(error) => reasons.push(format!("DataNode {address}: {error}")),
            }
            if !self.suspects.contains(&address) {
                self.suspects.push(address);
            }
        }
        if reasons.is_empty() {
            reasons.push("no live DataNode holds a replica".into());
        }
        Err(self.unreadable(block.b.to_string(), reasons.join("; ")))
    }

    fn unreadable(&self, block: String, reasons: String) -> HdfsError {
        HdfsError::Unreadable { path: self.path.clone(), block, reasons }
    }
}

fn open_replica(client: &Client, block: &LocatedBlock, node: &DatanodeInfo) -> Box<dyn Replica> {
    let header = block.operation_header(&client.name);
    let address = node.transfer_address();
    // A stock DataNode hands over no files. Any other refusal is repeated, with its reason, over TCP.
    let local = client.dialer.is_local(&address.host).then(|| LocalReplica::open(&address, &header));
    let replica: Box<dyn Replica> = match local {
        Some(Ok(replica)) => Box::new(replica),
        _ => Box::new(RemoteReplica::new(client.clone(), address, header)),
    };
    let report = LocatedBlock { b: block.b.clone(), locs: vec![node.clone()], ..LocatedBlock::default() };
    Box::new(Reporting { replica, client: client.clone(), report })
}

/// Tells the NameNode when a replica turns out to be corrupt.
struct Reporting {
    replica: Box<dyn Replica>,
    client: Client,
    report: LocatedBlock,
}

impl Replica for Reporting {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let result = self.replica.read_at(buffer, offset);
        if result.as_ref().is_err_and(ChecksumMismatch::caused) {
            let request = ReportBadBlocksRequest { blocks: vec![self.report.clone()] };
            // The read goes on with another replica whether or not the report arrives.
            let _ = self.client.namenode.call(&protocol::REPORT_BAD_BLOCKS, &request);
        }
        result
    }
}

/// Copies what `held`, which lies at `held_offset`, has of the range that `buffer` wants at `offset`.
fn copy_overlap(held: &[u8], held_offset: u64, buffer: &mut [u8], offset: u64) -> Option<usize> {
    let available = held.get(offset.checked_sub(held_offset)? as usize..).filter(|rest| !rest.is_empty())?;
    let len = available.len().min(buffer.len());
    buffer[..len].copy_from_slice(&available[..len]);
    Some(len)
}
