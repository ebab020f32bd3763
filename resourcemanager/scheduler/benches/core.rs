//! Grants per second of CPU time, with no RPC: `cargo bench -p heddle-scheduler [-- FILTER]`.
//!
//! The cluster is full and every application wants more. In each step a master, chosen at random, hands
//! back its oldest containers and renews its ask, and the scheduler runs. All of that is timed.

use std::fmt::Write;
use std::ops::Range;

use heddle_common::Config;
use heddle_common::ids::{ApplicationId, AttemptId, ContainerId};
use heddle_scheduler::{Scheduler, Submission, User};
use heddle_yarn::{AllocateRequest, NodeId, Resource, ResourceRequest};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const NODE: Resource = Resource::new(32 * 1024, 32);
const MASTER: Resource = Resource::new(1024, 1);
const NODES_PER_LEAF: usize = 10;
const APPLICATIONS_PER_LEAF: usize = 10;
const USERS_PER_LEAF: usize = 3;
/// Queues have ten children, down to the leaves.
const FAN_OUT: usize = 10;
const RELEASES_PER_STEP: usize = 4;
const GRANTS_PER_RUN: usize = 300_000;
const RUNS: usize = 7;

/// A name, and the sizes of container in GiB that applications take in turn.
const WORKLOADS: [(&str, &[u64]); 2] = [("one size", &[1]), ("mixed sizes", &[1, 2, 4])];

struct Master {
    attempt: AttemptId,
    /// The numbers of its containers, after its own.
    tasks: Range<i64>,
}

struct Cluster {
    scheduler: Box<dyn Scheduler>,
    masters: Vec<Master>,
    /// Masters take these in turn.
    requests: Vec<AllocateRequest>,
    random: fastrand::Rng,
}

fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!(
        "| Scheduler | Grants/s: 10,000 nodes, 1,000 queues, 10,000 applications | At a tenth of that | Cost ratio |"
    );
    println!("|---|---|---|---|");
    for (workload, sizes_gib) in WORKLOADS {
        for kind in ["capacity", "fair"] {
            let name = format!("{kind}, {workload}");
            if name.contains(&filter) {
                let [large, small] = median_rates([3, 2].map(|depth| Cluster::new(kind, depth, sizes_gib)));
                println!("| {name} | {large:.0} | {small:.0} | {:.2} |", small / large);
            }
        }
    }
}

/// The clusters take turns, so that a change in the machine's speed falls on both.
fn median_rates(mut clusters: [Cluster; 2]) -> [f64; 2] {
    let warm_up_and_runs =
        Vec::from_iter((0..=RUNS).map(|_| clusters.each_mut().map(Cluster::grants_per_second)));
    [0, 1].map(|which| {
        let mut rates = Vec::from_iter(warm_up_and_runs[1..].iter().map(|rates| rates[which]));
        rates.sort_by(f64::total_cmp);
        rates[RUNS / 2]
    })
}

fn cpu_seconds() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_THREAD).unwrap();
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
}

/// Writes the queues below `path` for both schedulers, and collects the leaves.
fn add_queues(path: &str, depth: u32, config: &mut Config, xml: &mut String, leaves: &mut Vec<String>) {
    let key = |name: &str| format!("yarn.scheduler.capacity.{path}.{name}");
    if depth == 0 {
        config.set(key("ordering-policy"), "fair").set(key("user-limit-factor"), 4);
        config.set(key("minimum-user-limit-percent"), 50).set(key("maximum-applications"), 100);
        return leaves.push(path.to_owned());
    }
    let names = Vec::from_iter((0..FAN_OUT).map(|number| format!("q{number}")));
    config.set(key("queues"), names.join(","));
    for (number, name) in names.iter().enumerate() {
        let weight = 2 + number % 3;
        config.set(key(&format!("{name}.capacity")), format!("{weight}w"));
        write!(xml, "<queue name='{name}'><weight>{weight}</weight>").unwrap();
        add_queues(&format!("{path}.{name}"), depth - 1, config, xml, leaves);
        xml.push_str("</queue>");
    }
}

impl Cluster {
    fn new(kind: &str, depth: u32, sizes_gib: &[u64]) -> Self {
        let (mut config, mut xml, mut leaves) = (Config::new(), String::new(), Vec::new());
        add_queues("root", depth, &mut config, &mut xml, &mut leaves);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("<allocations>{xml}</allocations>")).unwrap();
        config.set("yarn.scheduler.fair.allocation.file", file.path().display());
        let mut scheduler =
            heddle_scheduler::load(config.set("yarn.resourcemanager.scheduler.class", kind)).unwrap();
        for number in 0..leaves.len() * NODES_PER_LEAF {
            scheduler.add_node(
                NodeId { host: format!("host{number}"), port: 1 },
                &format!("/rack{}", number / 40),
                NODE,
            );
        }
        let start = |number: usize| {
            let user = format!("user{}", number % APPLICATIONS_PER_LEAF % USERS_PER_LEAF);
            Master::start(&mut *scheduler, number, user, &leaves[number / APPLICATIONS_PER_LEAF])
        };
        let masters = Vec::from_iter((0..leaves.len() * APPLICATIONS_PER_LEAF).map(start));
        assert_eq!(scheduler.schedule(0).grants.len(), masters.len(), "every master must start");
        let request = |size_gib: &u64| {
            let ask =
                ResourceRequest::new(1, ResourceRequest::ANYWHERE, Resource::new(size_gib * 1024, 1), 200);
            AllocateRequest { asks: vec![ask], ..AllocateRequest::default() }
        };
        let requests = Vec::from_iter(sizes_gib.iter().map(request));
        for (master, request) in masters.iter().zip(requests.iter().cycle()) {
            scheduler.update_asks(master.attempt, request).unwrap();
        }
        let mut cluster = Self { scheduler, masters, requests, random: fastrand::Rng::with_seed(1) };
        cluster.schedule();
        cluster
    }

    fn schedule(&mut self) -> usize {
        let grants = self.scheduler.schedule(0).grants;
        for grant in &grants {
            self.masters[grant.id.attempt.application.id as usize].tasks.end = grant.id.id + 1;
        }
        grants.len()
    }

    fn grants_per_second(&mut self) -> f64 {
        let (started, mut grants) = (cpu_seconds(), 0);
        while grants < GRANTS_PER_RUN {
            let number = self.random.usize(..self.masters.len());
            let Master { attempt, tasks } = &mut self.masters[number];
            for id in tasks.take(RELEASES_PER_STEP) {
                self.scheduler.release(ContainerId { attempt: *attempt, id });
            }
            self.scheduler.update_asks(*attempt, &self.requests[number % self.requests.len()]).unwrap();
            grants += self.schedule();
        }
        let rate = grants as f64 / (cpu_seconds() - started);
        let (held, total) = (self.scheduler.usage().allocated, self.scheduler.size().total);
        assert!(held.memory_mb * 10 >= total.memory_mb * 9, "the cluster must stay full: {held} of {total}");
        rate
    }
}

impl Master {
    fn start(scheduler: &mut dyn Scheduler, number: usize, user: String, queue: &str) -> Self {
        let id = ApplicationId { cluster_timestamp: 1, id: number as i32 };
        let submission = Submission {
            id,
            user: User { name: user, groups: Vec::new() },
            queue: queue.to_owned(),
            name: String::new(),
            tags: Vec::new(),
            priority: None,
            master: Some(MASTER),
        };
        let attempt = AttemptId { application: id, attempt: 1 };
        let admission = scheduler.admit(&submission).unwrap();
        scheduler.add_attempt(attempt, 0, admission.master);
        Self { attempt, tasks: 2..2 }
    }
}
