use std::fs;
use std::os::unix::fs::PermissionsExt;

use heddle_common::ipc::{self, Identity, RemoteError};
use heddle_common::net::Dialer;
use heddle_common::security::SecretKey;
use heddle_yarn::protocol::{containers, master};
use heddle_yarn::tokens::{ContainerClaim, MasterClaim, NodeClaim};
use heddle_yarn::*;

use crate::harness::*;

#[test]
fn calls_without_a_real_token_are_refused() {
    let cluster = Cluster::start(1, &[]);
    let container = cluster.master().container();
    let (attempt, wrong_key) = (container.id.attempt, SecretKey::generate());
    let connect = |address, identity| {
        ipc::Client::new(address, identity, Dialer::from_config(&cluster.config).unwrap())
    };
    let is_refusal = |error: ipc::CallError| {
        error.is_class(RemoteError::ACCESS_DENIED) || error.is_class(RemoteError::INVALID_TOKEN)
    };

    let scheduler = cluster.manager.as_ref().unwrap().scheduler_address();
    for identity in [Identity::current(), Identity::Token(MasterClaim { attempt }.sign(&wrong_key))] {
        let error =
            connect(scheduler.clone(), identity).call(&master::ALLOCATE, &Default::default()).unwrap_err();
        assert!(is_refusal(error));
    }
    let forged = NodeClaim { attempt, node: container.node.clone(), user: "root".into() }.sign(&wrong_key);
    for identity in [Identity::current(), Identity::Token(forged), Identity::Token(container.token.clone())] {
        let error = connect(container.node.address(), identity)
            .call(&containers::START, &Default::default())
            .unwrap_err();
        assert!(is_refusal(error));
    }
}

#[test]
fn a_container_token_starts_one_container_for_one_application_on_one_node() {
    let cluster = Cluster::start(2, &[]);
    let (master, other) = (cluster.master(), cluster.master());
    let (container, elsewhere) = (master.container(), master.container_on("127.0.0.2"));
    let start = |master: &Master, container: &Container| {
        master.client.nodes().start(container, cluster.script("true"))
    };

    let claim = ContainerClaim {
        user: "someone-else".into(),
        ..ContainerClaim::parse(&container.token.identifier).unwrap()
    };
    let mut altered = container.clone();
    altered.token.identifier = claim.sign(&SecretKey::generate()).identifier;
    assert_refused(start(&master, &altered), "did not sign");
    assert_refused(
        start(&master, &Container { node: container.node.clone(), ..elsewhere }),
        "is for 127.0.0.2",
    );
    other.container();
    assert_refused(start(&other, &container), "does not belong to");
    assert_refused(other.client.nodes().stop(&container.node, container.id), "does not belong to");

    start(&master, &container).unwrap();
    assert_eq!(master.await_exit().exit_status, 0);
    assert_refused(start(&master, &container), "has been started before");
    let unused = master.container();
    cluster.client.kill(master.id).unwrap();
    assert_refused(start(&master, &unused), "its application has ended");
}

#[test]
fn only_the_owner_or_an_administrator_kills() {
    let cluster = Cluster::start(0, &[]);
    let alice = cluster.client_as("alice");
    let [first, second] = [(); 2].map(|()| cluster.submit_puppet(&alice));
    assert_refused(cluster.client_as("bob").kill(first), "bob may not kill");
    assert_eq!(alice.report(first).unwrap().state, ApplicationState::Accepted);
    alice.kill(first).unwrap();
    cluster.client_as(&heddle_common::security::current_user()).kill(second).unwrap();
    let killed = ApplicationFilter { states: vec![ApplicationState::Killed], ..Default::default() };
    assert_eq!(alice.list(killed).unwrap().len(), 2);
}

/// A root NodeManager becomes the submitter. Any other keeps its own rights, for its owner's work.
#[test]
fn a_container_has_its_submitters_rights() {
    let cluster = Cluster::start(1, &[]);
    let master = cluster.master_of(cluster.submit_puppet(&cluster.client_as("nobody")), 1);
    let is_root = nix::unistd::Uid::effective().is_root();
    let expected = if is_root { "nobody".to_owned() } else { heddle_common::security::current_user() };
    let file = cluster.resource("file", "data\n", Visibility::Private);
    let launch = LaunchContext {
        resources: [("file".into(), file)].into(),
        ..cluster.script("echo $(id -un) $(cat file) > $DIR/seen")
    };
    master.run_to_success(launch);
    assert_eq!(cluster.line("seen"), format!("{expected} data"));

    let secret = cluster.resource("secret", "data", Visibility::Private);
    fs::set_permissions(cluster.path("secret"), fs::Permissions::from_mode(if is_root { 0o640 } else { 0 }))
        .unwrap();
    let status =
        master.run(LaunchContext { resources: [("file".into(), secret)].into(), ..cluster.script("true") });
    assert_contains(&status.diagnostics, "Permission denied");
}
