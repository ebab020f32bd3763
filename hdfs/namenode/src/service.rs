//! The shell around the namespace: it supplies the time and the caller, and carries out the effects.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_common::ipc::{Call, Caller, RemoteError};
use heddle_common::security::groups_of;
use heddle_common::topology::{Rack, Topology};
use heddle_common::{Config, ConfigError, clock};
use heddle_hdfs_client::protocol::exception;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::blocks::{NodeId, Place};
use crate::namespace::{Namespace, Request, User};
use crate::storage::{Cluster, EditQueue};
use crate::{Now, refusal, settings};

const GROUP_CACHE_TIME: Duration = Duration::from_secs(300);

pub struct Service {
    pub cluster: Cluster,
    pub callers: Callers,
    namespace: Mutex<Namespace>,
    edits: Arc<EditQueue>,
    /// Wakes each DataNode's waiting heartbeat.
    commands: Mutex<HashMap<NodeId, Arc<Notify>>>,
    started: Instant,
}

impl Service {
    pub fn new(cluster: Cluster, callers: Callers, namespace: Namespace, edits: Arc<EditQueue>) -> Self {
        let (namespace, commands) = (Mutex::new(namespace), Mutex::default());
        Self { cluster, callers, namespace, edits, commands, started: Instant::now() }
    }

    /// Runs `decide` and queues its effects. Returns with it the last transaction that it could see.
    pub fn run<T>(&self, decide: impl FnOnce(&mut Namespace, Now) -> T) -> (T, u64) {
        let mut namespace = self.namespace.lock();
        let now = Now { wall_ms: clock::now_ms(), steady_ms: self.started.elapsed().as_millis() as u64 };
        let outcome = decide(&mut namespace, now);
        for node in namespace.blocks.nodes.take_newly_commanded() {
            self.command_signal(node).notify_one();
        }
        (outcome, self.edits.submit(&namespace.take_unlogged()))
    }

    /// Like [`Self::run`], but returns only when all that `decide` did or saw is durable. So not even a
    /// reader or a refusal reveals a change that a power cut could undo.
    pub async fn run_durably<T>(
        &self,
        decide: impl FnOnce(&mut Namespace, Now) -> T,
    ) -> Result<T, RemoteError> {
        let (outcome, txid) = self.run(decide);
        if self.edits.reaches(txid).await {
            Ok(outcome)
        } else {
            Err(RemoteError::new(exception::IO, "The NameNode is stopping, or cannot write its edit log"))
        }
    }

    /// Answers a client's call.
    pub async fn answer<T>(
        &self,
        call: &Call,
        decide: impl FnOnce(&mut Namespace, &Request<'_>) -> refusal::Result<T>,
    ) -> Result<T, RemoteError> {
        let (user, retry_id) = (&self.callers.user(&call.caller).await, call.retry_id);
        Ok(self.run_durably(|namespace, now| decide(namespace, &Request { user, now, retry_id })).await??)
    }

    pub fn command_signal(&self, node: NodeId) -> Arc<Notify> {
        self.commands.lock().entry(node).or_default().clone()
    }

    /// Cuts off a heartbeat that is still waiting from before the node registered.
    pub fn replace_command_signal(&self, node: NodeId) {
        self.commands.lock().remove(&node);
    }
}

/// Finds out who and where callers are. The slow look-ups are cached and kept off the async workers.
pub struct Callers {
    checks_permissions: bool,
    superuser_group: String,
    groups: Mutex<HashMap<String, (Instant, Vec<String>)>>,
    topology: Topology,
    racks: Mutex<HashMap<IpAddr, Rack>>,
}

impl Callers {
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        Ok(Self {
            checks_permissions: config.get(&settings::PERMISSIONS_ENABLED)?,
            superuser_group: config.get(&settings::SUPERUSER_GROUP)?,
            groups: Mutex::default(),
            topology: Topology::from_config(config)?,
            racks: Mutex::default(),
        })
    }

    async fn user(&self, caller: &Caller) -> User {
        let name = caller.user.clone();
        if caller.is_admin || !self.checks_permissions {
            return User { name, groups: Vec::new(), is_superuser: true };
        }
        let groups = self.groups_of(&name).await;
        User { name, is_superuser: groups.contains(&self.superuser_group), groups }
    }

    async fn groups_of(&self, user: &str) -> Vec<String> {
        let is_fresh = |since: &Instant| since.elapsed() < GROUP_CACHE_TIME;
        if let Some((_, groups)) = self.groups.lock().get(user).filter(|(since, _)| is_fresh(since)) {
            return groups.clone();
        }
        let name = user.to_owned();
        let groups = tokio::task::spawn_blocking(move || groups_of(&name)).await.unwrap_or_default();
        self.groups.lock().insert(user.into(), (Instant::now(), groups.clone()));
        groups
    }

    /// A client that the topology cannot place is served from the default rack rather than refused.
    pub async fn place_of(&self, caller: &Caller) -> Place {
        let ip = caller.peer.ip();
        if let Some(rack) = self.racks.lock().get(&ip) {
            return Place { ip, rack: rack.clone() };
        }
        self.place_host(ip, ip.to_string()).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "using the default rack");
            Place { ip, rack: self.racks.lock().entry(ip).or_default().clone() }
        })
    }

    /// Asks the topology about `host`, and remembers the answer for clients that call from `ip`.
    pub async fn place_host(&self, ip: IpAddr, host: String) -> Result<Place, RemoteError> {
        let topology = self.topology.clone();
        let failed = |error: &dyn std::error::Error| RemoteError::new(exception::IO, error.to_string());
        let rack = tokio::task::spawn_blocking(move || topology.resolve(&host))
            .await
            .map_err(|error| failed(&error))?;
        let rack = rack.map_err(|error| failed(&error))?;
        self.racks.lock().insert(ip, rack.clone());
        Ok(Place { ip, rack })
    }
}
