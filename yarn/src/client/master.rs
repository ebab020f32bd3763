use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use heddle_common::config::Config;
use heddle_common::ipc::Identity;
use heddle_common::net::{Address, Dialer};
use heddle_common::security::Credentials;
use parking_lot::Mutex;

use super::{ManagerLink, NodeClient};
use crate::protocol::master::{ALLOCATE, AWAIT_NEWS, FINISH, REGISTER};
use crate::tokens::MasterClaim;
use crate::{AllocateRequest, Allocation, FinalStatus, Registration, YarnError};
use crate::{present, proto, required, settings};

/// An application master's line to the ResourceManager.
#[derive(Clone)]
pub struct MasterClient {
    link: ManagerLink,
    nodes: NodeClient,
    /// Locked for the whole of an `allocate`, because the protocol allows one at a time.
    response_id: Arc<Mutex<i32>>,
    news_seen: Arc<AtomicU64>,
}

impl MasterClient {
    /// `credentials` are those of the master's container.
    pub fn new(config: &Config, credentials: &Credentials) -> Result<Self, YarnError> {
        let token = credentials
            .token_of_kind(MasterClaim::KIND)
            .ok_or_else(|| YarnError::NotInContainer(format!("it holds no {}", MasterClaim::KIND)))?;
        let address = config.get(&settings::RM_SCHEDULER_ADDRESS)?;
        Ok(Self {
            link: ManagerLink::new(config, address, Identity::Token(token.clone()))?,
            nodes: NodeClient::new(Dialer::from_config(config)?),
            response_id: Arc::default(),
            news_seen: Arc::default(),
        })
    }

    /// A client that holds the token for each node on which `allocate` has granted a container.
    pub fn nodes(&self) -> &NodeClient {
        &self.nodes
    }

    /// Makes the application RUNNING. Its reports then name `address` as the master's.
    pub fn register(&self, address: &Address, tracking_url: Option<&str>) -> Result<Registration, YarnError> {
        let request = proto::RegisterApplicationMasterRequest {
            host: Some(address.host.clone()),
            rpc_port: Some(address.port.into()),
            tracking_url: tracking_url.map(str::to_owned),
        };
        let mut response_id = self.response_id.lock();
        let reply = self.link.call(&REGISTER, &request)?;
        *response_id = 0;
        Ok(reply.try_into()?)
    }

    /// Sends changes, fetches news and proves that the master lives.
    ///
    /// After a transient error, send the same request again: it takes effect once and no news is lost.
    pub fn allocate(&self, request: &AllocateRequest) -> Result<Allocation, YarnError> {
        let mut response_id = self.response_id.lock();
        let mut reply = self.link.call(&ALLOCATE, &request.clone().into_wire(*response_id))?;
        *response_id = reply.response_id();
        for entry in std::mem::take(&mut reply.nm_tokens) {
            self.nodes
                .add_token(required(entry.node_id, "token's node")?, present(entry.token, "node token")?);
        }
        Ok(reply.try_into()?)
    }

    /// Returns when it is time to call `allocate`: it has something to tell, or a few seconds have passed.
    ///
    /// One piece of news ends one wait, so a thread may call this in a loop while another allocates.
    pub fn await_news(&self) -> Result<(), YarnError> {
        let request = proto::AwaitNewsRequest { seen: Some(self.news_seen.load(Ordering::Relaxed)) };
        if let Some(reply) = self.link.wait(&AWAIT_NEWS, &request)? {
            self.news_seen.store(reply.seen(), Ordering::Relaxed);
        }
        Ok(())
    }

    /// Ends the application for good. Its other containers are stopped; the master's is left to exit.
    pub fn finish(&self, status: FinalStatus, diagnostics: &str) -> Result<(), YarnError> {
        let request = proto::FinishApplicationMasterRequest {
            diagnostics: Some(diagnostics.to_owned()),
            tracking_url: None,
            final_application_status: Some(status.into()),
        };
        while !self.link.call(&FINISH, &request)?.is_unregistered() {
            std::thread::sleep(self.link.poll_interval);
        }
        Ok(())
    }
}
