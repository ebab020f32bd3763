//! Drives the `heddle` binary as a user would, with real daemons and containers.

mod commit;
mod examples;
mod failover;
mod faults;
mod history;
mod local_cluster;
mod master;
mod nodes;
mod queues;
mod repository;
mod run;
mod scripted;
mod streaming;
mod yarn;

use std::collections::BTreeMap;

const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");

/// The lines that a word count of `text` must give, in order.
fn word_counts(text: &str) -> Vec<String> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for word in text.split_ascii_whitespace() {
        *counts.entry(word).or_default() += 1;
    }
    counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
