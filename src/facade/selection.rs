//! `--limit` and `--where`.

use std::sync::Arc;

use super::View;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::Question;
use crate::inventory::HostId;
use crate::store::{Scope, Snapshot};
use crate::value::{Source, Value};

/// What a host must meet besides a command's own pattern. The default leaves none out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// A second pattern.
    pub limit: Option<String>,
    /// A Jinja condition on the host's variables, which a playbook leaves as it does for `eval`.
    pub condition: Option<String>,
}

impl Selection {
    /// The host with this name, or else those of this pattern, as far as they are selected.
    #[doc(hidden)]
    pub fn select(&self, snapshot: &Snapshot, pattern: &str) -> Result<Vec<HostId>> {
        self.meeting_condition(snapshot, self.named(snapshot, pattern)?)
    }

    /// The same, whether or not they meet the condition.
    pub(super) fn named(&self, snapshot: &Snapshot, pattern: &str) -> Result<Vec<HostId>> {
        let inventory = snapshot.inventory();
        let named = match inventory.host(pattern) {
            // In KubeKey, a name that is a group's too stands for both.
            _ if let Some(hosts) = inventory.only_in_kubekey(pattern) => hosts,
            Some(host) => vec![host],
            None => inventory.select_known(pattern)?,
        };
        self.limited(snapshot, named)
    }

    /// The hosts of each of two snapshots. A pattern may name what only one of them has.
    #[doc(hidden)]
    pub fn select_in_either(
        &self,
        snapshots: [&Snapshot; 2],
        pattern: &str,
    ) -> [Result<Vec<HostId>>; 2] {
        let selected = snapshots.map(|snapshot| self.select(snapshot, pattern));
        let is_known = selected.iter().any(Result::is_ok);
        selected.map(|hosts| match hosts {
            Err(error) if is_known && error.kind() == ErrorKind::UnknownHost => Ok(Vec::new()),
            hosts => hosts,
        })
    }

    /// Those of `hosts` that are selected.
    #[doc(hidden)]
    pub fn narrow(&self, snapshot: &Snapshot, hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        self.meeting_condition(snapshot, self.limited(snapshot, hosts)?)
    }

    pub(super) fn limited(&self, snapshot: &Snapshot, hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        match &self.limit {
            Some(limit) => snapshot.inventory().limit(hosts, limit),
            None => Ok(hosts),
        }
    }

    fn meeting_condition(&self, snapshot: &Snapshot, hosts: Vec<HostId>) -> Result<Vec<HostId>> {
        let Some(condition) = self.condition_value() else { return Ok(hosts) };
        if snapshot.playbook().is_some() {
            let start = Arc::new(snapshot.clone());
            let question = Question { play: snapshot.chosen_play(), ..Question::default() };
            let views = self.views(&start, question, |_| Ok(hosts))?;
            return Ok(self.narrow_views(views)?.iter().map(|view| view.host).collect());
        }
        let mut kept = Vec::new();
        let keep = |host, holds| {
            if holds {
                kept.push(host);
            }
            Ok(())
        };
        snapshot.for_hosts(&hosts, |scope| scope.condition(&condition), keep).map_err(advised)?;
        Ok(kept)
    }

    /// Those of `views` that meet the condition.
    pub(super) fn narrow_views(&self, mut views: Vec<View>) -> Result<Vec<View>> {
        let Some(condition) = self.condition_value() else { return Ok(views) };
        let mut verdicts = Vec::new();
        let holds = |view: &View, latest: &Scope| view.holds(latest, &condition);
        let keep = |verdict| {
            verdicts.push(verdict);
            Ok(())
        };
        View::for_all(&views, holds, keep).map_err(advised)?;
        let mut verdicts = verdicts.into_iter();
        views.retain(|_| verdicts.next() == Some(true));
        Ok(views)
    }

    fn condition_value(&self) -> Option<Value> {
        Some(Value::template(self.condition.as_ref()?).at(Source::named("--where").line(0)))
    }
}

fn advised(error: Error) -> Error {
    if error.kind() == ErrorKind::Undefined && error.hint().is_none() {
        return error.with_hint("guard it with 'is defined' or 'default'");
    }
    error
}
