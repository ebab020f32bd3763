//! Sending one block down a chain of DataNodes.

use std::io;
use std::sync::Arc;

use heddle_common::net::Address;

use super::keep_alive::Outlet;
use crate::Client;
use crate::checksum::ChunkChecksum;
use crate::proto::op_write_block::BlockConstructionStage;
use crate::proto::{
    DatanodeInfo, ExtendedBlock, LocatedBlock, OpWriteBlock, PacketHeader, PipelineAck, Status,
};
use crate::transfer::{self, Connection, HEARTBEAT_SEQNO, OP_WRITE_BLOCK, invalid_data};

/// So few acks always fit in the socket's buffer, so no thread is needed to drain them.
const MAX_UNACKED_PACKETS: i64 = 64;

pub struct Pipeline {
    block: ExtendedBlock,
    nodes: Vec<Address>,
    outlet: Arc<Outlet>,
    acks: Connection,
    sent_bytes: u64,
    sent_packets: i64,
    acked_packets: i64,
}

pub struct SetupFailure {
    /// The position in the pipeline of the node to blame.
    pub node: usize,
    pub error: io::Error,
}

impl Pipeline {
    pub fn open(client: &Client, block: &LocatedBlock, outlet: Arc<Outlet>) -> Result<Self, SetupFailure> {
        let nodes: Vec<Address> = block.locs.iter().map(DatanodeInfo::transfer_address).collect();
        let Some(first) = nodes.first() else {
            return Err(SetupFailure { node: 0, error: invalid_data("the NameNode chose no DataNode") });
        };
        let blame = |node: usize, error| SetupFailure { node, error: failure_of(&nodes[node], error) };
        let timeout = transfer::pipeline_timeout(client.socket_timeout, nodes.len() - 1);
        let request = write_request(client, block);
        let (acks, response) = transfer::request(&client.dialer, first, timeout, OP_WRITE_BLOCK, &request)
            .map_err(|error| blame(0, error))?;
        let bad_node = nodes.iter().position(|node| node.to_string() == response.first_bad_link());
        response.check().map_err(|error| blame(bad_node.unwrap_or(0), error))?;
        outlet.attach(acks.get_ref().try_clone().map_err(|error| blame(0, error))?);
        Ok(Self {
            block: block.b.clone(),
            nodes,
            outlet,
            acks,
            sent_bytes: 0,
            sent_packets: 0,
            acked_packets: 0,
        })
    }

    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes
    }

    /// Sends one packet. All but a block's last must hold whole chunks.
    pub fn send(&mut self, data: &[u8]) -> io::Result<()> {
        let header = PacketHeader::new(self.sent_bytes, self.sent_packets, data.len());
        self.send_packet(header, data)?;
        self.await_acks(self.sent_packets - MAX_UNACKED_PACKETS)
    }

    /// Ends the block and waits until every node has it on disk.
    pub fn finish(mut self) -> io::Result<ExtendedBlock> {
        let last = PacketHeader::last(self.sent_bytes, self.sent_packets);
        self.send_packet(PacketHeader { sync_block: Some(true), ..last }, &[])?;
        self.await_acks(self.sent_packets)?;
        Ok(ExtendedBlock { num_bytes: Some(self.sent_bytes), ..self.block.clone() })
    }

    fn send_packet(&mut self, header: PacketHeader, data: &[u8]) -> io::Result<()> {
        let mut frame = header.frame(ChunkChecksum::DEFAULT.sums_len(data.len()));
        ChunkChecksum::DEFAULT.compute(data, &mut frame);
        self.sent_bytes += data.len() as u64;
        self.sent_packets += 1;
        self.outlet.send(&frame, data, header.last_packet_in_block).map_err(|error| {
            // A node that hangs up first says why in an ack.
            let has_hung_up = error.kind() != io::ErrorKind::WouldBlock;
            let reason = has_hung_up.then(|| self.await_acks(self.sent_packets).err()).flatten();
            reason.unwrap_or_else(|| failure_of(&self.nodes[0], "it has stopped taking data"))
        })
    }

    fn await_acks(&mut self, packets: i64) -> io::Result<()> {
        while self.acked_packets < packets {
            let ack: PipelineAck =
                transfer::receive(&mut self.acks).map_err(|error| failure_of(&self.nodes[0], error))?;
            let succeeded =
                ack.reply.iter().take_while(|status| **status == i32::from(Status::Success)).count();
            if let Some(node) = self.nodes.get(succeeded) {
                return Err(failure_of(node, ack.message.as_deref().unwrap_or("it reported an error")));
            }
            match ack.seqno {
                HEARTBEAT_SEQNO => {}
                seqno if seqno == self.acked_packets => self.acked_packets += 1,
                _ => return Err(failure_of(&self.nodes[0], "it acknowledged packets out of order")),
            }
        }
        Ok(())
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.outlet.detach();
    }
}

fn failure_of(node: &Address, reason: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("DataNode {node}: {reason}"))
}

fn write_request(client: &Client, block: &LocatedBlock) -> OpWriteBlock {
    OpWriteBlock {
        header: block.operation_header(&client.name),
        targets: block.locs.iter().skip(1).cloned().collect(),
        stage: BlockConstructionStage::PipelineSetupCreate.into(),
        pipeline_size: block.locs.len() as u32,
        min_bytes_rcvd: 0,
        max_bytes_rcvd: 0,
        latest_generation_stamp: 0,
        requested_checksum: ChunkChecksum::DEFAULT.to_proto(),
        storage_type: block.storage_types.first().copied(),
        target_storage_types: block.storage_types.iter().skip(1).copied().collect(),
        storage_id: block.storage_ids.first().cloned(),
        target_storage_ids: block.storage_ids.iter().skip(1).cloned().collect(),
    }
}
