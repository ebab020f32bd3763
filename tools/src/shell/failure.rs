use std::io::{self, ErrorKind};

use heddle_common::describe;
use heddle_fs::FsError;

pub type Result<T> = std::result::Result<T, Failure>;

// Scripts look for these words.
pub const NOT_FOUND: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_A_DIRECTORY: &str = "Is a directory";
pub const NOT_A_DIRECTORY: &str = "Is not a directory";

pub enum Failure {
    /// One path failed; the command goes on with the next.
    Item(String),
    /// No other path could fare better.
    Fatal(String),
    /// The reader of our output has all it wants.
    ClosedPipe,
}

impl Failure {
    pub fn at(shown: &str, problem: impl std::fmt::Display) -> Self {
        Self::Item(format!("`{shown}': {problem}"))
    }

    pub fn output(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Fatal(format!("Unable to write to output stream: {error}")),
        }
    }

    /// Words a file system's error about the path that the user knows as `shown`.
    pub fn of(shown: &str) -> impl FnOnce(FsError) -> Self {
        move |error| match &error {
            FsError::Io { path, cause } => match cause.kind() {
                ErrorKind::NotFound => Self::at(shown, NOT_FOUND),
                ErrorKind::AlreadyExists => Self::at(shown, EXISTS),
                ErrorKind::NotConnected => Self::Fatal(describe(cause)),
                _ if path.is_local() => Self::at(shown, cause),
                // The NameNode's messages name their path.
                _ => Self::Item(describe(cause)),
            },
            _ => Self::Item(describe(&error)),
        }
    }
}
