use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tokio::net::TcpListener;

use super::frame::{self, Frame};
use super::{Call, Method, RemoteError, TokenVerifier, server};
use crate::ha::protocol::AWAIT_ACTIVE;
use crate::proto::RequestHeader;

/// Resolves to the frame that it was given, with the response appended.
pub(super) type Answer = Pin<Box<dyn Future<Output = Result<Frame, RemoteError>> + Send>>;
type Handler = Box<dyn Fn(Call, Bytes, Frame) -> Answer + Send + Sync>;

/// How long a standby keeps a caller that waits for it to become active.
const ACTIVE_POLL: Duration = Duration::from_secs(1);

/// A server under construction: a handler for each method, all sharing one state.
pub struct Router<S> {
    state: S,
    service: Service,
}

#[derive(Default)]
pub(super) struct Service {
    /// By protocol, then by method.
    handlers: HashMap<&'static str, HashMap<&'static str, Handler>>,
    pub tokens: Option<Arc<dyn TokenVerifier>>,
    is_active: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl<S: Clone + Send + Sync + 'static> Router<S> {
    pub fn new(state: S) -> Self {
        Self { state, service: Service::default() }
    }

    /// Calls on one connection run concurrently, so a handler may wait as long as it likes. Once begun,
    /// it runs to its end even if the caller goes away.
    pub fn route<Q, R, F>(
        mut self,
        method: &Method<Q, R>,
        handler: impl Fn(S, Call, Q) -> F + Send + Sync + 'static,
    ) -> Self
    where
        Q: Message + Default + 'static,
        R: Message + 'static,
        F: Future<Output = Result<R, RemoteError>> + Send + 'static,
    {
        let (state, name) = (self.state.clone(), method.name);
        let erased = move |call, mut body, reply: Frame| -> Answer {
            let response = frame::next(&mut body).map(|request| handler(state.clone(), call, request));
            Box::pin(async move {
                let malformed =
                    |error| RemoteError::invalid_argument(format!("a malformed {name} request: {error}"));
                Ok(reply.with(&response.map_err(malformed)?.await?))
            })
        };
        self.service.handlers.entry(method.protocol).or_default().insert(name, Box::new(erased));
        self
    }

    /// Lets callers in by token too, from any host.
    pub fn tokens(mut self, verifier: Arc<dyn TokenVerifier>) -> Self {
        self.service.tokens = Some(verifier);
        self
    }

    /// Answers as a standby unless `is_active` holds both before a call is handled and after. The calls that ask for
    /// or change a daemon's role are exempt.
    pub fn only_while(mut self, is_active: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let is_active = self.service.is_active.insert(Arc::new(is_active)).clone();
        self.route(&AWAIT_ACTIVE, move |_, _, ()| {
            let is_active = is_active.clone();
            async move {
                if !is_active() {
                    tokio::time::sleep(ACTIVE_POLL).await;
                }
                is_active().then_some(()).ok_or_else(RemoteError::standby)
            }
        })
    }

    /// Serves until dropped, which closes every connection.
    pub async fn serve(self, listener: TcpListener) {
        server::accept_connections(listener, Arc::new(self.service)).await;
    }
}

impl Service {
    pub async fn dispatch(&self, call: Call, mut body: Bytes, reply: Frame) -> Result<Frame, RemoteError> {
        let RequestHeader { method_name: method, declaring_class_protocol_name: protocol, .. } =
            frame::next(&mut body).map_err(|error| RemoteError::invalid_argument(error.to_string()))?;
        let gate = self.is_active.as_ref().filter(|_| protocol != AWAIT_ACTIVE.protocol);
        let check_active =
            || gate.is_none_or(|is_active| is_active()).then_some(()).ok_or_else(RemoteError::standby);
        check_active()?;
        let Some(methods) = self.handlers.get(protocol.as_str()) else {
            let problem = format!("this port does not serve {protocol}");
            return Err(RemoteError::new(RemoteError::NO_SUCH_PROTOCOL, problem));
        };
        let Some(handler) = methods.get(method.as_str()) else {
            let problem = format!("Heddle does not implement {method} of {protocol}");
            return Err(RemoteError::new(RemoteError::NO_SUCH_METHOD, problem));
        };
        let answer = handler(call, body, reply).await;
        check_active().and(answer)
    }
}
