//! Which hosts run a play and a task, and in which batches.
//!
//! Facts are gathered for all of a play's hosts before its first batch. A task that fails on one
//! host has failed on all, so all of them go to the `rescue`, or else the playbook ends.

use super::is_on;
use crate::error::{Error, Result};
use crate::flow::TagFilter;
use crate::playbook::{Keyword, Play, Task};
use crate::value::Value;

/// Splits a play's hosts as `serial` says. The last size repeats. `run_once` keeps only the first
/// host.
pub(crate) fn batches<'h, H>(play: &Play, hosts: &'h [H]) -> Result<Vec<&'h [H]>> {
    let mut sizes = Vec::new();
    for written in play.option("serial").map(Value::one_or_many).unwrap_or_default() {
        sizes.push(batch_size(written, hosts.len())?);
    }
    let runs_once = play.frame.keywords.get(Keyword::RunOnce).is_some();
    let mut rest = if runs_once { first_of(hosts) } else { hosts };
    let mut batches = Vec::new();
    while !rest.is_empty() {
        let size = sizes.get(batches.len()).or(sizes.last()).unwrap_or(&usize::MAX);
        let (batch, later) = rest.split_at(rest.len().min(*size));
        batches.push(batch);
        rest = later;
    }
    Ok(batches)
}

fn batch_size(written: &Value, total: usize) -> Result<usize> {
    let text = written.text();
    let size = match text.strip_suffix('%').map(str::parse::<f64>) {
        Some(Ok(percent)) if percent > 0.0 => {
            (total as f64 * percent / 100.0).ceil().max(1.0) as usize
        }
        Some(_) => 0,
        None => text.parse().unwrap_or(0),
    };
    if size == 0 {
        let shown = written.shown();
        let message = format!("'serial' takes counts or percentages above zero, not '{shown}'");
        return Err(Error::invalid(message).at(written.origin()));
    }
    Ok(size)
}

/// Those of a batch's hosts that take part in a step. Under `run_once` it is the first, whatever
/// `when` says of it, and no other host gets its variables.
pub(crate) fn hosts_of_task<'h, H>(task: &Task, batch: &'h [H]) -> &'h [H] {
    if is_on(task, Keyword::RunOnce) { first_of(batch) } else { batch }
}

fn first_of<H>(hosts: &[H]) -> &[H] {
    &hosts[..hosts.len().min(1)]
}

/// Whether `--tags` and `--skip-tags` leave a step in. They don't concern facts and variables.
pub(crate) fn is_selected(task: &Task, filter: TagFilter) -> bool {
    if task.is_gathering || !task.defines.is_empty() {
        return true;
    }
    let has = |name: &str| task.frame.keywords.all(Keyword::Tags).any(|tag| tag.text() == name);
    let means_all = |name: &str| matches!(name, "all" | "tagged");
    let asks_for_all = filter.run.is_empty() || filter.run.iter().any(|name| means_all(name));
    let is_asked_for = (asks_for_all && !has("never"))
        || (!filter.run.is_empty() && has("always"))
        || filter.run.iter().any(|name| has(name));
    is_asked_for && !filter.skip.iter().any(|name| means_all(name) || has(name))
}
