//! Finds the undefined names that a render didn't come to.
//!
//! A render stops at the first thing that only a run knows, or that fails. What is left is checked
//! name by name, in each branch that the host's variables don't rule out.

use std::path::Path;
use std::rc::Rc;

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::Reach;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::store::Scope;
use crate::template::{Form, References, Template, VariableRead};
use crate::value::{Kind, Map, Origin, Source, Value, VarPath, python};

/// How many variables deep a read is followed.
const DEEPEST_READ: usize = 32;

#[derive(Default)]
pub(super) struct Reads {
    parsed: HashMap<(ArcStr, Form), Result<Rc<References>>>,
    /// The definitions that were looked into for each host.
    followed: HashSet<(HostId, Origin)>,
    missing: Vec<(Error, Reach)>,
    depth: usize,
}

impl Reads {
    pub fn parsed(&mut self, source: &ArcStr, form: Form, scope: &Scope) -> Result<Rc<References>> {
        let parse = || Template::references(source, form, scope.snapshot().loader()).map(Rc::new);
        self.parsed.entry((source.clone(), form)).or_insert_with(parse).clone()
    }

    pub fn missing_in(
        &mut self,
        scope: &Scope,
        written: &Value,
        form: Form,
    ) -> Vec<(Error, Reach)> {
        self.value(scope, written, form);
        std::mem::take(&mut self.missing)
    }

    pub fn missing_in_file(
        &mut self,
        scope: &Scope,
        file: &Path,
        syntax: &Map,
    ) -> Vec<(Error, Reach)> {
        self.file(scope, file, syntax);
        std::mem::take(&mut self.missing)
    }

    fn value(&mut self, scope: &Scope, written: &Value, form: Form) {
        let source = match (written.kind(), form) {
            _ if written.is_secret() => return,
            (Kind::Template(source), _) | (Kind::Str(source), Form::Condition) => source,
            _ => {
                for child in written.children().filter(|child| child.is_pending()) {
                    self.value(scope, child, form);
                }
                return;
            }
        };
        let Ok(references) = self.parsed(source, form, scope) else { return };
        for read in &references.variables {
            self.read(scope, read, source, written.origin());
        }
    }

    /// The render reports a file that can't be read or parsed.
    fn file(&mut self, scope: &Scope, file: &Path, syntax: &Map) {
        let (loader, source) = (scope.snapshot().loader(), Source::named(file));
        let Ok(text) = loader.read_text(file) else { return };
        let Ok(references) = Template::references_of_file(&text.data, syntax, loader) else {
            return;
        };
        if text.secret {
            return;
        }
        let line_ends: Vec<usize> = text.data.match_indices('\n').map(|(at, _)| at).collect();
        for read in &references.variables {
            let line = line_ends.partition_point(|end| *end < read.name.span.start) + 1;
            self.read(scope, read, &text.data, source.line(line));
        }
    }

    fn read(&mut self, scope: &Scope, read: &VariableRead, source: &str, origin: Origin) {
        let Some(name) = read.name.text() else { return };
        if read.guard.is_some() || read.through_hostvars {
            return;
        }
        let Some(winner) = scope.definitions(name).into_iter().next() else {
            if let Err(error) = scope.get_for(&VarPath::variable(name), origin)
                && error.missing_variable() == Some(name)
                && let Some(reach) = reach_of(scope, read, source, origin)
            {
                self.missing.push((error, reach));
            }
            return;
        };
        // Only the part that is read has to render.
        let mut part = &winner.value;
        for step in &read.keys {
            match step.as_ref().and_then(|step| step.child(part)) {
                Some(inner) => part = inner,
                None if matches!(part.kind(), Kind::Template(_)) => break,
                None => return,
            }
        }
        if part.is_pending()
            && self.depth < DEEPEST_READ
            && !self.followed.contains(&(scope.host(), part.origin()))
            && reach_of(scope, read, source, origin).is_some()
        {
            self.followed.insert((scope.host(), part.origin()));
            if scope.render(part).is_err() {
                self.depth += 1;
                self.value(scope, part, Form::Inline);
                self.depth -= 1;
            }
        }
    }
}

/// `None` if a branch around the read is closed. A test that fails, as one does that reads a local
/// of its template, says nothing either way. It counts as closed, since a false error costs more
/// than a missed one.
fn reach_of(scope: &Scope, read: &VariableRead, source: &str, origin: Origin) -> Option<Reach> {
    let mut reach = Reach::Possible;
    for branch in &read.branches {
        let test = source.get(branch.test.clone()).unwrap_or_default();
        match scope.evaluate(test, origin) {
            Ok(outcome) if python::truthy(&outcome) == branch.holds => {}
            Err(error) if error.is_unknown() => reach = Reach::InBranch,
            _ => return None,
        }
    }
    Some(reach)
}
