//! `heddle up`.

use std::io::{self, Write};
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use heddle_common::clock::now_ms;
use heddle_common::ipc::{self, CallError, Identity};
use heddle_common::net::Dialer;
use heddle_common::proto::HaRequestSource;
use heddle_common::{Backoff, Config};
use heddle_mrappmaster::client_service::protocol::HISTORY;
use heddle_mrappmaster::client_service::settings::ADDRESS as HISTORY_ADDRESS;
use heddle_yarn::{NodeState, YarnClient};

use super::queues::QueueFiles;
use super::shape::{Daemon, Shape, node_address};
use super::{Folder, process, quoted};
use crate::arguments::UpOptions;
use crate::daemon::Role;
use crate::{haadmin, settings};

const READY_TIMEOUT: Duration = Duration::from_secs(120);
const ELECTION_TIMEOUT: Duration = Duration::from_secs(40);

pub fn up(options: &UpOptions) -> Result<()> {
    let folder = options.cluster.folder()?;
    folder.create()?;
    let _lock = folder.lock()?;
    let last = folder.shape()?;
    let given = options.conf.as_deref().map_or(Ok(Config::new()), |dir| settings::load(Some(dir)))?;
    let shape = Shape::new(last.clone(), options, &given)?;
    let last_queues = QueueFiles::read(&folder)?;
    let queues = last_queues.changed(&folder, &given, &options.overrides)?;

    let mut stopped = Vec::new();
    for daemon in shape.daemons() {
        match process::find(&folder, &daemon)? {
            None => stopped.push(daemon),
            Some(_) => ensure!(
                last.as_ref() == Some(&shape) && queues == last_queues,
                "the cluster in {folder} is running with other options; run `heddle down` first"
            ),
        }
    }
    // Before the cluster remembers an option that it lacks the program for.
    stopped.iter().try_for_each(|daemon| process::command(&folder, daemon).map(drop))?;
    folder.write(&shape)?;
    queues.write(&folder)?;
    if let Err(error) = start(&folder, &shape, &stopped) {
        process::stop(&folder, &stopped)?;
        // Settings that failed are not remembered. New nodes are, since they may already hold blocks.
        let overrides = last.map(|last| last.overrides).unwrap_or_default();
        folder.write(&Shape { overrides, ..shape })?;
        last_queues.write(&folder)?;
        return Err(error);
    }

    super::status(&folder, false)?;
    let is_default = Folder::choose(None).is_ok_and(|default| default.root() == folder.root());
    let dir = if is_default { String::new() } else { format!(" --dir {}", quoted(folder.root())?) };
    Ok(writeln!(io::stdout(), "\nThe cluster is up. To use it: eval \"$(heddle env{dir})\"")?)
}

fn start(folder: &Folder, shape: &Shape, daemons: &[Daemon]) -> Result<()> {
    let readiness = Readiness::new(folder, shape, daemons)?;
    let mut children =
        daemons.iter().map(|daemon| process::start(folder, daemon)).collect::<Result<Vec<_>>>()?;
    // Asked on another thread, since a stranger that holds a daemon's port may never answer.
    let waiter = std::thread::spawn(move || readiness.wait());
    let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(4));
    loop {
        let is_decided = waiter.is_finished();
        daemons
            .iter()
            .zip(&mut children)
            .try_for_each(|(daemon, child)| check_alive(folder, daemon, child))?;
        if is_decided {
            let outcome = waiter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            return outcome.with_context(|| format!("the cluster did not become ready; see {folder}/logs"));
        }
        std::thread::sleep(backoff.next_delay());
    }
}

fn check_alive(folder: &Folder, daemon: &Daemon, child: &mut Child) -> Result<()> {
    let Some(status) = child.try_wait()? else { return Ok(()) };
    let log = std::fs::read(folder.log(daemon))?;
    let log = String::from_utf8_lossy(&log);
    let Some(reason) = log.lines().last().and_then(|line| line.strip_prefix("heddle: ")) else {
        bail!("the {} ended with {status}; see {}", daemon.role.name(), folder.log(daemon).display());
    };
    let advice =
        if reason.contains("cannot listen") { " (`heddle up --any-ports` chooses new ports)" } else { "" };
    bail!("the {} could not start: {reason}{advice}", daemon.role.name());
}

/// A cluster is ready when a job can run on every node, and be looked up afterwards.
struct Readiness {
    yarn: YarnClient,
    hdfs: heddle_hdfs_client::Client,
    history: ipc::Client,
    managers: haadmin::Service,
    nodes: u8,
    /// The masters may still list a restarted daemon's former self, so only later signs of life count.
    since_ms: u64,
    started: Vec<Daemon>,
}

impl Readiness {
    fn new(folder: &Folder, shape: &Shape, started: &[Daemon]) -> Result<Self> {
        let config = Config::from_dir(&folder.conf())?;
        let (yarn, hdfs) = (YarnClient::new(&config)?, heddle_hdfs_client::Client::from_config(&config)?);
        let history = ipc::Client::new(
            config.get(&HISTORY_ADDRESS)?,
            Identity::current(),
            Dialer::from_config(&config)?,
        );
        let managers = haadmin::Service::of_resource_managers(&config)?;
        Ok(Self {
            yarn,
            hdfs,
            history,
            managers,
            nodes: shape.nodes,
            since_ms: now_ms(),
            started: started.to_vec(),
        })
    }

    fn wait(&self) -> Result<()> {
        let backoff = || Backoff::new(Duration::from_millis(1), Duration::from_millis(8));
        backoff().retry(ELECTION_TIMEOUT, |_| true, || self.elect())?;
        backoff().retry(READY_TIMEOUT, |_| true, || self.check())?;
        // The cluster stays up, since freeing a full disk may take HDFS.
        for node in self.yarn.nodes_in(&[NodeState::Unhealthy])? {
            eprintln!("heddle: the node {} can run no job: {}", node.id, node.health_report);
        }
        Ok(())
    }

    /// A cluster that starts has `rm1` active. One that was running keeps its own choice.
    fn elect(&self) -> Result<()> {
        let members = &self.managers.members;
        let is_new = |member: &haadmin::Member| self.started.iter().any(|daemon| daemon.id() == member.id);
        members.iter().filter(|member| is_new(member)).try_for_each(|member| member.state().map(drop))?;
        match members.first() {
            Some(first) if members.iter().all(is_new) => {
                Ok(first.activate(HaRequestSource::RequestByUserForced)?)
            }
            _ => Ok(()),
        }
    }

    fn check(&self) -> Result<()> {
        let node_managers = self.yarn.nodes_in(&[NodeState::Running, NodeState::Unhealthy])?;
        let data_nodes = self.hdfs.live_datanodes()?;
        for node in 1..=self.nodes {
            let host = node_address(node).to_string();
            let is_fresh = |role, heard_ms| {
                heard_ms >= self.since_ms
                    || !self.started.iter().any(|daemon| (daemon.role, daemon.node) == (role, node))
            };
            ensure!(
                node_managers
                    .iter()
                    .any(|nm| nm.id.host == host && is_fresh(Role::NodeManager, nm.last_heartbeat_ms)),
                "the nodemanager on {host} has not registered"
            );
            ensure!(
                data_nodes
                    .iter()
                    .any(|dn| dn.id.ip_addr == host && is_fresh(Role::DataNode, dn.last_update())),
                "the datanode on {host} has not registered"
            );
        }
        ensure!(!self.hdfs.in_safe_mode()?, "the namenode is in safe mode, waiting for blocks");
        // A call that names no job is refused without a look at any record.
        match self.history.call(&HISTORY.job_report, &Default::default()) {
            Err(error) if !matches!(error, CallError::Remote(_)) => Err(error.into()),
            _ => Ok(()),
        }
    }
}
