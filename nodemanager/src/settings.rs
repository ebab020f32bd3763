//! The NodeManager's settings.

use std::path::PathBuf;

use heddle_common::config::{ByteSize, Millis, Seconds};
use heddle_common::net::Address;

heddle_common::settings! {
    /// Where the NodeManager listens for masters. With a fixed port, a restarted node replaces itself at
    /// once; with port 0 its former self lingers until it expires or refuses a master.
    pub ADDRESS: Address = "yarn.nodemanager.address", "${heddle.node.address}:0";
    /// Where the NodeManager serves its REST API and containers' logs.
    pub WEB_ADDRESS: Address = "yarn.nodemanager.webapp.address", "${heddle.node.address}:8042";
    /// The memory offered to containers. Unset or -1, it is all of the host's, or of the NodeManager's cgroup.
    pub MEMORY_MB: Option<i64> = "yarn.nodemanager.resource.memory-mb", "";
    /// The vcores offered to containers. Unset or -1, they are all of the host's processors.
    pub VCORES: Option<i64> = "yarn.nodemanager.resource.cpu-vcores", "";
    /// The folders for containers' files and the file cache. No two NodeManagers may share one.
    pub LOCAL_DIRS: Vec<PathBuf> = "yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/nm-local-dir";
    /// The folders for containers' logs. No two NodeManagers that aggregate logs may share one.
    pub LOG_DIRS: Vec<PathBuf> = "yarn.nodemanager.log-dirs", "${hadoop.tmp.dir}/userlogs";
    /// How long logs that have not been aggregated are kept after their application has ended.
    pub LOG_RETENTION: Seconds = "yarn.nodemanager.log.retain-seconds", "10800";
    /// Whether a container whose logs exceed their limit is killed. Hadoop's default is false.
    pub CHECKS_LOGS: bool = "yarn.nodemanager.container-log-monitor.enable", "true";
    /// The limit of one container's logs.
    pub LOG_LIMIT: ByteSize = "yarn.nodemanager.container-log-monitor.dir-size-limit-bytes", "1g";
    /// The seconds for which aggregated logs are kept, or -1 for ever. `heddle up` sets a week.
    pub REMOTE_LOG_RETENTION: i64 = "yarn.log-aggregation.retain-seconds", "-1";
    /// The folder for aggregated logs, on `fs.defaultFS` unless it names a file system.
    pub REMOTE_LOG_DIR: String = "yarn.nodemanager.remote-app-log-dir", "/tmp/logs";
    /// Each user's aggregated logs are in `USER/bucket-SUFFIX-tfile`.
    pub REMOTE_LOG_SUFFIX: String = "yarn.nodemanager.remote-app-log-dir-suffix", "logs";
    /// The size beyond which the file cache drops files that no container uses, least recently used first.
    pub CACHE_TARGET_MB: u32 = "yarn.nodemanager.localizer.cache.target-size-mb", "10240";
    /// Whether a container whose resident memory exceeds its size is killed.
    pub CHECKS_MEMORY: bool = "yarn.nodemanager.pmem-check-enabled", "true";
    /// Whether the kernel holds a container to its size too, page cache included, where there are cgroups.
    pub STRICT_MEMORY: bool = "yarn.nodemanager.resource.memory.enforced", "false";
    /// The longest time between looks at a container's memory and logs.
    pub MONITOR_INTERVAL: Millis = "yarn.nodemanager.container-monitor.interval-ms", "200";
    /// Where cgroups are mounted. If none can be made there, containers are watched through `/proc`.
    pub CGROUP_MOUNT: PathBuf = "yarn.nodemanager.linux-container-executor.cgroups.mount-path", "/sys/fs/cgroup";
    /// Whether the local and log folders are checked for space and faults.
    pub CHECKS_DISKS: bool = "yarn.nodemanager.disk-health-checker.enable", "true";
    /// How often they are checked.
    pub DISK_INTERVAL: Millis = "yarn.nodemanager.disk-health-checker.interval-ms", "5s";
    /// A folder with less free space is bad. Hadoop's default is 0.
    pub DISK_LEAST_FREE_MB: u64 = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb", "256";
    /// A folder on a fuller disk is bad. Hadoop's default is 90, which many a laptop exceeds.
    pub DISK_MOST_USED_PERCENT: f64 =
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100";
    /// The node is unhealthy if a smaller fraction of its local folders, or of its log folders, is good.
    pub LEAST_GOOD_DISKS: f64 = "yarn.nodemanager.disk-health-checker.min-healthy-disks", "0.25";
    /// The names of the health scripts.
    pub HEALTH_SCRIPTS: Vec<String> = "yarn.nodemanager.health-checker.scripts", "script";
    /// How often health scripts run.
    pub HEALTH_INTERVAL: Millis = "yarn.nodemanager.health-checker.interval-ms", "10m";
    /// A health script that takes longer is killed, and the node is unhealthy.
    pub HEALTH_TIMEOUT: Millis = "yarn.nodemanager.health-checker.timeout-ms", "20m";
    /// A program that makes the node unhealthy by printing a line that begins with `ERROR`.
    pub SCRIPT_PATH: Option<PathBuf> = "yarn.nodemanager.health-checker.<name>.path", "";
    /// Its arguments.
    pub SCRIPT_ARGUMENTS: Vec<String> = "yarn.nodemanager.health-checker.<name>.opts", "";
    /// How often it runs.
    pub SCRIPT_INTERVAL: Millis =
        "yarn.nodemanager.health-checker.<name>.interval-ms", "${yarn.nodemanager.health-checker.interval-ms}";
    /// How long it may take.
    pub SCRIPT_TIMEOUT: Millis =
        "yarn.nodemanager.health-checker.<name>.timeout-ms", "${yarn.nodemanager.health-checker.timeout-ms}";
    /// How long a stopped container has between SIGTERM and SIGKILL.
    pub KILL_DELAY: Millis = "yarn.nodemanager.sleep-delay-before-sigkill.ms", "250";
    /// The variables that containers inherit from the NodeManager.
    pub INHERITED_VARIABLES: Vec<String> = "yarn.nodemanager.env-whitelist",
        "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,CLASSPATH_PREPEND_DISTCACHE,\
         HADOOP_YARN_HOME,HADOOP_HOME,HADOOP_MAPRED_HOME,PATH,LANG,TZ";
}
