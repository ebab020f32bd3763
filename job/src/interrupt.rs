//! Turns Ctrl-C and SIGTERM into an orderly end of the running jobs.

use std::cell::Cell;
use std::time::Duration;

use heddle_common::ids::ApplicationId;
use heddle_yarn::YarnClient;
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::{Error, Result};

/// After this long the signal has its usual effect, whatever is left to clean up.
const GRACE: Duration = Duration::from_secs(10);

struct State {
    is_listening: bool,
    shields: usize,
    signal: Option<i32>,
    running: Vec<(ApplicationId, YarnClient)>,
}

static STATE: Mutex<State> =
    Mutex::new(State { is_listening: false, shields: 0, signal: None, running: Vec::new() });

/// While one exists, a signal kills the running jobs instead of the process.
pub(crate) struct Shield(Cell<Option<ApplicationId>>);

impl Shield {
    pub fn raise() -> Result<Self> {
        let mut state = STATE.lock();
        if !state.is_listening {
            let signals = Signals::new([SIGINT, SIGTERM])?;
            std::thread::spawn(|| listen(signals));
            state.is_listening = true;
        }
        state.shields += 1;
        Ok(Self(Cell::new(None)))
    }

    /// Fails if the signal has come already.
    pub fn kill_on_signal(&self, yarn: &YarnClient, application: ApplicationId) -> Result<()> {
        self.0.set(Some(application));
        STATE.lock().running.push((application, yarn.clone()));
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        STATE.lock().signal.map_or(Ok(()), |signal| Err(Error::Interrupted { signal }))
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        let mut state = STATE.lock();
        state.shields -= 1;
        state.running.retain(|(application, _)| Some(*application) != self.0.get());
    }
}

fn listen(mut signals: Signals) {
    let Some(signal) = signals.forever().next() else { return };
    let mut state = STATE.lock();
    state.signal = Some(signal);
    if state.shields > 0 {
        for (application, yarn) in state.running.drain(..) {
            // This only wakes the job's watcher, which then sees the signal and cleans up.
            std::thread::spawn(move || yarn.kill(application));
        }
        drop(state);
        std::thread::sleep(GRACE);
    }
    let _ = emulate_default_handler(signal);
}
