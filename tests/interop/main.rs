//! Heddle against stock Hadoop's own code, and other people's clients. Needs Java, Maven and Python.

mod descriptors;
mod failover;
mod formats;
mod history;
mod rest;
mod shares;
mod stock_clients;
mod stock_jobs;
mod stock_logs;
mod stock_yarn;
mod streaming;

use std::path::Path;
use std::process::Command;

use heddle_harness::LocalCluster;
use heddle_harness::stock::{QUICK_JVM, java};

const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");
const CAPACITY: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";
const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
const FIFO: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler";

/// Runs one of stock's main classes, knowing only the folder that `heddle env` names.
fn stock_client(cluster: &LocalCluster, class: &str, line: &str) -> Command {
    let mut command = java(Path::new(&cluster.run("printf %s \"$HADOOP_CONF_DIR\"")), &QUICK_JVM, class);
    command.current_dir(cluster.path("")).args(line.split(' '));
    command
}
