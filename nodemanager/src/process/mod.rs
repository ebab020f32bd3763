//! Containers' process trees: starting one, keeping it within its limits, and seeing that no part of it
//! outlives its container.

mod cgroup;
mod control;
mod mark;
mod monitor;
mod spawn;
mod usage;
mod watchdog;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::time::Duration;

pub use control::{Control, StopReason};
use heddle_common::ids::ContainerId;
use heddle_common::{Config, clock, describe};
use heddle_yarn::{Resource, exit_status};
use nix::sys::resource::{UsageWho, getrusage};
use nix::unistd::Pid;
pub use spawn::Program;

use self::cgroup::{Cgroup, Entrance};
use self::mark::{Census, Mark};
use self::monitor::{Monitor, size};
use self::watchdog::Watchdog;
use crate::account::Account;
use crate::error::{FileError, LaunchError, NodeManagerError, failed};
use crate::logs::flood;
use crate::settings;

pub const BASH: &str = "/bin/bash";

pub struct Limits {
    pub checks_memory: bool,
    /// The kernel holds each container to its own memory, not only to the node's.
    is_strict: bool,
    node_memory_bytes: u64,
    log_bytes: Option<u64>,
    interval: Duration,
}

/// Runs the containers of one node.
pub struct Supervisor {
    pub limits: Limits,
    /// The same after a restart, and different for each NodeManager of a host.
    node: u32,
    next_container: AtomicU32,
    cgroup: Option<Cgroup>,
    census: Census,
    watchdog: Watchdog,
}

/// The container that a process tree is for.
pub struct Tenant<'a> {
    pub id: ContainerId,
    pub resource: Resource,
    pub account: &'a Account,
    pub log_dir: &'a Path,
    pub control: &'a Control,
}

pub struct Exit {
    /// The exit code, or 128 plus the signal.
    pub status: i32,
    pub peak_rss_kib: u64,
}

/// Dropping it kills all of its processes.
struct Tree<'a> {
    supervisor: &'a Supervisor,
    tenant: Tenant<'a>,
    mark: Mark,
    cgroup: Option<Cgroup>,
}

impl Supervisor {
    /// Ends the processes and removes the cgroups that an earlier NodeManager with this number left.
    pub fn start(config: &Config, node: u32, capability: Resource) -> Result<Self, NodeManagerError> {
        let limits = Limits {
            checks_memory: config.get(&settings::CHECKS_MEMORY)?,
            is_strict: config.get(&settings::STRICT_MEMORY)?,
            node_memory_bytes: capability.memory_mb.saturating_mul(1 << 20),
            log_bytes: config.get(&settings::CHECKS_LOGS)?.then_some(config.get(&settings::LOG_LIMIT)?.0),
            interval: config.get(&settings::MONITOR_INTERVAL)?.0,
        };
        mark::kill_marked(|mark| mark.is_from(node));
        // The last run's watchdog may still be at work, so this run's names and marks must differ.
        let run = (clock::now_ms() as u32).wrapping_mul(0x9e37_79b9);
        let cgroup =
            Cgroup::for_node(&config.get(&settings::CGROUP_MOUNT)?, &format!("heddle-{node:08x}-"), run)
                .and_then(|cgroup| cgroup.share_processors(capability.vcores).map(|()| cgroup));
        match &cgroup {
            Ok(cgroup) => tracing::info!("containers run in {}", cgroup.summary()),
            Err(error) => tracing::info!(reason = describe(error), "containers run without cgroups"),
        }
        let cgroup = cgroup.ok();
        let watchdog =
            Watchdog::start(cgroup.as_ref().map_or(&[], Cgroup::dirs)).map_err(failed("run", BASH))?;
        Ok(Self { limits, node, next_container: run.into(), cgroup, census: Census::default(), watchdog })
    }

    /// Blocks until the program has ended and all that it started has been killed.
    pub fn run(&self, program: Program, tenant: Tenant) -> Result<Exit, LaunchError> {
        let Tenant { account, log_dir, control, .. } = tenant;
        if control.is_stopped() {
            return Err(LaunchError::Stopped);
        }
        let mark = Mark::new(self.node, self.next_container.fetch_add(1, Ordering::Relaxed));
        let tree = Tree { supervisor: self, cgroup: self.confine(&tenant)?, tenant, mark };
        let entrance = tree.cgroup.as_ref().map_or(Ok(Entrance::TaskLists(Vec::new())), Cgroup::entrance)?;
        let leader = program.spawn(account, mark, &entrance).map_err(failed("run", BASH))?;
        self.watchdog.watch(leader, mark);
        control.leader_began(leader);
        let exit = tree.follow(leader);
        if let Err(reason) = tree.check_kernel_limit(leader) {
            control.kill(reason);
        }
        drop(tree);
        self.watchdog.forget(leader);
        if let Some(limit) = self.limits.log_bytes {
            flood::cut_back(log_dir, account, limit);
        }
        Ok(exit.map_err(failed("wait for", BASH))?)
    }

    /// Removes the node's cgroup, once no container is left.
    pub fn finish(&self) {
        self.cgroup.iter().for_each(Cgroup::remove);
    }

    fn confine(&self, tenant: &Tenant) -> Result<Option<Cgroup>, FileError> {
        let Some(node) = &self.cgroup else { return Ok(None) };
        let cgroup = node.create_child(&tenant.id.to_string())?;
        cgroup.share_processors(tenant.resource.vcores)?;
        if self.limits.checks_memory {
            cgroup.limit_memory(self.kernel_limit(tenant))?;
        }
        if self.limits.is_strict {
            cgroup.forbid_swap();
        }
        Ok(Some(cgroup))
    }

    /// The kernel counts page cache. Held to its own size, a container would evict its map output before
    /// reducers read it, and could be killed for files on a tmpfs. So by default this is only a backstop.
    fn kernel_limit(&self, tenant: &Tenant) -> u64 {
        tenant.memory_bytes().max(if self.limits.is_strict { 0 } else { self.limits.node_memory_bytes })
    }
}

impl Tenant<'_> {
    fn memory_bytes(&self) -> u64 {
        self.resource.memory_mb.saturating_mul(1 << 20)
    }
}

impl Tree<'_> {
    /// Monitors the tree until its leader has ended.
    fn follow(&self, leader: Pid) -> io::Result<Exit> {
        std::thread::scope(|scope| {
            let (is_running, ended) = mpsc::channel();
            let thread = std::thread::Builder::new().name("monitor".to_owned());
            let monitor = thread.spawn_scoped(scope, move || Monitor::new(self, leader).run(ended));
            if let Err(error) = &monitor {
                let diagnostics = format!("Container killed because it cannot be monitored: {error}");
                self.tenant.control.kill(StopReason::new(exit_status::ABORTED, diagnostics));
            }
            let exit = reap(leader);
            self.tenant.control.leader_ended();
            drop(is_running);
            let seen_kib = monitor.ok().and_then(|monitor| monitor.join().ok()).unwrap_or(0) >> 10;
            exit.map(|exit| Exit { peak_rss_kib: exit.peak_rss_kib.max(seen_kib), ..exit })
        })
    }

    fn processes(&self, leader: Pid) -> Vec<Pid> {
        if let Some(cgroup) = &self.cgroup {
            return cgroup.processes();
        }
        // Anyone can copy a mark, and must not get a container killed that way.
        let uid = self.tenant.account.uid();
        let mut processes = self.supervisor.census.bearers(self.mark);
        processes.retain(|&process| process != leader && usage::belongs_to(process, uid));
        processes.push(leader);
        processes
    }

    fn check_kernel_limit(&self, leader: Pid) -> Result<(), StopReason> {
        if !self.cgroup.as_ref().is_some_and(Cgroup::has_run_out) {
            return Ok(());
        }
        let diagnostics = format!(
            "Container [pid={leader},containerID={}] was killed by the kernel, on reaching {} of {} physical \
             memory used or because its host ran out. {MEMORY_ADVICE}",
            self.tenant.id,
            size(self.supervisor.kernel_limit(&self.tenant)),
            size(self.tenant.memory_bytes()),
        );
        Err(StopReason::new(exit_status::EXCEEDED_MEMORY, diagnostics))
    }

    fn overrun(&self, leader: Pid, used_bytes: u64) -> StopReason {
        let limit_bytes = self.tenant.memory_bytes();
        let diagnostics = format!(
            "Container [pid={leader},containerID={}] is running {}B beyond the 'PHYSICAL' memory limit. \
             Current usage: {} of {} physical memory used. Killing container. {MEMORY_ADVICE}",
            self.tenant.id,
            used_bytes - limit_bytes,
            size(used_bytes),
            size(limit_bytes),
        );
        StopReason::new(exit_status::EXCEEDED_MEMORY, diagnostics)
    }
}

const MEMORY_ADVICE: &str = "Ask for a larger container, with mapreduce.map.memory.mb, \
    mapreduce.reduce.memory.mb or spark.executor.memoryOverhead for example.";

impl Drop for Tree<'_> {
    fn drop(&mut self) {
        if self.cgroup.is_none() {
            mark::kill_marked(|mark| mark == self.mark);
        }
    }
}

fn reap(child: Pid) -> io::Result<Exit> {
    /// The kernel's counts of resident pages are this rough.
    const SLACK_KIB: i64 = 1024;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is a valid value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals of the right types.
    while unsafe { libc::wait4(child.as_raw(), &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let status = ExitStatus::from_raw(status);
    let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    // A child's peak starts at its parent's, so it tells something only if it is above ours.
    let is_own = usage.ru_maxrss > getrusage(UsageWho::RUSAGE_SELF)?.max_rss() + SLACK_KIB;
    Ok(Exit { status, peak_rss_kib: if is_own { usage.ru_maxrss as u64 } else { 0 } })
}

/// The first number on the line that starts with `label`, in one of the kernel's tables.
fn number_after(table: &str, label: &str) -> Option<u64> {
    table.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
