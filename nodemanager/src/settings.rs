//! The NodeManager's settings.

use std::path::PathBuf;

use heddle_common::config::{Millis, Seconds};
use heddle_common::net::Address;

heddle_common::settings! {
    /// Where the NodeManager listens for masters. With a fixed port, a restarted node replaces itself at
    /// once; with port 0 its former self lingers until it expires or refuses a master.
    pub ADDRESS: Address = "yarn.nodemanager.address", "${heddle.node.address}:0";
    /// The memory offered to containers. Unset or -1, it is all of the host's.
    pub MEMORY_MB: Option<i64> = "yarn.nodemanager.resource.memory-mb", "";
    /// The vcores offered to containers. Unset or -1, they are all of the host's processors.
    pub VCORES: Option<i64> = "yarn.nodemanager.resource.cpu-vcores", "";
    /// The folders for containers' files and the file cache. No two NodeManagers may share one.
    pub LOCAL_DIRS: Vec<PathBuf> = "yarn.nodemanager.local-dirs", "${hadoop.tmp.dir}/nm-local-dir";
    /// The folders for containers' logs.
    pub LOG_DIRS: Vec<PathBuf> = "yarn.nodemanager.log-dirs", "${hadoop.tmp.dir}/userlogs";
    /// How long logs are kept after their application has ended.
    pub LOG_RETENTION: Seconds = "yarn.nodemanager.log.retain-seconds", "10800";
    /// The size beyond which the file cache drops files that no container uses, least recently used first.
    pub CACHE_TARGET_MB: u32 = "yarn.nodemanager.localizer.cache.target-size-mb", "10240";
    /// How long a stopped container has between SIGTERM and SIGKILL.
    pub KILL_DELAY: Millis = "yarn.nodemanager.sleep-delay-before-sigkill.ms", "250";
    /// The variables that containers inherit from the NodeManager.
    pub INHERITED_VARIABLES: Vec<String> = "yarn.nodemanager.env-whitelist",
        "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,CLASSPATH_PREPEND_DISTCACHE,\
         HADOOP_YARN_HOME,HADOOP_HOME,HADOOP_MAPRED_HOME,PATH,LANG,TZ";
}
