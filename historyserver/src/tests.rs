use std::fs;
use std::time::{Duration, SystemTime};

use heddle_common::Config;
use heddle_common::clock::now_ms;
use heddle_fs::FileSystems;
use heddle_mapreduce::JobId;
use heddle_mrappmaster::client_service::{Refusal, Source};
use heddle_mrappmaster::history::{Archive, JobRecord, JobSummary, State, Tally};
use heddle_mrappmaster::settings::HISTORY_DIR;
use tempfile::TempDir;

use crate::settings::LISTED_JOBS;
use crate::shelf::Shelf;

const HOUR: Duration = Duration::from_secs(3600);

struct Fixture {
    shelf: Shelf,
    archive: Archive,
    _dir: TempDir,
}

fn job(number: u32) -> JobId {
    format!("job_1_{number}").parse().unwrap()
}

impl Fixture {
    fn new(listed_jobs: usize) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut config = Config::new();
        config.set(HISTORY_DIR.key, dir.path().join("history").display()).set(LISTED_JOBS.key, listed_jobs);
        let open = || Archive::open(&config, &FileSystems::new(&config).unwrap()).unwrap();
        let shelf = Shelf::new(&config, open(), None, "history:1".parse().unwrap()).unwrap();
        Self { shelf, archive: open(), _dir: dir }
    }

    /// Returns the record's path.
    fn store(&self, user: &str, number: u32, hours_old: u32) -> String {
        let summary = JobSummary {
            id: job(number),
            name: "name".to_owned(),
            user: user.to_owned(),
            queue: "default".to_owned(),
            priority: None,
            state: State::Succeeded,
            diagnostics: String::new(),
            is_uber: false,
            submitted_ms: 1,
            started_ms: 2,
            finished_ms: Some(3),
            maps: Tally::default(),
            reduces: Tally::default(),
        };
        self.archive.store(&JobRecord::new(summary, Config::new())).unwrap();
        let path = self.archive.path(user, job(number)).path().to_owned();
        age(&path, hours_old);
        path
    }

    fn listed(&self) -> Vec<i32> {
        self.shelf.list().unwrap().iter().map(|job| job.id.0.id).collect()
    }

    fn owner(&self, number: u32, asker: &str) -> Result<String, Refusal> {
        Ok(self.shelf.record(job(number), Some(asker))?.summary.user.clone())
    }
}

fn age(path: &str, hours: u32) {
    fs::File::open(path).unwrap().set_modified(SystemTime::now() - hours * HOUR).unwrap();
}

#[test]
fn only_the_latest_are_listed_but_all_are_found() {
    let history = Fixture::new(2);
    assert!(history.listed().is_empty());
    for (user, number, hours_old) in [("ann", 1, 9), ("bob", 2, 1), ("ann", 3, 2), ("bob", 4, 8)] {
        history.store(user, number, hours_old);
    }
    assert_eq!(history.listed(), [2, 3]);
    assert_eq!(history.owner(1, "bob").unwrap(), "ann");
    assert!(matches!(history.owner(5, "../history/ann"), Err(Refusal::UnknownJob(_))));
}

#[test]
fn a_damaged_or_misplaced_record_harms_no_other() {
    let history = Fixture::new(10);
    let [damaged, sound] = [1, 2].map(|number| history.store("ann", number, 1));
    assert_eq!(history.listed(), [1, 2]);
    let mut bytes = fs::read(&damaged).unwrap();
    bytes[10] ^= 1;
    fs::write(&damaged, bytes).unwrap();
    fs::copy(&sound, sound.replace("_0002", "_0003")).unwrap();
    fs::File::create(sound.replace("_0002", "_0004")).unwrap().set_len(1 << 30).unwrap();

    assert_eq!(history.listed(), [2]);
    for (number, problem) in [(1, "checksum"), (3, "another job"), (4, "larger than the limit")] {
        let message = history.owner(number, "ann").unwrap_err().to_string();
        assert!(
            message.contains(problem) && message.contains(&format!("{}.history", job(number))),
            "{message}"
        );
    }
    history.store("ann", 1, 0);
    assert_eq!(history.listed(), [1, 2]);
}

#[test]
fn another_users_record_of_the_same_id_does_not_hide_the_owners() {
    let history = Fixture::new(10);
    history.store("ann", 1, 0);
    history.store("bob", 1, 0);
    assert_eq!(history.owner(1, "bob").unwrap(), "bob");
}

#[test]
fn cleaning_deletes_old_records_and_nothing_else() {
    let history = Fixture::new(10);
    let old = history.store("ann", 1, 3);
    history.store("ann", 2, 1);
    let [half_written, foreign] = [".job_1_0001.tmp", "job_1_0001.jhist"].map(|name| {
        let path = old.replace("job_1_0001.history", name);
        fs::write(&path, "").unwrap();
        age(&path, 3);
        path
    });
    assert!(history.owner(1, "ann").is_ok());

    history.shelf.clean(now_ms() - 2 * HOUR.as_millis() as u64).unwrap();
    assert_eq!(history.listed(), [2]);
    assert!(matches!(history.owner(1, "ann"), Err(Refusal::UnknownJob(_))));
    assert_eq!([half_written, foreign].map(|path| fs::exists(path).unwrap()), [false, true]);
}
