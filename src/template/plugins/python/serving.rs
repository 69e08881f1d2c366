//! Answers what a Python plugin asks of the variables and the engine, through `variables.py`.

use arcstr::ArcStr;

use crate::error::{Error, Result};
use crate::project::sidecar::no_calls;
use crate::python::{Args, downcast};
use crate::template::access::LazyValue;
use crate::template::calls::Given;
use crate::template::globals::{self, Function};
use crate::template::plugins::{FILTERS, TESTS};
use crate::template::{Form, Runtime, own_vars};
use crate::value::{Kind, Map, Value};

impl Runtime<'_> {
    /// Serves one call. Each read goes the way that a template's does, and is recorded as one.
    pub fn serve_python(&self, call: &str, arguments: &Value) -> Result<Value> {
        let argument = |name| arguments.get(name).cloned().unwrap_or_default();
        let (name, value) = (argument("name"), argument("value"));
        let owner = if argument("of").is_null() { own_vars() } else { argument("of") };
        match call {
            "variable" => {
                let found = self.variable_of(&owner, &name)?;
                let read = |lazy| self.for_python(&self.completed(self.force(lazy))?);
                found.map(read).into_iter().collect()
            }
            "has_variable" => {
                let found = self.variable_of(&owner, &name)?;
                Ok(found.inspect(|lazy| self.observe(lazy)).is_some().into())
            }
            "variable_names" => Ok(self.iterate(&owner)?.iter().collect()),
            "has_plugin" => Ok(Value::from(match &*argument("kind").text() {
                "test" => TESTS.exists(&name.text(), self.loader())?,
                _ => FILTERS.exists(&name.text(), self.loader())?,
            })),
            "plugin" => {
                let given = given(&argument("args"), &argument("kwargs"));
                let result =
                    self.plugin(&argument("kind").text(), &name.text(), given.as_args())?;
                self.for_python(self.completed(result)?.defined()?)
            }
            "render" => self.with_overrides(&argument("overrides"), &|runtime| {
                runtime.finish(&runtime.variables.resolve(None, &value))
            }),
            "evaluate" | "condition" => self.with_overrides(&argument("overrides"), &|runtime| {
                let form = if call == "condition" { Form::Condition } else { Form::Expression };
                runtime.evaluate(&value.text().into(), form)
            }),
            _ => no_calls(call, arguments),
        }
    }

    fn variable_of(&self, owner: &Value, name: &Value) -> Result<Option<LazyValue>> {
        if let Some(found) = self.child(&owner.clone().into(), name)? {
            return Ok(Some(found));
        }
        Ok(match name.as_str() {
            Some("omit") => Some(Value::new(Kind::Omit).into()),
            Some("ansible_search_path") => {
                let on_disk = |folder| Value::from(&*self.loader().on_disk(folder));
                Some(self.search_path().into_iter().map(on_disk).collect::<Value>().into())
            }
            _ => None,
        })
    }

    fn plugin(&self, kind: &str, name: &str, args: Args) -> Result<Value> {
        if kind == "global"
            && let Some(global) = globals::find(name)
            && let Some(function) = downcast::<Function>(&global)
        {
            return function.call(self, args);
        }
        let Some((input, positional)) = args.positional.split_first() else {
            return Err(Error::template(format!("the {kind} '{name}' is called with no input")));
        };
        let args = Args { positional, ..args };
        match kind {
            "test" => self.test(name, input, args).map(Value::from),
            _ => self.filter(name, input, args),
        }
    }

    fn with_overrides(
        &self,
        overrides: &Value,
        work: &dyn Fn(&Runtime) -> Result<Value>,
    ) -> Result<Value> {
        match overrides.as_map() {
            Some(overrides) if !overrides.is_empty() => {
                self.variables.overridden(overrides, &|variables| work(&Runtime::new(variables)))
            }
            _ => work(&Runtime::new(self.variables)),
        }
    }
}

fn given(args: &Value, kwargs: &Value) -> Given {
    let mut given = Given::default();
    given.positional.extend(args.children().map(|value| value.clone().into_plain()));
    for (name, value) in kwargs.as_map().into_iter().flat_map(Map::iter) {
        given.named.push((ArcStr::from(name.text()), value.clone().into_plain()));
    }
    given
}
