//! `to_yaml`, `from_yaml` and their kin. Ansible writes through libyaml, and so do these.

use std::ffi::CString;

use base64::Engine;
use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::format::{
    Emitter, Layout, Scalar, ScalarStyle, float_text, is_typed_when_plain, only_document,
    parse_plain_yaml_documents, sorted_entries,
};
use crate::python::{Args, expected, given, markup, type_name};
use crate::template::Runtime;
use crate::template::identity::{has_repeats, identity};
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::{if_truthy, is_on, named_only, text_or};
use crate::value::{Kind, Map, Source, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("to_yaml", to_yaml),
    Filter::new("to_nice_yaml", to_nice_yaml),
    Filter::new("from_yaml", from_yaml),
    Filter::new("from_yaml_all", from_yaml_all),
];

fn from_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    refuse_markup(value)?;
    let Some(text) = value.as_str() else { return Ok(value.clone()) };
    let documents = parse_plain_yaml_documents(text, runtime.limits())?;
    Ok(runtime.fresh(only_document(documents, Source::default())?))
}

fn from_yaml_all(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    refuse_markup(value)?;
    match value.kind() {
        Kind::Str(text) => {
            Ok(runtime.fresh(parse_plain_yaml_documents(text, runtime.limits())?.into()))
        }
        Kind::Null => Ok(Vec::new().into()),
        _ => Ok(value.clone()),
    }
}

fn refuse_markup(value: &Value) -> Result<()> {
    if markup::is_markup(value) {
        return Err(Error::template("it can't read text that is marked safe")
            .with_hint("use to_json, not tojson"));
    }
    Ok(())
}

fn to_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    dump(runtime, value, args, &Value::from(2), None)
}

fn to_nice_yaml(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    dump(runtime, value, args, args.positional.first().unwrap_or(&Value::from(4)), Some(false))
}

fn dump(
    runtime: &Runtime,
    value: &Value,
    args: Args,
    usual_indent: &Value,
    usual_flow: Option<bool>,
) -> Result<Value> {
    let [
        indent,
        width,
        flow,
        style,
        sort_keys,
        canonical,
        line_break,
        start,
        end,
        version,
        encoding,
        tags,
        vault_behavior,
    ] = named_only(args).bind([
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
        "vault_behavior",
    ])?;
    if is_on(tags) || given(encoding).is_some_and(|name| name.as_str() != Some("utf-8")) {
        return Err(Error::unsupported("kkvars writes YAML only as UTF-8, and without 'tags'"));
    }
    let emitter = Emitter::new(&Layout {
        indent: c_int(indent.or(Some(usual_indent)))?,
        width: c_int(width)?,
        is_canonical: is_on(canonical),
        line_break: line_break.and_then(Value::as_str).unwrap_or_default(),
        marks_start: is_on(start),
        marks_end: is_on(end),
        version: yaml_version(version)?,
    })?;
    let mut dumper = Dumper {
        runtime,
        emitter,
        flow: match flow {
            Some(flow) if flow.is_null() => None,
            Some(flow) => Some(python::truthy(flow)),
            None => usual_flow,
        },
        style: if_truthy(style).map(scalar_style),
        sorts_keys: sort_keys.is_none_or(python::truthy),
        vaulted: Vaulted::chosen(runtime, vault_behavior)?,
        size: 0,
        anchors: HashMap::default(),
        written: HashSet::default(),
    };
    if has_repeats(value) {
        runtime.shows_identity.set(true);
        dumper.name_anchors(value, &mut HashSet::default());
    }
    dumper.node(value)?;
    let text = dumper.emitter.finish()?;
    Ok(if given(encoding).is_some() { Value::bytes(text) } else { text.into() })
}

fn yaml_version(version: Option<&Value>) -> Result<Option<(i32, i32)>> {
    match version.and_then(Value::as_list) {
        Some([major, minor, ..]) => Ok(Some((c_int(Some(major))?, c_int(Some(minor))?))),
        _ if is_on(version) => Err(Error::template("'version' is a pair such as (1, 1)")),
        _ => Ok(None),
    }
}

fn scalar_style(mark: &Value) -> ScalarStyle {
    match mark.as_str() {
        Some("'") => ScalarStyle::SingleQuoted,
        Some("\"") => ScalarStyle::DoubleQuoted,
        Some("|") => ScalarStyle::Literal,
        Some(">") => ScalarStyle::Folded,
        _ => ScalarStyle::Plain,
    }
}

/// Zero makes libyaml use its default.
fn c_int(argument: Option<&Value>) -> Result<i32> {
    let Some(argument) = given(argument) else { return Ok(0) };
    let number = python::float(argument).ok_or_else(|| expected("a number", argument))?;
    if !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number.trunc()) {
        return Err(Error::template("the width or the indent is too large"));
    }
    Ok(number as i32)
}

/// What is written for an inline vault value.
#[derive(Clone, Copy, PartialEq)]
enum Vaulted {
    Envelope,
    Text,
    Placeholder,
    Error,
}

impl Vaulted {
    fn chosen(runtime: &Runtime, behavior: Option<&Value>) -> Result<Self> {
        if !runtime.loader().follows_at_least(21) {
            return match behavior {
                Some(_) => Err(Error::template("it has no 'vault_behavior' before 2.21")),
                None => Ok(Self::Envelope),
            };
        }
        match text_or(given(behavior), "decrypt")? {
            "decrypt" => Ok(Self::Text),
            "keep_encrypted" => Ok(Self::Envelope),
            "redact" => Ok(Self::Placeholder),
            "fail" => Ok(Self::Error),
            _ => Err(Error::template(
                "vault_behavior must be decrypt, keep_encrypted, redact or fail",
            )),
        }
    }
}

struct Dumper<'a> {
    runtime: &'a Runtime<'a>,
    emitter: Emitter,
    /// `None` puts only the containers of plain scalars in flow style.
    flow: Option<bool>,
    style: Option<ScalarStyle>,
    sorts_keys: bool,
    vaulted: Vaulted,
    size: usize,
    /// The anchor of each list or map that occurs more than once, by its identity.
    anchors: HashMap<usize, CString>,
    written: HashSet<usize>,
}

impl Dumper<'_> {
    /// PyYAML numbers the anchors in the order of their second occurrences.
    fn name_anchors(&mut self, value: &Value, seen: &mut HashSet<usize>) {
        match (identity(value), value.as_map()) {
            (Some(address), _) if !seen.insert(address) => {
                let name =
                    CString::new(format!("id{:03}", self.anchors.len() + 1)).unwrap_or_default();
                self.anchors.entry(address).or_insert(name);
            }
            (_, Some(map)) => {
                for (_, item) in self.entries(map) {
                    self.name_anchors(item, seen);
                }
            }
            _ => {
                for item in value.children() {
                    self.name_anchors(item, seen);
                }
            }
        }
    }

    fn entries<'v>(&self, map: &'v Map) -> Vec<(&'v Value, &'v Value)> {
        // Keys that have no order among them stay as they are.
        if self.sorts_keys
            && let Ok(sorted) = sorted_entries(map)
        {
            return sorted;
        }
        map.iter().collect()
    }

    fn node(&mut self, value: &Value) -> Result<()> {
        self.runtime.charge(1)?;
        let mut anchor = None;
        if let Some(address) = identity(value)
            && let Some(name) = self.anchors.get(&address)
        {
            if !self.written.insert(address) {
                return self.emitter.alias(name);
            }
            anchor = Some(name.as_c_str());
        }
        match value.kind() {
            Kind::List(items) => {
                self.emitter.start_list(anchor, self.is_flow(items.iter()))?;
                for item in items.iter() {
                    self.node(item)?;
                }
                self.emitter.end_list()
            }
            Kind::Map(map) => {
                self.emitter.start_map(anchor, self.is_flow(map.keys().chain(map.values())))?;
                for (key, item) in self.entries(map) {
                    self.node(key)?;
                    self.node(item)?;
                }
                self.emitter.end_map()
            }
            _ => self.scalar(value),
        }
    }

    fn is_flow<'v>(&self, mut items: impl Iterator<Item = &'v Value>) -> bool {
        let is_plain = |item: &Value| {
            self.style.is_none()
                && !(item.is_decrypted() && self.vaulted == Vaulted::Envelope)
                && !matches!(item.kind(), Kind::List(_) | Kind::Map(_) | Kind::Bytes(_))
        };
        self.flow.unwrap_or_else(|| items.all(is_plain))
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        let envelope = match self.vaulted {
            Vaulted::Envelope => self.runtime.loader().keyring().envelope_of(value),
            Vaulted::Placeholder if value.is_decrypted() => {
                return self.scalar(&"<redacted>".into());
            }
            Vaulted::Error if value.is_decrypted() => {
                return Err(Error::template("vault_behavior forbids a vault value"));
            }
            _ => None,
        };
        let usual = self.style.unwrap_or(ScalarStyle::Plain);
        // The last pair says whether the tag goes without saying when plain, and when quoted.
        let typed = |tag, text| (tag, text, usual, (true, false));
        let block = |tag, text| (tag, text, ScalarStyle::Literal, (false, false));
        let (tag, text, style, implied) = match value.kind() {
            _ if let Some(envelope) = &envelope => block(c"!vault", envelope.as_str().into()),
            Kind::Bytes(bytes) => block(c"tag:yaml.org,2002:binary", base64_lines(bytes).into()),
            Kind::Null => typed(c"tag:yaml.org,2002:null", "null".into()),
            Kind::Bool(flag) => typed(c"tag:yaml.org,2002:bool", flag.to_string().into()),
            Kind::Int(_) | Kind::BigInt(_) => typed(c"tag:yaml.org,2002:int", value.text()),
            Kind::Float(number) => typed(c"tag:yaml.org,2002:float", float_text(*number).into()),
            Kind::Timestamp(_) => typed(c"tag:yaml.org,2002:timestamp", value.text()),
            Kind::Str(text) if !markup::is_markup(value) => {
                (c"tag:yaml.org,2002:str", value.text(), usual, (!is_typed_when_plain(text), true))
            }
            _ => {
                let name = type_name(value.defined()?);
                return Err(Error::template(format!("YAML has no value of type {name}")));
            }
        };
        self.size += text.len();
        self.runtime.check_size(self.size)?;
        self.emitter.scalar(Scalar { tag, text: &text, style, implied })
    }
}

/// Lines of 76 characters, as MIME has them.
fn base64_lines(bytes: &[u8]) -> String {
    bytes
        .chunks(57)
        .map(|line| base64::engine::general_purpose::STANDARD.encode(line) + "\n")
        .collect()
}
