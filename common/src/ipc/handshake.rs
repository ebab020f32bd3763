//! The server's side of a new connection, up to the point where it knows who is calling.

use std::io;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::digest::{self, Exchange};
use super::frame::{self, Frame};
use super::server::read_request;
use super::{Caller, RemoteError, TokenVerifier};
use crate::proto::rpc_response_header::RpcStatus;
use crate::proto::rpc_sasl::{SaslAuth, SaslState};
use crate::proto::{IpcConnectionContext, RpcRequestHeader, RpcSasl};

/// A stranger may send no more than this at a time.
const MAX_FRAME_LENGTH: usize = 64 << 10;

/// Identifies the caller, or tells it why it may not come in.
pub(super) async fn admit(
    reader: &mut BufReader<OwnedReadHalf>,
    writer: &mut OwnedWriteHalf,
    tokens: Option<&dyn TokenVerifier>,
) -> io::Result<Caller> {
    let mut handshake = Handshake { reader, writer, latest: RpcRequestHeader::default() };
    match handshake.identify(tokens).await {
        Ok(caller) => Ok(caller),
        Err(Failure::Io(error)) => Err(error),
        Err(Failure::Refused(refusal)) => {
            let reply = Frame::failure(&handshake.latest, RpcStatus::Fatal, refusal.clone());
            writer.write_all(&reply.into_bytes()).await?;
            // Closing with a call unread would reset the connection, and could destroy the explanation.
            writer.shutdown().await?;
            tokio::io::copy(&mut reader.take(MAX_FRAME_LENGTH as u64), &mut tokio::io::sink()).await?;
            Err(io::Error::new(io::ErrorKind::PermissionDenied, refusal))
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Failure {
    Io(#[from] io::Error),
    Refused(#[from] RemoteError),
}

struct Handshake<'a> {
    reader: &'a mut BufReader<OwnedReadHalf>,
    writer: &'a mut OwnedWriteHalf,
    /// The header that the next reply answers.
    latest: RpcRequestHeader,
}

impl Handshake<'_> {
    async fn identify(&mut self, tokens: Option<&dyn TokenVerifier>) -> Result<Caller, Failure> {
        let mut preamble = [0; 7];
        self.reader.read_exact(&mut preamble).await?;
        let token_holder = match preamble {
            [b'h', b'r', b'p', b'c', frame::VERSION, _, frame::PLAIN] => None,
            [b'h', b'r', b'p', b'c', frame::VERSION, _, frame::SASL] => self.negotiate(tokens).await?,
            _ => return Err(misspoken(format!("this port speaks Hadoop IPC version {}", frame::VERSION))),
        };
        let context: IpcConnectionContext = frame::next(&mut self.expect(frame::CONTEXT_CALL_ID).await?)?;
        if let Some(caller) = token_holder {
            return Ok(caller);
        }
        let claimed = context.user_info.and_then(|info| info.effective_user);
        Ok(Caller::of_socket(self.writer.local_addr()?, self.writer.peer_addr()?, claimed.as_deref())?)
    }

    /// A stock client opens with SASL whenever it holds any token, so it may still choose to use none.
    async fn negotiate(&mut self, tokens: Option<&dyn TokenVerifier>) -> Result<Option<Caller>, Failure> {
        self.expect(frame::SASL_CALL_ID).await?;
        let Some(tokens) = tokens else {
            self.reply(SaslState::Success, None, Vec::new()).await?;
            return Ok(None);
        };
        let nonce = digest::new_nonce();
        self.reply(SaslState::Negotiate, None, offers(&nonce)).await?;

        let choice: RpcSasl = frame::next(&mut self.expect(frame::SASL_CALL_ID).await?)?;
        if choice.auths.first().is_none_or(|auth| auth.method != digest::METHOD) {
            return Ok(None);
        }
        let malformed = || RemoteError::invalid_token("a malformed DIGEST-MD5 response");
        let exchange = Exchange::from_response(choice.token(), &nonce).ok_or_else(malformed)?;
        let identifier = exchange.token_identifier().ok_or_else(malformed)?;
        let grant = tokens.verify(&identifier)?;
        if !exchange.is_proved_by(choice.token(), &grant.password) {
            return Err(RemoteError::invalid_token("the token's password is wrong").into());
        }
        self.reply(SaslState::Success, Some(exchange.confirmation(&grant.password)), Vec::new()).await?;
        Ok(Some(Caller::of_token(grant.user, identifier, self.writer.peer_addr()?)))
    }

    async fn expect(&mut self, call_id: i32) -> Result<Bytes, Failure> {
        let (header, body) = read_request(self.reader, MAX_FRAME_LENGTH).await?;
        self.latest = header;
        match self.latest.call_id {
            found if found == call_id => Ok(body),
            found => Err(misspoken(format!("expected call id {call_id} while connecting, not {found}"))),
        }
    }

    async fn reply(
        &mut self,
        state: SaslState,
        token: Option<Vec<u8>>,
        auths: Vec<SaslAuth>,
    ) -> io::Result<()> {
        let reply = Frame::success(&self.latest).with(&RpcSasl { state: state.into(), token, auths });
        self.writer.write_all(&reply.into_bytes()).await
    }
}

fn offers(nonce: &str) -> Vec<SaslAuth> {
    let token = SaslAuth {
        method: digest::METHOD.to_owned(),
        mechanism: digest::MECHANISM.to_owned(),
        protocol: Some(String::new()),
        server_id: Some(digest::REALM.to_owned()),
        challenge: Some(digest::challenge(nonce)),
    };
    vec![token, SaslAuth { method: "SIMPLE".to_owned(), ..SaslAuth::default() }]
}

fn misspoken(problem: String) -> Failure {
    RemoteError::new(RemoteError::SERVER_FAULT, problem).into()
}
