//! Resolves many hosts on every core.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use super::{Resolver, Scope, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;

/// Fewer hosts than this aren't worth a thread.
const FEWEST_FOR_THREADS: usize = 4;
/// Hosts go to the threads in batches of at most this many, and each thread may be this many
/// batches ahead of the consumer. That bounds the memory that waiting results take.
const LARGEST_BATCH: usize = 32;
const BATCHES_AHEAD: usize = 4;

impl Snapshot {
    /// Calls `work` for each host, on every core, and hands the results to `each` in the hosts'
    /// order as they arrive. The first error in that order ends it.
    pub fn for_hosts<T: Send>(
        &self,
        hosts: &[HostId],
        work: impl Fn(&Scope) -> Result<T> + Sync,
        mut each: impl FnMut(HostId, T) -> Result<()>,
    ) -> Result<()> {
        self.for_items(
            hosts,
            |resolver, &host| work(&resolver.scope(host)?),
            |&host, result| each(host, result),
        )
    }

    /// The same for work that makes each host's scope itself.
    pub(crate) fn for_items<H: Sync, T: Send>(
        &self,
        hosts: &[H],
        work: impl Fn(&Resolver, &H) -> Result<T> + Sync,
        mut each: impl FnMut(&H, T) -> Result<()>,
    ) -> Result<()> {
        // The first host goes alone, so that what all hosts share is worked out once and not once
        // per thread.
        let first = self.resolver();
        let (alone, rest) =
            hosts.split_at(if hosts.len() < FEWEST_FOR_THREADS { hosts.len() } else { 1 });
        for host in alone {
            each(host, work(&first, host)?)?;
        }
        if rest.is_empty() {
            return Ok(());
        }
        let shared = first.into_sharing();
        let thread_count = thread::available_parallelism().map_or(1, usize::from).min(rest.len());
        let batch_size = (rest.len() / thread_count / BATCHES_AHEAD).clamp(1, LARGEST_BATCH);

        thread::scope(|threads| {
            let mut receivers = Vec::new();
            for number in 0..thread_count {
                let (sender, receiver) = mpsc::sync_channel(BATCHES_AHEAD);
                let batches = rest.chunks(batch_size).skip(number).step_by(thread_count);
                let (shared, work) = (&shared, &work);
                let worker = move || {
                    let resolver = Resolver::with_sharing(self, shared.clone());
                    work_through(batches, &resolver, work, &sender);
                };
                if let Err(cause) = thread::Builder::new().spawn_scoped(threads, worker) {
                    return Err(Error::new(ErrorKind::Io, format!("no thread starts: {cause}")));
                }
                receivers.push(receiver);
            }
            for (batch, receiver) in rest.chunks(batch_size).zip(receivers.iter().cycle()) {
                // A worker hangs up only by panicking, which the end of this scope passes on.
                let Ok(results) = receiver.recv() else { break };
                for (host, result) in batch.iter().zip(results) {
                    each(host, result?)?;
                }
            }
            Ok(())
        })
    }
}

fn work_through<'h, H: 'h, T>(
    batches: impl Iterator<Item = &'h [H]>,
    resolver: &Resolver,
    work: impl Fn(&Resolver, &H) -> Result<T>,
    sender: &SyncSender<Vec<Result<T>>>,
) {
    for batch in batches {
        let results = batch.iter().map(|host| work(resolver, host)).collect();
        if sender.send(results).is_err() {
            // The consumer met an error and left.
            return;
        }
    }
}
