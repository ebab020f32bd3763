//! Starting and stopping.

use std::io;
use std::sync::Arc;

use heddle_common::ha::Lease;
use heddle_common::ha::zookeeper::ZooKeeperError;
use heddle_common::net::{Address, ListenError, listen};
use heddle_common::{Config, ConfigError, blocking, http};
use heddle_scheduler::LoadError;
use heddle_yarn::ha::config_of;
use heddle_yarn::settings::ADDRESSES;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::contender::{self, Contender};
use crate::rpc::admin::Desk;
use crate::seat::{Seat, WebPort};
use crate::service::{Plan, Service, WorkPorts};
use crate::store::{FileStore, NoStore, StateStore, StoreError, Stored};
use crate::{rpc, settings};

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
    #[error(transparent)]
    ZooKeeper(#[from] ZooKeeperError),
    #[error("it cannot reach a majority of the ZooKeeper servers")]
    OutOfTouch,
    #[error("the ResourceManager cannot go on")]
    Io(#[from] io::Error),
}

impl ResourceManagerError {
    /// Whether a standby has no hope of taking over until someone restarts it.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::ZooKeeper(ZooKeeperError::Foreign { .. } | ZooKeeperError::Open { .. }))
    }
}

/// A ResourceManager that is serving. Dropping it stops it.
pub struct ResourceManager {
    role: Role,
    /// Those that answer whether it is active or not.
    servers: JoinSet<()>,
    /// In the order of `ADDRESSES`.
    addresses: Vec<Address>,
}

enum Role {
    Alone(Service),
    OneOfSeveral(Box<Contender>),
}

impl ResourceManager {
    /// Binds its ports. If it is the only one, it recovers what was stored and begins to serve.
    pub async fn start(config: &Config) -> Result<Self, ResourceManagerError> {
        let id = contender::own_id(config)?;
        let mut config = id.as_ref().map_or_else(|| Ok(config.clone()), |id| config_of(config, id))?;
        let (listeners, addresses) = bind(&mut config).await?;
        let [clients, masters, nodes, admins, web, proxied] =
            listeners.try_into().expect("one for each address");
        let ports = WorkPorts([clients.into_std()?, masters.into_std()?, nodes.into_std()?]);
        let (plan, seat) = (Plan::read(config.clone())?, Arc::<Seat>::default());

        let (to_contender, orders) = mpsc::channel(16);
        let desk = Desk::new(&config, seat.clone(), id.is_some().then_some(to_contender))?;
        let role = match id {
            Some(id) => Role::OneOfSeveral(Contender::new(config, id, orders, ports, seat.clone())?.into()),
            None => Role::Alone(Service::start(
                plan,
                open_store(&config).await?,
                Lease::unending(),
                &ports,
                seat.clone(),
            )?),
        };
        let mut servers = JoinSet::new();
        servers.spawn(rpc::admin::router(desk).serve(admins));
        for (listener, router) in [(web, seat.router(WebPort::Rest)), (proxied, seat.router(WebPort::Proxy))]
        {
            servers.spawn(async { drop(http::serve(listener, router).await) });
        }
        tracing::info!(address = %addresses[0], "ResourceManager started");
        Ok(Self { role, servers, addresses })
    }

    /// Makes a ResourceManager with this configuration take free loopback ports.
    pub fn use_any_ports(config: &mut Config) {
        for setting in ADDRESSES {
            config.set(setting.key, "127.0.0.1:0");
        }
    }

    /// Sets the address keys to the ports that were bound, for those who asked for any.
    pub fn publish_addresses(&self, config: &mut Config) {
        for (setting, address) in ADDRESSES.iter().zip(&self.addresses) {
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
        &self.addresses[4]
    }

    /// Serves until `shutdown`. One that is alone stops early if its store fails.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Result<(), ResourceManagerError> {
        let work = async {
            match self.role {
                Role::OneOfSeveral(contender) => contender.run_until(shutdown).await,
                Role::Alone(mut service) => tokio::select! {
                    () = shutdown => service.stop().await,
                    error = service.failure() => Err(error),
                },
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            _ = self.servers.join_next() => Err(io::Error::other("one of its servers stopped").into()),
        };
        self.servers.shutdown().await;
        outcome
    }
}

/// Sets each key that asked for any port to the one that it got.
async fn bind(config: &mut Config) -> Result<(Vec<TcpListener>, Vec<Address>), ResourceManagerError> {
    let mut bound = (Vec::new(), Vec::new());
    for setting in ADDRESSES {
        let wanted = config.get(setting)?;
        let listener = listen(&wanted, setting.key).await?;
        let address = Address { port: listener.local_addr()?.port(), ..wanted };
        config.set(setting.key, &address);
        bound.extend([(listener, address)]);
    }
    Ok(bound)
}

async fn open_store(config: &Config) -> Result<(Box<dyn StateStore>, Stored), ResourceManagerError> {
    if !config.get(&settings::RECOVERY_ENABLED)? {
        return Ok((Box::new(NoStore), Stored::first()));
    }
    let dir = config.get(&settings::STATE_DIR)?;
    let (store, stored) = blocking(move || FileStore::take_over_real(&dir)).await?;
    Ok((Box::new(store), stored))
}
