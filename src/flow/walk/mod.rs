//! One ordered walk of a playbook, which contacts no host and changes nothing.
//!
//! The walk takes the hosts through every play as a run would, on a private copy of the store, and
//! applies what tasks write. What only a run can know is an error of the kind
//! [`Unknown`](crate::ErrorKind::Unknown), kept in the place of the value. Outside a block that has
//! a `rescue`, it takes every task to succeed. It renders only what decides the course of the
//! playbook or is written; the rest waits until a [`Visitor`] asks.

mod batch;
mod certainty;
mod groups;
mod handlers;
mod includes;
mod meta;
mod plays;
mod prediction;
mod step;
mod tasks;

use std::sync::Arc;

pub(crate) use certainty::Certainty;
pub(crate) use plays::PlayEnd;
pub(crate) use step::{Item, Step};

use super::TagFilter;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::{Included, Play, Playbook, Task};
use crate::store::{Draft, Snapshot};
use crate::value::{Map, Value};

/// The flags of a run that change its course.
#[derive(Clone, Debug, Default)]
pub(crate) struct WalkOptions {
    pub limit: Option<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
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

    /// What a dynamic include brought in.
    fn included(&mut self, _task: &Task, _included: &Included) -> Result<()> {
        Ok(())
    }

    /// An include or `include_vars` whose target only a run knows, and that no file could be.
    fn unfollowed(&mut self, _step: &Step, _why: &Error) -> Result<()> {
        Ok(())
    }

    /// What would fail a run, in something that the walk needs. With `Ok` the walk goes on, and
    /// what would have been written is unknown.
    fn fault(&mut self, error: Error) -> Result<()> {
        Err(error)
    }

    /// A [fault](Self::fault) in a play's own keywords or files. With `Ok` the play is left out.
    fn play_fault(&mut self, _play: &Play, _number: usize, error: Error) -> Result<()> {
        self.fault(error)
    }

    /// The start of a play, counted from 1.
    fn play_start(&mut self, _number: usize) {}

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
        draft.foresight_mut().holds_back_effects = true;
        draft.set_run_variables(options.run_variables().into());
        Ok(())
    })?;
    let mut walker = Walker {
        snapshot: Arc::new(snapshot),
        playbook,
        options,
        visitor,
        groups: groups::PossibleGroups::default(),
    };
    for (index, play) in playbook.plays().iter().enumerate() {
        walker.visitor.play_start(index + 1);
        if walker.visitor.is_done() {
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
}

impl Walker<'_> {
    /// Moves on to a changed store. If `change` fails, the store stays as it was.
    fn edit(&mut self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        self.snapshot = Arc::new(self.snapshot.edited(change)?);
        Ok(())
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
