//! Queues on a cluster from `heddle up`: its scheduler files, and a job that says why it waits.

use heddle_harness::{CommandExt, LocalCluster, wait_for};

use crate::{HEDDLE, assert_has};

#[test]
fn scheduler_files_come_from_conf_and_keep_the_operators_edits() {
    let cluster = LocalCluster::up(HEDDLE, "--scheduler FAIR");
    let scheduler = || cluster.rest("/ws/v1/cluster/scheduler").to_string();
    assert_has(&scheduler(), &["fairScheduler"]);

    cluster.run("mkdir conf");
    cluster.write(
        "conf/fair-scheduler.xml",
        "\u{feff}<allocations>\r\n<queue name='etl'/>\r\n</allocations>\r\n",
    );
    assert_has(&cluster.shell("heddle up --conf conf").refusal(), &["run `heddle down` first"]);
    cluster.run("heddle down; heddle up --conf conf; rm -r conf");
    assert_has(&scheduler(), &["root.etl"]);

    cluster.run("sed -i s/etl/reports/ \"$HADOOP_CONF_DIR/fair-scheduler.xml\"");
    wait_for("the allocation file to be read again", || scheduler().contains("root.reports").then_some(()));
    cluster.run("heddle down; heddle up");
    assert_has(&scheduler(), &["root.reports"]);

    let root = "-D yarn.scheduler.capacity.root";
    let broken = format!("heddle down; heddle up --scheduler capacity {root}.queues=a {root}.a.capacity=");
    assert_has(&cluster.shell(&format!("{broken}70")).refusal(), &["capacity-scheduler.xml", "root"]);
    cluster.run("heddle up");
    assert_has(&scheduler(), &["root.reports"]);
    cluster.run(&format!("{broken}100; echo '<!-- ours -->' >> \"$HADOOP_CONF_DIR/capacity-scheduler.xml\""));
    assert_has(
        &cluster.run(&format!("{broken}100; cat \"$HADOOP_CONF_DIR/capacity-scheduler.xml\"")),
        &["ours"],
    );
    assert_has(&scheduler(), &["capacityScheduler", "root.a"]);
}

#[test]
fn a_waiting_job_tells_its_submitter_why() {
    let sizes = "-D yarn.app.mapreduce.am.resource.mb=512 -D mapreduce.map.memory.mb=1024";
    let limit = "-D yarn.scheduler.capacity.root.default.max-parallel-apps=2";
    let cluster =
        LocalCluster::up(HEDDLE, &format!("-D yarn.nodemanager.resource.memory-mb=2048 {sizes} {limit}"));
    let start = |name: &str, containers: u32| {
        let job = cluster.shell(&format!("exec yarn jar sleep -m 1 -r 0 -mt 600000 2> {name}")).start();
        let metrics = || cluster.rest("/ws/v1/cluster/metrics");
        wait_for("containers", || {
            (metrics()["clusterMetrics"]["containersAllocated"] == containers).then_some(())
        });
        job
    };
    let _jobs = [start("first", 2), start("second", 3), start("third", 3)];
    let told = |name: &str| {
        let log = || std::fs::read_to_string(cluster.path(name)).ok();
        wait_for("a reason", || log().filter(|log| log.contains("Waiting for the cluster")))
    };
    assert_has(&told("second"), &["to run a task", "1024 MB"]);
    assert_has(&told("third"), &["to start the job", "max-parallel-apps"]);
}
