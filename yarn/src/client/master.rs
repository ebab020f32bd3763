use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use heddle_common::config::Config;
use heddle_common::ipc::Identity;
use heddle_common::net::{Address, Dialer};
use heddle_common::security::{Credentials, Token};
use parking_lot::Mutex;

use super::{ManagerLink, NodeClient};
use crate::protocol::exception::MASTER_NOT_REGISTERED;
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
    session: Arc<Mutex<Session>>,
    news_seen: Arc<AtomicU64>,
}

/// What it takes to go on with a ResourceManager that has restarted.
#[derive(Default)]
struct Session {
    registration: Option<proto::RegisterApplicationMasterRequest>,
    response_id: i32,
    blacklist: BTreeSet<String>,
    /// From a second registration to the next answered `allocate`.
    is_resuming: bool,
}

impl MasterClient {
    /// `credentials` are those of the master's container.
    pub fn new(config: &Config, credentials: &Credentials) -> Result<Self, YarnError> {
        let token = credentials
            .token_of_kind(MasterClaim::KIND)
            .ok_or_else(|| YarnError::NotInContainer(format!("it holds no {}", MasterClaim::KIND)))?;
        Self::with_token(config, token.clone())
    }

    /// For an unmanaged master, whose token is in its application's report.
    pub fn with_token(config: &Config, token: Token) -> Result<Self, YarnError> {
        Ok(Self {
            link: ManagerLink::new(config, &settings::RM_SCHEDULER_ADDRESS, Identity::Token(token))?,
            nodes: NodeClient::new(Dialer::from_config(config)?),
            session: Arc::default(),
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
        let mut session = self.session.lock();
        let reply = self.link.call(&REGISTER, &request)?;
        *session = Session { registration: Some(request), ..Session::default() };
        Ok(reply.try_into()?)
    }

    /// Makes a call. If the ResourceManager has restarted, registers again and repeats it.
    fn resuming<T>(
        &self,
        session: &mut Session,
        call: impl Fn(&Session) -> Result<T, YarnError>,
    ) -> Result<T, YarnError> {
        match (call(session), &session.registration) {
            (Err(error), Some(registration)) if error.is_class(MASTER_NOT_REGISTERED) => {
                // Before the call, whose reply may be lost after it has taken effect.
                (session.response_id, session.is_resuming) = (0, true);
                self.news_seen.store(0, Ordering::Relaxed);
                self.link.call(&REGISTER, registration)?;
                call(session)
            }
            (outcome, _) => outcome,
        }
    }

    /// Sends changes, fetches news and proves that the master lives.
    ///
    /// After a transient error, send the same request again: it takes effect once and no news is lost.
    pub fn allocate(&self, request: &AllocateRequest) -> Result<Allocation, YarnError> {
        let mut session = self.session.lock();
        let mut reply = self.resuming(&mut session, |session| {
            let mut request = request.clone();
            if session.is_resuming {
                request.blacklist_additions.extend(session.blacklist.iter().cloned());
            }
            self.link.call(&ALLOCATE, &request.into_wire(session.response_id))
        })?;
        session.response_id = reply.response_id();
        session.blacklist.extend(request.blacklist_additions.iter().cloned());
        for place in &request.blacklist_removals {
            session.blacklist.remove(place);
        }
        for entry in std::mem::take(&mut reply.nm_tokens) {
            self.nodes
                .add_token(required(entry.node_id, "token's node")?, present(entry.token, "node token")?);
        }
        Ok(Allocation { has_lost_asks: std::mem::take(&mut session.is_resuming), ..reply.try_into()? })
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
        self.finish_at(status, diagnostics, None)
    }

    /// Like [`Self::finish`], with the page that the application's tracking URL leads to from now on.
    pub fn finish_at(
        &self,
        status: FinalStatus,
        diagnostics: &str,
        tracking_url: Option<&str>,
    ) -> Result<(), YarnError> {
        let request = proto::FinishApplicationMasterRequest {
            diagnostics: Some(diagnostics.to_owned()),
            tracking_url: tracking_url.map(str::to_owned),
            final_application_status: Some(status.into()),
        };
        while !self
            .resuming(&mut self.session.lock(), |_| self.link.call(&FINISH, &request))?
            .is_unregistered()
        {
            std::thread::sleep(self.link.poll_interval);
        }
        Ok(())
    }
}
