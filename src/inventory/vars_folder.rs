//! The `group_vars` and `host_vars` folders, whose files are read when a host first needs them.

use std::borrow::Cow;
use std::path::PathBuf;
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
    /// What an earlier play of a run read, which stands whatever has become of the files.
    kept: HashMap<String, Vec<Layer>>,
}

impl VarsFolder {
    /// The folders called `name` in `source_dirs` and then in `playbook_dirs`, each once.
    pub fn find(
        name: &str,
        source_dirs: &[PathBuf],
        playbook_dirs: &[PathBuf],
        loader: &Loader,
    ) -> Vec<Self> {
        let mut candidates: Vec<_> =
            source_dirs.iter().map(|dir| (dir.join(name), false)).collect();
        candidates.extend(playbook_dirs.iter().map(|dir| (dir.join(name), true)));
        let mut found: Vec<(PathBuf, Self)> = Vec::new();
        for (path, beside_playbook) in candidates {
            if !loader.is_dir(&path) {
                continue;
            }
            // A folder that is refused stays, so that listing it reports that.
            let real = loader.real_path(&path).unwrap_or_else(|_| path.clone());
            // Ansible reads a folder again each time that it comes up, so its last turn is the one
            // that counts.
            if found.last().is_none_or(|(last, _)| *last != real) {
                found.retain(|(earlier, _)| *earlier != real);
                let (listing, kept) = Default::default();
                found.push((real, Self { path, beside_playbook, listing, kept }));
            }
        }
        found.into_iter().map(|(_, folder)| folder).collect()
    }

    /// Takes over what the same folder had `earlier` for these owners, even if that was nothing.
    #[cfg(feature = "run")]
    pub fn keep_from(&mut self, earlier: &Self, owners: &[&ArcStr]) {
        self.kept = earlier.kept.clone();
        let Some(Ok(listing)) = earlier.listing.get() else { return };
        for owner in owners {
            let layers = match listing.get(owner.as_str()).map(Slot::get) {
                Some(Some(Ok(layers))) => layers.clone(),
                None if !owner.contains('/') => Vec::new(),
                _ => continue,
            };
            self.kept.insert(owner.to_string(), layers);
        }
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
        } else if let Some(slash) = owner.bytes().position(|byte| byte == b'/')
            && listing.contains_key(&owner[..slash])
        {
            // A name with a slash has its file in a subfolder.
            out.extend(self.read(owner, rank, loader)?.into_iter().map(Cow::Owned));
        }
        Ok(())
    }

    fn list(&self, loader: &Loader) -> Result<HashMap<String, Slot>> {
        let mut listing = HashMap::default();
        for entry in loader.list(&self.path)? {
            let Some(name) = entry.name().to_str() else { continue };
            listing.insert(name.to_owned(), Slot::new());
            for extension in &loader.config().yaml_valid_extensions {
                if let Some(rest) = name.strip_suffix(extension.trim_start_matches('.'))
                    && let Some(stem) = rest.strip_suffix('.')
                {
                    listing.insert(stem.to_owned(), Slot::new());
                }
            }
        }
        for (owner, layers) in &self.kept {
            listing.insert(owner.clone(), Slot::from(Ok(layers.clone())));
        }
        Ok(listing)
    }

    fn read(&self, owner: &ArcStr, rank: Rank, loader: &Loader) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        for file in loader.vars_files(&self.path, owner)? {
            loader.look_again(&file);
            let vars = loader.load_vars(&file)?;
            if !vars.is_empty() {
                layers.push(Layer::new(rank, owner, vars));
            }
        }
        Ok(layers)
    }
}
