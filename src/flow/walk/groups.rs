//! The groups that hosts may be in, after a `group_by` or `add_host` that only a run decides.

use std::collections::BTreeMap;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::{IndexMap, IndexSet};

use super::Walker;
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Layer, Rank};
use crate::store::play::SharedResults;
use crate::value::{Map, Value};

/// A host that may have joined some groups.
#[derive(Clone)]
pub(super) struct PossibleMember {
    /// `None` if only a run knows its name.
    pub host: Option<ArcStr>,
    /// A glob for the groups' names.
    pub pattern: String,
    pub why: Error,
}

#[derive(Default)]
pub(super) struct PossibleGroups {
    /// The groups that each host may be in, and why that can't be told.
    of_host: BTreeMap<HostId, IndexMap<ArcStr, Error>>,
    /// The groups that may gain a host that can't be named.
    with_strangers: IndexMap<ArcStr, Error>,
    /// The `meta: refresh_inventory` after which the sources may say anything.
    pub refresh: Option<Error>,
}

impl PossibleGroups {
    pub fn is_empty(&self) -> bool {
        self.of_host.is_empty() && self.with_strangers.is_empty()
    }

    /// Why `host` may be in more groups than it certainly is.
    pub fn doubt(&self, host: HostId) -> Option<&Error> {
        self.refresh.as_ref().or_else(|| self.of_host.get(&host)?.values().next())
    }

    /// Why `host` may not exist at all.
    pub fn doubt_of_existence(&self, host: HostId, inventory: &Inventory) -> Option<&Error> {
        if self.refresh.is_some() && !inventory.is_implicit(host) {
            return self.refresh.as_ref();
        }
        self.of_host.get(&host)?.get("all")
    }

    /// The inventory if every host joined every group that it may.
    pub fn widest(&self, inventory: &Inventory) -> Result<Inventory> {
        let mut widest = inventory.clone();
        for (host, groups) in &self.of_host {
            for group in groups.keys().filter(|group| *group != "all") {
                widest.add_to_group(*host, group, &["all".to_owned()])?;
            }
        }
        Ok(widest)
    }
}

impl Walker<'_> {
    pub(super) fn add_possible_members(&mut self, members: &[PossibleMember]) -> Result<()> {
        let names = self.group_names_in_project()?;
        let inventory = self.snapshot.inventory();
        for member in members {
            let Ok(glob) = glob::Pattern::new(&member.pattern) else { continue };
            let host = member.host.as_ref().and_then(|name| inventory.host(name));
            let groups = match host {
                Some(host) => self.groups.of_host.entry(host).or_default(),
                None => &mut self.groups.with_strangers,
            };
            if !member.pattern.contains('*') {
                groups.insert(member.pattern.as_str().into(), member.why.clone());
                continue;
            }
            // Nobody groups hosts into the groups that the inventory fills, by a name with gaps.
            let is_filled = |name: &str| {
                inventory.group(name).is_some_and(|group| !inventory.members(group).is_empty())
            };
            for name in &names {
                if glob.matches(name) && (member.pattern != "*" || !is_filled(name)) {
                    groups.insert(name.clone(), member.why.clone());
                }
            }
            // It stands for the group that nothing in the project names.
            groups.insert("_".into(), member.why.clone());
        }
        Ok(())
    }

    /// The groups that the inventory, a file of `group_vars` or a play names.
    fn group_names_in_project(&self) -> Result<IndexSet<ArcStr>> {
        let (inventory, loader) = (self.snapshot.inventory(), self.snapshot.loader());
        let mut names: IndexSet<_> = inventory.groups().map(|group| group.name().clone()).collect();
        for folder in inventory.group_vars_folders() {
            for entry in loader.list(folder)? {
                names.extend(entry.path.file_stem().map(|name| name.to_string_lossy().into()));
            }
        }
        for play in self.playbook.plays() {
            for pattern in play.hosts.one_or_many().iter().filter_map(Value::as_str) {
                let terms = pattern.split([',', ':', '&', '!', ' ']);
                names.extend(terms.filter(|term| !term.is_empty()).map(ArcStr::from));
            }
        }
        names.retain(|name| {
            !["all", "ungrouped"].contains(&name.as_str()) && inventory.host(name).is_none()
        });
        Ok(names)
    }

    /// Makes unknown all that depends on the possible groups: their variables, their members and
    /// `group_names`. It is due after each change to the inventory.
    pub(super) fn doubt_groups(&mut self) -> Result<()> {
        self.results = SharedResults::default();
        if let Some(why) = self.groups.refresh.clone() {
            return self.doubt_inventory(&why);
        }
        if self.groups.is_empty() {
            return Ok(());
        }
        let snapshot = Arc::clone(&self.snapshot);
        let certain = snapshot.inventory();
        let widest = self.groups.widest(certain)?;
        let mut members = certain.groups_value().as_map().cloned().unwrap_or_default();
        for (group, why) in &self.groups.with_strangers {
            members.insert(group, Value::failed(why.clone()));
        }
        let mut layers_of_hosts = Vec::new();
        for (&host, groups) in &self.groups.of_host {
            let Some(why) = groups.values().next() else { continue };
            let unknown = Value::failed(why.clone());
            let mut gained: IndexSet<_> = widest.groups_of(host).map(|g| g.name()).collect();
            for group in certain.groups_of(host) {
                if !groups.contains_key("all") || group.name() != "all" {
                    gained.swap_remove(group.name());
                }
            }
            if gained.is_empty() {
                continue;
            }
            for group in &gained {
                members.insert(*group, &unknown);
            }
            let names = Map::from_iter([("group_names", &unknown)]);
            let mut layers = vec![Layer::new(Rank::Magic, "", names)];
            for layer in widest.layers(host)? {
                if layer.owner != "all" && gained.contains(&layer.owner) {
                    let vars: Map = layer.vars.keys().map(|name| (name, &unknown)).collect();
                    layers.push(Layer::new(layer.rank, &layer.owner, vars));
                }
            }
            layers_of_hosts.push((host, layers));
        }
        self.edit(|draft| {
            let foresight = draft.foresight_mut();
            foresight.groups =
                Some(Layer::new(Rank::Magic, "", Map::from_iter([("groups", members)])));
            for (host, layers) in layers_of_hosts {
                foresight.host_mut(host).layers = layers;
            }
            Ok(())
        })
    }

    /// Makes unknown all that the inventory's sources say.
    fn doubt_inventory(&mut self, why: &Error) -> Result<()> {
        let snapshot = Arc::clone(&self.snapshot);
        let inventory = snapshot.inventory();
        let unknown = Value::failed(why.clone());
        let magic = |name: &str| Layer::new(Rank::Magic, "", Map::from_iter([(name, &unknown)]));
        // By the address of a layer's variables, which hosts share.
        let mut doubted = BTreeMap::new();
        self.edit(|draft| {
            let foresight = draft.foresight_mut();
            foresight.groups = Some(magic("groups"));
            for host in inventory.hosts() {
                let mut layers = vec![magic("group_names")];
                for layer in inventory.layers(host)? {
                    let (_, vars) = doubted.entry(Arc::as_ptr(&layer.vars)).or_insert_with(|| {
                        let vars: Map = layer.vars.keys().map(|name| (name, &unknown)).collect();
                        (Arc::clone(&layer.vars), Arc::new(vars))
                    });
                    layers.push(Layer::new(layer.rank, &layer.owner, Arc::clone(vars)));
                }
                let of_host = foresight.host_mut(host);
                of_host.layers = layers;
                of_host.any_variable = Some(why.clone());
            }
            Ok(())
        })
    }
}
