use std::collections::HashMap;
use std::sync::Arc;

use heddle_common::ids::ContainerId;
use heddle_common::ipc::{self, Identity};
use heddle_common::net::Dialer;
use heddle_common::security::Token;
use parking_lot::Mutex;

use crate::protocol::containers::{START, STOP};
use crate::{Container, LaunchContext, NodeId, SHUFFLE_SERVICE, YarnError, proto};

/// What a NodeManager says when it accepts a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Started {
    /// `None` if the node has no shuffle service.
    pub shuffle_port: Option<u16>,
}

/// Starts and stops one attempt's containers, on any node.
#[derive(Clone)]
pub struct NodeClient {
    dialer: Dialer,
    nodes: Arc<Mutex<HashMap<NodeId, (Token, ipc::Client)>>>,
}

impl NodeClient {
    pub fn new(dialer: Dialer) -> Self {
        Self { dialer, nodes: Arc::default() }
    }

    /// Keeps the token with which to call `node`.
    pub fn add_token(&self, node: NodeId, token: Token) {
        let mut nodes = self.nodes.lock();
        if nodes.get(&node).is_none_or(|(known, _)| *known != token) {
            let rpc = ipc::Client::new(node.address(), Identity::Token(token.clone()), self.dialer.clone());
            nodes.insert(node, (token, rpc));
        }
    }

    /// Returns once the node has accepted the container. Any later failure arrives through `allocate`.
    pub fn start(&self, container: &Container, launch: LaunchContext) -> Result<Started, YarnError> {
        let start = proto::StartContainerRequest {
            container_launch_context: Some(launch.into()),
            container_token: Some(container.token.clone()),
        };
        let request = proto::StartContainersRequest { start_container_request: vec![start] };
        let reply = self.rpc(&container.node)?.call(&START, &request)?;
        check(&container.node, container.id, reply.failed_requests)?;
        let shuffle = reply.services_meta_data.iter().find(|service| service.key() == SHUFFLE_SERVICE);
        let port = shuffle.and_then(|service| service.value().try_into().ok()).map(i32::from_be_bytes);
        Ok(Started { shuffle_port: port.and_then(|port| port.try_into().ok()) })
    }

    /// Asks the node to end the container. Its completion arrives through `allocate`.
    pub fn stop(&self, node: &NodeId, container: ContainerId) -> Result<(), YarnError> {
        let request = proto::StopContainersRequest { container_id: vec![container.into()] };
        check(node, container, self.rpc(node)?.call(&STOP, &request)?.failed_requests)
    }

    fn rpc(&self, node: &NodeId) -> Result<ipc::Client, YarnError> {
        let rpc = self.nodes.lock().get(node).map(|(_, rpc)| rpc.clone());
        rpc.ok_or_else(|| YarnError::NoNodeToken(node.clone()))
    }
}

fn check(
    node: &NodeId,
    container: ContainerId,
    failures: Vec<proto::ContainerExceptionMap>,
) -> Result<(), YarnError> {
    let Some(failure) = failures.into_iter().next() else { return Ok(()) };
    let message = failure.exception.and_then(|exception| exception.message).unwrap_or_default();
    Err(YarnError::Refused { node: node.clone(), container, message })
}
