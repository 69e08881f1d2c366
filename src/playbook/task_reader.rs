//! Reading lists of tasks, and following their imports and roles.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::find;
use super::frame::Frame;
use super::include::{self, Include, IncludeKind, Included};
use super::keywords::{self, Keyword};
use super::node::{Block, Node};
use super::play::Play;
use super::resolve::{self, Includer};
use super::role::Role;
use super::role_reader::{RoleReader, RoleRequest, task_file};
use super::syntax::{as_list, as_map, cycle, folder_of, static_name, static_value};
use super::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::project::Loader;
use crate::value::{Map, Value};

const BLOCK_PARTS: [&str; 3] = ["block", "rescue", "always"];
const BLOCK_KEYWORDS: &[&str] = &["block", "rescue", "always", "name", "vars"];

pub(super) struct TaskReader<'a> {
    play: &'a Play,
    loader: &'a Loader,
    /// The handlers of the roles that it has read, one list for each.
    pub handlers: Vec<Vec<Node>>,
    /// The roles that tasks have brought in.
    pub roles: Vec<Arc<Role>>,
    /// The files being imported now. A dynamic include starts afresh, since it may stop recursing.
    importing: Vec<PathBuf>,
}

impl<'a> TaskReader<'a> {
    pub fn new(play: &'a Play, loader: &'a Loader) -> Self {
        Self { play, loader, handlers: Vec::new(), roles: Vec::new(), importing: Vec::new() }
    }

    pub fn list(&mut self, list: &Value, frame: &Frame, are_handlers: bool) -> Result<Vec<Node>> {
        stacker::maybe_grow(128 << 10, 1 << 20, || {
            as_list(list, "tasks")?
                .iter()
                .map(|item| self.node(item, frame, are_handlers))
                .collect()
        })
    }

    fn node(&mut self, written: &Value, frame: &Frame, is_handler: bool) -> Result<Node> {
        let fields = as_map(written, "a task")?;
        if BLOCK_PARTS.iter().any(|part| fields.contains(part)) {
            let block = self.block(fields, frame, is_handler);
            return Ok(Node::Block(block.map_err(|error| error.at(written.origin()))?));
        }
        let written = &include::without_invalid_keywords(written, is_handler, self.loader);
        let task = Arc::new(Task::parse(written, frame, is_handler)?);
        let Some(import) = task.include().filter(|include| include.is_static) else {
            return Ok(Node::Task(task));
        };
        let mut args = task.call.args.clone();
        for (option, value) in args.iter_mut() {
            let known = || self.static_vars(&task.frame);
            if include::ROLE_FLAGS.contains(&&*option.text()) {
                *value = static_value(value, task.call.name(), self.loader, known)?;
            } else if value.is_pending() {
                *value = static_name(value, task.call.name(), self.loader, known)?;
            }
        }
        let imported = self.include(&task, import, &args, None)?;
        Ok(Node::Import(task, imported.nodes))
    }

    fn block(&mut self, fields: &Map, outer: &Frame, are_handlers: bool) -> Result<Block> {
        let mut frame = outer.clone();
        for (key, value) in fields.iter() {
            if !frame.take(key, value)? && !BLOCK_KEYWORDS.contains(&&*key.text()) {
                return Err(keywords::unknown(key, "a block", BLOCK_KEYWORDS));
            }
        }
        let mut part =
            |name| self.list(fields.get(name).unwrap_or(&Value::NULL), &frame, are_handlers);
        let block =
            Block { body: part("block")?, rescue: part("rescue")?, always: part("always")? };
        if block.body.is_empty() && !(block.rescue.is_empty() && block.always.is_empty()) {
            return Err(Error::syntax("'rescue' and 'always' need a 'block'"));
        }
        Ok(block)
    }

    /// The variables that are known before the run, for the name in an import.
    fn static_vars(&self, frame: &Frame) -> Map {
        self.play.static_vars(&self.roles, frame.layers(), self.loader)
    }

    /// Reads what `task` names, given its rendered arguments and any loop variables. The handlers
    /// and roles that come with it stay in the reader.
    pub fn include(
        &mut self,
        task: &Task,
        include: &Include,
        args: &Map,
        loop_vars: Option<Arc<Map>>,
    ) -> Result<Included> {
        let mut frame = include.inherited.clone();
        if let Some(loop_vars) = loop_vars {
            frame.vars.push(loop_vars.clone());
            frame.parameters.push(loop_vars);
        }
        let target = Value::from(include.kind.target_in(args)).at(include.target.origin());
        let read = match include.kind {
            IncludeKind::Tasks => self.included_file(task, &target, frame),
            IncludeKind::Role => self.included_role(task, target, args, frame),
        };
        let error = match read {
            Ok(included) => return Ok(included),
            Err(error) => without_secret_names(error, task, args),
        };
        Err(error.at(include.target.origin()).at(task.origin))
    }

    fn included_file(&mut self, task: &Task, name: &Value, mut frame: Frame) -> Result<Included> {
        let folders = resolve::folders(self.play, task, self.loader);
        let path = find::file("file of tasks", name, &folders, self.loader)?;
        frame.includers.push(Includer::File(folder_of(Path::new(name.text().trim())).to_owned()));
        let nodes = self.file(&path, &frame, task.is_handler)?;
        let name = Value::from(path.as_path()).secret_if(name.holds_secret());
        Ok(Included { path, name, nodes, ..Included::default() })
    }

    fn included_role(
        &mut self,
        task: &Task,
        name: Value,
        args: &Map,
        mut frame: Frame,
    ) -> Result<Included> {
        let reader = RoleReader {
            loader: self.loader,
            playbook_dir: self.play.folder(),
            static_vars: &|| self.static_vars(&frame),
        };
        let request = RoleRequest::of_task(task, name.clone(), args)?;
        let beside = frame.role().and_then(|role| role.path.parent());
        let role = reader.read(request, &task.frame.collections(), beside)?;
        frame.includers.push(Includer::Role(role.path.clone()));
        frame.repeat_role_parameters();
        let nodes = self.role(&role, &frame)?;
        self.roles.push(role.clone());
        Ok(Included { path: role.path.clone(), name, nodes, ..Included::default() })
    }

    fn file(&mut self, path: &Path, outer: &Frame, are_handlers: bool) -> Result<Vec<Node>> {
        if self.importing.iter().any(|importing| importing == path) {
            return Err(cycle("imports", &self.importing, path));
        }
        self.loader.limits().check(Limit::Nesting, outer.files.len())?;
        let document = self.loader.load(path)?;
        let mut frame = outer.clone();
        frame.files.push(path.to_owned());
        self.importing.push(path.to_owned());
        let nodes = self.list(&document, &frame, are_handlers);
        self.importing.pop();
        nodes
    }

    /// The tasks of a role's dependencies, then its own. Its handlers join `self.handlers`.
    pub fn role(&mut self, role: &Arc<Role>, outer: &Frame) -> Result<Vec<Node>> {
        let mut frame = outer.clone();
        frame.roles.push(role.clone());
        // A play's `collections` don't reach into its roles.
        frame.keywords.add(Keyword::Collections, &role.collections.clone().into())?;
        frame.keywords.extend(&role.keywords);

        let mut nodes = Vec::new();
        for dependency in &role.dependencies {
            nodes.extend(self.role(dependency, &frame)?);
        }
        if let Some(handlers) = self.role_part(role, "handlers", &role.entry.handlers, &frame)? {
            self.handlers.push(handlers);
        }
        let mut own = Vec::new();
        if let Some(spec) = &role.argument_spec {
            own.push(self.node(&validation_task(role, spec), &frame, false)?);
        }
        if let Some(tasks) = self.role_part(role, "tasks", &role.entry.tasks, &frame)? {
            own.extend(tasks);
        }
        nodes.push(Node::Role(role.clone(), own));
        Ok(nodes)
    }

    /// A role's `tasks` or `handlers`, if it has any. `from` names another file than `main`.
    fn role_part(
        &mut self,
        role: &Role,
        part: &str,
        from: &Option<Value>,
        frame: &Frame,
    ) -> Result<Option<Vec<Node>>> {
        let file = task_file(&role.path, part, from.as_ref(), self.loader)
            .map_err(|error| error.at(role.written.origin()))?;
        let Some(file) = file else { return Ok(None) };
        if from.as_ref().is_some_and(Value::holds_secret) {
            self.loader.source(&file).hide_name();
        }
        Ok(Some(self.file(&file, frame, part == "handlers")?))
    }
}

/// An error from reading what a task includes, without the names that were computed from secrets.
fn without_secret_names(error: Error, task: &Task, args: &Map) -> Error {
    let is_computed = |name: &Value| task.call.args.get_key(name).is_none_or(Value::is_pending);
    if !args.iter().any(|(name, value)| value.holds_secret() && is_computed(name)) {
        return error;
    }
    // Either way the error's place goes, since that is the file itself.
    match error.kind() {
        ErrorKind::Syntax => {
            Error::syntax(error.message()).context("in what this task names by a secret")
        }
        kind => Error::new(kind, "what this task names by a secret can't be read"),
    }
}

/// The task that checks a role's arguments before its first own task.
fn validation_task(role: &Role, spec: &Value) -> Value {
    let entry = role.entry.tasks.clone().unwrap_or_else(|| "main".into());
    let mut name = format!("Validating arguments against arg spec '{}'", entry.shown());
    if let Some(summary) = spec.get("short_description") {
        name += &format!(" - {}", summary.shown());
    }
    let context = Map::from_iter([
        ("type", Value::from("role")),
        ("name", Value::from(&role.name).secret_if(role.has_secret_name)),
        ("argument_spec_name", entry),
        ("path", role.path_value()),
    ]);
    let args = Map::from_iter([
        ("argument_spec", spec.get("options").cloned().unwrap_or_else(|| Map::new().into())),
        ("provided_arguments", role.parameters.clone().into()),
        ("validate_args_context", context.into()),
    ]);
    let task = Map::from_iter([
        ("name", Value::from(name)),
        ("ansible.builtin.validate_argument_spec", args.into()),
        ("tags", "always".into()),
    ]);
    Value::from(task).at(spec.origin())
}
