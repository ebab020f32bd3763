use std::io;

use heddle_common::config::ConfigError;
use heddle_common::ids::ContainerId;
use heddle_common::ipc::CallError;
use heddle_common::net::Address;

use crate::{InvalidRecord, NodeId};

/// Why a call to YARN failed.
#[derive(Debug, thiserror::Error)]
pub enum YarnError {
    #[error("no ResourceManager answers at {address}; start a cluster with `heddle up`")]
    Unreachable { address: Address, source: io::Error },
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("the server's reply is malformed")]
    Reply(#[from] InvalidRecord),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("the NodeManager at {node} refused {container}: {message}")]
    Refused { node: NodeId, container: ContainerId, message: String },
    #[error("the ResourceManager has given no token for the NodeManager at {0}")]
    NoNodeToken(NodeId),
    #[error("this process must run in a YARN container, but {0}")]
    NotInContainer(String),
}

impl YarnError {
    /// Whether the server answered with this class from [`crate::protocol::exception`].
    pub fn is_class(&self, class: &str) -> bool {
        matches!(self, Self::Call(error) if error.is_class(class))
    }

    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable { .. } => true,
            Self::Call(error) => error.is_transient(),
            _ => false,
        }
    }
}
