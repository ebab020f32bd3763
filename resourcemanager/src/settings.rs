//! The ResourceManager's settings. Its addresses are in [`heddle_yarn::settings`].

use std::path::PathBuf;

use heddle_common::config::Millis;

heddle_common::settings! {
    /// Whether accepted applications and their history are stored, so that they survive a restart.
    pub RECOVERY_ENABLED: bool = "yarn.resourcemanager.recovery.enabled", "true";
    /// The local folder in which the ResourceManager stores its state.
    pub STATE_DIR: PathBuf = "yarn.resourcemanager.fs.state-store.uri", "${hadoop.tmp.dir}/yarn/system/rmstore";
    /// Which of several ResourceManagers this is. By default it is the one whose address is on this host.
    pub HA_ID: Option<String> = "yarn.resourcemanager.ha.id", "";
    /// Stands for `hadoop.zk.address` in ResourceManagers.
    pub ZOOKEEPER_ADDRESS: Option<String> = "yarn.resourcemanager.zk-address", "";
    /// Stands for `hadoop.zk.timeout-ms` in ResourceManagers.
    pub ZOOKEEPER_TIMEOUT: Option<String> = "yarn.resourcemanager.zk-timeout-ms", "";
    /// Stands for `hadoop.zk.auth` in ResourceManagers.
    pub ZOOKEEPER_AUTH: Option<String> = "yarn.resourcemanager.zk-auth", "";
    /// Tells clusters apart that share a ZooKeeper ensemble.
    pub CLUSTER_ID: String = "yarn.resourcemanager.cluster-id", "yarn";
    /// How many ended applications are remembered.
    pub MAX_COMPLETED_APPLICATIONS: usize = "yarn.resourcemanager.max-completed-applications", "1000";
    /// After a restart, how long a master or its node has to return before the master is replaced.
    pub RECOVERY_WAIT: Millis = "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "10000";
    /// How many of an application's masters may fail, unless its submitter says.
    pub DEFAULT_ATTEMPTS: u32 = "yarn.resourcemanager.am.max-attempts", "2";
    /// The most that a submitter may ask for.
    pub MAX_ATTEMPTS: u32 = "yarn.resourcemanager.am.global.max-attempts", "${yarn.resourcemanager.am.max-attempts}";
    /// How long a master may be silent before its attempt fails.
    pub MASTER_EXPIRY: Millis = "yarn.am.liveness-monitor.expiry-interval-ms", "900000";
    /// How long a NodeManager may be silent before its containers count as lost.
    pub NODE_EXPIRY: Millis = "yarn.nm.liveness-monitor.expiry-interval-ms", "600000";
    /// How often an idle NodeManager proves that it lives. No scheduling waits for this.
    pub NODE_HEARTBEAT_INTERVAL: Millis = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "1000";
    /// The nodes that may join, one or more to a line. Without the file, or with an empty one, all may.
    pub INCLUDE_FILE: Option<PathBuf> = "yarn.resourcemanager.nodes.include-path", "";
    /// The nodes that may not. A file whose name ends in `.xml` can give each a time-out.
    pub EXCLUDE_FILE: Option<PathBuf> = "yarn.resourcemanager.nodes.exclude-path", "";
    /// The seconds that a graceful decommission may take. -1 is no limit.
    pub DECOMMISSION_TIMEOUT: i64 = "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs", "3600";
}
