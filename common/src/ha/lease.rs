use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::time::ClockId;

const REVOKED: u64 = u64::MAX;
const UNENDING: u64 = REVOKED - 1;

/// The time until which a daemon is sure that no other is active. It may lapse and be extended again, but once
/// revoked it is over. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    end_ms: Arc<AtomicU64>,
}

impl Lease {
    /// For a daemon that has no rival.
    pub fn unending() -> Self {
        Self { end_ms: Arc::new(UNENDING.into()) }
    }

    /// The leases' clock. Unlike `Instant`, it runs on while the machine is suspended.
    pub fn now() -> Duration {
        ClockId::CLOCK_BOOTTIME.now().expect("Linux has this clock").into()
    }

    pub fn is_held(&self) -> bool {
        match self.end_ms.load(Ordering::SeqCst) {
            REVOKED => false,
            end_ms => (Self::now().as_millis() as u64) < end_ms,
        }
    }

    pub fn is_revoked(&self) -> bool {
        self.end_ms.load(Ordering::SeqCst) == REVOKED
    }

    pub fn extend_to(&self, end: Duration) {
        self.end_ms.fetch_max(end.as_millis() as u64, Ordering::SeqCst);
    }

    pub fn revoke(&self) {
        self.end_ms.store(REVOKED, Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lapsed_lease_can_be_extended_and_a_revoked_one_cannot() {
        let (lease, hour) = (Lease::default(), Duration::from_secs(3600));
        lease.extend_to(Lease::now());
        assert!(!lease.is_held() && !lease.is_revoked());
        lease.clone().extend_to(Lease::now() + hour);
        assert!(lease.is_held());
        lease.revoke();
        lease.extend_to(Lease::now() + hour);
        assert!(!lease.is_held() && lease.is_revoked());
    }
}
