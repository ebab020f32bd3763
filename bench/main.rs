//! Runs the same jobs on Heddle and on stock Hadoop, checks that the outputs agree, and prints a table.
//!
//! `cargo bench --bench hadoop -- [--tuned-only] [small] [wordcount] [sort] [memory] [scheduling]`

mod compare;
mod memory;
mod scheduling;
mod sides;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::Command;

use heddle_harness::{CommandExt, LocalCluster, repository};
use sides::{Side, Stock};

struct Work {
    /// Selects it on the command line.
    key: &'static str,
    title: &'static str,
    job: &'static str,
    /// Makes the input, as a local file.
    input: fn(&LocalCluster) -> PathBuf,
    is_small: bool,
    rounds: usize,
    fingerprint: fn(&[u8]) -> blake3::Hash,
}

const WORKS: [Work; 3] = [
    Work {
        key: "small",
        title: "Word count, 1 MB",
        job: "wordcount",
        input: first_megabyte,
        is_small: true,
        rounds: 5,
        fingerprint: compare::word_counts,
    },
    Work {
        key: "wordcount",
        title: "Word count, 1.19 GB",
        job: "wordcount",
        input: |_| text(),
        is_small: false,
        rounds: 3,
        fingerprint: compare::word_counts,
    },
    Work {
        key: "sort",
        title: "Sort, 1 GB",
        job: "terasort",
        input: records,
        is_small: false,
        rounds: 3,
        fingerprint: blake3::hash,
    },
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let is_given = |word: &str| args.iter().any(|arg| arg == word);
    let is_chosen = |key: &str| is_given(key) || args.iter().all(|arg| arg.starts_with("--"));

    let heddle = LocalCluster::up(env!("CARGO_BIN_EXE_heddle"), "");
    let works: Vec<&Work> = WORKS.iter().filter(|work| is_chosen(work.key)).collect();
    if !works.is_empty() {
        let (tuned, defaults) = (Stock::tuned(), (!is_given("--tuned-only")).then(Stock::defaults));
        let rows: Vec<String> =
            works.iter().map(|work| row(work, &heddle, &tuned, defaults.as_ref())).collect();
        println!(
            "| Work | Heddle | Hadoop, tuned | Ratio | Hadoop, defaults | Ratio |\n|---|--:|--:|--:|--:|--:|"
        );
        println!("{}", rows.join("\n"));
    }
    if is_chosen("memory") {
        println!("\n{}", memory::sort_in_small_containers(&heddle));
    }
    if is_chosen("scheduling") {
        println!("\n{}", scheduling::table());
    }
}

/// The sides take turns, so that a change in the machine's speed touches them alike.
fn row(work: &Work, heddle: &LocalCluster, tuned: &Stock, defaults: Option<&Stock>) -> String {
    let input = (work.input)(heddle);
    let mut sides: Vec<&dyn Side> = vec![heddle, tuned];
    sides.extend(defaults.map(|side| side as &dyn Side));
    sides.iter().for_each(|side| side.put_input(&input));

    let mut seconds = vec![Vec::new(); sides.len()];
    let mut agreed = None;
    for round in 1..=work.rounds {
        for (side, seconds) in sides.iter().zip(&mut seconds) {
            let time = side.time_job(work).as_secs_f64();
            eprintln!("{}, round {round}, {}: {time:.3} s", work.title, side.name());
            seconds.push(time);
            let fingerprint = (work.fingerprint)(&side.take_output());
            assert_eq!(
                *agreed.get_or_insert(fingerprint),
                fingerprint,
                "the output of {} differs",
                side.name()
            );
        }
    }
    let medians: Vec<f64> = seconds.into_iter().map(median).collect();
    let peer = |side: usize| {
        medians.get(side).map_or("|".to_owned(), |time| format!("{time:.1} s | {:.1}x", time / medians[0]))
    };
    format!("| {} | {:.3} s | {} | {} |", work.title, medians[0], peer(1), peer(2))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn text() -> PathBuf {
    let text = repository().join(".peers/linux-source.txt");
    if !text.exists() {
        fs::create_dir_all(repository().join(".peers")).expect("a writable checkout");
        Command::new(repository().join("bench/fetch-text")).arg(&text).stdout_bytes();
    }
    text
}

fn first_megabyte(heddle: &LocalCluster) -> PathBuf {
    let path = heddle.path("megabyte.txt");
    let copy = || io::copy(&mut File::open(text())?.take(1_000_000), &mut File::create(&path)?);
    copy().expect("a copy of the text's start");
    path
}

fn records(heddle: &LocalCluster) -> PathBuf {
    heddle.run("yarn jar teragen 10000000 /records; hdfs dfs -cat '/records/part-*' > records; hdfs dfs -rm -r /records");
    heddle.path("records")
}
