//! Paths as the state records them: the same from every checkout, and for every spelling.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A file with such a name says nothing that its folder doesn't, so it stands for the folder.
const USUAL_STEMS: [&str; 2] = ["hosts", "inventory"];
const USUAL_EXTENSIONS: [&str; 5] = ["ini", "yml", "yaml", "json", "toml"];

pub(super) struct ProjectPaths {
    /// The folder that recorded paths start from, with its links followed.
    pub top: PathBuf,
}

impl ProjectPaths {
    /// The top is not simply the current folder, or `hosts` would be one name in both `staging/`
    /// and `production/`.
    pub fn new(current_folder: &Path, state_file: Option<&Path>) -> Self {
        let here = real(current_folder);
        // A project that keeps its own state can move with it, into or out of a repository.
        if let Some(folder) = state_file.and_then(Path::parent)
            && folder.ends_with(".kkvars")
            && let Some(project) = folder.parent().map(real)
            && here.starts_with(&project)
        {
            return Self { top: project };
        }
        for markers in [&[".git"][..], &["kkvars.yml", "ansible.cfg"]] {
            for folder in here.ancestors() {
                if markers.iter().any(|marker| folder.join(marker).exists()) {
                    return Self { top: folder.to_owned() };
                }
            }
        }
        Self { top: here }
    }

    pub fn file_name(&self, file: &Path) -> String {
        self.name(&in_real_folder(file))
    }

    /// The file or folder that an inventory source stands for. It doesn't depend on the files
    /// beside the source, so adding one there doesn't part an inventory from its layers.
    pub fn of_source(&self, source: &Path) -> PathBuf {
        if source.is_dir() {
            return real(source);
        }
        let file = in_real_folder(source);
        let folder = file.parent().unwrap_or(&file);
        if has_usual_name(&file) && folder != self.top {
            return folder.to_owned();
        }
        // Environments may link to one list of hosts from folders with their own `group_vars`, or
        // to one script that looks at its own name. Such a link is an inventory of its own.
        let target = real(&file);
        let is_other_name = folder == self.top || target.parent() == Some(folder);
        if target != file && is_other_name && !is_executable(&target) {
            return self.of_source(&target);
        }
        file
    }

    /// Relative for what is in the project or beside it, since checkouts take that with them.
    pub fn name(&self, real_path: &Path) -> String {
        let surroundings = match self.top.parent() {
            Some(parent) if parent != Path::new("/") => parent,
            _ => &self.top,
        };
        if real_path.starts_with(surroundings) {
            self.relative(real_path)
        } else {
            real_path.display().to_string()
        }
    }

    pub fn relative(&self, real_path: &Path) -> String {
        match pathdiff::diff_paths(real_path, &self.top) {
            Some(path) if path.as_os_str().is_empty() => ".".to_owned(),
            Some(path) => path.display().to_string(),
            None => real_path.display().to_string(),
        }
    }
}

/// `path` with its links followed, as far as it exists.
fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| in_real_folder(path))
}

fn in_real_folder(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real(folder).join(name),
        _ => path.to_owned(),
    }
}

fn has_usual_name(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default();
    let has_usual_extension = match file.extension() {
        Some(extension) => USUAL_EXTENSIONS.iter().any(|usual| extension == *usual),
        None => true,
    };
    has_usual_extension && USUAL_STEMS.iter().any(|usual| stem == *usual)
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}
