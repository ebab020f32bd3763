use std::io;
use std::path::{Path, PathBuf};

use heddle_common::ConfigError;
use heddle_common::net::{Address, ListenError};
use heddle_formats::archive::ArchiveError;
use heddle_fs::{FsError, FsPath};

use crate::shuffle::ShuffleError;

/// Why a NodeManager cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum NodeManagerError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Shuffle(#[from] ShuffleError),
    #[error("cannot use the folder for aggregated logs")]
    RemoteLogs(#[from] FsError),
    #[error("the ResourceManager at {address} refused this node: {reason}")]
    Refused { address: Address, reason: String },
    #[error("the NodeManager cannot run")]
    Io(#[from] io::Error),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {path}")]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

/// For `map_err`.
pub fn failed(action: &'static str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> FileError {
    move |source| FileError { action, path: path.as_ref().to_owned(), source }
}

/// Why a container that was accepted never ran.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot localize a file")]
    Source(#[from] FsError),
    #[error(
        "{path} changed on the source file system: its time is {found_ms}, but {expected_ms} was expected"
    )]
    Changed { path: FsPath, expected_ms: u64, found_ms: u64 },
    #[error("{path} cannot be a PUBLIC resource, because {closed} is not open to everyone")]
    NotPublic { path: String, closed: String },
    #[error("cannot unpack {path}")]
    Archive { path: FsPath, source: ArchiveError },
    #[error("the pattern of the files to unpack is not usable")]
    Pattern(#[from] regex::Error),
    #[error("it was stopped before it began")]
    Stopped,
}
