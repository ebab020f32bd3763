//! DataNodes that are down, damaged, misled or asked without a token.

use std::fs;
use std::io::Write;
use std::time::Duration;

use heddle_common::handover;
use heddle_common::net::Dialer;
use heddle_hdfs_client::CreateOptions;
use heddle_hdfs_client::checksum::ChunkChecksum;
use heddle_hdfs_client::proto::{BlockOpResponse, OpReadBlock, OpWriteBlock, Status};
use heddle_hdfs_client::transfer::{self, OP_READ_BLOCK, OP_WRITE_BLOCK};
use prost::Message;

use crate::cluster::*;

fn flip_a_bit(cluster: &Cluster, node: usize) {
    let file = &cluster.block_files(node)[0];
    let mut bytes = fs::read(file).unwrap();
    bytes[700_000] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[test]
fn reads_succeed_while_any_replica_is_sound() {
    let (mut cluster, contents) = (Cluster::start(3), noise(BLOCK_BYTES));
    let client = cluster.client(3);
    write(&client, "/file", &contents);
    flip_a_bit(&cluster, 3);
    flip_a_bit(&cluster, 2);
    assert!(read(&client, "/file").unwrap() == contents);
    assert_eq!(holders(&client, "/file"), ["132"]);

    cluster.stop_datanode(1).unwrap();
    let message = read(&client, "/file").unwrap_err().to_string();
    assert!(message.contains("of /file") && message.contains("checksum error at byte 699904"), "{message}");
}

#[test]
fn new_blocks_avoid_a_stopped_node_and_a_broken_pipeline_fails_cleanly() {
    let mut cluster = Cluster::start(3);
    let client = cluster.client(2);
    let mut broken = client.create("/broken", &CreateOptions::default()).unwrap();
    broken.write_all(&noise(BLOCK_BYTES / 2)).unwrap();
    cluster.stop_datanode(3).unwrap();
    let message = broken.close().unwrap_err().to_string();
    assert!(message.starts_with("could not write /broken: DataNode 127.0.0.3:"), "{message}");

    write(&client, "/file", &noise(BLOCK_BYTES + 1));
    assert_eq!(holders(&client, "/file"), ["21", "21"]);
    assert!(client.delete("/broken", false).unwrap());
    wait_for("the broken block to go", || [1, 2, 3].map(|node| cluster.block_files(node).len()) == [2, 2, 0]);
}

#[test]
fn a_block_opens_only_to_its_own_token() {
    let cluster = Cluster::start(1);
    let client = cluster.client(1);
    let [secret, public] = ["/secret", "/public"].map(|path| {
        write(&client, path, b"text");
        client.locations(path).unwrap().blocks.remove(0)
    });
    let (node, dialer) = (secret.locs[0].transfer_address(), Dialer::from_config(&cluster.config).unwrap());
    let timeout = Duration::from_secs(30);
    let listed = client.list("/secret", true).unwrap().remove(0).locations.unwrap().blocks.remove(0);
    for (token, expected) in [
        (Some(&secret.block_token), (Status::Success, 2)),
        (Some(&public.block_token), (Status::ErrorAccessToken, 0)),
        (Some(&listed.block_token), (Status::ErrorAccessToken, 0)),
        (None, (Status::ErrorAccessToken, 0)),
    ] {
        let mut header = secret.operation_header("test");
        header.base_header.token = token.cloned();
        let socket = handover::connect(&node).unwrap();
        handover::send(&socket, &header.encode_to_vec(), &[]).unwrap();
        let (reply, files) = handover::receive(&socket).unwrap();
        assert_eq!((BlockOpResponse::decode(reply.as_slice()).unwrap().status(), files.len()), expected);

        let read = OpReadBlock { header: header.clone(), offset: 0, len: 4, send_checksums: None };
        assert_eq!(
            transfer::request(&dialer, &node, timeout, OP_READ_BLOCK, &read).unwrap().1.status(),
            expected.0
        );
        let write = OpWriteBlock {
            header,
            requested_checksum: ChunkChecksum::DEFAULT.to_proto(),
            ..Default::default()
        };
        let (_, reply) = transfer::request(&dialer, &node, timeout, OP_WRITE_BLOCK, &write).unwrap();
        assert_eq!(reply.status(), Status::ErrorAccessToken);
    }
}

#[test]
fn a_datanode_leaves_a_reformatted_namenode_and_keeps_its_blocks() {
    let mut cluster = Cluster::start(1);
    write(&cluster.client(1), "/file", b"precious");
    cluster.stop_namenode().unwrap();
    fs::remove_dir_all(cluster.dir.path().join("data/dfs/name")).unwrap();
    cluster.start_namenode();

    wait_for("the DataNode to stop", || cluster.datanodes[0].as_ref().is_some_and(Daemon::has_ended));
    let message = cluster.stop_datanode(1).unwrap_err();
    assert!(message.contains("holds blocks of cluster CID-"), "{message}");
    assert_eq!(fs::read(&cluster.block_files(1)[0]).unwrap(), b"precious");
}
