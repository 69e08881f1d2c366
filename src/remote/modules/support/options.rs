//! A module's options: their aliases, types and choices.

use crate::error::{Error, Result};
use crate::value::{Map, Value, python};

/// Groups of options. In a group, spaces separate the options, and `|` a name from its aliases.
pub type Spec = &'static [&'static str];

/// The options that a task gave, under their main names. A null one counts as not given.
pub struct Options {
    module: &'static str,
    values: Map,
}

impl Options {
    pub fn parse(module: &'static str, spec: Spec, args: &Map) -> Result<Self> {
        let mut values = Map::with_capacity(args.len());
        for (key, value) in args.iter() {
            let given = key.text();
            let Some(name) = main_name(spec, &given) else {
                return Err(unknown_option(module, spec, key, value));
            };
            // As in Ansible, an alias beats the main name.
            if !value.is_null() && (name != given || !values.contains(name)) {
                values.insert(name, value);
            }
        }
        Ok(Self { module, values })
    }

    /// The result's `invocation`: the options as `args` gave them and under their main names, less
    /// any file's content.
    pub fn invocation(&self, args: &Map) -> Map {
        let mut given: Map = args.cloned().chain(self.values.cloned()).collect();
        given.remove("content");
        Map::from_iter([("module_args", given)])
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains(name)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.value(name).map(|value| value.text().into_owned())
    }

    /// Like [`text`](Self::text), for an option that means nothing when it is empty.
    pub fn filled(&self, name: &str) -> Option<String> {
        self.text(name).filter(|text| !text.is_empty())
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|| default.to_owned())
    }

    pub fn required(&self, name: &str) -> Result<String> {
        self.text(name).ok_or_else(|| self.missing(name))
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::invalid(format!("{} needs the option '{name}'", self.module))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        let Some(value) = self.value(name) else { return Ok(default) };
        python::boolean(value).ok_or_else(|| self.wrong(name, "true or false"))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let number = text.trim().parse().map_err(|_| self.wrong(name, "an integer"))?;
        Ok(Some(number))
    }

    /// A list of texts. One text is split at its commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let Some(value) = self.value(name) else { return Vec::new() };
        match value.as_list() {
            Some(items) => items.iter().map(item_text).collect(),
            None => value.text().split(',').map(str::to_owned).collect(),
        }
    }

    /// One of `choices`, of which the first is the default.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let chosen = match self.text(name) {
            Some(given) => choices.iter().find(|choice| **choice == given),
            None => choices.first(),
        };
        chosen.copied().ok_or_else(|| self.wrong(name, &format!("one of {}", choices.join(", "))))
    }

    /// Refuses more than one of `names`.
    pub fn exclusive(&self, names: &[&str]) -> Result<()> {
        let given: Vec<_> = names.iter().copied().filter(|name| self.has(name)).collect();
        if given.len() < 2 {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the options '{}' of {} are mutually exclusive",
            given.join("' and '"),
            self.module
        )))
    }

    /// Whether any of `names` holds a secret.
    pub fn secret(&self, names: &[&str]) -> bool {
        names.iter().filter_map(|name| self.value(name)).any(Value::holds_secret)
    }

    pub fn wrong(&self, name: &str, expected: &str) -> Error {
        let given = self.value(name).cloned().unwrap_or_default();
        Error::invalid(format!(
            "the option '{name}' of {} must be {expected}, not {given:?}",
            self.module
        ))
    }

    pub fn unsupported(&self, name: &str) -> Error {
        Error::unsupported(format!("kkvars's own {} module lacks the option '{name}'", self.module))
    }
}

fn item_text(item: &Value) -> String {
    if item.is_null() { String::new() } else { item.text().into_owned() }
}

fn all_names(spec: Spec) -> impl Iterator<Item = &'static str> {
    spec.iter().flat_map(|group| group.split_whitespace())
}

/// The option that `given` is the name or an alias of.
fn main_name(spec: Spec, given: &str) -> Option<&'static str> {
    let names = all_names(spec).find(|names| names.split('|').any(|name| name == given))?;
    names.split('|').next()
}

fn unknown_option(module: &str, spec: Spec, key: &Value, value: &Value) -> Error {
    if key.text() == "_raw_params" {
        let text = value.shown();
        return Error::invalid(format!("{module} takes only named options, not the text '{text}'"));
    }
    let key = key.shown();
    Error::invalid(format!("{module} has no option '{key}'"))
        .suggesting(&key, all_names(spec).flat_map(|names| names.split('|')))
}
