//! What transfers share: the node's settings and, once a NameNode has been reached, its block pool.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use heddle_common::net::Dialer;
use heddle_common::security::SecretKey;
use heddle_common::{clock, describe, ipc};
use heddle_hdfs_client::block_token::{self, Access};
use heddle_hdfs_client::internal::{Replica, ReplicaReceivedRequest, Sender};
use heddle_hdfs_client::proto::{BaseHeader, BlockOpResponse, Status};
use heddle_hdfs_client::protocol::datanode::REPLICA_RECEIVED;
use parking_lot::RwLock;

use crate::store::Store;

/// Well short of the time for which a writer waits for its ack.
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Node {
    pub dialer: Dialer,
    pub socket_timeout: Duration,
    pub pool: OnceLock<Pool>,
}

pub struct Pool {
    pub sender: Sender,
    pub store: Store,
    pub token_key: SecretKey,
    pub namenode: ipc::Client,
    /// Held exclusively while a full report is taken and sent, lest it erase news of a later replica.
    pub reporting: RwLock<()>,
    pub needs_full_report: AtomicBool,
}

impl Node {
    /// The pool of the block that a request names, if its token grants `access`.
    pub fn authorize(&self, request: &BaseHeader, access: Access) -> Result<&Pool, Box<BlockOpResponse>> {
        let not_ready = || BlockOpResponse::failure(Status::Error, "it has not reached its NameNode yet");
        let pool = self.pool.get().ok_or_else(not_ready)?;
        block_token::check(&pool.token_key, request, access, clock::now_ms())
            .map_err(|error| BlockOpResponse::failure(Status::ErrorAccessToken, error))?;
        Ok(pool)
    }
}

impl Pool {
    /// Tells the NameNode of a new replica before its writer is told, so that closing never has to wait.
    pub fn report(&self, replica: Replica) {
        let _shared = self.reporting.read();
        let request = ReplicaReceivedRequest { sender: self.sender.clone(), replica };
        if let Err(error) = self.namenode.call_with_timeout(&REPLICA_RECEIVED, &request, REPORT_TIMEOUT) {
            tracing::warn!(error = describe(&error), "cannot report a new replica yet");
            self.needs_full_report.store(true, Ordering::Relaxed);
        }
    }
}
