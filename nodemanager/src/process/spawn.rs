//! Starts a container's first process, already in its cgroups and under its account.
//!
//! `std::process::Command` cannot do this cheaply. It copies the NodeManager's page tables to change
//! the account, and it has no way to clone into a cgroup, where a later move costs milliseconds.

use std::convert::Infallible;
use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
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
        let stack = &mut Box::new_uninit_slice(STACK_BYTES / size_of::<u128>());
        let pid = match entrance {
            Entrance::Folder(cgroup) => child.clone_into(cgroup, stack),
            Entrance::TaskLists(_) => child.clone_here(stack),
        };
        mask.thread_set_mask()?;
        Ok(Pid::from_raw(pid?))
    }
}

/// Its elements give it the alignment of a stack.
type Stack = [MaybeUninit<u128>];

/// The child borrows our memory until it execs, and this thread sleeps meanwhile.
const BORROWING: c_int = libc::CLONE_VM | libc::CLONE_VFORK;

extern "C" fn begin(child: *mut c_void) -> c_int {
    // SAFETY: it points to a `Child` whose owner is asleep.
    unsafe { &*child.cast::<Child>() }.run()
}

impl Child<'_> {
    fn clone_here(&self, stack: &mut Stack) -> nix::Result<c_int> {
        let (top, this) = (stack.as_mut_ptr_range().end.cast(), ptr::from_ref(self).cast_mut().cast());
        // SAFETY: the stack and `self` outlive the child's use of our memory, in which it writes only to
        // that stack and this thread's `errno`.
        Errno::result(unsafe { libc::clone(begin, top, BORROWING | libc::SIGCHLD, this) })
    }

    /// Libc has no wrapper that starts `clone3`'s child on a stack of its own.
    #[cfg(target_arch = "x86_64")]
    fn clone_into(&self, cgroup: &File, stack: &mut Stack) -> nix::Result<c_int> {
        let arguments =
            clone_arguments(BORROWING, cgroup, [stack.as_mut_ptr() as u64, size_of_val(stack) as u64]);
        let result: i64;
        // SAFETY: as in `clone_here`. The child keeps our registers, and never leaves this block.
        unsafe {
            std::arch::asm!(
                "syscall",
                "test rax, rax",
                "jnz 2f",
                "mov rdi, r12",
                "call r13",
                "ud2",
                "2:",
                inlateout("rax") libc::SYS_clone3 => result,
                in("rdi") &arguments,
                in("rsi") size_of_val(&arguments),
                in("r12") ptr::from_ref(self),
                in("r13") begin as extern "C" fn(*mut c_void) -> c_int,
                out("rcx") _,
                out("r11") _,
            );
        }
        if result < 0 { Err(Errno::from_raw(-result as c_int)) } else { Ok(result as c_int) }
    }

    /// A fork, which costs more the larger the NodeManager is.
    #[cfg(not(target_arch = "x86_64"))]
    fn clone_into(&self, cgroup: &File, _: &mut Stack) -> nix::Result<c_int> {
        let arguments = clone_arguments(libc::CLONE_VFORK, cgroup, [0, 0]);
        // SAFETY: the child has a copy of our memory, and never returns from `run`.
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

/// The kernel's `clone_args`.
fn clone_arguments(flags: c_int, cgroup: &File, [stack, stack_bytes]: [u64; 2]) -> [u64; 11] {
    let (flags, exit_signal) = (flags as u64 | CLONE_INTO_CGROUP, libc::SIGCHLD as u64);
    [flags, 0, 0, 0, exit_signal, stack, stack_bytes, 0, 0, 0, cgroup.as_raw_fd() as u64]
}
