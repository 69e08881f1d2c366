//! One play: its hosts, its own keywords and its batches.

use std::path::PathBuf;
use std::sync::Arc;

use super::Runner;
use super::batch::{Batch, Ending};
use super::play_hosts::PlayHosts;
use super::preflight::library_folders;
use crate::error::{Error, Result};
use crate::flow::{full_name, keywords, made_from};
use crate::inventory::HostId;
use crate::playbook::{Body, Play, Task, tasks_in};
use crate::project::Loader;
use crate::project::settings::Gathering;
use crate::store::Scope;
use crate::store::play::{PlayVariables, batches, in_order, named_hosts};
use crate::template::builtin_name;
use crate::value::{Map, Value};

/// How a play's hosts move through its tasks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Every host ends a task before any starts the next.
    Linear,
    /// Each host goes at its own pace.
    Free,
    /// As `Free`, but a host keeps its fork to the end of the play.
    HostPinned,
}

impl Strategy {
    /// The strategy with this name, or else the configured one.
    pub fn named(name: Option<&Value>, loader: &Loader) -> Result<Self> {
        let name = match name {
            Some(name) => name.clone(),
            None => Value::from(&loader.config().strategy),
        };
        // Mitogen's strategies change only how Ansible reaches hosts.
        match builtin_name(&name.text()).trim_start_matches("mitogen_") {
            "linear" => Ok(Self::Linear),
            "free" => Ok(Self::Free),
            "host_pinned" => Ok(Self::HostPinned),
            _ => {
                let message = format!("the strategy '{}' is not supported", name.shown());
                let error = Error::unsupported(message).at(name.origin());
                Err(error.with_hint("use linear, free or host_pinned"))
            }
        }
    }
}

/// A play with its own keywords worked out.
pub(super) struct PlayRun<'p> {
    pub play: &'p Play,
    pub body: &'p Body,
    /// The answers to `vars_prompt`.
    pub answers: Map,
    pub strategy: Strategy,
    /// The task that gathers facts first, if the play does.
    pub gathering_task: Option<Task>,
    /// Whether hosts whose facts are known are spared that.
    pub gathers_once: bool,
    pub force_handlers: bool,
    pub max_fail_percentage: Option<f64>,
    /// The folders of the playbook and its roles.
    pub folders: Vec<PathBuf>,
    pub start: Start,
}

/// Where `--start-at-task` has a play begin.
pub(super) enum Start {
    AtTheTop,
    At(Arc<Task>),
    InLaterPlay,
}

impl Runner<'_> {
    /// Runs a play, and says whether the playbook ends with it.
    pub(super) fn run_play(&self, play: &Play) -> Result<Ending> {
        if play.frame.is_kubekey() {
            return self.run_kubekey_play(play);
        }
        // An earlier play may have written the files of this one's hosts.
        let played = std::mem::take(&mut self.progress.lock().played);
        if !played.is_empty() || self.store.snapshot().inventory().playbook_dir() != play.folder() {
            self.store.merge(|draft| {
                let inventory = draft.inventory_mut();
                inventory.reopen_vars_files(play.folder(), &inventory.clone(), &played);
                Ok(())
            })?;
        }
        let body = play.body(&self.loader)?;
        let answers = self.ask_prompts(play)?;
        let snapshot = self.store.snapshot();
        let resolver = snapshot.resolver();
        let variables = PlayVariables::new(play, &body.roles, answers.clone(), &self.loader)?;
        let scope = variables.without_host(&resolver, self.base_context())?;
        let hosts = self.limited(named_hosts(play, &scope, snapshot.inventory())?)?;
        let name = self.play_name(play, &scope);
        self.show_warnings();
        if hosts.is_empty() {
            self.announce_play(play, name.trim(), &variables);
            self.announce_no_hosts_matched();
            return Ok(Ending::Play);
        }

        let mut play_run = self.prepare_play(play, body, answers, &scope)?;
        let ordered = in_order(hosts.clone(), play, &scope, snapshot.inventory())?;
        let hosts = PlayHosts::new(hosts);
        for batch in batches(play, &scope, &ordered)? {
            self.announce_play(play, name.trim(), &variables);
            self.progress.lock().played.extend(batch.iter());
            let ending = Batch::new(self, &play_run, variables.clone(), &hosts, batch).run()?;
            if ending != Ending::Batch || self.is_cancelled() {
                return Ok(ending);
            }
            // Later batches have done nothing yet, so they have nothing to resume.
            if matches!(play_run.start, Start::At(_)) {
                play_run.start = Start::AtTheTop;
            }
        }
        Ok(Ending::Play)
    }

    /// After a module has run on `hosts`, which may have changed what files and plugins give.
    pub(super) fn follow_written_vars(&self, hosts: &[HostId]) -> Result<()> {
        let earlier = self.store.snapshot().inventory().clone();
        earlier.forget_plugin_answers();
        if !earlier.has_outdated_vars_files(hosts) {
            return Ok(());
        }
        let played = self.progress.lock().played.clone();
        self.store.merge(|draft| {
            let inventory = draft.inventory_mut();
            inventory.reopen_vars_files(earlier.playbook_dir(), &inventory.clone(), &played);
            Ok(())
        })
    }

    /// A play's name as it is shown. As in Ansible, one that can't be rendered stops nothing.
    pub(super) fn play_name(&self, play: &Play, scope: &Scope) -> String {
        let written = play.name();
        self.masker().name(&scope.render(&written).unwrap_or(written))
    }

    fn prepare_play<'p>(
        &self,
        play: &'p Play,
        body: &'p Body,
        answers: Map,
        scope: &Scope,
    ) -> Result<PlayRun<'p>> {
        let flag = |name| keywords::flag(scope, play.option(name), name);
        let gathering = self.loader.config().gathering;
        let gathers = flag("gather_facts")?.unwrap_or(gathering != Gathering::Explicit);
        let strategy = keywords::render(scope, play.option("strategy"), "strategy")?;
        let strategy = Strategy::named(strategy.as_ref(), &self.loader)?;
        Ok(PlayRun {
            play,
            body,
            answers,
            strategy,
            gathering_task: if gathers { Some(play.gathering_task()?) } else { None },
            gathers_once: gathering == Gathering::Smart,
            force_handlers: flag("force_handlers")?.unwrap_or(self.options.force_handlers),
            max_fail_percentage: self.max_fail_percentage(play, scope, strategy)?,
            folders: library_folders(play, body.sections()),
            start: self.start_in(body),
        })
    }

    fn max_fail_percentage(
        &self,
        play: &Play,
        scope: &Scope,
        strategy: Strategy,
    ) -> Result<Option<f64>> {
        const NAME: &str = "max_fail_percentage";
        let Some(given) = keywords::render(scope, play.option(NAME), NAME)? else {
            return Ok(None);
        };
        let digits = made_from(&given, &given.text().replace('%', "")).at(given.origin());
        let percentage = keywords::as_number(&digits, NAME)?;
        if strategy != Strategy::Linear {
            let message = format!("{NAME} has no effect under this strategy");
            self.warn(Error::unsupported(message).at(given.origin()));
            return Ok(None);
        }
        Ok(Some(percentage))
    }

    fn start_in(&self, body: &Body) -> Start {
        let mut progress = self.progress.lock();
        let wanted = match &self.options.start_at_task {
            Some(wanted) if !progress.reached_start => wanted,
            _ => return Start::AtTheTop,
        };
        for task in body.task_sections().flat_map(tasks_in) {
            if !task.is_import() && is_task_named(task, wanted) {
                progress.reached_start = true;
                return Start::At(task.clone());
            }
        }
        Start::InLaterPlay
    }
}

/// Whether `--start-at-task` means this task by `wanted`.
pub(super) fn is_task_named(task: &Task, wanted: &str) -> bool {
    // A name that is no valid glob can still match exactly.
    let glob = glob::Pattern::new(wanted);
    let matches = |name: &str| name == wanted || glob.as_ref().is_ok_and(|glob| glob.matches(name));
    matches(&task.name.text())
        || matches(&full_name(task, &task.name, |part| part.text().into_owned()))
}
