//! The one place where the pure [`Cluster`] meets the clock, the store and the network.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use heddle_common::ha::Lease;
use heddle_common::ids::ApplicationId;
use heddle_common::net::{Address, Dialer};
use heddle_common::{Config, clock};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};

use crate::cluster::{Cluster, Effect, Record, Time, Topic};
use crate::keys::Keys;
use crate::launcher;
use crate::store::{StateStore, StoreError};

/// What never changes while a ResourceManager runs.
pub struct Fixed {
    /// As it was at the start. A refresh reads the files again.
    pub config: Config,
    pub epoch: u32,
    pub keys: Keys,
    pub lease: Lease,
    /// Whether another ResourceManager may take over, from ZooKeeper.
    pub has_rivals: bool,
    pub dialer: Dialer,
    pub allocation_expiry_ms: u64,
    pub administrators: heddle_scheduler::Acl,
    pub is_durable: bool,
    /// These two have a host that others can call, even if the server listens on every address.
    pub web_address: Address,
    pub proxy_address: Address,
}

impl Fixed {
    /// The way to an application's own page.
    pub fn proxy_url(&self, id: ApplicationId) -> String {
        format!("http://{}/proxy/{id}/", self.proxy_address)
    }

    /// The ResourceManager's page about an application.
    pub fn page_url(&self, id: ApplicationId) -> String {
        format!("http://{}/cluster/app/{id}", self.web_address)
    }

    /// When a container token that is signed now expires.
    pub fn token_expiry_ms(&self) -> u64 {
        clock::now_ms().saturating_add(self.allocation_expiry_ms)
    }
}

pub struct Shell {
    pub fixed: Fixed,
    /// Held from reading a file to applying it, so that an older reading never replaces a newer one.
    pub refreshing: Mutex<()>,
    guarded: Mutex<Guarded>,
    started: Instant,
    /// Rung when the cluster's next deadline has moved ahead of the one that `run_timers` sleeps for.
    earlier_deadline: Notify,
    runtime: Handle,
}

struct Guarded {
    cluster: Cluster,
    waiters: HashMap<Topic, Vec<oneshot::Sender<()>>>,
    /// `None` once the daemon stops.
    to_store: Option<mpsc::Sender<Vec<Record>>>,
    timers_due_ms: u64,
}

impl Shell {
    /// `cluster`'s steady time must be 0. Pass the receiver to [`Shell::run_store`].
    pub fn new(cluster: Cluster, fixed: Fixed) -> (Arc<Self>, mpsc::Receiver<Vec<Record>>) {
        let (to_store, records) = mpsc::channel();
        let guarded =
            Guarded { cluster, waiters: HashMap::default(), to_store: Some(to_store), timers_due_ms: 0 };
        let shell = Self {
            fixed,
            refreshing: Mutex::new(()),
            guarded: Mutex::new(guarded),
            started: Instant::now(),
            earlier_deadline: Notify::new(),
            runtime: Handle::current(),
        };
        (Arc::new(shell), records)
    }

    /// Gives the cluster one event or question, and carries out what follows from it.
    pub fn with<T>(self: &Arc<Self>, event: impl FnOnce(&mut Cluster) -> T) -> T {
        self.step(&mut self.guarded.lock(), event)
    }

    /// Asks `question` now and whenever `topic` changes, until it has an answer or `patience` runs out.
    pub async fn wait_for<T>(
        self: &Arc<Self>,
        topic: Topic,
        patience: Duration,
        question: impl Fn(&Cluster) -> Option<T>,
    ) -> Option<T> {
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            let (sender, woken) = oneshot::channel();
            {
                let mut guarded = self.guarded.lock();
                if let Some(answer) = question(&guarded.cluster) {
                    return Some(answer);
                }
                guarded.waiters.entry(topic.clone()).or_default().push(sender);
            }
            if tokio::time::timeout_at(deadline, woken).await.is_err() {
                self.guarded.lock().forget_impatient(&topic);
                return None;
            }
        }
    }

    /// Wakes the cluster at each of its deadlines, for ever.
    pub async fn run_timers(self: Arc<Self>) {
        const LONGEST_SLEEP_MS: u64 = 3_600_000;
        loop {
            let due_ms = {
                let mut guarded = self.guarded.lock();
                // No deadline is earlier than 0, so this step does not ring for the task that takes it.
                guarded.timers_due_ms = 0;
                self.step(&mut guarded, |_| ());
                let latest_ms = self.now().steady_ms + LONGEST_SLEEP_MS;
                guarded.timers_due_ms =
                    guarded.cluster.next_deadline_ms().unwrap_or(latest_ms).min(latest_ms);
                guarded.timers_due_ms
            };
            tokio::select! {
                () = tokio::time::sleep_until((self.started + Duration::from_millis(due_ms)).into()) => {}
                () = self.earlier_deadline.notified() => {}
            }
        }
    }

    /// Stores records until [`Shell::close`]. All that arrived during one sync share the next. It blocks.
    pub fn run_store(
        self: Arc<Self>,
        mut store: Box<dyn StateStore>,
        records: mpsc::Receiver<Vec<Record>>,
    ) -> Result<(), StoreError> {
        while let Ok(mut batch) = records.recv() {
            batch.extend(records.try_iter().flatten());
            store.append(&batch)?;
            self.with(|cluster| batch.iter().for_each(|record| cluster.stored(record)));
            batch.iter().for_each(log_stored);
        }
        Ok(())
    }

    /// Stops storing records and launching masters.
    pub fn close(&self) {
        self.guarded.lock().to_store = None;
    }

    fn now(&self) -> Time {
        Time { wall_ms: clock::now_ms(), steady_ms: self.started.elapsed().as_millis() as u64 }
    }

    fn step<T>(self: &Arc<Self>, guarded: &mut Guarded, event: impl FnOnce(&mut Cluster) -> T) -> T {
        guarded.cluster.advance(self.now());
        let outcome = event(&mut guarded.cluster);
        let mut records = Vec::new();
        for effect in guarded.cluster.take_effects() {
            match effect {
                Effect::Store(record) => records.push(record),
                Effect::Launch(..) if guarded.to_store.is_none() => {}
                Effect::Launch(grant, terms) => {
                    drop(self.runtime.spawn(launcher::launch(self.clone(), grant, terms)))
                }
                // Dropping a sender wakes its receiver.
                Effect::Wake(topic) => drop(guarded.waiters.remove(&topic)),
            }
        }
        if let Some(to_store) = guarded.to_store.as_ref().filter(|_| !records.is_empty()) {
            // If the store has failed, the daemon is stopping and acknowledges nothing more.
            let _ = to_store.send(records);
        }
        if guarded.cluster.next_deadline_ms().is_some_and(|at_ms| at_ms < guarded.timers_due_ms) {
            self.earlier_deadline.notify_one();
        }
        outcome
    }
}

impl Guarded {
    fn forget_impatient(&mut self, topic: &Topic) {
        let Some(waiters) = self.waiters.get_mut(topic) else { return };
        waiters.retain(|waiter| !waiter.is_closed());
        if waiters.is_empty() {
            self.waiters.remove(topic);
        }
    }
}

fn log_stored(record: &Record) {
    let id = record.application();
    match record {
        Record::Accepted(_, dossier) => {
            let (report, attempt) = (&dossier.report, &dossier.last_attempt().report);
            let (number, state) = (attempt.id.attempt, attempt.state);
            tracing::info!(%id, user = report.user, queue = report.queue, number, %state, "attempt stored");
        }
        Record::Ended(dossier) => {
            let report = &dossier.report;
            tracing::info!(%id, state = %report.state, status = %report.final_status, "application ended");
        }
        Record::Forgotten(_) => {}
    }
}
