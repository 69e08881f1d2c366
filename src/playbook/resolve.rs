//! Where `include_tasks` and `import_tasks` look for a file.
//!
//! The order is the one in which ansible-core 2.19 tries them. It goes by the names that earlier
//! includes were given, and not by where their files turned out to be.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::play::Play;
use super::task::Task;
use crate::project::Loader;

/// An include or import on the way to a task.
#[derive(Clone, Debug)]
pub(super) enum Includer {
    /// One of tasks, with the folder in its name: `debian` for `debian/main.yml`.
    File(PathBuf),
    /// One of a role, with the role's folder.
    Role(PathBuf),
}

/// The folders in which the name that `task` includes or imports is tried, in order.
pub(crate) fn folders(play: &Play, task: &Task, loader: &Loader) -> Vec<PathBuf> {
    let is_import = task.is_import();
    let mut search = Search { playbook_dir: play.folder(), loader, folders: IndexSet::new() };
    let subfolders = subfolders(&task.frame.includers, is_import);
    let Some(role) = task.frame.role() else {
        for subfolder in &subfolders {
            search.add(play.folder(), subfolder, false);
        }
        search.folders.insert(play.folder().to_owned());
        return search.folders.into_iter().collect();
    };

    // An include tries the top of its role first, and an import tries it last.
    let part = Path::new(if task.is_handler { "handlers" } else { "tasks" });
    if !is_import {
        search.add(&role.path, part, true);
    }
    for subfolder in &subfolders {
        search.add(&role.path.join(part).join(subfolder), part, !is_import);
    }
    search.add(&role.path, part, false);
    search.folders.into_iter().collect()
}

/// The folder in the nearest includer's name, then that after the next one's, and so on outwards.
fn subfolders(includers: &[Includer], is_import: bool) -> Vec<PathBuf> {
    let mut subfolders = Vec::new();
    let mut inner = PathBuf::new();
    for includer in includers.iter().rev() {
        let folder = match includer {
            // A role's imports are read before the role has a place in the play.
            Includer::Role(_) if is_import => break,
            Includer::Role(folder) | Includer::File(folder) => folder,
        };
        let starts_afresh = inner.as_os_str().is_empty() || (inner.is_absolute() && !is_import);
        inner = if starts_afresh { folder.clone() } else { folder.join(inner) };
        subfolders.push(inner.clone());
    }
    subfolders
}

struct Search<'a> {
    playbook_dir: &'a Path,
    loader: &'a Loader,
    folders: IndexSet<PathBuf>,
}

impl Search<'_> {
    /// Adds `subfolder` of `base`, of the current folder and of the playbook's, and the folders
    /// around them. `is_role` has `base` treated as a role whatever it holds.
    fn add(&mut self, base: &Path, subfolder: &Path, is_role: bool) {
        let mut folders = vec![base.join(subfolder)];
        let mut top = base;
        if is_role || self.looks_like_role(base) {
            if base.ends_with("tasks") {
                top = parent_of(base);
                folders.push(top.join(subfolder));
            }
            if !subfolder.as_os_str().is_empty() {
                folders.push(top.join("tasks"));
            }
        }
        folders.push(self.loader.root().join(subfolder));
        folders.push(top.to_owned());
        folders.push(self.playbook_dir.join(subfolder));
        folders.push(self.playbook_dir.to_owned());
        self.folders.extend(folders.iter().map(|folder| self.loader.absolute(folder)));
    }

    /// Whether a folder, or the one above it, has a role's main file of tasks or of metadata.
    fn looks_like_role(&self, folder: &Path) -> bool {
        for role in [folder, parent_of(folder)] {
            for part in ["tasks", "meta"] {
                for name in ["main.yml", "main.yaml", "main"] {
                    // A path that is refused counts as absent, so that `--untrusted` finds the
                    // same.
                    if matches!(self.loader.metadata(role.join(part).join(name)), Ok(Some(_))) {
                        return true;
                    }
                }
            }
        }
        false
    }
}

/// What precedes the last slash. So a path that was joined to an empty subfolder, and ends with a
/// slash, is its own parent.
fn parent_of(folder: &Path) -> &Path {
    if folder.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return folder;
    }
    folder.parent().unwrap_or(folder)
}
