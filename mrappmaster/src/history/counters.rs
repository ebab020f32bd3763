//! Attempts' counters in a few dozen bytes each, so that a small master can hold 100,000 tasks.

use std::collections::BTreeMap;

use heddle_mapreduce::Counters;
use serde::{Deserialize, Serialize};

/// The group of the master's own counters.
pub const JOB_COUNTERS: &str = "Job Counters";

/// Pairs of a counter's number and its value, as variable-length integers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PackedCounters(Box<[u8]>);

/// The number of each counter that a job has used, by group and name. A number never changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CounterNames {
    numbers: BTreeMap<String, BTreeMap<String, u32>>,
    count: u32,
}

impl CounterNames {
    pub fn pack(&mut self, counters: &Counters) -> PackedCounters {
        let mut pairs = Vec::with_capacity(counters.len());
        for (group, members) in counters.groups() {
            pairs.extend(members.map(|(name, value)| (self.number(group, name), value)));
        }
        PackedCounters(crate::protocol::encode(&pairs).into())
    }

    pub(crate) fn count(&self) -> u32 {
        self.count
    }

    pub(super) fn sum<'a>(&self, all: impl IntoIterator<Item = &'a PackedCounters>) -> Counters {
        let mut sums = BTreeMap::<u32, i64>::new();
        for packed in all {
            for (number, value) in postcard::from_bytes::<Vec<(u32, i64)>>(&packed.0).unwrap_or_default() {
                let sum = sums.entry(number).or_default();
                *sum = sum.wrapping_add(value);
            }
        }
        let mut counters = Counters::new();
        for (group, members) in &self.numbers {
            for (name, sum) in members.iter().filter_map(|(name, number)| Some((name, sums.get(number)?))) {
                counters.add(group, name, *sum);
            }
        }
        counters
    }

    fn number(&mut self, group: &str, name: &str) -> u32 {
        if let Some(number) = self.numbers.get(group).and_then(|members| members.get(name)) {
            return *number;
        }
        self.numbers.entry(group.to_owned()).or_default().insert(name.to_owned(), self.count);
        self.count += 1;
        self.count - 1
    }
}
