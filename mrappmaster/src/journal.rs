//! The checkpoints of a job's masters: files named 0, 1, 2 and so on, each renamed into place.
//!
//! A name is taken only once, so the files form one history even if a superseded master still writes.

use std::sync::Arc;

use heddle_common::disk::Format;
use heddle_fs::{FileSystem, FsError, FsPath};

use crate::description::store;
use crate::state::Checkpoint;

const CHECKPOINT: Format = Format { magic: *b"HCHK", version: 1 };

pub(crate) struct Journal {
    file_system: Arc<dyn FileSystem>,
    folder: FsPath,
    unfinished: FsPath,
    next: usize,
}

impl Journal {
    /// The first checkpoint creates `folder`, but never its parent.
    pub fn new(file_system: Arc<dyn FileSystem>, folder: FsPath, master_attempt: u32) -> Self {
        Self { file_system, unfinished: folder.join(format!("unfinished-{master_attempt}")), folder, next: 0 }
    }

    /// All checkpoints as one. A damaged one is removed with all that build on it.
    pub fn read(&mut self) -> Result<Checkpoint, FsError> {
        let (mut all, mut is_sound) = (Checkpoint::default(), true);
        let files = match self.file_system.list(&self.folder) {
            Err(error) if error.is_not_found() => Vec::new(),
            files => files?,
        };
        let mut numbers = Vec::from_iter(files.iter().filter_map(|file| file.path.name().parse().ok()));
        numbers.sort_unstable();
        for number in numbers {
            is_sound &= number == self.next;
            let bytes = is_sound.then(|| self.file_system.read(&self.path(number))).transpose()?;
            match bytes.and_then(|bytes| CHECKPOINT.decode(&bytes).ok()) {
                Some(checkpoint) => (all, self.next) = (all.followed_by(checkpoint), number + 1),
                None => self.file_system.delete(&self.path(number), false)?,
            }
        }
        Ok(all)
    }

    pub fn append(&mut self, checkpoint: &Checkpoint) -> Result<(), FsError> {
        if self.next == 0 {
            self.file_system.mkdir(&self.folder, 0o700, false)?;
        }
        store(&*self.file_system, &self.unfinished, &CHECKPOINT.encode(checkpoint))?;
        self.file_system.rename(&self.unfinished, &self.path(self.next))?;
        self.next += 1;
        Ok(())
    }

    fn path(&self, number: usize) -> FsPath {
        self.folder.join(number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use heddle_common::Config;
    use heddle_fs::FileSystems;

    use super::*;

    #[test]
    fn two_masters_cannot_fork_it_and_damage_only_shortens_it() {
        let dir = tempfile::tempdir().unwrap();
        let folder = FsPath::local(dir.path().join("journal")).unwrap();
        let local = FileSystems::new(&Config::new()).unwrap().of(&folder).unwrap();
        let resumed = |master| {
            let mut journal = Journal::new(local.clone(), folder.clone(), master);
            journal.read().unwrap();
            journal
        };
        let mut old = resumed(1);
        (0..11).for_each(|_| old.append(&Checkpoint::default()).unwrap());
        resumed(2).append(&Checkpoint::default()).unwrap();
        assert!(old.append(&Checkpoint::default()).is_err());
        assert_eq!(resumed(3).next, 12);

        std::fs::write(dir.path().join("journal/2"), "HCHK and nonsense").unwrap();
        resumed(4).append(&Checkpoint::default()).unwrap();
        assert_eq!(resumed(5).next, 3);
    }
}
