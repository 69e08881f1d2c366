//! What doesn't exist until a playbook runs: facts, and whatever its tasks set.

use std::path::PathBuf;

use foldhash::HashSet;

use super::names::{Name, Names, parts_of};
use crate::inspect::refs::{Holder, Reference};
use crate::layer::Dialect;
use crate::playbook::{Role, Task};
use crate::project::Loader;
use crate::store::Snapshot;
use crate::template::Guard;
use crate::value::{Map, Origin, Value, python};

const FACT_PREFIXES: [&str; 5] =
    ["ansible_", "facter_", "ohai_", "getent_", "discovered_interpreter_"];
const KUBEKEY_FACTS: [&str; 3] = ["os", "process", "network"];
pub(super) const SET_BY_A_RUN: [&str; 17] = [
    "template_host",
    "template_uid",
    "template_path",
    "template_fullpath",
    "template_destpath",
    "template_run_date",
    "template_mtime",
    "item",
    "role_name",
    "role_names",
    "role_path",
    "role_uuid",
    "play_hosts",
    "environment",
    "gather_subset",
    "module_setup",
    "kkvars_result",
];

#[derive(Default)]
pub(super) struct RuntimeNames {
    variables: Names,
    groups: Names,
    hosts: Names,
    /// The variables that a role declares optional, or that a condition tests with `defined`.
    optional: HashSet<String>,
    role_folders: HashSet<PathBuf>,
}

impl RuntimeNames {
    /// The names that Ansible itself sets in a run.
    pub fn of_any_run(snapshot: &Snapshot) -> Self {
        let mut names = Self::default();
        names.variables.starts.extend(FACT_PREFIXES.map(String::from));
        names.variables.whole.extend(SET_BY_A_RUN.map(String::from));
        if snapshot.inventory().dialect() == Dialect::KubeKey {
            names.variables.whole.extend(KUBEKEY_FACTS.map(String::from));
        }
        names
    }

    pub fn is_given_by_ansible(&self, name: &str) -> bool {
        SET_BY_A_RUN.contains(&name) || FACT_PREFIXES.iter().any(|start| name.starts_with(start))
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.has(name)
    }

    pub fn has_group(&self, name: &str) -> bool {
        self.groups.has(name)
    }

    /// Whether a task spells out this group's name.
    pub fn names_group(&self, name: &str) -> bool {
        self.groups.whole.contains(name)
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.has(name)
    }

    /// Whether tasks add hosts or groups.
    pub fn changes_inventory(&self) -> bool {
        !self.groups.is_empty() || !self.hosts.is_empty()
    }

    /// Whether `name` is read inside a role, and is an input that a role can do without.
    pub fn is_optional_input(&self, name: &str, read_at: Origin) -> bool {
        let Some(file) = read_at.source().name() else { return false };
        self.optional.contains(name)
            && file.ancestors().any(|folder| self.role_folders.contains(folder))
    }

    /// Takes a definition or a use in the playbook's own files.
    pub fn add_reference(&mut self, reference: &Reference) {
        let name = reference.name.clone();
        if !reference.is_definition {
            if reference.holder == Holder::Condition && reference.guard == Some(Guard::Test) {
                self.optional.insert(name);
            }
            return;
        }
        match name.split_once('*') {
            // A name that is wholly a template could be any, which would silence every mistake.
            Some(("", _)) => {}
            Some((start, _)) => self.variables.add(Name { start: start.into(), has_gap: true }),
            None if matches!(reference.holder, Holder::Inventory | Holder::ArgumentSpec) => {}
            None => self.variables.add(Name { start: name, has_gap: false }),
        }
    }

    pub fn add_variables(&mut self, vars: &Map) {
        for name in vars.names() {
            if !self.variables.whole.contains(name) {
                self.variables.whole.insert(name.to_owned());
            }
        }
    }

    /// Notes the hosts and groups that a task may add.
    pub fn add_task(&mut self, task: &Task, loader: &Loader) {
        let names_in = |keys: &[&str]| -> Vec<Name> {
            let given = keys.iter().filter_map(|key| task.call.args.get(key));
            let values = given.flat_map(Value::one_or_many);
            values.flat_map(|value| Name::list(&parts_of(value, loader))).collect()
        };
        match task.call.name() {
            "group_by" => {
                for name in names_in(&["key", "parents"]) {
                    self.groups.add(Name { start: name.start.replace(' ', "-"), ..name });
                }
            }
            "add_host" => {
                for name in names_in(&["groups", "group", "groupname"]) {
                    self.groups.add(name);
                }
                for name in names_in(&["name", "host", "hostname"]) {
                    self.hosts.add(name);
                }
            }
            _ => {}
        }
    }

    pub fn add_role(&mut self, role: &Role) {
        self.role_folders.insert(role.path.clone());
        let options = role.argument_spec.as_ref().and_then(|spec| spec.get("options")?.as_map());
        for (name, option) in options.into_iter().flat_map(Map::iter) {
            if option.get("required").and_then(python::boolean) != Some(true) {
                self.optional.insert(name.text().into_owned());
            }
        }
    }
}
