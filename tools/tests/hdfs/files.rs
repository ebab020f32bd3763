//! Files through the client and the file system interface, across restarts and power cuts.

use std::io::{ErrorKind, Write};

use heddle_fs::FileSystems;
use heddle_hdfs_client::CreateOptions;

use crate::cluster::*;

#[test]
fn any_range_reads_back_on_the_same_node_and_over_the_network() {
    let (cluster, mut rng) = (Cluster::start(3), fastrand::Rng::with_seed(1));
    for len in [0, 1, 512, BLOCK_BYTES, 2 * BLOCK_BYTES + 777] {
        let (path, contents) = (format!("/{len}"), noise(len));
        let mut file = cluster.client(1).create(&path, &CreateOptions::default()).unwrap();
        contents
            .chunks(500_001)
            .flat_map(|piece| piece.chunks(499_000))
            .for_each(|piece| file.write_all(piece).unwrap());
        file.close().unwrap();

        for node in [3, 9] {
            assert!(read(&cluster.client(node), &path).unwrap() == contents, "{len} bytes on node {node}");
            let mut file = cluster.client(node).open(&path).unwrap();
            for _ in 0..30 {
                let most = 1 << rng.u8(..19);
                let (offset, mut buffer) = (rng.usize(..=len), vec![0; rng.usize(..most)]);
                let count = file.read_at(&mut buffer, offset as u64).unwrap();
                assert!(
                    buffer[..count] == contents[offset..len.min(offset + buffer.len())],
                    "{len} at {offset}"
                );
            }
        }
    }
}

#[test]
fn replicas_span_racks_are_offered_nearest_first_and_go_with_their_file() {
    let cluster = Cluster::start(3);
    let mut file = cluster
        .client(2)
        .create("/two", &CreateOptions { replication: Some(2), ..Default::default() })
        .unwrap();
    file.write_all(&noise(BLOCK_BYTES + 1)).unwrap();
    file.close().unwrap();
    write(&cluster.client(1), "/three", b"everywhere");
    assert_eq!(holders(&cluster.client(3), "/two"), ["21", "21"]);
    assert_eq!(holders(&cluster.client(1), "/two"), ["12", "12"]);
    assert_eq!(holders(&cluster.client(3), "/three"), ["321"]);

    assert!(cluster.client(1).delete("/two", false).unwrap());
    wait_for("the deletion", || (1..=3).all(|node| cluster.block_files(node).len() == 1));
}

#[test]
fn closed_files_and_edits_survive_a_power_cut_and_a_restart() {
    let (mut cluster, contents) = (Cluster::start(3), noise(BLOCK_BYTES + 5));
    let client = cluster.client(1);
    write(&client, "/draft", &contents);
    client.rename("/draft", "/kept", false).unwrap();
    let mut unclosed = client.create("/unclosed", &CreateOptions::default()).unwrap();
    unclosed.write_all(&noise(BLOCK_BYTES * 3 / 2)).unwrap();

    cluster.cut_power();
    cluster.start_all();
    assert!(unclosed.close().is_err());
    assert_eq!(holders(&cluster.client(3), "/kept"), ["321", "321"]);
    assert!((1..=3).all(|node| read(&cluster.client(node), "/kept").unwrap() == contents));
    assert_eq!(read(&client, "/unclosed").unwrap().len(), BLOCK_BYTES);
    write(&client, "/later", b"later");

    cluster.stop_all().unwrap();
    cluster.start_all();
    assert!(read(&client, "/kept").unwrap() == contents);
    assert_eq!(read(&client, "/later").unwrap(), b"later");
}

#[test]
fn a_writer_and_the_datanodes_outlive_a_restart_of_the_namenode() {
    let (mut cluster, contents) = (Cluster::start(2), noise(BLOCK_BYTES * 5 / 2));
    let (client, (early, late)) = (cluster.client(1), contents.split_at(BLOCK_BYTES * 3 / 2));
    let mut file = client.create("/long", &CreateOptions::default()).unwrap();
    file.write_all(early).unwrap();
    cluster.stop_namenode().unwrap();
    let message = client.status("/").unwrap_err().to_string();
    assert!(
        message.contains("no NameNode answers at 127.0.0.1:") && message.contains("`heddle up`"),
        "{message}"
    );

    cluster.start_namenode();
    cluster.wait_until_ready();
    file.write_all(late).unwrap();
    file.close().unwrap();
    assert!(read(&client, "/long").unwrap() == contents);
}

#[test]
fn errors_have_the_kinds_that_output_commit_relies_on() {
    let cluster = Cluster::start(1);
    let file_systems = FileSystems::for_user(&cluster.config, "alice").unwrap();
    let path = |text| file_systems.resolve(text).unwrap();
    let fs = file_systems.of(&path(".")).unwrap();
    fs.mkdir(&path("work"), 0o777, true).unwrap();
    fs.mkdir(&path("empty"), 0o777, false).unwrap();
    fs.write(&path("work/part"), b"rows", Default::default()).unwrap();
    fs.write(&path("file"), b"old", Default::default()).unwrap();

    let kind = |outcome: heddle_fs::Result<()>| outcome.unwrap_err().kind();
    assert_eq!(kind(fs.mkdir(&path("gone/task"), 0o777, false)), ErrorKind::NotFound);
    assert_eq!(kind(fs.write(&path("gone/part"), b"", Default::default())), ErrorKind::NotFound);
    assert_eq!(kind(fs.rename(&path("file"), &path("gone/part"))), ErrorKind::NotFound);
    assert_eq!(kind(fs.rename(&path("work"), &path("empty"))), ErrorKind::AlreadyExists);
    assert_eq!(kind(fs.rename(&path("work"), &path("file"))), ErrorKind::AlreadyExists);
    assert_eq!(kind(fs.delete(&path("work"), false)), ErrorKind::DirectoryNotEmpty);
    assert_eq!(kind(fs.delete(&path("gone"), true)), ErrorKind::NotFound);
    assert_eq!(kind(fs.mkdir(&path("/elsewhere"), 0o777, false)), ErrorKind::PermissionDenied);

    fs.replace(&path("work/part"), &path("file")).unwrap();
    let status = fs.status(&path("/user/alice/file")).unwrap();
    assert_eq!((status.len, status.mode, status.owner.as_str()), (4, 0o644, "alice"));
    let location = &fs.locations(&status).unwrap()[0];
    assert_eq!((location.hosts[0].as_str(), location.racks[0].as_str()), ("127.0.0.1", "/dc/a"));
}
