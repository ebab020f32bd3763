//! Whether the node is fit for containers: its disks, and what the operator's scripts say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use heddle_common::security::random_bytes;
use heddle_common::{Config, ConfigError, clock};
use heddle_yarn::Utilization;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::task::{JoinSet, spawn_blocking};

use crate::layout::Layout;
use crate::node::Node;
use crate::settings;

const MOST_OUTPUT_BYTES: u64 = 64 << 10;
const MOST_REPORT_CHARACTERS: usize = 4096;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// One check's result. A healthy node may still have something to report.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub is_healthy: bool,
    pub report: String,
}

impl Finding {
    const FINE: Self = Self { is_healthy: true, report: String::new() };

    fn unhealthy(report: String) -> Self {
        Self { is_healthy: false, report }
    }
}

#[derive(Default)]
pub struct Health {
    /// By script, and under `None` for the disks.
    findings: BTreeMap<Option<String>, Finding>,
    pub checked_ms: u64,
    /// Of the whole host.
    pub utilization: Option<Utilization>,
}

impl Health {
    pub fn summary(&self) -> Finding {
        let reports = self.findings.values().map(|finding| finding.report.as_str());
        Finding {
            is_healthy: self.findings.values().all(|finding| finding.is_healthy),
            report: Vec::from_iter(reports.filter(|report| !report.is_empty())).join("; "),
        }
    }
}

pub struct Checks {
    disks: Option<DiskRules>,
    disk_interval: Duration,
    scripts: Vec<Script>,
}

impl Checks {
    pub fn read(config: &Config) -> Result<Self, ConfigError> {
        let rules = DiskRules {
            least_free_mb: config.get(&settings::DISK_LEAST_FREE_MB)?,
            most_used_percent: config.get(&settings::DISK_MOST_USED_PERCENT)?,
            least_good_fraction: config.get(&settings::LEAST_GOOD_DISKS)?,
        };
        let names = config.get(&settings::HEALTH_SCRIPTS)?;
        let scripts = names.into_iter().filter_map(|name| Script::read(config, name).transpose());
        Ok(Self {
            disks: config.get(&settings::CHECKS_DISKS)?.then_some(rules),
            disk_interval: config.get(&settings::DISK_INTERVAL)?.0.max(SHORTEST_INTERVAL),
            scripts: scripts.collect::<Result<_, _>>()?,
        })
    }

    /// The disks are checked before this returns, so that the first heartbeat tells the truth.
    pub fn start(self, node: &Arc<Node>, tasks: &mut JoinSet<()>) {
        let Self { disks, disk_interval, scripts } = self;
        let check_disks = move |node: &Node| {
            record(node, None, disks.map_or(Finding::FINE, |rules| rules.check(&node.layout)))
        };
        check_disks(node);
        let host = node.clone();
        tasks.spawn(async move {
            let mut system = sysinfo::System::new().ok();
            loop {
                host.health.lock().utilization = system.as_mut().map(host_utilization);
                tokio::time::sleep(disk_interval).await;
                let node = host.clone();
                let _ = spawn_blocking(move || check_disks(&node)).await;
            }
        });
        for script in scripts {
            let node = node.clone();
            tasks.spawn(async move {
                loop {
                    record(&node, Some(script.name.clone()), script.check().await);
                    tokio::time::sleep(script.interval).await;
                }
            });
        }
    }
}

fn record(node: &Node, check: Option<String>, finding: Finding) {
    let mut health = node.health.lock();
    health.checked_ms = clock::now_ms();
    let before = health.findings.insert(check, finding.clone()).unwrap_or(Finding::FINE);
    // A full disk's report changes with every number in it, and can wait for the next heartbeat.
    if (before.is_healthy, before.report.is_empty()) != (finding.is_healthy, finding.report.is_empty()) {
        tracing::warn!(finding.is_healthy, finding.report, "the node's health has changed");
        node.tell_tracker();
    }
}

fn host_utilization(system: &mut sysinfo::System) -> Utilization {
    system.refresh_memory();
    system.refresh_cpu_usage();
    Utilization {
        physical_mb: system.used_memory() >> 20,
        virtual_mb: (system.used_memory() + system.used_swap()) >> 20,
        cores: system.cpus().iter().map(|cpu| cpu.usage() / 100.0).sum(),
    }
}

#[derive(Clone, Copy)]
struct DiskRules {
    least_free_mb: u64,
    most_used_percent: f64,
    least_good_fraction: f64,
}

impl DiskRules {
    /// Also keeps new containers off the bad folders.
    fn check(self, layout: &Layout) -> Finding {
        let (mut is_healthy, mut reports, mut all_bad) = (true, Vec::new(), Vec::new());
        for (kind, dirs) in [("local-dirs", &layout.local_dirs), ("log-dirs", &layout.log_dirs)] {
            let (bad, faults): (Vec<_>, Vec<_>) = dirs
                .iter()
                .filter_map(|dir| Some((dir.clone(), format!("{} {}", dir.display(), self.fault(dir)?))))
                .unzip();
            let good = dirs.len() - bad.len();
            is_healthy &= good > 0 && good as f64 / dirs.len() as f64 >= self.least_good_fraction;
            if !bad.is_empty() {
                reports.push(format!("{}/{} {kind} are bad: {}", bad.len(), dirs.len(), faults.join(", ")));
            }
            all_bad.extend(bad);
        }
        layout.avoid(all_bad);
        Finding { is_healthy, report: reports.join("; ") }
    }

    fn fault(self, dir: &Path) -> Option<String> {
        let probe = dir.join(format!(".probe-{:x}", u64::from_le_bytes(random_bytes())));
        let examine = || {
            let disk = nix::sys::statvfs::statvfs(dir)?;
            let bytes = |blocks: u64| blocks * disk.fragment_size();
            match self.lack_of_space(bytes(disk.blocks_available()), bytes(disk.blocks())) {
                None => fs::create_dir(&probe).and_then(|()| fs::remove_dir(&probe)).map(|()| None),
                lack => Ok(lack),
            }
        };
        examine().unwrap_or_else(|error: io::Error| Some(format!("cannot be written: {error}")))
    }

    fn lack_of_space(self, free_bytes: u64, total_bytes: u64) -> Option<String> {
        let (free_mb, used_percent) =
            (free_bytes >> 20, 100.0 - 100.0 * free_bytes as f64 / total_bytes as f64);
        if free_mb < self.least_free_mb {
            let (least, key) = (self.least_free_mb, settings::DISK_LEAST_FREE_MB.key);
            Some(format!("has {free_mb} MB free and needs {least} MB (free some space, or lower {key})"))
        } else if used_percent > self.most_used_percent {
            let (most, key) = (self.most_used_percent, settings::DISK_MOST_USED_PERCENT.key);
            Some(format!(
                "is {used_percent:.1}% full, which is above {most}% (free some space, or raise {key})"
            ))
        } else {
            None
        }
    }
}

struct Script {
    name: String,
    path: PathBuf,
    arguments: Vec<String>,
    interval: Duration,
    timeout: Duration,
}

impl Script {
    fn read(config: &Config, name: String) -> Result<Option<Self>, ConfigError> {
        let Some(path) = config.get_at(&settings::SCRIPT_PATH, &name)? else { return Ok(None) };
        Ok(Some(Self {
            path,
            arguments: config.get_at(&settings::SCRIPT_ARGUMENTS, &name)?,
            interval: config.get_at(&settings::SCRIPT_INTERVAL, &name)?.0.max(SHORTEST_INTERVAL),
            timeout: config.get_at(&settings::SCRIPT_TIMEOUT, &name)?.0,
            name,
        }))
    }

    /// As in Hadoop the exit code does not count, so that a slip in a script cannot empty the cluster.
    async fn check(&self) -> Finding {
        let path = self.path.display();
        match tokio::time::timeout(self.timeout, self.run()).await {
            Ok(Ok(output)) => {
                let errors =
                    Vec::from_iter(output.lines().filter(|line| line.starts_with("ERROR"))).join("; ");
                Finding {
                    is_healthy: errors.is_empty(),
                    report: errors.chars().take(MOST_REPORT_CHARACTERS).collect(),
                }
            }
            Ok(Err(error)) => Finding::unhealthy(format!("cannot run the health script {path}: {error}")),
            Err(_) => {
                Finding::unhealthy(format!("the health script {path} timed out after {:?}", self.timeout))
            }
        }
    }

    async fn run(&self) -> io::Result<String> {
        let mut command = tokio::process::Command::new(&self.path);
        command.args(&self.arguments).stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
        let mut child = command.spawn()?;
        let _group = child.id().map(|id| KilledOnDrop(Pid::from_raw(id as i32)));
        let (mut stdout, mut output) = (child.stdout.take().expect("it is piped"), Vec::new());
        (&mut stdout).take(MOST_OUTPUT_BYTES).read_to_end(&mut output).await?;
        tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
        child.wait().await?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }
}

struct KilledOnDrop(Pid);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        // It fails only if the group is already empty.
        let _ = killpg(self.0, Signal::SIGKILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_laptops_nearly_full_disk_is_good_until_little_is_left() {
        let rules = Checks::read(&Config::new()).unwrap().disks.unwrap();
        assert_eq!(rules.lack_of_space(2 << 30, 500 << 30), None);
        assert!(
            rules.lack_of_space(90 << 20, 500 << 30).unwrap().starts_with("has 90 MB free and needs 256 MB")
        );
        let stock = DiskRules { most_used_percent: 90.0, ..rules };
        assert!(stock.lack_of_space(25 << 30, 500 << 30).unwrap().starts_with("is 95.0% full"));
    }
}
