//! Getting a module's code to the host, and the script that starts it there.

use super::catalog::{ARGUMENTS_MARKER, Module, Style};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{JsonOptions, python_json};
use crate::remote::modules::support::map;
use crate::remote::pool::Request;
use crate::remote::transport::Code;
use crate::remote::{Connection, Script, quote};
use crate::value::{Map, Value, python};

/// Where the code is, inside the session's folder. It is unpacked, so that Python compiles each file once.
pub(crate) const CODE_FOLDER: &str = "code";

/// A module that moves to another Python, as `apt` does, finds itself again through the two globals.
const START: &str = "import sys, runpy
name, root = sys.argv.pop(), sys.argv.pop()
sys.path[:] = [root] + [folder for folder in sys.path if folder]
runpy.run_module(name, dict(_module_fqn=name, _modlib_path=root), '__main__', True)";

/// A script that runs a module, once its code is on the host.
pub(crate) struct Launch {
    pub script: String,
    pub stdin: Vec<u8>,
}

impl Launch {
    /// Sends what the session lacks of the module's code.
    pub fn prepare(request: &Request<'_>, module: &Module) -> Result<Self> {
        request.shell.code.set(Code::Module);
        let arguments = arguments(request, module);
        let json = |value: Map| python_json(&value.into(), &JsonOptions::default());
        let file = "\"$KKVARS_TMP/arguments\"";
        let (script, stdin) = match module.style {
            Style::Python => {
                let python = python(request)?;
                for bundle in request.pool.catalog.bundles_for(module, request.call.folders)? {
                    let unpack = format!(
                        "cat >../code.zip && {python} -I -m zipfile -e ../code.zip . && rm ../code.zip"
                    );
                    send(request, &bundle.source.to_string_lossy(), "", &unpack, &bundle.zip)?;
                }
                send_module(request, module, &format!("{}.py", module.name))?;
                let name = quote(&format!("{}.{}", module.package, module.name));
                let script = format!(
                    "export KKVARS_TMP; exec {python} -c {} \"$KKVARS_TMP/{CODE_FOLDER}\" {name}",
                    quote(START)
                );
                (script, json(map! {"ANSIBLE_MODULE_ARGS": arguments})?)
            }
            Style::Embedded => {
                let code = String::from_utf8_lossy(&module.code)
                    .replace(ARGUMENTS_MARKER, &json(arguments)?);
                (
                    format!(
                        "cat >{file} && exec {} {file} </dev/null",
                        interpreter(request, module)?
                    ),
                    code,
                )
            }
            Style::JsonFile | Style::WordsFile => {
                let program = send_module(request, module, &module.name)?;
                let word = |(key, value)| {
                    format!("{}={} ", python::text(key), quote(&python::text(value)))
                };
                let text = if module.style == Style::JsonFile {
                    json(arguments)?
                } else {
                    arguments.iter().map(word).collect()
                };
                (
                    format!(
                        "cat >{file} && exec {} {program} {file} </dev/null",
                        interpreter(request, module)?
                    ),
                    text,
                )
            }
        };
        Ok(Self { script, stdin: stdin.into_bytes() })
    }
}

/// Runs `script` on `data` in a folder of the code, unless this session already has.
fn send(request: &Request<'_>, key: &str, folder: &str, script: &str, data: &[u8]) -> Result<()> {
    let upload = || {
        let folder = code_path(folder);
        let script = format!("mkdir -p {folder} && cd {folder} && {script}");
        let output = request.shell.run(Script::new(&script).stdin(data))?;
        output
            .success()
            .map(|_| String::new())
            .map_err(|error| error.context("the module's code can't be unpacked"))
    };
    request.shell.remember(key, upload).map(drop)
}

/// Returns the module's path on the host, as a shell word.
fn send_module(request: &Request<'_>, module: &Module, file: &str) -> Result<String> {
    let (folder, word) = (module.package.replace('.', "/"), quote(&format!("./{file}")));
    let script = format!("cat >{word} && chmod u+x {word}");
    send(request, &module.path.to_string_lossy(), &folder, &script, &module.code)?;
    Ok(code_path(&format!("{folder}/{file}")))
}

fn code_path(inside: &str) -> String {
    format!("\"$KKVARS_TMP\"/{}", quote(&format!("{CODE_FOLDER}/{inside}")))
}

fn arguments(request: &Request<'_>, module: &Module) -> Map {
    let (settings, lookup) = (request.call.settings, &request.shell.lookup);
    let quiet = lookup.setting(&["ANSIBLE_NO_TARGET_SYSLOG"], &["defaults.no_target_syslog"]);
    let quiet = quiet.and_then(|text| python::boolean(&text.into())).unwrap_or(false);
    let mut arguments = request.call.args.clone();
    let internal = map! {
        "_ansible_check_mode": settings.check,
        "_ansible_diff": settings.diff,
        // A module writes its arguments to the host's log unless it is told not to.
        "_ansible_no_log": settings.no_log || quiet || arguments.values().any(Value::holds_secret),
        "_ansible_verbosity": settings.verbosity,
        "_ansible_module_name": request.call.module,
    };
    arguments.extend(internal.cloned());
    if module.style == Style::Python
        && let Ok(install) = request.pool.catalog.install(&module.name)
    {
        arguments.insert("_ansible_version", &install.version);
        // A module that is stopped can't remove its own temporary files.
        arguments.insert("_ansible_remote_tmp", "$KKVARS_TMP");
    }
    arguments
}

/// The program that the module's first line names, as shell words. A binary has none.
fn interpreter(request: &Request<'_>, module: &Module) -> Result<String> {
    let Some(text) = module.code.strip_prefix(b"#!") else { return Ok(String::new()) };
    let line =
        String::from_utf8_lossy(text.split(|byte| *byte == b'\n').next().unwrap_or_default());
    let mut words: Vec<_> = line.split_whitespace().map(quote).collect();
    let name = line
        .split_whitespace()
        .next()
        .and_then(|program| program.rsplit('/').next())
        .unwrap_or_default();
    let chosen = match name.starts_with("python") {
        true => Some(python(request)?),
        false => request
            .shell
            .lookup
            .text(&[&format!("ansible_{name}_interpreter")])?
            .map(|text| command_words(&text)),
    };
    if let (Some(first), Some(chosen)) = (words.first_mut(), chosen) {
        *first = chosen;
    }
    Ok(words.join(" "))
}

/// A command such as `/usr/bin/env python3` or `~/venv/bin/python`, as shell words.
fn command_words(command: &str) -> String {
    let word = |word: &str| {
        word.strip_prefix("~/").map_or_else(|| quote(word), |rest| format!("~/{}", quote(rest)))
    };
    shlex::split(command).map_or_else(
        || quote(command),
        |words| words.iter().map(|text| word(text)).collect::<Vec<_>>().join(" "),
    )
}

/// The host's Python, as shell words.
pub(crate) fn python(request: &Request<'_>) -> Result<String> {
    let (lookup, config) = (&request.shell.lookup, request.loader().config());
    let chosen = lookup.text(&["ansible_python_interpreter"])?;
    // The implicit localhost, which is in no group, uses the Python that Ansible is installed in.
    if chosen.is_none()
        && lookup.value(&["group_names"])?.is_some_and(|groups| !python::truthy(&groups))
        && lookup.is_local()?
        && let Ok(install) = request.pool.catalog.install("")
    {
        return Ok(quote(&install.python));
    }
    let chosen =
        chosen.or(config.text("INTERPRETER_PYTHON")).filter(|text| !text.starts_with("auto"));
    let candidates = match (&chosen, lookup.value(&["ansible_interpreter_python_fallback"])?) {
        (Some(chosen), _) => vec![chosen.clone()],
        (None, Some(list)) => list.children().map(|name| python::text(name).into_owned()).collect(),
        (None, None) => config.list("INTERPRETER_PYTHON_FALLBACK"),
    };
    let discover = || {
        // Each is tried, since a version manager's shim can exist and still fail.
        let attempt = |name: &String| {
            format!(
                "{} -IS -c 'import sys; print(sys.executable)' 2>/dev/null && exit\n",
                command_words(name)
            )
        };
        let output =
            request.shell.run(Script::new(&candidates.iter().map(attempt).collect::<String>()))?;
        match (String::from_utf8_lossy(&output.stdout).lines().last(), &chosen) {
            (Some(_), Some(chosen)) if output.status == 0 => Ok(command_words(chosen)),
            (Some(path), None) if output.status == 0 => Ok(quote(path)),
            _ => {
                let (module, tried) = (request.call.module, candidates.join(", "));
                let message = format!(
                    "the module '{module}' needs Python 3 on the host, and none of these runs: {tried}"
                );
                Err(Error::new(ErrorKind::Io, message)
                    .with_hint("install it, or set ansible_python_interpreter"))
            }
        }
    };
    request.shell.remember(&format!("python {candidates:?}"), discover)
}
