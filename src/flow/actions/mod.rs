//! The modules that run on the controller, and the work of those that write variables.

mod include_vars;
mod inventory;
mod variables;

pub(crate) use include_vars::include_vars;
pub(crate) use inventory::{GROUP_OPTIONS, NAME_OPTIONS, add_host, group_by};
pub(crate) use variables::{add_hostvars, result, set_fact, with_rendered_names};

use super::keywords::{as_flag, as_number, mismatch};
use super::{Write, items_of, made_from};
use crate::error::{Error, Result};
use crate::playbook::{Call, Task};
use crate::store::Scope;
use crate::template::builtin_name;
use crate::value::{Map, Value};

/// A module that runs on the controller.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    AddHost,
    AddHostvars,
    Assert,
    Debug,
    Fail,
    GroupBy,
    IncludeVars,
    Pause,
    Result,
    SetFact,
    SetStats,
    ValidateArgumentSpec,
}

impl Action {
    pub fn named(module: &str) -> Option<Self> {
        Some(match builtin_name(module) {
            "add_host" => Self::AddHost,
            "add_hostvars" => Self::AddHostvars,
            "assert" => Self::Assert,
            "debug" => Self::Debug,
            "fail" => Self::Fail,
            "group_by" => Self::GroupBy,
            "include_vars" => Self::IncludeVars,
            "pause" => Self::Pause,
            "result" => Self::Result,
            "set_fact" => Self::SetFact,
            "set_stats" => Self::SetStats,
            "validate_argument_spec" => Self::ValidateArgumentSpec,
            _ => return None,
        })
    }

    /// Its options, or `None` if any name is one.
    fn options(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::AddHost | Self::Result | Self::SetFact => return None,
            Self::AddHostvars => &["hosts", "vars"],
            Self::Assert => &["that", "fail_msg", "msg", "success_msg", "quiet"],
            Self::Debug => &["msg", "var", "verbosity"],
            Self::Fail => &["msg"],
            Self::GroupBy => &["key", "parents"],
            Self::IncludeVars => include_vars::OPTIONS,
            Self::Pause => &["minutes", "seconds", "prompt", "echo"],
            Self::SetStats => &["data", "per_host", "aggregate"],
            Self::ValidateArgumentSpec => {
                &["argument_spec", "provided_arguments", "validate_args_context"]
            }
        })
    }

    /// The options that it is given as they were written.
    pub fn unrendered(self) -> &'static [&'static str] {
        match self {
            Self::Assert => &["that"],
            Self::AddHostvars => &["vars"],
            _ => &[],
        }
    }

    /// Whether it runs for the first host only.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::AddHost | Self::Pause)
    }

    /// Whether its writes land at once, so that a merge that is refused fails this task alone.
    /// Hosts then take turns in their order.
    pub fn writes_at_once(self) -> bool {
        matches!(self, Self::AddHostvars | Self::Result)
    }

    /// Refuses an argument that is none of its options. `module` is its name.
    pub fn check_arguments(self, module: &str, args: &Map) -> Result<()> {
        let options = self.options();
        for (key, value) in args.iter() {
            let name = key.text();
            if options.is_some_and(|options| options.contains(&&*name)) {
                continue;
            }
            if name == Call::FREE_FORM {
                let words = value.shown();
                return Err(Error::invalid(format!(
                    "{module} takes key=value arguments, and '{words}' is not one"
                )));
            }
            if let Some(options) = options {
                let error = Error::invalid(format!("{module} has no option '{}'", key.shown()));
                return Err(error.at(key.origin()).suggesting(&key.shown(), options));
            }
        }
        Ok(())
    }
}

/// What an action works with, on one host.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a, 'r> {
    pub task: &'a Task,
    pub scope: &'a Scope<'r>,
    /// The rendered arguments.
    pub args: &'a Map,
}

/// What an action gives.
pub(crate) struct Output {
    /// The fields of its result.
    pub fields: Map,
    pub writes: Vec<Write>,
}

impl From<Map> for Output {
    fn from(fields: Map) -> Self {
        Self { fields, writes: Vec::new() }
    }
}

impl<'a> Input<'a, '_> {
    /// An option, unless it is absent or null.
    pub fn option(self, name: &str) -> Option<&'a Value> {
        self.args.get(name).filter(|value| !value.is_null())
    }

    pub fn required(self, name: &str) -> Result<&'a Value> {
        let module = self.task.call.name();
        self.option(name)
            .ok_or_else(|| Error::invalid(format!("{module} needs the option '{name}'")))
    }

    pub fn flag(self, name: &str) -> Result<Option<bool>> {
        self.option(name).map(|value| as_flag(value, name)).transpose()
    }

    pub fn number(self, name: &str) -> Result<Option<f64>> {
        self.option(name).map(|value| as_number(value, name)).transpose()
    }

    /// An option that is a map; an empty one if it is absent. The entries of a secret are secrets.
    pub fn map(self, name: &str) -> Result<Map> {
        let Some(value) = self.option(name) else { return Ok(Map::new()) };
        let Some(entries) = value.as_map() else { return Err(mismatch(value, name, "a map")) };
        Ok(entries.cloned().map(|(key, item)| (key, item.secret_if(value.is_secret()))).collect())
    }
}

/// The fields of a result.
pub(crate) fn fields<const N: usize>(entries: [(&str, Value); N]) -> Map {
    Map::from_iter(entries)
}

/// A list's items as text, or the parts of text between commas.
fn names(value: &Value) -> Vec<Value> {
    if value.as_list().is_some() {
        return items_of(value).iter().map(|item| made_from(item, item.text().trim())).collect();
    }
    let text = value.text();
    let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
    parts.map(|part| made_from(value, part)).collect()
}
