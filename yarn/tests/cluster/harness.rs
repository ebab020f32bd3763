use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use heddle_common::ids::ApplicationId;
use heddle_common::ipc::Identity;
use heddle_common::net::Address;
use heddle_common::security::Credentials;
use heddle_common::{Config, describe};
use heddle_nodemanager::NodeManager;
use heddle_resourcemanager::ResourceManager;
use heddle_yarn::*;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub const SMALL: Resource = Resource::new(128, 1);
pub const NODE_MB: u64 = 1024;

pub const TWO_QUEUES: [(&str, &str); 4] = [
    ("yarn.scheduler.capacity.root.queues", "a,b"),
    ("yarn.scheduler.capacity.root.a.capacity", "50"),
    ("yarn.scheduler.capacity.root.b.capacity", "50"),
    ("yarn.cluster.max-application-priority", "5"),
];

pub struct Cluster {
    pub config: Config,
    pub client: YarnClient,
    pub manager: Option<ResourceManager>,
    pub nodes: Vec<NodeManager>,
    runtime: Runtime,
    dir: TempDir,
}

impl Cluster {
    pub fn start(nodes: usize, settings: &[(&str, &str)]) -> Self {
        // Not in $TMPDIR, which may be private: other users and PUBLIC files need the way here open.
        let dir = TempDir::new_in("/tmp").unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o1777)).unwrap();
        let mut config = Config::new();
        ResourceManager::use_any_ports(&mut config);
        config.set("yarn.nodemanager.webapp.address", "${heddle.node.address}:0");
        config.set("hadoop.tmp.dir", dir.path().display()).set("mapreduce.shuffle.port", 0);
        config
            .set("yarn.nodemanager.resource.memory-mb", NODE_MB)
            .set("yarn.nodemanager.resource.cpu-vcores", 2);
        // No regular heartbeat falls within a test, so whatever waited for one would miss its deadline.
        config.set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "5m");
        for (key, value) in settings {
            config.set(key, value);
        }
        let runtime = Runtime::new().unwrap();
        let manager = runtime.block_on(ResourceManager::start(&config)).unwrap();
        manager.publish_addresses(&mut config);
        let client = YarnClient::new(&config).unwrap();
        let mut cluster = Self { config, client, manager: Some(manager), nodes: Vec::new(), runtime, dir };
        (0..nodes).for_each(|_| cluster.add_node(&[]).unwrap());
        cluster
    }

    pub fn add_node(&mut self, settings: &[(&str, &str)]) -> Result<(), String> {
        let number = self.nodes.len() + 1;
        let mut config = self.config.clone();
        config.set("heddle.node.address", format!("127.0.0.{number}"));
        config.set("yarn.nodemanager.local-dirs", self.path(format!("node{number}")).display());
        for (key, value) in settings {
            config.set(key, value);
        }
        let node = self.runtime.block_on(NodeManager::start(&config)).map_err(|error| describe(&error))?;
        if !self.runtime.block_on(node.joined()) {
            return Err(describe(
                &self.runtime.block_on(node.run_until(std::future::pending())).unwrap_err(),
            ));
        }
        self.nodes.push(node);
        Ok(())
    }

    pub fn stop_node(&mut self, index: usize) {
        self.runtime.block_on(self.nodes.remove(index).run_until(async {})).unwrap();
    }

    /// Waits for a node to stop by itself, and returns its reason.
    pub fn await_node_failure(&mut self, index: usize) -> String {
        describe(
            &self.runtime.block_on(self.nodes.remove(index).run_until(std::future::pending())).unwrap_err(),
        )
    }

    pub fn stop_manager(&mut self) {
        if let Some(manager) = self.manager.take() {
            self.runtime.block_on(manager.run_until(async {})).unwrap();
        }
    }

    pub fn restart_manager(&mut self) {
        self.stop_manager();
        // A child that another test is starting holds copies of our sockets and locks until it execs.
        self.manager = Some(eventually("the restart", || {
            self.runtime.block_on(ResourceManager::start(&self.config)).ok()
        }));
        self.client = YarnClient::new(&self.config).unwrap();
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn client_as(&self, user: &str) -> YarnClient {
        YarnClient::with_identity(&self.config, Identity::User(user.to_owned())).unwrap()
    }

    /// A container that runs `script` in bash, with the test's folder in `$DIR`.
    pub fn script(&self, script: &str) -> LaunchContext {
        LaunchContext {
            commands: vec!["exec bash -c".to_owned(), LaunchContext::quote(script)],
            environment: [("DIR".to_owned(), self.path("").display().to_string())].into(),
            ..LaunchContext::default()
        }
    }

    pub fn submission(&self, master: LaunchContext) -> ApplicationSubmission {
        ApplicationSubmission::new(self.client.new_application().unwrap().id, "test", SMALL, master)
    }

    pub fn submit(&self, master: LaunchContext) -> ApplicationId {
        let submission = self.submission(master);
        let id = submission.id;
        self.client.submit(submission).unwrap();
        id
    }

    /// Submits a master that hands its tokens over and sleeps, so that the test can act in its place.
    pub fn submit_puppet(&self, client: &YarnClient) -> ApplicationId {
        let script = "cp container_tokens tmp/t; echo $$ > $DIR/$CONTAINER_ID.pid
                      mv tmp/t $DIR/${CONTAINER_ID/_e??_/_}.tokens; exec sleep 600";
        let submission = self.submission(self.script(script));
        let id = submission.id;
        client.submit(submission).unwrap();
        id
    }

    pub fn credentials(&self, id: ApplicationId, attempt: i32) -> Credentials {
        let file =
            self.path(format!("container_{}_{:04}_{attempt:02}_000001.tokens", id.cluster_timestamp, id.id));
        Credentials::decode(&eventually("the master's tokens", || fs::read(&file).ok())).unwrap()
    }

    pub fn master_of(&self, id: ApplicationId, attempt: i32) -> Master {
        let client = MasterClient::new(&self.config, &self.credentials(id, attempt)).unwrap();
        let registration =
            client.register(&Address::new("master.test", 7), Some("http://master.test/")).unwrap();
        Master { id, client, registration }
    }

    pub fn unmanaged_master(&self, id: ApplicationId, tracking_url: Option<&str>) -> Master {
        let token = self.client.await_master_token(id).unwrap().unwrap();
        let client = MasterClient::with_token(&self.config, token).unwrap();
        let registration = client.register(&Address::new("127.0.0.1", 7), tracking_url).unwrap();
        Master { id, client, registration }
    }

    pub fn master(&self) -> Master {
        self.master_of(self.submit_puppet(&self.client), 1)
    }

    pub fn await_end(&self, id: ApplicationId) -> ApplicationReport {
        let mut known = ApplicationState::New;
        eventually("the application's end", || {
            let report = self.client.await_change(id, known).unwrap();
            known = report.state;
            known.is_final().then_some(report)
        })
    }

    /// Waits for a container to write one line into `$DIR/name`.
    pub fn line(&self, name: &str) -> String {
        eventually(name, || Some(fs::read_to_string(self.path(name)).ok()?.strip_suffix('\n')?.to_owned()))
    }

    pub fn resource(&self, name: &str, contents: &str, visibility: Visibility) -> LocalResource {
        let path = self.path(name);
        fs::write(&path, contents).unwrap();
        let modified = fs::metadata(&path).unwrap().modified().unwrap().duration_since(UNIX_EPOCH).unwrap();
        LocalResource {
            url: format!("file:{}", path.display()),
            size: contents.len() as u64,
            modified_ms: modified.as_millis() as u64,
            kind: ResourceKind::File,
            visibility,
            pattern: None,
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        while !self.nodes.is_empty() {
            self.stop_node(0);
        }
        self.stop_manager();
    }
}

/// The test, acting as an application's master.
pub struct Master {
    pub id: ApplicationId,
    pub client: MasterClient,
    pub registration: Registration,
}

impl Master {
    /// A container on `host`, which must be granted by the very call that asks for it.
    pub fn container_on(&self, host: &str) -> Container {
        let asks =
            [host, ResourceRequest::ANYWHERE].map(|place| ResourceRequest::new(20, place, SMALL, 1)).into();
        let mut allocation = self.client.allocate(&AllocateRequest { asks, ..Default::default() }).unwrap();
        assert_eq!(allocation.granted.len(), 1);
        allocation.granted.remove(0)
    }

    pub fn container(&self) -> Container {
        self.container_on("127.0.0.1")
    }

    pub fn start(&self, launch: LaunchContext) -> Container {
        let container = self.container();
        self.client.nodes().start(&container, launch).unwrap();
        container
    }

    pub fn await_exit(&self) -> ContainerStatus {
        eventually("a container's exit", || {
            self.client.await_news().unwrap();
            self.client.allocate(&AllocateRequest::default()).unwrap().completed.pop()
        })
    }

    pub fn run(&self, launch: LaunchContext) -> ContainerStatus {
        self.start(launch);
        self.await_exit()
    }

    #[track_caller]
    pub fn run_to_success(&self, launch: LaunchContext) {
        let status = self.run(launch);
        assert_eq!(status.exit_status, 0, "{}", status.diagnostics);
    }
}

/// Makes one HTTP request, and returns the answer's status, head and body.
pub fn http(address: &Address, method: &str, path: &str, body: &str) -> (u16, String, String) {
    let mut stream = TcpStream::connect(address.to_string()).unwrap();
    let length = body.len();
    write!(stream, "{method} {path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {length}\r\n\r\n{body}")
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), head.to_owned(), body.to_owned())
}

#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A zombie counts as dead: reaping an orphan is up to the host's init.
pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn await_death(pid: &str) {
    eventually("a process's death", || (!is_alive(pid)).then_some(()));
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl std::error::Error>, part: &str) {
    assert_contains(&describe(&result.err().expect("it should have been refused")), part);
}
