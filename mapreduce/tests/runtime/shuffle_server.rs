//! A shuffle service with no defences, which can damage what it sends.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use heddle_common::handover;
use heddle_common::net::Address;
use heddle_common::security::SecretKey;
use heddle_common::writable::put_vlong;
use heddle_yarn::shuffle::{self, IndexEntry, Refusal, Request, SegmentHeader};

pub struct ShuffleServer {
    pub address: Address,
    pub secret: SecretKey,
    /// How many more HTTP replies get a flipped bit.
    pub replies_to_damage: AtomicU32,
    dir: PathBuf,
}

impl ShuffleServer {
    pub fn start(dir: PathBuf) -> Arc<Self> {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = Address::from(tcp.local_addr().unwrap());
        let local = handover::bind(&address).unwrap();
        let server =
            Arc::new(Self { address, secret: SecretKey::generate(), replies_to_damage: 0.into(), dir });
        let (a, b) = (server.clone(), server.clone());
        thread::spawn(move || tcp.incoming().for_each(|stream| _ = a.over_http(stream.unwrap())));
        thread::spawn(move || local.incoming().for_each(|stream| _ = b.by_handover(&stream.unwrap())));
        server
    }

    fn over_http(&self, mut stream: TcpStream) -> io::Result<()> {
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !shuffle::is_whole_head(&head) {
            stream.read_exact(&mut byte)?;
            head.extend(byte);
        }
        let mut reply = self.reply(&head, |body, file, entry| {
            let start = body.len();
            body.resize(start + entry.stored_length as usize, 0);
            file.read_exact_at(&mut body[start..], entry.offset).unwrap();
        });
        let take_one = |left: u32| left.checked_sub(1);
        if self.replies_to_damage.fetch_update(Ordering::SeqCst, Ordering::SeqCst, take_one).is_ok() {
            *reply.iter_mut().nth_back(5).unwrap() ^= 1;
        }
        stream.write_all(&reply)
    }

    fn by_handover(&self, stream: &UnixStream) -> io::Result<()> {
        let mut files = Vec::new();
        let reply = self.reply(&handover::receive(stream)?.0, |body, file, entry| {
            put_vlong(body, entry.offset as i64);
            files.push(file);
        });
        handover::send(stream, &reply, &files.iter().map(File::as_fd).collect::<Vec<_>>())
    }

    fn reply(&self, head: &[u8], mut add: impl FnMut(&mut Vec<u8>, File, IndexEntry)) -> Vec<u8> {
        let request = Request::parse(head, self.address.port).unwrap();
        assert!(request.is_signed_with(&self.secret));
        let mut body = Vec::new();
        for map in request.maps.iter().cloned() {
            let dir = self.dir.join(shuffle::output_dir(&map));
            let index = fs::read(dir.join(shuffle::INDEX_FILE));
            let entry = match index.and_then(|index| IndexEntry::find(&index, request.reduce)) {
                Ok(entry) => entry,
                Err(cause) => return Refusal::Unavailable { map, cause }.reply(),
            };
            let IndexEntry { stored_length, raw_length, .. } = entry;
            SegmentHeader { map, stored_length, raw_length, reduce: request.reduce }.write_to(&mut body);
            add(&mut body, File::open(dir.join(shuffle::DATA_FILE)).unwrap(), entry);
        }
        [request.reply_head(&self.secret, body.len() as u64), body].concat()
    }
}
