//! The DataNode: checksummed replicas on one disk, served to whoever holds a block token.
//!
//! It knows blocks by number and must never know files, users' rights or where else a block is.
//! Each transfer has a thread of its own, since it spends its life in blocking disk calls.

mod daemon;
mod link;
mod membership;
mod pool;
mod receive;
mod send;
pub mod settings;
mod store;
mod workers;

pub use daemon::{DataNode, DataNodeError};
