//! `mapred job`, a running job's REST API, and the history server.

use std::process::Command;

use heddle_harness::{CommandExt, LocalCluster, Running, get_json, wait_for};
use serde_json::{Value, json};

use crate::{HEDDLE, assert_has};

const TASK_COUNTERS: &str = "org.apache.hadoop.mapreduce.TaskCounter";

fn history(cluster: &LocalCluster) -> String {
    cluster.daemon("hs1")["http"].as_str().unwrap().to_owned()
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent()
}

/// Follows redirects, and returns the status and the body.
fn get(url: &str, headers: &[(&str, &str)]) -> (u16, String) {
    let request =
        headers.iter().fold(agent().get(url), |request, (name, value)| request.header(*name, *value));
    let mut response = request.call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

fn get_value(url: &str) -> Value {
    let (status, body) = get(url, &[]);
    assert_eq!(status, 200, "{url}: {body}");
    serde_json::from_str(&body).unwrap()
}

fn job_in(log: &str) -> String {
    let mut words = log.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.find(|word| word.starts_with("job_")).unwrap().to_owned()
}

/// What a command prints when it refuses as Hadoop's does.
fn refused(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(255), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Starts a job whose one map never ends, and returns its id once that runs.
fn endless_job(cluster: &LocalCluster, options: &str) -> (Running, String) {
    let no_backups = "-Dmapreduce.map.speculative=false";
    let submitter = cluster
        .shell(&format!("HADOOP_USER_NAME=ann yarn jar sleep {no_backups} {options} -r 1 -mt 600000"))
        .start();
    let job =
        wait_for("the job", || Some(cluster.run("mapred job -list")).filter(|list| list.contains("RUNNING")));
    let job = job_in(&job);
    await_attempt(cluster, &job, 0);
    (submitter, job)
}

fn await_attempt(cluster: &LocalCluster, job: &str, number: u32) -> String {
    let attempt = format!("{}_m_000000_{number}", job.replace("job", "attempt"));
    let running = || cluster.run(&format!("mapred job -list-attempt-ids {job} MAP running"));
    wait_for("the attempt", || (running().trim() == attempt).then_some(()));
    attempt
}

#[test]
fn a_job_is_in_history_at_once_and_after_a_restart() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let server = history(&cluster);
    let jobs = format!("http://{server}/ws/v1/history/mapreduce/jobs");
    assert_eq!(get_value(&jobs), json!({"jobs": {}}));
    cluster.run("printf 'a b\\na\\n' | hdfs dfs -put - /in");
    let mut ids = Vec::new();
    for user in ["ann", "bob", "ann"] {
        let options = "-Dmapreduce.job.name='<i>' -Dfs.s3a.secret.key=hush -Dcolour=blue";
        let line =
            format!("HADOOP_USER_NAME={user} yarn jar wordcount {options} /in /tmp/{} 2>&1", ids.len());
        ids.push(job_in(&cluster.run(&line)));
        let listed = get_value(&jobs)["jobs"]["job"].as_array().unwrap().clone();
        assert_eq!(Vec::from_iter(listed.iter().map(|job| job["id"].as_str().unwrap())), ids);
    }
    let job = &ids[1];
    for (query, count) in [("user=ann", 2), ("limit=1", 1), ("state=FAILED", 0), ("finishedTimeEnd=5", 0)] {
        assert_eq!(
            get_value(&format!("{jobs}?{query}"))["jobs"]["job"].as_array().map_or(0, Vec::len),
            count
        );
    }
    for (rest, status) in [("?limit=0", 400), ("?state=x", 400), ("/job_1_0001", 404), ("/x", 404)] {
        assert_eq!(get(&format!("{jobs}{rest}"), &[]).0, status, "{rest}");
    }

    cluster.run("heddle down; heddle up");
    let status = cluster.run(&format!("hadoop job -status {job}"));
    assert_has(&status, &["Job state: SUCCEEDED\n", "map() completion: 1.0\n", "\t\tMap input records=2\n"]);
    for counter in
        [&format!("{TASK_COUNTERS} MAP_OUTPUT_RECORDS"), "'Map-Reduce Framework' 'Map output records'"]
    {
        assert_eq!(cluster.run(&format!("mapred job -counter {job} {counter}")), "3\n");
    }
    let report = cluster.run(&format!("mapred job -history all {job}"));
    assert_has(
        &report,
        &[
            "User: bob\n",
            "\nMap\t1\t1\t\t0\t0\t",
            "|Map input records             |2         |0         |2  ",
        ],
    );
    cluster.run(&format!("mapred job -history all {job} -format json -outfile report"));
    let fields: Value = serde_json::from_str(&cluster.run("cat report")).unwrap();
    assert_eq!(
        fields["counters"][TASK_COUNTERS][0],
        json!({"counterName": "MAP_INPUT_RECORDS", "mapValue": 2, "reduceValue": 0, "totalValue": 2})
    );
    let file = format!("/tmp/hadoop-yarn/staging/history/done_intermediate/bob/{job}.history");
    assert_eq!(cluster.run(&format!("mapred job -history all {file}")), report);
    assert_has(&refused(cluster.shell(&format!("mapred job -kill {job}"))), &["as it has already succeeded"]);
    assert_eq!(refused(cluster.shell("mapred job -status job_1_0001")), "Could not find job job_1_0001\n");

    let stored = cluster.shell(&format!("hdfs dfs -cat {file}")).stdout_bytes();
    let saved = cluster.run(&format!("mapred job -config {job} job.xml; cat job.xml"));
    for text in [get(&format!("{jobs}/{job}/conf"), &[]).1, saved, String::from_utf8_lossy(&stored).into()] {
        assert_has(&text, &["colour", "blue", "fs.s3a.secret.key"]);
        assert!(!text.contains("hush"), "{text}");
    }

    let application = cluster.rest(&format!("/ws/v1/cluster/apps/{}", job.replace("job", "application")));
    let tracking_url = application["app"]["trackingUrl"].as_str().unwrap();
    assert_has(&get(tracking_url, &[]).1, &[job, "&lt;i&gt;", "Map input records"]);
    assert_eq!(get_value(&format!("{tracking_url}ws/v1/mapreduce/jobs/{job}"))["job"]["state"], "SUCCEEDED");
}

#[test]
fn a_running_job_and_its_attempts_can_be_watched_and_killed() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let (mut submitter, job) = endless_job(&cluster, "");
    let manager = cluster.daemon("rm1")["http"].as_str().unwrap().to_owned();
    let api = format!("http://{manager}/proxy/{}/ws/v1/mapreduce", job.replace("job", "application"));
    assert_eq!(get_value(&format!("{api}/info"))["info"]["user"], "ann");

    let first = await_attempt(&cluster, &job, 0);
    assert_eq!(cluster.run(&format!("mapred job -kill-task {first}")), format!("Killed task {first}\n"));
    let second = await_attempt(&cluster, &job, 1);
    assert_has(&cluster.run(&format!("mapred job -fail-task {second}")), &["by failing it"]);
    await_attempt(&cluster, &job, 2);
    assert_has(&refused(cluster.shell(&format!("mapred job -kill-task {first}"))), &["Could not kill task"]);

    let fields = get_value(&format!("{api}/jobs"))["jobs"]["job"][0].clone();
    let counts = ["killedMapAttempts", "failedMapAttempts", "runningMapAttempts", "reducesPending"];
    assert_eq!(counts.map(|name| fields[name].clone()), [1; 4]);
    let events = cluster.run(&format!("mapred job -events {job} 0 10"));
    assert_has(&events, &[&format!("KILLED {first}"), &format!("FAILED {second}")]);
    assert_has(
        &cluster.run(&format!("mapred job -status {job}")),
        &["Job state: RUNNING", "Failed map tasks=1"],
    );

    assert_eq!(cluster.run(&format!("mapred job -set-priority {job} DEFAULT")), "Changed job priority.\n");
    assert_has(&cluster.run(&format!("mapred job -logs {job}")), &["_01_000001"]);

    assert_eq!(cluster.run(&format!("mapred job -kill {job}")), format!("Killed job {job}\n"));
    let (code, log) = submitter.finish();
    assert!(code == Some(1) && log.to_lowercase().contains("killed"), "{log}");
    assert_has(&cluster.run("mapred job -list"), &["Total jobs:0"]);
    assert_has(&cluster.run("mapred job -list all"), &[&job, "KILLED"]);
    assert_has(
        &cluster.run(&format!("mapred job -history {job}")),
        &["Status: KILLED", "FAILED task attempts by nodes"],
    );

    let (mut submitter, job) = endless_job(&cluster, "");
    cluster.run(&format!("yarn application -kill {}", job.replace("job", "application")));
    submitter.finish();
    let record = get_json(&history(&cluster), &format!("/ws/v1/history/mapreduce/jobs/{job}")).unwrap();
    assert_eq!(record["job"]["state"], "KILLED");
}

#[test]
fn a_job_is_closed_to_other_users_and_to_pages() {
    let cluster = LocalCluster::up(HEDDLE, "-D yarn.admin.acl=boss");
    let (mut submitter, job) = endless_job(&cluster, "-Dmapreduce.job.acl-view-job=friend");
    let attempt = await_attempt(&cluster, &job, 0);
    let act = |user: &str, words: &str| cluster.shell(&format!("HADOOP_USER_NAME={user} mapred job {words}"));
    for words in [format!("-kill {job}"), format!("-fail-task {attempt}")] {
        assert_has(&refused(act("friend", &words)), &["User friend cannot perform operation MODIFY_JOB"]);
    }
    let application = cluster.run(&format!("yarn application -status {}", job.replace("job", "application")));
    let master = application.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    let task = format!("{}_m_000000", job.replace("job", "task"));
    let state = format!(
        "{}/ws/v1/mapreduce/jobs/{job}/tasks/{task}/attempts/{attempt}/state",
        master.trim_end_matches('/')
    );
    for (user, header, status) in
        [("friend", "Via", 403), ("ann", "Origin", 403), ("ann", "Heddle-Proxied", 403), ("ann", "Via", 200)]
    {
        let request = agent().put(format!("{state}?user.name={user}")).header(header, "http://page.example");
        assert_eq!(request.send(r#"{"state": "KILLED"}"#).unwrap().status(), status, "{user} {header}");
    }
    await_attempt(&cluster, &job, 1);

    let check_views = |jobs: &str| {
        let task = format!("{jobs}/{job}/tasks/{task}");
        for (user, is_open) in [("ann", true), ("boss", true), ("friend", true), ("bob", false)] {
            for url in
                [format!("{jobs}/{job}/conf"), format!("{jobs}/{job}/counters"), format!("{task}/counters")]
            {
                assert_eq!(
                    get(&format!("{url}?user.name={user}"), &[]).0,
                    if is_open { 200 } else { 403 },
                    "{url}"
                );
            }
            let failed = get_value(&format!("{task}/attempts/{attempt}?user.name={user}"));
            assert_eq!(failed["taskAttempt"]["diagnostics"] != "", is_open, "{user}");
        }
        for words in [format!("-status {job}"), format!("-history {job}"), format!("-config {job} stolen")] {
            assert_has(&refused(act("bob", &words)), &["User bob cannot perform operation VIEW_JOB"]);
        }
    };
    let manager = cluster.daemon("rm1")["http"].as_str().unwrap().to_owned();
    let running =
        format!("http://{manager}/proxy/{}/ws/v1/mapreduce/jobs", job.replace("job", "application"));
    check_views(&running);
    // Another application's page has the proxy's origin, and so could make this request.
    let from_page = [("Accept-Language", "en"), ("Heddle-Viewer", "ann")];
    assert_eq!(get(&format!("{running}/{job}/conf?user.name=ann"), &from_page).0, 403);
    assert_eq!(get(&format!("{running}/{job}"), &from_page).0, 200);

    act("boss", &format!("-kill {job}")).stdout_bytes();
    submitter.finish();
    let finished = format!("http://{}/ws/v1/history/mapreduce/jobs", history(&cluster));
    check_views(&finished);
    assert_eq!(get(&finished, &[("Heddle-Proxied", "1")]).0, 403);
}

#[test]
fn old_records_are_deleted() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let job = job_in(&cluster.run("yarn jar sleep -mt 1 -rt 1 2>&1"));
    assert_has(&cluster.run(&format!("mapred job -history {job}")), &["Status: SUCCEEDED"]);
    cluster.run("heddle down; heddle up -D mapreduce.jobhistory.max-age-ms=1 -D mapreduce.jobhistory.cleaner.interval-ms=20");
    let server = history(&cluster);
    let is_empty =
        || (get_json(&server, "/ws/v1/history/mapreduce/jobs")? == json!({"jobs": {}})).then_some(());
    wait_for("the record to go", is_empty);
}
