//! The history server: finds the records that masters leave, serves them, and deletes the old ones.
//!
//! It keeps nothing of its own on disk. It must never know how a job runs, and it shares every answer about
//! one job with the master's `client_service`.

mod arrivals;
mod daemon;
pub mod settings;
mod shelf;
#[cfg(test)]
mod tests;
mod web;

pub use daemon::{HistoryServer, HistoryServerError};
