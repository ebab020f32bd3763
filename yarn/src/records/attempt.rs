use heddle_common::ids::{AttemptId, ContainerId};
use heddle_common::net::Address;
use serde::{Deserialize, Serialize};

use super::{
    InvalidRecord, available, endpoint, host_and_port, optional, or_not_available, or_zero, required,
};
use crate::proto;

wire_enum! {
    /// Where one try at running a master is in its life.
    AttemptState = YarnApplicationAttemptState {
        New = AppAttemptNew, "NEW";
        Submitted = AppAttemptSubmitted, "SUBMITTED";
        /// Waiting for the master's container.
        Scheduled = AppAttemptScheduled, "SCHEDULED";
        AllocatedSaving = AppAttemptAllocatedSaving, "ALLOCATED_SAVING";
        Allocated = AppAttemptAllocated, "ALLOCATED";
        /// Waiting for the master to register.
        Launched = AppAttemptLaunched, "LAUNCHED";
        Failed = AppAttemptFailed, "FAILED";
        Running = AppAttemptRunning, "RUNNING";
        Finishing = AppAttemptFinishing, "FINISHING";
        Finished = AppAttemptFinished, "FINISHED";
        Killed = AppAttemptKilled, "KILLED";
    }
}

/// What the ResourceManager knows of an attempt. Times are 0 until they happen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptReport {
    pub id: AttemptId,
    pub state: AttemptState,
    /// `None` until it is granted, and for an unmanaged master.
    pub master_container: Option<ContainerId>,
    /// Where the master listens, once it has registered.
    pub master: Option<Address>,
    /// The master's own page.
    pub tracking_url: Option<String>,
    /// The way to that page through the ResourceManager.
    pub proxy_url: Option<String>,
    pub diagnostics: String,
    pub start_ms: u64,
    pub finish_ms: u64,
}

impl From<AttemptReport> for proto::ApplicationAttemptReport {
    fn from(report: AttemptReport) -> Self {
        let (host, port) = host_and_port(report.master);
        Self {
            application_attempt_id: Some(report.id.into()),
            host: Some(host),
            rpc_port: Some(port),
            tracking_url: Some(or_not_available(report.proxy_url)),
            diagnostics: Some(report.diagnostics),
            yarn_application_attempt_state: Some(report.state.into()),
            am_container_id: report.master_container.map(Into::into),
            original_tracking_url: Some(or_not_available(report.tracking_url)),
            start_time: Some(report.start_ms as i64),
            finish_time: Some(report.finish_ms as i64),
        }
    }
}

impl TryFrom<proto::ApplicationAttemptReport> for AttemptReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationAttemptReport) -> Result<Self, InvalidRecord> {
        Ok(Self {
            id: required(wire.application_attempt_id, "attempt id")?,
            state: required(wire.yarn_application_attempt_state, "attempt's state")?,
            master_container: optional(wire.am_container_id)?,
            master: endpoint(wire.host(), wire.rpc_port()),
            tracking_url: available(wire.original_tracking_url()),
            proxy_url: available(wire.tracking_url()),
            start_ms: or_zero(wire.start_time()),
            finish_ms: or_zero(wire.finish_time()),
            diagnostics: wire.diagnostics.unwrap_or_default(),
        })
    }
}
