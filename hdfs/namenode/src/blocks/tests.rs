use super::*;

pub const ROOMY: Usage = Usage { capacity_bytes: 1 << 40, used_bytes: 0, remaining_bytes: 1 << 40 };

pub fn at(seconds: u64) -> Now {
    Now { wall_ms: seconds * 1000, steady_ms: seconds * 1000 }
}

pub fn place(host: u8, rack: &str) -> Place {
    Place { ip: [10, 0, 0, host].into(), rack: rack.parse().unwrap() }
}

pub fn identity(host: u8, rack: &str) -> NodeIdentity {
    NodeIdentity { uuid: host.to_string(), host: format!("node{host}"), port: 9866, place: place(host, rack) }
}

/// Nodes are numbered from 1.
fn cluster(racks: &[&str]) -> Blocks {
    let mut blocks = Blocks::default();
    for (host, rack) in (1..).zip(racks) {
        blocks.register(identity(host, rack), ROOMY, [], at(0)).unwrap();
    }
    blocks
}

fn add_block(blocks: &mut Blocks, holders: &[&str]) -> BlockSlot {
    let slot = blocks.allocate();
    for uuid in holders {
        blocks.report(blocks.nodes.find_live(uuid).unwrap(), BlockRef { length: 10, ..blocks.get(slot) });
    }
    blocks.finish(slot, 10);
    slot
}

fn uuids(nodes: Vec<Arc<NodeIdentity>>) -> String {
    nodes.iter().map(|node| node.uuid.as_str()).collect()
}

fn targets(blocks: &mut Blocks, writer: &Place, excluded_uuids: &[&str], now: Now) -> Vec<Arc<NodeIdentity>> {
    blocks.choose_targets(&Placement { writer, replicas: 3, block_size: 100, excluded_uuids }, now)
}

#[test]
fn replicas_go_to_the_writer_then_to_two_nodes_of_another_rack() {
    let mut blocks = cluster(&["/a", "/a", "/b", "/b", "/c", "/c"]);
    let seen: BTreeSet<String> =
        (0..100).map(|_| uuids(targets(&mut blocks, &place(2, "/a"), &[], at(0)))).collect();
    assert_eq!(Vec::from_iter(seen), ["234", "243", "256", "265"]);
    assert_eq!(targets(&mut blocks, &place(9, "/c"), &[], at(0))[0].place.rack.as_str(), "/c");
}

#[test]
fn excluded_full_and_silent_nodes_shorten_the_pipeline() {
    let mut blocks = cluster(&["/a", "/a", "/b", "/b"]);
    for (uuid, usage) in [("1", ROOMY), ("2", ROOMY), ("3", Usage { remaining_bytes: 99, ..ROOMY })] {
        blocks.nodes.heartbeat(uuid, usage, at(40)).unwrap();
    }
    assert_eq!(uuids(targets(&mut blocks, &place(1, "/a"), &["1"], at(40))), "2");
}

#[test]
fn readers_get_the_nearest_sound_replica_first() {
    let mut blocks = cluster(&["/west/a", "/east/b", "/east/a", "/east/a"]);
    let slot = add_block(&mut blocks, &["1", "2", "3", "4"]);
    assert_eq!(uuids(blocks.holders(slot, &place(4, "/east/a"), at(0))), "4321");
    blocks.report_corrupt(blocks.get(slot), "4");
    assert_eq!(uuids(blocks.holders(slot, &place(4, "/east/a"), at(0))), "3214");
}

#[test]
fn only_replicas_of_deleted_blocks_are_deleted() {
    let mut blocks = cluster(&["/a"]);
    let old = add_block(&mut blocks, &["1"]);
    let deleted = blocks.get(old);
    blocks.remove(old);
    let new = add_block(&mut blocks, &[]);
    assert!(old == new && blocks.get(new).id != deleted.id, "the slot is reused, but not the id");
    let node = blocks.nodes.find_live("1").unwrap();
    assert_eq!(blocks.nodes.take_deletions(node), [deleted.id]);

    let from_the_future = BlockRef { id: 77, stamp: 1000, length: 1 };
    let held = [deleted, blocks.get(new), blocks.get(new), from_the_future];
    blocks.register(identity(1, "/a"), ROOMY, held, at(1)).unwrap();
    assert_eq!(blocks.nodes.take_deletions(node), [deleted.id]);
    assert_eq!(blocks.availability(), (1, 1));
}

#[test]
fn a_dead_or_replaced_node_loses_its_replicas() {
    let mut blocks = cluster(&["/a", "/a"]);
    let slot = add_block(&mut blocks, &["1", "2"]);
    blocks.nodes.heartbeat("2", ROOMY, at(600)).unwrap();
    blocks.expire_nodes(at(631));
    assert_eq!(uuids(blocks.holders(slot, &place(1, "/a"), at(631))), "2");
    assert!(blocks.nodes.heartbeat("1", ROOMY, at(632)).is_err());

    blocks.register(NodeIdentity { uuid: "wiped".into(), ..identity(2, "/a") }, ROOMY, [], at(632)).unwrap();
    assert_eq!(blocks.availability(), (0, 1));
}

#[test]
fn a_block_takes_32_bytes() {
    assert_eq!(size_of::<Option<Block>>(), 32);
}
