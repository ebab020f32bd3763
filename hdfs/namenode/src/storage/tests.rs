use std::fs;

use heddle_common::disk::CrashDisk;
use tempfile::TempDir;

use super::*;
use crate::blocks::tests::at;
use crate::namespace::tests::{POLICY, by, formatted, path, user};

struct Site {
    dir: TempDir,
    disk: Arc<CrashDisk>,
}

struct Running {
    namespace: Namespace,
    committer: Committer,
}

impl Site {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { disk: Arc::new(CrashDisk::new(dir.path()).unwrap()), dir }
    }

    fn name_dir(&self) -> PathBuf {
        self.dir.path().join("dfs/name")
    }

    fn start(&self, edits_per_checkpoint: u64) -> Result<Running> {
        let folder = Arc::new(Folder::open(&self.name_dir(), self.disk.clone(), formatted)?);
        let (Image { mut namespace, .. }, committer) = folder.recover(edits_per_checkpoint)?;
        namespace.activate(POLICY, at(0));
        Ok(Running { namespace, committer })
    }

    /// Runs a NameNode that makes these directories and then dies without a checkpoint.
    async fn run(&self, names: &[&str]) {
        let mut running = self.start(u64::MAX).unwrap();
        for name in names {
            assert!(running.mkdir(name).await);
        }
    }

    fn recovered_names(&self) -> Result<Vec<String>> {
        let page = self.start(u64::MAX)?.namespace.list(&by(&user("root", &[])), &path("/user"), b"", None);
        Ok(page
            .unwrap()
            .unwrap()
            .entries
            .into_iter()
            .map(|entry| String::from_utf8(entry.name).unwrap())
            .collect())
    }

    fn segments(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.name_dir()).unwrap().map(|entry| entry.unwrap().path());
        let mut segments: Vec<_> = files.filter(|file| file.to_string_lossy().contains("edits-")).collect();
        segments.sort();
        segments
    }

    /// Flips a bit of the edit that made the directory `name`.
    fn damage(&self, segment: usize, name: &str) {
        let file = &self.segments()[segment];
        let mut bytes = fs::read(file).unwrap();
        let position = bytes.windows(name.len()).position(|window| window == name.as_bytes()).unwrap();
        bytes[position] ^= 1;
        fs::write(file, bytes).unwrap();
    }
}

impl Running {
    /// Returns whether the edit was acknowledged.
    async fn mkdir(&mut self, name: &str) -> bool {
        self.namespace
            .mkdirs(&by(&user("root", &[])), &path(&format!("/user/{name}")), 0o755, false)
            .unwrap();
        let txid = self.committer.queue.submit(&self.namespace.take_unlogged());
        self.committer.queue.reaches(txid).await
    }
}

#[tokio::test]
async fn acknowledged_edits_survive_power_cuts_between_and_during_checkpoints() {
    let (site, mut acknowledged) = (Site::new(), Vec::new());
    for round in 0..12 {
        let mut running = site.start(4).unwrap();
        for step in 0..round {
            acknowledged.push(format!("{round:02}-{step:02}"));
            assert!(running.mkdir(acknowledged.last().unwrap()).await);
        }
        site.disk.freeze();
        assert!(!running.mkdir("unacknowledged").await);
        assert!(running.committer.stop().is_err());
        site.disk.power_cut().unwrap();
        assert_eq!(site.recovered_names().unwrap(), acknowledged);
    }
}

#[tokio::test]
async fn a_checkpoint_replaces_the_segments_it_covers() {
    let site = Site::new();
    site.run(&["first", "second"]).await;
    assert!(site.start(4).unwrap().mkdir("third").await);
    assert_eq!(site.segments(), [site.name_dir().join("edits-00000000000000000006")]);
    assert_eq!(site.recovered_names().unwrap(), ["first", "second", "third"]);
}

#[tokio::test]
async fn a_torn_last_frame_is_dropped_and_the_log_goes_on() {
    let site = Site::new();
    site.run(&["first", "second"]).await;
    site.damage(0, "second");
    site.run(&["third"]).await;
    assert_eq!(site.recovered_names().unwrap(), ["first", "third"]);
}

#[tokio::test]
async fn damage_before_the_end_is_refused_and_left_as_it_is() {
    for (segment, name) in [(0, "first"), (0, "second"), (1, "third")] {
        let site = Site::new();
        site.run(&["first", "second"]).await;
        site.run(&["third", "fourth"]).await;
        site.damage(segment, name);
        let contents = || site.segments().iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
        let before = contents();
        assert!(matches!(site.recovered_names(), Err(StorageError::Damaged { .. })), "{name}");
        assert!(contents() == before);
    }
}

#[tokio::test]
async fn a_folder_that_lost_its_image_is_not_formatted() {
    let site = Site::new();
    site.run(&["first"]).await;
    fs::remove_file(site.name_dir().join(IMAGE_FILE)).unwrap();
    assert!(matches!(site.recovered_names(), Err(StorageError::NotEmpty { .. })));
}
