//! Runs a job in this process, for its unit tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_common::security::SecretKey;
use heddle_fs::FileSystems;
use heddle_mapreduce::{
    Counters, Input, Job, JobId, JobInput, JobKind, JobPlan, JobRequest, LinkError, MapOutputEvent, Room,
    TaskAttemptId, TaskEnvironment, TaskKind, TaskLink, TaskRunner, plan, settings,
};

use crate::Result;
use crate::side_files::{SideFiles, Wanted};

const JOB: JobId = JobId(ApplicationId { cluster_timestamp: 0, id: 1 });
const MEMORY_BYTES: u64 = 1 << 30;

/// A job with its input, to be run with no cluster. It takes the same path through planning, combining,
/// sorting and merging as on one, and each task gets its own copy of the job.
#[must_use]
pub struct Trial<J> {
    job: J,
    inputs: Vec<(Vec<u8>, Option<Input>)>,
    side_files: Vec<(String, Vec<u8>)>,
    archives: Vec<Wanted>,
    config: Config,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct TrialOutcome {
    /// By their paths within the output folder.
    pub files: BTreeMap<String, Vec<u8>>,
    pub counters: Counters,
}

impl<J: Job> Trial<J> {
    /// With one reducer.
    pub fn new(job: J) -> Self {
        Self { job, inputs: Vec::new(), side_files: Vec::new(), archives: Vec::new(), config: Config::new() }
            .reducers(1)
    }

    /// Adds an input that is one file with these contents.
    pub fn input(mut self, contents: impl AsRef<[u8]>) -> Self {
        self.inputs.push((contents.as_ref().to_vec(), None));
        self
    }

    pub fn input_as(mut self, contents: impl AsRef<[u8]>, format: Input) -> Self {
        self.inputs.push((contents.as_ref().to_vec(), Some(format)));
        self
    }

    /// Adds a side file with this name and these contents.
    pub fn side_file(mut self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.side_files.push((name.to_owned(), contents.as_ref().to_vec()));
        self
    }

    /// Adds a local archive or folder, as `PATH` or `PATH#NAME`.
    pub fn side_archive(mut self, path: impl ToString) -> Self {
        self.archives.push(Wanted { spec: path.to_string(), is_archive: true });
        self
    }

    pub fn reducers(self, count: u32) -> Self {
        self.set(settings::REDUCERS.key, count)
    }

    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.config.set(key, value);
        self
    }

    /// An error or a panic in the job's code comes back as the error that its submitter would see.
    pub fn run(self) -> Result<TrialOutcome> {
        let scratch = tempfile::Builder::new().prefix("heddle-trial-").tempdir()?;
        let uri = |name: &str| format!("file://{}/{name}", scratch.path().display());
        let mut request = JobRequest { output: Some(uri("parts")), ..JobRequest::new(&self.job)? };
        for (index, (contents, format)) in self.inputs.into_iter().enumerate() {
            fs::write(scratch.path().join(format!("input-{index}")), contents)?;
            request.inputs.push(JobInput { path: uri(&format!("input-{index}")), format });
        }
        let (kind, files) = (JobKind::of::<J>(), FileSystems::new(&self.config)?);
        let mut wanted = self.archives;
        for (index, (name, contents)) in self.side_files.into_iter().enumerate() {
            fs::write(scratch.path().join(format!("side-{index}")), contents)?;
            wanted.push(Wanted { spec: uri(&format!("side-{index}#{name}")), is_archive: false });
        }
        request.side_dir = scratch.path().join("side");
        SideFiles::find(&wanted, &self.config, &files)?.copy_into(&request.side_dir, &self.config)?;
        let plan = plan(&kind, request, &self.config, &files, Room { cores: 1, nodes: 1 })?;
        fs::create_dir(scratch.path().join("parts"))?;
        let counters = run_tasks(&kind, plan, &self.config, scratch.path())?;
        let mut outcome = TrialOutcome { files: BTreeMap::new(), counters };
        outcome.read(&scratch.path().join("parts"), "")?;
        Ok(outcome)
    }
}

fn run_tasks(
    kind: &JobKind,
    JobPlan { spec, splits }: JobPlan,
    config: &Config,
    dir: &Path,
) -> Result<Counters> {
    let environment = TaskEnvironment {
        job: JOB,
        memory_bytes: MEMORY_BYTES,
        local_dirs: vec![dir.to_owned()],
        host: String::new(),
        shuffle_secret: SecretKey::generate(),
    };
    let (output, reducers, maps) = (spec.output.clone(), spec.reducers, splits.len() as u32);
    let mut runner = TaskRunner::new(kind, spec, config, environment)?;
    let (link, mut counters) = (FinishedMaps(maps), Counters::new());
    for (index, split) in (0..).zip(&splits) {
        counters.merge(&runner.run_map(attempt(TaskKind::Map, index), split, output.as_ref(), &link)?);
    }
    for index in 0..reducers {
        counters.merge(&runner.run_reduce(attempt(TaskKind::Reduce, index), maps, output.as_ref(), &link)?);
    }
    Ok(counters)
}

fn attempt(kind: TaskKind, index: u32) -> TaskAttemptId {
    JOB.task(kind, index).attempt(0)
}

struct FinishedMaps(u32);

impl TaskLink for FinishedMaps {
    fn set_progress(&self, _: f32) {}

    fn map_outputs(&self, seen: usize) -> Result<Vec<MapOutputEvent>, LinkError> {
        if seen > 0 {
            return Err("a map's output has vanished from the trial's folder".into());
        }
        Ok((0..self.0)
            .map(|index| MapOutputEvent { attempt: attempt(TaskKind::Map, index), shuffle: None })
            .collect())
    }

    fn fetch_failed(&self, _: TaskAttemptId) {}
}

impl TrialOutcome {
    /// The part files joined, in order.
    pub fn text(&self) -> String {
        self.text_of("part")
    }

    /// Likewise for one of the job's [named outputs](crate::Output::named).
    pub fn text_of(&self, name: &str) -> String {
        let is_named = |path: &str| path.rsplitn(3, '-').last() == Some(name);
        self.files
            .iter()
            .filter(|(path, _)| is_named(path))
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .collect()
    }

    fn read(&mut self, dir: &Path, prefix: &str) -> Result<()> {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = format!("{prefix}{}", entry.file_name().display());
            if entry.file_type()?.is_dir() {
                self.read(&entry.path(), &format!("{name}/"))?;
            } else {
                self.files.insert(name, fs::read(entry.path())?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::{Emit, Record, TaskContext, TaskResult};

    #[derive(Default, Serialize, Deserialize)]
    struct Prefix(#[serde(skip)] String);

    impl Job for Prefix {
        type Key<'a> = &'a str;
        type Value<'a> = ();
        const TOTAL_ORDER: bool = true;

        fn set_up(&mut self, task: &TaskContext) -> TaskResult {
            self.0 = fs::read_to_string(task.side_file("start")?)?
                + &fs::read_to_string(task.side_file("more/a/b")?)?;
            Ok(())
        }

        fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
            out.emit(&(self.0.clone() + line.text()?), ());
            Ok(())
        }
    }

    #[test]
    fn side_files_reach_the_sampling_and_the_tasks() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("a")).unwrap();
        fs::write(dir.path().join("a/b"), "-").unwrap();
        let trial = || {
            Trial::new(Prefix::default())
                .side_archive(format!("{}#more", dir.path().display()))
                .input("2\n1\n")
        };
        let outcome = trial().side_file("start", "x").reducers(2).run().unwrap();
        assert_eq!(Vec::from_iter(outcome.files.into_values()), [b"x-1\n", b"x-2\n"]);

        assert!(trial().run().unwrap_err().to_string().contains("no side file \"start\""));
        assert!(trial().side_file("more/a", "").run().unwrap_err().to_string().contains("has the name more"));
    }
}
