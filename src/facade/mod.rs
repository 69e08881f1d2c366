//! [`Project`], the one entry point that the command line and other front ends hold.

#[cfg(feature = "inspect")]
mod inspection;
#[cfg(all(feature = "inspect", feature = "state"))]
mod revisions;
mod selection;
#[cfg(feature = "state")]
mod stored;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub use selection::Selection;
#[cfg(feature = "state")]
pub use stored::StateOptions;

use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::project::{Loader, LoaderOptions};
use crate::store::{Resolved, Scope, Snapshot, Sources, Store};
use crate::value::{Source, Value};

/// An Ansible or KubeKey project with its stored layers. Threads may share one, and every answer is
/// an owned value.
///
/// Secrets come back in the clear and marked: see [`Value::masked`].
///
/// ```
/// # fn main() -> kkvars::Result<()> {
/// let project = kkvars::Project::open(".")?;
/// assert_eq!(project.hosts("control")?, ["host1", "host2"]);
/// assert_eq!(project.get("host1", "max_pods")?.as_i64(), Some(50));
/// # Ok(())
/// # }
/// ```
pub struct Project {
    store: Store,
    selection: Selection,
    /// With the inventory's sources, this names the history that `explain` asks.
    #[cfg(feature = "state")]
    state: StateOptions,
    inventories: Vec<String>,
}

/// What [`Project::open_with`] reads. The default is what the command line reads without flags.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProjectOptions {
    /// The inventories, the playbook and the other files.
    pub sources: Sources,
    /// What narrows the hosts that a pattern names.
    pub selection: Selection,
    /// The stored layers.
    #[cfg(feature = "state")]
    pub state: StateOptions,
}

impl Project {
    /// The project in the folder `root`, as `kkvars` reads it there. Nothing is written.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        let options = LoaderOptions { root: root.as_ref().to_owned(), ..LoaderOptions::default() };
        Self::open_with(Arc::new(Loader::open(options)?), &ProjectOptions::default())
    }

    /// A project with other sources, or whose loader has passwords, permissions or other files.
    pub fn open_with(loader: Arc<Loader>, options: &ProjectOptions) -> Result<Self> {
        let store = Store::open(&options.sources, loader.clone())?;
        #[cfg(feature = "state")]
        options.state.attach(&options.sources.inventories, &loader, &store)?;
        Ok(Self {
            store,
            selection: options.selection.clone(),
            #[cfg(feature = "state")]
            state: options.state.clone(),
            inventories: options.sources.inventories.clone(),
        })
    }

    /// The store, for merges and for resolving many hosts at once.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The store as it is now.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.store.snapshot()
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Error> {
        self.snapshot().loader().take_warnings()
    }

    /// The hosts that a name or a pattern stands for.
    pub fn select(&self, pattern: &str) -> Result<Vec<HostId>> {
        self.selection.select(&self.snapshot(), pattern)
    }

    /// The names of those hosts.
    pub fn hosts(&self, pattern: &str) -> Result<Vec<String>> {
        let snapshot = self.snapshot();
        let hosts = self.selection.select(&snapshot, pattern)?;
        Ok(hosts.into_iter().map(|host| snapshot.inventory().name(host).to_string()).collect())
    }

    /// Each group with all its hosts.
    pub fn groups(&self) -> Result<IndexMap<String, Vec<String>>> {
        let snapshot = self.snapshot();
        let inventory = snapshot.inventory();
        let kept = self.selection.narrow(&snapshot, inventory.hosts().collect())?;
        let kept: foldhash::HashSet<HostId> = kept.into_iter().collect();
        let mut groups = IndexMap::new();
        for group in inventory.groups() {
            let members = inventory.members(group).iter().filter(|host| kept.contains(host));
            let names = members.map(|host| inventory.name(*host).to_string());
            groups.insert(group.name().to_string(), names.collect());
        }
        Ok(groups)
    }

    /// One value, at a path such as `site.listeners[1].port`.
    pub fn get(&self, host: &str, path: &str) -> Result<Value> {
        self.in_scope(host, |scope| scope.get(&path.parse()?))
    }

    /// All of a host's variables. A part that fails is `{"__unresolved": <its text>}`.
    pub fn variables(&self, host: &str) -> Result<Resolved> {
        self.in_scope(host, |scope| Ok(scope.marked_variables()))
    }

    /// The value of an expression, with or without `{{ }}` around it.
    pub fn eval(&self, host: &str, expression: &str) -> Result<Value> {
        let origin = Source::named("the expression").line(0);
        self.in_scope(host, |scope| scope.evaluate_as_typed(expression, origin))
    }

    /// A template file's text. One that isn't at `file` is looked for in the `templates` folders.
    pub fn render(&self, host: &str, file: &str) -> Result<Value> {
        self.in_scope(host, |scope| {
            let loader = scope.snapshot().loader();
            let found = if loader.exists(file) { None } else { scope.find_file("templates", file) };
            scope.render_any_file(&found.unwrap_or_else(|| loader.absolute(file)))
        })
    }

    fn in_scope<T>(&self, host: &str, read: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        let snapshot = self.snapshot();
        let resolver = snapshot.resolver();
        read(&resolver.host(host)?)
    }
}
