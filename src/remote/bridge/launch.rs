//! Getting a module's code to the host, and the script that starts it there.

use super::arguments::Protocol;
use super::bundle::{START_FILE, WARM_FILE};
use super::catalog::Module;
use super::markers::{self, Style};
use super::warm::Fork;
use crate::error::Result;
use crate::format::{JsonOptions, python_json};
use crate::remote::interpreter::{Python, command_words, limit_open_files};
use crate::remote::modules::support::map;
use crate::remote::modules::support::words::base_name;
use crate::remote::request::Request;
use crate::remote::transport::{ScriptKind, Shell};
use crate::remote::{Connection, Output, Script, quote};
use crate::value::Map;

/// Where the code is, inside the session's folder. It is unpacked, so that Python compiles each
/// file once.
pub(crate) const CODE_FOLDER: &str = "code";

/// The file, as a shell word, for a module that doesn't read its arguments from standard input.
const ARGUMENTS_FILE: &str = "\"$KKVARS_TMP/arguments\"";

/// A script that runs a module, once its code is on the host.
pub(crate) struct Launch {
    pub script: String,
    pub stdin: Vec<u8>,
    /// A quicker way to do what the script does.
    pub fork: Option<Fork>,
}

impl Launch {
    /// Sends what the session lacks of the module's code.
    pub fn prepare(request: &Request<'_>, module: &Module) -> Result<Self> {
        request.shell.script_kind.set(ScriptKind::Module);
        let protocol = Protocol::of(request.loader())?;
        let arguments = protocol.arguments(request, module.style)?;
        match module.style {
            Style::Python => Self::python(request, module, &protocol, arguments),
            Style::Embedded => {
                let code =
                    markers::with_arguments(&module.code, &arguments, json(arguments.clone())?);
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

    pub fn run(&self, shell: &Shell<'_>) -> Result<Output> {
        if let Some(fork) = &self.fork
            && let Some(output) = fork.run(shell, &self.stdin)?
        {
            return Ok(output);
        }
        shell.run(Script::new(&self.script).stdin(&self.stdin))
    }

    fn python(
        request: &Request<'_>,
        module: &Module,
        protocol: &Protocol<'_>,
        arguments: Map,
    ) -> Result<Self> {
        let python = Python::find(request.shell, request.call.module)?;
        let unpack = format!(
            "cat >../code.zip && {python} -I -m zipfile -e ../code.zip . && rm ../code.zip"
        );
        let bundles = request.catalog.bundles_for(module, request.call.folders)?;
        for bundle in &bundles {
            let store = Script::new(&unpack).stdin(&bundle.zip);
            request.shell.once(&bundle.place, &bundle.source, || send(request, "", store))?;
        }
        send_module(request, module, &format!("{}.py", module.name))?;
        let name = format!("{}.{}", module.package, module.name);
        let on_exception = if protocol.has_error_records() { "report" } else { "crash" };
        let limit = limit_open_files(request.shell.vars)?;
        let run = |file| format!("{limit}export KKVARS_TMP; exec {python} {}", code_path(file));
        let mut launch = Self {
            script: format!("{} {} {on_exception}", run(START_FILE), quote(&name)),
            stdin: json(map! {"ANSIBLE_MODULE_ARGS": arguments})?.into_bytes(),
            fork: None,
        };
        // Only ansible-core's own code is known to be as good when it was imported earlier.
        if let [core, others @ ..] = &bundles[..]
            && !others.iter().any(|other| other.replaces_files_of(core))
        {
            let python = format!("{} {python}", run(WARM_FILE));
            launch.fork = Some(Fork { python, arguments: [name, on_exception.to_owned()] });
        }
        Ok(launch)
    }

    /// Runs the module's own file on a file of `arguments`.
    fn program(request: &Request<'_>, module: &Module, arguments: String) -> Result<Self> {
        let program = send_module(request, module, &module.name)?;
        Ok(Self::on_file(
            &format!("{} {program}", interpreter(request, module)?),
            arguments.into_bytes(),
        ))
    }

    /// Runs `command` with one more argument: a file that holds `text`.
    fn on_file(command: &str, text: Vec<u8>) -> Self {
        Self {
            script: format!("cat >{ARGUMENTS_FILE} && exec {command} {ARGUMENTS_FILE} </dev/null"),
            stdin: text,
            fork: None,
        }
    }
}

fn json(arguments: Map) -> Result<String> {
    python_json(&arguments.into(), &JsonOptions::default())
}

/// Runs `store` in a folder of the code.
fn send(request: &Request<'_>, folder: &str, store: Script<'_>) -> Result<()> {
    let folder = code_path(folder);
    let script = format!("mkdir -p {folder} && cd {folder} && {}", store.text);
    let output = request.shell.run(Script::new(&script).stdin(store.stdin))?;
    output.success().map_err(|error| error.context("the module's code can't be unpacked"))?;
    Ok(())
}

/// Returns the module's path on the host, as a shell word.
fn send_module(request: &Request<'_>, module: &Module, file: &str) -> Result<String> {
    let folder = module.package.replace('.', "/");
    let place = format!("{folder}/{file}");
    request.shell.once(&place, &module.path.to_string_lossy(), || {
        let word = quote(&format!("./{file}"));
        // Another play's module of this name may have been compiled within the same second.
        let compiled = quote(&format!("__pycache__/{}.", module.name));
        let store = format!("cat >{word} && chmod u+x {word} && rm -f {compiled}*");
        send(request, &folder, Script::new(&store).stdin(&module.code))
    })?;
    Ok(code_path(&place))
}

fn code_path(inside: &str) -> String {
    format!("\"$KKVARS_TMP\"/{}", quote(&format!("{CODE_FOLDER}/{inside}")))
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
