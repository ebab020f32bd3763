//! A job's type, erased. Each entry point is compiled for that type, with its functions inlined.

use heddle_fs::FsPath;

use crate::plan::sample::{self, Sampler};
use crate::task::error::{CurrentRecord, Fault};
use crate::task::{Buffers, Task, map, reduce};
use crate::{Counters, Input, Job, Piece, Split};

type RunMap = fn(Task, &mut Buffers, &Split, Option<&FsPath>) -> Result<Counters, Fault>;
type RunReduce = fn(Task, &mut Buffers, u32, Option<&FsPath>) -> Result<Counters, Fault>;
type Sample = fn(&mut Sampler, &Piece, &CurrentRecord) -> Result<(), Fault>;

/// The code of one [`Job`] type.
#[derive(Clone, Copy)]
pub struct JobKind {
    name: &'static str,
    pub(crate) input: fn(&[u8]) -> Result<Input, Fault>,
    /// Present if the job asks for total order.
    pub(crate) sample: Option<Sample>,
    pub(crate) run_map: RunMap,
    pub(crate) run_reduce: RunReduce,
}

impl JobKind {
    pub fn of<J: Job>() -> Self {
        Self {
            name: std::any::type_name::<J>(),
            input: |parameters| Ok(decode_job::<J>(parameters)?.input()),
            sample: if J::TOTAL_ORDER { Some(sample::sample_split::<J>) } else { None },
            run_map: map::run::<J>,
            run_reduce: reduce::run::<J>,
        }
    }

    /// Whether planning runs the job's `set_up` and `map`.
    pub fn is_sampled(&self) -> bool {
        self.sample.is_some()
    }

    /// The type's name, by which masters and tasks find it in their copy of the executable.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

pub(crate) fn decode_job<J: Job>(parameters: &[u8]) -> Result<J, Fault> {
    postcard::from_bytes(parameters).map_err(|error| {
        Fault::Job(format!("cannot decode the parameters of {}: {error}", std::any::type_name::<J>()))
    })
}
