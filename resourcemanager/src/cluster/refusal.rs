use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_yarn::Resource;

use crate::scheduler::QueueError;
use crate::settings;

/// Why the cluster turned a call down. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Application with id '{0}' doesn't exist in RM.")]
    UnknownApplication(ApplicationId),
    #[error("{0} is not a running attempt")]
    UnknownAttempt(AttemptId),
    #[error("the master of {0} has not registered")]
    NotRegistered(AttemptId),
    #[error("the master of {0} is already registered")]
    AlreadyRegistered(AttemptId),
    #[error("the response id is {given}, but must be {expected}")]
    OutOfSequence { given: i32, expected: i32 },
    #[error(
        "a container of {asked} was requested, but the largest allowed is {maximum}; ask for less, or raise \
         yarn.nodemanager.resource.* and yarn.scheduler.maximum-allocation-*"
    )]
    TooLarge { asked: Resource, maximum: Resource },
    #[error("{0} was not issued to this submitter; ask for a new application id")]
    ForeignId(ApplicationId),
    #[error("Application {id} submitted by user {user} is refused: {problem}")]
    Queue { id: ApplicationId, user: String, problem: QueueError },
    #[error("{0} applications already wait or run; try later, or raise {key}", key = settings::MAX_APPLICATIONS.key)]
    TooManyApplications(usize),
    #[error("{user} may not kill {id}, which belongs to {owner}")]
    NotOwner { id: ApplicationId, user: String, owner: String },
    #[error("the node offers {offered_mb} MB, which is outside the range from {least_mb} to {most_mb} MB")]
    NodeSize { offered_mb: u64, least_mb: u64, most_mb: u64 },
}
