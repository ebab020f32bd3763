use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{MsgFlags, recv};
use parking_lot::Mutex;
use prost::Message;

use super::digest::{self, Exchange};
use super::frame::{self, Frame};
use super::{CallError, Method, RemoteError};
use crate::net::{Address, Dialer};
use crate::proto::rpc_request_header::Operation;
use crate::proto::rpc_response_header::RpcStatus;
use crate::proto::rpc_sasl::{SaslAuth, SaslState};
use crate::proto::{
    IpcConnectionContext, RequestHeader, RpcKind, RpcRequestHeader, RpcResponseHeader, RpcSasl,
    UserInformation,
};
use crate::security::{Token, hadoop_user, random_bytes};
use crate::writable::invalid_data;

pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(120);
/// How often a call that may be abandoned asks whether it is still wanted.
const WANT_INTERVAL_MS: u16 = 50;
const MAX_IDLE_CONNECTIONS: usize = 16;

/// Who a client says it is.
#[derive(Debug, Clone)]
pub enum Identity {
    User(String),
    Token(Token),
}

impl Identity {
    /// This process's user, or the one that `HADOOP_USER_NAME` names.
    pub fn current() -> Self {
        Self::User(hadoop_user())
    }
}

/// A blocking client of one server. It connects when first used, and gives each concurrent call a
/// connection of its own. Clones share their connections.
#[derive(Debug, Clone)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    address: Address,
    identity: Identity,
    dialer: Dialer,
    client_id: [u8; 16],
    next_call_id: AtomicI32,
    idle: Mutex<Vec<Connection>>,
}

/// An answer: the rest of a successful frame, or the server's refusal.
type Reply = Result<Bytes, RemoteError>;

type IsWanted<'a> = Option<&'a dyn Fn() -> bool>;

impl Client {
    pub fn new(address: Address, identity: Identity, dialer: Dialer) -> Self {
        let (client_id, next_call_id, idle) = (random_bytes(), AtomicI32::new(0), Mutex::default());
        Self(Arc::new(Shared { address, identity, dialer, client_id, next_call_id, idle }))
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    pub fn call<Q: Message, R: Message + Default>(
        &self,
        method: &Method<Q, R>,
        request: &Q,
    ) -> Result<R, CallError> {
        self.call_with_timeout(method, request, CALL_TIMEOUT)
    }

    pub fn call_with_timeout<Q: Message, R: Message + Default>(
        &self,
        method: &Method<Q, R>,
        request: &Q,
        timeout: Duration,
    ) -> Result<R, CallError> {
        self.call_while(method, request, timeout, None)
    }

    /// Stops waiting for the answer once `is_wanted` says no.
    pub(super) fn call_while<Q: Message, R: Message + Default>(
        &self,
        method: &Method<Q, R>,
        request: &Q,
        timeout: Duration,
        is_wanted: IsWanted,
    ) -> Result<R, CallError> {
        let call_id = self.0.next_call_id.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let call = Frame::new(&self.header(call_id)).with(&RequestHeader {
            method_name: method.name.to_owned(),
            declaring_class_protocol_name: method.protocol.to_owned(),
            client_protocol_version: 1,
        });
        let mut body = self.exchange(method.protocol, method.name, call.with(request), timeout, is_wanted)?;
        frame::next(&mut body).map_err(|error| self.failure(method.name, error))
    }

    fn exchange(
        &self,
        protocol: &str,
        method: &'static str,
        call: Frame,
        timeout: Duration,
        is_wanted: IsWanted,
    ) -> Result<Bytes, CallError> {
        let failure = |error| self.failure(method, error);
        let (mut connection, is_new) = match self.take_idle() {
            Some(connection) => (connection, false),
            None => (self.connect()?, true),
        };
        connection.set_timeout(timeout).map_err(failure)?;
        let mut bytes = call.into_bytes();
        if is_new {
            bytes.splice(..0, self.greeting(&mut connection, protocol, is_wanted).map_err(failure)??);
        }
        let reply = connection.round_trip(&bytes, is_wanted).map_err(failure)?;
        let mut idle = self.0.idle.lock();
        if !connection.is_ended && idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(reply?)
    }

    fn take_idle(&self) -> Option<Connection> {
        std::iter::from_fn(|| self.0.idle.lock().pop()).find(Connection::is_open)
    }

    fn connect(&self) -> Result<Connection, CallError> {
        match self.0.dialer.connect(self.address()) {
            Ok(stream) => Ok(Connection { stream: BufReader::new(stream), timeout: None, is_ended: false }),
            Err(source) => Err(CallError::Connect { address: self.address().clone(), source }),
        }
    }

    /// Runs SASL if there is a token, and returns what must precede the first call.
    fn greeting(
        &self,
        connection: &mut Connection,
        protocol: &str,
        is_wanted: IsWanted,
    ) -> io::Result<Result<Vec<u8>, RemoteError>> {
        let (preamble, user) = match &self.0.identity {
            Identity::User(name) => (&frame::preamble(frame::PLAIN)[..], Some(name.clone())),
            Identity::Token(token) => match connection.prove(token, is_wanted) {
                Ok(Ok(())) => (&[][..], None),
                other => return other.map(|refusal| refusal.map(|()| Vec::new())),
            },
        };
        let context = IpcConnectionContext {
            user_info: Some(UserInformation { effective_user: user }),
            protocol: Some(protocol.to_owned()),
        };
        let context = Frame::new(&self.header(frame::CONTEXT_CALL_ID)).with(&context);
        Ok(Ok([preamble, &context.into_bytes()].concat()))
    }

    fn header(&self, call_id: i32) -> RpcRequestHeader {
        request_header(call_id, &self.0.client_id)
    }

    fn failure(&self, method: &'static str, source: io::Error) -> CallError {
        let address = self.address().clone();
        match source.kind() {
            io::ErrorKind::InvalidData => CallError::Protocol { address, problem: source.to_string() },
            // How a socket's own timeout is reported.
            io::ErrorKind::WouldBlock => {
                CallError::Io { address, method, source: io::ErrorKind::TimedOut.into() }
            }
            _ => CallError::Io { address, method, source },
        }
    }
}

fn request_header(call_id: i32, client_id: &[u8]) -> RpcRequestHeader {
    RpcRequestHeader {
        rpc_kind: Some(RpcKind::RpcProtocolBuffer.into()),
        rpc_op: Some(Operation::RpcFinalPacket.into()),
        call_id,
        client_id: client_id.to_vec(),
        retry_count: Some(if call_id < 0 { -1 } else { 0 }),
    }
}

#[derive(Debug)]
struct Connection {
    stream: BufReader<TcpStream>,
    timeout: Option<Duration>,
    /// The server has said that it is closing this connection.
    is_ended: bool,
}

impl Connection {
    /// Servers close idle connections, and restart. Either shows as something to read.
    fn is_open(&self) -> bool {
        let peek =
            recv(self.stream.get_ref().as_raw_fd(), &mut [0], MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT);
        peek == Err(nix::Error::EAGAIN)
    }

    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        if self.timeout.replace(timeout) != Some(timeout) {
            self.stream.get_ref().set_read_timeout(self.timeout)?;
            self.stream.get_ref().set_write_timeout(self.timeout)?;
        }
        Ok(())
    }

    fn await_answer(&self, is_wanted: &dyn Fn() -> bool) -> io::Result<()> {
        let started = Instant::now();
        while matches!(
            poll(&mut [PollFd::new(self.stream.get_ref().as_fd(), PollFlags::POLLIN)], WANT_INTERVAL_MS),
            Ok(0) | Err(nix::Error::EINTR)
        ) {
            if !is_wanted() || self.timeout.is_some_and(|timeout| started.elapsed() > timeout) {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        Ok(())
    }

    fn round_trip(&mut self, request: &[u8], is_wanted: IsWanted) -> io::Result<Reply> {
        self.stream.get_ref().write_all(request)?;
        is_wanted.map_or(Ok(()), |is_wanted| self.await_answer(is_wanted))?;
        let mut prefix = [0; 4];
        self.stream.read_exact(&mut prefix)?;
        let mut bytes = vec![0; frame::length(prefix, frame::MAX_LENGTH)?];
        self.stream.read_exact(&mut bytes)?;

        let mut bytes = Bytes::from(bytes);
        let header: RpcResponseHeader = frame::next(&mut bytes)?;
        self.is_ended = header.status == RpcStatus::Fatal as i32;
        Ok(if header.status == RpcStatus::Success as i32 {
            Ok(bytes)
        } else {
            Err(RemoteError::new(header.exception_class_name(), header.error_msg()))
        })
    }

    fn prove(&mut self, token: &Token, is_wanted: IsWanted) -> io::Result<Result<(), RemoteError>> {
        let sasl = |state: SaslState, token, auths| {
            let message = RpcSasl { state: state.into(), token, auths };
            Frame::new(&request_header(frame::SASL_CALL_ID, &[])).with(&message).into_bytes()
        };
        let opening =
            [&frame::preamble(frame::SASL)[..], &sasl(SaslState::Negotiate, None, Vec::new())].concat();
        let offer: RpcSasl = match self.round_trip(&opening, is_wanted)? {
            Ok(mut reply) => frame::next(&mut reply)?,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let Some(auth) = offer.auths.into_iter().find(|auth| auth.method == digest::METHOD) else {
            return Ok(Err(RemoteError::invalid_token(format!("the server takes no {} token", token.kind))));
        };
        let exchange = Exchange::from_challenge(auth.challenge(), token)
            .ok_or_else(|| invalid_data("a bad challenge"))?;
        let choice = vec![SaslAuth { challenge: None, ..auth }];
        let proof = sasl(SaslState::Initiate, Some(exchange.response(&token.password)), choice);
        let verdict: RpcSasl = match self.round_trip(&proof, is_wanted)? {
            Ok(mut reply) => frame::next(&mut reply)?,
            Err(refusal) => return Ok(Err(refusal)),
        };
        Ok(if verdict.token() == exchange.confirmation(&token.password) {
            Ok(())
        } else {
            Err(RemoteError::invalid_token("the server did not prove that it knows the token"))
        })
    }
}
