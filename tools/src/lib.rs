//! The file shell and the built-in jobs.

pub mod jobs;
pub mod shell;
