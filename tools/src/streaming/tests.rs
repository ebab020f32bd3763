//! Real scripts, run with no cluster.

use heddle_common::describe;
use heddle_job::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, FRAMEWORK, MAP_OUTPUT_RECORDS};
use heddle_job::{Config, Trial};

use super::Streaming;
use super::options::Options;

fn prepare(args: &[&str]) -> heddle_job::Result<Trial<Streaming>> {
    let args: Vec<String> =
        args.iter().chain(&["-input", "in", "-output", "out"]).map(|&word| word.into()).collect();
    let mut config = Config::new();
    let args = config.apply_generic_options(&args)?;
    let options = Options::parse(args, &mut config)?.unwrap();
    let trial = Trial::new(Streaming::new(&options, &mut config)?);
    Ok(config.iter().fold(trial, |trial, (key, value)| trial.set(key, value)))
}

fn trial(args: &[&str]) -> Trial<Streaming> {
    prepare(args).unwrap()
}

#[track_caller]
fn assert_fails(trial: heddle_job::Result<Trial<Streaming>>, expected: &str) {
    let message = describe(&trial.and_then(Trial::run).expect_err(expected));
    assert!(message.contains(expected), "{message}");
}

/// More than the pipes and batches hold between them.
fn large_input() -> String {
    ("x".repeat(999) + "\n").repeat(4000)
}

#[test]
fn a_script_need_not_read_its_input() {
    for (mapper, lines) in [("head -n 3", 3), ("true", 0), ("sh -c 'exec <&-; seq 5'", 5)] {
        let outcome = trial(&["-mapper", mapper, "-reducer", "cat"]).input(large_input()).run().unwrap();
        assert_eq!(outcome.text().lines().count(), lines, "{mapper}");
        assert!(outcome.counters.get("Streaming", "Bytes left unread") > 0);
    }
    let outcome = trial(&["-mapper", "cat", "-reducer", "head -n 1"]).input(large_input()).run().unwrap();
    assert_eq!(outcome.text().len(), 1001);
}

#[test]
fn a_script_may_flood_its_output_before_it_reads() {
    let flood = "sh -c 'yes reporter:counter:g,n,1 | head -n 100000 >&2; seq -f %999g 4000; cat'";
    let outcome = trial(&["-mapper", flood, "-reducer", flood]).input(large_input()).run().unwrap();
    assert_eq!(outcome.text().lines().count(), 12_000);
    assert_eq!(outcome.counters.get("g", "n"), 200_000);
}

#[test]
fn an_endless_line_is_refused() {
    let endless = trial(&["-mapper", "cat /dev/zero"]).input("");
    assert_fails(Ok(endless), "the mapper `cat /dev/zero`: a record of its output is longer than");
}

#[test]
fn a_script_that_cannot_run_says_why() {
    for (command, script, expected) in [
        ("s", "#!/bin/sh\r\ncat\r\n", "s has Windows (CRLF) line ends"),
        ("sh s", "if true; then\r\ncat\r\nfi\r\n", "s has Windows (CRLF) line ends"),
        ("./s", "\u{feff}#!/bin/sh\ncat\n", "byte order mark"),
        ("s", "#! /opt/absent/python -u\n", "the interpreter \"/opt/absent/python\""),
        ("s", "\nfor line in sys.stdin:\n  print(line)\n", "s has no #! line"),
        ("other.py", "", "other.py is neither among the job's files nor on this node's PATH"),
        ("cat | sort", "", "no shell runs the command"),
        ("s", "#!/bin/sh\nkill -9 $$", "code 137"),
    ] {
        assert_fails(Ok(trial(&["-mapper", command]).side_file("s", script).input("a\n")), expected);
    }
}

#[test]
fn mistaken_options_are_named() {
    for (args, expected) in [
        (&["-mapper", "cat", "-D", "a=b"][..], "Unrecognized option: -D; generic options must come before"),
        (&["-mapper", "com.example.Mapper"], "Java code cannot run"),
        (&["-mapper", " "], "a command"),
        (&["-partitioner", "TotalOrderPartitioner"], "HashPartitioner or KeyFieldBasedPartitioner"),
        (&["-mapper", "cat", "-io", "typedbytes"], "text, keyonlytext or rawbytes"),
        (&["-inputreader", "Other"], "StreamXmlRecordReader"),
        (&["-numReduceTasks", "many"], "many"),
        (&["-cmdenv", "A"], "NAME=VALUE"),
    ] {
        assert_fails(prepare(args), expected);
    }
}

#[test]
fn a_combiner_gets_sorted_pairs_and_may_write_in_any_order() {
    let sum = "awk '$1 < last {exit 1} {last = $1; n[$1] += $2} END {for (k in n) print k \"\\t\" n[k]}'";
    let input: String = (0..900).map(|line| format!("k{}\t2\n", line * 7 % 90)).collect();
    let outcome = trial(&["-mapper", "cat", "-combiner", sum]).input(input).run().unwrap();
    let mut expected: Vec<_> = (0..90).map(|key| format!("k{key}\t20\n")).collect();
    expected.sort();
    assert_eq!(outcome.text(), expected.concat());
    let counts = [MAP_OUTPUT_RECORDS, COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS];
    assert_eq!(counts.map(|name| outcome.counters.get(FRAMEWORK, name)), [900, 900, 90]);
}

#[test]
fn each_attempt_has_a_fresh_folder() {
    let outcome =
        trial(&["-mapper", "sh -c 'ls; touch litter'"]).side_file("shipped", "").input("a").input("b").run();
    let text = outcome.unwrap().text();
    assert!(!text.is_empty() && text.lines().all(|line| line == "shipped\t"), "{text}");
}

#[test]
fn a_setting_too_long_for_the_environment_is_cut() {
    let long = format!("-Dlong.list={}", "x".repeat(200_000));
    let args = [
        &long,
        "-Dmapreduce.map.env=A=$PWD/lib",
        "-cmdenv",
        "B=b c",
        "-mapper",
        "sh -c 'echo ${#long_list} $A $B'",
    ];
    assert_eq!(trial(&args).input("").run().unwrap().text(), "131061 ./lib b c\t\n");
}
