//! The NameNode's settings. Its address is among the client's.

use std::path::PathBuf;

use heddle_common::config::{ByteSize, Seconds};

heddle_common::settings! {
    /// The folder of the image and the edit log. An empty or missing one is formatted.
    pub NAME_DIR: Vec<PathBuf> = "dfs.namenode.name.dir", "${hadoop.tmp.dir}/dfs/name";
    /// Whether owners and modes restrict access. They are recorded either way.
    pub PERMISSIONS_ENABLED: bool = "dfs.permissions.enabled", "true";
    /// Members of this group pass every permission check, as do root and the NameNode's owner.
    pub SUPERUSER_GROUP: String = "dfs.permissions.superusergroup", "supergroup";
    /// The smallest block size that a file may ask for.
    pub MIN_BLOCK_SIZE: ByteSize = "dfs.namenode.fs-limits.min-block-size", "1m";
    /// The share of blocks that DataNodes must have reported before the NameNode accepts changes.
    pub SAFE_MODE_THRESHOLD: f64 = "dfs.namenode.safemode.threshold-pct", "0.999";
    /// How long after its writer was last heard from an open file is closed.
    pub LEASE_HARD_LIMIT: Seconds = "dfs.namenode.lease-hard-limit-sec", "1200";
    /// The number of edits after which the log is folded into a new image.
    pub CHECKPOINT_EDITS: u64 = "dfs.namenode.checkpoint.txns", "1000000";
}
