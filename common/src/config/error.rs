use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot open the configuration folder {dir}")]
    Folder { dir: PathBuf, source: io::Error },
    #[error("cannot read {file}")]
    Read { file: PathBuf, source: io::Error },
    #[error("{file}: {problem}")]
    Syntax { file: PathBuf, problem: String },
    #[error("{}{key} is {value:?}, but must be {expected}", prefix(.file))]
    Invalid { key: String, value: String, expected: String, file: Option<PathBuf> },
    #[error("{key} is {value:?}, whose variables refer to each other or number 20 or more")]
    Circular { key: String, value: String },
    #[error("{file}: there is no setting {key}; did you mean {closest}?")]
    UnknownKey { file: PathBuf, key: String, closest: String },
    #[error("{}{key}={value} asks for {protection}, which Heddle lacks; remove it to run without", prefix(.file))]
    Unprotected { key: String, value: String, protection: &'static str, file: Option<PathBuf> },
    #[error("Heddle does not support the generic option {0}")]
    UnsupportedOption(String),
}

impl ConfigError {
    /// A value that parses but breaks a rule. `expected` completes "must be …".
    pub fn invalid(key: impl Into<String>, value: impl ToString, expected: impl Into<String>) -> Self {
        Self::Invalid { key: key.into(), value: value.to_string(), expected: expected.into(), file: None }
    }

    pub(super) fn syntax(file: &Path, problem: impl ToString) -> Self {
        Self::Syntax { file: file.into(), problem: problem.to_string() }
    }
}

fn prefix(file: &Option<PathBuf>) -> String {
    file.as_ref().map_or_else(String::new, |file| format!("{}: ", file.display()))
}
