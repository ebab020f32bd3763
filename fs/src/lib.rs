//! One blocking file system interface over `hdfs://` and `file://`, with paths and globs.
//!
//! It knows nothing of jobs, records or containers.

mod error;
mod file_system;
mod file_systems;
mod glob;
mod hdfs;
mod local;
mod path;

pub use error::{FsError, Result};
pub use file_system::{BlockLocation, CreateOptions, FileStatus, FileSystem, ReadFile, WriteFile};
pub use file_systems::FileSystems;
pub use path::FsPath;
