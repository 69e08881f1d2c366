//! Getting a module's code to the host, and the script that starts it there.

use std::path::Path;

use super::catalog::{ARGUMENTS_MARKER, Module, Style};
use crate::error::Result;
use crate::format::{JsonOptions, python_json};
use crate::remote::interpreter::{Python, command_words};
use crate::remote::modules::support::map;
use crate::remote::modules::support::words::base_name;
use crate::remote::request::Request;
use crate::remote::transport::{PluginOption, ScriptKind};
use crate::remote::{Connection, Script, quote};
use crate::value::{Map, Value, python};

/// Where the code is, inside the session's folder. It is unpacked, so that Python compiles each
/// file once.
pub(crate) const CODE_FOLDER: &str = "code";

/// A module that moves to another Python, as `apt` does, finds itself again through the two
/// globals.
const START: &str = "import sys, runpy
name, root = sys.argv.pop(), sys.argv.pop()
sys.path[:] = [root] + [folder for folder in sys.path if folder]
runpy.run_module(name, dict(_module_fqn=name, _modlib_path=root), '__main__', True)";

/// The file, as a shell word, for a module that doesn't read its arguments from standard input.
const ARGUMENTS_FILE: &str = "\"$KKVARS_TMP/arguments\"";

const NO_TARGET_SYSLOG: PluginOption = PluginOption {
    env: &["ANSIBLE_NO_TARGET_SYSLOG"],
    ini: &["defaults.no_target_syslog"],
    ..PluginOption::NOWHERE
};

/// A script that runs a module, once its code is on the host.
pub(crate) struct Launch {
    pub script: String,
    pub stdin: Vec<u8>,
}

impl Launch {
    /// Sends what the session lacks of the module's code.
    pub fn prepare(request: &Request<'_>, module: &Module) -> Result<Self> {
        request.shell.script_kind.set(ScriptKind::Module);
        let arguments = arguments(request, module)?;
        match module.style {
            Style::Python => Self::python(request, module, arguments),
            Style::Embedded => {
                let code = String::from_utf8_lossy(&module.code);
                let code = code.replace(ARGUMENTS_MARKER, &json(arguments)?);
                Ok(Self::on_file(&interpreter(request, module)?, code))
            }
            Style::JsonFile => Self::program(request, module, json(arguments)?),
            Style::WordsFile => {
                let mut words = String::new();
                for (name, value) in arguments.iter() {
                    words += &format!("{}={} ", name.text(), quote(&value.text()));
                }
                Self::program(request, module, words)
            }
        }
    }

    fn python(request: &Request<'_>, module: &Module, arguments: Map) -> Result<Self> {
        let python = Python::find(request.shell, request.call.module)?;
        let unpack = format!(
            "cat >../code.zip && {python} -I -m zipfile -e ../code.zip . && rm ../code.zip"
        );
        for bundle in request.catalog.bundles_for(module, request.call.folders)? {
            send_once(request, &bundle.source, "", Script::new(&unpack).stdin(&bundle.zip))?;
        }
        send_module(request, module, &format!("{}.py", module.name))?;
        let (start, name) = (quote(START), quote(&format!("{}.{}", module.package, module.name)));
        Ok(Self {
            script: format!(
                "export KKVARS_TMP; exec {python} -c {start} \"$KKVARS_TMP/{CODE_FOLDER}\" {name}"
            ),
            stdin: json(map! {"ANSIBLE_MODULE_ARGS": arguments})?.into_bytes(),
        })
    }

    /// Runs the module's own file on a file of `arguments`.
    fn program(request: &Request<'_>, module: &Module, arguments: String) -> Result<Self> {
        let program = send_module(request, module, &module.name)?;
        Ok(Self::on_file(&format!("{} {program}", interpreter(request, module)?), arguments))
    }

    /// Runs `command` with one more argument: a file that holds `text`.
    fn on_file(command: &str, text: String) -> Self {
        Self {
            script: format!("cat >{ARGUMENTS_FILE} && exec {command} {ARGUMENTS_FILE} </dev/null"),
            stdin: text.into_bytes(),
        }
    }
}

fn json(arguments: Map) -> Result<String> {
    python_json(&arguments.into(), &JsonOptions::default())
}

/// Runs `store` in a folder of the code, unless this session already has what is at `source`.
fn send_once(request: &Request<'_>, source: &Path, folder: &str, store: Script<'_>) -> Result<()> {
    request.shell.remember(&source.to_string_lossy(), || {
        let folder = code_path(folder);
        let script = format!("mkdir -p {folder} && cd {folder} && {}", store.text);
        let output = request.shell.run(Script::new(&script).stdin(store.stdin))?;
        output.success().map_err(|error| error.context("the module's code can't be unpacked"))?;
        Ok(String::new())
    })?;
    Ok(())
}

/// Returns the module's path on the host, as a shell word.
fn send_module(request: &Request<'_>, module: &Module, file: &str) -> Result<String> {
    let folder = module.package.replace('.', "/");
    let word = quote(&format!("./{file}"));
    let store = format!("cat >{word} && chmod u+x {word}");
    send_once(request, &module.path, &folder, Script::new(&store).stdin(&module.code))?;
    Ok(code_path(&format!("{folder}/{file}")))
}

fn code_path(inside: &str) -> String {
    format!("\"$KKVARS_TMP\"/{}", quote(&format!("{CODE_FOLDER}/{inside}")))
}

/// The task's arguments, and the internal ones that tell a module how it is run.
fn arguments(request: &Request<'_>, module: &Module) -> Result<Map> {
    let settings = request.call.settings;
    let mut arguments = request.call.args.clone();
    let no_syslog = request.shell.vars.option(&NO_TARGET_SYSLOG, None)?;
    let no_syslog = python::boolean(&no_syslog.into()) == Some(true);
    // A module writes its arguments to the host's log unless it is told not to.
    let no_log = settings.no_log || no_syslog || arguments.values().any(Value::holds_secret);
    arguments.insert("_ansible_check_mode", settings.check);
    arguments.insert("_ansible_diff", settings.diff);
    arguments.insert("_ansible_no_log", no_log);
    arguments.insert("_ansible_verbosity", settings.verbosity);
    arguments.insert("_ansible_module_name", request.call.module);
    if module.style == Style::Python {
        arguments.insert("_ansible_version", &request.catalog.install(&module.name)?.version);
        // A module that is stopped can't remove its own temporary files.
        arguments.insert("_ansible_remote_tmp", "$KKVARS_TMP");
    }
    Ok(arguments)
}

/// The command that the module's first line names, as shell words. A binary has none.
fn interpreter(request: &Request<'_>, module: &Module) -> Result<String> {
    let Some(text) = module.code.strip_prefix(b"#!") else { return Ok(String::new()) };
    let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let line = String::from_utf8_lossy(line);
    let mut words = line.split_whitespace();
    let Some(program) = words.next() else { return Ok(String::new()) };
    let name = base_name(program);
    let mut command = if name.starts_with("python") {
        Python::find(request.shell, request.call.module)?
    } else {
        match request.shell.vars.text(&format!("ansible_{name}_interpreter"))? {
            Some(chosen) => command_words(&chosen),
            None => quote(program),
        }
    };
    for argument in words {
        command += &format!(" {}", quote(argument));
    }
    Ok(command)
}
