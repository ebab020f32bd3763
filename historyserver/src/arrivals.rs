//! Waits for records that are on their way.
//!
//! A master stores its record just after it has told its submitter, so that no job waits for those syncs.
//! Whoever asks about the job in that moment waits instead.

use std::time::Duration;

use heddle_common::Backoff;
use heddle_common::clock::now_ms;
use heddle_mapreduce::JobId;
use heddle_mrappmaster::history::Archive;
use heddle_yarn::{ApplicationFilter, ApplicationState, YarnClient};

/// How long after a job's end its record may still come. A Java master lingers, and leaves none of ours.
const PATIENCE: Duration = Duration::from_secs(3);

/// Returns when no record is due for `only`, or for any job. Without a ResourceManager none is known to be.
pub fn await_records(yarn: &YarnClient, archive: &Archive, only: Option<JobId>) {
    let filter = ApplicationFilter {
        states: vec![ApplicationState::Finished],
        types: vec!["MAPREDUCE".to_owned()],
        finish_ms: now_ms().saturating_sub(PATIENCE.as_millis() as u64)..=ApplicationFilter::UNBOUNDED,
        ..ApplicationFilter::default()
    };
    let mut due = yarn.list(filter).unwrap_or_default();
    due.retain(|application| only.is_none_or(|job| job.0 == application.id));
    let check = || {
        due.retain(|application| {
            let path = archive.path(&application.user, application.id.into());
            let has_master = |attempt| yarn.containers(attempt).is_ok_and(|held| !held.is_empty());
            matches!(archive.file_system.find(&path), Ok(None)) && application.attempt.is_some_and(has_master)
        });
        if due.is_empty() { Ok(()) } else { Err(()) }
    };
    // A record that has not come by then is treated as missing.
    let _ =
        Backoff::new(Duration::from_millis(1), Duration::from_millis(20)).retry(PATIENCE, |()| true, check);
}
