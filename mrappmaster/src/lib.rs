//! The MapReduce application master, and the workers that it starts.
//!
//! Owns a job's life on YARN: which task runs where, retries, and the commit of the output. It must never
//! know what a task does with its records, nor how a job is shown to its submitter.

pub mod client_service;
mod commit;
mod description;
mod error;
pub mod history;
mod journal;
mod master;
pub mod protocol;
pub mod settings;
mod state;
mod submission;
mod worker;

pub use commit::Draft;
pub use description::{JobDescription, Role, SideFile, StagedFile, Staging};
pub use error::MasterError;
pub use master::run_master;
pub use worker::run_worker;
