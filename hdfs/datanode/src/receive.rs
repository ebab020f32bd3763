//! One node's part in a write pipeline: pass each packet on, store it, and acknowledge it upstream
//! once the nodes downstream have too.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc;

use heddle_hdfs_client::block_token::Access;
use heddle_hdfs_client::checksum::{ChecksumMismatch, ChunkChecksum};
use heddle_hdfs_client::proto::op_write_block::BlockConstructionStage;
use heddle_hdfs_client::proto::{BlockOpResponse, OpWriteBlock, PipelineAck, Status};
use heddle_hdfs_client::transfer::{self, Connection, OP_WRITE_BLOCK, Packet};

use crate::pool::{Node, Pool};
use crate::store::NewReplica;

/// Far more than any writer leaves unacknowledged.
const MAX_PENDING_ACKS: usize = 1024;

/// What became of a packet on this node.
struct Outcome {
    seqno: i64,
    stored: io::Result<()>,
}

struct Receiver<'a> {
    pool: &'a Pool,
    replica: NewReplica<'a>,
}

pub fn receive_block(node: &Node, mut upstream: Connection, request: &OpWriteBlock) -> io::Result<()> {
    let acks = &upstream.get_ref().try_clone()?;
    let (mut receiver, downstream) = match set_up(node, request) {
        Ok(pipeline) => pipeline,
        Err(refusal) => return transfer::send(acks, &*refusal),
    };
    transfer::send(acks, &BlockOpResponse::success())?;
    let Some(mut downstream) = downstream else {
        return receiver.receive(&mut upstream, None, |outcome| acknowledge(acks, outcome, None));
    };

    // Waiting for downstream on a thread of its own keeps packets flowing meanwhile.
    let mirror = &downstream.get_ref().try_clone()?;
    let (outcomes, pending) = mpsc::sync_channel(MAX_PENDING_ACKS);
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("pipeline-acks".into()).spawn_scoped(scope, move || {
            if pending
                .iter()
                .try_for_each(|outcome| acknowledge(acks, outcome, Some(&mut downstream)))
                .is_err()
            {
                // Wakes the receiving thread, whichever socket it is waiting for.
                let _ = (acks.shutdown(Shutdown::Both), mirror.shutdown(Shutdown::Both));
            }
        })?;
        receiver.receive(&mut upstream, Some(mirror), move |outcome| {
            outcomes.send(outcome).map_err(|_| io::Error::other("the pipeline has broken"))
        })
    })
}

fn set_up<'a>(
    node: &'a Node,
    request: &OpWriteBlock,
) -> Result<(Receiver<'a>, Option<Connection>), Box<BlockOpResponse>> {
    let header = &request.header.base_header;
    let pool = node.authorize(header, Access::Write)?;
    if request.stage() != BlockConstructionStage::PipelineSetupCreate {
        let problem = "Heddle cannot append to a block or resume a broken pipeline";
        return Err(BlockOpResponse::failure(Status::ErrorUnsupported, problem).into());
    }
    let replica = ChunkChecksum::from_proto(&request.requested_checksum)
        .and_then(|checksum| pool.store.create(&header.block, checksum))
        .map_err(|error| BlockOpResponse::failure(status_of(&error), error))?;
    Ok((Receiver { pool, replica }, connect_downstream(node, request)?))
}

fn connect_downstream(
    node: &Node,
    request: &OpWriteBlock,
) -> Result<Option<Connection>, Box<BlockOpResponse>> {
    let Some((next, targets)) = request.targets.split_first() else { return Ok(None) };
    let (address, timeout) =
        (next.transfer_address(), transfer::pipeline_timeout(node.socket_timeout, targets.len()));
    let onward = OpWriteBlock { targets: targets.to_vec(), ..request.clone() };
    let mut refusal = match transfer::request(&node.dialer, &address, timeout, OP_WRITE_BLOCK, &onward) {
        Ok((connection, response)) if response.check().is_ok() => return Ok(Some(connection)),
        Ok((_, refusal)) => refusal,
        Err(error) => BlockOpResponse::failure(Status::Error, error),
    };
    refusal.first_bad_link.get_or_insert_with(|| address.to_string());
    Err(refusal.into())
}

impl Receiver<'_> {
    /// Takes packets until the block ends or something fails.
    fn receive(
        &mut self,
        upstream: &mut Connection,
        mirror: Option<&TcpStream>,
        mut acknowledge: impl FnMut(Outcome) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut packet = Packet::default();
        while !packet.header.last_packet_in_block {
            packet.receive(upstream)?;
            let forwarded = mirror.map_or(Ok(()), |mut mirror| mirror.write_all(packet.as_bytes()));
            let stored = self.store(&packet);
            let failure = stored.as_ref().err().map(|error| io::Error::other(error.to_string()));
            // If forwarding failed, the missing ack from downstream tells the writer which node to blame.
            acknowledge(Outcome { seqno: packet.header.seqno, stored })?;
            failure.map_or(forwarded, Err)?;
        }
        Ok(())
    }

    fn store(&mut self, packet: &Packet) -> io::Result<()> {
        if !packet.data().is_empty() {
            self.replica.write(packet.offset(), packet.data(), packet.sums())?;
        }
        if packet.header.last_packet_in_block {
            self.pool.report(self.replica.finalize()?);
        } else if packet.header.sync_block() {
            // Saying yes would be a lie: an unfinished replica does not outlive a restart.
            return Err(io::Error::other("Heddle cannot sync a block before it ends"));
        }
        Ok(())
    }
}

/// Sends upstream this node's status followed by those from downstream. Fails if any is not a success.
fn acknowledge(
    upstream: &TcpStream,
    outcome: Outcome,
    downstream: Option<&mut Connection>,
) -> io::Result<()> {
    let Outcome { seqno, stored } = outcome;
    let failure = |error: io::Error| PipelineAck {
        seqno,
        reply: vec![status_of(&error).into()],
        message: Some(error.to_string()),
    };
    let ack = stored.map_or_else(failure, |()| {
        let alone = || Ok(PipelineAck { seqno, ..PipelineAck::default() });
        let mut ack = downstream.map_or_else(alone, transfer::receive).unwrap_or_else(failure);
        ack.reply.insert(0, Status::Success.into());
        ack
    });
    transfer::send(upstream, &ack)?;
    match ack.reply().all(|status| status == Status::Success) {
        true => Ok(()),
        false => Err(io::Error::other(ack.message().to_owned())),
    }
}

fn status_of(error: &io::Error) -> Status {
    match error.kind() {
        io::ErrorKind::AlreadyExists => Status::ErrorExists,
        _ if ChecksumMismatch::caused(error) => Status::ErrorChecksum,
        _ => Status::Error,
    }
}
