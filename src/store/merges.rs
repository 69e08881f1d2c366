//! Ready closures for [`Store::merge`](super::Store::merge).
//!
//! A node is a map of variables: a [`Value`], or a `serde_yaml::Value`. With no nodes a merge
//! changes nothing. An unknown host is an error, and a merge that fails on any host changes none.

use super::{Context, Draft, Scope, Snapshot, nodes};
use crate::error::Result;
use crate::inventory::HostId;
use crate::value::{Map, Value};

/// Replaces the facts of `hosts`. Facts are never templates.
pub fn remote(
    hosts: impl IntoIterator<Item = impl AsRef<str>>,
    facts: impl Into<Value>,
) -> impl FnOnce(&mut Draft) -> Result<()> {
    |draft| {
        let facts = facts.into().into_plain();
        for host in known(draft, hosts)? {
            draft.set_remote(host, &facts)?;
        }
        Ok(())
    }
}

/// Renders `nodes` in each host's own context, and merges the outcome deeply into that host.
///
/// Every host renders against the store as it was before the merge, so their order doesn't matter.
pub fn runtime(
    hosts: impl IntoIterator<Item = impl AsRef<str>>,
    nodes: impl IntoIterator<Item = impl Into<Value>>,
) -> impl FnOnce(&mut Draft) -> Result<()> {
    |draft| {
        let (hosts, nodes) = (known(draft, hosts)?, values(nodes));
        if nodes.is_empty() {
            return Ok(());
        }
        let before = Snapshot::clone(draft);
        before.for_hosts(
            &hosts,
            |scope| scope.render_nodes(&nodes),
            |host, vars| draft.merge_runtime(host, &vars),
        )
    }
}

/// Merges what `render` gives for each host deeply into that host, one host after another. So
/// through `hostvars` a host sees what those before it got, as in a KubeKey playbook.
pub(crate) fn in_turn(
    hosts: &[HostId],
    mut render: impl FnMut(&Scope) -> Result<Map>,
) -> impl FnOnce(&mut Draft) -> Result<()> {
    move |draft| {
        for &host in hosts {
            let vars = render(&draft.resolver().scope_in(host, &Context::default())?)?;
            draft.merge_runtime(host, &vars)?;
        }
        Ok(())
    }
}

/// Renders `nodes` once, in the context of `source`, and merges the outcome deeply into each of
/// `hosts`.
pub fn runtime_from(
    source: impl AsRef<str>,
    hosts: impl IntoIterator<Item = impl AsRef<str>>,
    nodes: impl IntoIterator<Item = impl Into<Value>>,
) -> impl FnOnce(&mut Draft) -> Result<()> {
    move |draft| {
        let hosts = known(draft, hosts)?;
        let vars = draft.resolver().host(source.as_ref())?.render_nodes(&values(nodes))?;
        if vars.is_empty() {
            return Ok(());
        }
        for host in hosts {
            draft.merge_runtime(host, &vars)?;
        }
        Ok(())
    }
}

/// Merges `nodes` deeply into the global result. They are plain data, since they have no host.
pub fn result(
    nodes: impl IntoIterator<Item = impl Into<Value>>,
) -> impl FnOnce(&mut Draft) -> Result<()> {
    |draft| {
        for node in values(nodes) {
            let vars = nodes::as_variables(&node)?;
            draft.merge_result(&vars)?;
        }
        Ok(())
    }
}

/// Each host once, so that a rule that appends doesn't append twice.
fn known(
    snapshot: &Snapshot,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Vec<HostId>> {
    let hosts: indexmap::IndexSet<_> =
        names.into_iter().map(|name| snapshot.host(name.as_ref())).collect::<Result<_>>()?;
    Ok(hosts.into_iter().collect())
}

fn values(nodes: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Value> {
    nodes.into_iter().map(Into::into).collect()
}
