//! The variable, or the part of one, that a position is on.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kkvars::format::Syntax;
use kkvars::inspect::{FileView, Reading, Reference};
use kkvars::value::Step;
use kkvars::{Result, VarPath};

use super::revision::{Revision, Target};
use super::text::{Position, Text, is_in_name};

/// A position in a file, with all that is known of the file.
pub struct Cursor<'r> {
    pub revision: &'r Revision,
    pub target: Target,
    pub view: Arc<FileView>,
    pub text: Arc<Text>,
    pub offset: usize,
    /// Counted from 1.
    pub line: usize,
}

pub struct Symbol<'v> {
    /// Where the variable's name is written.
    pub reference: &'v Reference,
    /// As far as the key that the position is on.
    pub path: VarPath,
    /// The bytes of the path's last part.
    pub bytes: Range<usize>,
}

impl<'r> Cursor<'r> {
    pub fn new(revision: &'r Revision, file: &Path, position: Position) -> Result<Self> {
        let (target, view) = revision.view(file)?;
        let text = revision.text(file);
        let (offset, line) = (text.offset(position), position.line.saturating_add(1));
        Ok(Self { revision, target, view, text, offset, line })
    }

    pub fn symbol(&self) -> Option<Symbol<'_>> {
        let mut earlier = Vec::new();
        for reference in self.view.references().iter().rev() {
            let Some(name) = reference.span.clone().filter(|it| it.start <= self.offset) else {
                continue;
            };
            if reference.name.contains('*') {
                continue;
            }
            if self.offset <= name.end {
                return Some(Symbol { reference, path: variable(reference), bytes: name });
            }
            earlier.push(reference);
        }
        let last_use = earlier.iter().find(|found| !found.is_definition);
        last_use.and_then(|used| self.key_in_use(used)).or_else(|| self.key_in_definition(&earlier))
    }

    /// `port` in `{{ site.port }}`.
    fn key_in_use<'v>(&self, reference: &'v Reference) -> Option<Symbol<'v>> {
        let mut path = variable(reference);
        for (step, bytes) in steps_after(&self.text.content, reference.span.clone()?) {
            path = path.join(step);
            if self.offset <= bytes.end {
                return Some(Symbol { reference, path, bytes });
            }
        }
        None
    }

    /// `port` in the map that defines `site`.
    fn key_in_definition<'v>(&self, earlier: &[&'v Reference]) -> Option<Symbol<'v>> {
        let reference = *earlier.iter().find(|found| found.is_definition)?;
        let syntax = self.syntax();
        let key = syntax.node_at(self.offset).filter(|node| node.is_key)?;
        let name = syntax.node_at(reference.span.as_ref()?.start).filter(|node| node.is_key)?;
        let (to_key, to_name) = (syntax.path_to(key), syntax.path_to(name));
        let steps = to_key.strip_prefix(to_name.as_slice())?;
        let path = steps.iter().cloned().fold(variable(reference), |path, step| path.join(step));
        Some(Symbol { reference, path, bytes: key.span.clone() })
    }

    pub fn syntax(&self) -> Syntax {
        Syntax::parse(&self.text.content, Default::default(), self.revision.loader.limits())
    }

    pub fn read(&self, symbol: &Symbol) -> Result<Reading> {
        self.view.read(self.line, &symbol.path, Some(symbol.reference))
    }
}

fn variable(reference: &Reference) -> VarPath {
    VarPath::variable(reference.name.as_str())
}

/// The keys and indexes that are written out after a variable's name, each with its bytes.
pub fn steps_after(text: &str, name: Range<usize>) -> Vec<(Step, Range<usize>)> {
    let mut steps = Vec::new();
    let mut at = name.end;
    // As in `hostvars[host]['name']`.
    if text.get(at..).is_some_and(|rest| rest.starts_with("']") || rest.starts_with("\"]")) {
        at += 2;
    }
    while let Some((step, inside, length)) = text.get(at..).and_then(first_step) {
        steps.push((step, at + inside.start..at + inside.end));
        at += length;
    }
    steps
}

/// The step that `text` starts with, the bytes of its key, and its whole length.
fn first_step(text: &str) -> Option<(Step, Range<usize>, usize)> {
    if let Some(rest) = text.strip_prefix('.') {
        let (key, after) = rest.split_at(rest.find(|it| !is_in_name(it)).unwrap_or(rest.len()));
        let is_method = after.starts_with('(');
        if key.is_empty() || is_method {
            return None;
        }
        return Some((Step::Key(key.into()), 1..1 + key.len(), 1 + key.len()));
    }
    let (inside, _) = text.strip_prefix('[')?.split_once(']')?;
    let path: VarPath = format!("name[{inside}]").parse().ok()?;
    Some((path.steps().first()?.clone(), 1..1 + inside.len(), inside.len() + 2))
}
