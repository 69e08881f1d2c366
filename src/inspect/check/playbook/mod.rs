//! Follows the walk of a playbook, and keeps what would fail.

mod files;
mod guards;
mod handlers;
mod kubekey;
mod reads;
mod tasks;
mod verdicts;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexSet;

use super::focus::Focus;
use super::runtime_names::RuntimeNames;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{self, Certainty, PlayEnd, Step, Visitor, WalkOptions};
use crate::inspect::refs::Known;
use crate::inventory::HostId;
use crate::layer::Rank;
use crate::playbook::{Included, Playbook, Role, Task, tasks_in};
use crate::store::Snapshot;
use crate::value::{Map, Origin};
use files::MadeFiles;
use guards::Guards;
use handlers::Handlers;
use reads::Reads;
pub(super) use verdicts::CheckedPlaybook;

/// What the walk of a playbook has shown.
#[derive(Default)]
pub(super) struct Walked {
    pub problems: Vec<Problem>,
    /// The variables of plays and roles that fail at the end of a play, whether or not a task
    /// reads them.
    pub failing_variables: Vec<(HostId, Error)>,
    /// The includes and templates whose files only a run knows.
    pub unfollowed: Vec<Error>,
    /// The faults that show without a host, in parts that need not run.
    pub written_faults: Vec<Error>,
    pub known: Known,
    pub names: RuntimeNames,
    handlers: Handlers,
    guards: Guards,
    made_files: MadeFiles,
}

/// What fails a task, or the reading of a play.
pub(super) struct Problem {
    pub error: Error,
    pub host: Option<HostId>,
    pub reach: Reach,
}

/// Whether a run comes to a problem.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Certain,
    /// Only a run decides on its task, or gets so far in the render.
    Possible,
    /// Only a run decides on its branch of a template.
    InBranch,
}

impl Walked {
    /// Also gives the store at the end, whose inventory has the hosts that tasks add.
    pub fn new(
        snapshot: &Snapshot,
        playbook: &Playbook,
        hosts: &[HostId],
        focus: &Focus,
    ) -> Result<(Self, Arc<Snapshot>)> {
        let mut left_out: HashSet<HostId> = snapshot.inventory().hosts().collect();
        for host in hosts {
            left_out.remove(host);
        }
        let mut checker = Checker {
            snapshot,
            left_out,
            focus,
            walked: Self { names: RuntimeNames::of_any_run(snapshot), ..Self::default() },
            reads: Reads::default(),
            tasks: HashSet::default(),
            visited: HashSet::default(),
            layers: HashSet::default(),
        };
        // A play that has no hosts is still a part of the playbook.
        for play in playbook.plays() {
            focus.go_on()?;
            checker.walked.known.documents.insert(play.file.clone());
            checker.note_roles(&play.roles);
            let Ok(body) = play.body(snapshot.loader()) else {
                let error = Error::invalid("the tasks of this play, which can't be read");
                checker.walked.unfollowed.push(error.at(play.origin));
                continue;
            };
            for task in body.sections().flat_map(tasks_in) {
                checker.note_task(task);
            }
        }
        let options = WalkOptions { every_branch: true, ..WalkOptions::default() };
        let end = flow::walk(snapshot, playbook, &options, &mut checker)?;
        Ok((checker.walked, end))
    }

    /// Whether a file belongs to the playbook or to one of its roles.
    pub fn reaches(&self, origin: Origin) -> bool {
        let Some(file) = origin.source().name() else { return false };
        let Known { roles, documents, templates } = &self.known;
        let is_test =
            |role: &PathBuf| ["molecule", "tests"].iter().any(|it| file.starts_with(role.join(it)));
        documents.contains(&*file)
            || templates.contains(&*file)
            || file.ancestors().find_map(|folder| roles.get(folder)).is_some_and(|it| !is_test(it))
    }
}

struct Checker<'s> {
    snapshot: &'s Snapshot,
    left_out: HashSet<HostId>,
    focus: &'s Focus<'s>,
    walked: Walked,
    reads: Reads,
    /// The tasks that were noted, by their file, line and column, and whether they are handlers.
    /// One file may be imported as both.
    tasks: HashSet<(Origin, Option<usize>, bool)>,
    /// Those of them that a host has come to.
    visited: HashSet<(Origin, Option<usize>)>,
    /// The layers that each host's variables were resolved for, by their first variable.
    layers: HashSet<(HostId, Origin)>,
}

impl Checker<'_> {
    fn is_checked(&self, play_number: usize) -> bool {
        self.snapshot.chosen_play().is_none_or(|chosen| chosen == play_number)
    }

    fn note_roles(&mut self, roles: &[Arc<Role>]) {
        for listed in roles {
            for role in listed.all_dependencies().into_iter().chain([listed]) {
                if self.walked.known.roles.insert(role.path.clone()) {
                    self.walked.names.add_role(role);
                }
            }
        }
    }

    fn note_task(&mut self, task: &Task) {
        if self.tasks.insert((task.origin, task.origin.column(), task.is_handler)) {
            self.walked.known.documents.extend(task.frame.files.last().cloned());
            self.walked.names.add_task(task, self.snapshot.loader());
            self.walked.handlers.note(task, self.snapshot.loader());
            self.note_roles(&task.frame.roles);
        }
    }

    fn note_files_of(&mut self, vars: &Map) {
        let sources: IndexSet<_> = vars.keys().map(|name| name.origin().source()).collect();
        let files = sources.into_iter().filter_map(|source| source.name());
        self.walked.known.documents.extend(files.map(|file| file.to_path_buf()));
    }
}

impl Visitor for Checker<'_> {
    fn watches(&self, host: HostId) -> bool {
        !self.left_out.contains(&host)
    }

    fn wants(&self, task: &Task) -> bool {
        self.focus.has_task(task)
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        self.focus.go_on()?;
        self.note_task(step.task);
        if self.is_checked(step.play_number) && step.task.frame.is_kubekey() {
            kubekey::check(step, &mut self.walked);
        } else if self.is_checked(step.play_number) {
            tasks::check(step, &mut self.reads, &mut self.walked);
            if self.visited.insert((step.task.origin, step.task.origin.column())) {
                let missing = files::missing_as_written(step, &self.walked.made_files);
                self.walked.written_faults.extend(missing);
            }
        }
        Ok(())
    }

    fn sets(&mut self, _: &Task, _: HostId, vars: &Map, _: &Certainty) {
        self.note_files_of(vars);
        self.walked.names.add_variables(vars);
    }

    fn included(&mut self, _: &Task, included: &Included) -> Result<()> {
        self.note_roles(&included.roles);
        for task in included.sections().flat_map(tasks_in) {
            self.note_task(task);
        }
        Ok(())
    }

    fn unfollowed(&mut self, step: &Step, why: &Error) -> Result<()> {
        let what = format!("what {} reads", step.task.call.module.shown());
        let error = Error::new(why.kind(), why.message()).context(what);
        self.walked.unfollowed.push(error.at(step.task.origin));
        Ok(())
    }

    fn fault(&mut self, error: Error) -> Result<()> {
        let host = error.host().and_then(|name| self.snapshot.inventory().host(name));
        // `task` has judged what a host's task lacks, and knew how sure the host is to get there.
        let is_judged = error.host().is_some() && error.kind() == ErrorKind::Undefined;
        if !is_judged && host.is_none_or(|host| self.watches(host)) {
            self.walked.problems.push(Problem { reach: Reach::Certain, error, host });
        }
        Ok(())
    }

    /// A name that a variable makes may be a placeholder, as long as the include is off.
    fn ruled_out_fault(&mut self, task: &Task, error: Error) {
        if task.call.args.values().all(|name| files::is_fixed(name, task, self.snapshot.loader())) {
            self.walked.written_faults.push(error.at(task.origin));
        }
    }

    fn play_end(&mut self, end: &PlayEnd) -> Result<()> {
        self.focus.go_on()?;
        if !self.is_checked(end.play_number) || end.certainty.is_wont() {
            return Ok(());
        }
        let scope = match end.scope() {
            Ok(scope) => scope,
            Err(error) if error.is_unknown() => return Ok(()),
            Err(error) => return self.fault(error),
        };
        for layer in scope.layers().filter(|layer| is_of_play(layer.rank)) {
            let Some(first) = layer.vars.keys().next() else { continue };
            if !self.layers.insert((end.host, first.origin())) {
                continue;
            }
            self.note_files_of(&layer.vars);
            if !matches!(layer.rank, Rank::RoleDefaults | Rank::RoleVars) {
                self.walked.names.add_variables(&layer.vars);
            }
            if !self.focus.has_file(first.origin().source()) {
                continue;
            }
            for (name, _) in layer.vars.iter().filter(|(_, value)| value.is_pending()) {
                if let Err(error) = scope.variable(&name.text()) {
                    self.walked.failing_variables.push((end.host, error));
                }
            }
        }
        Ok(())
    }
}

/// Whether plays and roles own the layers of this rank.
pub(super) fn is_of_play(rank: Rank) -> bool {
    matches!(rank, Rank::RoleDefaults | Rank::RoleVars | Rank::PlayVars | Rank::VarsFiles)
}
