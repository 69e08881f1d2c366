//! Running playbooks, with the store as the only home of variables.

mod batch;
mod check;
mod commit;
mod event;
mod flow;
mod gather;
mod handlers;
mod implied;
mod keywords;
mod loops;
mod meta;
mod modules;
mod outline;
mod play;
mod report;
mod secrets;
mod slots;
mod step;
mod tags;
mod target;
mod turn;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use crate::remote::ConnectionOptions;
pub use event::{Console, Counts, Event, Report, Status, Summary, Title, json_text};
pub use gather::gather;
pub use outline::{ListedTask, Outline};

use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Playbook, path_value};
use crate::project::Loader;
use crate::project::settings::Config;
use crate::remote::Pool;
use crate::store::{Snapshot, Store};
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
    /// Whether every [`Report`] holds its result, and not only those that Ansible would print.
    pub full_results: bool,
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
        let number = |name| config.integer(name).unwrap_or(0);
        Self {
            forks: usize::try_from(number("DEFAULT_FORKS")).unwrap_or(1),
            check: false,
            diff: config.flag("DIFF_ALWAYS"),
            verbosity: u8::try_from(number("DEFAULT_VERBOSITY")).unwrap_or(0),
            tags: config.list("TAGS_RUN"),
            skip_tags: config.list("TAGS_SKIP"),
            limit: None,
            excluded: HashSet::new(),
            start_at_task: None,
            step: false,
            force_handlers: config.flag("DEFAULT_FORCE_HANDLERS"),
            flush_facts: false,
            show_secrets: false,
            full_results: false,
            module_folders: Vec::new(),
            connection: ConnectionOptions::default(),
            cancelled: Arc::default(),
        }
    }

    fn pool(&self, snapshot: &Snapshot) -> Pool {
        let loader = snapshot.loader();
        let pool = Pool::new(
            loader.clone(),
            self.connection.clone(),
            self.module_folders.clone(),
            self.cancelled.clone(),
        );
        let sources: Vec<_> =
            snapshot.inventory().sources().iter().map(|source| loader.absolute(source)).collect();
        let folders = sources
            .iter()
            .filter_map(|source| source.parent())
            .chain([snapshot.inventory().playbook_dir()]);
        let beside =
            folders.flat_map(|folder| ["group_vars", "host_vars"].map(|name| folder.join(name)));
        pool.expect_facts_in(&beside.chain(sources.clone()).collect::<Vec<_>>());
        pool.expect_facts_in_variables(snapshot.extra_vars());
        pool
    }

    fn magic(&self, loader: &Loader) -> Layer {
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
        vars.extend(self.limit.iter().map(|limit| ("ansible_limit", limit)));
        vars.extend(
            loader.ansible_python().map(|python| ("ansible_playbook_python", path_value(&python))),
        );
        Layer::new(Rank::Magic, "", vars)
    }
}

/// Runs playbooks on a store. Dropping it closes its connections.
pub struct Runner<'a> {
    store: &'a Store,
    loader: Arc<Loader>,
    options: Options,
    console: &'a dyn Console,
    pool: Pool,
    magic: Layer,
    progress: Mutex<Progress>,
    warned: Mutex<HashSet<String>>,
}

/// What carries over from one play to the next.
#[derive(Default)]
struct Progress {
    summary: Summary,
    failed: HashSet<HostId>,
    unreachable: HashSet<HostId>,
    reached_start: bool,
    stopped_asking: bool,
    /// Each `add_host` and `group_by` so far, to do again after `meta: refresh_inventory`.
    inventory_changes: Vec<commit::InventoryChange>,
}

impl<'a> Runner<'a> {
    /// A runner that tells `console` what happens.
    pub fn new(store: &'a Store, options: Options, console: &'a dyn Console) -> Self {
        let loader = store.snapshot().loader().clone();

        Self {
            store,
            magic: options.magic(&loader),
            pool: options.pool(&store.snapshot()),
            loader,
            options,
            console,
            progress: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    /// Runs a playbook that passed [`check`](Self::check). Hosts that failed in an earlier one stay out.
    ///
    /// A host that fails is no error, but shows in the summary. An error is a fault that ends the whole run.
    pub fn run(&self, playbook: &Playbook) -> Result<Summary> {
        self.store.merge(|draft| {
            draft.set_run_variables(self.magic.vars.clone());
            Ok(())
        })?;
        if self.options.flush_facts {
            self.clear_facts(&self.limited(self.store.snapshot().inventory().hosts().collect())?)?;
        }
        self.pool.expect_facts_in(&[playbook.path().to_owned()]);
        let played = playbook.plays().iter().find_map(|play| match self.play(play) {
            Ok(true) if !self.is_cancelled() => None,
            ended => Some(ended),
        });
        self.show_warnings();
        played.transpose()?;
        let progress = self.progress.lock();
        if let Some(name) = self.options.start_at_task.as_ref().filter(|_| !progress.reached_start)
        {
            self.warn(&Error::invalid(format!(
                "no task is named '{name}'; --start-at-task can't look inside includes"
            )));
        }
        let mut summary = progress.summary.clone();
        summary.stats = self.shown(&summary.stats);
        summary.host_stats.values_mut().for_each(|stats| *stats = self.shown(stats));
        summary.any_failed = !progress.failed.is_empty();
        summary.any_unreachable = !progress.unreachable.is_empty();
        summary.was_cancelled = self.is_cancelled();
        self.console.show(Event::Recap(&summary));
        Ok(summary)
    }

    fn limited(&self, mut hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        hosts.retain(|host| !self.options.excluded.contains(host));
        match &self.options.limit {
            Some(limit) => self.store.snapshot().inventory().limit(hosts, limit),
            None => Ok(hosts),
        }
    }

    fn is_cancelled(&self) -> bool {
        self.options.cancelled.load(Ordering::Relaxed)
    }

    /// Waits, but not past Ctrl-C.
    fn sleep(&self, time: Duration) {
        let start = Instant::now();
        while let Some(left) = time.checked_sub(start.elapsed()).filter(|_| !self.is_cancelled()) {
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
    }

    fn shown(&self, value: &Value) -> Value {
        if self.options.show_secrets { value.clone() } else { value.masked() }
    }

    fn warn(&self, warning: &Error) {
        if self.warned.lock().insert(warning.to_string()) {
            self.console.show(Event::Warning(warning));
        }
    }

    fn show_warnings(&self) {
        self.loader.take_warnings().iter().for_each(|warning| self.warn(warning));
    }
}
