//! Walks one host's tasks in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guess::Pattern;
use super::lookups::leaves;
use super::{Certainty, Site, Visit, Walker, unknown};
use crate::error::{Error, ErrorKind, Result};
use crate::layer::{Layer, Rank};
use crate::localize::plan::shown;
use crate::playbook::{Call, Include, IncludeKind, Keyword, Node, Task, one_or_many};
use crate::value::{Map, Value, python};

impl<'a> Walker<'a, '_> {
    pub(super) fn nodes(&mut self, visit: &mut Visit, nodes: &[Node], certainty: Certainty) -> Result<()> {
        stacker::maybe_grow(256 << 10, 2 << 20, || nodes.iter().try_for_each(|node| self.node(visit, node, certainty)))
    }

    fn node(&mut self, visit: &mut Visit, node: &Node, certainty: Certainty) -> Result<()> {
        match node {
            Node::Task(task) => self.task(visit, task, certainty).map_err(|error| error.at(task.origin)),
            Node::Block(block) => {
                self.nodes(visit, &block.body, certainty)?;
                self.nodes(visit, &block.rescue, certainty.min(Certainty::Possible))?;
                self.nodes(visit, &block.always, certainty)
            }
            Node::Import(task, nodes) => {
                let file =
                    nodes.iter().find_map(first_task).and_then(|first| first.frame.files.get(task.frame.files.len()));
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
                    self.variables(&self.task_site(visit, first, &Map::new(), certainty)?)?;
                }
                self.nodes(visit, nodes, certainty)
            }
        }
    }

    fn task_site(&self, visit: &Visit, task: &Task, item: &Map, certainty: Certainty) -> Result<Site<'a>> {
        let mut layers = task.frame.layers();
        layers.push(Layer::new(Rank::Magic, "", item.clone()));
        let mut site = self.site(visit, layers, task.frame.search_path(), certainty)?;
        site.under = task.call.subfolder().into();
        Ok(site)
    }

    fn task(&mut self, visit: &mut Visit, task: &Task, certainty: Certainty) -> Result<()> {
        let certainty = if task.is_handler { certainty.min(Certainty::Possible) } else { certainty };
        let mut outer = self.task_site(visit, task, &Map::new(), certainty)?;
        outer.certainty = certainty.min(likelihood(task, &outer));
        for item in self.items(task, &outer)? {
            let mut site = self.task_site(visit, task, &item, certainty)?;
            site.certainty = certainty.min(likelihood(task, &site));
            // Conditions are expressions without braces.
            for condition in task.frame.keywords.all(Keyword::When).chain(&task.until).chain(&task.failed_when) {
                let braced = Value::template(format!("{{{{ {} }}}}", python::text(condition)));
                self.lookups(&braced.at(condition.origin()), &site)?;
            }
            let written = task.written.as_map().into_iter().flat_map(Map::iter);
            for (_, field) in
                written.filter(|(key, _)| key.as_str().is_some_and(|key| key != "loop" && !key.starts_with("with_")))
            {
                self.lookups(field, &site)?;
            }
            // A variable of a block or an include may read a file once it is used.
            for argument in task.call.args.values().filter(|argument| argument.is_pending()) {
                let _ = site.scope.render(argument);
            }
            match task.include() {
                Some(include) => self.include(visit, task, include, &item, &site)?,
                None => self.module(visit, &task.call, &site)?,
            }
            if task.call.name() == "set_fact" && site.certainty > Certainty::Unlikely {
                for (name, value) in task.call.args.iter() {
                    let value = site.scope.render(value).ok().filter(|_| site.certainty == Certainty::Sure);
                    visit.facts.insert(site.scope.render(name).unwrap_or_default(), value.unwrap_or_else(unknown));
                }
            }
        }
        visit.facts.extend(task.register.iter().map(|name| (name, unknown())));
        self.take_reads(task.origin)
    }

    /// The variables of each turn of the task's loop. A loop that only a run can tell has one unknown item.
    fn items(&mut self, task: &Task, site: &Site) -> Result<Vec<Map>> {
        let Some(repeat) = &task.repeat else { return Ok(vec![Map::new()]) };
        let (lookup, origin) = (repeat.lookup.as_deref().map(crate::playbook::builtin_name), repeat.items.origin());
        self.lookups(&repeat.items, site)?;
        let items = site.scope.render(&repeat.items).and_then(|terms| match lookup {
            Some("first_found") => {
                let found = one_or_many(&terms).iter().cloned();
                let subfolder = Map::from_iter([("_subfolder", &site.under)]).into();
                site.scope.query("first_found", &Vec::from_iter([subfolder].into_iter().chain(found))).map(Value::from)
            }
            Some(name) => site.scope.query(name, one_or_many(&terms)).map(Value::from),
            None => Ok(terms),
        });
        let items = match (items, lookup) {
            (Ok(items), _) => {
                self.results(lookup.unwrap_or_default(), &items, origin)?;
                Vec::from_iter(items.children().cloned())
            }
            (Err(cause), Some(_)) if cause.kind() == ErrorKind::Io => {
                self.missing(cause, site, &Value::template("{{").at(origin))?;
                Vec::new()
            }
            (Err(cause), Some("first_found")) => {
                self.candidates(&repeat.items, &cause, site)?;
                vec![unknown()]
            }
            (Err(cause), _) => {
                for term in leaves(&repeat.items) {
                    self.unknown_term(
                        lookup.unwrap_or_default(),
                        Pattern::of_template(term, &site.scope),
                        &cause,
                        site,
                        origin,
                    )?;
                }
                // The items that are written out may be known, though others are not.
                let written = repeat.items.children().filter(|_| matches!(lookup, None | Some("items" | "list")));
                let each =
                    written.map(|item| item.map_children(|part| site.scope.render(part).unwrap_or_else(|_| unknown())));
                let each = Vec::from_iter(each.map(|item| {
                    if item.is_pending() { site.scope.render(&item).unwrap_or_else(|_| unknown()) } else { item }
                }));
                if each.is_empty() { vec![unknown()] } else { each }
            }
        };
        let named = |option: &Option<Value>| option.as_ref().and_then(|name| site.scope.render(name).ok());
        let (name, index) =
            (named(&task.loop_control.loop_var).unwrap_or("item".into()), named(&task.loop_control.index_var));
        let turn = |(at, item): (usize, Value)| {
            [(name.clone(), item)].into_iter().chain(index.clone().map(|index| (index, at.into()))).collect()
        };
        Ok(items.into_iter().enumerate().map(turn).collect())
    }

    fn include(&mut self, visit: &mut Visit, task: &Task, include: &Include, item: &Map, site: &Site) -> Result<()> {
        let (mut args, mut untold) = (Map::new(), None);
        for (key, written) in task.call.args.iter().filter(|(key, _)| key.as_str() != Some("apply")) {
            match site.scope.render(written) {
                Ok(value) => drop(args.insert(key, super::paths::text(&value, written)?)),
                Err(cause) => untold = Some((key, written, cause)),
            }
        }
        let Some((key, written, cause)) = untold else { return self.enter(visit, task, include, &args, item, site) };
        let is_role_name = include.kind == IncludeKind::Role && written == &include.target;
        let folders = match include.kind {
            IncludeKind::Tasks => task_folders(task, visit),
            IncludeKind::Role if is_role_name => {
                let configured = self.loader.config().paths("DEFAULT_ROLES_PATH");
                let all = [visit.play.folder().join("roles")].into_iter().chain(configured);
                all.filter(|folder| folder.starts_with(&self.tree.source)).collect()
            }
            IncludeKind::Role => {
                let part = key.to_string().replace("_from", "");
                vec![visit.play.include(task, &args, None, self.loader)?.path.join(part)]
            }
        };
        let unlikely = Site { certainty: Certainty::Unlikely, ..site.clone() };
        let files =
            self.guess(&Pattern::of_template(written, &site.scope), &folders, &cause, site, written.origin())?;
        let choice = |file: &Path| match is_role_name {
            true => folders.iter().find_map(|folder| Some(folder.join(file.strip_prefix(folder).ok()?.iter().next()?))),
            false => Some(file.to_owned()),
        };
        for choice in files.iter().filter_map(|file| choice(file)).collect::<indexmap::IndexSet<_>>() {
            args.insert(key, choice.to_string_lossy());
            // What merely fits the name may be no file of tasks at all.
            if visit.play.include(task, &args, None, self.loader).is_ok() {
                self.enter(visit, task, include, &args, item, &unlikely)?;
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        visit: &mut Visit,
        task: &Task,
        include: &Include,
        args: &Map,
        item: &Map,
        site: &Site,
    ) -> Result<()> {
        let included = match visit.play.include(task, args, Some(Arc::new(item.clone())), self.loader) {
            Err(error) if error.kind() == ErrorKind::Io => return self.missing(error, site, &include.target),
            included => included?,
        };
        if include.kind == IncludeKind::Tasks {
            let key = if task.call.args.contains("file") { "file" } else { Call::FREE_FORM };
            self.found(&include.target, key, &included.path, &task_folders(task, visit))?;
        }
        let entry = args.get("tasks_from").map_or(included.path.clone(), |from| included.path.join(from.to_string()));
        let is_bare = task.repeat.is_none()
            && task.frame.keywords.all(Keyword::When).next().is_none()
            && !include.target.is_pending();
        if let Some(first) = visit.including.iter().position(|(path, _)| *path == entry) {
            // With a condition on the way, a run may well come out again.
            if is_bare && visit.including.iter().skip(first + 1).all(|(_, is_bare)| *is_bare) {
                let chain = visit.including.iter().skip(first).map(|(path, _)| path).chain([&entry]);
                let names = Vec::from_iter(chain.map(|path| shown(path))).join(" -> ");
                return Err(Error::new(ErrorKind::Cycle, format!("these includes form a cycle: {names}")));
            }
            return Ok(());
        }
        included.roles.iter().for_each(|role| role.export(&mut visit.context.layers));
        visit.including.push((entry, is_bare));
        [&included.nodes]
            .into_iter()
            .chain(&included.handlers)
            .try_for_each(|nodes| self.nodes(visit, nodes, site.certainty))?;
        visit.including.pop();
        Ok(())
    }
}

fn first_task(node: &Node) -> Option<&Task> {
    node.each_task(&mut |task| Err(&**task)).err()
}

/// Where a file of tasks is looked for, the nearest first.
fn task_folders(task: &Task, visit: &Visit) -> Vec<PathBuf> {
    let own = task.frame.files.last().and_then(|file| file.parent()).map(Path::to_owned);
    let home = task.frame.role().map_or(visit.play.folder(), |role| &role.path);
    own.into_iter().chain([home.join("tasks"), home.to_owned()]).collect()
}

/// A condition on facts may come out otherwise once they are gathered.
fn likelihood(task: &Task, site: &Site) -> Certainty {
    let of_condition = |condition: &Value| match site.scope.condition(condition) {
        _ if python::text(condition).contains("ansible_")
            && site
                .scope
                .variable("ansible_facts")
                .is_ok_and(|facts| !facts.is_some_and(|facts| python::truthy(&facts))) =>
        {
            Certainty::Possible
        }
        Ok(true) => Certainty::Sure,
        Ok(false) => Certainty::Unlikely,
        Err(_) => Certainty::Possible,
    };
    task.frame.keywords.all(Keyword::When).map(of_condition).min().unwrap_or(Certainty::Sure)
}
