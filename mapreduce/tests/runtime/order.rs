//! Sorting, combining, partitioning and grouping, against naive twins.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use heddle_mapreduce::counters::{COMBINE_OUTPUT_RECORDS, MAP_OUTPUT_RECORDS, SPILLED_RECORDS};
use heddle_mapreduce::*;
use serde::{Deserialize, Serialize};

use crate::harness::{Harness, lines};
use crate::jobs::{CAT, SORT, WordCount};

/// Words that share prefixes of many lengths, repeat, and hold the bytes that padding is made of.
fn random_words(random: &mut Rng, count: usize) -> Vec<Vec<u8>> {
    let bytes = |random: &mut Rng, lengths: Range<usize>| -> Vec<u8> {
        (0..random.usize(lengths)).map(|_| b"\0\x01a\xff"[random.usize(..4)]).collect()
    };
    let stem = bytes(random, 1..200);
    let longest_tail = random.usize(2..12);
    let word = |_| {
        let shared = [0, stem.len(), random.usize(..stem.len())][random.usize(..3)];
        [&stem[..shared], &bytes(random, 1..longest_tail)].concat()
    };
    let mut words: Vec<_> = (0..count).map(word).collect();
    if random.bool() {
        words.sort();
    }
    words
}

/// Memory so small that maps spill many times and merges take several passes, or enough for neither.
fn random_harness(random: &mut Rng, input: &[u8]) -> Harness {
    let mut harness = Harness::with_input(random.u32(1..6), input);
    harness.memory_bytes = [16 << 10, 100 << 10, 8 << 20][random.usize(..3)];
    harness.remote = random.bool();
    harness.set_split_size(input.len() / random.usize(1..12) + 1);
    harness
}

fn as_lines<'a>(lines: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect()
}

#[test]
fn a_sort_equals_the_standard_librarys() {
    let mut most_passes = 0;
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let mut words = random_words(&mut random, 3000);
        words.insert(0, Vec::new());
        let outcome = random_harness(&mut random, &as_lines(&words)).run(&SORT).unwrap();
        words.sort();
        assert!(outcome.parts.concat() == as_lines(&words), "seed {seed}");
        most_passes = most_passes.max(outcome.counter(SPILLED_RECORDS) / 3000);
    }
    assert!(most_passes > 3, "no merge took several passes");
}

#[test]
fn a_word_count_equals_a_trees() {
    for seed in 100..130 {
        let mut random = Rng::with_seed(seed);
        let words = random_words(&mut random, 3000);
        let outcome = random_harness(&mut random, &as_lines(&words)).run(&WordCount).unwrap();
        let mut counts = BTreeMap::<_, u64>::new();
        words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
        let line = |(word, count): (&Vec<u8>, u64)| [word, format!("\t{count}").as_bytes()].concat();
        let mut expected: Vec<_> = counts.into_iter().map(line).collect();
        let output = outcome.parts.concat();
        let mut found = lines(&output);
        expected.sort();
        found.sort();
        assert!(found == expected, "seed {seed}");
        assert_eq!(outcome.counter(MAP_OUTPUT_RECORDS), 3000);
        assert!(outcome.counter(COMBINE_OUTPUT_RECORDS) < 3000);
    }
}

#[test]
fn total_order_shares_sorted_input_with_a_long_prefix_evenly() {
    let input: String = (0..40_000).map(|number| format!("{number:060}\n")).collect();
    for remote in [false, true] {
        let mut harness = Harness::with_input(4, &input);
        (harness.remote, harness.memory_bytes) = (remote, 4 << 20);
        let outcome = harness.run(&SORT).unwrap();
        assert!(outcome.text() == input);
        assert!(outcome.parts.iter().all(|part| (8_000..12_000).contains(&lines(part).len())));
    }
}

#[test]
fn keys_go_to_the_partitions_that_hadoop_chooses() {
    let cases = lines(include_bytes!("../cases/partition.tsv"));
    let keys: Vec<_> = cases.iter().map(|case| case[..case.len() - 2].to_vec()).collect();
    let outcome = Harness::with_input(7, as_lines(&keys)).run(&CAT).unwrap();
    for (key, case) in keys.iter().zip(cases) {
        let partition = usize::from(case[case.len() - 1] - b'0');
        assert!(lines(&outcome.parts[partition]).contains(&&key[..]), "{}", case.escape_ascii());
    }
}

/// The two highest scores of each player, from lines of a name and a score.
#[derive(Serialize, Deserialize)]
struct TopTwo;

impl Job for TopTwo {
    type Key<'a> = (&'a str, Reverse<i32>);
    type Value<'a> = ();
    const GROUP_FIELDS: Option<usize> = Some(1);

    fn map(&mut self, line: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let (name, score) = line.text()?.split_once(' ').ok_or("no score")?;
        out.emit((name, Reverse(score.parse()?)), ());
        Ok(())
    }

    fn reduce(
        &mut self,
        (name, _): Self::Key<'_>,
        scores: &mut Values<Self>,
        out: &mut Output,
    ) -> TaskResult {
        let top = std::iter::from_fn(|| scores.next().map(|()| scores.key().1)).take(2);
        out.write(name, top.collect::<Vec<_>>());
        Ok(())
    }
}

#[test]
fn a_group_reaches_one_reducer_in_the_order_of_its_whole_keys() {
    let mut harness = Harness::with_input(3, "al -5\nalf 1\nal 30\nbo 2\nal 4\nalf -1\n");
    harness.set_split_size(10);
    let text = harness.run(&TopTwo).unwrap().text();
    let mut found: Vec<_> = text.lines().collect();
    found.sort();
    assert_eq!(found, ["al\t30,4", "alf\t1,-1", "bo\t2"]);
}

/// The greatest decimal string among the numbers with each remainder.
#[derive(Serialize, Deserialize)]
struct Greatest {
    modulus: u64,
    #[serde(skip)]
    mapped: i64,
    #[serde(skip)]
    task: u32,
}

impl Job for Greatest {
    type Key<'a> = u64;
    type Value<'a> = String;
    const COMBINER: Option<Combiner<Self>> = Some(|greatest, text| *greatest = text.max(greatest.clone()));

    fn input(&self) -> Input {
        Input::Numbers { count: 1000, maps: 3 }
    }

    fn set_up(&mut self, task: &TaskContext) -> TaskResult {
        self.task = task.index;
        Ok(())
    }

    fn map(&mut self, number: Record, out: &mut impl Emit<Self>) -> TaskResult {
        self.mapped += 1;
        out.emit(number.offset() % self.modulus, number.offset().to_string());
        Ok(())
    }

    fn finish_map(&mut self, out: &mut impl Emit<Self>) -> TaskResult {
        out.count("Own", "mapped", self.mapped);
        Ok(())
    }

    fn partition(&self, remainder: &u64, _: u32) -> Option<u32> {
        Some((self.modulus - 1 - remainder) as u32)
    }

    fn reduce(&mut self, remainder: u64, texts: &mut Values<Self>, out: &mut Output) -> TaskResult {
        out.write(remainder, texts.max().unwrap_or_default());
        Ok(())
    }

    fn finish_reduce(&mut self, out: &mut Output) -> TaskResult {
        out.write((), ("end", self.task));
        Ok(())
    }
}

#[test]
fn a_job_sets_its_own_partitions_combiner_state_and_counters() {
    let job = Greatest { modulus: 2, mapped: 0, task: 0 };
    let mut harness = Harness::new(2);
    harness.memory_bytes = 4 << 10;
    let outcome = harness.run(&job).unwrap();
    assert_eq!(outcome.text(), "1\t999\nend\t0\n0\t998\nend\t1\n");
    assert_eq!((outcome.counters.get("Own", "mapped"), outcome.counter(COMBINE_OUTPUT_RECORDS)), (1000, 6));

    let error = Harness::new(1).run(&job).unwrap_err();
    assert_eq!(error.to_string(), "record 0: the job chose partition 1, but has 1 reducers");
}
