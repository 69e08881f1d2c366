//! Walks one host's tasks in order.

use super::Walker;
use super::site::{Certainty, Site, Visit, unknown};
use crate::error::Result;
use crate::layer::{Layer, Rank};
use crate::playbook::{IncludeKind, Keyword, Node, Task, resolve};
use crate::template::Form;
use crate::value::{Map, Value, python};

/// Includes nest as deep as the limits allow, so the stack grows when less than this is left.
const LEAST_STACK: usize = 256 << 10;
const STACK_GROWTH: usize = 2 << 20;

impl<'a> Walker<'a, '_> {
    pub(super) fn nodes(
        &mut self,
        visit: &mut Visit,
        nodes: &[Node],
        certainty: Certainty,
    ) -> Result<()> {
        stacker::maybe_grow(LEAST_STACK, STACK_GROWTH, || {
            for node in nodes {
                self.node(visit, node, certainty)?;
            }
            Ok(())
        })
    }

    fn node(&mut self, visit: &mut Visit, node: &Node, certainty: Certainty) -> Result<()> {
        match node {
            Node::Task(task) => {
                self.task(visit, task, certainty).map_err(|error| error.at(task.origin))
            }
            Node::Block(block) => {
                self.nodes(visit, &block.body, certainty)?;
                self.nodes(visit, &block.rescue, certainty.min(Certainty::Possible))?;
                self.nodes(visit, &block.always, certainty)
            }
            Node::Import(task, nodes) => {
                // The imported file is the one that its tasks have come through after the
                // importer's.
                if let Some(import) = task.include()
                    && import.kind == IncludeKind::Tasks
                    && let Some(first) = first_task(nodes)
                    && let Some(file) = first.frame.files.get(task.frame.files.len())
                {
                    let folders = resolve::folders(visit.play, task, self.loader);
                    self.found(&import.target, "", file, &folders)?;
                }
                self.nodes(visit, nodes, certainty)
            }
            Node::Role(role, nodes) => {
                self.role(role, visit.play)?;
                if let Some(first) = first_task(nodes) {
                    self.notes.roles.insert(role.path.clone());
                    self.variables(&self.task_site(visit, first, &Map::new(), certainty)?)?;
                }
                self.nodes(visit, nodes, certainty)
            }
        }
    }

    fn task_site(
        &self,
        visit: &Visit,
        task: &Task,
        item: &Map,
        certainty: Certainty,
    ) -> Result<Site<'a>> {
        let mut layers = task.frame.layers();
        layers.push(Layer::new(Rank::Magic, "", item.clone()));
        let mut site = self.site(visit, layers, task.frame.search_path(), certainty)?;
        site.under = task.call.subfolder().into();
        Ok(site)
    }

    /// The task's site, which is only as sure as its conditions.
    fn site_past_conditions(
        &mut self,
        visit: &Visit,
        task: &Task,
        item: &Map,
        certainty: Certainty,
    ) -> Result<Site<'a>> {
        let mut site = self.task_site(visit, task, item, certainty)?;
        for condition in task.frame.keywords.all(Keyword::When) {
            site.certainty = site.certainty.min(self.likelihood(condition, &site));
        }
        Ok(site)
    }

    fn likelihood(&mut self, condition: &Value, site: &Site) -> Certainty {
        let has_facts = || match site.scope.variable("ansible_facts") {
            Ok(Some(facts)) => python::truthy(&facts),
            _ => false,
        };
        match site.scope.condition(condition) {
            // Even `is defined` may come out otherwise once the facts are gathered.
            _ if self.may_read_facts(condition) && !has_facts() => Certainty::Possible,
            Ok(true) => Certainty::Sure,
            Ok(false) => Certainty::Unlikely,
            Err(_) => Certainty::Possible,
        }
    }

    fn may_read_facts(&mut self, condition: &Value) -> bool {
        let Some(source) = condition.as_written() else { return false };
        let references = self.parsed(source, Form::Condition);
        let mut names = references.variables.iter().map(|read| read.name.text());
        names.any(|name| name.is_none_or(|name| name.starts_with("ansible_")))
    }

    fn task(&mut self, visit: &mut Visit, task: &Task, mut certainty: Certainty) -> Result<()> {
        if task.is_handler {
            certainty = certainty.min(Certainty::Possible);
        }
        self.notes.shortlist.clear();
        self.warn_of_missing_collection(&task.call);
        let outer = self.site_past_conditions(visit, task, &Map::new(), certainty)?;
        for item in self.loop_variables(task, &outer)? {
            let site = if item.is_empty() {
                outer.clone()
            } else {
                self.site_past_conditions(visit, task, &item, certainty)?
            };
            self.templates_of_task(task, &site)?;
            match task.include() {
                Some(include) => self.include(visit, task, include, &item, &site)?,
                None => self.module(visit, &task.call, &site)?,
            }
            match task.call.name() {
                "include_vars" => {
                    self.variables(&self.task_site(visit, task, &Map::new(), site.certainty)?)?;
                }
                "set_fact" => set_facts(visit, task, &site),
                _ => {}
            }
        }
        if let Some(name) = &task.register {
            visit.facts.insert(name, unknown());
        }
        self.add_reads(task.origin);
        Ok(())
    }

    /// Follows the Jinja in a task's fields, and in the variables of the blocks and includes around
    /// it.
    fn templates_of_task(&mut self, task: &Task, site: &Site) -> Result<()> {
        let conditions = task.frame.keywords.all(Keyword::When);
        for condition in conditions.chain(&task.until).chain(&task.failed_when) {
            self.inline(condition, Form::Condition, site)?;
        }
        for (key, field) in task.written.as_map().into_iter().flat_map(Map::iter) {
            let key = key.text();
            let is_followed_elsewhere = key == "loop" || key == "vars" || key.starts_with("with_");
            if !is_followed_elsewhere {
                self.templates_in(field, site)?;
            }
        }
        for name in task.frame.vars.iter().flat_map(|vars| vars.names()) {
            self.variable(name, site)?;
        }
        // A variable may read another file here than where it was defined.
        for argument in task.call.args.values().filter(|argument| argument.is_pending()) {
            let _only_its_reads_count = site.scope.render(argument);
        }
        Ok(())
    }
}

fn set_facts(visit: &mut Visit, task: &Task, site: &Site) {
    for (name, written) in task.call.args.iter() {
        let value = match site.certainty {
            Certainty::Sure => site.as_far_as_known(written),
            Certainty::Possible => unknown(),
            Certainty::Unlikely => return,
        };
        if let Ok(name) = site.scope.render(name) {
            visit.facts.insert(name, value);
        }
    }
}

fn first_task(nodes: &[Node]) -> Option<&Task> {
    nodes.iter().find_map(|node| match node {
        Node::Task(task) => Some(&**task),
        Node::Block(block) => [&block.body, &block.rescue, &block.always]
            .into_iter()
            .find_map(|nodes| first_task(nodes)),
        Node::Import(_, nodes) | Node::Role(_, nodes) => first_task(nodes),
    })
}
