use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::{CommandExt, get_json, repository};

/// A user's machine: an empty home and current folder, with `heddle` on the path and nothing configured.
pub struct Sandbox {
    dir: TempDir,
    heddle: PathBuf,
}

impl Sandbox {
    pub fn new(heddle: &str) -> Self {
        let dir = tempfile::Builder::new().prefix("heddle test ").tempdir().expect("a scratch folder");
        for name in ["home", "tmp", "work"] {
            fs::create_dir(dir.path().join(name)).expect("a new folder");
        }
        Self { dir, heddle: heddle.into() }
    }

    /// A path relative to the current folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).expect("a writable folder");
    }

    /// The names in a folder, hidden ones too, in order.
    pub fn list(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).expect("a folder");
        let mut names: Vec<_> =
            entries.map(|entry| entry.expect("an entry").file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let own_bin = self.heddle.parent().expect("a folder").display();
        let path = format!("{own_bin}:{}", std::env::var("PATH").unwrap_or_default());
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.path("")).env_clear().env("PATH", path);
        command.env("HOME", self.dir.path().join("home")).env("TMPDIR", self.dir.path().join("tmp"));
        command
    }

    /// Runs a line of shell, which fails if any part of it does.
    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.command("bash");
        command.args(["-eo", "pipefail", "-c", line]);
        command
    }

    /// Every live process whose current folder is in here, with its arguments.
    pub fn processes(&self) -> Vec<(Pid, String)> {
        processes_in(self.dir.path())
    }

    /// The processes in here that have this argument.
    pub fn processes_with(&self, argument: &str) -> Vec<Pid> {
        let has_argument = |arguments: &str| arguments.split(' ').any(|word| word == argument);
        self.processes()
            .into_iter()
            .filter(|(_, arguments)| has_argument(arguments))
            .map(|(pid, _)| pid)
            .collect()
    }
}

pub(crate) fn processes_in(dir: &Path) -> Vec<(Pid, String)> {
    let describe = |process: PathBuf| {
        fs::read_link(process.join("cwd")).ok().filter(|cwd| cwd.starts_with(dir))?;
        let arguments = fs::read_to_string(process.join("cmdline")).ok()?.replace('\0', " ");
        Some((Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?), arguments))
    };
    fs::read_dir("/proc").expect("/proc").filter_map(|entry| describe(entry.ok()?.path())).collect()
}

/// A sandbox in which `heddle up` has been run. The cluster goes down when this is dropped.
pub struct LocalCluster {
    sandbox: Sandbox,
    exports: String,
}

impl LocalCluster {
    pub fn up(heddle: &str, options: &str) -> Self {
        let mut cluster = Self { sandbox: Sandbox::new(heddle), exports: String::new() };
        let up = format!("heddle up --any-ports {options}");
        if options.contains("--ha") { cluster.with_zookeeper(&up) } else { cluster.shell(&up) }
            .stdout_bytes();
        cluster.exports = cluster.shell("heddle env").stdout_text();
        cluster
    }

    /// Runs a line of shell after `eval "$(heddle env)"`.
    pub fn shell(&self, line: &str) -> Command {
        self.sandbox.shell(&format!("{}{line}", self.exports))
    }

    /// Like [`Self::shell`], on a machine that has ZooKeeper.
    pub fn with_zookeeper(&self, line: &str) -> Command {
        let mut command = self.shell(line);
        command.env("ZOOKEEPER_HOME", crate::zookeeper::home());
        command
    }

    pub fn conf_dir(&self) -> PathBuf {
        self.path("../home/.heddle/cluster/etc/hadoop")
    }

    /// `hdfs` or `yarn`, with no shell in between.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = self.command(&self.heddle);
        command.arg(name).env("HADOOP_CONF_DIR", self.conf_dir());
        command
    }

    pub fn run(&self, line: &str) -> String {
        self.shell(line).stdout_text()
    }

    /// The entries of `heddle status --json`.
    pub fn daemons(&self) -> Vec<Value> {
        let status: Value = serde_json::from_str(&self.run("heddle status --json")).expect("JSON");
        status["daemons"].as_array().expect("a list of daemons").clone()
    }

    pub fn daemon(&self, id: &str) -> Value {
        self.daemons().into_iter().find(|daemon| daemon["id"] == id).expect("a daemon of that id")
    }

    /// Asks the ResourceManager's REST API.
    pub fn rest(&self, path: &str) -> Value {
        get_json(self.daemon("rm1")["http"].as_str().expect("an address"), path).expect("an answer in JSON")
    }
}

impl Deref for LocalCluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.shell("tail -n 15 ~/.heddle/cluster/logs/*").output();
            logs.into_iter().for_each(|logs| eprintln!("{}", String::from_utf8_lossy(&logs.stdout)));
        }
        let _ = self.shell("heddle down").output();
    }
}

/// The path of one of the workspace's example programs, freshly built and quoted for a shell.
pub fn example(name: &str) -> String {
    static MESSAGES: LazyLock<String> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["build", "--workspace", "--examples", "--message-format=json"]);
        cargo.stdout_text()
    });
    let mut messages = MESSAGES.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let built =
        messages.find(|message| message["target"]["name"] == name && message["executable"].is_string());
    built.unwrap_or_else(|| panic!("there is no example called {name}"))["executable"].to_string()
}
