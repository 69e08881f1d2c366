//! What a playbook needs apart from its tasks: the inventory, the settings, roles and plugins.

use std::path::{Path, PathBuf};

use super::Collector;
use super::guess::Guess;
use super::paths::path_text;
use super::pattern::Pattern;
use super::site::Site;
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::localize::rewrite::{Edit, EditTarget};
use crate::localize::tree::{file_of, relative};
use crate::playbook::{Call, Play, Playbook, Role};
use crate::store::Sources;
use crate::value::{Origin, Value};

impl Collector<'_, '_> {
    pub(super) fn project(
        &mut self,
        sources: &Sources,
        inventory: &Inventory,
        playbook: &Playbook,
    ) -> Result<()> {
        let loader = self.loader;
        for path in inventory.sources().iter().map(Path::new).chain(sources.facts.as_deref()) {
            self.add_if_there(&loader.absolute(path))?;
        }
        self.vars_folders(inventory)?;
        for import in playbook.imports() {
            let importer = file_of(import.name.origin());
            let folder = importer.as_deref().and_then(Path::parent).map(Path::to_owned);
            self.found(&import.name, "", &import.path, folder.as_slice())?;
        }
        self.warn_of_unread_settings(playbook);
        self.settings()?;
        for folder in loader.config().plugin_folders() {
            if self.tree.contains(folder) {
                self.add_if_there(folder)?;
            }
        }
        for folder in &loader.config().collections_path {
            self.collections(folder)?;
        }
        Ok(())
    }

    fn add_if_there(&mut self, path: &Path) -> Result<()> {
        if self.loader.exists(path) {
            self.add(path, Origin::default())?;
        }
        Ok(())
    }

    fn vars_folders(&mut self, inventory: &Inventory) -> Result<()> {
        for folder in inventory.group_vars_folders().chain(inventory.host_vars_folders()) {
            if self.loader.is_dir(folder) {
                self.add(folder, Origin::default())?;
            }
        }
        Ok(())
    }

    fn warn_of_unread_settings(&self, playbook: &Playbook) {
        let beside = playbook.path().with_file_name("ansible.cfg");
        if self.loader.is_file(&beside) && self.loader.config().file() != Some(&beside) {
            let message = "Ansible doesn't read these settings from here, so they are not copied";
            let warning = Error::invalid(message).at(self.loader.source(beside).line(0));
            self.loader.warn(warning.with_hint("run localize in the playbook's folder"));
        }
    }

    fn settings(&mut self) -> Result<()> {
        let Some(file) = self.loader.config().file() else { return Ok(()) };
        let origin = self.loader.source(file).line(0);
        if !self.tree.contains(file) {
            self.warn("these settings are outside the scope, so they are not copied", origin);
            return Ok(());
        }
        if self.loader.config().vault_password_file.is_some() {
            self.warn(
                "the vault password file is never copied; put it in place before a run",
                origin,
            );
        }
        let place = self.plan.add(self.tree, file)?;
        let scope = &self.tree.source;
        // Every path starts with the scope `/`, and needs no change.
        if scope.parent().is_some() {
            let old = format!("{}/", scope.display());
            let new = format!("{}/", relative(file.parent().unwrap_or(file), scope));
            let edit = Edit { origin, target: EditTarget::Settings, old, new, is_needed: true };
            self.plan.edit(place, edit);
        }
        Ok(())
    }

    /// The plugins of the collections that are kept inside the scope. Their roles are copied as
    /// they are used.
    fn collections(&mut self, folder: &Path) -> Result<()> {
        let mut folder = folder.to_owned();
        if !folder.ends_with("ansible_collections") {
            folder.push("ansible_collections");
        }
        if !self.tree.contains(&folder) {
            return Ok(());
        }
        // A collection is at NAMESPACE/NAME.
        for collection in self.loader.walk(&folder, 2, |entry| entry.is_dir())? {
            if collection.depth == 2 {
                self.notes
                    .collections
                    .insert(relative(&folder, &collection.path).replace('/', "."));
                for part in ["plugins", "meta", "MANIFEST.json"] {
                    self.add_if_there(&collection.path.join(part))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_missing_collection(&self, call: &Call) {
        let parts = Vec::from_iter(call.name().splitn(3, '.'));
        let [namespace, collection, _module] = parts[..] else { return };
        let name = format!("{namespace}.{collection}");
        if !self.notes.collections.contains(&name) {
            let message = format!(
                "the collection {name} is not in the scope, so install it where the copy runs"
            );
            self.warn(message, Origin::default());
        }
    }

    /// The folders of Python that Ansible loads from beside a playbook or inside a role.
    fn plugins(&mut self, folder: &Path, origin: Origin) -> Result<()> {
        for entry in self.loader.list(folder)? {
            let name = entry.name().to_string_lossy();
            let is_for_plugins =
                name.ends_with("_plugins") || name == "library" || name == "module_utils";
            if is_for_plugins && entry.is_dir() {
                self.add(&entry.path, origin)?;
            }
        }
        Ok(())
    }

    /// What a play needs whoever its hosts are.
    pub(super) fn play(&mut self, play: &Play, inventory: &Inventory) -> Result<()> {
        let mut inventory = inventory.clone();
        inventory.set_playbook_dir(play.folder());
        self.vars_folders(&inventory)?;
        self.plugins(play.folder(), play.origin)?;
        self.collections(&play.folder().join("collections"))?;
        for nodes in play.body(self.loader)?.sections() {
            self.imports(play, nodes)?;
        }
        self.add_reads(play.origin);
        Ok(())
    }

    /// Its own files are added as they are read.
    pub(super) fn role(&mut self, role: &Role, play: &Play) -> Result<()> {
        let origin = role.written.origin();
        self.tree.place_of(&role.path).map_err(|error| error.at(origin))?;
        self.plan.add_empty(self.tree, &role.path)?;
        if role.written.as_str().is_some_and(|name| name.starts_with('/')) {
            let name = relative(&play.folder().join("roles"), &role.path);
            self.reword(&role.written, "", name, true)?;
        }
        self.plugins(&role.path, origin)
    }

    pub(super) fn vars_files(&mut self, play: &Play, site: &Site) -> Result<()> {
        let folders = [play.folder().join("vars"), play.folder().to_owned()];
        for entry in &play.vars_files {
            self.first_vars_file(play, entry.one_or_many(), &folders, site)?;
        }
        Ok(())
    }

    /// An entry of `vars_files` may list several names, of which a run takes the first that it
    /// finds.
    fn first_vars_file(
        &mut self,
        play: &Play,
        names: &[Value],
        folders: &[PathBuf],
        site: &Site,
    ) -> Result<()> {
        let mut missing = None;
        for written in names {
            let origin = written.origin();
            match site.scope.render(written) {
                Ok(name) => match play.find_vars_file(&path_text(&name, written)?, self.loader) {
                    Ok(file) => return self.found(written, "", &file, folders),
                    Err(error) => missing = Some(error.at(origin)),
                },
                Err(cause) => {
                    let pattern = Pattern::of_template(written, &site.scope);
                    let guess = Guess { pattern, starts: folders, cause: &cause, origin };
                    for file in self.guess(&guess, site)? {
                        self.possible_vars(&file, site)?;
                    }
                }
            }
        }
        match missing {
            Some(error) if site.certainty.is_will() => self.fail_unless_ignored(error),
            _ => Ok(()),
        }
    }
}
