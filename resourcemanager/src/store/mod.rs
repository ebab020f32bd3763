//! What survives a restart: the epoch, the token keys and a record for each application.

mod file;
#[cfg(test)]
mod tests;
mod zookeeper;

use std::io;
use std::path::PathBuf;

use heddle_common::disk::{DecodeError, FormatError};
use heddle_common::ha::zookeeper::ZooKeeperError;
use serde::{Deserialize, Serialize};

pub use self::file::FileStore;
pub use self::zookeeper::{LONGEST_SUBMISSION, Replica, ZooKeeperStore, stored_length};
use crate::cluster::Record;
use crate::keys::Keys;

pub trait StateStore: Send {
    /// Returns once the records are durable. Each application gets its latest one, or keeps an earlier one.
    fn append(&mut self, records: &[Record]) -> Result<(), StoreError>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    pub epoch: u32,
    pub keys: Keys,
    /// The latest record of each application that is not forgotten, in the order of their ids.
    pub records: Vec<Record>,
}

impl Stored {
    pub fn first() -> Self {
        Self { epoch: 0, keys: Keys::generate(), records: Vec::new() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {path}")]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error(transparent)]
    Snapshot(#[from] FormatError),
    #[error(
        "{path} is damaged at byte {offset}: {problem}; restore it, or delete it to lose the latest applications"
    )]
    Damaged { path: PathBuf, offset: usize, problem: String },
    #[error(transparent)]
    ZooKeeper(#[from] ZooKeeperError),
    #[error("cannot use the node `head` in ZooKeeper; delete it to go on with new keys and new masters")]
    DamagedHead(#[source] DecodeError),
}

/// The store of a cluster that is thrown away afterwards.
pub struct NoStore;

impl StateStore for NoStore {
    fn append(&mut self, _: &[Record]) -> Result<(), StoreError> {
        Ok(())
    }
}
