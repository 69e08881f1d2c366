//! Asks Python's own parser which names a file of plugins declares.

use std::io::{self, Write};
use std::process::Stdio;

use serde::Deserialize;

use crate::error::PluginKind;
use crate::project::environment::own_tool;

const SCRIPT: &str = include_str!("names.py");

#[derive(Deserialize)]
pub(super) struct Declared {
    pub names: Vec<String>,
    /// False if the table is computed, so that only running it would tell every name.
    pub is_complete: bool,
}

/// The source is parsed and never run, so it may be an untrusted project's.
pub(super) fn declared_in(source: &str, kind: PluginKind) -> io::Result<Declared> {
    let mut python = own_tool("python3")
        .args(["-I", "-S", "-c", SCRIPT, &format!("{kind}s")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|cause| io::Error::other(format!("python3 can't be run: {cause}")))?;
    let written = match python.stdin.take() {
        Some(mut input) => input.write_all(source.as_bytes()),
        None => Ok(()),
    };
    let output = python.wait_with_output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_line = complaint.lines().last().unwrap_or_default();
        return Err(io::Error::other(format!("python3 says: {last_line}")));
    }
    written?;
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Whether [`declared_in`] could find `name`: as a string, a keyword or a function. Every filter
/// of every template is looked for, and this spares nearly all of them the start of Python.
pub(super) fn mentions(source: &str, name: &str) -> bool {
    source.match_indices(name).any(|(start, _)| {
        let (before, after) = (&source[..start], &source[start + name.len()..]);
        if before.ends_with(|c: char| c.is_alphanumeric() || c == '_') {
            return false;
        }
        let next = after.trim_start();
        after.starts_with(['"', '\''])
            || next.starts_with('=')
            || (next.starts_with('(') && before.trim_end().ends_with("def"))
    })
}
