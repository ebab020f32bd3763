//! A scheduler, with the ResourceManager around it reduced to a list of containers.

use std::path::PathBuf;

use heddle_common::Config;
use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_scheduler::{Admission, Decisions, Grant, QueueReport, Refusal, Scheduler, Submission, User};
use heddle_yarn::{NodeId, Resource};

/// A configuration folder, and settings laid over it.
pub struct Setup {
    pub folder: tempfile::TempDir,
    pub config: Config,
}

impl Setup {
    pub fn new(kind: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::from_dir(folder.path()).unwrap();
        config
            .set("yarn.resourcemanager.scheduler.class", kind)
            .set("yarn.scheduler.minimum-allocation-mb", 1024);
        Self { folder, config }
    }

    /// A key that does not start with `yarn.` is one of the capacity scheduler's.
    pub fn set(&mut self, key: &str, value: impl ToString) {
        let prefix = if key.starts_with("yarn.") { "" } else { "yarn.scheduler.capacity." };
        self.config.set(format!("{prefix}{key}"), value);
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let file = self.config.dir().unwrap().join(name);
        std::fs::write(&file, bytes).unwrap();
        file
    }

    pub fn write_allocations(&self, inner: &str) {
        self.write("fair-scheduler.xml", format!("<allocations>\n{inner}</allocations>"));
    }

    /// A message without the name of the folder, which differs from run to run.
    pub fn plain(&self, message: impl ToString) -> String {
        message.to_string().replace(&format!("{}/", self.folder.path().canonicalize().unwrap().display()), "")
    }
}

pub struct World {
    pub scheduler: Box<dyn Scheduler>,
    pub now_ms: u64,
    /// Oldest first.
    pub containers: Vec<Grant>,
    submitted: i32,
}

pub fn application(number: i32) -> ApplicationId {
    ApplicationId { cluster_timestamp: 1, id: number }
}

pub fn attempt(number: i32) -> AttemptId {
    AttemptId { application: application(number), attempt: 1 }
}

pub fn owner(container: ContainerId) -> i32 {
    container.attempt.application.id
}

pub fn node(host: &str) -> NodeId {
    NodeId { host: host.to_owned(), port: 1 }
}

/// From `NAME:GROUP:GROUP`.
pub fn user(text: &str) -> User {
    let mut names = text.split(':').map(str::to_owned);
    User { name: names.next().unwrap(), groups: names.collect() }
}

/// A queue and all below it, each parent before its children.
pub fn flatten(queue: &QueueReport) -> Vec<&QueueReport> {
    std::iter::once(queue).chain(queue.children.iter().flat_map(flatten)).collect()
}

impl World {
    pub fn new(scheduler: Box<dyn Scheduler>) -> Self {
        Self { scheduler, now_ms: 0, containers: Vec::new(), submitted: 0 }
    }

    pub fn submission(&mut self, who: &str, queue: &str, master: Option<Resource>) -> Submission {
        self.submitted += 1;
        let (id, user, queue) = (application(self.submitted), user(who), queue.to_owned());
        Submission { id, user, queue, name: "job".to_owned(), tags: Vec::new(), priority: None, master }
    }

    pub fn submit(&mut self, submission: &Submission) -> Result<Admission, Refusal> {
        let admission = self.scheduler.admit(submission)?;
        self.scheduler.add_attempt(attempt(submission.id.id), 0, admission.master);
        Ok(admission)
    }

    pub fn release(&mut self, container: ContainerId) {
        self.containers.retain(|grant| grant.id != container);
        self.scheduler.release(container);
    }

    pub fn finish(&mut self, number: i32) {
        self.containers.retain(|grant| owner(grant.id) != number);
        self.scheduler.remove_application(application(number));
    }

    /// Runs the scheduler now, and then only at the deadlines that it names. `watch` sees each run's
    /// decisions after its grants are counted and before its kills are.
    pub fn run_for(&mut self, duration_ms: u64, mut watch: impl FnMut(&Self, &Decisions)) {
        let end_ms = self.now_ms + duration_ms;
        loop {
            let decisions = self.scheduler.schedule(self.now_ms);
            self.containers.extend_from_slice(&decisions.grants);
            watch(self, &decisions);
            decisions.kills.iter().for_each(|&container| self.release(container));
            match self.scheduler.next_deadline_ms() {
                _ if !decisions.kills.is_empty() => {}
                Some(due_ms) if due_ms <= end_ms => {
                    assert!(due_ms > self.now_ms, "a deadline that has passed would make the caller spin");
                    self.now_ms = due_ms;
                }
                _ => return self.now_ms = end_ms,
            }
        }
    }

    pub fn held(&self, counts: impl Fn(&Grant) -> bool) -> Resource {
        let mut sum = Resource::default();
        self.containers.iter().filter(|grant| counts(grant)).for_each(|grant| sum += grant.shape.resource);
        sum
    }

    pub fn root(&self) -> QueueReport {
        self.scheduler.queue_report("root").unwrap()
    }
}
