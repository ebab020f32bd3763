//! What a submitter leaves for its master, and how both start the job's executable in a container.

use std::io;
use std::path::Path;

use heddle_common::Config;
use heddle_common::disk::Format;
use heddle_common::net::Address;
use heddle_common::security::{Credentials, SecretKey};
use heddle_fs::{CreateOptions, FileStatus, FileSystem, FsError, FsPath};
use heddle_mapreduce::{JobId, JobSpec, Room, Split};
use heddle_yarn::{LaunchContext, LocalResource, ResourceKind, Visibility};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::JobReport;
use crate::{Draft, MasterError};

const DESCRIPTION: Format = Format { magic: *b"HJOB", version: 1 };
pub(crate) const REPORT: Format = Format { magic: *b"HREP", version: 1 };

/// The names in a container's work folder.
const EXECUTABLE_LINK: &str = "job";
const DESCRIPTION_LINK: &str = "job.description";

/// Hadoop's alias for the secret that guards a job's map outputs. Ours guards its master's port too.
const SECRET_ALIAS: &str = "MapReduceShuffleToken";

/// Everything that a master needs to run a job.
#[derive(Serialize, Deserialize)]
pub struct JobDescription {
    /// The submitter's settings.
    pub config: Config,
    pub spec: JobSpec,
    pub splits: Vec<Split>,
    /// The cluster's size at submission.
    pub room: Room,
    pub largest_container_mb: u64,
    pub executable: StagedFile,
    pub staging: Staging,
    pub draft: Option<Draft>,
}

impl JobDescription {
    /// Stages the description, and returns the launch context of a master that will read it.
    pub fn stage(&self, file_system: &dyn FileSystem, secret: &SecretKey) -> Result<LaunchContext, FsError> {
        let path = self.staging.description();
        store(file_system, &path, DESCRIPTION, self)?;
        let mut launch = Role::Master.launch(&self.executable, credentials(secret));
        let staged = StagedFile::from(file_system.status(&path)?);
        launch.resources.insert(DESCRIPTION_LINK.to_owned(), staged.resource(Visibility::Application));
        Ok(launch)
    }

    pub(crate) fn localized() -> Result<Self, MasterError> {
        DESCRIPTION.load(Path::new(DESCRIPTION_LINK))?.ok_or(MasterError::Missing(DESCRIPTION_LINK))
    }
}

/// One version of a file that NodeManagers can fetch.
#[derive(Serialize, Deserialize)]
pub struct StagedFile {
    path: FsPath,
    size: u64,
    modified_ms: u64,
}

impl From<FileStatus> for StagedFile {
    fn from(status: FileStatus) -> Self {
        Self { path: status.path, size: status.len, modified_ms: status.modified_ms }
    }
}

impl StagedFile {
    fn resource(&self, visibility: Visibility) -> LocalResource {
        let Self { path, size, modified_ms } = self;
        LocalResource {
            url: path.to_string(),
            size: *size,
            modified_ms: *modified_ms,
            kind: ResourceKind::File,
            visibility,
            pattern: None,
        }
    }
}

/// One job's files in its user's private staging folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Staging {
    pub dir: FsPath,
    pub job: JobId,
}

impl Staging {
    /// The report that a master left because no submitter came for it.
    pub fn take_report(&self, file_system: &dyn FileSystem) -> Result<JobReport, FsError> {
        let report = load(file_system, &self.report(), REPORT)?;
        file_system.delete(&self.report(), false)?;
        Ok(report)
    }

    pub(crate) fn leave_report(
        &self,
        file_system: &dyn FileSystem,
        report: &JobReport,
    ) -> Result<(), FsError> {
        store(file_system, &self.report(), REPORT, report)
    }

    pub fn remove_description(&self, file_system: &dyn FileSystem) -> Result<(), FsError> {
        unless_missing(file_system.delete(&self.description(), false))
    }

    fn description(&self) -> FsPath {
        self.dir.join(format!("{}.description", self.job))
    }

    fn report(&self) -> FsPath {
        self.dir.join(format!("{}.report", self.job))
    }
}

/// What a job's executable does in a container. Only arguments say so, since children inherit the environment.
pub enum Role {
    Master,
    Worker { master: Address },
}

impl Role {
    const MASTER_FLAG: &str = "--heddle-master";
    const WORKER_FLAG: &str = "--heddle-worker";

    /// The role that the arguments after the program's name ask for, if any.
    pub fn from_args(args: &[String]) -> Option<Self> {
        match args {
            [flag] if flag == Self::MASTER_FLAG => Some(Self::Master),
            [flag, master] if flag == Self::WORKER_FLAG => {
                Some(Self::Worker { master: master.parse().ok()? })
            }
            _ => None,
        }
    }

    pub(crate) fn launch(&self, executable: &StagedFile, credentials: Credentials) -> LaunchContext {
        let args = match self {
            Self::Master => Self::MASTER_FLAG.to_owned(),
            Self::Worker { master } => {
                format!("{} {}", Self::WORKER_FLAG, LaunchContext::quote(&master.to_string()))
            }
        };
        LaunchContext {
            resources: [(EXECUTABLE_LINK.to_owned(), executable.resource(Visibility::Private))].into(),
            commands: vec![format!(
                "exec ./{EXECUTABLE_LINK} {args} 1>'<LOG_DIR>/stdout' 2>'<LOG_DIR>/stderr'"
            )],
            tokens: credentials.encode(),
            ..LaunchContext::default()
        }
    }
}

pub(crate) fn credentials(secret: &SecretKey) -> Credentials {
    Credentials {
        secrets: [(SECRET_ALIAS.to_owned(), secret.as_bytes().to_vec())].into(),
        ..Credentials::default()
    }
}

pub(crate) fn job_secret(credentials: &Credentials) -> Result<SecretKey, MasterError> {
    credentials
        .secrets
        .get(SECRET_ALIAS)
        .map(SecretKey::from_bytes)
        .ok_or(MasterError::Missing("the job's secret"))
}

pub(crate) fn store(
    file_system: &dyn FileSystem,
    path: &FsPath,
    format: Format,
    value: &impl Serialize,
) -> Result<(), FsError> {
    let options = CreateOptions { overwrite: true, mode: Some(0o600), ..CreateOptions::default() };
    file_system.write(path, &format.encode(value), options)
}

pub(crate) fn load<T: DeserializeOwned>(
    file_system: &dyn FileSystem,
    path: &FsPath,
    format: Format,
) -> Result<T, FsError> {
    format.decode(&file_system.read(path)?).map_err(|error| FsError::at(path, io::Error::other(error)))
}

pub(crate) fn unless_missing(outcome: Result<(), FsError>) -> Result<(), FsError> {
    outcome.or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
}
