//! A thread for each connection, bounded in number and all ended when the daemon stops.

use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use socket2::Socket;

pub struct Workers {
    limit: usize,
    /// A second handle on each worker's socket, with which to interrupt it.
    sockets: Mutex<HashMap<RawFd, Socket>>,
    one_ended: Condvar,
}

/// A worker's place among the others. Dropping it, as a panic does too, frees the place.
struct Place {
    workers: Arc<Workers>,
    key: RawFd,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.workers.sockets.lock().remove(&self.key);
        self.workers.one_ended.notify_all();
    }
}

impl Workers {
    pub fn new(limit: usize) -> Self {
        Self { limit, sockets: Mutex::default(), one_ended: Condvar::new() }
    }

    pub fn spawn<S: AsFd + Send + 'static>(
        self: &Arc<Self>,
        socket: S,
        serve: impl FnOnce(S) + Send + 'static,
    ) -> io::Result<()> {
        let handle = Socket::from(socket.as_fd().try_clone_to_owned()?);
        handle.set_nonblocking(false)?;
        let key = handle.as_raw_fd();
        {
            let mut sockets = self.sockets.lock();
            if sockets.len() >= self.limit {
                let limit = self.limit;
                return Err(io::Error::other(format!(
                    "{limit} transfers are running (dfs.datanode.max.transfer.threads)"
                )));
            }
            sockets.insert(key, handle);
        }
        let place = Place { workers: self.clone(), key };
        let work = move || {
            serve(socket);
            drop(place);
        };
        std::thread::Builder::new().name("transfer".into()).spawn(work).map(drop)
    }

    pub fn interrupt(&self) {
        for socket in self.sockets.lock().values() {
            // It fails only if the connection has ended already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    pub fn wait_until_idle(&self) {
        self.one_ended.wait_while(&mut self.sockets.lock(), |sockets| !sockets.is_empty());
    }
}
