//! What a module may ask of a host.

use std::io::{Read, Write};

use crate::error::{Error, ErrorKind, Result};

/// A POSIX shell script, with its input.
#[derive(Clone, Copy, Default)]
pub(crate) struct Script<'a> {
    /// Runs in a subshell, so `cd`, `exit` and `exec` are safe. It is never in a process's
    /// arguments.
    pub text: &'a str,
    pub stdin: &'a [u8],
}

impl<'a> Script<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn stdin(self, stdin: &'a [u8]) -> Self {
        Self { stdin, ..self }
    }
}

/// How a script ended.
#[derive(Clone, Default)]
pub(crate) struct Output {
    /// As the shell's `$?`: 128 plus the signal's number if one killed it.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// The output of a script that must succeed. Otherwise its standard error is the message.
    pub fn success(self) -> Result<Self> {
        if self.status == 0 {
            return Ok(self);
        }
        Err(Error::new(ErrorKind::Io, failure_message(self.status, &self.stderr)))
    }
}

/// What to say of a script that failed.
pub(super) fn failure_message(status: i32, stderr: &[u8]) -> String {
    match String::from_utf8_lossy(stderr).trim() {
        "" => format!("a command on the host ended with status {status}"),
        text => text.to_owned(),
    }
}

/// A shell on one host, as the task's user, with the task's `environment` and `timeout`.
///
/// Each call costs one round trip. A lost connection is [`ErrorKind::Unreachable`]: pass it on.
pub(crate) trait Connection {
    /// Runs a script. A status other than 0 is not an error.
    fn run(&self, script: Script<'_>) -> Result<Output>;

    /// Runs a script with exactly `length` bytes of `input` streamed to it, in place of
    /// `script.stdin`.
    ///
    /// The script starts only once all of them have arrived.
    fn run_from(&self, script: Script<'_>, input: &mut dyn Read, length: u64) -> Result<Output>;

    /// Runs a script, streaming its standard output to `sink`, which leaves `Output::stdout` empty.
    fn run_into(&self, script: Script<'_>, sink: &mut dyn Write) -> Result<Output>;

    /// Runs a script as the command of an `ssh` with a terminal, if this connection has those.
    ///
    /// Both of the script's outputs are in `stdout`. The status and `stderr` are those of `ssh`.
    fn run_on_terminal(&self, _script: &str) -> Result<Option<Output>> {
        Ok(None)
    }
}

/// One shell word that stands for `text`. A script that holds a NUL is refused when it is run.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// As [`quote`], but a leading `~/` is the host's home folder.
pub(super) fn quote_from_home(path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("\"$HOME\"/{}", quote(rest)),
        None => quote(path),
    }
}
