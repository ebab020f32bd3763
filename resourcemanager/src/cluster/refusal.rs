use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::{Expiry, NodeId};

use crate::settings::{EXCLUDE_FILE, INCLUDE_FILE};

/// Why the cluster turned a call down. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Application with id '{0}' doesn't exist in RM.")]
    UnknownApplication(ApplicationId),
    #[error("ApplicationAttempt with id '{0}' doesn't exist in RM.")]
    NoSuchAttempt(AttemptId),
    #[error("Container with id '{0}' doesn't exist in RM.")]
    UnknownContainer(ContainerId),
    #[error("there is no active node {0}; see yarn node -list -all")]
    UnknownNode(NodeId),
    #[error("{0} is not a running attempt")]
    UnknownAttempt(AttemptId),
    #[error("the master of {0} has not registered")]
    NotRegistered(AttemptId),
    #[error("the master of {0} is already registered")]
    AlreadyRegistered(AttemptId),
    #[error("the response id is {given}, but must be {expected}")]
    OutOfSequence { given: i32, expected: i32 },
    #[error("{0} was not issued to this submitter; ask for a new application id")]
    ForeignId(ApplicationId),
    #[error("an application's name, type and tags may have {0} bytes together; shorten them")]
    LongLabels(usize),
    #[error("a master's host and tracking URL may each have {0} bytes; shorten them")]
    LongUrl(usize),
    #[error("Application {id} submitted by user {user} is refused: {problem}")]
    Submission { id: ApplicationId, user: String, problem: Box<heddle_scheduler::Refusal> },
    #[error(transparent)]
    Scheduler(Box<heddle_scheduler::Refusal>),
    #[error("{user} may not {action} {id}, which belongs to {owner}")]
    NotOwner { id: ApplicationId, action: &'static str, user: String, owner: String },
    #[error("{0} has ended")]
    Ended(ApplicationId),
    #[error("the expiry time {0} has passed; give a later one")]
    PastExpiry(Expiry),
    #[error("the node offers {offered_mb} MB, which is outside the range from {least_mb} to {most_mb} MB")]
    NodeSize { offered_mb: u64, least_mb: u64, most_mb: u64 },
    #[error(
        "the node {0} is not allowed in this cluster; see the files that {include} and {exclude} name, then run \
         yarn rmadmin -refreshNodes",
        include = INCLUDE_FILE.key,
        exclude = EXCLUDE_FILE.key
    )]
    Excluded(NodeId),
}

impl Refusal {
    /// The scheduler's reason, if it was the scheduler that refused.
    pub fn of_scheduler(&self) -> Option<&heddle_scheduler::Refusal> {
        match self {
            Self::Submission { problem, .. } | Self::Scheduler(problem) => Some(problem),
            _ => None,
        }
    }

    /// Whether the caller lacks a right.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::NotOwner { .. })
            || matches!(self.of_scheduler(), Some(heddle_scheduler::Refusal::Denied { .. }))
    }
}

impl From<heddle_scheduler::Refusal> for Refusal {
    fn from(problem: heddle_scheduler::Refusal) -> Self {
        Self::Scheduler(Box::new(problem))
    }
}
