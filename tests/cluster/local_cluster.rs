//! `heddle up`, `status`, `env` and `down`, and jobs over HDFS.

use std::net::TcpListener;

use heddle_harness::{CommandExt, LocalCluster, Sandbox, example, made_up_text, sorted_lines, wait_for};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::{HEDDLE, assert_has, word_counts};

fn fields(cluster: &LocalCluster, name: &str) -> Vec<Value> {
    cluster.daemons().iter().map(|daemon| daemon[name].clone()).collect()
}

#[test]
fn a_job_binary_runs_over_hdfs_and_everything_survives_a_restart() {
    let cluster = LocalCluster::up(HEDDLE, "--nodes 3 --racks 2 -D dfs.blocksize=1m");
    let text = made_up_text(3, 3_500_000);
    cluster.write("book", &text);
    cluster.run("hdfs dfs -mkdir -p books; hdfs dfs -put book books");
    let log = cluster
        .run(&format!("yarn jar {} -Dmapreduce.job.name='a <b>' books counts 2>&1", example("word_count")));
    assert_has(&log, &["Launched map tasks=4\n", "Data-local map tasks=4\n"]);

    let application = cluster.rest("/ws/v1/cluster/apps")["apps"]["app"][0].clone();
    let id = application["id"].as_str().unwrap();
    assert_has(&log, &[id]);
    let facts = ["name", "applicationType", "state", "finalStatus"].map(|field| application[field].clone());
    assert_eq!(facts, ["a <b>", "MAPREDUCE", "FINISHED", "SUCCEEDED"]);

    let ports = fields(&cluster, "rpc");
    cluster.run("heddle down");
    assert_eq!(fields(&cluster, "state"), ["down"; 9]);
    wait_for("the daemons to be gone", || cluster.processes().is_empty().then_some(()));
    cluster.run("heddle up");
    assert_eq!(fields(&cluster, "rpc"), ports);

    assert_eq!(cluster.run("hdfs dfs -cat books/book"), text);
    assert_eq!(sorted_lines(&cluster.run("hadoop fs -cat 'counts/*'")), word_counts(&text));
    assert_eq!(cluster.run("hdfs dfs -ls -C"), "books\ncounts\n");
    assert_eq!(cluster.rest(&format!("/ws/v1/cluster/apps/{id}"))["app"]["finalStatus"], "SUCCEEDED");
    assert_has(&cluster.run(&format!("yarn application -status {id}")), &["Final-State : SUCCEEDED"]);
}

#[test]
fn generated_records_sort_and_validate() {
    let cluster = LocalCluster::up(HEDDLE, "--nodes 2");
    cluster.run("yarn jar teragen 20000 /in; hadoop jar terasort -Dmapreduce.job.reduces=3 /in /out");
    let verdict = cluster.run("yarn jar teravalidate /out /verdict; hdfs dfs -cat '/verdict/*'");
    assert!(verdict.starts_with("checksum\t") && verdict.lines().count() == 1, "{verdict}");

    let [input, output] =
        ["in", "out"].map(|dir| cluster.shell(&format!("hdfs dfs -cat '/{dir}/*'")).stdout_bytes());
    let mut records: Vec<&[u8]> = input.chunks(100).collect();
    records.sort_unstable();
    assert!(records.len() == 20_000 && records.concat() == output);

    // Three jobs uploaded their executable once, and left no description behind.
    let staged = || cluster.run("hdfs dfs -ls -C '/tmp/hadoop-yarn/staging/*/.staging'");
    wait_for("the last master's clean-up", || (staged().lines().count() == 1).then_some(()));
    assert_has(&staged(), &["/binary-"]);
}

#[test]
fn up_starts_only_what_is_not_running() {
    let cluster = LocalCluster::up(HEDDLE, "");
    assert_eq!(
        fields(&cluster, "role"),
        ["namenode", "resourcemanager", "datanode", "nodemanager", "historyserver"]
    );
    assert_eq!(fields(&cluster, "state"), ["active", "active", "running", "running", "running"]);
    cluster.run("echo a b a | hdfs dfs -put - /in");

    for (index, id) in ["nn1", "rm1", "dn1", "nm1", "hs1"].into_iter().enumerate() {
        let mut before = fields(&cluster, "pid");
        kill(Pid::from_raw(before[index].as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
        wait_for("the daemon to be seen down", || (cluster.daemon(id)["state"] == "down").then_some(()));
        cluster.run("heddle up");
        before[index] = cluster.daemon(id)["pid"].clone();
        assert_eq!(fields(&cluster, "pid"), before);
        assert_eq!(
            cluster.run(&format!("yarn jar wordcount /in /{id}; hdfs dfs -cat '/{id}/*'")),
            "a\t2\nb\t1\n"
        );
    }
    assert_has(&cluster.shell("heddle up --nodes 2").refusal(), &["run `heddle down` first"]);
}

#[test]
fn a_stopped_cluster_and_a_taken_port_each_get_one_line() {
    let cluster = LocalCluster::up(HEDDLE, "");
    cluster.run("heddle down");
    for command in ["hdfs dfs -ls /", "yarn application -list", "yarn jar wordcount in out"] {
        let stderr = cluster.shell(command).refusal();
        assert!(stderr.contains("`heddle up`") && stderr.lines().count() == 1, "{command}: {stderr}");
    }

    for (id, port) in
        [("nn1", "rpc"), ("rm1", "http"), ("dn1", "rpc"), ("nm1", "rpc"), ("hs1", "rpc"), ("hs1", "http")]
    {
        let address = cluster.daemon(id)[port].as_str().unwrap().to_owned();
        let _taken = TcpListener::bind(&address).unwrap();
        let stderr = cluster.shell("heddle up").refusal();
        assert_has(&stderr, &[&format!("cannot listen on {address}"), "--any-ports"]);
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        assert_eq!(fields(&cluster, "state"), ["down"; 5]);
    }
}

#[test]
fn settings_that_cannot_work_are_refused_and_forgotten() {
    let cluster = LocalCluster::up(HEDDLE, "--nodes 2");
    cluster.run("heddle down; mkdir typo conf; echo 'dfs.blocksise: 1m' > typo/heddle.yaml");
    for (options, message) in [
        ("-D hadoop.security.authentication=kerberos", "asks for Kerberos"),
        ("-D yarn.scheduler.minimum-allocation-mb=some", "minimum-allocation-mb is \"some\""),
        ("--conf typo", "did you mean dfs.blocksize?"),
        ("--nodes 1", "would lose its blocks"),
        ("--racks 3", "needs at least as many --nodes"),
    ] {
        assert_has(&cluster.shell(&format!("heddle up {options}")).refusal(), &[message]);
    }
    cluster.run(
        "echo 'dfs: {replication: 1}' > conf/heddle.yaml; heddle up --conf conf; echo a | hdfs dfs -put - /a",
    );
    assert_has(&cluster.run("hdfs dfs -ls /a"), &["-rw-r--r--   1 "]);
}

#[test]
fn up_does_not_write_over_another_programs_folder() {
    let sandbox = Sandbox::new(HEDDLE);
    assert_has(
        &sandbox.shell("mkdir -p hadoop/etc; heddle up --dir hadoop").refusal(),
        &["choose another --dir"],
    );
    assert_eq!(sandbox.list("hadoop"), ["etc"]);
}
