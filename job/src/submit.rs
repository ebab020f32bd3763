//! Takes a job from a request to its end, and leaves nothing behind if it does not succeed.

use heddle_common::Config;
use heddle_common::security::{SecretKey, current_user, hadoop_user};
use heddle_fs::{FileStatus, FileSystem, FsPath};
use heddle_mapreduce::{JobId, JobKind, JobPlan, JobRequest, Room, plan};
use heddle_mrappmaster::{Draft, JobDescription, Staging, settings};
use heddle_yarn::{ApplicationSubmission, NewApplication, Resource};

use crate::display::Display;
use crate::interrupt::Shield;
use crate::watch::Watcher;
use crate::{Cluster, Error, JobOutcome, Result, executable};

pub(crate) const PRIVATE_FOLDER: u16 = 0o700;

pub(crate) fn run(
    cluster: &Cluster,
    kind: &JobKind,
    request: JobRequest,
    config: Config,
) -> Result<JobOutcome> {
    let file_systems = cluster.file_systems();
    let mut display = Display::new();
    let application = cluster.yarn.new_application()?;
    let room = room(cluster)?;
    settings::check(&config, application.maximum)?;

    let JobPlan { spec, splits } = plan(kind, request, &config, file_systems, room)?;
    if let Some(output) = &spec.output
        && file_systems.of(output)?.find(output)?.is_some()
    {
        return Err(Error::OutputExists(output.clone()));
    }

    let shield = Shield::raise()?;
    let id = JobId::from(application.id);
    let staging = Staging { dir: staging_dir(cluster)?, job: id };
    let executable = executable::stage(&*file_systems.of(&staging.dir)?, &staging.dir)?.into();
    let draft = match spec.output.clone() {
        Some(output) => Some(Draft::create(&*file_systems.of(&output)?, output, id)?),
        None => None,
    };
    let description = JobDescription {
        config,
        spec,
        splits,
        room,
        largest_container_mb: application.maximum.memory_mb,
        executable,
        staging,
        draft,
    };
    let outcome = submit_and_watch(cluster, application, &description, &shield, &mut display);
    if outcome.is_err() {
        abandon(cluster, &description);
    }
    outcome.or_else(|error| shield.check().and(Err(error)))
}

fn submit_and_watch(
    cluster: &Cluster,
    application: NewApplication,
    description: &JobDescription,
    shield: &Shield,
    display: &mut Display,
) -> Result<JobOutcome> {
    let (config, id) = (&description.config, description.staging.job);
    let secret = SecretKey::generate();
    let master = description.stage(&*cluster.file_systems().of(&description.staging.dir)?, &secret)?;
    let name = config.get(&settings::JOB_NAME)?.unwrap_or_else(|| description.spec.name.clone());
    let size = Resource::new(settings::master_memory_mb(config, application.maximum)?, 1);
    cluster.yarn.submit(ApplicationSubmission {
        application_type: "MAPREDUCE".to_owned(),
        queue: config.get(&settings::QUEUE)?,
        max_attempts: Some(config.get(&settings::MASTER_ATTEMPTS)?),
        ..ApplicationSubmission::new(application.id, &name, size, master)
    })?;
    shield.kill_on_signal(&cluster.yarn, application.id)?;

    display.submitted(id, &name, description.splits.len(), description.spec.reducers);
    let report = Watcher { cluster, staging: &description.staging, secret, shield, display }.wait()?;
    display.ended(id, &report, description.spec.output.as_ref());
    match report.failure {
        None => Ok(JobOutcome { id, counters: report.counters }),
        Some(reason) => Err(Error::Failed { job: id, reason }),
    }
}

/// Each step may fail because it is already done or the cluster is gone. The first error is the one to tell.
fn abandon(cluster: &Cluster, description: &JobDescription) {
    let (file_systems, staging) = (cluster.file_systems(), &description.staging);
    let _ = cluster.yarn.kill(staging.job.0);
    if let Some(draft) = &description.draft {
        let _ = file_systems.of(draft.output()).and_then(|file_system| draft.discard(&*file_system));
    }
    let _ = file_systems.of(&staging.dir).and_then(|file_system| staging.remove_description(&*file_system));
}

fn room(cluster: &Cluster) -> Result<Room> {
    let nodes = cluster.yarn.nodes()?;
    let cores: u64 = nodes.iter().map(|node| node.capability.vcores).sum();
    Ok(Room { cores: u32::try_from(cores).unwrap_or(u32::MAX).max(1), nodes: (nodes.len() as u32).max(1) })
}

/// The user's private staging folder, where Hadoop has it.
fn staging_dir(cluster: &Cluster) -> Result<FsPath> {
    let root = cluster.file_systems().resolve(&cluster.config().get(&settings::STAGING_DIR)?)?;
    let dir = root.join(hadoop_user()).join(".staging");
    let file_system = cluster.file_systems().of(&dir)?;
    check_own(find_or_create(&*file_system, &dir)?)?;
    Ok(dir)
}

fn find_or_create(file_system: &dyn FileSystem, dir: &FsPath) -> Result<FileStatus> {
    if let Some(status) = file_system.find(dir)? {
        return Ok(status);
    }
    file_system.mkdir(dir, PRIVATE_FOLDER, true)?;
    Ok(file_system.status(dir)?)
}

/// Whoever can change a staged file can run code as this user.
pub(crate) fn check_own(status: FileStatus) -> Result<FileStatus> {
    let user = if status.path.is_local() { current_user() } else { hadoop_user() };
    if status.owner == user && status.mode & 0o022 == 0 {
        return Ok(status);
    }
    Err(Error::other(format!(
        "{} must belong to {user} and be writable by nobody else; remove it or set {}",
        status.path,
        settings::STAGING_DIR.key
    )))
}
