//! Starting, accepting connections and stopping.

use std::fs::File;
use std::io;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use heddle_common::disk::{self, Disk, FormatError, RealDisk};
use heddle_common::ipc::{self, CallError, Identity};
use heddle_common::net::{self, Address, Dialer, ListenError};
use heddle_common::security::current_user;
use heddle_common::settings::NODE_ADDRESS;
use heddle_common::{Config, ConfigError, handover};
use heddle_hdfs_client::proto::{BlockOpResponse, DatanodeId, OpWriteBlock, Status};
use heddle_hdfs_client::settings::{SOCKET_TIMEOUT, namenode_address, only_folder};
use heddle_hdfs_client::transfer::{self, OP_READ_BLOCK, OP_WRITE_BLOCK};
use tokio::net::{TcpListener, UnixListener};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::link::{Gate, Link};
use crate::membership::Membership;
use crate::pool::Node;
use crate::workers::Workers;
use crate::{receive, send, settings};

/// Accepting fails when descriptors or threads run out, which only time can mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum DataNodeError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    NameNode(#[from] CallError),
    #[error("cannot use {path}")]
    Storage { path: PathBuf, source: io::Error },
    #[error(
        "{dir} holds blocks of cluster {ours}, but the NameNode serves {theirs}; nothing was deleted. \
         Restore that cluster's NameNode, or set dfs.datanode.data.dir to another folder"
    )]
    Foreign { dir: PathBuf, ours: String, theirs: String },
    #[error(
        "the NameNode has epoch {epoch}, but this node has served epoch {highest_epoch}, so it is out of date"
    )]
    Deposed { epoch: u64, highest_epoch: u64 },
    #[error("cannot start the DataNode")]
    Io(#[from] io::Error),
}

impl DataNodeError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Storage { path: path.into(), source }
    }
}

type Result<T> = std::result::Result<T, DataNodeError>;

/// A DataNode that is serving, and registers as soon as its NameNode answers.
pub struct DataNode {
    address: Address,
    acceptor: JoinSet<()>,
    workers: Arc<Workers>,
    gate: Arc<Gate>,
    link_ended: oneshot::Receiver<Result<()>>,
    _lock: File,
}

impl DataNode {
    pub async fn start(config: &Config) -> Result<Self> {
        Self::start_on(config, Arc::new(RealDisk)).await
    }

    /// Like [`Self::start`], with every sync going through `disk`.
    pub async fn start_on(config: &Config, disk: Arc<dyn Disk>) -> Result<Self> {
        let (dir, host_name) = (only_folder(config, &settings::DATA_DIR)?, config.get(&NODE_ADDRESS)?);
        let tcp = net::listen(&config.get(&settings::ADDRESS)?, settings::ADDRESS.key).await?;
        let mut bound = tcp.local_addr()?;
        if bound.ip().is_unspecified() {
            bound = Address::new(&host_name, bound.port()).resolve()?;
        }
        let address = Address::from(bound);
        let local = handover::bind(&address)?;
        local.set_nonblocking(true)?;
        let local = UnixListener::from_std(local)?;

        let lock = disk::create_dir_durably(&*disk, &dir).and_then(|()| disk::lock_dir(&dir));
        let lock = lock.map_err(DataNodeError::at(&dir))?;
        let membership = Membership::load(&dir, disk.clone())?;
        let (dialer, socket_timeout) = (Dialer::from_config(config)?, config.get(&SOCKET_TIMEOUT)?.0);
        let node = Arc::new(Node { dialer: dialer.clone(), socket_timeout, pool: OnceLock::new() });
        let workers = Arc::new(Workers::new(config.get(&settings::MAX_TRANSFERS)?));
        let gate = Arc::new(Gate::default());
        let link = Link {
            node: node.clone(),
            id: DatanodeId {
                ip_addr: address.host.clone(),
                host_name,
                datanode_uuid: membership.uuid().into(),
                xfer_port: address.port.into(),
                ..DatanodeId::default()
            },
            dir,
            disk,
            namenode: ipc::Client::new(namenode_address(config)?, Identity::User(current_user()), dialer),
            heartbeat_interval: config.get(&settings::HEARTBEAT_INTERVAL)?.0,
            gate: gate.clone(),
        };
        let (report_end, link_ended) = oneshot::channel();
        std::thread::Builder::new()
            .name("namenode-link".into())
            .spawn(move || report_end.send(link.run(membership)))?;

        let mut acceptor = JoinSet::new();
        acceptor.spawn(accept(tcp, local, node, workers.clone()));
        tracing::info!(%address, "the DataNode is serving");
        Ok(Self { address, acceptor, workers, gate, link_ended, _lock: lock })
    }

    /// Where clients and other DataNodes transfer blocks.
    pub fn transfer_address(&self) -> &Address {
        &self.address
    }

    /// Serves until `shutdown`, or until the NameNode turns out to be another cluster's.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            ended = &mut self.link_ended => ended.map_err(io::Error::other)?,
        };
        self.acceptor.shutdown().await;
        tokio::task::spawn_blocking(move || {
            self.workers.interrupt();
            self.workers.wait_until_idle();
        })
        .await
        .map_err(io::Error::from)?;
        outcome
    }
}

impl Drop for DataNode {
    fn drop(&mut self) {
        self.workers.interrupt();
        self.gate.shut();
    }
}

async fn accept(tcp: TcpListener, local: UnixListener, node: Arc<Node>, workers: Arc<Workers>) {
    loop {
        let node = node.clone();
        let started = tokio::select! {
            accepted = tcp.accept() => accepted.and_then(|(socket, _)| {
                workers.spawn(socket.into_std()?, move |socket| log_end(serve_transfers(&node, socket)))
            }),
            accepted = local.accept() => accepted.and_then(|(socket, _)| {
                workers.spawn(socket.into_std()?, move |socket| log_end(send::hand_over(&node, &socket)))
            }),
        };
        if let Err(error) = started {
            tracing::warn!(%error, "cannot take a connection");
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
    }
}

/// Readers hang up whenever they have enough, so this is no cause for alarm.
fn log_end(outcome: io::Result<()>) {
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection ended");
    }
}

/// A connection may carry any number of reads, or one write.
fn serve_transfers(node: &Node, socket: TcpStream) -> io::Result<()> {
    let mut connection = transfer::buffered(socket, node.socket_timeout)?;
    loop {
        match transfer::receive_op(&mut connection)? {
            OP_READ_BLOCK => {
                let request = transfer::receive(&mut connection)?;
                send::send_block(node, &mut connection, &request)?;
            }
            OP_WRITE_BLOCK => {
                let request: OpWriteBlock = transfer::receive(&mut connection)?;
                let block = &request.header.base_header.block;
                return receive::receive_block(node, connection, &request)
                    .inspect_err(|error| tracing::warn!(%block, %error, "a write failed"));
            }
            other => {
                let problem = format!("Heddle does not implement block transfer operation {other}");
                return transfer::send(
                    connection.get_ref(),
                    &BlockOpResponse::failure(Status::ErrorUnsupported, problem),
                );
            }
        }
    }
}
