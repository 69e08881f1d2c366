//! One use of a role.

use std::path::PathBuf;
use std::sync::Arc;

use arcstr::ArcStr;

use super::keywords::{Keyword, Keywords};
use crate::layer::{Layer, Rank};
use crate::value::{MASK, Map, Value};

/// One use of a role, with what was written beside its name.
#[derive(Debug, Default)]
pub(crate) struct Role {
    /// Its name, without its collection.
    pub name: ArcStr,
    /// Whether the name came from a secret.
    pub has_secret_name: bool,
    /// Its name as written, which knows its line.
    pub written: Value,
    /// `namespace.collection`, if it comes from one.
    pub collection: Option<ArcStr>,
    /// Its folder.
    pub path: PathBuf,
    /// Its `defaults`, one map for each file.
    pub defaults: Vec<Arc<Map>>,
    /// Its `vars`, one map for each file.
    pub vars: Vec<Arc<Map>>,
    /// The roles that its `meta` depends on.
    pub dependencies: Vec<Arc<Role>>,
    /// The entry point's map under `argument_specs`, with its `options`.
    pub argument_spec: Option<Value>,
    /// The `vars` written where it is used.
    pub entry_vars: Arc<Map>,
    /// The parameters written beside its name.
    pub parameters: Arc<Map>,
    /// Whether the rest of the play sees its defaults and vars.
    pub is_public: bool,
    pub allows_duplicates: bool,
    pub keywords: Keywords,
    /// Where its tasks look for modules and roles with short names.
    pub collections: Vec<Value>,
    pub entry: EntryPoint,
}

/// Which of a role's files to start from, where that isn't `main`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EntryPoint {
    pub tasks: Option<Value>,
    pub handlers: Option<Value>,
    pub defaults: Option<Value>,
    pub vars: Option<Value>,
    /// Whether a task brought it in, rather than a list of roles.
    pub from_task: bool,
}

impl Role {
    /// Its name with its collection's.
    pub fn full_name(&self) -> ArcStr {
        match &self.collection {
            Some(collection) => arcstr::format!("{collection}.{}", self.name),
            None => self.name.clone(),
        }
    }

    /// The same, as a secret if a secret named it.
    pub fn full_name_value(&self) -> Value {
        Value::from(self.full_name()).secret_if(self.has_secret_name)
    }

    /// Its folder, as a secret if a secret named it.
    pub(super) fn path_value(&self) -> Value {
        Value::from(self.path.as_path()).secret_if(self.has_secret_name)
    }

    pub(super) fn shown_name(&self) -> ArcStr {
        if self.has_secret_name { MASK.into() } else { self.name.clone() }
    }

    /// Its dependencies at any depth, each after its own.
    pub fn all_dependencies(&self) -> Vec<&Arc<Role>> {
        let mut all = Vec::new();
        for dependency in &self.dependencies {
            all.extend(dependency.all_dependencies());
            all.push(dependency);
        }
        all
    }

    /// Whether running one makes running the other a repeat.
    pub fn repeats(&self, other: &Self) -> bool {
        let is_same = |keyword| self.keywords.all(keyword).eq(other.keywords.all(keyword));
        self.path == other.path
            && self.name == other.name
            && self.entry == other.entry
            && self.parameters == other.parameters
            && self.entry_vars == other.entry_vars
            && is_same(Keyword::When)
            && is_same(Keyword::Tags)
    }

    /// A layer of its own for each of `maps` that isn't empty.
    pub(super) fn layers<'r>(
        &self,
        rank: Rank,
        maps: impl IntoIterator<Item = &'r Arc<Map>>,
    ) -> impl Iterator<Item = Layer> {
        let filled = maps.into_iter().filter(|vars| !vars.is_empty());
        filled.map(move |vars| Layer::new(rank, self.shown_name(), vars.clone()))
    }

    /// Appends the defaults and vars that it shares with the whole play.
    pub fn export(&self, layers: &mut Vec<Layer>) {
        if !self.is_public {
            return;
        }
        for role in self.all_dependencies().into_iter().map(Arc::as_ref).chain([self]) {
            layers.extend(role.layers(Rank::RoleDefaults, &role.defaults));
            layers.extend(role.layers(Rank::RoleVars, &role.vars));
        }
    }
}
