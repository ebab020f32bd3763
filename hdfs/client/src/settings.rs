//! Settings of the client, and those that both daemons share with it.

use std::path::PathBuf;

use heddle_common::config::{ByteSize, Config, ConfigError, Millis, Setting};
use heddle_common::net::Address;

heddle_common::settings! {
    /// The block size of new files. A multiple of 512.
    pub BLOCK_SIZE: ByteSize = "dfs.blocksize", "128m";
    /// How many replicas each block of a new file gets, at most one on each DataNode.
    pub REPLICATION: u16 = "dfs.replication", "3";
    /// The permission bits, in octal, that new files and directories in HDFS do not get.
    pub UMASK: String = "fs.permissions.umask-mode", "022";
    /// How long to wait for a DataNode that has stopped answering.
    pub SOCKET_TIMEOUT: Millis = "dfs.client.socket-timeout", "60s";
    /// Where the NameNode listens and DataNodes find it. The default is the address in `fs.defaultFS`.
    pub NAMENODE_ADDRESS: Option<Address> = "dfs.namenode.rpc-address", "";
}

const DEFAULT_PORT: u16 = 8020;

pub(crate) fn umask(config: &Config) -> Result<u16, ConfigError> {
    let text = config.get(&UMASK)?;
    let umask = u16::from_str_radix(&text, 8).ok().filter(|umask| *umask <= 0o777);
    umask.ok_or_else(|| ConfigError::invalid(UMASK.key, text, "an octal mask such as 022"))
}

/// The address that the authority of an `hdfs://` URI names, if it is one.
pub fn address_of_authority(authority: &str) -> Option<Address> {
    authority.parse().or_else(|_| format!("{authority}:{DEFAULT_PORT}").parse()).ok()
}

/// The address of this cluster's NameNode.
pub fn namenode_address(config: &Config) -> Result<Address, ConfigError> {
    if let Some(address) = config.get(&NAMENODE_ADDRESS)? {
        return Ok(address);
    }
    let default_fs = config.get(&heddle_common::settings::DEFAULT_FS)?;
    let Some(rest) = default_fs.strip_prefix("hdfs://") else {
        return Ok(Address { host: "127.0.0.1".into(), port: DEFAULT_PORT });
    };
    address_of_authority(rest.split('/').next().unwrap_or(rest))
        .ok_or_else(|| ConfigError::invalid("fs.defaultFS", &default_fs, "hdfs://HOST:PORT"))
}

/// The folder that a daemon's list of folders names. Ignoring a second would silently give less
/// safety or room than was asked for.
pub fn only_folder(config: &Config, setting: &Setting<Vec<PathBuf>>) -> Result<PathBuf, ConfigError> {
    let [folder] = config.get(setting)?.try_into().map_err(|folders: Vec<PathBuf>| {
        let list: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        ConfigError::invalid(setting.key, list.join(","), "exactly one folder")
    })?;
    Ok(folder)
}
