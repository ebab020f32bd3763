//! What a NodeManager tells a container through its environment.

use std::path::PathBuf;
use std::str::FromStr;

use heddle_common::ids::ContainerId;
use heddle_common::security::Credentials;

use crate::{NodeId, YarnError};

/// The surroundings of the container that this process runs in.
#[derive(Clone)]
pub struct ContainerEnvironment {
    pub container: ContainerId,
    pub node: NodeId,
    pub node_http_port: u16,
    /// The application's folders on this node. They outlive the container.
    pub local_dirs: Vec<PathBuf>,
    /// The submitter.
    pub user: String,
    pub credentials: Credentials,
}

impl ContainerEnvironment {
    pub fn from_env() -> Result<Self, YarnError> {
        let credentials = Credentials::from_env().map_err(|error| {
            YarnError::NotInContainer(format!(
                "its tokens are unreadable: {}",
                heddle_common::describe(&error)
            ))
        })?;
        Ok(Self {
            container: variable("CONTAINER_ID")?,
            node: NodeId { host: variable("NM_HOST")?, port: variable("NM_PORT")? },
            node_http_port: variable("NM_HTTP_PORT")?,
            local_dirs: variable::<String>("LOCAL_DIRS")?.split(',').map(PathBuf::from).collect(),
            user: variable("USER")?,
            credentials,
        })
    }
}

fn variable<T: FromStr>(name: &str) -> Result<T, YarnError> {
    let text = std::env::var(name).map_err(|_| YarnError::NotInContainer(format!("{name} is not set")))?;
    text.parse().map_err(|_| YarnError::NotInContainer(format!("{name} has the invalid value {text:?}")))
}
