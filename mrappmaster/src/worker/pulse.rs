//! Tells the master how a worker is getting on.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_common::describe;
use heddle_mapreduce::has_advanced;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use parking_lot::Mutex;

use super::link::AttemptLink;
use crate::protocol::{self, MasterLink, Pulse};

const INTERVAL: Duration = Duration::from_millis(200);

/// With `owns_process`, ends the process when the master is gone or no longer wants it, whatever the task
/// is doing.
pub(super) fn start(master: MasterLink, current: Arc<Mutex<Option<Arc<AttemptLink>>>>, owns_process: bool) {
    std::thread::spawn(move || {
        let (mut last, mut last_word) = ((Instant::now(), time_runnable()), None);
        loop {
            std::thread::sleep(INTERVAL);
            let now = (Instant::now(), time_runnable());
            let used = now.1.zip(last.1).and_then(|(after, before)| after.checked_sub(before));
            let is_blocked = used.is_some_and(|used| used < (now.0 - last.0) / 20);
            let word = current.lock().as_ref().map(|link| link.word());
            let news = word.clone().filter(|_| word != last_word);
            (last, last_word) = (now, word);

            let pulse = Pulse { word: news, has_advanced: has_advanced(), is_blocked };
            match master.call(&protocol::HEARTBEAT, &pulse) {
                Ok(true) => {}
                _ if !owns_process => return,
                Ok(false) => std::process::exit(0),
                Err(error) => {
                    eprintln!("the job's master is gone: {}", describe(&error));
                    std::process::exit(1);
                }
            }
        }
    });
}

/// How long the task, with the programs that it has started, has run or waited for a processor. Waiting
/// counts, or else an overloaded host would be sent more work.
fn time_runnable() -> Option<Duration> {
    let ended = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    let ended = (ended.user_time() + ended.system_time()).num_microseconds();
    Some(Duration::from_micros(ended as u64) + time_runnable_below(&std::process::id().to_string())?)
}

fn time_runnable_below(process: &str) -> Option<Duration> {
    let statistics = fs::read_to_string(format!("/proc/{process}/schedstat")).ok()?;
    let nanoseconds: Option<u64> = statistics.split(' ').take(2).map(|field| field.parse::<u64>().ok()).sum();
    let children = fs::read_to_string(format!("/proc/{process}/task/{process}/children")).unwrap_or_default();
    let below: Duration = children.split_whitespace().filter_map(time_runnable_below).sum();
    Some(Duration::from_nanos(nanoseconds?) + below)
}
