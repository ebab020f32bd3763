//! Sessions with a ZooKeeper ensemble, in which only the cluster's own identity can see its nodes.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use zookeeper_client::{Acls, CreateMode, CreateOptions};
pub use zookeeper_client::{Client, Error, MultiWriter};

use super::settings::{ADDRESS, AUTH, SESSION_TIMEOUT};
use crate::config::read_text;
use crate::security::random_bytes;
use crate::{Config, ConfigError};

pub const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::creator_all());
pub const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::creator_all());
/// ZooKeeper drops a connection that sends more than a megabyte at once.
pub const LONGEST_REQUEST: usize = 900_000;

#[derive(Clone)]
pub struct Ensemble {
    address: String,
    credentials: String,
    session_timeout: Duration,
    /// The node under which all of one service's are.
    root: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ZooKeeperError {
    #[error("ZooKeeper at {address} does not answer ({cause})")]
    Unreachable { address: String, cause: Error },
    #[error("{root} in ZooKeeper belongs to another identity; give every daemon the same {key}", key = AUTH.key)]
    Foreign { root: String },
    #[error("{root} in ZooKeeper is open to everyone, so its contents cannot be trusted; delete it")]
    Open { root: String },
    #[error("another daemon has taken over")]
    Deposed,
    #[error("ZooKeeper refused a request: {0}")]
    Request(#[from] Error),
}

impl Ensemble {
    pub fn from_config(config: &Config, root: String) -> Result<Self, ConfigError> {
        let missing =
            || ConfigError::invalid(ADDRESS.key, "", "ZooKeeper's HOST:PORT, since high availability is on");
        let address = config.get(&ADDRESS)?.ok_or_else(missing)?.replace(char::is_whitespace, "");
        let session_timeout = config.get(&SESSION_TIMEOUT)?.0;
        Ok(Self { address, credentials: credentials(config)?, session_timeout, root })
    }

    pub fn session_timeout(&self) -> Duration {
        self.session_timeout
    }

    /// A new session, whose paths are below the root.
    pub async fn connect(&self) -> Result<Client, ZooKeeperError> {
        let connector = Client::connector()
            .with_session_timeout(self.session_timeout)
            // The longest that the library allows, since a busy server is slow to answer.
            .with_connection_timeout(self.session_timeout * 3 / 5)
            .with_auth("digest", self.credentials.as_bytes());
        let unreachable = |cause| ZooKeeperError::Unreachable { address: self.address.clone(), cause };
        let client = connector.connect(&self.address).await.map_err(unreachable)?;
        self.claim_root(&client).await.map_err(|error| match error {
            ZooKeeperError::Request(Error::NoAuth) => ZooKeeperError::Foreign { root: self.root.clone() },
            other => other,
        })?;
        let root = format!("{}{}", client.path().trim_end_matches('/'), self.root);
        client.chroot(root).map_err(|_| Error::BadArguments(&"the root is no path").into())
    }

    async fn claim_root(&self, client: &Client) -> Result<(), ZooKeeperError> {
        // Other clusters, with other identities, may keep theirs beside it.
        if let Some((parent, _)) = self.root.rsplit_once('/').filter(|(parent, _)| !parent.is_empty()) {
            client.mkdir(parent, &CreateMode::Persistent.with_acls(Acls::anyone_all())).await?;
        }
        create_missing(client, &self.root).await?;
        let (acls, _) = client.get_acl(&self.root).await?;
        if acls.iter().any(|acl| acl.scheme() != "digest") {
            return Err(ZooKeeperError::Open { root: self.root.clone() });
        }
        Ok(())
    }
}

/// Creates an empty node, unless it is there.
pub async fn create_missing(client: &Client, path: &str) -> Result<(), Error> {
    if client.check_stat(path).await?.is_some() {
        return Ok(());
    }
    match client.create(path, &[], &PERSISTENT).await {
        Ok(_) | Err(Error::NodeExists) => Ok(()),
        Err(error) => Err(error),
    }
}

/// `USER:PASSWORD`. No message repeats the setting's value.
fn credentials(config: &Config) -> Result<String, ConfigError> {
    let mut text = config.get(&AUTH)?;
    if let Some(file) = text.strip_prefix('@').map(Path::new) {
        if !file.exists() {
            generate(file).map_err(|source| ConfigError::Read { file: file.into(), source })?;
        }
        text = read_text(file)?;
    }
    let credentials = text.trim().strip_prefix("digest:").filter(|rest| rest.contains(':'));
    let expected = "digest:USER:PASSWORD, or @ and a file that holds that";
    credentials.map(str::to_owned).ok_or_else(|| ConfigError::invalid(AUTH.key, "(hidden)", expected))
}

/// Of two daemons that start together, both end up with the first one's file.
fn generate(file: &Path) -> io::Result<()> {
    let dir = file.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    writeln!(draft, "digest:heddle:{}", hex::encode(random_bytes::<24>()))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => Err(refusal.error),
        _ => std::fs::File::open(dir)?.sync_all(),
    }
}
