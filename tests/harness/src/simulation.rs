//! Nodes and masters that speak YARN's protocols but run nothing, to load any ResourceManager.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, OnceLock};

use heddle_common::Config;
use heddle_common::ids::{ApplicationId, ContainerId};
use heddle_common::ipc::{self, Identity, RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_common::net::{Address, Dialer};
use heddle_common::security::{Credentials, SecretKey};
use heddle_yarn::protocol::{containers, tracker};
use heddle_yarn::tokens::ContainerClaim;
use heddle_yarn::{
    AllocateRequest, ApplicationSubmission, FinalStatus, LaunchContext, MasterClient, NodeId, Resource,
    ResourceRequest, YarnClient, proto, settings,
};
use nix::sys::resource::{self, getrlimit, setrlimit};

use crate::wait_for;

pub const SMALL: Resource = Resource::new(1024, 1);
const NODES_IN_A_SUBNET: usize = 250;

/// What the nodes learn from the ResourceManager.
#[derive(Default)]
struct Launches {
    node_key: OnceLock<SecretKey>,
    credentials: Mutex<HashMap<ApplicationId, Credentials>>,
}

impl TokenVerifier for Launches {
    fn verify(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        let password = self.node_key.get().expect("a registered node").sign(identifier);
        Ok(TokenGrant { user: "launcher".to_owned(), password })
    }
}

/// Each node listens on a loopback address of its own, and accepts the launch of masters there.
pub struct Nodes {
    config: Config,
    tracker: ipc::Client,
    yarn: YarnClient,
    /// With the id of its last heartbeat's answer.
    nodes: Vec<(NodeId, Mutex<i32>)>,
    launches: Arc<Launches>,
    runtime: tokio::runtime::Runtime,
}

impl Nodes {
    pub fn register(config: &Config, count: usize, size: Resource) -> Self {
        let (_, most_files) = getrlimit(resource::Resource::RLIMIT_NOFILE).expect("a limit");
        setrlimit(resource::Resource::RLIMIT_NOFILE, most_files, most_files).expect("room for listeners");
        let address = config.get(&settings::RM_TRACKER_ADDRESS).expect("an address");
        let dialer = Dialer::from_config(config).expect("a dialer");
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let mut nodes = Self {
            config: config.clone(),
            tracker: ipc::Client::new(address, Identity::current(), dialer),
            yarn: YarnClient::new(config).expect("an address"),
            nodes: Vec::new(),
            launches: Arc::default(),
            runtime: runtime.expect("a runtime"),
        };
        (0..count).for_each(|index| nodes.add(index, size));
        wait_for("the nodes to run", || {
            nodes.heartbeat_all();
            (nodes.yarn.nodes().expect("a list of nodes").len() == count).then_some(())
        });
        nodes
    }

    fn add(&mut self, index: usize, size: Resource) {
        let host =
            Ipv4Addr::new(127, 1, (index / NODES_IN_A_SUBNET) as u8, (index % NODES_IN_A_SUBNET) as u8 + 1);
        let listener = self.runtime.block_on(tokio::net::TcpListener::bind((host, 0))).expect("a free port");
        let id = NodeId { host: host.to_string(), port: listener.local_addr().expect("an address").port() };
        let router = Router::new(self.launches.clone())
            .route(&containers::START, |launches, _, request| async move { start(&launches, request) })
            .route(&containers::STOP, |_, _, _| async { Ok(Default::default()) });
        self.runtime.spawn(router.tokens(self.launches.clone()).serve(listener));

        let request = proto::RegisterNodeManagerRequest {
            node_id: Some(id.clone().into()),
            http_port: Some(id.port.into()),
            resource: Some(size.into()),
            ..Default::default()
        };
        let reply = self.tracker.call(&tracker::REGISTER, &request).expect("a registration");
        let key = reply.nm_token_master_key.unwrap_or_else(|| panic!("{:?}", reply.diagnostics_message));
        self.launches.node_key.get_or_init(|| SecretKey::from_bytes(key.bytes()));
        self.nodes.push((id, Mutex::new(0)));
    }

    pub fn heartbeat(&self, index: usize) {
        self.report(index, Vec::new());
    }

    fn report(&self, index: usize, containers_statuses: Vec<proto::ContainerStatus>) {
        let (id, response_id) = &self.nodes[index];
        let mut response_id = response_id.lock().expect("no heartbeat failed");
        let health = proto::NodeHealthStatus { is_node_healthy: Some(true), ..Default::default() };
        let status = proto::NodeStatus {
            node_id: Some(id.clone().into()),
            response_id: Some(*response_id),
            containers_statuses,
            node_health_status: Some(health),
            containers_utilization: Some(Default::default()),
            node_utilization: Some(Default::default()),
        };
        let request = proto::NodeHeartbeatRequest { node_status: Some(status), ..Default::default() };
        let reply = self.tracker.call(&tracker::HEARTBEAT, &request).expect("an answer to a heartbeat");
        assert_eq!(reply.node_action(), proto::NodeAction::Normal, "{}", reply.diagnostics_message());
        *response_id = reply.response_id();
    }

    pub fn heartbeat_all(&self) {
        (0..self.nodes.len()).for_each(|index| self.heartbeat(index));
    }

    /// How many containers the ResourceManager counts on the nodes.
    pub fn granted_containers(&self) -> usize {
        self.yarn.nodes().expect("a list of nodes").iter().map(|node| node.containers as usize).sum()
    }

    /// Submits an application with a small master.
    pub fn submit(&self, user: &str, queue: &str, priority: Option<i32>) -> ApplicationId {
        let yarn =
            YarnClient::with_identity(&self.config, Identity::User(user.to_owned())).expect("an address");
        let id = yarn.new_application().expect("an id").id;
        let launch = LaunchContext { commands: vec!["true".to_owned()], ..LaunchContext::default() };
        let submission = ApplicationSubmission::new(id, "simulated", SMALL, launch);
        yarn.submit(ApplicationSubmission { queue: queue.to_owned(), priority, ..submission })
            .expect("admission");
        // Stock admits in the background, and the order of admission decides who goes first.
        let state = wait_for("admission", || {
            let state = yarn.report(id).expect("a report").state;
            (state >= heddle_yarn::ApplicationState::Accepted).then_some(state)
        });
        assert!(!state.is_final(), "{}", yarn.report(id).expect("a report").diagnostics);
        id
    }

    /// The application's master, registered, if the ResourceManager has launched it since the last call.
    pub fn take_master(&self, id: ApplicationId, container: Resource) -> Option<Master> {
        let credentials = self.launches.credentials.lock().expect("no launch failed").remove(&id)?;
        let client = MasterClient::new(&self.config, &credentials).expect("a master's token");
        client.register(&Address::new("127.0.0.1", 0), None).expect("a registration");
        Some(Master { client, container, held: VecDeque::new() })
    }

    /// Sends heartbeats until the application's master runs and holds this many small containers.
    pub fn run_master(&self, id: ApplicationId, containers: usize) -> Master {
        let mut master = wait_for("a master's launch", || {
            self.heartbeat_all();
            self.take_master(id, SMALL)
        });
        wait_for("grants", || {
            self.heartbeat_all();
            master.allocate(containers, 0);
            (master.held() == containers).then_some(())
        });
        master
    }

    /// Reports that the master of an application on the first node has exited, and waits for the end.
    pub fn end_master(&self, id: ApplicationId) {
        let yarn = &self.yarn;
        let container = yarn.attempts(id).expect("an attempt")[0].master_container.expect("a master");
        let exit = proto::ContainerStatus {
            container_id: Some(container.into()),
            state: Some(proto::ContainerState::CComplete.into()),
            exit_status: Some(0),
            ..Default::default()
        };
        self.report(0, vec![exit]);
        wait_for("an application's end", || {
            yarn.report(id).expect("a report").state.is_final().then_some(())
        });
    }
}

fn start(
    launches: &Launches,
    request: proto::StartContainersRequest,
) -> Result<proto::StartContainersResponse, RemoteError> {
    let mut reply = proto::StartContainersResponse::default();
    for start in request.start_container_request {
        let container =
            ContainerClaim::parse(&start.container_token.unwrap_or_default().identifier)?.container;
        let launch = LaunchContext::try_from(start.container_launch_context.unwrap_or_default())?;
        let mut credentials = launches.credentials.lock().expect("no launch failed");
        credentials.insert(
            container.attempt.application,
            Credentials::decode(&launch.tokens).expect("a master's tokens"),
        );
        reply.succeeded_requests.push(container.into());
    }
    Ok(reply)
}

/// Holds containers of one size, and never starts them.
pub struct Master {
    client: MasterClient,
    container: Resource,
    /// Oldest first.
    held: VecDeque<ContainerId>,
}

impl Master {
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Releases its `releasing` oldest containers, asks for what it then lacks of `wanted`, and returns how
    /// many it was granted.
    pub fn allocate(&mut self, wanted: usize, releasing: usize) -> usize {
        let releasing = releasing.max(self.held.len().saturating_sub(wanted)).min(self.held.len());
        let releases = self.held.drain(..releasing).collect();
        let lacking = (wanted - self.held.len()) as u32;
        let asks = vec![ResourceRequest::new(1, ResourceRequest::ANYWHERE, self.container, lacking)];
        let request = AllocateRequest { asks, releases, ..AllocateRequest::default() };
        let news = self.client.allocate(&request).expect("an allocation");
        self.held.extend(news.granted.iter().map(|container| container.id));
        for ended in
            news.completed.iter().filter(|ended| ended.exit_status == heddle_yarn::exit_status::PREEMPTED)
        {
            self.held.retain(|id| *id != ended.id);
        }
        news.granted.len()
    }

    pub fn finish(self) {
        self.client.finish(FinalStatus::Succeeded, "").expect("an end");
    }
}
