//! The node's folders, in Hadoop's layout, and their removal in the background.
//!
//! A submitter owns only `usercache/USER/appcache/APPLICATION` and the application's log folder. All
//! above those is the NodeManager's, so it can remove them without following a user's link.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;

use heddle_common::checksum::crc32c;
use heddle_common::config::Setting;
use heddle_common::disk::lock_dir;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::{Config, ConfigError, clock};
use nix::unistd::Uid;
use parking_lot::RwLock;

use crate::account::Account;
use crate::error::{FileError, NodeManagerError, failed};
use crate::logs::local;
use crate::settings;

const USER_CACHE: &str = "usercache";
const FILE_CACHE: &str = "filecache";
const TRASH: &str = ".trash";
/// Removal recurses, as deep as a container cares to nest folders. Only what is used takes memory.
const JANITOR_STACK_BYTES: usize = 512 << 20;

pub struct Layout {
    pub local_dirs: Vec<PathBuf>,
    pub log_dirs: Vec<PathBuf>,
    /// Those that are full or failing.
    bad_dirs: RwLock<Vec<PathBuf>>,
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

/// One application's folders, one in each local and each log folder that was good when it came.
pub struct ApplicationDirs {
    pub local: Vec<PathBuf>,
    pub logs: Vec<PathBuf>,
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
            .stack_size(JANITOR_STACK_BYTES)
            .spawn(|| chores.into_iter().for_each(Chore::run))?;
        let next_number = AtomicU64::new(clock::now_ms() * 1000);
        let layout = Self {
            local_dirs,
            log_dirs,
            bad_dirs: RwLock::default(),
            next_number,
            to_janitor,
            _locks: locks,
        };
        for dir in layout.local_dirs.iter().chain(&layout.log_dirs) {
            let trash = subfolder(dir, TRASH, 0o700)?;
            fs::read_dir(&trash)
                .map_err(failed("list", &trash))?
                .flatten()
                .for_each(|old| layout.remove(old.path()));
        }
        for dir in &layout.local_dirs {
            for leftover in
                [USER_CACHE, FILE_CACHE].map(|name| dir.join(name)).iter().filter(|path| path.exists())
            {
                layout.discard(dir, leftover)?;
            }
        }
        Ok(layout)
    }

    /// A number that a restarted NodeManager has again, and that no other on the host has meanwhile.
    pub fn fingerprint(&self) -> Result<u32, FileError> {
        let dir = &self.local_dirs[0];
        let found = dir.metadata().map_err(failed("examine", dir))?;
        Ok(crc32c(format!("{} {} {}", found.dev(), found.ino(), dir.display()).as_bytes()))
    }

    /// Puts nothing new in these folders, while there are others.
    pub fn avoid(&self, bad_dirs: Vec<PathBuf>) {
        *self.bad_dirs.write() = bad_dirs;
    }

    /// A container's own folder, in one of its application's `dirs`.
    pub fn place(&self, dirs: &[PathBuf], id: ContainerId) -> PathBuf {
        self.in_turn(dirs, id.id as u64).join(id.to_string())
    }

    fn usable<'a>(&self, dirs: &'a [PathBuf]) -> Vec<&'a Path> {
        let (bad_dirs, all) = (self.bad_dirs.read(), dirs.iter().map(PathBuf::as_path));
        let good = Vec::from_iter(all.clone().filter(|dir| !bad_dirs.iter().any(|bad| dir.starts_with(bad))));
        if good.is_empty() { all.collect() } else { good }
    }

    /// Spreads folders over the disks.
    fn in_turn<'a>(&self, dirs: &'a [PathBuf], number: u64) -> &'a Path {
        let usable = self.usable(dirs);
        usable[number as usize % usable.len()]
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
        let local = self
            .usable(&self.local_dirs)
            .into_iter()
            .map(|dir| owned(&user_folder(dir, &account.user, "appcache")?));
        let logs = self
            .usable(&self.log_dirs)
            .into_iter()
            .map(|dir| local::record_owner(dir, id, account).and_then(|()| owned(dir)));
        Ok(ApplicationDirs { local: local.collect::<Result<_, _>>()?, logs: logs.collect::<Result<_, _>>()? })
    }

    /// Removes the application's files, and starts the time for which its logs are kept.
    pub fn discard_application(&self, dirs: &ApplicationDirs) -> Result<(), FileError> {
        for dir in &dirs.local {
            self.discard(
                dir.ancestors().nth(4).expect("it is ROOT/usercache/USER/appcache/APPLICATION"),
                dir,
            )?;
        }
        dirs.logs.iter().try_for_each(|dir| local::touch(dir))
    }

    /// A new folder for one cached file: the user's, or else a public one.
    pub fn create_cache_entry(&self, user: Option<&str>) -> Result<PathBuf, FileError> {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let root = self.in_turn(&self.local_dirs, number);
        let cache = match user {
            Some(user) => user_folder(root, user, FILE_CACHE)?,
            None => subfolder(root, FILE_CACHE, 0o755)?,
        };
        subfolder(&cache, &number.to_string(), 0o711)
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
    pub fn discard(&self, root: &Path, dir: &Path) -> Result<(), FileError> {
        let trashed = root.join(TRASH).join(self.next_number.fetch_add(1, Ordering::Relaxed).to_string());
        fs::rename(dir, &trashed).map_err(failed("discard", dir))?;
        self.remove(trashed);
        Ok(())
    }
}

impl Chore {
    fn run(self) {
        if let Self::Remove(dir) = self
            && let Err(error) = remove_tree(&dir)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(dir = %dir.display(), %error, "cannot remove a folder");
        }
    }
}

fn remove_tree(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        // Tools such as Go's leave folders that their owner must first make writable.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !Uid::effective().is_root() => {
            Command::new("chmod").args(["-Rf", "u+rwx"]).arg(dir).status()?;
            fs::remove_dir_all(dir)
        }
        removed => removed,
    }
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
pub fn subfolder(parent: &Path, name: &str, mode: u32) -> Result<PathBuf, FileError> {
    let dir = parent.join(name);
    let made = match DirBuilder::new().mode(mode).create(&dir) {
        Ok(()) => fs::set_permissions(&dir, Permissions::from_mode(mode)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    };
    made.map_err(failed("create", &dir))?;
    Ok(dir)
}
