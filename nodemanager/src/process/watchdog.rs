//! A small process that ends the containers and removes their cgroups if the NodeManager dies, even of
//! SIGKILL. It learns of that death by the end of its input.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::unistd::Pid;

use super::BASH;
use super::mark::Mark;

/// Its arguments are the node's cgroups. Each line of its input is a process group and its mark, or a
/// group alone to forget it.
const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM
while read -r group mark; do
    if [[ $mark ]]; then marks[group]=$mark; else unset "marks[group]"; fi
done
for group in "${!marks[@]}"; do kill -KILL -- "-$group"; done
while ((${#marks[@]})); do
    pattern=$(IFS='|'; echo "^Max file locks +(${marks[*]}) ")
    found=$(printf '%s\n' /proc/[0-9]*/limits | xargs grep -lE "$pattern" | cut -d/ -f3)
    [[ $found == "$last" ]] && break
    kill -KILL $found
    last=$found
done
for cgroup; do
    for _ in {1..500}; do
        [[ -d $cgroup ]] || break
        kill -KILL $(find "$cgroup" -name cgroup.procs -exec grep -hvx 0 {} +)
        find "$cgroup" -depth -type d -delete || sleep 0.01
    done
done"#;

pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(cgroups: &[PathBuf]) -> io::Result<Self> {
        const NAME: &str = "heddle-watchdog";
        let mut command = Command::new(BASH);
        command.arg0(NAME).args(["-c", SCRIPT, NAME]).args(cgroups);
        command.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    pub fn watch(&self, group: Pid, mark: Mark) {
        self.tell(format!("{group} {mark}\n"));
    }

    pub fn forget(&self, group: Pid) {
        self.tell(format!("{group}\n"));
    }

    fn tell(&self, line: String) {
        let mut input = self.0.stdin.as_ref().expect("its input is piped");
        // One short write, so that lines from different threads do not mix.
        if let Err(error) = input.write_all(line.as_bytes()) {
            tracing::warn!(%error, "the watchdog is gone, so containers would survive a crash of this NodeManager");
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_watchdog_kills_the_groups_that_it_still_knows() {
        let watchdog = Watchdog::start(&[]).unwrap();
        let [mut known, mut forgotten] = [1, 2].map(|number| {
            let child = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
            watchdog.watch(Pid::from_raw(child.id() as i32), Mark::new(std::process::id(), number));
            child
        });
        watchdog.forget(Pid::from_raw(forgotten.id() as i32));
        drop(watchdog);
        assert_eq!(known.wait().unwrap().signal(), Some(libc::SIGKILL));
        assert!(forgotten.wait().unwrap().success());
    }
}
