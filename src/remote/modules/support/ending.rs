//! Running a user's program, and telling how it ended. `ending.sh` is the host's part.

use memchr::memmem;

use super::shell::{Reply, Steps};
use super::{map, text};
use crate::error::{Error, ErrorKind, Result};
use crate::remote::Task;
use crate::value::Map;

/// Ends the error output of a program that a signal ended.
const SIGNALLED: &str = "kkvars: a signal ended the program";

/// Ends it where the host can't tell that.
const IN_DOUBT: &str = "kkvars: a signal may have ended the program";

/// What `ssh` exits with if it fails, or if a signal ends its command.
const SSH_FAILED: i32 = 255;

/// Runs the program that `steps` leave in `$@`. Its output is the reply's rest. If a signal ends
/// it, the status is that signal's number made negative, as in Python.
pub fn run_program(task: &Task<'_>, mut steps: Steps, stdin: &[u8]) -> Result<Reply> {
    steps.add(format!("k_rest; k_watch '{SIGNALLED}' '{IN_DOUBT}' \"$@\""));
    let mut reply = steps.attempt(task, stdin)?;
    if reply.status <= 128 {
        return Ok(reply);
    }
    let (status, signal) = (reply.status, reply.status & 127);
    if let Some(start) = memmem::rfind(&reply.stderr, SIGNALLED.as_bytes()) {
        reply.stderr.drain(start..start + SIGNALLED.len());
        reply.status = -signal;
    } else if memmem::find(&reply.stderr, IN_DOUBT.as_bytes()).is_some() {
        let message = format!(
            "the command ran, but the host can't tell whether it exited with {status} or the \
            signal {signal} ended it"
        );
        return Err(Error::new(ErrorKind::Io, message).with_hint(
            "the host needs room for a temporary file, and `time` or GNU coreutils 8.31",
        ));
    }
    Ok(reply)
}

/// The same, as Ansible runs `raw` and `script`: as the command of an `ssh` that has a terminal.
pub fn run_as_ssh_command(task: &Task<'_>, steps: Steps) -> Result<Reply> {
    let script = steps.clone().add("exec \"$@\"").script();
    let reply = match task.connection.run_on_terminal(&script)? {
        Some(output) => Reply::without_records(output),
        None => run_program(task, steps, &[])?,
    };
    if (reply.status == SSH_FAILED || reply.status < 0) && !task.connection_vars.is_local()? {
        let message = "The connection to the host was lost, or the command ended by a signal or \
            with the status 255, which ssh reports in the same way";
        return Err(Error::new(ErrorKind::Unreachable, message));
    }
    Ok(reply)
}

/// The result of a program whose output is given whole.
pub fn ended(reply: Reply, secret: bool) -> Map {
    let stdout = text(&reply.rest.unwrap_or_default(), secret);
    let stderr = text(&reply.stderr, secret);
    let mut result = map! {"changed": true, "rc": reply.status, "stdout": stdout, "stderr": stderr};
    if reply.status != 0 {
        result.insert("failed", true);
        result.insert("msg", "non-zero return code");
    }
    result
}
