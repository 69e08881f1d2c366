//! Renders each pending node once per host, and shows a scope to templates.

use std::cell::RefCell;
use std::path::PathBuf;

use arcstr::ArcStr;
use foldhash::HashMap;

use super::sharing::Recorder;
use super::{Read, Scope, cycle};
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::template::{self, Owner, Runtime, Session, Template, Variables};
use crate::value::{Kind, Map, Value};

/// Tells pending nodes apart for as long as a clone of each is kept.
pub(super) type NodeId = (usize, bool);

pub(super) fn id_of(node: &Value) -> NodeId {
    (node.address().unwrap_or(0), node.holds_secret())
}

/// What one host's nodes have come to, each beside the node itself.
#[derive(Default)]
pub(super) struct Rendered {
    settled: RefCell<HashMap<NodeId, (Value, Value)>>,
    /// Outcomes that met a template still in progress. They hold only until something settles.
    provisional: RefCell<HashMap<NodeId, (Value, Value)>>,
    pub in_progress: RefCell<Vec<Value>>,
    /// What each template read, while the session traces.
    pub reads: RefCell<HashMap<NodeId, Vec<Read>>>,
}

impl Scope<'_> {
    /// A pending node with everything in it rendered. What fails in it is a `Failed` value.
    fn rendered(&self, node: &Value) -> Value {
        let (cache, id) = (&self.vars.rendered, id_of(node));
        let known = |outcomes: &RefCell<HashMap<NodeId, (Value, Value)>>| {
            outcomes.borrow().get(&id).map(|known| known.1.clone())
        };
        if let Some(value) = known(&cache.settled).or_else(|| known(&cache.provisional)) {
            return value;
        }
        let value = match node.kind() {
            Kind::Vault(_) => template::decrypted(self.snapshot().loader(), node),
            Kind::Template(_) => {
                if let Some(error) = self.cycle_through(node) {
                    return Value::failed(error);
                }
                cache.in_progress.borrow_mut().push(node.clone());
                let value = self.shared_or_fresh(node);
                cache.in_progress.borrow_mut().pop();
                value
            }
            _ => self.shared_or_fresh(node),
        };
        let is_provisional = cycle::is_provisional(&value);
        if is_provisional && !cache.in_progress.borrow().is_empty() {
            cache.provisional.borrow_mut().insert(id, (node.clone(), value.clone()));
        } else {
            cache.provisional.borrow_mut().clear();
        }
        if !is_provisional {
            let mut settled = cache.settled.borrow_mut();
            // A scope with an index of its names is about to render everything.
            if settled.is_empty()
                && let Some(index) = self.vars.name_index.get()
            {
                settled.reserve(index.winners.len() / 3);
            }
            settled.insert(id, (node.clone(), value.clone()));
        }
        value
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
        match self.peer(owner) {
            Ok(peer) => read(&peer)
                .map(|value| if value.holds_failure() { named(&peer, &value) } else { value }),
            Err(error) => Some(Value::failed(error)),
        }
    }
}

/// Renders a template or a container from scratch, through a recorder of its reads.
pub(super) fn render(
    node: &Value,
    template: Option<&Result<std::sync::Arc<Template>>>,
    recorder: &Recorder,
) -> Value {
    let limits = recorder.session().loader.limits();
    let Some(template) = template else {
        let rendered = node.map_children(|child| recorder.resolve(None, child));
        return limits
            .admit(rendered)
            .unwrap_or_else(|error| Value::failed(error.at(node.origin())));
    };
    let runtime = Runtime::new(recorder);
    let outcome =
        template.as_ref().map_err(Clone::clone).and_then(|template| runtime.run(template));
    if runtime.is_impure() {
        recorder.forbid_sharing();
    }
    template::outcome(node, outcome).secret_if(node.holds_secret())
}

impl Variables for Scope<'_> {
    fn session(&self) -> &Session<'_> {
        &self.resolver.session
    }

    fn lookup(&self, owner: Owner, name: &ArcStr) -> Option<Value> {
        if let Some(owner) = owner {
            return self.of_peer(owner, |peer| peer.lookup(None, name));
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
        let is_overridden = self.vars.underlay.contains("groups")
            || self
                .vars
                .layers
                .iter()
                .any(|layer| layer.rank == Rank::Magic && layer.vars.contains("groups"));
        self.inventory()
            .group(name)
            .filter(|_| !is_overridden)
            .map(|group| self.inventory().member_names(group))
    }

    fn definition(&self, name: &ArcStr) -> Option<Value> {
        self.winner(name)
    }

    fn names(&self, owner: Owner) -> Vec<ArcStr> {
        let mut names = match owner {
            Some(owner) => self.peer(owner).map(|peer| peer.names_as_defined()).unwrap_or_default(),
            None => self.names_as_defined(),
        };
        names.push(arcstr::literal!("groups"));
        names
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
