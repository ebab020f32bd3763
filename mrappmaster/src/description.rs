//! What a submitter leaves for its master, and how both start the job's executable in a container.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use heddle_common::Config;
use heddle_common::disk::Format;
use heddle_common::net::Address;
use heddle_common::security::{Credentials, SecretKey};
use heddle_fs::{CreateOptions, FileStatus, FileSystem, FsError, FsPath};
use heddle_mapreduce::{JobId, JobSpec, Room, SIDE_DIR, Split};
use heddle_yarn::{LaunchContext, LocalResource, Resource, ResourceKind, Visibility};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::JobReport;
use crate::{Draft, MasterError};

const DESCRIPTION: Format = Format { magic: *b"HJOB", version: 1 };
const REPORT: Format = Format { magic: *b"HREP", version: 1 };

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
    /// The rack of each host that was in it.
    pub racks: BTreeMap<String, String>,
    pub largest_container: Resource,
    pub submitted_ms: u64,
    pub executable: StagedFile,
    pub side_files: Vec<SideFile>,
    pub staging: Staging,
    pub draft: Option<Draft>,
}

impl JobDescription {
    /// Stages the description, and returns the launch context of a master that will read it.
    pub fn stage(&self, file_system: &dyn FileSystem, secret: &SecretKey) -> Result<LaunchContext, FsError> {
        let path = self.staging.description();
        store(file_system, &path, &DESCRIPTION.encode(self))?;
        let mut launch = Role::Master.launch(&self.executable, credentials(secret));
        self.ship_side_files(&mut launch);
        let staged = StagedFile::from(file_system.status(&path)?);
        launch.resources.insert(DESCRIPTION_LINK.to_owned(), staged.resource(Visibility::Application));
        Ok(launch)
    }

    /// Gives a container that runs tasks the job's side files.
    pub(crate) fn ship_side_files(&self, launch: &mut LaunchContext) {
        for SideFile { name, file, is_archive } in &self.side_files {
            // A node keeps for later jobs only what they may ask for again.
            let is_uploaded = file.path.parent() == Some(self.staging.side_files());
            let visibility = if is_uploaded { Visibility::Application } else { Visibility::Private };
            let kind = if *is_archive { ResourceKind::Archive } else { ResourceKind::File };
            let resource = LocalResource { kind, ..file.resource(visibility) };
            launch.resources.insert(format!("{SIDE_DIR}/{name}"), resource);
        }
    }

    pub(crate) fn localized() -> Result<Self, MasterError> {
        DESCRIPTION.load(Path::new(DESCRIPTION_LINK))?.ok_or(MasterError::Missing(DESCRIPTION_LINK))
    }
}

/// A file that every task finds under `name`.
#[derive(Serialize, Deserialize)]
pub struct SideFile {
    pub name: String,
    pub file: StagedFile,
    pub is_archive: bool,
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
        store(file_system, &self.report(), &REPORT.encode(report))
    }

    /// The folder of the side files that were uploaded.
    pub fn side_files(&self) -> FsPath {
        self.dir.join(format!("{}.files", self.job))
    }

    /// Removes the uploaded side files and the journal too.
    pub fn remove_description(&self, file_system: &dyn FileSystem) -> Result<(), FsError> {
        unless_missing(file_system.delete(&self.side_files(), true))?;
        unless_missing(file_system.delete(&self.journal(), true))?;
        unless_missing(file_system.delete(&self.description(), false))
    }

    /// Only for a job that has no output, and so no draft to keep it in.
    pub(crate) fn journal(&self) -> FsPath {
        self.dir.join(format!("{}.journal", self.job))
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

/// Only the owner can read it.
pub(crate) fn store(file_system: &dyn FileSystem, path: &FsPath, encoded: &[u8]) -> Result<(), FsError> {
    let options = CreateOptions { overwrite: true, mode: Some(0o600), ..CreateOptions::default() };
    file_system.write(path, encoded, options)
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
