//! One project that the editor has open, through its edits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use kkvars::Result;
use kkvars::loader::settings::{AnsibleVersion, ConfigFile};
use kkvars::loader::{Disk, Files, Loader, follow_links};

use super::disk::WatchedDisk;
use super::findings;
use super::revision::{Base, Revision};
use super::settings::Settings;
use super::text::Text;

/// What only the top of a project has.
const SETTINGS_FILES: [&str; 2] = ["ansible.cfg", "kkvars.yml"];
/// What the top of a project is likely to have.
const TOP_NAMES: [&str; 12] = [
    "group_vars",
    "host_vars",
    "hosts",
    "hosts.ini",
    "hosts.yml",
    "inventories",
    "inventory",
    "inventory.ini",
    "inventory.yaml",
    "inventory.yml",
    "playbooks",
    "roles",
];

/// A file that is open in the editor.
#[derive(Default)]
pub struct Document {
    pub uri: String,
    pub version: i64,
    pub text: Arc<Text>,
    /// The top of the project that answers for it.
    pub root: PathBuf,
}

/// By their real paths.
pub type Documents = BTreeMap<PathBuf, Arc<Document>>;

/// A folder by its real path, and as the editor spells it.
#[derive(Clone)]
pub struct Folder {
    pub real: PathBuf,
    pub spelt: PathBuf,
}

pub struct Workspace {
    pub root: PathBuf,
    /// The editor's folder that holds the root, or else the root.
    folder: Folder,
    disk: Arc<WatchedDisk>,
    latest: Option<Arc<Revision>>,
    /// The files that were saved since `latest` was made.
    saved: Vec<PathBuf>,
    checker: Sender<Arc<Revision>>,
}

impl Workspace {
    pub fn new(root: PathBuf, folder: Folder) -> Self {
        let disk = Arc::new(WatchedDisk::new(&root));
        Self { root, folder, disk, latest: None, saved: Vec::new(), checker: findings::start() }
    }

    /// Has everything read again, the settings and the passwords too.
    pub fn forget(&mut self) {
        if let Some(revision) = self.latest.take() {
            revision.outdate();
        }
        self.disk = Arc::new(WatchedDisk::new(&self.root));
    }

    pub fn note_saved(&mut self, file: &Path) {
        self.saved.push(file.to_owned());
    }

    /// The project as it is now. If that is news, its check starts.
    pub fn current(&mut self, documents: &Documents, settings: &Settings) -> Result<Arc<Revision>> {
        let mut saved = std::mem::take(&mut self.saved);
        saved.extend(self.disk.take_changes());
        if let Some(latest) = &self.latest {
            if saved.is_empty() && latest.edited_in(documents).is_empty() {
                return Ok(latest.clone());
            }
            latest.outdate();
            if saved.iter().any(|file| !is_plain_data(file, latest)) {
                self.forget();
            }
        }
        let revision = Arc::new(match &self.latest {
            Some(latest) => latest.next(documents, saved)?,
            None => self.open(documents, settings)?,
        });
        self.latest = Some(revision.clone());
        // The checker ends only with this sender.
        let _ = self.checker.send(revision.clone());
        Ok(revision)
    }

    /// If the project's settings are wrong, that is a finding, and the defaults stand in for them.
    fn open(&self, documents: &Documents, settings: &Settings) -> Result<Revision> {
        let options = || {
            let mut options = settings.loader_options(&self.root);
            options.files = self.disk.clone();
            options
        };
        let (loader, fault) = match Loader::open(options()) {
            Ok(loader) => (loader, None),
            Err(fault) => {
                let mut defaults = options();
                defaults.config_file = ConfigFile::None;
                defaults.ansible_version = Some(AnsibleVersion::default());
                (Loader::open(defaults)?, Some(fault))
            }
        };
        let base = Base { disk: self.disk.clone(), folder: self.folder.clone(), fault };
        Revision::first(base, &loader, documents)
    }
}

/// Whether a change of the file leaves the settings, the plugins and what they gave as they are.
fn is_plain_data(file: &Path, revision: &Revision) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("yml" | "yaml" | "json" | "j2"))
        && !file.ends_with("kkvars.yml")
        && !revision.is_inventory_source(file)
}

pub fn real_path(path: &Path) -> PathBuf {
    follow_links(path, |place| Disk.read_link(place)).unwrap_or_else(|_| path.to_owned())
}

/// The top of the project that holds `start`, no higher than the editor's folder: the nearest
/// folder with a file of settings, or else the one that looks like a project's top.
pub fn root_above(start: &Path, within: Option<&Path>) -> Option<PathBuf> {
    let is_within = |folder: &&Path| within.is_none_or(|top| folder.starts_with(top));
    let has = |folder: &Path, names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    let looks_like_top = |folder: &&Path| has(folder, &TOP_NAMES) && *folder != Path::new("/etc");
    let mut folders = start.ancestors().take_while(is_within);
    if let Some(configured) = folders.clone().find(|folder| has(folder, &SETTINGS_FILES)) {
        return Some(configured.to_owned());
    }
    // `inventory/staging` and `playbooks` look like tops themselves.
    let nearest = folders.find(looks_like_top)?;
    let around = nearest.ancestors().take(3).take_while(is_within);
    around.filter(looks_like_top).last().map(Path::to_owned)
}
