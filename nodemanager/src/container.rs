//! One container, from fetching its files to its exit. All of it happens on the container's own thread.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::describe;
use heddle_common::ids::ContainerId;
use heddle_common::security::{Credentials, TOKEN_FILE_VARIABLE};
use heddle_yarn::{ContainerStatus, LaunchContext, Resource, exit_status};

use crate::account::Account;
use crate::cache::{Cache, Lease, Requester};
use crate::error::{FileError, LaunchError, failed};
use crate::layout::ApplicationDirs;
use crate::process::{BASH, Control, Exit, Program, Supervisor, Tenant};
use crate::script;

const SCRIPT_FILE: &str = "launch_container.sh";
const TOKENS_FILE: &str = "container_tokens";
const STDERR_FILE: &str = "stderr";
const STDERR_TAIL_BYTES: u64 = 4096;

/// What all of a node's containers share.
pub struct Launcher {
    pub cache: Cache,
    pub supervisor: Supervisor,
    /// The variables that are the same for every container.
    pub variables: Vec<(String, OsString)>,
}

pub struct Container {
    pub id: ContainerId,
    pub resource: Resource,
    pub context: LaunchContext,
    pub account: Arc<Account>,
    pub dirs: Arc<ApplicationDirs>,
    pub work_dir: PathBuf,
    pub log_dir: PathBuf,
    pub control: Arc<Control>,
}

impl Container {
    /// Blocks until the container has ended and none of its processes is left.
    pub fn run(&self, launcher: &Launcher) -> ContainerStatus {
        let outcome = self.launch(launcher);
        let (exit, diagnostics) = match (self.control.stop_reason(), &outcome) {
            (Some(reason), _) => (reason.exit_status, reason.diagnostics.into_owned()),
            (None, Ok(Exit { status: 0, .. })) => (0, String::new()),
            (None, Ok(Exit { status, .. })) => (*status, self.explain_failure(*status)),
            (None, Err(error)) => {
                (exit_status::INVALID, format!("Container could not start: {}", describe(error)))
            }
        };
        let peak_rss_kib = outcome.map_or(0, |exit| exit.peak_rss_kib);
        tracing::info!("container finished id={} exit={exit} peak_rss_kib={peak_rss_kib}", self.id);
        ContainerStatus::complete(self.id, exit, diagnostics)
    }

    fn launch(&self, launcher: &Launcher) -> Result<Exit, LaunchError> {
        let requester = Requester {
            application: self.id.attempt.application,
            account: &self.account,
            control: &self.control,
        };
        let leases = self.context.resources.values().map(|resource| launcher.cache.get(resource, &requester));
        let leases = leases.collect::<Result<Vec<_>, _>>()?;
        let Self { id, resource, account, work_dir, log_dir, control, .. } = self;
        let program = {
            let _as_user = account.enter().map_err(failed("take the submitter's rights to", work_dir))?;
            self.prepare(&leases)?;
            self.program(launcher)?
        };
        launcher.supervisor.run(program, Tenant { id: *id, resource: *resource, account, log_dir, control })
    }

    fn prepare(&self, leases: &[Lease]) -> Result<(), FileError> {
        let Self { work_dir, log_dir, .. } = self;
        for dir in [work_dir, &work_dir.join("tmp"), log_dir] {
            fs::create_dir(dir).map_err(failed("create", dir))?;
        }
        // Java programs fail on an empty token file.
        let tokens = match self.context.tokens.as_slice() {
            [] => &Credentials::default().encode(),
            tokens => tokens,
        };
        for (name, contents) in
            [(TOKENS_FILE, tokens), (SCRIPT_FILE, script::write(&self.context, log_dir).as_bytes())]
        {
            let path = work_dir.join(name);
            fs::write(&path, contents).map_err(failed("write", &path))?;
        }
        for (name, lease) in self.context.resources.keys().zip(leases) {
            let link = work_dir.join(name);
            if let Some(parent) = link.parent().filter(|&parent| parent != work_dir) {
                fs::create_dir_all(parent).map_err(failed("create", parent))?;
            }
            std::os::unix::fs::symlink(&lease.path, &link).map_err(failed("link", &link))?;
        }
        Ok(())
    }

    fn program(&self, launcher: &Launcher) -> Result<Program, FileError> {
        const NOTHING: &str = "/dev/null";
        let Self { work_dir, log_dir, account, .. } = self;
        let log = |name| {
            let path = log_dir.join(name);
            File::options().append(true).create_new(true).open(&path).map_err(failed("create", &path))
        };
        let user_dirs = self.dirs.local.iter().filter_map(|dir| dir.ancestors().nth(2));
        let own: [(&str, OsString); 7] = [
            ("HOME", account.home.clone().into()),
            ("PWD", work_dir.into()),
            ("CONTAINER_ID", self.id.to_string().into()),
            ("LOCAL_DIRS", comma_separated(self.dirs.local.iter().map(PathBuf::as_path))),
            ("LOCAL_USER_DIRS", comma_separated(user_dirs)),
            ("LOG_DIRS", log_dir.into()),
            (TOKEN_FILE_VARIABLE, work_dir.join(TOKENS_FILE).into()),
        ];
        let names = ["USER", "LOGNAME", "HADOOP_USER_NAME"].map(|name| (name, account.user.clone().into()));
        let shared = launcher.variables.iter().map(|(name, value)| (name.as_str(), value.clone()));
        // Of two with one name, bash takes the later.
        let variables =
            shared.chain(names).chain(own).map(|(name, value)| [name.into(), value].join("=".as_ref()));
        Ok(Program {
            arguments: vec![BASH.into(), SCRIPT_FILE.into()],
            variables: variables.collect(),
            dir: work_dir.clone(),
            streams: [
                File::open(NOTHING).map_err(failed("open", NOTHING))?,
                log("stdout")?,
                log(STDERR_FILE)?,
            ],
        })
    }

    fn explain_failure(&self, status: i32) -> String {
        let path = self.log_dir.join(STDERR_FILE);
        let headline = format!("Container exited with a non-zero exit code {status}.");
        match self.tail(&path) {
            Ok(tail) if tail.trim().is_empty() => headline,
            Ok(tail) => format!("{headline} The end of {}:\n{}", path.display(), tail.trim_end()),
            Err(error) => format!("{headline} {} is unreadable: {error}", path.display()),
        }
    }

    fn tail(&self, path: &Path) -> io::Result<String> {
        let _as_user = self.account.enter()?;
        // The container may have put a pipe in the file's place, which must not block us.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let length = file.metadata()?.len();
        let mut bytes = vec![0; length.min(STDERR_TAIL_BYTES) as usize];
        file.read_exact_at(&mut bytes, length.saturating_sub(STDERR_TAIL_BYTES))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn comma_separated<'a>(paths: impl Iterator<Item = &'a Path>) -> OsString {
    Vec::from_iter(paths.map(Path::as_os_str)).join(",".as_ref())
}
