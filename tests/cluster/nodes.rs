//! NodeManagers as users meet them: `yarn logs`, the REST API, and a crash.

use std::fs;
use std::path::PathBuf;

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_common::ipc::Identity;
use heddle_harness::{CommandExt, LocalCluster, get_json, wait_for};
use heddle_yarn::{ApplicationSubmission, LaunchContext, Resource, YarnClient};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::{HEDDLE, assert_has};

/// Submits, as alice, a master that runs `script`, creates `$DIR/ready` and sleeps. Returns its container too.
fn start(cluster: &LocalCluster, script: &str) -> (ApplicationId, String) {
    let config = Config::from_dir(&cluster.conf_dir()).unwrap();
    let client = YarnClient::with_identity(&config, Identity::User("alice".to_owned())).unwrap();
    let script = format!("{script}; echo $CONTAINER_ID > \"$DIR/ready\"; exec sleep 600");
    let master = LaunchContext {
        commands: vec!["exec bash -c".to_owned(), LaunchContext::quote(&script)],
        environment: [("DIR".to_owned(), cluster.path("").display().to_string())].into(),
        ..LaunchContext::default()
    };
    let id = client.new_application().unwrap().id;
    client.submit(ApplicationSubmission::new(id, "test", Resource::new(128, 1), master)).unwrap();
    let container = line(cluster, "ready");
    fs::remove_file(cluster.path("ready")).unwrap();
    (id, container)
}

fn line(cluster: &LocalCluster, name: &str) -> String {
    wait_for(name, || Some(fs::read_to_string(cluster.path(name)).ok()?.strip_suffix('\n')?.to_owned()))
}

fn web_address(cluster: &LocalCluster) -> String {
    cluster.daemon("nm1")["http"].as_str().unwrap().to_owned()
}

fn get(cluster: &LocalCluster, path: &str) -> (u16, String) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let mut response = agent.get(format!("http://{}{path}", web_address(cluster))).call().unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

fn await_aggregation(cluster: &LocalCluster, id: ApplicationId) {
    let listing = || cluster.run(&format!("yarn logs -applicationId {id} -show_container_log_info"));
    wait_for("the aggregation", || listing().contains("AGGREGATED").then_some(()));
}

#[test]
fn logs_are_printed_while_running_and_after_aggregation() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let (id, container) = start(
        &cluster,
        "echo one two; echo oops >&2; echo odd > \"$LOG_DIRS/<b> c?\"; ln -s /etc/passwd \"$LOG_DIRS\"",
    );
    let logs = |options: &str| cluster.run(&format!("yarn logs {options}"));
    let check_choices = || {
        let all = logs(&format!("-applicationId {id}"));
        assert_has(
            &all,
            &[
                &format!("Container: {container} on 127.0.0.1"),
                "LogLength:8\nLogContents:\none two\n",
                "oops",
                "odd",
            ],
        );
        assert!(!all.contains("passwd"));
        let tail = logs(&format!("-containerId {container} -log_files stdout -size -4"));
        assert!(tail.contains("LogContents:\ntwo\n") && !tail.contains("stderr"), "{tail}");
        assert_has(
            &logs(&format!("-applicationId {id} -am -1 -log_files_pattern 'err$' -size 2")),
            &["LogContents:\noo"],
        );
        assert_eq!(
            cluster.run(&format!(
                "rm -rf out; yarn logs -applicationId {id} -out out; cat out/127.0.0.1_*/{container}"
            )),
            all
        );
        assert_eq!(
            get(&cluster, &format!("/node/containerlogs/{container}/alice/stdout?start=-4")),
            (200, "two\n".to_owned())
        );
        assert_has(
            &get(&cluster, &format!("/node/containerlogs/{container}/alice")).1,
            &["/alice/%3Cb%3E%20c%3F\">&lt;b&gt; c?</a>"],
        );

        assert_has(
            &cluster.run(&format!("HADOOP_USER_NAME=alice yarn logs -applicationId {id}")),
            &["one two"],
        );
        let (code, stderr) =
            cluster.shell(&format!("HADOOP_USER_NAME=bob yarn logs -applicationId {id}")).start().finish();
        assert!(
            code == Some(255) && (stderr.contains("not authorized") || stderr.contains("Permission denied")),
            "{stderr}"
        );
        assert_eq!(
            get(&cluster, &format!("/node/containerlogs/{container}/alice/stdout?user.name=bob")).0,
            403
        );
        assert_ne!(
            get(&cluster, &format!("/node/containerlogs/{container}/bob/stdout?user.name=bob")).0,
            200
        );
        all
    };
    assert_has(&check_choices(), &["LogAggregationType: LOCAL\n", "belongs to a running container"]);

    cluster.run(&format!("yarn application -kill {id}"));
    assert_has(&logs(&format!("-applicationId {id}")), &["one two"]);
    await_aggregation(&cluster, id);
    assert_has(
        &check_choices(),
        &["LogAggregationType: AGGREGATED\n", "two\n\nEnd of LogType:stdout\n*****"],
    );
    assert_has(
        &cluster.run(&format!("hdfs dfs -ls /tmp/logs/alice/bucket-logs-tfile/0001/{id}")),
        &["-rw-------", " alice "],
    );
    assert_has(
        &logs(&format!("-applicationId {id} -show_application_log_info")),
        &["Application State: Completed.\nContainer: "],
    );

    for (options, complaint) in [
        (String::new(), "one of them must be specified"),
        ("-applicationId job_1".to_owned(), "is not an id like"),
        ("-applicationId application_1_0001".to_owned(), "Can not find the logs for the application"),
        (format!("-applicationId {id} -log_files syslog"), "Can not find any log file matching"),
        (format!("-applicationId {id} -am 2"), "exceeds the number of AM containers"),
    ] {
        let (code, stderr) = cluster.shell(&format!("yarn logs {options}")).start().finish();
        assert!(code == Some(255) && stderr.contains(complaint), "{options}: {code:?} {stderr}");
    }
}

#[test]
fn following_prints_each_line_once_and_ends_with_the_application() {
    let cluster = LocalCluster::up(HEDDLE, "--nodes 2");
    let later = "until test -e \"$DIR/go\"; do sleep 0.01; done; trap 'echo last; exit' TERM; echo second; sleep 600 & wait";
    let (id, container) = start(&cluster, &format!("echo first; ({later}) & true"));
    let mut follower =
        cluster.shell(&format!("yarn logs -applicationId {id} -log_files stdout -f > seen")).start();
    let await_end = |end: &str| {
        wait_for(end, || fs::read_to_string(cluster.path("seen")).ok().filter(|seen| seen.ends_with(end)))
    };
    await_end("first\n");
    cluster.write("go", "");
    await_end("second\n");
    cluster.run(&format!("yarn application -kill {id}"));
    assert_eq!(follower.finish(), (Some(0), String::new()));
    assert_eq!(await_end(""), format!("==> {container}/stdout <==\nfirst\nsecond\nlast\n"));
}

#[test]
fn the_rest_api_describes_the_node_and_its_containers() {
    let cluster = LocalCluster::up(HEDDLE, "-D yarn.nodemanager.resource.memory-mb=4096");
    let rest = |path: &str| get_json(&web_address(&cluster), &format!("/ws/v1/node{path}")).unwrap();
    assert_eq!((rest("/apps"), rest("/containers")), (json!({"apps": {}}), json!({"containers": {}})));
    let info = &rest("")["nodeInfo"];
    assert_eq!([&info["nodeHealthy"], &info["totalPmemAllocatedContainersMB"]], [&json!(true), &json!(4096)]);

    let (id, container) = start(&cluster, "echo said");
    let app = json!({"id": id.to_string(), "state": "RUNNING", "user": "alice", "containerids": [container]});
    assert_eq!(rest("/apps?user=alice&state=RUNNING"), json!({"apps": {"app": [app]}}));
    assert_eq!(
        (rest(&format!("/apps/{id}")), rest("/apps?user=bob")),
        (json!({"app": app}), json!({"apps": {}}))
    );
    let described = &rest(&format!("/containers/{container}"))["container"];
    assert_eq!(rest("/containers")["containers"]["container"], json!([described]));
    assert_eq!(
        [&described["state"], &described["containerLogFiles"]],
        [&json!("RUNNING"), &json!(["stderr", "stdout"])]
    );
    assert_eq!(
        described["containerLogsLink"],
        format!("http://{}/node/containerlogs/{container}/alice", web_address(&cluster))
    );
    assert_has(
        &rest(&format!("/containers/{container}/logs")).to_string(),
        &[r#""fileName":"stdout","fileSize":"5""#],
    );
    assert_has(
        &get(&cluster, &format!("/ws/v1/node/containerlogs/{container}/stdout")).1,
        &["LogContents:\nsaid\n"],
    );

    for (path, status) in [
        ("/apps?state=asleep".to_owned(), 400),
        ("/apps/application_1_0001".to_owned(), 404),
        ("/containers/nonsense".to_owned(), 400),
        (format!("/containers/{container}/logs/..%2F..%2F.owners%2F{id}"), 404),
        (format!("/containers/{container}/logs?user.name=bob"), 403),
    ] {
        let (found, body) = get(&cluster, &format!("/ws/v1/node{path}"));
        assert!(found == status && body.contains("RemoteException"), "{path}: {found} {body}");
    }
}

/// The folders of a process's cgroups that a NodeManager made.
fn cgroups_of(pid: &str, mount: &str) -> Vec<PathBuf> {
    let memberships = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let ours = memberships.lines().filter(|line| line.contains("/container_"));
    ours.map(|line| format!("{mount}/{}", line.split_once(':').unwrap().1.replacen(':', "", 1)).into())
        .collect()
}

#[test]
fn nothing_is_left_after_a_crash_but_the_logs() {
    for (mount, kills_watchdog) in
        [("/sys/fs/cgroup", false), ("/nonexistent", false), ("/sys/fs/cgroup", true), ("/nonexistent", true)]
    {
        let mount_key = heddle_nodemanager::settings::CGROUP_MOUNT.key;
        let cluster = LocalCluster::up(HEDDLE, &format!("-D {mount_key}={mount}"));
        let script =
            "echo before; echo $PWD > \"$DIR/work\"; (env -i setsid sleep 600 & echo $! > \"$DIR/daemon\")";
        let (id, container) = start(&cluster, script);
        let (daemon, work) = (line(&cluster, "daemon"), line(&cluster, "work"));
        let cgroups = cgroups_of(&daemon, mount);
        assert!(cgroups.iter().all(|dir| dir.exists()), "{cgroups:?}");

        let manager = cluster.daemon("nm1")["pid"].to_string();
        if kills_watchdog {
            let watchdog = cluster.run(&format!("pgrep -P {manager} -f ^heddle-watchdog"));
            kill(Pid::from_raw(watchdog.trim().parse().unwrap()), Signal::SIGKILL).unwrap();
        }
        kill(Pid::from_raw(manager.parse().unwrap()), Signal::SIGKILL).unwrap();
        let is_clean = || {
            !cluster.processes_with("600").iter().any(|pid| pid.to_string() == daemon)
                && !cgroups.iter().any(|dir| dir.parent().unwrap().exists())
        };
        wait_for("the watchdog", || (kills_watchdog || is_clean()).then_some(()));
        wait_for("the crash", || (cluster.daemon("nm1")["state"] == "down").then_some(()));

        cluster.run("heddle up");
        wait_for("the clean-up", || (is_clean() && !fs::exists(&work).unwrap()).then_some(()));
        cluster.run(&format!("yarn application -kill {id}"));
        await_aggregation(&cluster, id);
        assert_has(&cluster.run(&format!("yarn logs -containerId {container}")), &["before"]);
    }
}

#[test]
fn a_small_containers_peak_is_its_own() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let (id, container) = start(&cluster, "sleep 0.2");
    cluster.run(&format!("yarn application -kill {id}"));
    let peak_kib: u64 = wait_for("the container's end in the log", || {
        let log = cluster.run("cat \"$HEDDLE_DIR/logs/nm1.log\"");
        log.lines()
            .find(|line| line.contains(&format!("container finished id={container} ")))?
            .split_once("peak_rss_kib=")?
            .1
            .parse()
            .ok()
    });
    assert!((500..6000).contains(&peak_kib), "a shell is said to have held {peak_kib} KiB");
}

#[test]
fn a_cluster_on_a_full_disk_starts_and_says_why_it_runs_nothing() {
    let cluster = LocalCluster::up(HEDDLE, "");
    let key = heddle_nodemanager::settings::DISK_LEAST_FREE_MB.key;
    let said = cluster.run(&format!("heddle down; heddle up -D {key}=999999999 2>&1"));
    assert_has(&said, &["can run no job: 1/1 local-dirs are bad", "MB free and needs 999999999 MB", key]);
}
