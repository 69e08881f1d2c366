//! Rendering keywords and conditions for one host.

use std::time::Duration;

use super::items_of;
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Keyword, Keywords, Task};
use crate::store::Scope;
use crate::value::{Kind, Map, Value, python};

/// Ansible's bound on `timeout`, in seconds.
const LONGEST_TIMEOUT: f64 = 100_000_000.0;

/// A task's own and inherited keywords, as one host sees them.
#[derive(Clone, Copy)]
pub(crate) struct TaskKeywords<'a, 'r> {
    task: &'a Task,
    written: &'a Keywords,
    scope: &'a Scope<'r>,
}

impl<'a, 'r> TaskKeywords<'a, 'r> {
    pub fn new(task: &'a Task, scope: &'a Scope<'r>) -> Self {
        Self { task, written: &task.frame.keywords, scope }
    }

    /// The innermost value. One that is null or `omit` gives way to the next.
    pub fn value(self, keyword: Keyword) -> Result<Option<Value>> {
        for written in self.written.all(keyword).rev() {
            if let Some(value) = render(self.scope, Some(written), keyword.name())? {
                return Ok(Some(value));
            }
        }
        Ok(None)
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

    /// The first condition of `when` that doesn't hold, as written.
    pub fn false_condition(self) -> Result<Option<Value>> {
        first_false(self.scope, self.written.all(Keyword::When), "when")
    }

    /// The name under `delegate_to`. Empty text means no delegate, but a template that gives
    /// nothing is a fault: the task must not run on the host itself by mistake.
    pub fn delegate(self) -> Result<Option<Value>> {
        const NAME: &str = "delegate_to";
        for written in self.written.all(Keyword::DelegateTo).rev() {
            if written.as_str() == Some("") {
                break;
            }
            let name = self.scope.render(written).map_err(|error| within(error, NAME, written))?;
            if written.is_null() || matches!(name.kind(), Kind::Omit) {
                continue;
            }
            let name = name.at(written.origin());
            if !python::truthy(&name) || name.as_list().is_some() || name.as_map().is_some() {
                return Err(mismatch(&name, NAME, "a host's name").at(written.origin()));
            }
            return Ok(Some(name));
        }
        Ok(None)
    }

    /// The handlers and topics under `notify`.
    pub fn notified(self) -> Result<Vec<Value>> {
        let names = self.value(Keyword::Notify)?.unwrap_or_default();
        // An item that is a template may itself give a list.
        Ok(items_of(&names).iter().flat_map(items_of).collect())
    }

    /// The maps of `environment` as one.
    pub fn environment(self) -> Result<Map> {
        let mut environment = Map::new();
        // As in Ansible, its text goes to the shell with nothing before it.
        if self.task.call.name() == "raw" {
            return Ok(environment);
        }
        for written in self.written.all(Keyword::Environment) {
            let Some(maps) = self.environment_item(written)? else { continue };
            for map in items_of(&maps) {
                if map.as_str() == Some("") {
                    continue;
                }
                let Some(entries) = map.as_map() else {
                    return Err(mismatch(&map, "environment", "a map").at(written.origin()));
                };
                for (name, value) in entries.cloned() {
                    environment.insert(name, value.secret_if(map.is_secret()));
                }
            }
        }
        Ok(environment)
    }

    /// An entry that extends `ansible_env` is left out until that fact has been gathered.
    fn environment_item(self, written: &Value) -> Result<Option<Value>> {
        let Some(entries) = written.as_map() else {
            return render(self.scope, Some(written), "environment");
        };
        let mut rendered = Map::new();
        for (name, entry) in entries.iter() {
            match self.scope.render(entry) {
                Ok(value) if matches!(value.kind(), Kind::Omit) => {}
                Ok(value) => {
                    rendered.insert(name, value);
                }
                Err(error) if error.missing_variable() == Some("ansible_env") => {}
                Err(error) => return Err(within(error, "environment", entry)),
            }
        }
        Ok(Some(rendered.into()))
    }

    /// How long the task may take. Zero means no limit.
    pub fn timeout(self) -> Result<Option<Duration>> {
        let limit = match self.number(Keyword::Timeout)? {
            Some(limit) => limit,
            None => self.scope.snapshot().loader().config().task_timeout as f64,
        };
        if !(0.0..=LONGEST_TIMEOUT).contains(&limit) {
            let wanted = format!("from 0 to {LONGEST_TIMEOUT} seconds");
            return Err(Error::invalid(format!("'timeout' must be {wanted}, not {limit}")));
        }
        Ok(if limit > 0.0 { Some(seconds(limit)) } else { None })
    }
}

/// The first of `conditions` that doesn't hold, as written. `name` is their keyword.
pub(crate) fn first_false<'v>(
    scope: &Scope,
    conditions: impl IntoIterator<Item = &'v Value>,
    name: &str,
) -> Result<Option<Value>> {
    for condition in conditions {
        if condition.as_str().is_some() && !condition.is_trusted() {
            let error = Error::new(ErrorKind::Refused, "text marked !unsafe is never evaluated");
            return Err(within(error, name, condition));
        }
        let holds = scope.condition(condition).map_err(|error| within(error, name, condition))?;
        if !holds {
            return Ok(Some(condition.clone().into_plain()));
        }
    }
    Ok(None)
}

/// The value of the keyword `name`, unless it is absent, null or `omit`.
pub(crate) fn render(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<Value>> {
    let Some(written) = written else { return Ok(None) };
    let value = scope.render(written).map_err(|error| within(error, name, written))?;
    match value.kind() {
        Kind::Null | Kind::Omit => Ok(None),
        _ => Ok(Some(value.at(written.origin()))),
    }
}

pub(crate) fn flag(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<bool>> {
    render(scope, written, name)?.map(|value| as_flag(&value, name)).transpose()
}

pub(crate) fn number(scope: &Scope, written: Option<&Value>, name: &str) -> Result<Option<f64>> {
    render(scope, written, name)?.map(|value| as_number(&value, name)).transpose()
}

pub(crate) fn as_flag(value: &Value, name: &str) -> Result<bool> {
    python::boolean(value).ok_or_else(|| mismatch(value, name, "true or false"))
}

pub(crate) fn as_number(value: &Value, name: &str) -> Result<f64> {
    let number = match value.as_str() {
        Some(text) => text.trim().parse().ok(),
        None => python::float(value),
    };
    match number {
        Some(number) if number.is_finite() => Ok(number),
        _ => Err(mismatch(value, name, "a number")),
    }
}

pub(crate) fn seconds(number: f64) -> Duration {
    Duration::from_secs_f64(number.clamp(0.0, u32::MAX.into()))
}

pub(crate) fn mismatch(value: &Value, name: &str, wanted: &str) -> Error {
    Error::invalid(format!("'{name}' must be {wanted}, not {value:?}")).at(value.origin())
}

/// `error`, as a fault in the keyword or option `name`.
pub(super) fn within(error: Error, name: &str, written: &Value) -> Error {
    error.context(format_args!("in '{name}'")).at(written.origin())
}
