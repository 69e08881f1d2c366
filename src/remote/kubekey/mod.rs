//! KubeKey's modules that touch a host or a file.
//!
//! A module first renders its arguments, which has no effects, and then acts on them. A
//! [`StandIn`] takes the place of the second half.

mod arguments;
mod certificate;
mod command;
mod download;
mod facts;
mod files;
mod host;
mod http;
mod image;
mod output_file;
mod prometheus;
mod stand_in;

use std::path::{Path, PathBuf};

pub(super) use facts::RememberedFacts;
pub use stand_in::{StandIn, Step};

use super::modules::support::map;
use super::transport::Deadline;
use super::{Call, Pool};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::{Map, Value};
use arguments::{Arguments, Parameters};

/// A task's way to its Go templates and its files.
pub(crate) trait Renderer {
    /// What `template` prints, with `extra` laid over the host's variables.
    fn render(&self, template: &Value, extra: &Map) -> Result<Value>;

    /// The folder of the task's role, or else of its playbook.
    fn folder(&self) -> &Path;
}

struct Module {
    name: &'static str,
    parameters: Parameters,
    run: fn(&Job) -> Result<Map>,
}

const MODULES: &[Module] = &[
    Module { name: "command", parameters: command::PARAMETERS, run: command::run },
    Module { name: "shell", parameters: command::PARAMETERS, run: command::run },
    Module { name: "copy", parameters: files::COPY, run: files::send },
    Module { name: "template", parameters: files::TEMPLATE, run: files::send },
    Module { name: "fetch", parameters: files::FETCH, run: files::fetch },
    Module { name: "setup", parameters: facts::PARAMETERS, run: facts::run },
    Module { name: "gen_cert", parameters: certificate::PARAMETERS, run: certificate::run },
    Module { name: "http_get_file", parameters: download::PARAMETERS, run: download::run },
    Module { name: "image", parameters: image::PARAMETERS, run: image::run },
    Module { name: "prometheus", parameters: prometheus::PARAMETERS, run: prometheus::run },
];

/// What a module works with.
struct Job<'a> {
    pool: &'a Pool,
    loader: &'a Loader,
    call: &'a Call<'a>,
    renderer: &'a dyn Renderer,
    args: Arguments,
}

impl Job<'_> {
    /// Fails once the run is cancelled.
    fn check_cancelled(&self) -> Result<()> {
        Ok(Deadline::when_cancelled(&self.pool.cancelled).check()?)
    }

    /// A variable of the task's host as text. It is empty if it isn't set.
    fn variable(&self, name: &str) -> Result<String> {
        Ok(match self.call.vars.variable(name)? {
            Some(value) if !value.is_null() => value.text().into_owned(),
            _ => String::new(),
        })
    }

    /// Where KubeKey keeps its files on the controller.
    fn work_dir(&self) -> Result<PathBuf> {
        let given = self.variable("work_dir")?;
        Ok(self.loader.absolute(if given.is_empty() { "kubekey" } else { &given }))
    }
}

impl Pool {
    /// Runs a module on the call's arguments as they are written.
    ///
    /// The result has `stdout`, `stderr` and `error`, which is empty on success, and `setup`'s has
    /// `facts`. An `Err` is a fault of the playbook, or a host that can't be reached.
    pub fn run_kubekey(&self, call: &Call<'_>, renderer: &dyn Renderer) -> Result<Map> {
        let Some(module) = MODULES.iter().find(|module| module.name == call.module) else {
            return Err(Error::unsupported(format!("KubeKey has no module '{}'", call.module)));
        };
        if call.settings.check {
            return Err(Error::unsupported("KubeKey's modules have no check mode"));
        }
        let args = Arguments::render(module, call.args, renderer, &self.loader)?;
        let job = Job { pool: self, loader: &self.loader, call, renderer, args };
        let outcome = match &self.options.stand_in {
            Some(stand_in) => stand_in.perform(&Step(&job)),
            None => (module.run)(&job),
        };
        match outcome.map_err(|error| job.args.secrets().mask_error(error)) {
            Err(error) if error.kind() == ErrorKind::Io => {
                let cause = error.to_string();
                Ok(map! {"stdout": "failed", "stderr": &cause, "error": &cause})
            }
            outcome => outcome,
        }
    }
}

/// The result of a module that succeeded.
fn answer(stdout: impl Into<Value>) -> Map {
    map! {"stdout": stdout.into(), "stderr": "", "error": ""}
}

/// A failure that is the world's and not the playbook's.
fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Io, message)
}
