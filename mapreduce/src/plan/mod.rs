//! Turns a request for a job into its splits and reducers. This runs in the submitting client.

mod edges;
mod listing;
mod packing;
pub mod sample;
mod splits;

use std::path::PathBuf;

use heddle_common::{Config, ConfigError};
use heddle_fs::{FileSystems, FsError, FsPath};
use heddle_yarn::shuffle::MOST_REDUCERS;
use serde::{Deserialize, Serialize};

pub use self::splits::{Piece, Split};
use crate::input::Layout;
use crate::task::error::guard;
use crate::task::part::OutputSpec;
use crate::{Codec, Input, Job, JobKind, OutputFormat, TaskError, settings};

/// Where a container finds its side files, within its work folder.
pub const SIDE_DIR: &str = "side";

/// Less input than this is not worth another task, even if a core is idle.
const SMALLEST_SHARE: u64 = 4 << 20;
const LARGEST_REDUCER_SHARE: u64 = 1 << 30;
const MOST_MAPS: u64 = 1_000_000;
/// The limit while the submitter reads input. No task takes a longer one either.
const LONGEST_RECORD: usize = 256 << 20;

/// A job as its driver asks for it.
#[derive(Clone, Debug)]
pub struct JobRequest {
    /// The name that lists of applications show.
    pub name: String,
    /// The job's value, encoded.
    pub parameters: Vec<u8>,
    pub inputs: Vec<JobInput>,
    pub output: Option<String>,
    /// `None` leaves it to the settings.
    pub output_format: Option<OutputFormat>,
    pub reducers: Option<u32>,
    pub conventions: Conventions,
    /// Where the side files are while the job is planned.
    pub side_dir: PathBuf,
}

#[derive(Clone, Debug)]
pub struct JobInput {
    /// Files, folders and globs, as the user typed them.
    pub path: String,
    /// `None` takes the job's own.
    pub format: Option<Input>,
}

impl From<String> for JobInput {
    fn from(path: String) -> Self {
        Self { path, format: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Conventions {
    /// Splits and reducers suit the cluster, small files share maps, and parts are named `part-r-00000`.
    Native,
    /// As in Hadoop Streaming: `mapreduce.job.maps` sizes the splits, each of one file, there is one
    /// reducer by default, and parts are named `part-00000`. Tasks leave most of their memory to a script.
    Streaming,
}

impl JobRequest {
    /// A request named after the job's type, with no input or output yet.
    pub fn new<J: Job>(job: &J) -> Result<Self, PlanError> {
        let type_name = std::any::type_name::<J>();
        let parameters = postcard::to_stdvec(job).map_err(|error| {
            PlanError::Invalid(format!("cannot encode the parameters of {type_name}: {error}"))
        })?;
        let name = type_name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(type_name);
        Ok(Self {
            name: name.to_owned(),
            parameters,
            inputs: Vec::new(),
            output: None,
            output_format: None,
            reducers: None,
            conventions: Conventions::Native,
            side_dir: SIDE_DIR.into(),
        })
    }
}

/// What the cluster has to run tasks on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Room {
    pub cores: u32,
    pub nodes: u32,
}

/// What the master and every task know about a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub name: String,
    /// The [`JobKind::name`] of the job's code.
    pub kind: String,
    /// With none, the maps write the output.
    pub reducers: u32,
    pub output: Option<FsPath>,
    /// Where tasks find the side files.
    pub side_dir: PathBuf,
    pub(crate) maps: u32,
    pub(crate) parameters: Vec<u8>,
    pub(crate) conventions: Conventions,
    /// For each of the job's inputs.
    pub(crate) layouts: Vec<Layout>,
    pub(crate) parts: OutputSpec,
    pub(crate) shuffle_codec: Option<Codec>,
    /// Under total order, the first key of each reducer but the first.
    pub(crate) boundaries: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobPlan {
    pub spec: JobSpec,
    /// One for each map.
    pub splits: Vec<Split>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("Input path does not exist: {0}")]
    MissingInput(FsPath),
    #[error("Input Pattern {0} matches 0 files")]
    NoMatch(FsPath),
    #[error("the input {0} is hidden, because its name starts with _ or a dot; rename it")]
    HiddenInput(FsPath),
    #[error("the input {0} is a folder within a folder; set {key}=true to read it", key = settings::INPUT_RECURSIVE.key)]
    NestedFolder(FsPath),
    #[error("{0}")]
    Invalid(String),
    /// The job's code or its input failed, as it would have in a task.
    #[error(transparent)]
    Task(#[from] TaskError),
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error(transparent)]
    Config(#[from] ConfigError),
}

pub fn plan(
    kind: &JobKind,
    request: JobRequest,
    config: &Config,
    files: &FileSystems,
    room: Room,
) -> Result<JobPlan, PlanError> {
    let room = Room { cores: room.cores.max(1), ..room };
    let layouts = layouts(kind, &request, config)?;
    let (splits, weight) = match layouts[..] {
        [Layout::Numbers { count, maps }, ..] => (splits::of_numbers(count, maps)?, 0),
        _ => {
            let inputs = listing::list(&request.inputs, &layouts, config, files)?;
            let splits = splits::of_files(&inputs, request.conventions, config, files, room)?;
            (splits, inputs.iter().map(packing::weight).sum())
        }
    };
    let reducers = match request.reducers.or(config.get(&settings::REDUCERS)?) {
        Some(reducers) if reducers > MOST_REDUCERS => {
            return Err(PlanError::Invalid(format!(
                "a job can have {MOST_REDUCERS} reducers, not {reducers}"
            )));
        }
        Some(reducers) => reducers,
        None if request.conventions == Conventions::Streaming => 1,
        None => reducers_for(weight, room),
    };
    let is_shuffle_compressed = config.get(&settings::MAP_OUTPUT_COMPRESS)?;
    let mut spec = JobSpec {
        name: request.name,
        kind: kind.name().to_owned(),
        reducers,
        output: request.output.map(|output| files.resolve(&output)).transpose()?,
        side_dir: request.side_dir,
        maps: splits.len() as u32,
        parameters: request.parameters,
        conventions: request.conventions,
        layouts,
        parts: OutputSpec::new(request.output_format, config)?,
        shuffle_codec: is_shuffle_compressed.then(|| config.get(&settings::MAP_OUTPUT_CODEC)).transpose()?,
        boundaries: Vec::new(),
    };
    spec.boundaries = sample::boundaries(kind, &spec, &splits, config, files)?;
    Ok(JobPlan { spec, splits })
}

fn layouts(kind: &JobKind, request: &JobRequest, config: &Config) -> Result<Vec<Layout>, PlanError> {
    let own = match guard(&[], |_| (kind.input)(&request.parameters))? {
        Input::Lines => Input::from_config(config)?,
        numbers @ Input::Numbers { .. } => return Ok(vec![Layout::new(numbers, config)?]),
        own => own,
    };
    let layout = |input: &JobInput| match input.format.as_ref().unwrap_or(&own) {
        Input::Numbers { .. } => Err(PlanError::Invalid(format!("{} is a path, not numbers", input.path))),
        format => Layout::new(format.clone(), config),
    };
    request.inputs.iter().map(layout).collect()
}

/// Enough reducers to keep every core busy, in whole waves.
fn reducers_for(input_bytes: u64, room: Room) -> u32 {
    let cores = u64::from(room.cores);
    let waves = input_bytes.div_ceil(LARGEST_REDUCER_SHARE * cores);
    (input_bytes / SMALLEST_SHARE).min(waves * cores).clamp(1, MOST_REDUCERS.into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reducers_follow_the_input_and_the_cores() {
        for (mib, cores, reducers) in
            [(0, 8, 1), (1, 8, 1), (13, 8, 3), (1200, 2, 2), (5000, 2, 6), (1200, 64, 64)]
        {
            assert_eq!(
                reducers_for(mib << 20, Room { cores, nodes: 1 }),
                reducers,
                "{mib} MiB, {cores} cores"
            );
        }
    }
}
