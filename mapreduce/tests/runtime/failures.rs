//! What happens when the job's code, its input or the shuffle fails.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;

use heddle_mapreduce::counters::FAILED_SHUFFLES;
use heddle_mapreduce::*;
use serde::{Deserialize, Serialize};

use crate::harness::Harness;
use crate::jobs::{CAT, WordCount};

/// Does what its input says.
#[derive(Serialize, Deserialize)]
struct Obedient;

impl Job for Obedient {
    type Key<'a> = &'a str;
    type Value<'a> = ();

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        match line.text()? {
            "panic" => panic!("as asked"),
            "fail" => return Err("as asked".into()),
            "swell" => out.emit(&"x".repeat(4 << 20), ()),
            "count" => (0..2000).for_each(|number| out.count("Own", &number.to_string(), 1)),
            line => out.emit(line, ()),
        }
        Ok(())
    }

    fn reduce(&mut self, line: &str, _: &mut Values<Self>, _: &mut Output) -> TaskResult {
        assert!(line != "panic later", "as asked");
        Ok(())
    }
}

#[test]
fn a_jobs_failure_names_its_record_and_is_not_worth_a_retry() {
    for (line, start, end) in [
        ("fail", "in/data at offset 3: as asked", ""),
        ("panic", "in/data at offset 3: panicked at mapreduce/tests/runtime/failures.rs:", ": as asked"),
        ("swell", "in/data at offset 3: an emitted pair is longer than", "raise mapreduce.map.memory.mb"),
        ("count", "counters, and the limit is 1000", ""),
        ("panic later", "panicked at mapreduce/tests/runtime/failures.rs:", ": as asked"),
    ] {
        let error = Harness::with_input(1, format!("ok\n{line}\nok\n")).run(&Obedient).unwrap_err();
        let message = error.to_string();
        assert!(message.contains(start) && message.ends_with(end), "{message}");
    }
}

#[test]
fn a_line_too_long_for_the_container_is_refused() {
    let mut harness = Harness::with_input(0, format!("ok\n{}", "x".repeat(1 << 20)));
    harness.memory_bytes = 8 << 20;
    let message = harness.run(&CAT).unwrap_err().to_string();
    assert!(message.starts_with("the record at offset 3 of file:/"), "{message}");
}

#[test]
fn a_reply_damaged_on_the_way_is_fetched_again() {
    let mut harness = Harness::with_input(1, "a b\nb c\n");
    harness.remote = true;
    harness.set_split_size(3);
    harness.server.replies_to_damage.store(2, Ordering::SeqCst);
    let outcome = harness.run(&WordCount).unwrap();
    assert_eq!(outcome.text(), "a\t1\nb\t2\nc\t1\n");
    assert_eq!((outcome.counter(FAILED_SHUFFLES), outcome.rerun_maps), (2, 0));
}

#[test]
fn only_the_map_whose_output_is_lost_or_corrupt_runs_again() {
    fn is_second_map(dir: &Path) -> bool {
        dir.to_string_lossy().ends_with("_m_000001_0")
    }
    fn lose(dir: &Path) {
        if is_second_map(dir) {
            fs::remove_dir_all(dir).unwrap();
        }
    }
    fn corrupt(dir: &Path) {
        let mut bytes = fs::read(dir.join("file.out")).unwrap();
        bytes[5] ^= u8::from(is_second_map(dir));
        fs::write(dir.join("file.out"), bytes).unwrap();
    }
    let input: String = (0..3000).map(|number| format!("{number:09}\n")).collect();
    // With little memory the segments are mapped, and otherwise they are copied.
    for (remote, memory_bytes) in [(false, 32 << 10), (false, 8 << 20), (true, 32 << 10), (true, 8 << 20)] {
        for fault in [lose, corrupt] {
            let mut harness = Harness::with_input(1, &input);
            (harness.remote, harness.memory_bytes, harness.after_first_attempt) =
                (remote, memory_bytes, fault);
            harness.set_split_size(10_000);
            let outcome = harness.run(&CAT).unwrap();
            assert!(outcome.text() == input);
            assert_eq!(outcome.rerun_maps, 1);
        }
    }
}
