//! One ordered walk of a playbook, which contacts no host and changes nothing.
//!
//! The walk takes the hosts through every play as a run would, on a private copy of the store, and
//! applies what tasks write. What only a run can know is an error of the kind
//! [`Unknown`](crate::ErrorKind::Unknown), kept in the place of the value. Outside a block that has
//! a `rescue`, it takes a task to succeed unless that is sure to fail on purpose. It renders only what decides the course of the
//! playbook or is written; the rest waits until a [`Visitor`] asks.

mod batch;
mod certainty;
mod facts;
mod failures;
mod groups;
mod handlers;
mod includes;
mod kubekey;
mod meta;
mod plays;
mod prediction;
mod step;
mod tasks;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use certainty::Certainty;
pub(crate) use kubekey::Written;
pub(crate) use plays::PlayEnd;
pub(crate) use step::{Item, Step};

use super::TagFilter;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::{Included, Play, Playbook, Task};
use crate::store::play::SharedResults;
use crate::store::play::possible::Possible;
use crate::store::{Draft, Snapshot};
use crate::value::{Map, Value};

/// The flags of a run that change its course, and how closely the walk keeps to that course.
#[derive(Clone, Debug, Default)]
pub(crate) struct WalkOptions {
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// Whether a host that is sure to fail a `fail`, an `assert` or a `failed_when` goes no further.
    /// Otherwise it goes on as if it had passed.
    pub stops_at_guards: bool,
    /// Whether to go where a run won't, too: into skipped includes, every handler and `rescue`,
    /// tasks of any tag, and plays without hosts. Those steps write nothing.
    pub every_branch: bool,
    /// Whether it is for a copy of the project, whose runs may be given what this one lacks. A
    /// condition, a loop or a pattern that fails is then unknown, as is the answer to any prompt,
    /// and every lookup is called.
    pub for_copy: bool,
}

/// What a walk tells of its way. An error from any method ends the walk.
pub(crate) trait Visitor {
    /// Whether to be told of this host's tasks and plays.
    fn watches(&self, _host: HostId) -> bool {
        true
    }

    /// Whether to be told of this task. The walk is quicker for each that it may pass over.
    fn wants(&self, _task: &Task) -> bool {
        true
    }

    /// A task on a host, before it writes anything.
    fn task(&mut self, _step: &Step) -> Result<()> {
        Ok(())
    }

    /// The variables that a task sets, or may set, for `host`.
    fn sets(&mut self, _task: &Task, _host: HostId, _vars: &Map, _certainty: &Certainty) {}

    /// Where to keep each write of a KubeKey playbook to this host, if they are wanted.
    fn history_of(&mut self, _host: HostId) -> Option<&mut Vec<Written>> {
        None
    }

    /// What a dynamic include brought in.
    fn included(&mut self, _task: &Task, _included: &Included) -> Result<()> {
        Ok(())
    }

    /// The arguments to follow an include with, in place of `args`, of which one is unknown.
    fn guess_includes(&mut self, step: &Step, item: &Item, args: &Map) -> Result<Vec<Map>> {
        Ok(includes::possible_arguments(step, item, args))
    }

    /// A host is sure to fail a `fail`, an `assert` or a `failed_when`, and nothing rescues it.
    fn guard_fails(&mut self, _step: &Step, _failure: Error) {}

    /// An include or `include_vars` whose target only a run knows, and that no file could be.
    fn unfollowed(&mut self, _step: &Step, _why: &Error) -> Result<()> {
        Ok(())
    }

    /// What would fail a run, in something that the walk needs. With `Ok` the walk goes on, and
    /// what would have been written is unknown.
    fn fault(&mut self, error: Error) -> Result<()> {
        Err(error)
    }

    /// Under [`WalkOptions::every_branch`], an include that no host takes and that can't be read.
    fn ruled_out_fault(&mut self, _task: &Task, _error: Error) {}

    /// A [fault](Self::fault) in a play's own keywords or files. With `Ok` the play is left out.
    fn play_fault(&mut self, _play: &Play, _number: usize, error: Error) -> Result<()> {
        self.fault(error)
    }

    /// The start of a play, counted from 1.
    fn play_start(&mut self, _number: usize) {}

    /// A host has entered a play, and has its facts.
    fn play_entered(&mut self, _start: &PlayEnd) -> Result<()> {
        Ok(())
    }

    /// The end of a play on a host, after its handlers.
    fn play_end(&mut self, _end: &PlayEnd) -> Result<()> {
        Ok(())
    }

    /// Whether the rest of the playbook is of no interest.
    fn is_done(&self) -> bool {
        false
    }
}

/// Walks `playbook` from `snapshot`, and returns the store as it is at the end.
pub(crate) fn walk(
    snapshot: &Snapshot,
    playbook: &Playbook,
    options: &WalkOptions,
    visitor: &mut dyn Visitor,
) -> Result<Arc<Snapshot>> {
    let snapshot = snapshot.edited(|draft| {
        draft.foresight_mut().holds_back_effects = !options.for_copy;
        draft.set_run_variables(options.run_variables().into());
        Ok(())
    })?;
    let mut walker = Walker {
        snapshot: Arc::new(snapshot),
        playbook,
        options,
        visitor,
        groups: groups::PossibleGroups::default(),
        possible: Rc::default(),
        results: SharedResults::default(),
        failed: batch::HostSet::default(),
        has_ended: false,
        has_called_module: false,
    };
    for (index, play) in playbook.plays().iter().enumerate() {
        walker.visitor.play_start(index + 1);
        if walker.is_done() {
            break;
        }
        walker.walk_play(play, index + 1)?;
    }
    Ok(walker.snapshot)
}

/// What lasts from one play to the next.
struct Walker<'w> {
    snapshot: Arc<Snapshot>,
    playbook: &'w Playbook,
    options: &'w WalkOptions,
    visitor: &'w mut dyn Visitor,
    groups: groups::PossibleGroups,
    possible: Rc<Possible>,
    /// What earlier tasks have rendered. It holds until the inventory changes.
    results: SharedResults,
    /// The hosts that are left out of later plays.
    failed: batch::HostSet,
    /// Whether failures have ended the playbook.
    has_ended: bool,
    /// Whether a task may have changed anything outside the store.
    has_called_module: bool,
}

impl Walker<'_> {
    fn is_done(&self) -> bool {
        self.has_ended || self.visitor.is_done()
    }

    /// Changes the store, which is copied only if someone still holds it.
    fn edit(&mut self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        Arc::make_mut(&mut self.snapshot).edit(change)
    }
}

impl WalkOptions {
    fn tag_filter(&self) -> TagFilter<'_> {
        TagFilter { run: &self.tags, skip: &self.skip_tags }
    }

    fn run_variables(&self) -> Map {
        let mut vars = Map::new();
        if !self.tags.is_empty() {
            vars.insert("ansible_run_tags", self.tags.iter().collect::<Value>());
        }
        vars.insert("ansible_skip_tags", self.skip_tags.iter().collect::<Value>());
        if let Some(limit) = &self.limit {
            vars.insert("ansible_limit", limit);
        }
        vars
    }
}
