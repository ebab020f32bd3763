//! Grant-and-release cycles over RPC: the same simulated nodes and masters drive each ResourceManager.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use heddle_common::Config;
use heddle_harness::simulation::{Master, Nodes, SMALL};
use heddle_harness::{Make, Manager, wait_for};
use heddle_yarn::Resource;

use crate::median;

const NODES: usize = 2000;
const CONTAINERS_ON_A_NODE: u64 = 32;
const QUEUES: usize = 10;
const MASTERS: usize = 40;
/// Together the masters want twice what the cluster has, so the queues compete.
const WANTED: usize = 2 * NODES * CONTAINERS_ON_A_NODE as usize / MASTERS;
const RELEASED_IN_A_CALL: usize = 100;
const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_THREADS: usize = 4;
/// A master with nothing to hand back waits this long, so that its calls do not take stock's processor.
const IDLE_PAUSE: Duration = Duration::from_millis(100);
const WARM_UP: Duration = Duration::from_secs(20);
const MEASURED: Duration = Duration::from_secs(10);
const ROUNDS: usize = 3;

const JVM: [&str; 4] = ["-Xms6g", "-Xmx6g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages"];
/// One heartbeat may fill a whole node, so that only the processor limits stock.
const TUNED: [(&str, &str); 6] = [
    ("yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments", "100"),
    ("yarn.scheduler.capacity.per-node-heartbeat.maximum-container-assignments", "-1"),
    ("yarn.scheduler.capacity.node-locality-delay", "0"),
    ("yarn.scheduler.fair.assignmultiple", "true"),
    ("yarn.scheduler.fair.dynamic.max.assign", "false"),
    ("yarn.scheduler.fair.max.assign", "-1"),
];

struct Rate {
    grants_per_s: f64,
    processor_us_per_grant: f64,
}

pub fn table() -> String {
    let rows = [("Capacity", "capacity.CapacityScheduler"), ("Fair", "fair.FairScheduler")].map(row);
    format!(
        "| Scheduler | Heddle, grants/s | Hadoop, grants/s | Ratio | Heddle, CPU a grant | Hadoop, CPU a grant |\n\
         |---|--:|--:|--:|--:|--:|\n{}",
        rows.join("\n")
    )
}

fn row((name, class): (&str, &str)) -> String {
    let makes = [Make::Heddle { binary: env!("CARGO_BIN_EXE_heddle") }, Make::Stock { jvm_options: &JVM }];
    let rounds: Vec<[Rate; 2]> = (0..ROUNDS).map(|_| makes.map(|make| measure(make, class))).collect();
    let of = |side: usize, figure: fn(&Rate) -> f64| {
        median(rounds.iter().map(|round| figure(&round[side])).collect())
    };
    let [ours, theirs] = [0, 1].map(|side| of(side, |rate| rate.grants_per_s));
    let [our_us, their_us] = [0, 1].map(|side| of(side, |rate| rate.processor_us_per_grant));
    format!(
        "| {name} | {ours:.0} | {theirs:.0} | {:.1}x | {our_us:.1} µs | {their_us:.1} µs |",
        ours / theirs
    )
}

/// Queue `qN` weighs N.
fn queues(class: &str) -> (Config, String) {
    let (mut config, mut allocations) = (Config::new(), String::new());
    for (key, value) in TUNED {
        config.set(key, value);
    }
    let names: Vec<String> = (1..=QUEUES).map(|weight| format!("q{weight}")).collect();
    for (name, weight) in names.iter().zip(1..) {
        config.set(format!("yarn.scheduler.capacity.root.{name}.capacity"), format!("{weight}w"));
        config.set(format!("yarn.scheduler.capacity.root.{name}.user-limit-factor"), 100);
        allocations += &format!("<queue name='{name}'><weight>{weight}</weight></queue>");
    }
    config.set("yarn.scheduler.capacity.root.queues", names.join(","));
    let package = "org.apache.hadoop.yarn.server.resourcemanager.scheduler";
    config.set("yarn.resourcemanager.scheduler.class", format!("{package}.{class}"));
    (config, allocations)
}

fn measure(make: Make, class: &str) -> Rate {
    let (settings, allocations) = queues(class);
    let manager = Manager::start(make, &settings, &allocations);
    let size = Resource::new(1024 * CONTAINERS_ON_A_NODE, CONTAINERS_ON_A_NODE);
    let nodes = Nodes::register(manager.config(), NODES, size);
    let (is_over, grants) = (AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let (nodes, is_over, grants) = (&nodes, &is_over, &grants);
        for first in 0..HEARTBEAT_THREADS {
            scope.spawn(move || send_heartbeats(nodes, first, is_over));
        }
        let submit = |index| nodes.submit(&format!("user{index}"), &format!("q{}", index % QUEUES + 1), None);
        let ids: Vec<_> = (0..MASTERS).map(submit).collect();
        let launched = |id| wait_for("a master's launch", || nodes.take_master(id, SMALL));
        for master in ids.into_iter().map(launched).collect::<Vec<_>>() {
            scope.spawn(move || cycle(master, grants, is_over));
        }

        let [(started, grants_before, used_before), (ended, grants_after, used_after)] = [WARM_UP, MEASURED]
            .map(|span| {
                thread::sleep(span);
                (Instant::now(), grants.load(Relaxed), manager.processor_time())
            });
        is_over.store(true, Relaxed);
        let (seconds, granted) = ((ended - started).as_secs_f64(), (grants_after - grants_before) as f64);
        let used_s = (used_after - used_before).as_secs_f64();
        eprintln!("{class}: {:.0} grants/s on {:.2} cores", granted / seconds, used_s / seconds);
        Rate { grants_per_s: granted / seconds, processor_us_per_grant: used_s * 1e6 / granted }
    })
}

/// Spreads every `HEARTBEAT_THREADS`th node's heartbeat evenly over each interval.
fn send_heartbeats(nodes: &Nodes, first: usize, is_over: &AtomicBool) {
    let mut due = Instant::now();
    for index in (first..NODES).step_by(HEARTBEAT_THREADS).cycle().take_while(|_| !is_over.load(Relaxed)) {
        nodes.heartbeat(index);
        due += HEARTBEAT / (NODES / HEARTBEAT_THREADS) as u32;
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
}

fn cycle(mut master: Master, grants: &AtomicUsize, is_over: &AtomicBool) {
    while !is_over.load(Relaxed) {
        grants.fetch_add(master.allocate(WANTED, RELEASED_IN_A_CALL), Relaxed);
        if master.held() == 0 {
            thread::sleep(IDLE_PAUSE);
        }
    }
}
