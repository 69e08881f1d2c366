//! Hosts, groups and patterns, and the variables that an inventory gives each host.

mod address;
mod kubekey_names;
mod listing;
mod pattern;
#[cfg(feature = "run")]
mod rereading;
mod source;
mod stack;
mod tree;
mod vars_folder;
mod vars_plugins;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;

pub(crate) use address::{short_name, split_port};
pub(crate) use source::{kubekey_kind, load_kubekey_config, sources_in};
pub(crate) use stack::MAGIC_NAMES;
pub(crate) use tree::PRIORITY;
pub use tree::{Group, HostId};

use crate::error::{Error, Result};
use crate::layer::{Dialect, Layer};
use crate::project::Loader;
use crate::value::{Map, Origin, Value};
use source::Reader;
use stack::Stack;
use tree::{ALL, GroupId, Tree};

/// Hosts and groups with their variables. Cloning one is cheap.
#[derive(Clone)]
// Keeps its fields off the cache line of an `Arc`'s counter, which every merge writes to.
#[repr(align(128))]
pub struct Inventory {
    tree: Arc<Tree>,
    stack: Arc<Stack>,
    sources: Arc<[String]>,
    source_dirs: Arc<[PathBuf]>,
    files: Arc<[PathBuf]>,
    playbook_dir: Arc<Path>,
    groups_value: Arc<OnceLock<Value>>,
    /// The names of the hosts and groups that tasks made from secrets.
    secret_names: Arc<BTreeSet<String>>,
    precedence: Dialect,
    loader: Arc<Loader>,
}

impl Inventory {
    /// Reads files, folders, scripts and `a,b,` host lists, in order.
    ///
    /// With no `sources`, it reads those that Ansible's settings name, or else `./inventory`.
    pub fn load(sources: &[String], playbook_dir: &Path, loader: &Arc<Loader>) -> Result<Self> {
        Self::load_with_extra_vars(sources, playbook_dir, &Map::new(), loader)
    }

    /// Like [`load`](Self::load), with the variables that a `constructed` source reads under
    /// `use_extra_vars`.
    pub(crate) fn load_with_extra_vars(
        sources: &[String],
        playbook_dir: &Path,
        extra_vars: &Map,
        loader: &Arc<Loader>,
    ) -> Result<Self> {
        Self::read_into(Tree::new(Dialect::Ansible), sources, playbook_dir, extra_vars, loader)
    }

    /// What [`load`](Self::load) reads when it is given no sources.
    pub(crate) fn default_sources(loader: &Loader) -> Vec<String> {
        source::default_sources(loader)
    }

    /// Reads the sources and variable files again, as `meta: refresh_inventory` does.
    ///
    /// Each host keeps its id, even one that the sources no longer list.
    #[doc(hidden)]
    pub fn refresh(&mut self, extra_vars: &Map) -> Result<()> {
        if !self.sources.is_empty() {
            self.loader.forget_files();
            *self = Self::read_into(
                self.tree.emptied(),
                &self.sources,
                &self.playbook_dir,
                extra_vars,
                &self.loader,
            )?;
        }
        Ok(())
    }

    fn read_into(
        tree: Tree,
        sources: &[String],
        playbook_dir: &Path,
        extra_vars: &Map,
        loader: &Arc<Loader>,
    ) -> Result<Self> {
        loader.check_settings()?;
        loader.note_plugins_beside(playbook_dir);
        let mut reader = Reader::new(tree, loader, playbook_dir, extra_vars);
        let (sources, source_dirs) = reader.read_sources(sources)?;
        let files = std::mem::take(&mut reader.files);
        let mut inventory = Self {
            sources: sources.into(),
            source_dirs: source_dirs.into(),
            files: files.into(),
            ..Self::new(reader.finish()?, loader)
        };
        inventory.set_playbook_dir(playbook_dir);
        Ok(inventory)
    }

    /// An inventory in the shape of Ansible's YAML or of KubeKey's `Inventory`. It reads no
    /// `group_vars`.
    pub fn from_value(document: &Value, loader: &Arc<Loader>) -> Result<Self> {
        loader.check_settings()?;
        let no_extra_vars = Map::new();
        let mut reader =
            Reader::new(Tree::new(Dialect::Ansible), loader, loader.root(), &no_extra_vars);
        reader.read_document(document)?;
        Ok(Self::new(reader.finish()?, loader))
    }

    /// An inventory without hosts.
    pub(crate) fn empty(loader: &Arc<Loader>) -> Self {
        Self::new(Tree::new(Dialect::Ansible), loader)
    }

    fn new(tree: Tree, loader: &Arc<Loader>) -> Self {
        Self {
            precedence: tree.dialect,
            tree: Arc::new(tree),
            stack: Arc::new(Stack::new(&[], &[], loader)),
            sources: Arc::default(),
            source_dirs: Arc::default(),
            files: Arc::default(),
            playbook_dir: loader.root().into(),
            groups_value: Arc::default(),
            secret_names: Arc::default(),
            loader: loader.clone(),
        }
    }

    /// Whose rules it follows.
    pub fn dialect(&self) -> Dialect {
        self.tree.dialect
    }

    /// Whose ladder its hosts' layers are stacked by.
    pub(crate) fn precedence(&self) -> Dialect {
        self.precedence
    }

    /// A KubeKey playbook writes its defaults, so any inventory must rank above what is written.
    pub(crate) fn use_kubekey_precedence(&mut self) {
        self.precedence = Dialect::KubeKey;
    }

    /// The absolute paths and the host lists that it was read from.
    pub fn sources(&self) -> &[String] {
        &self.sources
    }

    /// The source files that were read, without scripts and variable files.
    #[doc(hidden)]
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The folder whose `group_vars` and `host_vars` beat those beside the sources.
    pub fn playbook_dir(&self) -> &Path {
        &self.playbook_dir
    }

    /// Reads the playbook's `group_vars` and `host_vars` from another folder.
    pub(crate) fn set_playbook_dir(&mut self, dir: &Path) {
        self.playbook_dir = self.loader.absolute(dir).into();
        self.loader.note_plugins_beside(dir);
        self.set_vars_roots(&[self.playbook_dir.to_path_buf()]);
    }

    /// Reads the `group_vars` and `host_vars` in `roots` in place of the playbook's. The last wins.
    pub(crate) fn set_vars_roots(&mut self, roots: &[PathBuf]) {
        if self.dialect() == Dialect::Ansible {
            self.stack = Arc::new(Stack::new(&self.source_dirs, roots, &self.loader));
        }
    }

    /// The `group_vars` folders that it reads, from the lowest precedence to the highest.
    pub(crate) fn group_vars_folders(&self) -> impl Iterator<Item = &Path> {
        self.stack.group_folders.iter().map(|folder| folder.path.as_path())
    }

    /// The `host_vars` folders that it reads, from the lowest precedence to the highest.
    pub(crate) fn host_vars_folders(&self) -> impl Iterator<Item = &Path> {
        self.stack.host_folders.iter().map(|folder| folder.path.as_path())
    }

    /// The hosts that `hostvars` lists, in the order that they were declared. Ansible's implicit
    /// `localhost` is not among them, and KubeKey's is.
    pub fn hosts(&self) -> impl Iterator<Item = HostId> + use<> {
        self.tree.host_ids()
    }

    /// The host with exactly this name. `localhost` always exists.
    pub fn host(&self, name: &str) -> Option<HostId> {
        self.tree.find_host(name).or_else(|| self.tree.find_local(name))
    }

    /// A host's name.
    pub fn name(&self, host: HostId) -> &ArcStr {
        &self.tree.host(host).name
    }

    /// A host's name as templates see it.
    pub(crate) fn host_value(&self, host: HostId) -> Value {
        self.name_value(self.name(host))
    }

    fn name_value(&self, name: &ArcStr) -> Value {
        Value::from(name).secret_if(self.is_secret_name(name))
    }

    /// Whether a task made this name of a host or a group from a secret.
    pub(crate) fn is_secret_name(&self, name: &str) -> bool {
        self.secret_names.contains(name)
    }

    /// Makes a host that is about to be added a secret. A name that is known already stays public.
    pub(crate) fn hide_new_host(&mut self, name: &str) {
        if self.host(name).is_none() {
            Arc::make_mut(&mut self.secret_names).insert(name.to_owned());
        }
    }

    /// The same for a group.
    pub(crate) fn hide_new_group(&mut self, name: &str) -> Result<()> {
        let name = source::group_name(name, self.loader.config())?;
        if self.group(&name).is_none() {
            Arc::make_mut(&mut self.secret_names).insert(name.to_string());
        }
        Ok(())
    }

    /// Whether it is the local machine, which exists although no source declares it.
    pub(crate) fn is_implicit(&self, host: HostId) -> bool {
        self.tree.host(host).implicit
    }

    /// The host's layers, from the lowest precedence to the highest.
    ///
    /// The files of the host and of its groups are read on first use, and no others.
    #[doc(hidden)]
    pub fn layers(&self, host: HostId) -> Result<Vec<Cow<'_, Layer>>> {
        self.stack.layers(&self.tree, host, &self.loader)
    }

    /// The layers that `host_vars` has for a name, which need not be a host's.
    pub(crate) fn host_files(&self, name: &ArcStr) -> Result<Vec<Cow<'_, Layer>>> {
        let mut layers = Vec::new();
        self.stack.add_host_files(name, &self.loader, &mut layers)?;
        Ok(layers)
    }

    /// Whether a host is still there, which it may not be after a refresh.
    pub(crate) fn has_host(&self, host: HostId) -> bool {
        self.is_implicit(host) || self.tree.find_host(self.name(host)).is_some()
    }

    /// A variable that the inventory itself sets on a host, such as `inventory_hostname` or
    /// `group_names`.
    pub(crate) fn magic(&self, host: HostId, name: &str) -> Option<Value> {
        let value = stack::magic(&self.tree, host, name)?;
        if self.secret_names.is_empty() {
            return Some(value);
        }
        Some(match name {
            "inventory_hostname" | "inventory_hostname_short" => {
                value.secret_if(self.is_secret_name(self.name(host)))
            }
            "group_names" => value
                .map_children(|group| group.clone().secret_if(self.is_secret_name(&group.text()))),
            _ => value,
        })
    }

    /// The names that [`magic`](Self::magic) may answer for this host.
    pub(crate) fn magic_names(&self, host: HostId) -> &'static [&'static str] {
        match (self.dialect(), &self.tree.host(host).provenance) {
            (Dialect::KubeKey, _) => &MAGIC_NAMES[..1],
            (Dialect::Ansible, None) => &MAGIC_NAMES[..3],
            (Dialect::Ansible, Some(_)) => &MAGIC_NAMES,
        }
    }

    /// The `groups` variable: a map from each group to the names of all its hosts.
    #[doc(hidden)]
    pub fn groups_value(&self) -> Value {
        let build = || {
            self.groups()
                .map(|group| (self.name_value(group.name()), self.member_names(group)))
                .collect::<Map>()
                .into()
        };
        self.groups_value.get_or_init(build).clone()
    }

    pub(crate) fn member_names(&self, group: &Group) -> Value {
        group
            .member_names
            .get_or_init(|| self.members(group).iter().map(|host| self.host_value(*host)).collect())
            .clone()
    }

    /// Every group, `all` and `ungrouped` first.
    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.tree.groups.iter()
    }

    /// The group with exactly this name.
    pub fn group(&self, name: &str) -> Option<&Group> {
        self.tree.find_group(name).map(|group| &self.tree.groups[group])
    }

    /// The groups that a group lists itself.
    pub fn children<'i>(&'i self, group: &'i Group) -> impl DoubleEndedIterator<Item = &'i Group> {
        group.children.iter().map(|child| &self.tree.groups[*child])
    }

    /// The hosts of a group and of all its descendants, each once.
    pub fn members(&self, group: &Group) -> &[HostId] {
        self.tree.members(group.id)
    }

    /// The groups whose variables reach a host, from the lowest precedence to the highest.
    pub(crate) fn groups_of(&self, host: HostId) -> impl Iterator<Item = &Group> {
        self.tree.groups_of(host).into_iter().map(|group| &self.tree.groups[group])
    }

    /// Adds a host, or more variables and groups to one that exists, as the `add_host` task does.
    ///
    /// A port in `name` sets `ansible_port`.
    pub fn add_host(&mut self, name: &str, groups: &[String], mut vars: Map) -> Result<HostId> {
        let (name, port) = address::split_port(name, false);
        if name.is_empty() {
            return Err(Error::invalid("a host needs a name"));
        }
        if let Some(port) = port {
            vars.insert("ansible_port", port);
        }
        let groups =
            groups.iter().map(|group| self.add_group(group)).collect::<Result<Vec<_>>>()?;
        let tree = self.tree_mut();
        let host = match tree.find_host(name) {
            Some(host) => host,
            None => {
                let host = tree.push_host(name, Some(Arc::default()));
                tree.join(host, ALL);
                host
            }
        };
        if !vars.is_empty() {
            tree.host_mut(host).add_vars(vars);
        }
        for &group in &groups {
            tree.join(host, group);
        }
        tree.complete_host(host, &groups);
        Ok(host)
    }

    /// Puts a host in a group, and that group in `parents`, as the `group_by` task does.
    pub fn add_to_group(&mut self, host: HostId, group: &str, parents: &[String]) -> Result<()> {
        let group = source::group_name(group, self.loader.config())?.into_owned();
        let mut parent_names = Vec::new();
        for parent in parents {
            parent_names.push(source::group_name(parent, self.loader.config())?.into_owned());
        }
        if !self.may_move_other_groups(&group, &parent_names) {
            let touched = self.regroup(host, &group, &parent_names);
            self.tree_mut().complete_host(host, &touched);
            return Ok(());
        }
        // That may close a cycle, and a refusal must leave the inventory as it was.
        let mut changed = self.clone();
        changed.regroup(host, &group, &parent_names);
        changed.tree_mut().complete([host].into_iter())?;
        *self = changed;
        Ok(())
    }

    /// Whether `group` has children, or would be its own, and gets a new parent.
    fn may_move_other_groups(&self, group: &str, parents: &[String]) -> bool {
        if parents.iter().any(|parent| parent == group) {
            return true;
        }
        let Some(group) = self.group(group) else { return false };
        let is_linked = |parent: &String| {
            self.tree.find_group(parent).is_some_and(|parent| self.tree.is_parent(parent, group.id))
        };
        !group.children.is_empty() && !parents.iter().all(is_linked)
    }

    /// Returns the parents, and then the group.
    fn regroup(&mut self, host: HostId, group: &str, parents: &[String]) -> Vec<GroupId> {
        let tree = self.tree_mut();
        let group = tree.add_group(group);
        let mut touched = Vec::new();
        for parent in parents {
            let parent = tree.add_group(parent);
            tree.link(parent, group, Origin::default());
            touched.push(parent);
        }
        tree.join(host, group);
        touched.push(group);
        touched
    }

    fn add_group(&mut self, name: &str) -> Result<GroupId> {
        let name = source::group_name(name, self.loader.config())?;
        Ok(self.tree_mut().add_group(&name))
    }

    fn tree_mut(&mut self) -> &mut Tree {
        self.groups_value = Arc::default();
        Arc::make_mut(&mut self.tree)
    }
}

impl std::fmt::Debug for Inventory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Inventory").field("sources", &self.sources).finish_non_exhaustive()
    }
}
