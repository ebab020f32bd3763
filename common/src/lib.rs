//! What every other crate shares: configuration, ids, topology, Hadoop IPC, tokens and durable files.
//!
//! It knows nothing of applications, blocks or jobs beyond their ids.

mod backoff;
pub mod cache;
pub mod checksum;
pub mod clock;
pub mod config;
pub mod disk;
pub mod ha;
pub mod handover;
#[cfg(feature = "http")]
pub mod http;
pub mod ids;
pub mod ipc;
pub mod net;
pub mod security;
pub mod settings;
pub mod topology;
pub mod writable;

pub use backoff::Backoff;
pub use config::{Config, ConfigError};

/// The messages of `proto/`.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
}

/// An error's message followed by those of its causes, on one line.
pub fn describe(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}"))
}

/// Runs work that reads files or the user database, off the threads that serve calls.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
