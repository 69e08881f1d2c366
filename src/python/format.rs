//! `str.format`.

use super::bytes::escape_non_ascii;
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
        let as_number = |text: &str| text.parse::<usize>().ok().filter(|_| !text.starts_with('+'));
        let until_step = |text: &'_ str| text.find(['.', '[']).unwrap_or(text.len());
        let (first, mut steps) = name.split_at(until_step(name));
        let place = if first.is_empty() { Some(self.automatic) } else { as_number(first) };
        self.automatic += usize::from(first.is_empty());
        self.numbered |= as_number(first).is_some();
        if self.numbered && self.automatic > 0 {
            return Err(Error::template("the format has fields both with and without numbers"));
        }
        let found = match place {
            Some(place) => self.positional.get(place).cloned(),
            None => (self.by_name)(first)?,
        };
        let mut value = found
            .ok_or_else(|| Error::template(format!("the format needs a value for {{{first}}}")))?;
        while !steps.is_empty() {
            let is_attribute = take(&mut steps, ".[").ok_or_else(malformed)? == '.';
            let cut = if is_attribute {
                Some(steps.split_at(until_step(steps)))
            } else {
                steps.split_once(']')
            };
            let (key, tail) = cut.filter(|(key, _)| !key.is_empty()).ok_or_else(malformed)?;
            value = match is_attribute {
                true => attribute(value.defined()?, key).ok_or_else(|| {
                    Error::template(format!("{} has no attribute '{key}'", type_name(&value)))
                })?,
                false => {
                    let key = as_number(key).map_or_else(|| key.into(), Value::from);
                    super::item(value.defined()?, &key).ok_or_else(|| {
                        Error::template(format!("the format needs a value for {{{name}}}"))
                    })?
                }
            };
            steps = tail;
        }
        Ok(value)
    }
}
