//! How to run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::flow::TagFilter;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::project::Loader;
use crate::project::settings::Config;
use crate::remote::{ConnectionOptions, Pool};
use crate::value::{Map, Value};

/// How to run, as `ansible-playbook`'s flags say it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// How many hosts work at once.
    pub forks: usize,
    /// Whether to report changes without making them.
    pub check: bool,
    /// Whether to report how files change.
    pub diff: bool,
    /// How many `-v` were given.
    pub verbosity: u8,
    /// The tags to run; all if empty.
    pub tags: Vec<String>,
    /// The tags to skip.
    pub skip_tags: Vec<String>,
    /// A pattern that narrows every play's hosts.
    pub limit: Option<String>,
    /// Hosts that no play runs on, whatever its pattern.
    pub excluded: HashSet<HostId>,
    /// The name of the first task to run, which may hold `*` and `?`.
    pub start_at_task: Option<String>,
    /// Whether to ask before each task.
    pub step: bool,
    /// Whether hosts that fail still run their notified handlers.
    pub force_handlers: bool,
    /// Whether to forget the hosts' facts first.
    pub flush_facts: bool,
    /// Whether events show secrets. They never show passwords or `no_log` results.
    pub show_secrets: bool,
    /// Whether every [`Report`](super::Report) holds its result, and not only those that Ansible would print.
    pub full_results: bool,
    /// Whether the project's `stdout_callback` takes the console's place. The console then gets
    /// only what is printed, notes and warnings.
    pub uses_stdout_callback: bool,
    /// Folders of modules, which are searched before those that the settings name.
    pub module_folders: Vec<PathBuf>,
    /// How to reach hosts.
    pub connection: ConnectionOptions,
    /// Setting it, as a signal handler may, stops the running commands and ends the run.
    pub cancelled: Arc<AtomicBool>,
}

impl Options {
    /// The defaults that `config` gives.
    pub fn new(config: &Config) -> Self {
        Self {
            forks: usize::try_from(config.forks).unwrap_or(1),
            check: false,
            diff: config.diff_always,
            verbosity: u8::try_from(config.verbosity).unwrap_or(0),
            tags: config.run_tags.clone(),
            skip_tags: config.skip_tags.clone(),
            limit: None,
            excluded: HashSet::new(),
            start_at_task: None,
            step: false,
            force_handlers: config.force_handlers,
            flush_facts: false,
            show_secrets: false,
            full_results: false,
            uses_stdout_callback: false,
            module_folders: Vec::new(),
            connection: ConnectionOptions::default(),
            cancelled: Arc::default(),
        }
    }

    pub(super) fn tag_filter(&self) -> TagFilter<'_> {
        TagFilter { run: &self.tags, skip: &self.skip_tags }
    }

    pub(super) fn pool(&self, loader: &Arc<Loader>) -> Pool {
        Pool::new(
            loader.clone(),
            self.connection.clone(),
            self.module_folders.clone(),
            self.cancelled.clone(),
        )
    }

    /// The variables through which templates see these options.
    pub(super) fn magic_variables(&self, loader: &Loader) -> Layer {
        let run_tags = if self.tags.is_empty() {
            Value::from_iter(["all"])
        } else {
            self.tags.iter().collect()
        };
        let mut vars = Map::from_iter([
            ("ansible_check_mode", self.check.into()),
            ("ansible_diff_mode", self.diff.into()),
            ("ansible_forks", self.forks.into()),
            ("ansible_verbosity", self.verbosity.into()),
            ("ansible_run_tags", run_tags),
            ("ansible_skip_tags", self.skip_tags.iter().collect()),
        ]);
        if let Some(limit) = &self.limit {
            vars.insert("ansible_limit", limit);
        }
        if let Some(python) = loader.ansible_python() {
            vars.insert("ansible_playbook_python", Value::from(python.as_path()));
        }
        Layer::new(Rank::Magic, "", vars)
    }
}
