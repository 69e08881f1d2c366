//! A lookup's keyword options, typed as Ansible types a plugin's settings.

use crate::error::{Error, Result};
use crate::template::plugins::Args;
use crate::template::python::{parse_float, string};
use crate::value::{Kind, Map, Value, python};

/// Null stands for an option's default, and an unknown keyword is ignored.
#[derive(Clone)]
pub(super) struct Options(Map);

impl Options {
    pub fn of(args: Args) -> Self {
        Self(args.named.iter().cloned().collect())
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name, value);
    }

    /// Takes the `key=value` options of a term, all of which must be `known`.
    pub fn set_inline(&mut self, pairs: &Map, known: &[&str]) -> Result<()> {
        for (name, value) in pairs.iter() {
            let name = string(name)?;
            if !known.contains(&name) {
                return Err(
                    Error::template(format!("it has no option '{name}'")).suggesting(name, known)
                );
            }
            self.set(name, value.clone().into_plain());
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| !value.is_null())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| python::text(value).into_owned())
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|| default.to_owned())
    }

    /// What doesn't spell a boolean is false.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        self.get(name).map_or(default, |value| python::boolean(value) == Some(true))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        let number =
            |value: &Value| value.as_str().map_or_else(|| python::float(value), parse_float);
        self.get(name)
            .map(|value| number(value).ok_or_else(|| mistyped(name, "a number")))
            .transpose()
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let exact = python::integer(value).or_else(|| value.as_str()?.trim().parse().ok());
        let whole = self
            .number(name)
            .ok()
            .flatten()
            .filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
        exact
            .or(whole.map(|number| number as i64))
            .map(Some)
            .ok_or_else(|| mistyped(name, "an integer"))
    }

    /// A list of text, or text with commas between its items.
    pub fn texts(&self, name: &str) -> Result<Option<Vec<String>>> {
        let items = |value: &Value| match value.kind() {
            Kind::Str(text) => Some(text.split(',').map(|item| item.trim().to_owned()).collect()),
            Kind::List(items) => {
                items.iter().map(|item| item.as_str().map(str::to_owned)).collect()
            }
            _ => None,
        };
        self.get(name)
            .map(|value| items(value).ok_or_else(|| mistyped(name, "a list of text")))
            .transpose()
    }

    pub fn map(&self, name: &str) -> Result<Map> {
        self.get(name).map_or_else(
            || Ok(Map::new()),
            |value| value.as_map().cloned().ok_or_else(|| mistyped(name, "a map")),
        )
    }
}

fn mistyped(name: &str, wanted: &str) -> Error {
    Error::template(format!("the option '{name}' must be {wanted}"))
}

/// One result for each term, which must be text.
pub(super) fn each_term(
    args: Args,
    mut look_up: impl FnMut(&str) -> Result<Value>,
) -> Result<Vec<Value>> {
    args.positional.iter().map(|term| look_up(string(term.defined()?)?)).collect()
}

/// Adds what a table held: nothing for null, and the items of a list.
pub(super) fn push_found(results: &mut Vec<Value>, found: Value) {
    match found.kind() {
        Kind::Null => {}
        Kind::List(items) => results.extend(items.iter().cloned()),
        _ => results.push(found),
    }
}
