//! The link between a container's own thread and those that watch it or want to stop it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_yarn::Utilization;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

/// Why a container is being stopped.
#[derive(Clone, Debug)]
pub struct StopReason {
    pub exit_status: i32,
    pub diagnostics: Cow<'static, str>,
}

impl StopReason {
    pub fn new(exit_status: i32, diagnostics: impl Into<Cow<'static, str>>) -> Self {
        Self { exit_status, diagnostics: diagnostics.into() }
    }
}

pub struct Control {
    kill_delay: Duration,
    state: Mutex<State>,
    /// As last measured.
    pub utilization: Mutex<Utilization>,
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
        Arc::new(Self { kill_delay, state: Mutex::default(), utilization: Mutex::default() })
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.state.lock().stop.as_ref().map(|(reason, _)| reason.clone())
    }

    pub fn is_stopped(&self) -> bool {
        self.state.lock().stop.is_some()
    }

    pub fn has_process(&self) -> bool {
        self.state.lock().group.is_some()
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

    /// Like [`Self::stop`], with no time to tidy up.
    pub fn kill(&self, reason: StopReason) {
        let mut state = self.state.lock();
        let reason = state.stop.take().map_or(reason, |(first, _)| first);
        state.stop = Some((reason, Instant::now()));
        state.group.inspect(|&group| signal(group, Signal::SIGKILL));
    }

    pub(super) fn leader_began(&self, group: Pid) {
        let mut state = self.state.lock();
        state.group = Some(group);
        if state.stop.is_some() {
            signal(group, Signal::SIGKILL);
        }
    }

    /// Kills the rest of the process group.
    pub(super) fn leader_ended(&self) {
        let Some(group) = self.state.lock().group.take() else { return };
        let has_time =
            || self.state.lock().stop.as_ref().is_some_and(|(_, kill_at)| Instant::now() < *kill_at);
        // A shell dies of SIGTERM at once, while the program that it started may still be tidying up.
        while has_time() && killpg(group, None).is_ok() {
            std::thread::sleep(Duration::from_millis(1));
        }
        signal(group, Signal::SIGKILL);
    }
}

fn signal(group: Pid, signal: Signal) {
    // It fails only if the group is already empty.
    let _ = killpg(group, signal);
}
