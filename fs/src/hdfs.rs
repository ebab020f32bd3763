//! `hdfs://`.

use std::io::{self, ErrorKind, Write};

use heddle_common::Config;
use heddle_common::ipc::{Identity, RemoteError};
use heddle_hdfs_client::proto::{HdfsFileStatus, LocatedBlock};
use heddle_hdfs_client::protocol::exception;
use heddle_hdfs_client::{Client, FileReader, FileWriter, HdfsError, settings};

use crate::{
    BlockLocation, CreateOptions, FileStatus, FileSystem, FsError, FsPath, ReadFile, Result, WriteFile,
};

pub(crate) struct Hdfs {
    client: Client,
    home: FsPath,
}

impl Hdfs {
    pub fn new(config: &Config, root: &FsPath, user: &str) -> Result<Self> {
        let namenode = match root.authority() {
            "" => settings::namenode_address(config)?,
            authority => settings::address_of_authority(authority)
                .ok_or_else(|| FsError::bad_path(root, "it must begin with hdfs://HOST:PORT"))?,
        };
        let client = Client::new(config, namenode, Identity::User(user.into())).map_err(at(root))?;
        Ok(Self { client, home: root.join("user").join(user) })
    }

    fn rename_with(&self, from: &FsPath, to: &FsPath, overwrite: bool) -> Result<()> {
        self.client.rename(from.path(), to.path(), overwrite).map_err(|error| {
            // The refusal's class says neither which path is missing nor, between a file and a folder,
            // that the target exists.
            let exists = |path| matches!(self.find(path), Ok(Some(_)));
            match error.class() {
                Some(exception::NOT_FOUND) if !exists(from) => at(from)(error),
                Some(exception::IO) if !overwrite && exists(to) => {
                    FsError::at(to, io::Error::new(ErrorKind::AlreadyExists, error))
                }
                _ => at(to)(error),
            }
        })
    }
}

impl FileSystem for Hdfs {
    fn working_dir(&self) -> Result<FsPath> {
        Ok(self.home.clone())
    }

    fn status(&self, path: &FsPath) -> Result<FileStatus> {
        Ok(status_of(path, self.client.status(path.path()).map_err(at(path))?))
    }

    fn list(&self, path: &FsPath) -> Result<Vec<FileStatus>> {
        let entries = self.client.list(path.path(), false).map_err(at(path))?;
        Ok(entries.into_iter().map(|entry| status_of(path, entry)).collect())
    }

    fn locations(&self, file: &FileStatus) -> Result<Vec<BlockLocation>> {
        let located = self.client.locations(file.path.path()).map_err(at(&file.path))?;
        Ok(located.blocks.iter().map(location_of).collect())
    }

    fn open(&self, path: &FsPath) -> Result<Box<dyn ReadFile>> {
        Ok(Box::new(Reader { file: self.client.open(path.path()).map_err(at(path))?, path: path.clone() }))
    }

    fn create(&self, path: &FsPath, options: CreateOptions) -> Result<Box<dyn WriteFile>> {
        let CreateOptions { overwrite, parents, mode, replication, block_size } = options;
        let options = heddle_hdfs_client::CreateOptions {
            mode,
            overwrite,
            create_parents: parents,
            replication,
            block_size,
        };
        Ok(Box::new(Writer {
            file: self.client.create(path.path(), &options).map_err(at(path))?,
            path: path.clone(),
        }))
    }

    fn mkdir(&self, path: &FsPath, mode: u16, parents: bool) -> Result<()> {
        self.client.mkdirs(path.path(), mode, parents).map_err(at(path))
    }

    fn rename(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.rename_with(from, to, false)
    }

    fn replace(&self, from: &FsPath, to: &FsPath) -> Result<()> {
        self.rename_with(from, to, true)
    }

    fn delete(&self, path: &FsPath, recursive: bool) -> Result<()> {
        match self.client.delete(path.path(), recursive).map_err(at(path))? {
            true => Ok(()),
            false if path.parent().is_none() => {
                Err(FsError::at(path, io::Error::other("the root cannot be deleted")))
            }
            false => Err(FsError::at(path, io::Error::new(ErrorKind::NotFound, "No such file or directory"))),
        }
    }
}

fn at(path: &FsPath) -> impl FnOnce(HdfsError) -> FsError {
    move |error| {
        let kind = match error {
            HdfsError::Config(error) => return error.into(),
            HdfsError::Unreachable { .. } => ErrorKind::NotConnected,
            _ => match error.class() {
                Some(exception::NOT_FOUND) => ErrorKind::NotFound,
                Some(exception::ALREADY_EXISTS | exception::ALREADY_BEING_CREATED) => {
                    ErrorKind::AlreadyExists
                }
                Some(exception::PARENT_NOT_DIRECTORY) => ErrorKind::NotADirectory,
                Some(exception::NOT_EMPTY) => ErrorKind::DirectoryNotEmpty,
                Some(exception::INVALID_PATH) => ErrorKind::InvalidFilename,
                Some(RemoteError::ACCESS_DENIED) => ErrorKind::PermissionDenied,
                _ => ErrorKind::Other,
            },
        };
        FsError::at(path, io::Error::new(kind, error))
    }
}

/// `status` describes `asked` itself, or names a child of it.
fn status_of(asked: &FsPath, status: HdfsFileStatus) -> FileStatus {
    FileStatus {
        path: asked.join(String::from_utf8_lossy(&status.path)),
        is_dir: status.is_dir(),
        len: status.length,
        block_size: status.blocksize(),
        replication: status.block_replication() as u16,
        modified_ms: status.modification_time,
        mode: status.permission.perm as u16 & 0o1777,
        owner: status.owner,
        group: status.group,
    }
}

fn location_of(block: &LocatedBlock) -> BlockLocation {
    BlockLocation {
        offset: block.offset,
        len: block.b.num_bytes(),
        hosts: block.locs.iter().map(|node| node.id.host_name.clone()).collect(),
        racks: block.locs.iter().map(|node| node.location().parse().unwrap_or_default()).collect(),
    }
}

struct Reader {
    file: FileReader,
    path: FsPath,
}

impl ReadFile for Reader {
    fn len(&self) -> u64 {
        self.file.len()
    }

    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.file.read_at(buffer, offset).map_err(at(&self.path))
    }
}

struct Writer {
    file: FileWriter,
    path: FsPath,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl WriteFile for Writer {
    fn close(self: Box<Self>) -> Result<()> {
        self.file.close().map_err(at(&self.path))
    }
}
