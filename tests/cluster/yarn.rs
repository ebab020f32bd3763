//! The `yarn` commands, and jobs that outlive their ResourceManager.

use heddle_harness::{CommandExt, LocalCluster, Running, wait_for};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{HEDDLE, assert_has};

const TWO_QUEUES: &str = "-D yarn.scheduler.capacity.root.queues=a,b -D yarn.cluster.max-application-priority=5 \
    -D yarn.scheduler.capacity.root.a.capacity=99.5 -D yarn.scheduler.capacity.root.b.capacity=0.5";

/// Starts a job, and returns it with its application's id once a task has its container.
fn start_job(cluster: &LocalCluster, arguments: &str) -> (Running, String) {
    let job = cluster.shell(&format!("exec yarn jar sleep {arguments}")).start();
    let id = wait_for("a master and a task", || {
        let application = &cluster.rest("/ws/v1/cluster/apps")["apps"]["app"][0];
        (application["runningContainers"].as_i64()? >= 2)
            .then(|| application["id"].as_str().unwrap().to_owned())
    });
    (job, id)
}

/// The exit code, and both outputs together.
fn outcome(cluster: &LocalCluster, line: &str) -> (Option<i32>, String) {
    cluster.shell(&format!("yarn {line} >&2")).start().finish()
}

#[test]
fn applications_are_shown_steered_and_killed() {
    let cluster = LocalCluster::up(HEDDLE, TWO_QUEUES);
    let (mut job, id) = start_job(&cluster, "-Dmapreduce.job.queuename=a -m 1 -r 0 -mt 600000");
    let numbers = id.strip_prefix("application").unwrap();
    let (attempt, container) =
        (format!("appattempt{numbers}_000001"), format!("container{numbers}_01_000002"));
    for (line, expected) in [
        (
            "application -appStates killed, Running --list -appTypes mapreduce".into(),
            "[MAPREDUCE], states: [RUNNING, KILLED] and tags: []):1",
        ),
        (format!("application -appId {id} -updatePriority 3"), "with priority '3'"),
        (format!("app -updatePriority 9 -appId {id}"), "to cluster max priority"),
        (format!("application -appId {id} -updateLifetime 3600"), "Successfully updated LIFETIME"),
        (format!("application -movetoqueue {id} -queue root.a"), "Successfully completed move."),
        (format!("application -status {id}"), "\tQueue : root.a\n\tApplication Priority : 5\n"),
        (format!("applicationattempt -list {id}"), "attempts :1\n"),
        (format!("applicationattempt -status {attempt}"), "\tState : RUNNING\n"),
        (format!("container -list {attempt}"), "containers :2\n"),
        (format!("container -list {id}"), &container),
        (format!("container -status {container}"), "/node/containerlogs/"),
        ("queue -status b".into(), "Queue Path : root.b\n\tState : RUNNING\n\tCapacity : .50%\n"),
        ("queue -list all".into(), "|     a      |   root.a   | RUNNING |  99.50%  |"),
        (format!("applicationattempt -fail {attempt}"), "Failing attempt"),
        (format!("applicationattempt -list {id}"), "attempts :2\n"),
        (format!("application -kill application_1_0001 {id}"), "Killing application"),
        (format!("application -appId {id} -changeQueue b"), "has already finished"),
    ] {
        assert_has(&cluster.run(&format!("yarn {line}")), &[expected]);
    }
    assert_eq!(job.finish().0, Some(1));

    for (line, code, complaint) in [
        ("application", 255, "give one of -list, -status, -kill"),
        ("application list", 255, "cannot use `list`"),
        ("application -kill", 255, "give -kill with at least one value"),
        ("application -list -status x", 255, "cannot use `-status x`"),
        ("application -list -appStates DONE", 255, "DONE is invalid"),
        ("application -kill job_1_0001", 255, "job_1_0001"),
        ("application -updatePriority 1", 255, "give -appId"),
        ("application -status application_1_0001", 255, "doesn't exist in RM"),
        ("application -status nameless", 255, "with name 'nameless'"),
        ("application -appId application_1_0001 -changeQueue a", 1, "doesn't exist in RM"),
        (
            &format!("applicationattempt -status appattempt{numbers}_000009"),
            255,
            "Application Attempt with id",
        ),
        (&format!("container -status {container}"), 255, "Container with id"),
        ("queue -status nowhere", 255, "Cannot get queue"),
        ("node -status nowhere:1", 0, "Could not find the node"),
    ] {
        let (actual, output) = outcome(&cluster, line);
        assert_has(&output, &[complaint]);
        assert_eq!(actual, Some(code), "{line}");
    }
}

#[test]
fn an_administrator_changes_queues_and_nodes() {
    let excluded = tempfile::NamedTempFile::new().unwrap();
    let exclusion = format!("-D yarn.resourcemanager.nodes.exclude-path={}", excluded.path().display());
    let cluster = LocalCluster::up(HEDDLE, &format!("--nodes 2 {TWO_QUEUES} {exclusion}"));
    let edit = |change: &str| cluster.run(&format!("sed -i '{change}' \"$HADOOP_CONF_DIR\"/*.xml"));
    let node = cluster.daemon("nm1")["rpc"].as_str().unwrap().to_owned();

    edit("s/>99.5</>70</");
    for (line, complaint) in [
        ("-refreshQueues", "refreshQueues: nothing has changed"),
        ("-updateNodeResource nowhere:1 1024 1", "no active node nowhere:1"),
        (&format!("-updateNodeResource {node} memory-mb=1G"), "give memory-mb"),
        ("-refreshNodes -g 5", "one of -client and -server"),
    ] {
        let (code, output) = outcome(&cluster, &format!("rmadmin {line}"));
        assert_has(&output, &[complaint]);
        assert_eq!(code, Some(255), "{line}");
    }
    assert_has(&cluster.run("yarn queue -status a"), &["Capacity : 99.50%"]);
    edit("s/>0.5</>30</");
    assert_has(&cluster.run("yarn rmadmin -refreshQueues; yarn queue -status a"), &["Capacity : 70.00%"]);

    cluster.run(&format!("yarn rmadmin -updateNodeResource {node} memory-mb=3Gi,vcores=3 -1"));
    assert_has(&cluster.run(&format!("yarn node -status {node}")), &["Memory-Capacity : 3072MB", "3 vcores"]);
    std::fs::write(&excluded, "127.0.0.2\n").unwrap();
    assert_has(&cluster.run("yarn rmadmin -refreshNodes -g -1 -client"), &["decommissioning completed"]);
    assert_has(&cluster.run("yarn node -list -showDetails"), &["Total Nodes:1", "<memory:3072, vCores:3>"]);
    assert_has(&cluster.run("yarn node -list -states decommissioned"), &["127.0.0.2:", "DECOMMISSIONED"]);
}

#[test]
fn a_job_keeps_its_master_when_the_resource_manager_is_killed() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let (mut job, id) = start_job(&cluster, "-m 6 -r 1 -mt 1500 -rt 1");
    kill(Pid::from_raw(cluster.daemon("rm1")["pid"].as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
    wait_for("its end", || (cluster.daemon("rm1")["state"] == "down").then_some(()));
    cluster.run("heddle up");

    let (code, log) = job.finish();
    assert_eq!(code, Some(0), "{log}");
    assert_has(&cluster.run(&format!("yarn applicationattempt -list {id}")), &["attempts :1\n", "FINISHED"]);
}
