//! Wall-clock time, for reports and stored records. Deadlines use `Instant`.

use std::time::SystemTime;

/// Milliseconds since the Unix epoch, Hadoop's unit for every timestamp.
pub fn now_ms() -> u64 {
    epoch_ms(SystemTime::now())
}

pub fn epoch_ms(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
