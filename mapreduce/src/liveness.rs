//! Tells a slow task from a hung one. Progress is reported only every few thousand records, which may be
//! hours apart, so each record leaves a mark too. A process runs one task at a time.

use std::sync::atomic::{AtomicBool, Ordering};

static HAS_ADVANCED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn mark() {
    HAS_ADVANCED.store(true, Ordering::Relaxed);
}

/// Whether this process's task has read, merged or reduced a record since the last call.
pub fn has_advanced() -> bool {
    HAS_ADVANCED.swap(false, Ordering::Relaxed)
}
