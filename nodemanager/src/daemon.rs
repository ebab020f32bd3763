//! Starting and stopping.

use std::ffi::OsString;
use std::io;
use std::sync::{Arc, mpsc};

use base64::prelude::{BASE64_STANDARD, Engine};
use heddle_common::config::{CONF_DIR_VARIABLE, Setting};
use heddle_common::ipc::Identity;
use heddle_common::net::{Address, listen};
use heddle_common::security::current_user;
use heddle_common::settings::NODE_ADDRESS;
use heddle_common::{Config, ConfigError, clock, http};
use heddle_yarn::ha;
use heddle_yarn::settings::{AGGREGATES_LOGS, ALLOCATION_EXPIRY, RM_TRACKER_ADDRESS};
use heddle_yarn::{NodeId, Resource, SHUFFLE_SERVICE};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};

use crate::cache::Cache;
use crate::container::Launcher;
use crate::health::Checks;
use crate::layout::Layout;
use crate::logs::aggregator::{Aggregator, LAST_UPLOADS, Order};
use crate::node::Node;
use crate::process::Supervisor;
use crate::shuffle::ShuffleService;
use crate::tracker::{FAILOVER_PATIENCE, Signal, Tracker};
use crate::{NodeManagerError, rpc, settings, web};

/// A NodeManager that is serving. Dropping it stops it and its containers, without waiting for them.
pub struct NodeManager {
    node: Arc<Node>,
    servers: JoinSet<()>,
    tracking: JoinHandle<Result<(), NodeManagerError>>,
    is_running: watch::Receiver<bool>,
    /// Its sender is dropped when the aggregator has stopped.
    aggregating: oneshot::Receiver<()>,
    rpc_address: Address,
}

impl NodeManager {
    /// Binds its ports and begins to register, which it keeps trying until the ResourceManager is up.
    pub async fn start(config: &Config) -> Result<Self, NodeManagerError> {
        let capability = capability(config)?;
        let (checks, aggregator) = (Checks::read(config)?, Aggregator::new(config)?);
        let rpc = ha::client(config, &RM_TRACKER_ADDRESS, Identity::User(current_user()), FAILOVER_PATIENCE)?;
        let address = config.get(&settings::ADDRESS)?;
        let listener = listen(&address, settings::ADDRESS.key).await?;
        let bound = listener.local_addr()?;
        let host = if bound.ip().is_unspecified() { config.get(&NODE_ADDRESS)? } else { address.host };
        let id = NodeId { host, port: bound.port() };
        let web_listener = listen(&config.get(&settings::WEB_ADDRESS)?, settings::WEB_ADDRESS.key).await?;
        let http_port = web_listener.local_addr()?.port();
        let shuffle = ShuffleService::start(config, &id.host).await?;
        let layout = Arc::new(Layout::open(config)?);
        let launcher = Launcher {
            cache: Cache::new(config, layout.clone())?,
            supervisor: Supervisor::start(config, layout.fingerprint()?, capability)?,
            variables: node_variables(config, &id, http_port, shuffle.port())?,
        };
        let ((to_tracker, signals), (to_aggregator, orders)) = (mpsc::channel(), mpsc::channel());
        let node = Arc::new(Node {
            id,
            http_port,
            capability,
            started_ms: clock::now_ms(),
            health: Default::default(),
            keys: Default::default(),
            layout,
            launcher,
            shuffle,
            to_tracker,
            to_aggregator,
            aggregation: config.get(&AGGREGATES_LOGS)?.then(|| config.clone()),
            kill_delay: config.get(&settings::KILL_DELAY)?.0,
            token_life: config.get(&ALLOCATION_EXPIRY)?.0,
            books: Default::default(),
            container_ended: Default::default(),
        });

        let mut servers = JoinSet::new();
        servers.spawn(rpc::router(node.clone()).serve(listener));
        servers.spawn(serve_web(web_listener, node.clone()));
        checks.start(&node, &mut servers);
        let aggregating = start_aggregator(aggregator, node.clone(), orders)?;
        let (sender, is_running) = watch::channel(false);
        let tracker = Tracker { node: node.clone(), rpc, signals, is_running: sender };
        let tracking = spawn_blocking(|| tracker.run());
        tracing::info!(id = %node.id, %capability, "NodeManager started");
        Ok(Self { rpc_address: node.id.address(), node, servers, tracking, is_running, aggregating })
    }

    /// Where masters call. It is also the node's id.
    pub fn rpc_address(&self) -> &Address {
        &self.rpc_address
    }

    pub fn web_address(&self) -> Address {
        Address::new(&self.node.id.host, self.node.http_port)
    }

    /// Why the node can be given no containers, if that is so.
    pub fn health_problem(&self) -> Option<String> {
        Some(self.node.health.lock().summary())
            .filter(|finding| !finding.is_healthy)
            .map(|finding| finding.report)
    }

    pub fn shuffle_port(&self) -> u16 {
        self.node.shuffle.port()
    }

    /// Waits until the ResourceManager may grant containers here. If it refuses the node instead, the
    /// answer is false and [`NodeManager::run_until`] returns the reason.
    pub async fn joined(&self) -> bool {
        self.is_running.clone().wait_for(|&is_running| is_running).await.is_ok()
    }

    /// Serves until `shutdown`, then ends every container and removes the applications' files.
    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Result<(), NodeManagerError> {
        let refused = tokio::select! {
            () = shutdown => None,
            tracked = &mut self.tracking => Some(tracked),
        };
        self.begin_to_stop();
        let tracked = match refused {
            Some(tracked) => tracked,
            None => (&mut self.tracking).await,
        };
        self.servers.shutdown().await;
        // A registration that was under way may have opened the node again.
        self.begin_to_stop();
        let node = self.node.clone();
        spawn_blocking(move || node.await_empty()).await.map_err(io::Error::from)?;
        let _ = self.node.to_aggregator.send(Order::Stop);
        // A file system that does not answer must not keep the node from stopping.
        let _ = tokio::time::timeout(2 * LAST_UPLOADS, &mut self.aggregating).await;
        let node = self.node.clone();
        let tidied = spawn_blocking(move || {
            node.launcher.supervisor.finish();
            node.layout.finish_removals();
        });
        tidied.await.map_err(io::Error::from)?;
        tracked.map_err(io::Error::from)?
    }

    fn begin_to_stop(&self) {
        // The tracker may have stopped already.
        let _ = self.node.to_tracker.send(Signal::Stop);
        self.node.close("Container killed because its NodeManager shut down");
    }
}

impl Drop for NodeManager {
    fn drop(&mut self) {
        self.begin_to_stop();
        let _ = self.node.to_aggregator.send(Order::Stop);
    }
}

/// The memory and processors that this process may use, within the limits of its own cgroup.
pub fn host_resource() -> io::Result<Resource> {
    let mut system = sysinfo::System::new().map_err(io::Error::other)?;
    system.refresh_memory();
    let this = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[this]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let limits = system.process(this).and_then(sysinfo::Process::cgroup_limits);
    let bytes = limits.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    Ok(Resource::new(bytes >> 20, std::thread::available_parallelism()?.get() as u64))
}

fn capability(config: &Config) -> Result<Resource, NodeManagerError> {
    let host = host_resource()?;
    let read = |setting: &Setting<Option<i64>>, whole_host| match config.get(setting)? {
        None | Some(-1) => Ok(whole_host),
        Some(amount @ 1..) => Ok(amount as u64),
        Some(amount) => {
            Err(ConfigError::invalid(setting.key, amount, "positive, or -1 for all that the host has"))
        }
    };
    Ok(Resource::new(read(&settings::MEMORY_MB, host.memory_mb)?, read(&settings::VCORES, host.vcores)?))
}

fn node_variables(
    config: &Config,
    id: &NodeId,
    http_port: u16,
    shuffle_port: u16,
) -> Result<Vec<(String, OsString)>, ConfigError> {
    let inherited = config.get(&settings::INHERITED_VARIABLES)?.into_iter();
    let mut variables =
        Vec::from_iter(inherited.filter_map(|name| std::env::var_os(&name).map(|value| (name, value))));
    variables.extend(config.dir().map(|dir| (CONF_DIR_VARIABLE.to_owned(), dir.into())));
    variables.extend([
        ("NM_HOST".to_owned(), id.host.clone().into()),
        ("NM_PORT".to_owned(), id.port.to_string().into()),
        ("NM_HTTP_PORT".to_owned(), http_port.to_string().into()),
        (
            format!("NM_AUX_SERVICE_{SHUFFLE_SERVICE}"),
            BASE64_STANDARD.encode(rpc::shuffle_metadata(shuffle_port)).into(),
        ),
    ]);
    Ok(variables)
}

async fn serve_web(listener: TcpListener, node: Arc<Node>) {
    if let Err(error) = http::serve(listener, web::router(node)).await {
        tracing::error!(%error, "the REST API has stopped");
    }
}

fn start_aggregator(
    aggregator: Aggregator,
    node: Arc<Node>,
    orders: mpsc::Receiver<Order>,
) -> io::Result<oneshot::Receiver<()>> {
    let (is_running, stopped) = oneshot::channel();
    let run = move || {
        aggregator.run(&node, &orders);
        drop((node, is_running));
    };
    std::thread::Builder::new().name("aggregator".to_owned()).spawn(run).map(|_| stopped)
}
