//! Keeps open files open while their writers are idle: renews the lease and pings each pipeline.

use std::io::{self, IoSlice, Write};
use std::net::TcpStream;
use std::sync::{Arc, Weak};
use std::time::Duration;

use heddle_common::ipc;
use parking_lot::Mutex;

use crate::proto::{PacketHeader, RenewLeaseRequest};
use crate::protocol;
use crate::transfer::HEARTBEAT_SEQNO;

/// Well within the minute after which Hadoop gives up on a lease or a pipeline.
const INTERVAL: Duration = Duration::from_secs(15);

/// The sending side of a file's current pipeline, shared by its writer and the keep-alive thread.
#[derive(Default)]
pub struct Outlet(Mutex<Option<TcpStream>>);

impl Outlet {
    pub fn attach(&self, socket: TcpStream) {
        *self.0.lock() = Some(socket);
    }

    pub fn detach(&self) {
        *self.0.lock() = None;
    }

    /// Sends one packet straight from the caller's memory. No ping may follow a block's last packet.
    pub fn send(&self, frame: &[u8], data: &[u8], is_last: bool) -> io::Result<()> {
        let mut slot = self.0.lock();
        let socket = slot.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        let mut parts = &mut [IoSlice::new(frame), IoSlice::new(data)][..];
        while !parts.is_empty() {
            match socket.write_vectored(parts) {
                Ok(written) => IoSlice::advance_slices(&mut parts, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        slot.take_if(|_| is_last);
        Ok(())
    }

    fn ping(&self) {
        // A held lock means the writer is sending. A failure here meets the writer at its next packet.
        if let Some(Some(socket)) = self.0.try_lock().as_deref_mut() {
            let _ = socket.write_all(&PacketHeader::new(0, HEARTBEAT_SEQNO, 0).frame(0));
        }
    }
}

/// One for each client. Its thread runs only while the client has had files open recently.
pub struct KeepAlive {
    namenode: ipc::Client,
    renewal: RenewLeaseRequest,
    /// `None` while there is no thread.
    open_files: Mutex<Option<Vec<Weak<Outlet>>>>,
}

impl KeepAlive {
    pub fn new(namenode: ipc::Client, client_name: String) -> Self {
        Self { namenode, renewal: RenewLeaseRequest { client_name }, open_files: Mutex::new(None) }
    }

    /// Keeps a file alive for as long as the returned outlet lives.
    pub fn watch_new_file(self: &Arc<Self>) -> io::Result<Arc<Outlet>> {
        let outlet = Arc::new(Outlet::default());
        let mut open_files = self.open_files.lock();
        if open_files.is_none() {
            let this = self.clone();
            std::thread::Builder::new().name("hdfs-keep-alive".into()).spawn(move || this.run())?;
        }
        open_files.get_or_insert_default().push(Arc::downgrade(&outlet));
        Ok(outlet)
    }

    fn run(&self) {
        loop {
            std::thread::sleep(INTERVAL);
            let mut open_files = self.open_files.lock();
            let outlets: Vec<Arc<Outlet>> = open_files.iter().flatten().filter_map(Weak::upgrade).collect();
            if outlets.is_empty() {
                *open_files = None;
                return;
            }
            *open_files = Some(outlets.iter().map(Arc::downgrade).collect());
            drop(open_files);
            outlets.iter().for_each(|outlet| outlet.ping());
            // A lease outlasts many missed renewals, and a writer that loses it is told at its next call.
            let _ = self.namenode.call(&protocol::RENEW_LEASE, &self.renewal);
        }
    }
}
