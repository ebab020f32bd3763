//! The shuffle service: serves map output to reducers that prove their job's secret.
//!
//! Other nodes get the bytes over HTTP, by `sendfile`. Reducers on this node get the open files.

mod outputs;
mod serve;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use heddle_common::ids::ApplicationId;
use heddle_common::net::{self, Address, ListenError};
use heddle_common::proto::Token;
use heddle_common::security::SecretKey;
use heddle_common::{Config, ConfigError, handover};
use tokio::net::UnixListener;
use tokio::task::JoinSet;

use self::outputs::Outputs;

pub mod settings {
    heddle_common::settings! {
        /// The port on which a NodeManager serves map output. With 0 it takes any free one.
        pub SHUFFLE_PORT: u16 = "mapreduce.shuffle.port", "13562";
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ShuffleError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error("cannot open the shuffle service's local socket")]
    LocalSocket(#[source] io::Error),
    #[error("the shuffle service's data is not a token with a password")]
    ServiceData,
    #[error("the shuffle service cannot open {dir}")]
    Folder { dir: PathBuf, source: io::Error },
}

/// Serves until it is dropped.
pub struct ShuffleService {
    port: u16,
    outputs: Arc<Outputs>,
    _listeners: JoinSet<()>,
}

impl ShuffleService {
    pub async fn start(config: &Config, host: &str) -> Result<Self, ShuffleError> {
        let wanted = Address::new(host, config.get(&settings::SHUFFLE_PORT)?);
        let tcp = net::listen(&wanted, settings::SHUFFLE_PORT.key).await?;
        let bind_local = || {
            let address = Address::from(tcp.local_addr()?);
            let listener = handover::bind(&address)?;
            listener.set_nonblocking(true)?;
            Ok((address.port, UnixListener::from_std(listener)?))
        };
        let (port, local) = bind_local().map_err(ShuffleError::LocalSocket)?;
        let outputs = Arc::new(Outputs::new(port));
        let mut listeners = JoinSet::new();
        listeners.spawn(serve::over_http(tcp, outputs.clone()));
        listeners.spawn(serve::by_handover(local, outputs.clone()));
        Ok(Self { port, outputs, _listeners: listeners })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Starts to serve from an application's local folders, which must exist. A second call replaces the first.
    pub fn add_application(
        &self,
        application: ApplicationId,
        app_local_dirs: Vec<PathBuf>,
        mut service_data: &[u8],
    ) -> Result<(), ShuffleError> {
        let token = Token::read_from(&mut service_data).ok().filter(|token| !token.password.is_empty());
        let secret = SecretKey::from_bytes(token.ok_or(ShuffleError::ServiceData)?.password);
        self.outputs.add(application, app_local_dirs, secret)
    }

    pub fn remove_application(&self, application: ApplicationId) {
        self.outputs.remove(application);
    }
}
