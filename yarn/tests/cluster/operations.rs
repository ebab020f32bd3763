use std::fs;

use heddle_common::ipc::Identity;
use heddle_yarn::*;

use crate::harness::*;

#[test]
fn the_fair_scheduler_follows_its_file_unless_it_is_broken() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("fair.xml");
    let write = |weight: &str| {
        fs::write(
            &file,
            format!("<allocations><queue name='etl'><weight>{weight}</weight></queue></allocations>"),
        )
        .unwrap();
    };
    write("2");
    let settings = [
        ("yarn.resourcemanager.scheduler.class", "fair"),
        ("yarn.scheduler.fair.allocation.file", file.to_str().unwrap()),
    ];
    let cluster = Cluster::start(0, &settings);
    let weight = || cluster.client.queue("etl").unwrap().unwrap().weight;
    assert_eq!(weight(), 2.0);

    write("3");
    eventually("the new weight", || (weight() == 3.0).then_some(()));
    write("heavy");
    assert_refused(AdminClient::new(&cluster.config).unwrap().refresh_queues(), "fair.xml");
    assert_eq!(weight(), 3.0);
}

#[test]
fn only_administrators_administer() {
    let cluster = Cluster::start(1, &[("yarn.admin.acl", "ops")]);
    let admin =
        |user: &str| AdminClient::with_identity(&cluster.config, Identity::User(user.to_owned())).unwrap();
    let node = cluster.client.nodes().unwrap().remove(0).id;
    let resize = NodeResize { node, capability: Resource::new(512, 1), overcommit_timeout_s: None };
    assert_refused(admin("bob").refresh_queues(), "bob is not an administrator");
    assert_refused(admin("bob").refresh_nodes(Decommission::Normal), "bob is not an administrator");
    assert_refused(admin("bob").resize_node(resize.clone()), "bob is not an administrator");
    admin("ops").resize_node(resize).unwrap();
    assert_eq!(cluster.client.new_application().unwrap().maximum, Resource::new(512, 1));
}

#[test]
fn a_draining_node_finishes_its_work_and_may_not_return() {
    let excluded = tempfile::NamedTempFile::new().unwrap();
    let mut cluster =
        Cluster::start(2, &[("yarn.resourcemanager.nodes.exclude-path", excluded.path().to_str().unwrap())]);
    let (admin, master) = (AdminClient::new(&cluster.config).unwrap(), cluster.master());
    let container = master.container_on("127.0.0.2");
    master.client.nodes().start(&container, cluster.script("echo $$ > $DIR/task; exec sleep 600")).unwrap();
    let task = cluster.line("task");

    fs::write(&excluded, "127.0.0.2\r\n127.0.0.3 # not bought yet\r\n").unwrap();
    admin.refresh_nodes(Decommission::Graceful { timeout_s: None }).unwrap();
    assert_eq!(admin.decommissioning_nodes().unwrap(), std::slice::from_ref(&container.node));
    let told = master.client.allocate(&Default::default()).unwrap().updated_nodes;
    assert_eq!((told[0].state, is_alive(&task)), (NodeState::Decommissioning, true));
    let asks = vec![ResourceRequest::new(1, ResourceRequest::ANYWHERE, SMALL, 100)];
    let granted = master.client.allocate(&AllocateRequest { asks, ..Default::default() }).unwrap().granted;
    assert!(!granted.is_empty() && granted.iter().all(|container| container.node.host == "127.0.0.1"));

    cluster.client.kill(master.id).unwrap();
    eventually("the decommission", || cluster.client.nodes_in(&[NodeState::Decommissioned]).unwrap().pop());
    assert_contains(&cluster.await_node_failure(1), "has been decommissioned");
    assert_contains(&cluster.add_node(&[]).unwrap_err(), "is not allowed in this cluster");
}

#[test]
fn a_borrower_is_warned_and_then_loses_a_running_container() {
    let preemption = [
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval", "10"),
        ("yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill", "1500"),
        ("yarn.scheduler.capacity.root.a.user-limit-factor", "2"),
    ];
    let cluster = Cluster::start(1, &[TWO_QUEUES, preemption].concat());
    let unmanaged = |queue: &str| {
        let id = cluster.client.new_application().unwrap().id;
        let submission =
            ApplicationSubmission { queue: queue.to_owned(), ..ApplicationSubmission::unmanaged(id, "test") };
        cluster.client.submit(submission).unwrap();
        cluster.unmanaged_master(id, None)
    };
    let (borrower, owner) = (unmanaged("a"), unmanaged("b"));
    for _ in 0..NODE_MB / SMALL.memory_mb {
        borrower.start(cluster.script("echo $$ > $DIR/$CONTAINER_ID; exec sleep 600"));
    }
    let asks = vec![ResourceRequest::new(1, ResourceRequest::ANYWHERE, SMALL, 1)];
    assert_eq!(owner.client.allocate(&AllocateRequest { asks, ..Default::default() }).unwrap().granted, []);

    let warned = eventually("a warning", || {
        borrower.client.await_news().unwrap();
        borrower.client.allocate(&Default::default()).unwrap().warned.pop()
    });
    let pid = cluster.line(&warned.to_string());
    let exit = borrower.await_exit();
    assert_eq!((exit.id, exit.exit_status), (warned, exit_status::PREEMPTED));
    await_death(&pid);
    assert_eq!(owner.client.allocate(&Default::default()).unwrap().granted.len(), 1);
}
