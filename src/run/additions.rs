//! What the items of one loop have added to the inventory, which has it only when the task ends.

use std::collections::{HashMap, HashSet};

use crate::flow::{InventoryChange, Write};
use crate::value::Value;

#[derive(Default)]
pub(super) struct Additions {
    hosts: HashSet<Value>,
    /// Each with its host's name, which is null for the task's own host.
    memberships: HashSet<(Value, Value)>,
    /// By the names of the host and of the variable.
    vars: HashMap<(Value, Value), Value>,
}

impl Additions {
    /// Notes an item's `add_host` or `group_by`, and says whether earlier items did all of it.
    pub fn repeats(&mut self, writes: &[Write]) -> bool {
        let [Write::Inventory(change)] = writes else { return false };
        let mut is_new = false;
        let mut host = Value::NULL;
        if let InventoryChange::AddHost { name, vars, .. } = change {
            host = name.clone();
            is_new = self.hosts.insert(name.clone());
            for (variable, value) in vars.cloned() {
                let earlier = self.vars.insert((name.clone(), variable), value.clone());
                is_new |= earlier != Some(value);
            }
        }
        for group in change.groups() {
            is_new |= self.memberships.insert((host.clone(), group.clone()));
        }
        !is_new
    }
}
