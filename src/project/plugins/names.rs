//! Asks Python which names a file of filters or tests has: its parser first, which runs nothing.

use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use foldhash::HashSet;
use serde::Deserialize;

use crate::error::{PluginKind, Result};
use crate::project::Loader;
use crate::project::environment::own_tool;
use crate::project::sidecar::{Request, no_calls};

const SCRIPT: &str = include_str!("names.py");

#[derive(Deserialize)]
pub(super) struct Declared {
    pub names: HashSet<String>,
    /// False if the table is computed or imported, so that `names` has guesses and may lack some.
    pub is_complete: bool,
}

/// What each source declares, or why it doesn't parse. None is run, so they may be untrusted.
pub(super) fn declared_in(
    sources: &[&str],
    kind: PluginKind,
) -> io::Result<Vec<std::result::Result<Declared, String>>> {
    let mut python = own_tool("python3")
        .args(["-I", "-S", "-c", SCRIPT, &format!("{kind}s")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|cause| io::Error::other(format!("python3 can't be run: {cause}")))?;
    let written = match python.stdin.take() {
        Some(mut input) => input.write_all(&serde_json::to_vec(sources)?),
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

/// The names that `file` has when it runs in the user's Ansible.
pub(super) fn found_by_running(file: &Path, kind: PluginKind, loader: &Loader) -> Result<Declared> {
    let name = file.file_name().unwrap_or_default().display();
    let request = Request::new("tables.names", format!("the {kind} plugin '{name}'"))
        .with("kind", kind.to_string())
        .with("file", &*loader.on_disk(file))
        .repeatable();
    let answer = loader.ask_python(request, &no_calls)?;
    let names = answer.children().map(|name| name.text().into_owned()).collect();
    Ok(Declared { names, is_complete: true })
}

/// Whether a source that Python couldn't parse has `name` as a string, a keyword or a function.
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
