use std::fs;

use heddle_yarn::*;

use crate::harness::*;

fn await_report(cluster: &Cluster, state: NodeState, part: &str) {
    let is_told = |node: &NodeReport| node.health_report.contains(part);
    eventually(part, || cluster.client.nodes_in(&[state]).unwrap().into_iter().find(is_told));
}

#[test]
fn a_script_takes_its_node_out_and_brings_it_back() {
    let mut cluster = Cluster::start(0, &[]);
    let script = cluster.path("check");
    let replace = |text: &str| {
        fs::write(cluster.path("draft"), text).and_then(|()| fs::rename(cluster.path("draft"), &script))
    };
    replace("echo fine; echo ERROR the $1 is loose").unwrap();
    let arguments = format!("{},cable", script.display());
    let settings = [
        ("script.path", "/bin/sh"),
        ("script.opts", &arguments),
        ("interval-ms", "20"),
        ("timeout-ms", "2s"),
    ]
    .map(|(key, value)| (format!("yarn.nodemanager.health-checker.{key}"), value));
    cluster.add_node(&Vec::from_iter(settings.iter().map(|(key, value)| (key.as_str(), *value)))).unwrap();
    await_report(&cluster, NodeState::Unhealthy, "ERROR the cable is loose");

    fs::write(&script, "echo no ERROR; exit 1").unwrap();
    await_report(&cluster, NodeState::Running, "");
    fs::write(
        &script,
        format!("echo $$ > {0}/p; mv -n {0}/p {0}/hung; sleep 600", cluster.path("").display()),
    )
    .unwrap();
    await_report(&cluster, NodeState::Unhealthy, "timed out");
    await_death(&cluster.line("hung"));
}

#[test]
fn a_full_disk_is_reported_with_the_numbers_and_the_setting() {
    let key = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb";
    let cluster = Cluster::start(1, &[(key, "999999999")]);
    await_report(
        &cluster,
        NodeState::Unhealthy,
        &format!("MB free and needs 999999999 MB (free some space, or lower {key})"),
    );
}

#[test]
fn containers_avoid_a_failed_folder() {
    let mut cluster = Cluster::start(0, &[("yarn.nodemanager.disk-health-checker.interval-ms", "20")]);
    let dirs = format!("{},{}", cluster.path("failing").display(), cluster.path("sound").display());
    cluster.add_node(&[("yarn.nodemanager.local-dirs", &dirs)]).unwrap();
    let earlier = cluster.master();
    fs::rename(cluster.path("failing"), cluster.path("gone")).unwrap();
    await_report(&cluster, NodeState::Running, "1/2 local-dirs are bad");
    for master in [&earlier, &earlier, &cluster.master()] {
        master.run_to_success(cluster.script("[[ $PWD == $DIR*sound/* ]]"));
    }
}
