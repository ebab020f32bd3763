//! The DataNode's settings.

use std::path::PathBuf;

use heddle_common::config::Seconds;
use heddle_common::net::Address;

heddle_common::settings! {
    /// The folder of this node's replicas.
    pub DATA_DIR: Vec<PathBuf> = "dfs.datanode.data.dir", "${hadoop.tmp.dir}/dfs/data";
    /// Where the DataNode takes block transfers.
    pub ADDRESS: Address = "dfs.datanode.address", "${heddle.node.address}:9866";
    /// How often the DataNode proves that it is alive. Commands reach it at once regardless.
    pub HEARTBEAT_INTERVAL: Seconds = "dfs.heartbeat.interval", "3";
    /// The most block transfers that may run at once.
    pub MAX_TRANSFERS: usize = "dfs.datanode.max.transfer.threads", "4096";
}
