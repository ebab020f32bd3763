//! Real ZooKeeper servers, from the Maven artifacts that `tests/peers/zookeeper.xml` pins.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::thread;

use tempfile::TempDir;

use crate::peers::{fetch_once, maven};
use crate::stock::QUICK_JVM;
use crate::{CommandExt, FreePorts, Running, repository, wait_for};

/// What `ZOOKEEPER_HOME` should be. It is fetched on first use.
pub fn home() -> &'static Path {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let advice = "apt-get install default-jdk-headless maven";
        fetch_once("zookeeper", "zookeeper.xml", advice, |pom, home| maven(pom, &home.join("lib")))
    });
    &HOME
}

/// Its servers are killed when this is dropped.
pub struct Ensemble {
    servers: Vec<Option<Running>>,
    ports: Vec<u16>,
    dir: TempDir,
}

impl Ensemble {
    pub fn start(size: usize, tick_ms: u32) -> Self {
        let dir = tempfile::Builder::new().prefix("zookeeper-").tempdir().expect("a scratch folder");
        let mut free = FreePorts::default();
        let ports = Vec::from_iter((0..size).map(|_| free.take()));
        let peer = |index| format!("server.{index}=127.0.0.1:{}:{}\n", free.take(), free.take());
        let peers = String::from_iter((0..size).filter(|_| size > 1).map(peer));
        for (index, port) in ports.iter().enumerate() {
            let data = dir.path().join(index.to_string());
            let settings = format!(
                "tickTime={tick_ms}\ninitLimit=50\nsyncLimit=25\nmaxSessionTimeout=60000\ndataDir={}\n{peers}\
                 clientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\n",
                data.display()
            );
            fs::create_dir(&data).expect("a new folder");
            fs::write(data.join("myid"), index.to_string()).expect("a writable folder");
            fs::write(data.join("zoo.cfg"), settings).expect("a writable folder");
        }
        drop(free);
        let mut ensemble = Self { servers: (0..size).map(|_| None).collect(), ports, dir };
        (0..size).for_each(|index| ensemble.launch(index));
        (0..size).for_each(|index| wait_for("ZooKeeper to serve", || ensemble.mode(index).map(drop)));
        ensemble
    }

    pub fn launch(&mut self, index: usize) {
        let logging = repository().join("tests/peers/logback.xml");
        let mut java = Command::new("java");
        java.args(QUICK_JVM).arg(format!("-Dlogback.configurationFile={}", logging.display()));
        java.arg("-cp").arg(home().join("lib/*")).arg("org.apache.zookeeper.server.quorum.QuorumPeerMain");
        self.servers[index] = Some(java.arg(self.dir.path().join(format!("{index}/zoo.cfg"))).start());
    }

    pub fn kill(&mut self, index: usize) {
        self.servers[index] = None;
    }

    /// `leader`, `follower` or `standalone`, if the server is serving.
    pub fn mode(&self, index: usize) -> Option<String> {
        let (mut stream, mut answer) =
            (TcpStream::connect((Ipv4Addr::LOCALHOST, self.ports[index])).ok()?, String::new());
        stream.set_read_timeout(Some(std::time::Duration::from_secs(1))).ok()?;
        stream.write_all(b"srvr").and_then(|()| stream.read_to_string(&mut answer)).ok()?;
        answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned)
    }

    pub fn address(&self) -> String {
        Vec::from_iter(self.ports.iter().map(|port| format!("127.0.0.1:{port}"))).join(",")
    }

    /// Lines to the servers from each of `hosts`, at the ports that it returns.
    pub fn lines_from<const N: usize>(&self, hosts: [Ipv4Addr; N]) -> (Vec<u16>, [Line; N]) {
        let (lines, mut ports) = (hosts.map(|_| Line::default()), Vec::new());
        for &target in &self.ports {
            let port = FreePorts::default().take();
            for (host, line) in hosts.iter().zip(&lines) {
                let (listener, line) = (TcpListener::bind((*host, port)).expect("a free port"), line.clone());
                thread::spawn(move || {
                    listener.incoming().flatten().for_each(|caller| _ = line.connect(caller, target))
                });
            }
            ports.push(port);
        }
        (ports, lines)
    }
}

/// Passes bytes between a daemon and ZooKeeper. While it is cut they vanish, as in a network that is partitioned.
#[derive(Clone, Default)]
pub struct Line(Arc<AtomicBool>);

impl Line {
    pub fn set_cut(&self, is_cut: bool) {
        self.0.store(is_cut, SeqCst);
    }

    fn connect(&self, caller: TcpStream, port: u16) -> std::io::Result<()> {
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        for (mut from, mut to) in [(caller.try_clone()?, server.try_clone()?), (server, caller)] {
            to.set_nodelay(true)?;
            let line = self.clone();
            thread::spawn(move || {
                let (mut buffer, mut has_gap) = (vec![0; 64 << 10], false);
                while let Ok(len @ 1..) = from.read(&mut buffer) {
                    has_gap |= line.0.load(SeqCst);
                    if !has_gap && to.write_all(&buffer[..len]).is_err() {
                        break;
                    }
                }
                if !has_gap && !line.0.load(SeqCst) {
                    let _ = to.shutdown(Shutdown::Both);
                }
            });
        }
        Ok(())
    }
}
