//! What a job's author sees.

pub mod datum;
pub mod format;
pub mod job;
pub mod output;
pub mod record;
pub mod reporter;
pub mod serde_datum;
pub mod values;
