//! The steps that an action plugin takes on a host. Each is like [`Pool::run`] in how it ends.

use std::path::{Path, PathBuf};

use super::bridge::Found;
use super::modules::support::map;
use super::request::Request;
use super::transport::{ScriptKind, describe};
use super::{Call, Connection, Pool, Script, actions, quote};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Map, Value};

impl Pool {
    /// The name of the action plugin that steers a call, if one does.
    pub fn action_plugin(&self, call: &Call<'_>) -> Result<Option<String>> {
        self.action_plugin_of(call.module, call.folders, call.collections)
    }

    /// The same for a module, where `folders` and `collections` are as in [`Call`].
    pub fn action_plugin_of(
        &self,
        module: &str,
        folders: &[PathBuf],
        collections: &[String],
    ) -> Result<Option<String>> {
        match self.catalog.find(module, folders, collections)? {
            Found::ActionPlugin { name, .. } => Ok(Some(name)),
            Found::Native(_) | Found::Bridged(_) => Ok(None),
        }
    }

    pub fn describe_connection(&self, call: &Call<'_>) -> Result<Map> {
        let mut description = self.with_request(call, |request| describe(request.shell.vars))?;
        description.remove("changed");
        Ok(description)
    }

    /// Runs a module without its action.
    pub fn run_module_alone(&self, call: &Call<'_>) -> Result<Map> {
        self.with_request(call, |request| {
            let found = self.catalog.find(call.module, call.folders, call.collections)?;
            run_alone(request, found)
        })
    }

    /// Gives `rc`, and `stdout` and `stderr` as bytes.
    pub fn run_script(&self, call: &Call<'_>, text: &str, stdin: &[u8]) -> Result<Map> {
        self.with_request(call, |request| {
            request.shell.script_kind.set(ScriptKind::User);
            let output = request.shell.run(Script::new(text).stdin(stdin))?;
            Ok(map! {
                "rc": output.status,
                "stdout": Value::bytes(output.stdout),
                "stderr": Value::bytes(output.stderr),
            })
        })
    }

    /// Streams a file of the controller to `destination`.
    pub fn upload(&self, call: &Call<'_>, file: &Path, destination: &str) -> Result<Map> {
        self.with_request(call, |request| {
            let loader = request.loader();
            let Some(metadata) = loader.metadata(file)? else {
                return Err(Error::new(ErrorKind::Io, format!("{} is not there", file.display())));
            };
            let text = format!("cat >{}", quote(destination));
            let mut content = loader.stream(file)?;
            request.shell.run_from(Script::new(&text), &mut content, metadata.len)?.success()?;
            Ok(Map::new())
        })
    }
}

fn run_alone(request: Request<'_>, found: Found) -> Result<Map> {
    match found {
        // A native module does the work of Ansible's action too: its `copy` reads `src` on the
        // controller.
        Found::Native(name) => request.run_builtin(&name),
        Found::Bridged(module) => actions::run_bridged(request, &module),
        Found::ActionPlugin { module: Some(module), .. } => run_alone(request, *module),
        Found::ActionPlugin { name, module: None } => {
            Err(Error::invalid(format!("'{name}' is only an action plugin, and no module")))
        }
    }
}
