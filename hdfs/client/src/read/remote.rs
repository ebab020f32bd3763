//! Reading a replica as a stream of packets from its DataNode.

use std::io;

use heddle_common::net::Address;

use super::{Replica, copy_overlap};
use crate::Client;
use crate::checksum::ChunkChecksum;
use crate::proto::{ClientOperationHeader, ClientReadStatus, OpReadBlock, Status};
use crate::transfer::{self, Connection, OP_READ_BLOCK, Packet, invalid_data};

/// Reading through a gap up to this size is cheaper than a new request.
const MAX_SKIP_BYTES: u64 = 256 << 10;

pub struct RemoteReplica {
    client: Client,
    node: Address,
    header: ClientOperationHeader,
    stream: Option<Stream>,
}

/// The rest of the block, from some offset on.
struct Stream {
    connection: Connection,
    checksum: ChunkChecksum,
    packet: Packet,
    next_offset: u64,
    end: u64,
}

impl RemoteReplica {
    pub fn new(client: Client, node: Address, header: ClientOperationHeader) -> Self {
        Self { client, node, header, stream: None }
    }

    fn request(&self, offset: u64) -> io::Result<Stream> {
        let end = self.header.base_header.block.num_bytes();
        let request =
            OpReadBlock { header: self.header.clone(), offset, len: end - offset, send_checksums: None };
        let Client { dialer, socket_timeout, .. } = &self.client;
        let (connection, response) =
            transfer::request(dialer, &self.node, *socket_timeout, OP_READ_BLOCK, &request)?;
        response.check()?;
        let info = response.read_op_checksum_info.filter(|info| info.chunk_offset <= offset);
        let info = info.ok_or_else(|| invalid_data("the reply does not say where the data starts"))?;
        let checksum = ChunkChecksum::from_proto(&info.checksum)?;
        Ok(Stream { connection, checksum, packet: Packet::default(), next_offset: info.chunk_offset, end })
    }
}

impl Stream {
    fn reaches(&self, offset: u64) -> bool {
        (self.packet.offset()..self.next_offset + MAX_SKIP_BYTES).contains(&offset)
    }

    fn advance(&mut self) -> io::Result<()> {
        self.packet.receive(&mut self.connection)?;
        if self.packet.offset() != self.next_offset || self.packet.data().is_empty() {
            return Err(invalid_data(format!("the replica has no data at byte {}", self.next_offset)));
        }
        self.checksum.verify(self.packet.data(), self.packet.sums(), self.next_offset)?;
        self.next_offset += self.packet.data().len() as u64;
        if self.next_offset >= self.end {
            // A courtesy that keeps the DataNode's log quiet; we have all the data already.
            let _ = self.finish();
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Packet::default().receive(&mut self.connection)?;
        transfer::send(self.connection.get_ref(), &ClientReadStatus { status: Status::ChecksumOk.into() })
    }
}

impl Replica for RemoteReplica {
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        // Taken out, so that a stream that fails is never read again.
        let mut stream = match self.stream.take() {
            Some(stream) if stream.reaches(offset) => stream,
            _ => self.request(offset)?,
        };
        loop {
            if let Some(len) = copy_overlap(stream.packet.data(), stream.packet.offset(), buffer, offset) {
                self.stream = Some(stream);
                return Ok(len);
            }
            stream.advance()?;
        }
    }
}
