//! Which sources are read, when the user names none or names a folder.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::project::Loader;
use crate::python::regex::{Flags, Regex};

const NOT_SOURCES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

/// Those that the settings name, or else `./inventory`, or else the machine's own.
pub(in crate::inventory) fn default_sources(loader: &Loader) -> Vec<String> {
    let setting = &loader.config().inventory;
    let name = |path: &PathBuf| path.to_string_lossy().into_owned();
    if setting.origin.is_known() {
        setting.value.iter().map(name).collect()
    } else if loader.exists("inventory") {
        vec!["inventory".to_owned()]
    } else if loader.permissions().untrusted {
        Vec::new()
    } else {
        setting.value.iter().filter(|path| loader.exists(path)).map(name).collect()
    }
}

/// The files and folders directly in `folder` that are sources, in the order that they are read.
pub(crate) fn sources_in(folder: &Path, loader: &Loader) -> Result<Vec<PathBuf>> {
    let config = loader.config();
    let patterns = &config.inventory_ignore_patterns;
    let mut regexes = Vec::new();
    for pattern in &patterns.value {
        let regex = Regex::new(pattern, Flags::default(), loader.limits());
        regexes.push(regex.map_err(|error| error.at(patterns.origin))?);
    }
    let mut sources = Vec::new();
    for entry in loader.list(folder)? {
        let name = entry.name().to_string_lossy();
        let mut is_ignored = name.starts_with('.')
            || NOT_SOURCES.contains(&&*name)
            || config.inventory_ignore_extensions.iter().any(|ending| name.ends_with(ending));
        for regex in &regexes {
            is_ignored = is_ignored || regex.search(&name)?.is_some();
        }
        if !is_ignored {
            sources.push(entry.path);
        }
    }
    sources.sort();
    Ok(sources)
}
