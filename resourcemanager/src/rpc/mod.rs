//! The three IPC ports. Each checks its caller, validates the request and hands it to the cluster.

pub mod client;
pub mod master;
pub mod tracker;

use std::sync::Arc;
use std::time::Duration;

use heddle_common::ids::ApplicationId;
use heddle_common::ipc::RemoteError;
use heddle_yarn::ApplicationState;
use heddle_yarn::protocol::exception;

use crate::cluster::{Cluster, Refusal, Topic};
use crate::shell::Shell;

type Reply<T> = Result<T, RemoteError>;

/// How long a long poll waits for news. Callers' own timeouts are far longer.
const LONG_POLL: Duration = Duration::from_secs(5);

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal {
            Refusal::UnknownApplication(_) => exception::APPLICATION_NOT_FOUND,
            Refusal::UnknownAttempt(_) => exception::ATTEMPT_NOT_FOUND,
            Refusal::NotRegistered(_) => exception::MASTER_NOT_REGISTERED,
            Refusal::AlreadyRegistered(_) | Refusal::OutOfSequence { .. } => {
                exception::INVALID_MASTER_REQUEST
            }
            Refusal::TooLarge { .. } => exception::INVALID_RESOURCE_REQUEST,
            Refusal::NotOwner { .. } => RemoteError::ACCESS_DENIED,
            Refusal::ForeignId(_)
            | Refusal::Queue { .. }
            | Refusal::TooManyApplications(_)
            | Refusal::NodeSize { .. } => exception::YARN,
        };
        RemoteError::new(class, refusal.to_string())
    }
}

/// Waits until the application is in a `wanted` state or forgotten. False if `patience` ran out first.
async fn reaches(
    shell: &Arc<Shell>,
    id: ApplicationId,
    patience: Duration,
    wanted: impl Fn(ApplicationState) -> bool,
) -> bool {
    let question = |cluster: &Cluster| cluster.state(id).map_or(true, &wanted).then_some(());
    shell.wait_for(Topic::Application(id), patience, question).await.is_some()
}
