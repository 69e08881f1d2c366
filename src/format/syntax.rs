//! Which bytes of a YAML or JSON text each node takes.
//!
//! A [`Value`] has room only for the place where it starts. Whoever needs more builds this beside
//! it, so reading variables pays nothing for it.

use std::ops::Range;

use super::json;
use super::yaml::{EventKind, yaml_events};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Origin, Source, Step, Value};

/// The nodes of a text as it is written, before aliases and `<<` are followed.
#[derive(Clone, Debug, Default)]
pub struct Syntax {
    /// In the order in which they start.
    nodes: Vec<Node>,
    error: Option<Error>,
}

/// What a [`Node`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// Text, a number, a boolean or null.
    Scalar,
    /// `*name`
    Alias,
    /// A list.
    List,
    /// A map.
    Map,
}

/// A key or a value in a [`Syntax`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    /// What it is.
    pub kind: NodeKind,
    /// Its bytes, with any anchor, tag, quotes and brackets. A byte order mark counts.
    pub span: Range<usize>,
    /// Where it starts.
    pub origin: Origin,
    /// Whether it is a map's key.
    pub is_key: bool,
    /// The step from its container to it, or to its value if it is a key.
    step: Option<Step>,
    parent: Option<usize>,
    /// Whether it or a container around it has the tag `!unsafe`.
    pub(super) is_unsafe: bool,
}

impl Syntax {
    /// Reads JSON, or else a YAML stream. A text that doesn't parse gives the nodes before its
    /// fault, and an [`error`](Self::error).
    pub fn parse(text: &str, source: Source, limits: &Limits) -> Self {
        let mut builder = Builder::default();
        match json::read_syntax(text, source, limits, &mut builder) {
            Err(error) if error.kind() != ErrorKind::Limit => Self::of_yaml(text, source, limits),
            outcome => builder.finish(outcome),
        }
    }

    fn of_yaml(text: &str, source: Source, limits: &Limits) -> Self {
        let mut builder = Builder::default();
        let outcome = builder.read_yaml(text, source, limits);
        builder.finish(outcome)
    }

    /// Why the text doesn't parse, if it doesn't.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// The bytes of a key or a value that was read from this text. An alias gives its anchor's.
    pub fn span_of(&self, value: &Value) -> Option<Range<usize>> {
        Some(self.node_of(value)?.span.clone())
    }

    pub(super) fn node_of(&self, value: &Value) -> Option<&Node> {
        let start = (value.origin(), value.origin().column()?);
        // The columns that are too large to be known are the last of their line.
        let start_of = |node: &Node| (node.origin, node.origin.column().unwrap_or(usize::MAX));
        let first = self.nodes.partition_point(|node| start_of(node) < start);
        let here = self.nodes[first..].iter().take_while(|node| start_of(node) == start);

        // A map starts where its first key does, and a value that was left out where the next key
        // does.
        let kind = match value.kind() {
            Kind::List(_) => NodeKind::List,
            Kind::Map(_) => NodeKind::Map,
            _ => NodeKind::Scalar,
        };
        let fits = |node: &&Node| node.kind == kind && (value.is_null() || !node.span.is_empty());
        // `!!set` and `{"__ansible_vault": …}` are written as maps, and read as something else.
        here.clone().find(fits).or(here.clone().next())
    }

    /// The innermost node that holds the byte at `offset`.
    pub fn node_at(&self, offset: usize) -> Option<&Node> {
        let started = self.nodes.partition_point(|node| node.span.start <= offset);
        let mut node = self.nodes[..started].last()?;
        while !node.span.contains(&offset) {
            node = &self.nodes[node.parent?];
        }
        Some(node)
    }

    /// The keys and indexes that lead from the top of its document to `node`. A key's path ends
    /// with that key.
    pub fn path_to(&self, node: &Node) -> Vec<Step> {
        let outwards = std::iter::successors(Some(node), |node| self.nodes.get(node.parent?));
        let mut path: Vec<Step> = outwards.filter_map(|node| node.step.clone()).collect();
        path.reverse();
        path
    }
}

/// Takes the nodes of a text in order.
#[derive(Default)]
pub(super) struct Builder {
    nodes: Vec<Node>,
    open: Vec<OpenContainer>,
}

struct OpenContainer {
    node: usize,
    /// Keys and values both count.
    children: usize,
    last_key: Option<Step>,
}

impl Builder {
    /// `text` is the content, which names the entry if this is a key.
    pub fn scalar(&mut self, text: &str, origin: Origin, span: Range<usize>) {
        self.add(NodeKind::Scalar, Some(text), origin, span);
    }

    pub fn open(&mut self, kind: NodeKind, origin: Origin, span: Range<usize>) {
        self.add(kind, None, origin, span);
        self.open.push(OpenContainer { node: self.nodes.len() - 1, children: 0, last_key: None });
    }

    /// `bracket_end` is `None` for a container that ends where its last child does.
    pub fn close(&mut self, bracket_end: Option<usize>) {
        let Some(container) = self.open.pop() else { return };
        let span = &mut self.nodes[container.node].span;
        span.end = bracket_end.unwrap_or(span.end);
        let end = span.end;
        self.extend_parent_to(end);
    }

    fn add(&mut self, kind: NodeKind, text: Option<&str>, origin: Origin, span: Range<usize>) {
        self.extend_parent_to(span.end);
        let mut node =
            Node { kind, span, origin, is_key: false, step: None, parent: None, is_unsafe: false };
        if let Some(container) = self.open.last_mut() {
            let parent = &self.nodes[container.node];
            node.parent = Some(container.node);
            node.is_unsafe = parent.is_unsafe;
            if parent.kind == NodeKind::List {
                node.step = Some(Step::Index(container.children as i64));
            } else {
                node.is_key = container.children.is_multiple_of(2);
                if node.is_key {
                    container.last_key = text.map(|text| Step::Key(text.into()));
                }
                node.step = container.last_key.clone();
            }
            container.children += 1;
        }
        self.nodes.push(node);
    }

    fn extend_parent_to(&mut self, end: usize) {
        if let Some(container) = self.open.last() {
            let span = &mut self.nodes[container.node].span;
            span.end = span.end.max(end);
        }
    }

    fn read_yaml(&mut self, text: &str, source: Source, limits: &Limits) -> Result<()> {
        for event in yaml_events(text, source) {
            let event = event?;
            let (origin, span) = (event.origin, event.span);
            match event.kind {
                EventKind::DocumentStart | EventKind::DocumentEnd => {}
                EventKind::Scalar(text, _) => self.scalar(&text, origin, span),
                EventKind::Alias(_) => self.add(NodeKind::Alias, None, origin, span),
                EventKind::SequenceStart { .. } => self.open(NodeKind::List, origin, span),
                EventKind::MappingStart { .. } => self.open(NodeKind::Map, origin, span),
                // Without a bracket, the event lies past any comments, at whatever comes next.
                EventKind::SequenceEnd | EventKind::MappingEnd if span.is_empty() => {
                    self.close(None)
                }
                EventKind::SequenceEnd | EventKind::MappingEnd => self.close(Some(span.end)),
            }
            if event.tag.as_deref() == Some("!unsafe")
                && let Some(node) = self.nodes.last_mut()
            {
                node.is_unsafe = true;
            }
            limits.check(Limit::Nesting, self.open.len()).map_err(|error| error.at(origin))?;
        }
        Ok(())
    }

    fn finish(mut self, outcome: Result<()>) -> Syntax {
        while !self.open.is_empty() {
            self.close(None);
        }
        Syntax { nodes: self.nodes, error: outcome.err() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::parse_data;
    use crate::value::VarPath;

    fn syntax(text: &str) -> Syntax {
        Syntax::parse(text, Source::named("spans"), &Limits::default())
    }

    /// The text of the value at `path`.
    fn written<'t>(text: &'t str, path: &str) -> &'t str {
        let document = parse_data(text, Source::named("spans"), &Limits::default()).unwrap();
        let value = path.parse::<VarPath>().unwrap().find(document.as_map().unwrap()).unwrap();
        &text[syntax(text).span_of(value).unwrap()]
    }

    #[test]
    fn a_yaml_value_has_its_own_bytes() {
        let text =
            "\u{feff}é: [é, 'é', &x 1]\r\nm:\r\n  k: *x\r\n  l:\r\n  - a\r\n# No more.\r\nz:\r\n";
        assert_eq!(written(text, "é"), "[é, 'é', &x 1]");
        assert_eq!(written(text, "é[0]"), "é");
        assert_eq!(written(text, "é[1]"), "'é'");
        assert_eq!(written(text, "m"), "k: *x\r\n  l:\r\n  - a");
        assert_eq!(written(text, "m.k"), "&x 1");
        assert_eq!(written(text, "m.l"), "- a");
        assert_eq!(written(text, "z"), "");
    }

    #[test]
    fn a_json_value_has_its_own_bytes() {
        let text = "\u{feff}{\"é\": [\"\\ud83d\\ude00é\", 1e3 ],\r\n\t\"v\": {\"__ansible_unsafe\": \"x\"}}";
        assert_eq!(written(text, "é"), "[\"\\ud83d\\ude00é\", 1e3 ]");
        assert_eq!(written(text, "é[1]"), "1e3");
        assert_eq!(written(text, "v"), "{\"__ansible_unsafe\": \"x\"}");
    }

    #[test]
    fn yaml_and_json_count_columns_in_characters() {
        for text in ["{\"é\": [\"éé\", 7]}", "{'é': ['éé', 7]}"] {
            let document = parse_data(text, Source::named("spans"), &Limits::default()).unwrap();
            let seven = document.get("é").unwrap().children().last().unwrap();
            assert_eq!(seven.origin().column(), Some(14), "{text}");
        }
    }

    #[test]
    fn an_offset_gives_a_path_even_before_a_fault() {
        let text = "site:\n  ports: [80, 443]\n  name: 'never closed\n";
        let syntax = syntax(text);
        assert!(syntax.error().is_some());
        let at = |word: &str| syntax.node_at(text.find(word).unwrap()).unwrap();
        let steps = [Step::Key("site".into()), Step::Key("ports".into()), Step::Index(1)];
        assert_eq!(syntax.path_to(at("43")), steps);
        assert_eq!(syntax.path_to(at("ports")), steps[..2]);
        assert!(at("ports").is_key);
        assert_eq!(at(", ").kind, NodeKind::List);
    }
}
