//! Which application gets the next container, and on which node.
//!
//! `engine` is the one mechanism: asks, placement, delay scheduling, reservations and preemption. A
//! `policy` (capacity, fair or FIFO) gives it the queues, their shares and their limits.
//!
//! It knows no socket, clock or protobuf, and only [`Configuration::read`] reads files.

mod amount;
mod api;
mod configuration;
mod engine;
mod error;
mod policy;
mod queue_spec;
mod report;
pub mod settings;

pub use api::{Admission, Decisions, Grant, Scheduler, Shape, Submission};
pub use configuration::{Configuration, load, watched_file};
pub use error::{LoadError, Refusal};
pub use heddle_common::security::{Acl, User};
pub use report::{ApplicationReport, CapacityMode, Kind, QueueAccess, QueueReport, Usage, UserReport};
