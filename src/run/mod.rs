//! Running playbooks, with the store as the only home of variables.
//!
//! A [`Runner`] takes each play's hosts through it in batches. A batch walks the play's blocks and
//! roles, and hands each task to a `TaskRun`, which runs it on each host, item by item. What a task
//! means comes from `flow`; this module decides when it runs, and reports how it went.

mod action_plugins;
mod actions;
mod additions;
mod attempts;
mod batch;
mod batch_state;
mod blocks;
mod callbacks;
mod commit;
mod describe;
mod diff;
mod event;
mod fact_cache;
mod facts_modules;
mod failed_task;
mod forks;
mod gather;
mod handlers;
mod implied;
mod includes;
mod item;
mod kubekey;
mod listing;
mod loops;
mod masking;
mod meta;
mod module_call;
mod options;
mod outsiders;
mod play;
mod play_hosts;
mod preflight;
mod prompts;
mod rejected_modules;
mod report;
mod retry_file;
mod secrets;
mod task_run;
mod tasks;
mod verdicts;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub use crate::remote::ConnectionOptions;
#[doc(hidden)]
pub use crate::remote::kubekey::{StandIn, Step};
pub use event::{Console, Counts, Event, Report, Status, Summary, Title, json_text};
pub use gather::gather;
pub use listing::{ListedTask, Outline};
pub use options::Options;

use crate::error::{Error, Result};
use crate::flow::InventoryChange;
use crate::inventory::HostId;
use crate::layer::Layer;
use crate::playbook::Playbook;
use crate::project::Loader;
use crate::remote::Pool;
use crate::store::{Context, Store};
use batch::Ending;
use callbacks::{Callbacks, Screen};
use masking::Masker;
use rejected_modules::RejectedModules;
use secrets::KnownSecrets;

/// Runs playbooks on a store. Dropping it closes its connections.
pub struct Runner<'a> {
    store: &'a Store,
    loader: Arc<Loader>,
    options: Options,
    console: Screen<'a>,
    callbacks: Callbacks,
    pool: Pool,
    /// The variables that describe the run, such as `ansible_check_mode`.
    magic: Layer,
    progress: Mutex<Progress>,
    task_count: AtomicUsize,
    /// That of the play under way, from 1.
    play_number: AtomicUsize,
    rejected_modules: Result<RejectedModules>,
    secrets: KnownSecrets,
    outsiders: outsiders::Outsiders,
    warned: Mutex<HashSet<String>>,
}

/// What carries over from one play to the next.
#[derive(Default)]
struct Progress {
    /// With its secrets, which are masked when it is shown.
    summary: Summary,
    failed: HashSet<HostId>,
    /// Those of them that the latest batch rescued from an include. They fail only a later batch.
    excused: HashSet<HostId>,
    unreachable: HashSet<HostId>,
    /// Whether the task that `--start-at-task` names has been found.
    reached_start: bool,
    /// Whether `--step` was told to go on without asking.
    stopped_asking: bool,
    /// Each `add_host` and `group_by` so far, to do again after `meta: refresh_inventory`.
    inventory_changes: Vec<InventoryChange>,
    /// The hosts of the batches that have begun since the variable files were last opened.
    played: Vec<HostId>,
}

impl Progress {
    fn counts(&mut self, host: &str) -> &mut Counts {
        self.summary.hosts.entry(host.to_owned()).or_default()
    }

    fn is_out(&self, host: HostId) -> bool {
        self.failed.contains(&host) || self.unreachable.contains(&host)
    }
}

impl<'a> Runner<'a> {
    /// A runner that tells `console` what happens.
    pub fn new(store: &'a Store, options: Options, console: &'a dyn Console) -> Self {
        let loader = store.snapshot().loader().clone();
        loader.begin_run();
        Self {
            store,
            magic: options.magic_variables(&loader),
            pool: options.pool(&loader),
            rejected_modules: RejectedModules::read(&loader),
            loader,
            options,
            console: Screen::new(console),
            callbacks: Callbacks::default(),
            progress: Mutex::default(),
            task_count: AtomicUsize::new(0),
            play_number: AtomicUsize::new(0),
            secrets: KnownSecrets::default(),
            outsiders: outsiders::Outsiders::default(),
            warned: Mutex::default(),
        }
    }

    /// Runs a playbook that passed [`check`](Self::check). Hosts that failed in an earlier one stay
    /// out.
    ///
    /// A host that fails is no error, but shows in the summary. An error is a fault that ends the
    /// whole run.
    pub fn run(&self, playbook: &Playbook) -> Result<Summary> {
        let played = self.run_plays(playbook);
        self.show_warnings();
        played.map_err(|error| self.masker().error(error))?;

        if let Some(name) = &self.options.start_at_task
            && !self.progress.lock().reached_start
        {
            self.warn(Error::invalid(format!(
                "no task is named '{name}'; --start-at-task can't look inside includes"
            )));
        }
        self.write_retry_file(playbook.path());
        let summary = self.summary();
        self.announce_recap(&summary);
        Ok(summary)
    }

    fn run_plays(&self, playbook: &Playbook) -> Result<()> {
        self.check_settings()?;
        self.store.merge(|draft| {
            draft.set_run_variables(self.magic.vars.clone());
            Ok(())
        })?;
        if self.options.flush_facts {
            let hosts = self.store.snapshot().inventory().hosts().collect();
            self.clear_facts(&self.limited(hosts)?)?;
        }
        self.load_callbacks(playbook)?;
        self.announce_playbook(playbook);
        for (index, play) in playbook.plays().iter().enumerate() {
            self.play_number.store(index + 1, Ordering::Relaxed);
            if self.run_play(play)? == Ending::Playbook || self.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    /// Refuses the settings that change a run and that kkvars can't honour.
    fn check_settings(&self) -> Result<()> {
        let config = self.loader.config();
        for (name, setting) in [
            ("enable_task_debugger", &config.enable_task_debugger),
            ("keep_remote_files", &config.keep_remote_files),
        ] {
            if setting.value {
                let error = Error::unsupported(format!("the setting {name} is not supported"));
                return Err(error.at(setting.origin));
            }
        }
        self.loader.fact_cache()?;
        Ok(())
    }

    fn rejected_modules(&self) -> Result<&RejectedModules> {
        self.rejected_modules.as_ref().map_err(Error::clone)
    }

    /// How the run has gone so far, as it may be shown.
    fn summary(&self) -> Summary {
        let progress = self.progress.lock();
        let masker = self.masker();
        let mut summary = Summary {
            stats: masker.value(&progress.summary.stats),
            any_failed: !progress.failed.is_subset(&progress.excused),
            any_unreachable: !progress.unreachable.is_empty(),
            was_cancelled: self.is_cancelled(),
            ..Summary::default()
        };
        for (host, counts) in &progress.summary.hosts {
            summary.hosts.insert(masker.host(host), *counts);
        }
        for (host, stats) in &progress.summary.host_stats {
            summary.host_stats.insert(masker.host(host), masker.value(stats));
        }
        summary
    }

    /// Those of `hosts` that `--limit` and `--where` leave.
    fn limited(&self, mut hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        hosts.retain(|host| !self.options.excluded.contains(host));
        match &self.options.limit {
            Some(limit) => self.store.snapshot().inventory().limit(hosts, limit),
            None => Ok(hosts),
        }
    }

    /// What every scope of the run starts from.
    fn base_context(&self) -> Context {
        Context { layers: vec![self.magic.clone()], ..Context::default() }
    }

    fn is_cancelled(&self) -> bool {
        self.options.cancelled.load(Ordering::Relaxed)
    }

    /// Waits, but not past Ctrl-C.
    fn sleep(&self, time: Duration) {
        let start = Instant::now();
        while !self.is_cancelled() {
            let Some(left) = time.checked_sub(start.elapsed()) else { break };
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
    }

    /// Everything passes through this on its way to the console.
    fn masker(&self) -> Masker {
        Masker::new(&self.options, self.secrets.texts())
    }

    /// Shows a warning, unless the run has shown it before.
    fn warn(&self, warning: Error) {
        let warning = self.masker().error(warning);
        if self.warned.lock().insert(warning.to_string()) {
            self.console.show(Event::Warning(&warning));
        }
    }

    /// Shows the warnings that the loader has collected.
    fn show_warnings(&self) {
        for warning in self.loader.take_warnings() {
            self.warn(warning);
        }
    }
}
