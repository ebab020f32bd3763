//! The commands and options of `heddle` itself. Hadoop's commands parse their own.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, ValueEnum};
use heddle_common::config::Assignment;

use crate::local::Folder;

/// Hadoop's YARN, MapReduce and HDFS as one binary.
#[derive(Parser)]
#[command(name = "heddle", version)]
pub enum Command {
    /// Run a job on local files, on a throw-away cluster
    #[command(after_help = crate::jar::built_ins_help(), arg_required_else_help = true)]
    Run {
        /// A built-in job or a job binary, then its arguments
        #[arg(
            value_name = "JOB [ARGS]",
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true
        )]
        job_and_args: Vec<String>,
    },
    /// Start a cluster on this machine, or those of its daemons that are not running
    Up(UpOptions),
    /// Show the daemons of the cluster on this machine
    Status {
        #[command(flatten)]
        cluster: ClusterChoice,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Stop the cluster on this machine, and keep its data
    Down {
        #[command(flatten)]
        cluster: ClusterChoice,
    },
    /// Print the exports that point a shell at the cluster: eval "$(heddle env)"
    Env {
        #[command(flatten)]
        cluster: ClusterChoice,
    },
    /// Hadoop's `hadoop` command: fs, jar, version
    Hadoop(Words),
    /// Hadoop's `hdfs` command: dfs, version
    Hdfs(Words),
    /// Hadoop's `mapred` command: streaming, job, version
    Mapred(Words),
    /// Hadoop's `yarn` command: application, node, queue, logs, rmadmin, jar and more
    Yarn(Words),
    /// Print every setting with its default
    Settings,
    /// Run a NameNode in the foreground
    Namenode(DaemonOptions),
    /// Run a DataNode in the foreground
    Datanode(DaemonOptions),
    /// Run a ResourceManager in the foreground
    Resourcemanager(DaemonOptions),
    /// Run a NodeManager in the foreground
    Nodemanager(DaemonOptions),
    /// Run a history server in the foreground
    Historyserver(DaemonOptions),
}

#[derive(Args)]
pub struct ClusterChoice {
    /// The cluster's folder [default: $HEDDLE_DIR, or ~/.heddle/cluster]
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl ClusterChoice {
    pub fn folder(&self) -> Result<Folder> {
        Folder::choose(self.dir.as_deref())
    }
}

/// A cluster remembers these, so a later `up` needs only what changes.
#[derive(Args)]
pub struct UpOptions {
    #[command(flatten)]
    pub cluster: ClusterChoice,
    /// How many nodes share this machine [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=254))]
    pub nodes: Option<u8>,
    /// How many racks the nodes are spread over [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=254))]
    pub racks: Option<u8>,
    /// How the cluster is shared [default: capacity]
    #[arg(long, ignore_case = true)]
    pub scheduler: Option<Scheduler>,
    /// Add a standby ResourceManager, and ZooKeeper unless hadoop.zk.address names one
    #[arg(long)]
    pub ha: bool,
    /// A Hadoop configuration folder to lay over the generated settings
    #[arg(long, value_name = "DIR")]
    pub conf: Option<PathBuf>,
    /// A setting to lay over those; an empty value removes an earlier one
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub overrides: Vec<Assignment>,
    /// Take free ports at random, rather than Hadoop's usual ones or those of the last run
    #[arg(long)]
    pub any_ports: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Scheduler {
    Capacity,
    Fair,
    Fifo,
}

impl Scheduler {
    /// Stock's tools read the same setting, so it holds Hadoop's class name.
    pub fn class(self) -> String {
        let class = match self {
            Self::Capacity => "capacity.CapacityScheduler",
            Self::Fair => "fair.FairScheduler",
            Self::Fifo => "fifo.FifoScheduler",
        };
        format!("org.apache.hadoop.yarn.server.resourcemanager.scheduler.{class}")
    }
}

#[derive(Args)]
pub struct DaemonOptions {
    /// A setting to lay over those in $HADOOP_CONF_DIR
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub overrides: Vec<Assignment>,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Words {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub args: Vec<String>,
}
