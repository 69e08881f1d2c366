//! Renders each pending node once per host, and shows a scope to templates.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use arcstr::ArcStr;
use foldhash::HashMap;

use super::sharing::Recorder;
use super::{Read, Scope, cycle};
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::template::{self, Call, Effects, Owner, Runtime, Session, Template, Variables};
use crate::value::{Kind, Map, Value};

/// Tells pending nodes apart for as long as a clone of each is kept.
pub(super) type NodeId = (usize, bool);

pub(super) fn id_of(node: &Value) -> NodeId {
    (node.address().unwrap_or(0), node.holds_secret())
}

/// Under which an outcome with effects is kept. In a run, each reading of `node` has its own.
fn id_of_reading(node: &Value, reading: Option<usize>) -> NodeId {
    match reading {
        Some(reading) => (reading, node.holds_secret()),
        None => id_of(node),
    }
}

/// What a node came to.
#[derive(Clone)]
struct Outcome {
    /// Keeps the node's address taken.
    _node: Value,
    value: Value,
    effects: Effects,
}

/// What one host's nodes have come to.
#[derive(Default)]
pub(super) struct Rendered {
    settled: RefCell<HashMap<NodeId, Outcome>>,
    /// Outcomes that met a template still in progress. They hold only until something settles.
    provisional: RefCell<HashMap<NodeId, Outcome>>,
    /// The templates that are known to need a lookup that an attempt holds back.
    held_back: RefCell<HashMap<NodeId, Value>>,
    pub in_progress: RefCell<Vec<Value>>,
    /// What each template read, while the session traces.
    pub reads: RefCell<HashMap<NodeId, Vec<Read>>>,
    pub calls: OnceCell<Rc<CallLogs>>,
}

/// The calls with effects that each host's templates made, beside the template. A second render,
/// such as a trace's, replays them.
pub(super) type CallLogs = RefCell<HashMap<(Option<HostId>, NodeId), (Value, Vec<Call>)>>;

impl Rendered {
    pub fn count(&self) -> usize {
        self.settled.borrow().len()
    }

    #[inline]
    fn known(&self, id: NodeId) -> Option<(Value, Effects)> {
        if let Some(known) = self.settled.borrow().get(&id) {
            return Some((known.value.clone(), known.effects));
        }
        let provisional = self.provisional.borrow();
        let known = provisional.get(&id)?;
        Some((known.value.clone(), known.effects))
    }
}

impl Scope<'_> {
    /// A pending node with everything in it rendered or postponed. What fails in it is a `Failed`
    /// value.
    fn rendered(&self, node: &Value) -> Value {
        let id = id_of(node);
        if let Some((value, effects)) = self.vars.rendered.known(id) {
            self.session().note(effects);
            return value;
        }
        if self.vars.has_baseline.get()
            && let Some(value) = self.name_index().baseline.result(id)
        {
            return value;
        }
        self.render_and_keep(node, id)
    }

    #[inline(never)]
    fn render_and_keep(&self, node: &Value, id: NodeId) -> Value {
        let (cache, session) = (&self.vars.rendered, self.session());
        let own_id = id_of_reading(node, session.reading_of(node));
        if own_id != id
            && let Some((value, effects)) = cache.known(own_id)
        {
            session.note(effects);
            return value;
        }
        let (value, effects) = match node.kind() {
            Kind::Vault(_) => {
                (template::decrypted(self.snapshot().loader(), node), Effects::empty())
            }
            Kind::Template(_) => {
                if let Some(error) = self.cycle_through(node) {
                    return Value::failed(error);
                }
                if session.is_attempt() && cache.held_back.borrow().contains_key(&id) {
                    session.note(Effects::HELD_BACK);
                    return Value::failed(template::held_back());
                }
                cache.in_progress.borrow_mut().push(node.clone());
                let outcome = session.as_reader(node, || self.shared_or_fresh(node));
                cache.in_progress.borrow_mut().pop();
                outcome
            }
            _ => self.shared_or_fresh(node),
        };
        session.note(effects);
        if effects.contains(Effects::HELD_BACK) {
            cache.held_back.borrow_mut().insert(id, node.clone());
        } else {
            let id = if effects.is_empty() { id } else { own_id };
            self.keep(id, Outcome { _node: node.clone(), value: value.clone(), effects });
        }
        value
    }

    fn keep(&self, id: NodeId, outcome: Outcome) {
        let cache = &self.vars.rendered;
        if !cycle::is_provisional(&outcome.value) {
            // It is nearly always empty, and this runs for every value of every host.
            if !cache.provisional.borrow().is_empty() {
                cache.provisional.borrow_mut().clear();
            }
            let mut settled = cache.settled.borrow_mut();
            // A scope with an index of its names is about to render everything.
            if settled.is_empty()
                && let Some(index) = self.vars.name_index.get()
            {
                settled.reserve(index.rendered_last.get());
            }
            settled.insert(id, outcome);
        } else if cache.in_progress.borrow().is_empty() {
            cache.provisional.borrow_mut().clear();
        } else {
            cache.provisional.borrow_mut().insert(id, outcome);
        }
    }

    /// A pending node with everything in it rendered, for code that looks at all of it.
    pub(super) fn resolve_wholly(&self, node: &Value) -> Value {
        let value = self.resolve(None, node);
        if !value.holds_internal() {
            return value;
        }
        Runtime::new(self).completed(value).unwrap_or_else(Value::failed)
    }

    /// A host that is seen through `hostvars` may be forgotten, so its logs are kept outside it.
    pub(super) fn call_logs(&self) -> &OnceCell<Rc<CallLogs>> {
        if self.vars.is_peer { &self.peers.calls } else { &self.vars.rendered.calls }
    }

    /// Has this fresh scope replay the lookups that `earlier` has run, and not run them again.
    pub(crate) fn share_calls_with(&self, earlier: &Scope) {
        let logs = [
            (&self.vars.rendered.calls, &earlier.vars.rendered.calls),
            (&self.peers.calls, &earlier.peers.calls),
        ];
        for (fresh, known) in logs {
            // The two may be one cell, which can't be filled from inside itself.
            let known = known.get_or_init(Rc::default);
            fresh.get_or_init(|| known.clone());
        }
    }

    fn peer(&self, owner: usize) -> Result<Self> {
        self.through_hostvars(HostId::from_index(owner))
    }

    /// What a host gives through `hostvars`. A failure in it says which host that was.
    fn of_peer(&self, owner: usize, read: impl FnOnce(&Self) -> Option<Value>) -> Option<Value> {
        fn named(peer: &Scope, value: &Value) -> Value {
            match value.kind() {
                _ if !value.holds_failure() => value.clone(),
                Kind::Failed(error) => {
                    let name = peer.inventory().name(peer.host());
                    value.with_failure(
                        error.clone().context(format_args!("in the variables of {name}")),
                    )
                }
                _ => value.map_children(|child| named(peer, child)),
            }
        }
        let peer = match self.peer(owner) {
            Ok(peer) => peer,
            Err(error) => return Some(Value::failed(error)),
        };
        let value = template::owned_by(read(&peer)?, owner);
        Some(if value.holds_failure() { named(&peer, &value) } else { value })
    }

    /// A variable of this host, for another's template.
    fn through_hostvars_gives(&self, name: &ArcStr) -> Option<Value> {
        if !self.session().loader.has_older_templates() {
            return self.lookup(None, name);
        }
        let written = self.winner(name)?;
        Some(template::older::as_hostvars_gives(&written, &self.resolve(None, &written)))
    }

    /// Renders a template or a container from scratch, through a recorder of its reads.
    pub(super) fn render_afresh(
        &self,
        node: &Value,
        template: Option<&Result<Arc<Template>>>,
        recorder: &Recorder,
    ) -> Value {
        let outcome = match template {
            Some(Ok(template)) => self.run(node, template, recorder),
            Some(Err(error)) => Err(error.clone()),
            None => {
                let (rendered, postpones) = template::render_items(recorder, node);
                if postpones {
                    recorder.forbid_sharing();
                }
                let admitted = self.snapshot().loader().limits().admit(rendered);
                return admitted.unwrap_or_else(|error| Value::failed(error.at(node.origin())));
            }
        };
        template::outcome(node, outcome).secret_if(node.holds_secret())
    }

    fn run(&self, node: &Value, template: &Template, recorder: &Recorder) -> Result<Value> {
        let runtime = Runtime::new(recorder);
        // By now `node` is itself the reader.
        let id = id_of_reading(node, self.session().reader());
        runtime.replay(self.logged_calls(id));
        let outcome = runtime.run(template);
        if runtime.is_impure() {
            recorder.forbid_sharing();
            let calls = runtime.take_calls();
            if !calls.is_empty() {
                let mut logs = self.call_logs().get_or_init(Rc::default).borrow_mut();
                logs.insert((self.vars.host, id), (node.clone(), calls));
            }
        }
        outcome
    }

    fn logged_calls(&self, id: NodeId) -> Vec<Call> {
        let Some(logs) = self.call_logs().get() else { return Vec::new() };
        match logs.borrow().get(&(self.vars.host, id)) {
            Some((_, calls)) => calls.clone(),
            None => Vec::new(),
        }
    }
}

impl Variables for Scope<'_> {
    fn session(&self) -> &Session<'_> {
        &self.resolver.session
    }

    fn lookup(&self, owner: Owner, name: &ArcStr) -> Option<Value> {
        if let Some(owner) = owner {
            return self.of_peer(owner, |peer| peer.through_hostvars_gives(name));
        }
        let value = self.winner(name)?;
        Some(if matches!(value.kind(), Kind::Template(_) | Kind::Vault(_)) {
            self.rendered(&value)
        } else {
            value
        })
    }

    #[inline]
    fn resolve(&self, owner: Owner, node: &Value) -> Value {
        match owner {
            _ if !node.is_pending() => node.clone(),
            Some(owner) => {
                self.of_peer(owner, |peer| Some(peer.rendered(node))).unwrap_or_default()
            }
            None => self.rendered(node),
        }
    }

    fn group(&self, name: &ArcStr) -> Option<Value> {
        let is_overridden = self.vars.underlay.get("groups").is_some()
            || self
                .vars
                .layers
                .iter()
                .any(|layer| layer.rank == Rank::Magic && layer.vars.contains("groups"));
        if is_overridden {
            return None;
        }
        Some(self.inventory().member_names(self.inventory().group(name)?))
    }

    fn definition(&self, name: &ArcStr) -> Option<Value> {
        self.winner(name)
    }

    fn earlier_calls(&self, node: &Value) -> Vec<Call> {
        self.logged_calls(id_of_reading(node, self.session().reading_of(node)))
    }

    fn names(&self, owner: Owner) -> Vec<ArcStr> {
        let mut names = match owner {
            Some(owner) => self.peer(owner).map(|peer| peer.names_as_defined()).unwrap_or_default(),
            None => self.names_as_defined(),
        };
        names.push(arcstr::literal!("groups"));
        names
    }

    fn has_secret_name(&self, owner: Owner) -> bool {
        match owner {
            Some(owner) => self.peer(owner).is_ok_and(|peer| peer.has_secret_name(None)),
            None => self.secret_names().next().is_some(),
        }
    }

    fn overridden(
        &self,
        overrides: &Map,
        work: &dyn Fn(&dyn Variables) -> Result<Value>,
    ) -> Result<Value> {
        work(&self.extended(
            Some(Layer::new(Rank::Magic, "", overrides.clone())),
            self.vars.underlay.clone(),
        ))
    }

    fn search_path(&self) -> Vec<PathBuf> {
        match self.vars.search_path.as_slice() {
            [] => vec![self.inventory().playbook_dir().to_owned()],
            folders => folders.to_vec(),
        }
    }

    fn hosts(&self) -> Vec<(ArcStr, usize)> {
        self.inventory()
            .hosts()
            .map(|host| (self.inventory().name(host).clone(), host.index()))
            .collect()
    }

    fn host(&self, name: &str) -> Option<usize> {
        self.inventory().host(name).map(HostId::index)
    }

    fn select(&self, pattern: &str) -> Result<Vec<ArcStr>> {
        Ok(self
            .inventory()
            .select(pattern)?
            .into_iter()
            .map(|host| self.inventory().name(host).clone())
            .collect())
    }
}
