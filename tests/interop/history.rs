//! `mapred job` against stock's `JobClient`, and the job REST APIs against stock's master and history server.

use std::path::Path;
use std::process::{Command, Output};

use heddle_common::Config;
use heddle_harness::stock::StockCluster;
use heddle_harness::{CommandExt, LocalCluster, get_json, wait_for};
use serde_json::Value;

use crate::rest::{Shape, differences, shape_at};
use crate::{HEDDLE, QUICK_JVM, stock_client};

const JOB_CLIENT: &str = "org.apache.hadoop.mapred.JobClient";
/// The map ends and the reducer does not.
const SLEEP: [&str; 8] = ["-m", "1", "-r", "1", "-mt", "1", "-rt", "600000"];

const PATHS: [&str; 14] = [
    "/jobs",
    "/jobs/job_ID",
    "/jobs/job_ID/jobattempts",
    "/jobs/job_ID/conf",
    "/jobs/job_ID/tasks",
    "/jobs/job_ID/tasks?type=x",
    "/jobs/job_ID/tasks/task_ID_m_000000",
    "/jobs/job_ID/tasks/task_ID_m_000000/counters",
    "/jobs/job_ID/tasks/task_ID_m_000000/attempts",
    "/jobs/job_ID/tasks/task_ID_m_000000/attempts/attempt_ID_m_000000_0/counters",
    "/jobs/job_ID/tasks/task_ID_r_000000/attempts/attempt_ID_r_000000_0",
    "/jobs/job_ID/tasks/task_ID_r_000009",
    "/jobs/job_1_0001",
    "/jobs/x",
];

/// Our `mapred job`, on the cluster that `conf_dir` describes.
fn mapred_job(conf_dir: &Path, line: &str) -> Command {
    let mut command = Command::new(HEDDLE);
    command.args(["mapred", "job"]).args(line.split(' '));
    command.env("HADOOP_CONF_DIR", conf_dir).env_remove("HADOOP_USER_NAME");
    command
}

fn setting(conf_dir: &Path, key: &str) -> String {
    Config::from_dir(conf_dir).unwrap().lookup(key).unwrap().unwrap()
}

/// The numbers in the id of the running job, once its reducer runs.
fn await_reducer(conf_dir: &Path) -> String {
    wait_for("the reducer", || {
        let list = mapred_job(conf_dir, "-list").stdout_text();
        let id = list.split_whitespace().find_map(|word| word.strip_prefix("job_"))?;
        let attempts =
            mapred_job(conf_dir, &format!("-list-attempt-ids job_{id} REDUCE running")).stdout_text();
        (!attempts.is_empty()).then(|| id.to_owned())
    })
}

#[track_caller]
fn assert_same(mut ours: Command, mut stock: Command) -> String {
    let seen = |output: Output| (String::from_utf8(output.stdout).unwrap(), output.status.code());
    let (ours, stock) = (seen(ours.output().unwrap()), stock.output().unwrap());
    let complaints = String::from_utf8_lossy(&stock.stderr).into_owned();
    assert_eq!(ours, seen(stock), "{complaints}");
    ours.0
}

#[test]
fn stocks_job_client_prints_what_mapred_job_does() {
    let cluster = LocalCluster::up(HEDDLE, "-D yarn.app.mapreduce.client.job.max-retries=0");
    let conf_dir = cluster.conf_dir();
    let stock = |line: &str| stock_client(&cluster, JOB_CLIENT, line);
    let compare = |line: &str, part: &str| {
        let output = assert_same(mapred_job(&conf_dir, line), stock(line));
        assert!(output.contains(part), "{line}: {output}");
    };
    let latest = || {
        let id = cluster.rest("/ws/v1/cluster/apps")["apps"]["app"][0]["id"].clone();
        id.as_str().unwrap().replace("application", "job")
    };

    cluster.run("echo a b a | hdfs dfs -put - /in; yarn jar wordcount /in /out");
    let job = latest();
    compare(&format!("-status {job}"), "Map output records=3");
    compare(&format!("-counter {job} org.apache.hadoop.mapreduce.TaskCounter REDUCE_OUTPUT_RECORDS"), "2");
    compare(&format!("-list-attempt-ids {job} MAP completed"), "_m_000000_0");
    compare(&format!("-kill {job}"), "already succeeded");
    compare("-status job_1_0001", "Could not find job");

    cluster
        .shell("mapred streaming -D mapreduce.job.maps=1 -input /in -output /never -mapper false")
        .refusal();
    compare(&format!("-status {}", latest()), "failed 4 times");
    compare(&format!("-events {} 1 10", latest()), "TIPFAILED");

    let no_backups = "-Dmapreduce.reduce.speculative=false";
    let mut submitter = cluster.tool("yarn").args(["jar", "sleep", no_backups]).args(SLEEP).start();
    let id = await_reducer(&conf_dir);
    compare("-list all", "Total jobs:3");
    compare(&format!("-status job_{id}"), "Job state: RUNNING");
    let attempt = format!("attempt_{id}_r_000000_0");
    assert_eq!(stock(&format!("-kill-task {attempt}")).stdout_text(), format!("Killed task {attempt}\n"));
    compare(&format!("-events job_{id} 0 10"), &format!("KILLED {attempt}"));
    assert_eq!(stock(&format!("-kill job_{id}")).stdout_text(), format!("Killed job job_{id}\n"));
    assert_eq!(submitter.finish().0, Some(1));
    compare(&format!("-status job_{id}"), "Job state: KILLED");
}

#[test]
fn masters_and_history_answer_with_stocks_fields_and_types() {
    let (heddle, stock) = (LocalCluster::up(HEDDLE, ""), StockCluster::start(&[]));
    let _jobs = [
        heddle.tool("yarn").args(["jar", "sleep"]).args(SLEEP).start(),
        stock.java(&QUICK_JVM, "org.apache.hadoop.mapreduce.SleepJob").args(SLEEP).start(),
    ];
    let (_, our_master, our_history) = shapes(&heddle.conf_dir(), "yarn.web-proxy.address");
    let (id, master, history) = shapes(stock.conf_dir(), "yarn.resourcemanager.webapp.address");
    let mut faults = differences(&our_master, &master, "history.md");
    faults.extend(differences(&loosened(our_history), &loosened(history), "history.md"));
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let line = format!("-events job_{id} 0 10");
    let mut job_client = stock.java(&QUICK_JVM, JOB_CLIENT);
    job_client.args(line.split(' '));
    assert!(assert_same(mapred_job(stock.conf_dir(), &line), job_client).contains("SUCCEEDED"));
}

/// Kills the running job with our client. Returns its id, and the shapes of its master and of its history.
fn shapes(conf_dir: &Path, proxy_key: &str) -> (String, Shape, Shape) {
    let id = await_reducer(conf_dir);
    let names = [("ID", id.clone())];
    let proxy = setting(conf_dir, proxy_key);
    let paths = [&PATHS[..], &["/info", "/jobs/job_ID/counters"]].concat();
    let master = shape_at(&paths, &names, |path| {
        get_json(&proxy, &format!("/proxy/application_{id}/ws/v1/mapreduce{path}"))
    });

    mapred_job(conf_dir, &format!("-kill job_{id}")).stdout_bytes();
    let server = setting(conf_dir, "mapreduce.jobhistory.webapp.address");
    let get = |path: &str| {
        let path = if path == "/info" { path.to_owned() } else { format!("/mapreduce{path}") };
        get_json(&server, &format!("/ws/v1/history{path}"))
    };
    wait_for("the job's history", || get(&format!("/jobs/job_{id}")).filter(|it| it["job"] != Value::Null));
    (id, master, shape_at(&[&PATHS[..], &["/info"]].concat(), &names, get))
}

/// Stock 3.5.0's history server, unlike its masters and its manual, writes a list of one item as that item,
/// a whole fraction as an integer, and a setting's text as whatever it looks like.
fn loosened(shape: Shape) -> Shape {
    let loosen = |(path, kind): (String, &'static str)| {
        let path = path.replace("[]", "");
        let is_setting = path.ends_with("property.value");
        (
            path,
            if is_setting {
                "string"
            } else if kind == "fraction" {
                "integer"
            } else {
                kind
            },
        )
    };
    shape.into_iter().filter(|(_, kind)| *kind != "array").map(loosen).collect()
}
