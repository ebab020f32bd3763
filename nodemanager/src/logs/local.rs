//! The logs that a node holds, and whose they are.
//!
//! An application's folder is its submitter's, so it is read with the submitter's rights alone.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use heddle_common::clock;
use heddle_common::disk::Format;
use heddle_common::ids::{ApplicationId, ContainerId};

use super::{LogFile, Stage};
use crate::account::Account;
use crate::error::{FileError, failed};
use crate::layout::{Layout, subfolder};

/// In each log folder. It holds a record for each application, which outlasts a restart.
const OWNERS: &str = ".owners";
/// The submitter's name, and whether the cluster's owner submitted under it.
const OWNER: Format = Format { magic: *b"HNLO", version: 1 };

/// One application's logs on this node.
pub struct LocalLogs {
    pub account: Account,
    dirs: Vec<PathBuf>,
}

pub struct LocalFile {
    pub log: LogFile,
    path: PathBuf,
}

impl LocalLogs {
    /// `None` if the node holds none.
    pub fn find(layout: &Layout, id: ApplicationId) -> Option<Self> {
        let mut records = layout.log_dirs.iter().map(|root| record_path(root, id));
        let (user, by_owner): (String, bool) = records.find_map(|path| OWNER.load(&path).ok()?)?;
        let dirs = layout.log_dirs.iter().map(|root| root.join(id.to_string())).collect();
        Some(Self { account: Account::for_submitter(&user, by_owner).ok()?, dirs })
    }

    /// The plain files of one container or of all, in order.
    pub fn list(&self, node: &str, only: Option<ContainerId>) -> io::Result<Vec<LocalFile>> {
        let _as_user = self.account.enter()?;
        let mut files = Vec::new();
        for (container, dir) in self.containers(only) {
            for entry in entries(&dir) {
                let Some(found) = entry.metadata().ok().filter(fs::Metadata::is_file) else { continue };
                let (node, name) = (node.to_owned(), entry.file_name().to_string_lossy().into_owned());
                let modified_ms = found.modified().map_or(0, clock::epoch_ms);
                let log =
                    LogFile { container, node, name, len: found.len(), modified_ms, stage: Stage::Local };
                files.push(LocalFile { log, path: entry.path() });
            }
        }
        files.sort_by(|left, right| {
            (left.log.container, &left.log.name).cmp(&(right.log.container, &right.log.name))
        });
        Ok(files)
    }

    fn containers(&self, only: Option<ContainerId>) -> Vec<(ContainerId, PathBuf)> {
        if let Some(id) = only {
            return self.dirs.iter().map(|dir| (id, dir.join(id.to_string()))).collect();
        }
        let found = self.dirs.iter().flat_map(|dir| entries(dir));
        found.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()))).collect()
    }

    pub fn open(&self, file: &LocalFile, span: Range<u64>) -> io::Result<io::Take<File>> {
        let _as_user = self.account.enter()?;
        // The container may have put a link or a pipe in the file's place.
        let mut open =
            File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&file.path)?;
        open.seek(io::SeekFrom::Start(span.start))?;
        Ok(open.take(span.end.saturating_sub(span.start)))
    }
}

/// It is not synced: logs whose record a power cut takes are only left to expire.
pub fn record_owner(root: &Path, id: ApplicationId, account: &Account) -> Result<(), FileError> {
    let path = subfolder(root, OWNERS, 0o700)?.join(id.to_string());
    fs::write(&path, OWNER.encode(&(&account.user, account.by_owner))).map_err(failed("write", &path))
}

/// The applications whose logs the node holds.
pub fn applications(layout: &Layout) -> Vec<ApplicationId> {
    let records = layout.log_dirs.iter().flat_map(|root| entries(&root.join(OWNERS)));
    let mut ids = Vec::from_iter(records.filter_map(|entry| application_of(&entry)));
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// Starts the time for which the logs are kept.
pub fn touch(dir: &Path) -> Result<(), FileError> {
    File::open(dir).and_then(|open| open.set_modified(SystemTime::now())).map_err(failed("touch", dir))
}

/// The applications whose log folders have not changed for `retention`.
pub fn expired(layout: &Layout, retention: Duration) -> Vec<ApplicationId> {
    let is_old = |entry: &fs::DirEntry| {
        let age =
            entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        age.is_some_and(|age| age > retention)
    };
    let all = layout.log_dirs.iter().flat_map(|root| entries(root));
    all.filter(is_old).filter_map(|entry| application_of(&entry)).collect()
}

pub fn discard(layout: &Layout, id: ApplicationId) {
    for root in &layout.log_dirs {
        // Not every folder has them.
        let _ = layout.discard(root, &root.join(id.to_string()));
        let _ = fs::remove_file(record_path(root, id));
    }
}

fn record_path(root: &Path, id: ApplicationId) -> PathBuf {
    root.join(OWNERS).join(id.to_string())
}

fn application_of(entry: &fs::DirEntry) -> Option<ApplicationId> {
    entry.file_name().to_str()?.parse().ok()
}

fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

#[cfg(test)]
mod tests {
    use heddle_common::Config;

    use super::*;

    #[test]
    fn only_old_logs_of_applications_expire() {
        let root = tempfile::tempdir().unwrap();
        let layout = Layout::open(Config::new().set("hadoop.tmp.dir", root.path().display())).unwrap();
        let [old, recent, foreign] = ["application_1_0001", "application_1_0002", "notes"]
            .map(|name| subfolder(&layout.log_dirs[0], name, 0o700).unwrap());
        for dir in [&old, &foreign] {
            File::open(dir).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        expired(&layout, Duration::from_secs(3600)).into_iter().for_each(|id| discard(&layout, id));
        assert_eq!([old, recent, foreign].map(|dir| dir.exists()), [false, true, true]);
    }
}
