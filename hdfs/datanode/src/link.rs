//! The DataNode's side of its life with the NameNode: shake hands, register, then wait for commands.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use heddle_common::disk::Disk;
use heddle_common::ipc::{self, RemoteError};
use heddle_common::security::SecretKey;
use heddle_common::{Backoff, describe};
use heddle_hdfs_client::internal::{
    HandshakeRequest, HandshakeResponse, HeartbeatRequest, RegisterRequest, Sender, Usage,
};
use heddle_hdfs_client::proto::DatanodeId;
use heddle_hdfs_client::protocol::datanode::{HANDSHAKE, HEARTBEAT, REGISTER};
use parking_lot::{Mutex, MutexGuard};

use crate::DataNodeError;
use crate::membership::Membership;
use crate::pool::{Node, Pool};
use crate::store::Store;

const FIRST_RETRY: Duration = Duration::from_millis(2);
const LONGEST_RETRY: Duration = Duration::from_millis(250);

/// Lets the daemon stop without waiting out a long poll: once shut, the link touches the folder no more.
#[derive(Default)]
pub struct Gate {
    is_shut: Mutex<bool>,
}

impl Gate {
    pub fn shut(&self) {
        *self.is_shut.lock() = true;
    }

    fn pass(&self) -> Result<MutexGuard<'_, bool>, Interruption> {
        Some(self.is_shut.lock()).filter(|is_shut| !**is_shut).ok_or(Interruption::Stopped)
    }
}

enum Interruption {
    Stopped,
    ReportNeeded,
    Failed(DataNodeError),
}

impl<E: Into<DataNodeError>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub struct Link {
    pub node: Arc<Node>,
    pub id: DatanodeId,
    pub dir: PathBuf,
    pub disk: Arc<dyn Disk>,
    pub namenode: ipc::Client,
    pub heartbeat_interval: Duration,
    pub gate: Arc<Gate>,
}

impl Link {
    /// Runs until the gate is shut or something fails that trying again cannot mend.
    pub fn run(&self, mut membership: Membership) -> Result<(), DataNodeError> {
        let mut retries = Retries::new();
        loop {
            let Err(interruption) = self.session(&mut membership, &mut retries);
            match interruption {
                Interruption::Stopped => return Ok(()),
                Interruption::ReportNeeded => {}
                Interruption::Failed(error) if can_pass(&error) => retries.pause(&error),
                Interruption::Failed(error) => return Err(error),
            }
        }
    }

    fn session(
        &self,
        membership: &mut Membership,
        retries: &mut Retries,
    ) -> Result<Infallible, Interruption> {
        drop(self.gate.pass()?);
        let cluster = self.namenode.call(&HANDSHAKE, &HandshakeRequest {})?;
        let pool = self.join(membership, &cluster)?;
        self.register(pool)?;
        *retries = Retries::new();
        while !pool.needs_full_report.load(Ordering::Relaxed) {
            let wait_ms = self.heartbeat_interval.as_millis() as u64;
            let heartbeat =
                HeartbeatRequest { sender: pool.sender.clone(), usage: self.usage(pool)?, wait_ms };
            let commands = self.namenode.call(&HEARTBEAT, &heartbeat)?;
            let _open = self.gate.pass()?;
            membership.accept(&cluster.cluster_id, &cluster.pool_id, commands.epoch)?;
            for block_id in commands.delete_block_ids {
                if let Err(error) = pool.store.delete(block_id) {
                    tracing::warn!(block_id, %error, "cannot delete a replica");
                }
            }
        }
        Err(Interruption::ReportNeeded)
    }

    fn join(&self, membership: &mut Membership, cluster: &HandshakeResponse) -> Result<&Pool, Interruption> {
        let _open = self.gate.pass()?;
        membership.accept(&cluster.cluster_id, &cluster.pool_id, cluster.epoch)?;
        if let Some(pool) = self.node.pool.get() {
            return Ok(pool);
        }
        let dir = self.dir.join(cluster.pool_id.replace(['/', '.'], "_"));
        let store = Store::open(&dir, self.disk.clone()).map_err(DataNodeError::at(&dir))?;
        Ok(self.node.pool.get_or_init(|| Pool {
            sender: Sender { datanode_uuid: self.id.datanode_uuid.clone(), pool_id: cluster.pool_id.clone() },
            store,
            token_key: SecretKey::from_bytes(&cluster.block_token_key),
            namenode: self.namenode.clone(),
            reporting: Default::default(),
            needs_full_report: false.into(),
        }))
    }

    fn register(&self, pool: &Pool) -> Result<(), Interruption> {
        let _exclusive = pool.reporting.write();
        pool.needs_full_report.store(false, Ordering::Relaxed);
        let (usage, replicas) = (self.usage(pool)?, pool.store.replicas());
        let request = RegisterRequest { sender: pool.sender.clone(), id: self.id.clone(), usage, replicas };
        self.namenode.call(&REGISTER, &request)?;
        tracing::info!(namenode = %self.namenode.address(), replicas = request.replicas.len(), "registered");
        Ok(())
    }

    fn usage(&self, pool: &Pool) -> Result<Usage, DataNodeError> {
        pool.store.usage().map_err(DataNodeError::at(&self.dir))
    }
}

/// Whether a NameNode that starts, recovers or takes over would put an end to the error.
fn can_pass(error: &DataNodeError) -> bool {
    match error {
        DataNodeError::NameNode(call) => {
            !call.is_class(RemoteError::ACCESS_DENIED) && !call.is_no_such_method()
        }
        DataNodeError::Deposed { .. } => true,
        _ => false,
    }
}

/// Spaces attempts out, and logs each cause once rather than for every attempt.
struct Retries {
    backoff: Backoff,
    last_cause: String,
}

impl Retries {
    fn new() -> Self {
        Self { backoff: Backoff::new(FIRST_RETRY, LONGEST_RETRY), last_cause: String::new() }
    }

    fn pause(&mut self, error: &DataNodeError) {
        let cause = describe(error);
        if cause != self.last_cause {
            tracing::warn!(cause, "waiting for the NameNode");
            self.last_cause = cause;
        }
        std::thread::sleep(self.backoff.next_delay());
    }
}
