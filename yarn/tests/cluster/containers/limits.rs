use std::fs;

use heddle_yarn::*;

use crate::harness::*;

const MOUNT: &str = "yarn.nodemanager.linux-container-executor.cgroups.mount-path";
/// Holds 100 MB, which one container of 128 MB may do once.
const HOG: &str = "{ head -c 100M /dev/zero; sleep 600; } | tail";

/// With the host's usual cgroups, with version 2 where it is mounted beside version 1, and with none.
fn clusters() -> impl Iterator<Item = Cluster> {
    ["/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/nonexistent"].into_iter().map(|mount| {
        println!("cgroups from {mount}");
        Cluster::start(1, &[(MOUNT, mount)])
    })
}

#[test]
fn an_overrun_is_killed_with_its_use_and_limit() {
    for cluster in clusters() {
        let master = cluster.master_of(cluster.submit_puppet(&cluster.client_as("nobody")), 1);
        let hidden = format!("(env -i setsid bash -c '{HOG}' & echo $! > $DIR/hidden)");
        let status = master.run(cluster.script(&format!("{hidden}; {HOG}")));
        assert_eq!(status.exit_status, exit_status::EXCEEDED_MEMORY, "{}", status.diagnostics);
        let usage = status.diagnostics.split_once("Current usage: ").unwrap().1;
        let used_mb: f32 = usage.split_once(" MB of 128 MB physical memory used").unwrap().0.parse().unwrap();
        assert!((128.0..220.0).contains(&used_mb), "{usage}");
        await_death(&cluster.line("hidden"));
        master.run_to_success(cluster.script("true"));
    }
}

#[test]
fn virtual_memory_page_cache_and_shared_pages_are_no_overrun() {
    let script = "sleep 0.6 | dd bs=1G &
                  head -c 200M /dev/zero > big; cat big > /dev/null
                  text=$(head -c 25M /dev/zero | tr '\\0' a)
                  for _ in {1..8}; do (sleep 0.6; true) & done; wait";
    for cluster in clusters() {
        cluster.master().run_to_success(cluster.script(script));
    }
}

#[test]
fn a_strict_limit_drops_page_cache_and_kills_for_the_rest() {
    let cluster = Cluster::start(1, &[("yarn.nodemanager.resource.memory.enforced", "true")]);
    let master = cluster.master();
    master.run_to_success(cluster.script("truncate -s 300M big; cat big > /dev/null"));
    let status = master.run(cluster.script(&format!("{HOG} & {HOG}")));
    assert_eq!(status.exit_status, exit_status::EXCEEDED_MEMORY);
    assert_contains(&status.diagnostics, " MB of 128 MB physical memory used");
}

#[test]
fn a_daemon_dies_with_its_own_container_only() {
    let daemon = |name| format!("(env -i setsid sh -c \"echo \\$\\$ > $DIR/{name}; exec sleep 600\" &)");
    for cluster in clusters() {
        let master = cluster.master_of(cluster.submit_puppet(&cluster.client_as("nobody")), 1);
        let neighbour = master.start(cluster.script(&format!("{}; sleep 600", daemon("kept"))));
        let kept = cluster.line("kept");
        master.run_to_success(
            cluster.script(&format!("{}; until test -s $DIR/left; do :; done", daemon("left"))),
        );
        await_death(&cluster.line("left"));
        assert!(is_alive(&kept));
        master.client.nodes().stop(&neighbour.node, neighbour.id).unwrap();
        await_death(&kept);
    }
}

#[test]
fn a_flood_of_logs_is_stopped_and_cut_back() {
    let cluster = Cluster::start(1, &[("yarn.nodemanager.container-log-monitor.dir-size-limit-bytes", "1m")]);
    let master = cluster.master();
    master.start(cluster.script("until test -e $DIR/over; do sleep 0.01; done; echo alive"));
    let flood = master.start(cluster.script("echo first; seq 3000000; sleep 600"));
    let status = master.await_exit();
    assert_eq!((status.id, status.exit_status), (flood.id, exit_status::EXCEEDED_LOGS));
    assert_contains(&status.diagnostics, " of 1 MB of logs");
    let log =
        fs::read_to_string(cluster.path(format!("userlogs/{}/{}/stdout", master.id, flood.id))).unwrap();
    assert!(
        log.len() < 1 << 20 && log.starts_with("first\n1\n") && log.contains("\n[The NodeManager removed ")
    );

    fs::write(cluster.path("over"), "").unwrap();
    assert_eq!(master.await_exit().exit_status, 0);
}

#[test]
fn folders_nested_beyond_reason_are_removed() {
    let cluster = Cluster::start(1, &[]);
    let nest = "echo $PWD > $DIR/work; mkdir -p $(printf 'd/%.0s' {1..500}); chmod 0 d/d";
    cluster.master().run_to_success(cluster.script(nest));
    eventually("the removal", || (!fs::exists(cluster.line("work")).unwrap()).then_some(()));
}
