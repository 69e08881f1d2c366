//! What the tasks of a play have rendered, kept for the next task.

use crate::store::sharing::Sharing;
use crate::store::{Context, Resolver, Snapshot};

/// The results that a resolver has recorded, for one of a later snapshot with the same hosts and
/// groups. A result is replayed by its reads, so a change to a host's layers can't outdate it.
#[derive(Default)]
pub(crate) struct SharedResults(Sharing);

impl SharedResults {
    /// What is read through `hostvars` isn't among a result's reads, so after that none is kept.
    pub fn of(resolver: Resolver) -> Self {
        let has_read_peers = match resolver.scope_without_host(&Context::default()) {
            Ok(scope) => scope.peers.were_read(),
            Err(_) => true,
        };
        let sharing = resolver.into_sharing();
        if has_read_peers || sharing.is_heavy() { Self::default() } else { Self(sharing) }
    }

    pub fn resolver(self, snapshot: &Snapshot) -> Resolver<'_> {
        Resolver::with_sharing(snapshot, self.0)
    }
}
