//! The modules that need only a POSIX shell on the host.
//!
//! The controller decides and the host's shell acts: one script reports how things are, and a
//! second, if anything differs, changes them.

mod command;
mod copy;
mod edit;
mod fetch;
mod file;
mod find;
mod ping;
mod script;
mod setup;
mod stat;
pub(crate) mod support;
mod tempfile;
mod template;
mod unarchive;

pub(crate) use command::set_duration;
pub(crate) use setup::DISCOVERED_PYTHON;

use super::Task;
use crate::error::Result;
use crate::value::Map;

/// Returns the task's result. An error fails the task with its message, as does `failed: true` in
/// the result.
pub(crate) type Module = fn(&Task<'_>) -> Result<Map>;

macro_rules! modules {
    ($($name:literal => $run:path, $options:path;)+) => {
        const MODULES: &[(&str, Module)] = &[
            $(($name, |task| support::run(task, $name, $options, $run))),+
        ];
    };
}

modules! {
    "blockinfile" => edit::block::run, edit::block::OPTIONS;
    "command" => command::command, command::COMMAND_OPTIONS;
    "copy" => copy::run, copy::OPTIONS;
    "fetch" => fetch::fetch, fetch::FETCH_OPTIONS;
    "file" => file::run, file::OPTIONS;
    "find" => find::run, find::OPTIONS;
    "lineinfile" => edit::line::run, edit::line::OPTIONS;
    "ping" => ping::run, ping::OPTIONS;
    "raw" => command::raw, command::RAW_OPTIONS;
    "replace" => edit::replace::run, edit::replace::OPTIONS;
    "script" => script::run, script::OPTIONS;
    "setup" => setup::run, setup::OPTIONS;
    "shell" => command::shell, command::SHELL_OPTIONS;
    "slurp" => fetch::slurp, fetch::SLURP_OPTIONS;
    "stat" => stat::run, stat::OPTIONS;
    "tempfile" => tempfile::run, tempfile::OPTIONS;
    "template" => template::run, template::OPTIONS;
    "unarchive" => unarchive::run, unarchive::OPTIONS;
}

/// The native module with this short name.
pub(crate) fn find(name: &str) -> Option<Module> {
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, module)| *module)
}
