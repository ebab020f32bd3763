//! What survives a restart: the epoch, the token keys and a record for each application.

mod file;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

use heddle_common::disk::FormatError;
use serde::{Deserialize, Serialize};

pub use self::file::FileStore;
use crate::cluster::Record;
use crate::keys::Keys;

pub trait StateStore: Send {
    /// Begins a new epoch and returns what earlier ones left. Call it once, first.
    fn take_over(&mut self) -> Result<Stored, StoreError>;

    /// Stores all of the records or none, and returns once they are durable.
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
    fn first() -> Self {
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
}

/// The store of a cluster that is thrown away afterwards.
pub struct NoStore;

impl StateStore for NoStore {
    fn take_over(&mut self) -> Result<Stored, StoreError> {
        Ok(Stored::first())
    }

    fn append(&mut self, _: &[Record]) -> Result<(), StoreError> {
        Ok(())
    }
}
