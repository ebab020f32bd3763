use heddle_common::ids::ApplicationId;
use serde::{Deserialize, Serialize};

use super::resource::asked;
use super::{InvalidRecord, LaunchContext, Resource, lifetime, optional, required};
use crate::proto;

/// An application as its submitter describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplicationSubmission {
    pub id: ApplicationId,
    pub name: String,
    pub application_type: String,
    pub queue: String,
    pub tags: Vec<String>,
    /// Higher goes first. `None` takes the queue's default.
    pub priority: Option<i32>,
    /// `None` takes the cluster's setting.
    pub max_attempts: Option<u32>,
    /// Failures older than this no longer count towards `max_attempts`.
    pub failure_validity_ms: Option<u64>,
    /// The application is killed this long after its submission. `None` takes the queue's default.
    pub lifetime_s: Option<u64>,
    /// The submitter runs the master itself, with the token in the application's report. Of the two
    /// fields below, only the access lists are then used.
    pub is_unmanaged: bool,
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
            priority: None,
            max_attempts: None,
            failure_validity_ms: None,
            lifetime_s: None,
            is_unmanaged: false,
            master_resource,
            master,
        }
    }

    /// Like [`Self::new`], for a master that the submitter runs itself.
    pub fn unmanaged(id: ApplicationId, name: impl Into<String>) -> Self {
        Self { is_unmanaged: true, ..Self::new(id, name, Resource::default(), LaunchContext::default()) }
    }
}

impl From<ApplicationSubmission> for proto::ApplicationSubmissionContext {
    fn from(submission: ApplicationSubmission) -> Self {
        Self {
            application_id: Some(submission.id.into()),
            application_name: Some(submission.name),
            queue: Some(submission.queue),
            priority: submission.priority.map(Into::into),
            am_container_spec: Some(submission.master.into()),
            max_app_attempts: submission.max_attempts.map(|attempts| attempts.try_into().unwrap_or(i32::MAX)),
            resource: Some(submission.master_resource.into()),
            application_type: Some(submission.application_type),
            application_tags: submission.tags,
            unmanaged_am: Some(submission.is_unmanaged),
            attempt_failures_validity_interval: submission
                .failure_validity_ms
                .and_then(|ms| ms.try_into().ok()),
            application_timeouts: submission.lifetime_s.map(lifetime::requested).into_iter().collect(),
            ..Self::default()
        }
    }
}

impl TryFrom<proto::ApplicationSubmissionContext> for ApplicationSubmission {
    type Error = InvalidRecord;

    fn try_from(mut wire: proto::ApplicationSubmissionContext) -> Result<Self, InvalidRecord> {
        let positive = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let is_unmanaged = wire.unmanaged_am();
        let master_resource = master_resource(&mut wire)?;
        Ok(Self {
            id: required(wire.application_id, "application id")?,
            name: wire.application_name().to_owned(),
            application_type: wire.application_type().to_owned(),
            queue: wire.queue().to_owned(),
            tags: wire.application_tags.iter().map(|tag| tag.to_lowercase()).collect(),
            priority: wire.priority.and_then(|priority| priority.priority),
            max_attempts: positive(wire.max_app_attempts().into()).map(|attempts| attempts as u32),
            failure_validity_ms: positive(wire.attempt_failures_validity_interval()),
            lifetime_s: wire.application_timeouts.iter().find_map(|entry| positive(entry.timeout())),
            is_unmanaged,
            master_resource,
            master: match is_unmanaged {
                true => optional(wire.am_container_spec)?.unwrap_or_default(),
                false => required(wire.am_container_spec, "master's launch context")?,
            },
        })
    }
}

/// MapReduce sends the master's size as a request, Spark as a resource.
fn master_resource(wire: &mut proto::ApplicationSubmissionContext) -> Result<Resource, InvalidRecord> {
    let request = wire.am_container_resource_request.drain(..).next().unwrap_or_default();
    let size =
        request.capability.or(wire.resource.take()).or_else(|| wire.unmanaged_am().then(Default::default));
    let master_label = request.node_label_expression.filter(|label| !label.is_empty());
    asked(size, master_label.as_deref().unwrap_or(wire.node_label_expression()), "master's resource")
}
