//! Random histories, with the books checked after every event.

use std::collections::BTreeSet;

use heddle_yarn::{ApplicationFilter, ApplicationReport, FinalStatus, NodeResize, ResourceRequest};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HOSTS: [&str; 3] = ["a", "b", "c"];

fn config(scheduler: &str) -> Config {
    let mut config = Config::new();
    config.set("yarn.resourcemanager.scheduler.class", scheduler);
    config.set("yarn.resourcemanager.max-completed-applications", 2);
    config.set("yarn.resourcemanager.scheduler.monitor.enable", true);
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
        (0..=1, _) => {
            // It brings what the latest masters may have run there.
            let epoch = i64::from(simulation.epoch.saturating_sub(1));
            let brought =
                |master: &Grant| [master.id, ContainerId::new(master.id.attempt, epoch, 2 + pick as i64 % 3)];
            let here =
                masters.iter().rev().take(amount as usize).filter(|master| master.site.id.host == host);
            let statuses = here.flat_map(brought).map(ContainerStatus::running).collect();
            simulation.join(host, ["/r", "/s"][pick % 2], 1024, statuses)?;
        }
        (2..=4, _) => {
            let submission = simulation.submission(["x", "y"][pick % 2], 100 * u64::from(amount));
            let (lifetime_s, is_unmanaged) = ((pick == 0).then_some(500), pick == 1);
            simulation.submit("user", ApplicationSubmission { lifetime_s, is_unmanaged, ..submission })?;
        }
        (5..=9, _) => simulation.sync(),
        (10..=11, _) => simulation.wait([50, 100, 20_000, 400_000][pick % 4]),
        (12, _) if amount < 2 => simulation.restart(),
        (12, _) => simulation.cluster.unregister_node(&node(host)),
        (13..=15, Some(attempt)) => {
            let id = ContainerId::new(attempt, simulation.epoch.into(), (amount + 1).into());
            let status =
                [ContainerStatus::running(id), ContainerStatus::complete(id, 1, "")][pick % 2].clone();
            let beat =
                Heartbeat { containers: vec![status], is_unhealthy: pick == 0, ..Heartbeat::default() };
            simulation.heartbeat(host, beat);
        }
        (16, Some(attempt)) => simulation.cluster.kill(attempt.application, &actor("user"), "")?,
        (17, Some(attempt)) => simulation.cluster.finish(attempt, FinalStatus::Succeeded, "", None)?,
        (18, Some(_)) => simulation.cluster.launch_failed(recent.unwrap().id, amount == 0, "no"),
        (19, _) => {
            simulation.exclude(&[host][..pick % 2], [None, Some(-1), Some(0), Some(30)][amount as usize])
        }
        (20, Some(attempt)) => {
            simulation.cluster.move_to_queue(attempt.application, ["x", "y"][pick % 2], &actor("user"))?
        }
        (21, Some(attempt)) => simulation.cluster.fail_attempt(attempt, &actor("user"))?,
        (22, _) => {
            let (capability, overcommit_timeout_s) = (Resource::new(256 * u64::from(amount), 4), Some(0));
            simulation.cluster.resize_nodes(&[NodeResize {
                node: node(host),
                capability,
                overcommit_timeout_s,
            }])?;
            simulation.wait(0);
        }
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
    let cluster = &simulation.cluster;
    let reports = Vec::from_iter(cluster.list(&ApplicationFilter::default()));
    let attempts = cluster.applications.values().filter_map(|application| application.attempt.as_ref());
    let held = Vec::from_iter(attempts.flat_map(|attempt| attempt.containers.values()));
    let size_mb = |held: &&state::Held| held.shape.resource.memory_mb;
    assert_eq!(cluster.scheduler.usage().allocated.memory_mb, held.iter().map(size_mb).sum::<u64>());
    for (slot, Node { report, .. }) in &cluster.nodes {
        let granted_mb: u64 = held.iter().filter(|held| held.slot == slot).map(size_mb).sum();
        assert_eq!(report.used.memory_mb, granted_mb);
        assert!(granted_mb <= report.capability.memory_mb, "{} is overcommitted", report.id);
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
            simulation.cluster.state(*id).is_ok() || !matches!(record, Record::Accepted(..)),
            "{id} was lost"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_history_breaks_the_books(
        scheduler in prop::sample::select(&["capacity", "fair", "fifo"][..]),
        events in prop::collection::vec((0..29u8, 0..12usize, 0..4u32), 0..150),
    ) {
        let mut simulation = Simulation::new(config(scheduler));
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
            let _ = simulation.cluster.kill(id, &actor("user"), "");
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
        simulation.join(host, &format!("/rack{}", number / 40), 384, Vec::new()).unwrap();
    }
    let submission = simulation.submission("default", 128);
    simulation.submit("user", submission).unwrap();
    simulation.collect_effects();
    simulation.sync();
    let attempt = simulation.launched[0].id.attempt;
    simulation.cluster.register_master(attempt, None, None).unwrap();

    let ask = |place: &str, count| ResourceRequest::new(1, place, Resource::new(128, 1), count);
    let wanted = BTreeSet::from_iter(hosts.iter().skip(1).step_by(2));
    let asks = wanted.iter().map(|host| ask(host, 4)).chain([ask("*", 20_000)]).collect();
    let granted =
        &simulation.allocate(attempt, AllocateRequest { asks, ..Default::default() }).unwrap().news.granted;
    assert_eq!(granted.len(), 15_000);
    assert!(granted.iter().all(|grant| wanted.contains(&grant.site.id.host)));
    simulation.wait(100);
    assert_eq!(simulation.allocate(attempt, AllocateRequest::default()).unwrap().news.granted.len(), 5_000);
}
