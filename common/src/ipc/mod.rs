//! Hadoop IPC, the protocol of every call between processes.
//!
//! The [`Client`] blocks, since commands and tasks are plain threads and should not pay for a runtime.
//! The server, a [`Router`], runs on Tokio, since it holds many idle connections and long polls.

mod client;
mod digest;
mod encoded;
mod error;
mod failover;
mod frame;
mod handshake;
mod router;
mod server;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use client::{Client, Identity};
pub use encoded::Encoded;
pub use error::{CallError, RemoteError};
pub use failover::FailoverClient;
pub use router::Router;

pub use crate::security::Caller;

/// A method of a protocol, with the types of its request and response.
#[derive(Debug)]
pub struct Method<Request, Response> {
    pub protocol: &'static str,
    pub name: &'static str,
    types: PhantomData<fn(Request) -> Response>,
}

impl<Request, Response> Method<Request, Response> {
    pub const fn new(protocol: &'static str, name: &'static str) -> Self {
        Self { protocol, name, types: PhantomData }
    }

    /// The same method, for a handler that encodes its response itself.
    pub const fn encoded(&self) -> Method<Request, Encoded> {
        Method::new(self.protocol, self.name)
    }
}

/// Declares a protocol's methods once, for its client and its server alike.
#[macro_export]
macro_rules! rpc_methods {
    ($protocol:expr; $($(#[$attribute:meta])* $vis:vis $constant:ident = $name:literal: $request:ty => $response:ty;)+) => {
        $($(#[$attribute])*
        $vis const $constant: $crate::ipc::Method<$request, $response> = $crate::ipc::Method::new($protocol, $name);)+
    };
}

/// What a handler knows about a call besides its request.
#[derive(Debug, Clone)]
pub struct Call {
    pub caller: Arc<Caller>,
    pub retry_id: RetryId,
}

/// The same for every resend of one call, so that a server can apply it once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RetryId {
    pub client_id: [u8; 16],
    pub call_id: i32,
}

/// Recognizes the tokens that a server accepts.
pub trait TokenVerifier: Send + Sync {
    /// Says whom a token stands for and what its password must be. The caller has proved nothing yet.
    fn verify(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError>;
}

pub struct TokenGrant {
    pub user: String,
    pub password: Vec<u8>,
}
