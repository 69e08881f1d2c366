//! The store as a dynamic inventory gives it to Ansible.
//!
//! Templates stay as written, since only the play has the facts, roles and earlier tasks that they
//! may read. Groups keep their variables. A host gets its own, and those for which Ansible would
//! otherwise come to another value than kkvars does.

use arcstr::ArcStr;
use foldhash::HashSet;
use indexmap::{IndexMap, IndexSet};

use super::{Scope, Snapshot};
use crate::error::{ErrorKind, Result};
use crate::inventory::{Group, PRIORITY};
use crate::layer::{Layer, Rank};
use crate::merge;
use crate::template::Variables;
use crate::value::{Kind, Map, Value};

/// The variables that a dynamic inventory lists for each group and host.
pub struct Listing<'s> {
    snapshot: &'s Snapshot,
    groups: IndexMap<ArcStr, GroupVariables>,
    /// The groups' variables that may come out differently once each group has a single layer.
    in_doubt: IndexSet<ArcStr>,
}

struct GroupVariables {
    listed: Map,
    /// Not listed, since Ansible reads these by itself.
    beside_playbook: Map,
}

impl<'s> Listing<'s> {
    /// Reads the variables of every group.
    pub fn new(snapshot: &'s Snapshot) -> Result<Self> {
        let inventory = snapshot.inventory();
        let mut listing = Self { snapshot, groups: IndexMap::new(), in_doubt: IndexSet::new() };
        let mut seen = HashSet::default();
        for group in inventory.groups() {
            listing.add_group(group.name(), &mut seen)?;
        }
        for name in inventory.groups_only_in_files()? {
            // Ansible never opens these files unless a task makes the group.
            if let Err(error) = listing.add_group(&name, &mut seen) {
                snapshot.loader().warn(error.context(format!("the group {name} is left out")));
            }
        }
        Ok(listing)
    }

    fn add_group(&mut self, name: &ArcStr, seen: &mut HashSet<ArcStr>) -> Result<()> {
        let inventory = self.snapshot.inventory();
        let layers = inventory.group_layers(name)?;
        let mut listed = self.flattened(&layers.of_inventory);
        let beside_playbook = self.flattened(&layers.of_playbook);
        for variable in listed.keys().chain(beside_playbook.keys()).filter_map(Value::as_written) {
            let is_repeated = !seen.insert(variable.clone());
            if is_repeated || variable == PRIORITY || self.snapshot.rules().governs(variable) {
                self.in_doubt.insert(variable.clone());
            }
        }
        // From a script it orders the groups, which it doesn't do from `group_vars`.
        listed.remove(PRIORITY);
        if let Some(group) = inventory.group(name)
            && inventory.has_usual_precedence()
            && group.priority() != 1
        {
            listed.insert(PRIORITY, group.priority());
        }
        self.groups.insert(name.clone(), GroupVariables { listed, beside_playbook });
        Ok(())
    }

    /// Each group's name and variables. That includes groups that only a task will make.
    pub fn groups(&self) -> impl Iterator<Item = (&ArcStr, &Map)> {
        self.groups.iter().map(|(name, group)| (name, &group.listed))
    }

    /// The variables to list for the host of `scope`.
    pub fn host(&self, scope: &Scope) -> Result<Map> {
        let inventory = self.snapshot.inventory();
        let (mut own, mut beside_playbook) = (Vec::new(), Vec::new());
        let mut added = Vec::new();
        for layer in scope.layers() {
            match layer.rank {
                Rank::InventoryHost | Rank::InventoryHostFile => own.push(layer),
                Rank::PlaybookHostFile if inventory.has_source_beside_playbook() => own.push(layer),
                Rank::PlaybookHostFile => beside_playbook.push(layer),
                Rank::Remote | Rank::IncludeVars | Rank::Runtime | Rank::Extra => added.push(layer),
                _ => {}
            }
        }
        let mut listed = self.flattened(own);
        let beside_playbook = self.flattened(beside_playbook);

        let groups: Vec<&Group> = inventory.groups_of(scope.host()).collect();
        let read_back = self.in_ansibles_order(&groups, [&listed, &beside_playbook]);
        let mut corrections = Map::new();
        for name in self.names_to_compare(scope, &listed) {
            if scope.layers().any(|layer| layer.vars.contains(&name)) {
                let value = scope.as_written(&name)?;
                if self.winner_among(&read_back, &name).as_ref() != Some(&value) {
                    corrections.insert(name, value);
                }
            }
        }
        listed.extend(corrections.cloned());

        for name in added.iter().flat_map(|layer| layer.vars.keys()).filter_map(Value::as_written) {
            listed.insert(name, scope.as_written(name)?);
        }
        // Ansible would point these at the script, and templates find files through them.
        for name in ["inventory_dir", "inventory_file"] {
            if let Some(path) = inventory.magic(scope.host(), name) {
                listed.insert(name, path);
            }
        }
        Ok(listed)
    }

    fn names_to_compare(&self, scope: &Scope, own: &Map) -> Vec<ArcStr> {
        if !self.snapshot.inventory().has_usual_precedence() {
            let names = scope.layers().flat_map(|layer| layer.vars.keys());
            return names.filter_map(Value::as_written).cloned().collect();
        }
        let own = own.keys().filter_map(Value::as_written);
        let governed = own.filter(|name| self.snapshot.rules().governs(name));
        self.in_doubt.iter().chain(governed).cloned().collect()
    }

    /// What Ansible stacks for a host of the listing, from the lowest precedence to the highest.
    fn in_ansibles_order<'m>(&'m self, groups: &[&Group], of_host: [&'m Map; 2]) -> Vec<&'m Map> {
        let others = groups.iter().map(|group| group.name().as_str()).filter(|name| *name != "all");
        let groups: Vec<_> =
            ["all"].into_iter().chain(others).filter_map(|name| self.groups.get(name)).collect();
        let mut stack: Vec<_> = groups.iter().map(|group| &group.listed).collect();
        stack.extend(groups.iter().map(|group| &group.beside_playbook));
        stack.extend(of_host);
        stack
    }

    /// The value that Ansible takes from `stack`, or `None` if that can't be told.
    fn winner_among(&self, stack: &[&Map], name: &str) -> Option<Value> {
        let mut definitions = stack.iter().filter_map(|vars| vars.get(name));
        let mut winner = definitions.next()?.clone();
        for later in definitions {
            if !self.snapshot.inventory().has_usual_precedence() {
                return None;
            }
            winner = self.overridden(&winner, later);
        }
        Some(winner)
    }

    fn flattened<'l>(&self, layers: impl IntoIterator<Item = &'l Layer>) -> Map {
        let mut vars = Map::new();
        for layer in layers {
            for (name, later) in layer.vars.iter() {
                let value = match vars.get_key(name) {
                    Some(earlier) => self.overridden(earlier, later),
                    None => later.clone(),
                };
                vars.insert(name, value);
            }
        }
        vars
    }

    fn overridden(&self, earlier: &Value, later: &Value) -> Value {
        if self.snapshot.project.merges_maps { merge::deep(earlier, later) } else { later.clone() }
    }
}

impl Scope<'_> {
    /// A variable's combined definitions. Templates are rendered only where a merge must see their
    /// result.
    fn as_written(&self, name: &ArcStr) -> Result<Value> {
        let Some(combined) = self.definition(name) else {
            // A rule deleted it. A script can't take a group's variable away, only undefine it.
            return Ok(Value::template("{{ undef() }}"));
        };
        let combined = combined.wholly_defined().cloned();
        let explained = |error| self.explained(error).in_variable(name.as_str());
        if !self.snapshot().rules().governs(name) {
            return combined.map_err(explained);
        }
        // Rules work on rendered values, so see whether they come to the same on the written ones.
        let written = self.raw(name);
        match combined {
            Ok(rendered) if self.render(&written).is_ok_and(|again| again == rendered) => {
                Ok(written)
            }
            Ok(rendered) => Ok(rendered),
            Err(error) if error.kind() == ErrorKind::Merge || self.merges_a_template(name) => {
                Err(explained(error.context("its rule can't be applied before the play")))
            }
            Err(_) => Ok(written),
        }
    }

    fn merges_a_template(&self, name: &str) -> bool {
        let mut definitions = self.definitions(name);
        definitions.retain(|definition| definition.contributes);
        for (index, later) in definitions.iter().enumerate() {
            for earlier in &definitions[index + 1..] {
                if meet_at_a_template(&earlier.value, &later.value) {
                    return true;
                }
            }
        }
        false
    }
}

/// Whether a template stands where the other value has, or may have, something to merge with.
fn meet_at_a_template(earlier: &Value, later: &Value) -> bool {
    match (earlier.kind(), later.kind()) {
        (Kind::Map(earlier), Kind::Map(later)) => earlier.iter().any(|(key, earlier)| {
            later.get_key(key).is_some_and(|later| meet_at_a_template(earlier, later))
        }),
        (Kind::Template(_), other) | (other, Kind::Template(_)) => {
            matches!(other, Kind::Template(_) | Kind::List(_) | Kind::Map(_))
        }
        _ => false,
    }
}
