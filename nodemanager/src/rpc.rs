//! The calls of masters and of the ResourceManager's launcher, and the checks of their tokens.

use std::sync::Arc;

use heddle_common::ids::ContainerId;
use heddle_common::ipc::{Call, RemoteError, Router, TokenGrant, TokenVerifier};
use heddle_common::security::Token;
use heddle_common::{clock, describe};
use heddle_yarn::protocol::containers::{START, STOP};
use heddle_yarn::protocol::exception;
use heddle_yarn::tokens::{ContainerClaim, NodeClaim};
use heddle_yarn::{SHUFFLE_SERVICE, each, exit_status, present, proto, required};

use crate::node::{Keys, Node};
use crate::process::StopReason;

type Reply<T> = Result<T, RemoteError>;

pub fn router(node: Arc<Node>) -> Router<Arc<Node>> {
    Router::new(node.clone()).route(&START, start).route(&STOP, stop).tokens(node)
}

/// What the shuffle service tells masters and containers: its port, as Java writes an `int`.
pub fn shuffle_metadata(port: u16) -> Vec<u8> {
    i32::from(port).to_be_bytes().to_vec()
}

impl TokenVerifier for Node {
    fn verify(&self, identifier: &[u8]) -> Reply<TokenGrant> {
        let claim = NodeClaim::parse(identifier)?;
        if claim.node != self.id {
            return Err(RemoteError::invalid_token(format!(
                "the token is for {}, not for {}",
                claim.node, self.id
            )));
        }
        Ok(TokenGrant { user: claim.user, password: keys(self)?.node.sign(identifier) })
    }
}

fn keys(node: &Node) -> Reply<Keys> {
    let unregistered = || RemoteError::new(RemoteError::RETRIABLE, "the NodeManager has not registered yet");
    node.keys.read().clone().ok_or_else(unregistered)
}

fn caller_of(call: &Call) -> Reply<NodeClaim> {
    let missing = || RemoteError::access_denied(format!("this call needs an {}", NodeClaim::KIND));
    NodeClaim::parse(call.caller.token.as_deref().ok_or_else(missing)?)
}

async fn start(
    node: Arc<Node>,
    call: Call,
    request: proto::StartContainersRequest,
) -> Reply<proto::StartContainersResponse> {
    let caller = caller_of(&call)?;
    let started =
        tokio::task::spawn_blocking(move || start_all(&node, &caller, request.start_container_request));
    started.await.map_err(|error| RemoteError::new(RemoteError::SERVER_FAULT, error.to_string()))?
}

fn start_all(
    node: &Arc<Node>,
    caller: &NodeClaim,
    requests: Vec<proto::StartContainerRequest>,
) -> Reply<proto::StartContainersResponse> {
    let shuffle = proto::StringBytesMap {
        key: Some(SHUFFLE_SERVICE.to_owned()),
        value: Some(shuffle_metadata(node.shuffle.port())),
    };
    let mut response =
        proto::StartContainersResponse { services_meta_data: vec![shuffle], ..Default::default() };
    for request in requests {
        let token = present(request.container_token, "container token")?;
        let claim = ContainerClaim::parse(&token.identifier)?;
        let started = authorize(node, caller, &claim, &token).and_then(|()| {
            let context = required(request.container_launch_context, "launch context")?;
            node.start(&claim, context).map_err(|error| RemoteError::new(exception::YARN, describe(&error)))
        });
        match started {
            Ok(()) => response.succeeded_requests.push(claim.container.into()),
            Err(error) => response.failed_requests.push(failure(claim.container, error)),
        }
    }
    Ok(response)
}

fn authorize(node: &Node, caller: &NodeClaim, claim: &ContainerClaim, token: &Token) -> Reply<()> {
    let problem = if !keys(node)?.container.verify(&token.identifier, &token.password) {
        "the ResourceManager did not sign the container token".to_owned()
    } else if claim.node != node.id.to_string() {
        format!("the container token is for {}", claim.node)
    } else if claim.expires_ms < clock::now_ms() {
        "the container token has expired; if it is new, check the hosts' clocks".to_owned()
    } else {
        return check_owner(caller, claim.container);
    };
    Err(RemoteError::invalid_token(problem))
}

fn check_owner(caller: &NodeClaim, container: ContainerId) -> Reply<()> {
    if caller.attempt.application == container.attempt.application {
        return Ok(());
    }
    Err(RemoteError::new(exception::YARN, format!("{container} does not belong to {}", caller.attempt)))
}

async fn stop(
    node: Arc<Node>,
    call: Call,
    request: proto::StopContainersRequest,
) -> Reply<proto::StopContainersResponse> {
    let reason = StopReason::new(exit_status::KILLED_BY_MASTER, "Container killed by the ApplicationMaster.");
    let caller = caller_of(&call)?;
    let mut response = proto::StopContainersResponse::default();
    for container in each::<_, ContainerId>(request.container_id)? {
        match check_owner(&caller, container) {
            Ok(()) => {
                node.stop(container, reason.clone());
                response.succeeded_requests.push(container.into());
            }
            Err(error) => response.failed_requests.push(failure(container, error)),
        }
    }
    Ok(response)
}

fn failure(container: ContainerId, error: RemoteError) -> proto::ContainerExceptionMap {
    let exception =
        proto::SerializedException { message: Some(error.message), class_name: Some(error.class) };
    proto::ContainerExceptionMap { container_id: Some(container.into()), exception: Some(exception) }
}
