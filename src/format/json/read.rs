//! Reads JSON, keeping the place of each key and value, which serde_json can't.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::format::entries::{SharedText, integer, map_of};
use crate::format::syntax::{Builder, NodeKind};
use crate::format::{skip_prefix, with_stack, without_bom};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Origin, Source, Value};

/// Reads JSON as Ansible does: `{"__ansible_unsafe": …}` is plain text, and `{"__ansible_vault":
/// …}` is encrypted.
pub fn parse_json(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    Reader::new(text, source, limits, true).document()
}

/// Reads JSON as Python's `json.loads` does: no text is a template, and no key is special.
pub(crate) fn parse_plain_json(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    Reader::new(text, source, limits, false).document()
}

/// Tells `syntax` of each node.
pub(in crate::format) fn read_syntax(
    text: &str,
    source: Source,
    limits: &Limits,
    syntax: &mut Builder,
) -> Result<()> {
    Reader { syntax: Some(syntax), ..Reader::new(text, source, limits, false) }.document()?;
    Ok(())
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    line: usize,
    /// The offset at which the line starts, plus one for each byte since that starts no character.
    line_start: usize,
    source: Source,
    limits: &'a Limits,
    as_ansible: bool,
    texts: SharedText,
    syntax: Option<&'a mut Builder>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, source: Source, limits: &'a Limits, as_ansible: bool) -> Self {
        let rest = without_bom(text);
        Self {
            text,
            rest,
            line: 1,
            line_start: text.len() - rest.len(),
            source,
            limits,
            as_ansible,
            texts: SharedText::for_input(text),
            syntax: None,
        }
    }

    fn document(mut self) -> Result<Value> {
        let value = self.value(0).map_err(|error| error.at(self.origin()))?;
        if self.peek().is_some() {
            return Err(expected("nothing more after the value").at(self.origin()));
        }
        Ok(value)
    }

    fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    fn origin(&self) -> Origin {
        self.source.position(self.line, self.offset() - self.line_start + 1)
    }

    /// Moves to the next byte that isn't white space. If there is none it stays, so that an error
    /// names the last line that has any text.
    fn peek(&mut self) -> Option<u8> {
        let (mut line, mut line_start) = (self.line, self.line_start);
        for (at, byte) in self.rest.bytes().enumerate() {
            match byte {
                b'\n' => (line, line_start) = (line + 1, self.offset() + at + 1),
                b' ' | b'\t' | b'\r' => {}
                _ => {
                    self.rest = &self.rest[at..];
                    (self.line, self.line_start) = (line, line_start);
                    return Some(byte);
                }
            }
        }
        None
    }

    fn skip(&mut self, token: &str) -> bool {
        self.peek();
        skip_prefix(&mut self.rest, token)
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        let first = self.peek();
        let (origin, start) = (self.origin(), self.offset());
        let value = match first {
            Some(b'[') => {
                self.items(NodeKind::List, depth, |reader| reader.value(depth + 1))?.into()
            }
            Some(b'{') => {
                let entries = self.items(NodeKind::Map, depth, |reader| reader.entry(depth + 1))?;
                let map = map_of(&entries);
                if self.as_ansible { unwrapped(map)? } else { map.into() }
            }
            _ => {
                let scalar = self.scalar()?;
                self.record_scalar(&scalar, origin, start);
                scalar
            }
        };
        Ok(value.at(origin))
    }

    fn scalar(&mut self) -> Result<Value> {
        if self.rest.starts_with('"') {
            let text = self.string()?;
            return Ok(if self.as_ansible {
                self.texts.trusted(&text)
            } else {
                self.texts.get(&text).into()
            });
        }
        Ok(if self.skip("true") {
            true.into()
        } else if self.skip("false") {
            false.into()
        } else if self.skip("null") {
            Value::NULL
        } else if self.skip("NaN") {
            f64::NAN.into()
        } else if self.skip("Infinity") {
            f64::INFINITY.into()
        } else if self.skip("-Infinity") {
            f64::NEG_INFINITY.into()
        } else {
            self.number().ok_or_else(|| expected("a value"))?
        })
    }

    fn record_scalar(&mut self, scalar: &Value, origin: Origin, start: usize) {
        let end = self.offset();
        if let Some(syntax) = &mut self.syntax {
            syntax.scalar(&scalar.text(), origin, start..end);
        }
    }

    /// Reads a container, from its opening bracket to its closing one.
    fn items<T>(
        &mut self,
        kind: NodeKind,
        depth: usize,
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.limits.check(Limit::Nesting, depth + 1)?;
        let (open, close) = if kind == NodeKind::List { ("[", "]") } else { ("{", "}") };
        let (origin, start) = (self.origin(), self.offset());
        self.skip(open);
        if let Some(syntax) = &mut self.syntax {
            syntax.open(kind, origin, start..start + 1);
        }
        let mut items = Vec::new();
        with_stack(|| {
            while !self.skip(close) {
                if !items.is_empty() && !self.skip(",") {
                    return Err(expected(&format!("`,` or `{close}`")));
                }
                items.push(item(self)?);
            }
            Ok(())
        })?;
        let end = self.offset();
        if let Some(syntax) = &mut self.syntax {
            syntax.close(Some(end));
        }
        Ok(items)
    }

    fn entry(&mut self, depth: usize) -> Result<(Value, Value)> {
        if self.peek() != Some(b'"') {
            return Err(expected("a key in double quotes"));
        }
        let (origin, start) = (self.origin(), self.offset());
        let key = self.string()?;
        let key = Value::from(self.texts.get(&key)).at(origin);
        self.record_scalar(&key, origin, start);
        if !self.skip(":") {
            return Err(expected("`:`"));
        }
        Ok((key, self.value(depth)?))
    }

    fn string(&mut self) -> Result<Cow<'a, str>> {
        let (mut end, mut has_escapes) = (1, false);
        let mut continuation_bytes = 0;
        loop {
            match self.rest.as_bytes().get(end) {
                Some(b'"') => break,
                Some(b'\\') => (end, has_escapes) = (end + 2, true),
                Some(0x80..0xc0) => (end, continuation_bytes) = (end + 1, continuation_bytes + 1),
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
        self.line_start += continuation_bytes;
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

/// The text that one of Ansible's wrappers holds, or else the map itself.
fn unwrapped(map: Map) -> Result<Value> {
    for (key, content) in map.iter() {
        let Some(name @ ("__ansible_unsafe" | "__ansible_vault")) = key.as_str() else { continue };
        let Some(text) = content.as_written().cloned() else {
            return Err(expected(&format!("text under {name}")));
        };
        let kind = if name == "__ansible_vault" { Kind::Vault(text) } else { Kind::Str(text) };
        return Ok(Value::new(kind));
    }
    Ok(map.into())
}

fn expected(what: &str) -> Error {
    Error::syntax(format!("invalid JSON: expected {what}"))
}
