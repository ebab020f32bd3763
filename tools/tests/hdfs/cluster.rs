use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_common::disk::CrashDisk;
use heddle_common::{Config, describe};
use heddle_datanode::DataNode;
use heddle_hdfs_client::{Client, CreateOptions, HdfsError};
use heddle_namenode::NameNode;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub const BLOCK_BYTES: usize = 1 << 20;

/// Node `i`, from 1, is 127.0.0.`i`. Node 1 is alone on its rack.
pub struct Cluster {
    pub config: Config,
    pub namenode: Option<Daemon>,
    pub datanodes: Vec<Option<Daemon>>,
    disk: Arc<CrashDisk>,
    runtime: Runtime,
    pub dir: TempDir,
}

pub struct Daemon {
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<(), String>>,
}

impl Daemon {
    fn spawn<F, E: Error>(runtime: &Runtime, run: impl FnOnce(oneshot::Receiver<()>) -> F) -> Self
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
    {
        let (stop, stopped) = oneshot::channel();
        let running = run(stopped);
        Self { stop, task: runtime.spawn(async { running.await.map_err(|error| describe(&error)) }) }
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }
}

impl Cluster {
    pub fn start(nodes: usize) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (data, racks) = (dir.path().join("data"), dir.path().join("racks"));
        fs::create_dir(&data).unwrap();
        fs::write(&racks, "127.0.0.1 /dc/a\n127.0.0.2 /dc/b\n127.0.0.3 /dc/b\n").unwrap();
        let mut config = Config::new();
        config
            .set("fs.defaultFS", "hdfs://127.0.0.1:0")
            .set("hadoop.tmp.dir", data.display())
            .set("net.topology.table.file.name", racks.display())
            .set("dfs.datanode.address", "${heddle.node.address}:0")
            .set("dfs.blocksize", BLOCK_BYTES);
        let (disk, runtime) = (Arc::new(CrashDisk::new(data).unwrap()), Runtime::new().unwrap());
        let mut cluster = Self {
            config,
            namenode: None,
            datanodes: (0..nodes).map(|_| None).collect(),
            disk,
            runtime,
            dir,
        };
        cluster.start_all();
        cluster
    }

    pub fn start_all(&mut self) {
        self.start_namenode();
        (1..=self.datanodes.len()).for_each(|node| self.start_datanode(node));
        self.wait_until_ready();
    }

    pub fn wait_until_ready(&self) {
        let client = self.client(1);
        wait_for("all nodes", || {
            client.live_datanodes().unwrap().len() == self.datanodes.len() && !client.in_safe_mode().unwrap()
        });
    }

    /// Its first start picks a port, and later ones keep it.
    pub fn start_namenode(&mut self) {
        let namenode = self.runtime.block_on(NameNode::start_on(&self.config, self.disk.clone())).unwrap();
        self.config.set("fs.defaultFS", format!("hdfs://{}", namenode.rpc_address()));
        self.namenode =
            Some(Daemon::spawn(&self.runtime, |stopped| namenode.run_until(async { drop(stopped.await) })));
    }

    pub fn start_datanode(&mut self, node: usize) {
        let mut config = self.config_on(node);
        config.set("dfs.datanode.data.dir", self.data_dir(node).display());
        let datanode = self.runtime.block_on(DataNode::start_on(&config, self.disk.clone())).unwrap();
        let daemon =
            Daemon::spawn(&self.runtime, |stopped| datanode.run_until(async { drop(stopped.await) }));
        self.datanodes[node - 1] = Some(daemon);
    }

    pub fn stop_namenode(&mut self) -> Result<(), String> {
        let daemon = self.namenode.take();
        self.stop(daemon)
    }

    pub fn stop_datanode(&mut self, node: usize) -> Result<(), String> {
        let daemon = self.datanodes[node - 1].take();
        self.stop(daemon)
    }

    fn stop(&self, daemon: Option<Daemon>) -> Result<(), String> {
        let Some(Daemon { stop, task }) = daemon else { return Ok(()) };
        drop(stop);
        self.runtime.block_on(task).unwrap()
    }

    pub fn stop_all(&mut self) -> Result<(), String> {
        (1..=self.datanodes.len())
            .map(|node| self.stop_datanode(node))
            .fold(Ok(()), Result::and)
            .and(self.stop_namenode())
    }

    /// Stops every daemon and loses all that was not synced.
    pub fn cut_power(&mut self) {
        self.disk.freeze();
        assert!(self.stop_all().is_err(), "the NameNode cannot have written its checkpoint");
        self.disk.power_cut().unwrap();
    }

    pub fn config_on(&self, node: usize) -> Config {
        let mut config = self.config.clone();
        config.set("heddle.node.address", format!("127.0.0.{node}"));
        config
    }

    /// A client on a node, which need not have a DataNode.
    pub fn client(&self, node: usize) -> Client {
        Client::from_config(&self.config_on(node)).unwrap()
    }

    pub fn data_dir(&self, node: usize) -> PathBuf {
        self.dir.path().join(format!("data/node{node}"))
    }

    /// A node's data files, finalized or not.
    pub fn block_files(&self, node: usize) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.into()],
            }
        }
        let is_block =
            |file: &PathBuf| file.extension().is_none() && file.to_string_lossy().contains("/blk_");
        walk(&self.data_dir(node)).into_iter().filter(is_block).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.stop_all();
    }
}

pub fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

pub fn write(client: &Client, path: &str, contents: &[u8]) {
    let mut file = client.create(path, &CreateOptions::default()).unwrap();
    file.write_all(contents).unwrap();
    file.close().unwrap();
}

pub fn read(client: &Client, path: &str) -> Result<Vec<u8>, HdfsError> {
    let mut file = client.open(path)?;
    let mut contents = vec![0; file.len() as usize];
    assert_eq!(file.read_at(&mut contents, 0)?, contents.len());
    Ok(contents)
}

/// The last digit of each holder's address, in the order in which `client` would try them.
pub fn holders(client: &Client, path: &str) -> Vec<String> {
    let blocks = client.locations(path).unwrap().blocks;
    blocks
        .iter()
        .map(|block| block.locs.iter().map(|node| &node.id.ip_addr["127.0.0.".len()..]).collect())
        .collect()
}
