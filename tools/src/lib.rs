//! The file shell, the built-in jobs and streaming.

pub mod jobs;
pub mod shell;
pub mod streaming;
