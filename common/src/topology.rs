//! Which rack each host is in.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::{Config, ConfigError, settings};

const SCRIPT_TIMEOUT: Duration = Duration::from_secs(10);

/// A place in the network, to any depth: `/rack7` or `/east/rack7`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rack(String);

impl Rack {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The hops from here up to the nearest shared switch and down to `other`: 0 within a rack.
    pub fn distance(&self, other: &Rack) -> usize {
        let shared = self.levels().zip(other.levels()).take_while(|(ours, theirs)| ours == theirs).count();
        self.levels().count() + other.levels().count() - 2 * shared
    }

    fn levels(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip(1)
    }
}

impl Default for Rack {
    fn default() -> Self {
        Self("/default-rack".to_owned())
    }
}

impl fmt::Display for Rack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a rack such as /rack7 or /east/rack7")]
pub struct ParseRackError(String);

impl FromStr for Rack {
    type Err = ParseRackError;

    fn from_str(text: &str) -> Result<Self, ParseRackError> {
        let levels = text.trim().split('/').filter(|level| !level.is_empty());
        let path: String = levels.flat_map(|level| ["/", level]).collect();
        if path.is_empty() || path.contains(char::is_whitespace) {
            return Err(ParseRackError(text.to_owned()));
        }
        Ok(Self(path))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the topology script {script} gave no rack for {host}: {problem}")]
pub struct TopologyError {
    script: PathBuf,
    host: String,
    problem: String,
}

/// Maps hosts to racks by a script or a table. Clones share what is known.
#[derive(Debug, Clone, Default)]
pub struct Topology {
    script: Option<PathBuf>,
    /// By lower-case host.
    known: Arc<RwLock<HashMap<String, Rack>>>,
}

impl Topology {
    pub fn from_config(config: &Config) -> Result<Self, ConfigError> {
        let wants_table =
            config.get(&settings::TOPOLOGY_MAPPING)?.is_some_and(|name| name.ends_with("TableMapping"));
        let beside_config = |path: PathBuf| config.dir().map_or_else(|| path.clone(), |dir| dir.join(&path));
        let script = config.get(&settings::TOPOLOGY_SCRIPT)?.filter(|_| !wants_table).map(beside_config);
        let known = match config.get(&settings::TOPOLOGY_TABLE)? {
            Some(table) if script.is_none() => read_table(&beside_config(table))?,
            _ => HashMap::new(),
        };
        Ok(Self { script, known: Arc::new(RwLock::new(known)) })
    }

    /// A host's rack. The first call for each host blocks while the script runs.
    pub fn resolve(&self, host: &str) -> Result<Rack, TopologyError> {
        let name = host.to_ascii_lowercase();
        if let Some(rack) = self.known.read().get(&name) {
            return Ok(rack.clone());
        }
        let Some(script) = &self.script else { return Ok(Rack::default()) };
        let rack = ask_script(script, host).map_err(|problem| TopologyError {
            script: script.clone(),
            host: host.to_owned(),
            problem: problem.to_string(),
        })?;
        self.known.write().insert(name, rack.clone());
        Ok(rack)
    }
}

fn read_table(file: &Path) -> Result<HashMap<String, Rack>, ConfigError> {
    let bytes = std::fs::read(file).map_err(|source| ConfigError::Read { file: file.into(), source })?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut racks = HashMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        let bad_line = || ConfigError::Syntax {
            file: file.into(),
            problem: format!("line {number} is {line:?}, but must be a host and its rack"),
        };
        match line.split_whitespace().take_while(|word| !word.starts_with('#')).collect::<Vec<_>>()[..] {
            [] => {}
            [host, rack] => {
                drop(racks.insert(host.to_ascii_lowercase(), rack.parse().map_err(|_| bad_line())?))
            }
            _ => return Err(bad_line()),
        }
    }
    Ok(racks)
}

fn ask_script(script: &Path, host: &str) -> io::Result<Rack> {
    use std::os::unix::process::CommandExt;

    // Peers choose their own names, and scripts seldom quote their arguments.
    if host.starts_with('-') || !host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c)) {
        return Err(io::Error::other("that is not a host name"));
    }
    let child = Command::new(script)
        .arg(host)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let group = Pid::from_raw(child.id() as i32);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = receiver.recv_timeout(SCRIPT_TIMEOUT) else {
        killpg(group, Signal::SIGKILL)?;
        return Err(io::Error::other(format!("it did not finish in {SCRIPT_TIMEOUT:?}")));
    };
    let output = output?;
    if !output.status.success() {
        return Err(io::Error::other(output.status.to_string()));
    }
    String::from_utf8_lossy(&output.stdout).parse().map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rack(text: &str) -> Rack {
        text.parse().unwrap()
    }

    #[test]
    fn distance_counts_hops_at_any_depth() {
        assert_eq!(rack("/east/r1").distance(&rack("east/r1/")), 0);
        assert_eq!(rack("/east/r1").distance(&rack("/east/r2")), 2);
        assert_eq!(rack("/east/r1").distance(&rack("/west/r1")), 4);
    }

    #[test]
    fn a_table_is_read_as_users_save_it() {
        let dir = tempfile::tempdir().unwrap();
        let table = dir.path().join("racks");
        let mut config = Config::new();
        config.set("net.topology.table.file.name", table.display());

        std::fs::write(&table, "\u{feff}Node1\t/east/r1 \r\n\r\n# spare\r\n  node2 /r2 # new\r\n").unwrap();
        let topology = Topology::from_config(&config).unwrap();
        assert_eq!(topology.resolve("node1").unwrap(), rack("/east/r1"));
        assert_eq!(topology.resolve("NODE2").unwrap(), rack("/r2"));
        assert_eq!(topology.resolve("node3").unwrap(), Rack::default());

        std::fs::write(&table, "node1 /r1\nnode2\n").unwrap();
        assert!(Topology::from_config(&config).unwrap_err().to_string().contains("racks: line 2"));
    }

    #[test]
    fn a_script_is_asked_and_its_failure_is_reported() {
        let with_script =
            |script| Topology::from_config(Config::new().set("topology.script.file.name", script));
        let echo = with_script("/bin/echo").unwrap();
        assert_eq!(echo.resolve("node1").unwrap(), rack("/node1"));
        assert!(echo.resolve("a; b").unwrap_err().to_string().contains("not a host name"));
        let message = with_script("/bin/false").unwrap().resolve("node1").unwrap_err().to_string();
        assert!(message.contains("/bin/false") && message.contains("node1"), "{message}");
    }
}
