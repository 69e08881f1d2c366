//! Resolves many hosts on every core.

use std::sync::mpsc;
use std::thread;

use super::{Resolver, Scope, Snapshot};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;

/// Hosts go to the threads in runs of at most this many, and each thread may be this many runs
/// ahead of the consumer. That bounds the memory that waiting results take.
const LONGEST_RUN: usize = 32;
const RUNS_AHEAD: usize = 4;

impl Snapshot {
    /// Calls `work` for each host, on every core, and hands the results to `each` in the hosts' order
    /// as they arrive. The first error in that order ends it.
    pub fn for_hosts<T: Send>(
        &self,
        hosts: &[HostId],
        work: impl Fn(&Scope) -> Result<T> + Sync,
        mut each: impl FnMut(HostId, T) -> Result<()>,
    ) -> Result<()> {
        let one = |resolver: &Resolver, host| work(&resolver.scope(host)?);
        // What the first host works out for all of them is then done once, and not once per thread.
        let first = self.resolver();
        let (alone, rest) = hosts.split_at(if hosts.len() < 4 { hosts.len() } else { 1 });
        alone.iter().try_for_each(|host| each(*host, one(&first, *host)?))?;
        if rest.is_empty() {
            return Ok(());
        }
        let shared = first.into_sharing();
        let threads = thread::available_parallelism().map_or(1, usize::from).min(rest.len());
        let runs = || rest.chunks((rest.len() / threads / RUNS_AHEAD).clamp(1, LONGEST_RUN));
        thread::scope(|scope| {
            let start = |number| {
                let (sender, receiver) = mpsc::sync_channel(RUNS_AHEAD);
                let (shared, one) = (&shared, &one);
                let worker = move || {
                    let resolver = Resolver::with_sharing(self, shared.clone());
                    let results = |run: &[HostId]| {
                        run.iter().map(|host| one(&resolver, *host)).collect::<Vec<_>>()
                    };
                    let _consumer_left = runs()
                        .skip(number)
                        .step_by(threads)
                        .try_for_each(|run| sender.send(results(run)));
                };
                let started = thread::Builder::new().spawn_scoped(scope, worker);
                started.map(|_| receiver).map_err(|cause| {
                    Error::new(ErrorKind::Io, format!("no thread starts: {cause}"))
                })
            };
            let workers = (0..threads).map(start).collect::<Result<Vec<_>>>()?;
            for (run, worker) in runs().zip(workers.iter().cycle()) {
                // A worker hangs up only by panicking, which the end of this scope passes on.
                let Ok(results) = worker.recv() else { break };
                run.iter().zip(results).try_for_each(|(host, result)| each(*host, result?))?;
            }
            Ok(())
        })
    }
}
