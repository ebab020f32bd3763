//! What is stored of an application.

use std::sync::Arc;

use heddle_common::ids::ApplicationId;
use heddle_scheduler::{Submission, User};
use heddle_yarn::{ApplicationReport, ApplicationState, ApplicationSubmission, AttemptReport, FinalStatus};
use heddle_yarn::{Lifetime, Resource, Usage};
use serde::{Deserialize, Serialize};

use super::Site;

/// A change to the durable state. Each replaces what was stored for its application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// Its last attempt is stored before it starts, so no number is used twice.
    Accepted(Arc<Terms>, Arc<Dossier>),
    Ended(Arc<Dossier>),
    Forgotten(ApplicationId),
}

impl Record {
    pub fn application(&self) -> ApplicationId {
        match self {
            Self::Accepted(_, dossier) | Self::Ended(dossier) => dossier.report.id,
            Self::Forgotten(id) => *id,
        }
    }
}

/// Whose rights an application has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submitter {
    pub user: String,
    /// As they were at the submission.
    pub groups: Vec<String>,
    /// The call came from the cluster's owner or root, whatever name it gave.
    pub is_owner: bool,
}

/// What it takes to run an application, and never changes. It is dropped when the application ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub submission: ApplicationSubmission,
    pub submitter: Submitter,
    pub start_ms: u64,
    /// From the queue that it was submitted to.
    pub maximum_lifetime_s: Option<u64>,
}

impl Terms {
    /// `None` for an unmanaged master.
    pub fn master_size(&self) -> Option<Resource> {
        (!self.submission.is_unmanaged).then_some(self.submission.master_resource)
    }

    pub fn for_scheduler(&self) -> Submission {
        Submission {
            id: self.submission.id,
            user: User { name: self.submitter.user.clone(), groups: self.submitter.groups.clone() },
            queue: self.submission.queue.clone(),
            name: self.submission.name.clone(),
            tags: self.submission.tags.clone(),
            priority: self.submission.priority,
            master: self.master_size(),
        }
    }
}

/// All that can be told of an application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dossier {
    pub report: ApplicationReport,
    /// The latest few, oldest first.
    pub attempts: Vec<PastAttempt>,
    /// When each attempt failed that was to blame for it.
    pub failures_ms: Vec<u64>,
    pub preempted: Preempted,
}

/// What is remembered of an attempt, the current one too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastAttempt {
    pub report: AttemptReport,
    /// The node of its master's container.
    pub site: Option<Arc<Site>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preempted {
    pub resource: Resource,
    pub masters: u32,
    pub tasks: u32,
}

impl Dossier {
    pub fn new(terms: &Terms, queue: String, priority: i32) -> Self {
        let submission = &terms.submission;
        let report = ApplicationReport {
            id: submission.id,
            name: submission.name.clone(),
            application_type: submission.application_type.clone(),
            user: terms.submitter.user.clone(),
            queue,
            tags: submission.tags.clone(),
            priority,
            state: ApplicationState::NewSaving,
            final_status: FinalStatus::Undefined,
            progress: 0.0,
            diagnostics: String::new(),
            waiting: None,
            attempt: None,
            master: None,
            tracking_url: None,
            proxy_url: None,
            start_ms: terms.start_ms,
            launch_ms: 0,
            finish_ms: 0,
            usage: Usage::default(),
            lifetime: Lifetime::default(),
            log_status: None,
            is_unmanaged: submission.is_unmanaged,
            master_token: None,
        };
        Self { report, attempts: Vec::new(), failures_ms: Vec::new(), preempted: Preempted::default() }
    }

    pub fn last_attempt(&self) -> &PastAttempt {
        self.attempts.last().expect("the first attempt is made with the application")
    }

    pub fn last_attempt_mut(&mut self) -> &mut PastAttempt {
        self.attempts.last_mut().expect("the first attempt is made with the application")
    }
}

/// Diagnostics are stored, and sent with every listing, so they are cut to Hadoop's limit.
pub fn shortened(diagnostics: &str) -> String {
    diagnostics[..diagnostics.floor_char_boundary(64 << 10)].to_owned()
}
