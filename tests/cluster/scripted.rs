//! Drives the job in `tests/jobs/scripted.rs`.

use std::fs;
use std::ops::Deref;

use heddle_harness::{CommandExt, LocalCluster, Running, example, sorted_lines, wait_for};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::HEDDLE;

pub const NO_BACKUPS: &str = "-Dmapreduce.map.speculative=false -Dmapreduce.reduce.speculative=false";

/// A cluster with the job's input in `/in`.
pub struct Theatre {
    cluster: LocalCluster,
    input: String,
}

impl Theatre {
    pub fn new(options: &str, files: usize) -> Self {
        let (cluster, mut input) = (LocalCluster::up(HEDDLE, options), String::new());
        cluster.run("mkdir in began");
        for file in 0..files {
            let text: String = (0..20).map(|line| format!("line {line} of file {file}\n")).collect();
            cluster.write(&format!("in/{file:03}"), &text);
            input += &text;
        }
        cluster.run("hdfs dfs -put in /in");
        Self { cluster, input }
    }

    /// Clears away the last job, and starts one in which the attempts `held` wait.
    pub fn start(&self, options: &str, held: &[&str]) -> Running {
        self.start_into("/out", options, held)
    }

    pub fn start_into(&self, output: &str, options: &str, held: &[&str]) -> Running {
        self.run("rm -f began/* hold-*; hdfs dfs -rm -r -f /out");
        held.iter().for_each(|name| self.write(&format!("hold-{name}"), ""));
        self.shell(&format!("exec yarn jar {} {options} script /in {output}", example("faulty"))).start()
    }

    pub fn release(&self, name: &str) {
        fs::remove_file(self.path(&format!("hold-{name}"))).unwrap();
    }

    /// Waits for an attempt to begin, and returns its host and process.
    pub fn began(&self, name: &str) -> (String, Pid) {
        let text = wait_for(name, || fs::read_to_string(self.path("began").join(name)).ok());
        let (host, pid) = text.split_once(' ').unwrap();
        (host.to_owned(), Pid::from_raw(pid.parse().unwrap()))
    }

    /// Kills the processes in this cluster that have the argument, and returns whether there were any.
    pub fn kill_all(&self, argument: &str) -> bool {
        self.processes_with(argument).into_iter().filter(|pid| kill(*pid, Signal::SIGKILL).is_ok()).count()
            > 0
    }

    pub fn kill_node(&self, host: &str) {
        let node = self.daemon(&format!("nm{}", host.rsplit('.').next().unwrap()));
        kill(Pid::from_raw(node["pid"].as_i64().unwrap() as i32), Signal::SIGKILL).unwrap();
    }

    /// The running job's host, and its master's answer to a REST call below the job.
    pub fn ask_master(&self, path: &str) -> (String, serde_json::Value) {
        let app = &self.rest("/ws/v1/cluster/apps?states=RUNNING")["apps"]["app"][0];
        let job = app["id"].as_str().unwrap().replace("application", "job");
        let url = format!("{}ws/v1/mapreduce/jobs/{job}{path}", app["trackingUrl"].as_str().unwrap());
        let (address, path) = url["http://".len()..].split_once('/').unwrap();
        let path = format!("/{}", path.replace("TASK", &job.replace("job", "task")));
        let host = app["amHostHttpAddress"].as_str().unwrap().split(':').next().unwrap();
        (host.to_owned(), heddle_harness::get_json(address, &path).unwrap())
    }

    /// The job must succeed with every line once, and leave no draft and no process. Returns its log.
    #[track_caller]
    pub fn finish(&self, mut job: Running) -> String {
        let (code, log) = job.finish();
        assert_eq!(code, Some(0), "{log}");
        assert_eq!(
            sorted_lines(&self.run("hdfs dfs -cat '/out/part-*'")),
            sorted_lines(&self.input),
            "{log}"
        );
        let listing = self.run("hdfs dfs -ls -C / /out");
        assert!(listing.contains("/out/_SUCCESS") && !listing.contains(".heddle"), "{listing}");
        let is_quiet = || self.processes_with("./job").is_empty() && self.processes_with("600").is_empty();
        wait_for("the job's processes to end", || is_quiet().then_some(()));
        log
    }
}

impl Deref for Theatre {
    type Target = LocalCluster;

    fn deref(&self) -> &LocalCluster {
        &self.cluster
    }
}

pub fn counter(log: &str, name: &str) -> u32 {
    let value = log.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
    value.map_or(0, |value| value.parse().unwrap())
}
