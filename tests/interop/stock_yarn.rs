//! Stock's YARN commands and PyPI's `yarn-api-client` against Heddle.

use heddle_harness::{CommandExt, LocalCluster, python, wait_for};

use crate::{HEDDLE, stock_client};

const TWO_QUEUES: &str = "-D yarn.scheduler.capacity.root.queues=a,b -D yarn.cluster.max-application-priority=5 \
    -D yarn.scheduler.capacity.root.a.capacity=60 -D yarn.scheduler.capacity.root.b.capacity=40";

/// Runs stock's `yarn LINE`.
fn stock_yarn(cluster: &LocalCluster, line: &str) -> std::process::Command {
    let (class, arguments) = match line.split_once(' ').unwrap() {
        ("node", rest) => ("NodeCLI", rest),
        ("queue", rest) => ("QueueCLI", rest),
        ("rmadmin", rest) => ("RMAdminCLI", rest),
        _ => ("ApplicationCLI", line),
    };
    stock_client(cluster, &format!("org.apache.hadoop.yarn.client.cli.{class}"), arguments)
}

/// Both commands print the same, but for the lines that change by the second.
fn agreed_output(cluster: &LocalCluster, line: &str) -> String {
    const PASSING: [&str; 4] =
        ["Aggregate Resource Allocation", "Last-Health-Update", "Resource Utilization", "RemainingTime"];
    let lasting = |output: String| -> String {
        output.split_inclusive('\n').filter(|line| !PASSING.iter().any(|word| line.contains(word))).collect()
    };
    let theirs = lasting(stock_yarn(cluster, line).stdout_text());
    assert_eq!(lasting(cluster.run(&format!("yarn {line}"))), theirs, "yarn {line}");
    theirs
}

#[test]
fn stock_commands_print_what_ours_do_and_steer_applications() {
    let cluster = LocalCluster::up(HEDDLE, &format!("--nodes 2 {TWO_QUEUES}"));
    let mut sleeper =
        cluster.shell("exec yarn jar sleep -Dmapreduce.job.queuename=a -m 1 -r 0 -mt 600000").start();
    let id = wait_for("a master and a task", || {
        let application = &cluster.rest("/ws/v1/cluster/apps")["apps"]["app"][0];
        (application["runningContainers"] == 2).then(|| application["id"].as_str().unwrap().to_owned())
    });
    let numbers = id.strip_prefix("application").unwrap();
    let attempt = format!("appattempt{numbers}_000001");
    let container = cluster.rest(&format!("/ws/v1/cluster/apps/{id}/appattempts"))["appAttempts"]["appAttempt"][0]
        ["containerId"]
        .as_str()
        .unwrap()
        .to_owned();
    let node = cluster.rest("/ws/v1/cluster/nodes")["nodes"]["node"][0]["id"].as_str().unwrap().to_owned();

    stock_yarn(&cluster, &format!("application -appId {id} -changeQueue b")).stdout_bytes();
    stock_yarn(&cluster, &format!("application -appId {id} -updatePriority 4")).stdout_bytes();
    stock_yarn(&cluster, &format!("application -appId {id} -updateLifetime 3600")).stdout_bytes();
    for (line, expected) in [
        ("application -list -appStates ALL".to_owned(), "RUNNING"),
        (format!("application -status {id}"), "Queue : root.b\n\tApplication Priority : 4"),
        (format!("applicationattempt -list {id}"), &attempt),
        (format!("applicationattempt -status {attempt}"), "State : RUNNING"),
        (format!("container -list {attempt}"), "Total number of containers :2"),
        (format!("container -status {container}"), "State : RUNNING"),
        ("node -list -all -showDetails".to_owned(), "Total Nodes:2"),
        (format!("node -status {node}"), "Node-State : RUNNING"),
        ("queue -status b".to_owned(), "Capacity : 40"),
    ] {
        let output = agreed_output(&cluster, &line);
        assert!(output.contains(expected), "yarn {line}:\n{output}");
    }
    for line in ["application -status application_1_0001", "queue -status nowhere"] {
        let ours = cluster.shell(&format!("yarn {line}")).start().finish().0;
        assert_eq!(ours, stock_yarn(&cluster, line).start().finish().0, "yarn {line}");
    }

    stock_yarn(&cluster, &format!("application -kill {id}")).stdout_bytes();
    assert_eq!(sleeper.finish().0, Some(1));
    assert!(agreed_output(&cluster, &format!("application -status {id}")).contains("Final-State : KILLED"));
}

#[test]
fn stocks_rmadmin_changes_queues_and_nodes() {
    let excluded = tempfile::NamedTempFile::new().unwrap();
    let exclusion = format!("-D yarn.resourcemanager.nodes.exclude-path={}", excluded.path().display());
    let cluster = LocalCluster::up(HEDDLE, &format!("--nodes 2 {TWO_QUEUES} {exclusion}"));
    let edit =
        |change: &str| cluster.run(&format!("sed -i '{change}' \"$HADOOP_CONF_DIR/capacity-scheduler.xml\""));

    edit("s/>60</>70</");
    assert!(stock_yarn(&cluster, "rmadmin -refreshQueues").refusal().contains("capacity-scheduler.xml"));
    assert!(cluster.run("yarn queue -status a").contains("Capacity : 60"));
    edit("s/>40</>30</");
    stock_yarn(&cluster, "rmadmin -refreshQueues").stdout_bytes();
    assert!(cluster.run("yarn queue -status a").contains("Capacity : 70"));

    let node = cluster.daemon("nm1")["rpc"].as_str().unwrap().to_owned();
    stock_yarn(&cluster, &format!("rmadmin -updateNodeResource {node} 3072 3")).stdout_bytes();
    assert!(cluster.run(&format!("yarn node -status {node}")).contains("Memory-Capacity : 3072MB"));

    std::fs::write(&excluded, "127.0.0.2\n").unwrap();
    stock_yarn(&cluster, "rmadmin -refreshNodes -g 60 -client").stdout_bytes();
    wait_for("the node to leave", || {
        (cluster.rest("/ws/v1/cluster/metrics")["clusterMetrics"]["decommissionedNodes"] == 1).then_some(())
    });
}

#[test]
fn yarn_api_client_submits_steers_and_kills_an_application() {
    let cluster = LocalCluster::up(HEDDLE, TWO_QUEUES);
    python("yarn_api.py").arg(cluster.daemon("rm1")["http"].as_str().unwrap()).stdout_bytes();
}
