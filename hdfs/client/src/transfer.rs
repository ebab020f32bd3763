//! Framing of the block transfer protocol: requests, replies and data packets.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use heddle_common::net::{Address, Dialer};
use prost::Message;

use crate::proto::{BlockOpResponse, PacketHeader, Status};

pub const OP_WRITE_BLOCK: u8 = 80;
pub const OP_READ_BLOCK: u8 = 81;
/// The sequence number of a packet that only keeps an idle pipeline open.
pub const HEARTBEAT_SEQNO: i64 = -1;

const VERSION: u16 = 28;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_PACKET_BYTES: usize = 16 << 20;
/// A packet starts with a 4-byte payload length, which counts itself, and a 2-byte header length.
const LENGTHS_BYTES: usize = 6;

/// Buffered for the small messages; packet bodies are larger than the buffer and bypass it.
pub type Connection = BufReader<TcpStream>;

pub fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

pub fn buffered(socket: TcpStream, timeout: Duration) -> io::Result<Connection> {
    // Hadoop's timeouts use zero for "never".
    let timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
    socket.set_read_timeout(timeout)?;
    socket.set_write_timeout(timeout)?;
    Ok(BufReader::new(socket))
}

/// The timeout for a node with `nodes_after` more behind it. It grows towards the writer, so that the
/// neighbour of a silent node gives up first and names it.
pub fn pipeline_timeout(timeout: Duration, nodes_after: usize) -> Duration {
    timeout + timeout / 12 * nodes_after as u32
}

/// Opens a connection to a DataNode, sends one request and reads the reply.
pub fn request(
    dialer: &Dialer,
    address: &Address,
    timeout: Duration,
    op: u8,
    message: &impl Message,
) -> io::Result<(Connection, BlockOpResponse)> {
    let mut connection = buffered(dialer.connect(address)?, timeout)?;
    let frame = [&VERSION.to_be_bytes()[..], &[op], &message.encode_length_delimited_to_vec()].concat();
    connection.get_mut().write_all(&frame)?;
    let response = receive(&mut connection)?;
    Ok((connection, response))
}

/// Reads what precedes a request's message, and returns its operation.
pub fn receive_op(input: &mut impl Read) -> io::Result<u8> {
    let mut start = [0; 3];
    input.read_exact(&mut start)?;
    match u16::from_be_bytes([start[0], start[1]]) {
        VERSION => Ok(start[2]),
        other => Err(invalid_data(format!("block transfer version {other} is not {VERSION}"))),
    }
}

pub fn send(mut output: impl Write, message: &impl Message) -> io::Result<()> {
    output.write_all(&message.encode_length_delimited_to_vec())
}

pub fn receive<M: Message + Default>(input: &mut impl Read) -> io::Result<M> {
    let mut len = 0;
    for shift in [0, 7, 14] {
        let mut byte = [0];
        read_exact(input, &mut byte)?;
        len |= usize::from(byte[0] & 0x7f) << shift;
        if byte[0] < 0x80 && len <= MAX_MESSAGE_BYTES {
            let mut body = vec![0; len];
            read_exact(input, &mut body)?;
            return Ok(M::decode(body.as_slice())?);
        }
    }
    Err(invalid_data("a block transfer message is longer than 1 MiB"))
}

/// `Read::read_exact`, with words that make sense to a user for the two ways a peer goes away.
fn read_exact(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<()> {
    input.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::new(error.kind(), "the connection was closed"),
        io::ErrorKind::WouldBlock => io::Error::new(io::ErrorKind::TimedOut, "no answer in time"),
        _ => error,
    })
}

impl BlockOpResponse {
    pub fn success() -> Self {
        Self { status: Status::Success.into(), ..Self::default() }
    }

    pub fn failure(status: Status, message: impl ToString) -> Self {
        Self { status: status.into(), message: Some(message.to_string()), ..Self::default() }
    }

    pub fn check(&self) -> io::Result<()> {
        match Status::try_from(self.status) {
            Ok(Status::Success) => Ok(()),
            _ if !self.message().is_empty() => Err(io::Error::other(self.message().to_owned())),
            Ok(status) => Err(io::Error::other(status.as_str_name())),
            Err(_) => Err(io::Error::other(format!("status {}", self.status))),
        }
    }
}

impl PacketHeader {
    pub fn new(offset: u64, seqno: i64, data_len: usize) -> Self {
        Self { offset_in_block: offset as i64, seqno, data_len: data_len as i32, ..Self::default() }
    }

    /// The empty packet that ends a block.
    pub fn last(offset: u64, seqno: i64) -> Self {
        Self { last_packet_in_block: true, ..Self::new(offset, seqno, 0) }
    }

    /// The start of the packet. `sums_len` bytes of checksums must follow it, and then the data.
    pub fn frame(&self, sums_len: usize) -> Vec<u8> {
        let mut frame = Vec::with_capacity(LENGTHS_BYTES + self.encoded_len() + sums_len);
        frame.extend((4 + sums_len as u32 + self.data_len as u32).to_be_bytes());
        frame.extend((self.encoded_len() as u16).to_be_bytes());
        frame.extend(self.encode_to_vec());
        frame
    }
}

/// A received packet. Its buffer is reused by the next one.
#[derive(Default)]
pub struct Packet {
    pub header: PacketHeader,
    buffer: Vec<u8>,
    sums_start: usize,
    data_start: usize,
    end: usize,
}

impl Packet {
    pub fn receive(&mut self, input: &mut impl Read) -> io::Result<()> {
        let mut lengths = [0; LENGTHS_BYTES];
        read_exact(input, &mut lengths)?;
        let [payload_len @ .., h0, h1] = lengths;
        let payload_len = u32::from_be_bytes(payload_len) as usize;
        if !(4..=MAX_PACKET_BYTES).contains(&payload_len) {
            return Err(invalid_data(format!("a packet of {payload_len} bytes is not within 4 B to 16 MiB")));
        }
        let sums_start = LENGTHS_BYTES + usize::from(u16::from_be_bytes([h0, h1]));
        let end = sums_start + payload_len - 4;
        if self.buffer.len() < end {
            self.buffer = vec![0; end];
        }
        self.buffer[..LENGTHS_BYTES].copy_from_slice(&lengths);
        read_exact(input, &mut self.buffer[LENGTHS_BYTES..end])?;

        let header = PacketHeader::decode(&self.buffer[LENGTHS_BYTES..sums_start])?;
        let data_len = usize::try_from(header.data_len).ok().filter(|len| *len <= end - sums_start);
        let Some(data_len) = data_len.filter(|_| header.offset_in_block >= 0) else {
            return Err(invalid_data("a packet's header contradicts its length"));
        };
        (self.header, self.sums_start, self.data_start, self.end) = (header, sums_start, end - data_len, end);
        Ok(())
    }

    pub fn offset(&self) -> u64 {
        self.header.offset_in_block as u64
    }

    pub fn sums(&self) -> &[u8] {
        &self.buffer[self.sums_start..self.data_start]
    }

    pub fn data(&self) -> &[u8] {
        &self.buffer[self.data_start..self.end]
    }

    /// The packet as it arrived, for passing down a pipeline.
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[..self.end]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        [PacketHeader::new(512, 3, 5).frame(4).as_slice(), b"SUMS", b"hello"].concat()
    }

    #[test]
    fn a_packet_has_hadoops_layout() {
        let bytes = sample();
        assert_eq!(bytes[..6], [0, 0, 0, 13, 0, 25]);
        let mut packet = Packet::default();
        packet.receive(&mut bytes.as_slice()).unwrap();
        assert_eq!((packet.offset(), packet.sums(), packet.data()), (512, &b"SUMS"[..], &b"hello"[..]));
        assert_eq!(packet.as_bytes(), bytes);
    }

    #[test]
    fn damaged_packets_are_errors_or_stay_within_their_bytes() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut packet = Packet::default();
        for _ in 0..2000 {
            let mut bytes = sample();
            let position = rng.usize(..bytes.len());
            bytes[position] = rng.u8(..);
            if packet.receive(&mut bytes.as_slice()).is_ok() {
                assert!(packet.sums().len() + packet.data().len() < bytes.len());
            }
        }
    }
}
