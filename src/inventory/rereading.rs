//! Variables that a run's own tasks may change. Like Ansible, a run keeps the `group_vars` and
//! `host_vars` of a host that has had a task, and takes the others as they are now.

use std::path::Path;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexSet;

use super::Inventory;
use super::stack::Stack;
use super::tree::{ALL, HostId, Tree};
use super::vars_folder::VarsFolder;
use super::vars_plugins::VarsPlugin;
use crate::layer::Dialect;

impl Inventory {
    /// Reads `group_vars` and `host_vars` anew, with the playbook's in `dir`. It keeps what
    /// `earlier` had for the `hosts` that have been in a play, and for their groups.
    pub(crate) fn reopen_vars_files(&mut self, dir: &Path, earlier: &Self, hosts: &[HostId]) {
        self.set_playbook_dir(dir);
        if self.dialect() == Dialect::Ansible
            && let Some(stack) = Arc::get_mut(&mut self.stack)
        {
            stack.keep_from(&earlier.stack, &earlier.tree, hosts);
        }
    }

    /// Whether the files must be [reopened](Self::reopen_vars_files), after a task on `hosts`.
    pub(crate) fn has_outdated_vars_files(&self, hosts: &[HostId]) -> bool {
        let stack = &self.stack;
        let folders = || stack.group_folders.iter().chain(&stack.host_folders);
        if folders().any(VarsFolder::has_read_early) {
            let (group_names, host_names) = owners(&self.tree, hosts);
            for folder in &stack.group_folders {
                folder.settle(&group_names);
            }
            for folder in &stack.host_folders {
                folder.settle(&host_names);
            }
        }
        folders().any(|folder| folder.is_out_of_date(&self.loader))
    }

    /// Has the vars plugins that run for each task asked again.
    pub(crate) fn forget_plugin_answers(&self) {
        let Some((_, Ok(stages))) = &*self.stack.python_stages.lock() else { return };
        for plugin in &stages.task {
            if let VarsPlugin::Python(plugin) = plugin {
                plugin.forget_answers();
            }
        }
    }
}

impl Stack {
    /// Takes over from `earlier` the files of `hosts` and of their groups. As in Ansible, a folder
    /// that was missing then stays unread.
    fn keep_from(&mut self, earlier: &Self, tree: &Tree, hosts: &[HostId]) {
        let (group_names, host_names) = owners(tree, hosts);
        for (folders, earlier_folders, owners) in [
            (&mut self.group_folders, &earlier.group_folders, group_names),
            (&mut self.host_folders, &earlier.host_folders, host_names),
        ] {
            folders.retain_mut(|folder| {
                let Some(same) = earlier_folders.iter().find(|it| it.path == folder.path) else {
                    return earlier.dirs.iter().all(|(dir, _)| folder.path.parent() != Some(dir));
                };
                folder.keep_from(same, &owners);
                true
            });
        }
        *self.python_stages.get_mut() = earlier.python_stages.lock().clone();
    }
}

/// The names of the groups of `hosts`, and their own.
fn owners<'t>(tree: &'t Tree, hosts: &[HostId]) -> (Vec<&'t ArcStr>, Vec<&'t ArcStr>) {
    let mut groups = IndexSet::from([ALL]);
    groups.extend(hosts.iter().flat_map(|host| tree.groups_of(*host)));
    let group_names = groups.iter().map(|group| &tree.groups[*group].name).collect();
    (group_names, hosts.iter().map(|host| &tree.host(*host).name).collect())
}
