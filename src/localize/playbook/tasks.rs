//! Follows the references of each task that the walk comes to.

use std::sync::Arc;

use super::Collector;
use super::site::Site;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{Certainty, Item, PlayEnd, Step, Visitor};
use crate::playbook::{Keyword, Play, Task};
use crate::store::Scope;
use crate::template::Form;
use crate::value::Map;

impl Visitor for Collector<'_, '_> {
    fn play_entered(&mut self, start: &PlayEnd) -> Result<()> {
        let site = Site::new(start.scope()?, start.certainty.clone());
        self.vars_files(start.play, &site)?;
        self.variables(&site)?;
        self.add_reads(start.play.origin);
        Ok(())
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        self.follow_task(step).map_err(|error| error.at(step.task.origin))
    }

    fn guess_includes(&mut self, step: &Step, item: &Item, args: &Map) -> Result<Vec<Map>> {
        let site = self.site(step.task, item.scope.clone(), &item.certainty);
        self.possible_includes(step, args, &site).map_err(|error| error.at(step.task.origin))
    }

    /// A task that fails may still name files. Those that are missing were judged with it.
    fn fault(&mut self, error: Error) -> Result<()> {
        if error.kind() == ErrorKind::Limit { Err(error) } else { Ok(()) }
    }

    fn play_fault(&mut self, _: &Play, _: usize, error: Error) -> Result<()> {
        Err(error)
    }

    fn play_end(&mut self, end: &PlayEnd) -> Result<()> {
        self.included_variables(&end.scope()?)?;
        self.add_reads(end.play.origin);
        Ok(())
    }
}

impl Collector<'_, '_> {
    fn follow_task(&mut self, step: &Step) -> Result<()> {
        let task = step.task;
        self.notes.shortlist.clear();
        self.warn_of_missing_collection(&task.call);
        let scope = step.scope()?;
        self.included_variables(&scope)?;
        if let Some(role) = task.frame.role() {
            let entry = (step.host, Arc::as_ptr(role).addr());
            if self.notes.entered_roles.insert(entry, role.clone()).is_none() {
                self.variables(&self.site(task, scope.clone(), &step.reach))?;
            }
        }
        if let Some(repeat) = &task.repeat {
            let conditions = task.frame.keywords.all(Keyword::When);
            // Conditions that read the item fail here.
            let holds = Certainty::of_conditions(&scope, conditions, "when");
            let certainty = step.reach.and(&holds.unwrap_or_else(Certainty::May));
            self.files_of_loop(task, repeat, &self.site(task, scope, &certainty))?;
        }
        for item in step.items()? {
            let site = self.site(task, item.scope.clone(), &item.certainty);
            self.templates_of_task(task, &site)?;
            match task.include() {
                Some(include) => self.known_include(step, include, &site)?,
                None => self.module(&task.call, &site)?,
            }
            if task.call.name() == "include_vars" && site.certainty.is_will() {
                self.notes.included_vars.insert(step.host, site.search_path);
            }
        }
        self.add_reads(task.origin);
        Ok(())
    }

    fn site<'r>(&self, task: &Task, scope: Scope<'r>, certainty: &Certainty) -> Site<'r> {
        let mut site = Site::new(scope, certainty.clone());
        site.under = task.call.subfolder().into();
        let roles = task.frame.roles.iter().map(|role| &role.path);
        let mut way_here = task.frame.files.iter().chain(roles);
        if !certainty.is_will() && way_here.any(|path| self.notes.guessed.contains(path)) {
            site.certainty = Certainty::Wont;
        }
        site
    }

    /// Follows what the host's last task brought with `include_vars`, from that task's folders.
    fn included_variables(&mut self, scope: &Scope) -> Result<()> {
        let Some(folders) = self.notes.included_vars.remove(&scope.host()) else { return Ok(()) };
        let scope = scope.with_more(Map::new(), folders.into_iter());
        self.variables(&Site::new(scope, Certainty::Will))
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
