use std::path::PathBuf;

use heddle_common::ConfigError;
use heddle_common::ids::ApplicationId;
use heddle_yarn::Resource;

use crate::amount::in_words;

/// Why a configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("{}queue {queue}: {problem}", .file.as_ref().map_or_else(String::new, |file| format!("{}: ", file.display())))]
    Queue { file: Option<PathBuf>, queue: String, problem: String },
    #[error("yarn.resourcemanager.scheduler.class has changed, which takes a restart of the ResourceManager")]
    OtherScheduler,
    #[error("{} has vanished; to do without its queues, leave an empty <allocations/> in it", .0.display())]
    Vanished(PathBuf),
}

/// Why a submission, an ask or a change to an application is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("unknown queue: {name}; the queues that take applications are {leaves}")]
    UnknownQueue { name: String, leaves: String },
    #[error("several queues are named {0}; give the full path")]
    AmbiguousQueue(String),
    #[error("{0} is not a leaf queue; choose one of the queues below it")]
    NotALeaf(String),
    #[error("the queue {0} is STOPPED")]
    Stopped(String),
    #[error("the queue {queue} cannot be made: {reason}")]
    CannotCreate { queue: String, reason: String },
    #[error("the placement rules reject the application of user {user} for queue {queue}; see {setting}")]
    RejectedByRules { user: String, queue: String, setting: String },
    /// Stock clients expect an `AccessControlException` for this one.
    #[error("user {user} may not {action} in queue {queue}; see {setting}")]
    Denied { user: String, action: String, queue: String, setting: String },
    #[error("{holder} already has {limit} applications, which is its limit; wait, or raise {setting}")]
    TooManyApplications { holder: String, limit: usize, setting: String },
    /// Stock clients expect an `InvalidResourceRequestException` for this one and the next.
    #[error("a container of {} can never be granted: {limit}; ask for less, or raise {setting}", in_words(*.asked))]
    TooLarge { asked: Resource, limit: String, setting: String },
    #[error("an attempt may have at most {limit} {what}")]
    TooManyAsks { what: &'static str, limit: usize },
    #[error("{0} is not waiting or running")]
    UnknownApplication(ApplicationId),
    #[error("{0} has already been submitted")]
    Duplicate(ApplicationId),
    #[error("{application} cannot move to {queue}: {reason}")]
    CannotMove { application: ApplicationId, queue: String, reason: String },
}
