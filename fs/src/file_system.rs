use std::io::{self, Write};

use heddle_common::topology::Rack;

use crate::{FsError, FsPath, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileStatus {
    pub path: FsPath,
    pub is_dir: bool,
    pub len: u64,
    pub block_size: u64,
    pub replication: u16,
    pub modified_ms: u64,
    pub owner: String,
    pub group: String,
    /// Permission bits, with the sticky bit.
    pub mode: u16,
}

/// Where a range of a file is stored. `racks[i]` is the rack of `hosts[i]`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockLocation {
    pub offset: u64,
    pub len: u64,
    pub hosts: Vec<String>,
    pub racks: Vec<Rack>,
}

/// By default a new file needs an existing parent, replaces nothing and takes the configured attributes.
#[derive(Debug, Clone, Copy, Default)]
pub struct CreateOptions {
    pub overwrite: bool,
    pub parents: bool,
    /// Masked by the umask. The default is `0o666`.
    pub mode: Option<u16>,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
}

/// A store of files. Creating, renaming and closing are durable when they return.
pub trait FileSystem: Send + Sync {
    /// What relative paths are relative to: the user's home in HDFS, the current folder locally.
    fn working_dir(&self) -> Result<FsPath>;

    fn status(&self, path: &FsPath) -> Result<FileStatus>;

    /// A folder's entries, sorted by name. A file lists as itself.
    fn list(&self, path: &FsPath) -> Result<Vec<FileStatus>>;

    /// A file's blocks, in order. Local files have none.
    fn locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>>;

    fn open(&self, path: &FsPath) -> Result<Box<dyn ReadFile>>;

    fn create(&self, path: &FsPath, options: CreateOptions) -> Result<Box<dyn WriteFile>>;

    /// Makes a folder, or accepts one that is there. `mode` is masked by the umask. Without `parents`, a
    /// missing parent is an error: that is what stops a superseded writer.
    fn mkdir(&self, path: &FsPath, mode: u16, parents: bool) -> Result<()>;

    /// Moves a file or folder to exactly `to`, atomically. Fails with `AlreadyExists` if anything is there.
    fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()>;

    /// Like [`rename`](Self::rename), but replaces a file at `to`.
    fn replace(&self, from: &FsPath, to: &FsPath) -> Result<()>;

    /// Fails with `NotFound` if nothing is there.
    fn delete(&self, path: &FsPath, recursive: bool) -> Result<()>;

    /// The status of `path`, or `None` if nothing is there.
    fn find(&self, path: &FsPath) -> Result<Option<FileStatus>> {
        match self.status(path) {
            Ok(status) => Ok(Some(status)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The whole of a small file.
    fn read(&self, path: &FsPath) -> Result<Vec<u8>> {
        let mut file = self.open(path)?;
        let mut bytes = vec![0; file.len() as usize];
        let mut filled = 0;
        while filled < bytes.len() {
            match file.read_at(&mut bytes[filled..], filled as u64)? {
                0 => return Err(FsError::at(path, io::ErrorKind::UnexpectedEof)),
                count => filled += count,
            }
        }
        Ok(bytes)
    }

    /// Creates a file with these contents, and closes it.
    fn write(&self, path: &FsPath, contents: &[u8], options: CreateOptions) -> Result<()> {
        let mut file = self.create(path, options)?;
        file.write_all(contents).map_err(|cause| FsError::at(path, cause))?;
        file.close()
    }
}

pub trait ReadFile: Send {
    /// The length when the file was opened.
    fn len(&self) -> u64;

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads some bytes at `offset`, perhaps fewer than fit. Zero means the end of the file.
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize>;
}

/// A file being written. Write in large pieces. Dropping it unclosed leaves it incomplete.
pub trait WriteFile: Write + Send {
    fn close(self: Box<Self>) -> Result<()>;
}
