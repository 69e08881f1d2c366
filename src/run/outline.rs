//! What a playbook would do, for `--list-hosts`, `--list-tasks` and `--list-tags`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Runner, step, tags};
use crate::error::Result;
use crate::playbook::{Node, Play, Playbook, one_or_many};
use crate::store::play::{PlayVariables, play_hosts, prompt_defaults};
use crate::value::Value;

/// One play's hosts and selected tasks.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// Its name.
    pub name: String,
    /// Its patterns.
    pub patterns: Vec<String>,
    /// Its own tags.
    pub tags: BTreeSet<String>,
    /// The hosts that it would run on.
    pub hosts: Vec<String>,
    /// Its tasks, but not those in `rescue`, `always` and dynamic includes.
    pub tasks: Vec<ListedTask>,
}

/// A task in an [`Outline`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ListedTask {
    /// Its name as written, or else its module.
    pub name: String,
    /// Its tags, with those that it inherits.
    pub tags: BTreeSet<String>,
}

impl Runner<'_> {
    /// Lists each play's hosts and tasks, without running any.
    pub fn outline(&self, playbook: &Playbook) -> Result<Vec<Outline>> {
        let outlines = playbook.plays().iter().map(|play| self.outline_play(play)).collect();
        self.show_warnings();
        outlines
    }

    fn outline_play(&self, play: &Play) -> Result<Outline> {
        let snapshot = self.store.snapshot();
        let (resolver, body) = (snapshot.resolver(), play.body(&self.loader)?);
        let variables = PlayVariables::new(play, &body.roles, prompt_defaults(play), &self.loader)?;
        let context = variables.context(&resolver, None, self.base_context())?;
        let scope = resolver.scope_without_host(&context)?;
        let hosts = self.limited(play_hosts(play, &scope, snapshot.inventory())?)?;

        let mut tasks = Vec::new();
        let mut waiting: Vec<_> =
            [&body.pre_tasks, &body.tasks, &body.post_tasks].into_iter().flatten().rev().collect();
        while let Some(node) = waiting.pop() {
            match node {
                Node::Block(block) => waiting.extend(block.body.iter().rev()),
                Node::Import(_, nodes) | Node::Role(_, nodes) => waiting.extend(nodes.iter().rev()),
                Node::Task(task) => {
                    let tags = tags::of(&task.frame, |tag| {
                        let mut context = context.clone();
                        context.layers.extend(task.frame.layers());
                        resolver.scope_without_host(&context)?.render(tag)
                    })?;
                    let name = if task.name.is_null() {
                        task.call.module.to_string()
                    } else {
                        step::full_name(task, &task.name)
                    };
                    tasks.extend(
                        tags::selects(&self.options, &tags).then_some(ListedTask { name, tags }),
                    );
                }
            }
        }
        Ok(Outline {
            name: scope.render(&play.name()).unwrap_or_else(|_| play.name()).to_string(),
            patterns: one_or_many(&scope.render(&play.hosts)?)
                .iter()
                .map(Value::to_string)
                .collect(),
            tags: tags::of(&play.frame, |tag| scope.render(tag))?,
            hosts: hosts.iter().map(|host| snapshot.inventory().name(*host).to_string()).collect(),
            tasks,
        })
    }
}
