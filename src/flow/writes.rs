//! What a task writes, and the one way from there into the store.

use std::sync::Arc;

use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::merge;
use crate::store::Draft;
use crate::value::{Map, Value};

/// One change to the store that a task asks for.
pub(crate) enum Write {
    /// Variables for the task's own host, or under `delegate_facts` for its delegate.
    Variables {
        layer: HostLayer,
        vars: Map,
        delegate: Option<Value>,
    },
    /// Variables to merge deeply into the runtime layers of other hosts.
    HostVariables {
        hosts: Vec<HostId>,
        vars: Map,
    },
    /// Entries to merge deeply into the global result.
    GlobalResult(Map),
    Inventory(InventoryChange),
}

/// Which of a host's layers takes a task's variables.
#[derive(Clone, Copy)]
pub(crate) enum HostLayer {
    /// A module's `ansible_facts`.
    Facts,
    /// What `include_vars` read.
    Included,
    /// What `set_fact` sets.
    Runtime,
}

/// What `add_host` or `group_by` does. The names are text, and any of them may be a secret.
#[derive(Clone)]
pub(crate) enum InventoryChange {
    AddHost { name: Value, groups: Vec<Value>, vars: Map },
    AddToGroup { host: HostId, group: Value, parents: Vec<Value> },
}

impl Write {
    pub fn variables(layer: HostLayer, vars: Map) -> Self {
        Self::Variables { layer, vars, delegate: None }
    }

    /// `hosts` are the task's own: one, or under `run_once` the whole batch.
    pub fn apply(&self, draft: &mut Draft, hosts: &[HostId]) -> Result<()> {
        match self {
            Self::Variables { layer, vars, delegate: None } => {
                for host in hosts {
                    layer.write(draft, *host, vars)?;
                }
            }
            Self::Variables { layer, vars, delegate: Some(name) } => {
                // The store has no place for a delegate that isn't in the inventory.
                if let Some(delegate) = draft.inventory().host(&name.text()) {
                    layer.write(draft, delegate, vars)?;
                }
            }
            Self::HostVariables { hosts, vars } => {
                for host in hosts {
                    draft.merge_runtime(*host, vars)?;
                }
            }
            Self::GlobalResult(entries) => draft.merge_result(entries)?,
            Self::Inventory(change) => change.apply(draft.inventory_mut())?,
        }
        Ok(())
    }

    /// Adds it to the writes of a loop's earlier items, and lets go of the values that it replaces.
    pub fn add_to(self, earlier: &mut Vec<Write>) {
        if let Self::Variables { layer: HostLayer::Runtime, vars, delegate: None } = &self
            && let Some(Self::Variables { layer: HostLayer::Runtime, vars: known, delegate: None }) =
                earlier.last_mut()
        {
            known.extend(vars.cloned());
        } else {
            earlier.push(self);
        }
    }

    /// The variables that it sets.
    pub fn vars_mut(&mut self) -> Option<&mut Map> {
        match self {
            Self::Variables { vars, .. }
            | Self::HostVariables { vars, .. }
            | Self::GlobalResult(vars)
            | Self::Inventory(InventoryChange::AddHost { vars, .. }) => Some(vars),
            Self::Inventory(InventoryChange::AddToGroup { .. }) => None,
        }
    }
}

impl HostLayer {
    fn write(self, draft: &mut Draft, host: HostId, vars: &Map) -> Result<()> {
        match self {
            Self::Runtime => draft.replace_runtime(host, vars),
            Self::Facts => draft.edit_layers(host, |layers| {
                let facts = vars.cloned().map(|(name, fact)| (name, fact.unsafe_if(true)));
                Arc::make_mut(&mut layers.remote).extend(facts);
            }),
            Self::Included => {
                let merges = draft.loader().config().merges_maps();
                draft.edit_layers(host, |layers| {
                    let included = Arc::make_mut(&mut layers.included);
                    for (name, value) in vars.iter() {
                        let value = match included.get_key(name) {
                            Some(earlier) if merges => merge::deep(earlier, value),
                            _ => value.clone(),
                        };
                        included.insert(name, value);
                    }
                })
            }
        }
    }
}

impl InventoryChange {
    pub fn apply(&self, inventory: &mut Inventory) -> Result<()> {
        let texts = |names: &[Value]| -> Vec<String> {
            names.iter().map(|name| name.text().into_owned()).collect()
        };
        for group in self.groups() {
            if group.holds_secret() {
                inventory.hide_new_group(&group.text())?;
            }
        }
        match self {
            Self::AddHost { name, groups, vars } => {
                if name.holds_secret() {
                    inventory.hide_new_host(&name.text());
                }
                inventory.add_host(&name.text(), &texts(groups), vars.clone())?;
                Ok(())
            }
            // It is done again after a refresh, which must not bring back a host that has left.
            Self::AddToGroup { host, .. } if !inventory.has_host(*host) => Ok(()),
            Self::AddToGroup { host, group, parents } => {
                inventory.add_to_group(*host, &group.text(), &texts(parents))
            }
        }
    }

    /// The groups that it names.
    pub fn groups(&self) -> Vec<&Value> {
        match self {
            Self::AddHost { groups, .. } => groups.iter().collect(),
            Self::AddToGroup { group, parents, .. } => parents.iter().chain([group]).collect(),
        }
    }
}
