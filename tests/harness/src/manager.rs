//! A ResourceManager on its own, Heddle's or stock's, with the same files.

use std::fs;
use std::process::Command;
use std::time::Duration;

use heddle_common::Config;
use nix::sys::signal::Signal;
use nix::time::clock_getcpuclockid;
use serde_json::Value;
use tempfile::TempDir;

use crate::stock::{self, MANAGER_ADDRESS_KEYS, WEB_ADDRESS_KEY};
use crate::{CommandExt, FreePorts, Running, get_json, wait_for};

#[derive(Clone, Copy)]
pub enum Make<'a> {
    Heddle { binary: &'a str },
    Stock { jvm_options: &'a [&'a str] },
}

/// It is killed when this is dropped.
pub struct Manager {
    process: Running,
    config: Config,
    _dir: TempDir,
}

impl Manager {
    /// `allocations` is what stands inside the fair scheduler's `<allocations>`.
    pub fn start(make: Make, settings: &Config, allocations: &str) -> Self {
        let manager = Self::launch(make, settings, allocations, None);
        let yarn = heddle_yarn::YarnClient::new(&manager.config).expect("its addresses");
        wait_for("a ResourceManager to take calls", || yarn.node_counts().ok());
        manager
    }

    /// It may be a standby. Its [`Self::config`] leads to it alone.
    pub fn start_as_one_of_several(make: Make, settings: &Config, id: &str) -> Self {
        let mut manager = Self::launch(make, settings, "", Some(id));
        manager.config.set("yarn.resourcemanager.ha.enabled", false);
        manager
    }

    fn launch(make: Make, settings: &Config, allocations: &str, id: Option<&str>) -> Self {
        let dir = tempfile::Builder::new().prefix("manager-").tempdir().expect("a scratch folder");
        let allocation_file = dir.path().join("fair-scheduler.xml");
        fs::write(&allocation_file, format!("<allocations>{allocations}</allocations>"))
            .expect("a writable folder");
        let mut config = settings.clone();
        config.set("yarn.scheduler.fair.allocation.file", allocation_file.display());
        config.set("hadoop.tmp.dir", dir.path().join("data").display());
        FreePorts::default().assign(&MANAGER_ADDRESS_KEYS, &mut config);
        for (id, key) in id.into_iter().flat_map(|id| MANAGER_ADDRESS_KEYS.map(|key| (id, key))) {
            let address = config.lookup(key).ok().flatten().expect("an address");
            config.set("yarn.resourcemanager.ha.id", id).set(format!("{key}.{id}"), address);
        }
        stock::write_config(dir.path(), &config);

        let mut command = match make {
            Make::Stock { jvm_options } => stock::java(dir.path(), jvm_options, stock::RESOURCE_MANAGER),
            Make::Heddle { binary } => {
                let mut heddle = Command::new(binary);
                heddle
                    .args(["resourcemanager", "-Dyarn.web-proxy.address=127.0.0.1:0"])
                    .env("HADOOP_CONF_DIR", dir.path());
                heddle
            }
        };
        let mut manager = Self { process: command.current_dir(dir.path()).start(), config, _dir: dir };
        wait_for("a ResourceManager to start", || {
            assert!(!manager.process.has_ended(), "it ended:\n{}", manager.process.finish().1);
            manager.rest("/ws/v1/cluster/info")
        });
        manager
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn rest(&self, path: &str) -> Option<Value> {
        get_json(&self.config.lookup(WEB_ADDRESS_KEY).ok()??, path)
    }

    /// What all its threads have used so far.
    pub fn processor_time(&self) -> Duration {
        clock_getcpuclockid(self.process.pid()).and_then(|clock| clock.now()).expect("it runs").into()
    }
}
