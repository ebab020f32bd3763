//! Writing a file: cutting it into blocks and packets, and closing it.

mod keep_alive;
mod pipeline;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_common::Backoff;

pub(crate) use self::keep_alive::KeepAlive;
use self::keep_alive::Outlet;
use self::pipeline::Pipeline;
use crate::checksum::ChunkChecksum;
use crate::proto::{self, DatanodeInfo, ExtendedBlock, LocatedBlock};
use crate::protocol::{self, exception};
use crate::{Client, HdfsError};

/// Large enough to make system calls and acks cheap, small enough to stay in the processor's cache.
pub const PACKET_BYTES: usize = 384 << 10;
const MAX_PIPELINE_ATTEMPTS: usize = 4;
/// How long the NameNode may take to hear of a replica that its DataNode has acknowledged.
const REPORT_DEADLINE: Duration = Duration::from_secs(60);

type Result<T> = std::result::Result<T, HdfsError>;

/// A file being written. Only [`FileWriter::close`] makes it whole and durable; after an error or a
/// drop, the file keeps the blocks that were finished.
pub struct FileWriter {
    client: Client,
    path: String,
    file_id: u64,
    block_size: u64,
    /// Less than a packet of bytes not sent yet.
    pending: Vec<u8>,
    pipeline: Option<Pipeline>,
    outlet: Arc<Outlet>,
    last_finished: Option<ExtendedBlock>,
    excluded: Vec<DatanodeInfo>,
    has_failed: bool,
}

impl FileWriter {
    pub(crate) fn new(client: Client, path: String, file_id: u64, block_size: u64) -> Result<Self> {
        let outlet = match client.keep_alive.watch_new_file() {
            Ok(outlet) => outlet,
            Err(error) => return Err(HdfsError::Unwritable { path, reason: error.to_string() }),
        };
        Ok(Self {
            client,
            path,
            file_id,
            block_size: ChunkChecksum::DEFAULT.round_up(block_size.max(1)),
            pending: Vec::new(),
            pipeline: None,
            outlet,
            last_finished: None,
            excluded: Vec::new(),
            has_failed: false,
        })
    }

    fn push(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            let sent = self.pipeline.as_ref().map_or(0, Pipeline::sent_bytes);
            let packet_len = (self.block_size - sent).min(PACKET_BYTES as u64) as usize;
            let (piece, rest) = data.split_at(data.len().min(packet_len - self.pending.len()));
            if piece.len() == packet_len {
                self.send(piece)?;
            } else {
                self.pending.extend_from_slice(piece);
                if self.pending.len() == packet_len {
                    self.send_pending()?;
                }
            }
            data = rest;
        }
        Ok(())
    }

    /// Returns once every replica and the NameNode have the file on disk.
    pub fn close(mut self) -> Result<()> {
        self.send_pending()?;
        self.finish_block()?;
        let request = proto::CompleteRequest {
            src: self.path.clone(),
            client_name: self.client.name.to_string(),
            last: self.last_finished.clone(),
            file_id: Some(self.file_id),
        };
        self.until_reported(|| {
            Ok(self.client.namenode.call(&protocol::COMPLETE, &request)?.result.then_some(()))
        })
    }

    fn send_pending(&mut self) -> Result<()> {
        let mut pending = std::mem::take(&mut self.pending);
        self.send(&pending)?;
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    fn send(&mut self, packet: &[u8]) -> Result<()> {
        if self.has_failed {
            return Err(self.unwritable("an earlier write failed"));
        }
        if packet.is_empty() {
            return Ok(());
        }
        self.has_failed = true;
        let mut pipeline = match self.pipeline.take() {
            Some(pipeline) => pipeline,
            None => self.start_block()?,
        };
        pipeline.send(packet).map_err(|error| self.unwritable(error))?;
        if self.pipeline.insert(pipeline).sent_bytes() == self.block_size {
            self.finish_block()?;
        }
        self.has_failed = false;
        Ok(())
    }

    fn finish_block(&mut self) -> Result<()> {
        if let Some(pipeline) = self.pipeline.take() {
            self.last_finished = Some(pipeline.finish().map_err(|error| self.unwritable(error))?);
        }
        Ok(())
    }

    /// Gets a new block and connects to its nodes, asking for others in place of any that fail.
    fn start_block(&mut self) -> Result<Pipeline> {
        let mut reasons = Vec::new();
        for _ in 0..MAX_PIPELINE_ATTEMPTS {
            let block = match self.add_block() {
                Ok(block) => block,
                Err(error) if reasons.is_empty() => return Err(error),
                Err(error) => return Err(self.unwritable(format!("{}; {error}", reasons.join("; ")))),
            };
            let failure = match Pipeline::open(&self.client, &block, self.outlet.clone()) {
                Ok(pipeline) => return Ok(pipeline),
                Err(failure) => failure,
            };
            reasons.push(failure.error.to_string());
            self.excluded.extend(block.locs.get(failure.node).cloned());
            let request = proto::AbandonBlockRequest {
                b: block.b,
                src: self.path.clone(),
                holder: self.client.name.to_string(),
                file_id: Some(self.file_id),
            };
            self.client.namenode.call(&protocol::ABANDON_BLOCK, &request)?;
        }
        Err(self.unwritable(reasons.join("; ")))
    }

    fn add_block(&self) -> Result<LocatedBlock> {
        let request = proto::AddBlockRequest {
            src: self.path.clone(),
            client_name: self.client.name.to_string(),
            previous: self.last_finished.clone(),
            exclude_nodes: self.excluded.clone(),
            file_id: Some(self.file_id),
        };
        self.until_reported(|| match self.client.namenode.call(&protocol::ADD_BLOCK, &request) {
            Err(error) if error.is_class(exception::NOT_REPLICATED_YET) => Ok(None),
            response => Ok(Some(response?.block)),
        })
    }

    /// Heddle's DataNodes report a replica before they acknowledge it, so the first attempt succeeds.
    /// Stock DataNodes report a moment later.
    fn until_reported<T>(&self, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let deadline = Instant::now() + REPORT_DEADLINE;
        let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(500));
        while Instant::now() < deadline {
            match attempt()? {
                Some(answer) => return Ok(answer),
                None => std::thread::sleep(backoff.next_delay()),
            }
        }
        Err(self.unwritable("no DataNode has reported the last block to the NameNode"))
    }

    fn unwritable(&self, reason: impl ToString) -> HdfsError {
        HdfsError::Unwritable { path: self.path.clone(), reason: reason.to_string() }
    }
}

impl io::Write for FileWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.push(data).map_err(io::Error::other)?;
        Ok(data.len())
    }

    /// Does nothing: bytes become visible and durable block by block, and at close.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
