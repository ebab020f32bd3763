//! Serving replicas: as packets over TCP, or as open files to a reader on this node.

use std::fs::File;
use std::io::{self, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use heddle_common::handover;
use heddle_hdfs_client::block_token::Access;
use heddle_hdfs_client::checksum::ChunkChecksum;
use heddle_hdfs_client::proto::{
    BaseHeader, BlockOpResponse, ClientOperationHeader, ClientReadStatus, OpReadBlock, PacketHeader,
    ReadOpChecksumInfo, Status,
};
use heddle_hdfs_client::transfer::{self, Connection, invalid_data};
use nix::errno::Errno;
use prost::Message;

use crate::pool::Node;
use crate::store::ReplicaFiles;

const PACKET_BYTES: u64 = 192 << 10;

type Refusal = Box<BlockOpResponse>;

fn refusal(error: impl ToString) -> Refusal {
    BlockOpResponse::failure(Status::Error, error).into()
}

fn open(node: &Node, header: &BaseHeader) -> Result<ReplicaFiles, Refusal> {
    node.authorize(header, Access::Read)?.store.read(&header.block).map_err(refusal)
}

/// Answers a request for a replica's two files. They are open for reading only.
pub fn hand_over(node: &Node, socket: &UnixStream) -> io::Result<()> {
    socket.set_read_timeout(Some(node.socket_timeout).filter(|timeout| !timeout.is_zero()))?;
    let request = ClientOperationHeader::decode(handover::receive(socket)?.0.as_slice())?;
    match open(node, &request.base_header) {
        Ok(ReplicaFiles { data, meta, .. }) => {
            handover::send(socket, &BlockOpResponse::success().encode_to_vec(), &[data.as_fd(), meta.as_fd()])
        }
        Err(refusal) => handover::send(socket, &refusal.encode_to_vec(), &[]),
    }
}

/// Answers a read. The reader checks the checksums, so the data never enters this process.
pub fn send_block(node: &Node, connection: &mut Connection, request: &OpReadBlock) -> io::Result<()> {
    let mut socket = connection.get_ref();
    let (files, checksum, range) = match plan(node, request) {
        Ok(plan) => plan,
        Err(refusal) => return transfer::send(socket, &*refusal),
    };
    let info = ReadOpChecksumInfo { checksum: checksum.to_proto(), chunk_offset: range.start };
    transfer::send(
        socket,
        &BlockOpResponse { read_op_checksum_info: Some(info), ..BlockOpResponse::success() },
    )?;

    let (packet_bytes, mut seqno) = (checksum.round_up(PACKET_BYTES), 0);
    for start in range.clone().step_by(packet_bytes as usize) {
        let packet = start..range.end.min(start + packet_bytes);
        let len = (packet.end - start) as usize;
        let mut frame = PacketHeader::new(start, seqno, len).frame(checksum.sums_len(len));
        checksum.read_sums(&files.meta, packet.clone(), &mut frame)?;
        socket.write_all(&frame)?;
        send_file_range(socket, &files.data, packet)?;
        seqno += 1;
    }
    socket.write_all(&PacketHeader::last(range.end, seqno).frame(0))?;
    transfer::receive::<ClientReadStatus>(connection).map(drop)
}

/// Opens the replica and widens the requested range to whole chunks.
fn plan(node: &Node, request: &OpReadBlock) -> Result<(ReplicaFiles, ChunkChecksum, Range<u64>), Refusal> {
    let files = open(node, &request.header.base_header)?;
    let end = request.offset.checked_add(request.len).filter(|end| *end <= files.length);
    let end = end.ok_or_else(|| refusal(format!("its replica has only {} bytes", files.length)))?;
    let checksum = match request.send_checksums() {
        true => ChunkChecksum::of_meta_file(&files.meta).map_err(refusal)?,
        false => ChunkChecksum::NONE,
    };
    let range = checksum.round_down(request.offset)..checksum.round_up(end).min(files.length);
    Ok((files, checksum, range))
}

fn send_file_range(socket: &TcpStream, file: &File, range: Range<u64>) -> io::Result<()> {
    let (mut offset, end) = (range.start as i64, range.end as i64);
    while offset < end {
        let remaining = (end - offset) as usize;
        match nix::sys::sendfile::sendfile(socket, file, Some(&mut offset), remaining) {
            Ok(0) => return Err(invalid_data("the block file has been cut short")),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
