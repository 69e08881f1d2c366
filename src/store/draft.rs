//! The private copy that a merge closure edits.

use std::ops::Deref;
use std::sync::Arc;

use super::foresight::Foresight;
use super::snapshot::Stored;
use super::{HostLayers, Snapshot, StoredLayers};
use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::merge;
use crate::passwords::with_secret_passwords;
use crate::value::{Map, Value};

/// The next snapshot, while a closure given to [`Store::merge`](super::Store::merge) builds it.
///
/// It reads like a [`Snapshot`], and shows the closure's changes so far. What is written through
/// it is plain data: text that looks like a template stays text.
pub struct Draft(Snapshot);

impl Deref for Draft {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.0
    }
}

impl Draft {
    pub(super) fn new(snapshot: Snapshot) -> Self {
        Self(snapshot)
    }

    pub(super) fn into_snapshot(self) -> Snapshot {
        self.0
    }

    /// Replaces everything that has been written for a host, as it is given.
    pub(crate) fn set_layers(&mut self, host: HostId, layers: HostLayers) {
        self.0.written.insert(host, layers);
    }

    /// Changes what has been written for a host, as it is given.
    pub fn edit_layers(&mut self, host: HostId, edit: impl FnOnce(&mut HostLayers)) -> Result<()> {
        // Editing them where they are copies only what another snapshot holds too.
        if let Some(layers) = self.0.written.get_mut(&host) {
            edit(layers);
            return Ok(());
        }
        let mut layers = self.layers(host)?;
        edit(&mut layers);
        self.set_layers(host, layers);
        Ok(())
    }

    /// Replaces a host's facts.
    pub fn set_remote(&mut self, host: HostId, facts: &Value) -> Result<()> {
        let facts = super::nodes::as_variables(&facts.clone().into_plain())?;
        self.edit_layers(host, |layers| layers.remote = facts)
    }

    /// Forgets a host's facts, also those from a file.
    pub(crate) fn clear_facts(&mut self, host: HostId) -> Result<()> {
        self.0.without_facts_file.insert(host);
        self.edit_layers(host, |layers| layers.remote = Arc::default())
    }

    /// Merges `vars` deeply into a host's runtime layer. They also merge over the layers below it.
    pub fn merge_runtime(&mut self, host: HostId, vars: &Map) -> Result<()> {
        let (vars, earlier) = (as_plain_data(vars), self.layers(host)?);
        let (mut replaced, mut stacked) = (Vec::new(), Vec::new());
        for (name, later) in vars.iter() {
            let named = |error: crate::Error| {
                error.for_host(self.inventory().name(host)).in_variable(name.shown())
            };
            if let Some(whole) = earlier.replacing.get_key(name) {
                replaced.push((name, self.applied(name, whole, later).map_err(named)?));
            } else {
                let patch = earlier.merging.get_key(name);
                stacked.push((name, self.stacked(name, patch, later).map_err(named)?));
            }
        }
        // While these are held, an edit would copy them.
        drop(earlier);
        self.edit_layers(host, |layers| {
            for (name, value) in replaced {
                match value {
                    Some(value) => Arc::make_mut(&mut layers.replacing).insert(name, value),
                    None => Arc::make_mut(&mut layers.replacing).remove_key(name),
                };
            }
            for (name, value) in stacked {
                Arc::make_mut(&mut layers.merging).insert(name, value);
            }
        })
    }

    /// Sets `vars` in a host's runtime layer. They hide the layers below it, as `set_fact` does.
    pub fn replace_runtime(&mut self, host: HostId, vars: &Map) -> Result<()> {
        self.edit_layers(host, |layers| {
            for (name, value) in as_plain_data(vars).iter() {
                if layers.merging.get_key(name).is_some() {
                    Arc::make_mut(&mut layers.merging).remove_key(name);
                }
                Arc::make_mut(&mut layers.replacing).insert(name, value);
            }
        })
    }

    pub(crate) fn foresight_mut(&mut self) -> &mut Foresight {
        Arc::make_mut(self.0.foresight.get_or_insert_default())
    }

    pub(crate) fn set_run_variables(&mut self, vars: Arc<Map>) {
        self.0.run_variables = vars;
    }

    /// Replaces the global result.
    pub(crate) fn set_result(&mut self, result: Value) {
        self.0.result = result.into_plain();
    }

    /// Merges `vars` deeply into the global result.
    pub fn merge_result(&mut self, vars: &Map) -> Result<()> {
        let later = Value::from(vars.clone()).into_plain();
        self.0.result = merge::deep(&self.opened(self.result(), &later, false)?, &later);
        Ok(())
    }

    /// Starts again from stored layers, and forgets what was written before.
    pub fn attach(&mut self, source: Arc<dyn StoredLayers>) -> Result<()> {
        self.0.result = source.result()?;
        self.0.stored = Some(Arc::new(Stored { source, loaded: Default::default() }));
        self.0.written.clear();
        Ok(())
    }

    /// The hosts and groups, to add to.
    pub fn inventory_mut(&mut self) -> &mut Inventory {
        Arc::make_mut(&mut self.0.inventory)
    }
}

/// Variables as they are kept once written: no longer templates, and with passwords as secrets.
fn as_plain_data(vars: &Map) -> Arc<Map> {
    let plain = vars.iter().map(|(name, value)| (name, value.clone().into_plain()));
    with_secret_passwords(Arc::new(plain.collect()))
}

impl Snapshot {
    /// `earlier` with the vault envelopes opened that merging `later` must look into.
    fn opened(&self, earlier: &Value, later: &Value, has_rules: bool) -> Result<Value> {
        let open = |envelope: &Value| self.loader().keyring().open(envelope);
        merge::open_for_merge(earlier, later, has_rules, &open)
    }

    /// The variable's name, if merge rules govern it.
    fn governed<'n>(&self, name: &'n Value) -> Option<&'n str> {
        name.as_str().filter(|name| self.rules().governs(name))
    }

    /// A whole value with a patch applied; `None` if the patch deletes it.
    fn applied(&self, name: &Value, whole: &Value, patch: &Value) -> Result<Option<Value>> {
        let governed = self.governed(name);
        let whole = self.opened(whole, patch, governed.is_some())?;
        match governed {
            Some(name) => self.rules().combine_variable(name, Some(&whole), patch),
            None => Ok(Some(merge::deep(&whole, patch))),
        }
    }

    /// Two patches as one. It keeps their directives, which have yet to meet the layers below.
    pub(super) fn stacked(
        &self,
        name: &Value,
        earlier: Option<&Value>,
        later: &Value,
    ) -> Result<Value> {
        let governed = self.governed(name);
        if let Some(name) = governed {
            // A bad directive is refused now, and not by every later read.
            self.rules().combine_variable(name, None, later)?;
        }
        let Some(earlier) = earlier else { return Ok(later.clone()) };
        let earlier = self.opened(earlier, later, governed.is_some())?;
        match governed {
            Some(name) => self.rules().stack_variable(name, &earlier, later),
            None => Ok(merge::deep(&earlier, later)),
        }
    }
}
