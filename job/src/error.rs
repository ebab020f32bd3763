use std::{fmt, io};

use heddle_common::ConfigError;
use heddle_fs::{FsError, FsPath};
use heddle_mapreduce::{JobId, PlanError, TaskError};
use heddle_mrappmaster::MasterError;
use heddle_yarn::YarnError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a driver failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("usage: {0}")]
    Usage(String),
    #[error("Output directory {0} already exists; remove it or choose another")]
    OutputExists(FsPath),
    #[error("{job} failed: {reason}")]
    Failed { job: JobId, reason: String },
    #[error("{job} was killed: {reason}")]
    Killed { job: JobId, reason: String },
    #[error("interrupted, so the job was stopped")]
    Interrupted { signal: i32 },
    #[error("{0}")]
    Other(String),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Master(#[from] MasterError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Task(#[from] TaskError),
    #[error(transparent)]
    Yarn(#[from] YarnError),
}

impl Error {
    /// The arguments are wrong. `synopsis` shows the right ones.
    pub fn usage(synopsis: impl fmt::Display) -> Self {
        Self::Usage(synopsis.to_string())
    }

    pub fn other(message: impl fmt::Display) -> Self {
        Self::Other(message.to_string())
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Interrupted { signal } => 128 + *signal as u8,
            _ => 1,
        }
    }
}
