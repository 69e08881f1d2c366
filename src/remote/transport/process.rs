//! A child process that is talked to without ever blocking past a deadline or a Ctrl-C.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// How often a wait looks at the clock and at the cancellation flag.
const TICK: Duration = Duration::from_millis(50);
const KEPT_DIAGNOSTICS: usize = 4096;

/// Why a wait ended early.
#[derive(Debug)]
pub(crate) enum Fault {
    Cancelled,
    TimedOut,
    /// The process closed its pipes.
    Lost,
    /// The local source or destination of a stream failed.
    Local(io::Error),
}

/// How long to wait.
#[derive(Clone, Copy, Default)]
pub(crate) struct Patience<'a> {
    pub deadline: Option<Instant>,
    pub cancelled: Option<&'a AtomicBool>,
}

impl Patience<'_> {
    /// The same, but for no longer than `limit` from now.
    pub fn at_most(self, limit: Option<Duration>) -> Self {
        let end = limit.and_then(|limit| Instant::now().checked_add(limit));
        Self { deadline: self.deadline.into_iter().chain(end).min(), ..self }
    }

    pub fn check(self) -> Result<(), Fault> {
        if self.cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            Err(Fault::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Fault::TimedOut)
        } else {
            Ok(())
        }
    }

    pub fn sleep(self, length: Duration) -> Result<(), Fault> {
        let start = Instant::now();
        while let Some(left) = length.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(TICK));
        }
        self.check()
    }
}

/// Which process group a child is in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    /// Ours, so that it can prompt on the terminal.
    Shared,
    /// Its own, which ends with it.
    Own,
    /// Its own, where daemons may outlive it.
    Spared,
}

/// Dropping it ends the process.
pub(super) struct Process {
    child: Child,
    group: Group,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    stderr: Option<ChildStderr>,
    unread: Vec<u8>,
    diagnostics: Vec<u8>,
}

impl Process {
    pub fn spawn(command: &mut Command, group: Group) -> io::Result<Self> {
        if group != Group::Shared {
            command.process_group(0);
        }
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        rustix::io::ioctl_fionbio(&stdin, true)?;
        let stderr = child.stderr.take();
        Ok(Self {
            child,
            group,
            stdin: Some(stdin),
            stdout,
            stderr,
            unread: Vec::new(),
            diagnostics: Vec::new(),
        })
    }

    pub fn send(&mut self, mut bytes: &[u8], patience: Patience<'_>) -> Result<(), Fault> {
        while !bytes.is_empty() {
            patience.check()?;
            match self.stdin.as_mut().ok_or(Fault::Lost)?.write(bytes) {
                Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.wait(TICK, true)?;
                }
                Err(_) => return Err(Fault::Lost),
            }
        }
        Ok(())
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Copies the output before the next `mark` to `sink`, and returns the rest of the mark's line.
    pub fn read_to(
        &mut self,
        mark: &str,
        sink: &mut dyn Write,
        patience: Patience<'_>,
    ) -> Result<String, Fault> {
        loop {
            let found = memmem::find(&self.unread, mark.as_bytes());
            let before = found.unwrap_or(self.unread.len().saturating_sub(mark.len()));
            sink.write_all(self.unread.drain(..before).as_slice()).map_err(Fault::Local)?;
            if let Some(end) = found.and_then(|_| memchr::memchr(b'\n', &self.unread)) {
                let line = self.unread.drain(..=end);
                return Ok(String::from_utf8_lossy(
                    line.as_slice().get(mark.len()..end).unwrap_or_default(),
                )
                .into());
            }
            self.receive(patience)?;
        }
    }

    /// Waits a moment for more output, and says whether anything happened.
    pub fn receive(&mut self, patience: Patience<'_>) -> Result<bool, Fault> {
        patience.check()?;
        self.wait(TICK, false)
    }

    /// Output that has arrived and not been consumed.
    pub fn unread(&mut self) -> &mut Vec<u8> {
        &mut self.unread
    }

    /// Whether it is still there, with nothing to say.
    pub fn is_idle(&mut self) -> bool {
        self.wait(Duration::ZERO, false).is_ok() && self.unread.is_empty()
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// The end of its standard error.
    pub fn diagnostics(&mut self) -> String {
        // A dying process may close its output before it says why.
        let patience = Patience::default().at_most(Some(TICK * 4));
        while let (Some(stderr), Ok(())) = (&self.stderr, patience.check()) {
            if ready(&mut [PollFd::new(stderr, PollFlags::IN)], TICK) {
                self.read_diagnostics();
            }
        }
        String::from_utf8_lossy(&self.diagnostics).trim().replace("\r\n", "\n")
    }

    pub fn forget_diagnostics(&mut self) {
        self.diagnostics.clear();
    }

    fn wait(&mut self, longest: Duration, to_write: bool) -> Result<bool, Fault> {
        let mut pipes = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        pipes.extend(self.stderr.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        pipes.extend(
            self.stdin.iter().filter(|_| to_write).map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
        );
        if !ready(&mut pipes, longest) {
            return Ok(false);
        }
        let [output, errors] =
            [0, 1].map(|index| pipes.get(index).is_some_and(|pipe| !pipe.revents().is_empty()));
        if errors {
            self.read_diagnostics();
        }
        if output && !read_some(&mut self.stdout, &mut self.unread) {
            return Err(Fault::Lost);
        }
        Ok(true)
    }

    fn read_diagnostics(&mut self) {
        if !self.stderr.as_mut().is_some_and(|stderr| read_some(stderr, &mut self.diagnostics)) {
            self.stderr = None;
        }
        self.diagnostics.drain(..self.diagnostics.len().saturating_sub(KEPT_DIAGNOSTICS));
    }

    /// Signals a process that is still running.
    pub fn signal(&mut self, signal: Signal) {
        if !self.has_exited() {
            let pid = Pid::from_child(&self.child);
            let _ = if self.group == Group::Own {
                kill_process_group(pid, signal)
            } else {
                kill_process(pid, signal)
            };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.close_input();
        // The waits are bounded, since a process that has become root can't be signalled.
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            let start = Instant::now();
            while !self.has_exited() && start.elapsed() < TICK * 6 {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

fn ready(pipes: &mut [PollFd<'_>], longest: Duration) -> bool {
    poll(pipes, Timespec::try_from(longest).ok().as_ref()).is_ok_and(|count| count > 0)
}

/// Reads from a pipe that is ready, and says whether it is still open.
fn read_some(pipe: &mut dyn Read, into: &mut Vec<u8>) -> bool {
    let mut chunk = [0; 32 << 10];
    let count = pipe.read(&mut chunk).unwrap_or(0);
    into.extend_from_slice(chunk.get(..count).unwrap_or_default());
    count > 0
}
