//! What the master's threads have in common.

use std::sync::OnceLock;
use std::sync::mpsc::Sender;
use std::time::Instant;

use heddle_common::security::SecretKey;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::JobDescription;
use crate::commit::Committer;
use crate::protocol::{JobReport, LONG_POLL};
use crate::state::{Effect, Event, JobState};

/// What wakes the thread that talks to YARN.
pub(super) enum Signal {
    /// The job's state has changed, so its wishes may have too.
    Changed(Vec<Effect>),
    /// The ResourceManager has something to tell.
    News,
    /// The submitter has the report.
    Dismissed,
}

pub(super) struct Shared {
    pub description: JobDescription,
    pub secret: SecretKey,
    pub committer: Option<Committer>,
    pub job: Mutex<JobState>,
    pub report: OnceLock<JobReport>,
    pub changed: Notify,
    pub signals: Sender<Signal>,
}

impl Shared {
    pub fn handle(&self, event: Event) {
        let mut job = self.job.lock();
        // Sent under the lock, so that effects keep their order.
        self.signal(Signal::Changed(job.handle(event, Instant::now())));
        drop(job);
        self.changed.notify_waiters();
    }

    /// Returns false once the master is exiting.
    pub fn signal(&self, signal: Signal) -> bool {
        self.signals.send(signal).is_ok()
    }

    /// Waits until `news` finds some, or a long poll's time is up.
    pub async fn wait_for<T>(&self, news: impl Fn(&JobState) -> Option<T>) -> Option<T> {
        let wait = async {
            loop {
                let changed = self.changed.notified();
                if let Some(news) = news(&self.job.lock()) {
                    return news;
                }
                changed.await;
            }
        };
        tokio::time::timeout(LONG_POLL, wait).await.ok()
    }
}
