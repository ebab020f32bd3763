//! Durable files. Every sync goes through [`Disk`], so that a test can drop whatever was not synced.

mod crash;
mod format;

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

pub use crash::CrashDisk;
pub use format::{DecodeError, Format, FormatError};

/// What makes writes survive a power cut.
pub trait Disk: Send + Sync {
    /// Makes a file's contents durable, but not its name.
    fn sync_file(&self, file: &File) -> io::Result<()>;

    /// Makes the names in a folder durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
}

#[derive(Debug, Clone, Copy, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn sync_file(&self, file: &File) -> io::Result<()> {
        file.sync_data()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }
}

/// Starts writing a range to disk without waiting, so that the closing sync has little left to do.
pub fn start_writeback(file: &File, offset: u64, length: u64) {
    // SAFETY: the call touches no memory of ours. It is only advice, and the sync reports any fault.
    unsafe {
        libc::sync_file_range(file.as_raw_fd(), offset as i64, length as i64, libc::SYNC_FILE_RANGE_WRITE)
    };
}

/// Creates a folder and its missing parents, and syncs each new name.
pub fn create_dir_durably(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    let missing: Vec<&Path> = dir.ancestors().take_while(|ancestor| !ancestor.is_dir()).collect();
    std::fs::create_dir_all(&dir)?;
    missing.into_iter().filter_map(Path::parent).try_for_each(|parent| disk.sync_dir(parent))
}

/// Keeps other processes out of a data folder until the returned file is dropped.
pub fn lock_dir(dir: &Path) -> io::Result<File> {
    let lock = File::options().create(true).append(true).open(dir.join("in_use.lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(io::Error::new(
            io::ErrorKind::WouldBlock,
            format!("another daemon is using {}; stop it or choose another folder", dir.display()),
        )),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A file cannot be run while it is open for writing, and a child that another thread is starting has
/// a copy of every descriptor until it execs. A lock lasts until the last copy closes, so waiting for
/// the lock waits that out.
pub fn close_everywhere(file: File, path: &Path) -> io::Result<()> {
    file.lock()?;
    drop(file);
    File::open(path)?.lock_shared()
}
