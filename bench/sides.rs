//! The systems being compared, each driven through its own commands.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use heddle_formats::Codec;
use heddle_harness::stock::{QUICK_JVM, SHELL, StockCluster};
use heddle_harness::{CommandExt, LocalCluster};

use crate::works::{Program, SMALL_FILES_BYTES, Work};

/// No sleep longer than a tenth of a second, and memory for every map to spill only once.
const TUNED: [(&str, &str); 23] = [
    ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100"),
    ("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100"),
    ("mapreduce.client.completion.pollinterval", "100"),
    ("mapreduce.client.progressmonitor.pollinterval", "100"),
    ("yarn.client.application-client-protocol.poll-interval-ms", "20"),
    ("mapreduce.task.progress-report.interval", "500"),
    ("yarn.scheduler.capacity.node-locality-delay", "0"),
    ("yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments", "100"),
    ("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5"),
    ("yarn.scheduler.minimum-allocation-mb", "256"),
    ("mapreduce.job.reduce.slowstart.completedmaps", "1.0"),
    ("mapreduce.map.speculative", "false"),
    ("mapreduce.reduce.speculative", "false"),
    ("mapreduce.client.submit.file.replication", "1"),
    ("mapreduce.task.io.sort.mb", "600"),
    ("mapreduce.task.io.sort.factor", "64"),
    ("mapreduce.map.sort.spill.percent", "0.99"),
    ("mapreduce.reduce.input.buffer.percent", "0.7"),
    ("yarn.app.mapreduce.am.resource.mb", "2048"),
    ("mapreduce.map.memory.mb", "2048"),
    ("mapreduce.reduce.memory.mb", "2048"),
    ("mapred.child.java.opts", "-Xms1700m -Xmx1700m -XX:+UseParallelGC -XX:+UseTransparentHugePages"),
    ("yarn.app.mapreduce.am.command-opts", "-Xmx1700m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"),
];

/// Every job reads `/in` and writes `/out`.
pub trait Side {
    fn name(&self) -> &'static str;

    fn file_shell(&self) -> Command;

    fn put_options(&self) -> &'static [&'static str] {
        &["-put"]
    }

    /// From starting the client to its exit.
    fn time_job(&self, work: &Work) -> Duration;

    /// A file keeps its name, since that says how it is compressed.
    fn put_input(&self, input: &Path) {
        let input = input.canonicalize().expect("the input");
        self.file_shell().args(["-rm", "-r", "-f", "-skipTrash", "/in"]).stdout_bytes();
        if input.is_file() {
            self.file_shell().args(["-mkdir", "/in"]).stdout_bytes();
        }
        let mut put = self.file_shell();
        put.current_dir(input.parent().expect("a folder"))
            .args(self.put_options())
            .args(input.file_name())
            .arg("/in")
            .stdout_bytes();
    }

    fn take_output(&self) -> Vec<u8> {
        let output = self.file_shell().args(["-cat", "/out/part-*"]).stdout_bytes();
        self.remove_output();
        output
    }

    fn remove_output(&self) {
        self.file_shell().args(["-rm", "-r", "-skipTrash", "/out"]).stdout_bytes();
    }
}

impl Side for LocalCluster {
    fn name(&self) -> &'static str {
        "Heddle"
    }

    fn file_shell(&self) -> Command {
        let mut command = self.tool("hdfs");
        command.arg("dfs");
        command
    }

    fn time_job(&self, work: &Work) -> Duration {
        let job: &[&str] = match work.program {
            Program::Example(name, _) => &[name],
            // Like Hadoop's, a streaming job has one reducer unless it is told otherwise.
            Program::Streaming => &["streaming", &reducer_for_each_core()],
        };
        time(self.tool("yarn").arg("jar").args(job).args(work.arguments(Codec::class)))
    }
}

pub struct Stock {
    cluster: StockCluster,
    is_tuned: bool,
    /// For each work, the options that ran it fastest in a trial.
    best_options: RefCell<HashMap<&'static str, Vec<String>>>,
}

impl Stock {
    pub fn defaults() -> Self {
        Self { cluster: StockCluster::start(&[]), is_tuned: false, best_options: RefCell::default() }
    }

    /// With room for the master and one task on each core.
    pub fn tuned() -> Self {
        let memory_mb = (2048 * (cores() + 1)).to_string();
        let settings = [&TUNED[..], &[("yarn.nodemanager.resource.memory-mb", &memory_mb)]].concat();
        Self { cluster: StockCluster::start(&settings), is_tuned: true, best_options: RefCell::default() }
    }

    fn options(&self, work: &Work) -> Vec<String> {
        if !self.is_tuned {
            return Vec::new();
        }
        if work.key == "files" {
            let split =
                format!("-Dmapreduce.input.fileinputformat.split.maxsize={}", SMALL_FILES_BYTES / cores());
            return vec![split, reducer_for_each_core()];
        }
        if !work.is_small {
            return vec![reducer_for_each_core()];
        }
        let try_both_modes = || {
            let modes = [true, false].map(|is_uber| {
                let jvm = format!("-Dmapred.child.java.opts={}", QUICK_JVM.join(" "));
                vec![
                    format!("-Dmapreduce.job.ubertask.enable={is_uber}"),
                    "-Dmapreduce.task.io.sort.mb=16".to_owned(),
                    jvm,
                ]
            });
            // Twice each, which also warms the daemons.
            let trials = modes.iter().chain(&modes).map(|options| {
                let time = self.run(work, options);
                eprintln!("{}, trial of {}: {time:.2?}", work.title, options[0]);
                self.remove_output();
                (time, options.clone())
            });
            trials.min().expect("four trials").1
        };
        self.best_options.borrow_mut().entry(work.key).or_insert_with(try_both_modes).clone()
    }

    fn run(&self, work: &Work, options: &[String]) -> Duration {
        let client_jvm: &[&str] = if self.is_tuned { &QUICK_JVM } else { &[] };
        let mut client = match work.program {
            Program::Example(_, name) => self.cluster.example(client_jvm, name),
            Program::Streaming => {
                self.cluster.java(client_jvm, "org.apache.hadoop.streaming.HadoopStreaming")
            }
        };
        client.args(work.codec.map(|codec| format!("-Dio.compression.codecs={}", stock_class(codec))));
        let time = time(client.args(options).args(work.arguments(stock_class)));
        self.cluster.wait_until_idle();
        time
    }
}

impl Side for Stock {
    fn name(&self) -> &'static str {
        if self.is_tuned { "tuned Hadoop" } else { "default Hadoop" }
    }

    fn file_shell(&self) -> Command {
        self.cluster.java(&[], SHELL)
    }

    /// Left to itself, it sleeps for 400 ms as it closes each file.
    fn put_options(&self) -> &'static [&'static str] {
        &[
            "-Ddfs.client.block.write.locateFollowingBlock.initial.delay.ms=10",
            "-Ddfs.client.block.write.locateFollowingBlock.retries=12",
            "-put",
            "-d",
            "-t",
            "32",
        ]
    }

    fn time_job(&self, work: &Work) -> Duration {
        self.run(work, &self.options(work))
    }
}

/// Stock has no LZO, and zstd only in its native library. aircompressor's codecs stand in for those.
fn stock_class(codec: Codec) -> &'static str {
    match codec {
        Codec::Zstd => "io.airlift.compress.zstd.ZstdCodec",
        Codec::Lzop => "io.airlift.compress.lzo.LzopCodec",
        Codec::Lzo => "io.airlift.compress.lzo.LzoCodec",
        _ => codec.class(),
    }
}

fn reducer_for_each_core() -> String {
    format!("-Dmapreduce.job.reduces={}", cores())
}

pub fn time(command: &mut Command) -> Duration {
    // Or else this run would pay for writing back what the one before it left.
    nix::unistd::sync();
    let started = Instant::now();
    command.stdout_bytes();
    started.elapsed()
}

fn cores() -> usize {
    std::thread::available_parallelism().expect("a number of cores").get()
}
