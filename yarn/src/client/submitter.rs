use heddle_common::config::Config;
use heddle_common::ids::ApplicationId;
use heddle_common::ipc::Identity;

use super::ManagerLink;
use crate::protocol::client::{AWAIT_CHANGE, KILL, LIST, NEW_APPLICATION, NODES, REPORT, SUBMIT};
use crate::{ApplicationFilter, ApplicationReport, ApplicationState, ApplicationSubmission};
use crate::{NodeReport, NodeState, Resource, YarnError, each, proto, required, settings};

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
        Ok(Self { link: ManagerLink::new(config, config.get(&settings::RM_ADDRESS)?, identity)? })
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
        let request =
            proto::AwaitChangeRequest { application_id: Some(id.into()), known_state: Some(known.into()) };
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

    /// The nodes that can be given containers.
    pub fn nodes(&self) -> Result<Vec<NodeReport>, YarnError> {
        let request = proto::GetClusterNodesRequest { node_states: vec![NodeState::Running.into()] };
        Ok(each(self.link.call(&NODES, &request)?.node_reports)?)
    }
}
