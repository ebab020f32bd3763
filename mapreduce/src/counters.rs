//! Named sums that tasks keep and the master adds up. Groups and names are Hadoop's display names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The group of the counters that every task keeps.
pub const FRAMEWORK: &str = "Map-Reduce Framework";
pub const MAP_INPUT_RECORDS: &str = "Map input records";
pub const MAP_OUTPUT_RECORDS: &str = "Map output records";
pub const MAP_OUTPUT_MATERIALIZED_BYTES: &str = "Map output materialized bytes";
pub const COMBINE_INPUT_RECORDS: &str = "Combine input records";
pub const COMBINE_OUTPUT_RECORDS: &str = "Combine output records";
pub const SPILLED_RECORDS: &str = "Spilled Records";
pub const SHUFFLED_MAPS: &str = "Shuffled Maps";
pub const FAILED_SHUFFLES: &str = "Failed Shuffles";
pub const REDUCE_SHUFFLE_BYTES: &str = "Reduce shuffle bytes";
pub const REDUCE_INPUT_GROUPS: &str = "Reduce input groups";
pub const REDUCE_INPUT_RECORDS: &str = "Reduce input records";
pub const REDUCE_OUTPUT_RECORDS: &str = "Reduce output records";

/// The group of [`BYTES_READ`].
pub const FILE_INPUT: &str = "File Input Format Counters";
pub const BYTES_READ: &str = "Bytes Read";

/// The group of [`BYTES_WRITTEN`].
pub const FILE_OUTPUT: &str = "File Output Format Counters";
pub const BYTES_WRITTEN: &str = "Bytes Written";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    groups: BTreeMap<String, BTreeMap<String, i64>>,
}

impl Counters {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to a counter, which allocates only the first time. Sums wrap, as Hadoop's do.
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        if let Some(value) = self.groups.get_mut(group).and_then(|names| names.get_mut(name)) {
            *value = value.wrapping_add(amount);
        } else {
            self.groups.entry(group.to_owned()).or_default().insert(name.to_owned(), amount);
        }
    }

    /// A counter's value, which is 0 if nothing was added to it.
    pub fn get(&self, group: &str, name: &str) -> i64 {
        self.groups.get(group).and_then(|names| names.get(name)).copied().unwrap_or(0)
    }

    pub fn merge(&mut self, other: &Counters) {
        for (group, counters) in other.groups() {
            for (name, value) in counters {
                self.add(group, name, value);
            }
        }
    }

    /// Each group with its counters, both in order of name.
    pub fn groups(&self) -> impl Iterator<Item = (&str, impl Iterator<Item = (&str, i64)>)> {
        self.groups
            .iter()
            .map(|(group, names)| (group.as_str(), names.iter().map(|(name, &value)| (name.as_str(), value))))
    }

    /// The number of counters in all groups.
    pub fn len(&self) -> usize {
        self.groups.values().map(BTreeMap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(crate) fn add_framework(&mut self, name: &str, amount: u64) {
        self.add(FRAMEWORK, name, amount as i64);
    }
}
