//! Runs one daemon in the foreground until a signal stops it.

use std::io;

use anyhow::Result;
use heddle_common::config::Assignment;
use heddle_datanode::DataNode;
use heddle_historyserver::HistoryServer;
use heddle_namenode::NameNode;
use heddle_nodemanager::NodeManager;
use heddle_resourcemanager::ResourceManager;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    NameNode,
    DataNode,
    ResourceManager,
    NodeManager,
    HistoryServer,
    /// Not Heddle's own, but `up` runs it beside those.
    ZooKeeper,
}

impl Role {
    /// The command that runs it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NameNode => "namenode",
            Self::DataNode => "datanode",
            Self::ResourceManager => "resourcemanager",
            Self::NodeManager => "nodemanager",
            Self::HistoryServer => "historyserver",
            Self::ZooKeeper => "zookeeper",
        }
    }
}

pub fn run(role: Role, overrides: &[Assignment]) -> Result<()> {
    let mut config = settings::load(None)?;
    config.extend(overrides);
    config.check_protections()?;
    tracing_subscriber::fmt().with_writer(io::stderr).init();

    // The usual soft limit of 1,024 files is too few for a daemon's connections.
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let mut signals = StopSignals::listen()?;
        let stop = async move { tracing::info!(signal = %signals.next().await, "stopping") };
        match role {
            Role::NameNode => NameNode::start(&config).await?.run_until(stop).await?,
            Role::DataNode => DataNode::start(&config).await?.run_until(stop).await?,
            Role::ResourceManager => ResourceManager::start(&config).await?.run_until(stop).await?,
            Role::NodeManager => NodeManager::start(&config).await?.run_until(stop).await?,
            Role::HistoryServer => HistoryServer::start(&config).await?.run_until(stop).await?,
            Role::ZooKeeper => unreachable!("no command runs it"),
        }
        Ok(())
    });
    // A thread may still be in a long poll, which nobody needs now.
    runtime.shutdown_background();
    outcome
}

/// The signals that ask a process to stop.
pub struct StopSignals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
}

impl StopSignals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::SIGINT,
            _ = self.terminate.recv() => Signal::SIGTERM,
        }
    }
}
