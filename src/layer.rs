//! Layers of variables, and the order in which each dialect stacks them.

use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;
use foldhash::HashMap;

use crate::passwords::with_secret_passwords;
use crate::value::{Map, Value};

/// Whose rules an inventory follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// ansible-core 2.19.
    #[default]
    Ansible,
    /// KubeKey's `Inventory` and `Config`.
    KubeKey,
}

/// A rung of the precedence ladder. Each [`Dialect`] has its own order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rank {
    /// A role's `defaults`.
    RoleDefaults,
    /// A group's variables in the inventory source, `all` first. KubeKey's `spec.vars` belong to
    /// `all`.
    InventoryGroup,
    /// `group_vars/all` beside the inventory.
    InventoryAllFile,
    /// `group_vars/all` beside the playbook.
    PlaybookAllFile,
    /// Another group's `group_vars` beside the inventory.
    InventoryGroupFile,
    /// Another group's `group_vars` beside the playbook.
    PlaybookGroupFile,
    /// The host's variables in the inventory source.
    InventoryHost,
    /// `host_vars` beside the inventory.
    InventoryHostFile,
    /// `host_vars` beside the playbook.
    PlaybookHostFile,
    /// The host's facts.
    Remote,
    /// A play's `vars` and `vars_prompt`.
    PlayVars,
    /// A play's `vars_files`.
    VarsFiles,
    /// A role's `vars`.
    RoleVars,
    /// The `vars` of a block or a task.
    TaskVars,
    /// What `include_vars` loaded.
    IncludeVars,
    /// What merges, `set`, `apply`, `set_fact` and `register` wrote.
    Runtime,
    /// The parameters of a role or an include.
    Parameters,
    /// Extra variables, and KubeKey's `Config`.
    Extra,
    /// What kkvars sets itself, such as `inventory_hostname` or a loop's `item`.
    Magic,
}

impl Dialect {
    /// The ranks from the lowest precedence to the highest.
    pub(crate) fn ladder(self) -> &'static [Rank] {
        use Rank::*;
        match self {
            Self::Ansible => &[
                RoleDefaults,
                InventoryGroup,
                InventoryAllFile,
                PlaybookAllFile,
                InventoryGroupFile,
                PlaybookGroupFile,
                InventoryHost,
                InventoryHostFile,
                PlaybookHostFile,
                Remote,
                PlayVars,
                VarsFiles,
                RoleVars,
                TaskVars,
                IncludeVars,
                Runtime,
                Parameters,
                Extra,
                Magic,
            ],
            Self::KubeKey => &[
                Remote,
                RoleDefaults,
                PlayVars,
                VarsFiles,
                RoleVars,
                TaskVars,
                IncludeVars,
                Runtime,
                Parameters,
                InventoryGroup,
                InventoryAllFile,
                PlaybookAllFile,
                InventoryGroupFile,
                PlaybookGroupFile,
                InventoryHost,
                InventoryHostFile,
                PlaybookHostFile,
                Extra,
                Magic,
            ],
        }
    }

    /// The position of `rank` on the ladder: the higher one wins.
    pub(crate) fn height(self, rank: Rank) -> usize {
        match self {
            // `Rank` is declared in this order, and every scope sorts by it.
            Self::Ansible => rank as usize,
            Self::KubeKey => self.ladder().iter().position(|rung| *rung == rank).unwrap_or(0),
        }
    }
}

impl Rank {
    /// The name that `explain` shows.
    pub fn name(self) -> &'static str {
        match self {
            Self::RoleDefaults => "role defaults",
            Self::InventoryGroup => "inventory group",
            Self::InventoryAllFile | Self::InventoryGroupFile => "inventory group_vars",
            Self::PlaybookAllFile | Self::PlaybookGroupFile => "playbook group_vars",
            Self::InventoryHost => "inventory host",
            Self::InventoryHostFile => "inventory host_vars",
            Self::PlaybookHostFile => "playbook host_vars",
            Self::Remote => "facts",
            Self::PlayVars => "play vars",
            Self::VarsFiles => "vars_files",
            Self::RoleVars => "role vars",
            Self::TaskVars => "task vars",
            Self::IncludeVars => "include_vars",
            Self::Runtime => "runtime",
            Self::Parameters => "parameters",
            Self::Extra => "extra vars",
            Self::Magic => "magic",
        }
    }
}

/// Variables that were defined together. Hosts share layers, so cloning one copies no variable.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layer {
    /// Its rung on the ladder. Among layers of one rank, the later wins.
    pub rank: Rank,
    /// The group, host, role or play that it belongs to; empty if there is none.
    pub owner: ArcStr,
    /// The variables, as written.
    pub vars: Arc<Map>,
    /// Whether its values merge deeply over the layers below, whatever the dialect says.
    pub merges: bool,
    /// The layers that it stands for, if it was [joined](Self::join) from several.
    pub(crate) parts: Option<Arc<Parts>>,
}

#[derive(Debug)]
pub(crate) struct Parts {
    layers: Vec<Layer>,
    /// Those that define each name. Only merging and explaining need more than the highest.
    by_name: OnceLock<HashMap<ArcStr, Vec<Layer>>>,
}

impl Layer {
    /// A layer of `vars`. Every variable reaches a host through one, so passwords become secrets
    /// here.
    pub fn new(rank: Rank, owner: impl Into<ArcStr>, vars: impl Into<Arc<Map>>) -> Self {
        let vars = with_secret_passwords(vars.into());
        Self { rank, owner: owner.into(), vars, merges: false, parts: None }
    }

    /// One layer with the highest definition of each name in `parts`, so that a look-up needn't
    /// ask them all. They all have `rank`.
    pub(crate) fn join(rank: Rank, parts: Vec<Layer>) -> Self {
        let vars: Map = parts.iter().flat_map(|part| part.vars.iter()).collect();
        let parts = Parts { layers: parts, by_name: OnceLock::new() };
        Self { parts: Some(Arc::new(parts)), ..Self::new(rank, "", vars) }
    }

    /// The layers as they were written: those that it was joined from, or else itself.
    pub(crate) fn parts(&self) -> &[Layer] {
        match &self.parts {
            Some(parts) => &parts.layers,
            None => std::slice::from_ref(self),
        }
    }

    /// Those of its [parts](Self::parts) that may define `name`.
    pub(crate) fn parts_for(&self, name: &str) -> &[Layer] {
        let Some(parts) = &self.parts else { return std::slice::from_ref(self) };
        let by_name = parts.by_name.get_or_init(|| {
            let mut by_name: HashMap<ArcStr, Vec<Layer>> = HashMap::default();
            for part in &parts.layers {
                for name in part.vars.keys().filter_map(Value::as_written) {
                    by_name.entry(name.clone()).or_default().push(part.clone());
                }
            }
            by_name
        });
        by_name.get(name).map_or(&[], Vec::as_slice)
    }
}
