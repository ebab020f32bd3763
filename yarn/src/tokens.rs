//! What YARN's three kinds of token claim.
//!
//! A token's identifier is its claim as protobuf, and its password is the HMAC of the identifier. The
//! ResourceManager signs each kind with a key of its own, so none can pass for another.

use heddle_common::ids::{AttemptId, ContainerId};
use heddle_common::ipc::RemoteError;
use heddle_common::security::{SecretKey, Token};
use prost::Message;

use crate::{InvalidRecord, NodeId, Resource, present, proto, required};

/// Lets an attempt's master call the ResourceManager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MasterClaim {
    pub attempt: AttemptId,
}

impl MasterClaim {
    pub const KIND: &str = "YARN_AM_RM_TOKEN";

    pub fn sign(&self, key: &SecretKey) -> Token {
        let identifier = proto::AmrmTokenIdentifier { app_attempt_id: Some(self.attempt.into()) };
        // Clients find this token by its kind and fill in the service themselves.
        sign(&identifier, key, Self::KIND, String::new())
    }

    pub fn parse(identifier: &[u8]) -> Result<Self, RemoteError> {
        parse(identifier, Self::KIND, |wire: proto::AmrmTokenIdentifier| {
            Ok(Self { attempt: required(wire.app_attempt_id, "attempt id")? })
        })
    }
}

/// Lets an attempt's master call one NodeManager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClaim {
    pub attempt: AttemptId,
    pub node: NodeId,
    pub user: String,
}

impl NodeClaim {
    pub const KIND: &str = "NMToken";

    pub fn sign(&self, key: &SecretKey) -> Token {
        let identifier = proto::NmTokenIdentifier {
            app_attempt_id: Some(self.attempt.into()),
            node_id: Some(self.node.clone().into()),
            app_submitter: Some(self.user.clone()),
        };
        sign(&identifier, key, Self::KIND, self.node.to_string())
    }

    pub fn parse(identifier: &[u8]) -> Result<Self, RemoteError> {
        parse(identifier, Self::KIND, |wire: proto::NmTokenIdentifier| {
            Ok(Self {
                attempt: required(wire.app_attempt_id, "attempt id")?,
                node: required(wire.node_id, "node id")?,
                user: present(wire.app_submitter, "submitter")?,
            })
        })
    }
}

/// Lets its holder start one container on one node. The NodeManager believes nothing else about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerClaim {
    pub container: ContainerId,
    /// The node's id as text.
    pub node: String,
    pub user: String,
    /// Whether the cluster's owner or root submitted the application, under whatever name.
    pub submitted_by_owner: bool,
    pub resource: Resource,
    pub expires_ms: u64,
}

impl ContainerClaim {
    pub const KIND: &str = "ContainerToken";

    pub fn sign(&self, key: &SecretKey) -> Token {
        let identifier = proto::ContainerTokenIdentifier {
            container_id: Some(self.container.into()),
            nm_host_addr: Some(self.node.clone()),
            app_submitter: Some(self.user.clone()),
            resource: Some(self.resource.into()),
            expiry_time_stamp: Some(self.expires_ms as i64),
            submitted_by_owner: Some(self.submitted_by_owner),
        };
        sign(&identifier, key, Self::KIND, self.node.clone())
    }

    /// Reads the claim without checking the token's password.
    pub fn parse(identifier: &[u8]) -> Result<Self, RemoteError> {
        parse(identifier, Self::KIND, |wire: proto::ContainerTokenIdentifier| {
            Ok(Self {
                container: required(wire.container_id, "container id")?,
                submitted_by_owner: wire.submitted_by_owner(),
                expires_ms: wire.expiry_time_stamp().max(0) as u64,
                resource: required(wire.resource, "resource")?,
                node: present(wire.nm_host_addr, "node")?,
                user: present(wire.app_submitter, "submitter")?,
            })
        })
    }
}

fn sign(identifier: &impl Message, key: &SecretKey, kind: &str, service: String) -> Token {
    let identifier = identifier.encode_to_vec();
    Token { password: key.sign(&identifier), identifier, kind: kind.to_owned(), service }
}

fn parse<W: Message + Default, T>(
    identifier: &[u8],
    kind: &str,
    validate: impl FnOnce(W) -> Result<T, InvalidRecord>,
) -> Result<T, RemoteError> {
    let wire = W::decode(identifier).map_err(|error| InvalidRecord(error.to_string()));
    wire.and_then(validate)
        .map_err(|error| RemoteError::invalid_token(format!("not a valid {kind}: {error}")))
}
