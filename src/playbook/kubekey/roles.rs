//! A role with its defaults, its dependencies and its tasks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::documents::{as_text, not_found, variables};
use super::keywords::{ROLE, inner_frame};
use super::tasks::definitions;
use super::{Reader, under};
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::playbook::syntax::{as_list, cycle, folder_of};
use crate::playbook::{Frame, Node, Role};
use crate::value::{Map, Value};

impl Reader<'_> {
    /// One entry of `roles` or of `dependencies`. `dependents` are the roles that led to it.
    pub(super) fn role(
        &mut self,
        entry: &Value,
        outer: &Frame,
        dependents: &[PathBuf],
    ) -> Result<(Arc<Role>, Node)> {
        self.count(entry)?;
        let fields = match entry.as_map() {
            Some(fields) => ROLE.effective(fields, &mut self.idle_keywords),
            None => Map::from_iter([("role", entry)]),
        };
        let Some(name) = fields.get("role") else {
            return Err(Error::syntax("a role's name goes under 'role'").at(entry.origin()));
        };
        let name = as_text(name, "a role's name")?.into_plain();
        let path = self.find_role(&name, &outer.files[0])?;
        if dependents.contains(&path) {
            return Err(cycle("roles", dependents, &path).at(name.origin()));
        }
        let mut frame = inner_frame(outer, &fields)?;

        let chain = [dependents, std::slice::from_ref(&path)].concat();
        let (mut dependencies, mut nodes) = (Vec::new(), Vec::new());
        let meta = self.main_document(&path.join("meta"))?;
        for entry in as_list(meta.get("dependencies").unwrap_or(&Value::NULL), "'dependencies'")? {
            let read = || self.role(entry, &frame, &chain);
            let (dependency, node) = stacker::maybe_grow(256 << 10, 2 << 20, read)?;
            dependencies.push(dependency);
            nodes.push(node);
        }
        let role = Arc::new(Role {
            name: name.text().as_ref().into(),
            has_secret_name: name.is_secret(),
            defaults: self.defaults(&path.join("defaults"))?,
            entry_vars: variables(fields.get("vars").unwrap_or(&Value::NULL))?,
            written: name,
            path,
            dependencies,
            allows_duplicates: true,
            ..Role::default()
        });
        frame.roles.push(role.clone());

        let mut layers: Vec<Layer> = role.layers(Rank::RoleVars, [&role.entry_vars]).collect();
        layers.extend(role.layers(Rank::RoleDefaults, &role.defaults));
        nodes.splice(0..0, definitions("its vars and defaults", entry.origin(), &frame, layers));
        if let Some(file) = self.main_file(&role.path.join("tasks")) {
            nodes.extend(self.file_of_tasks(&file, &frame)?);
        }
        Ok((role.clone(), Node::Role(role, nodes)))
    }

    fn find_role(&self, name: &Value, playbook: &Path) -> Result<PathBuf> {
        let beside = folder_of(playbook);
        let above = if beside == self.root { beside } else { folder_of(beside) };
        for folder in [above, beside, &self.root] {
            let path = under(&folder.join("roles"), name);
            if self.loader.is_dir(&path) {
                return Ok(path);
            }
        }
        Err(not_found("role", name, "in the 'roles' beside the playbook's folder, or in it"))
    }

    /// `main.yaml`, and then the files in `main` by name.
    fn defaults(&mut self, folder: &Path) -> Result<Vec<Arc<Map>>> {
        let mut files = Vec::from_iter(self.main_file(folder));
        if self.loader.is_dir(folder.join("main")) {
            for entry in self.loader.walk(folder.join("main"), 1, |_| true)? {
                if entry.is_file() && super::is_yaml_name(&entry.path) {
                    files.push(entry.path);
                }
            }
        }
        files.iter().map(|file| variables(&self.load(file)?)).collect()
    }

    fn main_file(&self, folder: &Path) -> Option<PathBuf> {
        self.first_file([folder.join("main.yaml"), folder.join("main.yml")])
    }

    fn main_document(&mut self, folder: &Path) -> Result<Value> {
        match self.main_file(folder) {
            Some(file) => self.load(&file),
            None => Ok(Value::NULL),
        }
    }
}
