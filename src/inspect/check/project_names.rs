//! What the index of the project's files says about each name.

use foldhash::{HashMap, HashSet};
use glob::Pattern;

use crate::inspect::refs::{Holder, Index};
use crate::template::Guard;
use crate::value::Source;

#[derive(Default)]
pub(super) struct ProjectNames<'i> {
    pub defined: HashSet<&'i str>,
    /// The files that read each name.
    pub uses: HashMap<&'i str, HashSet<Source>>,
    /// The names that a task sets, or that a template has as its own.
    set_on_the_way: HashSet<&'i str>,
    /// The names that something asks `is defined` of.
    tested: HashSet<&'i str>,
    /// The names that are partly computed.
    partly_defined: Vec<Pattern>,
    partly_used: Vec<Pattern>,
}

impl<'i> ProjectNames<'i> {
    pub fn new(index: &'i Index) -> Self {
        let mut names = Self::default();
        names.set_on_the_way.extend(index.locals.iter().map(String::as_str));
        for reference in &index.references {
            let name = reference.name.as_str();
            match (reference.partial_name(), reference.is_definition) {
                (Some(pattern), true) => names.partly_defined.push(pattern),
                (Some(pattern), false) => names.partly_used.push(pattern),
                (None, true) => {
                    names.defined.insert(name);
                    if reference.holder == Holder::Task {
                        names.set_on_the_way.insert(name);
                    }
                }
                (None, false) => {
                    names.uses.entry(name).or_default().insert(reference.origin.source());
                    if reference.guard == Some(Guard::Test) {
                        names.tested.insert(name);
                    }
                }
            }
        }
        names
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.uses.contains_key(name) || self.partly_used.iter().any(|names| names.matches(name))
    }

    /// Whether so many files read it that it is no slip, but something that `-e` gives to the
    /// playbooks that need it.
    pub fn is_input(&self, name: &str) -> bool {
        self.uses.get(name).is_some_and(|files| files.len() > 2)
    }

    /// Whether what only a run decides may also decide that the name exists, or isn't needed.
    pub fn may_be_provided(&self, name: &str) -> bool {
        self.set_on_the_way.contains(name)
            || self.tested.contains(name)
            || self.partly_defined.iter().any(|names| names.matches(name))
    }
}
