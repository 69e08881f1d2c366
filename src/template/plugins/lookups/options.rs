//! A lookup's keyword options, typed as Ansible types a plugin's settings.

use crate::error::{Error, Result};
use crate::python::{Args, parse_float, string};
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
        self.get(name).map(|value| value.text().into_owned())
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|| default.to_owned())
    }

    /// What doesn't spell a boolean is false.
    pub fn flag(&self, name: &str, default: bool) -> bool {
        match self.get(name) {
            Some(value) => python::boolean(value) == Some(true),
            None => default,
        }
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        self.typed(name, "a number", as_number)
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        self.typed(name, "an integer", as_integer)
    }

    /// A list of text, or text with commas between its items.
    pub fn texts(&self, name: &str) -> Result<Option<Vec<String>>> {
        self.typed(name, "a list of text", as_texts)
    }

    pub fn map(&self, name: &str) -> Result<Map> {
        Ok(self.typed(name, "a map", |value| value.as_map().cloned())?.unwrap_or_default())
    }

    fn typed<T>(
        &self,
        name: &str,
        wanted: &str,
        convert: fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match convert(value) {
            Some(converted) => Ok(Some(converted)),
            None => Err(Error::template(format!("the option '{name}' must be {wanted}"))),
        }
    }
}

fn as_number(value: &Value) -> Option<f64> {
    match value.as_str() {
        Some(text) => parse_float(text),
        None => python::float(value),
    }
}

fn as_integer(value: &Value) -> Option<i64> {
    if let Some(exact) = python::integer(value) {
        return Some(exact);
    }
    if let Some(text) = value.as_str()
        && let Ok(exact) = text.trim().parse()
    {
        return Some(exact);
    }
    // `3.0` will do, as long as a float is exact.
    let number = as_number(value)?;
    if number.fract() == 0.0 && number.abs() < 1e15 { Some(number as i64) } else { None }
}

fn as_texts(value: &Value) -> Option<Vec<String>> {
    match value.kind() {
        Kind::Str(text) => Some(text.split(',').map(|item| item.trim().to_owned()).collect()),
        Kind::List(items) => items.iter().map(|item| item.as_str().map(str::to_owned)).collect(),
        _ => None,
    }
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
