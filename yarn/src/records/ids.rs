//! Ids and priorities on the wire.

use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};

use super::{InvalidRecord, present, required};
use crate::proto;

impl From<ApplicationId> for proto::ApplicationId {
    fn from(id: ApplicationId) -> Self {
        Self { id: Some(id.id), cluster_timestamp: Some(id.cluster_timestamp) }
    }
}

impl TryFrom<proto::ApplicationId> for ApplicationId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationId) -> Result<Self, InvalidRecord> {
        Ok(Self {
            cluster_timestamp: present(wire.cluster_timestamp, "cluster timestamp")?,
            id: present(wire.id, "application number")?,
        })
    }
}

impl From<AttemptId> for proto::ApplicationAttemptId {
    fn from(id: AttemptId) -> Self {
        Self { application_id: Some(id.application.into()), attempt_id: Some(id.attempt) }
    }
}

impl TryFrom<proto::ApplicationAttemptId> for AttemptId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationAttemptId) -> Result<Self, InvalidRecord> {
        Ok(Self { application: required(wire.application_id, "application id")?, attempt: wire.attempt_id() })
    }
}

impl From<ContainerId> for proto::ContainerId {
    fn from(id: ContainerId) -> Self {
        Self { app_attempt_id: Some(id.attempt.into()), id: Some(id.id) }
    }
}

impl TryFrom<proto::ContainerId> for ContainerId {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ContainerId) -> Result<Self, InvalidRecord> {
        Ok(Self { attempt: required(wire.app_attempt_id, "attempt id")?, id: wire.id() })
    }
}

impl From<i32> for proto::Priority {
    fn from(priority: i32) -> Self {
        Self { priority: Some(priority) }
    }
}
