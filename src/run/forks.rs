//! Bounds on how many hosts work at once.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, ErrorKind, Result};
use crate::value::Origin;

/// As much as the main thread has, so that templates may nest as deeply on any thread.
const STACK_SIZE: usize = 8 << 20;

/// Calls `work` with each item on up to `threads` threads, and returns the answers in the items'
/// order. Each thread first calls `prepare` for what it keeps to itself.
pub(super) fn in_parallel<I: Sync, S, T: Send>(
    items: &[I],
    threads: usize,
    prepare: impl Fn() -> S + Sync,
    work: impl Fn(&S, &I) -> T + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let own = prepare();
        let mut answers = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return answers };
            answers.push((index, work(&own, item)));
        }
    };
    let mut answers = thread::scope(|scope| {
        let mut others = Vec::new();
        for _ in 1..threads.min(items.len()) {
            match thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, worker) {
                Ok(other) => others.push(other),
                // The system has no more threads to give, so those that started do all the work.
                Err(_) => break,
            }
        }
        let mut answers = worker();
        for other in others {
            match other.join() {
                Ok(theirs) => answers.extend(theirs),
                Err(_) => return Err(Error::new(ErrorKind::Io, "a worker thread crashed")),
            }
        }
        Ok(answers)
    })?;
    answers.sort_by_key(|(index, _)| *index);
    Ok(answers.into_iter().map(|(_, answer)| answer).collect())
}

/// Counts the hosts at work, in all and in each task, where hosts don't move in lockstep.
pub(super) struct ForkLimiter {
    forks: usize,
    /// How many hosts are in each task.
    busy: Mutex<HashMap<Origin, usize>>,
    freed: Condvar,
}

/// One host's leave to work, until it is dropped.
pub(super) struct Fork<'a> {
    limiter: &'a ForkLimiter,
    task: Origin,
}

impl ForkLimiter {
    pub fn new(forks: usize) -> Self {
        Self { forks: forks.max(1), busy: Mutex::default(), freed: Condvar::new() }
    }

    /// Waits until a fork is free, and fewer than `throttle` hosts are in this task.
    pub fn take(&self, task: Origin, throttle: usize) -> Fork<'_> {
        let mut busy = self.busy.lock();
        self.freed.wait_while(&mut busy, |busy| {
            let in_all: usize = busy.values().sum();
            let in_task = busy.get(&task).copied().unwrap_or(0);
            in_all >= self.forks || in_task >= throttle
        });
        *busy.entry(task).or_default() += 1;
        Fork { limiter: self, task }
    }
}

impl Drop for Fork<'_> {
    fn drop(&mut self) {
        if let Some(count) = self.limiter.busy.lock().get_mut(&self.task) {
            *count -= 1;
        }
        self.limiter.freed.notify_all();
    }
}
