//! A terminal on the host, for one script. The server makes it, on the connection that is open.

use std::io::{self, Write};

use super::account::{Account, PLAIN_SHELL};
use super::deadline::{Deadline, Fault};
use super::process::Process;
use super::session::{printf_format, random_word};
use crate::error::Result;
use crate::remote::quote;

/// A terminal takes only short lines, and a byte can need four characters.
const BYTES_PER_LINE: usize = 60;

/// An `ssh` that joins a connection, and whose own input is no terminal, turns every mode off.
const SET_MODES: &str = "stty sane ixon 38400";

/// Precedes the status of that command, which fails without a terminal.
const HAS_TERMINAL: &str = "terminal=";

/// How commands reach a shell on the host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Channel {
    /// The shell reads one command after another.
    Pipe,
    /// A shell that read its commands here would be interactive. So this one is given a single
    /// script, as lines for `printf` that end with an empty one.
    Terminal,
}

impl Channel {
    /// A command line on which `executable` prints `word` on a line, and then runs a shell.
    /// Whatever comes before the word is noise.
    pub fn greeting(self, executable: &str, word: &str) -> String {
        let shell = match self {
            Self::Pipe => PLAIN_SHELL.to_owned(),
            Self::Terminal => {
                let read = r#"while IFS= read -r line && [ -n "$line" ]; do printf "$line"; done"#;
                let commands = format!(r#"{SET_MODES}; echo {HAS_TERMINAL}$?; eval "$({read})""#);
                format!("{PLAIN_SHELL} -c {}", quote(&commands))
            }
        };
        format!("{executable} -c {}", quote(&format!("echo {word}; exec {shell}")))
    }

    /// Gives commands to a shell that has greeted.
    pub fn send(
        self,
        process: &mut Process,
        commands: &str,
        deadline: Deadline<'_>,
    ) -> Result<(), Fault> {
        match self {
            Self::Pipe => process.send(commands.as_bytes(), deadline),
            Self::Terminal => type_script(process, commands, deadline).map(drop),
        }
    }
}

/// Starts a script, and passes over the terminal's echo of it. Returns the shell's process id.
fn type_script(process: &mut Process, script: &str, deadline: Deadline<'_>) -> Result<u32, Fault> {
    // The echo doesn't hold this word, since the format spells its hyphen as a number.
    let word = random_word();
    // The braces keep a script that was cut short from running.
    let script = format!("{{ echo {word}$$\n{script}\n}}");
    let mut lines = String::new();
    for bytes in script.as_bytes().chunks(BYTES_PER_LINE) {
        lines.extend([&printf_format(bytes), "\n"]);
    }
    lines.push('\n');
    process.send(lines.as_bytes(), deadline)?;
    process.read_to(&word, &mut io::sink(), deadline)?.trim().parse().map_err(|_| Fault::Lost)
}

/// A shell on a terminal. Dropping it hangs up.
pub(super) struct Terminal {
    process: Process,
    /// The process on the host that runs the script, once it has started.
    pub script_id: Option<u32>,
}

impl Terminal {
    /// Takes over a login that has greeted. A server may refuse to give it a terminal.
    pub fn open(
        mut process: Process,
        account: &Account,
        deadline: Deadline<'_>,
    ) -> Result<Option<Self>> {
        if process.read_to(HAS_TERMINAL, &mut io::sink(), deadline)?.trim() != "0" {
            return Ok(None);
        }
        account.enter(&mut process, Channel::Terminal, deadline)?;
        process.forget_diagnostics();
        Ok(Some(Self { process, script_id: None }))
    }

    /// Runs the script, and returns the status of `ssh`.
    pub fn run(
        &mut self,
        script: &str,
        output: &mut dyn Write,
        deadline: Deadline<'_>,
    ) -> Result<i32, Fault> {
        self.script_id = Some(type_script(&mut self.process, script, deadline)?);
        self.process.read_to_end(output, deadline)
    }

    /// What `ssh` itself said, with the line ends that it wrote.
    pub fn diagnostics(&mut self) -> String {
        self.process.diagnostics().lines().map(|line| format!("{line}\r\n")).collect()
    }
}
