//! The modules that run on the controller.

mod argument_spec;
mod basic;
mod include_vars;
mod inventory;
mod pause;
mod variables;

use super::keywords::{as_flag, as_number, mismatch};
use super::step::Step;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::Call;
use crate::store::{Resolver, Scope};
use crate::value::{Map, Value, python};

pub(super) struct Module {
    name: &'static str,
    run: fn(&mut Job) -> Result<Map>,
    /// Its options, or none if any name is one.
    options: Option<&'static [&'static str]>,
    /// The options that it is given as they were written.
    pub unrendered: &'static [&'static str],
    /// Whether it runs for the first host only.
    pub runs_once: bool,
    /// Whether it writes to the store itself, so that hosts must take turns in their order.
    pub writes_in_order: bool,
}

const fn module(
    name: &'static str,
    run: fn(&mut Job) -> Result<Map>,
    options: Option<&'static [&'static str]>,
) -> Module {
    Module { name, run, options, unrendered: &[], runs_once: false, writes_in_order: false }
}

const MODULES: &[Module] = &[
    module("debug", basic::debug, Some(&["msg", "var", "verbosity"])),
    module("fail", basic::fail, Some(&["msg"])),
    Module {
        unrendered: &["that"],
        ..module(
            "assert",
            basic::assert,
            Some(&["that", "fail_msg", "msg", "success_msg", "quiet"]),
        )
    },
    module("set_fact", variables::set_fact, None),
    module("set_stats", variables::set_stats, Some(&["data", "per_host", "aggregate"])),
    module("include_vars", include_vars::run, Some(include_vars::OPTIONS)),
    Module { runs_once: true, ..module("add_host", inventory::add_host, None) },
    module("group_by", inventory::group_by, Some(&["key", "parents"])),
    Module {
        runs_once: true,
        ..module("pause", pause::run, Some(&["minutes", "seconds", "prompt", "echo"]))
    },
    module(
        "validate_argument_spec",
        argument_spec::run,
        Some(&["argument_spec", "provided_arguments", "validate_args_context"]),
    ),
    Module {
        unrendered: &["vars"],
        writes_in_order: true,
        ..module("add_hostvars", variables::add_hostvars, Some(&["hosts", "vars"]))
    },
    Module { writes_in_order: true, ..module("result", variables::result, None) },
];

pub(super) fn find(name: &str) -> Option<&'static Module> {
    MODULES.iter().find(|module| module.name == name)
}

impl Module {
    pub fn run(&self, job: &mut Job) -> Result<Map> {
        let is_unknown = |key: &&Value| match (self.options, key.as_str()) {
            (Some(options), name) => !name.is_some_and(|name| options.contains(&name)),
            (None, name) => name == Some(Call::FREE_FORM),
        };
        match job.args.iter().find(|(key, _)| is_unknown(key)) {
            Some((key, words)) if key.as_str() == Some(Call::FREE_FORM) => Err(Error::invalid(
                format!("{} takes key=value arguments, and '{words}' is not one", self.name),
            )),
            Some((key, _)) => Err(Error::invalid(format!("{} has no option '{key}'", self.name))
                .at(key.origin())
                .suggesting(&key.to_string(), self.options.unwrap_or_default())),
            None => (self.run)(job),
        }
    }
}

/// What a module on the controller works with.
pub(super) struct Job<'a, 'b, 'r> {
    pub step: &'a Step<'a, 'b>,
    pub resolver: &'r Resolver<'r>,
    pub scope: &'a Scope<'r>,
    pub host: HostId,
    pub args: &'a Map,
    pub turn: &'a mut Turn,
}

impl<'a> Job<'a, '_, '_> {
    /// An option, unless it is absent or null.
    fn option(&self, name: &str) -> Option<&'a Value> {
        self.args.get(name).filter(|value| !value.is_null())
    }

    fn required(&self, name: &str) -> Result<&'a Value> {
        self.option(name).ok_or_else(|| {
            Error::invalid(format!("{} needs the option '{name}'", self.step.task.call.name()))
        })
    }

    fn text(&self, name: &str) -> Option<String> {
        self.option(name).map(|value| python::text(value).into_owned())
    }

    fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.option(name).map(|value| as_flag(value, name)).transpose()
    }

    fn number(&self, name: &str) -> Result<Option<f64>> {
        self.option(name).map(|value| as_number(value, name)).transpose()
    }

    fn map(&self, name: &str) -> Result<Option<&'a Map>> {
        self.option(name)
            .map(|value| value.as_map().ok_or_else(|| mismatch(value, name, "a map")))
            .transpose()
    }
}

/// A list's items, or the parts of text between commas.
fn names(value: &Value) -> Vec<String> {
    match value.as_list() {
        Some(items) => items.iter().map(|item| python::text(item).trim().to_owned()).collect(),
        None => python::text(value)
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(Into::into)
            .collect(),
    }
}

fn fields<const N: usize>(entries: [(&str, Value); N]) -> Map {
    Map::from_iter(entries)
}
