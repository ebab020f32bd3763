//! The time by which an application must have ended.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{InvalidRecord, or_zero, present};
use crate::proto;

const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%.3f%z";
const UNLIMITED: &str = "UNLIMITED";
/// The only kind of time-out that there is.
const LIFETIME: i32 = proto::ApplicationTimeoutType::AppTimeoutLifetime as i32;

/// A moment, in milliseconds since 1970. Its text is like `2030-01-31T12:00:00.000+0000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Expiry(pub u64);

impl Expiry {
    pub fn after(start_ms: u64, lifetime_s: u64) -> Self {
        Self(start_ms.saturating_add(lifetime_s.saturating_mul(1000)))
    }
}

impl std::fmt::Display for Expiry {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let time = i64::try_from(self.0).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
        time.unwrap_or(Timestamp::MAX).strftime(TIME_FORMAT).fmt(f)
    }
}

impl std::str::FromStr for Expiry {
    type Err = InvalidRecord;

    fn from_str(text: &str) -> Result<Self, InvalidRecord> {
        let time: Timestamp = text.trim().parse().map_err(|_| {
            InvalidRecord(format!("the expiry time {text:?} is not like 2030-01-31T12:00:00.000+0000"))
        })?;
        Ok(Self(or_zero(time.as_millisecond())))
    }
}

impl From<Expiry> for proto::ApplicationUpdateTimeoutMap {
    fn from(expiry: Expiry) -> Self {
        Self { application_timeout_type: Some(LIFETIME), expire_time: Some(expiry.to_string()) }
    }
}

impl TryFrom<proto::ApplicationUpdateTimeoutMap> for Expiry {
    type Error = InvalidRecord;

    fn try_from(wire: proto::ApplicationUpdateTimeoutMap) -> Result<Self, InvalidRecord> {
        present(wire.expire_time, "expiry time")?.parse()
    }
}

/// When an application will be killed. The default is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifetime {
    pub expiry: Option<Expiry>,
    /// As of the report.
    pub remaining_s: u64,
}

impl Lifetime {
    /// The expiry time and the remaining seconds, as Hadoop shows them.
    pub fn shown(self) -> (String, i64) {
        self.expiry.map_or((UNLIMITED.to_owned(), -1), |expiry| (expiry.to_string(), self.remaining_s as i64))
    }
}

impl From<Lifetime> for proto::AppTimeoutsMap {
    fn from(lifetime: Lifetime) -> Self {
        let (expiry, remaining_s) = lifetime.shown();
        let timeout = proto::ApplicationTimeout {
            application_timeout_type: LIFETIME,
            expire_time: Some(expiry),
            remaining_time: Some(remaining_s),
        };
        Self { application_timeout_type: Some(LIFETIME), application_timeout: Some(timeout) }
    }
}

impl From<proto::AppTimeoutsMap> for Lifetime {
    fn from(wire: proto::AppTimeoutsMap) -> Self {
        let timeout = wire.application_timeout.unwrap_or_default();
        Self { expiry: timeout.expire_time().parse().ok(), remaining_s: or_zero(timeout.remaining_time()) }
    }
}

/// A submission's wish to live for this many seconds.
pub(super) fn requested(seconds: u64) -> proto::ApplicationTimeoutMap {
    let timeout = Some(seconds.try_into().unwrap_or(i64::MAX));
    proto::ApplicationTimeoutMap { application_timeout_type: Some(LIFETIME), timeout }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expiry_times_have_hadoops_form_in_any_zone() {
        let expiry: Expiry = "2030-01-31T14:00:00.050+0200".parse().unwrap();
        assert_eq!(expiry.to_string(), "2030-01-31T12:00:00.050+0000");
        assert!(Expiry(u64::MAX).to_string().starts_with("9999-"));
        assert!("tomorrow".parse::<Expiry>().unwrap_err().0.contains("tomorrow"));
    }
}
