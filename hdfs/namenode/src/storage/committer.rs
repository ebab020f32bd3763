//! Group commit: edits that arrive during one sync all share the next.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use heddle_common::describe;
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::{Folder, Journal, Result};
use crate::namespace::Record;

/// The way in to the journal.
pub struct EditQueue {
    batch: Mutex<Batch>,
    has_work: Condvar,
    durable_txid: watch::Receiver<u64>,
}

struct Batch {
    edits: Vec<u8>,
    last_txid: u64,
    is_closed: bool,
}

impl EditQueue {
    /// Queues edits to be written together, and returns the last transaction queued so far.
    pub fn submit(&self, records: &[Record]) -> u64 {
        let mut batch = self.batch.lock();
        for record in records {
            postcard::to_io(record, &mut batch.edits).expect("edits serialize to memory");
            batch.last_txid += 1;
        }
        if !records.is_empty() {
            self.has_work.notify_one();
        }
        batch.last_txid
    }

    /// Waits for `txid` to be durable. False means that the journal has stopped short of it.
    pub async fn reaches(&self, txid: u64) -> bool {
        self.durable_txid.clone().wait_for(|durable| *durable >= txid).await.is_ok()
    }

    /// Waits for edits, and swaps them into `edits`. `None` once the queue is closed and empty.
    fn take(&self, edits: &mut Vec<u8>) -> Option<u64> {
        let mut batch = self.batch.lock();
        self.has_work.wait_while(&mut batch, |batch| batch.edits.is_empty() && !batch.is_closed);
        edits.clear();
        std::mem::swap(edits, &mut batch.edits);
        (!edits.is_empty()).then_some(batch.last_txid)
    }
}

/// The thread that writes the journal. Dropping this stops it.
pub struct Committer {
    pub queue: Arc<EditQueue>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Committer {
    /// The journal continues after `last_txid`, and the folder's image is as of `image_txid`.
    pub fn start(
        mut journal: Box<dyn Journal>,
        last_txid: u64,
        folder: Arc<Folder>,
        image_txid: u64,
        edits_per_checkpoint: u64,
    ) -> Self {
        let (durable, durable_txid) = watch::channel(last_txid);
        let batch = Mutex::new(Batch { edits: Vec::new(), last_txid, is_closed: false });
        let queue = Arc::new(EditQueue { batch, has_work: Condvar::new(), durable_txid });
        let mut checkpoints = Checkpoints { folder, image_txid, edits_per_checkpoint, running: None };
        let source = queue.clone();
        let thread = thread::spawn(move || {
            let (mut edits, mut first_txid) = (Vec::new(), last_txid + 1);
            while let Some(last_txid) = source.take(&mut edits) {
                journal.append(first_txid, &edits)?;
                durable.send_replace(last_txid);
                first_txid = last_txid + 1;
                checkpoints.start_if_due(&mut *journal, last_txid)?;
            }
            Ok(())
        });
        Self { queue, thread: Some(thread) }
    }

    /// Writes what is queued, waits for any checkpoint, and says why the journal failed if it did.
    pub fn stop(&mut self) -> Result<()> {
        self.queue.batch.lock().is_closed = true;
        self.queue.has_work.notify_one();
        self.thread.take().map_or(Ok(()), |thread| thread.join().expect("the committer does not panic"))
    }
}

impl Drop for Committer {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

struct Checkpoints {
    folder: Arc<Folder>,
    image_txid: u64,
    edits_per_checkpoint: u64,
    running: Option<JoinHandle<()>>,
}

impl Checkpoints {
    fn start_if_due(&mut self, journal: &mut dyn Journal, txid: u64) -> Result<()> {
        if txid - self.image_txid < self.edits_per_checkpoint
            || !self.running.iter().all(JoinHandle::is_finished)
        {
            return Ok(());
        }
        journal.roll(txid + 1)?;
        self.image_txid = txid;
        let folder = self.folder.clone();
        self.running = Some(thread::spawn(move || match folder.checkpoint(txid) {
            Ok(()) => tracing::info!(txid, "wrote a checkpoint"),
            Err(error) => tracing::error!(error = describe(&error), "no checkpoint; the edit log is kept"),
        }));
        Ok(())
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        let _ = self.running.take().map(JoinHandle::join);
    }
}
