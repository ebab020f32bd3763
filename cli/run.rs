//! `heddle run`: a ResourceManager and a NodeManager inside this process, for as long as one driver runs.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Context, Result};
use heddle_common::Config;
use heddle_common::config::CONF_DIR_VARIABLE;
use heddle_nodemanager::NodeManager;
use heddle_resourcemanager::ResourceManager;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::sync::oneshot;

use crate::daemon::StopSignals;
use crate::jar::Job;

pub fn run(job: &str, args: &[String]) -> Result<i32> {
    Job::find(job)?;
    let scratch =
        tempfile::Builder::new().prefix("heddle-run-").tempdir().context("cannot make a scratch folder")?;
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(run_on_new_cluster(scratch.path(), job, args))
}

async fn run_on_new_cluster(scratch: &Path, job: &str, args: &[String]) -> Result<i32> {
    let signals = StopSignals::listen()?;
    let mut config = Config::new();
    config.set("hadoop.tmp.dir", scratch.display());
    config.set("yarn.app.mapreduce.am.staging-dir", scratch.join("staging").display());
    config.set("yarn.resourcemanager.recovery.enabled", false);
    config.set(heddle_tools::streaming::settings::MAY_DETACH.key, false);
    config.set("mapreduce.shuffle.port", 0);
    config.set(heddle_mrappmaster::settings::KEEPS_HISTORY.key, false);
    config.set("yarn.nodemanager.webapp.address", "127.0.0.1:0");
    ResourceManager::use_any_ports(&mut config);
    let manager = ResourceManager::start(&config).await?;
    manager.publish_addresses(&mut config);
    let (stop_manager, manager_stopped) = oneshot::channel::<()>();
    let manager = tokio::spawn(manager.run_until(async { drop(manager_stopped.await) }));

    std::fs::write(scratch.join("yarn-site.xml"), config.to_xml())?;
    let node = NodeManager::start(&Config::from_dir(scratch)?).await?;
    if let Some(problem) = node.health_problem() {
        node.run_until(async {}).await?;
        anyhow::bail!("{problem}; TMPDIR chooses the scratch folder");
    }
    let mut exit = Ok(0);
    // A job is planned for the nodes that have joined.
    node.joined().await;
    node.run_until(async { exit = run_driver(scratch, job, args, signals).await }).await?;
    drop(stop_manager);
    manager.await??;
    exit
}

async fn run_driver(conf_dir: &Path, job: &str, args: &[String], mut signals: StopSignals) -> Result<i32> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["yarn", "jar", job])
        .args(args)
        .env(CONF_DIR_VARIABLE, conf_dir)
        .env_remove("HADOOP_USER_NAME");
    // SAFETY: `prctl` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
    let mut driver = command.spawn().context("cannot start the job's driver")?;
    loop {
        tokio::select! {
            status = driver.wait() => {
                let status = status?;
                return Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()));
            }
            // The cluster stays up while the driver kills its job and removes what it wrote.
            signal = signals.next() => {
                if let Some(id) = driver.id() {
                    kill(Pid::from_raw(id as i32), signal)?;
                }
            }
        }
    }
}
