//! The two threads that write while tasks run. Each ends when its sender is dropped.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use heddle_common::describe;
use heddle_mapreduce::TaskAttemptId;

use super::shared::Shared;
use crate::journal::Journal;
use crate::state::{Checkpoint, Event, Verdict};

/// Moves finished attempts' files into the output. It ends with the job's verdict if it fails.
pub(super) fn start_gatherer(shared: Arc<Shared>) -> (Sender<TaskAttemptId>, JoinHandle<Option<Verdict>>) {
    let (sender, attempts) = mpsc::channel();
    let gatherer = std::thread::spawn(move || {
        let committer = shared.committer.as_ref()?;
        let gather = |attempt: TaskAttemptId| {
            committer.gather(attempt).map(|files| shared.handle(Event::Gathered(attempt.task, files)))
        };
        let error =
            committer.add_success_marker().and_then(|()| attempts.iter().try_for_each(gather)).err()?;
        let verdict = Verdict::failed(format!("cannot put the output together: {error}"));
        shared.handle(Event::End(verdict.clone()));
        Some(verdict)
    });
    (sender, gatherer)
}

/// A checkpoint that cannot be stored goes with the next. At worst a successor runs more tasks again.
pub(super) fn start_saver(mut journal: Journal) -> (Sender<Box<Checkpoint>>, JoinHandle<()>) {
    let (sender, checkpoints) = mpsc::channel::<Box<Checkpoint>>();
    let saver = std::thread::spawn(move || {
        let mut unsaved = Checkpoint::default();
        while let Ok(first) = checkpoints.recv() {
            let all = std::iter::once(first).chain(checkpoints.try_iter());
            unsaved = all.fold(unsaved, |earlier, later| earlier.followed_by(*later));
            match journal.append(&unsaved) {
                Ok(()) => unsaved = Checkpoint::default(),
                Err(error) => eprintln!("cannot save the finished tasks: {}", describe(&error)),
            }
        }
    });
    (sender, saver)
}

pub(super) fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
