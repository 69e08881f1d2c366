//! The tasks that bring in others: `include_tasks`, `import_tasks`, `include_role` and
//! `import_role`.

use std::path::PathBuf;
use std::sync::Arc;

use super::call::Call;
use super::frame::Frame;
use super::keywords;
use super::node::Node;
use super::role::Role;
use super::syntax::{as_map, variables};
use super::task::Task;
use crate::error::{Error, Result};
use crate::project::Loader;
use crate::template::builtin_name;
use crate::value::{Map, Value};

/// All that `include_tasks` and `include_role` take. Other keywords go under `apply`.
const DYNAMIC_KEYWORDS: &[&str] = &[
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

const ROLE_FILES: &[&str] = &["tasks_from", "vars_from", "defaults_from", "handlers_from"];
pub(super) const ROLE_FLAGS: &[&str] = &["allow_duplicates", "public", "rolespec_validate"];

#[derive(Debug)]
pub(crate) struct Include {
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
pub(crate) enum IncludeKind {
    /// A file of tasks.
    Tasks,
    Role,
}

/// What an include brings into a play.
#[derive(Debug, Default)]
pub(crate) struct Included {
    /// The file of tasks, or the role's folder.
    pub path: PathBuf,
    /// The file's path or the role's name, which is a secret if a secret named it.
    pub name: Value,
    pub nodes: Vec<Node>,
    /// The handlers of the roles among them, one list for each file.
    pub handlers: Vec<Vec<Node>>,
    /// The roles that it includes or imports.
    pub roles: Vec<Arc<Role>>,
}

impl Included {
    /// The tasks, then each list of handlers.
    pub fn sections(&self) -> impl Iterator<Item = &[Node]> {
        [&self.nodes].into_iter().chain(&self.handlers).map(Vec::as_slice)
    }
}

impl IncludeKind {
    /// The two options that may name the target.
    fn target_options(self) -> [&'static str; 2] {
        match self {
            Self::Tasks => ["file", Call::FREE_FORM],
            Self::Role => ["name", "role"],
        }
    }

    /// The target among an include's arguments.
    pub(super) fn target_in(self, args: &Map) -> Option<&Value> {
        self.target_options()
            .into_iter()
            .filter_map(|name| args.get(name))
            .find(|name| !name.is_null())
    }
}

impl Include {
    /// What `task` includes, if anything. `fields` are its own, and `outer` is the frame around it.
    pub(super) fn parse(task: &Task, fields: &Map, outer: &Frame) -> Result<Option<Self>> {
        let module = task.call.name();
        let refusal = |message: &str| Error::syntax(message).at(task.origin);
        let (kind, is_static) = match module {
            "include_tasks" => (IncludeKind::Tasks, false),
            "import_tasks" => (IncludeKind::Tasks, true),
            "include_role" => (IncludeKind::Role, false),
            "import_role" => (IncludeKind::Role, true),
            "include" => {
                let error = refusal("'include' was removed from Ansible");
                return Err(error.with_hint("use include_tasks or import_tasks"));
            }
            "import_playbook" => return Err(refusal("import_playbook belongs among plays")),
            _ => return Ok(None),
        };
        for key in task.call.args.keys() {
            let name = &*key.text();
            let is_option = kind.target_options().contains(&name)
                || (kind == IncludeKind::Role && ROLE_FILES.contains(&name))
                || (kind == IncludeKind::Role && ROLE_FLAGS.contains(&name))
                || (name == "apply" && !is_static);
            if !is_option {
                let error = Error::syntax(format!("{module} has no option '{}'", key.shown()));
                return Err(error.at(key.origin()).at(task.origin));
            }
        }
        let Some(target) = kind.target_in(&task.call.args) else {
            return Err(refusal(&format!("{module} needs a '{}'", kind.target_options()[0])));
        };
        if is_static && task.repeat.is_some() {
            let dynamic = module.replace("import", "include");
            return Err(refusal(&format!("{module} can't loop; use {dynamic}")));
        }
        if kind == IncludeKind::Role && task.is_handler {
            return Err(refusal(&format!("{module} can't be a handler")));
        }

        let mut inherited =
            if is_static { task.frame.clone() } else { dynamic_frame(task, fields, outer)? };
        if kind == IncludeKind::Role {
            inherited.including_roles.extend(outer.role().cloned());
        }
        Ok(Some(Self { kind, is_static, target: target.clone(), inherited }))
    }
}

/// A dynamic include keeps its keywords to itself, and hands on its `vars` and what is under
/// `apply`.
fn dynamic_frame(task: &Task, fields: &Map, outer: &Frame) -> Result<Frame> {
    for key in fields.keys() {
        if !is_dynamic_keyword(&key.text(), task.is_handler) && *key != task.call.module {
            let message = format!("'{}' is not a keyword of {}", key.shown(), task.call.name());
            let hint = "put it under 'apply', or on a block around the include";
            return Err(Error::syntax(message).at(key.origin()).with_hint(hint));
        }
    }
    let mut frame = outer.clone();
    if let Some(vars) = fields.get("vars") {
        let vars = variables(vars)?;
        frame.vars.push(vars.clone());
        frame.parameters.push(vars);
    }
    if let Some(apply) = task.call.args.get("apply") {
        for (key, value) in as_map(apply, "'apply'")?.iter() {
            if !frame.take(key, value)? && key.as_str() != Some("name") {
                return Err(keywords::unknown(key, "'apply'", &["vars"]));
            }
        }
    }
    Ok(frame)
}

fn is_dynamic_keyword(name: &str, is_handler: bool) -> bool {
    DYNAMIC_KEYWORDS.contains(&name)
        || name.starts_with("with_")
        || (name == "notify" && is_handler)
}

/// A task as `invalid_task_attribute_failed = false` has it: if it is a dynamic include, without
/// the keywords that it doesn't take.
pub(super) fn without_invalid_keywords(task: &Value, is_handler: bool, loader: &Loader) -> Value {
    let is_include =
        |key: &Value| matches!(builtin_name(&key.text()), "include_tasks" | "include_role");
    let Some(fields) = task.as_map() else { return task.clone() };
    if loader.config().invalid_task_attribute_failed || !fields.keys().any(is_include) {
        return task.clone();
    }
    let mut valid = Map::new();
    for (key, value) in fields.iter() {
        if is_include(key) || is_dynamic_keyword(&key.text(), is_handler) {
            valid.insert(key, value);
        } else {
            let message = format!("'{}' has no effect on an include", key.shown());
            loader.warn(Error::invalid(message).at(key.origin()));
        }
    }
    Value::from(valid).at(task.origin())
}
