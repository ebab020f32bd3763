//! Asks the kernel which user owns a TCP socket on this host. See `sock_diag(7)`.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use nix::unistd::Uid;
use socket2::{Domain, Socket, Type};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const TCP_ESTABLISHED: u8 = 1;
const TCP_LISTEN: u8 = 10;
const NETLINK_HEADER_LENGTH: usize = 16;
const REQUEST_LENGTH: u32 = 72;

/// The fields of `inet_diag_msg` that matter here.
struct Found {
    state: u8,
    own: SocketAddr,
    other: SocketAddr,
    uid: Uid,
    inode: u32,
}

/// The owner of the socket at `own` that is connected to `other`.
pub(crate) fn of_connection(own: SocketAddr, other: SocketAddr) -> io::Result<Option<Uid>> {
    let (own, other) = (canonical(own), canonical(other));
    // A closed socket reports uid 0 and no inode, and a lookup that misses falls back to a listener.
    let is_exact = |found: &Found| {
        found.state == TCP_ESTABLISHED && found.inode != 0 && found.own == own && found.other == other
    };
    Ok(find(own, other)?.filter(is_exact).map(|found| found.uid))
}

/// The owner of the socket that would accept a connection to `address`.
pub(crate) fn of_listener(address: SocketAddr) -> io::Result<Option<Uid>> {
    let found = find(canonical(address), (Ipv4Addr::UNSPECIFIED, 0).into())?;
    Ok(found.filter(|found| found.state == TCP_LISTEN).map(|found| found.uid))
}

fn find(own: SocketAddr, other: SocketAddr) -> io::Result<Option<Found>> {
    let mut socket =
        Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(libc::NETLINK_SOCK_DIAG.into()))?;
    socket.send(&request(own, other))?;
    let mut reply = [0; 1024];
    let length = socket.read(&mut reply)?;
    let word = |at: usize| u32::from_ne_bytes([reply[at], reply[at + 1], reply[at + 2], reply[at + 3]]);
    if u16::from_ne_bytes([reply[4], reply[5]]) != SOCK_DIAG_BY_FAMILY {
        return match (word(NETLINK_HEADER_LENGTH) as i32).wrapping_neg() {
            libc::ENOENT => Ok(None),
            code => Err(io::Error::from_raw_os_error(code)),
        };
    }
    let Some(message) = reply[NETLINK_HEADER_LENGTH..length].first_chunk::<72>() else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let end = |port_at: usize, ip_at: usize| {
        let octets: [u8; 16] = std::array::from_fn(|index| message[ip_at + index]);
        let ip = match i32::from(message[0]) {
            libc::AF_INET => IpAddr::from([octets[0], octets[1], octets[2], octets[3]]),
            _ => IpAddr::from(octets),
        };
        canonical((ip, u16::from_be_bytes([message[port_at], message[port_at + 1]])).into())
    };
    Ok(Some(Found {
        state: message[1],
        own: end(4, 8),
        other: end(6, 24),
        uid: Uid::from_raw(word(NETLINK_HEADER_LENGTH + 64)),
        inode: word(NETLINK_HEADER_LENGTH + 68),
    }))
}

/// An `nlmsghdr` and an `inet_diag_req_v2` for exactly one socket.
fn request(own: SocketAddr, other: SocketAddr) -> Vec<u8> {
    let family = if own.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let padded = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let (sequence_and_sender, any_state, any_interface, no_cookie) = ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    [
        &REQUEST_LENGTH.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &sequence_and_sender,
        &[family as u8, libc::IPPROTO_TCP as u8, 0, 0],
        &any_state,
        &own.port().to_be_bytes(),
        &other.port().to_be_bytes(),
        &padded(own),
        &padded(other),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}

/// Java reaches IPv4 addresses through IPv6 sockets.
fn canonical(address: SocketAddr) -> SocketAddr {
    (address.ip().to_canonical(), address.port()).into()
}
