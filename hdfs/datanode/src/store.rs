//! One pool's replicas on disk. Each is `blk_ID`, the bytes as they are, and `blk_ID_STAMP.meta`, their
//! checksums. It is written under `writing/` and moves to `finalized/` once it is durable.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::disk::{Disk, create_dir_durably, start_writeback};
use heddle_hdfs_client::checksum::ChunkChecksum;
use heddle_hdfs_client::internal::{Replica, Usage};
use heddle_hdfs_client::proto::ExtendedBlock;
use heddle_hdfs_client::transfer::invalid_data;
use parking_lot::Mutex;

/// The disk is set to work whenever this much has arrived, so the closing sync has little left to do.
const WRITEBACK_BYTES: u64 = 2 << 20;

pub struct Store {
    writing: PathBuf,
    finalized: PathBuf,
    disk: Arc<dyn Disk>,
    index: Mutex<Index>,
    /// Subfolders of `finalized` that are known to be durable.
    durable_dirs: Mutex<HashSet<PathBuf>>,
}

#[derive(Default)]
struct Index {
    replicas: HashMap<u64, Replica>,
    used_bytes: u64,
}

impl Index {
    fn insert(&mut self, replica: Replica) {
        self.used_bytes += replica.length;
        self.replicas.insert(replica.block_id, replica);
    }
}

/// A finalized replica, open for reading.
pub struct ReplicaFiles {
    pub data: File,
    pub meta: File,
    pub length: u64,
}

impl Store {
    /// Finds the finalized replicas and drops the rest, which no writer was told are durable.
    pub fn open(dir: &Path, disk: Arc<dyn Disk>) -> io::Result<Self> {
        let (writing, finalized) = (dir.join("writing"), dir.join("finalized"));
        create_dir_durably(&*disk, &finalized)?;
        // Other users must come through the NameNode's permission checks.
        fs::set_permissions(dir, Permissions::from_mode(0o700))?;
        fs::create_dir_all(&writing)?;
        fs::read_dir(&writing)?.try_for_each(|entry| fs::remove_file(entry?.path()))?;
        let mut index = Index::default();
        scan(&finalized, &mut index)?;
        Ok(Self { writing, finalized, disk, index: Mutex::new(index), durable_dirs: Mutex::default() })
    }

    pub fn replicas(&self) -> Vec<Replica> {
        self.index.lock().replicas.values().copied().collect()
    }

    pub fn usage(&self) -> io::Result<Usage> {
        let volume = nix::sys::statvfs::statvfs(&self.finalized)?;
        Ok(Usage {
            capacity: volume.blocks() * volume.fragment_size(),
            used: self.index.lock().used_bytes,
            remaining: volume.blocks_available() * volume.fragment_size(),
        })
    }

    pub fn read(&self, block: &ExtendedBlock) -> io::Result<ReplicaFiles> {
        let replica = self.index.lock().replicas.get(&block.block_id).copied();
        let replica =
            replica.filter(|replica| replica.generation_stamp == block.generation_stamp).ok_or_else(
                || io::Error::new(io::ErrorKind::NotFound, format!("it has no replica of {block}")),
            )?;
        let [data, meta] = paths(&self.home_of(block.block_id), &replica).map(File::open);
        Ok(ReplicaFiles { data: data?, meta: meta?, length: replica.length })
    }

    pub fn create(&self, block: &ExtendedBlock, checksum: ChunkChecksum) -> io::Result<NewReplica<'_>> {
        let replica =
            Replica { block_id: block.block_id, generation_stamp: block.generation_stamp, length: 0 };
        let [data_path, meta_path] = paths(&self.writing, &replica);
        // This shuts out a second writer, so the index cannot gain the block after the check below.
        let data = File::create_new(data_path)?;
        let claim = Claim { store: self, replica, is_finalized: false };
        if self.index.lock().replicas.contains_key(&block.block_id) {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("it already has {block}")));
        }
        let meta = File::create(meta_path)?;
        meta.write_all_at(&checksum.meta_header(), 0)?;
        Ok(NewReplica { claim, data, meta, checksum, written_back: 0 })
    }

    /// Needs no sync: a replica that a power cut brings back is reported, and deleted again.
    pub fn delete(&self, block_id: u64) -> io::Result<()> {
        let mut index = self.index.lock();
        let Some(replica) = index.replicas.remove(&block_id) else { return Ok(()) };
        index.used_bytes -= replica.length;
        drop(index);
        paths(&self.home_of(block_id), &replica).iter().try_for_each(fs::remove_file)
    }

    fn home_of(&self, block_id: u64) -> PathBuf {
        self.finalized.join(format!("subdir{}/subdir{}", block_id >> 16 & 31, block_id >> 8 & 31))
    }

    fn durable_home_of(&self, block_id: u64) -> io::Result<PathBuf> {
        let home = self.home_of(block_id);
        let mut durable_dirs = self.durable_dirs.lock();
        if !durable_dirs.contains(&home) {
            // Synced even if it exists, since a killed process may have made it.
            fs::create_dir_all(&home)?;
            home.ancestors().skip(1).take(2).try_for_each(|parent| self.disk.sync_dir(parent))?;
            durable_dirs.insert(home.clone());
        }
        Ok(home)
    }
}

/// The data file and the checksum file.
fn paths(dir: &Path, replica: &Replica) -> [PathBuf; 2] {
    let Replica { block_id, generation_stamp, .. } = replica;
    [dir.join(format!("blk_{block_id}")), dir.join(format!("blk_{block_id}_{generation_stamp}.meta"))]
}

fn scan(dir: &Path, index: &mut Index) -> io::Result<()> {
    let parse = |name: &str| {
        let (id, stamp) = name.strip_prefix("blk_")?.strip_suffix(".meta")?.split_once('_')?;
        Some(Replica { block_id: id.parse().ok()?, generation_stamp: stamp.parse().ok()?, length: 0 })
    };
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            scan(&entry.path(), index)?;
        } else if let Some(replica) = parse(&entry.file_name().to_string_lossy()) {
            match fs::metadata(&paths(dir, &replica)[0]) {
                Ok(data) => index.insert(Replica { length: data.len(), ..replica }),
                Err(error) => {
                    tracing::warn!(file = %entry.path().display(), %error, "checksums without a block")
                }
            }
        }
    }
    Ok(())
}

/// A replica's names under `writing/`, which are removed unless it is finalized.
struct Claim<'a> {
    store: &'a Store,
    replica: Replica,
    is_finalized: bool,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if !self.is_finalized {
            for path in paths(&self.store.writing, &self.replica).iter().rev() {
                // Whatever is left goes at the next start.
                let _ = fs::remove_file(path);
            }
        }
    }
}

pub struct NewReplica<'a> {
    claim: Claim<'a>,
    data: File,
    meta: File,
    checksum: ChunkChecksum,
    written_back: u64,
}

impl NewReplica<'_> {
    /// Verifies and stores the next bytes. They start at a chunk, so an unfinished one is sent again whole.
    pub fn write(&mut self, offset: u64, data: &[u8], sums: &[u8]) -> io::Result<()> {
        let (length, end) = (self.claim.replica.length, offset + data.len() as u64);
        if offset != self.checksum.round_down(length)
            || end < length
            || sums.len() != self.checksum.sums_len(data.len())
        {
            return Err(invalid_data(format!(
                "a packet at byte {offset} does not continue the {length} bytes so far"
            )));
        }
        self.checksum.verify(data, sums, offset)?;
        self.data.write_all_at(data, offset)?;
        self.meta.write_all_at(sums, self.checksum.meta_offset(offset))?;
        self.claim.replica.length = end;
        let whole = end - end % WRITEBACK_BYTES;
        if whole > self.written_back {
            start_writeback(&self.data, self.written_back, whole - self.written_back);
            self.written_back = whole;
        }
        Ok(())
    }

    /// Makes the data, the checksums and both names durable.
    pub fn finalize(&mut self) -> io::Result<Replica> {
        let (store, replica) = (self.claim.store, self.claim.replica);
        // With both under way, the file system commits them together.
        [&self.data, &self.meta].into_iter().for_each(|file| start_writeback(file, 0, 0));
        store.disk.sync_file(&self.data)?;
        store.disk.sync_file(&self.meta)?;
        let home = store.durable_home_of(replica.block_id)?;
        let ([old_data, old_meta], [data, meta]) = (paths(&store.writing, &replica), paths(&home, &replica));
        fs::rename(old_meta, meta)?;
        let mut index = store.index.lock();
        fs::rename(old_data, data)?;
        index.insert(replica);
        drop(index);
        self.claim.is_finalized = true;
        store.disk.sync_dir(&home)?;
        Ok(replica)
    }
}

#[cfg(test)]
mod tests {
    use heddle_common::disk::CrashDisk;

    use super::*;

    fn block(block_id: u64) -> ExtendedBlock {
        ExtendedBlock { block_id, generation_stamp: 5, ..ExtendedBlock::default() }
    }

    fn write(replica: &mut NewReplica<'_>, offset: u64, data: &[u8]) -> io::Result<()> {
        let mut sums = Vec::new();
        ChunkChecksum::DEFAULT.compute(data, &mut sums);
        replica.write(offset, data, &sums)
    }

    #[test]
    fn only_finalized_replicas_survive_a_power_cut() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Arc::new(CrashDisk::new(dir.path()).unwrap());
        let store = Store::open(&dir.path().join("pool"), disk.clone()).unwrap();
        let [mut finished, mut unfinished] =
            [1, 2].map(|id| store.create(&block(id), ChunkChecksum::DEFAULT).unwrap());
        write(&mut finished, 0, b"123456789").unwrap();
        write(&mut unfinished, 0, b"lost").unwrap();
        let replica = finished.finalize().unwrap();
        disk.power_cut().unwrap();

        let store = Store::open(&dir.path().join("pool"), disk).unwrap();
        assert_eq!(store.replicas(), [replica]);
        let [data, meta] = paths(&store.home_of(1), &replica).map(|path| fs::read(path).unwrap());
        assert_eq!(data, b"123456789");
        assert_eq!(meta, [0, 1, 2, 0, 0, 2, 0, 0xe3, 0x06, 0x92, 0x83], "version, type, chunk size, CRC32C");
    }

    #[test]
    fn gaps_bad_checksums_and_second_writers_are_refused() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path(), Arc::new(CrashDisk::new(dir.path()).unwrap())).unwrap();
        let mut replica = store.create(&block(1), ChunkChecksum::DEFAULT).unwrap();
        assert!(store.create(&block(1), ChunkChecksum::DEFAULT).is_err());
        assert!(replica.write(0, b"data", &[0; 4]).is_err());
        assert!(write(&mut replica, 512, b"gap").is_err());
        write(&mut replica, 0, &[7; 600]).unwrap();
        write(&mut replica, 512, &[7; 200]).unwrap();
        assert_eq!(replica.finalize().unwrap().length, 712);
        assert!(store.create(&block(1), ChunkChecksum::DEFAULT).is_err());

        store.delete(1).unwrap();
        assert!(store.read(&block(1)).is_err());
        assert_eq!((fs::read_dir(store.home_of(1)).unwrap().count(), store.usage().unwrap().used), (0, 0));
    }
}
