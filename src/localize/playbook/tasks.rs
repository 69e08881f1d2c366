//! Walks one host's tasks in order.

use super::includes::task_folders;
use super::loops::as_far_as_known;
use super::{Certainty, Site, Visit, Walker, unknown};
use crate::error::Result;
use crate::layer::{Layer, Rank};
use crate::playbook::{IncludeKind, Keyword, Node, Task};
use crate::value::{Map, Value, python};

impl<'a> Walker<'a, '_> {
    pub(super) fn nodes(
        &mut self,
        visit: &mut Visit,
        nodes: &[Node],
        certainty: Certainty,
    ) -> Result<()> {
        stacker::maybe_grow(256 << 10, 2 << 20, || {
            nodes.iter().try_for_each(|node| self.node(visit, node, certainty))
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
                let file = nodes
                    .iter()
                    .find_map(first_task)
                    .and_then(|first| first.frame.files.get(task.frame.files.len()));
                if let Some((import, file)) =
                    task.include().filter(|import| import.kind == IncludeKind::Tasks).zip(file)
                {
                    self.found(&import.target, "", file, &task_folders(task, visit))?;
                }
                self.nodes(visit, nodes, certainty)
            }
            Node::Role(role, nodes) => {
                self.role(role, visit.play)?;
                if let Some(first) = nodes.iter().find_map(first_task) {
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

    fn task(&mut self, visit: &mut Visit, task: &Task, certainty: Certainty) -> Result<()> {
        let certainty =
            if task.is_handler { certainty.min(Certainty::Possible) } else { certainty };
        let site_for = |walker: &Self, visit: &Visit, item: &Map| -> Result<Site<'a>> {
            let site = walker.task_site(visit, task, item, certainty)?;
            Ok(Site { certainty: certainty.min(likelihood(task, &site)), ..site })
        };
        self.notes.shortlist.clear();
        self.foreign_module(&task.call);
        let outer = site_for(self, visit, &Map::new())?;
        for item in self.turns(task, &outer)? {
            let site = if item.is_empty() { outer.clone() } else { site_for(self, visit, &item)? };
            self.task_lookups(task, &site)?;
            match task.include() {
                Some(include) => self.include(visit, task, include, &item, &site)?,
                None => self.module(visit, &task.call, &site)?,
            }
            match task.call.name() {
                "include_vars" => {
                    self.variables(&self.task_site(visit, task, &Map::new(), site.certainty)?)?
                }
                "set_fact" if site.certainty > Certainty::Unlikely => {
                    for (name, value) in task.call.args.iter() {
                        let value = if site.certainty == Certainty::Sure {
                            as_far_as_known(value, &site)
                        } else {
                            unknown()
                        };
                        visit.facts.insert(site.scope.render(name).unwrap_or_default(), value);
                    }
                }
                _ => {}
            }
        }
        visit.facts.extend(task.register.iter().map(|name| (name, unknown())));
        self.take_reads(task.origin);
        Ok(())
    }

    /// Follows the lookups in a task's fields, and in the variables of the blocks and includes around it.
    fn task_lookups(&mut self, task: &Task, site: &Site) -> Result<()> {
        // Conditions are expressions without braces.
        for condition in
            task.frame.keywords.all(Keyword::When).chain(&task.until).chain(&task.failed_when)
        {
            let braced = Value::template(format!("{{{{ {} }}}}", python::text(condition)));
            self.lookups(&braced.at(condition.origin()), site)?;
        }
        for (key, field) in task.written.as_map().into_iter().flat_map(Map::iter) {
            if key
                .as_str()
                .is_some_and(|key| !matches!(key, "loop" | "vars") && !key.starts_with("with_"))
            {
                self.lookups(field, site)?;
            }
        }
        for name in task.frame.vars.iter().flat_map(|vars| vars.names()) {
            self.variable(name, site)?;
        }
        // A variable may read another file here than where it was defined.
        for argument in task.call.args.values().filter(|argument| argument.is_pending()) {
            let _ = site.scope.render(argument);
        }
        Ok(())
    }
}

fn first_task(node: &Node) -> Option<&Task> {
    node.each_task(&mut |task| Err(&**task)).err()
}

fn likelihood(task: &Task, site: &Site) -> Certainty {
    // Even `is defined` may come out otherwise once the facts are gathered.
    let awaits_facts = || !matches!(site.scope.variable("ansible_facts"), Ok(Some(facts)) if python::truthy(&facts));
    let of_condition = |condition: &Value| match site.scope.condition(condition) {
        _ if python::text(condition).contains("ansible_") && awaits_facts() => Certainty::Possible,
        Ok(true) => Certainty::Sure,
        Ok(false) => Certainty::Unlikely,
        Err(_) => Certainty::Possible,
    };
    task.frame.keywords.all(Keyword::When).map(of_condition).min().unwrap_or(Certainty::Sure)
}
