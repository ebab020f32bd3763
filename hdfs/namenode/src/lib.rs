//! The NameNode: the namespace, where its blocks are, and the log that makes it durable.
//!
//! `namespace` and `blocks` decide. They take a request and the time, and leave edits to log and
//! commands to send; they must never know a socket, a clock, a disk or protobuf. `storage` keeps the
//! edits, `rpc` translates calls, and `service` sees that no answer leaves before its edits are on disk.

mod blocks;
mod compact;
mod daemon;
mod namespace;
mod refusal;
mod rpc;
mod service;
pub mod settings;
mod storage;

pub use daemon::{NameNode, NameNodeError};
pub use storage::StorageError;

/// The time of an event. Deadlines use the steady clock, which no one can set.
#[derive(Clone, Copy, Debug, Default)]
struct Now {
    wall_ms: u64,
    steady_ms: u64,
}
