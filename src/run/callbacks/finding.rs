//! Which callbacks a playbook may have. Finding none takes no Python.

use std::path::PathBuf;

use indexmap::IndexMap;

use crate::error::Result;
use crate::playbook::Playbook;
use crate::project::python_module;
use crate::run::Runner;
use crate::run::preflight::library_folders;
use crate::template::builtin_name;

/// Why a callback is loaded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AskedBy {
    StdoutCallback,
    CallbacksEnabled,
    /// It lies in a folder of callbacks, and takes part unless it waits to be enabled.
    Folder,
}

impl AskedBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::StdoutCallback => "stdout_callback",
            Self::CallbacksEnabled => "callbacks_enabled",
            Self::Folder => "folder",
        }
    }
}

/// In the order in which they hear of an event.
pub(super) fn wanted(runner: &Runner, playbook: &Playbook) -> Result<IndexMap<String, AskedBy>> {
    let config = runner.loader.config();
    let in_folders = names_in_folders(runner, playbook)?;
    let mut wanted = IndexMap::new();
    // kkvars prints what Ansible's own `default` does, unless the project has one of that name.
    let stdout = &config.stdout_callback;
    if runner.options.uses_stdout_callback
        && (builtin_name(stdout) != "default" || in_folders.contains(stdout))
    {
        wanted.insert(stdout.clone(), AskedBy::StdoutCallback);
    }
    for name in in_folders {
        if !config.callbacks_enabled.contains(&name) {
            wanted.entry(name).or_insert(AskedBy::Folder);
        }
    }
    for name in config.callbacks_enabled.iter().filter(|name| !name.is_empty()) {
        wanted.entry(name.clone()).or_insert(AskedBy::CallbacksEnabled);
    }
    Ok(wanted)
}

/// As in Ansible, a role that only `include_role` brings in comes too late.
fn names_in_folders(runner: &Runner, playbook: &Playbook) -> Result<Vec<String>> {
    let loader = &runner.loader;
    let mut owners = Vec::from_iter(loader.absolute(playbook.path()).parent().map(PathBuf::from));
    for play in playbook.plays() {
        owners.extend(library_folders(play, play.body(loader)?.sections()));
    }
    owners.sort();
    owners.dedup();
    let beside = owners.iter().map(|owner| owner.join("callback_plugins"));
    let mut names = Vec::new();
    for folder in beside.chain(loader.config().callback_plugins.iter().cloned()) {
        for entry in loader.walk(&folder, 1, |_| true)? {
            names.extend(python_module(&entry).map(str::to_owned));
        }
    }
    names.sort();
    Ok(names)
}
