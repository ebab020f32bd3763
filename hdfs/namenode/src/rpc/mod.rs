//! The NameNode's two protocols. Only this module knows protobuf and Java's exception names.

mod client;
mod datanode;
mod wire;

use std::sync::Arc;

use heddle_common::ipc::{RemoteError, Router};
use heddle_hdfs_client::proto::FsServerDefaults;
use heddle_hdfs_client::protocol::exception;

use crate::refusal::Refusal;
use crate::service::Service;

type Shared = Arc<Service>;
type Result<T> = std::result::Result<T, RemoteError>;

pub use self::wire::server_defaults;

pub fn router(service: Shared, defaults: FsServerDefaults) -> Router<Shared> {
    datanode::routes(client::routes(Router::new(service), defaults))
}

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal {
            Refusal::InvalidPath { .. } => exception::INVALID_PATH,
            Refusal::NotFound(_) | Refusal::ParentMissing(_) | Refusal::NotAFile(_) => exception::NOT_FOUND,
            Refusal::ParentNotDirectory(_) => exception::PARENT_NOT_DIRECTORY,
            Refusal::AlreadyExists(_) => exception::ALREADY_EXISTS,
            Refusal::BeingWritten(_) => exception::ALREADY_BEING_CREATED,
            Refusal::NotEmpty(_) => exception::NOT_EMPTY,
            Refusal::Denied(_) => RemoteError::ACCESS_DENIED,
            Refusal::SafeMode(_) => exception::SAFE_MODE,
            Refusal::NoLease { .. } => exception::LEASE_EXPIRED,
            Refusal::NotReplicatedYet(_) => exception::NOT_REPLICATED_YET,
            Refusal::BadRename { .. }
            | Refusal::BadArgument(_)
            | Refusal::NoRoom { .. }
            | Refusal::UnknownNode(_) => exception::IO,
        };
        Self::new(class, refusal.to_string())
    }
}
