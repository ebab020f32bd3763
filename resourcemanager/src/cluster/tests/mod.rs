//! Drives the cluster through text scenarios and random histories, with a simulated clock and store.

mod histories;
mod scenarios;

use std::collections::BTreeMap;

use heddle_common::Config;
use heddle_common::ids::ContainerId;
use heddle_scheduler::User;
use heddle_yarn::{AllocateRequest, ApplicationSubmission, ContainerStatus, LaunchContext, Resource};

use super::*;

const STARTED_MS: u64 = 1000;

/// A cluster with the shell around it reduced to a few lists.
struct Simulation {
    config: Config,
    cluster: Cluster,
    epoch: u32,
    now_ms: u64,
    unstored: Vec<Record>,
    stored: BTreeMap<ApplicationId, Record>,
    launched: Vec<Grant>,
    /// The next response id of each node and master.
    node_ids: BTreeMap<NodeId, i32>,
    master_ids: BTreeMap<AttemptId, i32>,
}

impl Simulation {
    fn new(config: Config) -> Self {
        Self {
            cluster: Self::cluster(&config, 0, 0),
            config,
            epoch: 0,
            now_ms: 0,
            unstored: Vec::new(),
            stored: BTreeMap::new(),
            launched: Vec::new(),
            node_ids: BTreeMap::new(),
            master_ids: BTreeMap::new(),
        }
    }

    fn cluster(config: &Config, epoch: u32, now_ms: u64) -> Cluster {
        let scheduler = heddle_scheduler::load(config).unwrap();
        Cluster::new(Limits::from_config(config).unwrap(), scheduler, Hosts::default(), epoch, time(now_ms))
    }

    /// Loses all that was not stored.
    fn restart(&mut self) {
        (self.epoch, self.now_ms) = (self.epoch + 1, self.now_ms + 1);
        self.unstored.clear();
        self.master_ids.clear();
        self.cluster = Self::cluster(&self.config, self.epoch, self.now_ms);
        self.cluster.recover(self.stored.values().cloned().collect());
    }

    fn collect_effects(&mut self) {
        for effect in self.cluster.take_effects() {
            match effect {
                Effect::Store(record) => self.unstored.push(record),
                Effect::Launch(grant, _) => self.launched.push(grant),
                Effect::Wake(_) => {}
            }
        }
    }

    fn sync(&mut self) {
        for record in std::mem::take(&mut self.unstored) {
            self.cluster.stored(&record);
            self.stored.insert(record.application(), record);
        }
        self.collect_effects();
    }

    /// Storing a record can call for another.
    fn sync_all(&mut self) {
        while !self.unstored.is_empty() {
            self.sync();
        }
    }

    /// Wakes the cluster only at the deadlines that it names, as the shell does.
    fn wait(&mut self, duration_ms: u64) {
        self.now_ms += duration_ms;
        while let Some(due_ms) = self.cluster.next_deadline_ms().filter(|&due_ms| due_ms <= self.now_ms) {
            self.cluster.advance(time(due_ms));
            self.collect_effects();
        }
        self.cluster.advance(time(self.now_ms));
    }

    /// Registers a node with these containers of 128 MB, and sends its first heartbeat.
    fn join(
        &mut self,
        host: &str,
        rack: &str,
        memory_mb: u64,
        statuses: Vec<ContainerStatus>,
    ) -> Result<Order, Refusal> {
        let found =
            |status: &ContainerStatus| Found { status: status.clone(), resource: Resource::new(128, 1) };
        self.cluster.register_node(Joining {
            site: Site { id: node(host), http_port: 2 },
            ip: [127, 0, 0, 1].into(),
            rack: rack.to_owned(),
            version: String::new(),
            capability: Resource::new(memory_mb, 4),
            containers: statuses.iter().map(found).collect(),
            applications: statuses.iter().map(|status| status.id.attempt.application).collect(),
        })?;
        self.node_ids.insert(node(host), 0);
        let containers = statuses.into_iter().filter(|status| !status.is_complete).collect();
        Ok(self.heartbeat(host, Heartbeat { containers, ..Heartbeat::default() }))
    }

    fn heartbeat(&mut self, host: &str, beat: Heartbeat) -> Order {
        let response_id = self.node_ids.entry(node(host)).or_default();
        let order = self.cluster.heartbeat(&node(host), Heartbeat { response_id: *response_id, ..beat });
        if let Order::Carry(commands) = &order {
            *response_id = commands.response_id;
        }
        order
    }

    fn submission(&mut self, queue: &str, memory_mb: u64) -> ApplicationSubmission {
        let (id, size) = (self.cluster.new_application().0, Resource::new(memory_mb, 1));
        let submission = ApplicationSubmission::new(id, "test", size, LaunchContext::default());
        ApplicationSubmission { queue: queue.to_owned(), ..submission }
    }

    fn submit(&mut self, user: &str, submission: ApplicationSubmission) -> Result<(), Refusal> {
        self.cluster
            .submit(submission, Submitter { user: user.to_owned(), groups: Vec::new(), is_owner: false })
    }

    fn allocate(&mut self, id: AttemptId, request: AllocateRequest) -> Result<Arc<Answer>, Refusal> {
        let response_id = self.master_ids.entry(id).or_default();
        let (answer, _) = self.cluster.allocate(id, *response_id, &request)?;
        *response_id = answer.response_id;
        Ok(answer)
    }

    /// `hosts` are excluded, and all others allowed.
    fn exclude(&mut self, hosts: &[&str], grace_s: Option<i64>) {
        let excluded = hosts.iter().map(|host| (host.to_string(), None)).collect();
        self.cluster.refresh_nodes(Hosts { excluded, ..Hosts::default() }, grace_s);
    }
}

fn actor(name: &str) -> Actor {
    Actor { user: User { name: name.to_owned(), groups: Vec::new() }, is_admin: name == "root" }
}

fn time(now_ms: u64) -> Time {
    Time { wall_ms: STARTED_MS + now_ms, steady_ms: now_ms }
}

fn node(host: &str) -> NodeId {
    NodeId { host: host.to_owned(), port: 1 }
}
