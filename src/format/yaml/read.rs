//! Builds values from YAML events, without recursion.

use foldhash::HashMap;

use super::events::{Event, EventKind, QUOTE_TEMPLATES, ScalarStyle, yaml_events};
use super::scalar::Type;
use crate::error::{Error, Result};
use crate::format::entries::{SharedText, map_of};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Origin, Source, Value, python};

const STANDARD_TAG: &str = "tag:yaml.org,2002:";
/// Text counts against the alias limit as one node for each so many bytes.
const BYTES_PER_NODE: usize = 64;

/// Reads one YAML document. Empty text is null.
pub fn parse_yaml(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    only_document(parse_yaml_documents(text, source, limits)?, source)
}

pub(crate) fn only_document(documents: Vec<Value>, source: Source) -> Result<Value> {
    let mut documents = documents.into_iter();
    match (documents.next(), documents.next()) {
        (_, Some(second)) => {
            Err(Error::syntax("a second YAML document starts here, and only one is allowed")
                .at(second.origin())
                .with_hint("remove the `---` that separates them"))
        }
        (first, None) => Ok(first.unwrap_or_else(|| Value::NULL.at(source.line(0)))),
    }
}

/// Reads every document of a YAML stream.
pub fn parse_yaml_documents(text: &str, source: Source, limits: &Limits) -> Result<Vec<Value>> {
    Ok(Reader::read(text, source, limits, Dialect::Ansible)?.items)
}

/// Reads a stream as the `from_yaml` filter does: no text is a template, and Ansible's own tags are
/// unknown.
pub(crate) fn parse_plain_yaml_documents(text: &str, limits: &Limits) -> Result<Vec<Value>> {
    Ok(Reader::read(text, Source::default(), limits, Dialect::Plain)?.items)
}

/// Like [`parse_yaml`], but `plain` says what a scalar with neither quotes nor a tag means.
pub(crate) fn parse_yaml_typed(
    text: &str,
    source: Source,
    limits: &Limits,
    plain: fn(&str) -> Value,
) -> Result<Value> {
    only_document(parse_typed_documents(text, source, limits, plain)?, source)
}

/// The same, and each key becomes what `as_text` makes of it. So `1` and `true` stay two keys.
pub(crate) fn parse_yaml_with_text_keys(
    text: &str,
    source: Source,
    limits: &Limits,
    plain: fn(&str) -> Value,
    as_text: fn(&Value) -> Value,
) -> Result<Value> {
    let dialect = Dialect::Typed { plain, key: as_text };
    only_document(Reader::read(text, source, limits, dialect)?.items, source)
}

pub(in crate::format) fn parse_typed_documents(
    text: &str,
    source: Source,
    limits: &Limits,
    plain: fn(&str) -> Value,
) -> Result<Vec<Value>> {
    Ok(Reader::read(text, source, limits, Dialect::Typed { plain, key: Value::clone })?.items)
}

#[derive(Clone, Copy)]
enum Dialect {
    /// Text may be a template, and `!vault` and `!unsafe` are known.
    Ansible,
    /// Neither.
    Plain,
    /// As Ansible, with other types for the scalars that have no quotes.
    Typed { plain: fn(&str) -> Value, key: fn(&Value) -> Value },
}

/// A key that one map has twice. The later one wins.
#[derive(Clone, Debug)]
pub(crate) struct DuplicateKey {
    /// The later key, with its origin.
    pub key: Value,
    pub earlier: Origin,
}

/// The repeated keys of a YAML or JSON text. Overriding a key that `<<` brought in doesn't count.
pub(crate) fn duplicate_keys(
    text: &str,
    source: Source,
    limits: &Limits,
) -> Result<Vec<DuplicateKey>> {
    Ok(Reader::read(text, source, limits, Dialect::Ansible)?.duplicates)
}

/// A finished node, with the size that it has once its aliases are expanded.
#[derive(Clone)]
struct Finished {
    value: Value,
    nodes: usize,
    depth: usize,
}

/// A list or a map whose end is still to come.
struct OpenContainer {
    is_map: bool,
    anchor: Option<String>,
    tag: Option<String>,
    origin: Origin,
    under_unsafe: bool,
    /// Where its items, or its keys and values in turn, start in [`Reader::items`].
    start: usize,
    /// The entries that `<<` brought in, the weakest first.
    merged: Vec<(Value, Value)>,
    awaits_merge: bool,
    nodes: usize,
    depth: usize,
}

struct Reader<'a> {
    limits: &'a Limits,
    dialect: Dialect,
    texts: SharedText,
    /// The finished documents, then the children of each open container.
    items: Vec<Value>,
    open: Vec<OpenContainer>,
    /// `None` while the anchored container is still open.
    anchors: HashMap<String, Option<Finished>>,
    expanded: usize,
    duplicates: Vec<DuplicateKey>,
}

impl<'a> Reader<'a> {
    fn read(text: &str, source: Source, limits: &'a Limits, dialect: Dialect) -> Result<Self> {
        let mut reader = Self {
            limits,
            dialect,
            texts: SharedText::for_input(text),
            items: Vec::new(),
            open: Vec::new(),
            anchors: HashMap::default(),
            expanded: 0,
            duplicates: Vec::new(),
        };
        for event in yaml_events(text, source) {
            let event = event?;
            let origin = event.origin;
            reader.take(event).map_err(|error| error.at(origin))?;
        }
        Ok(reader)
    }

    fn take(&mut self, event: Event) -> Result<()> {
        let Event { kind, anchor, tag, origin, .. } = event;
        if let Some(name) = &anchor
            && self.anchors.insert(name.clone(), None).is_some()
        {
            return Err(
                Error::syntax("this anchor is already defined").with_hint("rename one of them")
            );
        }
        // A lone `!` is YAML's own. Any other tag that starts with one is an application's.
        if let Some(tag) = &tag
            && matches!(self.dialect, Dialect::Plain)
            && tag.starts_with('!')
            && tag != "!"
        {
            return Err(wrong_tag());
        }
        match kind {
            EventKind::DocumentStart | EventKind::DocumentEnd => self.anchors.clear(),
            EventKind::Scalar(text, style) => {
                if let Some(value) = self.scalar(&text, style, tag.as_deref())? {
                    let nodes = 1 + text.len() / BYTES_PER_NODE;
                    self.add(Finished { value: value.at(origin), nodes, depth: 0 }, anchor)?;
                }
            }
            EventKind::Alias(name) => {
                let node = self.expand(&name)?;
                self.add(node, None)?;
            }
            EventKind::SequenceStart { .. } | EventKind::MappingStart { .. } => {
                // Refusing here, before the rest is scanned, keeps libyaml from its quadratic case.
                self.limits.check(Limit::Nesting, self.open.len() + 1)?;
                self.open.push(OpenContainer {
                    is_map: matches!(kind, EventKind::MappingStart { .. }),
                    under_unsafe: self.is_unsafe(tag.as_deref()),
                    anchor,
                    tag,
                    origin,
                    start: self.items.len(),
                    merged: Vec::new(),
                    awaits_merge: false,
                    nodes: 1,
                    depth: 1,
                });
            }
            EventKind::SequenceEnd | EventKind::MappingEnd => {
                let Some(mut open) = self.open.pop() else { return Ok(()) };
                let value = self.close(&mut open).map_err(|error| error.at(open.origin))?;
                let value = value.at(open.origin);
                self.add(Finished { value, nodes: open.nodes, depth: open.depth }, open.anchor)?;
            }
        }
        Ok(())
    }

    fn is_unsafe(&self, tag: Option<&str>) -> bool {
        matches!(self.dialect, Dialect::Plain)
            || tag == Some("!unsafe")
            || self.open.last().is_some_and(|parent| parent.under_unsafe)
    }

    fn awaits_key(&self) -> bool {
        let Some(parent) = self.open.last() else { return false };
        let children = self.items.len() - parent.start;
        parent.is_map && !parent.awaits_merge && children.is_multiple_of(2)
    }

    /// `None` for the key `<<`, which is no entry of its map.
    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&str>,
    ) -> Result<Option<Value>> {
        // Under Ansible's own tags quotes don't keep a scalar text, so `!unsafe "12"` is a number.
        let unquoted = || match text.strip_suffix('\n') {
            Some("") => Type::Text,
            line => Type::implied_by(line.unwrap_or(text)),
        };
        let scalar_type = match tag {
            None if style == ScalarStyle::Plain => match self.dialect {
                Dialect::Typed { plain, .. } if text != "<<" || !self.awaits_key() => {
                    return Ok(Some(plain(text)));
                }
                _ => Type::implied_by(text),
            },
            None => Type::Text,
            Some("!") if text.is_empty() && style == ScalarStyle::Plain => Type::Text,
            Some("!" | "!unsafe") => unquoted(),
            Some("!vault" | "!vault-encrypted") if unquoted() == Type::Text => {
                return Ok(Some(Value::new(Kind::Vault(text.into()))));
            }
            Some(tag) => {
                tag.strip_prefix(STANDARD_TAG).and_then(Type::named).ok_or_else(wrong_tag)?
            }
        };
        Ok(Some(match scalar_type {
            Type::Text if matches!(self.dialect, Dialect::Plain) => self.texts.get(text).into(),
            Type::Text if self.is_unsafe(tag) => Value::from(self.texts.get(text)).unsafe_if(true),
            Type::Text => self.texts.trusted(text).spelt_in_yaml(),
            Type::Equals if self.awaits_key() => text.into(),
            Type::Merge if self.awaits_key() => {
                if let Some(map) = self.open.last_mut() {
                    map.awaits_merge = true;
                }
                return Ok(None);
            }
            _ => scalar_type.construct(text)?,
        }))
    }

    fn expand(&mut self, name: &str) -> Result<Finished> {
        let node = match self.anchors.get(name) {
            Some(Some(node)) => node.clone(),
            Some(None) => {
                return Err(Error::syntax("this alias is inside the value that it refers to"));
            }
            None => {
                // The name isn't quoted, since it may be a password that starts with a star.
                let hint = "define the anchor first, or put text that starts with * in quotes";
                return Err(Error::syntax("this alias refers to no anchor").with_hint(hint));
            }
        };
        self.expanded = self.expanded.saturating_add(node.nodes);
        self.limits.check(Limit::Aliases, self.expanded)?;
        self.limits.check(Limit::Nesting, self.open.len() + node.depth)?;
        Ok(Finished { value: node.value.with_own_templates(), ..node })
    }

    fn add(&mut self, node: Finished, anchor: Option<String>) -> Result<()> {
        if let Some(name) = anchor {
            self.anchors.insert(name, Some(node.clone()));
        }
        let value = match self.dialect {
            _ if !self.awaits_key() => node.value,
            Dialect::Typed { key, .. } => key(&key_of(node.value)?),
            Dialect::Ansible | Dialect::Plain => key_of(node.value)?,
        };
        if let Some(parent) = self.open.last_mut() {
            parent.nodes = parent.nodes.saturating_add(node.nodes);
            parent.depth = parent.depth.max(node.depth + 1);
            if std::mem::take(&mut parent.awaits_merge) {
                // The first map of a list wins, so it goes in last.
                let maps = value.as_list().unwrap_or(std::slice::from_ref(&value));
                for map in maps.iter().rev() {
                    let Some(map) = map.as_map() else {
                        return Err(Error::syntax("`<<` takes a map or a list of maps"));
                    };
                    parent.merged.extend(map.cloned());
                }
                return Ok(());
            }
        }
        self.items.push(value);
        Ok(())
    }

    fn close(&mut self, open: &mut OpenContainer) -> Result<Value> {
        let tag = open.tag.as_deref();
        let standard = match tag {
            None | Some("!" | "!unsafe") => None,
            Some(tag) => Some(tag.strip_prefix(STANDARD_TAG).ok_or_else(wrong_tag)?),
        };
        match (open.is_map, standard) {
            (false, None | Some("seq")) => Ok(self.items.drain(open.start..).collect()),
            (false, Some("omap" | "pairs")) => {
                self.items.drain(open.start..).map(|item| pair_of(&item)).collect()
            }
            (true, None | Some("map" | "python/dict")) => {
                Ok(self.map(open.start, &mut open.merged).into())
            }
            (true, Some("set")) => Ok(self.map(open.start, &mut open.merged).keys().collect()),
            _ => Err(wrong_tag()),
        }
    }

    fn map(&mut self, start: usize, entries: &mut Vec<(Value, Value)>) -> Map {
        let merged = entries.len();
        let mut items = self.items.drain(start..);
        entries.reserve(items.len() / 2);
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            entries.push((key, value));
        }
        let map = map_of(entries);
        if map.len() < entries.len() {
            let mut seen = Map::new();
            for (key, _) in entries.iter().skip(merged) {
                if let Some(earlier) = seen.insert(key, key) {
                    self.duplicates
                        .push(DuplicateKey { key: key.clone(), earlier: earlier.origin() });
                }
            }
        }
        map
    }
}

fn key_of(value: Value) -> Result<Value> {
    match value.kind() {
        Kind::Vault(_) => Err(Error::unsupported("a key can't be encrypted")),
        Kind::Map(_) => Err(Error::syntax("a map can't be a key").with_hint(QUOTE_TEMPLATES)),
        _ if !python::is_hashable(&value) => Err(Error::syntax("a list can't be a key")),
        _ => Ok(value.into_plain()),
    }
}

fn pair_of(item: &Value) -> Result<Value> {
    if let Some(map) = item.as_map()
        && map.len() == 1
        && let Some((key, value)) = map.cloned().next()
    {
        return Ok(Value::tuple([key, value]).at(item.origin()));
    }
    Err(Error::syntax("each item of !!omap or !!pairs is a map with one key"))
}

/// The tag isn't quoted, since it may be a password that starts with `!`.
fn wrong_tag() -> Error {
    Error::syntax("this YAML tag is unknown, or does not suit its value")
        .with_hint("remove the tag, or put the value in quotes if it is text")
}
