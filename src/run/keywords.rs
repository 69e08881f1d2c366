//! Rendering a task's keywords for one host.

use std::time::Duration;

use super::Runner;
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Keyword, Keywords, Play, Task, builtin_name, one_or_many};
use crate::remote::{Background, Settings};
use crate::store::Scope;
use crate::value::{Kind, Map, Value, python};

/// A value rendered, unless it is absent, null or `omit`.
pub(super) fn given(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<Value>> {
    let Some(written) = written else { return Ok(None) };
    let value = scope
        .render(written)
        .map_err(|error| error.context(format_args!("in '{name}'")).at(written.origin()))?;
    Ok((!matches!(value.kind(), Kind::Null | Kind::Omit)).then(|| value.at(written.origin())))
}

pub(super) fn as_flag(value: &Value, name: &str) -> Result<bool> {
    python::boolean(value).ok_or_else(|| mismatch(value, name, "true or false"))
}

pub(super) fn as_number(value: &Value, name: &str) -> Result<f64> {
    let number = python::float(value).or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite()).ok_or_else(|| mismatch(value, name, "a number"))
}

pub(super) fn seconds(number: f64) -> Duration {
    Duration::from_secs_f64(number.clamp(0.0, u32::MAX.into()))
}

pub(super) fn mismatch(value: &Value, name: &str, wanted: &str) -> Error {
    Error::invalid(format!("'{name}' must be {wanted}, not {value:?}")).at(value.origin())
}

pub(super) fn flag(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<bool>> {
    given(scope, written, name)?.map(|value| as_flag(&value, name)).transpose()
}

pub(super) fn number(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<f64>> {
    given(scope, written, name)?.map(|value| as_number(&value, name)).transpose()
}

/// A task's inherited keywords as one host sees them.
#[derive(Clone, Copy)]
pub(super) struct Inherited<'a, 's> {
    pub keywords: &'a Keywords,
    pub scope: &'a Scope<'s>,
}

impl Inherited<'_, '_> {
    /// The innermost value. One that is `omit` gives way to the next.
    pub fn value(self, keyword: Keyword) -> Result<Option<Value>> {
        let mut values = self.keywords.all(keyword).rev();
        values
            .find_map(|written| given(self.scope, Some(written), keyword.name()).transpose())
            .transpose()
    }

    pub fn flag(self, keyword: Keyword) -> Result<Option<bool>> {
        self.value(keyword)?.map(|value| as_flag(&value, keyword.name())).transpose()
    }

    pub fn is_on(self, keyword: Keyword) -> Result<bool> {
        Ok(self.flag(keyword)? == Some(true))
    }

    pub fn number(self, keyword: Keyword) -> Result<Option<f64>> {
        self.value(keyword)?.map(|value| as_number(&value, keyword.name())).transpose()
    }

    fn text(self, keyword: Keyword) -> Result<Option<String>> {
        Ok(self.value(keyword)?.map(|value| python::text(&value).into_owned()))
    }

    /// The first condition of `when` that doesn't hold, as written.
    pub fn false_condition(self) -> Result<Option<Value>> {
        first_false(self.scope, self.keywords.all(Keyword::When), "when")
    }

    /// The maps of `environment` as one. While facts are gathered, a map that needs them is left out.
    pub fn environment(self, gathers_facts: bool) -> Result<Map> {
        let mut all = Map::new();
        for written in self.keywords.all(Keyword::Environment) {
            let value = match given(self.scope, Some(written), "environment") {
                Err(error) if gathers_facts && error.kind() == ErrorKind::Undefined => continue,
                value => value?.unwrap_or_default(),
            };
            for map in one_or_many(&value).iter().filter(|map| map.as_str() != Some("")) {
                let entries = map
                    .as_map()
                    .ok_or_else(|| mismatch(map, "environment", "a map").at(written.origin()))?;
                all.extend(
                    entries.cloned().map(|(name, text)| (name, text.secret_if(value.is_secret()))),
                );
            }
        }
        Ok(all)
    }

    /// All that the connection and the module need to know.
    pub fn settings(
        self,
        task: &Task,
        environment: &Map,
        no_log: bool,
        runner: &Runner,
    ) -> Result<Settings> {
        let time = |written: &Option<Value>, name| {
            Ok::<_, Error>(number(self.scope, written.as_ref(), name)?.map(seconds))
        };
        let port = self.value(Keyword::Port)?.map(|port| {
            python::text(&port)
                .trim()
                .parse()
                .map_err(|_| mismatch(&port, "port", "a number up to 65535"))
        });
        let poll = time(&task.poll, "poll")?;
        let limit = time(&task.background, "async")?.filter(|limit| !limit.is_zero());
        Ok(Settings {
            connection: self.text(Keyword::Connection)?,
            remote_user: self.text(Keyword::RemoteUser)?,
            port: port.transpose()?,
            escalate: self.flag(Keyword::Become)?,
            become_user: self.text(Keyword::BecomeUser)?,
            become_method: self.text(Keyword::BecomeMethod)?,
            become_flags: self.text(Keyword::BecomeFlags)?,
            become_exe: self.text(Keyword::BecomeExe)?,
            environment: environment
                .iter()
                .map(|(name, text)| (python::text(name).into(), python::text(text).into()))
                .collect(),
            timeout: self.timeout(runner)?,
            background: limit.map(|limit| Background { limit, poll }),
            check: self.flag(Keyword::CheckMode)?.unwrap_or(runner.options.check),
            diff: self.flag(Keyword::Diff)?.unwrap_or(runner.options.diff),
            no_log,
            verbosity: runner.options.verbosity,
        })
    }

    pub fn timeout(self, runner: &Runner) -> Result<Option<Duration>> {
        let configured =
            || runner.loader.config().integer("TASK_TIMEOUT").map(|limit| limit as f64);
        Ok(self
            .number(Keyword::Timeout)?
            .or_else(configured)
            .map(seconds)
            .filter(|limit| !limit.is_zero()))
    }

    /// What `module_defaults` gives `module`, not yet rendered. An inner entry replaces an outer one whole.
    pub fn module_defaults(self, module: &str, play: &Play, runner: &Runner) -> Result<Vec<Value>> {
        let mut entries = Map::new();
        for written in self.keywords.all(Keyword::ModuleDefaults) {
            let map = written
                .as_map()
                .ok_or_else(|| mismatch(written, "module_defaults", "a map that is written out"))?;
            entries.extend(
                map.iter().map(|(name, args)| (builtin_name(&name.to_string()).to_owned(), args)),
            );
        }
        let is_module = |name: &str| {
            let short = |full: &str, short: &str| {
                full.rsplit_once('.').is_some_and(|(_, last)| last == short)
            };
            name == module
                || short(name, module)
                || short(module, name)
                || (name, module) == ("setup", "gather_facts")
        };
        let (mut of_groups, mut own) = (Vec::new(), Vec::new());
        for (name, args) in entries.iter() {
            let text = name.as_str().unwrap_or_default();
            match text.strip_prefix("group/") {
                Some(group) => {
                    let members = play
                        .action_group(group, &runner.loader)
                        .map_err(|error| error.at(args.origin()))?;
                    of_groups.extend(
                        members.iter().any(|member| is_module(member)).then(|| args.clone()),
                    );
                }
                None => own.extend(is_module(text).then(|| args.clone())),
            }
        }
        Ok([of_groups, own].concat())
    }
}

/// The first of `conditions` that doesn't hold, as written.
pub(super) fn first_false<'v>(
    scope: &Scope,
    conditions: impl IntoIterator<Item = &'v Value>,
    name: &str,
) -> Result<Option<Value>> {
    for condition in conditions {
        let holds = scope.condition(condition);
        if !holds
            .map_err(|error| error.context(format_args!("in '{name}'")).at(condition.origin()))?
        {
            return Ok(Some(condition.clone().into_plain()));
        }
    }
    Ok(None)
}
