use std::time::{Duration, Instant};

/// Pauses between retries, each twice as long as the one before.
#[derive(Debug, Clone)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest }
    }

    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = (delay * 2).min(self.longest);
        delay
    }

    /// Calls until it succeeds, fails in a way that `may_pass` rejects, or has failed for `patience`.
    pub fn retry<T, E>(
        mut self,
        patience: Duration,
        may_pass: impl Fn(&E) -> bool,
        mut call: impl FnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        let deadline = Instant::now() + patience;
        loop {
            match call() {
                Err(error) if may_pass(&error) && Instant::now() < deadline => {
                    std::thread::sleep(self.next_delay())
                }
                outcome => return outcome,
            }
        }
    }
}
