//! Carries out a job's effects on YARN, and feeds back what YARN says.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use heddle_common::describe;
use heddle_common::ids::ContainerId;
use heddle_common::ipc::CallError;
use heddle_common::net::{Address, Dialer};
use heddle_common::topology::Rack;
use heddle_mapreduce::JobKind;
use heddle_yarn::protocol::exception::INVALID_RESOURCE_REQUEST;
use heddle_yarn::{
    AllocateRequest, Allocation, Container, ContainerEnvironment, MasterClient, NodeId, NodeState,
    SHUFFLE_SERVICE, YarnError, exit_status,
};

use super::shared::{Shared, Signal};
use super::{output, with_patience};
use crate::description::credentials;
use crate::history::{NodeRecord, State};
use crate::protocol::{self, MasterLink};
use crate::state::{Checkpoint, Effect, Event, Verdict};
use crate::{MasterError, Role, worker};

/// How often the job looks for what has failed to happen.
const TICK: Duration = Duration::from_millis(250);
/// How often the ResourceManager hears that this master lives.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The containers that are neither started nor handed back yet.
type Granted = HashMap<ContainerId, Container>;

pub(super) struct Containers<'a> {
    pub shared: &'a Arc<Shared>,
    pub manager: &'a MasterClient,
    /// Where workers find this master.
    pub address: Address,
}

impl Containers<'_> {
    /// Runs the job's tasks. On success every file has been gathered.
    pub fn run(
        &self,
        signals: &Receiver<Signal>,
        saves: Sender<Box<Checkpoint>>,
        environment: &ContainerEnvironment,
        kinds: &[JobKind],
    ) -> Result<Verdict, MasterError> {
        let dialer = Dialer::from_config(&self.shared.description.config)?;
        if self.shared.description.is_uber()? {
            self.work_here(environment.clone(), kinds.to_vec(), dialer.clone())?;
        }
        self.relay_news();
        let (to_gather, gatherer) = output::start_gatherer(self.shared.clone());
        let mut granted = HashMap::new();
        let (mut next_tick, mut next_heartbeat) = (Instant::now(), Instant::now() + HEARTBEAT);
        loop {
            if Instant::now() >= next_tick {
                self.shared.handle(Event::Tick);
                next_tick = Instant::now() + TICK;
            }
            let first = signals.recv_timeout(next_tick.saturating_duration_since(Instant::now()));
            let (mut effects, mut is_due) = (Vec::new(), Instant::now() >= next_heartbeat);
            for signal in first.into_iter().chain(signals.try_iter()) {
                match signal {
                    Signal::Changed(more) => effects.extend(more),
                    Signal::News => is_due = true,
                    Signal::Dismissed => {}
                }
            }
            let mut releases = Vec::new();
            for effect in effects {
                match effect {
                    Effect::Launch(id) => granted.remove(&id).into_iter().for_each(|it| self.launch(it)),
                    Effect::Release(id) => {
                        granted.remove(&id);
                        releases.push(id);
                    }
                    Effect::Probe(id, node) => self.probe(id, node, dialer.clone()),
                    Effect::Gather(attempt) => drop(to_gather.send(attempt)),
                    Effect::Save(checkpoint) => drop(saves.send(checkpoint)),
                    Effect::Finish(verdict) => {
                        drop(to_gather);
                        // With no task to gather, the job can finish before its marker is written.
                        let trouble = output::join(gatherer).filter(|_| verdict.state == State::Succeeded);
                        return Ok(trouble.unwrap_or(verdict));
                    }
                }
            }
            let request = AllocateRequest { releases, ..self.shared.job.lock().changed_asks() };
            if is_due || request != (AllocateRequest { progress: request.progress, ..Default::default() }) {
                self.allocate(&request, &mut granted)?;
                next_heartbeat = Instant::now() + HEARTBEAT;
            }
        }
    }

    fn allocate(&self, request: &AllocateRequest, granted: &mut Granted) -> Result<(), YarnError> {
        match with_patience(|| self.manager.allocate(request)) {
            // Another master would only ask for the same.
            Err(YarnError::Call(CallError::Remote(refusal))) if refusal.class == INVALID_RESOURCE_REQUEST => {
                self.shared.handle(Event::End(Verdict::failed(refusal.message)))
            }
            allocation => self.take_in(allocation?, granted),
        }
        Ok(())
    }

    fn take_in(&self, allocation: Allocation, granted: &mut Granted) {
        let shared = self.shared;
        if allocation.has_lost_asks {
            shared.job.lock().repeat_asks();
        }
        for node in allocation.updated_nodes {
            match node.state {
                NodeState::Running => shared.handle(Event::NodeBack(node.id)),
                NodeState::New | NodeState::Decommissioning => {}
                _ => shared.handle(Event::NodeGone(node.id)),
            }
        }
        // Before the completions, since one reply may tell of both ends of a container's life.
        for container in allocation.granted {
            let node = self.node(container.node.clone(), container.node_http_port);
            let memory_mb = container.resource.memory_mb;
            shared.handle(Event::Granted { container: container.id, node, memory_mb });
            granted.insert(container.id, container);
        }
        for status in allocation.completed {
            let (container, exit_status, diagnostics) = (status.id, status.exit_status, status.diagnostics);
            shared.handle(Event::Lost { container, exit_status, diagnostics });
        }
        allocation.warned.into_iter().for_each(|container| shared.handle(Event::Warned(container)));
        let (headroom_mb, nodes) = (allocation.headroom.memory_mb, allocation.cluster_nodes);
        shared.handle(Event::Answered { headroom_mb, nodes });
    }

    fn node(&self, id: NodeId, http_port: u16) -> NodeRecord {
        let rack = self.shared.description.racks.get(&id.host).cloned();
        NodeRecord { id, http_port, rack: rack.unwrap_or_else(|| Rack::default().to_string()) }
    }

    /// Makes a thread of this process the job's only worker.
    fn work_here(
        &self,
        environment: ContainerEnvironment,
        kinds: Vec<JobKind>,
        dialer: Dialer,
    ) -> Result<(), MasterError> {
        let (shared, container) = (self.shared.clone(), environment.container);
        let node = self.node(environment.node.clone(), environment.node_http_port);
        let memory_mb = shared.description.master_size()?.memory_mb;
        shared.handle(Event::Granted { container, node, memory_mb });

        let token = protocol::token(&shared.secret, &container.to_string());
        let master = MasterLink::new(self.address.clone(), token, dialer);
        // As much as a worker's main thread has.
        std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
            if let Err(error) = worker::work(master, environment, &kinds, None) {
                shared.handle(Event::End(Verdict::failed(describe(&error))));
            }
        })?;
        Ok(())
    }

    /// On a thread of its own, so that a dead node holds up nothing else.
    fn launch(&self, container: Container) {
        let (secret, description) = (&self.shared.secret, &self.shared.description);
        let mut credentials = credentials(secret);
        credentials
            .tokens
            .insert(protocol::TOKEN_KIND.to_owned(), protocol::token(secret, &container.id.to_string()));
        let mut launch =
            Role::Worker { master: self.address.clone() }.launch(&description.executable, credentials);
        description.ship_side_files(&mut launch);

        let mut shuffle_token = protocol::token(secret, &description.staging.job.to_string());
        shuffle_token.password = secret.as_bytes().to_vec();
        shuffle_token.write_to(launch.service_data.entry(SHUFFLE_SERVICE.to_owned()).or_default());

        let (shared, nodes) = (self.shared.clone(), self.manager.nodes().clone());
        std::thread::spawn(move || match nodes.start(&container, launch) {
            Ok(_) => {}
            Err(error) if error.is_transient() => {
                shared.handle(Event::Unreachable(container.id, describe(&error)))
            }
            Err(error) => shared.handle(Event::Lost {
                container: container.id,
                exit_status: exit_status::INVALID,
                diagnostics: describe(&error),
            }),
        });
    }

    fn probe(&self, container: ContainerId, node: NodeId, dialer: Dialer) {
        let shared = self.shared.clone();
        std::thread::spawn(move || {
            if let Err(error) = dialer.connect(&node.address()) {
                shared.handle(Event::Unreachable(container, format!("its node {node} is gone: {error}")));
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
}
