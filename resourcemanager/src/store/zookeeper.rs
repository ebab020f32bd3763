//! A state store in ZooKeeper, which every ResourceManager of a cluster reads and only the leader can write.
//!
//! `head` holds the epoch and the keys, and `applications/ID.EPOCH.NUMBER` one application's latest record. A record
//! is replaced by one of a new name, never changed. So a standby can read them in advance, and on taking over it needs
//! only the list of names and the few that are new.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use heddle_common::disk::Format;
use heddle_common::ha::election::{Fence, commit};
use heddle_common::ha::zookeeper::{
    Client, Error, LONGEST_REQUEST, PERSISTENT, ZooKeeperError, create_missing,
};
use heddle_common::ids::ApplicationId;
use heddle_yarn::ApplicationSubmission;
use tokio::runtime::Handle;

use super::{StateStore, StoreError, Stored};
use crate::cluster::Record;

const HEAD: &str = "/head";
const APPLICATIONS: &str = "/applications";
const HEAD_FORMAT: Format = Format { magic: *b"HRZH", version: 1 };
const RECORD: Format = Format { magic: *b"HRZA", version: 1 };
/// Leaves room in a request for the rest of its record.
pub const LONGEST_SUBMISSION: usize = 600_000;
/// The diagnostics that are kept of a record that would be too long.
const SHORT_DIAGNOSTICS: usize = 4 << 10;
/// What a request takes for one record, beyond the record.
const OVERHEAD: usize = 1000;
const READS_AT_ONCE: usize = 500;

pub fn stored_length(submission: &ApplicationSubmission) -> usize {
    RECORD.encode(submission).len()
}

/// The records by their nodes' names. One that is damaged is `None`.
#[derive(Default)]
pub struct Replica {
    records: HashMap<String, Option<Record>>,
    /// The last change to the list that this has caught up with.
    listed_at: i64,
}

impl Replica {
    /// It can be cancelled without harm.
    pub async fn catch_up(&mut self, client: &Client) -> Result<(), Error> {
        if client.check_stat(APPLICATIONS).await?.is_none_or(|stat| stat.pzxid == self.listed_at) {
            return Ok(());
        }
        let (names, stat) = client.get_children(APPLICATIONS).await?;
        let names = HashSet::<String>::from_iter(names);
        self.records.retain(|name, _| names.contains(name));
        let unread = Vec::from_iter(names.into_iter().filter(|name| !self.records.contains_key(name)));
        for names in unread.chunks(READS_AT_ONCE) {
            // A request is sent when it is made, so these are all under way before the first is awaited.
            let reads = Vec::from_iter(names.iter().map(|name| client.get_data(&path_of(name))));
            for (name, read) in names.iter().zip(reads) {
                let record = match read.await {
                    Ok((data, _)) => RECORD.decode(&data).map_err(|problem| problem.to_string()),
                    Err(Error::NoNode) => continue,
                    Err(refusal @ Error::NoAuth) => Err(refusal.to_string()),
                    Err(error) => return Err(error),
                };
                let record =
                    record.inspect_err(|problem| tracing::error!(name, problem, "an application is lost"));
                self.records.insert(name.clone(), record.ok());
            }
        }
        self.listed_at = stat.pzxid;
        Ok(())
    }
}

pub struct ZooKeeperStore {
    fence: Fence,
    runtime: Handle,
    /// The nodes that each application has. That is one, unless someone else has written here.
    names: HashMap<ApplicationId, Vec<String>>,
    epoch: u32,
    written: u64,
}

impl ZooKeeperStore {
    /// Begins a new epoch. `first` gives what a store that was never used starts with.
    pub async fn take_over(
        fence: Fence,
        replica: &mut Replica,
        first: impl AsyncFnOnce() -> Result<Stored, StoreError>,
    ) -> Result<(Self, Stored), StoreError> {
        let client = fence.client.clone();
        for path in [HEAD, APPLICATIONS] {
            create_missing(&client, path).await.map_err(ZooKeeperError::from)?;
        }
        let (head, _) = client.get_data(HEAD).await.map_err(ZooKeeperError::from)?;
        replica.catch_up(&client).await.map_err(ZooKeeperError::from)?;
        let names = by_application(replica.records.keys().cloned());
        let mut store = Self { fence, runtime: Handle::current(), names, epoch: 0, written: 0 };
        let mut stored = if head.is_empty() {
            let mut stored = first().await?;
            stored.records.retain(|record| !store.names.contains_key(&record.application()));
            store.write_all(&stored.records).await?;
            replica.catch_up(&client).await.map_err(ZooKeeperError::from)?;
            stored
        } else {
            let (epoch, keys): (u32, _) = HEAD_FORMAT.decode(&head).map_err(StoreError::DamagedHead)?;
            Stored { epoch: epoch + 1, keys, records: Vec::new() }
        };
        let sound = replica.records.values().flatten().map(|record| (record.application(), record.clone()));
        stored.records = BTreeMap::from_iter(sound).into_values().collect();
        store.epoch = stored.epoch;
        let write_head = async {
            let mut writer = store.fence.writer()?;
            writer.add_set_data(HEAD, &HEAD_FORMAT.encode(&(stored.epoch, &stored.keys)), None)?;
            commit(writer).await
        };
        write_head.await?;
        Ok((store, stored))
    }

    async fn write_all(&mut self, records: &[Record]) -> Result<(), ZooKeeperError> {
        let latest = BTreeMap::from_iter(records.iter().map(|record| (record.application(), record)));
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (id, record) in latest {
            let data = (!matches!(record, Record::Forgotten(_))).then(|| encode(record));
            let length = data.as_ref().map_or(0, Vec::len) + OVERHEAD;
            if bytes + length > LONGEST_REQUEST {
                self.write(&std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
            batch.push((id, data));
            bytes += length;
        }
        self.write(&batch).await
    }

    async fn write(&mut self, batch: &[Change]) -> Result<(), ZooKeeperError> {
        let mut is_list_doubtful = false;
        loop {
            match self.try_write(batch, is_list_doubtful).await {
                // A lost reply, or a node that someone deleted by hand.
                Err(ZooKeeperError::Request(Error::NoNode | Error::NodeExists)) if !is_list_doubtful => {}
                Err(error) if self.fence.may_pass(&error).await => {}
                outcome => return outcome,
            }
            is_list_doubtful = true;
        }
    }

    async fn try_write(&mut self, batch: &[Change], is_list_doubtful: bool) -> Result<(), ZooKeeperError> {
        if is_list_doubtful {
            // After a change of server, this one may not have heard of the last write yet.
            self.fence.client.sync(APPLICATIONS).await?;
            self.names = by_application(self.fence.client.list_children(APPLICATIONS).await?);
        }
        self.written += 1;
        let mut writer = self.fence.writer()?;
        for (id, data) in batch {
            for name in self.names.remove(id).unwrap_or_default() {
                writer.add_delete(&path_of(&name), None)?;
            }
            if let Some(data) = data {
                let name = format!("{id}.{}.{}", self.epoch, self.written);
                writer.add_create(&path_of(&name), data, &PERSISTENT)?;
                self.names.insert(*id, vec![name]);
            }
        }
        commit(writer).await.map(drop)
    }
}

/// An application's new record, or `None` to forget it.
type Change = (ApplicationId, Option<Vec<u8>>);

impl StateStore for ZooKeeperStore {
    fn append(&mut self, records: &[Record]) -> Result<(), StoreError> {
        Ok(self.runtime.clone().block_on(self.write_all(records))?)
    }
}

fn path_of(name: &str) -> String {
    format!("{APPLICATIONS}/{name}")
}

fn by_application(names: impl IntoIterator<Item = String>) -> HashMap<ApplicationId, Vec<String>> {
    let mut by_id = HashMap::<_, Vec<_>>::new();
    for name in names {
        if let Some(Ok(id)) = name.split('.').next().map(str::parse) {
            by_id.entry(id).or_default().push(name);
        }
    }
    by_id
}

/// Only diagnostics can make a record too long, since a submission's length is checked.
fn encode(record: &Record) -> Vec<u8> {
    let whole = RECORD.encode(record);
    if whole.len() + OVERHEAD <= LONGEST_REQUEST {
        return whole;
    }
    let mut short = record.clone();
    if let Record::Accepted(_, dossier) | Record::Ended(dossier) = &mut short {
        let dossier = Arc::make_mut(dossier);
        let of_attempts = dossier.attempts.iter_mut().map(|attempt| &mut attempt.report.diagnostics);
        for text in of_attempts.chain([&mut dossier.report.diagnostics]) {
            text.truncate(text.floor_char_boundary(SHORT_DIAGNOSTICS));
        }
    }
    RECORD.encode(&short)
}
