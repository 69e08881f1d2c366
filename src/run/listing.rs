//! What a playbook would do, for `--list-hosts`, `--list-tasks` and `--list-tags`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Runner;
use super::task_run::shown_name;
use crate::error::Result;
use crate::flow::{Tags, items_of};
use crate::playbook::{Block, Node, Play, Playbook};
use crate::store::play::{PlayVariables, play_hosts, prompt_defaults};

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
        if play.frame.is_kubekey() {
            return self.outline_kubekey_play(play);
        }
        let snapshot = self.store.snapshot();
        let resolver = snapshot.resolver();
        let body = play.body(&self.loader)?;
        let variables = PlayVariables::new(play, &body.roles, prompt_defaults(play), &self.loader)?;
        let context = variables.context(&resolver, None, self.base_context())?;
        let scope = resolver.scope_without_host(&context)?;
        let hosts = self.limited(play_hosts(play, &scope, snapshot.inventory())?)?;

        let masker = self.masker();
        let shown_tags = |tags: &Tags| tags.iter().map(|tag| masker.name(tag)).collect();
        let mut tasks = Vec::new();
        // As in Ansible, a list leaves out `rescue` and `always`.
        for node in body.task_sections().flat_map(|nodes| Node::traverse(nodes, Block::BODY)) {
            let Node::Task(task) = node else { continue };
            let tags = Tags::of(&task.frame, |tag| {
                let mut context = context.clone();
                context.layers.extend(task.frame.layers());
                resolver.scope_without_host(&context)?.render(tag)
            })?;
            if !self.options.tag_filter().selects(&tags) {
                continue;
            }
            let name = if task.name.is_null() {
                masker.name(&task.call.module)
            } else {
                shown_name(task, &task.name, &masker)
            };
            tasks.push(ListedTask { name, tags: shown_tags(&tags) });
        }

        let patterns = items_of(&scope.render(&play.hosts)?);
        Ok(Outline {
            name: self.play_name(play, &scope),
            patterns: patterns.iter().map(|pattern| masker.name(pattern)).collect(),
            tags: shown_tags(&Tags::of(&play.frame, |tag| scope.render(tag))?),
            hosts: hosts.iter().map(|host| snapshot.inventory().name(*host).to_string()).collect(),
            tasks,
        })
    }
}
