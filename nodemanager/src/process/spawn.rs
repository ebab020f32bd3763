//! Starts a container's first process, already in its cgroups and under its account.
//!
//! `std::process::Command` cannot do this cheaply. It copies the NodeManager's page tables to change
//! the account, and it has no way to clone into a cgroup, where a later move costs milliseconds.

use std::convert::Infallible;
use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr;

use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::Pid;

use super::cgroup::Entrance;
use super::mark::Mark;
use crate::account::Account;

const STACK_BYTES: usize = 64 << 10;
const CLONE_INTO_CGROUP: u64 = 1 << 33;
/// What a shell exits with when it cannot run a command.
const CANNOT_RUN: c_int = 126;

pub struct Program {
    /// The first is the executable's path.
    pub arguments: Vec<OsString>,
    /// Each is `NAME=VALUE`.
    pub variables: Vec<OsString>,
    pub dir: PathBuf,
    /// Standard input, output and error.
    pub streams: [File; 3],
}

/// All that the child needs, in forms that it can use without allocating.
struct Child<'a> {
    arguments: Vec<*const c_char>,
    variables: Vec<*const c_char>,
    dir: CString,
    streams: &'a [File; 3],
    account: &'a Account,
    mark: Mark,
    entrance: &'a Entrance,
}

impl Program {
    /// Returns once the process leads a new group and has begun the program. If it could not, it says
    /// why on its standard error and exits with 126.
    pub fn spawn(self, account: &Account, mark: Mark, entrance: &Entrance) -> io::Result<Pid> {
        let c_string = |text: OsString| CString::new(text.into_vec());
        let arguments = self.arguments.into_iter().map(c_string).collect::<Result<Vec<_>, _>>()?;
        let variables = self.variables.into_iter().map(c_string).collect::<Result<Vec<_>, _>>()?;
        let pointers = |all: &[CString]| all.iter().map(|one| one.as_ptr()).chain([ptr::null()]).collect();
        let child = Child {
            arguments: pointers(&arguments),
            variables: pointers(&variables),
            dir: c_string(self.dir.into())?,
            streams: &self.streams,
            account,
            mark,
            entrance,
        };
        // Our signal handlers must not run in the child.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let pid = match entrance {
            Entrance::Folder(cgroup) => child.clone_into(cgroup),
            Entrance::TaskLists(_) => child.clone_sharing_memory(),
        };
        mask.thread_set_mask()?;
        Ok(Pid::from_raw(pid?))
    }
}

impl Child<'_> {
    fn clone_sharing_memory(&self) -> nix::Result<c_int> {
        extern "C" fn begin(child: *mut c_void) -> c_int {
            // SAFETY: it is the pointer given below, and its owner is suspended.
            unsafe { &*child.cast::<Child>() }.run()
        }
        let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the child has left our memory, so the stack and `self` outlive
        // their use. The child writes only to that stack and this thread's `errno`.
        Errno::result(unsafe { libc::clone(begin, top, flags, ptr::from_ref(self).cast_mut().cast()) })
    }

    fn clone_into(&self, cgroup: &File) -> nix::Result<c_int> {
        // The kernel's `clone_args`: flags first, the exit signal fifth and the cgroup last.
        let mut arguments = [0_u64; 11];
        arguments[0] = libc::CLONE_VFORK as u64 | CLONE_INTO_CGROUP;
        arguments[4] = libc::SIGCHLD as u64;
        arguments[10] = cgroup.as_raw_fd() as u64;
        // SAFETY: with no stack given this is a fork, and the child never returns from `run`.
        match Errno::result(unsafe { libc::syscall(libc::SYS_clone3, &arguments, size_of_val(&arguments)) })?
        {
            0 => self.run(),
            pid => Ok(pid as c_int),
        }
    }

    /// Other threads may hold any lock, so nothing from here on may allocate or lock.
    fn run(&self) -> ! {
        let Err((step, errno)) = self.execute();
        let mut message = io::Cursor::new([0; 200]);
        let _ = writeln!(message, "heddle: cannot {step}: {errno}");
        let _ = (&self.streams[2]).write(&message.get_ref()[..message.position() as usize]);
        // SAFETY: it ends the process without running anything of ours.
        unsafe { libc::_exit(CANNOT_RUN) }
    }

    fn execute(&self) -> Result<Infallible, (&'static str, Errno)> {
        let at = |step| move |errno| (step, errno);
        self.entrance.enter().map_err(at("join the container's cgroup"))?;
        self.mark.put_on_this_process();
        nix::unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0)).map_err(at("lead a process group"))?;
        self.account.become_for_good().map_err(at("become the submitter"))?;
        nix::unistd::chdir(self.dir.as_c_str()).map_err(at("enter the work folder"))?;
        for (stream, number) in self.streams.iter().zip(0..) {
            // SAFETY: it changes only the child's own table of descriptors.
            Errno::result(unsafe { libc::dup2(stream.as_raw_fd(), number) }).map_err(at("open the logs"))?;
        }
        for signal in 1..=libc::SIGRTMAX() {
            // SAFETY: it installs no handler. It fails for the signals that cannot be caught.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        SigSet::empty().thread_set_mask().map_err(at("unblock signals"))?;
        // SAFETY: both lists end with a null pointer, and their strings live until `spawn` returns.
        unsafe { libc::execve(self.arguments[0], self.arguments.as_ptr(), self.variables.as_ptr()) };
        Err(("run bash", Errno::last()))
    }
}
