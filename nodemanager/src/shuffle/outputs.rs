//! Checks a request and opens the files that it asks for.
//!
//! Containers write these files, and this daemon may be root. So it opens nothing through a symbolic link,
//! and nothing but regular files of the user who owns the application's folder.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::ids::ApplicationId;
use heddle_common::security::SecretKey;
use heddle_yarn::shuffle::{self, IndexEntry, Refusal, Request, SegmentHeader};
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use parking_lot::Mutex;

use super::ShuffleError;

pub struct Outputs {
    port: u16,
    applications: Mutex<HashMap<ApplicationId, Arc<Application>>>,
}

struct Application {
    secret: SecretKey,
    /// Held open, so that a container cannot put something else in their place.
    dirs: Vec<File>,
}

/// A request that is signed with its job's secret.
pub struct Authorized {
    request: Request,
    application: Arc<Application>,
}

pub struct Segment {
    /// An encoded [`SegmentHeader`].
    pub header: Vec<u8>,
    pub file: File,
    pub entry: IndexEntry,
}

impl Outputs {
    pub fn new(port: u16) -> Self {
        Self { port, applications: Mutex::default() }
    }

    pub fn add(&self, id: ApplicationId, dirs: Vec<PathBuf>, secret: SecretKey) -> Result<(), ShuffleError> {
        let open = |dir: PathBuf| {
            open_in(AT_FDCWD, &dir, OFlag::O_DIRECTORY).map_err(|source| ShuffleError::Folder { dir, source })
        };
        let dirs = dirs.into_iter().map(open).collect::<Result<_, _>>()?;
        self.applications.lock().insert(id, Arc::new(Application { secret, dirs }));
        Ok(())
    }

    pub fn remove(&self, id: ApplicationId) {
        self.applications.lock().remove(&id);
    }

    pub fn authorize(&self, head: &[u8]) -> Result<Authorized, Refusal> {
        let request = Request::parse(head, self.port)?;
        let application = self.applications.lock().get(&request.application).cloned();
        let application = application.filter(|application| request.is_signed_with(&application.secret));
        Ok(Authorized { request, application: application.ok_or(Refusal::Unauthorized)? })
    }
}

impl Authorized {
    pub fn reply_head(&self, body_length: u64) -> Vec<u8> {
        self.request.reply_head(&self.application.secret, body_length)
    }

    /// Blocks on the disk.
    pub fn open(&self) -> Result<Vec<Segment>, Refusal> {
        let open = |map: &String| {
            self.open_segment(map).map_err(|cause| Refusal::Unavailable { map: map.clone(), cause })
        };
        self.request.maps.iter().map(open).collect()
    }

    fn open_segment(&self, map: &str) -> io::Result<Segment> {
        let mut last_error = io::ErrorKind::NotFound.into();
        for app_dir in &self.application.dirs {
            match open_output_dir(app_dir, map) {
                Ok(dir) => return read_segment(&dir, app_dir.metadata()?.uid(), map, self.request.reduce),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

fn open_output_dir(app_dir: &File, map: &str) -> io::Result<File> {
    let step = |dir: File, name| open_in(dir, Path::new(name), OFlag::O_DIRECTORY);
    shuffle::output_dir(map).iter().try_fold(app_dir.try_clone()?, step)
}

fn read_segment(dir: &File, owner: u32, map: &str, reduce: u32) -> io::Result<Segment> {
    let mut index = Vec::new();
    open_owned(dir, shuffle::INDEX_FILE, owner)?.0.take(shuffle::LONGEST_INDEX).read_to_end(&mut index)?;
    let entry @ IndexEntry { offset, raw_length, stored_length } = IndexEntry::find(&index, reduce)?;
    let (file, len) = open_owned(dir, shuffle::DATA_FILE, owner)?;
    if offset.saturating_add(stored_length) > len {
        return Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the data file is shorter than its index says",
        ));
    }
    let mut header = Vec::new();
    SegmentHeader { map: map.to_owned(), stored_length, raw_length, reduce }.write_to(&mut header);
    Ok(Segment { header, file, entry })
}

/// A file and its length.
fn open_owned(dir: &File, name: &str, owner: u32) -> io::Result<(File, u64)> {
    // Opening a named pipe would otherwise wait for a writer.
    let file = open_in(dir, Path::new(name), OFlag::O_NONBLOCK)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.uid() != owner {
        let problem = format!("{name} is not a regular file of the application's user");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    Ok((file, metadata.len()))
}

fn open_in(dir: impl AsFd, name: &Path, flags: OFlag) -> io::Result<File> {
    Ok(openat(dir, name, flags | OFlag::O_RDONLY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?
        .into())
}
