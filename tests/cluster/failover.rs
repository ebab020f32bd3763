//! Two ResourceManagers and a real ZooKeeper.
//!
//! `FAILOVERS=50 cargo test --release --test cluster failover::work` is the long run.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use heddle_common::Config;
use heddle_common::ha::zookeeper::{self as zk, PERSISTENT};
use heddle_common::ids::ContainerId;
use heddle_harness::zookeeper::{Ensemble, Line};
use heddle_harness::{CommandExt, LocalCluster, Sandbox, made_up_text, sorted_lines, wait_for};
use heddle_yarn::{ApplicationSubmission, LaunchContext, Resource, YarnClient};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{HEDDLE, assert_has};

const IDS: [&str; 2] = ["rm1", "rm2"];
const SLEEP: &str = "yarn jar sleep -m 1 -r 0 -mt 0";

fn state(cluster: &LocalCluster, id: &str) -> String {
    cluster.run(&format!("yarn rmadmin -getServiceState {id} || true")).trim().to_owned()
}

fn await_active(cluster: &LocalCluster, id: &str) {
    wait_for(&format!("{id} to be active"), || (state(cluster, id) == "active").then_some(()));
}

fn refusal(cluster: &LocalCluster, arguments: &str) -> String {
    let (code, stderr) = cluster.shell(&format!("yarn rmadmin {arguments}")).start().finish();
    assert_eq!(code, Some(255), "{arguments}: {stderr}");
    stderr
}

fn signal(cluster: &LocalCluster, id: &str, signal: Signal) -> Pid {
    let pid = Pid::from_raw(cluster.daemon(id)["pid"].as_i64().unwrap() as i32);
    kill(pid, signal).unwrap();
    pid
}

fn head_of(cluster: &LocalCluster, id: &str, path: &str) -> String {
    let address = cluster.daemon(id)["http"].as_str().unwrap().to_owned();
    let (mut stream, mut reply) = (TcpStream::connect(&address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn rmadmin_hands_over_and_refuses_what_would_do_harm() {
    let cluster = LocalCluster::up(HEDDLE, "");
    cluster.run(SLEEP);
    assert_has(&refusal(&cluster, "-failover rm1 rm2"), &["HA is not enabled"]);
    cluster.with_zookeeper("heddle down; heddle up --ha").stdout_bytes();
    assert_eq!(IDS.map(|id| cluster.daemon(id)["state"].clone()), ["active", "standby"]);
    assert_has(&cluster.run("yarn application -list -appStates ALL"), &["SUCCEEDED"]);
    let active = format!(
        "location: http://{}/ws/v1/cluster/apps?user=a%20b\r\n",
        cluster.daemon("rm1")["http"].as_str().unwrap()
    );
    wait_for("a redirect", || {
        head_of(&cluster, "rm2", "/ws/v1/cluster/apps?user=a%20b").contains(&active).then_some(())
    });
    assert_has(&head_of(&cluster, "rm2", "/cluster"), &[" 307 "]);
    assert_has(&head_of(&cluster, "rm2", "/ws/v1/cluster/info"), &[" 200 ", "\"STANDBY\""]);

    assert_eq!(cluster.run("yarn rmadmin -failover rm1 rm2"), "Failover from rm1 to rm2 successful\n");
    assert_eq!(IDS.map(|id| state(&cluster, id)), ["standby", "active"]);
    assert_has(&refusal(&cluster, "-failover rm2 rm3"), &["\"rm3\"", "rm1, rm2"]);
    assert_has(&refusal(&cluster, "-transitionToStandby rm2"), &["--forcemanual"]);
    assert_has(&refusal(&cluster, "-transitionToActive --forcemanual rm1"), &["rm2 is already active"]);

    cluster.run("cd \"$HADOOP_CONF_DIR\"; cp capacity-scheduler.xml sound");
    let break_queues = "<configuration><property><name>yarn.scheduler.capacity.root.default.capacity</name><value>7</value></property></configuration>";
    std::fs::write(cluster.conf_dir().join("capacity-scheduler.xml"), break_queues).unwrap();
    assert_has(&refusal(&cluster, "-failover rm2 rm1"), &["unhealthy", "capacity-scheduler.xml"]);
    cluster.run("cd \"$HADOOP_CONF_DIR\"; mv sound capacity-scheduler.xml; yarn rmadmin -checkHealth rm1");
    signal(&cluster, "rm1", Signal::SIGKILL);
    assert_has(&refusal(&cluster, "-failover rm2 rm1"), &["unhealthy", "cannot connect"]);
    assert_has(&cluster.run("yarn rmadmin -getAllServiceState"), &["Failed to connect", " active"]);

    cluster.run("heddle up; yarn rmadmin -transitionToStandby --forcemanual rm2");
    await_active(&cluster, "rm1");
    cluster.run(SLEEP);
    cluster.with_zookeeper("heddle down; heddle up").stdout_bytes();
    assert_eq!(cluster.run("yarn application -list -appStates ALL").matches("SUCCEEDED").count(), 2);
}

#[test]
fn in_manual_mode_only_an_administrator_moves_the_active() {
    let manual = "-D yarn.resourcemanager.ha.automatic-failover.enabled=false -D yarn.resourcemanager.connect.max-wait.ms=3s";
    let cluster = LocalCluster::up(HEDDLE, &format!("--ha {manual}"));
    cluster.run("yarn rmadmin -transitionToStandby rm1");
    assert_has(&cluster.shell("yarn application -list").refusal(), &["standby"]);
    cluster.run(&format!("yarn rmadmin -transitionToActive rm2; {SLEEP}; yarn rmadmin -failover rm2 rm1"));

    let frozen = signal(&cluster, "rm1", Signal::SIGSTOP);
    assert_has(&refusal(&cluster, "-transitionToActive rm2"), &["--forceactive"]);
    cluster.run(&format!("yarn rmadmin -transitionToActive --forceactive rm2; {SLEEP}"));
    kill(frozen, Signal::SIGCONT).unwrap();
    assert_eq!(IDS.map(|id| state(&cluster, id)), ["standby", "active"]);
}

#[test]
fn up_says_how_to_get_zookeeper() {
    let sandbox = Sandbox::new(HEDDLE);
    let without_java = sandbox.command(HEDDLE).env("PATH", "").args(["up", "--ha", "--any-ports"]).refusal();
    assert_has(&without_java, &["apt-get install zookeeper", "hadoop.zk.address"]);
}

#[test]
fn bad_records_block_nothing_and_strangers_read_none() {
    let cluster = LocalCluster::up(HEDDLE, "--ha");
    cluster.run(SLEEP);
    let config = Config::from_dir(&cluster.conf_dir()).unwrap();
    let yarn = YarnClient::new(&config).unwrap();
    let huge = LaunchContext { commands: vec!["x".repeat(2 << 20)], ..LaunchContext::default() };
    let id = yarn.new_application().unwrap().id;
    let refused =
        yarn.submit(ApplicationSubmission::new(id, "huge", Resource::new(128, 1), huge)).unwrap_err();
    assert_has(&refused.to_string(), &["ZooKeeper takes 600000"]);

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let connect = async |config: &Config| {
            zk::Ensemble::from_config(config, "/heddle-yarn/local".into()).unwrap().connect().await
        };
        let owner = connect(&config).await.unwrap();
        for (name, data) in [("application_1_0001.0.1", vec![7; 1_000_000]), ("stray", b"HRZA".to_vec())] {
            owner.create(&format!("/applications/{name}"), &data, &PERSISTENT).await.unwrap();
        }
        let stranger = connect(config.clone().set("hadoop.zk.auth", "digest:heddle:guess")).await;
        assert_has(&stranger.unwrap_err().to_string(), &["belongs to another identity"]);
    });
    cluster.run(&format!("yarn rmadmin -failover rm1 rm2; {SLEEP}"));
    assert_eq!(cluster.run("yarn application -list -appStates ALL").matches("SUCCEEDED").count(), 2);
}

#[test]
fn work_survives_failovers_under_the_capacity_scheduler() {
    let trial = Trial::start("capacity", 1);
    trial.under_load(|| trial.fail_over_repeatedly());
}

#[test]
fn work_survives_failovers_under_the_fair_scheduler_with_zookeeper_servers_down() {
    let trial = Trial::start("fair", 3);
    trial.under_load(|| {
        let mut ensemble = trial.ensemble.lock().unwrap();
        let leader = (0..3).find(|&index| ensemble.mode(index).unwrap() == "leader").unwrap();
        ensemble.kill(leader);
        trial.fail_over_repeatedly();

        ensemble.kill((leader + 1) % 3);
        let is_leaderless = || IDS.iter().all(|id| state(&trial.cluster, id) == "standby").then_some(());
        wait_for("the active to stop", is_leaderless);
        let impatient = "yarn jar sleep -D yarn.resourcemanager.connect.max-wait.ms=3s -m 1 -r 0";
        assert_has(&trial.cluster.shell(impatient).refusal(), &["standby", "ZooKeeper"]);
        ensemble.launch(leader);
    });
}

/// A cluster whose ResourceManagers reach ZooKeeper through lines that can be cut.
struct Trial {
    cluster: LocalCluster,
    lines: [Line; 2],
    ensemble: std::sync::Mutex<Ensemble>,
}

impl Trial {
    fn start(scheduler: &str, servers: usize) -> Self {
        let ensemble = Ensemble::start(servers, 200);
        let (ports, lines) = ensemble.lines_from([1, 2].map(|node| Ipv4Addr::new(127, 0, 0, node)));
        let address =
            Vec::from_iter(ports.iter().map(|port| format!("${{heddle.node.address}}:{port}"))).join(",");
        let zookeeper =
            format!("-D 'hadoop.zk.address={address}' -D yarn.resourcemanager.zk-timeout-ms=1200");
        let options =
            format!("--ha --nodes 2 --scheduler {scheduler} {zookeeper} -D mapreduce.map.speculative=false");
        let cluster =
            LocalCluster::up(HEDDLE, &format!("{options} -D yarn.nodemanager.resource.cpu-vcores=8"));
        Self { cluster, lines, ensemble: ensemble.into() }
    }

    fn fail_over_repeatedly(&self) {
        let (cluster, count) =
            (&self.cluster, std::env::var("FAILOVERS").map_or(4, |count| count.parse().unwrap()));
        for round in 0..count {
            let index = wait_for("an active", || IDS.iter().position(|id| state(cluster, id) == "active"));
            let (active, other) = (IDS[index], IDS[1 - index]);
            let ended = || cluster.run("yarn application -list -appStates FINISHED").lines().count();
            let before = ended();
            wait_for("a job to finish between failovers", || (ended() > before).then_some(()));
            match round % 4 {
                0 => {
                    signal(cluster, active, Signal::SIGKILL);
                    await_active(cluster, other);
                    cluster.run("heddle up");
                }
                1 => {
                    let frozen = signal(cluster, active, Signal::SIGSTOP);
                    await_active(cluster, other);
                    kill(frozen, Signal::SIGCONT).unwrap();
                }
                2 => {
                    self.lines[index].set_cut(true);
                    await_active(cluster, other);
                    assert_eq!(state(cluster, active), "standby");
                    self.lines[index].set_cut(false);
                }
                _ => {
                    let hand_over = format!("yarn rmadmin -failover {active} {other}");
                    wait_for("a handover", || {
                        cluster.shell(&hand_over).output().unwrap().status.success().then_some(())
                    });
                }
            }
        }
    }

    /// Runs sorts and short jobs all through `faults`, and checks that they took no harm.
    fn under_load(&self, faults: impl FnOnce()) {
        let (cluster, text) = (&self.cluster, made_up_text(5, 2_000_000));
        cluster.write("text", &text);
        let finished = cluster.path("finished tasks");
        cluster.write(
            "task",
            format!("#!/bin/sh\ncat; sleep 0.3; echo $mapreduce_task_id >> '{}'\n", finished.display()),
        );
        cluster.run("hdfs dfs -put text /text; printf 'a\\nb\\n' | hdfs dfs -put - /pair");
        let is_over = AtomicBool::new(false);
        let repeat =
            |job: &(dyn Fn(usize) + Sync)| (0..).take_while(|_| !is_over.load(SeqCst)).map(job).count();
        let sort = |round| {
            let sizes = "-Dmapred.max.split.size=300k -Dmapreduce.job.reduces=3";
            let line = format!(
                "yarn jar sort {sizes} /text /s{round}; hdfs dfs -cat '/s{round}/part-*'; hdfs dfs -rm -r /s{round} >&2"
            );
            assert!(cluster.run(&line).lines().eq(sorted_lines(&text)));
        };
        let stream = |round| {
            cluster.run(&format!(
                "mapred streaming -files task -input /pair -output /p{round} -mapper task -reducer NONE"
            ));
        };
        let (sorts, streams) = thread::scope(|scope| {
            let jobs = [scope.spawn(|| repeat(&sort)), scope.spawn(|| repeat(&stream))];
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(faults));
            is_over.store(true, SeqCst);
            outcome.unwrap();
            jobs.map(|job| job.join().unwrap()).into()
        });

        let listing = cluster.run("yarn application -list -appStates ALL");
        assert_eq!(
            [listing.matches("\napplication_").count(), listing.matches("SUCCEEDED").count()],
            [sorts + streams; 2]
        );
        let tasks = std::fs::read_to_string(finished).unwrap();
        assert_eq!([tasks.lines().count(), BTreeSet::from_iter(tasks.lines()).len()], [2 * streams; 2]);
        let yarn = YarnClient::new(&Config::from_dir(&cluster.conf_dir()).unwrap()).unwrap();
        wait_for("the cluster to fall idle", || {
            let nodes = yarn.nodes().unwrap();
            (nodes.len() == 2 && nodes.iter().all(|node| node.used == Resource::default())).then_some(())
        });
        let logs = cluster.run("cat \"$HEDDLE_DIR\"/logs/nm*.log");
        // Containers are numbered afresh in each epoch, so masters are counted by their attempts.
        let containers =
            logs.split("container finished id=").skip(1).map(|rest| rest.split(' ').next().unwrap());
        let attempts = BTreeSet::from_iter(containers.map(|id| id.parse::<ContainerId>().unwrap().attempt));
        assert_eq!(attempts.len(), sorts + streams, "a master ran twice: {attempts:?}");
    }
}
