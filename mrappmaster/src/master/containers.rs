//! Carries out a job's effects on YARN, and feeds back what YARN says.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use heddle_common::describe;
use heddle_common::ids::ContainerId;
use heddle_common::net::Address;
use heddle_mapreduce::TaskAttemptId;
use heddle_yarn::{AllocateRequest, Container, MasterClient, SHUFFLE_SERVICE, exit_status};

use super::shared::{Shared, Signal};
use super::with_patience;
use crate::description::credentials;
use crate::protocol::{self, JobReport};
use crate::state::{Effect, Event};
use crate::{MasterError, Role};

/// How often timeouts are checked and the ResourceManager hears that this master lives.
const TICK: Duration = Duration::from_millis(500);

pub(super) struct Containers<'a> {
    pub shared: &'a Arc<Shared>,
    pub manager: &'a MasterClient,
    /// Where workers find this master.
    pub address: Address,
}

impl Containers<'_> {
    /// Runs the job's tasks. On success every file has been gathered.
    pub fn run(&self, signals: &Receiver<Signal>) -> Result<JobReport, MasterError> {
        self.relay_news();
        let (to_gather, gatherer) = self.start_gatherer();
        let mut granted = HashMap::new();
        let mut next_tick = Instant::now();
        loop {
            let mut has_news = Instant::now() >= next_tick;
            if has_news {
                self.shared.handle(Event::Tick);
                next_tick = Instant::now() + TICK;
            }
            let first = signals.recv_timeout(next_tick.saturating_duration_since(Instant::now()));
            let mut effects = Vec::new();
            for signal in first.into_iter().chain(signals.try_iter()) {
                match signal {
                    Signal::Changed(more) => effects.extend(more),
                    Signal::News => has_news = true,
                    Signal::Dismissed => {}
                }
            }
            let mut releases = Vec::new();
            for effect in effects {
                match effect {
                    Effect::Launch(id) => {
                        granted.remove(&id).into_iter().for_each(|container| self.launch(container))
                    }
                    Effect::Release(id) => releases.push(id),
                    Effect::Gather(attempt) => drop(to_gather.send(attempt)),
                    Effect::Finish(mut report) => {
                        drop(to_gather);
                        // With no task to gather, the job can finish before its marker is written.
                        let trouble =
                            gatherer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                        report.failure = report.failure.or(trouble);
                        return Ok(report);
                    }
                }
            }
            granted.retain(|id, _| !releases.contains(id));
            self.allocate(releases, has_news, &mut granted)?;
        }
    }

    fn allocate(
        &self,
        releases: Vec<ContainerId>,
        has_news: bool,
        granted: &mut HashMap<ContainerId, Container>,
    ) -> Result<(), MasterError> {
        let mut job = self.shared.job.lock();
        let (asks, percent) = (job.changed_asks(), job.progress());
        drop(job);
        if asks.is_empty() && releases.is_empty() && !has_news {
            return Ok(());
        }
        let reduces = if self.shared.description.spec.reducers == 0 { percent.maps } else { percent.reduces };
        let progress = f32::from(percent.maps + reduces) / 200.0;
        let request = AllocateRequest { asks, releases, progress, ..AllocateRequest::default() };
        let allocation = with_patience(|| self.manager.allocate(&request))?;
        if allocation.has_lost_asks {
            self.shared.job.lock().repeat_asks();
            self.shared.signal(Signal::News);
        }

        for status in allocation.completed {
            let (container, exit_status, diagnostics) = (status.id, status.exit_status, status.diagnostics);
            self.shared.handle(Event::Lost { container, exit_status, diagnostics });
        }
        for container in allocation.granted {
            let (host, memory_mb) = (container.node.host.clone(), container.resource.memory_mb);
            self.shared.handle(Event::Granted { container: container.id, host, memory_mb });
            granted.insert(container.id, container);
        }
        Ok(())
    }

    /// On a thread of its own, so that a dead node holds up nothing else.
    fn launch(&self, container: Container) {
        let secret = &self.shared.secret;
        let mut credentials = credentials(secret);
        credentials
            .tokens
            .insert(protocol::TOKEN_KIND.to_owned(), protocol::token(secret, &container.id.to_string()));
        let mut launch = Role::Worker { master: self.address.clone() }
            .launch(&self.shared.description.executable, credentials);

        let mut shuffle_token = protocol::token(secret, &self.shared.description.staging.job.to_string());
        shuffle_token.password = secret.as_bytes().to_vec();
        shuffle_token.write_to(launch.service_data.entry(SHUFFLE_SERVICE.to_owned()).or_default());

        let (shared, nodes) = (self.shared.clone(), self.manager.nodes().clone());
        std::thread::spawn(move || {
            if let Err(error) = nodes.start(&container, launch) {
                let diagnostics = describe(&error);
                shared.handle(Event::Lost {
                    container: container.id,
                    exit_status: exit_status::INVALID,
                    diagnostics,
                });
            }
        });
    }

    fn relay_news(&self) {
        let (shared, manager) = (self.shared.clone(), self.manager.clone());
        std::thread::spawn(move || {
            loop {
                // The next `allocate` meets the same error, and decides what it means.
                if manager.await_news().is_err() {
                    std::thread::sleep(TICK);
                }
                if !shared.signal(Signal::News) {
                    return;
                }
            }
        });
    }

    /// The thread ends when the sender is dropped, with the reason if it failed.
    fn start_gatherer(&self) -> (Sender<TaskAttemptId>, std::thread::JoinHandle<Option<String>>) {
        let (sender, attempts) = mpsc::channel();
        let shared = self.shared.clone();
        let gatherer = std::thread::spawn(move || {
            let committer = shared.committer.as_ref()?;
            let gather =
                |attempt| committer.gather(attempt).map(|()| shared.handle(Event::Gathered(attempt)));
            let error =
                committer.add_success_marker().and_then(|()| attempts.iter().try_for_each(gather)).err()?;
            let reason = format!("cannot put the output together: {error}");
            shared.handle(Event::Doomed(reason.clone()));
            Some(reason)
        });
        (sender, gatherer)
    }
}
