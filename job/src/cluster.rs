use heddle_common::Config;
use heddle_fs::FileSystems;
use heddle_mapreduce::{
    Codec, Conventions, Counters, Input, Job, JobId, JobInput, JobKind, JobRequest, OutputFormat, settings,
};
use heddle_mrappmaster::MasterError;
use heddle_yarn::YarnClient;

use crate::Result;
use crate::side_files::Wanted;
use crate::submit::{self, Attendance};

/// What a driver runs its jobs on. Threads may share it to run jobs side by side.
pub struct Cluster {
    config: Config,
    file_systems: FileSystems,
    pub(crate) yarn: YarnClient,
    kinds: Vec<JobKind>,
}

/// A job being described. Nothing happens until [`run`](Self::run).
#[must_use]
pub struct JobBuilder<'a> {
    cluster: &'a Cluster,
    kind: JobKind,
    request: Result<JobRequest>,
    config: Config,
    side_files: Vec<Wanted>,
}

/// A job that has succeeded.
#[derive(Debug)]
#[non_exhaustive]
pub struct JobOutcome {
    pub id: JobId,
    pub counters: Counters,
}

impl Cluster {
    pub(crate) fn new(config: Config, kinds: Vec<JobKind>) -> Result<Self> {
        Ok(Self { file_systems: FileSystems::new(&config)?, yarn: YarnClient::new(&config)?, config, kinds })
    }

    /// The settings, with the command line's `-D` options. Tasks see the same.
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn file_systems(&self) -> &FileSystems {
        &self.file_systems
    }

    /// Begins a job whose tasks each get a copy of `job`.
    pub fn job<J: Job>(&self, job: J) -> JobBuilder<'_> {
        JobBuilder {
            cluster: self,
            kind: JobKind::of::<J>(),
            request: JobRequest::new(&job).map_err(Into::into),
            config: self.config.clone(),
            side_files: Vec::new(),
        }
    }
}

impl JobBuilder<'_> {
    /// The name that listings show. The default is the type's.
    pub fn name(self, name: impl ToString) -> Self {
        self.with(|request| request.name = name.to_string())
    }

    /// Adds a file, a folder of files, a glob, or several of those between commas.
    pub fn input(self, path: impl ToString) -> Self {
        self.inputs([path])
    }

    pub fn inputs(self, paths: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with(|request| request.inputs.extend(paths.into_iter().map(|path| path.to_string().into())))
    }

    /// Adds an input whose format is not the job's own. [`Record::input`](crate::Record::input) tells a map
    /// which one it is reading.
    pub fn input_as(self, path: impl ToString, format: Input) -> Self {
        self.with(|request| request.inputs.push(JobInput { path: path.to_string(), format: Some(format) }))
    }

    /// The folder to create. It appears, whole, only if the job succeeds.
    pub fn output(self, path: impl ToString) -> Self {
        self.with(|request| request.output = Some(path.to_string()))
    }

    pub fn output_format(self, format: OutputFormat) -> Self {
        self.with(|request| request.output_format = Some(format))
    }

    /// Compresses the output. A SequenceFile is compressed in blocks.
    pub fn compress(self, codec: Codec) -> Self {
        let compressed = self.set(settings::OUTPUT_COMPRESS.key, true).set(settings::OUTPUT_CODEC.key, codec);
        compressed.set(settings::OUTPUT_GROUPING.key, "BLOCK")
    }

    /// Ships a file or folder to every task, where [`TaskContext::side_file`](crate::TaskContext::side_file)
    /// finds it by its own name, or by the one in `PATH#NAME`. The path is read as an input's is.
    pub fn side_file(mut self, path: impl ToString) -> Self {
        self.side_files.push(Wanted { spec: path.to_string(), is_archive: false });
        self
    }

    /// Likewise for a zip, jar, tar or gzipped tar file, which tasks see as a folder.
    pub fn side_archive(mut self, path: impl ToString) -> Self {
        self.side_files.push(Wanted { spec: path.to_string(), is_archive: true });
        self
    }

    /// Changes a setting for this job alone.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.config.set(key, value);
        self
    }

    pub fn conventions(self, conventions: Conventions) -> Self {
        self.with(|request| request.conventions = conventions)
    }

    /// Zero makes a map-only job. By default the number follows the input's size and the cluster's.
    pub fn reducers(self, count: u32) -> Self {
        self.with(|request| request.reducers = Some(count))
    }

    /// Submits the job, shows its progress on standard error, and returns when it has ended.
    /// Ctrl-C kills it and gives [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn run(self) -> Result<JobOutcome> {
        self.submit(Attendance::Watch)
    }

    /// Submits the job and leaves it to the cluster.
    pub fn start(self) -> Result<JobId> {
        Ok(self.submit(Attendance::Leave)?.id)
    }

    fn submit(self, attendance: Attendance) -> Result<JobOutcome> {
        if !self.cluster.kinds.iter().any(|kind| kind.name() == self.kind.name()) {
            return Err(MasterError::UnknownJob(self.kind.name().to_owned()).into());
        }
        submit::run(self.cluster, &self.kind, self.request?, self.config, &self.side_files, attendance)
    }

    fn with(mut self, change: impl FnOnce(&mut JobRequest)) -> Self {
        if let Ok(request) = &mut self.request {
            change(request);
        }
        self
    }
}
