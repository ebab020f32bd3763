//! Plays the application master: plans a job and runs its tasks one after another.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_fs::FileSystems;
use heddle_mapreduce::counters::FRAMEWORK;
use heddle_mapreduce::*;
use tempfile::TempDir;

use crate::shuffle_server::ShuffleServer;

const JOB: JobId = JobId(ApplicationId { cluster_timestamp: 1, id: 1 });

pub struct Harness {
    pub config: Config,
    pub inputs: Vec<String>,
    pub reducers: u32,
    pub memory_bytes: u64,
    /// Whether reducers count as being on another node than the maps.
    pub remote: bool,
    pub server: Arc<ShuffleServer>,
    /// Runs on the folder of each map's first output.
    pub after_first_attempt: fn(&Path),
    root: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub parts: Vec<Vec<u8>>,
    pub counters: Counters,
    pub rerun_maps: usize,
}

impl Outcome {
    pub fn text(&self) -> String {
        String::from_utf8(self.parts.concat()).unwrap()
    }

    pub fn counter(&self, name: &str) -> i64 {
        self.counters.get(FRAMEWORK, name)
    }
}

impl Harness {
    /// A job's surroundings, with an empty input folder.
    pub fn new(reducers: u32) -> Self {
        let root = tempfile::Builder::new().prefix("job").tempdir().unwrap();
        fs::create_dir(root.path().join("in")).unwrap();
        Self {
            config: Config::new(),
            inputs: vec![root.path().join("in").display().to_string()],
            reducers,
            memory_bytes: 64 << 20,
            remote: false,
            server: ShuffleServer::start(root.path().join("local")),
            after_first_attempt: |_| {},
            root,
        }
    }

    pub fn with_input(reducers: u32, contents: impl AsRef<[u8]>) -> Self {
        let harness = Self::new(reducers);
        fs::write(harness.path("in/data"), contents).unwrap();
        harness
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn set_split_size(&mut self, bytes: usize) {
        self.config.set("mapreduce.input.fileinputformat.split.maxsize", bytes);
    }

    pub fn plan<J: Job>(&self, job: &J) -> Result<JobPlan, PlanError> {
        let request = JobRequest {
            inputs: self.inputs.iter().cloned().map(Into::into).collect(),
            output: Some(self.path("out").display().to_string()),
            reducers: Some(self.reducers),
            ..JobRequest::new(job)?
        };
        let files = FileSystems::new(&self.config)?;
        plan(&JobKind::of::<J>(), request, &self.config, &files, Room { cores: 1, nodes: 1 })
    }

    pub fn run<J: Job>(&self, job: &J) -> Result<Outcome, TaskError> {
        for dir in ["out", "local"].map(|name| self.path(name)) {
            if dir.exists() {
                fs::remove_dir_all(&dir).unwrap();
            }
            fs::create_dir(dir).unwrap();
        }
        let plan = self.plan(job).unwrap();
        let master = Master { harness: self, kind: JobKind::of::<J>(), plan, events: Mutex::default() };
        let (mut runner, mut counters) = (master.runner(), Counters::new());
        let (maps, output) = (master.plan.splits.len(), master.plan.spec.output.as_ref());
        for index in 0..maps {
            let attempt = JOB.task(TaskKind::Map, index as u32).attempt(0);
            counters.merge(&master.run_map(&mut runner, attempt)?);
            (self.after_first_attempt)(&self.path(&format!("local/output/{attempt}")));
        }
        for index in 0..self.reducers {
            let attempt = JOB.task(TaskKind::Reduce, index).attempt(0);
            counters.merge(&runner.run_reduce(attempt, maps as u32, output, &master)?);
        }
        let mut paths: Vec<_> =
            fs::read_dir(self.path("out")).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let rerun_maps = master.events.lock().unwrap().len() - maps;
        Ok(Outcome {
            parts: paths.iter().map(|path| fs::read(path).unwrap()).collect(),
            counters,
            rerun_maps,
        })
    }
}

struct Master<'a> {
    harness: &'a Harness,
    kind: JobKind,
    plan: JobPlan,
    events: Mutex<Vec<MapOutputEvent>>,
}

impl Master<'_> {
    fn runner(&self) -> TaskRunner {
        let harness = self.harness;
        let environment = TaskEnvironment {
            job: JOB,
            memory_bytes: harness.memory_bytes,
            local_dirs: vec![harness.path("local")],
            host: if harness.remote { "127.0.0.2" } else { "127.0.0.1" }.to_owned(),
            shuffle_secret: harness.server.secret.clone(),
        };
        TaskRunner::new(&self.kind, self.plan.spec.clone(), &harness.config, environment).unwrap()
    }

    fn run_map(&self, runner: &mut TaskRunner, attempt: TaskAttemptId) -> Result<Counters, TaskError> {
        let split = &self.plan.splits[attempt.task.index as usize];
        let counters = runner.run_map(attempt, split, self.plan.spec.output.as_ref(), self)?;
        let shuffle = Some(self.harness.server.address.clone());
        self.events.lock().unwrap().push(MapOutputEvent { attempt, shuffle });
        Ok(counters)
    }
}

impl TaskLink for Master<'_> {
    fn set_progress(&self, progress: f32) {
        assert!((0.0..=1.0).contains(&progress), "{progress}");
    }

    fn map_outputs(&self, seen: usize) -> Result<Vec<MapOutputEvent>, LinkError> {
        let news = self.events.lock().unwrap()[seen..].to_vec();
        if news.is_empty() { Err("the reducer would wait for ever".into()) } else { Ok(news) }
    }

    fn fetch_failed(&self, failed: TaskAttemptId) {
        self.run_map(&mut self.runner(), failed.task.attempt(failed.attempt + 1)).unwrap();
    }
}

/// The lines of a text whose every line ends with LF.
pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap()).collect()
}
