//! `to_yaml`, `from_yaml` and their kin. Ansible writes through libyaml, and so do these.

use std::borrow::Cow;

use base64::Engine;
use libyaml_safer::{Break, Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use crate::error::{Error, Result};
use crate::format::{float_text, is_typed_when_plain, only_document, parse_plain_yaml_documents, sorted_entries};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter};
use crate::template::python::{expected, given, markup, string, type_name};
use crate::value::{Kind, Source, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("to_yaml", to_yaml),
    Filter::new("to_nice_yaml", to_nice_yaml),
    Filter::new("from_yaml", from_yaml),
    Filter::new("from_yaml_all", from_yaml_all),
];

/// libyaml escapes a character past U+FFFF, and its Rust port doesn't. So each is written as this pair, whose
/// escapes are as wide as its own, and is put back afterwards.
const STAND_IN: &str = "\u{fffe}\u{1}";
const ESCAPED_STAND_IN: &str = "\\uFFFE\\x01";

fn from_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let Some(text) = value.as_str() else { return Ok(value.clone()) };
    only_document(parse_plain_yaml_documents(text, runtime.limits())?, Source::default())
}

fn from_yaml_all(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    match value.kind() {
        Kind::Str(text) => Ok(parse_plain_yaml_documents(text, runtime.limits())?.into()),
        Kind::Null => Ok(Vec::new().into()),
        _ => Ok(value.clone()),
    }
}

fn to_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    dump(runtime, value, args, &Value::from(2), None)
}

fn to_nice_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    dump(runtime, value, args, args.positional.first().unwrap_or(&Value::from(4)), Some(false))
}

fn dump(runtime: &Runtime, value: &Value, args: Args, usual_indent: &Value, usual_flow: Option<bool>) -> Result<Value> {
    let [indent, width, flow, style, sort_keys, canonical, line_break, start, end, version, encoding, tags] =
        Args { positional: &[], ..args }.bind([
            "indent",
            "width",
            "default_flow_style",
            "default_style",
            "sort_keys",
            "canonical",
            "line_break",
            "explicit_start",
            "explicit_end",
            "version",
            "encoding",
            "tags",
        ])?;
    let is_on = |flag: Option<&Value>| flag.is_some_and(python::truthy);
    if is_on(tags) || given(encoding).is_some_and(|name| name.as_str() != Some("utf-8")) {
        return Err(Error::unsupported("kkvars writes YAML only as UTF-8, and without 'tags'"));
    }
    let (line_break, newline) = match line_break.and_then(Value::as_str) {
        Some("\r") => (Break::Cr, "\r"),
        Some("\r\n") => (Break::CrLn, "\r\n"),
        _ => (Break::Ln, "\n"),
    };
    let mut out = directive(version, newline)?.into_bytes();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut out);
    emitter.set_unicode(true);
    emitter.set_break(line_break);
    emitter.set_canonical(is_on(canonical));
    emitter.set_indent(c_int(indent.or(Some(usual_indent)))?);
    emitter.set_width(c_int(width)?);
    let mut dumper = Dumper {
        runtime,
        emitter,
        flow: flow.map_or(usual_flow, |flow| given(Some(flow)).map(|flow| flow.as_bool() == Some(true))),
        style: style.filter(|style| python::truthy(style)).map(|style| match style.as_str() {
            Some("'") => ScalarStyle::SingleQuoted,
            Some("\"") => ScalarStyle::DoubleQuoted,
            Some("|") => ScalarStyle::Literal,
            Some(">") => ScalarStyle::Folded,
            _ => ScalarStyle::Plain,
        }),
        sorts_keys: sort_keys.is_none_or(python::truthy),
        replaced: Vec::new(),
        size: 0,
    };
    dumper.emit(Event::stream_start(Encoding::Utf8))?;
    dumper.emit(Event::document_start(None, &[], !is_on(start) && !is_on(version)))?;
    dumper.node(value)?;
    dumper.emit(Event::document_end(!is_on(end)))?;
    dumper.emit(Event::stream_end())?;
    let replaced = std::mem::take(&mut dumper.replaced);
    drop(dumper);
    let text = restored(&String::from_utf8_lossy(&out), &replaced)?;
    Ok(if given(encoding).is_some() { Value::bytes(text) } else { text.into() })
}

fn directive(version: Option<&Value>, newline: &str) -> Result<String> {
    let Some(version) = version.filter(|version| python::truthy(version)) else { return Ok(String::new()) };
    match version.children().map(Value::as_i64).collect::<Vec<_>>()[..] {
        [Some(1), Some(minor @ (1 | 2))] => Ok(format!("%YAML 1.{minor}{newline}")),
        _ => Err(Error::template("'version' is (1, 1) or (1, 2)")),
    }
}

/// Zero makes libyaml use its default.
fn c_int(argument: Option<&Value>) -> Result<i32> {
    let Some(argument) = given(argument) else { return Ok(0) };
    let number = python::float(argument).ok_or_else(|| expected("a number", argument))?;
    let fits = (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number.trunc());
    fits.then_some(number as i32).ok_or_else(|| Error::template("the width or the indent is too large"))
}

fn restored(text: &str, replaced: &[char]) -> Result<String> {
    if replaced.is_empty() {
        return Ok(text.to_owned());
    }
    if text.matches(ESCAPED_STAND_IN).count() != replaced.len() {
        return Err(Error::unsupported("kkvars can't write U+FFFE as YAML next to characters past U+FFFF"));
    }
    let escapes = replaced.iter().map(|c| format!("\\U{:08X}", u32::from(*c))).chain([String::new()]);
    Ok(text.split(ESCAPED_STAND_IN).zip(escapes).map(|(before, escape)| before.to_owned() + &escape).collect())
}

struct Dumper<'a> {
    runtime: &'a Runtime<'a>,
    emitter: Emitter<'a>,
    /// `None` puts only the containers of plain scalars in flow style.
    flow: Option<bool>,
    style: Option<ScalarStyle>,
    sorts_keys: bool,
    /// The characters that [`STAND_IN`] replaced, in order.
    replaced: Vec<char>,
    size: usize,
}

impl Dumper<'_> {
    fn emit(&mut self, event: Event) -> Result<()> {
        self.emitter.emit(event).map_err(|error| Error::template(format!("can't write YAML: {error}")))
    }

    fn node(&mut self, value: &Value) -> Result<()> {
        self.runtime.charge(1)?;
        match value.kind() {
            Kind::List(items) => {
                let style = if self.is_flow(items.iter()) { SequenceStyle::Flow } else { SequenceStyle::Block };
                self.emit(Event::sequence_start(None, Some("tag:yaml.org,2002:seq"), true, style))?;
                items.iter().try_for_each(|item| self.node(item))?;
                self.emit(Event::sequence_end())
            }
            Kind::Map(map) => {
                let is_flow = self.is_flow(map.keys().chain(map.values()));
                let style = if is_flow { MappingStyle::Flow } else { MappingStyle::Block };
                self.emit(Event::mapping_start(None, Some("tag:yaml.org,2002:map"), true, style))?;
                let sorted = self.sorts_keys.then(|| sorted_entries(map).ok()).flatten();
                for (key, item) in sorted.unwrap_or_else(|| map.iter().collect()) {
                    self.node(key)?;
                    self.node(item)?;
                }
                self.emit(Event::mapping_end())
            }
            _ => self.scalar(value),
        }
    }

    fn is_flow<'v>(&self, mut items: impl Iterator<Item = &'v Value>) -> bool {
        let is_plain = |item: &Value| {
            self.style.is_none()
                && !item.is_decrypted()
                && !matches!(item.kind(), Kind::List(_) | Kind::Map(_) | Kind::Bytes(_))
        };
        self.flow.unwrap_or_else(|| items.all(is_plain))
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        if let Some(envelope) = self.runtime.loader().keyring().envelope_of(value) {
            return self.emit(Event::scalar(None, Some("!vault"), &envelope, false, false, ScalarStyle::Literal));
        }
        let (name, text): (_, Cow<str>) = match value.kind() {
            Kind::Null => ("null", "null".into()),
            Kind::Bool(flag) => ("bool", flag.to_string().into()),
            Kind::Int(_) | Kind::BigInt(_) => ("int", python::text(value)),
            Kind::Float(number) => ("float", float_text(*number).into()),
            Kind::Timestamp(_) => ("timestamp", python::text(value)),
            Kind::Str(_) if !markup::is_markup(value) => ("str", self.with_stand_ins(string(value)?)),
            Kind::Bytes(bytes) => ("binary", base64_lines(bytes).into()),
            _ => return Err(Error::template(format!("YAML has no value of type {}", type_name(value)))),
        };
        self.size += text.len();
        self.runtime.check_size(self.size)?;
        let (needs_no_tag, style) = match name {
            "binary" => (false, Some(ScalarStyle::Literal)),
            _ => (name != "str" || !is_typed_when_plain(&text), self.style),
        };
        let (tag, style) = (format!("tag:yaml.org,2002:{name}"), style.unwrap_or(ScalarStyle::Plain));
        self.emit(Event::scalar(None, Some(&tag), &text, needs_no_tag, name == "str", style))
    }

    fn with_stand_ins<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let (is_wide, earlier) = (|c: char| c > '\u{ffff}', self.replaced.len());
        self.replaced.extend(text.chars().filter(|c| is_wide(*c)));
        if self.replaced.len() == earlier { text.into() } else { text.replace(is_wide, STAND_IN).into() }
    }
}

/// Lines of 76 characters, as MIME has them.
fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| base64::engine::general_purpose::STANDARD.encode(line) + "\n").collect()
}
