//! Which Python a host's modules run in.

use super::connection::quote_from_home;
use super::modules::DISCOVERED_PYTHON;
use super::modules::support::map;
use super::transport::{ConnectionVars, PluginOption, ScriptKind, Shell, number};
use super::{Connection, Script, quote};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::value::{Map, Value, python};

/// What Ansible tries when it finds none of its candidates.
const LAST_CANDIDATE: &str = "/usr/bin/python3";

pub(super) enum Python {
    /// The command that a variable or a setting names.
    Chosen(String),
    /// The first of these commands that runs.
    Discovered(Vec<String>),
}

impl Python {
    pub fn resolve(vars: &ConnectionVars<'_>) -> Result<Self> {
        let config = vars.loader.config();
        let variable = vars.text("ansible_python_interpreter")?;
        if variable.is_none()
            && is_implicit_localhost(vars)?
            && let Some(python) = controller_python(vars)?
        {
            return Ok(Self::Chosen(quote(&python)));
        }
        let command = variable.unwrap_or_else(|| config.interpreter_python.clone());
        if !command.starts_with("auto") {
            return Ok(Self::Chosen(command));
        }
        let mut candidates: Vec<_> = match vars.value("ansible_interpreter_python_fallback")? {
            Some(list) => list.children().map(|command| vars.note_text(command)).collect(),
            None => config.interpreter_python_fallback.clone(),
        };
        if !candidates.iter().any(|command| command == LAST_CANDIDATE) {
            candidates.push(LAST_CANDIDATE.to_owned());
        }
        Ok(Self::Discovered(candidates))
    }

    /// A script that runs `code` in the first candidate that works, and fails if none does. After a
    /// discovered one's output comes its path.
    pub fn script(&self, code: &str) -> String {
        let run = "-IS -c \"$k_code\" 2>/dev/null";
        let attempt = match self {
            Self::Chosen(command) => format!("{} {run}", command_words(command)),
            // Each is tried, since a version manager's shim can exist and still fail.
            Self::Discovered(commands) => first_path(commands, &format!("\"$k_python\" {run}")),
        };
        format!("k_code={}\n{attempt}", quote(code))
    }

    /// The Python that runs on the shell's host, as shell words. `module` is what needs it.
    pub fn find(shell: &Shell<'_>, module: &str) -> Result<String> {
        let python = Self::resolve(shell.vars)?;
        let tried = match &python {
            Self::Chosen(command) => command.clone(),
            Self::Discovered(commands) => commands.join(", "),
        };
        let found = shell.remember(&format!("python {tried}"), || {
            let output = shell.run(Script::new(&python.script("print('runs')")))?;
            let stdout = String::from_utf8_lossy(&output.stdout);
            match (&python, stdout.lines().last()) {
                (Self::Chosen(command), Some(_)) if output.status == 0 => {
                    Ok(command_words(command))
                }
                (Self::Discovered(_), Some(path)) if output.status == 0 => Ok(quote(path)),
                _ => Err(no_python(module, &tried)),
            }
        })?;
        if let Self::Discovered(_) = python {
            shell.discovered_python.get_or_init(|| found.clone());
        }
        Ok(found)
    }

    /// The Python that Ansible would run a native module in, as a shell word, where none is chosen
    /// or known yet. A host need not have one.
    pub fn discover(shell: &Shell<'_>) -> Result<Option<String>> {
        if is_discovered(shell.vars)? {
            return Ok(None);
        }
        let Self::Discovered(commands) = Self::resolve(shell.vars)? else { return Ok(None) };
        let script = first_path(&commands, ":");
        let path = shell.remember(&script, || {
            shell.script_kind.set(ScriptKind::Native);
            let output = shell.run(Script::new(&script))?;
            Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
        })?;
        Ok(if path.is_empty() { None } else { Some(quote(&path)) })
    }
}

/// A script that prints the path of the first of `commands` that passes `test` as `$k_python`, or
/// fails. As in Ansible, the task's own `PATH` plays no part.
fn first_path(commands: &[String], test: &str) -> String {
    let words: Vec<_> = commands.iter().map(|command| quote_from_home(command)).collect();
    format!(
        "PATH=$kk_path\nfor k_python in {}; do {test} && command -v \"$k_python\" && exit; done",
        words.join(" ")
    )
}

/// Whether the host's facts name the Python that was found there.
pub(super) fn is_discovered(vars: &ConnectionVars<'_>) -> Result<bool> {
    // What an earlier item of a loop found has only this name yet.
    if vars.value(DISCOVERED_PYTHON)?.is_some() {
        return Ok(true);
    }
    Ok(vars.value("ansible_facts")?.is_some_and(|facts| facts.get(DISCOVERED_PYTHON).is_some()))
}

/// Adds to a result the fact that names the Python which its task found.
pub(super) fn add_discovery(shell: &Shell<'_>, result: &mut Map) {
    let Some(found) = shell.discovered_python.get() else { return };
    let mut facts =
        result.get("ansible_facts").and_then(Value::as_map).cloned().unwrap_or_default();
    facts.insert(DISCOVERED_PYTHON, shlex::split(found).unwrap_or_default().join(" "));
    result.insert("ansible_facts", facts);
}

/// Shell text that gives a module the limit of open files that the settings ask for, or the
/// highest that it may have.
pub(super) fn limit_open_files(vars: &ConnectionVars<'_>) -> Result<String> {
    const VARIABLE: &str = "ansible_python_module_rlimit_nofile";
    const LIMIT: PluginOption = PluginOption {
        vars: &[VARIABLE],
        connector: None,
        env: &["ANSIBLE_PYTHON_MODULE_RLIMIT_NOFILE"],
        ini: &["defaults.python_module_rlimit_nofile"],
    };
    Ok(match number::<u64>("limit of open files", vars.option(&LIMIT, None)?)? {
        None | Some(0) => String::new(),
        // Here `omit` turns the setting off.
        Some(_) if vars.is_omitted(VARIABLE)? => String::new(),
        Some(limit) => format!("ulimit -Sn {limit} 2>/dev/null || ulimit -Sn \"$(ulimit -Hn)\"\n"),
    })
}

fn no_python(module: &str, tried: &str) -> Error {
    let message =
        format!("the module '{module}' needs Python 3, which was not found on the host as {tried}");
    Error::new(ErrorKind::Io, message)
        .with_cause(Cause::NoPython)
        .with_hint("install it, or set ansible_python_interpreter")
}

/// A missing Python is the module's own failure, which a play that installs Python may test for.
pub(super) fn report_no_python(shell: &Shell<'_>, error: Error) -> Result<Map> {
    if error.cause() != Some(&Cause::NoPython) {
        return Err(error);
    }
    let message = shell.vars.mask_secrets(error).to_string();
    Ok(map! {
        "failed": true, "rc": 127, "module_stdout": "", "module_stderr": &message, "msg": &message,
    })
}

/// It is the only host that is in no group.
fn is_implicit_localhost(vars: &ConnectionVars<'_>) -> Result<bool> {
    let Some(groups) = vars.value("group_names")? else { return Ok(false) };
    Ok(!python::truthy(&groups) && vars.is_local()?)
}

/// The Python that Ansible is installed in.
fn controller_python(vars: &ConnectionVars<'_>) -> Result<Option<String>> {
    if let Some(python) = vars.loader.ansible_python() {
        return Ok(Some(python.to_string_lossy().into_owned()));
    }
    Ok(vars.loader.ansible_install()?.map(|install| install.python.clone()))
}

/// A command such as `/usr/bin/env python3` or `~/venv/bin/python`, as shell words.
pub(super) fn command_words(command: &str) -> String {
    match shlex::split(command) {
        Some(words) => words.iter().map(|word| quote_from_home(word)).collect::<Vec<_>>().join(" "),
        None => quote(command),
    }
}
