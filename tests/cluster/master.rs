//! Where and when a job's tasks run.

use heddle_harness::{CommandExt, wait_for};
use serde_json::json;

use crate::assert_has;
use crate::scripted::{NO_BACKUPS, Theatre, counter};

const SMALL_TASKS: &str = "-Dmapreduce.map.memory.mb=128 -Dmapreduce.reduce.memory.mb=128";

#[test]
fn an_idle_cluster_runs_maps_beside_their_input() {
    let theatre = Theatre::new("--nodes 6 --racks 2 -D dfs.replication=2", 60);
    let log = theatre.finish(theatre.start(&format!("{SMALL_TASKS} {NO_BACKUPS}"), &[]));
    let [local, rack, other] =
        ["Data-local", "Rack-local", "Other local"].map(|kind| counter(&log, &format!("{kind} map tasks")));
    assert!(local >= 57 && local + rack + other == 60, "{log}");
}

#[test]
fn a_stalled_attempt_is_overtaken_on_another_node_unless_speculation_is_off() {
    let theatre = Theatre::new("--nodes 3", 20);
    let options = format!("{SMALL_TASKS} -Dmapreduce.job.reduces=2");
    for (held, task) in [("m7_0", "m7"), ("m7_0-end", "m7"), ("r1_0-end", "r1")] {
        let log = theatre.finish(theatre.start(&options, &[held]));
        assert_ne!(theatre.began(&format!("{task}_0")).0, theatre.began(&format!("{task}_1")).0);
        assert!(counter(&log, "Killed map tasks") + counter(&log, "Killed reduce tasks") > 0, "{log}");
        assert_eq!(["Map input records", "Began"].map(|name| counter(&log, name)), [400, 22], "{log}");
    }

    // The loser goes at once, with its child, and not only when the job ends.
    let job = theatre.start(&options, &["m7_0", "r0_0", "r1_0"]);
    let loser = theatre.began("m7_0").1;
    theatre.began("r0_0");
    theatre.began("r1_0");
    let is_gone =
        || !theatre.processes_with("./job").contains(&loser) && theatre.processes_with("600").len() == 2;
    wait_for("the loser to end", || is_gone().then_some(()));
    ["r0_0", "r1_0"].iter().for_each(|name| theatre.release(name));
    theatre.finish(job);

    let job = theatre.start(&format!("{options} {NO_BACKUPS}"), &["m7_0"]);
    theatre.began("m7_0");
    let attempts = wait_for("the attempt to be long overdue", || {
        let attempts =
            theatre.ask_master("/tasks/TASK_m_000007/attempts").1["taskAttempts"]["taskAttempt"].take();
        (attempts[0]["elapsedTime"].as_u64()? > 4000).then_some(attempts)
    });
    assert_eq!((attempts.as_array().unwrap().len(), &attempts[0]["status"]), (1, &json!("this is m7_0")));
    assert_has(&theatre.ask_master("/tasks/TASK_m_000007/counters").1.to_string(), &["Began"]);
    theatre.release("m7_0");
    assert_eq!(counter(&theatre.finish(job), "Launched map tasks"), 20);
}

#[test]
fn only_a_small_job_runs_in_its_master() {
    let theatre = Theatre::new("", 3);
    for (options, is_uber) in [
        ("", true),
        ("-Dmapreduce.job.reduces=0 -Dmapreduce.reduce.memory.mb=1600", true),
        ("-Dmapreduce.job.ubertask.enable=false", false),
        ("-Dmapreduce.job.ubertask.maxmaps=2", false),
        ("-Dmapreduce.job.ubertask.maxbytes=100", false),
        ("-Dmapreduce.job.reduces=2", false),
        ("-Dyarn.app.mapreduce.am.resource.mb=256 -Dmapreduce.map.memory.mb=512", false),
    ] {
        let job = theatre.start(&format!("-Dmapreduce.job.ubertask.enable=true {options}"), &["m2_0"]);
        let process = theatre.began("m2_0").1;
        assert_eq!(theatre.processes_with("--heddle-master") == [process], is_uber, "{options}");
        assert_eq!(theatre.processes_with("--heddle-worker").is_empty(), is_uber, "{options}");
        theatre.release("m2_0");
        assert_has(&theatre.finish(job), &[&format!(" running in uber mode : {is_uber}\n")]);
    }
}

#[test]
fn a_streaming_job_runs_in_its_master_with_its_files() {
    let theatre = Theatre::new("", 2);
    theatre.write("count.sh", "#!/bin/sh\nwc -l\n");
    let options = "-Dmapreduce.job.ubertask.enable=true -files count.sh -mapper cat -reducer 'sh count.sh'";
    let log = theatre.run(&format!("mapred streaming {options} -input /in -output /out 2>&1"));
    assert_has(&log, &[" running in uber mode : true\n", "NUM_UBER_SUBREDUCES=1\n"]);
    assert_eq!(theatre.run("hdfs dfs -cat '/out/part-*'").trim(), "40");
}

#[test]
fn reducers_start_early_when_told_to() {
    let theatre = Theatre::new("", 4);
    let options = format!("{SMALL_TASKS} {NO_BACKUPS} -Dmapreduce.job.reduce.slowstart.completedmaps=0.5");
    let job = theatre.start(&options, &["m3_0"]);
    theatre.began("r0_0");
    theatre.release("m3_0");
    assert_eq!(counter(&theatre.finish(job), "Launched reduce tasks"), 1);
}

#[test]
fn a_broken_node_does_not_fail_the_job() {
    let theatre = Theatre::new("--nodes 2", 12);
    theatre.write("fail-127.0.0.2", "");
    assert_has(&theatre.finish(theatre.start(SMALL_TASKS, &[])), &["127.0.0.2 is broken"]);
}

#[test]
fn priority_and_tags_reach_the_application() {
    let theatre = Theatre::new("-D yarn.cluster.max-application-priority=9", 1);
    theatre.finish(theatre.start("-Dmapred.job.priority=high -Dmapreduce.job.tags=nightly", &[]));
    let app = &theatre.rest("/ws/v1/cluster/apps")["apps"]["app"][0];
    assert_eq!((&app["priority"], &app["applicationTags"]), (&json!(4), &json!("nightly")));
    let refusal = theatre.shell("yarn jar sleep -Dmapreduce.job.priority=urgent -m 1").refusal();
    assert_has(&refusal, &["mapreduce.job.priority is \"urgent\"", "VERY_HIGH"]);
}

#[test]
fn a_task_that_can_never_fit_fails_the_job_at_once() {
    let queues =
        ["queues=default,other", "default.capacity=25", "default.maximum-capacity=25", "other.capacity=75"];
    let queues = queues.map(|setting| format!("-D yarn.scheduler.capacity.root.{setting}")).join(" ");
    let theatre = Theatre::new(&format!("-D yarn.nodemanager.resource.memory-mb=4096 {queues}"), 1);
    let (code, log) = theatre.start("-Dmapreduce.map.memory.mb=1024", &[]).finish();
    assert!(code == Some(1) && !log.contains("exited with status"), "{log}");
    assert_has(&log, &["failed with state FAILED", "1024"]);
}
