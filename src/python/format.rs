//! `str.format`.

use super::codecs::escape_non_ascii;
use super::spec::take;
use super::{Budget, attribute, format_value, repr, type_name};
use crate::error::{Error, Result};
use crate::value::Value;

type ByName<'a> = &'a dyn Fn(&str) -> Result<Option<Value>>;

pub(super) fn format(
    budget: &dyn Budget,
    text: &str,
    positional: &[Value],
    by_name: ByName,
) -> Result<String> {
    Formatter { budget, positional, by_name, automatic: 0, numbered: false }.expand(text, 2)
}

struct Formatter<'a> {
    budget: &'a dyn Budget,
    positional: &'a [Value],
    by_name: ByName<'a>,
    /// How many `{}` fields there have been.
    automatic: usize,
    /// Whether there has been a field such as `{0}`.
    numbered: bool,
}

fn malformed() -> Error {
    Error::template("a {} field of the format is malformed")
}

impl Formatter<'_> {
    /// A field's spec may hold fields itself, down to `depth`.
    fn expand(&mut self, mut rest: &str, depth: u8) -> Result<String> {
        let mut out = String::with_capacity(rest.len());
        while let Some(at) = rest.find(['{', '}']) {
            let brace = &rest[at..=at];
            out.push_str(&rest[..at]);
            rest = &rest[at + 1..];
            if take(&mut rest, brace).is_some() {
                out.push_str(brace);
            } else if brace == "{" && depth > 0 {
                out.push_str(&self.field(&mut rest, depth)?);
                self.budget.check_size(out.len())?;
            } else {
                return Err(malformed());
            }
        }
        Ok(out + rest)
    }

    fn field(&mut self, rest: &mut &str, depth: u8) -> Result<String> {
        let mut in_brackets = false;
        let end = rest.find(|c| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            !in_brackets && matches!(c, '{' | '}' | ':' | '!')
        });
        let (name, tail) = rest.split_at(end.ok_or_else(malformed)?);
        *rest = tail;
        let mut value = self.value(name)?;
        if take(rest, "!").is_some() {
            value = match take(rest, "sra").ok_or_else(malformed)? {
                's' => super::text(&value)?.into(),
                'r' => repr(&value)?.into(),
                _ => escape_non_ascii(&repr(&value)?).into(),
            };
        }
        let mut spec = String::new();
        if take(rest, ":}").ok_or_else(malformed)? == ':' {
            let mut open = 1_isize;
            let closed = rest.split_once(|c| {
                open += isize::from(c == '{') - isize::from(c == '}');
                open == 0
            });
            let (inner, tail) = closed.ok_or_else(malformed)?;
            *rest = tail;
            spec = self.expand(inner, depth - 1)?;
        }
        format_value(self.budget, &value, &spec)
    }

    /// What a name such as `0`, `user.name` or `ports[1]` stands for.
    fn value(&mut self, name: &str) -> Result<Value> {
        let (first, mut steps) = split_at_step(name);
        let mut value = self.argument(first)?;
        while !steps.is_empty() {
            let is_attribute = take(&mut steps, ".[").ok_or_else(malformed)? == '.';
            let (key, tail) = if is_attribute {
                split_at_step(steps)
            } else {
                steps.split_once(']').ok_or_else(malformed)?
            };
            if key.is_empty() {
                return Err(malformed());
            }
            value = if is_attribute {
                attribute(value.defined()?, key).ok_or_else(|| {
                    Error::template(format!("{} has no attribute '{key}'", type_name(&value)))
                })?
            } else {
                let key = as_number(key).map_or_else(|| key.into(), Value::from);
                super::item(value.defined()?, &key).ok_or_else(|| no_value(name))?
            };
            steps = tail;
        }
        Ok(value)
    }

    /// The argument with this number or name, or without either, the next one.
    fn argument(&mut self, name: &str) -> Result<Value> {
        let position = if name.is_empty() {
            self.automatic += 1;
            Some(self.automatic - 1)
        } else {
            self.numbered |= as_number(name).is_some();
            as_number(name)
        };
        if self.numbered && self.automatic > 0 {
            return Err(Error::template("the format has fields both with and without numbers"));
        }
        let found = match position {
            Some(position) => self.positional.get(position).cloned(),
            None => (self.by_name)(name)?,
        };
        found.ok_or_else(|| no_value(name))
    }
}

fn no_value(field: &str) -> Error {
    Error::template(format!("the format needs a value for {{{field}}}"))
}

fn as_number(text: &str) -> Option<usize> {
    if text.starts_with('+') { None } else { text.parse().ok() }
}

/// Splits a field's name before its first `.` or `[`.
fn split_at_step(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}
