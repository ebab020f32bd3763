use std::io;

use heddle_common::ConfigError;
use heddle_common::disk::FormatError;
use heddle_common::ipc::CallError;
use heddle_common::net::ListenError;
use heddle_fs::{FsError, FsPath};
use heddle_mapreduce::TaskError;
use heddle_yarn::YarnError;

/// Why a master or a worker cannot go on. The job itself may, in another container.
#[derive(Debug, thiserror::Error)]
pub enum MasterError {
    #[error("the container lacks {0}")]
    Missing(&'static str),
    #[error("{0} belongs to a later master, or the job has been abandoned")]
    Superseded(FsPath),
    #[error("the job {0} is not registered; add it to the program with Program::job")]
    UnknownJob(String),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Task(#[from] TaskError),
    #[error(transparent)]
    Yarn(#[from] YarnError),
}
