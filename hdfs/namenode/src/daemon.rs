//! Starting and stopping.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use heddle_common::disk::{Disk, RealDisk};
use heddle_common::net::{self, Address, ListenError};
use heddle_common::security::current_user;
use heddle_common::{Config, ConfigError, clock};
use heddle_hdfs_client::settings::{NAMENODE_ADDRESS, namenode_address, only_folder};
use tokio::task::{JoinSet, spawn_blocking};

use crate::namespace::{Namespace, Ownership, Policy};
use crate::service::{Callers, Service};
use crate::storage::{Committer, Folder, Image, StorageError};
use crate::{rpc, settings};

const TICK: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum NameNodeError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, NameNodeError>;

/// A NameNode that is serving. Dropping it stops it without a checkpoint.
pub struct NameNode {
    address: Address,
    tasks: JoinSet<()>,
    service: Arc<Service>,
    committer: Committer,
    folder: Arc<Folder>,
}

impl NameNode {
    /// Formats or recovers the name folder and starts to serve.
    pub async fn start(config: &Config) -> Result<Self> {
        Self::start_on(config, Arc::new(RealDisk)).await
    }

    /// Like [`Self::start`], with every sync going through `disk`.
    pub async fn start_on(config: &Config, disk: Arc<dyn Disk>) -> Result<Self> {
        let policy = Policy {
            min_block_size: config.get(&settings::MIN_BLOCK_SIZE)?.0,
            lease_limit_ms: config.get(&settings::LEASE_HARD_LIMIT)?.0.as_millis() as u64,
            safe_mode_threshold: config.get(&settings::SAFE_MODE_THRESHOLD)?,
        };
        let (callers, defaults) = (Callers::from_config(config)?, rpc::server_defaults(config)?);
        let listener = net::listen(&namenode_address(config)?, NAMENODE_ADDRESS.key).await?;
        let address = Address::from(listener.local_addr()?);

        let config = config.clone();
        let (folder, image, committer) = off_workers(move || recover(&config, disk)).await?;
        let service =
            Arc::new(Service::new(image.cluster, callers, image.namespace, committer.queue.clone()));
        // Every answer waits for this edit, so start-up need not.
        service.run(|namespace, now| namespace.activate(policy, now));

        let mut tasks = JoinSet::new();
        tasks.spawn(rpc::router(service.clone(), defaults).serve(listener));
        tasks.spawn(keep_time(service.clone()));
        tracing::info!(%address, txid = image.txid, "the NameNode is serving");
        Ok(Self { address, tasks, service, committer, folder })
    }

    pub fn rpc_address(&self) -> &Address {
        &self.address
    }

    /// Serves until `shutdown`, then writes a checkpoint. Fails as soon as the edit log does.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let Self { mut tasks, service, mut committer, folder, .. } = self;
        tokio::select! {
            () = shutdown => {}
            _journal_has_stopped = committer.queue.reaches(u64::MAX) => {}
        }
        tasks.shutdown().await;
        off_workers(move || {
            committer.stop()?;
            let (saved, _) = service.run(|namespace, _| {
                let txid = committer.queue.submit(&[]);
                folder.save(&Image { cluster: service.cluster.clone(), txid, namespace })
            });
            Ok(saved?)
        })
        .await
    }
}

fn recover(config: &Config, disk: Arc<dyn Disk>) -> Result<(Arc<Folder>, Image, Committer)> {
    let edits_per_checkpoint = config.get(&settings::CHECKPOINT_EDITS)?;
    let owner = Ownership { user: current_user(), group: config.get(&settings::SUPERUSER_GROUP)? };
    let dir = only_folder(config, &settings::NAME_DIR)?;
    let folder = Arc::new(Folder::open(&dir, disk, || Namespace::format(&owner, clock::now_ms()))?);
    let (image, committer) = folder.recover(edits_per_checkpoint)?;
    Ok((folder, image, committer))
}

async fn off_workers<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.map_err(io::Error::from)?
}

async fn keep_time(service: Arc<Service>) {
    loop {
        tokio::time::sleep(TICK).await;
        service.run(Namespace::tick);
    }
}
