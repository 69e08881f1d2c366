//! Tasks and blocks, each with everything that it inherits.

use std::path::PathBuf;
use std::sync::Arc;

use super::call::Call;
use super::keywords::{self, Keyword, Keywords, Shape};
use super::role::Role;
use super::{
    as_map, check_variable_name, folder_of, one_or_many, path_value, variables, wrong_type,
};
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::value::{Map, Origin, Value};

const TASK_KEYWORDS: &[&str] = &[
    "name",
    "vars",
    "args",
    "action",
    "local_action",
    "async",
    "poll",
    "changed_when",
    "failed_when",
    "until",
    "retries",
    "delay",
    "loop",
    "loop_control",
    "register",
    "listen",
];

/// All that `include_tasks` and `include_role` take. Other keywords go under `apply`.
const INCLUDE_KEYWORDS: &[&str] = &[
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "loop",
    "loop_control",
    "name",
    "no_log",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
    "listen",
];

/// An item in a list of tasks.
#[derive(Clone, Debug)]
pub enum Node {
    /// A module call, or an include that is read when the run reaches it.
    Task(Arc<Task>),
    /// A `block`.
    Block(Block),
    /// An `import_tasks` or `import_role`, and what it brought in.
    Import(Arc<Task>, Vec<Node>),
    /// A role's own tasks. Its dependencies come before it, as nodes of their own.
    Role(Arc<Role>, Vec<Node>),
}

/// A `block` with its `rescue` and `always`.
#[derive(Clone, Debug)]
pub struct Block {
    /// The tasks under `block`.
    pub body: Vec<Node>,
    /// The tasks for hosts that fail in the body.
    pub rescue: Vec<Node>,
    /// The tasks for every host that entered.
    pub always: Vec<Node>,
}

impl Node {
    /// Calls `visit` with each task in this node, in order. An import comes before its tasks.
    pub fn each_task<'n, E>(
        &'n self,
        visit: &mut dyn FnMut(&'n Arc<Task>) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Self::Task(task) | Self::Import(task, _) = self {
            visit(task)?;
        }
        self.children().try_for_each(|node| node.each_task(visit))
    }

    /// The nodes directly inside it.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        let parts: [&[Node]; 3] = match self {
            Self::Task(_) => [&[], &[], &[]],
            Self::Block(block) => [&block.body, &block.rescue, &block.always],
            Self::Import(_, nodes) | Self::Role(_, nodes) => [nodes, &[], &[]],
        };
        parts.into_iter().flatten()
    }
}

/// A task or a handler.
#[derive(Debug, Default)]
pub struct Task {
    /// Its `name`, or null.
    pub name: Value,
    /// Where it starts.
    pub origin: Origin,
    /// The whole task as written.
    pub written: Value,
    /// The module and its arguments, for includes too.
    pub call: Call,
    /// What kind of task it is.
    pub action: Action,
    /// What it inherits, with its own keywords and `vars` last.
    pub frame: Frame,
    /// Its `loop` or `with_*`.
    pub repeat: Option<Loop>,
    /// Its `loop_control`.
    pub loop_control: LoopControl,
    /// The variable that takes its result.
    pub register: Option<Value>,
    /// The conditions of `changed_when`.
    pub changed_when: Vec<Value>,
    /// The conditions of `failed_when`.
    pub failed_when: Vec<Value>,
    /// The conditions of `until`.
    pub until: Vec<Value>,
    /// Its `retries`.
    pub retries: Option<Value>,
    /// Its `delay`.
    pub delay: Option<Value>,
    /// Its `async`.
    pub background: Option<Value>,
    /// Its `poll`.
    pub poll: Option<Value>,
    /// The topics that a handler listens to.
    pub listen: Vec<Value>,
    /// Whether it is a handler, or was included by one.
    pub is_handler: bool,
}

/// What a task does.
#[derive(Debug, Default)]
pub enum Action {
    /// It calls a module.
    #[default]
    Module,
    /// It brings in other tasks.
    Include(Include),
}

/// One of `include_tasks`, `import_tasks`, `include_role` and `import_role`.
#[derive(Debug)]
pub struct Include {
    /// What it brings in.
    pub kind: IncludeKind,
    /// Whether it is an import, which is read with the playbook.
    pub is_static: bool,
    /// The file or the role, as written.
    pub target: Value,
    /// What the included tasks inherit.
    pub(super) inherited: Frame,
}

/// What an [`Include`] brings in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncludeKind {
    /// A file of tasks.
    Tasks,
    /// A role.
    Role,
}

/// What a task loops over.
#[derive(Debug)]
pub struct Loop {
    /// The lookup after `with_`, or none for `loop`.
    pub lookup: Option<String>,
    /// The list, or the lookup's terms.
    pub items: Value,
}

/// The options of `loop_control`, as written.
#[derive(Debug, Default)]
#[allow(missing_docs, reason = "each field is the option of that name")]
pub struct LoopControl {
    pub loop_var: Option<Value>,
    pub index_var: Option<Value>,
    pub label: Option<Value>,
    pub pause: Option<Value>,
    pub extended: Option<Value>,
    pub extended_allitems: Option<Value>,
    pub break_when: Vec<Value>,
}

/// What a task takes from the play, roles, blocks and includes around it.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The keywords.
    pub keywords: Keywords,
    /// The `vars` of blocks, includes and the task, the outermost first.
    pub vars: Vec<Arc<Map>>,
    /// The `vars` of dynamic includes again, which also beat `set_fact`.
    pub(super) parameters: Vec<Arc<Map>>,
    /// The task's role last, after the roles that depend on it or include it.
    pub roles: Vec<Arc<Role>>,
    /// The roles whose tasks included the others, the outermost first.
    pub(super) including_roles: Vec<Arc<Role>>,
    /// The task's file last, after the files that include it.
    pub files: Vec<PathBuf>,
}

impl Frame {
    /// The role that the task belongs to.
    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }

    /// Where the task looks for files, before the playbook's folder.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let roles = self.roles.iter().rev().map(|role| role.path.clone());
        let folders: indexmap::IndexSet<_> =
            roles.chain(self.files.last().map(|file| folder_of(file).into())).collect();
        folders.into_iter().collect()
    }

    /// The collections in which short names of modules and roles are looked up.
    pub fn collections(&self) -> Vec<String> {
        self.keywords.all(Keyword::Collections).map(Value::to_string).collect()
    }

    /// The layers that the task adds to its play's. Within a rank, the later wins.
    pub fn layers(&self) -> Vec<Layer> {
        let mut layers = Vec::new();
        if let Some((role, parents)) = self.roles.split_last() {
            let dependencies = role.all_dependencies();
            for role in dependencies.iter().copied().chain(parents).chain([role]) {
                layers.extend(role.layers(Rank::RoleDefaults, &role.defaults));
            }
            for parent in parents {
                layers.extend(
                    parent.layers(
                        Rank::RoleVars,
                        [&parent.entry_vars].into_iter().chain(&parent.vars),
                    ),
                );
            }
            for role in dependencies {
                layers.extend(role.layers(Rank::RoleVars, &role.vars));
            }
            layers.extend(role.layers(Rank::RoleVars, role.vars.iter().chain([&role.entry_vars])));
            layers.extend(
                self.roles
                    .iter()
                    .flat_map(|role| role.layers(Rank::Parameters, [&role.parameters])),
            );
            layers.push(Layer::new(Rank::Magic, &role.name, self.role_magic(role)));
        }
        layers.extend(self.vars.iter().map(|vars| Layer::new(Rank::TaskVars, "", vars.clone())));
        layers.extend(
            self.parameters.iter().map(|vars| Layer::new(Rank::Parameters, "", vars.clone())),
        );
        layers
    }

    fn role_magic(&self, role: &Arc<Role>) -> Map {
        let mut magic = Map::new();
        magic.insert("role_name", &role.name);
        magic.insert("role_path", path_value(&role.path));
        magic.insert(
            "role_uuid",
            uuid::Uuid::from_u128(Arc::as_ptr(role).addr() as u128).to_string(),
        );
        magic.insert("ansible_role_name", role.full_name());
        magic.insert("ansible_collection_name", role.collection.clone());
        if !self.including_roles.is_empty() {
            let parents = || self.including_roles.iter().rev();
            magic.insert(
                "ansible_parent_role_names",
                parents().map(|role| role.full_name()).collect::<Value>(),
            );
            magic.insert(
                "ansible_parent_role_paths",
                parents().map(|role| path_value(&role.path)).collect::<Value>(),
            );
        }
        magic
    }

    /// Takes one field of a block or a task, if it is `vars` or a keyword that is inherited.
    pub(super) fn take(&mut self, key: &Value, value: &Value) -> Result<bool> {
        match Keyword::from_key(key) {
            Some(keyword) => self.keywords.add(keyword, value)?,
            None if key.as_str() == Some("vars") => self.vars.push(variables(value)?),
            None => return Ok(false),
        }
        Ok(true)
    }
}

impl Task {
    /// Its include or import, if it is one.
    pub fn include(&self) -> Option<&Include> {
        if let Action::Include(include) = &self.action { Some(include) } else { None }
    }

    pub(super) fn parse(written: &Value, outer: &Frame, is_handler: bool) -> Result<Self> {
        let fields = as_map(written, "a task")?;
        let origin = written.origin();
        let mut task = Self {
            origin,
            written: written.clone(),
            frame: outer.clone(),
            is_handler,
            ..Self::default()
        };
        let mut actions = Vec::new();
        for (key, value) in fields.iter() {
            if !task.frame.take(key, value)? && !task.take(key, value)? {
                actions.push((key, value));
            }
        }
        let args = fields.get("args").unwrap_or(&Value::NULL);
        task.call = match actions.as_slice() {
            [] => return Err(Error::syntax("this task names no module").at(origin)),
            [(key, action)] if matches!(key.as_str(), Some("action" | "local_action")) => {
                if key.as_str() == Some("local_action") {
                    task.frame.keywords.add(Keyword::DelegateTo, &"localhost".into())?;
                }
                Call::parse_action(action, args)?
            }
            [(module, arguments)] => Call::parse(module, arguments, args)?,
            [(first, _), (second, _), ..] => {
                let message = format!(
                    "a task takes one module, but neither '{first}' nor '{second}' is a task keyword"
                );
                let known = || keywords::names().chain(TASK_KEYWORDS.iter().copied());
                let error = Error::syntax(message).at(second.origin());
                return Err(error
                    .suggesting(&first.to_string(), known())
                    .suggesting(&second.to_string(), known()));
            }
        };
        task.action = task.classify(fields, outer)?;
        Ok(task)
    }

    /// Takes one field, if it is a keyword that only tasks have.
    fn take(&mut self, key: &Value, value: &Value) -> Result<bool> {
        let name = key.as_str().unwrap_or_default();
        let number = || {
            keywords::check(value, name, Shape::Number)
                .map(|()| (!value.is_null()).then(|| value.clone()))
        };
        match name {
            "args" => {}
            "name" => self.name = value.clone(),
            "async" => self.background = number()?,
            "poll" => self.poll = number()?,
            "retries" => self.retries = number()?,
            "delay" => self.delay = number()?,
            "changed_when" => self.changed_when = one_or_many(value).to_vec(),
            "failed_when" => self.failed_when = one_or_many(value).to_vec(),
            "until" => self.until = one_or_many(value).to_vec(),
            "listen" if self.is_handler => self.listen = one_or_many(value).to_vec(),
            "listen" => return Err(Error::syntax("only a handler takes 'listen'").at(key.origin())),
            "loop_control" => self.loop_control = LoopControl::parse(value)?,
            "loop" | "register" if value.is_null() => {}
            "register" => {
                check_variable_name(value)?;
                self.register = Some(value.clone());
            }
            _ if name == "loop" || name.starts_with("with_") => {
                if self.repeat.is_some() {
                    return Err(Error::syntax(format!("'{name}' is this task's second loop"))
                        .at(key.origin()));
                }
                if value.is_null() {
                    return Err(Error::syntax(format!("'{name}' needs a value")).at(key.origin()));
                }
                self.repeat = Some(Loop {
                    lookup: name.strip_prefix("with_").map(Into::into),
                    items: value.clone(),
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn classify(&self, fields: &Map, outer: &Frame) -> Result<Action> {
        let module = self.call.name();
        let (kind, is_static) = match module {
            "include_tasks" => (IncludeKind::Tasks, false),
            "import_tasks" => (IncludeKind::Tasks, true),
            "include_role" => (IncludeKind::Role, false),
            "import_role" => (IncludeKind::Role, true),
            "include" => {
                let error = Error::syntax("'include' was removed from Ansible").at(self.origin);
                return Err(error.with_hint("use include_tasks or import_tasks"));
            }
            "import_playbook" => {
                return Err(Error::syntax("import_playbook belongs among plays").at(self.origin));
            }
            _ => return Ok(Action::Module),
        };
        let refuse =
            |message: String, origin| Err(Error::syntax(message).at(origin).at(self.origin));
        let options: &[&str] = match kind {
            IncludeKind::Tasks => &["file", Call::FREE_FORM],
            IncludeKind::Role => &[
                "name",
                "role",
                "tasks_from",
                "vars_from",
                "defaults_from",
                "handlers_from",
                "allow_duplicates",
                "public",
                "rolespec_validate",
            ],
        };
        let known = |name: &str| options.contains(&name) || (name == "apply" && !is_static);
        if let Some(key) = self.call.args.keys().find(|key| !key.as_str().is_some_and(known)) {
            return refuse(format!("{module} has no option '{key}'"), key.origin());
        }
        let Some(target) = options.iter().take(2).find_map(|name| self.call.args.get(name)) else {
            return refuse(
                format!("{module} needs a '{}'", options.first().unwrap_or(&"")),
                self.origin,
            );
        };
        if is_static && self.repeat.is_some() {
            return refuse(
                format!("{module} can't loop; use {}", module.replace("import", "include")),
                self.origin,
            );
        }
        if kind == IncludeKind::Role && self.is_handler {
            return refuse(format!("{module} can't be a handler"), self.origin);
        }
        let mut inherited =
            if is_static { self.frame.clone() } else { self.included_frame(fields, outer)? };
        if kind == IncludeKind::Role {
            inherited.including_roles.extend(outer.role().cloned());
        }
        Ok(Action::Include(Include { kind, is_static, target: target.clone(), inherited }))
    }

    /// A dynamic include keeps its keywords to itself, and hands on its `vars` and what is under `apply`.
    fn included_frame(&self, fields: &Map, outer: &Frame) -> Result<Frame> {
        let allowed = |key: &&Value| {
            key.as_str().is_some_and(|name| {
                INCLUDE_KEYWORDS.contains(&name)
                    || name.starts_with("with_")
                    || (name == "notify" && self.is_handler)
            })
        };
        if let Some(key) = fields.keys().find(|key| !allowed(key) && **key != self.call.module) {
            let error = Error::syntax(format!("'{key}' is not a keyword of {}", self.call.name()))
                .at(key.origin());
            return Err(error.with_hint("put it under 'apply', or on a block around the include"));
        }
        let mut frame = outer.clone();
        if let Some(vars) = fields.get("vars") {
            frame.vars.push(variables(vars)?);
            frame.parameters.push(variables(vars)?);
        }
        if let Some(apply) = self.call.args.get("apply") {
            for (key, value) in as_map(apply, "'apply'")?.iter() {
                if !frame.take(key, value)? && key.as_str() != Some("name") {
                    return Err(keywords::unknown(key, "'apply'", &["vars"]));
                }
            }
        }
        Ok(frame)
    }
}

impl LoopControl {
    fn parse(written: &Value) -> Result<Self> {
        let mut control = Self::default();
        let fields =
            written.as_map().ok_or_else(|| wrong_type(written, "'loop_control'", "a map"))?;
        for (key, value) in fields.iter() {
            let given = (!value.is_null()).then(|| value.clone());
            match key.as_str().unwrap_or_default() {
                "loop_var" => control.loop_var = given,
                "index_var" => control.index_var = given,
                "label" => control.label = given,
                "pause" => control.pause = given,
                "extended" => control.extended = given,
                "extended_allitems" => control.extended_allitems = given,
                "break_when" => control.break_when = one_or_many(value).to_vec(),
                _ => {
                    return Err(Error::syntax(format!("loop_control has no option '{key}'"))
                        .at(key.origin()));
                }
            }
        }
        Ok(control)
    }
}
