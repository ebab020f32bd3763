//! The one crate that a job's author depends on.
//!
//! A job is one executable: the client that submits, the application master and the tasks. Its `main`
//! registers its [`Job`] types with a [`Program`] and names a driver, which runs only in the client.
//!
//! This crate owns submitting, watching and role dispatch. It must never know how a daemon works.

mod cluster;
mod display;
mod error;
mod executable;
mod interrupt;
mod program;
mod side_files;
mod submit;
mod trial;
mod watch;

pub use cluster::{Cluster, JobBuilder, JobOutcome};
pub use error::{Error, Result};
pub use executable::is_job_binary;
pub use heddle_common::Config;
pub use heddle_fs as fs;
pub use heddle_mapreduce::{
    Codec, Combiner, Conventions, Counters, Datum, Emit, Input, Job, JobId, Output, OutputFormat, Piece,
    Place, PlanError, Record, Reporter, Serde, Sink, TaskAttemptId, TaskContext, TaskKind, TaskResult,
    Values, Words, Writable, counters, index_lzo, settings,
};
pub use program::{Driver, Program};
pub use trial::{Trial, TrialOutcome};
