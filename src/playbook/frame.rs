//! What a task takes from the play, roles, blocks and includes around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::find;
use super::keywords::{Keyword, Keywords};
use super::resolve::Includer;
use super::role::Role;
use super::syntax::{folder_of, variables};
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::value::{Map, Source, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    pub(super) dialect: Dialect,
    pub keywords: Keywords,
    /// The `vars` of blocks, includes and the task, the outermost first.
    pub vars: Vec<Arc<Map>>,
    /// The `vars` of dynamic includes again, which also beat `set_fact`.
    pub(super) parameters: Vec<Arc<Map>>,
    /// The task's role last, after the roles that depend on it or include it.
    pub roles: Vec<Arc<Role>>,
    /// The roles whose tasks included the others, the outermost first.
    pub(super) including_roles: Vec<Arc<Role>>,
    /// The task's file last, after the files that include it.
    pub files: Vec<PathBuf>,
    /// The includes and imports that led to the task, the outermost first.
    pub(super) includers: Vec<Includer>,
}

impl Frame {
    pub fn is_kubekey(&self) -> bool {
        self.dialect == Dialect::KubeKey
    }

    /// The role that the task belongs to.
    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }

    /// Whether a secret named one of the roles or files that led to the task.
    pub fn has_secret_name(&self) -> bool {
        self.roles.iter().any(|role| role.has_secret_name)
            || self.files.iter().any(|file| Source::named(file).is_hidden())
    }

    /// The folder of the task's file.
    pub fn folder(&self) -> &Path {
        match self.files.last() {
            Some(file) => folder_of(file),
            None => Path::new(""),
        }
    }

    /// Where the task looks for files, before the playbook's folder.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let mut folders: IndexSet<_> = self.roles.iter().rev().map(|role| &*role.path).collect();
        folders.extend(self.files.last().map(|file| folder_of(file)));
        folders.into_iter().map(Path::to_owned).collect()
    }

    /// The collections in which short names of modules and roles are looked up.
    pub fn collections(&self) -> Vec<String> {
        let mut names = Vec::new();
        // The one that the playbook ships in comes first, except in another collection's role.
        if self.role().is_none_or(|role| role.collection.is_none()) {
            names.extend(self.files.first().and_then(|playbook| find::collection_of(playbook)));
        }
        if let Some(listed) = self.keywords.all(Keyword::Collections).rfind(|list| !list.is_null())
        {
            names.extend(listed.one_or_many().iter().map(|name| name.text().into_owned()));
        }
        names
    }

    /// The layers that the task adds to its play's. Within a rank, the later wins.
    pub fn layers(&self) -> Vec<Layer> {
        let mut layers = self.role_layers();
        for vars in &self.vars {
            layers.push(Layer::new(Rank::TaskVars, "", vars.clone()));
        }
        for vars in &self.parameters {
            layers.push(Layer::new(Rank::Parameters, "", vars.clone()));
        }
        layers
    }

    fn role_layers(&self) -> Vec<Layer> {
        let mut layers = Vec::new();
        let Some((own, parents)) = self.roles.split_last() else { return layers };
        let dependencies = own.all_dependencies();
        for role in dependencies.iter().copied().chain(parents).chain([own]) {
            layers.extend(role.layers(Rank::RoleDefaults, &role.defaults));
        }
        // The `vars` beside a role's name beat its own files, but only in its own tasks.
        for parent in parents {
            layers.extend(parent.layers(Rank::RoleVars, [&parent.entry_vars]));
            layers.extend(parent.layers(Rank::RoleVars, &parent.vars));
        }
        for dependency in dependencies {
            layers.extend(dependency.layers(Rank::RoleVars, &dependency.vars));
        }
        layers.extend(own.layers(Rank::RoleVars, &own.vars));
        layers.extend(own.layers(Rank::RoleVars, [&own.entry_vars]));
        for role in &self.roles {
            layers.extend(role.layers(Rank::Parameters, [&role.parameters]));
        }
        layers.push(Layer::new(Rank::Magic, own.shown_name(), self.role_magic(own)));
        layers
    }

    fn role_magic(&self, role: &Arc<Role>) -> Map {
        // The address tells one use of a role from another.
        let uuid = uuid::Uuid::from_u128(Arc::as_ptr(role).addr() as u128);
        let mut magic = Map::new();
        magic.insert("role_name", Value::from(&role.name).secret_if(role.has_secret_name));
        magic.insert("role_path", role.path_value());
        magic.insert("role_uuid", uuid.to_string());
        magic.insert("ansible_role_name", role.full_name_value());
        magic.insert("ansible_collection_name", role.collection.clone());
        if !self.including_roles.is_empty() {
            let parents = self.including_roles.iter().rev();
            let names: Value = parents.clone().map(|role| role.full_name_value()).collect();
            let paths: Value = parents.map(|role| role.path_value()).collect();
            magic.insert("ansible_parent_role_names", names);
            magic.insert("ansible_parent_role_paths", paths);
        }
        magic
    }

    /// Puts the parameters of the task's role on top, where `include_role` and `import_role` have
    /// them: above their own `vars`, and those of the includes around them.
    pub(super) fn repeat_role_parameters(&mut self) {
        if let Some(role) = self.roles.last()
            && !role.parameters.is_empty()
        {
            self.parameters.push(role.parameters.clone());
        }
    }

    /// Takes one field of a block or a task if it is `vars` or an inherited keyword, and says
    /// whether it was.
    pub(super) fn take(&mut self, key: &Value, value: &Value) -> Result<bool> {
        match Keyword::from_key(key) {
            Some(keyword) => self.keywords.add(keyword, value)?,
            None if key.as_str() == Some("vars") => self.vars.push(variables(value)?),
            None => return Ok(false),
        }
        Ok(true)
    }
}
