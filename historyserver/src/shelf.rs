//! Finds records when they are asked for, and remembers a bounded number.
//!
//! Users write the records, each in a folder of their own, so none is trusted to be whole or truthful.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use heddle_common::net::Address;
use heddle_common::{Config, ConfigError, describe};
use heddle_fs::{FileStatus, FsError, FsPath};
use heddle_mapreduce::JobId;
use heddle_mrappmaster::client_service::protocol::{MAX_RECORD_MIB, decode_record};
use heddle_mrappmaster::client_service::{Loan, Refusal, Source, page_url};
use heddle_mrappmaster::history::{Archive, JobRecord, JobSummary};
use heddle_yarn::YarnClient;
use parking_lot::Mutex;

use crate::arrivals::await_records;
use crate::settings;

const SHARED_FOLDER: u16 = 0o1777;
/// Of a name in the list of jobs.
const MAX_NAME_BYTES: usize = 512;

/// One version of a file.
type Version = (FsPath, u64, u64);

fn version(file: &FileStatus) -> Version {
    (file.path.clone(), file.modified_ms, file.len)
}

enum Fault {
    /// The file system failed, and may not next time.
    Read(FsError),
    /// The file will never do.
    Content(String),
}

pub struct Shelf {
    archive: Archive,
    yarn: Option<YarnClient>,
    web_address: Address,
    listed_jobs: usize,
    loaded_jobs: usize,
    /// `None` for a record that is unusable. Each lock is held while reading, which bounds memory.
    summaries: Mutex<HashMap<Version, Option<Arc<JobSummary>>>>,
    /// The most recently used is first.
    loaded: Mutex<VecDeque<(Version, Arc<JobRecord>)>>,
}

impl Shelf {
    /// `yarn` tells which jobs have just finished.
    pub fn new(
        config: &Config,
        archive: Archive,
        yarn: Option<YarnClient>,
        web_address: Address,
    ) -> Result<Self, ConfigError> {
        Ok(Self {
            archive,
            yarn,
            web_address,
            listed_jobs: config.get(&settings::LISTED_JOBS)?,
            loaded_jobs: config.get(&settings::LOADED_JOBS)?,
            summaries: Mutex::default(),
            loaded: Mutex::default(),
        })
    }

    /// The latest jobs, in order of id.
    pub fn list(&self) -> Result<Vec<Arc<JobSummary>>, Refusal> {
        self.await_records(None);
        let mut known = self.summaries.lock();
        let mut files = Vec::new();
        for folder in self.folders().map_err(unreadable)? {
            files.extend(self.files_in(&folder).filter(|file| Archive::job_of(&file.path).is_some()));
            if files.len() > self.listed_jobs {
                files.select_nth_unstable_by_key(self.listed_jobs, |file| Reverse(file.modified_ms));
                files.truncate(self.listed_jobs);
            }
        }
        let mut earlier = std::mem::take(&mut *known);
        for file in &files {
            let summary = earlier.remove(&version(file)).or_else(|| self.summarize(file));
            known.extend(summary.map(|summary| (version(file), summary)));
        }
        let mut jobs = Vec::from_iter(known.values().flatten().cloned());
        jobs.sort_unstable_by_key(|job| job.id);
        Ok(jobs)
    }

    /// Makes the root, in which every user may then make a folder.
    pub fn prepare(&self) -> Result<(), FsError> {
        match self.archive.file_system.find(&self.archive.root)? {
            Some(_) => Ok(()),
            None => self.archive.file_system.mkdir(&self.archive.root, SHARED_FOLDER, true),
        }
    }

    /// Deletes the records, whole or half written, that are older than `oldest_ms`.
    pub fn clean(&self, oldest_ms: u64) -> Result<(), FsError> {
        let mut outcome = Ok(());
        for folder in self.folders()? {
            for file in self.files_in(&folder).filter(|file| file.modified_ms < oldest_ms) {
                let name = file.path.name();
                if Archive::job_of(&file.path).is_some()
                    || (name.starts_with(".job_") && name.ends_with(".tmp"))
                {
                    outcome = outcome.and(self.archive.file_system.delete(&file.path, false));
                }
            }
        }
        outcome
    }

    fn await_records(&self, only: Option<JobId>) {
        if let Some(yarn) = &self.yarn {
            await_records(yarn, &self.archive, only);
        }
    }

    fn folders(&self) -> Result<Vec<FsPath>, FsError> {
        match self.archive.file_system.list(&self.archive.root) {
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            entries => Ok(entries?.into_iter().filter(|it| it.is_dir).map(|it| it.path).collect()),
        }
    }

    /// One user's closed folder must not hide the others'.
    fn files_in(&self, folder: &FsPath) -> impl Iterator<Item = FileStatus> + use<> {
        let entries = self.archive.file_system.list(folder);
        let entries = entries.inspect_err(|error| tracing::warn!(%error, "cannot list records"));
        entries.into_iter().flatten().filter(|entry| !entry.is_dir)
    }

    /// The asker's own folder comes first, so that nobody can put a record in front of its owner's.
    fn locate(&self, job: JobId, asker: Option<&str>) -> Result<Option<FileStatus>, FsError> {
        let find = |user: &str| self.archive.file_system.find(&self.archive.path(user, job));
        if let Some(Ok(Some(own))) = asker.filter(|name| !name.contains('/') && *name != "..").map(find) {
            return Ok(Some(own));
        }
        Ok(self.folders()?.iter().find_map(|folder| find(folder.name()).ok().flatten()))
    }

    /// `None` if it should be tried again.
    fn summarize(&self, file: &FileStatus) -> Option<Option<Arc<JobSummary>>> {
        match self.read(file) {
            Ok(JobRecord { summary, .. }) => {
                let short = |text: &str| text[..text.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
                let (name, queue) = (short(&summary.name), short(&summary.queue));
                Some(Some(Arc::new(JobSummary { name, queue, diagnostics: String::new(), ..summary })))
            }
            Err(Fault::Content(problem)) => {
                tracing::warn!(file = %file.path, problem, "a record is unusable");
                Some(None)
            }
            Err(Fault::Read(error)) => {
                tracing::warn!(%error, "cannot read a record");
                None
            }
        }
    }

    fn read(&self, file: &FileStatus) -> Result<JobRecord, Fault> {
        if file.len > MAX_RECORD_MIB << 20 {
            return Err(Fault::Content(format!("it is larger than the limit of {MAX_RECORD_MIB} MiB")));
        }
        let bytes = self.archive.file_system.read(&file.path).map_err(Fault::Read)?;
        let record = decode_record(&bytes).map_err(|error| Fault::Content(describe(&error)))?;
        let JobSummary { user, id, .. } = &record.summary;
        // A local file belongs to an OS user, for whom a job's user may be another name.
        if self.archive.path(user, *id) != file.path || !(file.path.is_local() || file.owner == *user) {
            return Err(Fault::Content(
                "it names another job or user than its place and owner do".to_owned(),
            ));
        }
        Ok(record)
    }
}

fn unreadable(error: FsError) -> Refusal {
    Refusal::Unreadable(format!("cannot read the job history: {error}"))
}

impl Source for Shelf {
    fn record(&self, job: JobId, asker: Option<&str>) -> Result<Loan<'_>, Refusal> {
        let file = match self.locate(job, asker).map_err(unreadable)? {
            Some(file) => file,
            None => {
                self.await_records(Some(job));
                self.locate(job, asker).map_err(unreadable)?.ok_or(Refusal::UnknownJob(job))?
            }
        };
        let (version, mut loaded) = (version(&file), self.loaded.lock());
        let kept = loaded.iter().position(|(known, _)| *known == version).and_then(|at| loaded.remove(at));
        let record = match kept {
            Some((_, record)) => record,
            None => Arc::new(self.read(&file).map_err(|fault| match fault {
                Fault::Read(error) => unreadable(error),
                Fault::Content(problem) => {
                    Refusal::Unreadable(format!("cannot use {}: {problem}", file.path))
                }
            })?),
        };
        loaded.push_front((version, record.clone()));
        loaded.truncate(self.loaded_jobs);
        Ok(Box::new(record))
    }

    fn api_url(&self, _: &JobRecord) -> String {
        format!("http://{}/ws/v1/history/mapreduce", self.web_address)
    }

    fn page_url(&self, job: JobId) -> Option<String> {
        Some(page_url(&self.web_address, job))
    }
}
