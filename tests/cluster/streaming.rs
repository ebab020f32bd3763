//! Streaming jobs, from the commands that people type.

use heddle_harness::{CommandExt, LocalCluster, Sandbox, example, made_up_text, sorted_lines, wait_for};

use crate::{HEDDLE, assert_has, word_counts};

const MAP: &str = "#!/bin/sh\necho reporter:counter:Mine,maps,1 >&2\nexec awk '{for (i = 1; i <= NF; i++) print $i \"\\t1\"}'\n";
const SUM: &str = "{ n[$1] += $2 } END { for (word in n) print word \"\\t\" n[word] }\n";

fn sandbox_with_input() -> Sandbox {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("in", "a\n");
    sandbox
}

#[test]
fn a_job_runs_on_hdfs_with_its_files_and_leaves_none_behind() {
    let (cluster, text) = (LocalCluster::up(HEDDLE, ""), made_up_text(1, 100_000));
    for (name, contents) in [("words", text.as_str()), ("map.sh", MAP), ("sum.awk", SUM)] {
        cluster.write(name, contents);
    }
    cluster
        .run("tar czf lib.tgz sum.awk; mkdir -p dir/sub; mv sum.awk dir/sub; hdfs dfs -put words lib.tgz /");
    let job = "hadoop jar \"$(find \"$HADOOP_HOME\" -name 'hadoop*streaming*.jar')\" -files map.sh,dir \
               -archives hdfs:///lib.tgz#lib -libjars absent.jar -input /words -output /out -mapper map.sh \
               -combiner 'awk -f dir/sub/sum.awk' -reducer 'awk -f lib/sum.awk' -numReduceTasks 2";
    let (code, log) = cluster.shell(job).start().finish();
    assert_eq!(code, Some(0), "{log}");
    assert_has(&log, &["Running job: job_", "\tMine\n\t\tmaps=2", "Output directory: hdfs://"]);
    assert_eq!(
        sorted_lines(&cluster.run("hdfs dfs -cat /out/part-00000 /out/part-00001")),
        word_counts(&text)
    );

    cluster.run("mapred streaming -input /words -output /later -file map.sh -mapper map.sh -background");
    wait_for("the job in the background", || cluster.run("hdfs dfs -ls /").contains("/later").then_some(()));
    let staged = || cluster.run("hdfs dfs -ls -R /tmp");
    wait_for("the staged files to go", || (!staged().contains(".files")).then_some(()));
}

#[test]
fn a_failing_script_shows_its_exit_code_and_last_words() {
    let sandbox = sandbox_with_input();
    sandbox.write("fail.sh", "#!/bin/sh\nseq 100000 >&2\nprintf 'KeyError: price' >&2\nexit 42\n");
    for (stages, role) in [
        ("-mapper fail.sh", "mapper"),
        ("-mapper cat -combiner fail.sh", "combiner"),
        ("-mapper cat -reducer fail.sh", "reducer"),
    ] {
        let line = format!(
            "heddle run streaming -Dmapred.map.tasks=1 -files fail.sh -input in -output out {stages}"
        );
        let (code, log) = sandbox.shell(&line).start().finish();
        assert_eq!(code, Some(1), "{log}");
        let verdict = log.rsplit_once("heddle: job_").unwrap().1;
        assert_has(
            verdict,
            &[&format!("failed with code 42: the {role} `fail.sh`"), "100000\n    KeyError: price"],
        );
        assert_eq!(verdict.contains("/work/in:0+2"), role != "reducer", "{verdict}");
        assert!(!verdict.contains("99900"), "{verdict}");
        assert_eq!(sandbox.list(""), ["fail.sh", "in"]);
    }
}

#[test]
fn exit_codes_tell_the_cause() {
    let sandbox = sandbox_with_input();
    for (args, expected, cause) in [
        ("-input in", 1, "Required argument: -output"),
        ("-input absent -output out", 2, "Input path does not exist"),
        ("-files absent -input in -output out", 2, "absent does not exist"),
        ("-input in -output out -inputformat com.example.Format", 3, "Java code cannot run"),
        ("-input in -output in", 4, "already exists"),
        ("-files in#a/../b -input in -output out", 5, "cannot ship in#a/../b"),
    ] {
        let line = format!("heddle run /usr/lib/hadoop-mapreduce/hadoop-streaming.jar {args} -mapper cat");
        let (code, log) = sandbox.shell(&line).start().finish();
        assert_eq!(code, Some(expected), "{log}");
        assert_has(&log, &[cause]);
    }
}

#[test]
fn a_script_that_never_reads_times_out_and_ends() {
    let sandbox = sandbox_with_input();
    let line = "heddle run streaming -D mapreduce.task.timeout=1000 -D mapreduce.map.maxattempts=1 -D mapreduce.job.maps=1 \
                -input in -output out -mapper 'sleep 1000' -reducer NONE";
    let log = sandbox.shell(line).refusal();
    assert_has(&log, &["progress"]);
    assert!(!log.contains(" map 100%"), "{log}");
    wait_for("the script to end", || sandbox.processes().is_empty().then_some(()));
}

#[test]
fn one_key_may_have_more_values_than_its_container_holds() {
    let sandbox = sandbox_with_input();
    sandbox.write("flood.sh", "#!/bin/sh\nyes \"$(printf 'key\\t%9995s' value)\" | head -n 30000\n");
    let line = "heddle run streaming -D mapreduce.map.memory.mb=128 -D mapreduce.reduce.memory.mb=128 -D mapreduce.job.maps=1 \
                -files flood.sh -input in -output out -mapper flood.sh -combiner cat -reducer 'wc -c'; cat out/part-00000";
    assert_eq!(sandbox.shell(line).stdout_text(), "300000000\t\n");
}

#[test]
fn a_native_job_streams_such_a_key_too() {
    let sandbox = Sandbox::new(HEDDLE);
    sandbox.write("customers", "1,name\n");
    sandbox.write("orders", format!("1,{}\n", "x".repeat(9992)).repeat(30_000));
    let memory = "-Dmapreduce.map.memory.mb=128 -Dmapreduce.reduce.memory.mb=128";
    let line =
        format!("heddle run {} {memory} customers orders out; cat out/part-* | wc -c", example("join"));
    assert_eq!(sandbox.shell(&line).stdout_text(), "300000000\n");
}
