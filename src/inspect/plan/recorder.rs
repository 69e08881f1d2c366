//! Gathers the steps of a walk into a plan, with the hosts that agree together.

use arcstr::ArcStr;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{
    Call, Outcome, Plan, PlannedPlay, PlannedTask, calls_of, host_name, task_name, task_origin,
};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{Step, Visitor};
use crate::inventory::HostId;
use crate::value::{Origin, Value};

pub(super) struct Recorder {
    hidden: HashSet<HostId>,
    show_secrets: bool,
    plays: Vec<PlannedPlay>,
    /// The tasks of the last play, which is still being walked.
    rows: Vec<Row>,
    /// The indexes of the rows of each task. An include can bring it in more than once.
    rows_of_task: HashMap<(Origin, String), Vec<usize>>,
    /// The row that follows the one that each host last reached.
    next_rows: HashMap<HostId, usize>,
    gaps: Gaps,
}

struct Row {
    task: PlannedTask,
    hosts: IndexMap<Vec<Call>, Vec<ArcStr>, RandomState>,
}

impl Recorder {
    pub fn new(hidden: &[HostId], show_secrets: bool) -> Self {
        Self {
            hidden: hidden.iter().copied().collect(),
            show_secrets,
            plays: Vec::new(),
            rows: Vec::new(),
            rows_of_task: HashMap::default(),
            next_rows: HashMap::default(),
            gaps: Gaps::default(),
        }
    }

    pub fn finish(mut self) -> Plan {
        self.end_play();
        Plan {
            plays: self.plays,
            faults: self.gaps.faults.into_values().collect(),
            unfollowed: self.gaps.unfollowed.into_values().collect(),
        }
    }

    fn end_play(&mut self) {
        let Some(play) = self.plays.last_mut() else { return };
        for Row { mut task, hosts } in self.rows.drain(..) {
            task.outcomes.extend(hosts.into_iter().map(|(calls, hosts)| Outcome { hosts, calls }));
            play.tasks.push(task);
        }
        self.rows_of_task.clear();
        self.next_rows.clear();
    }

    /// The task's first row after the host's last one, so that each host reads its own order.
    fn row_of(&mut self, step: &Step) -> &mut Row {
        let name = task_name(step);
        let next = self.next_rows.entry(step.host).or_default();
        let known = self.rows_of_task.entry((step.task.origin, name.clone())).or_default();
        let index = match known.get(known.partition_point(|index| index < next)) {
            Some(index) => *index,
            None => {
                known.push(self.rows.len());
                let task = PlannedTask {
                    name,
                    module: step.task.call.module.shown(),
                    origin: task_origin(step.task),
                    is_handler: step.task.is_handler,
                    outcomes: Vec::new(),
                };
                self.rows.push(Row { task, hosts: IndexMap::default() });
                self.rows.len() - 1
            }
        };
        *next = index + 1;
        &mut self.rows[index]
    }
}

impl Visitor for Recorder {
    fn watches(&self, host: HostId) -> bool {
        !self.hidden.contains(&host)
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        if self.plays.last().is_none_or(|play| play.number != step.play_number) {
            self.end_play();
            let name = step.play.name().shown();
            self.plays.push(PlannedPlay { number: step.play_number, name, tasks: Vec::new() });
        }
        let mut calls = calls_of(step)?;
        for call in &mut calls {
            call.change_values(if self.show_secrets { Value::revealed } else { Value::masked });
        }
        let host = host_name(step.snapshot, step.host);
        self.row_of(step).hosts.entry(calls).or_default().push(host);
        Ok(())
    }

    fn unfollowed(&mut self, step: &Step, why: &Error) -> Result<()> {
        self.gaps.add_unfollowed(step, why);
        Ok(())
    }

    fn guard_fails(&mut self, step: &Step, failure: Error) {
        if self.watches(step.host) {
            let place = (failure.origin(), failure.message().to_owned());
            self.gaps.faults.entry(place).or_insert(failure);
        }
    }

    fn fault(&mut self, error: Error) -> Result<()> {
        self.gaps.add_fault(error)
    }
}

/// What a walk had to pass over, each once however many hosts met it.
#[derive(Default)]
pub(in crate::inspect) struct Gaps {
    pub faults: IndexMap<(Origin, String), Error>,
    pub unfollowed: IndexMap<Origin, Error>,
}

impl Gaps {
    pub fn add_unfollowed(&mut self, step: &Step, why: &Error) {
        self.unfollowed.entry(step.task.origin).or_insert_with(|| {
            let message = format!("'{}' is not followed: {}", task_name(step), why.message());
            Error::new(ErrorKind::Unknown, message).at(task_origin(step.task))
        });
    }

    /// A limit or a locked vault is a fault of this command's, and not of the playbook.
    pub fn add_fault(&mut self, error: Error) -> Result<()> {
        if matches!(error.kind(), ErrorKind::Limit | ErrorKind::Vault) {
            return Err(error);
        }
        self.faults.entry((error.origin(), error.message().to_owned())).or_insert(error);
        Ok(())
    }
}
