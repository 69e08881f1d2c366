//! The names under a KubeKey play's `hosts`. They have no commas, wildcards or `!`.

use indexmap::IndexSet;

use super::{HostId, Inventory, address};
use crate::layer::Dialect;
use crate::value::Value;

/// What a list of names stands for.
#[derive(Default)]
pub(crate) struct NamedHosts {
    /// In order, with every host that `group|random` could take.
    pub hosts: Vec<HostId>,
    /// Those of them that only chance would bring in.
    pub by_chance: IndexSet<HostId>,
}

impl Inventory {
    /// The hosts that `names` stand for in a run, which draws one host for each `group|random`.
    pub(crate) fn draw_kubekey_hosts(&self, names: &[Value]) -> Vec<HostId> {
        self.named_hosts(names, |members| self.one_by_chance(members)).hosts
    }

    /// The hosts that `names` will or may stand for.
    pub(crate) fn possible_kubekey_hosts(&self, names: &[Value]) -> NamedHosts {
        self.named_hosts(names, |members| members)
    }

    /// The hosts of a pattern's term that KubeKey reads in its own way: `group|random`, and the
    /// name of both a host and a group.
    pub(crate) fn only_in_kubekey(&self, term: &str) -> Option<Vec<HostId>> {
        let group = random_group(term).or_else(|| self.host(term).and(Some(term)))?;
        if self.dialect() != Dialect::KubeKey || self.group(group).is_none() {
            return None;
        }
        Some(self.draw_kubekey_hosts(&[term.into()]))
    }

    fn one_by_chance<'h>(&self, hosts: &'h [HostId]) -> &'h [HostId] {
        if hosts.is_empty() {
            return hosts;
        }
        std::slice::from_ref(&hosts[self.loader.draw(hosts.len())])
    }

    fn named_hosts<'i>(
        &'i self,
        names: &[Value],
        draw: impl Fn(&'i [HostId]) -> &'i [HostId],
    ) -> NamedHosts {
        let members = |name: &str| self.group(name).map(|group| self.members(group));
        let (mut hosts, mut certain) = (IndexSet::new(), IndexSet::new());
        for name in names {
            let name = name.text();
            let mut found = Vec::from_iter(self.host(&name));
            found.extend(members(&name).unwrap_or_default());
            if let Some((group, index)) = with_index(name.trim())
                && let Some(members) = members(group)
            {
                // KubeKey passes over the whole play.
                let Some(host) = members.get(index) else { return NamedHosts::default() };
                found.push(*host);
            }
            let drawn = draw(random_group(&name).and_then(members).unwrap_or_default());
            if let [only] = drawn {
                found.push(*only);
            }
            hosts.extend(found.iter().chain(drawn).copied());
            certain.extend(found);
        }
        let by_chance = hosts.difference(&certain).copied().collect();
        NamedHosts { hosts: hosts.into_iter().collect(), by_chance }
    }
}

/// The group in `group|random`.
pub(super) fn random_group(name: &str) -> Option<&str> {
    let (group, last) = name.rsplit_once('|')?;
    if last.trim() == "random" { Some(group.trim()) } else { None }
}

/// The parts of `group[0]`.
fn with_index(name: &str) -> Option<(&str, usize)> {
    let (group, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    if address::is_digits(index) {
        Some((group, index.parse().unwrap_or(usize::MAX)))
    } else {
        None
    }
}
