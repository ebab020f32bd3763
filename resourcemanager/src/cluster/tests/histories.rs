//! Random histories, with the books checked after every event.

use std::collections::BTreeSet;

use heddle_yarn::{AllocateRequest, ApplicationFilter, ContainerStatus, FinalStatus, ResourceRequest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HOSTS: [&str; 3] = ["a", "b", "c"];

fn config() -> Config {
    let mut config = Config::new();
    config.set("yarn.resourcemanager.max-completed-applications", 2);
    for (key, value) in
        [("queues", "x,y"), ("x.capacity", "25"), ("x.maximum-capacity", "50"), ("y.capacity", "75")]
    {
        config.set(format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    config
}

/// Refusals are part of the history: most of its calls come too early or too late.
fn apply(
    simulation: &mut Simulation,
    masters: &[Grant],
    (kind, pick, amount): (u8, usize, u32),
) -> Result<(), Refusal> {
    let host = HOSTS[pick % HOSTS.len()];
    let recent = masters.iter().rev().nth(pick % masters.len().clamp(1, 3));
    match (kind, recent.map(|master| master.id.attempt)) {
        (0..=1, _) => simulation.join(host, ["/r", "/s"][pick % 2], 256 * u64::from(amount + 1))?,
        (2..=4, _) => simulation.submit("user", ["x", "y"][pick % 2], 100 * u64::from(amount))?,
        (5..=9, _) => simulation.sync(),
        (10..=11, _) => simulation.wait([50, 100, 400_000][pick % 3]),
        (12, _) if amount == 0 => simulation.restart(),
        (12, _) => simulation.cluster.remove_node(&node(host), "shut down"),
        (13..=15, Some(attempt)) => {
            let id = ContainerId::new(attempt, simulation.epoch.into(), (amount + 1).into());
            let status =
                [ContainerStatus::running(id), ContainerStatus::complete(id, 1, "")][pick % 2].clone();
            simulation.heartbeat(host, vec![status]);
        }
        (16, Some(attempt)) => simulation.cluster.kill(attempt.application, "user", false, "")?,
        (17, Some(attempt)) => simulation.cluster.finish(attempt, FinalStatus::Succeeded, "", None)?,
        (18, Some(_)) => simulation.cluster.launch_failed(recent.unwrap(), amount == 0, "no"),
        (_, Some(attempt)) => {
            let _ = simulation.cluster.register_master(attempt, None, None);
            let size = Resource::new(128 << (pick % 2), 1);
            let asks = [host, "/r", "*"].map(|place| ResourceRequest::new(1, place, size, amount)).into();
            let releases = vec![ContainerId::new(attempt, simulation.epoch.into(), pick as i64)];
            simulation.allocate(attempt, AllocateRequest { asks, releases, ..AllocateRequest::default() })?;
        }
        (_, None) => {}
    }
    Ok(())
}

fn check_books(simulation: &Simulation, outcomes: &mut BTreeMap<ApplicationId, ApplicationReport>) {
    let reports = simulation.cluster.list(&ApplicationFilter::default());
    let attempts =
        simulation.cluster.applications.values().filter_map(|application| application.attempt.as_ref());
    let grants = Vec::from_iter(attempts.flat_map(|attempt| attempt.containers.values()));
    for node in simulation.cluster.node_reports() {
        let granted_mb: u64 = grants
            .iter()
            .filter(|grant| grant.node == node.id)
            .map(|grant| grant.shape.resource.memory_mb)
            .sum();
        assert_eq!(node.used.memory_mb, granted_mb);
        assert!(granted_mb <= node.capability.memory_mb, "{} is overcommitted", node.id);
    }
    for report in reports.into_iter().filter(|report| report.state.is_final()) {
        assert_eq!(
            *outcomes.entry(report.id).or_insert_with(|| report.clone()),
            report,
            "an outcome changed"
        );
    }
    for (id, record) in &simulation.stored {
        // Only an application that has ended may be forgotten.
        assert!(
            simulation.cluster.state(*id).is_ok() || !matches!(record, Record::Accepted(_)),
            "{id} was lost"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_history_breaks_the_books(events in prop::collection::vec((0..25u8, 0..12usize, 0..4u32), 0..150)) {
        let mut simulation = Simulation::new(config());
        let (mut masters, mut outcomes) = (Vec::new(), BTreeMap::new());
        for event in events {
            let _ = apply(&mut simulation, &masters, event);
            simulation.collect_effects();
            masters.append(&mut simulation.launched);
            check_books(&simulation, &mut outcomes);
        }
        let attempts = BTreeSet::from_iter(masters.iter().map(|master| master.id.attempt));
        prop_assert_eq!(attempts.len(), masters.len(), "an attempt was launched twice");

        // Once everything is killed or has expired, nothing is left behind.
        for id in Vec::from_iter(simulation.cluster.applications.keys().copied()) {
            let _ = simulation.cluster.kill(id, "user", false, "");
        }
        simulation.collect_effects();
        simulation.sync();
        simulation.wait(1_000_000);
        prop_assert!(simulation.cluster.applications.keys().all(|&id| simulation.cluster.is_gone(id)));
        prop_assert_eq!(simulation.cluster.next_deadline_ms(), None);
        prop_assert_eq!(simulation.cluster.scheduler.size(), Default::default());
    }
}

#[test]
fn ten_thousand_nodes_fill_with_local_containers() {
    let mut simulation = Simulation::new(Config::new());
    let hosts = Vec::from_iter((0..10_000).map(|number| format!("host{number}")));
    for (number, host) in hosts.iter().enumerate() {
        simulation.join(host, &format!("/rack{}", number / 40), 384).unwrap();
    }
    simulation.submit("user", "default", 128).unwrap();
    simulation.collect_effects();
    simulation.sync();
    let attempt = simulation.launched[0].id.attempt;
    simulation.cluster.register_master(attempt, None, None).unwrap();

    let ask = |place: &str, count| ResourceRequest::new(1, place, Resource::new(128, 1), count);
    let wanted = BTreeSet::from_iter(hosts.iter().skip(1).step_by(2));
    let asks = wanted.iter().map(|host| ask(host, 4)).chain([ask("*", 20_000)]).collect();
    let granted =
        &simulation.allocate(attempt, AllocateRequest { asks, ..Default::default() }).unwrap().granted;
    assert_eq!(granted.len(), 15_000);
    assert!(granted.iter().all(|grant| wanted.contains(&grant.node.host)));
    simulation.wait(100);
    assert_eq!(simulation.allocate(attempt, AllocateRequest::default()).unwrap().granted.len(), 5_000);
}
