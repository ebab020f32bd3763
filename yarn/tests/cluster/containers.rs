mod archives;
mod health;
mod limits;

use std::fs;

use heddle_yarn::*;

use crate::harness::*;

fn with_file(launch: LaunchContext, link: &str, resource: &LocalResource) -> LaunchContext {
    LaunchContext { resources: [(link.to_owned(), resource.clone())].into(), ..launch }
}

#[test]
fn a_container_finds_what_hadoop_promises() {
    let cluster = Cluster::start(1, &[]);
    let master = cluster.master();
    let mut launch = cluster.script("");
    launch.commands =
        vec!["env 1><LOG_DIR>/env && test -d tmp -a -s $HADOOP_TOKEN_FILE_LOCATION && echo said".into()];
    let container = master.start(launch);
    assert_eq!(master.await_exit().exit_status, 0);

    let user = heddle_common::security::hadoop_user();
    let logs = cluster.path(format!("userlogs/{}/{}", master.id, container.id));
    let files = cluster.path(format!("node1/usercache/{user}/appcache/{}", master.id));
    let environment = fs::read_to_string(logs.join("env")).unwrap();
    for line in [
        format!("CONTAINER_ID={}", container.id),
        format!("NM_PORT={}", container.node.port),
        "NM_HOST=127.0.0.1".to_owned(),
        format!("USER={user}"),
        format!("LOG_DIRS={}", logs.display()),
        format!("LOCAL_DIRS={}", files.display()),
        format!("PWD={}/{}", files.display(), container.id),
    ] {
        assert!(environment.lines().any(|found| found == line), "{line} is not in {environment}");
    }
    assert_contains(&environment, "NM_AUX_SERVICE_mapreduce_shuffle=AA");
    assert!(!environment.contains("CARGO_"), "only listed variables are inherited");
    assert_eq!(fs::read_to_string(logs.join("stdout")).unwrap(), "said\n");
}

#[test]
fn no_process_outlives_its_container() {
    let cluster = Cluster::start(1, &[]);
    let master = cluster.master();
    master.run_to_success(cluster.script("sleep 600 & echo $! > $DIR/orphan"));
    await_death(&cluster.line("orphan"));
    assert_eq!(master.run(cluster.script("kill -KILL $$")).exit_status, 137);

    let released = master.start(cluster.script("echo $$ > $DIR/released; exec sleep 600"));
    let pid = cluster.line("released");
    let allocation =
        master.client.allocate(&AllocateRequest { releases: vec![released.id], ..Default::default() });
    assert_eq!(allocation.unwrap().completed[0].exit_status, exit_status::ABORTED);
    await_death(&pid);
}

#[test]
fn a_stopped_container_may_tidy_up_after_its_shell_has_died() {
    let cluster = Cluster::start(1, &[("yarn.nodemanager.sleep-delay-before-sigkill.ms", "2s")]);
    let master = cluster.master();
    let child = "trap 'while kill -0 $$; do :; done; echo yes > $DIR/tidied; exit' TERM; echo > $DIR/ready; while :; do :; done";
    let container = master.start(cluster.script(&format!("({child}) & wait")));
    cluster.line("ready");
    master.client.nodes().stop(&container.node, container.id).unwrap();
    assert_eq!(master.await_exit().exit_status, exit_status::KILLED_BY_MASTER);
    assert_eq!(cluster.line("tidied"), "yes");
}

#[test]
fn a_file_is_fetched_once_for_those_who_share_it() {
    let cluster = Cluster::start(1, &[]);
    let (first, second, stranger) =
        (cluster.master(), cluster.master(), cluster.submit_puppet(&cluster.client_as("no-such-user")));
    let stranger = cluster.master_of(stranger, 1);
    for (visibility, expected) in [
        (Visibility::Application, [true, false, false]),
        (Visibility::Private, [true, true, false]),
        (Visibility::Public, [true, true, true]),
    ] {
        let resource = cluster.resource("tool", "#!/bin/sh\nexit 0\n", visibility);
        let launch = with_file(cluster.script("bin/tool"), "bin/tool", &resource);
        first.run_to_success(launch.clone());
        fs::remove_file(cluster.path("tool")).unwrap();
        let found = [&first, &second, &stranger].map(|master| master.run(launch.clone()).exit_status == 0);
        assert_eq!(found, expected, "{visibility}");
    }
}

#[test]
fn a_full_cache_drops_only_files_that_are_not_in_use() {
    let cluster = Cluster::start(1, &[("yarn.nodemanager.localizer.cache.target-size-mb", "0")]);
    let master = cluster.master();
    let [busy, idle, new] = ["busy", "idle", "new"].map(|name| {
        let script = format!("readlink file > $DIR/{name}.copy; test {name} != busy || exec sleep 600");
        with_file(cluster.script(&script), "file", &cluster.resource(name, "data", Visibility::Private))
    });
    master.start(busy);
    let busy_copy = cluster.line("busy.copy");
    master.run_to_success(idle);
    master.run_to_success(new);
    eventually("the eviction", || (!fs::exists(cluster.line("idle.copy")).unwrap()).then_some(()));
    assert!(fs::exists(busy_copy).unwrap());
}

#[test]
fn a_file_that_cannot_be_fetched_fails_its_container() {
    let cluster = Cluster::start(1, &[]);
    let master = cluster.master();
    let good = cluster.resource("file", "data", Visibility::Private);
    let secret = cluster.resource("secret", "data", Visibility::Public);
    fs::set_permissions(cluster.path("secret"), std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    for (resource, complaint) in [
        (
            LocalResource { modified_ms: good.modified_ms - 1, ..good.clone() },
            "changed on the source file system",
        ),
        (LocalResource { url: format!("{}.missing", good.url), ..good.clone() }, "file.missing"),
        (secret, "is not open to everyone"),
    ] {
        let status = master.run(with_file(cluster.script("true"), "file", &resource));
        assert_eq!(status.exit_status, exit_status::INVALID);
        assert_contains(&status.diagnostics, complaint);
    }
    let escaping = with_file(cluster.script("true"), "../file", &good);
    assert_refused(master.client.nodes().start(&master.container(), escaping), "must be a relative path");
    let mut nested = with_file(cluster.script("true"), "./file", &good);
    nested.resources.insert("file/inner".to_owned(), good);
    assert_refused(master.client.nodes().start(&master.container(), nested), "inside another resource");
}
