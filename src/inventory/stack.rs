//! The layers that the inventory gives a host, in order.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use arcstr::ArcStr;

use super::address;
use super::tree::{ALL, GroupId, HostId, Tree};
use super::vars_folder::VarsFolder;
use super::vars_plugins::{Entities, Stage, Stages, VarsPlugin};
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::project::Loader;
use crate::value::Value;

/// A step of Ansible's `precedence` setting.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Step {
    name: &'static str,
    /// Whether it is about `all`, or about the host's other groups.
    is_all: bool,
    rank: Rank,
}

const USUAL_STEPS: [Step; 6] = [
    Step { name: "all_inventory", is_all: true, rank: Rank::InventoryGroup },
    Step { name: "groups_inventory", is_all: false, rank: Rank::InventoryGroup },
    Step { name: "all_plugins_inventory", is_all: true, rank: Rank::InventoryAllFile },
    Step { name: "all_plugins_play", is_all: true, rank: Rank::PlaybookAllFile },
    Step { name: "groups_plugins_inventory", is_all: false, rank: Rank::InventoryGroupFile },
    Step { name: "groups_plugins_play", is_all: false, rank: Rank::PlaybookGroupFile },
];

pub(crate) const MAGIC_NAMES: [&str; 5] = [
    "inventory_hostname",
    "inventory_hostname_short",
    "group_names",
    "inventory_file",
    "inventory_dir",
];

/// Where variable files are, and the order that they stack in.
#[derive(Debug)]
pub(super) struct Stack {
    pub group_folders: Vec<VarsFolder>,
    pub host_folders: Vec<VarsFolder>,
    steps: Vec<Step>,
    pub is_reordered: bool,
    /// The folders that vars plugins are asked about, each once, and whether it is the playbook's.
    pub dirs: Vec<(PathBuf, bool)>,
    /// `None` if only the built-in vars plugin runs, and only for tasks.
    unusual_stages: Option<Arc<Stages>>,
    enables_python: bool,
    /// What Ansible said, and how many vars plugins were known then.
    pub python_stages: Mutex<Option<(usize, Result<Arc<Stages>>)>>,
}

impl Stack {
    pub fn new(source_dirs: &[PathBuf], playbook_dirs: &[PathBuf], loader: &Loader) -> Self {
        let config = loader.config();
        let mut steps = Vec::new();
        for name in &config.precedence {
            steps.extend(USUAL_STEPS.into_iter().find(|step| step.name == name));
        }
        let mut dirs: Vec<(PathBuf, bool)> = Vec::new();
        let of_sources = source_dirs.iter().map(|dir| (dir.as_path(), false));
        for (dir, beside_playbook) in
            of_sources.chain(playbook_dirs.iter().map(|dir| (dir.as_path(), true)))
        {
            if dirs.last().is_none_or(|(last, _)| last != dir) {
                dirs.push((dir.to_owned(), beside_playbook));
            }
        }
        let stages = Stages::without_python(loader);
        let mut stack = Self {
            group_folders: Vec::new(),
            host_folders: Vec::new(),
            is_reordered: steps != USUAL_STEPS,
            steps,
            dirs,
            unusual_stages: None,
            enables_python: Stages::are_enabled_in_python(loader),
            python_stages: Mutex::default(),
        };
        if stages.have_builtin() {
            stack.group_folders =
                VarsFolder::find("group_vars", source_dirs, playbook_dirs, loader);
            stack.host_folders = VarsFolder::find("host_vars", source_dirs, playbook_dirs, loader);
        }
        if !stages.inventory.is_empty() {
            stack.unusual_stages = Some(Arc::new(stages));
        }
        stack
    }

    /// Whether more goes on than that `group_vars` and `host_vars` are read for each task.
    pub fn has_stages(&self, loader: &Loader) -> bool {
        self.unusual_stages.is_some() || self.needs_python(loader)
    }

    fn needs_python(&self, loader: &Loader) -> bool {
        !self.dirs.is_empty() && (self.enables_python || loader.vars_plugin_count() > 0)
    }

    fn stages(&self, loader: &Loader) -> Result<Option<Arc<Stages>>> {
        if !self.needs_python(loader) {
            return Ok(self.unusual_stages.clone());
        }
        let count = loader.vars_plugin_count();
        let mut known = self.python_stages.lock();
        known.take_if(|(earlier, _)| *earlier != count);
        let ask = || (count, Stages::from_python(loader).map(Arc::new));
        known.get_or_insert_with(ask).1.clone().map(Some)
    }

    /// Appends what each plugin of a stage gives for `entities`, folder by folder.
    fn run_stage<'a>(
        &'a self,
        (stages, stage): (&Stages, Stage),
        entities: Entities,
        rank: Rank,
        tree: &Tree,
        loader: &Loader,
        out: &mut Vec<Cow<'a, Layer>>,
    ) -> Result<()> {
        let (folders, owners) = match entities {
            Entities::Host(host) => (&self.host_folders, vec![&tree.host(host).name]),
            Entities::Groups(groups) => {
                (&self.group_folders, groups.iter().map(|id| &tree.groups[*id].name).collect())
            }
        };
        let start = out.len();
        for (dir, _) in self.dirs.iter().filter(|(_, beside)| *beside == is_beside_playbook(rank)) {
            for plugin in stages.of(stage) {
                if let VarsPlugin::Python(plugin) = plugin {
                    out.extend(plugin.layer(dir, entities, rank, tree, loader)?.map(Cow::Owned));
                } else if let Some(folder) = folders.iter().find(|it| it.path.parent() == Some(dir))
                {
                    for owner in &owners {
                        folder.layers(owner, rank, loader, out)?;
                    }
                }
            }
        }
        // A folder keeps its layers with the rank that they were first asked for at.
        for layer in &mut out[start..] {
            if layer.rank != rank {
                layer.to_mut().rank = rank;
            }
        }
        Ok(())
    }

    pub fn layers<'a>(
        &'a self,
        tree: &'a Tree,
        host: HostId,
        loader: &Loader,
    ) -> Result<Vec<Cow<'a, Layer>>> {
        let mut groups = tree.groups_of(host);
        if tree.dialect == Dialect::KubeKey {
            let of_groups = groups.iter().flat_map(|group| &tree.groups[*group].layers);
            let layers = tree.common.iter().chain(of_groups).chain(tree.host(host).layers());
            return Ok(layers.map(Cow::Borrowed).collect());
        }
        groups.retain(|group| *group != ALL);
        self.layers_through(tree, host, &[ALL], &groups, loader)
    }

    /// The layers of a host that is in `groups`. `all` is empty while the host has yet to be put
    /// under it.
    pub fn layers_through<'a>(
        &'a self,
        tree: &'a Tree,
        host: HostId,
        all: &[GroupId],
        groups: &[GroupId],
        loader: &Loader,
    ) -> Result<Vec<Cow<'a, Layer>>> {
        let mut out = Vec::with_capacity(16);
        let stages = self.stages(loader)?;
        for step in &self.steps {
            let ids = if step.is_all { all } else { groups };
            let groups = ids.iter().map(|group| &tree.groups[*group]);
            if step.rank == Rank::InventoryGroup {
                for group in groups {
                    out.extend(group.layers.iter().map(Cow::Borrowed));
                    if let Some(stages) = &stages {
                        let (stage, group) =
                            ((&**stages, Stage::Inventory), Entities::Groups(&[group.id]));
                        self.run_stage(stage, group, step.rank, tree, loader, &mut out)?;
                    }
                }
                continue;
            }
            if let Some(stages) = &stages {
                let groups = Entities::Groups(ids);
                self.run_stage((stages, Stage::Task), groups, step.rank, tree, loader, &mut out)?;
                continue;
            }
            let beside_playbook = is_beside_playbook(step.rank);
            for folder in &self.group_folders {
                if folder.beside_playbook == beside_playbook {
                    for group in groups.clone() {
                        folder.layers(&group.name, step.rank, loader, &mut out)?;
                    }
                }
            }
        }
        if self.is_reordered {
            // The ladder is fixed, but within one rank the later layer wins.
            for layer in &mut out {
                layer.to_mut().rank = Rank::InventoryGroup;
            }
        }
        out.extend(tree.host(host).layers().map(Cow::Borrowed));
        if let Some(stages) = &stages {
            for (stage, rank) in [
                (Stage::Inventory, Rank::InventoryHost),
                (Stage::Task, Rank::InventoryHostFile),
                (Stage::Task, Rank::PlaybookHostFile),
            ] {
                self.run_stage(
                    (stages, stage),
                    Entities::Host(host),
                    rank,
                    tree,
                    loader,
                    &mut out,
                )?;
            }
            return Ok(out);
        }
        let host = tree.host(host);
        self.add_host_files(&host.name, loader, &mut out)?;
        Ok(out)
    }

    /// Appends the layers that `host_vars` has for a name.
    pub fn add_host_files<'a>(
        &'a self,
        name: &ArcStr,
        loader: &Loader,
        out: &mut Vec<Cow<'a, Layer>>,
    ) -> Result<()> {
        for folder in &self.host_folders {
            let rank = if folder.beside_playbook {
                Rank::PlaybookHostFile
            } else {
                Rank::InventoryHostFile
            };
            folder.layers(name, rank, loader, out)?;
        }
        Ok(())
    }
}

fn is_beside_playbook(rank: Rank) -> bool {
    matches!(rank, Rank::PlaybookAllFile | Rank::PlaybookGroupFile | Rank::PlaybookHostFile)
}

pub(super) fn magic(tree: &Tree, id: HostId, name: &str) -> Option<Value> {
    let host = tree.host(id);
    match name {
        "inventory_hostname" => Some((&host.name).into()),
        _ if tree.dialect == Dialect::KubeKey => None,
        "inventory_hostname_short" => Some(address::short_name(&host.name).into()),
        "group_names" => {
            let groups = tree.groups_of(id).into_iter().filter(|group| *group != ALL);
            let mut names: Vec<_> = groups.map(|group| &tree.groups[group].name).collect();
            names.sort_unstable();
            Some(names.into_iter().collect())
        }
        // A source can set these two on a host, but not the others.
        "inventory_file" | "inventory_dir"
            if host.layers().any(|layer| layer.vars.contains(name)) =>
        {
            None
        }
        "inventory_file" => Some(host.provenance.as_ref()?.file.clone()),
        "inventory_dir" => Some(host.provenance.as_ref()?.folder.clone()),
        _ => None,
    }
}
