//! Runs the same jobs on Heddle and on stock Hadoop, checks that the outputs agree, and prints a table.
//!
//! `cargo bench --bench hadoop -- [--tuned-only] [KEY]...`, with the keys in `docs/benchmarks.md`.

mod compare;
mod failover;
mod memory;
mod scheduling;
mod sides;
mod works;

use heddle_harness::{LocalCluster, repository};
use sides::{Side, Stock};
use works::Work;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let is_given = |word: &str| args.iter().any(|arg| arg == word);
    let is_chosen = |key: &str| is_given(key) || args.iter().all(|arg| arg.starts_with("--"));

    let heddle = LocalCluster::up(env!("CARGO_BIN_EXE_heddle"), "");
    let works: Vec<Work> = works::all().into_iter().filter(|work| is_chosen(work.key)).collect();
    if !works.is_empty() {
        let wants_defaults = !is_given("--tuned-only") && works.iter().any(|work| work.runs_on_defaults);
        let (tuned, defaults) = (Stock::tuned(), wants_defaults.then(Stock::defaults));
        let defaults_for = |work: &Work| defaults.as_ref().filter(|_| work.runs_on_defaults);
        let rows: Vec<String> =
            works.iter().map(|work| row(work, &heddle, &tuned, defaults_for(work))).collect();
        println!(
            "| Work | Heddle | Hadoop, tuned | Ratio | Hadoop, defaults | Ratio |\n|---|--:|--:|--:|--:|--:|"
        );
        println!("{}", rows.join("\n"));
    }
    if is_chosen("streaming") {
        println!("\nThe streaming job's scripts in a shell pipeline: {:.1} s.", pipeline_seconds(&heddle));
    }
    if is_chosen("memory") {
        println!("\n{}", memory::sort_in_small_containers(&heddle));
    }
    if is_chosen("failover") {
        println!("\n{}", failover::table());
    }
    if is_chosen("scheduling") {
        println!("\n{}", scheduling::table());
    }
}

/// The sides take turns, so that a change in the machine's speed touches them alike.
fn row(work: &Work, heddle: &LocalCluster, tuned: &Stock, defaults: Option<&Stock>) -> String {
    let input = work.stored_input(heddle);
    let mut sides: Vec<&dyn Side> = vec![heddle, tuned];
    sides.extend(defaults.map(|side| side as &dyn Side));
    sides.iter().for_each(|side| side.put_input(&input));

    let mut seconds = vec![Vec::new(); sides.len()];
    let mut agreed = None;
    for round in 1..=work.rounds() {
        for (side, seconds) in sides.iter().zip(&mut seconds) {
            let time = side.time_job(work).as_secs_f64();
            eprintln!("{}, round {round}, {}: {time:.3} s", work.title, side.name());
            seconds.push(time);
            let fingerprint = work.fingerprint_of(side.take_output());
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

fn pipeline_seconds(heddle: &LocalCluster) -> f64 {
    let mut pipeline = heddle.command(repository().join("bench/streaming/pipeline"));
    pipeline.arg(works::streaming_input(heddle)).arg("counts");
    median((0..3).map(|_| sides::time(&mut pipeline).as_secs_f64()).collect())
}
