//! The layers that the inventory gives a host, in order.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::address;
use super::tree::{ALL, GroupId, HostId, Tree};
use super::vars_folder::VarsFolder;
use crate::error::{Error, Result};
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
}

impl Stack {
    pub fn new(source_dirs: &[PathBuf], playbook_dir: Option<&Path>, loader: &Loader) -> Self {
        let config = loader.config();
        let reads_files =
            config.list("VARIABLE_PLUGINS_ENABLED").iter().any(|name| is_builtin_vars_plugin(name));
        let find = |name| {
            if reads_files { VarsFolder::find(name, source_dirs, playbook_dir) } else { Vec::new() }
        };
        let step = |name: String| USUAL_STEPS.into_iter().find(|step| step.name == name);
        let steps: Vec<Step> =
            config.list("VARIABLE_PRECEDENCE").into_iter().filter_map(step).collect();
        let is_reordered = steps != USUAL_STEPS;
        Self {
            group_folders: find("group_vars"),
            host_folders: find("host_vars"),
            steps,
            is_reordered,
        }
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

    /// The layers of a host that is in `groups`. `all` is empty while the host has yet to be put under it.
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
            for folder in
                self.group_folders.iter().filter(|folder| folder.beside_playbook == beside_playbook)
            {
                groups.clone().try_for_each(|group| {
                    folder.layers(&group.name, step.rank, loader, &mut out)
                })?;
            }
        }
        if self.is_reordered {
            // The ladder is fixed, but within one rank the later layer wins.
            out.iter_mut().for_each(|layer| layer.to_mut().rank = Rank::InventoryGroup);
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
    let folders = source_dirs.iter().map(PathBuf::as_path).chain([playbook_dir]);
    let folders =
        folders.filter_map(|folder| loader.absolute(folder.join("vars_plugins")).read_dir().ok());
    for file in folders
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|file| loader.permit_read(file).is_ok())
    {
        let name = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".py"));
        if let Some(name) = name.filter(|name| *name != "__init__") {
            loader.warn(missing(name).at(loader.source(&file).line(0)));
        }
    }
    let Some(enabled) = loader.config().value("VARIABLE_PLUGINS_ENABLED") else { return };
    for name in
        enabled.children().filter_map(Value::as_str).filter(|name| !is_builtin_vars_plugin(name))
    {
        loader.warn(missing(name).at(enabled.origin()));
    }
}

fn is_builtin_vars_plugin(name: &str) -> bool {
    super::source::builtin_name(name) == "host_group_vars"
}

pub(super) fn magic(tree: &Tree, id: HostId, name: &str) -> Option<Value> {
    let host = tree.host(id);
    // A source can set these two on a host, but not the others.
    let provenance = || {
        host.provenance.as_ref().filter(|_| !host.layers().any(|layer| layer.vars.contains(name)))
    };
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
        "inventory_file" => provenance().map(|provenance| provenance.file.clone()),
        "inventory_dir" => provenance().map(|provenance| provenance.folder.clone()),
        _ => None,
    }
}
