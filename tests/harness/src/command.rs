use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt as _;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::wait_for;

pub trait CommandExt {
    /// Runs a command that must succeed, and returns its standard output.
    fn stdout_bytes(&mut self) -> Vec<u8>;

    fn stdout_text(&mut self) -> String {
        String::from_utf8(self.stdout_bytes()).expect("the output is UTF-8")
    }

    /// Starts a command in a process group of its own, as a shell does.
    fn start(&mut self) -> Running;

    /// Runs a command that must fail, and returns its standard error.
    fn refusal(&mut self) -> String {
        let (code, stderr) = self.start().finish();
        assert!(code.is_some_and(|code| code != 0), "it ended with {code:?}:\n{stderr}");
        stderr
    }
}

impl CommandExt for Command {
    fn stdout_bytes(&mut self) -> Vec<u8> {
        let output = self.output().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"));
        assert!(
            output.status.success(),
            "{self:?}: {}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn start(&mut self) -> Running {
        let stderr = tempfile::tempfile().expect("a scratch file");
        self.stdout(Stdio::null()).stderr(stderr.try_clone().expect("a second handle")).process_group(0);
        Running { child: self.spawn().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}")), stderr }
    }
}

/// A command's process group, which is killed if it is dropped unfinished.
pub struct Running {
    child: Child,
    stderr: File,
}

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Signals the whole group, as a terminal does.
    pub fn signal(&self, signal: Signal) {
        killpg(self.pid(), signal).expect("the group exists");
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_some()
    }

    /// Waits for the end, and returns the exit code and the standard error.
    pub fn finish(&mut self) -> (Option<i32>, String) {
        let status = wait_for("a command to end", || self.child.try_wait().expect("it is our child"));
        let mut stderr = String::new();
        self.stderr
            .rewind()
            .and_then(|()| self.stderr.read_to_string(&mut stderr))
            .expect("its standard error");
        (status.code(), stderr)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
