//! The layers that the inventory gives a host, in order.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::address;
use super::tree::{ALL, GroupId, HostId, Tree};
use super::vars_folder::VarsFolder;
use crate::error::{Error, Result};
use crate::layer::{Dialect, Layer, Rank};
use crate::project::{Loader, python_module};
use crate::template::builtin_name;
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
}

impl Stack {
    pub fn new(source_dirs: &[PathBuf], playbook_dir: Option<&Path>, loader: &Loader) -> Self {
        let config = loader.config();
        let mut steps = Vec::new();
        for name in &config.precedence {
            steps.extend(USUAL_STEPS.into_iter().find(|step| step.name == name));
        }
        let mut stack = Self {
            group_folders: Vec::new(),
            host_folders: Vec::new(),
            is_reordered: steps != USUAL_STEPS,
            steps,
        };
        if config.vars_plugins_enabled.value.iter().any(|name| is_builtin_vars_plugin(name)) {
            stack.group_folders = VarsFolder::find("group_vars", source_dirs, playbook_dir, loader);
            stack.host_folders = VarsFolder::find("host_vars", source_dirs, playbook_dir, loader);
        }
        stack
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
        for step in &self.steps {
            let groups =
                if step.is_all { all } else { groups }.iter().map(|group| &tree.groups[*group]);
            if step.rank == Rank::InventoryGroup {
                out.extend(groups.flat_map(|group| &group.layers).map(Cow::Borrowed));
                continue;
            }
            let beside_playbook =
                matches!(step.rank, Rank::PlaybookAllFile | Rank::PlaybookGroupFile);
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
        let host = tree.host(host);
        out.extend(host.layers().map(Cow::Borrowed));
        for folder in &self.host_folders {
            let rank = if folder.beside_playbook {
                Rank::PlaybookHostFile
            } else {
                Rank::InventoryHostFile
            };
            folder.layers(&host.name, rank, loader, &mut out)?;
        }
        Ok(out)
    }
}

/// Warns about vars plugins, since the variables that they would add are missing.
pub(super) fn warn_of_vars_plugins(source_dirs: &[PathBuf], playbook_dir: &Path, loader: &Loader) {
    let missing = |name: &str| {
        Error::unsupported(format!(
            "kkvars can't run the vars plugin '{name}', so the variables that it sets are missing"
        ))
    };
    // Ansible runs these without being told to.
    for dir in source_dirs.iter().map(PathBuf::as_path).chain([playbook_dir]) {
        match loader.walk(dir.join("vars_plugins"), 1, |_| true) {
            Ok(entries) => {
                for entry in &entries {
                    if let Some(name) = python_module(entry) {
                        loader.warn(missing(name).at(loader.source(&entry.path).line(0)));
                    }
                }
            }
            Err(error) => loader.warn(error),
        }
    }
    let enabled = &loader.config().vars_plugins_enabled;
    for name in &enabled.value {
        if !is_builtin_vars_plugin(name) {
            loader.warn(missing(name).at(enabled.origin));
        }
    }
}

fn is_builtin_vars_plugin(name: &str) -> bool {
    builtin_name(name) == "host_group_vars"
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
