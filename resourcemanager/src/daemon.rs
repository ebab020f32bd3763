//! Starting and stopping.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use heddle_common::config::Setting;
use heddle_common::disk::RealDisk;
use heddle_common::net::{Address, Dialer, ListenError, listen};
use heddle_common::topology::Topology;
use heddle_common::{Config, ConfigError, clock, http};
use heddle_scheduler::{Acl, LoadError};
use heddle_yarn::settings::{PROXY_ADDRESS, RM_ADDRESS, RM_ADMIN_ADDRESS, RM_HOSTNAME};
use heddle_yarn::settings::{RM_SCHEDULER_ADDRESS, RM_TRACKER_ADDRESS, RM_WEB_ADDRESS};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use crate::cluster::{Cluster, Limits, Time};
use crate::refresh::{self, Watch};
use crate::rpc::tracker::Tracker;
use crate::shell::{Fixed, Shell};
use crate::store::{FileStore, NoStore, StateStore, StoreError, Stored};
use crate::{proxy, rest, rpc, settings};

#[derive(Debug, thiserror::Error)]
pub enum ResourceManagerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Scheduler(#[from] LoadError),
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
    /// In the order of `PORTS`.
    addresses: Vec<Address>,
}

const PORTS: [&Setting<Address>; 6] = [
    &RM_ADDRESS,
    &RM_SCHEDULER_ADDRESS,
    &RM_TRACKER_ADDRESS,
    &RM_ADMIN_ADDRESS,
    &RM_WEB_ADDRESS,
    &PROXY_ADDRESS,
];

impl ResourceManager {
    /// Binds its ports, recovers what was stored and begins to serve.
    pub async fn start(config: &Config) -> Result<Self, ResourceManagerError> {
        let limits = Limits::from_config(config)?;
        // Before the file is read, so that no change goes unnoticed.
        let watch = heddle_scheduler::watched_file(config)?.map(Watch::new);
        let (scheduler, hosts) = (heddle_scheduler::load(config)?, refresh::read_hosts(config)?);
        let (dialer, topology) = (Dialer::from_config(config)?, Topology::from_config(config)?);
        let heartbeat_interval = config.get(&settings::NODE_HEARTBEAT_INTERVAL)?.0;
        let mut bound = Vec::new();
        for setting in PORTS {
            bound.push(bind(config, setting).await?);
        }
        let (listeners, addresses): (Vec<_>, Vec<_>) = bound.into_iter().unzip();
        let [clients, masters, nodes, admins, web, proxied] =
            listeners.try_into().expect("one for each port");

        let (store, Stored { epoch, keys, records }) = open_store(config).await?;
        let now = Time { wall_ms: clock::now_ms(), steady_ms: 0 };
        let fixed = Fixed {
            config: config.clone(),
            epoch,
            keys,
            dialer,
            allocation_expiry_ms: limits.allocation_expiry_ms,
            administrators: Acl::from_config(config, &heddle_yarn::settings::ADMINISTRATORS)?,
            is_durable: config.get(&settings::RECOVERY_ENABLED)?,
            web_address: callable(config, &addresses[4])?,
            proxy_address: callable(config, &addresses[5])?,
        };
        let (shell, to_store) = Shell::new(Cluster::new(limits, scheduler, hosts, epoch, now), fixed);
        shell.with(|cluster| cluster.recover(records));

        let storer = shell.clone();
        let storing = tokio::task::spawn_blocking(move || storer.run_store(store, to_store));
        let mut servers = JoinSet::new();
        servers.spawn(shell.clone().run_timers());
        servers.spawn(rpc::client::router(shell.clone()).serve(clients));
        servers.spawn(rpc::master::router(shell.clone()).serve(masters));
        servers.spawn(rpc::admin::router(shell.clone()).serve(admins));
        servers.spawn(
            rpc::tracker::router(Tracker { shell: shell.clone(), topology, heartbeat_interval }).serve(nodes),
        );
        for (listener, router) in
            [(web, rest::router(shell.clone())), (proxied, proxy::router(shell.clone()))]
        {
            servers.spawn(async { drop(http::serve(listener, router).await) });
        }
        if let Some(watch) = watch {
            servers.spawn(watch.run(shell.clone()));
        }
        tracing::info!(address = %addresses[0], epoch, "ResourceManager started");
        Ok(Self { shell, servers, storing, addresses })
    }

    /// Makes a ResourceManager with this configuration take free loopback ports.
    pub fn use_any_ports(config: &mut Config) {
        for setting in PORTS {
            config.set(setting.key, "127.0.0.1:0");
        }
    }

    /// Sets the address keys to the ports that were bound, for those who asked for any.
    pub fn publish_addresses(&self, config: &mut Config) {
        for (setting, address) in PORTS.iter().zip(&self.addresses) {
            config.set(setting.key, address);
        }
    }

    /// Where submitters call.
    pub fn rpc_address(&self) -> &Address {
        &self.addresses[0]
    }

    /// Where application masters call.
    pub fn scheduler_address(&self) -> &Address {
        &self.addresses[1]
    }

    pub fn http_address(&self) -> &Address {
        &self.shell.fixed.web_address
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

/// The address for links. One that means "every address" gives way to the ResourceManager's host.
fn callable(config: &Config, address: &Address) -> Result<Address, ConfigError> {
    let is_specific = |host: &String| !host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
    let host = [address.host.clone(), config.get(&RM_HOSTNAME)?].into_iter().find(is_specific);
    Ok(Address::new(host.unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string()), address.port))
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
