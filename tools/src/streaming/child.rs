//! A running script. One thread feeds it and drains it by turns, so neither side can wait on the other, and
//! nothing is held but one batch each way.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};

use heddle_job::{Reporter, TaskResult};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};

use super::messages::Messages;
use super::protocol::{Parser, Protocol};
use super::script::{Script, Workplace};

/// The most that Linux lets any user ask for.
const PIPE_BYTES: i32 = 1 << 20;
/// Small enough to stay in the core's own cache.
const BATCH_BYTES: usize = 256 << 10;
/// Reading from a pipe that is not full wakes nobody, so a slow script's progress has to be looked at.
const PROGRESS_INTERVAL_MS: u8 = 200;
/// How much of its work a script has done once it has read everything, but has not ended.
const READING_SHARE: f32 = 0.9;
const COUNTER_GROUP: &str = "Streaming";

/// Takes each pair of a script's output.
pub trait Receiver: FnMut(&[u8], &[u8]) -> TaskResult {}

impl<F: FnMut(&[u8], &[u8]) -> TaskResult> Receiver for F {}

pub struct Child {
    title: String,
    suspicion: Option<String>,
    exit_code_matters: bool,
    reporter: Reporter,
    process: process::Child,
    /// Readable once the process has ended.
    exit_watch: OwnedFd,
    status: Option<ExitStatus>,

    protocol: Protocol,
    batch: Vec<u8>,
    stdin: Option<PipeWriter>,
    /// The script's own end, kept to see how much of what was sent it has not read.
    unread: PipeReader,
    /// Bytes of input: put into batches, written to the pipe, and read from it.
    offered: u64,
    sent: u64,
    consumed: u64,

    stdout: Option<File>,
    parser: Parser,
    stderr: Option<File>,
    messages: Messages,
    buffer: Vec<u8>,
}

impl Child {
    pub fn start(script: &Script, place: &Workplace, reporter: Reporter) -> TaskResult<Self> {
        Self::spawn(script, place, reporter)
            .map_err(|cause| format!("cannot start {}: {cause}", script.title).into())
    }

    fn spawn(script: &Script, place: &Workplace, reporter: Reporter) -> TaskResult<Self> {
        let (mut command, suspicion) = script.command(place)?;
        let ((unread, stdin), (stdout, its_stdout), (stderr, its_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        for end in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        for end in [stdin.as_fd(), stdout.as_fd()] {
            // Refused to a user who has many large pipes. Small ones do the same job more slowly.
            let _ = fcntl(end, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES));
        }
        let process = command.stdin(unread.try_clone()?).stdout(its_stdout).stderr(its_stderr).spawn()?;
        // SAFETY: the call takes no pointer, and returns a new descriptor that nothing else owns.
        let exit_watch = unsafe {
            OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, process.id(), 0))? as i32)
        };
        reporter.set_backlog(1.0);
        Ok(Self {
            title: script.title.clone(),
            suspicion,
            exit_code_matters: place.exit_code_matters,
            reporter,
            process,
            exit_watch,
            status: None,
            protocol: script.input.clone(),
            batch: Vec::new(),
            stdin: Some(stdin),
            unread,
            offered: 0,
            sent: 0,
            consumed: 0,
            stdout: Some(OwnedFd::from(stdout).into()),
            parser: Parser::new(script.output.clone(), place.longest_record),
            stderr: Some(OwnedFd::from(stderr).into()),
            messages: Messages::new(place.reporter_prefix.clone(), place.reporter.clone()),
            buffer: vec![0; BATCH_BYTES],
        })
    }

    /// Gives the script one pair, and perhaps hands on some of its output.
    #[inline]
    pub fn send(&mut self, key: Option<&[u8]>, value: &[u8], receiver: &mut impl Receiver) -> TaskResult {
        self.protocol.write(key, value, &mut self.batch);
        if self.batch.len() >= BATCH_BYTES { self.send_batch(receiver) } else { Ok(()) }
    }

    /// Ends the script's input, and hands on the rest of its output.
    pub fn finish(mut self, receiver: &mut impl Receiver) -> TaskResult {
        self.send_batch(receiver)?;
        self.stdin = None;
        // What it left running may still be writing output, but may hold its standard error for ever.
        while self.status.is_none() || self.stdout.is_some() {
            self.await_event(receiver)?;
        }
        self.parser.finish(receiver).map_err(|cause| format!("{}: {cause}", self.title))?;
        self.read_last_messages()?;
        self.note_progress()?;
        if self.consumed < self.offered {
            self.reporter.count(COUNTER_GROUP, "Bytes left unread", (self.offered - self.consumed) as i64);
        }
        self.reporter.set_backlog(0.0);
        Ok(())
    }

    /// A script that has ended well, as `head` does, has no use for the rest.
    #[inline(never)]
    fn send_batch(&mut self, receiver: &mut impl Receiver) -> TaskResult {
        let start = self.offered;
        self.offered += self.batch.len() as u64;
        while self.sent < self.offered
            && self.status.is_none()
            && let Some(stdin) = &mut self.stdin
        {
            self.sent +=
                unless_waiting(stdin.write(&self.batch[(self.sent - start) as usize..]))?.unwrap_or(0) as u64;
            // This also empties the output while the input has room, so the script need not stop for either.
            self.await_event(receiver)?;
        }
        self.batch.clear();
        Ok(())
    }

    /// Waits until the script can take more input, writes something or ends.
    fn await_event(&mut self, receiver: &mut impl Receiver) -> TaskResult {
        let [_, has_output, has_messages, has_ended] = ready([
            (self.stdin.as_ref().map(AsFd::as_fd), PollFlags::POLLOUT),
            (self.stdout.as_ref().map(AsFd::as_fd), PollFlags::POLLIN),
            (self.stderr.as_ref().map(AsFd::as_fd), PollFlags::POLLIN),
            (self.status.is_none().then(|| self.exit_watch.as_fd()), PollFlags::POLLIN),
        ])?;
        if has_output {
            let len = read_some(&mut self.stdout, &mut self.buffer)?;
            self.parser
                .feed(&self.buffer[..len], receiver)
                .map_err(|cause| format!("{}: {cause}", self.title))?;
        }
        if has_messages {
            self.read_messages()?;
        }
        if has_output || has_messages {
            self.reporter.keep_alive();
        }
        self.note_progress()?;
        if has_ended {
            let status = self.process.wait()?;
            self.status = Some(status);
            self.judge(status)?;
        }
        Ok(())
    }

    fn read_messages(&mut self) -> io::Result<()> {
        let len = read_some(&mut self.stderr, &mut self.buffer)?;
        self.messages.feed(&self.buffer[..len]);
        Ok(())
    }

    /// One read takes all that the pipe can hold.
    fn read_last_messages(&mut self) -> io::Result<()> {
        self.read_messages().map(|()| self.messages.finish())
    }

    fn note_progress(&mut self) -> io::Result<()> {
        let mut unread: libc::c_int = 0;
        // SAFETY: FIONREAD writes one int through the pointer.
        Errno::result(unsafe { libc::ioctl(self.unread.as_raw_fd(), libc::FIONREAD, &mut unread) })?;
        let consumed = self.sent.saturating_sub(unread as u64);
        if consumed > std::mem::replace(&mut self.consumed, consumed) {
            self.reporter.keep_alive();
        }
        self.reporter.set_backlog(1.0 - READING_SHARE * consumed as f32 / self.offered.max(1) as f32);
        Ok(())
    }

    fn judge(&mut self, status: ExitStatus) -> TaskResult {
        if status.success() || !self.exit_code_matters {
            return Ok(());
        }
        self.read_last_messages()?;
        // The words "subprocess failed with code" are Hadoop's, and people search for them.
        let mut message = match (status.code(), status.signal().unwrap_or_default()) {
            (Some(code), _) => format!("subprocess failed with code {code}: {}", self.title),
            (None, signal) => {
                format!("subprocess failed with code {}: {} got signal {signal}", 128 + signal, self.title)
            }
        };
        message.extend(self.suspicion.iter().map(|suspicion| format!("\n  Note that {suspicion}.")));
        let tail = self.messages.tail();
        if !tail.is_empty() {
            message += &format!("\n  Its standard error ends:{tail}");
        }
        Err(message.into())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Whatever else it started ends with the container.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Waits for any of these events, and tells which have come.
fn ready<const N: usize>(events: [(Option<BorrowedFd>, PollFlags); N]) -> io::Result<[bool; N]> {
    let mut watched: Vec<_> =
        events.iter().filter_map(|&(fd, event)| Some(PollFd::new(fd?, event))).collect();
    unless_waiting(poll(&mut watched, PROGRESS_INTERVAL_MS).map_err(io::Error::from))?;
    let mut answers = watched.iter().map(|fd| fd.any().unwrap_or(true));
    Ok(events.map(|(fd, _)| fd.is_some() && answers.next() == Some(true)))
}

/// Reads what is there, and closes the pipe at its end.
fn read_some(pipe: &mut Option<File>, buffer: &mut [u8]) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    let len = unless_waiting(open.read(buffer))?;
    if len == Some(0) {
        *pipe = None;
    }
    Ok(len.unwrap_or(0))
}

fn unless_waiting<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
