//! `command` and `shell`.

use super::Job;
use super::arguments::{Form, Parameters};
use super::host::with_host;
use crate::error::{Error, Result};
use crate::python::raw_bytes;
use crate::remote::modules::support::{map, text};
use crate::remote::transport::ScriptKind;
use crate::remote::{Connection, Script};
use crate::value::Map;

pub(super) const PARAMETERS: Parameters = &[("cmd", Form::Text)];

/// The script comes on standard input, which keeps it out of the list of processes.
const RUN_INPUT: &str = r#"exec "${SHELL:-/bin/bash}" -c 'eval "$(cat)"'"#;

pub(super) fn run(job: &Job) -> Result<Map> {
    let command = job.args.get("cmd").cloned().unwrap_or_else(|| "".into());
    let input = raw_bytes::to_bytes(&command.text());
    if input.contains(&0) {
        return Err(Error::invalid("a command can't hold a NUL character"));
    }
    with_host(job, ScriptKind::User, |host| {
        // Over SSH KubeKey asks for a terminal, which has one stream, and trims what it prints.
        let redirection = if host.is_local { "" } else { " 2>&1" };
        let script = host.script(&format!("{RUN_INPUT}{redirection}"));
        let output = host.shell.run(Script::new(&script).stdin(&input))?;
        let stdout = if host.is_local { &output.stdout } else { output.stdout.trim_ascii() };
        let error = match output.status {
            0 => String::new(),
            status => format!("exit status {status}"),
        };
        Ok(map! {
            "stdout": text(stdout, command.is_secret()),
            "stderr": text(&output.stderr, command.is_secret()),
            "error": error,
            "cmd": &command,
        })
    })
}
