//! A task's arguments, rendered and brought into the form that its module wants.

use std::time::Duration;

use super::{Module, Renderer};
use crate::error::{Error, Result};
use crate::project::Loader;
use crate::remote::secrets::SecretTexts;
use crate::template::go;
use crate::value::{Kind, Map, Value};

pub(super) type Parameters = &'static [(&'static str, Form)];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Text,
    /// Text that the module renders itself.
    Template,
    /// A list of texts, a template that prints one as JSON, or one text.
    Texts,
    /// A list or a map, or a template that prints one as JSON.
    Data,
    Flag,
    /// Permission bits.
    Mode,
}

const ALL_PERMISSIONS: i64 = 0o7777;

/// Those that were given and aren't null.
pub(super) struct Arguments {
    module: &'static str,
    pub values: Map,
}

impl Arguments {
    pub fn render(
        module: &Module,
        written: &Map,
        renderer: &dyn Renderer,
        loader: &Loader,
    ) -> Result<Self> {
        let reader = Reader { renderer, loader };
        let mut values = Map::new();
        for (key, value) in written.iter() {
            let name = key.text();
            match module.parameters.iter().find(|(known, _)| *known == name) {
                Some(_) if value.is_null() => {}
                Some((name, form)) => {
                    let read = reader.read(name, *form, value);
                    values.insert(*name, read.map_err(|error| error.at(value.origin()))?);
                }
                None => {
                    let message = format!("'{}' has no effect on {}", key.shown(), module.name);
                    let names = module.parameters.iter().map(|(known, _)| known);
                    loader.warn(Error::invalid(message).at(key.origin()).suggesting(&name, names));
                }
            }
        }
        Ok(Self { module: module.name, values })
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    /// As in KubeKey, empty text counts as none.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.text(name).ok_or_else(|| self.wrong(name, "must be given, and not be empty"))
    }

    pub fn texts(&self, name: &str) -> Vec<&str> {
        self.get(name).into_iter().flat_map(Value::children).filter_map(Value::as_str).collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(Value::as_bool) == Some(true)
    }

    pub fn mode(&self) -> Option<u32> {
        u32::try_from(self.get("mode")?.as_i64()?).ok()
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match duration(text) {
            Some(duration) => Ok(Some(duration)),
            None => Err(self.wrong(name, "must be a duration such as 90s or 1h30m")),
        }
    }

    /// An error at the argument, which `problem` follows in the message.
    pub fn wrong(&self, name: &str, problem: &str) -> Error {
        let error = Error::invalid(format!("{}'s '{name}' {problem}", self.module));
        error.at(self.get(name).map(Value::origin).unwrap_or_default())
    }

    /// What a message must not quote.
    pub fn secrets(&self) -> SecretTexts {
        let mut secrets = SecretTexts::default();
        for (name, value) in self.values.iter() {
            // One password makes all of the printed list a secret, but only its registries and
            // files are ever quoted.
            if name.text() != "auths" {
                secrets.add(value);
            }
        }
        secrets
    }
}

/// One of Go's durations that isn't negative.
pub(super) fn duration(text: &str) -> Option<Duration> {
    go::parse_duration(text.trim())?.to_std().ok()
}

struct Reader<'a> {
    renderer: &'a dyn Renderer,
    loader: &'a Loader,
}

impl Reader<'_> {
    fn read(&self, name: &str, form: Form, written: &Value) -> Result<Value> {
        let read = match form {
            Form::Text => self.text(written)?,
            Form::Template if written.as_written().is_some() => Some(written.clone()),
            Form::Template => None,
            Form::Texts => self.texts(written)?,
            Form::Data => self.data(written)?,
            Form::Flag => self.flag(written)?,
            Form::Mode => self.mode(written)?,
        };
        let wanted = match form {
            Form::Text | Form::Template => "text",
            Form::Texts => "a list of texts",
            Form::Data => "a list or a map, or print one as JSON",
            Form::Flag => "true or false",
            Form::Mode => "permissions in octal with a leading zero, such as 0644",
        };
        match read {
            Some(value) => Ok(value.at(written.origin())),
            None => Err(Error::invalid(format!("'{name}' must be {wanted}"))),
        }
    }

    fn text(&self, written: &Value) -> Result<Option<Value>> {
        // A float is left out, since 1.10 has lost its spelling.
        let text = match written.kind() {
            Kind::Bool(flag) => flag.to_string(),
            Kind::Int(number) => number.to_string(),
            Kind::Str(_) | Kind::Template(_) | Kind::Vault(_) => {
                return self.renderer.render(written, &Map::new()).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(Value::from(text).secret_if(written.is_secret())))
    }

    fn texts(&self, written: &Value) -> Result<Option<Value>> {
        if let Some(items) = written.as_list() {
            return items.iter().map(|item| self.text(item)).collect();
        }
        let Some(printed) = self.text(written)? else { return Ok(None) };
        let parsed = go::typed(printed.clone(), self.loader.limits());
        Ok(match parsed.as_list() {
            Some(items) if items.iter().all(|item| item.as_str().is_some()) => Some(parsed),
            Some(_) => None,
            None if parsed.is_null() || printed.text().trim().is_empty() => {
                Some(Value::from(Vec::<Value>::new()))
            }
            None => Some(Value::from(vec![printed])),
        })
    }

    fn data(&self, written: &Value) -> Result<Option<Value>> {
        if written.as_written().is_none() {
            return self.rendered_leaves(written).map(Some);
        }
        let printed = self.renderer.render(written, &Map::new())?;
        if printed.text().trim().is_empty() {
            return Ok(Some(Value::default()));
        }
        let parsed = go::typed(printed, self.loader.limits());
        Ok(if parsed.as_str().is_some() { None } else { Some(parsed) })
    }

    fn rendered_leaves(&self, written: &Value) -> Result<Value> {
        match written.as_written() {
            Some(_) => self.renderer.render(written, &Map::new()),
            None => written.try_map_children(|child| self.rendered_leaves(child)),
        }
    }

    /// Text is read as a `when` is: it is an expression, and only `true` is true.
    fn flag(&self, written: &Value) -> Result<Option<Value>> {
        let Some(source) = written.as_written() else {
            return Ok(written.as_bool().map(Value::from));
        };
        let mut template = written.clone();
        if !go::is_template(source) {
            template = Value::template(format!("{{{{ {source} }}}}")).at(written.origin());
        }
        let printed = self.renderer.render(&template, &Map::new())?;
        Ok(Some(printed.text().eq_ignore_ascii_case("true").into()))
    }

    /// A template prints the number 0644 as 420, so its output is decimal unless it starts with 0.
    /// A plain "644" is decimal to KubeKey and octal to its author, so it is refused.
    fn mode(&self, written: &Value) -> Result<Option<Value>> {
        let mut bits = written.as_i64();
        if let Some(source) = written.as_written() {
            let printed = self.renderer.render(written, &Map::new())?;
            let printed = printed.text();
            let digits = printed.trim();
            if digits.is_empty() || digits == "<no value>" {
                return Ok(Some(Value::default()));
            } else if digits.starts_with('0') {
                bits = i64::from_str_radix(digits.strip_prefix("0o").unwrap_or(digits), 8).ok();
            } else if go::is_template(source) {
                bits = digits.parse().ok();
            }
        }
        Ok(bits.filter(|bits| (0..=ALL_PERMISSIONS).contains(bits)).map(Value::from))
    }
}
