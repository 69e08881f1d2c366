//! What a playbook needs apart from its tasks: the inventory, the settings, roles and plugins.

use std::path::Path;

use super::guess::Pattern;
use super::{Certainty, Site, Visit, Walker};
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::localize::plan::{file_of, relative};
use crate::localize::rewrite::{Edit, Place};
use crate::playbook::{Call, Play, Playbook, Role, one_or_many};
use crate::store::Sources;
use crate::value::{Origin, Source};

/// The settings that list folders of Python plugins.
const PLUGIN_PATHS: [&str; 9] = [
    "DEFAULT_MODULE_PATH",
    "DEFAULT_MODULE_UTILS_PATH",
    "DEFAULT_ACTION_PLUGIN_PATH",
    "DEFAULT_CALLBACK_PLUGIN_PATH",
    "DEFAULT_FILTER_PLUGIN_PATH",
    "DEFAULT_INVENTORY_PLUGIN_PATH",
    "DEFAULT_LOOKUP_PLUGIN_PATH",
    "DEFAULT_TEST_PLUGIN_PATH",
    "DEFAULT_VARS_PLUGIN_PATH",
];

fn entries(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Walker<'_, '_> {
    pub(super) fn project(&mut self, sources: &Sources, playbook: &Playbook) -> Result<()> {
        let (loader, nowhere) = (self.loader, Origin::default());
        let inventory = self.resolver.snapshot().inventory();
        let named = inventory.sources().iter().map(Path::new).chain(sources.facts.as_deref());
        for path in named.map(|path| loader.absolute(path)).filter(|path| path.exists()) {
            self.add(&path, nowhere)?;
        }
        self.vars_folders(inventory)?;
        for import in playbook.imports() {
            let importer =
                file_of(import.name.origin()).and_then(|file| file.parent().map(Path::to_owned));
            self.found(&import.name, "", &import.path, &Vec::from_iter(importer))?;
        }
        let beside = playbook.path().with_file_name("ansible.cfg");
        if beside.is_file() && loader.config().file() != Some(&beside) {
            let warning = Error::invalid(
                "Ansible doesn't read these settings from here, so they are not copied",
            );
            loader.warn(
                warning
                    .at(loader.source(beside).line(0))
                    .with_hint("run localize in the playbook's folder"),
            );
        }
        self.settings()?;
        let configured = PLUGIN_PATHS.iter().flat_map(|name| loader.config().paths(name));
        for folder in
            configured.filter(|folder| folder.is_dir() && folder.starts_with(&self.tree.source))
        {
            self.add(&folder, nowhere)?;
        }
        loader
            .config()
            .paths("COLLECTIONS_PATHS")
            .iter()
            .try_for_each(|folder| self.collections(folder))
    }

    fn vars_folders(&mut self, inventory: &Inventory) -> Result<()> {
        let folders = inventory.group_vars_folders().chain(inventory.host_vars_folders());
        folders
            .filter(|folder| folder.is_dir())
            .try_for_each(|folder| self.add(folder, Origin::default()))
    }

    fn settings(&mut self) -> Result<()> {
        let Some(file) = self.loader.config().file().map(|file| self.loader.absolute(file)) else {
            return Ok(());
        };
        let origin = Source::named(&file).line(0);
        if !file.starts_with(&self.tree.source) {
            self.warn(
                "these settings are outside the scope, so they are not copied".into(),
                origin,
            );
            return Ok(());
        }
        if self.loader.config().is_set("DEFAULT_VAULT_PASSWORD_FILE") {
            self.warn(
                "the vault password file is never copied; put it in place before a run".into(),
                origin,
            );
        }
        let old = format!("{}/", self.tree.source.display());
        let new = format!("{}/", relative(file.parent().unwrap_or(&file), &self.tree.source));
        let place = self.plan.add(self.tree, &file)?;
        if self.tree.source.parent().is_some() {
            self.plan
                .edit(place, Edit { origin, place: Place::Settings, old, new, is_needed: true });
        }
        Ok(())
    }

    /// The plugins of the collections that are kept inside the scope. Their roles are copied as they are used.
    fn collections(&mut self, folder: &Path) -> Result<()> {
        let folder = if folder.ends_with("ansible_collections") {
            folder.into()
        } else {
            folder.join("ansible_collections")
        };
        let owners = entries(&folder).filter(|_| folder.starts_with(&self.tree.source));
        for top in Vec::from_iter(owners.flat_map(|owner| entries(&owner))) {
            self.notes.collections.insert(relative(&folder, &top).replace('/', "."));
            let parts = ["plugins", "meta", "MANIFEST.json"].map(|part| top.join(part));
            parts
                .iter()
                .filter(|part| part.exists())
                .try_for_each(|part| self.add(part, Origin::default()))?;
        }
        Ok(())
    }

    /// Warns of a module whose collection the copy will lack.
    pub(super) fn foreign_module(&self, call: &Call) {
        let collection =
            call.name().match_indices('.').nth(1).and_then(|(end, _)| call.name().get(..end));
        if let Some(name) = collection.filter(|name| !self.notes.collections.contains(*name)) {
            self.warn(
                format!(
                    "the collection {name} is not in the scope, so install it where the copy runs"
                ),
                Origin::default(),
            );
        }
    }

    /// The folders of Python that Ansible loads from beside a playbook or inside a role.
    fn plugins(&mut self, folder: &Path, origin: Origin) -> Result<()> {
        let holds_plugins = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.is_dir()
                && (name.ends_with("_plugins") || name == "library" || name == "module_utils")
        };
        entries(folder)
            .filter(|path| holds_plugins(path))
            .try_for_each(|path| self.add(&path, origin))
    }

    pub(super) fn beside_play(&mut self, play: &Play, inventory: &Inventory) -> Result<()> {
        self.vars_folders(inventory)?;
        self.plugins(play.folder(), play.origin)?;
        self.collections(&play.folder().join("collections"))
    }

    /// Its own files are added as they are read.
    pub(super) fn role(&mut self, role: &Role, play: &Play) -> Result<()> {
        let origin = role.written.origin();
        self.tree.place_of(&role.path).map_err(|error| error.at(origin))?;
        self.plan.add_empty(self.tree, &role.path)?;
        if role.written.as_str().is_some_and(|name| name.starts_with('/')) {
            self.reword(
                &role.written,
                "",
                relative(&play.folder().join("roles"), &role.path),
                true,
            )?;
        }
        self.plugins(&role.path, origin)
    }

    pub(super) fn vars_files(&mut self, visit: &mut Visit, site: &Site) -> Result<()> {
        let play = visit.play;
        let folders = [play.folder().join("vars"), play.folder().to_owned()];
        'entries: for entry in &play.vars_files {
            let mut missing = None;
            for written in one_or_many(entry) {
                match site.scope.render(written) {
                    Ok(name) => match play
                        .find_vars_file(&super::paths::text(&name, written)?, self.loader)
                    {
                        Ok(file) => {
                            self.found(written, "", &file, &folders)?;
                            continue 'entries;
                        }
                        Err(error) => missing = Some(error.at(written.origin())),
                    },
                    Err(cause) => {
                        let pattern = Pattern::of_template(written, &site.scope);
                        for file in
                            self.guess(&pattern, &folders, &cause, site, written.origin())?
                        {
                            self.possible_vars(visit, &file, site)?;
                        }
                    }
                }
            }
            if let Some(error) = missing.filter(|_| site.certainty == Certainty::Sure) {
                self.excuse(error)?;
            }
        }
        Ok(())
    }
}
