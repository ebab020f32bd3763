//! Where finished jobs' records are kept: `ROOT/USER/JOB.history`, which only that user can read.

use std::sync::Arc;

use heddle_common::Config;
use heddle_common::disk::Format;
use heddle_fs::{FileSystem, FileSystems, FsError, FsPath};
use heddle_mapreduce::JobId;

use super::{JobRecord, JobSummary};
use crate::description::{load, store, unless_missing};
use crate::{MasterError, settings};

pub(crate) const RECORD: Format = Format { magic: *b"HHIS", version: 1 };
const SUFFIX: &str = ".history";

pub struct Archive {
    pub file_system: Arc<dyn FileSystem>,
    /// It holds a folder for each user.
    pub root: FsPath,
}

impl Archive {
    pub fn open(config: &Config, file_systems: &FileSystems) -> Result<Self, MasterError> {
        let root = match config.get(&settings::HISTORY_DIR)? {
            Some(dir) => file_systems.resolve(&dir)?,
            None => {
                file_systems.resolve(&config.get(&settings::STAGING_DIR)?)?.join("history/done_intermediate")
            }
        };
        Ok(Self { file_system: file_systems.of(&root)?, root })
    }

    pub fn path(&self, user: &str, job: JobId) -> FsPath {
        self.root.join(user).join(format!("{job}{SUFFIX}"))
    }

    /// The job whose record this is. A file that is still being written has none.
    pub fn job_of(file: &FsPath) -> Option<JobId> {
        file.name().strip_suffix(SUFFIX)?.parse().ok()
    }

    pub fn load(&self, file: &FsPath) -> Result<JobRecord, FsError> {
        load(&*self.file_system, file, RECORD)
    }

    /// The record appears whole, in place of any earlier one.
    pub fn store(&self, record: &JobRecord) -> Result<(), FsError> {
        self.store_encoded(&record.summary, &record.encode())
    }

    pub(crate) fn store_encoded(&self, job: &JobSummary, record: &[u8]) -> Result<(), FsError> {
        let folder = self.root.join(&job.user);
        let unfinished = folder.join(format!(".{}.tmp", job.id));
        self.file_system.mkdir(&folder, 0o700, true)?;
        store(&*self.file_system, &unfinished, record)?;
        self.file_system.replace(&unfinished, &self.path(&job.user, job.id))
    }

    pub fn remove(&self, user: &str, job: JobId) -> Result<(), FsError> {
        unless_missing(self.file_system.delete(&self.path(user, job), false))
    }
}
