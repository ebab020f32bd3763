//! A state store in a local folder: a snapshot, and a log of the batches since.
//!
//! A batch costs one write and one sync. Its frame is the body's length, a CRC32C of that length and the
//! body. Each record replaces the earlier ones of its application, so replaying a log over a snapshot
//! that already includes it is harmless.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::checksum::crc32c;
use heddle_common::disk::{DecodeError, Disk, Format, RealDisk, create_dir_durably, lock_dir};
use heddle_common::ids::ApplicationId;

use super::{StateStore, StoreError, Stored};
use crate::cluster::Record;

const SNAPSHOT: Format = Format { magic: *b"HRMS", version: 1 };
const BATCH: Format = Format { magic: *b"HRML", version: 1 };
pub(super) const SNAPSHOT_FILE: &str = "snapshot";
pub(super) const LOG_FILE: &str = "log";
const HEADER_BYTES: usize = 12;

/// The log is folded into the snapshot once it has this many records, and more than the snapshot would.
pub(super) const FOLD_AFTER_RECORDS: usize = 1000;

pub struct FileStore {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    log: File,
    logged_records: usize,
    /// The epoch and keys. The records are in `latest`.
    head: Stored,
    latest: BTreeMap<ApplicationId, Record>,
    _lock: File,
}

impl FileStore {
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, StoreError> {
        create_dir_durably(&*disk, dir).map_err(failed("create", dir))?;
        let lock = lock_dir(dir).map_err(failed("lock", dir))?;
        let path = dir.join(LOG_FILE);
        // The log holds applications' tokens.
        let log = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(failed("open", &path))?;
        let (head, latest) = (Stored::first(), BTreeMap::new());
        Ok(Self { disk, dir: dir.to_owned(), log, logged_records: 0, head, latest, _lock: lock })
    }

    fn remember(&mut self, records: impl IntoIterator<Item = Record>) {
        for record in records {
            match record {
                Record::Forgotten(id) => self.latest.remove(&id),
                record => self.latest.insert(record.application(), record),
            };
        }
    }

    /// Writes a snapshot, whose folder sync also covers the log's name, and empties the log.
    fn fold(&mut self) -> Result<Stored, StoreError> {
        let stored = Stored { records: self.latest.values().cloned().collect(), ..self.head.clone() };
        SNAPSHOT.store(&*self.disk, &self.dir.join(SNAPSHOT_FILE), &stored)?;
        let emptied = self.log.set_len(0).and_then(|()| self.disk.sync_file(&self.log));
        emptied.map_err(failed("empty", &self.dir.join(LOG_FILE)))?;
        self.logged_records = 0;
        Ok(stored)
    }

    pub fn take_over_real(dir: &Path) -> Result<(Self, Stored), StoreError> {
        let mut store = Self::open(Arc::new(RealDisk), dir)?;
        store.take_over().map(|stored| (store, stored))
    }

    /// What a store in `dir` holds, if there is one.
    pub fn left_in(dir: &Path) -> Result<Stored, StoreError> {
        if dir.join(SNAPSHOT_FILE).exists() { Ok(Self::take_over_real(dir)?.1) } else { Ok(Stored::first()) }
    }

    /// Begins a new epoch and returns what earlier ones left. Call it once, first.
    pub fn take_over(&mut self) -> Result<Stored, StoreError> {
        if let Some(Stored { epoch, keys, records }) = SNAPSHOT.load(&self.dir.join(SNAPSHOT_FILE))? {
            (self.head.epoch, self.head.keys) = (epoch + 1, keys);
            self.remember(records);
        }
        self.remember(read_log(&self.dir.join(LOG_FILE))?);
        self.fold()
    }
}

impl StateStore for FileStore {
    fn append(&mut self, records: &[Record]) -> Result<(), StoreError> {
        let body = BATCH.encode(records);
        let length = (body.len() as u64).to_be_bytes();
        let frame = [&length[..], &crc32c(&length).to_be_bytes(), &body].concat();
        let written = self.log.write_all(&frame).and_then(|()| self.disk.sync_file(&self.log));
        written.map_err(failed("write", &self.dir.join(LOG_FILE)))?;
        self.remember(records.iter().cloned());
        self.logged_records += records.len();
        if self.logged_records >= FOLD_AFTER_RECORDS.max(self.latest.len()) {
            self.fold()?;
        }
        Ok(())
    }
}

/// A crash can tear only the last frame, which was never acknowledged and is dropped. Damage anywhere
/// before it is an error.
fn read_log(path: &Path) -> Result<Vec<Record>, StoreError> {
    let bytes = std::fs::read(path).map_err(failed("read", path))?;
    let mut records = Vec::new();
    let mut offset = 0;
    while offset < bytes.len() {
        let problem =
            match body_at(&bytes[offset..]).map(|body| (BATCH.decode::<Vec<Record>>(body), body.len())) {
                Some((Ok(batch), length)) => {
                    records.extend(batch);
                    offset += HEADER_BYTES + length;
                    continue;
                }
                Some((Err(error), _)) if is_intact(&error) => error.to_string(),
                _ if (offset + 1..bytes.len()).any(|later| body_at(&bytes[later..]).is_some()) => {
                    "a checksum does not match".to_owned()
                }
                _ => break,
            };
        return Err(StoreError::Damaged { path: path.to_owned(), offset, problem });
    }
    Ok(records)
}

/// The body of the frame that starts `bytes`, if its header is sound and all of it is there.
fn body_at(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let body = rest.get(..u64::from_be_bytes(*length).try_into().ok()?)?;
    (crc32c(length) == u32::from_be_bytes(*checksum)).then_some(body)
}

/// Whether the frame passed its checksum, so that it was written whole, by some other version.
fn is_intact(error: &DecodeError) -> bool {
    matches!(error, DecodeError::Version { .. } | DecodeError::Body(_))
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |source| StoreError::Io { action, path: path.to_owned(), source }
}
