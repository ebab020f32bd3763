//! Reading a replica on this node from its own files, which the DataNode hands over.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;

use heddle_common::handover;
use heddle_common::net::Address;
use prost::Message;

use super::{Replica, copy_overlap};
use crate::checksum::ChunkChecksum;
use crate::proto::{BlockOpResponse, ClientOperationHeader};
use crate::transfer::invalid_data;

/// Small enough that the bytes are still in the processor's cache when they are verified.
const STEP_BYTES: usize = 192 << 10;
const WINDOW_BYTES: usize = 12 << 10;

pub struct LocalReplica {
    files: Files,
    /// Whole chunks around a read that is small or does not start at a chunk.
    window: Vec<u8>,
    window_offset: u64,
}

struct Files {
    data: File,
    meta: File,
    len: u64,
    checksum: ChunkChecksum,
    sums: Vec<u8>,
}

impl LocalReplica {
    pub fn open(node: &Address, header: &ClientOperationHeader) -> io::Result<Self> {
        let socket = handover::connect(node)?;
        handover::send(&socket, &header.encode_to_vec(), &[])?;
        let (response, descriptors) = handover::receive(&socket)?;
        BlockOpResponse::decode(response.as_slice())?.check()?;
        let [data, meta] = <[OwnedFd; 2]>::try_from(descriptors)
            .map_err(|_| invalid_data("the DataNode did not hand over two files"))?
            .map(File::from);
        let checksum = ChunkChecksum::of_meta_file(&meta)?;
        let files =
            Files { data, meta, len: header.base_header.block.num_bytes(), checksum, sums: Vec::new() };
        Ok(Self { files, window: Vec::new(), window_offset: 0 })
    }
}

impl Files {
    /// How many bytes from `offset` make up whole chunks and just cover `wanted`.
    fn chunks_len(&self, offset: u64, wanted: usize) -> usize {
        self.checksum.round_up(wanted as u64).min(self.len - offset) as usize
    }

    fn read_chunks(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.data.read_exact_at(buffer, offset)?;
        self.sums.clear();
        self.checksum.read_sums(&self.meta, offset..offset + buffer.len() as u64, &mut self.sums)?;
        Ok(self.checksum.verify(buffer, &self.sums, offset)?)
    }
}

impl Replica for LocalReplica {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        loop {
            if let Some(len) = copy_overlap(&self.window, self.window_offset, buffer, offset) {
                return Ok(len);
            }
            let start = self.files.checksum.round_down(offset);
            let direct_len = self.files.checksum.round_down(buffer.len().min(STEP_BYTES) as u64) as usize;
            if start == offset && direct_len >= WINDOW_BYTES {
                self.files.read_chunks(&mut buffer[..direct_len], offset)?;
                return Ok(direct_len);
            }
            // Taken out, so that a failed read leaves no unverified bytes behind.
            let mut window = std::mem::take(&mut self.window);
            window.resize(self.files.chunks_len(start, WINDOW_BYTES), 0);
            self.files.read_chunks(&mut window, start)?;
            (self.window, self.window_offset) = (window, start);
        }
    }
}
