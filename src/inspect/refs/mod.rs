//! Every definition and use of a variable in a project's files.
//!
//! The index goes by what each file looks like, and follows no play. So it needs no host, it has
//! the branches that no run takes, and a broken file hides nothing in the others.

mod files;
mod reader;
mod rename;
mod tasks;
mod terms;

use std::ops::Range;
use std::path::PathBuf;

use foldhash::HashSet;
use glob::Pattern;

use super::place_entries;
use crate::error::{Error, Result};
use crate::store::Snapshot;
use crate::template::Guard;
use crate::value::{Map, Origin, Value};
pub(super) use files::Known;
pub(super) use reader::{DELIMITERS, glob_of};
use rename::Gap;
pub use rename::{Renaming, rename};
pub(super) use terms::{Term, TermKind};

/// A place where a variable is defined or used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    /// The variable. Where a template computes the name, `*` stands for each unknown part.
    pub name: String,
    /// Whether the variable is set here, and not read.
    pub is_definition: bool,
    /// What holds it.
    pub holder: Holder,
    /// Its file, line and column.
    pub origin: Origin,
    /// The bytes of the name in that file, unless the file is encrypted or the source is no file.
    pub span: Option<Range<usize>>,
    /// Why a use does without the variable, if it does.
    pub(super) guard: Option<Guard>,
    pub(super) through_hostvars: bool,
    /// Whether it takes all of a host's variables, as a bare `hostvars[host]` does.
    is_of_every_name: bool,
}

/// What holds a [`Reference`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Holder {
    /// An inventory source, `group_vars` or `host_vars`.
    Inventory,
    /// Any other file of variables, a `vars` keyword, a prompt or the extra variables.
    Variables,
    /// A parameter of a role.
    Parameter,
    /// An option in a role's `argument_specs`.
    ArgumentSpec,
    /// A task or a play: its arguments and keywords, `set_fact`, `register` or `loop_var`.
    Task,
    /// `when`, `until`, `assert` and their kin.
    Condition,
    /// A template file.
    Template,
}

impl Holder {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inventory => "inventory",
            Self::Variables => "variables",
            Self::Parameter => "parameter",
            Self::ArgumentSpec => "argument_specs",
            Self::Task => "task",
            Self::Condition => "condition",
            Self::Template => "template",
        }
    }
}

impl Reference {
    /// A use of `name` that nothing guards.
    fn new(name: String, holder: Holder, origin: Origin, span: Option<Range<usize>>) -> Self {
        Self {
            name,
            is_definition: false,
            holder,
            origin,
            span,
            guard: None,
            through_hostvars: false,
            is_of_every_name: false,
        }
    }

    /// `definition` or `use`.
    pub fn kind(&self) -> &'static str {
        if self.is_definition { "definition" } else { "use" }
    }

    /// The JSON form.
    pub fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([
            ("name", self.name.as_str()),
            ("kind", self.kind()),
            ("in", self.holder.name()),
        ]);
        fields.extend(place_entries(self.origin));
        fields.insert("column", self.origin.column());
        let span = self.span.as_ref().map(|span| Value::from_iter([span.start, span.end]));
        fields.insert("span", span);
        fields.into()
    }

    /// Whether it is of the variable `name`, or its partly computed name could be that.
    pub fn may_name(&self, name: &str) -> bool {
        self.name == name || self.partial_name().is_some_and(|names| names.matches(name))
    }

    /// The names that it may stand for, if a part of its name is computed and a part is written.
    pub(super) fn partial_name(&self) -> Option<Pattern> {
        if !self.name.contains('*') || self.is_any_name() {
            return None;
        }
        Pattern::new(&self.name).ok()
    }

    /// Whether nothing is known of its name, as in `vars[name]`.
    pub(super) fn is_any_name(&self) -> bool {
        self.name.chars().all(|letter| matches!(letter, '*' | '_'))
    }
}

/// What a project's files hold.
#[derive(Default)]
pub(super) struct Index {
    pub references: Vec<Reference>,
    /// In KubeKey, each key inside a variable and each use, with its dotted path for a name.
    pub paths: Vec<Reference>,
    /// The texts that could name a variable to a computed read or to a plugin.
    pub words: HashSet<String>,
    /// The templates that don't parse.
    pub faults: Vec<Error>,
    /// The names that templates set for themselves, and for those that they include.
    pub locals: HashSet<String>,
    pub terms: Vec<Term>,
    /// The keys of all maps, and those that are commented out.
    pub keys: HashSet<String>,
    /// All files of the project, read or not.
    files: Vec<PathBuf>,
    /// Those that a wholly computed name of a file of variables could mean.
    possible_variables: Vec<PathBuf>,
    gaps: Vec<Gap>,
}

/// Every definition and use in the project, in no order.
pub(crate) fn all_refs(snapshot: &Snapshot) -> Result<Vec<Reference>> {
    let files = files::ProjectFiles::read(snapshot, &Known::default())?;
    Ok(files.found.iter().flat_map(|found| &found.references).cloned().collect())
}

/// Every definition and use of the variables that `name` matches, which may be a glob.
///
/// They are sorted by name, with the definitions first. The project is the folder of the playbook
/// or of `ansible.cfg`, with the inventory and the roles that lie elsewhere.
pub fn refs(snapshot: &Snapshot, name: &str) -> Result<Vec<Reference>> {
    let glob = Pattern::new(name)
        .map_err(|cause| Error::syntax(format!("'{name}' is not a valid glob: {}", cause.msg)))?;
    let index = Index::build(snapshot, &Known::default())?;
    let mut found = Vec::new();
    for reference in &index.references {
        let is_wanted = match reference.partial_name() {
            Some(names) => names.matches(name) || glob.matches(&reference.name),
            None => !reference.is_any_name() && glob.matches(&reference.name),
        };
        if is_wanted {
            found.push(reference.clone());
        }
    }
    for reference in index.paths.iter().filter(|path| path.is_definition || name.contains('.')) {
        // A use of a whole map is one of each key in it, and the other way round.
        let is_in = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).is_some_and(|it| it.starts_with('.'))
        };
        let overlaps = is_in(name, &reference.name) || is_in(&reference.name, name);
        if glob.matches(&reference.name) || (overlaps && !reference.is_definition) {
            found.push(reference.clone());
        }
    }
    if found.is_empty() {
        let names: HashSet<_> =
            index.references.iter().chain(&index.paths).map(|known| &known.name).collect();
        let warning = Error::invalid(format!("nothing defines or uses '{name}'"));
        snapshot.loader().warn(warning.suggesting(name, names));
    }
    found.sort_by_cached_key(|Reference { name, is_definition, origin, .. }| {
        (name.clone(), !is_definition, origin.source().name(), origin.line(), origin.column())
    });
    Ok(found)
}
