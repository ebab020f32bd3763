//! Blocking clients. Each is cheap to clone, and threads may call it at the same time.

mod admin;
mod master;
mod node;
mod submitter;

pub use admin::AdminClient;
pub use master::MasterClient;
pub use node::{NodeClient, Started};
pub use submitter::{NewApplication, YarnClient};

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use heddle_common::config::{Config, Setting};
use heddle_common::ipc::{CallError, FailoverClient, Identity, Method};
use heddle_common::net::Address;
use prost::Message;

use crate::{YarnError, ha, settings};

/// One of the ResourceManager's ports.
#[derive(Clone)]
struct ManagerLink {
    rpc: FailoverClient,
    poll_interval: Duration,
    lacks_long_polls: Arc<AtomicBool>,
}

impl ManagerLink {
    fn new(config: &Config, port: &Setting<Address>, identity: Identity) -> Result<Self, YarnError> {
        Ok(Self {
            rpc: ha::client(config, port, identity, config.get(&settings::FAILOVER_PATIENCE)?.0)?,
            poll_interval: config.get(&settings::POLL_INTERVAL)?.0,
            lacks_long_polls: Arc::default(),
        })
    }

    fn call<Q, R>(&self, method: &Method<Q, R>, request: &Q) -> Result<R, YarnError>
    where
        Q: Message,
        R: Message + Default,
    {
        self.rpc.call(method, request).map_err(|error| match error {
            CallError::Connect { address, source } => YarnError::Unreachable { address, source },
            other => other.into(),
        })
    }

    /// Makes a long poll. If the server has none, sleeps for the poll interval and returns `None`.
    fn wait<Q, R>(&self, method: &Method<Q, R>, request: &Q) -> Result<Option<R>, YarnError>
    where
        Q: Message,
        R: Message + Default,
    {
        if !self.lacks_long_polls.load(Ordering::Relaxed) {
            match self.call(method, request) {
                Err(YarnError::Call(error)) if error.is_no_such_method() => {
                    self.lacks_long_polls.store(true, Ordering::Relaxed);
                }
                answer => return answer.map(Some),
            }
        }
        std::thread::sleep(self.poll_interval);
        Ok(None)
    }
}
