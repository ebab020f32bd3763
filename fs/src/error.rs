use std::io;

use heddle_common::{ConfigError, describe};

use crate::FsPath;

pub type Result<T, E = FsError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum FsError {
    /// An operation failed. The cause's kind means the same on every file system.
    #[error("{path}: {}", describe(.cause))]
    Io { path: FsPath, cause: io::Error },
    #[error("{text:?} is not a usable path: {problem}")]
    BadPath { text: String, problem: String },
    #[error(transparent)]
    Config(#[from] ConfigError),
}

impl FsError {
    pub fn at(path: &FsPath, cause: impl Into<io::Error>) -> Self {
        Self::Io { path: path.clone(), cause: cause.into() }
    }

    pub fn bad_path(text: impl ToString, problem: impl ToString) -> Self {
        Self::BadPath { text: text.to_string(), problem: problem.to_string() }
    }

    pub fn kind(&self) -> io::ErrorKind {
        match self {
            Self::Io { cause, .. } => cause.kind(),
            Self::BadPath { .. } | Self::Config(_) => io::ErrorKind::InvalidInput,
        }
    }

    /// Whether nothing is at the path, as is also so when a file stands where a folder should.
    pub fn is_not_found(&self) -> bool {
        matches!(self.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    }
}

impl From<FsError> for io::Error {
    fn from(error: FsError) -> Self {
        Self::new(error.kind(), error)
    }
}
