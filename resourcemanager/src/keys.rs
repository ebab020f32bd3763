use heddle_common::ids::AttemptId;
use heddle_common::net::host_and_port;
use heddle_common::security::{SecretKey, Token};
use heddle_yarn::Container;
use heddle_yarn::tokens::{ContainerClaim, NodeClaim};
use serde::{Deserialize, Serialize};

use crate::cluster::{Grant, Site, Submitter};

/// The keys that sign tokens. NodeManagers are given the last two.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keys {
    pub master: SecretKey,
    pub node: SecretKey,
    pub container: SecretKey,
}

impl Keys {
    pub fn generate() -> Self {
        Self { master: SecretKey::generate(), node: SecretKey::generate(), container: SecretKey::generate() }
    }

    /// The grant with the token that lets its holder start it until `expires_ms`.
    pub fn container(&self, grant: &Grant, submitter: &Submitter, expires_ms: u64) -> Container {
        let claim = ContainerClaim {
            container: grant.id,
            node: host_and_port(&grant.site.id.host, grant.site.id.port),
            user: submitter.user.clone(),
            submitted_by_owner: submitter.is_owner,
            resource: grant.shape.resource,
            expires_ms,
        };
        Container {
            id: grant.id,
            node: grant.site.id.clone(),
            node_http_port: grant.site.http_port,
            resource: grant.shape.resource,
            priority: grant.shape.priority,
            request_id: grant.shape.request_id,
            token: claim.sign(&self.container),
        }
    }

    /// The token with which an attempt's master calls a node.
    pub fn node_token(&self, attempt: AttemptId, site: &Site, submitter: &Submitter) -> Token {
        NodeClaim { attempt, node: site.id.clone(), user: submitter.user.clone() }.sign(&self.node)
    }
}
