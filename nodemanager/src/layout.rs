//! The node's folders, in Hadoop's layout, and their removal in the background.
//!
//! A submitter owns only `usercache/USER/appcache/APPLICATION` and the application's log folder. All
//! above those is the NodeManager's, so it can remove them without following a user's link.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use heddle_common::config::Setting;
use heddle_common::disk::lock_dir;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::{Config, ConfigError, clock};

use crate::account::Account;
use crate::error::{FileError, NodeManagerError, failed};
use crate::settings;

const USER_CACHE: &str = "usercache";
const FILE_CACHE: &str = "filecache";
const TRASH: &str = "nmTrash";

pub struct Layout {
    local_dirs: Vec<PathBuf>,
    log_dirs: Vec<PathBuf>,
    /// Names entries of the caches and the trash. It starts from the time, to differ from earlier runs'.
    next_number: AtomicU64,
    to_janitor: mpsc::Sender<Chore>,
    _locks: Vec<File>,
}

enum Chore {
    Remove(PathBuf),
    /// Dropped when every earlier chore is done.
    Signal {
        _done: mpsc::Sender<()>,
    },
}

/// One application's folders, one in each local folder and one in each log folder.
pub struct ApplicationDirs {
    pub local: Vec<PathBuf>,
    pub logs: Vec<PathBuf>,
}

impl ApplicationDirs {
    pub fn work_dir(&self, id: ContainerId) -> PathBuf {
        in_turn(&self.local, id.id as u64).join(id.to_string())
    }

    pub fn log_dir(&self, id: ContainerId) -> PathBuf {
        in_turn(&self.logs, id.id as u64).join(id.to_string())
    }
}

impl Layout {
    /// Locks the local folders and discards what an earlier NodeManager left in them.
    pub fn open(config: &Config) -> Result<Self, NodeManagerError> {
        let (local_dirs, log_dirs) =
            (create_all(config, &settings::LOCAL_DIRS)?, create_all(config, &settings::LOG_DIRS)?);
        let locks = local_dirs
            .iter()
            .map(|dir| lock_dir(dir).map_err(failed("lock", dir)))
            .collect::<Result<_, _>>()?;
        let (to_janitor, chores) = mpsc::channel();
        std::thread::Builder::new()
            .name("janitor".to_owned())
            .spawn(|| chores.into_iter().for_each(Chore::run))?;
        let next_number = AtomicU64::new(clock::now_ms() * 1000);
        let layout = Self { local_dirs, log_dirs, next_number, to_janitor, _locks: locks };
        for dir in &layout.local_dirs {
            let trash = subfolder(dir, TRASH, 0o700)?;
            fs::read_dir(&trash)
                .map_err(failed("list", &trash))?
                .flatten()
                .for_each(|old| layout.remove(old.path()));
            for leftover in
                [USER_CACHE, FILE_CACHE].map(|name| dir.join(name)).iter().filter(|path| path.exists())
            {
                layout.discard(dir, leftover)?;
            }
        }
        Ok(layout)
    }

    pub fn create_application(
        &self,
        id: ApplicationId,
        account: &Account,
    ) -> Result<ApplicationDirs, FileError> {
        let owned = |parent: &Path| {
            let dir = parent.join(id.to_string());
            let made = match DirBuilder::new().mode(0o700).create(&dir) {
                Ok(()) => account.take_ownership(&dir),
                // The logs of an attempt from before a restart, or of another node on this host.
                Err(_) if dir.symlink_metadata().is_ok_and(|found| found.uid() == account.uid()) => Ok(()),
                Err(error) => Err(error),
            };
            made.map_err(failed("create", &dir)).map(|()| dir.clone())
        };
        let local = self.local_dirs.iter().map(|dir| owned(&user_folder(dir, &account.user, "appcache")?));
        let logs = self.log_dirs.iter().map(|dir| owned(dir));
        Ok(ApplicationDirs { local: local.collect::<Result<_, _>>()?, logs: logs.collect::<Result<_, _>>()? })
    }

    /// Removes the application's files, and starts the time for which its logs are kept.
    pub fn discard_application(&self, dirs: &ApplicationDirs) -> Result<(), FileError> {
        for (root, dir) in self.local_dirs.iter().zip(&dirs.local) {
            self.discard(root, dir)?;
        }
        let touch = |dir| File::open(dir).and_then(|open| open.set_modified(SystemTime::now()));
        dirs.logs.iter().try_for_each(|dir| touch(dir).map_err(failed("touch", dir)))
    }

    /// A new folder for one cached file: the user's, or else a public one.
    pub fn create_cache_entry(&self, user: Option<&str>) -> Result<PathBuf, FileError> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let root = in_turn(&self.local_dirs, number);
        let cache = match user {
            Some(user) => user_folder(root, user, FILE_CACHE)?,
            None => subfolder(root, FILE_CACHE, 0o755)?,
        };
        subfolder(&cache, &number.to_string(), 0o711)
    }

    /// Removes the logs of applications that are not `is_active` and ended more than `retention` ago.
    pub fn expire_logs(&self, retention: Duration, is_active: impl Fn(ApplicationId) -> bool) {
        for entry in self.log_dirs.iter().filter_map(|dir| fs::read_dir(dir).ok()).flatten().flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            let age =
                entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > retention) && !is_active(id) {
                self.remove(entry.path());
            }
        }
    }

    /// Removes a folder soon. Its name must never be used again.
    pub fn remove(&self, dir: PathBuf) {
        self.to_janitor.send(Chore::Remove(dir)).expect("the janitor runs while the layout exists");
    }

    /// Blocks until all that was to be removed is gone.
    pub fn finish_removals(&self) {
        let (done, wait) = mpsc::channel();
        self.to_janitor
            .send(Chore::Signal { _done: done })
            .expect("the janitor runs while the layout exists");
        let _ = wait.recv();
    }

    /// Frees a folder's name now, and its space soon.
    fn discard(&self, root: &Path, dir: &Path) -> Result<(), FileError> {
        let trashed = root.join(TRASH).join(self.next_number.fetch_add(1, Ordering::Relaxed).to_string());
        fs::rename(dir, &trashed).map_err(failed("discard", dir))?;
        self.remove(trashed);
        Ok(())
    }
}

impl Chore {
    fn run(self) {
        if let Self::Remove(dir) = self
            && let Err(error) = fs::remove_dir_all(&dir)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(dir = %dir.display(), %error, "cannot remove a folder");
        }
    }
}

/// Spreads folders over the disks.
fn in_turn(dirs: &[PathBuf], number: u64) -> &Path {
    &dirs[number as usize % dirs.len()]
}

fn create_all(config: &Config, setting: &Setting<Vec<PathBuf>>) -> Result<Vec<PathBuf>, NodeManagerError> {
    let dirs = config.get(setting)?;
    if dirs.is_empty() {
        return Err(ConfigError::invalid(setting.key, "", "at least one folder").into());
    }
    let create =
        |dir| fs::create_dir_all(dir).and_then(|()| fs::canonicalize(dir)).map_err(failed("create", dir));
    Ok(dirs.iter().map(create).collect::<Result<_, _>>()?)
}

fn user_folder(root: &Path, user: &str, name: &str) -> Result<PathBuf, FileError> {
    subfolder(&subfolder(&subfolder(root, USER_CACHE, 0o755)?, user, 0o711)?, name, 0o711)
}

/// Makes a folder with exactly this mode, whatever the umask, unless it is there.
fn subfolder(parent: &Path, name: &str, mode: u32) -> Result<PathBuf, FileError> {
    let dir = parent.join(name);
    let made = match DirBuilder::new().mode(mode).create(&dir) {
        Ok(()) => fs::set_permissions(&dir, Permissions::from_mode(mode)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    };
    made.map_err(failed("create", &dir))?;
    Ok(dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_logs_of_ended_applications_expire() {
        let root = tempfile::tempdir().unwrap();
        let layout = Layout::open(Config::new().set("hadoop.tmp.dir", root.path().display())).unwrap();
        let names = ["application_1_0001", "application_1_0002", "application_1_0003", "notes"];
        let [old, active, recent, foreign] =
            names.map(|name| subfolder(&layout.log_dirs[0], name, 0o700).unwrap());
        for dir in [&old, &active, &foreign] {
            File::open(dir).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        layout.expire_logs(Duration::from_secs(3600), |id| id.id == 2);
        layout.finish_removals();
        assert_eq!([old, active, recent, foreign].map(|dir| dir.exists()), [false, true, true, true]);
    }
}
