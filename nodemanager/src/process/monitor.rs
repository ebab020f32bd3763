//! Watches one running container, and kills it if it overruns its memory or floods its logs.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use heddle_yarn::{Utilization, exit_status};
use nix::unistd::Pid;

use super::usage::{self, TICKS_PER_SECOND, Usage};
use super::{StopReason, Tree};
use crate::logs::flood;
use crate::settings;

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// About as fast as a process can take memory. The next look comes before it could reach its limit.
const FASTEST_GROWTH_BYTES_PER_SECOND: f64 = 4e9;
const RATE_WINDOW: Duration = Duration::from_secs(1);

pub struct Monitor<'a> {
    tree: &'a Tree<'a>,
    leader: Pid,
    peak_bytes: u64,
    /// A child that has yet to exec shows all of its parent's memory, so one look is no proof.
    was_over: bool,
    /// When the processor time was last read, and what it was.
    ticks: (Instant, u64),
    logs_checked: Instant,
}

impl<'a> Monitor<'a> {
    pub fn new(tree: &'a Tree, leader: Pid) -> Self {
        let now = Instant::now();
        Self { tree, leader, peak_bytes: 0, was_over: false, ticks: (now, 0), logs_checked: now }
    }

    /// Blocks until the sender of `ended` is dropped. Returns the most memory that it saw.
    pub fn run(mut self, ended: Receiver<()>) -> u64 {
        let mut pause = SHORTEST_PAUSE;
        while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let checked = self.check_logs().and_then(|()| self.check_memory());
            let room_bytes = checked.unwrap_or_else(|reason| {
                self.tree.tenant.control.kill(reason);
                u64::MAX
            });
            // Early looks come sooner, so that a short container's peak is known too.
            let safe = Duration::from_secs_f64(room_bytes as f64 / FASTEST_GROWTH_BYTES_PER_SECOND);
            pause = safe.min(pause * 3).min(self.tree.supervisor.limits.interval).max(SHORTEST_PAUSE);
        }
        self.peak_bytes
    }

    /// Returns how much more the container may take.
    fn check_memory(&mut self) -> Result<u64, StopReason> {
        let Tree { supervisor, tenant, cgroup, .. } = self.tree;
        let limit = if supervisor.limits.checks_memory { tenant.memory_bytes() } else { u64::MAX };
        let processes = self.tree.processes(self.leader);
        let mut used = Usage::of(&processes);
        match cgroup.as_ref().and_then(|cgroup| cgroup.resident_bytes()) {
            Some(exact) => used.resident_bytes = exact,
            None if used.resident_bytes > limit => {
                used.resident_bytes = usage::proportional_bytes(&processes)
            }
            None => {}
        }
        self.publish(used);
        self.tree.check_kernel_limit(self.leader)?;
        let is_over = used.resident_bytes > limit;
        if std::mem::replace(&mut self.was_over, is_over) && is_over {
            return Err(self.tree.overrun(self.leader, used.resident_bytes));
        }
        Ok(limit.saturating_sub(used.resident_bytes))
    }

    fn publish(&mut self, used: Usage) {
        self.peak_bytes = self.peak_bytes.max(used.resident_bytes).max(used.largest_peak_bytes);
        let mut utilization = self.tree.tenant.control.utilization.lock();
        let (since, ticks_before) = self.ticks;
        if since.elapsed() >= RATE_WINDOW {
            let seconds = used.processor_ticks.saturating_sub(ticks_before) as f32 / TICKS_PER_SECOND;
            utilization.cores = seconds / since.elapsed().as_secs_f32();
            self.ticks = (Instant::now(), used.processor_ticks);
        }
        let (physical_mb, virtual_mb) = (used.resident_bytes >> 20, used.virtual_bytes >> 20);
        *utilization = Utilization { physical_mb, virtual_mb, cores: utilization.cores };
    }

    fn check_logs(&mut self) -> Result<(), StopReason> {
        let Tree { supervisor, tenant, .. } = self.tree;
        let is_due = self.logs_checked.elapsed() >= supervisor.limits.interval;
        let Some(limit) = supervisor.limits.log_bytes.filter(|_| is_due) else { return Ok(()) };
        self.logs_checked = Instant::now();
        let bytes = flood::size(tenant.log_dir, tenant.account, limit);
        if bytes <= limit {
            return Ok(());
        }
        let diagnostics = format!(
            "Container [pid={},containerID={}] is logging beyond its limit. Current usage: {} of {} of logs. \
             Killing container, and keeping the start and end of each log. Log less, or raise {}.",
            self.leader,
            tenant.id,
            size(bytes),
            size(limit),
            settings::LOG_LIMIT.key
        );
        Err(StopReason::new(exit_status::EXCEEDED_LOGS, diagnostics))
    }
}

/// In Hadoop's form, which Spark looks for in a container's diagnostics.
pub fn size(bytes: u64) -> String {
    let (unit, name) = if bytes < 1 << 30 { (1_u64 << 20, "MB") } else { (1 << 30, "GB") };
    match bytes % unit {
        0 => format!("{} {name}", bytes / unit),
        _ => format!("{:.1} {name}", bytes as f64 / unit as f64),
    }
}
