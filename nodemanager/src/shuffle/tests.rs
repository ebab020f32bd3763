use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{FileExt, symlink};

use heddle_common::writable::get_vlong;
use heddle_yarn::shuffle::{DATA_FILE, INDEX_FILE, IndexEntry, Request, SegmentHeader, output_dir};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;

const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: 1, id: 2 };

struct Node {
    service: ShuffleService,
    address: Address,
    secret: SecretKey,
    root: TempDir,
    _runtime: Runtime,
}

impl Node {
    /// Serves the folders `a` and `b`, with the map `m0` in the first and `m1` in the second.
    fn start() -> Self {
        let (runtime, root) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let config = Config::new().set("mapreduce.shuffle.port", 0).clone();
        let service = runtime.block_on(ShuffleService::start(&config, "127.0.0.1")).unwrap();
        let address = Address::new("127.0.0.1", service.port());
        let node = Self { service, address, secret: SecretKey::generate(), root, _runtime: runtime };
        node.write_output("a", "m0", "zero");
        node.write_output("b", "m1", &"one".repeat(1 << 20));
        let mut service_data = Vec::new();
        Token { password: node.secret.as_bytes().into(), ..Token::default() }.write_to(&mut service_data);
        let dirs = ["a", "b"].map(|dir| node.root.path().join(dir)).into();
        node.service.add_application(APPLICATION, dirs, &service_data).unwrap();
        node
    }

    /// Writes an output whose partition 1 is `contents`, and returns its folder.
    fn write_output(&self, app_dir: &str, map: &str, contents: &str) -> PathBuf {
        let dir = self.root.path().join(app_dir).join(output_dir(map));
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(DATA_FILE), format!("..{contents}")).unwrap();
        let entry = |offset, length| IndexEntry { offset, raw_length: length, stored_length: length };
        let index = IndexEntry::encode_all(&[entry(0, 2), entry(2, contents.len() as u64)]);
        fs::write(dir.join(INDEX_FILE), index).unwrap();
        dir
    }

    fn request(&self, reduce: u32, maps: &[&str]) -> Request {
        let maps = maps.iter().map(|&map| map.to_owned()).collect();
        Request::new(APPLICATION, reduce, maps, self.address.port, &self.secret)
    }

    fn over_http(&self, head: &[u8]) -> Vec<u8> {
        let mut stream = TcpStream::connect(self.address.resolve().unwrap()).unwrap();
        stream.write_all(head).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        reply
    }

    fn by_handover(&self, head: &[u8]) -> (Vec<u8>, Vec<File>) {
        let stream = handover::connect(&self.address).unwrap();
        handover::send(&stream, head, &[]).unwrap();
        let (reply, files) = handover::receive(&stream).unwrap();
        (reply, files.into_iter().map(File::from).collect())
    }

    #[track_caller]
    fn assert_refuses(&self, head: &[u8], status: &str) {
        let (local_reply, files) = self.by_handover(head);
        assert!(files.is_empty());
        for reply in [self.over_http(head), local_reply] {
            let reply = String::from_utf8_lossy(&reply);
            assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{reply:.200}");
        }
    }
}

#[test]
fn segments_arrive_over_http_and_by_handover() {
    let node = Node::start();
    let request = node.request(1, &["m0", "m1"]);
    let head = request.head(&node.address);
    let (remote, (local, files)) = (node.over_http(&head), node.by_handover(&head));
    let [mut remote, mut local] =
        [&remote, &local].map(|reply| request.check_reply(reply, &node.secret).unwrap());
    for (index, expected) in ["zero".to_owned(), "one".repeat(1 << 20)].iter().enumerate() {
        let header = SegmentHeader::read_from(&mut remote).unwrap();
        assert_eq!((&header.map, header.reduce), (&request.maps[index], 1));
        assert!(remote.split_off(..header.stored_length as usize) == Some(expected.as_bytes()));

        assert_eq!(SegmentHeader::read_from(&mut local).unwrap(), header);
        let mut contents = vec![0; expected.len()];
        files[index].read_exact_at(&mut contents, get_vlong(&mut local).unwrap() as u64).unwrap();
        assert!(contents == expected.as_bytes());
    }
    assert!(remote.is_empty() && local.is_empty());
}

#[test]
fn only_a_request_signed_with_a_running_jobs_secret_is_served() {
    let node = Node::start();
    let head = String::from_utf8(node.request(1, &["m0"]).head(&node.address)).unwrap();
    let stranger = Request::new(APPLICATION, 1, vec!["m0".into()], node.address.port, &SecretKey::generate());
    node.assert_refuses(&stranger.head(&node.address), "401");
    node.assert_refuses(head.replace("m0", "m1").as_bytes(), "401");
    node.assert_refuses(head.replace("UrlHash", "Other").as_bytes(), "401");
    node.assert_refuses(head.replace("1.0.0", "2.0.0").as_bytes(), "400");
    node.assert_refuses(b"GET / HTTP/1.1\r\n\r\n", "400");
    node.service.remove_application(APPLICATION);
    node.assert_refuses(head.as_bytes(), "401");
    assert!(matches!(
        node.service.add_application(APPLICATION, vec![], b"?"),
        Err(ShuffleError::ServiceData)
    ));
}

#[test]
fn nothing_outside_the_applications_folders_is_served() {
    let node = Node::start();
    let private = node.write_output("private", "m9", "secret");
    symlink(&private, node.root.path().join("a").join(output_dir("linked_dir"))).unwrap();
    let linked_file = node.write_output("a", "linked_file", "secret").join(DATA_FILE);
    fs::remove_file(&linked_file).unwrap();
    symlink(private.join(DATA_FILE), linked_file).unwrap();
    fs::remove_dir_all(node.root.path().join("b/output")).unwrap();
    symlink(private.parent().unwrap(), node.root.path().join("b/output")).unwrap();
    for map in ["linked_dir", "linked_file", "m9"] {
        node.assert_refuses(&node.request(1, &[map]).head(&node.address), "500");
    }
    for map in ["../../private/output/m9", private.to_str().unwrap(), ""] {
        node.assert_refuses(&node.request(1, &[map]).head(&node.address), "400");
    }
}

#[test]
fn missing_or_damaged_output_is_refused_without_waiting() {
    let node = Node::start();
    fs::write(node.write_output("a", "short", "contents").join(DATA_FILE), "..con").unwrap();
    fs::write(node.write_output("a", "bad_index", "contents").join(INDEX_FILE), [1; 56]).unwrap();
    let pipe = node.write_output("a", "pipe", "contents").join(INDEX_FILE);
    fs::remove_file(&pipe).unwrap();
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (reduce, map) in [(1, "absent"), (1, "short"), (1, "bad_index"), (1, "pipe"), (2, "m0")] {
        node.assert_refuses(&node.request(reduce, &["m0", map]).head(&node.address), "500");
    }
}
