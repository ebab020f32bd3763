//! What a job's author sees.

pub mod datum;
pub mod job;
pub mod output;
pub mod record;
pub mod values;
