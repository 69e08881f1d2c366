//! Reads JSON, keeping the line of each key and value, which serde_json can't.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::format::entries::{SharedText, integer, map_of};
use crate::format::{with_stack, without_bom};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Origin, Source, Value};

/// Reads JSON as Ansible does: `{"__ansible_unsafe": …}` is plain text, and `{"__ansible_vault": …}` is encrypted.
pub fn parse_json(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    Reader::read(text, source, limits, true)
}

/// Reads JSON as Python's `json.loads` does: no text is a template, and no key is special.
pub(crate) fn parse_plain_json(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    Reader::read(text, source, limits, false)
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
    source: Source,
    limits: &'a Limits,
    as_ansible: bool,
    texts: SharedText,
}

impl<'a> Reader<'a> {
    fn read(text: &'a str, source: Source, limits: &'a Limits, as_ansible: bool) -> Result<Value> {
        let texts = SharedText::for_input(text);
        let mut reader =
            Self { rest: without_bom(text), line: 1, source, limits, as_ansible, texts };
        let value = reader.value(0).and_then(|value| match reader.peek() {
            None => Ok(value),
            Some(_) => Err(expected("nothing more after the value")),
        });
        value.map_err(|error| error.at(reader.origin()))
    }

    fn origin(&self) -> Origin {
        self.source.line(self.line)
    }

    /// The next byte that isn't white space.
    fn peek(&mut self) -> Option<u8> {
        let mut lines = 0;
        for (at, byte) in self.rest.bytes().enumerate() {
            match byte {
                b'\n' => lines += 1,
                b' ' | b'\t' | b'\r' => {}
                _ => {
                    self.rest = &self.rest[at..];
                    self.line += lines;
                    return Some(byte);
                }
            }
        }
        None
    }

    fn skip(&mut self, token: &str) -> bool {
        self.peek();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        let first = self.peek();
        let origin = self.origin();
        let value = match first {
            Some(b'"') => {
                let text = self.string()?;
                let text = self.texts.get(&text);
                if self.as_ansible { Value::template(text) } else { text.into() }
            }
            Some(b'[') => self.items(("[", "]"), depth, |reader| reader.value(depth + 1))?.into(),
            Some(b'{') => {
                let map = map_of(&self.items(("{", "}"), depth, |reader| reader.entry(depth + 1))?);
                if self.as_ansible { unwrapped(map)? } else { map.into() }
            }
            _ if self.skip("true") => true.into(),
            _ if self.skip("false") => false.into(),
            _ if self.skip("null") => Value::NULL,
            _ if self.skip("NaN") => f64::NAN.into(),
            _ if self.skip("Infinity") => f64::INFINITY.into(),
            _ if self.skip("-Infinity") => f64::NEG_INFINITY.into(),
            _ => self.number().ok_or_else(|| expected("a value"))?,
        };
        Ok(value.at(origin))
    }

    fn items<T>(
        &mut self,
        (open, close): (&str, &str),
        depth: usize,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.limits.check(Limit::Nesting, depth + 1)?;
        self.skip(open);
        let mut items = Vec::new();
        with_stack(|| {
            while !self.skip(close) {
                if !items.is_empty() && !self.skip(",") {
                    return Err(expected(&format!("`,` or `{close}`")));
                }
                items.push(item(self)?);
            }
            Ok(items)
        })
    }

    fn entry(&mut self, depth: usize) -> Result<(Value, Value)> {
        if self.peek() != Some(b'"') {
            return Err(expected("a key in double quotes"));
        }
        let key = self.string()?;
        let key = Value::from(self.texts.get(&key)).at(self.origin());
        if !self.skip(":") {
            return Err(expected("`:`"));
        }
        Ok((key, self.value(depth)?))
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        let (mut end, mut has_escapes) = (1, false);
        loop {
            match self.rest.as_bytes().get(end) {
                Some(b'"') => break,
                Some(b'\\') => (end, has_escapes) = (end + 2, true),
                Some(b' '..) => end += 1,
                _ => {
                    return Err(expected(
                        "a closing quote, before any line break or control character",
                    ));
                }
            }
        }
        let (quoted, rest) = self.rest.split_at(end + 1);
        self.rest = rest;
        if has_escapes {
            serde_json::from_str(quoted)
                .map(Cow::Owned)
                .map_err(|_| expected("a valid escape after `\\`"))
        } else {
            Ok(Cow::Borrowed(&quoted[1..end]))
        }
    }

    fn number(&mut self) -> Option<Value> {
        let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let (text, rest) = self.rest.split_at(self.rest.bytes().take_while(is_numeric).count());
        self.rest = rest;
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_valid = starts_with_digit(unsigned)
            && !unsigned.strip_prefix('0').is_some_and(starts_with_digit)
            && text.split_once('.').is_none_or(|(_, fraction)| starts_with_digit(fraction));
        if !is_valid {
            None
        } else if text.contains(['.', 'e', 'E']) {
            text.parse::<f64>().ok().map(Value::from)
        } else {
            integer(text, 10)
        }
    }
}

fn unwrapped(map: Map) -> Result<Value> {
    let wrapper = map
        .iter()
        .find(|(key, _)| matches!(key.as_str(), Some("__ansible_unsafe" | "__ansible_vault")));
    let Some((key, content)) = wrapper else { return Ok(map.into()) };
    let text = content.as_written().ok_or_else(|| expected(&format!("text under {key}")))?.clone();
    Ok(Value::new(if key.as_str() == Some("__ansible_vault") {
        Kind::Vault(text)
    } else {
        Kind::Str(text)
    }))
}

fn expected(what: &str) -> Error {
    Error::syntax(format!("invalid JSON: expected {what}"))
}
