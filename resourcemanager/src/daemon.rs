//! Starting and stopping.

use std::io;
use std::sync::Arc;

use heddle_common::config::Setting;
use heddle_common::disk::RealDisk;
use heddle_common::net::{Address, Dialer, ListenError, listen};
use heddle_common::topology::Topology;
use heddle_common::{Config, ConfigError, clock, http};
use heddle_yarn::settings::{RM_ADDRESS, RM_SCHEDULER_ADDRESS, RM_TRACKER_ADDRESS, RM_WEB_ADDRESS};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use crate::cluster::{Cluster, Limits, Time};
use crate::rpc::tracker::Tracker;
use crate::scheduler::capacity::CapacityScheduler;
use crate::shell::{Fixed, Shell};
use crate::store::{FileStore, NoStore, StateStore, StoreError, Stored};
use crate::{rest, rpc, settings};

#[derive(Debug, thiserror::Error)]
pub enum ResourceManagerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("the ResourceManager's state store failed")]
    Store(#[from] StoreError),
    #[error("the ResourceManager cannot go on")]
    Io(#[from] io::Error),
}

/// A ResourceManager that is serving. Dropping it stops it.
pub struct ResourceManager {
    shell: Arc<Shell>,
    servers: JoinSet<()>,
    storing: JoinHandle<Result<(), StoreError>>,
    rpc_address: Address,
    scheduler_address: Address,
    tracker_address: Address,
    http_address: Address,
}

impl ResourceManager {
    /// Binds its ports, recovers what was stored and begins to serve.
    pub async fn start(config: &Config) -> Result<Self, ResourceManagerError> {
        let limits = Limits::from_config(config)?;
        let scheduler = Box::new(CapacityScheduler::new(config)?);
        let (dialer, topology) = (Dialer::from_config(config)?, Topology::from_config(config)?);
        let heartbeat_interval = config.get(&settings::NODE_HEARTBEAT_INTERVAL)?.0;
        let (clients, rpc_address) = bind(config, &RM_ADDRESS).await?;
        let (masters, scheduler_address) = bind(config, &RM_SCHEDULER_ADDRESS).await?;
        let (nodes, tracker_address) = bind(config, &RM_TRACKER_ADDRESS).await?;
        let (web, http_address) = bind(config, &RM_WEB_ADDRESS).await?;

        let (store, Stored { epoch, keys, records }) = open_store(config).await?;
        let cluster = Cluster::new(limits, scheduler, epoch, Time { wall_ms: clock::now_ms(), steady_ms: 0 });
        let fixed = Fixed { epoch, keys, dialer, allocation_expiry_ms: limits.allocation_expiry_ms };
        let (shell, to_store) = Shell::new(cluster, fixed);
        shell.with(|cluster| cluster.recover(records));

        let storer = shell.clone();
        let storing = tokio::task::spawn_blocking(move || storer.run_store(store, to_store));
        let mut servers = JoinSet::new();
        servers.spawn(shell.clone().run_timers());
        servers.spawn(rpc::client::router(shell.clone()).serve(clients));
        servers.spawn(rpc::master::router(shell.clone()).serve(masters));
        servers.spawn(
            rpc::tracker::router(Tracker { shell: shell.clone(), topology, heartbeat_interval }).serve(nodes),
        );
        let pages = http::serve(web, rest::router(shell.clone()));
        servers.spawn(async { drop(pages.await) });
        tracing::info!(address = %rpc_address, epoch, "ResourceManager started");
        Ok(Self { shell, servers, storing, rpc_address, scheduler_address, tracker_address, http_address })
    }

    /// Where submitters call.
    pub fn rpc_address(&self) -> &Address {
        &self.rpc_address
    }

    /// Where application masters call.
    pub fn scheduler_address(&self) -> &Address {
        &self.scheduler_address
    }

    /// Where NodeManagers call.
    pub fn tracker_address(&self) -> &Address {
        &self.tracker_address
    }

    pub fn http_address(&self) -> &Address {
        &self.http_address
    }

    /// Sets the four address keys to the ports that were bound, for those who asked for port 0.
    pub fn publish_addresses(&self, config: &mut Config) {
        config.set(RM_ADDRESS.key, &self.rpc_address);
        config.set(RM_SCHEDULER_ADDRESS.key, &self.scheduler_address);
        config.set(RM_TRACKER_ADDRESS.key, &self.tracker_address);
        config.set(RM_WEB_ADDRESS.key, &self.http_address);
    }

    /// Serves until `shutdown`. It stops early if the store fails, since it could then promise nothing.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Result<(), ResourceManagerError> {
        tokio::select! {
            () = shutdown => {}
            stored = &mut self.storing => return Ok(stored.map_err(io::Error::from)??),
            _ = self.servers.join_next() => return Err(io::Error::other("one of its servers stopped").into()),
        }
        self.servers.shutdown().await;
        self.shell.close();
        Ok((&mut self.storing).await.map_err(io::Error::from)??)
    }
}

impl Drop for ResourceManager {
    fn drop(&mut self) {
        self.shell.close();
    }
}

async fn bind(
    config: &Config,
    setting: &Setting<Address>,
) -> Result<(TcpListener, Address), ResourceManagerError> {
    let wanted = config.get(setting)?;
    let listener = listen(&wanted, setting.key).await?;
    let port = listener.local_addr()?.port();
    Ok((listener, Address { port, ..wanted }))
}

async fn open_store(config: &Config) -> Result<(Box<dyn StateStore>, Stored), ResourceManagerError> {
    let dir =
        config.get(&settings::RECOVERY_ENABLED)?.then(|| config.get(&settings::STATE_DIR)).transpose()?;
    let open = move || {
        let mut store: Box<dyn StateStore> = match dir {
            Some(dir) => Box::new(FileStore::open(Arc::new(RealDisk), &dir)?),
            None => Box::new(NoStore),
        };
        store.take_over().map(|stored| (store, stored))
    };
    Ok(tokio::task::spawn_blocking(open).await.map_err(io::Error::from)??)
}
