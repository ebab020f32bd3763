//! Aggregated logs on the shared file system, where Hadoop keeps them:
//! `ROOT/USER/bucket-logs-tfile/BUCKET/APPLICATION/HOST_PORT`.

use std::fs::Permissions;
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::ids::ApplicationId;
use heddle_common::security::current_user;
use heddle_common::{Config, clock};
use heddle_fs::{CreateOptions, FileStatus, FileSystem, FileSystems, FsError, FsPath, ReadFile, Result};
use heddle_yarn::NodeId;

use super::local::{LocalFile, LocalLogs};
use super::{LogFile, Stage, tfile};
use crate::account::Account;
use crate::settings;

const DRAFT_SUFFIX: &str = ".tmp";
const BUCKETS: i32 = 10_000;
/// Anyone may add a folder of their own, and nobody may remove another's.
const SHARED: u16 = 0o1777;

/// The aggregated logs, as one user may see them.
pub struct RemoteLogs {
    file_system: Arc<dyn FileSystem>,
    root: FsPath,
    /// The name of the folder of buckets in each user's.
    buckets: String,
}

impl RemoteLogs {
    pub fn as_user(config: &Config, user: &str) -> Result<Self> {
        let mut config = config.clone();
        // Every mode given here is meant exactly.
        config.set("fs.permissions.umask-mode", "000");
        let file_systems = FileSystems::for_user(&config, user)?;
        let root = file_systems.resolve(&config.get(&settings::REMOTE_LOG_DIR)?)?;
        let buckets = format!("bucket-{}-tfile", config.get(&settings::REMOTE_LOG_SUFFIX)?);
        Ok(Self { file_system: file_systems.of(&root)?, root, buckets })
    }

    pub fn folder(&self, owner: &str, id: ApplicationId) -> FsPath {
        self.root.join(owner).join(&self.buckets).join(format!("{:04}/{id}", id.id % BUCKETS))
    }

    /// Looks in the folder of every user that it may.
    pub fn find_owner(&self, id: ApplicationId) -> Result<Option<String>> {
        let mut users = self.list(&self.root)?.into_iter().map(|user| user.path.name().to_owned());
        Ok(users.find(|user| self.file_system.status(&self.folder(user, id)).is_ok()))
    }

    /// There are none if no node has aggregated any.
    pub fn open(&self, owner: &str, id: ApplicationId) -> Result<AggregatedLogs> {
        let mut files = self.list(&self.folder(owner, id))?;
        files.retain(|file| !file.is_dir && !file.path.name().ends_with(DRAFT_SUFFIX));
        files.reverse();
        Ok(AggregatedLogs { file_system: self.file_system.clone(), unread: files, current: None })
    }

    pub(crate) fn create_root(&self) -> Result<()> {
        let is_missing = |dir: &FsPath| matches!(self.file_system.find(dir), Ok(None));
        let missing = Vec::from_iter(
            std::iter::successors(Some(self.root.clone()), FsPath::parent).take_while(is_missing),
        );
        for dir in missing.iter().rev() {
            let mode = if *dir == self.root || dir.path() == "/tmp" { SHARED } else { 0o755 };
            self.file_system.mkdir(dir, mode, false)?;
            if dir.is_local() {
                // The process's umask has been at it.
                let set = std::fs::set_permissions(dir.path(), Permissions::from_mode(mode.into()));
                set.map_err(|cause| FsError::at(dir, cause))?;
            }
        }
        Ok(())
    }

    /// The file appears whole or not at all, and only its owner and the superuser can read it.
    pub(crate) fn upload(
        &self,
        id: ApplicationId,
        node: &NodeId,
        logs: &LocalLogs,
        files: &[LocalFile],
    ) -> Result<()> {
        let (owner, file_system) = (&logs.account.user, &self.file_system);
        let (home, folder) = (self.root.join(owner), self.folder(owner, id));
        let name = node_file_name(node);
        let draft = folder.join(format!("{name}{DRAFT_SUFFIX}"));
        let _as_user = logs.account.enter().map_err(|cause| FsError::at(&home, cause))?;
        file_system.mkdir(&home, 0o700, false)?;
        let holder = file_system.status(&home)?.owner;
        if ![owner, &current_user()].contains(&&holder) {
            return Err(FsError::at(
                &home,
                io::Error::other(format!("it belongs to {holder}, not to {owner}")),
            ));
        }
        // A crash may have left one that is still open.
        let _ = file_system.delete(&draft, false);
        let options = CreateOptions { mode: Some(0o600), ..CreateOptions::default() };
        file_system.mkdir(&folder, 0o700, true)?;
        let mut file = file_system.create(&draft, options)?;
        write(&mut file, logs, files).map_err(|cause| FsError::at(&draft, cause))?;
        file.close()?;
        match file_system.rename(&draft, &folder.join(&name)) {
            // The application came back to this node after a restart.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                file_system.rename(&draft, &folder.join(format!("{name}_{}", clock::now_ms())))
            }
            renamed => renamed,
        }
    }

    /// Deletes the folders of applications whose newest file is older than `retention`.
    pub(crate) fn expire(&self, retention: Duration) -> Result<()> {
        let cutoff_ms = clock::now_ms().saturating_sub(retention.as_millis() as u64);
        let mut outcome = Ok(());
        for home in self.list(&self.root)?.into_iter().filter(|home| home.is_dir) {
            // A local folder may hold its owner's links, which must lead nowhere that they cannot go.
            let holder = if home.path.is_local() { home.owner.clone() } else { current_user() };
            let Ok(account) = Account::for_submitter(&holder, false) else { continue };
            let _as_user = account.enter().map_err(|cause| FsError::at(&home.path, cause))?;
            outcome = outcome.and(self.expire_in(&home.path.join(&self.buckets), cutoff_ms));
        }
        outcome
    }

    fn expire_in(&self, buckets: &FsPath, cutoff_ms: u64) -> Result<()> {
        let is_old = |entry: &FileStatus| entry.modified_ms < cutoff_ms;
        for bucket in self.list(buckets)? {
            for folder in self.list(&bucket.path)?.iter().filter(|folder| is_old(folder)) {
                if folder.path.name().parse::<ApplicationId>().is_ok()
                    && self.list(&folder.path)?.iter().all(is_old)
                {
                    unless_gone(self.file_system.delete(&folder.path, true))?;
                }
            }
        }
        Ok(())
    }

    fn list(&self, dir: &FsPath) -> Result<Vec<FileStatus>> {
        unless_gone(self.file_system.list(dir))
    }
}

/// Every node deletes old logs, so anything may have gone.
fn unless_gone<T: Default>(result: Result<T>) -> Result<T> {
    result.or_else(|error| if error.is_not_found() { Ok(T::default()) } else { Err(error) })
}

fn write(out: &mut impl io::Write, logs: &LocalLogs, files: &[LocalFile]) -> io::Result<()> {
    let mut writer = tfile::Writer::new(BufWriter::with_capacity(256 << 10, out), &logs.account.user)?;
    for of_one in files.chunk_by(|left, right| left.log.container == right.log.container) {
        writer.begin_container(of_one[0].log.container)?;
        for file in of_one {
            let LogFile { name, len, .. } = &file.log;
            match logs.open(file, 0..*len) {
                Ok(contents) => writer.add_log(name, *len, contents)?,
                // One log that its container made unreadable must not hold back the rest.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    let note = format!("The NodeManager could not read this log: {error}\n");
                    writer.add_log(name, note.len() as u64, note.as_bytes())?;
                }
                Err(error) => return Err(error),
            }
        }
    }
    writer.finish()?.into_inner().map(drop).map_err(io::Error::from)
}

/// An application's logs, node after node. Reading it gives the one that `next_log` last returned.
pub struct AggregatedLogs {
    file_system: Arc<dyn FileSystem>,
    /// Last first.
    unread: Vec<FileStatus>,
    current: Option<(FileStatus, tfile::Reader<Cursor>)>,
}

impl AggregatedLogs {
    /// Skips the files of other nodes.
    pub fn of_node(mut self, node: &NodeId) -> Self {
        let name = format!("{}_", node_file_name(node));
        self.unread.retain(|file| format!("{}_", file.path.name()).starts_with(&name));
        self
    }

    /// After an error it goes on with the next node.
    pub fn next_log(&mut self) -> Result<Option<LogFile>> {
        loop {
            if let Some((file, mut reader)) = self.current.take()
                && let Some((container, name, len)) =
                    reader.next_log().map_err(|cause| FsError::at(&file.path, cause))?
            {
                let (node, modified_ms) = (file.path.name().to_owned(), file.modified_ms);
                self.current = Some((file, reader));
                return Ok(Some(LogFile {
                    container,
                    node,
                    name,
                    len,
                    modified_ms,
                    stage: Stage::Aggregated,
                }));
            }
            let Some(file) = self.unread.pop() else { return Ok(None) };
            let reader = tfile::Reader::new(Cursor { file: self.file_system.open(&file.path)?, offset: 0 });
            let reader = reader.map_err(|cause| FsError::at(&file.path, cause))?;
            self.current = Some((file, reader));
        }
    }
}

impl Read for AggregatedLogs {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((file, reader)) = &mut self.current else { return Ok(0) };
        Ok(reader.read(buffer).map_err(|cause| FsError::at(&file.path, cause))?)
    }
}

fn node_file_name(node: &NodeId) -> String {
    format!("{}_{}", node.host.replace(':', "_"), node.port)
}

struct Cursor {
    file: Box<dyn ReadFile>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(step) => self.file.len().saturating_add_signed(step),
            SeekFrom::Current(step) => self.offset.saturating_add_signed(step),
        };
        Ok(self.offset)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_folders_whose_every_file_is_old_expire() {
        let root = tempfile::tempdir().unwrap();
        let mut config = Config::new();
        config.set(settings::REMOTE_LOG_DIR.key, root.path().display());
        let remote = RemoteLogs::as_user(&config, "alice").unwrap();
        let files = [(1, true), (2, false)].map(|(id, is_old)| {
            let folder = remote.folder("alice", ApplicationId { cluster_timestamp: 7, id });
            let file = folder.join("node_1").path().to_owned();
            fs::create_dir_all(folder.path()).unwrap();
            File::create(&file)
                .unwrap()
                .set_modified(if is_old { SystemTime::UNIX_EPOCH } else { SystemTime::now() })
                .unwrap();
            File::open(folder.path()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            file
        });
        assert!(files[0].ends_with("alice/bucket-logs-tfile/0001/application_7_0001/node_1"));
        remote.expire(Duration::from_secs(3600)).unwrap();
        assert_eq!(files.map(|file| fs::exists(file).unwrap()), [false, true]);
    }
}
