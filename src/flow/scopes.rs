//! The variables that a task sees.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::error::Result;
use crate::inventory::{HostId, Inventory, short_name};
use crate::layer::{Layer, Rank};
use crate::playbook::{Keyword, Play, Task};
use crate::project::settings::VarsRoot;
use crate::store::play::{PlayVariables, scope_of};
use crate::store::{Context, Resolver, Scope};
use crate::value::{Map, Value};

/// Makes a task's scope on any host. What all hosts share is worked out once.
pub(crate) struct TaskScopes<'p> {
    /// KubeKey has none: its tasks see only what has been written for the host.
    play_variables: Option<PlayVariables<'p>>,
    base: Context,
    task_layers: Vec<Layer>,
}

impl<'p> TaskScopes<'p> {
    /// `base` holds the magic variables of the run and of the batch.
    pub fn new(
        play: &Play,
        task: &Task,
        play_variables: PlayVariables<'p>,
        mut base: Context,
    ) -> Self {
        if task.frame.is_kubekey() {
            return Self {
                play_variables: None,
                base: Context::default(),
                task_layers: Vec::new(),
            };
        }
        base.search_path = task.frame.search_path();
        let mut searched: IndexSet<_> = base.search_path.iter().map(PathBuf::as_path).collect();
        searched.insert(play.folder());
        let magic = Map::from_iter([
            ("ansible_search_path", searched.into_iter().map(Value::from).collect::<Value>()),
            ("environment", task.frame.keywords.all(Keyword::Environment).collect()),
        ]);
        let mut task_layers = task.frame.layers();
        task_layers.push(Layer::new(Rank::Magic, "", magic));
        Self { play_variables: Some(play_variables), base, task_layers }
    }

    /// The task's view of a host's variables, with `more` on top.
    pub fn on_host<'r>(
        &self,
        resolver: &'r Resolver,
        host: HostId,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        self.scope(resolver, Some(host), more)
    }

    /// The scope of what is the same for all hosts, such as tags and a handler's name.
    pub fn without_host<'r>(&self, resolver: &'r Resolver) -> Result<Scope<'r>> {
        self.scope(resolver, None, &[])
    }

    /// The variables that say how `host` reaches a delegate. They are the delegate's, but for
    /// `inventory_hostname`, which stays the name of `host`.
    pub fn on_delegate<'r>(
        &self,
        resolver: &'r Resolver,
        host: HostId,
        delegate: &Value,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let inventory = resolver.snapshot().inventory();
        let known = inventory.host(&delegate.text());
        let mut layers = match known {
            Some(_) => Vec::new(),
            None => stranger_layers(inventory, host, delegate)?,
        };
        let magic = Map::from_iter([("inventory_hostname", inventory.host_value(host))]);
        layers.push(Layer::new(Rank::Magic, "", magic));
        layers.extend_from_slice(more);
        self.scope(resolver, known, &layers)
    }

    fn scope<'r>(
        &self,
        resolver: &'r Resolver,
        host: Option<HostId>,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let mut context = self.base.clone();
        if let Some(play_variables) = &self.play_variables {
            context.own_inventory = self.inventory_at_vars_root(resolver);
            context = play_variables.context(resolver, host, context)?;
        }
        context.layers.extend_from_slice(&self.task_layers);
        context.layers.extend_from_slice(more);
        scope_of(resolver, host, &context)
    }

    /// The inventory with the variable files that `playbook_vars_root` puts in the playbook's
    /// place.
    fn inventory_at_vars_root(&self, resolver: &Resolver) -> Option<Arc<Inventory>> {
        let snapshot = resolver.snapshot();
        let folders = self.base.search_path.as_slice();
        let roots = match snapshot.loader().config().playbook_vars_root {
            VarsRoot::Top => return None,
            VarsRoot::Bottom => folders.get(..1)?,
            VarsRoot::All => folders,
        };
        let mut inventory = snapshot.inventory().clone();
        inventory.set_vars_roots(roots);
        Some(Arc::new(inventory))
    }
}

/// The layers of a delegate that isn't in the inventory: those of `all`, which `host` has too, and
/// the `host_vars` of its name.
fn stranger_layers(inventory: &Inventory, host: HostId, name: &Value) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for layer in inventory.layers(host)? {
        if layer.owner == "all" {
            layers.push(layer.into_owned());
        }
    }
    let text = name.text();
    layers.extend(inventory.host_files(&text.as_ref().into())?.into_iter().map(Cow::into_owned));
    let magic = Map::from_iter([
        ("inventory_hostname_short", super::made_from(name, short_name(&text))),
        ("group_names", Vec::new().into()),
    ]);
    layers.push(Layer::new(Rank::Magic, name.shown(), magic));
    Ok(layers)
}
