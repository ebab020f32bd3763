use std::fs;
use std::path::Path;
use std::sync::Arc;

use heddle_common::disk::{CrashDisk, RealDisk};
use heddle_common::ids::ApplicationId;
use heddle_yarn::{ApplicationSubmission, Resource};
use tempfile::TempDir;

use super::file::{FOLD_AFTER_RECORDS, LOG_FILE, SNAPSHOT_FILE};
use super::*;
use crate::cluster::{Dossier, Submitter, Terms};

fn application(number: i32) -> (Arc<Terms>, Arc<Dossier>) {
    let id = ApplicationId { cluster_timestamp: 1, id: number };
    let terms = Terms {
        submission: ApplicationSubmission::new(id, "test", Resource::new(128, 1), Default::default()),
        submitter: Submitter { user: "ann".into(), groups: Vec::new(), is_owner: false },
        start_ms: 1,
        maximum_lifetime_s: None,
    };
    let dossier = Dossier::new(&terms, "root.default".to_owned(), 0);
    (Arc::new(terms), Arc::new(dossier))
}

fn accepted(number: i32) -> Record {
    let (terms, dossier) = application(number);
    Record::Accepted(terms, dossier)
}

fn ended(number: i32) -> Record {
    Record::Ended(application(number).1)
}

fn reopen(dir: &Path) -> Result<Stored, StoreError> {
    FileStore::open(Arc::new(RealDisk), dir)?.take_over()
}

#[test]
fn what_was_acknowledged_survives_a_power_cut() {
    let root = TempDir::new().unwrap();
    let (dir, disk) = (root.path().join("new/store"), Arc::new(CrashDisk::new(root.path()).unwrap()));
    let mut store = FileStore::open(disk.clone(), &dir).unwrap();
    let first = store.take_over().unwrap();
    store.append(&[accepted(1), accepted(2), ended(3)]).unwrap();
    store.append(&[ended(1), Record::Forgotten(ended(3).application())]).unwrap();
    disk.freeze();
    store.append(&[accepted(4)]).unwrap_err();
    drop(store);

    for epoch in 1..=2 {
        disk.power_cut().unwrap();
        let stored = FileStore::open(disk.clone(), &dir).unwrap().take_over().unwrap();
        assert_eq!((stored.epoch, stored.records), (epoch, vec![ended(1), accepted(2)]));
        assert_eq!(stored.keys.master.as_bytes(), first.keys.master.as_bytes());
    }
}

#[test]
fn a_long_log_is_folded_and_may_be_replayed_again() {
    let dir = TempDir::new().unwrap();
    let log = dir.path().join(LOG_FILE);
    let mut store = FileStore::open(Arc::new(RealDisk), dir.path()).unwrap();
    store.take_over().unwrap();
    store.append(&vec![accepted(1); FOLD_AFTER_RECORDS]).unwrap();
    assert_eq!(fs::metadata(&log).unwrap().len(), 0);
    store.append(&[accepted(2), ended(2)]).unwrap();
    drop(store);

    // As if the power failed between writing the snapshot and emptying the log.
    let unemptied = fs::read(&log).unwrap();
    reopen(dir.path()).unwrap();
    fs::write(&log, unemptied).unwrap();
    assert_eq!(reopen(dir.path()).unwrap().records, [accepted(1), ended(2)]);
}

#[test]
fn a_torn_last_batch_is_dropped_and_earlier_damage_is_an_error() {
    let dir = TempDir::new().unwrap();
    let [log, snapshot] = [LOG_FILE, SNAPSHOT_FILE].map(|name| dir.path().join(name));
    let mut store = FileStore::open(Arc::new(RealDisk), dir.path()).unwrap();
    store.take_over().unwrap();
    store.append(&[accepted(1)]).unwrap();
    let first_batch = fs::metadata(&log).unwrap().len() as usize;
    store.append(&[accepted(2)]).unwrap();
    drop(store);
    let (whole, empty_snapshot) = (fs::read(&log).unwrap(), fs::read(&snapshot).unwrap());
    let recover = |bytes: &[u8]| {
        fs::write(&log, bytes).unwrap();
        fs::write(&snapshot, &empty_snapshot).unwrap();
        reopen(dir.path()).map(|stored| stored.records)
    };

    for offset in (0..whole.len()).step_by(3) {
        let mut flipped = whole.clone();
        flipped[offset] ^= 1;
        if offset < first_batch {
            assert!(matches!(recover(&flipped), Err(StoreError::Damaged { offset: 0, .. })), "byte {offset}");
        } else {
            assert_eq!(recover(&flipped).unwrap(), [accepted(1)]);
            assert_eq!(recover(&whole[..offset]).unwrap(), [accepted(1)]);
        }
    }
}
