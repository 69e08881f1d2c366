//! What the index of the project's files says about each name.

use foldhash::{HashMap, HashSet};
use glob::Pattern;

use super::slips::Dictionary;
use crate::inspect::refs::{Holder, Index, Term, TermKind};
use crate::template::Guard;
use crate::value::{Origin, Source};

#[derive(Default)]
pub(super) struct ProjectNames<'i> {
    pub defined: HashSet<&'i str>,
    pub uses: HashMap<&'i str, Uses>,
    /// The same names, to search for the one that was meant.
    pub near_uses: Dictionary<'i>,
    /// How often each key is read, of whichever variable.
    pub keys: HashMap<&'i str, usize>,
    /// For each key, the variables that it is read of, with the file of each read.
    readers_of_keys: HashMap<&'i str, HashMap<&'i str, Vec<Source>>>,
    /// How often each group is named.
    pub groups: HashMap<&'i str, usize>,
    /// The names that a task sets, or that a template has as its own.
    set_on_the_way: HashSet<&'i str>,
    /// The names that something asks `is defined` of.
    tested: HashSet<&'i str>,
    /// The names that are partly computed.
    partly_defined: Vec<Pattern>,
    partly_used: Vec<Pattern>,
}

/// The reads of one variable.
#[derive(Default)]
pub(super) struct Uses {
    pub count: usize,
    /// How many of them do without it.
    pub guarded: usize,
    files: HashSet<Source>,
    /// The lines of those that don't.
    needed_at: HashSet<Origin>,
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
                    let uses = names.uses.entry(name).or_default();
                    uses.count += 1;
                    uses.guarded += usize::from(reference.guard.is_some());
                    uses.files.insert(reference.origin.source());
                    if reference.guard.is_none() {
                        uses.needed_at.insert(reference.origin);
                    } else if reference.guard == Some(Guard::Test) {
                        names.tested.insert(name);
                    }
                }
            }
        }
        for Term { kind, text, origin } in &index.terms {
            match kind {
                TermKind::Key { variable } => {
                    *names.keys.entry(text).or_default() += 1;
                    let readers = names.readers_of_keys.entry(text).or_default();
                    readers.entry(variable).or_default().push(origin.source());
                }
                TermKind::Group => *names.groups.entry(text).or_default() += 1,
                TermKind::Plugin(_) => {}
            }
        }
        names.near_uses = Dictionary::new(names.uses.keys().copied());
        names
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.uses.contains_key(name) || self.partly_used.iter().any(|names| names.matches(name))
    }

    /// Whether so many files read it that it is no slip, but something that `-e` gives to the
    /// playbooks that need it.
    pub fn is_input(&self, name: &str) -> bool {
        self.uses.get(name).is_some_and(|uses| uses.files.len() > 2)
    }

    pub fn is_needed_at(&self, name: &str, place: Origin) -> bool {
        self.uses.get(name).is_some_and(|uses| uses.needed_at.contains(&place))
    }

    pub fn reads_key(&self, variable: &str, key: &str) -> bool {
        self.readers_of_keys.get(key).is_some_and(|readers| readers.contains_key(variable))
    }

    /// Whether the key that is read at `place` is read so often of the same variable that it is no
    /// slip, but something that the inventories which need it set.
    pub fn is_input_key(&self, key: &str, place: Origin) -> bool {
        let mut variables = self.readers_of_keys.get(key).into_iter().flatten();
        variables.any(|(variable, files)| {
            *variable != "item" && files.len() > 2 && files.contains(&place.source())
        })
    }

    /// Whether what only a run decides may also decide that the name exists, or isn't needed.
    pub fn may_be_provided(&self, name: &str) -> bool {
        self.tested.contains(name) || self.is_set_on_the_way(name)
    }

    pub fn is_set_on_the_way(&self, name: &str) -> bool {
        self.set_on_the_way.contains(name)
            || self.partly_defined.iter().any(|names| names.matches(name))
    }
}
