//! What becomes of a running job when something is done to it.

use heddle_harness::{CommandExt, LocalCluster, Running, example, wait_for};
use nix::sys::signal::{Signal, kill};

use crate::{HEDDLE, assert_has};

/// A job on `/data/in` whose only map has stalled.
fn stalled_job() -> (LocalCluster, Running) {
    let cluster = LocalCluster::up(HEDDLE, "");
    cluster.run("hdfs dfs -mkdir /data; printf 'fine\\nfault\\n' | hdfs dfs -put - /data/in");
    let job = cluster.shell(&format!("exec yarn jar {} stall /data/in /data/out", example("faulty"))).start();
    wait_for("the task to stall", || cluster.path("reached").exists().then_some(()));
    (cluster, job)
}

fn assert_ends_with(cluster: &LocalCluster, listing: &str) {
    let has_containers = || !cluster.processes_with("./job").is_empty();
    wait_for("the containers to end", || (!has_containers()).then_some(()));
    assert_eq!(cluster.run("hdfs dfs -ls -C /data"), listing);
}

#[test]
fn a_killed_master_or_worker_is_replaced() {
    for role in ["--heddle-master", "--heddle-worker"] {
        let (cluster, mut job) = stalled_job();
        let [victim] = cluster.processes_with(role)[..] else {
            panic!("not one {role}: {:?}", cluster.processes())
        };
        kill(victim, Signal::SIGKILL).unwrap();
        wait_for("a successor", || {
            cluster.processes_with(role).iter().any(|pid| *pid != victim).then_some(())
        });
        cluster.write("resume", "");

        let (code, log) = job.finish();
        assert_eq!(code, Some(0), "{log}");
        assert_eq!(cluster.run("hdfs dfs -cat '/data/out/*'"), "fault\nfine\n");
        assert_ends_with(&cluster, "/data/in\n/data/out\n");
    }
}

#[test]
fn a_killed_job_leaves_no_output() {
    let (cluster, mut job) = stalled_job();
    cluster.run("yarn application -kill $(yarn application -list | grep -o '^application_[0-9_]*')");
    let (code, log) = job.finish();
    assert_eq!(code, Some(1));
    assert_has(&log, &["was killed"]);
    assert_ends_with(&cluster, "/data/in\n");
}

#[test]
fn ctrl_c_kills_the_job() {
    let (cluster, mut job) = stalled_job();
    job.signal(Signal::SIGINT);
    assert_eq!(job.finish().0, Some(130));
    assert_eq!(cluster.processes_with("./job"), []);
    assert_eq!(cluster.rest("/ws/v1/cluster/apps")["apps"]["app"][0]["state"], "KILLED");
    assert_ends_with(&cluster, "/data/in\n");
}

#[test]
fn a_job_outlives_its_submitter() {
    let (cluster, mut job) = stalled_job();
    job.signal(Signal::SIGSTOP);
    cluster.write("resume", "");
    assert_ends_with(&cluster, "/data/in\n/data/out\n");

    // The master has gone, and has left its report.
    job.signal(Signal::SIGCONT);
    let (code, log) = job.finish();
    assert_eq!(code, Some(0), "{log}");
    assert_has(&log, &["Reduce output records=2\n"]);
}

#[test]
fn output_made_by_someone_else_meanwhile_is_not_touched() {
    let (cluster, mut job) = stalled_job();
    cluster.run("hdfs dfs -mkdir /data/out; touch resume");
    let (code, log) = job.finish();
    assert_eq!(code, Some(1));
    assert_has(&log, &["something else made the output"]);
    assert_eq!(cluster.run("hdfs dfs -ls -C /data/out"), "");
    assert_ends_with(&cluster, "/data/in\n/data/out\n");
}

#[test]
fn down_ends_running_containers() {
    let (cluster, _job) = stalled_job();
    cluster.run("heddle down");
    assert_eq!(cluster.processes_with("./job"), []);
}
