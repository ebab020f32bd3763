//! Stores the job's record once, when the job ends or its master is stopped.

use std::sync::Arc;

use heddle_common::describe;
use heddle_fs::{FileSystems, FsError};
use parking_lot::Mutex;

use super::shared::Shared;
use crate::history::Archive;
use crate::state::{Event, Verdict};
use crate::{MasterError, settings};

const TERMINATED: i32 = 128 + 15;

pub(super) struct Archivist {
    archive: Archive,
    /// Held while storing, and taken before the job's lock.
    turn: Mutex<()>,
}

impl Archivist {
    /// `None` if no history is kept.
    pub fn open(
        shared: &Shared,
        file_systems: &FileSystems,
        master_attempt: u32,
    ) -> Result<Option<Arc<Self>>, MasterError> {
        let config = &shared.description.config;
        if !config.get(&settings::KEEPS_HISTORY)? {
            return Ok(None);
        }
        let archive = Archive::open(config, file_systems)?;
        if master_attempt > 1 {
            // A predecessor that was stopped could not know that the job would go on.
            let summary = shared.job.lock().record().summary.clone();
            if let Err(error) = archive.remove(&summary.user, summary.id) {
                eprintln!("cannot remove an earlier master's record: {}", describe(&error));
            }
        }
        Ok(Some(Arc::new(Self { archive, turn: Mutex::new(()) })))
    }

    pub fn store(&self, shared: &Shared) -> Result<(), FsError> {
        let _turn = self.turn.lock();
        let job = shared.job.lock();
        let (summary, encoded) = (job.record().summary.clone(), job.record().encode());
        drop(job);
        self.archive.store_encoded(&summary, &encoded)
    }

    /// For SIGTERM, which is all that a master learns when its application is killed. The job stays
    /// locked, so that no other thread acts on this verdict: a successor may still finish the job.
    pub fn store_and_exit(&self, shared: &Shared) -> ! {
        let (_turn, mut job) = (self.turn.lock(), shared.job.lock());
        if !job.record().summary.state.is_final() {
            let verdict = Verdict::killed("its application was killed, or its master stopped".to_owned());
            job.handle(Event::End(verdict.clone()), shared.clock.now_ms());
            shared.conclude(&mut job, verdict);
        }
        // A master that was given up for lost may be stopped after its successor has finished.
        let path = self.archive.path(&job.record().summary.user, job.record().summary.id);
        if matches!(self.archive.file_system.find(&path), Ok(None))
            && let Err(error) = self.archive.store(job.record())
        {
            eprintln!("cannot store the job's history: {}", describe(&error));
        }
        std::process::exit(TERMINATED)
    }
}
