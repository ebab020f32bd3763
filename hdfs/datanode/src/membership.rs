//! What the data folder remembers: which node it is, whose blocks it holds, and the latest NameNode.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_common::disk::{Disk, Format};
use heddle_common::security::random_bytes;
use serde::{Deserialize, Serialize};

use crate::DataNodeError;

const FORMAT: Format = Format { magic: *b"HDNM", version: 1 };

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    uuid: String,
    /// Empty until a NameNode has been reached.
    pools: Vec<PoolRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
struct PoolRecord {
    cluster_id: String,
    pool_id: String,
    highest_epoch: u64,
}

pub struct Membership {
    dir: PathBuf,
    disk: Arc<dyn Disk>,
    record: Record,
}

fn record_file(dir: &Path) -> PathBuf {
    dir.join("membership")
}

impl Membership {
    pub fn load(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self, DataNodeError> {
        let fresh = || Record { uuid: hex::encode(random_bytes::<16>()), pools: Vec::new() };
        Ok(Self { record: FORMAT.load(&record_file(dir))?.unwrap_or_else(fresh), dir: dir.into(), disk })
    }

    pub fn uuid(&self) -> &str {
        &self.record.uuid
    }

    /// Checks that a NameNode may command this node, and durably shuts out all earlier ones.
    /// The first that is accepted decides the cluster and the pool.
    pub fn accept(&mut self, cluster_id: &str, pool_id: &str, epoch: u64) -> Result<(), DataNodeError> {
        match self.record.pools.first() {
            Some(ours) if ours.cluster_id != cluster_id || ours.pool_id != pool_id => {
                Err(DataNodeError::Foreign {
                    dir: self.dir.clone(),
                    ours: format!("{} ({})", ours.cluster_id, ours.pool_id),
                    theirs: format!("{cluster_id} ({pool_id})"),
                })
            }
            Some(ours) if epoch < ours.highest_epoch => {
                Err(DataNodeError::Deposed { epoch, highest_epoch: ours.highest_epoch })
            }
            Some(ours) if epoch == ours.highest_epoch => Ok(()),
            _ => {
                let pool = PoolRecord {
                    cluster_id: cluster_id.into(),
                    pool_id: pool_id.into(),
                    highest_epoch: epoch,
                };
                let record = Record { pools: vec![pool], ..self.record.clone() };
                FORMAT.store(&*self.disk, &record_file(&self.dir), &record)?;
                self.record = record;
                Ok(())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use heddle_common::disk::CrashDisk;

    use super::*;

    #[test]
    fn earlier_and_foreign_namenodes_are_refused_even_after_a_power_cut() {
        let dir = tempfile::tempdir().unwrap();
        let disk = Arc::new(CrashDisk::new(dir.path()).unwrap());
        let mut before = Membership::load(dir.path(), disk.clone()).unwrap();
        before.accept("cluster", "pool", 1).unwrap();
        before.accept("cluster", "pool", 3).unwrap();
        disk.power_cut().unwrap();

        let mut after = Membership::load(dir.path(), disk).unwrap();
        assert_eq!(after.uuid(), before.uuid());
        assert!(matches!(
            after.accept("cluster", "pool", 2),
            Err(DataNodeError::Deposed { highest_epoch: 3, .. })
        ));
        assert!(matches!(after.accept("other", "pool", 9), Err(DataNodeError::Foreign { .. })));
        assert!(matches!(after.accept("cluster", "other", 9), Err(DataNodeError::Foreign { .. })));
        after.accept("cluster", "pool", 3).unwrap();
    }
}
