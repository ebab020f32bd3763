use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_common::net::Address;
use heddle_common::security::Token;
use serde::{Deserialize, Serialize};

use super::resource::reported;
use super::{InvalidRecord, Lifetime, Resource, available, endpoint, host_and_port};
use super::{optional, or_not_available, or_zero, required};
use crate::proto;

wire_enum! {
    /// Where an application is in its life.
    ApplicationState = YarnApplicationState {
        New = New, "NEW";
        NewSaving = NewSaving, "NEW_SAVING";
        Submitted = Submitted, "SUBMITTED";
        /// Stored, and waiting for a master to start and register.
        Accepted = Accepted, "ACCEPTED";
        Running = Running, "RUNNING";
        /// The master said that it was done. Its [`FinalStatus`] says whether the work succeeded.
        Finished = Finished, "FINISHED";
        /// Every attempt to run a master failed.
        Failed = Failed, "FAILED";
        Killed = Killed, "KILLED";
    }
}

impl ApplicationState {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Failed | Self::Killed)
    }
}

wire_enum! {
    /// How an application's work turned out.
    FinalStatus = FinalApplicationStatus {
        Undefined = AppUndefined, "UNDEFINED";
        Succeeded = AppSucceeded, "SUCCEEDED";
        Failed = AppFailed, "FAILED";
        Killed = AppKilled, "KILLED";
        Ended = AppEnded, "ENDED";
    }
}

wire_enum! {
    /// How far the collection of an application's logs has come.
    LogStatus = LogAggregationStatus {
        Disabled = LogDisabled, "DISABLED";
        NotStarted = LogNotStart, "NOT_START";
        Running = LogRunning, "RUNNING";
        Succeeded = LogSucceeded, "SUCCEEDED";
        Failed = LogFailed, "FAILED";
        TimedOut = LogTimeOut, "TIME_OUT";
        RunningWithFailure = LogRunningWithFailure, "RUNNING_WITH_FAILURE";
    }
}

/// What an application holds now, and has held over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub containers: u32,
    pub held: Resource,
    pub reserved_containers: u32,
    pub reserved: Resource,
    pub memory_mb_seconds: u64,
    pub vcore_seconds: u64,
    /// The part of those two that went to containers that were preempted.
    pub preempted_memory_mb_seconds: u64,
    pub preempted_vcore_seconds: u64,
    pub queue_percent: f32,
    pub cluster_percent: f32,
}

impl From<Usage> for proto::ApplicationResourceUsageReport {
    fn from(usage: Usage) -> Self {
        let by_name = |memory: u64, vcores: u64| {
            let entry =
                |(key, value): (&str, u64)| proto::StringLongMap { key: key.into(), value: value as i64 };
            Vec::from([("memory-mb", memory), ("vcores", vcores)].map(entry))
        };
        let mut needed = usage.held;
        needed += usage.reserved;
        Self {
            num_used_containers: Some(usage.containers as i32),
            num_reserved_containers: Some(usage.reserved_containers as i32),
            used_resources: Some(usage.held.into()),
            reserved_resources: Some(usage.reserved.into()),
            needed_resources: Some(needed.into()),
            memory_seconds: Some(usage.memory_mb_seconds as i64),
            vcore_seconds: Some(usage.vcore_seconds as i64),
            queue_usage_percentage: Some(usage.queue_percent),
            cluster_usage_percentage: Some(usage.cluster_percent),
            preempted_memory_seconds: Some(usage.preempted_memory_mb_seconds as i64),
            preempted_vcore_seconds: Some(usage.preempted_vcore_seconds as i64),
            application_resource_usage_map: by_name(usage.memory_mb_seconds, usage.vcore_seconds),
            application_preempted_resource_usage_map: by_name(
                usage.preempted_memory_mb_seconds,
                usage.preempted_vcore_seconds,
            ),
        }
    }
}

impl From<proto::ApplicationResourceUsageReport> for Usage {
    fn from(wire: proto::ApplicationResourceUsageReport) -> Self {
        Self {
            containers: or_zero(wire.num_used_containers()) as u32,
            reserved_containers: or_zero(wire.num_reserved_containers()) as u32,
            memory_mb_seconds: or_zero(wire.memory_seconds()),
            vcore_seconds: or_zero(wire.vcore_seconds()),
            queue_percent: wire.queue_usage_percentage(),
            cluster_percent: wire.cluster_usage_percentage(),
            preempted_memory_mb_seconds: or_zero(wire.preempted_memory_seconds()),
            preempted_vcore_seconds: or_zero(wire.preempted_vcore_seconds()),
            held: reported(wire.used_resources),
            reserved: reported(wire.reserved_resources),
        }
    }
}

/// What the ResourceManager knows of an application. Times are 0 until they happen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApplicationReport {
    pub id: ApplicationId,
    pub name: String,
    pub application_type: String,
    pub user: String,
    pub queue: String,
    pub tags: Vec<String>,
    pub priority: i32,
    pub state: ApplicationState,
    pub final_status: FinalStatus,
    /// From 0 to 1.
    pub progress: f32,
    pub diagnostics: String,
    /// What holds the application back, if it wants a container. The diagnostics then begin with it.
    pub waiting: Option<String>,
    pub attempt: Option<AttemptId>,
    /// Where the current attempt's master listens, once it has registered.
    pub master: Option<Address>,
    /// The master's own page.
    pub tracking_url: Option<String>,
    /// The way to that page through the ResourceManager.
    pub proxy_url: Option<String>,
    pub start_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    pub usage: Usage,
    pub lifetime: Lifetime,
    pub log_status: Option<LogStatus>,
    pub is_unmanaged: bool,
    /// Lets an unmanaged master register. Only the submitter is given it.
    #[serde(skip)]
    pub master_token: Option<Token>,
}

impl From<ApplicationReport> for proto::ApplicationReport {
    fn from(report: ApplicationReport) -> Self {
        let (host, port) = host_and_port(report.master);
        Self {
            application_id: Some(report.id.into()),
            user: Some(report.user),
            queue: Some(report.queue),
            name: Some(report.name),
            host: Some(host),
            rpc_port: Some(port),
            yarn_application_state: Some(report.state.into()),
            tracking_url: Some(or_not_available(report.proxy_url)),
            diagnostics: Some(report.diagnostics),
            waiting: report.waiting,
            start_time: Some(report.start_ms as i64),
            finish_time: Some(report.finish_ms as i64),
            final_application_status: Some(report.final_status.into()),
            app_resource_usage: Some(report.usage.into()),
            original_tracking_url: Some(or_not_available(report.tracking_url)),
            current_application_attempt_id: report.attempt.map(Into::into),
            progress: Some(report.progress),
            application_type: Some(report.application_type),
            application_tags: report.tags,
            log_aggregation_status: report.log_status.map(Into::into),
            am_rm_token: report.master_token,
            unmanaged_application: Some(report.is_unmanaged),
            priority: Some(report.priority.into()),
            app_node_label_expression: Some("<Not set>".to_owned()),
            am_node_label_expression: Some("<DEFAULT_PARTITION>".to_owned()),
            app_timeouts: vec![report.lifetime.into()],
            launch_time: Some(report.launch_ms as i64),
            submit_time: Some(report.start_ms as i64),
        }
    }
}

impl TryFrom<proto::ApplicationReport> for ApplicationReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationReport) -> Result<Self, InvalidRecord> {
        Ok(Self {
            id: required(wire.application_id, "application id")?,
            name: wire.name().to_owned(),
            application_type: wire.application_type().to_owned(),
            user: wire.user().to_owned(),
            queue: wire.queue().to_owned(),
            priority: wire.priority.unwrap_or_default().priority(),
            state: required(wire.yarn_application_state, "application's state")?,
            final_status: wire.final_application_status.unwrap_or_default().try_into()?,
            progress: wire.progress(),
            diagnostics: wire.diagnostics().to_owned(),
            attempt: optional(wire.current_application_attempt_id)?,
            master: endpoint(wire.host(), wire.rpc_port()),
            tracking_url: available(wire.original_tracking_url()),
            proxy_url: available(wire.tracking_url()),
            start_ms: or_zero(wire.start_time()),
            launch_ms: or_zero(wire.launch_time()),
            finish_ms: or_zero(wire.finish_time()),
            log_status: optional(wire.log_aggregation_status)?,
            is_unmanaged: wire.unmanaged_application(),
            lifetime: wire.app_timeouts.into_iter().next().unwrap_or_default().into(),
            master_token: wire.am_rm_token,
            waiting: wire.waiting,
            usage: wire.app_resource_usage.unwrap_or_default().into(),
            tags: wire.application_tags,
        })
    }
}
