//! The `pipe` and `lines` lookups.

use std::fmt::Display;
use std::process::Stdio;

use super::{permit_exec, playbook_folder, read_within_limit, split_lines};
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, strings};
use crate::template::Runtime;
use crate::value::Value;

pub(super) fn pipe(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        results.push(strings::strip(&output(runtime, term)?, None, false, true).into());
    }
    Ok(results)
}

pub(super) fn lines(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        results.extend(split_lines(&output(runtime, term)?));
    }
    Ok(results)
}

fn output(runtime: &Runtime, script: &Value) -> Result<String> {
    permit_exec(runtime, "run a command")?;
    let failure = |cause: &dyn Display| {
        Error::new(ErrorKind::Io, format!("`{}` failed: {cause}", script.shown()))
    };
    let loader = runtime.loader();
    let mut command = loader.command("/bin/sh")?;
    command.arg("-c").arg(&*script.text()).current_dir(loader.on_disk(playbook_folder(runtime)));
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command.spawn().map_err(|cause| failure(&cause))?;
    // The pipe closes after this, which ends a command that would print for ever.
    let printed = match child.stdout.take() {
        Some(pipe) => read_within_limit(runtime, pipe, |cause| failure(&cause)),
        None => Ok(Vec::new()),
    };
    let status = child.wait().map_err(|cause| failure(&cause))?;
    let printed = printed?;
    if !status.success() {
        return Err(failure(&status));
    }
    String::from_utf8(printed).map_err(|_| failure(&"its output is not UTF-8 text"))
}
