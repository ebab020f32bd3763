//! What both sides put on the wire: a preamble, then frames of length-delimited messages.

use std::io;

use bytes::Bytes;
use prost::Message;

use super::RemoteError;
use crate::proto::rpc_response_header::{RpcErrorCode, RpcStatus};
use crate::proto::{RpcRequestHeader, RpcResponseHeader};
use crate::writable::invalid_data;

pub const VERSION: u8 = 9;
pub const PLAIN: u8 = 0;
pub const SASL: u8 = 0xdf;

pub const CONTEXT_CALL_ID: i32 = -3;
pub const PING_CALL_ID: i32 = -4;
pub const SASL_CALL_ID: i32 = -33;

pub const MAX_LENGTH: usize = 128 << 20;

pub fn preamble(authentication: u8) -> [u8; 7] {
    [b'h', b'r', b'p', b'c', VERSION, 0, authentication]
}

/// A frame being written.
pub struct Frame(Vec<u8>);

impl Frame {
    pub fn new(header: &impl Message) -> Self {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend([0; 4]);
        Self(bytes).with(header)
    }

    pub fn success(request: &RpcRequestHeader) -> Self {
        Self::new(&response_header(request, RpcStatus::Success))
    }

    /// `RpcStatus::Error` fails one call, and `RpcStatus::Fatal` the connection.
    pub fn failure(request: &RpcRequestHeader, status: RpcStatus, error: RemoteError) -> Self {
        let code = match (status, error.class.as_str()) {
            (RpcStatus::Fatal, RemoteError::SERVER_FAULT) => RpcErrorCode::FatalInvalidRpcHeader,
            (RpcStatus::Fatal, _) => RpcErrorCode::FatalUnauthorized,
            (_, RemoteError::NO_SUCH_METHOD) => RpcErrorCode::ErrorNoSuchMethod,
            _ => RpcErrorCode::ErrorApplication,
        };
        Self::new(&RpcResponseHeader {
            exception_class_name: Some(error.class),
            error_msg: Some(error.message),
            error_detail: Some(code.into()),
            ..response_header(request, status)
        })
    }

    pub fn with(mut self, message: &impl Message) -> Self {
        message.encode_length_delimited(&mut self.0).expect("a vector has room");
        self
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        let length = self.0.len() as u32 - 4;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0
    }
}

fn response_header(request: &RpcRequestHeader, status: RpcStatus) -> RpcResponseHeader {
    RpcResponseHeader {
        call_id: request.call_id as u32,
        status: status.into(),
        server_ipc_version_num: Some(VERSION.into()),
        client_id: Some(request.client_id.clone()),
        retry_count: request.retry_count,
        ..RpcResponseHeader::default()
    }
}

/// A frame's length, from the four bytes before it.
pub fn length(prefix: [u8; 4], limit: usize) -> io::Result<usize> {
    match u32::from_be_bytes(prefix) as usize {
        length if length <= limit => Ok(length),
        length => Err(invalid_data(format!("a frame of {length} bytes is over the limit of {limit}"))),
    }
}

/// Takes the next message off a frame.
pub fn next<M: Message + Default>(frame: &mut Bytes) -> io::Result<M> {
    M::decode_length_delimited(frame).map_err(invalid_data)
}
