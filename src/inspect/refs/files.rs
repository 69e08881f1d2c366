//! Finds a project's files, and tells what each one is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use glob::{MatchOptions, Pattern};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::reader::{Found, Mention, Reader};
use super::{Gap, Holder, Index};
use crate::error::{ErrorKind, Result};
use crate::layer::Rank;
use crate::playbook::kubekey::project_root;
use crate::project::Loader;
use crate::store::Snapshot;
use crate::value::{Map, Source};

const DEEPEST_FILE: usize = 16;
/// Installed software. The roles that a playbook takes from a collection are added by name.
const FOREIGN_FOLDERS: [&str; 3] = ["ansible_collections", "node_modules", "site-packages"];

/// What a walk of the playbook has met, which may lie anywhere and have any name.
#[derive(Default)]
pub(in crate::inspect) struct Known {
    pub roles: IndexSet<PathBuf>,
    /// Playbooks, and files of tasks or of variables.
    pub documents: IndexSet<PathBuf>,
    pub templates: IndexSet<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    /// YAML: plays or tasks if it is a list, and otherwise nothing that Ansible reads.
    Tasks,
    /// The same, but a map holds variables.
    Variables(Holder),
    /// A role's `meta`.
    Metadata,
    /// With its Jinja settings, if a task says that it is a template.
    Template(Option<Map>),
    Plugin,
}

/// What the files of a project hold, each by itself. An editor's loader keeps them between edits.
pub(super) struct ProjectFiles {
    pub found: Vec<Arc<Found>>,
    all: Vec<PathBuf>,
    possible_variables: Vec<PathBuf>,
}

impl Index {
    pub(in crate::inspect) fn build(snapshot: &Snapshot, known: &Known) -> Result<Self> {
        let ProjectFiles { found, all, possible_variables } = ProjectFiles::read(snapshot, known)?;
        let mut index = Self { files: all, possible_variables, ..Self::default() };
        for found in found.into_iter().map(Arc::unwrap_or_clone) {
            index.references.extend(found.references);
            index.paths.extend(found.paths);
            index.words.extend(found.words);
            index.locals.extend(found.locals);
            index.terms.extend(found.terms);
            index.keys.extend(found.keys);
            index.faults.extend(found.faults);
            index.gaps.extend(found.gaps);
        }
        Ok(index)
    }
}

impl ProjectFiles {
    pub fn read(snapshot: &Snapshot, known: &Known) -> Result<Self> {
        let loader = snapshot.loader();
        let tops = top_folders(snapshot);
        let files = list_files(snapshot, &tops, known);
        let mut waiting = IndexMap::new();
        for file in &files {
            if let Some(content) = content_of(file, &tops) {
                waiting.insert(file.clone(), content);
            }
        }
        for file in &known.documents {
            if matches!(waiting.get(file), None | Some(Content::Tasks)) {
                waiting.insert(file.clone(), Content::Variables(Holder::Variables));
            }
        }
        for file in &known.templates {
            waiting.insert(file.clone(), Content::Template(None));
        }
        for file in snapshot.inventory().files() {
            waiting.shift_remove(file);
        }

        // A file that another one names is read again, as what that one takes it for.
        let mut read: IndexMap<PathBuf, Arc<Found>> = IndexMap::new();
        let mut named = HashSet::default();
        let mut possible_variables = IndexSet::new();
        while !waiting.is_empty() {
            let batch: Vec<_> = waiting.drain(..).collect();
            let found: Vec<_> = batch
                .par_iter()
                .map(|(file, content)| read_file(file, content, snapshot))
                .collect();
            for ((file, _), found) in batch.into_iter().zip(found) {
                for mention in &found.mentions {
                    if mention.is_any_variables() {
                        possible_variables.extend(files_at_top(mention, &tops, &files));
                    }
                    for target in mentioned_files(mention, &file, &tops, &files, loader) {
                        if may_change(&target, mention, &tops) && named.insert(target.clone()) {
                            waiting.insert(target, mention.content.clone());
                        }
                    }
                }
                read.insert(file, found);
            }
        }

        let of_sources = sources(snapshot)?.into_iter().map(Arc::new);
        Ok(Self {
            found: read.into_values().chain(of_sources).collect(),
            all: files,
            possible_variables: possible_variables.into_iter().collect(),
        })
    }
}

/// The current folder counts only if it is a project's, since it could be a whole home.
fn top_folders(snapshot: &Snapshot) -> IndexSet<PathBuf> {
    let loader = snapshot.loader();
    let mut tops = IndexSet::new();
    let is_project = ["ansible.cfg", "roles", "playbooks"].iter().any(|name| loader.exists(name));
    if is_project || snapshot.playbook().is_none() {
        tops.insert(loader.root().to_owned());
    }
    tops.insert(snapshot.inventory().playbook_dir().to_owned());
    if let Some(playbook) = snapshot.playbook() {
        tops.extend(playbook.plays().iter().map(|play| play.folder().to_owned()));
        if playbook.is_kubekey() {
            tops.insert(project_root(playbook.path()).to_owned());
        }
    }
    tops
}

fn list_files(snapshot: &Snapshot, tops: &IndexSet<PathBuf>, known: &Known) -> Vec<PathBuf> {
    let (loader, inventory) = (snapshot.loader(), snapshot.inventory());
    // A file with several paths keeps the first, so those that Ansible takes come first.
    let mut folders: IndexSet<PathBuf> = IndexSet::new();
    let vars_folders = inventory.group_vars_folders().chain(inventory.host_vars_folders());
    folders.extend(vars_folders.map(Path::to_owned));
    folders.extend(known.roles.iter().cloned());
    for play in snapshot.playbook().map(|playbook| playbook.plays()).unwrap_or_default() {
        for role in play.body(loader).map_or(&play.roles, |body| &body.roles) {
            folders.extend(role.all_dependencies().iter().map(|role| role.path.clone()));
            folders.insert(role.path.clone());
        }
    }
    folders.extend(tops.iter().cloned());
    folders.extend(loader.config().roles_path.iter().cloned());

    let mut files: IndexMap<PathBuf, PathBuf> = IndexMap::new();
    let mut listed: HashSet<&Path> = HashSet::default();
    for folder in &folders {
        let Ok(real_folder) = loader.real_path(folder) else { continue };
        let entries = loader.walk(folder, DEEPEST_FILE, |entry| {
            let name = entry.name().to_string_lossy();
            let leads_inside =
                || loader.real_path(&entry.path).is_ok_and(|real| real.starts_with(&real_folder));
            let is_skipped = name.starts_with('.')
                || FOREIGN_FOLDERS.contains(&&*name)
                || listed.contains(entry.path.as_path())
                || loader.permit_read(&entry.path).is_err()
                || (entry.is_dir() && entry.is_link && leads_inside());
            !is_skipped
        });
        match entries {
            Ok(entries) => {
                for entry in entries.into_iter().filter(|entry| entry.is_file()) {
                    if let Ok(real) = loader.real_path(&entry.path) {
                        files.entry(real).or_insert(entry.path);
                    }
                }
            }
            Err(error) => loader.warn(error.context("some files were not searched for variables")),
        }
        listed.insert(folder);
    }
    files.into_values().collect()
}

/// Goes by the file's extension, and by the nearest folder that has a meaning to Ansible.
fn content_of(file: &Path, tops: &IndexSet<PathBuf>) -> Option<Content> {
    let extension = file.extension().and_then(|extension| extension.to_str());
    if matches!(extension, Some("j2" | "jinja" | "jinja2")) {
        return Some(Content::Template(None));
    }
    let is_yaml = matches!(extension, Some("yml" | "yaml"));
    let is_data = is_yaml || matches!(extension, None | Some("json"));
    let folders = file.ancestors().skip(1).take_while(|folder| !tops.contains(*folder));
    for name in folders.filter_map(|folder| folder.file_name()?.to_str()) {
        match name {
            "templates" => return Some(Content::Template(None)),
            "files" => return None,
            "group_vars" | "host_vars" if is_data => {
                return Some(Content::Variables(Holder::Inventory));
            }
            "defaults" | "vars" if is_data => return Some(Content::Variables(Holder::Variables)),
            "meta" if is_yaml => return Some(Content::Metadata),
            "tasks" | "handlers" if is_data => return Some(Content::Tasks),
            _ if name.ends_with("plugins") && extension == Some("py") => {
                return Some(Content::Plugin);
            }
            _ => {}
        }
    }
    if is_yaml { Some(Content::Tasks) } else { None }
}

/// Whether a mention says more about `file` than its place does.
fn may_change(file: &Path, mention: &Mention, tops: &IndexSet<PathBuf>) -> bool {
    match (content_of(file, tops), &mention.content) {
        (None, _) | (Some(Content::Tasks), Content::Variables(_)) => true,
        (Some(_), Content::Template(_)) => !mention.glob.contains('*'),
        _ => false,
    }
}

/// The files that a name in the file `from` may mean.
fn mentioned_files(
    mention: &Mention,
    from: &Path,
    tops: &IndexSet<PathBuf>,
    files: &[PathBuf],
    loader: &Loader,
) -> Vec<PathBuf> {
    let subfolder =
        if matches!(mention.content, Content::Template(_)) { "templates" } else { "vars" };
    let own_folders = from.ancestors().skip(1).take_while(|folder| !tops.contains(*folder));
    let folders = own_folders.chain(tops.iter().map(PathBuf::as_path));
    let folders = folders.flat_map(|folder| [folder.join(subfolder), folder.to_owned()]);
    // What comes before the first slash is most often `role_path` or `playbook_dir`.
    let name = mention.glob.strip_prefix("*/").unwrap_or(&mention.glob);
    if !name.contains('*') {
        let mut paths = folders.map(|folder| loader.absolute(folder.join(name)));
        return Vec::from_iter(paths.find(|path| loader.is_file(path)));
    }
    // With no written start it would fit every file.
    if name.starts_with('*') {
        return Vec::new();
    }
    let Ok(glob) = Pattern::new(name) else { return Vec::new() };
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let mut found = Vec::new();
    for folder in folders.filter(|folder| loader.is_dir(folder)) {
        let fits = |file: &&PathBuf| {
            file.strip_prefix(&folder).is_ok_and(|rest| glob.matches_path_with(rest, options))
        };
        found.extend(files.iter().filter(fits).cloned());
    }
    found
}

/// The files beside the playbooks that a name with no written start could mean.
fn files_at_top(mention: &Mention, tops: &IndexSet<PathBuf>, files: &[PathBuf]) -> Vec<PathBuf> {
    let ending = mention.glob.rsplit(['*', '/']).next().unwrap_or_default();
    let fits = |file: &&PathBuf| {
        file.parent().is_some_and(|folder| tops.contains(folder))
            && matches!(content_of(file, tops), Some(Content::Tasks))
            && file.to_string_lossy().ends_with(ending)
    };
    files.iter().filter(fits).cloned().collect()
}

/// A file that is no text, or that no password opens, has nothing to show.
pub(super) fn read_file(file: &Path, content: &Content, snapshot: &Snapshot) -> Arc<Found> {
    let (loader, dialect) = (snapshot.loader(), snapshot.dialect());
    let source = Source::named(file);
    let text = match loader.read_text(file) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::Vault => {
            return Found { gaps: vec![Gap::Locked(source)], ..Found::default() }.into();
        }
        Err(_) => return Arc::default(),
    };
    // A byte order mark moves the spans.
    let size = loader.metadata(file).ok().flatten().map(|found| found.len);
    loader.remembered((file, format!("{content:?} {dialect:?}")), (&text.data, size), || {
        let mut reader = Reader::new(source, &text.data, text.secret, loader);
        reader.dialect = dialect;
        reader.file(content);
        Arc::new(reader.found)
    })
}

/// The inventory's own files and the extra variables, which only their parsers understand.
fn sources(snapshot: &Snapshot) -> Result<Vec<Found>> {
    let (loader, inventory) = (snapshot.loader(), snapshot.inventory());
    let mut maps = vec![(Holder::Variables, snapshot.extra_vars().clone())];
    let of_groups = inventory.groups().flat_map(|group| group.layers());
    maps.extend(of_groups.map(|layer| (Holder::Inventory, layer.vars.clone())));
    let mut lacks_hosts = false;
    for host in inventory.hosts() {
        let layers = match inventory.layers(host) {
            Err(_) if loader.permissions().skip_broken => {
                lacks_hosts = true;
                continue;
            }
            layers => layers?,
        };
        let own = layers.iter().filter(|layer| layer.rank == Rank::InventoryHost);
        maps.extend(own.map(|layer| (Holder::Inventory, layer.vars.clone())));
    }

    let mut by_source: IndexMap<Source, Vec<_>> = IndexMap::new();
    by_source.extend(inventory.files().iter().map(|file| (Source::named(file), Vec::new())));
    // One line may define a variable for a whole range of hosts.
    let mut seen = HashSet::default();
    for (holder, vars) in &maps {
        for (key, value) in vars.iter() {
            let origin = crate::inspect::origin_of(key, value);
            if origin.is_known() && seen.insert((origin, origin.column(), key.as_str())) {
                by_source.entry(origin.source()).or_default().push((*holder, key, value));
            }
        }
    }

    let mut all = Vec::new();
    for (source, variables) in by_source {
        let file = source.name().filter(|path| path.is_absolute());
        let text = file.and_then(|file| loader.read_text(file).ok());
        let (text, is_secret) = text.map(|text| (text.data, text.secret)).unwrap_or_default();
        let mut reader = Reader::new(source, &text, is_secret, loader);
        reader.dialect = snapshot.dialect();
        reader.inventory_source(lacks_hosts);
        for (holder, key, value) in variables {
            reader.variable(key, value, holder);
        }
        all.push(reader.found);
    }
    Ok(all)
}
