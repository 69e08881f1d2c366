//! The moments of a walk at which a question about a host is answered.

mod task_name;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use self::task_name::TaskName;
use super::kubekey::files;
use super::{Certainty, Item, PlayEnd, Step, Visitor, WalkOptions, Written, walk};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::layer::Rank;
use crate::playbook::{Play, Playbook, Role, Task};
use crate::project::Loader;
use crate::store::{Context, Scope, Snapshot};
use crate::value::{Map, Origin, Value};

/// Where in a playbook to look. The default is the end of each play.
#[derive(Clone, Copy, Default)]
pub(crate) struct Question<'q> {
    /// Only this host, if it is known before the walk.
    pub host: Option<HostId>,
    /// Only this play, counted from 1.
    pub play: Option<usize>,
    /// A task's name, or `FILE:LINE`.
    pub task: Option<&'q str>,
    /// A template file, for the tasks that write it.
    pub template: Option<&'q str>,
    /// A variable, for the tasks that set it.
    pub variable: Option<&'q str>,
    pub limit: Option<&'q str>,
}

/// One host's variables at one place in a playbook.
#[derive(Clone)]
pub(crate) struct Moment {
    pub snapshot: Arc<Snapshot>,
    pub context: Context,
    /// The place, in words.
    pub label: String,
    /// The roles of the play, at its end.
    pub roles: Vec<Arc<Role>>,
    /// Whether the host passes the task by.
    pub is_skipped: bool,
    /// The file and the arguments, if a task writes the template that was asked about.
    pub template: Option<(PathBuf, Map)>,
}

/// A task that sets a variable, or may.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setter {
    /// Its name as written, or else its module.
    pub name: String,
    /// Where it starts.
    pub origin: Origin,
    /// What it waits for, if only a run decides whether it sets the variable.
    pub doubt: Option<Error>,
}

/// What a walk found for one host.
#[derive(Default)]
pub(crate) struct HostMoments {
    pub play_ends: Vec<Moment>,
    /// The moments before each task that was asked about.
    pub tasks: Vec<Moment>,
    pub setters: Vec<Setter>,
    /// How many of `setters` come before the last of `tasks`.
    setters_before_task: usize,
    /// Each write of a KubeKey playbook to the host, if a variable was asked about.
    pub history: Vec<Written>,
    /// How many of them come before the last of `tasks`.
    history_before_task: usize,
    /// The names of those tasks, by place.
    pub task_names: IndexMap<Origin, String>,
}

/// What a walk found for each host, and the store at its end.
pub(crate) struct Moments {
    pub of_host: HashMap<HostId, HostMoments>,
    pub last: Arc<Snapshot>,
}

impl Question<'_> {
    pub fn ask(self, snapshot: &Snapshot, playbook: &Playbook) -> Result<Moments> {
        let mut finder = Finder {
            question: self,
            task_name: self.task.map(TaskName::parse),
            start: snapshot,
            found: HashMap::default(),
            names_seen: HashSet::default(),
            has_warned_of_guard: false,
            is_done: false,
        };
        let options = WalkOptions { limit: self.limit.map(str::to_owned), ..Default::default() };
        let last = walk(snapshot, playbook, &options, &mut finder)?;
        if let Some(task) = self.task {
            if finder.found.values().all(|host| host.tasks.is_empty()) {
                let error = Error::invalid(format!("the host comes to no task '{task}'"));
                return Err(error.suggesting(task, finder.names_seen));
            }
            for host in finder.found.values_mut() {
                host.setters.truncate(host.setters_before_task);
                host.history.truncate(host.history_before_task);
            }
        }
        Ok(Moments { of_host: finder.found, last })
    }
}

struct Finder<'f> {
    question: Question<'f>,
    task_name: Option<TaskName<'f>>,
    start: &'f Snapshot,
    found: HashMap<HostId, HostMoments>,
    /// The names of the tasks that weren't asked for, to suggest one.
    names_seen: HashSet<String>,
    has_warned_of_guard: bool,
    is_done: bool,
}

impl Finder<'_> {
    fn is_in_play(&self, number: usize) -> bool {
        self.question.play.is_none_or(|chosen| chosen == number)
    }

    /// The template that an item writes and its arguments, if it is the one that was asked about.
    fn template_of(&self, step: &Step, item: &Item) -> Option<(PathBuf, Map)> {
        let wanted = self.question.template?;
        if !writes_template(step.task) {
            return None;
        }
        if step.task.frame.is_kubekey() {
            let src = item.scope.print_in_playbook(step.task.call.args.get("src")?).ok()?;
            let mut sent = files::sent(step.task, &item.scope, &src, false).ok()?.into_iter();
            let file = sent.find(|file| is_named(&file.source, wanted, self.start.loader()))?;
            return Some((file.source, Map::new()));
        }
        let mut args = Map::new();
        // A fault in another argument needn't hide the file.
        for (name, written) in step.task.call.args.iter() {
            args.extend(item.scope.render(written).ok().map(|value| (name, value)));
        }
        let args = step.arguments(item).unwrap_or(args);
        let source = args.get("src")?.as_str()?;
        let file = item.scope.find_file("templates", source)?;
        is_named(&file, wanted, self.start.loader()).then_some((file, args))
    }
}

impl Visitor for Finder<'_> {
    fn watches(&self, host: HostId) -> bool {
        self.question.host.is_none_or(|only| only == host)
    }

    fn wants(&self, task: &Task) -> bool {
        self.task_name.is_some() || (self.question.template.is_some() && writes_template(task))
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        if !self.is_in_play(step.play_number) {
            return Ok(());
        }
        let name = super::full_name(step.task, &step.task.name, Value::shown);
        if self.task_name.as_ref().is_some_and(|wanted| !wanted.matches(step)) {
            self.names_seen.insert(step.task.name.shown());
            return Ok(());
        }
        let moment = |scope: &Scope, is_skipped| Moment {
            snapshot: step.snapshot.clone(),
            context: scope.context(),
            label: format!("the task '{name}' in {}", label(step.play, step.play_number)),
            roles: Vec::new(),
            is_skipped,
            template: None,
        };
        let mut moments = Vec::new();
        // A condition or a loop that fails is no reason to withhold the task's variables.
        for item in step.items().unwrap_or_default() {
            let template = self.template_of(step, &item);
            if template.is_some() || self.task_name.is_some() {
                moments.push(Moment { template, ..moment(&item.scope, item.certainty.is_wont()) });
            }
        }
        if moments.is_empty() && self.task_name.is_some() {
            moments.push(moment(&step.scope()?, false));
        }
        let found = self.found.entry(step.host).or_default();
        found.task_names.insert(step.task.origin, name);
        found.tasks.extend(moments);
        found.setters_before_task = found.setters.len();
        found.history_before_task = found.history.len();
        Ok(())
    }

    fn sets(&mut self, task: &Task, host: HostId, vars: &Map, certainty: &Certainty) {
        let Some(value) = self.question.variable.and_then(|name| vars.get(name)) else { return };
        if !self.watches(host) {
            return;
        }
        // `include_vars` may be sure to run, and yet read another file.
        let is_guess = task.call.name() == "include_vars";
        let doubt = certainty.doubt().or(if is_guess { value.unknown() } else { None });
        let setters = &mut self.found.entry(host).or_default().setters;
        if setters.last().is_none_or(|last| last.origin != task.origin) {
            let name = super::full_name(task, &task.name, Value::shown);
            setters.push(Setter { name, origin: task.origin, doubt: doubt.cloned() });
        }
    }

    fn history_of(&mut self, host: HostId) -> Option<&mut Vec<Written>> {
        if self.question.variable.is_none() || !self.watches(host) {
            return None;
        }
        Some(&mut self.found.entry(host).or_default().history)
    }

    /// A task that fails leaves an unknown, which tells whoever reads it. Tasks that can't be read
    /// leave nothing to tell.
    fn fault(&mut self, error: Error) -> Result<()> {
        if error.kind() == ErrorKind::Limit {
            return Err(error);
        }
        if error.host().is_none() {
            let warning = error.context("tasks that can't be read are left out");
            self.start.loader().warn(warning);
        }
        Ok(())
    }

    /// The answer is of use to whoever has yet to mend the cause, so the walk goes on.
    fn guard_fails(&mut self, step: &Step, failure: Error) {
        if !self.has_warned_of_guard {
            self.has_warned_of_guard = true;
            step.snapshot.loader().warn(failure.with_hint("the answer is as if it had passed"));
        }
    }

    fn play_fault(&mut self, play: &Play, number: usize, error: Error) -> Result<()> {
        self.is_done |= self.question.play == Some(number);
        let inventory = self.start.inventory();
        let targets_host = |pattern: &Value| {
            pattern.is_pending()
                || inventory
                    .select_quietly(pattern)
                    .map_or(true, |hosts| hosts.into_iter().any(|host| self.watches(host)))
        };
        if self.is_in_play(number) && play.hosts.one_or_many().iter().any(targets_host) {
            return Err(error);
        }
        self.start.loader().warn(error.context(format_args!("play {number} is left out")));
        Ok(())
    }

    fn play_start(&mut self, number: usize) {
        self.is_done |= self.question.play.is_some_and(|chosen| number > chosen);
    }

    fn play_end(&mut self, end: &PlayEnd) -> Result<()> {
        if self.is_in_play(end.play_number) && self.task_name.is_none() {
            let host = end.snapshot.inventory().name(end.host);
            let mut context = end.context().map_err(|error| error.for_host(host))?;
            if let (Some(why), None) = (end.certainty.doubt(), self.question.play) {
                make_unknown(&mut context, why);
            }
            self.found.entry(end.host).or_default().play_ends.push(Moment {
                snapshot: end.snapshot.clone(),
                context,
                label: label(end.play, end.play_number),
                roles: end.roles.to_vec(),
                is_skipped: false,
                template: None,
            });
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.is_done
    }
}

/// Makes the variables of a play unknown, for a host that may not be in it.
fn make_unknown(context: &mut Context, why: &Error) {
    for layer in context.layers.iter_mut().filter(|layer| layer.rank != Rank::Magic) {
        for value in Arc::make_mut(&mut layer.vars).values_mut() {
            *value = Value::failed(why.clone()).at(value.origin());
        }
    }
}

fn label(play: &Play, number: usize) -> String {
    format!("play {number} ({})", play.name().shown())
}

fn writes_template(task: &Task) -> bool {
    task.call.name() == "template" || task.call.name().ends_with("win_template")
}

/// Whether a user means `file` by `name`: its path, or else the end of its path.
fn is_named(file: &Path, name: &str, loader: &Loader) -> bool {
    let file = loader.absolute(file);
    if loader.exists(name) { file == loader.absolute(name) } else { file.ends_with(name) }
}
