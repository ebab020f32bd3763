use std::io;

use heddle_common::config::ConfigError;
use heddle_common::ipc::{CallError, RemoteError};
use heddle_common::net::Address;

#[derive(Debug, thiserror::Error)]
pub enum HdfsError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("no NameNode answers at {address} ({reason}); start a cluster with `heddle up`")]
    Unreachable { address: Address, reason: io::Error },
    /// The NameNode understood the call and said no. The class is one of [`crate::protocol::exception`].
    #[error(transparent)]
    Refused(RemoteError),
    #[error(transparent)]
    Call(CallError),
    #[error("could not read {block} of {path}: {reasons}")]
    Unreadable { path: String, block: String, reasons: String },
    #[error("could not write {path}: {reason}")]
    Unwritable { path: String, reason: String },
}

impl HdfsError {
    /// The Java class of the NameNode's refusal, if this is one.
    pub fn class(&self) -> Option<&str> {
        match self {
            Self::Refused(refusal) => Some(&refusal.class),
            _ => None,
        }
    }
}

impl From<CallError> for HdfsError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Remote(refusal) => Self::Refused(refusal),
            CallError::Connect { address, source } => Self::Unreachable { address, reason: source },
            other => Self::Call(other),
        }
    }
}
