//! The `group_vars` and `host_vars` folders, whose files are read when a host first needs them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use arcstr::ArcStr;
use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::project::Loader;

type Slot = OnceLock<Result<Vec<Layer>>>;

#[derive(Debug)]
pub(super) struct VarsFolder {
    pub path: PathBuf,
    pub beside_playbook: bool,
    /// A slot for each name that has a file, so that any other name costs no system call.
    listing: OnceLock<Result<HashMap<String, Slot>>>,
}

impl VarsFolder {
    /// The folders called `name` in `source_dirs` and then in `playbook_dir`, each once.
    pub fn find(name: &str, source_dirs: &[PathBuf], playbook_dir: Option<&Path>) -> Vec<Self> {
        let beside_sources = source_dirs.iter().map(|dir| (dir.join(name), false));
        let mut found: Vec<(PathBuf, Self)> = Vec::new();
        for (path, beside_playbook) in
            beside_sources.chain(playbook_dir.map(|dir| (dir.join(name), true)))
        {
            let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir()) else {
                continue;
            };
            // Ansible reads a folder again each time that it comes up, so its last turn is the one that counts.
            if found.last().is_none_or(|(last, _)| *last != real) {
                found.retain(|(earlier, _)| *earlier != real);
                found.push((real, Self { path, beside_playbook, listing: OnceLock::new() }));
            }
        }
        found.into_iter().map(|(_, folder)| folder).collect()
    }

    /// Appends a layer for each file of a group or a host. One owner always has the same `rank`.
    pub fn layers<'a>(
        &'a self,
        owner: &ArcStr,
        rank: Rank,
        loader: &Loader,
        out: &mut Vec<Cow<'a, Layer>>,
    ) -> Result<()> {
        let listing =
            self.listing.get_or_init(|| self.list(loader)).as_ref().map_err(Error::clone)?;
        if let Some(slot) = listing.get(owner.as_str()) {
            let layers = slot
                .get_or_init(|| self.read(owner, rank, loader))
                .as_ref()
                .map_err(Error::clone)?;
            out.extend(layers.iter().map(Cow::Borrowed));
        } else if owner
            .split_once('/')
            .is_some_and(|(subfolder, _)| listing.contains_key(subfolder))
        {
            out.extend(self.read(owner, rank, loader)?.into_iter().map(Cow::Owned));
        }
        Ok(())
    }

    fn list(&self, loader: &Loader) -> Result<HashMap<String, Slot>> {
        loader.permit_read(&self.path)?;
        let extensions = loader.config().list("YAML_FILENAME_EXTENSIONS");
        let mut listing = HashMap::default();
        for entry in self.path.read_dir().map_err(|cause| Error::io(&self.path, cause))? {
            let Ok(name) =
                entry.map_err(|cause| Error::io(&self.path, cause))?.file_name().into_string()
            else {
                continue;
            };
            let stems = extensions
                .iter()
                .filter_map(|extension| name.strip_suffix(extension.trim_start_matches('.')));
            listing.extend(
                stems
                    .filter_map(|stem| stem.strip_suffix('.'))
                    .map(|stem| (stem.to_owned(), Slot::new())),
            );
            listing.insert(name, Slot::new());
        }
        Ok(listing)
    }

    fn read(&self, owner: &ArcStr, rank: Rank, loader: &Loader) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        for file in loader.vars_files(&self.path, owner)? {
            let vars = loader.load_vars(&file)?;
            layers.extend((!vars.is_empty()).then(|| Layer::new(rank, owner, vars)));
        }
        Ok(layers)
    }
}
