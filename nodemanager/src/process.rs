//! Containers' process groups: starting one, stopping it, and seeing that none outlives its container.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

pub const BASH: &str = "/bin/bash";

/// Why a container is being stopped.
#[derive(Clone, Copy, Debug)]
pub struct StopReason {
    pub exit_status: i32,
    pub diagnostics: &'static str,
}

pub struct Exit {
    /// The exit code, or 128 plus the signal.
    pub status: i32,
    /// Of the largest process among the leader and the descendants that it waited for.
    pub peak_rss_kib: u64,
}

/// The link between a container's own thread and those that may want to stop it.
pub struct Control {
    kill_delay: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With the time at which SIGKILL follows SIGTERM.
    stop: Option<(StopReason, Instant)>,
    /// Set only while the leader runs.
    group: Option<Pid>,
}

impl Control {
    pub fn new(kill_delay: Duration) -> Arc<Self> {
        Arc::new(Self { kill_delay, state: Mutex::default() })
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.state.lock().stop.map(|(reason, _)| reason)
    }

    pub fn is_stopped(&self) -> bool {
        self.stop_reason().is_some()
    }

    /// Returns at once. The first reason given is the one that counts.
    pub fn stop(self: &Arc<Self>, reason: StopReason) {
        let mut state = self.state.lock();
        if state.stop.is_some() {
            return;
        }
        state.stop = Some((reason, Instant::now() + self.kill_delay));
        let Some(group) = state.group else { return };
        signal(group, Signal::SIGTERM);
        let control = self.clone();
        let escalate = move || {
            std::thread::sleep(control.kill_delay);
            control.state.lock().group.inspect(|&group| signal(group, Signal::SIGKILL));
        };
        if std::thread::Builder::new().spawn(escalate).is_err() {
            signal(group, Signal::SIGKILL);
        }
    }

    /// Runs the command as the leader of a new process group until it ends, then kills the rest of the
    /// group. Returns `None` if the container was stopped first.
    pub fn run(&self, command: &mut Command, watchdog: &Watchdog) -> io::Result<Option<Exit>> {
        let group = {
            let mut state = self.state.lock();
            if state.stop.is_some() {
                return Ok(None);
            }
            *state.group.insert(Pid::from_raw(command.process_group(0).spawn()?.id() as i32))
        };
        watchdog.tell("add", group);
        let exit = reap(group);
        let stop = {
            let mut state = self.state.lock();
            state.group = None;
            state.stop
        };
        // A shell dies of SIGTERM at once, while the program that it started may still be tidying up.
        while stop.is_some_and(|(_, kill_at)| Instant::now() < kill_at) && killpg(group, None).is_ok() {
            std::thread::sleep(Duration::from_millis(1));
        }
        signal(group, Signal::SIGKILL);
        watchdog.tell("remove", group);
        exit.map(Some)
    }
}

fn signal(group: Pid, signal: Signal) {
    // It fails only if the group is already empty.
    let _ = killpg(group, signal);
}

fn reap(child: Pid) -> io::Result<Exit> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is a valid value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    while unsafe { libc::wait4(child.as_raw(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let status = ExitStatus::from_raw(status);
    let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    Ok(Exit { status, peak_rss_kib: usage.ru_maxrss as u64 })
}

/// A small process that kills the containers if the NodeManager dies, even of SIGKILL. It learns of
/// that death by the end of its input.
pub struct Watchdog(Child);

impl Watchdog {
    const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM
while read -r verb group; do
    if [[ $verb == add ]]; then groups[group]=1; else unset "groups[group]"; fi
done
for group in "${!groups[@]}"; do kill -KILL -- "-$group"; done"#;

    pub fn start() -> io::Result<Self> {
        let mut command = Command::new(BASH);
        command
            .arg0("heddle-watchdog")
            .args(["-c", Self::SCRIPT])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    fn tell(&self, verb: &str, group: Pid) {
        let mut input = self.0.stdin.as_ref().expect("its input is piped");
        // One short write, so that lines from different threads do not mix.
        if let Err(error) = input.write_all(format!("{verb} {group}\n").as_bytes()) {
            tracing::warn!(%error, "the watchdog is gone, so containers would survive a crash of this NodeManager");
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watchdog_kills_the_groups_that_it_still_knows() {
        let watchdog = Watchdog::start().unwrap();
        let [mut known, mut forgotten] = [(); 2].map(|()| {
            let child = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
            watchdog.tell("add", Pid::from_raw(child.id() as i32));
            child
        });
        watchdog.tell("remove", Pid::from_raw(forgotten.id() as i32));
        drop(watchdog);
        assert_eq!(known.wait().unwrap().signal(), Some(libc::SIGKILL));
        assert!(forgotten.wait().unwrap().success());
    }
}
