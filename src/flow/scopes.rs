//! The variables that a task sees.

use std::path::PathBuf;

use indexmap::IndexSet;

use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Keyword, Play, Task};
use crate::store::play::{PlayVariables, scope_of};
use crate::store::{Context, Resolver, Scope};
use crate::value::{Map, Value};

/// Makes a task's scope on any host. What all hosts share is worked out once.
pub(crate) struct TaskScopes<'p> {
    play_variables: PlayVariables<'p>,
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
        base.search_path = task.frame.search_path();
        let mut searched: IndexSet<_> = base.search_path.iter().map(PathBuf::as_path).collect();
        searched.insert(play.folder());
        let magic = Map::from_iter([
            ("ansible_search_path", searched.into_iter().map(Value::from).collect::<Value>()),
            ("environment", task.frame.keywords.all(Keyword::Environment).collect()),
        ]);
        let mut task_layers = task.frame.layers();
        task_layers.push(Layer::new(Rank::Magic, "", magic));
        Self { play_variables, base, task_layers }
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

    /// The variables that say how `host` reaches a delegate. One that isn't in the inventory has
    /// those of the group `all`.
    pub fn on_delegate<'r>(
        &self,
        resolver: &'r Resolver,
        host: HostId,
        delegate: &Value,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let inventory = resolver.snapshot().inventory();
        if let Some(known) = inventory.host(&delegate.text()) {
            return self.on_host(resolver, known, more);
        }
        let mut layers = Vec::new();
        for layer in inventory.layers(host)? {
            if layer.owner == "all" {
                layers.push(layer.into_owned());
            }
        }
        let name = super::made_from(delegate, &delegate.text());
        let magic = Map::from_iter([("inventory_hostname", name)]);
        layers.push(Layer::new(Rank::Magic, delegate.shown(), magic));
        layers.extend_from_slice(more);
        self.scope(resolver, None, &layers)
    }

    fn scope<'r>(
        &self,
        resolver: &'r Resolver,
        host: Option<HostId>,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let mut context = self.play_variables.context(resolver, host, self.base.clone())?;
        context.layers.extend_from_slice(&self.task_layers);
        context.layers.extend_from_slice(more);
        scope_of(resolver, host, &context)
    }
}
