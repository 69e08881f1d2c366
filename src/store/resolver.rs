//! Stacks a host's layers into a [`Scope`].

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use super::name_index::NameIndex;
use super::peers::{Peers, Variant};
use super::scope::HostVars;
use super::sharing::Sharing;
use super::{Scope, Snapshot, facts};
use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::layer::{Dialect, Layer, Rank};
use crate::template::{self, Session};
use crate::value::Map;

/// What a play or a task adds to a host's own variables.
#[derive(Clone, Default)]
pub(crate) struct Context {
    /// Layers of any rank. Within a rank the later wins, and [`Rank::Magic`] overrides built-in
    /// variables.
    pub layers: Vec<Layer>,
    /// The folders that relative files are looked for in, the playbook's last.
    pub search_path: Vec<PathBuf>,
    /// The same hosts, with the `group_vars` and `host_vars` of another playbook folder.
    pub(crate) inventory: Option<Arc<Inventory>>,
    /// The same, but only for the scope's own host, and not for `hostvars`.
    pub(crate) own_inventory: Option<Arc<Inventory>>,
    /// Leaves out what `include_vars`, `set_fact` and merges wrote.
    pub(crate) hides_runtime: bool,
}

/// Works out variables on one thread.
///
/// A template's result is reused for every host whose reads give the same values, so resolve many
/// hosts with one resolver.
pub struct Resolver<'s> {
    snapshot: &'s Snapshot,
    pub(super) session: Session<'s>,
    pub(super) sharing: Option<RefCell<Sharing>>,
    pub(super) name_indexes: RefCell<Vec<Rc<NameIndex>>>,
    peers: RefCell<Vec<Rc<Peers>>>,
}

impl<'s> Resolver<'s> {
    pub(super) fn new(snapshot: &'s Snapshot) -> Self {
        Self::with_sharing(snapshot, Sharing::default())
    }

    pub(super) fn with_sharing(snapshot: &'s Snapshot, sharing: Sharing) -> Self {
        let mut session = Session::new(snapshot.loader(), &snapshot.project.templates);
        session.holds_back_effects =
            snapshot.foresight.as_ref().is_some_and(|foresight| foresight.holds_back_effects);
        session.made_files = snapshot.foresight.as_ref().map(|foresight| &foresight.made_files);
        Self {
            snapshot,
            session,
            sharing: Some(RefCell::new(sharing)),
            name_indexes: RefCell::default(),
            peers: RefCell::default(),
        }
    }

    pub(super) fn into_sharing(self) -> Sharing {
        self.sharing.unwrap_or_default().into_inner()
    }

    /// The same resolver, which renders every template afresh for each host. The values are the
    /// same.
    #[must_use]
    #[doc(hidden)]
    pub fn without_sharing(self) -> Self {
        Self { sharing: None, ..self }
    }

    /// Has each template of `host`'s task draw its own chance and run its own commands, also where
    /// two of them read one variable.
    pub(crate) fn tell_readers_apart(&self, host: HostId) {
        self.session.tell_readers_apart(host.index());
    }

    /// The snapshot that it reads.
    pub fn snapshot(&self) -> &'s Snapshot {
        self.snapshot
    }

    /// The variables of the host with this name.
    pub fn host(&self, name: &str) -> Result<Scope<'_>> {
        self.scope(self.snapshot.host(name)?)
    }

    /// A host's variables. If the store has a playbook, they are those that a task of its play
    /// sees.
    pub fn scope(&self, host: HostId) -> Result<Scope<'_>> {
        let context = match &self.snapshot.project.plays {
            Some(plays) => plays
                .context(self, host)
                .map_err(|error| error.for_host(self.snapshot.inventory.name(host)))?,
            None => Context::default(),
        };
        self.scope_in(host, &context)
    }

    /// A host's variables with `context` added.
    pub(crate) fn scope_in(&self, host: HostId, context: &Context) -> Result<Scope<'_>> {
        self.scope_of(Some(host), context)
    }

    /// The variables that a play's own keywords see: `context` and the extra variables.
    pub(crate) fn scope_without_host(&self, context: &Context) -> Result<Scope<'_>> {
        self.scope_of(None, context)
    }

    fn scope_of(&self, host: Option<HostId>, context: &Context) -> Result<Scope<'_>> {
        let vars = match context.own_inventory.as_ref().or(context.inventory.as_ref()) {
            Some(inventory) => self.stack(host, inventory, context)?.into_owned(),
            None => self.stack(host, &self.snapshot.inventory, context)?,
        };
        Ok(Scope { resolver: self, vars: Rc::new(vars), peers: self.peers_in(context) })
    }

    fn peers_in(&self, context: &Context) -> Rc<Peers> {
        let inventory = context.inventory.as_ref().unwrap_or(&self.snapshot.inventory);
        let mut known = self.peers.borrow_mut();
        if let Some(peers) =
            known.iter().find(|peers| Arc::ptr_eq(peers.inventory(self.snapshot), inventory))
        {
            return peers.clone();
        }
        let variant = context
            .inventory
            .clone()
            .map(|inventory| Variant { inventory, hostvars: template::hostvars() });
        known.push_mut(Rc::new(Peers::new(variant))).clone()
    }

    pub(super) fn stack<'a>(
        &'a self,
        host: Option<HostId>,
        inventory: &'a Inventory,
        context: &Context,
    ) -> Result<HostVars<'a>> {
        let mut vars =
            HostVars { host, search_path: context.search_path.clone(), ..HostVars::default() };
        if let Some(host) = host {
            let named = |error: crate::Error| error.for_host(inventory.name(host));
            vars.layers = inventory.layers(host).map_err(named)?;
            self.add_written(host, context, &mut vars).map_err(named)?;
        }
        if let Some(foresight) = &self.snapshot.foresight {
            vars.layers.extend(foresight.layers(host).map(Cow::Borrowed));
        }
        let extra = self.snapshot.project.extra_layers.iter().map(Cow::Borrowed);
        let added = context.layers.iter().cloned().map(Cow::Owned).chain(extra);
        vars.layers.extend(added.filter(|layer| !layer.vars.is_empty()));
        vars.layers.sort_by_key(|layer| inventory.precedence().height(layer.rank));
        Ok(vars)
    }

    /// Adds the host's remote and runtime layers.
    fn add_written(&self, host: HostId, context: &Context, vars: &mut HostVars) -> Result<()> {
        let name = self.snapshot.inventory.name(host);
        let written = self.snapshot.layers_if_any(host)?;
        vars.facts = self.snapshot.facts_of(host, written.as_deref())?;
        let injects_all = self.snapshot.project.injects_facts
            || self.snapshot.inventory.precedence() == Dialect::KubeKey;
        for remote in &vars.facts {
            let shown = facts::as_variables(remote, injects_all);
            vars.layers.push(Cow::Owned(Layer::new(Rank::Remote, name, shown)));
        }

        let Some(written) = written else { return Ok(()) };
        if context.hides_runtime {
            return Ok(());
        }
        let mut add = |rank, entries: &Arc<Map>, merges| {
            if !entries.is_empty() {
                let layer = Layer { merges, ..Layer::new(rank, name, entries.clone()) };
                vars.layers.push(Cow::Owned(layer));
            }
        };
        add(Rank::IncludeVars, &written.included, false);
        add(Rank::Runtime, &written.replacing, false);
        add(Rank::Runtime, &written.merging, true);
        Ok(())
    }
}
