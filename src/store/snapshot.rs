//! The store at one moment.

use std::borrow::Cow;
use std::sync::Arc;

use arcstr::ArcStr;
use crossbeam_utils::CachePadded;
use foldhash::HashMap;
use parking_lot::RwLock;

use super::facts::FactsFolder;
use super::foresight::Foresight;
use super::play::PlayContexts;
use super::{Draft, Resolver, builtin};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Dialect, Layer};
use crate::merge::Rules;
use crate::playbook::Playbook;
use crate::project::Loader;
use crate::template::{self, Templates};
use crate::value::{Map, Value};

/// What has been written for one host. None of it is ever rendered again.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HostLayers {
    /// The host's facts.
    pub remote: Arc<Map>,
    /// What `include_vars` loaded. Unlike the others, it holds templates.
    pub included: Arc<Map>,
    /// The runtime entries that replace the layers below, as those of `set_fact` and `register` do.
    pub replacing: Arc<Map>,
    /// The runtime entries that merge deeply over the layers below. No name is in both.
    pub merging: Arc<Map>,
}

/// Layers that outlive the process. A store asks for a host's only when it needs them.
pub trait StoredLayers: Send + Sync {
    /// One host's layers; empty ones if it has none.
    fn host(&self, name: &str) -> Result<HostLayers>;

    /// The global result.
    fn result(&self) -> Result<Value>;
}

/// An unchanging view of the store. Cloning it copies no variable.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) project: Arc<CachePadded<Setup>>,
    pub(super) inventory: Arc<Inventory>,
    pub(super) stored: Option<Arc<Stored>>,
    /// The hosts whose layers differ from the stored ones.
    pub(super) written: imbl::OrdMap<HostId, HostLayers>,
    /// The hosts whose file of facts no longer counts.
    pub(super) without_facts_file: imbl::OrdSet<HostId>,
    pub(super) result: Value,
    /// The built-in variables that a run's flags set, such as `ansible_check_mode`.
    pub(super) run_variables: Arc<Map>,
    /// Present in the snapshots of a walk.
    pub(super) foresight: Option<Arc<Foresight>>,
}

/// What no merge changes.
pub(super) struct Setup {
    pub loader: Arc<Loader>,
    pub templates: Templates,
    pub rules: Rules,
    pub settings: Value,
    pub extra_layers: Vec<Layer>,
    pub extra_vars: Arc<Map>,
    pub facts: Option<FactsFolder>,
    pub plays: Option<PlayContexts>,
    /// The dialect that was asked for, whatever the inventory's is.
    pub dialect: Option<Dialect>,
    /// Whether `hash_behaviour` is `merge`.
    pub merges_maps: bool,
    pub injects_facts: bool,
    /// The built-in variables that are the same for every host.
    pub constants: Map,
    pub hostvars: Value,
    /// Stands in for the inventory while a snapshot is edited in place.
    no_inventory: Arc<Inventory>,
}

impl Setup {
    pub fn new(loader: Arc<Loader>) -> Self {
        Self {
            templates: Templates::default(),
            rules: Rules::default(),
            settings: Map::new().into(),
            extra_layers: Vec::new(),
            extra_vars: Arc::default(),
            facts: None,
            plays: None,
            dialect: None,
            merges_maps: loader.config().merges_maps(),
            injects_facts: loader.config().inject_facts_as_vars,
            constants: builtin::constants(&loader),
            hostvars: template::hostvars(),
            no_inventory: Arc::new(Inventory::empty(&loader)),
            loader,
        }
    }
}

pub(super) struct Stored {
    pub source: Arc<dyn StoredLayers>,
    /// By name, since a draft that fails gives the ids of its new hosts back.
    pub loaded: RwLock<HashMap<ArcStr, HostLayers>>,
}

impl Snapshot {
    pub(super) fn new(inventory: Inventory, project: Setup) -> Self {
        Self {
            project: Arc::new(project.into()),
            inventory: Arc::new(inventory),
            stored: None,
            written: imbl::OrdMap::new(),
            without_facts_file: imbl::OrdSet::new(),
            result: Map::new().into(),
            run_variables: Arc::default(),
            foresight: None,
        }
    }

    /// A changed copy, which no store publishes.
    pub(crate) fn edited(&self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<Self> {
        let mut draft = Draft::new(self.clone());
        change(&mut draft)?;
        Ok(draft.into_snapshot())
    }

    /// Changes it in place, which copies nothing that it alone holds. If `change` fails, what it
    /// has done so far stays.
    pub(crate) fn edit(&mut self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        let mut draft = Draft::new(self.clone());
        // Only the draft may hold these, or it would copy them.
        self.written.clear();
        self.inventory = self.project.no_inventory.clone();
        self.foresight = None;
        let outcome = change(&mut draft);
        *self = draft.into_snapshot();
        outcome
    }

    /// A resolver for one thread. It remembers what it works out, so keep it for many look-ups.
    pub fn resolver(&self) -> Resolver<'_> {
        Resolver::new(self)
    }

    /// The hosts and groups.
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// The host with exactly this name, or an error that suggests near names.
    pub fn host(&self, name: &str) -> Result<HostId> {
        self.inventory.host(name).ok_or_else(|| {
            Error::new(ErrorKind::UnknownHost, format!("there is no host named '{name}'"))
                .suggesting(name, self.inventory.hosts().map(|host| self.inventory.name(host)))
        })
    }

    /// How the project's files are read.
    pub fn loader(&self) -> &Arc<Loader> {
        &self.project.loader
    }

    /// The merge rules.
    pub fn rules(&self) -> &Rules {
        &self.project.rules
    }

    /// The whole of `kkvars.yml`; an empty map if there is none.
    #[doc(hidden)]
    pub fn settings(&self) -> &Value {
        &self.project.settings
    }

    /// The extra variables, as written.
    #[doc(hidden)]
    pub fn extra_vars(&self) -> &Arc<Map> {
        &self.project.extra_vars
    }

    /// The playbook whose plays add to the hosts' variables.
    #[doc(hidden)]
    pub fn playbook(&self) -> Option<&Playbook> {
        self.project.plays.as_ref().map(PlayContexts::playbook)
    }

    /// The global result, a map. Templates read it as `kkvars_result`.
    pub fn result(&self) -> &Value {
        &self.result
    }

    /// What has been written for a host.
    pub fn layers(&self, host: HostId) -> Result<HostLayers> {
        Ok(self.layers_if_any(host)?.unwrap_or_default().into_owned())
    }

    /// The host's facts from a file, and then those that were stored or gathered.
    pub(super) fn facts_of(
        &self,
        host: HostId,
        written: Option<&HostLayers>,
    ) -> Result<Vec<Arc<Map>>> {
        let mut facts = Vec::new();
        if let Some(folder) = &self.project.facts
            && !self.without_facts_file.contains(&host)
        {
            facts.extend(folder.of(self.inventory.name(host))?);
        }
        if let Some(HostLayers { remote, .. }) = written
            && !remote.is_empty()
        {
            // A file wins over stored facts, but not over those gathered since.
            let stored = if facts.is_empty() { None } else { self.stored_layers(host)? };
            if stored.is_none_or(|stored| !Arc::ptr_eq(&stored.remote, remote)) {
                facts.push(remote.clone());
            }
        }
        Ok(facts)
    }

    /// All of a host's facts, under the names that modules gave them.
    pub(crate) fn facts(&self, host: HostId) -> Result<Map> {
        let facts = self.facts_of(host, self.layers_if_any(host)?.as_deref())?;
        Ok(facts.iter().flat_map(|facts| facts.cloned()).collect())
    }

    pub(super) fn layers_if_any(&self, host: HostId) -> Result<Option<Cow<'_, HostLayers>>> {
        Ok(match self.written.get(&host) {
            Some(written) => Some(Cow::Borrowed(written)),
            None => self.stored_layers(host)?.map(Cow::Owned),
        })
    }

    pub(crate) fn stored_layers(&self, host: HostId) -> Result<Option<HostLayers>> {
        let Some(stored) = &self.stored else { return Ok(None) };
        let name = self.inventory.name(host);
        if let Some(loaded) = stored.loaded.read().get(name) {
            return Ok(Some(loaded.clone()));
        }
        let layers = stored.source.host(name)?;
        Ok(Some(stored.loaded.write().entry(name.clone()).or_insert(layers).clone()))
    }

    /// The hosts that have been written to since the store was opened or stored layers were
    /// attached.
    pub fn changed_hosts(&self) -> impl Iterator<Item = HostId> {
        self.written.keys().copied()
    }

    /// The stored layers that this snapshot started from.
    #[doc(hidden)]
    pub fn stored(&self) -> Option<&Arc<dyn StoredLayers>> {
        self.stored.as_ref().map(|stored| &stored.source)
    }
}
