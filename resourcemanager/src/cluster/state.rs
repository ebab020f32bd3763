//! What the cluster remembers of each application and attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use heddle_common::ids::{AttemptId, ContainerId};
use heddle_yarn::{ApplicationReport, ApplicationState, ApplicationSubmission, ContainerStatus};
use heddle_yarn::{FinalStatus, NodeId, Resource, Usage};
use serde::{Deserialize, Serialize};

use crate::scheduler::Shape;

/// Whose rights an application has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submitter {
    pub user: String,
    /// The call came from the cluster's owner or root, whatever name it gave.
    pub is_owner: bool,
}

/// All that it takes to run an application, after a restart too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accepted {
    /// With the queue's full path and the master's rounded size.
    pub submission: ApplicationSubmission,
    pub submitter: Submitter,
    pub start_ms: u64,
    /// The latest attempt. It is stored before it starts, so no number is used twice.
    pub attempt: i32,
    /// The attempts that failed through their own fault.
    pub failures: u32,
}

/// Where an application stands with the store. Nothing starts or is reported before it is durable.
pub enum Phase {
    /// The next attempt is being stored, and starts when it has been.
    Saving,
    /// An attempt waits for its master or runs. Its failure leads back to `Saving` or on to `Ending`.
    Active(Arc<Accepted>),
    /// The outcome is decided and is being stored. Reports do not show it yet.
    Ending,
    /// The outcome is stored and never changes. A master that finished may still be exiting.
    Ended,
}

pub struct Application {
    pub phase: Phase,
    /// Its usage is filled in only once the application has ended.
    pub report: ApplicationReport,
    pub attempt: Option<Attempt>,
    pub meter: Meter,
    /// The nodes that may have the application's processes or files.
    pub nodes: BTreeSet<NodeId>,
}

impl Application {
    pub fn new(phase: Phase, report: ApplicationReport) -> Self {
        Self { phase, report, attempt: None, meter: Meter::default(), nodes: BTreeSet::new() }
    }
}

impl Accepted {
    pub fn report(&self, state: ApplicationState) -> ApplicationReport {
        let submission = &self.submission;
        ApplicationReport {
            id: submission.id,
            name: submission.name.clone(),
            application_type: submission.application_type.clone(),
            user: self.submitter.user.clone(),
            queue: submission.queue.clone(),
            tags: submission.tags.clone(),
            priority: submission.priority,
            state,
            final_status: FinalStatus::Undefined,
            progress: 0.0,
            diagnostics: String::new(),
            attempt: None,
            master: None,
            tracking_url: None,
            start_ms: self.start_ms,
            launch_ms: 0,
            finish_ms: 0,
            usage: Usage::default(),
        }
    }
}

/// A container that has been granted and has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: ContainerId,
    pub node: NodeId,
    pub shape: Shape,
}

/// The answer to one `allocate` call.
#[derive(Debug, Default)]
pub struct Answer {
    pub response_id: i32,
    pub granted: Vec<Grant>,
    pub completed: Vec<ContainerStatus>,
    pub headroom: Resource,
    pub cluster_nodes: u32,
}

/// One try at running an application's master.
pub struct Attempt {
    pub id: AttemptId,
    pub submitter: Submitter,
    /// `None` until the scheduler has found room for it.
    pub master: Option<ContainerId>,
    pub is_registered: bool,
    pub containers: BTreeMap<ContainerId, Grant>,
    pub containers_granted: i64,
    /// What the next `allocate` will tell.
    pub granted: Vec<Grant>,
    pub completed: Vec<ContainerStatus>,
    /// Counts additions to the two lists above.
    pub news: u64,
    /// Kept for a master that never received it.
    pub last_answer: Arc<Answer>,
}

impl Attempt {
    pub fn new(id: AttemptId, submitter: Submitter) -> Self {
        Self {
            id,
            submitter,
            master: None,
            is_registered: false,
            containers: BTreeMap::new(),
            containers_granted: 0,
            granted: Vec::new(),
            completed: Vec::new(),
            news: 0,
            last_answer: Arc::default(),
        }
    }
}

/// Adds up what an application holds over time.
#[derive(Clone, Copy, Default)]
pub struct Meter {
    containers: u32,
    held: Resource,
    since_ms: u64,
    memory_mb_ms: u64,
    vcore_ms: u64,
}

impl Meter {
    pub fn add(&mut self, resource: Resource, now_ms: u64) {
        self.advance(now_ms);
        self.containers += 1;
        self.held += resource;
    }

    pub fn remove(&mut self, resource: Resource, now_ms: u64) {
        self.advance(now_ms);
        self.containers -= 1;
        self.held -= resource;
    }

    /// The usage so far, without the percentages.
    pub fn read(mut self, now_ms: u64) -> Usage {
        self.advance(now_ms);
        Usage {
            containers: self.containers,
            held: self.held,
            memory_mb_seconds: self.memory_mb_ms / 1000,
            vcore_seconds: self.vcore_ms / 1000,
            ..Usage::default()
        }
    }

    fn advance(&mut self, now_ms: u64) {
        let elapsed_ms = now_ms - std::mem::replace(&mut self.since_ms, now_ms);
        self.memory_mb_ms = self.memory_mb_ms.saturating_add(self.held.memory_mb.saturating_mul(elapsed_ms));
        self.vcore_ms = self.vcore_ms.saturating_add(self.held.vcores.saturating_mul(elapsed_ms));
    }
}
