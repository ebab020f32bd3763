//! A disk for tests that keeps only what was synced.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::Disk;

/// Records each sync under one folder, and can put the folder back to exactly that.
#[derive(Debug)]
pub struct CrashDisk {
    root: PathBuf,
    durable: Mutex<Durable>,
}

#[derive(Debug, Default)]
struct Durable {
    nodes: HashMap<u64, Node>,
    is_frozen: bool,
}

/// A file or folder as of its last sync.
#[derive(Debug)]
struct Node {
    /// Kept open so that its inode number is not given to another file.
    handle: File,
    contents: Vec<u8>,
    names: Vec<(OsString, u64)>,
}

impl CrashDisk {
    /// What is already under `root` counts as synced.
    pub fn new(root: impl Into<PathBuf>) -> io::Result<Self> {
        let root = root.into();
        let mut durable = Durable::default();
        durable.sync_tree(&root)?;
        Ok(Self { root, durable: Mutex::new(durable) })
    }

    /// Fails every sync until the power cut, so that stopping a daemon saves nothing more.
    pub fn freeze(&self) {
        self.durable.lock().is_frozen = true;
    }

    /// Drops all unsynced data and names. Stop the writers first.
    pub fn power_cut(&self) -> io::Result<()> {
        let mut durable = self.durable.lock();
        let root_inode = fs::metadata(&self.root)?.ino();
        fs::remove_dir_all(&self.root)?;
        durable.restore(root_inode, &self.root)?;
        *durable = Durable::default();
        durable.sync_tree(&self.root)
    }
}

impl Disk for CrashDisk {
    fn sync_file(&self, file: &File) -> io::Result<()> {
        // Reopened, since the caller's handle may be write-only.
        self.durable.lock().sync(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.durable.lock().sync(dir)
    }
}

impl Durable {
    fn sync(&mut self, path: &Path) -> io::Result<()> {
        if self.is_frozen {
            return Err(io::Error::other("the disk has lost power"));
        }
        let (mut contents, mut names) = (Vec::new(), Vec::new());
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                match self.track(&entry.path()) {
                    Ok((inode, _)) => names.push((entry.file_name(), inode)),
                    // Another thread has just removed or renamed it.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error),
                }
            }
        } else {
            contents = fs::read(path)?;
        }
        let (_, node) = self.track(path)?;
        (node.contents, node.names) = (contents, names);
        Ok(())
    }

    fn sync_tree(&mut self, path: &Path) -> io::Result<()> {
        self.sync(path)?;
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                self.sync_tree(&entry?.path())?;
            }
        }
        Ok(())
    }

    fn track(&mut self, path: &Path) -> io::Result<(u64, &mut Node)> {
        let handle = File::open(path)?;
        let inode = handle.metadata()?.ino();
        Ok((
            inode,
            self.nodes.entry(inode).or_insert(Node { handle, contents: Vec::new(), names: Vec::new() }),
        ))
    }

    fn restore(&self, inode: u64, path: &Path) -> io::Result<()> {
        let node = &self.nodes[&inode];
        let metadata = node.handle.metadata()?;
        if metadata.is_dir() {
            fs::create_dir(path)?;
            node.names.iter().try_for_each(|(name, inode)| self.restore(*inode, &path.join(name)))?;
        } else {
            fs::write(path, &node.contents)?;
        }
        fs::set_permissions(path, metadata.permissions())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_synced_data_under_synced_names_survives() {
        let root = tempfile::tempdir().unwrap();
        let path = |name| root.path().join(name);
        let disk = CrashDisk::new(root.path()).unwrap();

        let mut kept = File::create(path("kept")).unwrap();
        kept.write_all(b"synced").unwrap();
        disk.sync_file(&kept).unwrap();
        fs::write(path("emptied"), "unsynced").unwrap();
        disk.sync_dir(root.path()).unwrap();
        kept.write_all(b" and not").unwrap();
        disk.sync_file(&File::create(path("unnamed")).unwrap()).unwrap();
        fs::rename(path("kept"), path("renamed")).unwrap();
        disk.freeze();
        assert!(disk.sync_dir(root.path()).is_err());
        disk.power_cut().unwrap();

        assert_eq!(fs::read(path("kept")).unwrap(), b"synced");
        assert_eq!(fs::read(path("emptied")).unwrap(), b"");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    }
}
