//! Starts, finds and stops the daemons' processes.
//!
//! A daemon holds the lock on its pid file for as long as it lives, so a stale pid is never signalled.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use heddle_common::Backoff;
use heddle_common::config::CONF_DIR_VARIABLE;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::shape::Daemon;
use super::{Folder, zookeeper};
use crate::daemon::Role;

/// How long a daemon has to stop before it is killed.
const GRACE: Duration = Duration::from_secs(30);

pub fn start(folder: &Folder, daemon: &Daemon) -> Result<Child> {
    let mut command = command(folder, daemon)?;
    let mut start = || {
        let mut pid_file = File::create(folder.pid_file(daemon))?;
        pid_file.lock()?;
        let log = File::options().create(true).append(true).open(folder.log(daemon))?;

        command
            .env(CONF_DIR_VARIABLE, folder.conf())
            .env_remove("HADOOP_USER_NAME")
            .current_dir(folder.root());
        // The lock goes with the open file, which the daemon inherits as its standard input.
        command.stdin(pid_file.try_clone()?).stdout(log.try_clone()?).stderr(log);
        // SAFETY: `setsid` is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        let child = command.spawn()?;
        write!(pid_file, "{}", child.id())?;
        io::Result::Ok(child)
    };
    start().with_context(|| format!("cannot start {} in {folder}", daemon.id()))
}

pub fn command(folder: &Folder, daemon: &Daemon) -> Result<Command> {
    if daemon.role == Role::ZooKeeper {
        return zookeeper::command(folder);
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(daemon.role.name());
    command.args(daemon.own_settings(folder).into_iter().map(|(key, value)| format!("-D{key}={value}")));
    Ok(command)
}

/// The daemon's process, if it is running.
pub fn find(folder: &Folder, daemon: &Daemon) -> Result<Option<Pid>> {
    let path = folder.pid_file(daemon);
    let find = || {
        let mut file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        match file.try_lock_shared() {
            Ok(()) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                let mut text = String::new();
                file.read_to_string(&mut text)?;
                Ok(text.parse().ok().filter(|id| *id > 0).map(Pid::from_raw))
            }
        }
    };
    find().with_context(|| format!("cannot read {}", path.display()))
}

/// Stops the daemons in reverse order, one role at a time, so that none loses a peer that it still needs.
pub fn stop(folder: &Folder, daemons: &[Daemon]) -> Result<()> {
    for alike in daemons.chunk_by(|left, right| left.role == right.role).rev() {
        signal(folder, alike, Some(Signal::SIGTERM))?;
        let deadline = Instant::now() + GRACE;
        let mut backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(20));
        while signal(folder, alike, (Instant::now() > deadline).then_some(Signal::SIGKILL))? > 0 {
            std::thread::sleep(backoff.next_delay());
        }
    }
    Ok(())
}

/// Returns how many of the daemons were running.
fn signal(folder: &Folder, daemons: &[Daemon], signal: Option<Signal>) -> Result<usize> {
    let mut running = 0;
    for daemon in daemons {
        let Some(pid) = find(folder, daemon)? else { continue };
        match kill(pid, signal) {
            Err(nix::Error::ESRCH) => {}
            sent => running += sent.map(|()| 1).with_context(|| format!("cannot stop {}", daemon.id()))?,
        }
    }
    Ok(running)
}
