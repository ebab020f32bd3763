use heddle_common::ids::ContainerId;
use heddle_yarn::protocol::exception;
use heddle_yarn::*;

use crate::harness::*;

#[test]
fn an_application_runs_from_submission_to_its_end() {
    let cluster = Cluster::start(2, &[]);
    let master = cluster.master();
    let size = ClusterSize { nodes: 2, total: Resource::new(2 * NODE_MB, 4) };
    let expected = Registration {
        maximum: Resource::new(NODE_MB, 2),
        queue: "root.default".into(),
        cluster: Some(size),
    };
    assert_eq!(master.registration, expected);
    let report = cluster.client.report(master.id).unwrap();
    assert_eq!(
        (report.state, report.master.unwrap().to_string()),
        (ApplicationState::Running, "master.test:7".into())
    );

    for node in &cluster.nodes {
        let container = master.container_on(&node.rpc_address().host);
        assert_eq!(&container.node.address(), node.rpc_address());
        let started = master.client.nodes().start(&container, cluster.script("true")).unwrap();
        assert_eq!(started.shuffle_port, Some(node.shuffle_port()));
        assert_eq!(master.await_exit(), ContainerStatus::complete(container.id, 0, ""));
    }

    master.start(cluster.script("echo $$ > $DIR/task; exec sleep 600"));
    let task = cluster.line("task");
    master.client.finish(FinalStatus::Succeeded, "all done").unwrap();
    let report = cluster.client.report(master.id).unwrap();
    assert_eq!((report.state, report.final_status), (ApplicationState::Finished, FinalStatus::Succeeded));
    assert_eq!(report.diagnostics, "all done");
    assert_contains(report.tracking_url.as_ref().unwrap(), &format!("/cluster/app/{}", master.id));
    await_death(&task);

    let container = ContainerId::new(report.attempt.unwrap(), 0, 1);
    let pid = cluster.line(&format!("{container}.pid"));
    assert!(is_alive(&pid), "a master is left to exit by itself");
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.parse().unwrap()), nix::sys::signal::SIGTERM)
        .unwrap();
    let files = cluster.path(format!("node1/usercache/{}/appcache/{}", report.user, master.id));
    eventually("the removal of the application's files", || (!files.exists()).then_some(()));
    assert!(cluster.path(format!("userlogs/{}/{container}/stderr", master.id)).exists());
    assert_eq!(cluster.client.report(master.id).unwrap(), report);
    assert!(cluster.client.nodes().unwrap().iter().all(|node| node.used == Resource::default()));
}

#[test]
fn a_master_that_fails_twice_fails_its_application() {
    let cluster = Cluster::start(1, &[]);
    let report =
        cluster.await_end(cluster.submit(cluster.script("echo no luck in $CONTAINER_ID >&2; exit 3")));
    assert_eq!((report.state, report.attempt.unwrap().attempt), (ApplicationState::Failed, 2));
    for part in ["failed 2 times", "exit code 3", "no luck in container_"] {
        assert_contains(&report.diagnostics, part);
    }
}

#[test]
fn a_kill_returns_when_the_processes_are_gone() {
    let cluster = Cluster::start(1, &[]);
    let id = cluster.submit(cluster.script("trap '' TERM; echo $$ > $DIR/master; exec sleep 600"));
    let pid = cluster.line("master");
    cluster.client.kill(id).unwrap();
    assert!(!is_alive(&pid));
    assert_eq!(cluster.client.report(id).unwrap().final_status, FinalStatus::Killed);
}

#[test]
fn a_restart_keeps_the_history_and_stops_nothing() {
    let mut cluster = Cluster::start(1, &[]);
    let ended = cluster.await_end(cluster.submit(cluster.script("exit 1")));
    let master = cluster.master();
    let task = master
        .start(cluster.script("echo $$ > $DIR/task; until [ -e $DIR/go ]; do sleep 0.01; done; exit 7"));
    let pid = cluster.line("task");

    cluster.restart_manager();
    assert_eq!(cluster.client.report(ended.id).unwrap(), ended);
    eventually("the node's return", || {
        cluster.client.nodes().unwrap().pop().filter(|node| node.containers == 2)
    });
    let allocation = eventually("the master's return", || master.client.allocate(&Default::default()).ok());
    assert!(allocation.has_lost_asks && is_alive(&pid));
    let report = cluster.client.report(master.id).unwrap();
    assert_eq!((report.state, report.attempt), (ApplicationState::Running, Some(task.id.attempt)));

    std::fs::write(cluster.path("go"), "").unwrap();
    let exit = master.await_exit();
    assert_eq!((exit.id, exit.exit_status), (task.id, 7));
    assert_eq!(master.start(cluster.script("true")).id.epoch(), 1);
    master.client.finish(FinalStatus::Succeeded, "").unwrap();
}

#[test]
fn a_master_that_was_replaced_is_refused() {
    let cluster = Cluster::start(1, &[]);
    let first = cluster.master();
    cluster.client.fail_attempt(cluster.client.report(first.id).unwrap().attempt.unwrap()).unwrap();
    cluster.master_of(first.id, 2);
    assert!(
        first.client.finish(FinalStatus::Succeeded, "").unwrap_err().is_class(exception::ATTEMPT_NOT_FOUND)
    );
    let states =
        Vec::from_iter(cluster.client.attempts(first.id).unwrap().iter().map(|attempt| attempt.state));
    assert_eq!(states, [AttemptState::Failed, AttemptState::Running]);
}

#[test]
fn only_its_submitter_gets_the_token_of_an_unmanaged_master() {
    let cluster = Cluster::start(1, &[]);
    let id = cluster.client.new_application().unwrap().id;
    cluster.client.submit(ApplicationSubmission::unmanaged(id, "test")).unwrap();
    assert_eq!(cluster.client_as("bob").report(id).unwrap().master_token, None);
    assert_eq!(cluster.client.list(Default::default()).unwrap()[0].master_token, None);

    let master = cluster.unmanaged_master(id, None);
    master.run_to_success(cluster.script("true"));
    master.client.finish(FinalStatus::Succeeded, "").unwrap();
    assert_eq!(cluster.client.report(id).unwrap().state, ApplicationState::Finished);
}

#[test]
fn a_long_poll_brings_each_new_reason_for_waiting() {
    let mut cluster = Cluster::start(0, &[]);
    let id = cluster.submit_puppet(&cluster.client);
    let report = cluster.client.report(id).unwrap();
    assert_contains(&report.diagnostics, "no NodeManager has registered");
    assert_eq!(
        cluster.client.await_report(&ApplicationReport { waiting: None, ..report.clone() }).unwrap(),
        report
    );

    cluster.add_node(&[]).unwrap();
    let master = cluster.master_of(id, 1);
    let report = cluster.client.report(id).unwrap();
    assert_eq!(report.waiting, None);
    let asks = vec![ResourceRequest::new(1, ResourceRequest::ANYWHERE, SMALL, 100)];
    master.client.allocate(&AllocateRequest { asks, ..Default::default() }).unwrap();
    let report = cluster.client.await_report(&report).unwrap();
    assert_eq!(report.state, ApplicationState::Running);
    assert_contains(&report.waiting.unwrap(), "Waiting for a container of 128 MB");
}

#[test]
fn a_node_that_stops_takes_its_containers_with_it() {
    let mut cluster = Cluster::start(2, &[]);
    let master = cluster.master();
    let container = master.container_on("127.0.0.2");
    master
        .client
        .nodes()
        .start(&container, cluster.script("sleep 600 & echo $! > $DIR/child; wait"))
        .unwrap();
    let child = cluster.line("child");
    cluster.stop_node(1);
    await_death(&child);
    assert_eq!(master.await_exit().exit_status, exit_status::ABORTED);
    assert_eq!(cluster.client.nodes().unwrap().len(), 1);
}

#[test]
fn a_silent_master_expires() {
    let cluster = Cluster::start(1, &[("yarn.am.liveness-monitor.expiry-interval-ms", "20")]);
    let report = cluster.await_end(cluster.submit(cluster.script("exec sleep 600")));
    assert_contains(&report.diagnostics, "its master was silent for 20 ms");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let mut cluster = Cluster::start(1, &[]);
    let good = cluster.submission(cluster.script("true"));
    let submit = |submission| cluster.client.submit(submission);
    assert_refused(
        submit(ApplicationSubmission { queue: "nope".into(), ..good.clone() }),
        "unknown queue: nope",
    );
    let huge = ApplicationSubmission { master_resource: Resource::new(NODE_MB + 1, 1), ..good.clone() };
    assert_refused(submit(huge), "can never be granted");
    let garbled = LaunchContext { tokens: b"HDTS".to_vec(), ..good.master.clone() };
    assert_refused(submit(ApplicationSubmission { master: garbled, ..good.clone() }), "tokens are malformed");
    assert!(cluster.client.report(good.id).unwrap_err().is_class(exception::APPLICATION_NOT_FOUND));

    assert_contains(
        &cluster.add_node(&[("yarn.nodemanager.resource.memory-mb", "64")]).unwrap_err(),
        "offers 64 MB",
    );
    let taken = cluster.path("node1").display().to_string();
    assert_contains(
        &cluster.add_node(&[("yarn.nodemanager.local-dirs", &taken)]).unwrap_err(),
        "another daemon",
    );
}

#[test]
fn a_missing_cluster_is_named() {
    let mut cluster = Cluster::start(0, &[]);
    let address = cluster.manager.as_ref().unwrap().rpc_address().clone();
    cluster.stop_manager();
    let expected = format!("no ResourceManager answers at {address}; start a cluster with `heddle up`");
    // A child that another test is starting keeps the port open until it execs.
    let error = eventually("the port to close", || {
        cluster.client.nodes().err().filter(|error| matches!(error, YarnError::Unreachable { .. }))
    });
    assert_eq!(error.to_string(), expected);
}
