//! Makes the paths that are written in a playbook clean and relative.

use std::path::{Path, PathBuf};

use super::Collector;
use crate::error::{Error, Result};
use crate::localize::rewrite::{Edit, EditTarget};
use crate::localize::tree::{file_of, relative};
use crate::playbook::Call;
use crate::project::normalized;
use crate::template::{Form, Part};
use crate::value::{Kind, Value};

/// A rendered path as text.
pub(super) fn path_text(rendered: &Value, written: &Value) -> Result<String> {
    match rendered.kind() {
        Kind::Map(_) | Kind::List(_) => {
            Err(Error::invalid("a path belongs here, not a map or a list").at(written.origin()))
        }
        _ => Ok(rendered.text().into_owned()),
    }
}

impl Collector<'_, '_> {
    /// Adds the file that `written`, under `key`, names from one of `folders`, and rewrites the
    /// name.
    pub(super) fn found(
        &mut self,
        written: &Value,
        key: &str,
        file: &Path,
        folders: &[PathBuf],
    ) -> Result<()> {
        self.add(file, written.origin())?;
        self.keep_starting_folders(folders, written)?;
        let Some(name) = written.as_written().map(|name| name.trim()) else { return Ok(()) };
        let Some(start) = self.starting_folder(name, file, folders) else { return Ok(()) };
        self.plan.add_empty(self.tree, start)?;

        let new = if written.is_pending() {
            // Only the folder that a template starts with is rewritten.
            let (folder, rest) = name.split_at(self.literal_folder_length(name));
            let folder = self.loader.absolute(folder);
            if !is_absolute(name) || !self.tree.contains(&folder) {
                return Ok(());
            }
            relative(start, &folder) + rest
        } else if name.ends_with('/') || name.ends_with("/.") {
            // A final slash means a folder's contents.
            relative(start, file) + "/"
        } else {
            relative(start, file)
        };
        self.reword(&Value::from(name).at(written.origin()), key, new, is_absolute(name))
    }

    /// The folder from which a relative name for `file` can start, such that the search still ends
    /// there.
    fn starting_folder<'f>(
        &self,
        name: &str,
        file: &Path,
        folders: &'f [PathBuf],
    ) -> Option<&'f PathBuf> {
        if !self.tree.contains(file) {
            return None;
        }
        let leads_there = |start: &&PathBuf| {
            let mut tried = folders.iter().map(|folder| folder.join(relative(start, file)));
            tried
                .find(|path| self.loader.exists(path))
                .is_some_and(|path| normalized(&path) == file)
        };
        let mut inside = folders
            .iter()
            .filter(|folder| self.tree.contains(folder) && self.loader.is_dir(folder));
        if is_absolute(name) {
            inside.rfind(leads_there)
        } else {
            inside.find(|folder| normalized(&folder.join(name)) == file).filter(leads_there)
        }
    }

    /// How far a template's plain text goes, up to its last slash.
    fn literal_folder_length(&mut self, template: &str) -> usize {
        match self.parsed(&template.into(), Form::Inline).output.first() {
            Some(Part::Text(text)) if template.starts_with(text.as_str()) => {
                text.rfind('/').unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// A path with `..` in it needs the folder that it starts from, even if nothing in that is
    /// copied.
    pub(super) fn keep_starting_folders(
        &mut self,
        folders: &[PathBuf],
        written: &Value,
    ) -> Result<()> {
        if !written.as_written().is_some_and(|text| text.contains("../")) {
            return Ok(());
        }
        for folder in folders {
            if self.tree.place_of(folder).is_ok() {
                self.plan.add_empty(self.tree, folder)?;
            }
        }
        Ok(())
    }

    pub(super) fn reword(
        &mut self,
        written: &Value,
        key: &str,
        new: String,
        is_needed: bool,
    ) -> Result<()> {
        let origin = written.origin();
        let (Some(file), Some(old)) = (file_of(origin), written.as_str()) else { return Ok(()) };
        let target = EditTarget::Field(if key == Call::FREE_FORM { "" } else { key }.into());
        let edit = Edit { origin, target, old: old.into(), new, is_needed };
        self.plan.edit(self.tree.place_of(&file)?, edit);
        Ok(())
    }
}

fn is_absolute(name: &str) -> bool {
    name.starts_with(['/', '~'])
}
