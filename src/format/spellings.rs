//! Documents that are written back with each scalar as its author spelt it.
//!
//! Other tools read the result, and they disagree on what `on`, `0755` and `1e3` mean. Only the
//! same spelling means the same to each of them.

use foldhash::HashMap;

use super::syntax::{NodeKind, Syntax};
use super::yaml::Scalars;
use super::{json, parse_json, yaml};
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::value::{Kind, Origin, Source, Value};

/// Reads documents, and remembers how their scalars are spelt.
///
/// A scalar is known by its origin, which stays with it through any merge.
#[derive(Default)]
pub struct Spellings {
    scalars: Scalars,
    by_start: HashMap<(Origin, usize), Spelling>,
}

struct Spelling {
    /// A mask has its secret's origin, so the value must match too.
    value: Value,
    /// The lines after the first have lost their indentation.
    yaml: Option<String>,
    /// Only a float has more than one spelling that matters in JSON.
    json: Option<String>,
}

/// A text that has been parsed.
struct File<'a> {
    text: &'a str,
    syntax: Syntax,
    is_json: bool,
}

impl Spellings {
    /// Gives YAML's plain scalars the types that `scalars` says.
    pub fn new(scalars: Scalars) -> Self {
        Self { scalars, by_start: HashMap::default() }
    }

    /// The documents of a JSON text or a YAML stream. A template keeps its spelling once it has
    /// been [made plain](Value::into_plain).
    pub fn read(&mut self, text: &str, source: Source, limits: &Limits) -> Result<Vec<Value>> {
        let (documents, is_json) = match parse_json(text, source, limits) {
            Ok(document) => (vec![document], true),
            Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
            Err(_) => (self.parse_yaml(text, source, limits)?, false),
        };
        let file = File { text, syntax: Syntax::parse(text, source, limits), is_json };

        let mut unvisited: Vec<&Value> = documents.iter().collect();
        while let Some(value) = unvisited.pop() {
            match value.kind() {
                Kind::List(items) => unvisited.extend(items.iter()),
                Kind::Map(map) => unvisited.extend(map.keys().chain(map.values())),
                _ => self.remember(&value.clone().into_plain(), &file),
            }
        }
        Ok(documents)
    }

    /// As [`write_yaml`](super::write_yaml).
    pub fn write_yaml(&self, out: &mut String, value: &Value) {
        yaml::write_spelt(out, value, self);
    }

    /// As [`write_json`](super::write_json).
    pub fn write_json(&self, out: &mut String, value: &Value) {
        json::write_spelt(out, value, self);
    }

    pub(super) fn in_yaml(&self, value: &Value) -> Option<&str> {
        self.of(value)?.yaml.as_deref()
    }

    pub(super) fn in_json(&self, value: &Value) -> Option<&str> {
        self.of(value)?.json.as_deref()
    }

    fn of(&self, value: &Value) -> Option<&Spelling> {
        let spelling = self.by_start.get(&(value.origin(), value.origin().column()?))?;
        if spelling.value == *value { Some(spelling) } else { None }
    }

    fn parse_yaml(&self, text: &str, source: Source, limits: &Limits) -> Result<Vec<Value>> {
        yaml::parse_typed_documents(text, source, limits, self.scalars.reader())
    }

    fn remember(&mut self, value: &Value, file: &File) {
        let Some(column) = value.origin().column() else { return };
        let start = (value.origin(), column);
        let is_float = matches!(value.kind(), Kind::Float(_));
        // An alias brings a scalar here again. JSON's quotes aren't a choice of the author's.
        if self.by_start.contains_key(&start) || (file.is_json && !is_float) {
            return;
        }
        let Some(node) = file.syntax.node_of(value) else { return };
        if node.kind != NodeKind::Scalar {
            return;
        }
        let Some(written) = file.text.get(node.span.clone()) else { return };

        let mut yaml = standing_alone(written);
        // A merge may take it out of the container whose tag keeps Ansible from rendering it.
        if node.is_unsafe && !node.is_key && yaml.contains('{') && !yaml.starts_with('!') {
            yaml.insert_str(0, "!unsafe ");
        }
        let is_as_read = !file.is_json && yaml == written && !yaml.contains(['\n', '!']);
        let is_faithful = is_as_read || self.reads_back(&yaml, value);
        let is_json_number = is_float && written.parse::<serde_json::Number>().is_ok();
        let spelling = Spelling {
            value: value.clone(),
            yaml: if is_faithful { Some(yaml) } else { None },
            json: if is_json_number { Some(written.to_owned()) } else { None },
        };
        self.by_start.insert(start, spelling);
    }

    /// Whether `spelling` gives `value` where it is written anew. It may not for a block whose
    /// header states its indentation.
    fn reads_back(&self, spelling: &str, value: &Value) -> bool {
        let mut document = "key: ".to_owned();
        yaml::write_lines(&mut document, spelling, 2);
        let Ok(documents) = self.parse_yaml(&document, Source::default(), &Limits::default())
        else {
            return false;
        };
        let read = documents.first().and_then(|document| document.get("key"));
        read.is_some_and(|read| read.clone().into_plain() == *value)
    }
}

/// A scalar's source without its anchor, and without the indentation of its later lines.
fn standing_alone(written: &str) -> String {
    let mut spelling = String::new();
    let mut content = written;
    while content.starts_with(['&', '!']) {
        let (property, rest) = content.split_once(char::is_whitespace).unwrap_or((content, ""));
        if property.starts_with('!') {
            spelling.extend([property, " "]);
        }
        content = rest.trim_start();
    }

    let mut lines = content.lines();
    let first = lines.next().unwrap_or_default();
    spelling.push_str(first);
    if !first.starts_with(['|', '>']) {
        for line in lines {
            spelling.extend(["\n", line.trim_start_matches([' ', '\t'])]);
        }
        return spelling;
    }
    // A block that ended its file without a line break must not gain one.
    if !content.ends_with('\n') && !first.contains(['-', '+']) {
        spelling.insert(spelling.len() - first.len() + 1, '-');
    }
    let indent_of = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let indent = lines.clone().find(|line| indent_of(line) < line.len()).map_or(0, indent_of);
    for line in lines {
        spelling.extend(["\n", line.get(indent..).unwrap_or_default()]);
    }
    // Blank lines after a block are content only under `+`.
    if !first.contains('+') {
        spelling.truncate(spelling.trim_end_matches('\n').len());
    }
    spelling
}
