//! What processes use, as `/proc` tells it.

use std::fs;

use nix::unistd::Pid;

use super::number_after;

/// The unit of the times in `/proc`, which is the same on x86-64 and arm64.
pub const TICKS_PER_SECOND: f32 = 100.0;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// Anonymous and shared memory. Mapped files are page cache, which the kernel can drop.
    pub resident_bytes: u64,
    pub virtual_bytes: u64,
    /// The most that any one process has held, mapped files included.
    pub largest_peak_bytes: u64,
    pub processor_ticks: u64,
}

impl Usage {
    /// A page that a fork left in several processes counts for each.
    pub fn of(processes: &[Pid]) -> Self {
        let mut total = Self::default();
        for &process in processes {
            let status = read(process, "status");
            total.resident_bytes += bytes(&status, &["RssAnon:", "RssShmem:"]).unwrap_or(0);
            total.virtual_bytes += bytes(&status, &["VmSize:"]).unwrap_or(0);
            total.largest_peak_bytes = total.largest_peak_bytes.max(bytes(&status, &["VmHWM:"]).unwrap_or(0));
            total.processor_ticks += ticks(&read(process, "stat"));
        }
        total
    }
}

/// Resident memory with each page counted once. The kernel walks the page tables for it, which is slow.
pub fn proportional_bytes(processes: &[Pid]) -> u64 {
    let of = |&process: &Pid| {
        bytes(&read(process, "smaps_rollup"), &["Pss_Anon:", "Pss_Shmem:"])
            .unwrap_or_else(|| Usage::of(&[process]).resident_bytes)
    };
    processes.iter().map(of).sum()
}

pub fn belongs_to(process: Pid, uid: u32) -> bool {
    number_after(&read(process, "status"), "Uid:") == Some(uid.into())
}

/// Empty if the process has gone. A process chooses its name, which need not be UTF-8.
fn read(process: Pid, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/{file}")).unwrap_or_default()).into_owned()
}

fn bytes(text: &str, rows: &[&str]) -> Option<u64> {
    rows.iter().map(|row| Some(number_after(text, row)? << 10)).sum()
}

/// The user and system times of a process and of the children that it has waited for.
fn ticks(stat: &str) -> u64 {
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    after_name.split_whitespace().skip(11).take(4).filter_map(|field| field.parse::<u64>().ok()).sum()
}
