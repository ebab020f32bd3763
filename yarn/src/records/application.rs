use heddle_common::ids::{ApplicationId, AttemptId};
use heddle_common::net::Address;
use serde::{Deserialize, Serialize};

use super::resource::reported;
use super::{InvalidRecord, LaunchContext, Resource, or_zero, required};
use crate::proto;

/// What Hadoop writes where a text has no value.
const NOT_AVAILABLE: &str = "N/A";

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

/// An application as its submitter describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplicationSubmission {
    pub id: ApplicationId,
    pub name: String,
    pub application_type: String,
    pub queue: String,
    pub tags: Vec<String>,
    pub priority: i32,
    /// `None` takes the cluster's setting.
    pub max_attempts: Option<u32>,
    pub master_resource: Resource,
    pub master: LaunchContext,
}

impl ApplicationSubmission {
    /// A submission to the default queue with Hadoop's defaults.
    pub fn new(
        id: ApplicationId,
        name: impl Into<String>,
        master_resource: Resource,
        master: LaunchContext,
    ) -> Self {
        Self {
            id,
            name: name.into(),
            application_type: "YARN".to_owned(),
            queue: "default".to_owned(),
            tags: Vec::new(),
            priority: 0,
            max_attempts: None,
            master_resource,
            master,
        }
    }
}

impl From<ApplicationSubmission> for proto::ApplicationSubmissionContext {
    fn from(submission: ApplicationSubmission) -> Self {
        Self {
            application_id: Some(submission.id.into()),
            application_name: Some(submission.name),
            queue: Some(submission.queue),
            priority: Some(submission.priority.into()),
            am_container_spec: Some(submission.master.into()),
            max_app_attempts: submission.max_attempts.map(|attempts| attempts.try_into().unwrap_or(i32::MAX)),
            resource: Some(submission.master_resource.into()),
            application_type: Some(submission.application_type),
            application_tags: submission.tags,
            ..Self::default()
        }
    }
}

impl TryFrom<proto::ApplicationSubmissionContext> for ApplicationSubmission {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationSubmissionContext) -> Result<Self, InvalidRecord> {
        if wire.unmanaged_am() {
            return Err(InvalidRecord("unmanaged application masters are not supported".to_owned()));
        }
        // MapReduce sends the master's size as a request, Spark as a resource.
        let requested = wire.am_container_resource_request.iter().find_map(|request| request.capability);
        Ok(Self {
            id: required(wire.application_id, "application id")?,
            name: wire.application_name().to_owned(),
            application_type: wire.application_type().to_owned(),
            queue: wire.queue().to_owned(),
            tags: wire.application_tags.iter().map(|tag| tag.to_lowercase()).collect(),
            priority: wire.priority.unwrap_or_default().priority(),
            max_attempts: u32::try_from(wire.max_app_attempts()).ok().filter(|&attempts| attempts > 0),
            master_resource: required(requested.or(wire.resource), "master's resource")?,
            master: required(wire.am_container_spec, "master's launch context")?,
        })
    }
}

/// What an application holds now, and has held over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub containers: u32,
    pub held: Resource,
    pub memory_mb_seconds: u64,
    pub vcore_seconds: u64,
    pub queue_percent: f32,
    pub cluster_percent: f32,
}

impl From<Usage> for proto::ApplicationResourceUsageReport {
    fn from(usage: Usage) -> Self {
        Self {
            num_used_containers: Some(usage.containers as i32),
            num_reserved_containers: Some(0),
            used_resources: Some(usage.held.into()),
            reserved_resources: Some(Resource::default().into()),
            needed_resources: Some(usage.held.into()),
            memory_seconds: Some(usage.memory_mb_seconds as i64),
            vcore_seconds: Some(usage.vcore_seconds as i64),
            queue_usage_percentage: Some(usage.queue_percent),
            cluster_usage_percentage: Some(usage.cluster_percent),
        }
    }
}

impl From<proto::ApplicationResourceUsageReport> for Usage {
    fn from(wire: proto::ApplicationResourceUsageReport) -> Self {
        Self {
            containers: or_zero(wire.num_used_containers()) as u32,
            held: reported(wire.used_resources),
            memory_mb_seconds: or_zero(wire.memory_seconds()),
            vcore_seconds: or_zero(wire.vcore_seconds()),
            queue_percent: wire.queue_usage_percentage(),
            cluster_percent: wire.cluster_usage_percentage(),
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
    pub attempt: Option<AttemptId>,
    /// Where the current attempt's master listens, once it has registered.
    pub master: Option<Address>,
    pub tracking_url: Option<String>,
    pub start_ms: u64,
    pub launch_ms: u64,
    pub finish_ms: u64,
    pub usage: Usage,
}

impl From<ApplicationReport> for proto::ApplicationReport {
    fn from(report: ApplicationReport) -> Self {
        let tracking_url = report.tracking_url.unwrap_or_else(|| NOT_AVAILABLE.to_owned());
        let (host, port) =
            report.master.map_or((NOT_AVAILABLE.to_owned(), -1), |master| (master.host, master.port.into()));
        Self {
            application_id: Some(report.id.into()),
            user: Some(report.user),
            queue: Some(report.queue),
            name: Some(report.name),
            host: Some(host),
            rpc_port: Some(port),
            yarn_application_state: Some(report.state.into()),
            tracking_url: Some(tracking_url.clone()),
            diagnostics: Some(report.diagnostics),
            start_time: Some(report.start_ms as i64),
            finish_time: Some(report.finish_ms as i64),
            final_application_status: Some(report.final_status.into()),
            app_resource_usage: Some(report.usage.into()),
            original_tracking_url: Some(tracking_url),
            current_application_attempt_id: report.attempt.map(Into::into),
            progress: Some(report.progress),
            application_type: Some(report.application_type),
            application_tags: report.tags,
            log_aggregation_status: Some(proto::LogAggregationStatus::LogDisabled.into()),
            priority: Some(report.priority.into()),
            app_node_label_expression: Some("<Not set>".to_owned()),
            am_node_label_expression: Some("<DEFAULT_PARTITION>".to_owned()),
            app_timeouts: vec![unlimited_lifetime()],
            launch_time: Some(report.launch_ms as i64),
            submit_time: Some(report.start_ms as i64),
        }
    }
}

fn unlimited_lifetime() -> proto::AppTimeoutsMap {
    let lifetime = proto::ApplicationTimeoutType::AppTimeoutLifetime.into();
    let timeout = proto::ApplicationTimeout {
        application_timeout_type: lifetime,
        expire_time: Some("UNLIMITED".to_owned()),
        remaining_time: Some(-1),
    };
    proto::AppTimeoutsMap { application_timeout_type: Some(lifetime), application_timeout: Some(timeout) }
}

impl TryFrom<proto::ApplicationReport> for ApplicationReport {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationReport) -> Result<Self, InvalidRecord> {
        let available = |text: &str| (!text.is_empty() && text != NOT_AVAILABLE).then(|| text.to_owned());
        let master = available(wire.host()).zip(u16::try_from(wire.rpc_port()).ok());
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
            attempt: wire.current_application_attempt_id.map(TryInto::try_into).transpose()?,
            master: master.map(|(host, port)| Address { host, port }),
            tracking_url: available(wire.tracking_url()),
            start_ms: or_zero(wire.start_time()),
            launch_ms: or_zero(wire.launch_time()),
            finish_ms: or_zero(wire.finish_time()),
            usage: wire.app_resource_usage.unwrap_or_default().into(),
            tags: wire.application_tags,
        })
    }
}
