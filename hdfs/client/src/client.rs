//! Namespace calls, and the way in to reading and writing files.

use std::sync::Arc;
use std::time::Duration;

use heddle_common::config::Config;
use heddle_common::ipc::{self, Identity, RemoteError};
use heddle_common::net::{Address, Dialer};

use crate::proto::{self, CreateFlag, FsPermission, HdfsFileStatus, LocatedBlocks};
use crate::protocol::{self, exception};
use crate::write::KeepAlive;
use crate::{FileReader, FileWriter, HdfsError, settings};

type Result<T> = std::result::Result<T, HdfsError>;

/// A connection to one NameNode as one user. Clones share it, and threads may call in parallel.
/// Paths are absolute and carry no scheme.
#[derive(Clone)]
pub struct Client {
    pub(crate) namenode: ipc::Client,
    pub(crate) dialer: Dialer,
    /// Holds the leases on this client's open files.
    pub(crate) name: Arc<str>,
    pub(crate) socket_timeout: Duration,
    pub(crate) keep_alive: Arc<KeepAlive>,
    block_size: u64,
    replication: u16,
    umask: u16,
}

/// By default a new file needs an existing parent, replaces nothing and takes the configured attributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct CreateOptions {
    /// Masked by the umask. The default is `0o666`.
    pub mode: Option<u16>,
    pub overwrite: bool,
    pub create_parents: bool,
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
}

impl Client {
    /// Connects on the first call.
    pub fn new(config: &Config, namenode: Address, identity: Identity) -> Result<Self> {
        let dialer = Dialer::from_config(config)?;
        let namenode = ipc::Client::new(namenode, identity, dialer.clone());
        let name: Arc<str> =
            format!("DFSClient_heddle_{}_{:x}", std::process::id(), fastrand::u64(..)).into();
        Ok(Self {
            keep_alive: Arc::new(KeepAlive::new(namenode.clone(), name.to_string())),
            namenode,
            dialer,
            name,
            socket_timeout: config.get(&settings::SOCKET_TIMEOUT)?.0,
            block_size: config.get(&settings::BLOCK_SIZE)?.0,
            replication: config.get(&settings::REPLICATION)?,
            umask: settings::umask(config)?,
        })
    }

    /// A client of the configured cluster, as the current user.
    pub fn from_config(config: &Config) -> Result<Self> {
        Self::new(config, settings::namenode_address(config)?, Identity::current())
    }

    pub fn status(&self, path: &str) -> Result<HdfsFileStatus> {
        let request = proto::GetFileInfoRequest { src: path.into() };
        self.namenode.call(&protocol::GET_FILE_INFO, &request)?.fs.ok_or_else(|| not_found(path))
    }

    /// A directory's children in the order of their names. A file lists as one entry with an empty name.
    pub fn list(&self, path: &str, with_locations: bool) -> Result<Vec<HdfsFileStatus>> {
        let mut entries: Vec<HdfsFileStatus> = Vec::new();
        loop {
            let start_after = entries.last().map(|entry| entry.path.clone()).unwrap_or_default();
            let request =
                proto::GetListingRequest { src: path.into(), start_after, need_location: with_locations };
            let page = self.namenode.call(&protocol::GET_LISTING, &request)?.dir_list;
            let page = page.ok_or_else(|| not_found(path))?;
            let is_last = page.remaining_entries == 0 || page.partial_listing.is_empty();
            entries.extend(page.partial_listing);
            if is_last {
                return Ok(entries);
            }
        }
    }

    /// All blocks of a file, each with its replicas, nearest first.
    pub fn locations(&self, path: &str) -> Result<LocatedBlocks> {
        let request =
            proto::GetBlockLocationsRequest { src: path.into(), offset: 0, length: i64::MAX as u64 };
        self.namenode.call(&protocol::GET_BLOCK_LOCATIONS, &request)?.locations.ok_or_else(|| not_found(path))
    }

    pub fn open(&self, path: &str) -> Result<FileReader> {
        Ok(FileReader::new(self.clone(), path.into(), self.locations(path)?))
    }

    pub fn create(&self, path: &str, options: &CreateOptions) -> Result<FileWriter> {
        let overwrite = if options.overwrite { CreateFlag::Overwrite as u32 } else { 0 };
        let request = proto::CreateRequest {
            src: path.into(),
            masked: self.masked(options.mode.unwrap_or(0o666)),
            client_name: self.name.to_string(),
            create_flag: CreateFlag::Create as u32 | overwrite,
            create_parent: options.create_parents,
            replication: options.replication.unwrap_or(self.replication).into(),
            block_size: options.block_size.unwrap_or(self.block_size),
        };
        let status = self.namenode.call(&protocol::CREATE, &request)?.fs.ok_or_else(|| not_found(path))?;
        FileWriter::new(self.clone(), request.src, status.file_id(), request.block_size)
    }

    /// Succeeds if the directory is already there. `mode` is masked by the umask.
    pub fn mkdirs(&self, path: &str, mode: u16, create_parents: bool) -> Result<()> {
        let masked = self.masked(mode);
        let request = proto::MkdirsRequest { src: path.into(), masked, create_parent: create_parents };
        self.namenode.call(&protocol::MKDIRS, &request)?;
        Ok(())
    }

    /// Atomically gives `from` the name `to`. It never moves `from` into a directory `to`.
    pub fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let request = proto::Rename2Request { src: from.into(), dst: to.into(), overwrite_dest: overwrite };
        self.namenode.call(&protocol::RENAME2, &request)?;
        Ok(())
    }

    /// Returns whether anything was deleted.
    pub fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self
            .namenode
            .call(&protocol::DELETE, &proto::DeleteRequest { src: path.into(), recursive })?
            .result)
    }

    /// Whether the NameNode still refuses changes.
    pub fn in_safe_mode(&self) -> Result<bool> {
        let request = proto::SetSafeModeRequest { action: proto::SafeModeAction::SafemodeGet.into() };
        Ok(self.namenode.call(&protocol::SET_SAFE_MODE, &request)?.result)
    }

    pub fn live_datanodes(&self) -> Result<Vec<proto::DatanodeInfo>> {
        let request = proto::GetDatanodeReportRequest { r#type: proto::DatanodeReportType::Live.into() };
        Ok(self.namenode.call(&protocol::GET_DATANODE_REPORT, &request)?.di)
    }

    fn masked(&self, mode: u16) -> FsPermission {
        FsPermission { perm: (mode & !self.umask).into() }
    }
}

fn not_found(path: &str) -> HdfsError {
    HdfsError::Refused(RemoteError::new(exception::NOT_FOUND, format!("File does not exist: {path}")))
}
