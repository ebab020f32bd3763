//! Starting and stopping.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::clock::now_ms;
use heddle_common::ipc::Router;
use heddle_common::net::{Address, ListenError, listen};
use heddle_common::security::Acl;
use heddle_common::{Backoff, Config, ConfigError, blocking, http};
use heddle_fs::{FileSystems, FsError};
use heddle_mrappmaster::MasterError;
use heddle_mrappmaster::client_service::settings::{ADDRESS, WEB_ADDRESS};
use heddle_mrappmaster::client_service::{Service, protocol, rest};
use heddle_mrappmaster::history::Archive;
use heddle_yarn::settings::ADMINISTRATORS;
use heddle_yarn::{YarnClient, YarnError};
use tokio::task::JoinSet;

use crate::settings;
use crate::shelf::Shelf;
use crate::web::Web;

/// Bounds the pause after a failed cleaning.
const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
pub enum HistoryServerError {
    #[error(transparent)]
    Archive(#[from] MasterError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Fs(#[from] FsError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Yarn(#[from] YarnError),
}

pub struct HistoryServer {
    tasks: JoinSet<()>,
}

impl HistoryServer {
    /// Binds its ports and begins to serve. It reads no record until it is asked for one.
    pub async fn start(config: &Config) -> Result<Self, HistoryServerError> {
        let archive = Archive::open(
            config,
            &FileSystems::new(config.clone().set("fs.permissions.umask-mode", "000"))?,
        )?;
        let (max_age, interval) =
            (config.get(&settings::MAX_AGE)?.0, config.get(&settings::CLEANING_INTERVAL)?.0);
        if interval.is_zero() {
            return Err(config.refuse(settings::CLEANING_INTERVAL.key, "more than 0").into());
        }
        let administrators = Acl::from_config(config, &ADMINISTRATORS)?;
        let max_age = config.get(&settings::CLEANS)?.then_some(max_age);

        let wanted = config.get(&WEB_ADDRESS)?;
        let web_listener = listen(&wanted, WEB_ADDRESS.key).await?;
        let web_address = Address { port: web_listener.local_addr()?.port(), ..wanted };
        let listener = listen(&config.get(&ADDRESS)?, ADDRESS.key).await?;

        let shelf = Arc::new(Shelf::new(config, archive, Some(YarnClient::new(config)?), web_address)?);
        tracing::info!(address = %listener.local_addr()?, "history server started");
        let service = Arc::new(Service { source: shelf.clone(), administrators });
        let web = Web { service: service.clone(), shelf: shelf.clone(), started_ms: now_ms() };
        let router = rest::router(move |request, path| web.answer(request, path));
        let mut tasks = JoinSet::new();
        tasks.spawn(service.add_calls(Router::new(()), &protocol::HISTORY).serve(listener));
        tasks.spawn(async { drop(http::serve(web_listener, router).await) });
        tasks.spawn(keep_house(shelf, max_age, interval));
        Ok(Self { tasks })
    }

    pub async fn run_until(mut self, shutdown: impl Future<Output = ()>) -> Result<(), HistoryServerError> {
        tokio::select! {
            () = shutdown => Ok(()),
            _ = self.tasks.join_next() => Err(io::Error::other("one of its servers stopped").into()),
        }
    }
}

async fn keep_house(shelf: Arc<Shelf>, max_age: Option<Duration>, interval: Duration) {
    // It begins with a pause, since the NameNode may be starting too.
    let mut retry = Backoff::new(Duration::from_secs(1), LONGEST_RETRY);
    let mut pause = retry.next_delay();
    loop {
        tokio::time::sleep(pause.min(interval)).await;
        let oldest_ms = max_age.map(|age| now_ms().saturating_sub(age.as_millis() as u64));
        let shelf = shelf.clone();
        pause = match blocking(move || {
            shelf.prepare().and(oldest_ms.map_or(Ok(()), |oldest_ms| shelf.clean(oldest_ms)))
        })
        .await
        {
            Ok(()) => interval,
            Err(error) => {
                tracing::warn!(%error, "cannot tidy the folder of records");
                retry.next_delay()
            }
        };
    }
}
