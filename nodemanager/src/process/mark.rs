//! Tells a container's processes from all others, where no cgroup does.
//!
//! A daemon leaves its parent, its group and its session, and may clear its environment, but it keeps
//! its resource limits. Linux has ignored the limit on file locks since 2.4, so that one carries a number
//! that names the node and the container.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use std::{fmt, fs, ptr};

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};
use parking_lot::Mutex;

/// Containers share one look at the host's processes for this long.
const CENSUS_LIFE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mark(u64);

impl Mark {
    /// Marks lie far above any real limit, and within the integers that bash knows.
    pub fn new(node: u32, container: u32) -> Self {
        Self(1 << 62 | u64::from(node) << 30 | u64::from(container) & ((1 << 30) - 1))
    }

    pub fn is_from(self, node: u32) -> bool {
        self.0 >> 30 == Self::new(node, 0).0 >> 30
    }

    pub fn put_on_this_process(self) {
        // Under a hard limit it fails, and the container is known by its process group alone.
        let _ = getrlimit(Resource::RLIMIT_LOCKS)
            .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_LOCKS, self.0, hard));
    }

    fn of(process: Pid) -> Option<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it sets nothing, and fills in a live local.
        let asked = unsafe { libc::prlimit(process.as_raw(), libc::RLIMIT_LOCKS, ptr::null(), &mut limit) };
        match Errno::result(asked) {
            Ok(_) => (limit.rlim_cur != libc::RLIM_INFINITY).then_some(Self(limit.rlim_cur)),
            // Root in a Docker container may kill other users' processes, but not ask them this.
            Err(Errno::EPERM) if Uid::effective().is_root() => {
                let limits = fs::read_to_string(format!("/proc/{process}/limits")).ok()?;
                super::number_after(&limits, "Max file locks").map(Self)
            }
            Err(_) => None,
        }
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn marked_processes() -> impl Iterator<Item = (Pid, Mark)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
    processes.filter_map(|process| Some((process, Mark::of(process)?)))
}

/// A killed process forks no more, so this ends when a look finds nobody new.
pub fn kill_marked(is_doomed: impl Fn(Mark) -> bool) {
    let mut killed = HashSet::new();
    loop {
        let known = killed.len();
        for (process, mark) in marked_processes() {
            if is_doomed(mark) && killed.insert(process) {
                // It fails only if the process has just gone.
                let _ = kill(process, Signal::SIGKILL);
            }
        }
        if killed.len() == known {
            return;
        }
    }
}

#[derive(Default)]
pub struct Census(Mutex<Look>);

#[derive(Default)]
struct Look {
    taken: Option<Instant>,
    bearers: HashMap<Mark, Vec<Pid>>,
}

impl Census {
    /// The processes that had the mark a moment ago.
    pub fn bearers(&self, mark: Mark) -> Vec<Pid> {
        let Look { taken, bearers } = &mut *self.0.lock();
        if taken.is_none_or(|taken| taken.elapsed() > CENSUS_LIFE) {
            bearers.clear();
            marked_processes().for_each(|(process, mark)| bearers.entry(mark).or_default().push(process));
            *taken = Some(Instant::now());
        }
        bearers.get(&mark).cloned().unwrap_or_default()
    }
}
