/// Why the NameNode says no. A refused call has changed nothing.
///
/// Tools parse some of these messages, so they follow Hadoop's.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("Invalid path name {path}: {problem}")]
    InvalidPath { path: String, problem: &'static str },
    #[error("File does not exist: {0}")]
    NotFound(String),
    #[error("Parent directory doesn't exist: {0}")]
    ParentMissing(String),
    #[error("{0} (is not a directory)")]
    ParentNotDirectory(String),
    #[error("Path is not a file: {0}")]
    NotAFile(String),
    #[error("{0} already exists")]
    AlreadyExists(String),
    #[error("{0} already exists and is being written by another client")]
    BeingWritten(String),
    #[error("`{0} is non empty': Directory is not empty")]
    NotEmpty(String),
    #[error("Cannot rename {from} to {to}: {problem}")]
    BadRename { from: String, to: String, problem: &'static str },
    #[error("Permission denied: {0}")]
    Denied(String),
    #[error("{0}")]
    BadArgument(String),
    #[error("Name node is in safe mode. {0}")]
    SafeMode(String),
    #[error("{holder} holds no lease on {path}: the file was closed or its lease expired")]
    NoLease { path: String, holder: String },
    #[error("No DataNode has reported the last block of {0} yet")]
    NotReplicatedYet(String),
    #[error(
        "No DataNode can take a block of {path}: {live} running, {excluded} excluded, the rest silent or full"
    )]
    NoRoom { path: String, live: usize, excluded: usize },
    #[error("DataNode {0} is not registered")]
    UnknownNode(String),
}

pub type Result<T> = std::result::Result<T, Refusal>;
