//! `file://`.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use heddle_common::disk::{Disk, RealDisk, create_dir_durably, start_writeback};
use heddle_common::security::{group_name, user_name};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use crate::{
    BlockLocation, CreateOptions, FileStatus, FileSystem, FsError, FsPath, ReadFile, Result, WriteFile,
};

/// Local files have no blocks, but splits are sized by one.
const BLOCK_SIZE: u64 = 128 << 20;
const WRITEBACK_BYTES: u64 = 8 << 20;

pub(crate) struct LocalFileSystem;

impl FileSystem for LocalFileSystem {
    fn working_dir(&self) -> Result<FsPath> {
        FsPath::local(".")
    }

    fn status(&self, path: &FsPath) -> Result<FileStatus> {
        on(path, |local| Ok(status_of(path.clone(), &file_or_folder(local)?, None)))
    }

    fn list(&self, path: &FsPath) -> Result<Vec<FileStatus>> {
        let status = self.status(path)?;
        if !status.is_dir {
            return Ok(vec![status]);
        }
        let folder = on(path, |local| fs::metadata(local))?;
        let mut entries = Vec::new();
        for entry in on(path, |local| fs::read_dir(local))? {
            let entry = entry.map_err(|cause| FsError::at(path, cause))?;
            let child = FsPath::local(entry.path())?;
            // A dangling link is listed as itself, and fails when opened.
            match fs::metadata(entry.path()).or_else(|_| entry.metadata()) {
                Ok(metadata) => entries.push(status_of(child, &metadata, Some((&folder, &status)))),
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(FsError::at(&child, cause)),
            }
        }
        entries.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(entries)
    }

    fn locations(&self, _: &FileStatus) -> Result<Vec<BlockLocation>> {
        Ok(Vec::new())
    }

    fn open(&self, path: &FsPath) -> Result<Box<dyn ReadFile>> {
        let metadata = on(path, file_or_folder)?;
        if metadata.is_dir() {
            return Err(FsError::at(path, io::ErrorKind::IsADirectory));
        }
        Ok(Box::new(Reader {
            file: on(path, |local| File::open(local))?,
            path: path.clone(),
            len: metadata.len(),
        }))
    }

    fn create(&self, path: &FsPath, options: CreateOptions) -> Result<Box<dyn WriteFile>> {
        let file = on(path, |local| {
            if options.parents {
                create_dir_durably(&RealDisk, parent_of(local))?;
            }
            let mut open = File::options();
            open.write(true).create(true).truncate(true).create_new(!options.overwrite);
            open.mode(options.mode.unwrap_or(0o666).into()).open(local)
        })?;
        Ok(Box::new(Writer { file, path: path.clone(), written: 0, written_back: 0 }))
    }

    fn mkdir(&self, path: &FsPath, mode: u16, parents: bool) -> Result<()> {
        on(path, |local| {
            if parents {
                create_dir_durably(&RealDisk, parent_of(local))?;
            }
            match DirBuilder::new().mode(mode.into()).create(local) {
                Ok(()) => RealDisk.sync_dir(parent_of(local)),
                Err(_) if local.is_dir() => Ok(()),
                Err(cause) => Err(cause),
            }
        })
    }

    fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        rename(from, to, RenameFlags::RENAME_NOREPLACE)
    }

    fn replace(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        rename(from, to, RenameFlags::empty())
    }

    fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        on(path, |local| match (fs::symlink_metadata(local)?.is_dir(), recursive) {
            (false, _) => fs::remove_file(local),
            (true, false) => fs::remove_dir(local),
            (true, true) => fs::remove_dir_all(local),
        })
    }
}

fn on<T>(path: &FsPath, operation: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    operation(Path::new(path.path())).map_err(|cause| FsError::at(path, cause))
}

fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// A pipe or a device has no length, and would pass for an empty file.
fn file_or_folder(path: &Path) -> io::Result<Metadata> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() || metadata.is_dir() {
        Ok(metadata)
    } else {
        Err(io::Error::new(io::ErrorKind::Unsupported, "not a regular file; save its contents to one first"))
    }
}

/// Looking a name up is slow, and entries mostly share their `folder`'s owner and group.
fn status_of(path: FsPath, metadata: &Metadata, folder: Option<(&Metadata, &FileStatus)>) -> FileStatus {
    let (owner, group) = match folder {
        Some((ids, names)) if (ids.uid(), ids.gid()) == (metadata.uid(), metadata.gid()) => {
            (names.owner.clone(), names.group.clone())
        }
        _ => (user_name(metadata.uid()), group_name(metadata.gid())),
    };
    FileStatus {
        path,
        is_dir: metadata.is_dir(),
        len: metadata.len(),
        block_size: BLOCK_SIZE,
        replication: 1,
        modified_ms: metadata.modified().map_or(0, heddle_common::clock::epoch_ms),
        owner,
        group,
        mode: (metadata.mode() & 0o1777) as u16,
    }
}

fn rename(from: &FsPath, to: &FsPath, flags: RenameFlags) -> Result<()> {
    match renameat2(AT_FDCWD, from.path(), AT_FDCWD, to.path(), flags) {
        Ok(()) => on(to, |local| RealDisk.sync_dir(parent_of(local))),
        Err(cause) if Path::new(from.path()).exists() => Err(FsError::at(to, cause)),
        Err(cause) => Err(FsError::at(from, cause)),
    }
}

struct Reader {
    file: File,
    path: FsPath,
    len: u64,
}

impl ReadFile for Reader {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.file.read_at(buffer, offset).map_err(|cause| FsError::at(&self.path, cause))
    }
}

struct Writer {
    file: File,
    path: FsPath,
    written: u64,
    written_back: u64,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.written_back >= WRITEBACK_BYTES {
            start_writeback(&self.file, self.written_back, self.written - self.written_back);
            self.written_back = self.written;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl WriteFile for Writer {
    fn close(self: Box<Self>) -> Result<()> {
        on(&self.path, |local| {
            RealDisk.sync_file(&self.file)?;
            RealDisk.sync_dir(parent_of(local))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_overwritten_and_no_parent_is_recreated() {
        let dir = tempfile::tempdir().unwrap();
        let (local, root) = (LocalFileSystem, FsPath::local(dir.path()).unwrap());
        let (draft, empty, file) = (root.join("draft"), root.join("empty"), root.join("draft/file"));
        local.mkdir(&draft, 0o777, false).unwrap();
        local.mkdir(&empty, 0o777, false).unwrap();
        local.write(&file, b"kept", CreateOptions::default()).unwrap();

        assert_eq!(
            local.write(&file, b"", CreateOptions::default()).unwrap_err().kind(),
            io::ErrorKind::AlreadyExists
        );
        assert_eq!(local.rename(&draft, &empty).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        local.rename(&draft, &root.join("final")).unwrap();
        assert!(local.write(&file, b"", CreateOptions::default()).unwrap_err().is_not_found());
        assert!(local.mkdir(&draft.join("task"), 0o777, false).unwrap_err().is_not_found());
        assert_eq!(local.read(&root.join("final/file")).unwrap(), b"kept");
    }

    #[test]
    fn a_pipe_is_not_taken_for_an_empty_file() {
        let dir = tempfile::tempdir().unwrap();
        let pipe = FsPath::local(dir.path().join("pipe")).unwrap();
        nix::unistd::mkfifo(pipe.path(), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert!(LocalFileSystem.status(&pipe).unwrap_err().to_string().contains("not a regular file"));
        assert!(LocalFileSystem.open(&pipe).is_err());
    }
}
