//! Why a task failed.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{fmt, io};

use heddle_common::{ConfigError, describe};
use heddle_fs::FsError;

use super::LinkError;
use crate::{Piece, Split};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The job's code returned an error or broke a rule.
    #[error("{0}")]
    Job(String),
    #[error("panicked at {0}")]
    Panic(String),
    /// The input cannot be read as the job asks. The message names the file.
    #[error("{0}")]
    Input(String),
    #[error("{}", describe(.0))]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error("cannot {action}: {}", describe(.cause))]
    Io { action: String, cause: io::Error },
    #[error("cannot reach the application master: {}", describe(.0.as_ref()))]
    Link(LinkError),
}

impl Fault {
    #[cold]
    pub fn job(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::Job(describe(error.as_ref()))
    }

    pub fn too_long(what: &str, limit: usize) -> Self {
        Self::Input(format!(
            "{what} is longer than {limit} bytes, the limit in this container; raise mapreduce.map.memory.mb"
        ))
    }

    /// Returns a fault that was put aside because the job's code had no way to handle it.
    #[inline]
    pub fn raise(put_aside: &mut Option<Self>) -> Result<(), Self> {
        if put_aside.is_none() { Ok(()) } else { put_aside.take().map_or(Ok(()), Err) }
    }
}

pub trait Context<T> {
    /// `action` completes "cannot …".
    fn context(self, action: impl FnOnce() -> String) -> Result<T, Fault>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: impl FnOnce() -> String) -> Result<T, Fault> {
        self.map_err(|cause| Fault::Io { action: action(), cause })
    }
}

/// A task's failure. Its message is whole: it names the cause and, for a map, the record.
#[derive(Debug)]
pub struct TaskError {
    fault: Box<Fault>,
    record: Option<String>,
}

impl TaskError {
    /// Names the whole split where the job failed, in place of a record.
    pub(super) fn blame_split(self, split: &Split) -> Self {
        Self { record: matches!(*self.fault, Fault::Job(_)).then(|| split.to_string()), ..self }
    }
}

impl From<Fault> for TaskError {
    fn from(fault: Fault) -> Self {
        Self { fault: Box::new(fault), record: None }
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.record {
            Some(record) => write!(f, "{record}: {}", self.fault),
            None => self.fault.fmt(f),
        }
    }
}

impl std::error::Error for TaskError {}

/// The record that the job's `map` is working on.
#[derive(Default)]
pub struct CurrentRecord {
    pub piece: Cell<usize>,
    /// `None` between records.
    pub offset: Cell<Option<u64>>,
}

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs work that calls the job's code on records of `pieces`. A panic becomes an error and prints nothing.
pub fn guard<T>(
    pieces: &[Piece],
    work: impl FnOnce(&CurrentRecord) -> Result<T, Fault>,
) -> Result<T, TaskError> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    let current = CurrentRecord::default();
    let was_guarded = GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&current)));
    GUARDED.set(was_guarded);
    let panicked = |_| Err(Fault::Panic(LAST_PANIC.take().unwrap_or_else(|| "an unknown place".to_owned())));
    outcome.unwrap_or_else(panicked).map_err(|fault| {
        let record = current.offset.get().map(|offset| match &pieces[current.piece.get()].file {
            Some(file) => format!("{file} at offset {offset}"),
            None => format!("record {offset}"),
        });
        TaskError { fault: Box::new(fault), record }
    })
}

fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        // Where a panic aborts, printing it is the only way to report it.
        if !GUARDED.get() || cfg!(panic = "abort") {
            return previous(info);
        }
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        LAST_PANIC.set(Some(format!("{place}: {}", info.payload_as_str().unwrap_or("no message"))));
    }));
}
