//! Makes a job's output appear whole or not at all.
//!
//! ```text
//! PARENT/.heddle-JOB-RANDOM/   the draft, a hidden sibling of the output
//!   2/                         held by the second master, which renamed it from 1/
//!     attempt_…/               what one task attempt is writing
//!     output/                  the files of finished tasks; renamed to the output in one step
//!     intent                   the job's report, stored just before that rename
//! ```
//!
//! Only the submitter creates missing parents. So once a master's folder has been renamed, by its
//! successor or to be discarded, neither that master nor its tasks can change anything.

use std::sync::Arc;

use heddle_common::security::random_bytes;
use heddle_fs::{CreateOptions, FileSystem, FsError, FsPath};
use heddle_mapreduce::{JobId, TaskAttemptId};
use serde::{Deserialize, Serialize};

use crate::MasterError;
use crate::description::{REPORT, load, store, unless_missing};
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

    /// The report of an earlier master that published the output. If none did, drops what they gathered.
    pub fn recover(&self) -> Result<Option<JobReport>, FsError> {
        match self.file_system.list(&self.folder.join(OUTPUT)) {
            Ok(gathered) => {
                gathered.iter().try_for_each(|file| self.file_system.delete(&file.path, true)).map(|()| None)
            }
            // Nothing but publishing removes that folder.
            Err(error) if error.is_not_found() => {
                load(&*self.file_system, &self.folder.join(INTENT), REPORT).map(Some)
            }
            Err(error) => Err(error),
        }
    }

    /// Where an attempt writes. It creates the folder itself.
    pub fn attempt_dir(&self, attempt: TaskAttemptId) -> FsPath {
        self.folder.join(attempt.to_string())
    }

    /// Nobody sees the marker before the rest, so it can be written while the tasks run.
    pub fn add_success_marker(&self) -> Result<(), FsError> {
        self.file_system.write(&self.folder.join(OUTPUT).join(SUCCESS_MARKER), b"", CreateOptions::default())
    }

    /// Makes an attempt's files part of the output.
    pub fn gather(&self, attempt: TaskAttemptId) -> Result<(), FsError> {
        self.move_contents(&self.attempt_dir(attempt), &self.folder.join(OUTPUT))
    }

    /// Several tasks may write into folders of the same name.
    fn move_contents(&self, from: &FsPath, to: &FsPath) -> Result<(), FsError> {
        self.file_system.list(from)?.iter().try_for_each(|entry| {
            let target = to.join(entry.path.name());
            if !entry.is_dir {
                return self.file_system.rename(&entry.path, &target);
            }
            self.file_system.mkdir(&target, FOLDER_MODE, false)?;
            self.move_contents(&entry.path, &target)
        })
    }

    /// Fails with `AlreadyExists`, and changes nothing, if something has taken the output's name meanwhile.
    pub fn publish(&self, report: &JobReport) -> Result<(), FsError> {
        store(&*self.file_system, &self.folder.join(INTENT), REPORT, report)?;
        self.file_system.rename(&self.folder.join(OUTPUT), &self.draft.output)
    }

    /// Removes what is left. No writer remains once the output is published, so that needs no fence.
    pub fn clean_up(&self, is_published: bool) -> Result<(), FsError> {
        if is_published {
            unless_missing(self.file_system.delete(&self.draft.root, true))
        } else {
            self.draft.discard(&*self.file_system)
        }
    }
}

#[cfg(test)]
mod tests {
    use heddle_common::Config;
    use heddle_fs::FileSystems;
    use heddle_mapreduce::{Counters, TaskKind};

    use super::*;

    struct Scene {
        _dir: tempfile::TempDir,
        parent: FsPath,
        local: Arc<dyn FileSystem>,
        draft: Draft,
    }

    fn job() -> JobId {
        "job_1_0001".parse().unwrap()
    }

    fn report() -> JobReport {
        let mut counters = Counters::new();
        counters.add("group", "name", 7);
        JobReport { counters, failure: None }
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
            master.gather(attempt)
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
        assert!(scene.run_task(&old, 1, "late").is_err() && old.publish(&report()).is_err());
        assert_eq!(new.recover().unwrap(), None);
        new.add_success_marker().unwrap();
        scene.run_task(&new, 2000, "new").unwrap();
        new.publish(&report()).unwrap();
        new.clean_up(true).unwrap();

        assert_eq!(scene.names("."), ["out"]);
        assert_eq!(scene.names("out"), ["_SUCCESS", "part"]);
        assert_eq!(scene.local.read(&scene.parent.join("out/part")).unwrap(), b"new");
    }

    #[test]
    fn a_successor_learns_that_the_output_was_published() {
        let scene = Scene::new();
        scene.master(1).publish(&report()).unwrap();
        assert_eq!(scene.master(2).recover().unwrap(), Some(report()));
    }

    #[test]
    fn output_that_appears_meanwhile_is_left_alone() {
        let scene = Scene::new();
        let master = scene.master(1);
        scene.run_task(&master, 0, "ours").unwrap();
        scene.local.mkdir(&scene.parent.join("out"), FOLDER_MODE, false).unwrap();

        assert_eq!(master.publish(&report()).unwrap_err().kind(), std::io::ErrorKind::AlreadyExists);
        master.clean_up(false).unwrap();
        assert_eq!(scene.names("."), ["out"]);
        assert!(scene.names("out").is_empty());
    }
}
