use std::ops::RangeInclusive;

use super::{ApplicationReport, ApplicationState, InvalidRecord, each, or_zero, repeated};
use crate::proto;

/// Which applications to list. An empty list allows every value, and the default allows everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApplicationFilter {
    pub states: Vec<ApplicationState>,
    pub types: Vec<String>,
    pub users: Vec<String>,
    pub queues: Vec<String>,
    pub tags: Vec<String>,
    pub name: Option<String>,
    pub start_ms: RangeInclusive<u64>,
    pub finish_ms: RangeInclusive<u64>,
    pub limit: u64,
}

impl ApplicationFilter {
    /// The largest time or limit that the protocol can carry.
    pub const UNBOUNDED: u64 = i64::MAX as u64;

    pub fn matches(&self, report: &ApplicationReport) -> bool {
        fn allows<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(test)
        }
        let leaf = report.queue.rsplit('.').next();
        allows(&self.states, |&state| state == report.state)
            && allows(&self.types, |kind| kind.eq_ignore_ascii_case(&report.application_type))
            && allows(&self.users, |user| *user == report.user)
            && allows(&self.queues, |queue| *queue == report.queue || Some(queue.as_str()) == leaf)
            && allows(&self.tags, |tag| report.tags.contains(&tag.to_lowercase()))
            && self.name.as_ref().is_none_or(|name| *name == report.name)
            && self.start_ms.contains(&report.start_ms)
            && self.finish_ms.contains(&report.finish_ms)
    }
}

impl Default for ApplicationFilter {
    fn default() -> Self {
        Self {
            states: Vec::new(),
            types: Vec::new(),
            users: Vec::new(),
            queues: Vec::new(),
            tags: Vec::new(),
            name: None,
            start_ms: 0..=Self::UNBOUNDED,
            finish_ms: 0..=Self::UNBOUNDED,
            limit: Self::UNBOUNDED,
        }
    }
}

impl From<ApplicationFilter> for proto::GetApplicationsRequest {
    fn from(filter: ApplicationFilter) -> Self {
        let signed = |number: &u64| Some(i64::try_from(*number).unwrap_or(i64::MAX));
        Self {
            application_types: filter.types,
            application_states: repeated(filter.states),
            users: filter.users,
            queues: filter.queues,
            limit: signed(&filter.limit),
            start_begin: signed(filter.start_ms.start()),
            start_end: signed(filter.start_ms.end()),
            finish_begin: signed(filter.finish_ms.start()),
            finish_end: signed(filter.finish_ms.end()),
            application_tags: filter.tags,
            name: filter.name,
        }
    }
}

impl TryFrom<proto::GetApplicationsRequest> for ApplicationFilter {
    type Error = InvalidRecord;

    fn try_from(wire: proto::GetApplicationsRequest) -> Result<Self, InvalidRecord> {
        let upper = |bound: Option<i64>| bound.map_or(Self::UNBOUNDED, or_zero);
        Ok(Self {
            start_ms: or_zero(wire.start_begin())..=upper(wire.start_end),
            finish_ms: or_zero(wire.finish_begin())..=upper(wire.finish_end),
            limit: upper(wire.limit),
            states: each(wire.application_states)?,
            types: wire.application_types,
            users: wire.users,
            queues: wire.queues,
            tags: wire.application_tags,
            name: wire.name,
        })
    }
}
