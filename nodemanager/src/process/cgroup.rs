//! Control groups, version 1 or 2: one for the node, below the NodeManager's own, and in it one for each
//! container.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_common::Backoff;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{AccessFlags, Pid, access};

use super::number_after;
use crate::error::{FileError, failed};

/// How long killed processes have to go. One stuck in a read may never.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(5);

/// What the two versions call things.
struct Dialect {
    is_unified: bool,
    memory_limit: &'static str,
    /// Zero in this file keeps the group out of swap.
    swap: &'static str,
    oom_counters: &'static str,
    /// The rows of `memory.stat` for anonymous, shared and mapped pages.
    rows: [&'static str; 3],
    weight: &'static str,
    weight_per_vcore: u64,
    most_weight: u64,
}

const V1: Dialect = Dialect {
    is_unified: false,
    memory_limit: "memory.limit_in_bytes",
    swap: "memory.swappiness",
    oom_counters: "memory.oom_control",
    rows: ["total_rss ", "total_shmem ", "total_mapped_file "],
    weight: "cpu.shares",
    weight_per_vcore: 1024,
    most_weight: 1 << 18,
};

const V2: Dialect = Dialect {
    is_unified: true,
    memory_limit: "memory.max",
    swap: "memory.swap.max",
    oom_counters: "memory.events",
    rows: ["anon ", "shmem ", "file_mapped "],
    weight: "cpu.weight",
    weight_per_vcore: 100,
    most_weight: 10_000,
};

/// Dropping it kills its processes and removes it.
pub struct Cgroup {
    dialect: &'static Dialect,
    /// One for each hierarchy, and at least one.
    dirs: Vec<PathBuf>,
    /// Which of those has each controller.
    memory: Option<usize>,
    cpu: Option<usize>,
}

/// The ways into a cgroup that do not wait for every processor to pass an RCU grace period.
pub enum Entrance {
    /// In version 1 a thread adds itself to each. With no cgroups there are none.
    TaskLists(Vec<File>),
    /// In version 2 a process is cloned into it.
    Folder(File),
}

impl Entrance {
    pub fn enter(&self) -> nix::Result<()> {
        let Self::TaskLists(lists) = self else { return Ok(()) };
        lists.iter().try_for_each(|list| nix::unistd::write(list, b"0").map(drop))
    }
}

impl Cgroup {
    /// Makes a group named `family` and then `suffix`, and removes any others of that family.
    pub fn for_node(mount: &Path, family: &str, suffix: u32) -> Result<Self, FileError> {
        const MEMBERSHIPS: &str = "/proc/self/cgroup";
        let memberships = fs::read_to_string(MEMBERSHIPS).map_err(failed("read", MEMBERSHIPS))?;
        let create = |controller| {
            let own = own_folder(mount, &memberships, controller)
                .ok_or_else(|| failed("find cgroups in", mount)(io::ErrorKind::NotFound.into()))?;
            for entry in fs::read_dir(&own).map_err(failed("list", &own))?.flatten() {
                if entry.file_name().to_string_lossy().starts_with(family) {
                    remove(&entry.path());
                }
            }
            let dir = own.join(format!("{family}{suffix}"));
            fs::create_dir(&dir).map_err(failed("create", &dir)).map(|()| dir)
        };
        if mount.join("cgroup.controllers").exists() {
            let mut group = Self { dialect: &V2, dirs: vec![create("")?], memory: None, cpu: None };
            group.take_controllers().map_err(failed("start processes in", &group.dirs[0]))?;
            return Ok(group);
        }
        let mut dirs = vec![create("memory")?];
        dirs.extend(create("cpu"));
        Ok(Self { dialect: &V1, memory: Some(0), cpu: (dirs.len() > 1).then_some(1), dirs })
    }

    /// In version 2 only a group with no processes of its own can hand controllers down. So a NodeManager
    /// that is alone in its group, as under systemd's `Delegate=yes`, first moves into a leaf.
    fn take_controllers(&mut self) -> io::Result<()> {
        let (dir, own) = (&self.dirs[0], self.dirs[0].parent().expect("it was joined to one"));
        access(&own.join("cgroup.procs"), AccessFlags::W_OK)?;
        // SAFETY: with no arguments it starts nothing. Where a sandbox allows it at all, it calls them invalid.
        let may_clone = Errno::result(unsafe { libc::syscall(libc::SYS_clone3, 0, 0) }) == Err(Errno::EINVAL);
        // This file came with Linux 5.14.
        if !may_clone || !dir.join("cgroup.kill").exists() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let hand_down = |dir: &Path, name| fs::write(dir.join("cgroup.subtree_control"), format!("+{name}"));
        if processes_in(own) == [Pid::this()] {
            let leaf = own.join("heddle-daemon");
            fs::create_dir_all(&leaf)?;
            fs::write(leaf.join("cgroup.procs"), "0")?;
            // Either may be absent, which the next step finds.
            let _ = ["memory", "cpu"].map(|name| hand_down(own, name));
        }
        [self.memory, self.cpu] = ["memory", "cpu"].map(|name| hand_down(dir, name).ok().map(|()| 0));
        Ok(())
    }

    pub fn create_child(&self, name: &str) -> Result<Self, FileError> {
        let child = Self { dirs: self.dirs.iter().map(|dir| dir.join(name)).collect(), ..*self };
        // Systemd may have removed the node's group while it was empty.
        child.dirs.iter().try_for_each(|dir| fs::create_dir_all(dir).map_err(failed("create", dir)))?;
        Ok(child)
    }

    pub fn dirs(&self) -> &[PathBuf] {
        &self.dirs
    }

    /// For the NodeManager's log.
    pub fn summary(&self) -> String {
        let version = if self.dialect.is_unified { 2 } else { 1 };
        format!("cgroups v{version} (memory: {}, cpu: {})", self.memory.is_some(), self.cpu.is_some())
    }

    pub fn share_processors(&self, vcores: u64) -> Result<(), FileError> {
        let Dialect { weight, weight_per_vcore, most_weight, .. } = *self.dialect;
        self.set(self.cpu, weight, vcores.max(1).saturating_mul(weight_per_vcore).min(most_weight))
    }

    /// The kernel counts page cache too. At the limit it drops that, and then kills.
    pub fn limit_memory(&self, bytes: u64) -> Result<(), FileError> {
        self.set(self.memory, self.dialect.memory_limit, bytes)
    }

    pub fn forbid_swap(&self) {
        // A kernel that does not account for swap has no such file.
        let _ = self.set(self.memory, self.dialect.swap, 0);
    }

    pub fn entrance(&self) -> Result<Entrance, FileError> {
        if self.dialect.is_unified {
            return File::open(&self.dirs[0]).map(Entrance::Folder).map_err(failed("open", &self.dirs[0]));
        }
        let open = |dir: &PathBuf| File::create(dir.join("tasks")).map_err(failed("open the tasks of", dir));
        self.dirs.iter().map(open).collect::<Result<_, _>>().map(Entrance::TaskLists)
    }

    pub fn processes(&self) -> Vec<Pid> {
        processes_in(&self.dirs[0])
    }

    /// Anonymous memory, and shared memory that is mapped. `None` without the memory controller.
    pub fn resident_bytes(&self) -> Option<u64> {
        let stat = self.read_memory("memory.stat")?;
        let [anonymous, shared, mapped] = self.dialect.rows.map(|row| number_after(&stat, row).unwrap_or(0));
        Some(anonymous + shared.min(mapped))
    }

    /// Whether the kernel has killed one of its processes for lack of memory.
    pub fn has_run_out(&self) -> bool {
        self.read_memory(self.dialect.oom_counters).and_then(|text| number_after(&text, "oom_kill "))
            > Some(0)
    }

    fn read_memory(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.dirs[self.memory?].join(name)).ok()
    }

    fn set(&self, controller: Option<usize>, name: &str, value: u64) -> Result<(), FileError> {
        let Some(path) = controller.map(|index| self.dirs[index].join(name)) else { return Ok(()) };
        fs::write(&path, value.to_string()).map_err(failed("write", &path))
    }

    pub fn remove(&self) {
        self.dirs.iter().for_each(|dir| remove(dir));
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

/// This process's group in a controller's hierarchy, or in the unified one for an empty name.
fn own_folder(mount: &Path, memberships: &str, controller: &str) -> Option<PathBuf> {
    memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let is_wanted = controllers.split(',').any(|name| name == controller);
        let dir = mount.join(controller).join(path.trim_start_matches('/'));
        (is_wanted && !path.contains("/..")).then_some(dir)
    })
}

fn processes_in(dir: &Path) -> Vec<Pid> {
    let list = fs::read_to_string(dir.join("cgroup.procs")).unwrap_or_default();
    // A process of another namespace is listed as 0, which `kill` would take for our own group.
    list.lines().filter_map(|line| line.parse().ok()).filter(|&id| id > 0).map(Pid::from_raw).collect()
}

/// Kills what is in a group and those below it, and removes them. An empty one costs one system call.
fn remove(dir: &Path) {
    let attempt = || match fs::remove_dir(dir) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            for process in processes_in(dir) {
                // It fails only if the process has just gone.
                let _ = kill(process, Signal::SIGKILL);
            }
            let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
            entries.filter(|path| path.is_dir()).for_each(|child| remove(&child));
            Err(error)
        }
        _ => Ok(()),
    };
    let backoff = Backoff::new(Duration::from_micros(200), Duration::from_millis(20));
    if let Err(error) =
        backoff.retry(REMOVAL_PATIENCE, |error| error.kind() == io::ErrorKind::ResourceBusy, attempt)
    {
        tracing::warn!(dir = %dir.display(), %error, "cannot remove a cgroup");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_group_is_found_in_either_version() {
        let memberships =
            "4:memory:/a:b/c\n3:cpuset:/x\n2:cpu,cpuacct:/\n1:pids:/../out\n0::/heddle.service\n";
        let folder = |controller| own_folder(Path::new("/cg"), memberships, controller);
        assert_eq!(folder("memory"), Some("/cg/memory/a:b/c".into()));
        assert_eq!(folder("cpu"), Some("/cg/cpu".into()));
        assert_eq!(folder(""), Some("/cg/heddle.service".into()));
        assert_eq!((folder("pids"), folder("blkio")), (None, None));
    }

    #[test]
    fn weights_follow_vcores_within_the_kernels_range() {
        for (dialect, weights) in [(&V1, ["1024", "3072", "262144"]), (&V2, ["100", "300", "10000"])] {
            let dir = tempfile::tempdir().unwrap();
            let group = Cgroup { dialect, dirs: vec![dir.path().to_owned()], memory: None, cpu: Some(0) };
            let weight = |vcores| {
                group.share_processors(vcores).unwrap();
                fs::read_to_string(dir.path().join(dialect.weight)).unwrap()
            };
            assert_eq!([0, 3, 999].map(weight), weights);
        }
    }

    #[test]
    fn page_cache_is_not_resident_memory() {
        for (dialect, stat) in [
            (
                &V1,
                "rss 1\ntotal_cache 9000\ntotal_rss 100\ntotal_rss_huge 7\ntotal_shmem 50\ntotal_mapped_file 20\n",
            ),
            (&V2, "anon 100\nfile 9000\nshmem 20\nfile_mapped 8000\nanon_thp 7\n"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join("memory.stat"), stat).unwrap();
            fs::write(dir.path().join(dialect.oom_counters), "oom_kill_disable 1\noom 1\noom_kill 0\n")
                .unwrap();
            let group = Cgroup { dialect, dirs: vec![dir.path().to_owned()], memory: Some(0), cpu: None };
            assert_eq!((group.resident_bytes(), group.has_run_out()), (Some(120), false));
        }
    }
}
