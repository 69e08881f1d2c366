//! `to_yaml`, `from_yaml` and their kin. Ansible writes through libyaml, and so do these.

use std::ffi::CString;

use base64::Engine;
use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::format::{
    Emitter, Layout, Scalar, ScalarStyle, float_text, is_typed_when_plain, only_document,
    parse_plain_yaml_documents, sorted_entries,
};
use crate::template::Runtime;
use crate::template::identity::{has_repeats, identity};
use crate::template::plugins::{Args, Filter};
use crate::template::python::{expected, given, markup, type_name};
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
    Ok(runtime.fresh(only_document(
        parse_plain_yaml_documents(text, runtime.limits())?,
        Source::default(),
    )?))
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
    if crate::template::python::markup::is_markup(value) {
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
    ] = Args { positional: &[], ..args }.bind([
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
    let emitter = Emitter::new(&Layout {
        indent: c_int(indent.or(Some(usual_indent)))?,
        width: c_int(width)?,
        is_canonical: is_on(canonical),
        line_break: line_break.and_then(Value::as_str).unwrap_or_default(),
        marks_start: is_on(start),
        marks_end: is_on(end),
        version: match version.and_then(Value::as_list) {
            Some([major, minor, ..]) => Some((c_int(Some(major))?, c_int(Some(minor))?)),
            _ if is_on(version) => {
                return Err(Error::template("'version' is a pair such as (1, 1)"));
            }
            _ => None,
        },
    })?;
    let mut dumper = Dumper {
        runtime,
        emitter,
        flow: flow.map_or(usual_flow, |flow| given(Some(flow)).map(python::truthy)),
        style: style.filter(|style| python::truthy(style)).map(|style| match style.as_str() {
            Some("'") => ScalarStyle::SingleQuoted,
            Some("\"") => ScalarStyle::DoubleQuoted,
            Some("|") => ScalarStyle::Literal,
            Some(">") => ScalarStyle::Folded,
            _ => ScalarStyle::Plain,
        }),
        sorts_keys: sort_keys.is_none_or(python::truthy),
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

/// Zero makes libyaml use its default.
fn c_int(argument: Option<&Value>) -> Result<i32> {
    let Some(argument) = given(argument) else { return Ok(0) };
    let number = python::float(argument).ok_or_else(|| expected("a number", argument))?;
    let fits = (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number.trunc());
    fits.then_some(number as i32)
        .ok_or_else(|| Error::template("the width or the indent is too large"))
}

struct Dumper<'a> {
    runtime: &'a Runtime<'a>,
    emitter: Emitter,
    /// `None` puts only the containers of plain scalars in flow style.
    flow: Option<bool>,
    style: Option<ScalarStyle>,
    sorts_keys: bool,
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
                self.entries(map).into_iter().for_each(|(_, item)| self.name_anchors(item, seen))
            }
            _ => value.children().for_each(|item| self.name_anchors(item, seen)),
        }
    }

    fn entries<'v>(&self, map: &'v Map) -> Vec<(&'v Value, &'v Value)> {
        self.sorts_keys
            .then(|| sorted_entries(map).ok())
            .flatten()
            .unwrap_or_else(|| map.iter().collect())
    }

    fn node(&mut self, value: &Value) -> Result<()> {
        self.runtime.charge(1)?;
        let anchored = identity(value)
            .and_then(|address| Some((address, self.anchors.get(&address)?.as_c_str())));
        if let Some((address, anchor)) = anchored
            && !self.written.insert(address)
        {
            return self.emitter.alias(anchor);
        }
        let anchor = anchored.map(|(_, anchor)| anchor);
        match value.kind() {
            Kind::List(items) => {
                self.emitter.start_list(anchor, self.is_flow(items.iter()))?;
                items.iter().try_for_each(|item| self.node(item))?;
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
                && !item.is_decrypted()
                && !matches!(item.kind(), Kind::List(_) | Kind::Map(_) | Kind::Bytes(_))
        };
        self.flow.unwrap_or_else(|| items.all(is_plain))
    }

    fn scalar(&mut self, value: &Value) -> Result<()> {
        let envelope = self.runtime.loader().keyring().envelope_of(value);
        let usual = self.style.unwrap_or(ScalarStyle::Plain);
        let typed = |tag, text| (tag, text, usual, (true, false));
        let block = |tag, text| (tag, text, ScalarStyle::Literal, (false, false));
        let (tag, text, style, implied) = match value.kind() {
            _ if let Some(envelope) = &envelope => block(c"!vault", envelope.as_str().into()),
            Kind::Bytes(bytes) => block(c"tag:yaml.org,2002:binary", base64_lines(bytes).into()),
            Kind::Null => typed(c"tag:yaml.org,2002:null", "null".into()),
            Kind::Bool(flag) => typed(c"tag:yaml.org,2002:bool", flag.to_string().into()),
            Kind::Int(_) | Kind::BigInt(_) => typed(c"tag:yaml.org,2002:int", python::text(value)),
            Kind::Float(number) => typed(c"tag:yaml.org,2002:float", float_text(*number).into()),
            Kind::Timestamp(_) => typed(c"tag:yaml.org,2002:timestamp", python::text(value)),
            Kind::Str(text) if !markup::is_markup(value) => (
                c"tag:yaml.org,2002:str",
                python::text(value),
                usual,
                (!is_typed_when_plain(text), true),
            ),
            _ => {
                return value.defined().and(Err(Error::template(format!(
                    "YAML has no value of type {}",
                    type_name(value)
                ))));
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
