use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tokio::net::TcpListener;

use super::frame::{self, Frame};
use super::{Call, Method, RemoteError, TokenVerifier, server};
use crate::proto::RequestHeader;

/// Resolves to the frame that it was given, with the response appended.
pub(super) type Answer = Pin<Box<dyn Future<Output = Result<Frame, RemoteError>> + Send>>;
type Handler = Box<dyn Fn(Call, Bytes, Frame) -> Answer + Send + Sync>;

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

    /// Serves until dropped, which closes every connection.
    pub async fn serve(self, listener: TcpListener) {
        server::accept_connections(listener, Arc::new(self.service)).await;
    }
}

impl Service {
    pub async fn dispatch(&self, call: Call, mut body: Bytes, reply: Frame) -> Result<Frame, RemoteError> {
        let RequestHeader { method_name: method, declaring_class_protocol_name: protocol, .. } =
            frame::next(&mut body).map_err(|error| RemoteError::invalid_argument(error.to_string()))?;
        let Some(methods) = self.handlers.get(protocol.as_str()) else {
            let problem = format!("this port does not serve {protocol}");
            return Err(RemoteError::new(RemoteError::NO_SUCH_PROTOCOL, problem));
        };
        let Some(handler) = methods.get(method.as_str()) else {
            let problem = format!("Heddle does not implement {method} of {protocol}");
            return Err(RemoteError::new(RemoteError::NO_SUCH_METHOD, problem));
        };
        handler(call, body, reply).await
    }
}
