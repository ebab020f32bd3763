//! Stock Hadoop, from the Maven artifacts that `tests/peers/pom.xml` pins.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use heddle_common::Config;
use nix::sys::signal::{Signal, kill};
use tempfile::TempDir;

use crate::heddle::processes_in;
use crate::peers::{fetch_once, maven};
use crate::{CommandExt, FreePorts, Running, get_json, repository, wait_for};

pub const SHELL: &str = "org.apache.hadoop.fs.FsShell";
/// Starts a short-lived JVM sooner, at the price of slower long loops.
pub const QUICK_JVM: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
pub(crate) const RESOURCE_MANAGER: &str = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager";
const NAMENODE: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
const DAEMONS: [&str; 5] = [
    NAMENODE,
    "org.apache.hadoop.hdfs.server.datanode.DataNode",
    RESOURCE_MANAGER,
    "org.apache.hadoop.yarn.server.nodemanager.NodeManager",
    "org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer",
];
pub(crate) const MANAGER_ADDRESS_KEYS: [&str; 5] = [
    "yarn.resourcemanager.address",
    "yarn.resourcemanager.scheduler.address",
    "yarn.resourcemanager.resource-tracker.address",
    "yarn.resourcemanager.admin.address",
    WEB_ADDRESS_KEY,
];
const OTHER_ADDRESS_KEYS: [&str; 10] = [
    "dfs.namenode.http-address",
    "dfs.datanode.address",
    "dfs.datanode.http.address",
    "dfs.datanode.ipc.address",
    "yarn.nodemanager.address",
    "yarn.nodemanager.localizer.address",
    "yarn.nodemanager.webapp.address",
    "mapreduce.jobhistory.address",
    "mapreduce.jobhistory.admin.address",
    "mapreduce.jobhistory.webapp.address",
];
pub(crate) const WEB_ADDRESS_KEY: &str = "yarn.resourcemanager.webapp.address";
const OPEN_JAVA_LANG: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED";

/// The folder of stock's jars, fetched on first use.
pub fn jars() -> &'static Path {
    static JARS: LazyLock<PathBuf> =
        LazyLock::new(|| fetch_once("stock", "pom.xml", "apt-get install default-jdk-headless maven", maven));
    &JARS
}

/// Runs one of stock's main classes with the configuration in `conf_dir` and nothing else.
pub fn java(conf_dir: &Path, jvm_options: &[&str], class: &str) -> Command {
    let logging = repository().join("tests/peers/log4j.properties");
    let mut java = Command::new("java");
    java.args([OPEN_JAVA_LANG, &format!("-Dlog4j.configuration=file:{}", logging.display())])
        .args(jvm_options);
    java.arg("-cp").arg(format!("{}:{}/*", conf_dir.display(), jars().display())).arg(class);
    java.env_remove("HADOOP_USER_NAME").env("HADOOP_CONF_DIR", conf_dir);
    java
}

/// Each file's defaults would override another file's settings, so every file holds them all.
pub(crate) fn write_config(dir: &Path, config: &Config) {
    for file in ["core-site", "hdfs-site", "yarn-site", "mapred-site", "capacity-scheduler"] {
        fs::write(dir.join(format!("{file}.xml")), config.to_xml()).expect("a writable folder");
    }
}

/// One of each of stock's daemons, on free ports. They are killed when this is dropped.
pub struct StockCluster {
    daemons: Vec<Running>,
    web_address: String,
    dir: TempDir,
}

impl StockCluster {
    pub fn start(settings: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("stock-hadoop-").tempdir().expect("a scratch folder");
        let mut config = necessary_settings(dir.path());
        for (key, value) in settings {
            config.set(key, value);
        }
        write_config(dir.path(), &config);
        java(dir.path(), &[], NAMENODE).args(["-format", "-nonInteractive"]).stdout_bytes();

        let daemons = DAEMONS
            .iter()
            .map(|class| java(dir.path(), &[], class).current_dir(dir.path()).start())
            .collect();
        let web_address = config.lookup(WEB_ADDRESS_KEY).ok().flatten().expect("a web address");
        let mut cluster = Self { daemons, web_address, dir };
        wait_for("stock Hadoop to start", || {
            for daemon in &mut cluster.daemons {
                assert!(!daemon.has_ended(), "a stock daemon ended:\n{}", daemon.finish().1);
            }
            let mut write_a_block = cluster.java(&[], SHELL);
            write_a_block.args(["-put", "-f", "core-site.xml", "/ready"]).current_dir(cluster.dir.path());
            (cluster.metric("activeNodes")? == 1 && write_a_block.output().ok()?.status.success())
                .then_some(())
        });
        cluster
    }

    pub fn java(&self, jvm_options: &[&str], class: &str) -> Command {
        java(self.dir.path(), jvm_options, class)
    }

    pub fn conf_dir(&self) -> &Path {
        self.dir.path()
    }

    /// Runs one of stock's example jobs.
    pub fn example(&self, jvm_options: &[&str], name: &str) -> Command {
        let mut command = self.java(jvm_options, "org.apache.hadoop.examples.ExampleDriver");
        command.arg(name);
        command
    }

    /// A master lingers for seconds after its job has ended.
    pub fn wait_until_idle(&self) {
        wait_for("stock Hadoop to fall idle", || (self.metric("containersAllocated")? == 0).then_some(()));
    }

    /// Asks the ResourceManager's REST API.
    pub fn rest(&self, path: &str) -> serde_json::Value {
        get_json(&self.web_address, path).expect("an answer in JSON")
    }

    fn metric(&self, name: &str) -> Option<u64> {
        get_json(&self.web_address, "/ws/v1/cluster/metrics")?["clusterMetrics"][name].as_u64()
    }
}

impl Drop for StockCluster {
    /// Containers have sessions of their own, and would outlive their NodeManager.
    fn drop(&mut self) {
        self.daemons.clear();
        for (pid, _) in processes_in(self.dir.path()) {
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}

/// What stock needs in order to run a job on one host at all, with closed files synced as Heddle's are.
fn necessary_settings(dir: &Path) -> Config {
    let (mut ports, mut config) = (FreePorts::default(), Config::new());
    ports.assign(&MANAGER_ADDRESS_KEYS, &mut config);
    ports.assign(&OTHER_ADDRESS_KEYS, &mut config);
    config
        .set("fs.defaultFS", format!("hdfs://127.0.0.1:{}", ports.take()))
        .set("mapreduce.shuffle.port", ports.take());
    config
        .set("hadoop.tmp.dir", dir.join("data").display())
        .set("yarn.nodemanager.log-dirs", dir.join("logs").display());
    config.set("mapreduce.application.classpath", format!("{}:{}/*", dir.display(), jars().display()));
    for (key, value) in [
        ("dfs.replication", "1"),
        ("dfs.datanode.synconclose", "true"),
        ("mapreduce.framework.name", "yarn"),
        ("mapreduce.jvm.add-opens-as-default", "true"),
        ("yarn.nodemanager.aux-services", "mapreduce_shuffle"),
        ("yarn.nodemanager.disk-health-checker.enable", "false"),
        ("yarn.nodemanager.vmem-check-enabled", "false"),
        ("yarn.scheduler.capacity.root.queues", "default"),
        ("yarn.scheduler.capacity.root.default.capacity", "100"),
    ] {
        config.set(key, value);
    }
    config
}
