//! What the master's threads have in common.

use std::sync::OnceLock;
use std::sync::mpsc::Sender;
use std::time::Instant;

use heddle_common::clock;
use heddle_common::ids::ContainerId;
use heddle_common::security::SecretKey;
use heddle_mapreduce::TaskAttemptId;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::JobDescription;
use crate::commit::Committer;
use crate::history::{JobRecord, LiveJob, State};
use crate::protocol::{JobReport, LONG_POLL, Pulse};
use crate::state::{Effect, Event, JobState, Verdict};

/// What wakes the thread that talks to YARN.
pub(super) enum Signal {
    /// The job's state has changed, so its wishes may have too.
    Changed(Vec<Effect>),
    /// The ResourceManager has something to tell.
    News,
    /// The submitter has the report.
    Dismissed,
}

/// The time of day, except that it never jumps.
pub(super) struct Clock {
    started_ms: u64,
    started: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { started_ms: clock::now_ms(), started: Instant::now() }
    }

    pub fn now_ms(&self) -> u64 {
        self.started_ms + self.started.elapsed().as_millis() as u64
    }
}

pub(super) struct Shared {
    pub description: JobDescription,
    pub secret: SecretKey,
    pub committer: Option<Committer>,
    pub job: Mutex<JobState>,
    pub clock: Clock,
    pub report: OnceLock<JobReport>,
    pub changed: Notify,
    signals: Sender<Signal>,
}

impl Shared {
    pub fn new(
        description: JobDescription,
        secret: SecretKey,
        committer: Option<Committer>,
        job: JobState,
        clock: Clock,
        signals: Sender<Signal>,
    ) -> Self {
        let (job, report, changed) = (Mutex::new(job), OnceLock::new(), Notify::new());
        Self { description, secret, committer, job, clock, report, changed, signals }
    }

    pub fn handle(&self, event: Event) {
        self.handle_locked(self.job.lock(), event);
    }

    fn handle_locked(&self, mut job: MutexGuard<JobState>, event: Event) {
        // Both under the lock, so that the time never runs backwards and effects keep their order.
        self.signal(Signal::Changed(job.handle(event, self.clock.now_ms())));
        drop(job);
        self.changed.notify_waiters();
    }

    /// Returns whether the worker is still wanted. Most pulses are no reason to wake anyone.
    pub fn pulse(&self, container: ContainerId, pulse: Pulse) -> bool {
        let mut job = self.job.lock();
        let Some(worker) = job.worker(container) else { return false };
        let (changes_width, progress) = (worker.is_blocked != pulse.is_blocked, job.progress());
        let effects = job.handle(Event::Pulse(container, pulse), self.clock.now_ms());
        if changes_width || !effects.is_empty() {
            self.signal(Signal::Changed(effects));
        }
        if job.progress() != progress {
            self.changed.notify_waiters();
        }
        true
    }

    /// Writes the job's end into its record.
    pub fn conclude(&self, job: &mut JobState, verdict: Verdict) -> JobReport {
        let summary = &mut job.record_mut().summary;
        (summary.state, summary.diagnostics) = (verdict.state, verdict.reason);
        summary.finished_ms = Some(self.clock.now_ms());
        JobReport::of(job.record())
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

impl LiveJob for Shared {
    fn record(&self) -> MappedMutexGuard<'_, JobRecord> {
        MutexGuard::map(self.job.lock(), JobState::record_mut)
    }

    fn kill(&self, reason: String) {
        self.handle(Event::End(Verdict::killed(reason)));
    }

    fn stop_attempt(&self, attempt: TaskAttemptId, is_failure: bool, reason: String) -> bool {
        let job = self.job.lock();
        let is_running = job.record().attempt(attempt).is_some_and(|attempt| attempt.state == State::Running);
        self.handle_locked(job, Event::Stop { attempt, is_failure, reason });
        is_running
    }
}
