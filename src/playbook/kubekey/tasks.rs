//! Tasks, blocks and includes.

use std::path::Path;
use std::sync::Arc;

use super::documents::{as_text, not_found, variables, with_sorted_keys};
use super::keywords::{self, BLOCK, INCLUDE, TASK, conditions, inner_frame};
use super::{Reader, under};
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::playbook::syntax::{as_list, as_map, cycle, wrong_type};
use crate::playbook::{Block, Call, Frame, Loop, Node, Task};
use crate::value::{Kind, Map, Origin, Value};

const MODULES: [&str; 16] = [
    "add_hostvars",
    "assert",
    "command",
    "copy",
    "debug",
    "fetch",
    "gen_cert",
    "http_get_file",
    "image",
    "include_vars",
    "prometheus",
    "result",
    "set_fact",
    "setup",
    "shell",
    "template",
];

impl Reader<'_> {
    pub(super) fn list(&mut self, written: Option<&Value>, outer: &Frame) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for item in as_list(written.unwrap_or(&Value::NULL), "tasks")? {
            self.count(item)?;
            // Includes may nest deeper than a thread's stack allows.
            stacker::maybe_grow(256 << 10, 2 << 20, || self.add(item, outer, &mut nodes))?;
        }
        Ok(nodes)
    }

    /// The tasks of a file, which is the last of the files of their frames.
    pub(super) fn file_of_tasks(&mut self, file: &Path, outer: &Frame) -> Result<Vec<Node>> {
        let mut frame = outer.clone();
        frame.files.push(file.to_owned());
        let document = self.load(file)?;
        self.list(Some(&document), &frame)
    }

    fn add(&mut self, item: &Value, outer: &Frame, nodes: &mut Vec<Node>) -> Result<()> {
        let all = as_map(item, "a task")?;
        let mut written = all.clone();
        let (holder, call) = match all.names().find(|key| ["block", "include_tasks"].contains(key))
        {
            Some("block") => (BLOCK, None),
            Some(_) => (INCLUDE, None),
            None => (TASK, Some(take_call(&mut written, item.origin())?)),
        };
        let fields = holder.effective(&written, &mut self.idle_keywords);
        let frame = inner_frame(outer, &fields)?;
        if let Some((key, vars)) = fields.entry("vars") {
            let layer = Layer::new(Rank::TaskVars, "", variables(vars)?);
            let name = format!("the vars of {}", holder.name);
            nodes.extend(definitions(&name, key.origin(), &frame, vec![layer]));
        }
        if let Some(call) = call {
            nodes.push(Node::Task(Arc::new(task(item, call, &fields, frame)?)));
        } else if let Some(name) = fields.get("include_tasks") {
            nodes.extend(self.include(name, &frame)?);
        } else {
            nodes.push(Node::Block(Block {
                body: self.list(fields.get("block"), &frame)?,
                rescue: self.list(fields.get("rescue"), &frame)?,
                always: self.list(fields.get("always"), &frame)?,
            }));
        }
        Ok(())
    }

    fn include(&mut self, written: &Value, frame: &Frame) -> Result<Vec<Node>> {
        let name = as_text(written, "'include_tasks'")?;
        let (beside, home) = (frame.folder(), frame.kubekey_home());
        let folders =
            [beside.to_owned(), beside.join("tasks"), home.to_owned(), home.join("tasks")];
        let Some(file) = self.first_file(folders.iter().map(|folder| under(folder, &name))) else {
            let places =
                "beside this file, in the folder of its role or playbook, or in 'tasks' there";
            let error = not_found("file of tasks", &name, places);
            if name.is_pending() {
                return Err(error.with_hint("KubeKey doesn't render the name of an include"));
            }
            return Err(error);
        };
        if frame.files.contains(&file) {
            return Err(cycle("files", &frame.files, &file).at(name.origin()));
        }
        self.file_of_tasks(&file, frame)
    }
}

/// The step that writes `layers`, unless they are empty.
pub(super) fn definitions(
    name: &str,
    origin: Origin,
    frame: &Frame,
    mut layers: Vec<Layer>,
) -> Option<Node> {
    layers.retain(|layer| !layer.vars.is_empty());
    if layers.is_empty() {
        return None;
    }
    let mut task = Task::default();
    task.name = name.into();
    task.origin = origin;
    task.call.module = "vars".into();
    task.frame = frame.clone();
    task.defines = layers;
    Some(Node::Task(Arc::new(task)))
}

/// The task that `gather_facts` stands for.
pub(super) fn gathering(origin: Origin, frame: &Frame) -> Task {
    let mut task = Task::default();
    task.name = "gather_facts".into();
    task.origin = origin;
    task.call.module = "setup".into();
    task.frame = frame.clone();
    // It ignores tags, and a play's `run_once`.
    task.frame.keywords = Default::default();
    task.is_gathering = true;
    task
}

fn task(written: &Value, call: Call, fields: &Map, frame: Frame) -> Result<Task> {
    let plain_text = |name: &str| {
        let text =
            fields.get(name).map(|value| as_text(value, &format!("'{name}'"))).transpose()?;
        Ok::<_, Error>(text.map(Value::into_plain))
    };
    let mut task = Task::default();
    task.name = plain_text("name")?.unwrap_or_default();
    task.origin = written.origin();
    task.written = written.clone();
    task.call = call;
    task.frame = frame;
    task.register = plain_text("register")?.filter(|name| name.as_str() != Some(""));
    if let Some(failed_when) = fields.get("failed_when") {
        task.failed_when = conditions(failed_when, "'failed_when'")?;
    }
    if let Some(retries) = fields.get("retries") {
        if retries.as_i64().is_none() {
            return Err(wrong_type(&retries.clone().into_plain(), "'retries'", "a number"));
        }
        task.retries = Some(retries.clone());
    }
    if let Some(items) = fields.get("loop") {
        if items.as_list().is_none() && items.as_written().is_none() {
            return Err(wrong_type(items, "'loop'", "a list or a template"));
        }
        task.repeat = Some(Loop { lookup: None, items: with_sorted_keys(items) });
    }
    Ok(task)
}

/// Takes the module and its arguments out of a task's fields.
fn take_call(fields: &mut Map, origin: Origin) -> Result<Call> {
    let modules: Vec<_> =
        fields.cloned().filter(|(key, _)| MODULES.contains(&&*key.text())).collect();
    match modules.as_slice() {
        [(module, arguments)] => {
            fields.remove_key(module);
            let args = arguments_of(&module.text(), arguments)?;
            Ok(Call { module: module.clone(), args, ..Call::default() })
        }
        [(first, _), (second, _), ..] => {
            let (origin, first, second) = (second.origin(), first.shown(), second.shown());
            let message = format!("a task takes one module, not both '{first}' and '{second}'");
            Err(Error::syntax(message).at(origin))
        }
        [] => {
            let is_keyword =
                |name: &str| TASK.keywords.contains(&name) || crate::playbook::is_keyword(name);
            let Some(other) = fields.keys().find(|key| !is_keyword(&key.text())) else {
                return Err(Error::syntax("this task names no module").at(origin));
            };
            let name = other.shown();
            Err(Error::unsupported(format!("KubeKey has no module '{name}'"))
                .at(other.origin())
                .suggesting(&name, MODULES)
                .with_hint("for an Ansible playbook, add --dialect ansible"))
        }
    }
}

fn arguments_of(module: &str, written: &Value) -> Result<Map> {
    let what = format!("the arguments of '{module}'");
    let mut args = match (module, with_sorted_keys(written).kind()) {
        ("command" | "shell", _) => Map::from_iter([("cmd", as_text(written, &what)?)]),
        ("include_vars", _) => Map::from_iter([("file", as_text(written, &what)?)]),
        (_, Kind::Map(args)) => Map::clone(args),
        (_, Kind::Null) => Map::new(),
        _ => {
            let error = wrong_type(&written.clone().into_plain(), &what, "a map");
            return Err(error.with_hint("for an Ansible playbook, add --dialect ansible"));
        }
    };
    if module == "assert"
        && let Some(that) = args.get("that")
    {
        let that = Value::from(keywords::conditions(that, "'that'")?).at(that.origin());
        args.insert("that", that);
    }
    Ok(args)
}
