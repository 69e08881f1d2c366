//! Reading lists of tasks, and following their imports and roles.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keywords::{self, Keyword};
use super::play::Play;
use super::role::{Entry, Request, Role, RoleReader, entry_files, flag_option};
use super::task::{Block, Frame, Include, IncludeKind, Node, Task};
use super::{Call, as_list, as_map, cycle, find, folder_of, path_value, static_text};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::project::Loader;
use crate::value::{Map, Value, python};

/// What a dynamic include brings into a play.
#[derive(Debug, Default)]
pub struct Included {
    /// The file of tasks, or the role's folder.
    pub path: PathBuf,
    /// The tasks.
    pub nodes: Vec<Node>,
    /// The handlers of the roles among them, one list for each file.
    pub handlers: Vec<Vec<Node>>,
    /// The roles that it includes or imports.
    pub roles: Vec<Arc<Role>>,
}

pub(super) struct TaskReader<'a> {
    play: &'a Play,
    loader: &'a Loader,
    pub handlers: Vec<Vec<Node>>,
    pub roles: Vec<Arc<Role>>,
    /// The files being imported now. A dynamic include starts afresh, since it may stop recursing.
    importing: Vec<PathBuf>,
}

impl<'a> TaskReader<'a> {
    pub fn new(play: &'a Play, loader: &'a Loader) -> Self {
        Self { play, loader, handlers: Vec::new(), roles: Vec::new(), importing: Vec::new() }
    }

    pub fn list(&mut self, list: &Value, frame: &Frame, handlers: bool) -> Result<Vec<Node>> {
        stacker::maybe_grow(128 << 10, 1 << 20, || {
            as_list(list, "tasks")?.iter().map(|item| self.node(item, frame, handlers)).collect()
        })
    }

    fn node(&mut self, item: &Value, frame: &Frame, handlers: bool) -> Result<Node> {
        let fields = as_map(item, "a task")?;
        if ["block", "rescue", "always"].iter().any(|part| fields.contains(part)) {
            return self.block(item, fields, frame, handlers).map(Node::Block);
        }
        let task = Arc::new(Task::parse(item, frame, handlers)?);
        let Some(import) = task.include().filter(|include| include.is_static) else {
            return Ok(Node::Task(task));
        };
        let mut args = Map::new();
        for (name, value) in task.call.args.iter() {
            let known = || self.known(&task.frame);
            let rendered = if value.is_pending() {
                static_text(value, task.call.name(), self.loader, known)?.into()
            } else {
                value.clone()
            };
            args.insert(name, rendered.at(value.origin()));
        }
        let (_, nodes) = self.include(&task, import, &args, None)?;
        Ok(Node::Import(task, nodes))
    }

    fn block(
        &mut self,
        written: &Value,
        fields: &Map,
        outer: &Frame,
        handlers: bool,
    ) -> Result<Block> {
        const OWN: &[&str] = &["block", "rescue", "always", "name", "vars"];
        let mut frame = outer.clone();
        for (key, value) in fields.iter() {
            if !frame.take(key, value)? && !key.as_str().is_some_and(|name| OWN.contains(&name)) {
                return Err(keywords::unknown(key, "a block", OWN));
            }
        }
        let mut part = |name| self.list(fields.get(name).unwrap_or(&Value::NULL), &frame, handlers);
        let block =
            Block { body: part("block")?, rescue: part("rescue")?, always: part("always")? };
        if block.body.is_empty() && !(block.rescue.is_empty() && block.always.is_empty()) {
            return Err(Error::syntax("'rescue' and 'always' need a 'block'").at(written.origin()));
        }
        Ok(block)
    }

    /// The variables that are known before the run, for the name in an import.
    fn known(&self, frame: &Frame) -> Map {
        self.play.static_vars(&self.roles, frame.layers(), self.loader)
    }

    /// Reads what `task` names, given its rendered arguments and any loop variables.
    pub fn include(
        &mut self,
        task: &Task,
        include: &Include,
        args: &Map,
        loop_vars: Option<Arc<Map>>,
    ) -> Result<(PathBuf, Vec<Node>)> {
        let mut frame = include.inherited.clone();
        frame.vars.extend(loop_vars.clone());
        frame.parameters.extend(loop_vars);
        let text = |name| {
            args.get(name)
                .filter(|value| !value.is_null())
                .map(|value| python::text(value).into_owned())
        };
        let read = match include.kind {
            IncludeKind::Tasks => {
                let name = text("file").or(text(Call::FREE_FORM)).unwrap_or_default();
                find::file("file of tasks", name.trim(), &self.task_folders(&frame), self.loader)
                    .and_then(|path| Ok((path.clone(), self.file(&path, &frame, task.is_handler)?)))
            }
            IncludeKind::Role => {
                let flag = |name| args.get(name).map(|value| flag_option(value, name)).transpose();
                let entry = Entry {
                    tasks: text("tasks_from"),
                    handlers: text("handlers_from"),
                    defaults: text("defaults_from"),
                    vars: text("vars_from"),
                    from_task: true,
                };
                let request = Request {
                    name: Value::from(text("name").or(text("role"))).at(include.target.origin()),
                    vars: task
                        .written
                        .get("vars")
                        .and_then(Value::as_shared_map)
                        .cloned()
                        .unwrap_or_default(),
                    entry,
                    allows_duplicates: Some(flag("allow_duplicates")?.unwrap_or(true)),
                    is_public: flag("public")?.or((!include.is_static).then_some(false)),
                    skips_validation: flag("rolespec_validate")? == Some(false),
                    ..Request::default()
                };
                self.included_role(request, &task.frame.collections(), &frame)
            }
        };
        read.map_err(|error| error.at(include.target.origin()).at(task.origin))
    }

    fn included_role(
        &mut self,
        request: Request,
        collections: &[String],
        frame: &Frame,
    ) -> Result<(PathBuf, Vec<Node>)> {
        let reader = RoleReader {
            loader: self.loader,
            playbook_dir: self.play.folder(),
            known: &|| self.known(frame),
        };
        let role =
            reader.read(request, collections, frame.role().and_then(|role| role.path.parent()))?;
        let nodes = self.role(&role, frame)?;
        self.roles.push(role.clone());
        Ok((role.path.clone(), nodes))
    }

    /// Where an included file may be: beside each file that led here, in the role, then beside the playbook.
    fn task_folders(&self, frame: &Frame) -> Vec<PathBuf> {
        let role = frame.role().map(|role| &role.path);
        let beside = frame.files.iter().rev().map(|file| folder_of(file).to_owned());
        let (own, outer): (Vec<_>, Vec<_>) =
            beside.partition(|folder| role.is_none_or(|role| folder.starts_with(role)));
        let in_role = role.into_iter().flat_map(|role| [role.join("tasks"), role.clone()]);
        let playbook = [self.play.folder().to_owned(), self.play.folder().join("tasks")];
        own.into_iter().chain(in_role).chain(outer).chain(playbook).collect()
    }

    fn file(&mut self, path: &Path, outer: &Frame, handlers: bool) -> Result<Vec<Node>> {
        let path = path.to_owned();
        if self.importing.contains(&path) {
            return Err(cycle("imports", self.importing.iter().chain([&path]), Default::default()));
        }
        self.loader.limits().check(Limit::Nesting, outer.files.len())?;
        let document = self.loader.load(&path)?;
        let mut frame = outer.clone();
        frame.files.push(path.clone());
        self.importing.push(path);
        let nodes = self.list(&document, &frame, handlers);
        self.importing.pop();
        nodes
    }

    /// The tasks of a role's dependencies, then its own. Its handlers join `self.handlers`.
    pub fn role(&mut self, role: &Arc<Role>, outer: &Frame) -> Result<Vec<Node>> {
        let mut frame = outer.clone();
        frame.roles.push(role.clone());
        // A play's `collections` don't reach into its roles.
        frame.keywords.remove(Keyword::Collections);
        frame.keywords.add(Keyword::Collections, &role.collections.clone().into())?;
        frame.keywords.extend(&role.keywords);

        let mut nodes = Vec::new();
        for dependency in &role.dependencies {
            nodes.extend(self.role(dependency, &frame)?);
        }
        let files = |part, from: &Option<String>| {
            entry_files(&role.path, part, from.as_deref(), self.loader)
                .map_err(|error| error.at(role.written.origin()))
        };
        let (handler_files, task_files) =
            (files("handlers", &role.entry.handlers)?, files("tasks", &role.entry.tasks)?);
        for file in handler_files {
            let handlers = self.file(&file, &frame, true)?;
            self.handlers.push(handlers);
        }
        let mut own = Vec::new();
        if let Some(spec) = &role.argument_spec {
            own.push(self.node(&validation_task(role, spec), &frame, false)?);
        }
        for file in task_files {
            own.extend(self.file(&file, &frame, false)?);
        }
        nodes.push(Node::Role(role.clone(), own));
        Ok(nodes)
    }
}

/// The task that checks a role's arguments before its first own task.
fn validation_task(role: &Role, spec: &Value) -> Value {
    let entry = role.entry.tasks.as_deref().unwrap_or("main");
    let summary =
        spec.get("short_description").map(|text| format!(" - {text}")).unwrap_or_default();
    let map = |entries: &[(&str, Value)]| Value::from(entries.iter().cloned().collect::<Map>());
    let context = map(&[
        ("type", "role".into()),
        ("name", (&role.name).into()),
        ("argument_spec_name", entry.into()),
        ("path", path_value(&role.path)),
    ]);
    let args = map(&[
        ("argument_spec", spec.get("options").cloned().unwrap_or_else(|| Map::new().into())),
        ("provided_arguments", role.parameters.clone().into()),
        ("validate_args_context", context),
    ]);
    let name = format!("Validating arguments against arg spec '{entry}'{summary}");
    map(&[
        ("name", name.into()),
        ("ansible.builtin.validate_argument_spec", args),
        ("tags", "always".into()),
    ])
    .at(spec.origin())
}
