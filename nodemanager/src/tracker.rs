//! The node's conversation with the ResourceManager.
//!
//! One thread registers and sends heartbeats: at once when either side has news, and otherwise only to
//! prove that the node lives. A second waits in the long poll that says when the ResourceManager has news.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use heddle_common::ipc::{CallError, FailoverClient};
use heddle_common::security::SecretKey;
use heddle_common::{Backoff, describe};
use heddle_yarn::proto::{self, NodeAction};
use heddle_yarn::protocol::tracker::{AWAIT_COMMANDS, HEARTBEAT, REGISTER, UNREGISTER};
use heddle_yarn::{
    ContainerStatus, HADOOP_VERSION, InvalidRecord, NodeId, Utilization, each, exit_status, present, repeated,
};
use tokio::sync::watch;

use crate::NodeManagerError;
use crate::node::{ContainerView, Keys, Node};
use crate::process::StopReason;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Short, so that the node notices a signal to stop. It tries again for ever.
pub const FAILOVER_PATIENCE: Duration = Duration::from_secs(1);
const UNREGISTER_TIMEOUT: Duration = Duration::from_secs(1);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

pub enum Signal {
    /// The node or the ResourceManager has something to tell.
    News,
    Stop,
}

pub struct Tracker {
    pub node: Arc<Node>,
    pub rpc: FailoverClient,
    pub signals: mpsc::Receiver<Signal>,
    /// True while the ResourceManager may grant containers here.
    pub is_running: watch::Sender<bool>,
}

#[derive(Default)]
struct Progress {
    /// `None` while the node is not registered.
    response_id: Option<i32>,
    highest_epoch: u32,
}

#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("its reply is malformed")]
    Reply(#[from] InvalidRecord),
    #[error("its epoch, {0}, has been superseded")]
    Deposed(u32),
    #[error("{0}")]
    Rejected(String),
}

impl Tracker {
    /// Blocks until [`Signal::Stop`], or until the ResourceManager rejects the node.
    pub fn run(self) -> Result<(), NodeManagerError> {
        let (id, rpc, to_tracker) = (self.node.id.clone(), self.rpc.clone(), self.node.to_tracker.clone());
        std::thread::Builder::new()
            .name("long-poll".to_owned())
            .spawn(move || await_commands(id, &rpc, &to_tracker))?;
        let mut progress = Progress::default();
        let mut retries = None;
        loop {
            let step = match progress.response_id {
                None => self.register(&mut progress),
                Some(response_id) => self.heartbeat(response_id, &mut progress),
            };
            let pause = match step {
                Ok(pause) => {
                    retries = None;
                    pause
                }
                Err(setback) if is_rejection(&setback) => {
                    let (address, reason) = (self.rpc.address().clone(), describe(&setback));
                    return Err(NodeManagerError::Refused { address, reason });
                }
                Err(setback) => retries
                    .get_or_insert_with(|| {
                        tracing::warn!(problem = describe(&setback), "waiting for the ResourceManager");
                        backoff()
                    })
                    .next_delay(),
            };
            let mut signals = self.signals.recv_timeout(pause).into_iter().chain(self.signals.try_iter());
            if signals.any(|signal| matches!(signal, Signal::Stop)) {
                break;
            }
        }
        if progress.response_id.is_some() {
            let request = proto::UnRegisterNodeManagerRequest { node_id: Some(self.node.id.clone().into()) };
            // If the ResourceManager is gone too, it has no node to forget.
            let _ = self.rpc.call_with_timeout(&UNREGISTER, &request, UNREGISTER_TIMEOUT);
        }
        Ok(())
    }

    /// Like `heartbeat`, returns how long the next step may wait.
    fn register(&self, progress: &mut Progress) -> Result<Duration, Setback> {
        let (news, applications) = self.node.news_and_applications();
        let running = applications.iter().flat_map(|application| &application.containers);
        let running = running.map(|container| (container.clone(), ContainerStatus::running(container.id)));
        let request = proto::RegisterNodeManagerRequest {
            node_id: Some(self.node.id.clone().into()),
            http_port: Some(self.node.http_port.into()),
            resource: Some(self.node.capability.into()),
            nm_version: Some(HADOOP_VERSION.to_owned()),
            container_statuses: news.ended.into_iter().chain(running).map(describe_container).collect(),
            running_applications: repeated(applications.iter().map(|application| application.id)),
        };
        let reply = self.rpc.call_with_timeout(&REGISTER, &request, CALL_TIMEOUT)?;
        if reply.node_action() == NodeAction::Shutdown {
            return Err(Setback::Rejected(reply.diagnostics_message().to_owned()));
        }
        let epoch = reply.epoch();
        let key = |key: Option<proto::MasterKey>| {
            present(key.and_then(|key| key.bytes), "token key").map(SecretKey::from_bytes)
        };
        let keys =
            Keys { node: key(reply.nm_token_master_key)?, container: key(reply.container_token_master_key)? };
        // Keys are stored with the epoch, so other keys mean a cluster that began afresh and counts from 0.
        if self.node.keys.read().as_ref().is_some_and(|known| known.node.as_bytes() != keys.node.as_bytes()) {
            progress.highest_epoch = 0;
            self.node.close("Container killed because the ResourceManager began afresh");
            self.node.await_empty();
            self.node.acknowledge(&self.node.news_and_applications().0);
        }
        progress.observe(epoch)?;
        progress.response_id = Some(0);
        self.node.open(keys);
        Ok(Duration::ZERO)
    }

    fn heartbeat(&self, response_id: i32, progress: &mut Progress) -> Result<Duration, Setback> {
        let (news, applications) = self.node.news_and_applications();
        let running = Vec::from_iter(applications.into_iter().flat_map(|application| application.containers));
        let ended = news.ended.iter().map(|(_, status)| status.clone());
        let (finding, checked_ms, utilization) = {
            let health = self.node.health.lock();
            (health.summary(), health.checked_ms, health.utilization)
        };
        let status = proto::NodeStatus {
            node_id: Some(self.node.id.clone().into()),
            response_id: Some(response_id),
            containers_statuses: repeated(
                ended.chain(running.iter().map(|container| ContainerStatus::running(container.id))),
            ),
            node_health_status: Some(proto::NodeHealthStatus {
                is_node_healthy: Some(finding.is_healthy),
                health_report: Some(finding.report),
                last_health_report_time: Some(checked_ms as i64),
            }),
            containers_utilization: Some(total_utilization(&running).into()),
            node_utilization: utilization.map(Into::into),
        };
        let logs = news.logs.iter().cloned().map(|(id, status, diagnostics)| proto::LogAggregationReport {
            application_id: Some(id.into()),
            log_aggregation_status: Some(status.into()),
            diagnostics: Some(diagnostics),
        });
        let request = proto::NodeHeartbeatRequest {
            node_status: Some(status),
            log_aggregation_reports_for_apps: logs.collect(),
        };
        let reply = self.rpc.call_with_timeout(&HEARTBEAT, &request, CALL_TIMEOUT)?;
        match reply.node_action() {
            NodeAction::Shutdown => Err(Setback::Rejected(reply.diagnostics_message().to_owned())),
            NodeAction::Resync => {
                tracing::info!("the ResourceManager has restarted or lost this node, which registers again");
                self.is_running.send_replace(false);
                progress.response_id = None;
                Ok(Duration::ZERO)
            }
            NodeAction::Normal => {
                progress.observe(reply.epoch())?;
                progress.response_id = Some(reply.response_id());
                self.node.acknowledge(&news);
                self.is_running.send_replace(true);
                self.obey(reply)
            }
        }
    }

    fn obey(&self, reply: proto::NodeHeartbeatResponse) -> Result<Duration, Setback> {
        let reason = StopReason::new(
            exit_status::KILLED_BY_RESOURCE_MANAGER,
            "Container killed by the ResourceManager.",
        );
        let interval_ms =
            u64::try_from(reply.next_heart_beat_interval()).ok().filter(|&interval_ms| interval_ms > 0);
        // The next heartbeat confirms that applications are cleared, and a kill waits for that.
        let should_confirm = !reply.applications_to_cleanup.is_empty();
        each(reply.containers_to_cleanup)?
            .into_iter()
            .for_each(|container| self.node.stop(container, reason.clone()));
        each(reply.applications_to_cleanup)?.into_iter().for_each(|application| self.node.clear(application));
        Ok(if should_confirm {
            Duration::ZERO
        } else {
            interval_ms.map_or(DEFAULT_INTERVAL, Duration::from_millis)
        })
    }
}

impl Progress {
    fn observe(&mut self, epoch: u32) -> Result<(), Setback> {
        if epoch < self.highest_epoch {
            return Err(Setback::Deposed(epoch));
        }
        self.highest_epoch = epoch;
        Ok(())
    }
}

fn describe_container((container, status): (ContainerView, ContainerStatus)) -> proto::NmContainerStatus {
    let status = proto::ContainerStatus::from(status);
    proto::NmContainerStatus {
        container_id: status.container_id,
        container_state: status.state,
        resource: Some(container.resource.into()),
        diagnostics: status.diagnostics,
        container_exit_status: status.exit_status,
        creation_time: Some(container.start_ms as i64),
    }
}

fn total_utilization(containers: &[ContainerView]) -> Utilization {
    let each = containers.iter().map(|container| *container.control.utilization.lock());
    each.fold(Utilization::default(), |total, one| Utilization {
        physical_mb: total.physical_mb + one.physical_mb,
        virtual_mb: total.virtual_mb + one.virtual_mb,
        cores: total.cores + one.cores,
    })
}

/// Whether trying again is pointless.
fn is_rejection(setback: &Setback) -> bool {
    match setback {
        Setback::Call(error) => !error.is_transient(),
        Setback::Reply(_) | Setback::Rejected(_) => true,
        Setback::Deposed(_) => false,
    }
}

fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(2), DEFAULT_INTERVAL)
}

/// Signals the tracker whenever the ResourceManager has news, until the tracker is gone.
fn await_commands(id: NodeId, rpc: &FailoverClient, to_tracker: &mpsc::Sender<Signal>) {
    let mut request = proto::AwaitCommandsRequest { node_id: Some(id.into()), seen: Some(0) };
    let mut retries = backoff();
    loop {
        match rpc.call_with_timeout(&AWAIT_COMMANDS, &request, CALL_TIMEOUT) {
            Ok(reply) => (request.seen, retries) = (reply.seen, backoff()),
            Err(error) if error.is_transient() => std::thread::sleep(retries.next_delay()),
            // A stock ResourceManager has no long poll, and its commands come with the regular heartbeats.
            Err(_) => return,
        }
        if to_tracker.send(Signal::News).is_err() {
            return;
        }
    }
}
