//! Makes a job's output appear whole or not at all.
//!
//! ```text
//! PARENT/.heddle-JOB-RANDOM/   the draft, a hidden sibling of the output
//!   2/                         held by the second master, which renamed it from 1/
//!     attempt_…/               what one task attempt is writing
//!     output/                  the files of finished tasks; renamed to the output in one step
//!     journal/                 which tasks are finished, and which of those files are theirs
//!     intent                   the job's record, stored just before that rename
//! ```
//!
//! Only the submitter creates missing parents. So once a master's folder has been renamed, by its
//! successor or to be discarded, neither that master nor its tasks can change anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_common::security::random_bytes;
use heddle_fs::{CreateOptions, FileStatus, FileSystem, FsError, FsPath};
use heddle_mapreduce::{JobId, TaskAttemptId};
use serde::{Deserialize, Serialize};

use crate::MasterError;
use crate::description::{load, store, unless_missing};
use crate::history::{JobRecord, RECORD};
use crate::protocol::JobReport;

const OUTPUT: &str = "output";
const INTENT: &str = "intent";
const SUCCESS_MARKER: &str = "_SUCCESS";
pub(crate) const FOLDER_MODE: u16 = 0o777;

/// A job's output, and the hidden folder in which it is put together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    output: FsPath,
    root: FsPath,
}

impl Draft {
    /// Creates the draft, ready for the first master.
    pub fn create(file_system: &dyn FileSystem, output: FsPath, job: JobId) -> Result<Self, FsError> {
        // Throw-away clusters that start in the same millisecond issue the same job ids.
        let root = output.join(format!("../.heddle-{job}-{:08x}", u32::from_ne_bytes(random_bytes())));
        file_system.mkdir(&root.join("1").join(OUTPUT), FOLDER_MODE, true)?;
        Ok(Self { output, root })
    }

    pub fn output(&self) -> &FsPath {
        &self.output
    }

    /// The report of a job whose master died after it had published the output.
    pub fn published_report(&self, file_system: &dyn FileSystem) -> Result<JobReport, FsError> {
        let held = file_system.list(&self.root)?.pop().map_or_else(|| self.root.clone(), |held| held.path);
        Ok(JobReport::of(&load(file_system, &held.join(INTENT), RECORD)?))
    }

    /// Removes the draft, even while tasks still write to it. Published output is not touched.
    pub fn discard(&self, file_system: &dyn FileSystem) -> Result<(), FsError> {
        let discarded = self.root.join(format!("../{}-discarded", self.root.name()));
        unless_missing(file_system.rename(&self.root, &discarded))?;
        unless_missing(file_system.delete(&discarded, true))
    }
}

/// One master's hold on a draft.
pub(crate) struct Committer {
    file_system: Arc<dyn FileSystem>,
    draft: Draft,
    folder: FsPath,
}

impl Committer {
    /// Fences out every earlier master.
    pub fn take_over(
        file_system: Arc<dyn FileSystem>,
        draft: Draft,
        master_attempt: u32,
    ) -> Result<Self, MasterError> {
        let folder = draft.root.join(master_attempt.to_string());
        if master_attempt > 1 {
            let folders = file_system.list(&draft.root)?;
            let earlier =
                folders.iter().find(|held| held.path.name().parse().is_ok_and(|by: u32| by < master_attempt));
            file_system
                .rename(&earlier.ok_or_else(|| MasterError::Superseded(draft.root.clone()))?.path, &folder)?;
        }
        Ok(Self { file_system, draft, folder })
    }

    /// The record of an earlier master that published the output.
    pub fn published(&self) -> Result<Option<JobRecord>, FsError> {
        // Nothing but publishing removes that folder.
        match self.file_system.find(&self.folder.join(OUTPUT))? {
            Some(_) => Ok(None),
            None => load(&*self.file_system, &self.folder.join(INTENT), RECORD).map(Some),
        }
    }

    /// Takes the paths that each finished task should have in the output, and says of each whether they are
    /// all there. Removes everything else, such as the files of a task that was half gathered.
    pub fn keep_only<'a>(&self, tasks: impl Iterator<Item = &'a [String]>) -> Result<Vec<bool>, FsError> {
        let output = self.folder.join(OUTPUT);
        let mut present = BTreeSet::new();
        self.walk(&output, "", &mut |path, _| {
            present.insert(path.to_owned());
            Ok(())
        })?;
        let (mut unclaimed, mut are_whole) = (present.clone(), Vec::new());
        for paths in tasks {
            let is_whole = paths.iter().all(|path| present.contains(path));
            for path in paths.iter().filter(|_| is_whole) {
                unclaimed.remove(path);
            }
            are_whole.push(is_whole);
        }
        unclaimed.iter().rev().try_for_each(|path| self.file_system.delete(&output.join(path), true))?;
        Ok(are_whole)
    }

    pub fn journal(&self) -> FsPath {
        self.folder.join("journal")
    }

    /// Where an attempt writes. It creates the folder itself.
    pub fn attempt_dir(&self, attempt: TaskAttemptId) -> FsPath {
        self.folder.join(attempt.to_string())
    }

    /// Nobody sees the marker before the rest, so it can be written while the tasks run.
    pub fn add_success_marker(&self) -> Result<(), FsError> {
        self.file_system.write(&self.folder.join(OUTPUT).join(SUCCESS_MARKER), b"", CreateOptions::default())
    }

    /// Makes an attempt's files part of the output, and returns their paths there, with their folders'.
    pub fn gather(&self, attempt: TaskAttemptId) -> Result<Vec<String>, FsError> {
        let (output, mut paths) = (self.folder.join(OUTPUT), Vec::new());
        self.walk(&self.attempt_dir(attempt), "", &mut |path, entry| {
            paths.push(path.to_owned());
            if entry.is_dir {
                // Several tasks may write into folders of the same name.
                self.file_system.mkdir(&output.join(path), FOLDER_MODE, false)
            } else {
                self.file_system.rename(&entry.path, &output.join(path))
            }
        })?;
        Ok(paths)
    }

    /// Visits all that is below `dir`, with its relative path. A folder comes before its contents.
    fn walk(
        &self,
        dir: &FsPath,
        prefix: &str,
        visit: &mut impl FnMut(&str, &FileStatus) -> Result<(), FsError>,
    ) -> Result<(), FsError> {
        self.file_system.list(dir)?.iter().try_for_each(|entry| {
            let path = format!("{prefix}{}", entry.path.name());
            visit(&path, entry)?;
            if entry.is_dir { self.walk(&entry.path, &format!("{path}/"), visit) } else { Ok(()) }
        })
    }

    /// Fails with `AlreadyExists`, and changes nothing, if something has taken the output's name meanwhile.
    pub fn publish(&self, encoded_record: &[u8]) -> Result<(), FsError> {
        store(&*self.file_system, &self.folder.join(INTENT), encoded_record)?;
        self.file_system.rename(&self.folder.join(OUTPUT), &self.draft.output)
    }

    /// Removes what is left. After a success only an attempt that lost its race can still be writing, so
    /// the fence and its sync are seldom needed.
    pub fn clean_up(&self, is_published: bool) -> Result<(), FsError> {
        if is_published && self.file_system.delete(&self.draft.root, true).is_ok() {
            return Ok(());
        }
        self.draft.discard(&*self.file_system)
    }
}

#[cfg(test)]
mod tests {
    use heddle_common::Config;
    use heddle_fs::FileSystems;
    use heddle_mapreduce::TaskKind;

    use super::*;
    use crate::state::tests::record;

    struct Scene {
        _dir: tempfile::TempDir,
        parent: FsPath,
        local: Arc<dyn FileSystem>,
        draft: Draft,
    }

    fn job() -> JobId {
        "job_1_0001".parse().unwrap()
    }

    fn intent() -> Vec<u8> {
        record(7, 1, 1).encode()
    }

    impl Scene {
        fn new() -> Self {
            let dir = tempfile::tempdir().unwrap();
            let parent = FsPath::local(dir.path()).unwrap();
            let local = FileSystems::new(&Config::new()).unwrap().of(&parent).unwrap();
            let draft = Draft::create(&*local, parent.join("out"), job()).unwrap();
            Self { _dir: dir, parent, local, draft }
        }

        fn master(&self, attempt: u32) -> Committer {
            Committer::take_over(self.local.clone(), self.draft.clone(), attempt).unwrap()
        }

        fn run_task(&self, master: &Committer, attempt: u32, contents: &str) -> Result<(), FsError> {
            let attempt = job().task(TaskKind::Reduce, 0).attempt(attempt);
            self.local.mkdir(&master.attempt_dir(attempt), FOLDER_MODE, false)?;
            self.local.write(
                &master.attempt_dir(attempt).join("part"),
                contents.as_bytes(),
                CreateOptions::default(),
            )?;
            master.gather(attempt).map(drop)
        }

        fn names(&self, dir: &str) -> Vec<String> {
            self.local
                .list(&self.parent.join(dir))
                .unwrap()
                .iter()
                .map(|entry| entry.path.name().to_owned())
                .collect()
        }
    }

    #[test]
    fn a_superseded_master_changes_nothing() {
        let scene = Scene::new();
        let old = scene.master(1);
        old.add_success_marker().unwrap();
        scene.run_task(&old, 0, "old").unwrap();

        let new = scene.master(3);
        assert!(Committer::take_over(scene.local.clone(), scene.draft.clone(), 2).is_err());
        assert!(scene.run_task(&old, 1, "late").is_err() && old.publish(&intent()).is_err());
        assert!(new.published().unwrap().is_none());
        new.keep_only([].into_iter()).unwrap();
        new.add_success_marker().unwrap();
        scene.run_task(&new, 2000, "new").unwrap();
        new.publish(&intent()).unwrap();
        new.clean_up(true).unwrap();

        assert_eq!(scene.names("."), ["out"]);
        assert_eq!(scene.names("out"), ["_SUCCESS", "part"]);
        assert_eq!(scene.local.read(&scene.parent.join("out/part")).unwrap(), b"new");
    }

    #[test]
    fn a_successor_learns_that_the_output_was_published() {
        let scene = Scene::new();
        scene.master(1).publish(&intent()).unwrap();
        assert_eq!(scene.master(2).published().unwrap().unwrap().maps.len(), 7);
        assert_eq!(scene.draft.published_report(&*scene.local).unwrap().failure, None);
    }

    #[test]
    fn a_successor_keeps_the_files_of_whole_tasks_and_no_others() {
        let scene = Scene::new();
        let old = scene.master(1);
        let gather = |index, paths: &[&str]| {
            let attempt = job().task(TaskKind::Map, index).attempt(0);
            let options = CreateOptions { parents: true, ..CreateOptions::default() };
            for path in paths {
                scene.local.write(&old.attempt_dir(attempt).join(path), b"", options).unwrap();
            }
            old.gather(attempt).unwrap()
        };
        let kept = gather(0, &["part-0", "both/deep/part-0"]);
        let damaged = gather(1, &["part-1", "both/part-1"]);
        gather(2, &["part-2", "both/deep/part-2", "own/part-2"]);
        scene.local.delete(&old.folder.join("output/part-1"), false).unwrap();

        let new = scene.master(2);
        assert_eq!(new.keep_only([&kept[..], &damaged[..]].into_iter()).unwrap(), [true, false]);
        new.publish(&intent()).unwrap();
        let listing = ["out", "out/both", "out/both/deep"].map(|dir| scene.names(dir).join(" "));
        assert_eq!(listing, ["both part-0", "deep", "part-0"]);
    }

    #[test]
    fn output_that_appears_meanwhile_is_left_alone() {
        let scene = Scene::new();
        let master = scene.master(1);
        scene.run_task(&master, 0, "ours").unwrap();
        scene.local.mkdir(&scene.parent.join("out"), FOLDER_MODE, false).unwrap();

        assert_eq!(master.publish(&intent()).unwrap_err().kind(), std::io::ErrorKind::AlreadyExists);
        master.clean_up(false).unwrap();
        assert_eq!(scene.names("."), ["out"]);
        assert!(scene.names("out").is_empty());
    }
}
