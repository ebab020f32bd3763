//! Questions about applications, containers and nodes. They change nothing.

use std::net::IpAddr;

use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_yarn::{ApplicationFilter, ApplicationReport, ApplicationState, AttemptReport, ContainerReport};
use heddle_yarn::{NodeReport, NodeState};

use super::state::{Application, Phase};
use super::{Cluster, Dossier, Refusal};

/// Counts of applications since this ResourceManager started. Those that it recovered count as submitted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub submitted: u64,
    pub completed: u64,
    pub failed: u64,
    pub killed: u64,
}

impl Cluster {
    pub fn state(&self, id: ApplicationId) -> Result<ApplicationState, Refusal> {
        Ok(self.application(id)?.dossier.report.state)
    }

    /// Whether every change to the application so far is durable.
    pub fn is_stored(&self, id: ApplicationId) -> bool {
        self.applications.get(&id).is_none_or(|known| known.unstored == 0)
    }

    /// Whether the application has ended and every node has confirmed that its processes are gone.
    pub fn is_gone(&self, id: ApplicationId) -> bool {
        self.applications.get(&id).is_none_or(|known| known.phase == Phase::Ended && known.nodes.is_empty())
    }

    pub fn why_waiting(&self, id: ApplicationId) -> Option<String> {
        self.applications.get(&id).filter(|known| known.phase == Phase::Active)?;
        self.scheduler.why_waiting(id)
    }

    pub fn report(&self, id: ApplicationId) -> Result<ApplicationReport, Refusal> {
        self.application(id).map(|application| self.report_of(application))
    }

    pub fn dossier(&self, id: ApplicationId) -> Result<Dossier, Refusal> {
        self.application(id).map(|application| self.dossier_of(application))
    }

    /// The matching applications, newest first.
    pub fn list(&self, filter: &ApplicationFilter) -> impl Iterator<Item = ApplicationReport> {
        self.matching(filter).map(|application| self.report_of(application))
    }

    /// The same, with their attempts.
    pub fn dossiers(&self, filter: &ApplicationFilter) -> impl Iterator<Item = Dossier> {
        self.matching(filter).map(|application| self.dossier_of(application))
    }

    /// The type and state of every application.
    pub fn census(&self) -> impl Iterator<Item = (&str, ApplicationState)> {
        let reports = self.applications.values().map(|application| &application.dossier.report);
        reports.map(|report| (report.application_type.as_str(), report.state))
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    fn matching(&self, filter: &ApplicationFilter) -> impl Iterator<Item = &Application> {
        let all = self.applications.values().rev().map(Box::as_ref);
        all.filter(|application| filter.matches(&application.dossier.report)).take(filter.limit as usize)
    }

    fn dossier_of(&self, application: &Application) -> Dossier {
        let Dossier { attempts, failures_ms, preempted, .. } = &application.dossier;
        let (attempts, failures_ms) = (attempts.clone(), failures_ms.clone());
        Dossier { report: self.report_of(application), attempts, failures_ms, preempted: *preempted }
    }

    fn report_of(&self, application: &Application) -> ApplicationReport {
        let mut report = application.dossier.report.clone();
        if application.phase == Phase::Ended {
            return report;
        }
        let remaining_ms =
            report.lifetime.expiry.map_or(0, |expiry| expiry.0.saturating_sub(self.now.wall_ms));
        report.lifetime.remaining_s = remaining_ms / 1000;
        report.usage = application.meter.read(self.now.steady_ms);
        if let Some(scheduled) = self.scheduler.application_report(report.id) {
            let usage = &mut report.usage;
            usage.reserved = scheduled.usage.reserved;
            usage.reserved_containers = scheduled.usage.reserved_containers as u32;
            usage.queue_percent = (100.0 * scheduled.queue_fraction) as f32;
            usage.cluster_percent = (100.0 * scheduled.cluster_fraction) as f32;
        }
        report.waiting = self.why_waiting(report.id);
        if let Some(waiting) = &report.waiting {
            report.diagnostics = format!("{waiting} {}", report.diagnostics).trim_end().to_owned();
        }
        report
    }

    /// Oldest first.
    pub fn attempt_reports(&self, id: ApplicationId) -> Result<Vec<AttemptReport>, Refusal> {
        Ok(self.application(id)?.dossier.attempts.iter().map(|past| past.report.clone()).collect())
    }

    pub fn attempt_report(&self, id: AttemptId) -> Result<AttemptReport, Refusal> {
        let attempts = &self.application(id.application)?.dossier.attempts;
        let found = attempts.iter().find(|past| past.report.id == id);
        found.map(|past| past.report.clone()).ok_or(Refusal::NoSuchAttempt(id))
    }

    /// The containers that an attempt holds now.
    pub fn container_reports(&self, id: AttemptId) -> Result<Vec<ContainerReport>, Refusal> {
        self.attempt_report(id)?;
        let ids = self.current(id).map(|attempt| attempt.container_ids()).unwrap_or_default();
        Ok(ids.into_iter().filter_map(|container| self.describe_container(container)).collect())
    }

    pub fn container_report(&self, id: ContainerId) -> Result<ContainerReport, Refusal> {
        self.attempt_report(id.attempt)?;
        self.describe_container(id).ok_or(Refusal::UnknownContainer(id))
    }

    fn describe_container(&self, id: ContainerId) -> Option<ContainerReport> {
        let attempt = self.current(id.attempt)?;
        let held = attempt.containers.get(&id)?;
        let site = &self.nodes[held.slot].site;
        Some(ContainerReport {
            id,
            node: site.id.clone(),
            node_http_port: site.http_port,
            resource: held.shape.resource,
            priority: held.shape.priority,
            start_ms: held.since.wall_ms,
            log_url: site.log_url(id, &attempt.terms.submitter.user),
        })
    }

    /// Every node, departed ones too, with its software's version. In no order.
    pub fn nodes(&self) -> impl Iterator<Item = (&NodeReport, &str)> {
        let present = self.nodes.iter().map(|(_, node)| (&node.report, node.version.as_str()));
        present.chain(self.departed.values().map(|report| (report, "")))
    }

    /// The nodes in these states, or in any if none is given, in the order of their ids.
    pub fn node_reports(&self, states: &[NodeState]) -> Vec<NodeReport> {
        let wanted = self.nodes().filter(|(node, _)| states.is_empty() || states.contains(&node.state));
        let mut reports = Vec::from_iter(wanted.map(|(node, _)| node.clone()));
        reports.sort_unstable_by(|one, other| one.id.cmp(&other.id));
        reports
    }

    pub fn has_node_at(&self, ip: IpAddr) -> bool {
        self.nodes.iter().any(|(_, node)| node.ip == ip)
    }
}
