//! The mapper and reducer API and the task runtime.
//!
//! Owns the [`Job`] trait, the planning of a job's splits and reducers, and everything a task does:
//! read, map, combine, sort, spill, fetch, merge, reduce and write.
//!
//! It must never know how tasks are scheduled, retried or committed. It reaches the application
//! master only through [`TaskLink`].

mod api;
pub mod counters;
pub mod ids;
mod input;
mod kind;
mod liveness;
mod plan;
pub mod settings;
mod sort;
mod task;

pub use api::datum::{Datum, Place, Sink};
pub use api::format::{Input, OutputFormat};
pub use api::job::{Combiner, Emit, Job, TaskContext, TaskResult};
pub use api::output::Output;
pub use api::record::{Record, Words};
pub use api::reporter::Reporter;
pub use api::serde_datum::Serde;
pub use api::values::Values;
pub use counters::Counters;
pub use heddle_formats::Codec;
pub use heddle_formats::sequence::Writable;
pub use ids::{JobId, TaskAttemptId, TaskId, TaskKind};
pub use input::index_lzo;
pub use kind::JobKind;
pub use liveness::has_advanced;
pub use plan::{
    Conventions, JobInput, JobPlan, JobRequest, JobSpec, Piece, PlanError, Room, SIDE_DIR, Split, plan,
};
pub use task::{LinkError, MapOutputEvent, Phase, TaskEnvironment, TaskError, TaskLink, TaskRunner};
