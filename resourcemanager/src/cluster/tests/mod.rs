//! Drives the cluster through text scenarios and random histories, with a simulated clock and store.

mod histories;
mod scenarios;

use std::collections::BTreeMap;

use heddle_common::Config;
use heddle_yarn::{ApplicationSubmission, LaunchContext};

use super::*;
use crate::scheduler::capacity::CapacityScheduler;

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
        let scheduler = Box::new(CapacityScheduler::new(config).unwrap());
        Cluster::new(Limits::from_config(config).unwrap(), scheduler, epoch, time(now_ms))
    }

    /// Loses all that was not stored.
    fn restart(&mut self) {
        (self.epoch, self.now_ms) = (self.epoch + 1, self.now_ms + 1);
        self.unstored.clear();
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

    /// Wakes the cluster only at the deadlines that it names, as the shell does.
    fn wait(&mut self, duration_ms: u64) {
        self.now_ms += duration_ms;
        while let Some(due_ms) = self.cluster.next_deadline_ms().filter(|&due_ms| due_ms <= self.now_ms) {
            self.cluster.advance(time(due_ms));
            self.collect_effects();
        }
        self.cluster.advance(time(self.now_ms));
    }

    fn join(&mut self, host: &str, rack: &str, memory_mb: u64) -> Result<(), Refusal> {
        self.cluster.register_node(node(host), rack.to_owned(), Resource::new(memory_mb, 4))?;
        self.node_ids.insert(node(host), 0);
        self.heartbeat(host, Vec::new());
        Ok(())
    }

    fn heartbeat(
        &mut self,
        host: &str,
        statuses: Vec<heddle_yarn::ContainerStatus>,
    ) -> Option<nodes::Commands> {
        let response_id = self.node_ids.get_mut(&node(host))?;
        let commands = self.cluster.heartbeat(&node(host), *response_id, statuses)?;
        *response_id = commands.response_id;
        Some(commands)
    }

    fn submit(&mut self, user: &str, queue: &str, memory_mb: u64) -> Result<(), Refusal> {
        let id = self.cluster.new_application();
        let submission =
            ApplicationSubmission::new(id, "test", Resource::new(memory_mb, 1), LaunchContext::default());
        let submitter = Submitter { user: user.to_owned(), is_owner: false };
        self.cluster.submit(ApplicationSubmission { queue: queue.to_owned(), ..submission }, submitter)
    }

    fn allocate(
        &mut self,
        id: AttemptId,
        request: heddle_yarn::AllocateRequest,
    ) -> Result<Arc<Answer>, Refusal> {
        let response_id = self.master_ids.entry(id).or_default();
        let answer = self.cluster.allocate(id, *response_id, request)?;
        *response_id = answer.response_id;
        Ok(answer)
    }
}

fn time(now_ms: u64) -> Time {
    Time { wall_ms: STARTED_MS + now_ms, steady_ms: now_ms }
}

fn node(host: &str) -> NodeId {
    NodeId { host: host.to_owned(), port: 1 }
}
