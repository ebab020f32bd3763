//! The four IPC ports. Each checks its caller, validates the request and hands it to the cluster.

pub mod admin;
pub mod client;
pub mod master;
pub mod queues;
mod reports;
pub mod tracker;
mod transitions;

use std::time::Duration;

use heddle_common::ipc::RemoteError;
use heddle_scheduler::Refusal::{TooLarge, TooManyAsks};
use heddle_yarn::protocol::exception;

use crate::cluster::Refusal;
use crate::requests::RequestError;

type Reply<T> = Result<T, RemoteError>;

/// How long a long poll waits for news. Callers' own timeouts are far longer.
const LONG_POLL: Duration = Duration::from_secs(5);

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal {
            Refusal::UnknownApplication(_) => exception::APPLICATION_NOT_FOUND,
            Refusal::UnknownAttempt(_) | Refusal::NoSuchAttempt(_) => exception::ATTEMPT_NOT_FOUND,
            Refusal::UnknownContainer(_) => exception::CONTAINER_NOT_FOUND,
            Refusal::NotRegistered(_) => exception::MASTER_NOT_REGISTERED,
            Refusal::AlreadyRegistered(_) | Refusal::OutOfSequence { .. } => {
                exception::INVALID_MASTER_REQUEST
            }
            _ if refusal.is_denial() => RemoteError::ACCESS_DENIED,
            _ if matches!(refusal.of_scheduler(), Some(TooLarge { .. } | TooManyAsks { .. })) => {
                exception::INVALID_RESOURCE_REQUEST
            }
            _ => exception::YARN,
        };
        RemoteError::new(class, refusal.to_string())
    }
}

impl From<RequestError> for RemoteError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::Refused(refusal) => refusal.into(),
            RequestError::Invalid(invalid) => invalid.into(),
            RequestError::NotStored(_) => RemoteError::new(RemoteError::RETRIABLE, error.to_string()),
        }
    }
}
