//! A child process that is talked to without ever blocking past a deadline or a Ctrl-C.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::deadline::{Deadline, Fault, TICK};

/// How many bytes of the end of standard error are kept.
const KEPT_DIAGNOSTICS: usize = 4096;

/// How often to look whether a process has exited.
const MOMENT: Duration = Duration::from_micros(200);

/// Which process group a child is in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    /// Ours, so that it can prompt on the terminal.
    Shared,
    /// Its own, which ends with it.
    Own,
    /// Its own, where daemons may outlive it.
    Detached,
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

    pub fn send(&mut self, mut bytes: &[u8], deadline: Deadline<'_>) -> Result<(), Fault> {
        while !bytes.is_empty() {
            deadline.check()?;
            match self.stdin.as_mut().ok_or(Fault::Lost)?.write(bytes) {
                Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(TICK, true)?,
                Err(_) => return Err(Fault::Lost),
            }
        }
        Ok(())
    }

    /// Closes its input. The `last_words` are left out if it has no room for them.
    pub fn close_input_after(&mut self, last_words: &[u8]) {
        if let Some(mut stdin) = self.stdin.take() {
            let _full_or_gone = stdin.write(last_words);
        }
    }

    /// Copies the output before the next `mark` to `sink`, and returns the rest of the mark's line.
    pub fn read_to(
        &mut self,
        mark: &str,
        sink: &mut dyn Write,
        deadline: Deadline<'_>,
    ) -> Result<String, Fault> {
        loop {
            let found = memmem::find(&self.unread, mark.as_bytes());
            // The last bytes are held back, since they may be the start of a mark.
            let before = found.unwrap_or(self.unread.len().saturating_sub(mark.len()));
            sink.write_all(self.unread.drain(..before).as_slice()).map_err(Fault::Storage)?;
            if found.is_some()
                && let Some(end) = memchr::memchr(b'\n', &self.unread)
            {
                let line = self.unread.drain(..=end);
                let rest = line.as_slice().get(mark.len()..end).unwrap_or_default();
                return Ok(String::from_utf8_lossy(rest).into_owned());
            }
            self.receive(deadline)?;
        }
    }

    /// Copies all the remaining output to `sink`, and returns the exit status.
    pub fn read_to_end(
        &mut self,
        sink: &mut dyn Write,
        deadline: Deadline<'_>,
    ) -> Result<i32, Fault> {
        loop {
            sink.write_all(self.unread.drain(..).as_slice()).map_err(Fault::Storage)?;
            match self.receive(deadline) {
                Ok(()) => {}
                Err(Fault::Lost) => break,
                Err(fault) => return Err(fault),
            }
        }
        loop {
            match self.child.try_wait().map_err(|_| Fault::Lost)? {
                Some(status) => return status.code().ok_or(Fault::Lost),
                None => deadline.sleep(MOMENT)?,
            }
        }
    }

    /// Waits a moment for more output.
    pub fn receive(&mut self, deadline: Deadline<'_>) -> Result<(), Fault> {
        deadline.check()?;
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
        let deadline = Deadline::after(TICK * 4);
        while let Some(stderr) = &self.stderr
            && deadline.check().is_ok()
        {
            if ready(&mut [PollFd::new(stderr, PollFlags::IN)], TICK) {
                self.read_diagnostics();
            }
        }
        String::from_utf8_lossy(&self.diagnostics).trim().replace("\r\n", "\n")
    }

    pub fn forget_diagnostics(&mut self) {
        self.diagnostics.clear();
    }

    /// Waits until there is output, or with `to_write` room for input, and reads what there is.
    fn wait(&mut self, longest: Duration, to_write: bool) -> Result<(), Fault> {
        let mut pipes = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        if let Some(stderr) = &self.stderr {
            pipes.push(PollFd::new(stderr, PollFlags::IN));
        }
        if to_write && let Some(stdin) = &self.stdin {
            pipes.push(PollFd::new(stdin, PollFlags::OUT));
        }
        if !ready(&mut pipes, longest) {
            return Ok(());
        }
        let is_ready =
            |index: usize| pipes.get(index).is_some_and(|pipe| !pipe.revents().is_empty());
        let has_output = is_ready(0);
        let has_errors = self.stderr.is_some() && is_ready(1);
        if has_errors {
            self.read_diagnostics();
        }
        if has_output && !read_some(&mut self.stdout, &mut self.unread) {
            return Err(Fault::Lost);
        }
        Ok(())
    }

    fn read_diagnostics(&mut self) {
        let Some(stderr) = &mut self.stderr else { return };
        if !read_some(stderr, &mut self.diagnostics) {
            self.stderr = None;
        }
        let excess = self.diagnostics.len().saturating_sub(KEPT_DIAGNOSTICS);
        self.diagnostics.drain(..excess);
    }

    /// Signals a process that is still running.
    pub fn signal(&mut self, signal: Signal) {
        if !self.has_exited() {
            let pid = Pid::from_child(&self.child);
            // It may have just ended, or have become root.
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
        self.stdin = None;
        // The waits are bounded, since a process that has become root can't be signalled.
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            let start = Instant::now();
            while !self.has_exited() && start.elapsed() < TICK * 6 {
                std::thread::sleep(MOMENT);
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
