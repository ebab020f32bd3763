//! Streaming jobs write the same part files on Heddle as in stock's in-process runner.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use heddle_harness::stock::{QUICK_JVM, java};
use heddle_harness::{CommandExt, Sandbox, made_up_text, repository};

use crate::HEDDLE;

const JOBS: &str = include_str!("streaming.txt");

/// Stock's in-process runner sets this itself.
const ONE_MAP: &str = "-Dmapreduce.job.maps=1";

const SCRIPTS: [(&str, &str); 5] = [
    ("map.sh", "#!/bin/sh\nexec awk '{for (i = 1; i <= NF; i++) print $i \"\\t1\"}'\n"),
    (
        "sum.sh",
        "#!/bin/sh\nexec awk '$1 != k {if (NR > 1) print k \"\\t\" n; k = $1; n = 0} {n += $2} END {print k \"\\t\" n}'\n",
    ),
    (
        "aggregates.sh",
        r#"#!/bin/sh
exec awk -F. '{ n = split("LongValueSum LongValueMax LongValueMin StringValueMax StringValueMin UniqValueCount ValueHistogram", f, " ")
  for (i = 1; i <= n; i++) print f[i] ":" $1 i "\t" $3
  print "DoubleValueSum:half:" $1 "\t" $2 ".5"; print "DoubleValueSum:large\t1e7" }'
"#,
    ),
    (
        "environment.sh",
        r#"#!/bin/sh
cat > /dev/null
echo "${mapreduce_map_input_file##*/} ${map_input_file##*/} $map_input_start $mapreduce_map_input_length"
echo "$my_odd_key $GREETING $mapreduce_job_name $mapreduce_job_reduces $mapreduce_job_maps"
echo "$mapreduce_task_ismap $mapred_task_is_map $mapred_task_partition ${mapred_task_id%%_*} ${mapreduce_job_id%%_*}"
"#,
    ),
    ("plain.sh", "tac\n"),
];

fn write_inputs(sandbox: &Sandbox, dir: &Path) {
    let mut random = fastrand::Rng::with_seed(4);
    let names = ["a", "ab", "é", "Z", "\u{1f9f5}"];
    let mut row =
        |line| format!("{}.{}.{}.id{line}\n", names[random.usize(..5)], random.u8(..12), random.i8(..));
    let table: String = (0..400).map(&mut row).collect();
    let inputs = [
        ("words", made_up_text(3, 40_000)),
        ("colons", table.replace('.', ":")),
        ("table", table),
        ("ragged", "\u{feff}b\t1\r\nno tab\n\n\tno key\nb\t\né\tx\ty\rb\t0\n\u{1f9f5}\t \nlast".to_owned()),
        ("numbers", "10\n9\n-1\n-10.5\n-10.25\n007\n.5\n0.25\n0\n123456789012345678901234\n1.5\n".to_owned()),
        ("pages", "<all><p>one</p> <q/>\n<p>two\n\tlines</p><p></p><p>cut short".to_owned()),
        ("empty", String::new()),
    ];
    for (name, contents) in inputs.iter().map(|(name, text)| (*name, text.as_str())).chain(SCRIPTS) {
        fs::write(dir.join(name), contents).unwrap();
    }
    sandbox.shell("gzip -k words; tar czf tools.tgz map.sh").current_dir(dir).stdout_bytes();
}

fn jobs() -> Vec<(&'static str, Vec<String>)> {
    let comparator = "-D mapreduce.job.output.key.comparator.class=LIB.KeyFieldBasedComparator";
    let parse = |line: &'static str| {
        let (name, args) = line.split_once(' ').unwrap();
        let args =
            args.replace("KEYS", comparator).replace("FIELDS", "-partitioner LIB.KeyFieldBasedPartitioner");
        (name, shlex::split(&args.replace("LIB.", "org.apache.hadoop.mapred.lib.")).unwrap())
    };
    JOBS.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse).collect()
}

fn run_stock(dir: &Path, jobs: &[(&str, Vec<String>)]) {
    let settings = [
        ("hadoop.tmp.dir", &*dir.join("scratch").display().to_string()),
        ("mapreduce.jobtracker.staging.root.dir", &*dir.join("staging").display().to_string()),
        ("mapreduce.client.progressmonitor.pollinterval", "10"),
        ("mapreduce.client.completion.pollinterval", "10"),
        ("mapreduce.task.io.sort.mb", "2"),
    ]
    .map(|(key, value)| format!("-D\0{key}={value}\0"))
    .concat();
    let line = |(name, args): &(&str, Vec<String>)| {
        format!("{settings}{}\0-output\0stock/{name}\n", args.join("\0"))
    };
    fs::write(dir.join("jobs"), jobs.iter().map(line).collect::<String>()).unwrap();
    let runner = repository().join("tests/peers/Streaming.java");
    java(dir, &QUICK_JVM, runner.to_str().unwrap()).current_dir(dir).env("LC_ALL", "C").stdout_bytes();
}

fn part_files(dir: &Path, is_order_open: bool) -> BTreeMap<String, Vec<String>> {
    let names = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let read = |name: String| {
        let bytes = fs::read(dir.join(&name)).unwrap();
        let mut lines: Vec<String> = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| line.escape_ascii().to_string())
            .collect();
        if is_order_open {
            lines.chunk_by_mut(|a, b| a.split("\\t").next() == b.split("\\t").next()).for_each(<[_]>::sort);
        }
        (name, lines)
    };
    names.filter(|name| !name.starts_with('.')).map(read).collect()
}

#[test]
fn jobs_write_the_same_part_files() {
    // Not in the sandbox, whose name has a space that stock's shuffle cannot handle.
    let (sandbox, dir, jobs) = (Sandbox::new(HEDDLE), tempfile::tempdir().unwrap(), jobs());
    let dir = dir.path();
    write_inputs(&sandbox, dir);
    for (name, args) in &jobs {
        let mut ours = sandbox.command(HEDDLE);
        ours.current_dir(dir)
            .args(["run", "streaming", ONE_MAP])
            .args(args)
            .args(["-output", &format!("ours/{name}")]);
        ours.stdout_bytes();
    }
    run_stock(dir, &jobs);

    let mut differences = Vec::new();
    for (name, _) in &jobs {
        let [ours, stock] =
            ["ours", "stock"].map(|side| part_files(&dir.join(side).join(name), name.ends_with('~')));
        assert!(stock.values().any(|lines| !lines.is_empty()), "{name} has no output");
        if !ours.keys().eq(stock.keys()) {
            differences.push(format!("{name}: we wrote {:?}, and stock {:?}", ours.keys(), stock.keys()));
        }
        for ((file, ours), stock) in
            ours.iter().zip(stock.values()).filter(|((_, ours), stock)| ours != stock)
        {
            let line = ours.iter().zip(stock).take_while(|(ours, stock)| ours == stock).count();
            differences.push(format!(
                "{name}/{file}:{line}: we wrote {:?}, and stock {:?}",
                ours.get(line),
                stock.get(line)
            ));
        }
    }
    assert!(jobs.len() >= 20 && differences.is_empty(), "{}", differences.join("\n"));
}
