//! The protocol with one long-lived shell. `supervisor.sh` and `worker.sh` are its other end.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::time::Duration;

use super::escalation::Escalation;
use super::process::{Fault, Patience, Process};
use crate::error::{Error, Result};
use crate::remote::quote;

/// Defines the shell function `kk_stop`.
pub(crate) const STOP_TREE: &str = include_str!("stop.sh");

/// Input up to this size travels inside the request. It must fit in a pipe.
const INLINE_INPUT: u64 = 16 << 10;

/// How long a finished script's children may go on writing its output.
const LATE_OUTPUT: Duration = Duration::from_secs(1);

/// How long a session has to clean up after itself.
pub(super) const CLOSING: Duration = Duration::from_secs(2);

pub(super) fn random_word() -> String {
    format!("kkvars-{:032x}", rand::random::<u128>())
}

/// A command line that prints `word` on a line, and then runs a shell. Whatever comes before the word is noise.
pub(super) fn greeting(word: &str) -> String {
    format!("/bin/sh -c 'echo {word}; exec /bin/sh'")
}

/// The commands that export `variables`.
pub(super) fn exports(variables: &[(String, String)]) -> Result<String> {
    let export = |(name, value): &(String, String)| {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(Error::invalid(format!(
                "'{name}' can't be the name of an environment variable"
            )));
        }
        Ok(format!("export {name}={}\n", quote(value)))
    };
    variables.iter().map(export).collect()
}

/// Whose code a script runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Code {
    /// A native module's, which leaves nothing running. That saves three processes.
    Own,
    Module,
    /// The user's command, whose `PATH` is exactly the task's. For the others, the host's own follows it.
    User,
}

pub(super) struct Session {
    pub process: Process,
    pub escalation: Option<Escalation>,
    /// What earlier tasks found out about this shell, or left in its folder.
    pub notes: HashMap<String, String>,
    mark: String,
    open: bool,
}

impl Session {
    /// Takes over a shell that has greeted. Its private folder goes in `base` if that isn't empty.
    pub fn start(
        mut process: Process,
        escalation: Option<Escalation>,
        base: &str,
        patience: Patience<'_>,
    ) -> Result<Self, Fault> {
        let (mark, name, base) = (random_word(), random_word(), quote(base));
        let supervisor = include_str!("supervisor.sh");
        // The braces make the shell read all of it before `cat` takes over the input.
        let script =
            format!("{{ kk_mark={mark} kk_name={name} kk_base={base}\n{STOP_TREE}{supervisor}}}\n");
        process.send(script.as_bytes(), patience)?;
        let folder = process.read_to(&mark, &mut io::sink(), patience)?;
        if folder.is_empty() {
            return Err(Fault::Local(io::Error::other(
                "no temporary folder can be made on the host; set remote_tmp",
            )));
        }
        let worker =
            format!("kk_mark={mark} KKVARS_TMP={}\n{}", quote(&folder), include_str!("worker.sh"));
        process.send(worker.as_bytes(), patience)?;
        process.forget_diagnostics();
        Ok(Self { process, escalation, notes: HashMap::new(), mark, open: true })
    }

    /// Whether it can take another request.
    pub fn is_usable(&mut self) -> bool {
        self.open && self.process.is_idle()
    }

    /// Runs a script on `length` bytes of `input`, and returns its status. After a fault the session can only be closed.
    pub fn run(
        &mut self,
        (script, code): (&str, Code),
        (input, length): (&mut dyn Read, u64),
        [stdout, stderr]: [&mut dyn Write; 2],
        patience: Patience<'_>,
    ) -> Result<i32, Fault> {
        let run = format!(
            "{} {}",
            if code == Code::Own { "kk_run" } else { "kk_run_apart" },
            quote(script)
        );
        let request = if length == 0 {
            format!("{run} </dev/null\n")
        } else if length <= INLINE_INPUT {
            let mut bytes = vec![0; length as usize];
            input.read_exact(&mut bytes).map_err(Fault::Local)?;
            format!("printf '{}' | {run}\n", printf_format(&bytes))
        } else {
            self.upload(input, length, patience)?;
            format!("{run} <\"$KKVARS_TMP/input\"; : >\"$KKVARS_TMP/input\"\n")
        };
        self.process.send(request.as_bytes(), patience)?;
        let status = self.read_to(stdout, patience)?.parse().map_err(|_| Fault::Lost)?;
        let patience = Patience { deadline: None, ..patience };
        match self.read_to(stdout, patience.at_most(Some(LATE_OUTPUT))) {
            // A daemon holds the pipes. Only the end of the session makes the worker let go of them.
            Err(Fault::TimedOut) => {
                self.begin_closing();
                self.read_to(stdout, patience)?
            }
            other => other?,
        };
        if self.read_to(stderr, patience)? == "spent" {
            self.begin_closing();
        }
        Ok(status)
    }

    fn upload(
        &mut self,
        input: &mut dyn Read,
        length: u64,
        patience: Patience<'_>,
    ) -> Result<(), Fault> {
        // A shell reads ahead, so the data has to wait until it has read the request.
        self.process.send(format!("kk_receive {length}\n").as_bytes(), patience)?;
        self.read_to(&mut io::sink(), patience)?;
        let (mut chunk, mut left) = (vec![0; 64 << 10], length);
        while left > 0 {
            chunk.truncate(usize::try_from(left).unwrap_or(usize::MAX));
            input.read_exact(&mut chunk).map_err(Fault::Local)?;
            self.process.send(&chunk, patience)?;
            left -= chunk.len() as u64;
        }
        let mut complaint = Vec::new();
        if self.read_to(&mut complaint, patience)? == "0" {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&complaint);
        Err(Fault::Local(io::Error::other(format!(
            "the host could not store the data: {}",
            complaint.trim()
        ))))
    }

    fn read_to(&mut self, sink: &mut dyn Write, patience: Patience<'_>) -> Result<String, Fault> {
        let line = self.process.read_to(&self.mark, sink, patience)?;
        if line == "gone" { Err(Fault::Lost) } else { Ok(line) }
    }

    /// Makes the other end stop its command and remove its folder.
    pub fn begin_closing(&mut self) {
        self.open = false;
        self.process.close_input();
    }

    /// Waits for the other end to clean up, and says whether it did.
    pub fn close(&mut self, patience: Patience<'_>) -> bool {
        self.begin_closing();
        loop {
            match self.process.read_to(&self.mark, &mut io::sink(), patience) {
                Ok(line) if line == "closed" => return true,
                Ok(_) => {}
                Err(_) => return false,
            }
        }
    }
}

/// A format, safe in single quotes, for which `printf` writes `bytes`.
fn printf_format(bytes: &[u8]) -> String {
    let mut format = String::with_capacity(bytes.len());
    for &byte in bytes {
        if (b' '..=b'~').contains(&byte) && !b"%\\'-".contains(&byte) {
            format.push(byte.into());
        } else {
            let _ = write!(format, "\\{byte:03o}");
        }
    }
    format
}
