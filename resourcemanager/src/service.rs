//! A ResourceManager while it is active: the cluster's state and the servers that work on it.

use std::io;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use heddle_common::ha::Lease;
use heddle_common::ipc::{RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_common::net::{Address, Dialer};
use heddle_common::topology::Topology;
use heddle_common::{Config, ConfigError, clock};
use heddle_scheduler::{Acl, Scheduler};
use heddle_yarn::settings::{ADMINISTRATORS, HA_ENABLED, PROXY_ADDRESS, RM_HOSTNAME, RM_WEB_ADDRESS};
use tokio::task::{JoinHandle, JoinSet};

use crate::cluster::{Cluster, Hosts, Limits, Time};
use crate::refresh::{self, Watch};
use crate::rpc::tracker::Tracker;
use crate::seat::Seat;
use crate::shell::{Fixed, Shell};
use crate::store::{StateStore, StoreError, Stored};
use crate::{ResourceManagerError, rpc, settings};

/// The ports of submitters, masters and nodes. They stay bound whatever the role, and each role serves them afresh.
pub struct WorkPorts(pub [TcpListener; 3]);

impl WorkPorts {
    fn listeners(&self) -> io::Result<[tokio::net::TcpListener; 3]> {
        let [clients, masters, nodes] =
            self.0.each_ref().map(|port| tokio::net::TcpListener::from_std(port.try_clone()?));
        Ok([clients?, masters?, nodes?])
    }

    /// Tells every caller to try the next ResourceManager, until the result is dropped.
    pub fn refuse_all(&self) -> io::Result<JoinSet<()>> {
        let refuse = |listener| Router::new(()).only_while(|| false).tokens(Arc::new(NoKeys)).serve(listener);
        Ok(self.listeners()?.map(refuse).into_iter().collect())
    }
}

struct NoKeys;

impl TokenVerifier for NoKeys {
    fn verify(&self, _: &[u8]) -> Result<TokenGrant, RemoteError> {
        Err(RemoteError::standby())
    }
}

/// All that comes from the configuration. It is read before taking over, so that a mistake in it deposes nobody.
pub struct Plan {
    config: Config,
    limits: Limits,
    watch: Option<Watch>,
    scheduler: Box<dyn Scheduler>,
    hosts: Hosts,
    dialer: Dialer,
    topology: Topology,
    heartbeat_interval: Duration,
    administrators: Acl,
    web_addresses: [Address; 2],
    is_durable: bool,
    has_rivals: bool,
}

impl Plan {
    pub fn read(config: Config) -> Result<Self, ResourceManagerError> {
        Ok(Self {
            limits: Limits::from_config(&config)?,
            // Before the file is read, so that no change goes unnoticed.
            watch: heddle_scheduler::watched_file(&config)?.map(Watch::new),
            scheduler: heddle_scheduler::load(&config)?,
            hosts: refresh::read_hosts(&config)?,
            dialer: Dialer::from_config(&config)?,
            topology: Topology::from_config(&config)?,
            heartbeat_interval: config.get(&settings::NODE_HEARTBEAT_INTERVAL)?.0,
            administrators: Acl::from_config(&config, &ADMINISTRATORS)?,
            web_addresses: web_addresses(&config)?,
            is_durable: config.get(&settings::RECOVERY_ENABLED)?,
            has_rivals: config.get(&HA_ENABLED)?,
            config,
        })
    }
}

/// Dropping it stops it.
pub struct Service {
    shell: Arc<Shell>,
    seat: Arc<Seat>,
    servers: JoinSet<()>,
    storing: JoinHandle<Result<(), StoreError>>,
}

impl Service {
    pub fn start(
        plan: Plan,
        (store, Stored { epoch, keys, records }): (Box<dyn StateStore>, Stored),
        lease: Lease,
        ports: &WorkPorts,
        seat: Arc<Seat>,
    ) -> io::Result<Self> {
        let [clients, masters, nodes] = ports.listeners()?;
        let Plan {
            config,
            limits,
            topology,
            heartbeat_interval,
            web_addresses: [web_address, proxy_address],
            ..
        } = plan;
        let fixed = Fixed {
            config,
            epoch,
            keys,
            lease: lease.clone(),
            dialer: plan.dialer,
            allocation_expiry_ms: limits.allocation_expiry_ms,
            administrators: plan.administrators,
            is_durable: plan.is_durable,
            has_rivals: plan.has_rivals,
            web_address,
            proxy_address,
        };
        let now = Time { wall_ms: clock::now_ms(), steady_ms: 0 };
        let (shell, to_store) =
            Shell::new(Cluster::new(limits, plan.scheduler, plan.hosts, epoch, now), fixed);
        shell.with(|cluster| cluster.recover(records));

        let storer = shell.clone();
        let storing = tokio::task::spawn_blocking(move || storer.run_store(store, to_store));
        let (mut servers, is_active) = (JoinSet::new(), move || lease.is_held());
        let tracker = Tracker { shell: shell.clone(), topology, heartbeat_interval };
        servers.spawn(shell.clone().run_timers());
        servers.spawn(rpc::client::router(shell.clone()).only_while(is_active.clone()).serve(clients));
        servers.spawn(rpc::master::router(shell.clone()).only_while(is_active.clone()).serve(masters));
        servers.spawn(rpc::tracker::router(tracker).only_while(is_active).serve(nodes));
        if let Some(watch) = plan.watch {
            servers.spawn(watch.run(shell.clone()));
        }
        seat.occupy(shell.clone());
        tracing::info!(epoch, "ResourceManager active");
        Ok(Self { shell, seat, servers, storing })
    }

    /// Waits until the store or a server fails, after which this could promise nothing.
    pub async fn failure(&mut self) -> ResourceManagerError {
        tokio::select! {
            stored = &mut self.storing => match stored {
                Ok(Err(error)) => error.into(),
                _ => io::Error::other("its store stopped").into(),
            },
            _ = self.servers.join_next() => io::Error::other("one of its servers stopped").into(),
        }
    }

    /// Stops serving, and stores what is still waiting for that.
    pub async fn stop(mut self) -> Result<(), ResourceManagerError> {
        self.servers.shutdown().await;
        self.shell.close();
        Ok((&mut self.storing).await.map_err(io::Error::from)??)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.seat.vacate();
        self.shell.close();
    }
}

/// The REST and proxy addresses for links. A host that means "every address" gives way to the ResourceManager's.
pub fn web_addresses(config: &Config) -> Result<[Address; 2], ConfigError> {
    let is_specific = |host: &String| !host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
    let own_host = config.get(&RM_HOSTNAME)?;
    Ok([config.get(&RM_WEB_ADDRESS)?, config.get(&PROXY_ADDRESS)?].map(|Address { host, port }| {
        let host = [host, own_host.clone()].into_iter().find(is_specific);
        Address::new(host.unwrap_or_else(|| Ipv4Addr::LOCALHOST.to_string()), port)
    }))
}
