//! Bounds on how many hosts work at once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, ErrorKind, Result};
use crate::value::Origin;

/// Calls `work` with each item on up to `threads` threads, and returns the answers in the items' order.
/// Each thread first calls `prepare` for what it keeps to itself.
pub(super) fn in_parallel<I: Sync, S, T: Send>(
    items: &[I],
    threads: usize,
    prepare: impl Fn() -> S + Sync,
    work: impl Fn(&S, &I) -> T + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let own = prepare();
        let take =
            || Some(next.fetch_add(1, Ordering::Relaxed)).and_then(|at| Some((at, items.get(at)?)));
        std::iter::from_fn(take).map(|(at, item)| (at, work(&own, item))).collect::<Vec<_>>()
    };
    let mut answers = thread::scope(|scope| {
        // If the system has no more threads to give, those that started do all the work.
        let spawn = |_| thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, worker).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).map_while(spawn).collect();
        let mut answers = worker();
        for helper in helpers {
            answers.extend(
                helper.join().map_err(|_| Error::new(ErrorKind::Io, "a worker thread crashed"))?,
            );
        }
        Ok::<_, Error>(answers)
    })?;
    answers.sort_by_key(|(at, _)| *at);
    Ok(answers.into_iter().map(|(_, answer)| answer).collect())
}

/// Counts the hosts at work, in all and in each task, where hosts don't move in step.
#[derive(Default)]
pub(super) struct Slots {
    busy: Mutex<HashMap<Origin, usize>>,
    freed: Condvar,
}

/// A place among the hosts at work, until it is dropped.
pub(super) struct Slot<'a>(&'a Slots, Origin);

impl Slots {
    /// Waits until fewer than `forks` hosts are at work, and fewer than `throttle` in this task.
    pub fn take(&self, task: Origin, forks: usize, throttle: usize) -> Slot<'_> {
        let mut busy = self.busy.lock();
        self.freed.wait_while(&mut busy, |busy| {
            busy.values().sum::<usize>() >= forks.max(1)
                || busy.get(&task).is_some_and(|count| *count >= throttle.max(1))
        });
        *busy.entry(task).or_default() += 1;
        Slot(self, task)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.busy.lock().entry(self.1).and_modify(|count| *count -= 1);
        self.0.freed.notify_all();
    }
}
