//! A project at one state of its text. Each answer is worked out once, by whoever asks first.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use kkvars::inspect::{FileView, Reference};
use kkvars::loader::{Files, Loader, Overlay};
use kkvars::value::Origin;
use kkvars::{Error, ErrorKind, Layout, Project, ProjectOptions, Result};
use parking_lot::Mutex;
use url::Url;

use super::text::Text;
use super::workspace::{Documents, Folder};

/// How many lines of the inventories may be left out before they count as unreadable.
const MOST_FAULTS: usize = 20;

/// One of the project's inventories with one of its playbooks, by their positions in its layout.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    pub inventory: usize,
    pub playbook: Option<usize>,
}

/// What the revisions of a project share.
pub struct Base {
    pub disk: Arc<dyn Files>,
    pub folder: Folder,
    /// Why the project's settings are left out.
    pub fault: Option<Error>,
}

pub struct Revision {
    pub base: Arc<Base>,
    pub documents: Documents,
    pub loader: Arc<Loader>,
    pub layout: Layout,
    /// What was left out so that the project opens at all.
    pub omissions: Vec<Error>,
    /// Raised once there is a later revision.
    pub is_outdated: AtomicBool,
    /// The target that answers for each file. Finding it may take a walk of every playbook, so it
    /// holds until a file is saved.
    homes: Arc<Mutex<HashMap<PathBuf, Target>>>,
    projects: Memo<Target, Result<Arc<Project>>>,
    views: Memo<(Target, PathBuf), Result<Arc<FileView>>>,
    texts: Memo<PathBuf, Arc<Text>>,
    references: OnceLock<Vec<Reference>>,
    locked: Mutex<IndexSet<Origin>>,
}

/// Results by key. Two threads that want the same one share the work.
struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(work).clone()
    }
}

impl Revision {
    pub fn first(base: Base, loader: &Loader, documents: &Documents) -> Result<Self> {
        Self::new(Arc::new(base), loader, documents, documents.keys().cloned().collect())
    }

    pub fn next(&self, documents: &Documents, saved: Vec<PathBuf>) -> Result<Self> {
        let keeps_homes = saved.is_empty();
        let mut changed = saved;
        changed.extend(self.edited_in(documents));
        changed.extend(self.omissions.iter().filter_map(|fault| self.file_of(fault.origin())));
        let mut next = Self::new(self.base.clone(), &self.loader, documents, changed)?;
        if keeps_homes && next.layout == self.layout {
            next.homes = self.homes.clone();
        }
        Ok(next)
    }

    fn new(
        base: Arc<Base>,
        earlier: &Loader,
        documents: &Documents,
        changed: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut overlay = Overlay::new(base.disk.clone());
        // A program runs from the disk, and has to keep its mode.
        for (file, document) in
            documents.iter().filter(|(_, it)| !it.text.content.starts_with("#!"))
        {
            // A path that can't be resolved can't be read either.
            let _ = overlay.insert(file, &document.text.content);
        }
        let loader = Arc::new(earlier.after_edit(Arc::new(overlay.clone()), &changed)?);
        let mut omissions = Vec::from_iter(base.fault.clone());
        let layout = Layout::find(&loader).unwrap_or_else(|fault| {
            omissions.push(fault);
            Layout::default()
        });
        let mut revision = Self {
            base,
            documents: documents.clone(),
            loader,
            layout,
            omissions,
            is_outdated: AtomicBool::new(false),
            homes: Arc::default(),
            projects: Memo::new(),
            views: Memo::new(),
            texts: Memo::new(),
            references: OnceLock::new(),
            locked: Mutex::default(),
        };
        revision.leave_out_faults(overlay)?;
        Ok(revision)
    }

    /// Blanks each line that keeps an inventory from being read, or its file if no line is at fault.
    fn leave_out_faults(&mut self, mut overlay: Overlay) -> Result<()> {
        for _ in 0..MOST_FAULTS {
            let mut opened = self.inventories_alone().map(|target| self.project(target));
            let Some(fault) = opened.find_map(Result::err) else { break };
            drop(opened);
            let Some(file) = self.file_of(fault.origin()) else { break };
            let mut content = String::new();
            if let (Some(line), Ok(read)) = (fault.origin().line(), self.loader.read_text(&file))
                && !read.secret
            {
                let line = Text::new(read.data.clone()).line(line - 1);
                content = read.data;
                content.replace_range(line.clone(), &" ".repeat(line.len()));
            }
            // Positions still count in the text as it is written.
            self.text(&file);
            let _ = overlay.insert(&file, content);
            self.loader = Arc::new(self.loader.after_edit(Arc::new(overlay.clone()), &[file])?);
            self.projects = Memo::new();
            if self.omissions.iter().all(|it| it.origin().source() != fault.origin().source()) {
                self.omissions.push(fault);
            }
        }
        Ok(())
    }

    pub fn outdate(&self) {
        self.is_outdated.store(true, Ordering::Relaxed);
    }

    /// The files that were opened, edited or closed on the way to `documents`.
    pub fn edited_in(&self, documents: &Documents) -> Vec<PathBuf> {
        let files: IndexSet<_> = self.documents.keys().chain(documents.keys()).collect();
        let differs = |file: &&PathBuf| {
            self.documents.get(*file).map(Arc::as_ptr) != documents.get(*file).map(Arc::as_ptr)
        };
        files.into_iter().filter(differs).cloned().collect()
    }

    /// Each inventory without a playbook. A project that has none still has localhost.
    pub fn inventories_alone(&self) -> impl Iterator<Item = Target> + use<> {
        let count = self.layout.inventories.len().max(1);
        (0..count).map(|inventory| Target { inventory, playbook: None })
    }

    /// An inventory with each playbook.
    pub fn playbooks_on(&self, inventory: usize) -> impl Iterator<Item = Target> + use<> {
        let positions = 0..self.layout.playbooks.len();
        positions.map(move |playbook| Target { inventory, playbook: Some(playbook) })
    }

    /// Those that between them have every file of the project.
    pub fn covering_targets(&self) -> Vec<Target> {
        let with_playbook = self.playbooks_on(0).find(|target| self.project(*target).is_ok());
        with_playbook.into_iter().chain(self.inventories_alone()).collect()
    }

    pub fn project(&self, target: Target) -> Result<Arc<Project>> {
        self.projects.get(target, || {
            let mut options = ProjectOptions::default();
            options.sources = self.layout.sources(target.inventory, target.playbook);
            Project::open_with(self.loader.clone(), &options).map(Arc::new)
        })
    }

    pub fn is_inventory_source(&self, file: &Path) -> bool {
        let is_it = |source: &PathBuf| self.real_path(source) == self.real_path(file);
        let mut projects = self.inventories_alone().flat_map(|target| self.project(target));
        projects.any(|project| project.snapshot().inventory().files().iter().any(is_it))
    }

    /// The first inventory that is the file or has it in its own folder, or else the first of all.
    pub fn inventory_for(&self, file: &Path) -> usize {
        let has_file = |source: &String| {
            let source = self.real_path(Path::new(source));
            let beside = ["group_vars", "host_vars"].map(|name| source.with_file_name(name));
            file.starts_with(&source)
                || beside.iter().any(|it| file.starts_with(self.real_path(it)))
        };
        self.layout.inventories.iter().position(|it| it.iter().any(has_file)).unwrap_or(0)
    }

    /// The first playbook that comes to the file, on the file's inventory.
    pub fn home_of(&self, file: &Path) -> Target {
        if let Some(home) = self.homes.lock().get(file) {
            return *home;
        }
        let inventory = self.inventory_for(file);
        let reaches = |target: &Target| self.view_in(*target, file).is_ok_and(|it| it.is_reached());
        let home = self.playbooks_on(inventory).find(reaches);
        // A file that is broken for the moment may be reached again after the next edit.
        let is_settled = home.is_some() || self.faults().is_empty();
        let home = home.unwrap_or(Target { inventory, playbook: None });
        if is_settled {
            self.homes.lock().insert(file.to_owned(), home);
        }
        home
    }

    pub fn view(&self, file: &Path) -> Result<(Target, Arc<FileView>)> {
        let home = self.home_of(file);
        if let Ok(view) = self.view_in(home, file) {
            return Ok((home, view));
        }
        let alone = Target { playbook: None, ..home };
        Ok((alone, self.view_in(alone, file)?))
    }

    fn view_in(&self, target: Target, file: &Path) -> Result<Arc<FileView>> {
        let view = || self.project(target)?.file_view(file).map(Arc::new);
        self.views.get((target, file.to_owned()), view)
    }

    /// Every definition and use in the project's files, by file and line.
    pub fn references(&self) -> &[Reference] {
        self.references.get_or_init(|| {
            let mut real_paths = HashMap::new();
            let mut all = IndexMap::new();
            for project in self.covering_targets().into_iter().flat_map(|it| self.project(it)) {
                for found in project.all_refs().unwrap_or_default() {
                    let origin = found.origin;
                    let file =
                        real_paths.entry(origin.source()).or_insert_with(|| self.file_of(origin));
                    let Some(file) = file.clone() else { continue };
                    let place = (file, origin.line(), origin.column(), found.name.clone());
                    all.entry(place).or_insert(found);
                }
            }
            all.sort_keys();
            all.into_values().collect()
        })
    }

    /// The first fault of each file that is left out in part or whole.
    pub fn faults(&self) -> Vec<Error> {
        let mut faults = self.loader.broken_files();
        faults.extend(self.omissions.iter().cloned());
        faults
    }

    /// The encrypted files that were needed so far, and that no password opens.
    pub fn locked_files(&self) -> Vec<Origin> {
        let mut locked = self.locked.lock();
        let warnings = self.loader.take_warnings();
        locked
            .extend(warnings.iter().filter(|it| it.kind() == ErrorKind::Vault).map(Error::origin));
        locked.iter().copied().collect()
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        self.loader.real_path(path).unwrap_or_else(|_| path.to_owned())
    }

    /// The real path of a place that is in a file.
    pub fn file_of(&self, origin: Origin) -> Option<PathBuf> {
        let name = origin.source().name().filter(|name| name.is_absolute())?;
        Some(self.real_path(&name))
    }

    /// A file as the editor shows it. One that can't be read is empty.
    pub fn text(&self, file: &Path) -> Arc<Text> {
        if let Some(document) = self.documents.get(file) {
            return document.text.clone();
        }
        self.texts.get(file.to_owned(), || {
            let mut content = String::new();
            if let Ok(mut reader) = self.base.disk.open(file) {
                let _ = reader.read_to_string(&mut content);
            }
            Arc::new(Text::from_disk(content))
        })
    }

    /// The editor's own name for a file.
    pub fn uri(&self, file: &Path) -> String {
        if let Some(document) = self.documents.get(file) {
            return document.uri.clone();
        }
        let Folder { real, spelt } = &self.base.folder;
        let path = file.strip_prefix(real).map_or(file.to_owned(), |inside| spelt.join(inside));
        Url::from_file_path(path).map(String::from).unwrap_or_default()
    }
}
