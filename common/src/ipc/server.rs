//! Accepts connections, reads their calls and writes the answers.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::frame::{self, Frame};
use super::router::Service;
use super::{Call, Caller, RemoteError, RetryId, handshake};
use crate::proto::rpc_response_header::RpcStatus;
use crate::proto::{RpcKind, RpcRequestHeader};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// Beyond this many unanswered calls, a connection is not read.
const MAX_CALLS_IN_FLIGHT: usize = 1024;
/// Accepting fails when descriptors run out, which only time can mend.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(super) async fn accept_connections(listener: TcpListener, service: Arc<Service>) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let service = service.clone();
                connections.spawn(async move {
                    if let Err(error) = serve_connection(stream, service).await {
                        tracing::debug!(%peer, %error, "connection ended");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn serve_connection(stream: TcpStream, service: Arc<Service>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::new(reader);
    let handshake = handshake::admit(&mut reader, &mut writer, service.tokens.as_deref());
    let caller = Arc::new(tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await??);

    let writer = Arc::new(Mutex::new(writer));
    let mut calls = JoinSet::new();
    let end = loop {
        let (header, body) = match read_request(&mut reader, frame::MAX_LENGTH).await {
            Ok((header, _)) if header.call_id == frame::PING_CALL_ID => continue,
            Ok(request) => request,
            Err(error) => break error,
        };
        let (service, caller, writer) = (service.clone(), caller.clone(), writer.clone());
        calls.spawn(async move {
            let reply = answer(&service, caller, &header, body).await;
            let reply = reply.unwrap_or_else(|error| Frame::failure(&header, RpcStatus::Error, error));
            // A caller that has gone shows up in the next read.
            let _ = writer.lock().await.write_all(&reply.into_bytes()).await;
        });
        while calls.try_join_next().is_some() {}
        if calls.len() >= MAX_CALLS_IN_FLIGHT {
            calls.join_next().await;
        }
    };
    calls.join_all().await;
    if end.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(end) }
}

pub(super) async fn read_request(
    reader: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<(RpcRequestHeader, Bytes)> {
    let mut prefix = [0; 4];
    reader.read_exact(&mut prefix).await?;
    let length = frame::length(prefix, limit)?;
    // Grown as bytes arrive, so that a false length allocates little.
    let mut bytes = Vec::with_capacity(length.min(64 << 10));
    if reader.take(length as u64).read_to_end(&mut bytes).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = Bytes::from(bytes);
    Ok((frame::next(&mut bytes)?, bytes))
}

async fn answer(
    service: &Service,
    caller: Arc<Caller>,
    header: &RpcRequestHeader,
    body: Bytes,
) -> Result<Frame, RemoteError> {
    if header.rpc_kind() != RpcKind::RpcProtocolBuffer {
        return Err(RemoteError::new(RemoteError::NO_SUCH_PROTOCOL, "only protobuf calls are served"));
    }
    let client_id = header.client_id[..].try_into();
    let client_id =
        client_id.map_err(|_| RemoteError::invalid_argument("a client id must be 16 bytes long"))?;
    let call = Call { caller, retry_id: RetryId { client_id, call_id: header.call_id } };

    // A bug in a handler fails its call, rather than leave the caller waiting.
    let mut dispatch = pin!(service.dispatch(call, body, Frame::success(header)));
    std::future::poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| dispatch.as_mut().poll(context))).unwrap_or_else(|_| {
            Poll::Ready(Err(RemoteError::new(RemoteError::SERVER_FAULT, "the server hit a bug; see its log")))
        })
    })
    .await
}
