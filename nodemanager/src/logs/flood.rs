//! Measures a container's logs, and cuts back those that have outgrown their limit.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::account::Account;

/// Each file and folder counts as a block at least, so that a limit in bytes bounds their number too.
const ENTRY_BYTES: u64 = 4096;
const MOST_KEPT_BYTES: u64 = 1 << 20;

/// The size of all that is in the folder, or of enough of it to pass `limit`.
pub fn size(dir: &Path, account: &Account, limit: u64) -> u64 {
    let Ok(_as_user) = account.enter() else { return 0 };
    let mut total = 0_u64;
    entries_below(dir).any(|(_, len)| {
        total = total.saturating_add(len.max(ENTRY_BYTES));
        total > limit
    });
    total
}

/// If the logs exceed `limit`, keeps only the start and end of each large one. Otherwise every retry of
/// a flooding task would leave as much again, and the disk would fill after all.
pub fn cut_back(dir: &Path, account: &Account, limit: u64) {
    if size(dir, account, limit) <= limit {
        return;
    }
    let Ok(_as_user) = account.enter() else { return };
    let kept = (limit / 8).min(MOST_KEPT_BYTES);
    for (path, len) in entries_below(dir).filter(|(_, len)| *len > (3 * kept).max(ENTRY_BYTES)) {
        if let Err(error) = cut_middle(&path, len, kept) {
            tracing::warn!(file = %path.display(), %error, "cannot cut back a log");
        }
    }
}

fn cut_middle(path: &Path, len: u64, kept: u64) -> io::Result<()> {
    let file = File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
        .open(path)?;
    let mut end = vec![0; kept as usize];
    file.read_exact_at(&mut end, len - kept)?;
    file.set_len(kept)?;
    let note = format!(
        "\n[The NodeManager removed {} bytes here: the logs exceeded their limit.]\n",
        len - 2 * kept
    );
    file.write_all_at(&[note.as_bytes(), &end].concat(), kept)
}

/// Every path, with its length if it is a file's. Links are not followed.
fn entries_below(dir: &Path) -> impl Iterator<Item = (PathBuf, u64)> {
    let entries = walkdir::WalkDir::new(dir).min_depth(1).follow_root_links(false).into_iter().flatten();
    entries.map(|entry| {
        let len = entry.metadata().ok().filter(fs::Metadata::is_file).map_or(0, |found| found.len());
        (entry.into_path(), len)
    })
}
