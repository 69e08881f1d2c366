//! [`Project`], the one entry point that the command line and other front ends hold.

#[cfg(feature = "inspect")]
mod editing;
#[cfg(feature = "inspect")]
mod inspection;
mod layout;
#[cfg(feature = "inspect")]
mod planning;
#[cfg(all(feature = "inspect", feature = "state"))]
mod revisions;
mod selection;
#[cfg(feature = "state")]
mod stored;
#[cfg(feature = "inspect")]
mod task_reads;
mod view;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub use layout::Layout;
pub use selection::Selection;
#[cfg(feature = "state")]
pub use stored::StateOptions;
pub use view::View;

use crate::error::{Error, Result};
use crate::flow::Question;
use crate::inventory::HostId;
use crate::project::{Loader, LoaderOptions};
use crate::store::{Resolved, Snapshot, Sources, Store};
use crate::value::Value;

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
    /// The chosen play, counted from 1.
    play: Option<usize>,
    task: Option<String>,
}

/// What [`Project::open_with`] reads. The default is what the command line reads without flags.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProjectOptions {
    /// The inventories, the playbook and the other files.
    pub sources: Sources,
    /// What narrows the hosts that a pattern names.
    pub selection: Selection,
    /// A task of the playbook, by name or as `FILE:LINE`. Values are then those that it sees.
    pub task: Option<String>,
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
            play: store.snapshot().chosen_play(),
            task: options.task.clone(),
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

    /// Each group with all its hosts. With a playbook, that is as its tasks are sure to leave them.
    pub fn groups(&self) -> Result<IndexMap<String, Vec<String>>> {
        let mut snapshot = self.snapshot();
        let kept: foldhash::HashSet<HostId> = if snapshot.playbook().is_some() {
            let (views, last) = self.every_view()?;
            snapshot = last;
            views.iter().map(|view| view.host).collect()
        } else {
            let all = snapshot.inventory().hosts().collect();
            self.selection.narrow(&snapshot, all)?.into_iter().collect()
        };
        let inventory = snapshot.inventory();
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
        self.view(host, Question::default())?.get(&path.parse()?)
    }

    /// All of a host's variables. A part that fails is `{"__unresolved": <its text>}`.
    pub fn variables(&self, host: &str) -> Result<Resolved> {
        self.view(host, Question::default())?.variables()
    }

    /// The value of an expression, with or without `{{ }}` around it.
    pub fn eval(&self, host: &str, expression: &str) -> Result<Value> {
        self.view(host, Question::default())?.eval(expression)
    }

    /// A template file's text, as the playbook's task for it would write it. One that isn't at
    /// `file` is looked for in the `templates` folders.
    pub fn render(&self, host: &str, file: &str) -> Result<Value> {
        self.view(host, Question { template: Some(file), ..Question::default() })?.render(file)
    }
}
