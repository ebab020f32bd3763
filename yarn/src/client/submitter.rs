use heddle_common::config::Config;
use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_common::ipc::Identity;
use heddle_common::security::Token;

use super::ManagerLink;
use crate::protocol::client::*;
use crate::{ApplicationFilter, ApplicationReport, ApplicationState, ApplicationSubmission, AttemptReport};
use crate::{ContainerReport, Expiry, NodeCounts, NodeReport, NodeState, QueueInfo, Resource, YarnError};
use crate::{each, optional, present, proto, repeated, required, settings};

/// An id to submit under.
#[derive(Clone, Copy, Debug)]
pub struct NewApplication {
    pub id: ApplicationId,
    /// The largest container that the cluster grants.
    pub maximum: Resource,
}

/// Submits, watches and kills applications.
#[derive(Clone)]
pub struct YarnClient {
    link: ManagerLink,
}

impl YarnClient {
    /// A client that acts as the current user. It connects on its first call.
    pub fn new(config: &Config) -> Result<Self, YarnError> {
        Self::with_identity(config, Identity::current())
    }

    pub fn with_identity(config: &Config, identity: Identity) -> Result<Self, YarnError> {
        Ok(Self { link: ManagerLink::new(config, &settings::RM_ADDRESS, identity)? })
    }

    pub fn new_application(&self) -> Result<NewApplication, YarnError> {
        let reply = self.link.call(&NEW_APPLICATION, &proto::GetNewApplicationRequest {})?;
        Ok(NewApplication {
            id: required(reply.application_id, "application id")?,
            maximum: required(reply.maximum_capability, "maximum capability")?,
        })
    }

    /// Submitting the same id again is harmless.
    pub fn submit(&self, submission: ApplicationSubmission) -> Result<(), YarnError> {
        let request =
            proto::SubmitApplicationRequest { application_submission_context: Some(submission.into()) };
        self.link.call(&SUBMIT, &request).map(drop)
    }

    pub fn report(&self, id: ApplicationId) -> Result<ApplicationReport, YarnError> {
        let request = proto::GetApplicationReportRequest { application_id: Some(id.into()) };
        Ok(required(self.link.call(&REPORT, &request)?.application_report, "report")?)
    }

    /// Returns a report as soon as the state is not `known`, or an unchanged one after a few seconds.
    pub fn await_change(
        &self,
        id: ApplicationId,
        known: ApplicationState,
    ) -> Result<ApplicationReport, YarnError> {
        self.long_poll(id, known, None)
    }

    /// Like [`Self::await_change`], but also returns when the application waits for another reason than
    /// in `known`. A change in the reason's numbers alone does not end the wait.
    pub fn await_report(&self, known: &ApplicationReport) -> Result<ApplicationReport, YarnError> {
        self.long_poll(known.id, known.state, Some(known.waiting.clone().unwrap_or_default()))
    }

    fn long_poll(
        &self,
        id: ApplicationId,
        state: ApplicationState,
        known_waiting: Option<String>,
    ) -> Result<ApplicationReport, YarnError> {
        let request = proto::AwaitChangeRequest {
            application_id: Some(id.into()),
            known_state: Some(state.into()),
            known_waiting,
        };
        match self.link.wait(&AWAIT_CHANGE, &request)? {
            Some(reply) => Ok(required(reply.application_report, "report")?),
            None => self.report(id),
        }
    }

    pub fn list(&self, filter: ApplicationFilter) -> Result<Vec<ApplicationReport>, YarnError> {
        Ok(each(self.link.call(&LIST, &filter.into())?.applications)?)
    }

    /// Returns once the application has a final state. Heddle also waits for its processes to end.
    pub fn kill(&self, id: ApplicationId) -> Result<(), YarnError> {
        let request = proto::KillApplicationRequest { application_id: Some(id.into()), diagnostics: None };
        while !self.link.call(&KILL, &request)?.is_kill_completed() {
            std::thread::sleep(self.link.poll_interval);
        }
        Ok(())
    }

    /// Waits for the token with which an unmanaged master registers. `None` if the application has ended.
    pub fn await_master_token(&self, id: ApplicationId) -> Result<Option<Token>, YarnError> {
        let mut report = self.report(id)?;
        while report.is_unmanaged && report.master_token.is_none() && !report.state.is_final() {
            report = self.await_change(id, report.state)?;
        }
        Ok(report.master_token)
    }

    /// Moves an application, with its containers, to another queue.
    pub fn move_to_queue(&self, id: ApplicationId, queue: &str) -> Result<(), YarnError> {
        let request = proto::MoveApplicationAcrossQueuesRequest {
            application_id: id.into(),
            target_queue: queue.to_owned(),
        };
        self.link.call(&MOVE, &request).map(drop)
    }

    /// Returns the priority that now holds, which is at most the cluster's maximum.
    pub fn set_priority(&self, id: ApplicationId, priority: i32) -> Result<i32, YarnError> {
        let request = proto::UpdateApplicationPriorityRequest {
            application_id: id.into(),
            application_priority: priority.into(),
        };
        Ok(self.link.call(&SET_PRIORITY, &request)?.application_priority.unwrap_or_default().priority())
    }

    /// Returns the expiry time that now holds, which the queue's limit may have brought forward.
    pub fn set_expiry(&self, id: ApplicationId, expiry: Expiry) -> Result<Expiry, YarnError> {
        let request = proto::UpdateApplicationTimeoutsRequest {
            application_id: id.into(),
            application_timeouts: vec![expiry.into()],
        };
        Ok(required(self.link.call(&SET_EXPIRY, &request)?.application_timeouts.pop(), "expiry time")?)
    }

    /// Ends an attempt as if its master had crashed.
    pub fn fail_attempt(&self, id: AttemptId) -> Result<(), YarnError> {
        let request = proto::FailApplicationAttemptRequest { application_attempt_id: Some(id.into()) };
        self.link.call(&FAIL_ATTEMPT, &request).map(drop)
    }

    /// An application's attempts, oldest first.
    pub fn attempts(&self, id: ApplicationId) -> Result<Vec<AttemptReport>, YarnError> {
        let request = proto::GetApplicationAttemptsRequest { application_id: Some(id.into()) };
        Ok(each(self.link.call(&ATTEMPTS, &request)?.application_attempts)?)
    }

    pub fn attempt(&self, id: AttemptId) -> Result<AttemptReport, YarnError> {
        let request = proto::GetApplicationAttemptReportRequest { application_attempt_id: Some(id.into()) };
        Ok(required(self.link.call(&ATTEMPT, &request)?.application_attempt_report, "report")?)
    }

    /// The containers that an attempt holds now.
    pub fn containers(&self, id: AttemptId) -> Result<Vec<ContainerReport>, YarnError> {
        let request = proto::GetContainersRequest { application_attempt_id: Some(id.into()) };
        Ok(each(self.link.call(&CONTAINERS, &request)?.containers)?)
    }

    pub fn container(&self, id: ContainerId) -> Result<ContainerReport, YarnError> {
        let request = proto::GetContainerReportRequest { container_id: Some(id.into()) };
        Ok(required(self.link.call(&CONTAINER, &request)?.container_report, "report")?)
    }

    /// The nodes that can be given containers.
    pub fn nodes(&self) -> Result<Vec<NodeReport>, YarnError> {
        self.nodes_in(&[NodeState::Running])
    }

    pub fn nodes_in(&self, states: &[NodeState]) -> Result<Vec<NodeReport>, YarnError> {
        let request = proto::GetClusterNodesRequest { node_states: repeated(states.iter().copied()) };
        Ok(each(self.link.call(&NODES, &request)?.node_reports)?)
    }

    pub fn node_counts(&self) -> Result<NodeCounts, YarnError> {
        let reply = self.link.call(&METRICS, &proto::GetClusterMetricsRequest {})?;
        Ok(present(reply.cluster_metrics, "metrics")?.into())
    }

    /// A queue, by full path or short name, with all the queues below it but no applications.
    pub fn queue(&self, name: &str) -> Result<Option<QueueInfo>, YarnError> {
        let request = proto::GetQueueInfoRequest {
            queue_name: Some(name.to_owned()),
            include_applications: Some(false),
            include_child_queues: Some(true),
            recursive: Some(true),
        };
        Ok(optional(self.link.call(&QUEUE, &request)?.queue_info)?)
    }
}
