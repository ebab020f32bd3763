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
    #[error("File {0} does not exist, so it cannot be shipped with the job")]
    MissingSideFile(FsPath),
    #[error("cannot ship {spec}: {problem}")]
    SideFile { spec: String, problem: String },
    #[error("{job} failed: {reason}")]
    Failed { job: JobId, reason: String },
    #[error("{job} was killed: {reason}")]
    Killed { job: JobId, reason: String },
    #[error("interrupted, so the job was stopped")]
    Interrupted { signal: i32 },
    #[error("{0}")]
    Other(String),
    #[error("{}", heddle_common::describe(.error.as_ref()))]
    WithExitCode { code: u8, error: Box<Error> },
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

    /// Makes the program end with this code.
    pub fn with_exit_code(self, code: u8) -> Self {
        Self::WithExitCode { code, error: Box::new(self) }
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self {
            Self::WithExitCode { code, .. } => *code,
            Self::Usage(_) => 2,
            Self::Interrupted { signal } => 128 + *signal as u8,
            _ => 1,
        }
    }
}
