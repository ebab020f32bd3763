//! A copy in progress, under the name `NAME._COPYING_`. It ends up renamed or deleted, even on Ctrl-C.

use std::io::Write;
use std::sync::Once;

use heddle_fs::{CreateOptions, FsError, WriteFile};
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::entry::Location;
use super::{Failure, Result};

/// Every draft of this process. The lock is held while one is made, so a signal never misses it.
static UNFINISHED: Mutex<Vec<Location>> = Mutex::new(Vec::new());

pub struct Draft {
    file: Box<dyn WriteFile>,
    name: DraftName,
    target: Location,
}

/// Deletes the draft when dropped, unless it has been published.
struct DraftName {
    at: Location,
    is_published: bool,
}

impl Draft {
    pub fn create(target: &Location) -> Result<Self> {
        static WATCH_SIGNALS: Once = Once::new();
        WATCH_SIGNALS.call_once(delete_drafts_on_signal);

        let path = target.path.with_path(&format!("{}._COPYING_", target.path.path()));
        let at = Location { path, ..target.clone() };
        let mut unfinished = UNFINISHED.lock();
        let file = at
            .run(|fs, path| fs.create(path, CreateOptions { overwrite: true, ..CreateOptions::default() }))?;
        unfinished.push(at.clone());
        Ok(Self { file, name: DraftName { at, is_published: false }, target: target.clone() })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file
            .write_all(bytes)
            .map_err(|cause| Failure::of(&self.target.shown)(FsError::at(&self.target.path, cause)))
    }

    pub fn publish(mut self, overwrite: bool) -> Result<()> {
        self.file.close().map_err(Failure::of(&self.target.shown))?;
        let draft = &self.name.at.path;
        self.target
            .run(|fs, path| if overwrite { fs.replace(draft, path) } else { fs.rename(draft, path) })?;
        self.name.is_published = true;
        Ok(())
    }
}

impl Drop for DraftName {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        unfinished.retain(|other| other.path != self.at.path);
        if !self.is_published {
            discard(&self.at);
        }
    }
}

/// What made the copy fail is the error worth reporting, and the next copy replaces a leftover draft.
fn discard(draft: &Location) {
    let _ = draft.fs.delete(&draft.path, false);
}

fn delete_drafts_on_signal() {
    let mut signals = Signals::new([SIGINT, SIGTERM]).expect("both signals can be caught");
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let unfinished = UNFINISHED.lock();
            unfinished.iter().for_each(discard);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}
