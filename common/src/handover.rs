//! Passes open files from a daemon to a process on the same node, which then reads them without a copy.
//!
//! The socket lives in the abstract namespace, under a name made from the daemon's TCP address, so it
//! needs no setting and leaves no file behind.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self, UnixListener, UnixStream};
use std::time::Duration;

use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg, sockopt,
};
use nix::unistd::Uid;

use crate::net::Address;
use crate::security::socket_owner;
use crate::writable::invalid_data;

/// The kernel's limit for one message.
pub const MAX_FILES: usize = 253;
const MAX_PAYLOAD: usize = 1 << 20;
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub fn bind(daemon: &Address) -> io::Result<UnixListener> {
    UnixListener::bind_addr(&name(daemon.resolve()?)?)
}

/// Connects to the daemon that listens on the TCP address `daemon`, if it is on this host.
pub fn connect(daemon: &Address) -> io::Result<UnixStream> {
    let tcp = daemon.resolve()?;
    let stream = UnixStream::connect_addr(&name(tcp)?)?;
    // Anyone can take an abstract name, and would then be sent tokens and believed.
    let holder = Uid::from_raw(getsockopt(&stream, sockopt::PeerCredentials)?.uid());
    if !holder.is_root() && socket_owner::of_listener(tcp)? != Some(holder) {
        let problem = format!("user {holder} holds the local socket of {daemon}, but not its port");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    Ok(stream)
}

/// Sends one message, with up to [`MAX_FILES`] open files.
pub fn send(mut stream: &UnixStream, payload: &[u8], files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let frame = [&(payload.len() as u32).to_be_bytes(), payload].concat();
    let descriptors: Vec<RawFd> = files.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&descriptors)];
    let sent = retry_interrupted(|| {
        sendmsg::<()>(stream.as_raw_fd(), &[IoSlice::new(&frame)], &rights, MsgFlags::MSG_NOSIGNAL, None)
    })?;
    stream.write_all(&frame[sent..])
}

/// Receives one message. A closed stream gives `UnexpectedEof`.
pub fn receive(mut stream: &UnixStream) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut control = nix::cmsg_space!([RawFd; MAX_FILES]);
    let mut files = Vec::new();
    let received = retry_interrupted(|| {
        let mut buffers = [IoSliceMut::new(&mut length)];
        let message =
            recvmsg::<()>(stream.as_raw_fd(), &mut buffers, Some(&mut control), MsgFlags::MSG_CMSG_CLOEXEC)?;
        for part in message.cmsgs()? {
            if let ControlMessageOwned::ScmRights(descriptors) = part {
                // SAFETY: the kernel has just made these descriptors for us, and nothing else owns them.
                files.extend(
                    descriptors.into_iter().map(|descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) }),
                );
            }
        }
        Ok(message.bytes)
    })?;
    stream.read_exact(&mut length[received..])?;
    let length = u32::from_be_bytes(length) as usize;
    if length > MAX_PAYLOAD {
        return Err(invalid_data(format!("a message of {length} bytes is over the limit of {MAX_PAYLOAD}")));
    }
    let mut payload = vec![0; length];
    stream.read_exact(&mut payload)?;
    Ok((payload, files))
}

fn name(tcp: SocketAddr) -> io::Result<net::SocketAddr> {
    net::SocketAddr::from_abstract_name(format!("heddle/{tcp}"))
}

fn retry_interrupted<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_file_arrives_with_its_message() {
        let tcp = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = Address::from(tcp.local_addr().unwrap());
        assert_eq!(socket_owner::of_listener(tcp.local_addr().unwrap()).unwrap(), Some(Uid::effective()));
        let listener = bind(&address).unwrap();
        let client = connect(&address).unwrap();
        let (server, _) = listener.accept().unwrap();

        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"block").unwrap();
        send(&server, b"", &[]).unwrap();
        send(&server, b"here", &[file.as_fd()]).unwrap();
        drop(server);

        let (payload, files) = receive(&client).unwrap();
        assert!(payload.is_empty() && files.is_empty());
        let (payload, mut files) = receive(&client).unwrap();
        let mut contents = [0; 5];
        File::from(files.remove(0)).read_exact_at(&mut contents, 0).unwrap();
        assert_eq!((&payload[..], &contents), (&b"here"[..], b"block"));
        assert_eq!(receive(&client).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
