//! Settings that no single daemon owns.

use std::path::PathBuf;

use crate::config::{ByteSize, Millis};

crate::settings! {
    /// The file system of paths that name none: `file:///` or `hdfs://HOST:PORT`.
    pub DEFAULT_FS: String = "fs.defaultFS", "file:///";
    /// The folder under which daemons keep their data unless their own settings say otherwise.
    /// Hadoop's default is under `/tmp`, which a reboot may empty.
    pub TMP_DIR: PathBuf = "hadoop.tmp.dir", "${user.home}/.heddle/data";
    /// The host name or address by which YARN and HDFS know this node, and on which its daemons listen.
    pub NODE_ADDRESS: String = "heddle.node.address", "127.0.0.1";
    /// How long to wait for a TCP connection.
    pub CONNECT_TIMEOUT: Millis = "ipc.client.connect.timeout", "20s";
    /// The most that one archive may expand to.
    pub ARCHIVE_LIMIT: ByteSize = "heddle.nodemanager.archive.max-size", "32g";
    /// A program that is given a host and prints its rack, such as `/east/rack7`.
    pub TOPOLOGY_SCRIPT: Option<PathBuf> = "net.topology.script.file.name", "";
    /// A file with a host and its rack on each line. Hosts that it omits are in `/default-rack`.
    pub TOPOLOGY_TABLE: Option<PathBuf> = "net.topology.table.file.name", "";
    /// A name that ends in `TableMapping` chooses the table when a script is set too.
    pub TOPOLOGY_MAPPING: Option<String> = "net.topology.node.switch.mapping.impl", "";
}
