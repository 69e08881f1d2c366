//! Calls the filters, tests and lookups that run in Python.

mod serving;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use arcstr::ArcStr;

use super::lookups::permit_exec;
use crate::error::{Cause, Error, ErrorKind, PluginKind, Result};
use crate::project::Loader;
use crate::project::sidecar::{Request, gives_secrets, no_calls};
use crate::python::{Args, kind_of};
use crate::template::access::is_host_map;
use crate::template::calls::{Given, is_own_refusal};
use crate::template::effects::{Effects, held_back};
use crate::template::{Runtime, withheld_if};
use crate::value::{Kind, Map, Value};

/// The lookups of collections that read nothing but variables, settings, their terms and files.
const PURE_LOOKUPS: [&str; 13] = [
    "ansible.builtin.config",
    "ansible.utils.get_path",
    "ansible.utils.index_of",
    "ansible.utils.to_paths",
    "ansible.utils.validate",
    "cartesian",
    "community.general.cartesian",
    "community.general.collection_version",
    "community.general.dependent",
    "community.general.filetree",
    "community.general.merge_variables",
    "community.general.binary_file",
    "filetree",
];

/// A plugin that only Ansible's own loader can find and run.
#[derive(Clone)]
pub(crate) struct PythonPlugin {
    pub kind: PluginKind,
    pub name: ArcStr,
    /// The project's file that defines it, unless it is a collection's or only Python can tell.
    pub file: Option<PathBuf>,
}

impl PythonPlugin {
    fn subject(&self) -> String {
        format!("the {} '{}'", self.kind, self.name)
    }

    fn request(&self, kind: &'static str, loader: &Loader) -> Request {
        let mut request = Request::new(kind, self.subject())
            .for_plugin(&self.name)
            .with("kind", self.kind.to_string())
            .with("name", &self.name);
        if let Some(file) = &self.file {
            request = request.with("file", &*loader.on_disk(file));
        }
        request
    }

    pub fn exists(&self, loader: &Loader) -> Result<bool> {
        let request = self.request("templates.exists", loader).repeatable();
        Ok(loader.ask_python(request, &no_calls)?.as_bool() == Some(true))
    }

    pub fn missing(&self) -> Error {
        let error = Error::unsupported(format!("there is no {} named '{}'", self.kind, self.name))
            .with_cause(Cause::UnknownPlugin { kind: self.kind, name: self.name.to_string() });
        match self.name.rsplit_once('.') {
            Some((collection, _)) => error.with_hint(format!("is {collection} installed?")),
            None => error,
        }
    }
}

impl Runtime<'_> {
    /// A lookup has no `input`, and gives a list. What is undefined comes back as a `Failed` value.
    pub(in crate::template) fn call_python(
        &self,
        plugin: &PythonPlugin,
        input: Option<&Value>,
        args: Args,
    ) -> Result<Value> {
        // Nothing tells whether it draws on chance, the clock or a state of its own.
        self.mark_impure();
        self.charge(100)?;
        let prepare = |value: &Value| self.for_python(&self.completed(value.clone())?);
        let mut given = Given::converted(args, prepare)?;
        if let Some(input) = input {
            given.positional.insert(0, prepare(input)?);
        }
        let args = given.as_args();
        for value in args.values() {
            if let Some(refusal) = refusal_in(value) {
                return Err(refusal);
            }
            if value.defined().is_err_and(|error| error.kind() != ErrorKind::Undefined) {
                return Ok(value.clone());
            }
        }
        let run = || self.giving_postponed(false, || self.run_in_python(plugin, args));
        match self.session.nested(|| self.once("python", &(&plugin.name).into(), args, run)) {
            Err(error) if error.kind() == ErrorKind::Undefined => Ok(Value::failed(error)),
            result => result,
        }
    }

    fn run_in_python(&self, plugin: &PythonPlugin, args: Args) -> Result<Value> {
        let mut request = plugin
            .request("templates.call", self.loader())
            .with("args", args.positional.iter().collect::<Value>())
            .with("kwargs", args.named.iter().cloned().collect::<Map>())
            .with("holds_failure", args.values().any(Value::holds_failure));
        if plugin.kind == PluginKind::Lookup {
            self.permit_lookup(plugin)?;
            let folder = self.search_path().pop().unwrap_or_default();
            request = request.with("folder", &*self.loader().on_disk(folder));
        } else {
            request = request.repeatable();
        }

        let saw_secret = Cell::new(args.values().any(Value::holds_secret));
        let refusal = RefCell::new(None);
        let answer = self.loader().ask_python(&request, &|call, arguments| {
            let answer = self.serve_python(call, arguments);
            let seen = answer.clone().unwrap_or_else(Value::failed);
            saw_secret.set(saw_secret.get() || seen.holds_secret());
            if let Some(error) = refusal_in(&seen) {
                refusal.replace(Some(error));
            }
            answer
        });
        // The plugin may have taken it for something undefined, and gone on.
        if let Some(refusal) = refusal.into_inner() {
            return Err(refusal);
        }
        let is_secret = saw_secret.get() || request.opened_vault();
        let withheld = |error: Error| match error.kind() {
            ErrorKind::Refused | ErrorKind::Unsupported => error,
            _ => withheld_if(is_secret, error, &plugin.subject()),
        };
        let answer = answer.map_err(withheld)?;
        let Some([result]) = answer.as_list() else { return Err(plugin.missing()) };
        result.defined().map_err(withheld)?;
        // Only a lookup may give templates, such as those of a file that it loaded.
        let result = match plugin.kind {
            PluginKind::Lookup => result.clone(),
            _ => result.clone().into_plain(),
        };
        let result = self.completed(self.variables.resolve(None, &result))?;
        self.limits().admit(result.secret_if(is_secret || gives_secrets(&plugin.name)))
    }

    fn permit_lookup(&self, plugin: &PythonPlugin) -> Result<()> {
        if PURE_LOOKUPS.contains(&plugin.name.as_str()) {
            return Ok(());
        }
        if plugin.file.is_none() {
            self.session.begin_action()?;
            return permit_exec(self, &format!("run {}", plugin.subject()));
        }
        // The project's own needs no permission, and still runs only if its value is read.
        if self.session.is_attempt() {
            self.session.note(Effects::HELD_BACK);
            return Err(held_back());
        }
        Ok(())
    }

    /// `value` with no objects left in it but `hostvars` and its entries, which Python reads
    /// lazily.
    fn for_python(&self, value: &Value) -> Result<Value> {
        if !value.holds_internal() || is_host_map(value) {
            return Ok(value.clone());
        }
        let opened = self.opened(value)?;
        if let Kind::Object(_) = opened.kind() {
            let message = format!("{} can't be given to a Python plugin", kind_of(value));
            return Err(Error::unsupported(message));
        }
        self.session.nested(|| opened.try_map_children(|child| self.for_python(child)))
    }
}

/// A failure in `value` that a run of Ansible would not have. A cycle fails only what uses the
/// value.
fn refusal_in(value: &Value) -> Option<Error> {
    match value.kind() {
        Kind::Failed(error) if is_own_refusal(error) && error.kind() != ErrorKind::Cycle => {
            Some(error.clone())
        }
        Kind::Failed(error) if error.kind() == ErrorKind::Unknown => Some(error.clone()),
        _ if value.holds_failure() => value.children().find_map(refusal_in),
        _ => None,
    }
}
