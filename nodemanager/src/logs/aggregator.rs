//! Moves the logs of ended applications to the shared file system, and deletes old ones here and there.
//!
//! An upload costs several syncs, which would slow the next small job. So it waits for a quiet moment,
//! and meanwhile `yarn logs` reads from the node.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use heddle_common::ids::ApplicationId;
use heddle_common::security::current_user;
use heddle_common::{Backoff, Config, describe};
use heddle_fs::FsError;
use heddle_yarn::LogStatus;
use heddle_yarn::settings::AGGREGATES_LOGS;

use super::RemoteLogs;
use super::local::{self, LocalLogs};
use crate::node::Node;
use crate::{NodeManagerError, settings};

/// An upload starts when no container has run for this long, or else after the longest wait.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long a node that is stopping goes on uploading. The rest waits for its next start.
pub const LAST_UPLOADS: Duration = Duration::from_secs(5);

pub enum Order {
    Upload(ApplicationId),
    Stop,
}

pub struct Aggregator {
    config: Config,
    started: Instant,
    /// As the NodeManager's own user. `None` if logs stay on the node.
    remote: Option<RemoteLogs>,
    local_retention: Duration,
    remote_retention: Option<Duration>,
    /// With the time from which each waits no more.
    waiting: VecDeque<(ApplicationId, Instant)>,
    /// After a failure: the pauses so far, and when this one ends.
    setback: Option<(Backoff, Instant)>,
    next_local_sweep: Instant,
    next_remote_sweep: Instant,
}

impl Aggregator {
    pub fn new(config: &Config) -> Result<Self, NodeManagerError> {
        let remote = config.get(&AGGREGATES_LOGS)?.then(|| RemoteLogs::as_user(config, &current_user()));
        let retention_seconds = u64::try_from(config.get(&settings::REMOTE_LOG_RETENTION)?).ok();
        let first_sweep = Instant::now() + SWEEP_INTERVAL;
        Ok(Self {
            config: config.clone(),
            started: Instant::now(),
            remote: remote.transpose()?,
            local_retention: config.get(&settings::LOG_RETENTION)?.0,
            remote_retention: retention_seconds
                .map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into()))),
            waiting: VecDeque::new(),
            setback: None,
            next_local_sweep: first_sweep,
            next_remote_sweep: first_sweep,
        })
    }

    /// Blocks until [`Order::Stop`]. It begins with what an earlier NodeManager left.
    pub fn run(mut self, node: &Node, orders: &Receiver<Order>) {
        local::applications(&node.layout).into_iter().for_each(|id| self.add(id));
        loop {
            let now = Instant::now();
            let upload_at = self.next_upload(node);
            let wake_at = upload_at.map_or(self.next_local_sweep, |at| at.min(self.next_local_sweep));
            match orders.recv_timeout(wake_at.saturating_duration_since(now)) {
                Ok(Order::Upload(id)) => self.add(id),
                Ok(Order::Stop) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) if self.next_local_sweep <= now => self.sweep(node),
                Err(RecvTimeoutError::Timeout) if upload_at.is_some_and(|at| at <= now) => {
                    self.upload_next(node)
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        let deadline = Instant::now() + LAST_UPLOADS;
        while !self.waiting.is_empty() && self.setback.is_none() && Instant::now() < deadline {
            self.upload_next(node);
        }
    }

    fn add(&mut self, id: ApplicationId) {
        if self.remote.is_some() {
            self.waiting.push_back((id, Instant::now() + LONGEST_WAIT));
        }
    }

    fn next_upload(&self, node: &Node) -> Option<Instant> {
        let at = self.waiting.front()?.1.min(node.last_busy().unwrap_or(self.started) + QUIET);
        Some(self.setback.as_ref().map_or(at, |(_, until)| at.max(*until)))
    }

    fn upload_next(&mut self, node: &Node) {
        let Some((id, due)) = self.waiting.pop_front() else { return };
        match self.upload(node, id) {
            Ok(()) => self.setback = None,
            Err(error) => {
                tracing::warn!(%id, error = describe(&error), "cannot aggregate logs yet, so they stay on the node");
                node.report_logs(id, LogStatus::RunningWithFailure, describe(&error));
                self.waiting.push_back((id, due));
                let mut pauses =
                    self.setback.take().map_or(Backoff::new(QUIET, SWEEP_INTERVAL), |(pauses, _)| pauses);
                let until = Instant::now() + pauses.next_delay();
                self.setback = Some((pauses, until));
            }
        }
    }

    fn upload(&self, node: &Node, id: ApplicationId) -> Result<(), FsError> {
        // An application that is here again after a restart is uploaded when it ends.
        let logs = LocalLogs::find(&node.layout, id).filter(|_| !node.has_application(id));
        let (Some(remote), Some(logs)) = (&self.remote, logs) else { return Ok(()) };
        let folder = remote.folder(&logs.account.user, id);
        let files = logs.list("", None).map_err(|cause| FsError::at(&folder, cause))?;
        remote.create_root()?;
        RemoteLogs::as_user(&self.config, &logs.account.user)?.upload(id, &node.id, &logs, &files)?;
        node.unless_active(id, || local::discard(&node.layout, id));
        node.report_logs(id, LogStatus::Succeeded, String::new());
        Ok(())
    }

    fn sweep(&mut self, node: &Node) {
        self.next_local_sweep = Instant::now() + SWEEP_INTERVAL;
        for id in local::expired(&node.layout, self.local_retention) {
            let is_waiting = self.waiting.iter().any(|(waiting, _)| *waiting == id);
            // While uploads work, logs that wait for theirs are kept however old they are.
            if is_waiting && self.setback.is_none() {
                continue;
            }
            node.unless_active(id, || local::discard(&node.layout, id));
            if is_waiting {
                node.report_logs(
                    id,
                    LogStatus::Failed,
                    "The logs expired before they could be uploaded.".to_owned(),
                );
            }
        }
        if let (Some(remote), Some(retention)) = (&self.remote, self.remote_retention)
            && self.next_remote_sweep <= Instant::now()
        {
            self.next_remote_sweep = Instant::now() + retention / 10;
            if let Err(error) = remote.expire(retention) {
                tracing::warn!(error = describe(&error), "cannot delete old aggregated logs");
            }
        }
    }
}
