//! The names of a play's roles, which grow with each include.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::playbook::Role;
use crate::value::Value;

#[derive(Clone, Default)]
pub(super) struct RoleNames {
    /// One for each use of a role.
    uses: Vec<Value>,
    distinct: IndexSet<Value>,
    dependencies: IndexSet<Value>,
}

impl RoleNames {
    /// Adds those at the end of `roles` that it hasn't seen.
    pub fn catch_up(&mut self, roles: &[Arc<Role>]) {
        for role in roles.iter().skip(self.uses.len()) {
            self.uses.push(role.full_name_value());
            self.distinct.insert(role.full_name_value());
            for dependency in role.all_dependencies() {
                self.dependencies.insert(dependency.full_name_value());
            }
        }
    }

    /// The play's own roles, as often as it uses them.
    pub fn own(&self) -> Value {
        self.uses.clone().into()
    }

    pub fn dependencies(&self) -> Value {
        self.dependencies.iter().cloned().collect()
    }

    /// Each role once: the play's own, and then their dependencies.
    pub fn all(&self) -> Value {
        self.distinct.union(&self.dependencies).cloned().collect()
    }
}
