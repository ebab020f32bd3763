//! The ResourceManager's settings. Its addresses are in [`heddle_yarn::settings`].

use std::path::PathBuf;

use heddle_common::config::Millis;

heddle_common::settings! {
    /// Whether accepted applications and their history are stored, so that they survive a restart.
    pub RECOVERY_ENABLED: bool = "yarn.resourcemanager.recovery.enabled", "true";
    /// The local folder in which the ResourceManager stores its state.
    pub STATE_DIR: PathBuf = "yarn.resourcemanager.fs.state-store.uri", "${hadoop.tmp.dir}/yarn/system/rmstore";
    /// How many ended applications are remembered.
    pub MAX_COMPLETED_APPLICATIONS: usize = "yarn.resourcemanager.max-completed-applications", "1000";
    /// How many of an application's masters may fail. A submitter may ask for fewer.
    pub MAX_ATTEMPTS: u32 = "yarn.resourcemanager.am.max-attempts", "2";
    /// How long a master may be silent before its attempt fails.
    pub MASTER_EXPIRY: Millis = "yarn.am.liveness-monitor.expiry-interval-ms", "900000";
    /// How long a NodeManager may be silent before its containers count as lost.
    pub NODE_EXPIRY: Millis = "yarn.nm.liveness-monitor.expiry-interval-ms", "600000";
    /// How often an idle NodeManager proves that it lives. No scheduling waits for this.
    pub NODE_HEARTBEAT_INTERVAL: Millis = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "1000";
    /// A container's memory is rounded up to a multiple of this. Hadoop's default is 1024.
    pub MINIMUM_ALLOCATION_MB: u32 = "yarn.scheduler.minimum-allocation-mb", "128";
    /// The most memory that a container may have. It is never more than the largest node's.
    pub MAXIMUM_ALLOCATION_MB: Option<u32> = "yarn.scheduler.maximum-allocation-mb", "";
    /// The most vcores that a container may have. It is never more than the largest node's.
    pub MAXIMUM_ALLOCATION_VCORES: Option<u32> = "yarn.scheduler.maximum-allocation-vcores", "";
    /// How long a request waits for a full preferred node before it takes that node's rack, and again
    /// before it takes any node.
    pub LOCALITY_DELAY: Millis = "heddle.scheduler.locality-delay", "100ms";
    /// How many applications may wait or run at once.
    pub MAX_APPLICATIONS: usize = "yarn.scheduler.capacity.maximum-applications", "10000";
    /// The fraction of a queue that masters may hold. One master always may. Hadoop's default is 0.1.
    pub MASTER_SHARE: f64 = "yarn.scheduler.capacity.maximum-am-resource-percent", "0.5";
    /// A queue's children. If `root` has none, it gets one named `default`.
    pub QUEUE_CHILDREN: Vec<String> = "yarn.scheduler.capacity.<queue-path>.queues", "";
    /// The percentage of its parent that a queue is guaranteed. Siblings add up to 100.
    pub QUEUE_CAPACITY: Option<f64> = "yarn.scheduler.capacity.<queue-path>.capacity", "";
    /// The percentage of its parent's ceiling that a queue may borrow up to. -1 means 100.
    pub QUEUE_MAXIMUM_CAPACITY: f64 = "yarn.scheduler.capacity.<queue-path>.maximum-capacity", "100";
    /// The fraction of this queue that masters may hold, if it differs from the cluster's setting.
    pub QUEUE_MASTER_SHARE: Option<f64> = "yarn.scheduler.capacity.<queue-path>.maximum-am-resource-percent", "";
    /// `RUNNING`, or `STOPPED` to refuse new applications in this queue and those below it.
    pub QUEUE_STATE: String = "yarn.scheduler.capacity.<queue-path>.state", "RUNNING";
}
