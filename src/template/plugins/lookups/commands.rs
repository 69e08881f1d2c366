//! The `pipe` and `lines` lookups.

use std::io::Read;
use std::process::Stdio;

use super::{permit_exec, playbook_folder};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::template::Runtime;
use crate::template::plugins::Args;
use crate::template::python::strings;
use crate::value::{Value, python};

pub(super) fn pipe(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    args.positional
        .iter()
        .map(|term| Ok(strings::strip(&output(runtime, term)?, None, false, true).into()))
        .collect()
}

pub(super) fn lines(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    for term in args.positional {
        results.extend(split_lines(&output(runtime, term)?));
    }
    Ok(results)
}

pub(super) fn split_lines(text: &str) -> impl Iterator<Item = Value> {
    strings::lines(text, false, |c| matches!(c, '\n' | '\r')).map(Value::from)
}

fn output(runtime: &Runtime, script: &Value) -> Result<String> {
    permit_exec(runtime, "run a command")?;
    let failure = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Io, format!("`{script}` failed: {cause}"))
    };
    let mut command = runtime.loader().command("/bin/sh")?;
    command.arg("-c").arg(&*python::text(script)).current_dir(playbook_folder(runtime));
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(|error| failure(&error))?;
    let (most, mut bytes) =
        ((runtime.limits().get(Limit::ValueSize) as u64).saturating_add(1), Vec::new());
    // The pipe closes after this, which ends a command that would print for ever.
    let read = child.stdout.take().map(|pipe| pipe.take(most).read_to_end(&mut bytes)).transpose();
    let status = child.wait().map_err(|error| failure(&error))?;
    runtime.check_size(read.map_err(|error| failure(&error))?.unwrap_or(0))?;
    if !status.success() {
        return Err(failure(&status));
    }
    String::from_utf8(bytes).map_err(|_| failure(&"its output is not UTF-8 text"))
}
