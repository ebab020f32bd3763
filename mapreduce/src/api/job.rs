//! The trait that a job implements.

use std::path::{Path, PathBuf};

use heddle_common::Config;
use heddle_fs::{FileSystems, FsPath};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Datum, Input, Output, Piece, Record, Reporter, TaskAttemptId, TaskKind, Values};

/// What a job's functions return. An error fails the job and reaches the submitter's terminal.
pub type TaskResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Folds one more value into a total. It must be associative and commutative.
pub type Combiner<J> = for<'a> fn(&mut <J as Job>::Value<'a>, <J as Job>::Value<'a>);

/// A MapReduce job. The implementing value holds the job's parameters, and each task gets a fresh copy.
/// Mark the fields that hold a task's own state `#[serde(skip)]`, and fill them in [`Job::set_up`].
#[allow(unused_variables)]
pub trait Job: Serialize + DeserializeOwned + 'static {
    /// What maps emit and reducers receive in ascending order.
    type Key<'a>: Datum<'a>;
    type Value<'a>: Datum<'a>;

    /// Merges values of equal keys before the shuffle, any number of times.
    const COMBINER: Option<Combiner<Self>> = None;

    /// How many leading fields of a tuple key make up a group, or all of them. A group goes to one
    /// reducer and one call of `reduce`, with its values in the order of the whole key.
    const GROUP_FIELDS: Option<usize> = None;

    /// Gives each reducer a range of keys, chosen from a sample of the input, so that the part files
    /// are in order one after another. Sampling runs `set_up` and `map` in the submitting process.
    const TOTAL_ORDER: bool = false;

    /// How the input is cut into records. Lines give way to `mapreduce.job.inputformat.class`.
    fn input(&self) -> Input {
        Input::Lines
    }

    /// Runs once in each task, before anything else.
    fn set_up(&mut self, task: &TaskContext) -> TaskResult {
        Ok(())
    }

    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult;

    /// Runs after a map task's last record.
    fn finish_map(&mut self, out: &mut impl Emit<Self>) -> TaskResult {
        Ok(())
    }

    /// Whether a map's pairs pass through [`Job::combine_sorted`] on their way to the shuffle.
    #[inline]
    fn combines_sorted(&self) -> bool {
        false
    }

    /// A combiner that needs more than two values at a time. It gets one buffer of a map's pairs in key
    /// order, and emits any pairs in their place. It runs on a second copy of the job, after its `set_up`.
    fn combine_sorted<'a>(
        &mut self,
        pairs: impl Iterator<Item = (Self::Key<'a>, Self::Value<'a>)>,
        out: &mut impl Emit<Self>,
    ) -> TaskResult {
        pairs.for_each(|(key, value)| out.emit(key, value));
        Ok(())
    }

    /// The reducer for a key, below `reducers`. `None` leaves it to the hash of the key's group, or to
    /// its range under [`Job::TOTAL_ORDER`]. This sees the job's parameters, not the task's state.
    #[inline]
    fn partition(&self, key: &Self::Key<'_>, reducers: u32) -> Option<u32> {
        None
    }

    /// Runs once for each group of keys. By default it hands every pair to [`Job::write`].
    #[inline]
    fn reduce(&mut self, key: Self::Key<'_>, values: &mut Values<Self>, out: &mut Output) -> TaskResult {
        while let Some(value) = values.next() {
            Self::write(values.key(), value, out);
        }
        Ok(())
    }

    /// Runs after a reduce task's last group.
    fn finish_reduce(&mut self, out: &mut Output) -> TaskResult {
        Ok(())
    }

    /// Writes a pair that no `reduce` of the job's own handles: in a map-only job, or by default.
    #[inline]
    fn write(key: Self::Key<'_>, value: Self::Value<'_>, out: &mut Output) {
        out.write(key, value);
    }
}

/// Where a map sends its pairs. If they cannot be stored, the task fails once `map` returns.
pub trait Emit<J: Job> {
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>);

    /// Adds to one of the job's counters.
    fn count(&mut self, group: &str, name: &str, amount: i64);

    /// Whether a pair could not be stored. A function that may emit without end should then return.
    fn has_failed(&self) -> bool;
}

/// What a task knows about itself.
pub struct TaskContext<'a> {
    pub kind: TaskKind,
    /// The task's number among those of its kind.
    pub index: u32,
    pub attempt: TaskAttemptId,
    pub maps: u32,
    pub reducers: u32,
    /// What a map reads: a range of one file, or several small files.
    pub pieces: &'a [Piece],
    pub config: &'a Config,
    pub file_systems: &'a FileSystems,
    /// The job's output folder, which appears when the job succeeds.
    pub output: Option<&'a FsPath>,
    /// Where this attempt's part files go. Other files that it puts there are published with them.
    pub draft_dir: Option<&'a FsPath>,
    /// The local folder that holds the job's side files. It is shared, so do not write in it.
    pub side_dir: &'a Path,
    /// A local folder in which to make temporary files.
    pub scratch_dir: &'a Path,
    /// The most bytes in one record or emitted pair.
    pub longest_record: usize,
    pub reporter: &'a Reporter,
}

impl TaskContext<'_> {
    /// The local path of a side file, or of the folder into which an archive was unpacked.
    pub fn side_file(&self, name: &str) -> TaskResult<PathBuf> {
        let path = self.side_dir.join(name);
        if !path.try_exists()? {
            return Err(format!("the job has no side file {name:?}; ship it with -files or -archives").into());
        }
        Ok(path)
    }
}

/// The part of an encoded key that decides its group.
#[inline]
pub(crate) fn group_of<J: Job>(key: &[u8]) -> &[u8] {
    let Some(count) = J::GROUP_FIELDS else { return key };
    let mut rest = key;
    J::Key::skip_fields(&mut rest, count);
    &key[..key.len() - rest.len()]
}
