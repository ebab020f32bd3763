use std::collections::BTreeMap;

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_yarn::ResourceRequest;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::capacity::CapacityScheduler;
use super::*;

const UNIT: Resource = Resource::new(128, 1);

fn scheduler(settings: &[(&str, &str)]) -> Result<CapacityScheduler, String> {
    let mut config = Config::new();
    for (key, value) in settings {
        config.set(format!("yarn.scheduler.capacity.{key}"), value);
    }
    CapacityScheduler::new(&config).map_err(|error| error.to_string())
}

#[test]
fn a_bad_queue_tree_names_the_key() {
    for (settings, complaint) in [
        (&[("root.queues", "a,b"), ("root.a.capacity", "50")][..], "add up to 100, not 50"),
        (&[("root.queues", "a,a")], "root.queues is \"a,a\", but must be a list of different names"),
        (&[("root.default.capacity", "2w")], "root.default.capacity is \"2w\""),
        (&[("root.default.maximum-capacity", "120")], "maximum-capacity is \"120\""),
        (&[("root.default.state", "paused")], "RUNNING or STOPPED"),
        (&[("maximum-am-resource-percent", "50")], "from 0 to 1"),
    ] {
        let error = scheduler(settings).err().unwrap();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_short_name_must_be_unique_and_its_queue_running() {
    let halves = [("root.queues", "a, b"), ("root.a.capacity", "50"), ("root.b.capacity", "50")];
    let leaves = [("root.a.queues", "jobs"), ("root.b.queues", "jobs"), ("root.b.state", "stopped")];
    let scheduler = scheduler(&[halves, leaves].concat()).unwrap();
    assert_eq!(scheduler.find_queue("root.a.jobs").as_deref(), Ok("root.a.jobs"));
    assert_eq!(scheduler.find_queue("jobs"), Err(QueueError::Ambiguous("jobs".into())));
    assert_eq!(scheduler.find_queue("root.b.jobs"), Err(QueueError::Stopped("root.b.jobs".into())));
    assert!(matches!(scheduler.find_queue("a"), Err(QueueError::Unknown { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The indexed search must find all that a look at every node would.
    #[test]
    fn local_room_is_used_first_and_all_room_in_the_end(hosts in prop::collection::vec((1..5u32, 0..5u32), 1..12)) {
        let mut scheduler = scheduler(&[]).unwrap();
        let attempt = AttemptId { application: ApplicationId { cluster_timestamp: 1, id: 1 }, attempt: 1 };
        let mut free = BTreeMap::new();
        let mut asks = Vec::new();
        for (number, &(room, wanted)) in hosts.iter().enumerate() {
            let host = format!("host{number}");
            scheduler.add_node(NodeId { host: host.clone(), port: 1 }, "/rack", Resource::new(u64::from(room) * UNIT.memory_mb, 1));
            asks.push(ResourceRequest::new(1, &host, UNIT, wanted));
            free.insert(host, room);
        }
        scheduler.add_attempt(attempt, "root.default", UNIT);
        *free.get_mut(&scheduler.schedule(0)[0].node.host).unwrap() -= 1;
        let local = Vec::from_iter(asks.iter().map(|ask| (ask.place.clone(), ask.containers.min(free[&ask.place]))));
        let total = asks.iter().map(|ask| ask.containers).sum();
        asks.push(ResourceRequest::new(1, ResourceRequest::ANYWHERE, UNIT, total));
        scheduler.update_demand(attempt, &AllocateRequest { asks, ..AllocateRequest::default() });

        let mut placements = scheduler.schedule(0);
        for (host, expected) in local {
            prop_assert_eq!(placements.iter().filter(|placed| placed.node.host == host).count() as u32, expected);
        }
        while let Some(due_ms) = scheduler.next_deadline_ms() {
            placements.extend(scheduler.schedule(due_ms));
        }
        prop_assert_eq!(placements.len() as u32, total.min(free.values().sum()));
    }
}
