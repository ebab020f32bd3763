//! Chooses the active daemon through ZooKeeper, and fences the others.
//!
//! | Node | Meaning |
//! |---|---|
//! | `lock` | Ephemeral, and the leader's. Standbys stand for election when it is gone. |
//! | `epoch` | Rewritten by each new leader, and never deleted. Every write checks its version. It holds the leader's id. |
//! | `lease` | Rewritten by the leader several times in each lease. It holds the lease's length, or 0 once surrendered. |
//!
//! A lease runs from when its write was sent. A new leader first rewrites `epoch`, so that the old one can renew no
//! more, and then waits a lease's length from when it first saw the last renewal. After a crash that time has long
//! passed, because a lease is shorter than a session.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use zookeeper_client::{MultiWriteError, MultiWriteResult, OneshotWatcher};

use super::Lease;
use super::zookeeper::{Client, EPHEMERAL, Ensemble, Error, MultiWriter, ZooKeeperError, create_missing};
use crate::disk::Format;

const LOCK: &str = "/lock";
const EPOCH: &str = "/epoch";
const LEASE: &str = "/lease";
const LEADER_ID: Format = Format { magic: *b"HELE", version: 1 };
const LEASE_MS: Format = Format { magic: *b"HELL", version: 1 };
const RENEWALS_IN_A_LEASE: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// A daemon that could lead.
pub struct Candidate {
    ensemble: Ensemble,
    id: String,
    session: Option<Client>,
    /// The latest version of `lease`, and when the lease that it stands for is certainly over.
    seen: Option<(i32, Duration)>,
}

/// Whether to take over from a leader that is still there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    IfVacant,
    Depose,
}

impl Candidate {
    pub fn new(ensemble: Ensemble, id: String) -> Self {
        Self { ensemble, id, session: None, seen: None }
    }

    /// The current session, or a new one if that has ended.
    pub async fn session(&mut self) -> Result<Client, ZooKeeperError> {
        if let Some(client) = self.session.as_ref().filter(|client| !client.state().is_terminated()) {
            return Ok(client.clone());
        }
        let client = self.ensemble.connect().await?;
        for path in [EPOCH, LEASE] {
            create_missing(&client, path).await?;
        }
        Ok(self.session.insert(client).clone())
    }

    /// Follows the leader's renewals until nobody else holds the lock. `on_leader` learns who leads.
    pub async fn await_vacancy(&mut self, on_leader: impl Fn(String)) -> Result<(), ZooKeeperError> {
        let client = self.session().await?;
        loop {
            let renewal = self.see_lease(&client).await?;
            let (lock, release) = client.check_and_watch_stat(LOCK).await?;
            if lock.is_none_or(|lock| lock.ephemeral_owner == client.session_id().0) {
                return Ok(());
            }
            LEADER_ID.decode(&client.get_data(EPOCH).await?.0).into_iter().for_each(&on_leader);
            tokio::select! {
                _ = renewal.changed() => {}
                _ = release.changed() => {}
            }
        }
    }

    /// Returns once no earlier leader can act any more, or `None` if another daemon has the lock.
    pub async fn take_over(&mut self, manner: Manner) -> Result<Option<Term>, ZooKeeperError> {
        let client = self.session().await?;
        let mut seizure = client.new_multi_writer();
        match client.check_stat(LOCK).await? {
            Some(lock) if manner == Manner::IfVacant && lock.ephemeral_owner != client.session_id().0 => {
                return Ok(None);
            }
            Some(_) => seizure.add_delete(LOCK, None)?,
            None => {}
        }
        seizure.add_create(LOCK, &[], &EPHEMERAL)?;
        seizure.add_set_data(EPOCH, &LEADER_ID.encode(&self.id), None)?;
        let epoch = match seizure.commit().await {
            Err(MultiWriteError::OperationFailed { source: Error::NodeExists | Error::NoNode, .. }) => {
                return Ok(None);
            }
            results => last_version(&results.map_err(Error::from)?),
        };
        let fence = Fence { client, epoch, lease: Lease::default(), lease_version: Arc::default() };
        match self.begin(&fence).await {
            Ok(()) => Ok(Some(Term { renewing: tokio::spawn(fence.clone().keep_lease()), fence })),
            Err(error) => {
                // Ending the session frees the lock for a daemon that has more luck.
                self.session = None;
                Err(error)
            }
        }
    }

    async fn begin(&mut self, fence: &Fence) -> Result<(), ZooKeeperError> {
        loop {
            let surrender = self.see_lease(&fence.client).await?;
            let left = self.seen.map_or(Duration::ZERO, |(_, end)| end.saturating_sub(Lease::now()));
            if left.is_zero() {
                return fence.renew().await;
            }
            let _ = timeout(left, surrender.changed()).await;
        }
    }

    async fn see_lease(&mut self, client: &Client) -> Result<OneshotWatcher, ZooKeeperError> {
        let (data, stat, watcher) = client.get_and_watch_data(LEASE).await?;
        if self.seen.is_none_or(|(version, _)| version != stat.version) {
            let length = match LEASE_MS.decode(&data) {
                Ok(length_ms) => Duration::from_millis(length_ms),
                Err(_) if data.is_empty() => Duration::ZERO,
                Err(_) => client.session_timeout(),
            };
            self.seen = Some((stat.version, Lease::now() + length));
        }
        Ok(watcher)
    }
}

/// One daemon's time as the leader.
pub struct Term {
    fence: Fence,
    renewing: JoinHandle<ZooKeeperError>,
}

impl Term {
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// Waits until the daemon is deposed or its session ends, and says which.
    pub async fn lost(&mut self) -> ZooKeeperError {
        (&mut self.renewing).await.unwrap_or(ZooKeeperError::Deposed)
    }

    /// Ends the lease now, so that a successor need not wait. If ZooKeeper cannot be told, the successor waits.
    pub async fn surrender(self) {
        let Fence { client, lease, lease_version, .. } = &self.fence;
        lease.revoke();
        self.renewing.abort();
        let hand_in = async {
            let (none, mut last) = (LEASE_MS.encode(&0u64), self.fence.writer()?);
            last.add_set_data(LEASE, &none, None)?;
            last.add_delete(LOCK, None)?;
            if let Err(ZooKeeperError::Deposed) = commit(last).await {
                // The version spares a lease that the successor has already begun.
                client.set_data(LEASE, &none, Some(lease_version.load(SeqCst))).await?;
            }
            Ok::<_, Error>(())
        };
        let _ = timeout(lease_length(client), hand_in).await;
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        self.fence.lease.revoke();
        self.renewing.abort();
    }
}

/// What a leader writes with.
#[derive(Clone)]
pub struct Fence {
    pub client: Client,
    pub lease: Lease,
    epoch: i32,
    /// Of the node `lease`, after this leader's last renewal.
    lease_version: Arc<AtomicI32>,
}

impl Fence {
    /// A write for [`commit`] that changes nothing if another daemon has taken over.
    pub fn writer(&self) -> Result<MultiWriter<'_>, Error> {
        let mut writer = self.client.new_multi_writer();
        writer.add_check_version(EPOCH, self.epoch)?;
        Ok(writer)
    }

    /// Whether a request that failed this way is worth repeating. It may have taken effect.
    pub async fn may_pass(&self, error: &ZooKeeperError) -> bool {
        let is_passing = matches!(error, ZooKeeperError::Request(Error::ConnectionLoss | Error::Throttled));
        if is_passing {
            sleep(RETRY_PAUSE).await;
        }
        is_passing && !self.lease.is_revoked()
    }

    async fn renew(&self) -> Result<(), ZooKeeperError> {
        let (sent, length) = (Lease::now(), lease_length(&self.client));
        let mut renewal = self.writer()?;
        renewal.add_set_data(LEASE, &LEASE_MS.encode(&(length.as_millis() as u64)), None)?;
        self.lease_version.store(last_version(&commit(renewal).await?), SeqCst);
        self.lease.extend_to(sent + length);
        Ok(())
    }

    /// A lease that lapses is no reason to give up: the daemon only pauses until ZooKeeper answers again.
    async fn keep_lease(self) -> ZooKeeperError {
        loop {
            if let Err(error) = self.renew_later().await
                && !self.may_pass(&error).await
            {
                self.lease.revoke();
                return error;
            }
        }
    }

    async fn renew_later(&self) -> Result<(), ZooKeeperError> {
        let (epoch, deposal) = self.client.check_and_watch_stat(EPOCH).await?;
        if self.lease.is_held() && epoch.is_some_and(|epoch| epoch.version == self.epoch) {
            let _ = timeout(lease_length(&self.client) / RENEWALS_IN_A_LEASE, deposal.changed()).await;
        }
        self.renew().await
    }
}

/// Commits what [`Fence::writer`] began.
pub async fn commit(mut writer: MultiWriter<'_>) -> Result<Vec<MultiWriteResult>, ZooKeeperError> {
    writer.commit().await.map_err(|error| match error {
        MultiWriteError::OperationFailed { index: 0, .. } => ZooKeeperError::Deposed,
        other => Error::from(other).into(),
    })
}

/// Short enough to end before the session can expire, whatever the clocks' rates.
fn lease_length(client: &Client) -> Duration {
    client.session_timeout() * 3 / 4
}

fn last_version(results: &[MultiWriteResult]) -> i32 {
    match results.last() {
        Some(MultiWriteResult::SetData { stat }) => stat.version,
        _ => unreachable!("the last operation sets data"),
    }
}
