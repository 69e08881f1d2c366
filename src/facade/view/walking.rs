//! Makes the [`View`]s of a pattern's hosts, from one walk of the playbook.

use std::sync::Arc;

use super::View;
use crate::error::{Error, Result};
use crate::facade::{Project, Selection};
use crate::flow::{HostMoments, Moment, Question};
use crate::inventory::HostId;
use crate::store::{Context, Snapshot};

impl Project {
    /// A view of each host of a pattern, from one walk of the playbook. The pattern may name hosts
    /// and groups that the playbook adds.
    pub fn views(&self, pattern: &str) -> Result<Vec<View>> {
        let named = |last: &Snapshot| self.selection.named(last, pattern);
        self.selection.narrow_views(self.views_for(pattern, Question::default(), named)?)
    }

    /// The views of all selected hosts, and the store as the playbook leaves it.
    pub(in crate::facade) fn every_view(&self) -> Result<(Vec<View>, Arc<Snapshot>)> {
        let mut end = self.snapshot();
        let views = self.views_for("all", Question::default(), |last| {
            end = Arc::new(last.clone());
            self.selection.limited(last, last.inventory().hosts().collect())
        })?;
        Ok((self.selection.narrow_views(views)?, end))
    }

    /// The view of the host with exactly this name.
    pub(in crate::facade) fn view(&self, host: &str, question: Question) -> Result<View> {
        let mut views = self.views_for(host, question, |last| Ok(vec![last.host(host)?]))?;
        Ok(views.remove(0))
    }

    fn views_for(
        &self,
        target: &str,
        question: Question,
        select: impl FnOnce(&Snapshot) -> Result<Vec<HostId>>,
    ) -> Result<Vec<View>> {
        let start = self.snapshot();
        // In KubeKey, a name that is a group's too stands for both.
        let is_group = start.inventory().group(target).is_some() && question.variable.is_none();
        let host = if is_group { None } else { start.inventory().host(target) };
        let question = Question { host, play: self.play, task: self.task.as_deref(), ..question };
        let views = self.selection.views(&start, question, select)?;
        match question.task {
            Some(task) if views.is_empty() => {
                Err(Error::invalid(format!("'{target}' comes to no task '{task}'")))
            }
            _ => Ok(views),
        }
    }
}

impl Selection {
    /// The views of the hosts that `select` takes from the store as the playbook leaves it. A host
    /// that doesn't come to the task in question has none.
    pub(in crate::facade) fn views(
        &self,
        start: &Arc<Snapshot>,
        question: Question,
        select: impl FnOnce(&Snapshot) -> Result<Vec<HostId>>,
    ) -> Result<Vec<View>> {
        let Some(playbook) = start.playbook() else {
            return select(start)?.into_iter().map(|host| outside_plays(start, host)).collect();
        };
        let question = Question { limit: self.limit.as_deref(), ..question };
        let mut moments = question.ask(start, playbook)?;
        let mut views = Vec::new();
        for host in select(&moments.last)? {
            let name = moments.last.inventory().name(host).clone();
            let mut found = moments.of_host.remove(&host).unwrap_or_default();
            let setters = std::mem::take(&mut found.setters);
            let history = std::mem::take(&mut found.history);
            // KubeKey's variables outlast their play, so the end has them all.
            if playbook.is_kubekey() && question.play.is_none() {
                found.play_ends.clear();
            }
            let chosen = choose(found, question.task).map_err(|error| error.for_host(&name))?;
            if !chosen.is_empty() {
                views.push(View { host, name, moments: chosen, setters, history });
            } else if question.task.is_none() && playbook.is_kubekey() {
                views.push(View { history, ..outside_plays(&moments.last, host)? });
            } else if question.task.is_none() {
                let is_added = start.inventory().host(&name).is_none();
                views.push(outside_plays(if is_added { &moments.last } else { start }, host)?);
            }
        }
        Ok(views)
    }
}

/// The view of a host that no play runs on. It has the variables of the chosen play, if any.
fn outside_plays(snapshot: &Arc<Snapshot>, host: HostId) -> Result<View> {
    let context = match snapshot.chosen_play() {
        Some(_) => snapshot.resolver().scope(host)?.context(),
        None => Context::default(),
    };
    let moment = Moment {
        snapshot: snapshot.clone(),
        context,
        label: String::new(),
        roles: Vec::new(),
        is_skipped: false,
        template: None,
    };
    let name = snapshot.inventory().name(host).clone();
    Ok(View { host, name, moments: vec![moment], setters: Vec::new(), history: Vec::new() })
}

/// The moments that answer for a host: the latest first, and those of skipped tasks only if there
/// are no others.
fn choose(found: HostMoments, task: Option<&str>) -> Result<Vec<Moment>> {
    if let Some(task) = task
        && found.task_names.len() > 1
    {
        let candidates: Vec<_> =
            found.task_names.iter().map(|(origin, name)| format!("{origin} ({name})")).collect();
        let message = format!("'{task}' names several tasks: {}", candidates.join(", "));
        return Err(Error::invalid(message).with_hint("choose one with --task FILE:LINE"));
    }
    let mut moments = if found.tasks.is_empty() { found.play_ends } else { found.tasks };
    if moments.iter().any(|moment| moment.template.is_some()) {
        moments.retain(|moment| moment.template.is_some());
    }
    if moments.iter().any(|moment| !moment.is_skipped) {
        moments.retain(|moment| !moment.is_skipped);
    }
    moments.reverse();
    Ok(moments)
}
