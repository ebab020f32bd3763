//! The time from the loss of the active ResourceManager to the next grant.
//!
//! Heddle is timed as a running master sees it, through a real NodeManager. Stock is given a head start: its probe
//! calls the survivor directly, where its own clients and nodes would first wait for their time-outs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use heddle_common::Config;
use heddle_common::net::Address;
use heddle_harness::simulation::{Nodes, SMALL};
use heddle_harness::zookeeper::Ensemble;
use heddle_harness::{LocalCluster, Make, Manager, wait_for};
use heddle_yarn::{
    AllocateRequest, ApplicationSubmission, MasterClient, Resource, ResourceRequest, YarnClient,
};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::median;

const FINISHED: usize = 10_000;
const KEEP_FINISHED: (&str, &str) = ("yarn.resourcemanager.max-completed-applications", "10000");
const ROUNDS: usize = 3;
const SIGNALS: [Signal; 2] = [Signal::SIGKILL, Signal::SIGSTOP];
/// Lets a standby that has just started settle, as it would have long before a real fault.
const SETTLE: Duration = Duration::from_secs(2);

const STOCK_HA: [(&str, &str); 8] = [
    ("yarn.resourcemanager.ha.enabled", "true"),
    ("yarn.resourcemanager.ha.rm-ids", "rm1,rm2"),
    ("yarn.resourcemanager.hostname.rm1", "127.0.0.1"),
    ("yarn.resourcemanager.hostname.rm2", "127.0.0.1"),
    ("yarn.resourcemanager.cluster-id", "stock"),
    ("yarn.resourcemanager.recovery.enabled", "true"),
    (
        "yarn.resourcemanager.store.class",
        "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
    ),
    KEEP_FINISHED,
];
/// The session of `heddle up --ha`, and no pause for nodes to return.
const STOCK_TUNED: [(&str, &str); 2] = [
    ("yarn.resourcemanager.zk-timeout-ms", "1200"),
    ("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", "0"),
];

pub fn table() -> String {
    let (ours, tuned) = (heddle(), stock(&STOCK_TUNED, &[0, FINISHED], &SIGNALS));
    let defaults = stock(&[], &[0], &SIGNALS[..1]);
    let mut table = "| Fault | Finished applications | Heddle | Hadoop, tuned | Hadoop, defaults |\n|---|--:|--:|--:|--:|".to_owned();
    for (size, finished) in [0, FINISHED].into_iter().enumerate() {
        for (index, fault) in ["`kill -9`", "SIGSTOP", "`rmadmin -failover`"].into_iter().enumerate() {
            let cell = |side: &[Vec<f64>]| {
                side.get(size)
                    .and_then(|times| times.get(index))
                    .map_or(String::new(), |time| format!("{time:.2} s"))
            };
            table += &format!(
                "\n| {fault} | {finished} | {} | {} | {} |",
                cell(&ours),
                cell(&tuned),
                cell(&defaults)
            );
        }
    }
    table
}

fn median_of_rounds(what: &str, mut round: impl FnMut() -> Duration) -> f64 {
    let times = Vec::from_iter((0..ROUNDS).map(|_| round().as_secs_f64()));
    eprintln!("{what}: {times:.3?}");
    median(times)
}

fn fill_store(config: &Config, count: usize) {
    let (yarn, begun) = (YarnClient::new(config).expect("an address"), AtomicUsize::new(0));
    let finish_many = || {
        while begun.fetch_add(1, Relaxed) < count {
            let id = yarn.new_application().expect("an id").id;
            yarn.submit(ApplicationSubmission::unmanaged(id, "finished"))
                .and_then(|()| yarn.kill(id))
                .expect("an end");
        }
    };
    thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(finish_many)));
}

fn heddle() -> Vec<Vec<f64>> {
    let (key, value) = KEEP_FINISHED;
    let cluster = LocalCluster::up(env!("CARGO_BIN_EXE_heddle"), &format!("--ha -D {key}={value}"));
    let config = Config::from_dir(&cluster.conf_dir()).expect("its configuration");
    let yarn = YarnClient::new(&config).expect("its addresses");
    let id = yarn.new_application().expect("an id").id;
    yarn.submit(ApplicationSubmission::unmanaged(id, "probe")).expect("admission");
    let token = yarn.await_master_token(id).expect("a report").expect("a token");
    let master = MasterClient::with_token(&config, token).expect("its addresses");
    master.register(&Address::new("127.0.0.1", 0), None).expect("a registration");

    let time = |signal: Option<Signal>| {
        cluster.with_zookeeper("heddle up").output().expect("both ResourceManagers");
        thread::sleep(SETTLE);
        let is_first = cluster.daemon("rm1")["state"] == "active";
        let (active, other) = if is_first { ("rm1", "rm2") } else { ("rm2", "rm1") };
        let pid = Pid::from_raw(cluster.daemon(active)["pid"].as_i64().expect("a process") as i32);
        let started = Instant::now();
        match signal {
            Some(signal) => kill(pid, signal).expect("it runs"),
            None => drop(cluster.tool("yarn").args(["rmadmin", "-failover", active, other]).output()),
        }
        await_grant(&master);
        let elapsed = started.elapsed();
        assert_eq!(cluster.daemon(other)["state"], "active");
        let _ = kill(pid, Signal::SIGCONT);
        elapsed
    };
    let with_store_of = |finished| {
        fill_store(&config, finished);
        let faults = SIGNALS.map(Some).into_iter().chain([None]);
        faults
            .map(|fault| median_of_rounds(&format!("Heddle, {fault:?}, {finished}"), || time(fault)))
            .collect()
    };
    [0, FINISHED].map(with_store_of).into()
}

fn await_grant(master: &MasterClient) {
    let asks = vec![ResourceRequest::new(1, ResourceRequest::ANYWHERE, SMALL, 1)];
    let request = AllocateRequest { asks, ..AllocateRequest::default() };
    let mut granted = master.allocate(&request).expect("an allocation").granted;
    while granted.is_empty() {
        master.await_news().expect("news");
        granted = master.allocate(&AllocateRequest::default()).expect("an allocation").granted;
    }
    master
        .allocate(&AllocateRequest { releases: vec![granted[0].id], ..AllocateRequest::default() })
        .expect("a release");
}

fn stock(tuning: &[(&str, &str)], store_sizes: &[usize], signals: &[Signal]) -> Vec<Vec<f64>> {
    let (ensemble, mut settings) = (Ensemble::start(1, 200), Config::new());
    for (key, value) in STOCK_HA.iter().chain(tuning) {
        settings.set(key, value);
    }
    settings.set("yarn.resourcemanager.zk-address", ensemble.address());
    settings
        .set("yarn.scheduler.capacity.root.queues", "default")
        .set("yarn.scheduler.capacity.root.default.capacity", 100);
    let start = |id| Manager::start_as_one_of_several(Make::Stock { jvm_options: &[] }, &settings, id);
    let mut ids = ["rm1", "rm2"];
    let mut active = start(ids[0]);
    let yarn_of = |manager: &Manager| YarnClient::new(manager.config()).expect("its addresses");
    wait_for("stock to be active", || yarn_of(&active).node_counts().ok());

    let mut times = Vec::new();
    for &finished in store_sizes {
        // With nothing stored, stock would skip its recovery.
        fill_store(active.config(), finished.max(1));
        let mut time = |signal| {
            let standby = start(ids[1]);
            thread::sleep(SETTLE);
            let (yarn, started) = (yarn_of(&standby), Instant::now());
            active.signal(signal);
            wait_for("stock to take over", || yarn.node_counts().ok());
            let nodes = Nodes::register(standby.config(), 1, Resource::new(8192, 8));
            let id = nodes.submit("probe", "default", None);
            wait_for("a grant", || {
                nodes.heartbeat_all();
                (nodes.granted_containers() > 0).then_some(())
            });
            let elapsed = started.elapsed();
            yarn.kill(id).expect("an end");
            active = standby;
            ids.reverse();
            elapsed
        };
        let of_signal = |&signal| median_of_rounds(&format!("Hadoop, {signal}, {finished}"), || time(signal));
        times.push(signals.iter().map(of_signal).collect());
    }
    times
}
