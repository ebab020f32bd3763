//! The built-in jobs against stock's examples, which run in stock's in-process runner.

use heddle_harness::stock::java;
use heddle_harness::{CommandExt, Sandbox, made_up_text};

use crate::HEDDLE;

/// Runs a line of arguments on both sides, with `@` standing for the side's name, and returns what they print.
fn run_both(sandbox: &Sandbox, line: &str) -> [String; 2] {
    // Not in the sandbox, whose name has a space that stock's shuffle cannot handle.
    let scratch_dir = tempfile::tempdir().unwrap();
    let scratch = format!("-Dhadoop.tmp.dir={}", scratch_dir.path().display());
    let mut stock = java(&sandbox.path(""), &[&scratch], "org.apache.hadoop.examples.ExampleDriver");
    stock.current_dir(sandbox.path("")).args(line.replace('@', "stock").split(' '));
    let mut ours = sandbox.command(HEDDLE);
    ours.arg("run").args(line.replace('@', "ours").split(' '));
    [stock.stdout_text(), ours.stdout_text()]
}

#[track_caller]
fn assert_same_output(sandbox: &Sandbox, line: &str) {
    run_both(sandbox, line);
    let dir = line.split(' ').rfind(|word| word.contains('@')).unwrap();
    let [stock, ours] = ["stock", "ours"]
        .map(|side| sandbox.shell(&format!("cd {}; md5sum part-*", dir.replace('@', side))).stdout_text());
    assert_eq!(ours, stock, "{line}");
}

#[test]
fn text_jobs_write_the_same_part_files() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write(
        "in",
        format!("\u{feff}é\u{c}ü\u{b}ß\r\n\r\n\ta\u{a0}b  c\rd\0e\n{}", made_up_text(5, 200_000)),
    );
    assert_same_output(&sandbox, "wordcount -Dmapreduce.job.reduces=3 in counts.@");
    assert_same_output(&sandbox, "grep in matches.@ w[0-3]\\b");

    // Stock leaves matches of equal count in no particular order.
    run_both(&sandbox, r"grep in classes.@ [\W\d]{3,}|\w{7}");
    sandbox.shell("cmp <(sort classes.stock/part-*) <(sort classes.ours/part-*)").stdout_bytes();
}

#[test]
fn the_tera_jobs_write_the_same_bytes() {
    let sandbox = Sandbox::new(HEDDLE);
    assert_same_output(&sandbox, "teragen -Dmapreduce.job.maps=1 5000 records.@");
    assert_same_output(&sandbox, "terasort -Dmapreduce.job.reduces=1 records.@ sorted.@");
    assert_same_output(&sandbox, "teravalidate sorted.@ verdict.@");
}

#[test]
fn pi_has_the_same_estimate() {
    let [stock, ours] = run_both(&Sandbox::new(HEDDLE), "pi 3 1000");
    assert_eq!(ours.lines().last().unwrap(), stock.lines().last().unwrap());
}
