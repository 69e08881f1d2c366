//! Starts the Python process, and trades lines with it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ExitStatus};
use std::time::Duration;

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
    ("templates", include_str!("python/templates.py")),
    ("values", include_str!("python/values.py")),
    ("variables", include_str!("python/variables.py")),
    ("wire", include_str!("python/wire.py")),
];

/// For importing Ansible, which the limit on plugins doesn't count.
const TIME_TO_START: Duration = Duration::from_secs(120);
/// For plugins' exit handlers.
const TIME_TO_END: Duration = Duration::from_secs(5);
const LONGEST_GREETING: usize = 1 << 20;

pub(super) struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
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
        // What a plugin prints must not mix with the results on stdout.
        command.args(["-B", "-c", START]).stdin(OwnedFd::from(theirs)).stdout(io::stderr());
        if let Some(file) = loader.config().file() {
            command.env("ANSIBLE_CONFIG", loader.on_disk(file));
        }
        let child = command.spawn().map_err(failure)?;
        // It holds Python's end of the socket, which would hide that Python has ended.
        drop(command);
        let mut process =
            Self { child, socket: BufReader::new(ours), first_conversation, folders_told: 0 };
        let modules = serde_json::json!(MODULES).to_string();
        let complaint = match process.exchange(modules, TIME_TO_START, LONGEST_GREETING) {
            Ok(greeting) if greeting.trim().is_empty() => return Ok(process),
            Ok(complaint) => complaint,
            Err(_) => "it gave no answer".to_owned(),
        };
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
        let socket = self.socket.get_mut();
        socket.set_read_timeout(Some(patience))?;
        socket.write_all(line.as_bytes())?;
        line.clear();
        let length = self.socket.by_ref().take(most_bytes as u64).read_line(&mut line)?;
        if line.ends_with('\n') {
            Ok(line)
        } else if length == most_bytes {
            Err(Breakdown::TooLong)
        } else {
            Err(Breakdown::Ended)
        }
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
            let socket = self.socket.get_mut();
            let _ = socket.shutdown(std::net::Shutdown::Write);
            let _ = socket.set_read_timeout(Some(TIME_TO_END));
            let _ = socket.read(&mut [0]);
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

impl From<io::Error> for Breakdown {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::Silent,
            _ => Self::Ended,
        }
    }
}
