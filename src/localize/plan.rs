//! The list of what to copy.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::STAGING_PREFIX;
use super::rewrite::Edit;
use super::tree::{Tree, real, shown};
use super::write::checksum;
use crate::error::{Error, ErrorKind, Result};
use crate::project::{Entry, Loader};

/// Each map's keys are places: paths from the top of the copy.
pub(super) struct Plan<'a> {
    pub loader: &'a Loader,
    /// Each file's source.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// Each folder's source, whose mode it gets.
    pub folders: BTreeMap<PathBuf, PathBuf>,
    pub edits: BTreeMap<PathBuf, Vec<Edit>>,
    whole_folders: HashSet<PathBuf>,
    /// By their real paths.
    password_files: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(loader: &'a Loader) -> Self {
        // An untrusted project's own password file is not in the keyring.
        let configured = loader.config().vault_password_file.clone();
        let named = loader.keyring().files().map(Path::to_owned).chain(configured);
        Self {
            loader,
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            edits: BTreeMap::new(),
            whole_folders: HashSet::new(),
            // One that can't be reached can't be copied either.
            password_files: named.filter_map(|file| loader.real_path(file).ok()).collect(),
        }
    }

    /// Adds a file, or a folder with all that is in it, and gives its place.
    pub fn add(&mut self, tree: &Tree, path: &Path) -> Result<PathBuf> {
        let place = tree.place_of(path)?;
        if !self.loader.is_dir(path) {
            self.add_file(tree, path)?;
        } else if self.whole_folders.insert(place.clone()) {
            self.add_folder(tree, path)?;
        }
        Ok(place)
    }

    fn add_folder(&mut self, tree: &Tree, folder: &Path) -> Result<()> {
        self.add_empty(tree, folder)?;
        let is_wanted = |entry: &Entry| {
            entry.name() != ".git" && !entry.name().to_string_lossy().starts_with(STAGING_PREFIX)
        };
        for entry in self.loader.walk(folder, usize::MAX, is_wanted)? {
            if !entry.is_dir() {
                self.add_file(tree, &entry.path)?;
            } else if entry.is_link && self.leads_back(&entry)? {
                let message = format!("symbolic links form a cycle at {}", shown(&entry.path));
                return Err(Error::new(ErrorKind::Cycle, message));
            } else {
                self.add_empty(tree, &entry.path)?;
            }
        }
        Ok(())
    }

    /// Whether a link names a folder through which the walk came to it.
    fn leads_back(&self, link: &Entry) -> Result<bool> {
        let target = self.loader.real_path(&link.path)?;
        for above in link.path.ancestors().skip(1).take(link.depth) {
            if self.loader.real_path(above)? == target {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds a folder without what is in it.
    pub fn add_empty(&mut self, tree: &Tree, folder: &Path) -> Result<()> {
        for folder in folder.ancestors().take_while(|folder| tree.contains(folder)) {
            let was_there =
                self.folders.insert(tree.place_of(folder)?, folder.to_owned()).is_some();
            if was_there {
                break;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, tree: &Tree, file: &Path) -> Result<()> {
        if self.password_files.contains(&real(self.loader, file)?) {
            let message = format!("{} holds a vault password, so it is not copied", shown(file));
            self.loader.warn(Error::invalid(message));
            return Ok(());
        }
        self.loader.permit_read(file)?;
        if !self.loader.is_file(file) {
            return Err(Error::invalid(format!("{} is not a regular file", shown(file))));
        }
        self.add_empty(tree, file.parent().unwrap_or(file))?;
        self.put(tree.place_of(file)?, file)
    }

    /// Puts a file at a place that no different file has.
    pub fn put(&mut self, place: PathBuf, source: &Path) -> Result<()> {
        let earlier = self.files.entry(place.clone()).or_insert_with(|| source.to_owned());
        let content = |file: &Path| checksum(&self.loader.on_disk(file));
        if earlier != source && content(earlier)? != content(source)? {
            let message =
                format!("two different files would both be copied to {}", place.display());
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    /// Notes a change to the file that is copied to `place`.
    pub fn edit(&mut self, place: PathBuf, edit: Edit) {
        if edit.old == edit.new {
            return;
        }
        let edits = self.edits.entry(place).or_default();
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
}
