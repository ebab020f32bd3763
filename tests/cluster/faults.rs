//! What becomes of a running job when something is done to it.

use heddle_harness::{CommandExt, LocalCluster, Running, example, wait_for};
use nix::sys::signal::{Signal, kill};

use crate::scripted::{NO_BACKUPS, Theatre, counter};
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

/// Waits until the checkpoints hold an attempt, which they do by its status among other things.
fn await_saved(theatre: &Theatre, name: &str) {
    let mut journal = theatre.shell("hdfs dfs -cat '/.heddle-*/1/journal/[0-9]*' || true");
    let status = format!("this is {name}");
    wait_for("a checkpoint", || {
        String::from_utf8_lossy(&journal.stdout_bytes()).contains(&status).then_some(())
    });
}

#[test]
fn a_restarted_master_keeps_finished_tasks() {
    let theatre = Theatre::new("", 4);
    for (reduces, last, again) in [
        (2, "m3_0", &["m3_1000", "r0_1000", "r1_1000"][..]),
        (4, "r3_0-end", &["r3_1000"]),
        (0, "m3_0-end", &["m3_1000"]),
    ] {
        let job = theatre.start(&format!("{NO_BACKUPS} -Dmapreduce.job.reduces={reduces}"), &[last]);
        theatre.began(&last[..4]);
        (0..3).for_each(|index| await_saved(&theatre, &format!("{}{index}_0", &last[..1])));
        assert!(theatre.kill_all("--heddle-master"));

        let log = theatre.finish(job);
        assert_eq!(
            Vec::from_iter(theatre.list("began").iter().filter(|name| name.ends_with("_1000"))),
            again
        );
        assert_eq!(counter(&log, "Map input records"), 80, "{log}");
        if reduces > 0 {
            assert_eq!(theatre.run("hdfs dfs -cat '/out/notes/*'"), "end\n".repeat(reduces));
        }
    }
}

#[test]
fn a_job_survives_the_death_of_a_node() {
    // The ResourceManager finds out only after ten minutes, so the master must by itself.
    let theatre = Theatre::new("--nodes 3", 12);
    let options = format!("{NO_BACKUPS} -Dmapreduce.job.reduces=3");
    for held in [["m9_0", "m10_0", "m11_0"], ["r0_0", "r1_0", "r2_0"], ["r0_0-end", "r1_0-end", "r2_0-end"]] {
        let job = theatre.start(&options, &held);
        let hosts = held.map(|name| theatre.began(name.trim_end_matches("-end")).0);
        let master = theatre.ask_master("").0;
        theatre.kill_node(hosts.iter().find(|host| **host != master).unwrap());
        held.iter().for_each(|name| theatre.release(name));
        theatre.finish(job);
        theatre.run("heddle up");
    }
}

#[test]
fn a_job_survives_the_death_of_its_masters_node() {
    let theatre = Theatre::new("--nodes 3", 6);
    let job = theatre.start(NO_BACKUPS, &["r0_0"]);
    theatre.began("r0_0");
    theatre.kill_node(&theatre.ask_master("").0);
    theatre.finish(job);
}

#[test]
fn spoilt_map_output_is_made_again_even_with_room_for_one_task() {
    let one_task = "-D yarn.nodemanager.resource.memory-mb=512 -D mapreduce.map.memory.mb=256 \
                    -D mapreduce.reduce.memory.mb=256";
    let theatre = Theatre::new(one_task, 3);
    let flip: fn(&str) = |file| {
        let mut bytes = std::fs::read(file).unwrap();
        bytes[40] ^= 1;
        std::fs::write(file, bytes).unwrap();
    };
    let remove: fn(&str) = |file| std::fs::remove_file(file).unwrap();
    for (spoil, options) in [
        (flip, ""),
        (remove, ""),
        (flip, "-Dmapreduce.map.output.compress=true -Dmapreduce.job.reduce.slowstart.completedmaps=0"),
        (flip, "-Dmapreduce.job.ubertask.enable=true"),
    ] {
        let job = theatre.start(options, &["r0_0"]);
        theatre.began("r0_0");
        let id = theatre.ask_master("").1["job"]["id"].as_str().unwrap().replace("job", "attempt");
        spoil(theatre.run(&format!("find ~ -path '*/{id}_m_000001_0/file.out'")).trim_end());
        theatre.release("r0_0");
        let log = theatre.finish(job);
        assert_has(
            &log,
            &["_m_000001_0, Status : FAILED", "could not fetch its output", "Killed reduce tasks=1\n"],
        );
        assert_eq!(
            ["Launched map tasks", "Map input records"].map(|name| counter(&log, name)),
            [4, 60],
            "{log}"
        );
    }
}
