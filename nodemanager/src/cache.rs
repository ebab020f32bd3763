//! Localization: fetches or unpacks each file that containers need once, and keeps it while there is room.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use heddle_common::disk::close_everywhere;
use heddle_common::ids::ApplicationId;
use heddle_common::settings::ARCHIVE_LIMIT;
use heddle_common::{Config, ConfigError};
use heddle_formats::archive::{Format, Unpacker};
use heddle_fs::{FileStatus, FileSystem, FileSystems, FsError, FsPath, ReadFile};
use heddle_yarn::{LocalResource, ResourceKind, Visibility};
use parking_lot::Mutex;
use regex::Regex;

use crate::account::Account;
use crate::error::{LaunchError, failed};
use crate::layout::Layout;
use crate::process::Control;
use crate::settings;

/// Bounds the inodes and memory that many small files could take.
const MAX_FILES: usize = 8192;
const COPY_BUFFER_BYTES: u64 = 256 << 10;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Public,
    User(String),
    Application(ApplicationId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    scope: Scope,
    url: String,
    modified_ms: u64,
    kind: ResourceKind,
    pattern: Option<String>,
}

/// The local copy, once there is one. It is locked during the fetch, so others who want it wait.
type Slot = Arc<Mutex<Option<PathBuf>>>;

struct Entry {
    slot: Slot,
    size: u64,
    last_used: Instant,
}

/// A localized file, which stays while this exists.
pub struct Lease {
    pub path: PathBuf,
    _slot: Slot,
}

/// Who wants a file.
pub struct Requester<'a> {
    pub application: ApplicationId,
    pub account: &'a Account,
    pub control: &'a Control,
}

pub struct Cache {
    config: Config,
    layout: Arc<Layout>,
    target_bytes: u64,
    archive_limit_bytes: u64,
    entries: Mutex<HashMap<Key, Entry>>,
    /// By user. They are kept for their open connections.
    file_systems: Mutex<HashMap<String, FileSystems>>,
}

impl Cache {
    pub fn new(config: &Config, layout: Arc<Layout>) -> Result<Self, ConfigError> {
        Ok(Self {
            config: config.clone(),
            layout,
            target_bytes: u64::from(config.get(&settings::CACHE_TARGET_MB)?) << 20,
            archive_limit_bytes: config.get(&ARCHIVE_LIMIT)?.0,
            entries: Mutex::default(),
            file_systems: Mutex::default(),
        })
    }

    /// Blocks until the resource has a local copy. A copy that is already here costs no call to its source.
    pub fn get(&self, resource: &LocalResource, requester: &Requester) -> Result<Lease, LaunchError> {
        let scope = match resource.visibility {
            Visibility::Public => Scope::Public,
            Visibility::Private => Scope::User(requester.account.user.clone()),
            Visibility::Application => Scope::Application(requester.application),
        };
        let LocalResource { url, modified_ms, kind, pattern, .. } = resource.clone();
        let key = Key { scope, url, modified_ms, kind, pattern };
        let slot = {
            let mut entries = self.entries.lock();
            let last_used = Instant::now();
            let entry = entries.entry(key.clone()).or_insert_with(|| Entry {
                slot: Slot::default(),
                size: 0,
                last_used,
            });
            entry.last_used = last_used;
            entry.slot.clone()
        };
        let mut copy = slot.lock();
        let path = match &*copy {
            Some(path) => path.clone(),
            None => {
                let fetched = self.fetch(resource, requester);
                self.record_size(&key, fetched.as_ref().map_or(0, |(_, size)| *size));
                copy.insert(fetched?.0).clone()
            }
        };
        drop(copy);
        Ok(Lease { path, _slot: slot })
    }

    /// Drops the files that only this application could use. Its containers must have ended.
    pub fn forget(&self, application: ApplicationId) {
        let scope = Scope::Application(application);
        self.entries
            .lock()
            .extract_if(|key, _| key.scope == scope)
            .for_each(|(_, entry)| self.remove(&entry));
    }

    /// Notes a new file's size and makes room for it.
    fn record_size(&self, key: &Key, size: u64) {
        let mut entries = self.entries.lock();
        entries.get_mut(key).expect("an entry in use is kept").size = size;
        let mut total_bytes: u64 = entries.values().map(|entry| entry.size).sum();
        while total_bytes > self.target_bytes || entries.len() > MAX_FILES {
            let idle = entries.iter().filter(|(_, entry)| Arc::strong_count(&entry.slot) == 1);
            let Some(oldest) = idle.min_by_key(|(_, entry)| entry.last_used).map(|(key, _)| key.clone())
            else {
                break;
            };
            let entry = entries.remove(&oldest).expect("it was just found");
            total_bytes -= entry.size;
            self.remove(&entry);
        }
    }

    fn remove(&self, entry: &Entry) {
        if let Some(dir) = entry.slot.lock().as_deref().and_then(Path::parent) {
            self.layout.remove(dir.to_owned());
        }
    }

    /// Returns the new copy and its size.
    fn fetch(&self, resource: &LocalResource, requester: &Requester) -> Result<(PathBuf, u64), LaunchError> {
        let account = requester.account;
        let is_public = resource.visibility == Visibility::Public;
        let (source, mut reader) = self.open(resource, account)?;
        let dir = self.layout.create_cache_entry((!is_public).then_some(&account.user))?;
        let mut fill = || {
            let (path, mut size) = (dir.join(source.name()), reader.len());
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o500)
                .open(&path)
                .map_err(failed("create", &path))?;
            transfer(&source, &mut *reader, &mut file, &path, requester.control)?;
            close_everywhere(file, &path).map_err(failed("finish", &path))?;
            let format = Format::of(source.name()).filter(|_| resource.kind != ResourceKind::File);
            if let Some(format) = format {
                size = self.unpack(&source, &path, format, resource)?;
            }
            // A folder stays writable, so that it can be removed.
            let mode = (if format.is_some() { 0o755 } else { 0o555 }) & if is_public { 0o777 } else { 0o700 };
            fs::set_permissions(&path, Permissions::from_mode(mode)).map_err(failed("finish", &path))?;
            if !is_public {
                account.take_ownership(&path).map_err(failed("hand over", &path))?;
            }
            Ok((path, size))
        };
        fill().inspect_err(|_: &LaunchError| self.layout.remove(dir))
    }

    /// Replaces the archive at `path` with a folder of its contents, and returns their size.
    fn unpack(
        &self,
        source: &FsPath,
        path: &Path,
        format: Format,
        resource: &LocalResource,
    ) -> Result<u64, LaunchError> {
        // With a pattern a jar is unpacked in part, and stays in the folder for the class path.
        let keeps_jar = resource.kind == ResourceKind::Pattern && format == Format::Jar;
        let pattern = resource.pattern.as_ref().filter(|_| keeps_jar);
        let wanted = pattern.map(|pattern| Regex::new(&format!("^(?:{pattern})$"))).transpose()?;
        // No suffix of an archive's is this one.
        let packed = path.with_file_name("packed");
        fs::rename(path, &packed).map_err(failed("rename", path))?;
        fs::DirBuilder::new().mode(0o700).create(path).map_err(failed("create", path))?;
        let archive = File::open(&packed).map_err(failed("open", &packed))?;
        let packed_size = archive.metadata().map_err(failed("measure", &packed))?.len();
        let unpacked = Unpacker::new(path, self.archive_limit_bytes).unpack(archive, format, wanted.as_ref());
        let size = unpacked.map_err(|error| LaunchError::Archive { path: source.clone(), source: error })?;
        if !keeps_jar {
            fs::remove_file(&packed).map_err(failed("remove", &packed))?;
            return Ok(size);
        }
        let opened = fs::set_permissions(&packed, Permissions::from_mode(0o555));
        opened
            .and_then(|()| fs::rename(&packed, path.join(source.name())))
            .map_err(failed("keep", &packed))?;
        Ok(size + packed_size)
    }

    /// Opens the source with the submitter's rights, and checks that it is the file that was meant.
    fn open(
        &self,
        resource: &LocalResource,
        account: &Account,
    ) -> Result<(FsPath, Box<dyn ReadFile>), LaunchError> {
        let file_systems = self.file_systems_of(&account.user)?;
        let path = file_systems.resolve(&resource.url)?;
        let _as_user = account.enter().map_err(|cause| FsError::at(&path, cause))?;
        let file_system = file_systems.of(&path)?;
        let status = file_system.status(&path)?;
        if status.is_dir {
            return Err(FsError::at(&path, io::ErrorKind::IsADirectory).into());
        }
        if status.modified_ms != resource.modified_ms {
            return Err(LaunchError::Changed {
                path,
                expected_ms: resource.modified_ms,
                found_ms: status.modified_ms,
            });
        }
        if resource.visibility == Visibility::Public {
            check_public(&*file_system, &status)?;
        }
        let reader = file_system.open(&path)?;
        Ok((path, reader))
    }

    fn file_systems_of(&self, user: &str) -> Result<FileSystems, FsError> {
        let mut known = self.file_systems.lock();
        if !known.contains_key(user) {
            known.insert(user.to_owned(), FileSystems::for_user(&self.config, user)?);
        }
        Ok(known[user].clone())
    }
}

/// Anyone can get a public copy without asking its source, so anyone must be able to read the source.
fn check_public(file_system: &dyn FileSystem, file: &FileStatus) -> Result<(), LaunchError> {
    let closed = |at: &FsPath| LaunchError::NotPublic { path: file.path.to_string(), closed: at.to_string() };
    if file.mode & 0o004 == 0 {
        return Err(closed(&file.path));
    }
    for ancestor in std::iter::successors(file.path.parent(), FsPath::parent) {
        if file_system.status(&ancestor)?.mode & 0o001 == 0 {
            return Err(closed(&ancestor));
        }
    }
    Ok(())
}

fn transfer(
    source: &FsPath,
    reader: &mut dyn ReadFile,
    file: &mut File,
    path: &Path,
    control: &Control,
) -> Result<(), LaunchError> {
    let mut buffer = vec![0; reader.len().min(COPY_BUFFER_BYTES) as usize];
    let mut offset = 0;
    while offset < reader.len() {
        if control.is_stopped() {
            return Err(LaunchError::Stopped);
        }
        let count = reader.read_at(&mut buffer, offset)?;
        if count == 0 {
            return Err(FsError::at(source, io::ErrorKind::UnexpectedEof).into());
        }
        file.write_all(&buffer[..count]).map_err(failed("write", path))?;
        offset += count as u64;
    }
    Ok(())
}
