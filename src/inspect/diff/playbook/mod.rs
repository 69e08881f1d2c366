//! What a change does to a whole playbook: to its variables, its tasks and the files it writes.

mod align;
mod files;
mod record;
mod sources;
mod tasks;
mod variables;

use std::{panic, thread};

use foldhash::HashSet;
use indexmap::IndexSet;

use super::leaves::Comparer;
use super::table::Table;
use super::{Comparison, Pair, Side};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use files::FileTable;
pub use files::{FileChange, Hunk};
use record::{HostRecord, Record};
use tasks::TaskTable;
pub use tasks::{Detail, TaskChange};

/// What the walks of both sides differ in, and the `pairs` that no play has.
pub(super) fn compare(
    [before, after]: [Side; 2],
    pairs: Vec<Pair>,
    comparer: &Comparer,
) -> Result<(Table, Comparison, Vec<Pair>)> {
    let old_hosts = pairs.iter().map(|pair| pair.before).collect();
    let new_hosts = pairs.iter().map(|pair| pair.after).collect();
    let [old, new] = record_both([before, after], [old_hosts, new_hosts])?;

    let mut variables = Table::default();
    let (mut tasks, mut files) = (TaskTable::default(), FileTable::default());
    let absent = HostRecord::default();
    let names: IndexSet<_> = new.hosts.keys().chain(old.hosts.keys()).collect();
    for name in &names {
        let [was, is] = [&old, &new].map(|record| record.hosts.get(*name).unwrap_or(&absent));
        variables::compare(&mut variables, comparer, name, [&was.views, &is.views]);
        tasks.add(comparer, name, [&was.tasks, &is.tasks]);
        files.add(comparer, name, [&was.tasks, &is.tasks]);
    }
    sources::compare(&mut files, comparer, [before, after], [&old.sources, &new.sources]);

    let mut comparison = Comparison {
        tasks: tasks.finish(),
        files: files.finish(),
        is_of_playbook: true,
        ..Comparison::default()
    };
    let old_faults: HashSet<_> = old.gaps.faults.values().map(Error::message).collect();
    for fault in new.gaps.faults.values() {
        let message = fault.message();
        let is_old = old_faults
            .iter()
            .any(|old| comparer.before.means_the_same(old, &comparer.after, message));
        let list = if is_old { &mut comparison.not_compared } else { &mut comparison.new_faults };
        list.push((after.map_error)(fault.clone()));
    }
    let new_faults: Vec<_> = new.gaps.faults.values().map(Error::message).collect();
    for fault in old.gaps.faults.values() {
        let is_same =
            |new: &&str| comparer.before.means_the_same(fault.message(), &comparer.after, new);
        if !new_faults.iter().any(is_same) {
            comparison.old_faults.push((before.map_error)(fault.clone()));
        }
    }
    comparison.not_compared.extend(new.gaps.unfollowed.values().cloned().map(after.map_error));

    let mut idle = pairs;
    idle.retain(|pair| !names.contains(after.snapshot.inventory().name(pair.after)));
    Ok((variables, comparison, idle))
}

fn record_both(sides: [Side; 2], hosts: [HashSet<HostId>; 2]) -> Result<[Record; 2]> {
    let record = |index: usize| {
        let side = sides[index];
        Record::of(side, &hosts[index]).map_err(side.map_error)
    };
    thread::scope(|threads| {
        let earlier = thread::Builder::new()
            .stack_size(8 << 20)
            .spawn_scoped(threads, || record(0))
            .map_err(|cause| Error::new(ErrorKind::Io, format!("no thread starts: {cause}")))?;
        let later = record(1);
        Ok([earlier.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?, later?])
    })
}
