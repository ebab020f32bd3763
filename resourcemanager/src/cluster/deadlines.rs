use std::collections::{BTreeMap, BTreeSet};

/// At most one deadline for each key.
pub struct Deadlines<K> {
    by_key: BTreeMap<K, u64>,
    by_time: BTreeSet<(u64, K)>,
}

impl<K: Ord + Clone> Deadlines<K> {
    pub fn new() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }

    pub fn set(&mut self, key: K, at_ms: u64) {
        self.clear(&key);
        self.by_time.insert((at_ms, key.clone()));
        self.by_key.insert(key, at_ms);
    }

    pub fn clear(&mut self, key: &K) {
        if let Some((key, at_ms)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(at_ms, key));
        }
    }

    pub fn next_ms(&self) -> Option<u64> {
        self.by_time.first().map(|(at_ms, _)| *at_ms)
    }

    pub fn pop_due(&mut self, now_ms: u64) -> Option<K> {
        self.next_ms().filter(|&at_ms| at_ms <= now_ms)?;
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}
