//! `heddle run`.

use heddle_harness::{CommandExt, Sandbox, example, made_up_text, sorted_lines, wait_for};
use nix::sys::signal::Signal;

use crate::{HEDDLE, assert_has, word_counts};

#[track_caller]
fn assert_left_nothing(sandbox: &Sandbox, but: &[&str]) {
    assert_eq!(sandbox.list("."), but);
    assert_eq!(sandbox.list("../tmp"), [""; 0]);
    assert_eq!(sandbox.processes(), []);
}

#[test]
fn counts_words_and_logs_the_lines_that_tools_parse() {
    let (sandbox, text) = (Sandbox::new(HEDDLE), made_up_text(1, 300_000));
    sandbox.write("in", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let options = "-D mapred.max.split.size=70000 -Dmapreduce.job.reduces=3";
    let log = sandbox.shell(&format!("heddle run wordcount {options} in out 2>&1")).stdout_text();

    assert_eq!(sandbox.list("out"), ["_SUCCESS", "part-r-00000", "part-r-00001", "part-r-00002"]);
    assert_eq!(sorted_lines(&sandbox.shell("cat out/*").stdout_text()), word_counts(&text));
    assert_has(
        &log,
        &[
            " INFO impl.YarnClientImpl: Submitted application application_",
            " INFO mapreduce.Job: Running job: job_",
            " INFO mapreduce.Job:  map 100% reduce 100%\n",
            " INFO mapreduce.Job: Counters: ",
            "\n\tJob Counters\n\t\tLaunched map tasks=5\n",
            " INFO mapreduce.Job: Output directory: file:/",
        ],
    );
    assert_left_nothing(&sandbox, &["in", "out"]);
}

#[test]
fn a_terminal_gets_a_summary_instead_of_the_log() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("in", "to be or not to be\n");
    let screen =
        sandbox.shell("TERM=xterm script -qec 'heddle run wordcount in out' /dev/null").stdout_text();
    assert_has(
        &screen,
        &["   maps [", "Finished in ", "read  1 records, 19 B", "wrote  4 records", "/work/out"],
    );
    assert!(!screen.contains("INFO"), "{screen}");
}

#[test]
fn sorts_lines_across_part_files() {
    let (sandbox, text) = (Sandbox::new(HEDDLE), made_up_text(2, 200_000));
    sandbox.write("in", &text);
    let sorted =
        sandbox.shell("heddle run sort -Dmapreduce.job.reduces=4 in out; cat out/part-*").stdout_text();
    assert_eq!(sorted.lines().collect::<Vec<_>>(), sorted_lines(&text));
}

#[test]
fn a_driver_chains_jobs() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("in", "cab cat\ndog cat\n");
    assert_eq!(sandbox.shell("heddle run grep in out 'ca.'; cat out/*").stdout_text(), "2\tcat\n1\tcab\n");
    assert_left_nothing(&sandbox, &["in", "out"]);
}

#[test]
fn jobs_need_no_input_or_output() {
    let sandbox = Sandbox::new(HEDDLE);
    assert_has(&sandbox.shell("heddle run pi 4 10000").stdout_text(), &["Estimated value of Pi is 3.14"]);
    let log = sandbox.shell("heddle run sleep -m 30 -r 2 -mt 1 -rt 1 2>&1").stdout_text();
    assert_has(&log, &["Launched map tasks=30\n", "Launched reduce tasks=2\n"]);
    assert_left_nothing(&sandbox, &[]);
}

#[test]
fn each_mistake_gets_one_line() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox
        .shell("echo a > in; mkdir old; echo kept > old/file; printf '#!/bin/sh\\ntouch ran' > x; chmod +x x")
        .stdout_bytes();
    for (command, message) in [
        ("run wordcount absent out", "Input path does not exist: file:/"),
        ("run wordcount in old", "/old already exists"),
        ("run wordcount in", "usage: wordcount"),
        ("run wordcuont in out", "the built-in jobs are "),
        ("run ./x in out", "./x is not a job binary"),
        ("run /bin/true in out", "/bin/true is not a job binary"),
        ("run wordcount -Dmapreduce.map.memory.mb=lots in out", "mapreduce.map.memory.mb is \"lots\""),
        ("run wordcount -Dmapreduce.map.memory.mb=99999999 in out", "this cluster's largest container"),
        ("run wordcount -Dmapreduce.job.queuename=nowhere in out", "nowhere"),
        ("env", "start one with `heddle up`"),
    ] {
        let stderr = sandbox.shell(&format!("heddle {command}")).refusal();
        assert_has(&stderr, &[message]);
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
    }
    assert_eq!(sandbox.shell("cat old/*").stdout_text(), "kept\n");
    assert_left_nothing(&sandbox, &["in", "old", "x"]);
}

#[test]
fn a_failing_mapper_is_explained_and_leaves_nothing() {
    for (fault, explanation) in [
        ("panic", &["the mapper met its fault", "/work/in", " 5"][..]),
        ("abort", &["ended with status 134"]),
    ] {
        let sandbox = Sandbox::new(HEDDLE);
        sandbox.write("in", "fine\nfault\n");
        let stderr = sandbox.shell(&format!("heddle run {} {fault} in out", example("faulty"))).refusal();
        let (_, verdict) = stderr.split_once("\nheddle: ").unwrap();
        assert_has(verdict, &["_m_000000 failed 4 times"]);
        assert_has(verdict, explanation);
        assert_left_nothing(&sandbox, &["in", "reached"]);
    }
}

#[test]
fn a_failed_attempt_is_retried() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("in", "fine\nfault\n");
    let log = sandbox
        .shell(&format!("heddle run {} fail-once in out 2>&1; cat out/*", example("faulty")))
        .stdout_text();
    assert_has(&log, &["_m_000000_0, Status : FAILED\nError: ", "not this time", "\nfault\nfine\n"]);
}

#[test]
fn a_hung_task_times_out_and_a_slow_one_does_not() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("in", "fault\n".repeat(300));
    let job =
        format!("heddle run {} -Dmapreduce.task.timeout=3s -Dmapreduce.map.maxattempts=1", example("faulty"));
    assert_has(&sandbox.shell(&format!("{job} stall in out")).refusal(), &["made no progress for 3s"]);
    sandbox.shell(&format!("{job} slow in out")).stdout_bytes();
}

#[test]
fn a_signal_leaves_no_output_and_no_process() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = Sandbox::new(HEDDLE);
        sandbox.write("in", "fault\n");
        let mut job = sandbox.shell(&format!("exec heddle run {} stall in out", example("faulty"))).start();
        wait_for("the task to stall", || sandbox.path("reached").exists().then_some(()));
        job.signal(signal);

        let (code, stderr) = job.finish();
        assert_eq!(code, Some(128 + signal as i32), "{stderr}");
        assert!(stderr.ends_with("heddle: interrupted, so the job was stopped\n"), "{stderr}");
        assert_left_nothing(&sandbox, &["in", "reached"]);
    }
}
