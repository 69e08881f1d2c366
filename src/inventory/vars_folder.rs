//! The `group_vars` and `host_vars` folders, whose files are read when a host first needs them.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

use arcstr::ArcStr;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::project::Loader;

type Slot = OnceLock<Result<Vec<Layer>>>;

#[derive(Debug, Default)]
pub(super) struct VarsFolder {
    pub path: PathBuf,
    pub beside_playbook: bool,
    /// A slot for each name that has a file, so that any other name costs no system call.
    listing: OnceLock<Result<HashMap<String, Slot>>>,
    /// What an earlier play of a run read, which stands whatever has become of the files.
    kept: HashMap<String, Vec<Layer>>,
    /// When the folder had last changed, as it was listed.
    listed_version: OnceLock<Option<SystemTime>>,
    /// In a run, the owners whose files were read before their first task, and may yet change.
    read_early: Mutex<HashMap<ArcStr, Rank>>,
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
                found.push((real, Self { path, beside_playbook, ..Self::default() }));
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
            let read = || {
                if loader.is_in_run() {
                    self.read_early.lock().insert(owner.clone(), rank);
                }
                self.read(owner, rank, loader)
            };
            let layers = slot.get_or_init(read).as_ref().map_err(Error::clone)?;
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
        self.listed_version.get_or_init(|| self.version(loader));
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

    fn version(&self, loader: &Loader) -> Option<SystemTime> {
        Some(loader.metadata(&self.path).ok()??.modified)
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

#[cfg(feature = "run")]
impl VarsFolder {
    /// Whether it has read the files of an owner that may have had no task.
    pub fn has_read_early(&self) -> bool {
        !self.read_early.lock().is_empty()
    }

    /// Notes that these owners have had a task, so that what was read for them stands.
    pub fn settle(&self, owners: &[&ArcStr]) {
        let mut read_early = self.read_early.lock();
        for owner in owners {
            read_early.remove(*owner);
        }
    }

    /// Whether the other owners' files may no longer be as it has them.
    pub fn is_out_of_date(&self, loader: &Loader) -> bool {
        /// Past this, reading files when they are next needed beats comparing them after each task.
        const MOST_TO_COMPARE: usize = 64;

        let Some(Ok(listing)) = self.listing.get() else { return false };
        let has_changed = |(owner, rank): (&ArcStr, &Rank)| {
            let earlier = listing.get(owner.as_str()).and_then(Slot::get);
            let (Some(Ok(earlier)), Ok(now)) = (earlier, self.read(owner, *rank, loader)) else {
                return true;
            };
            let address = |layer: &Layer| std::sync::Arc::as_ptr(&layer.vars);
            !earlier.iter().map(address).eq(now.iter().map(address))
        };
        let read_early = self.read_early.lock();
        self.listed_version.get() != Some(&self.version(loader))
            || read_early.len() > MOST_TO_COMPARE
            || read_early.iter().any(has_changed)
    }

    /// Takes over what the same folder had `earlier` for these owners, even if that was nothing.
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
}
