//! What a dynamic inventory has to say about groups, since Ansible reads no files for it.

use arcstr::ArcStr;

use super::Inventory;
use super::tree::ALL;
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};

/// The layers of one group, each kind from the lowest precedence to the highest.
#[derive(Default)]
pub(crate) struct GroupLayers {
    /// From the sources, and from the `group_vars` beside them.
    pub of_inventory: Vec<Layer>,
    /// From the `group_vars` beside the playbook, which Ansible reads by itself.
    pub of_playbook: Vec<Layer>,
}

impl Inventory {
    /// The layers of the group with this name, which need not exist yet.
    pub(crate) fn group_layers(&self, name: &ArcStr) -> Result<GroupLayers> {
        let mut layers = GroupLayers::default();
        match self.group(name) {
            // KubeKey's own group `all` may leave hosts out, and Ansible's can't.
            Some(group) if group.id == ALL && self.dialect() == Dialect::KubeKey => {
                layers.of_inventory.clone_from(&self.tree.common);
            }
            Some(group) => layers.of_inventory.clone_from(&group.layers),
            None => {}
        }
        for folder in &self.stack.group_folders {
            let mut files = Vec::new();
            let rank = match (folder.beside_playbook, name == "all") {
                (false, true) => Rank::InventoryAllFile,
                (false, false) => Rank::InventoryGroupFile,
                (true, true) => Rank::PlaybookAllFile,
                (true, false) => Rank::PlaybookGroupFile,
            };
            folder.layers(name, rank, &self.loader, &mut files)?;
            let files = files.into_iter().map(|layer| layer.into_owned());
            if folder.beside_playbook && !self.has_source_beside_playbook() {
                layers.of_playbook.extend(files);
            } else {
                layers.of_inventory.extend(files);
            }
        }
        Ok(layers)
    }

    /// The names that have `group_vars` beside a source but are no group, until `group_by` or
    /// `add_host` makes them one.
    pub(crate) fn groups_only_in_files(&self) -> Result<Vec<ArcStr>> {
        let extensions = &self.loader.config().yaml_valid_extensions;
        let mut names = Vec::new();
        for folder in &self.stack.group_folders {
            if folder.beside_playbook && !self.has_source_beside_playbook() {
                continue;
            }
            for entry in self.loader.list(&folder.path)? {
                let name = entry.name().to_string_lossy();
                let name =
                    extensions.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
                // What still has a dot or a tilde is a backup, a hidden file or no variables at
                // all.
                if !name.contains(['.', '~']) && self.group(name).is_none() {
                    names.push(ArcStr::from(name));
                }
            }
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// Whether the playbook's `group_vars` and `host_vars` belong to the inventory as well.
    pub(crate) fn has_source_beside_playbook(&self) -> bool {
        self.source_dirs.iter().any(|folder| **folder == *self.playbook_dir)
    }

    /// Whether groups' variables stack as Ansible stacks them by default.
    pub(crate) fn has_usual_precedence(&self) -> bool {
        self.dialect() == Dialect::Ansible
            && !self.stack.is_reordered
            && !self.stack.has_stages(&self.loader)
    }
}
