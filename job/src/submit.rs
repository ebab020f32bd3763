//! Takes a job from a request to its end, and leaves nothing behind if it does not succeed.

use heddle_common::security::{SecretKey, current_user, hadoop_user};
use heddle_common::{Config, clock};
use heddle_fs::{FileStatus, FileSystem, FsPath};
use heddle_mapreduce::{Counters, JobId, JobKind, JobPlan, JobRequest, Room, SIDE_DIR, plan};
use heddle_mrappmaster::{Draft, JobDescription, Staging, settings};
use heddle_yarn::NodeReport;

use crate::display::Display;
use crate::interrupt::Shield;
use crate::side_files::{SideFiles, Wanted};
use crate::watch::Watcher;
use crate::{Cluster, Error, JobOutcome, Result, executable};

pub(crate) const PRIVATE_FOLDER: u16 = 0o700;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attendance {
    Watch,
    /// Return once the job is submitted, with no counters.
    Leave,
}

pub(crate) fn run(
    cluster: &Cluster,
    kind: &JobKind,
    request: JobRequest,
    config: Config,
    side_files: &[Wanted],
    attendance: Attendance,
) -> Result<JobOutcome> {
    let file_systems = cluster.file_systems();
    let mut display = Display::new();
    let application = cluster.yarn.new_application()?;
    let nodes = cluster.yarn.nodes()?;
    let room = room(&nodes);
    settings::check(&config, application.maximum)?;

    let side_files = SideFiles::find(side_files, &config, file_systems)?;
    let JobPlan { spec, splits } = plan_with(&side_files, cluster, kind, request, &config, room)?;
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
    let mut description = JobDescription {
        config,
        spec,
        splits,
        room,
        racks: nodes.into_iter().map(|node| (node.id.host, node.rack)).collect(),
        largest_container: application.maximum,
        submitted_ms: clock::now_ms(),
        executable,
        side_files: Vec::new(),
        staging,
        draft,
    };
    let outcome = side_files.stage(&description.staging).and_then(|staged| {
        description.side_files = staged;
        submit_and_watch(cluster, &description, attendance, &shield, &mut display)
    });
    if outcome.is_err() {
        abandon(cluster, &description);
    }
    outcome.or_else(|error| shield.check().and(Err(error)))
}

/// A job that is sampled runs here, and so needs its side files here.
fn plan_with(
    side_files: &SideFiles,
    cluster: &Cluster,
    kind: &JobKind,
    mut request: JobRequest,
    config: &Config,
    room: Room,
) -> Result<JobPlan> {
    let copies = (kind.is_sampled() && !side_files.is_empty()).then(tempfile::tempdir).transpose()?;
    if let Some(copies) = &copies {
        request.side_dir = copies.path().join(SIDE_DIR);
        side_files.copy_into(&request.side_dir, config)?;
    }
    let mut plan = plan(kind, request, config, cluster.file_systems(), room)?;
    plan.spec.side_dir = SIDE_DIR.into();
    Ok(plan)
}

fn submit_and_watch(
    cluster: &Cluster,
    description: &JobDescription,
    attendance: Attendance,
    shield: &Shield,
    display: &mut Display,
) -> Result<JobOutcome> {
    let id = description.staging.job;
    let secret = SecretKey::generate();
    let master = description.stage(&*cluster.file_systems().of(&description.staging.dir)?, &secret)?;
    cluster.yarn.submit(description.submission(master)?)?;
    shield.kill_on_signal(&cluster.yarn, id.0)?;

    display.submitted(id, &description.name()?, description.splits.len(), description.spec.reducers);
    if attendance == Attendance::Leave {
        return Ok(JobOutcome { id, counters: Counters::new() });
    }
    let report = Watcher { cluster, description, secret, shield, display }.wait()?;
    display.ended(id, &report, description.spec.output.as_ref());
    match report.failure {
        None => Ok(JobOutcome { id, counters: report.counters }),
        Some(reason) if report.was_killed => Err(Error::Killed { job: id, reason }),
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

fn room(nodes: &[NodeReport]) -> Room {
    let cores: u64 = nodes.iter().map(|node| node.capability.vcores).sum();
    Room { cores: u32::try_from(cores).unwrap_or(u32::MAX).max(1), nodes: (nodes.len() as u32).max(1) }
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
