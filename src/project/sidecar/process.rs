//! Starts the Python process, and trades lines with it.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::prints::Prints;
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;

const START: &str = include_str!("python/start.py");

/// The modules of the Python package. Each is imported when a request first names it.
const MODULES: &[(&str, &str)] = &[
    ("action_host", include_str!("python/action_host.py")),
    ("actions", include_str!("python/actions.py")),
    ("callbacks", include_str!("python/callbacks.py")),
    ("controller", include_str!("python/controller.py")),
    ("inventory", include_str!("python/inventory.py")),
    ("playbooks", include_str!("python/playbooks.py")),
    ("printing", include_str!("python/printing.py")),
    ("tables", include_str!("python/tables.py")),
    ("templates", include_str!("python/templates.py")),
    ("values", include_str!("python/values.py")),
    ("variables", include_str!("python/variables.py")),
    ("wire", include_str!("python/wire.py")),
];

/// For importing Ansible, which the limit on plugins doesn't count.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// For plugins' exit handlers.
const TIME_TO_END: Duration = Duration::from_secs(5);
/// A longer limit would overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(1 << 20);
const LONGEST_GREETING: usize = 1 << 20;

pub(super) struct Process {
    child: Child,
    socket: UnixStream,
    pub prints: Prints,
    /// Conversations with lower numbers were with a process that has ended.
    pub first_conversation: usize,
    pub folders_told: usize,
}

/// Why no reply came. The process is of no more use.
pub(super) enum Breakdown {
    Silent,
    TooLong,
    Ended,
}

impl Process {
    pub fn start(loader: &Loader, first_conversation: usize) -> Result<Self> {
        // It can load whatever `ansible-playbook` could.
        loader.permit_run(Path::new("ansible-playbook"))?;
        let Some(install) = loader.ansible_install()? else {
            return Err(Error::unsupported("Ansible is not installed")
                .with_hint("Python plugins run in the ansible-core that is on the PATH"));
        };
        let failure = |cause| Error::io(&install.python, cause);
        let (ours, theirs) = UnixStream::pair().map_err(failure)?;
        let mut command = loader.command(&install.python)?;
        let (prints, printer) = Prints::open().map_err(failure)?;
        command.args(["-B", "-c", START]).stdin(OwnedFd::from(theirs));
        command.stdout(printer.try_clone().map_err(failure)?).stderr(printer);
        if let Some(file) = loader.config().file() {
            command.env("ANSIBLE_CONFIG", loader.on_disk(file));
        }
        let child = command.spawn().map_err(failure)?;
        // It holds Python's end of the socket, which would hide that Python has ended.
        drop(command);
        let mut process = Self { child, socket: ours, prints, first_conversation, folders_told: 0 };
        let modules = serde_json::json!(MODULES).to_string();
        let complaint = match process.exchange(modules, TIME_TO_START, LONGEST_GREETING) {
            Ok(greeting) => greeting,
            Err(_) => "it gave no answer".to_owned(),
        };
        if let Some(warning) = process.prints.take_warning("Ansible") {
            loader.warn(warning);
        }
        if complaint.trim().is_empty() {
            return Ok(process);
        }
        process.kill();
        let message = format!("Ansible does not start in {}: {}", install.python, complaint.trim());
        Err(Error::new(ErrorKind::Io, message))
    }

    /// Sends a line, and waits for the next that Python sends.
    pub fn exchange(
        &mut self,
        mut line: String,
        patience: Duration,
        most_bytes: usize,
    ) -> Result<String, Breakdown> {
        line.push('\n');
        self.socket.write_all(line.as_bytes())?;
        let deadline = Instant::now() + patience.min(LONGEST_WAIT);
        let mut reply = Vec::new();
        let mut piece = [0; 16 << 10];
        // Python says nothing more until it is answered, so a line ends where a read does.
        while !reply.ends_with(b"\n") {
            self.await_reply(deadline)?;
            let length = self.socket.read(&mut piece)?;
            if length == 0 {
                return Err(Breakdown::Ended);
            }
            reply.extend_from_slice(&piece[..length]);
            if reply.len() > most_bytes {
                return Err(Breakdown::TooLong);
            }
        }
        String::from_utf8(reply).map_err(|_| Breakdown::Ended)
    }

    /// Waits until the socket has something to read, and takes in what is printed meanwhile.
    fn await_reply(&mut self, deadline: Instant) -> Result<(), Breakdown> {
        let mut can_print = true;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let mut both = [
                PollFd::new(&self.socket, PollFlags::IN),
                PollFd::new(&self.prints.pipe, PollFlags::IN),
            ];
            let watched = if can_print { &mut both[..] } else { &mut both[..1] };
            match poll(watched, Timespec::try_from(left).ok().as_ref()) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(_) => return Err(Breakdown::Ended),
            }
            let [has_replied, has_printed] = both.map(|polled| !polled.revents().is_empty());
            if has_printed {
                can_print = self.prints.drain();
            }
            if has_replied {
                return Ok(());
            }
        }
        Err(Breakdown::Silent)
    }

    pub fn kill(mut self) -> Option<ExitStatus> {
        self.child.kill().ok()?;
        self.child.wait().ok()
    }
}

impl Drop for Process {
    /// Python ends by itself when the socket does, after it has removed its temporary files.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.socket.shutdown(std::net::Shutdown::Write);
            let _ = self.await_reply(Instant::now() + TIME_TO_END);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl From<io::Error> for Breakdown {
    fn from(_: io::Error) -> Self {
        Self::Ended
    }
}
