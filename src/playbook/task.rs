//! One task, with everything that it inherits.

use super::call::Call;
use super::frame::Frame;
use super::include::{Include, IncludeKind};
use super::keywords::{self, Keyword, Shape};
use super::syntax::{as_key, as_map, check_variable_name, given};
use crate::error::{Error, Result};
use crate::layer::Layer;
use crate::value::{Map, Origin, Value};

/// The keywords that a task doesn't inherit.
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

/// A task or a handler. Its values are as they were written.
#[derive(Debug, Default)]
pub(crate) struct Task {
    /// Its `name`, or null.
    pub name: Value,
    /// Where it starts.
    pub origin: Origin,
    /// The whole task.
    pub written: Value,
    /// The module and its arguments, for includes too.
    pub call: Call,
    include: Option<Include>,
    /// What it inherits, with its own keywords and `vars` last.
    pub frame: Frame,
    /// Its `loop` or `with_*`.
    pub repeat: Option<Loop>,
    pub loop_control: LoopControl,
    /// The variable that takes its result.
    pub register: Option<Value>,
    pub changed_when: Vec<Value>,
    pub failed_when: Vec<Value>,
    pub until: Vec<Value>,
    pub retries: Option<Value>,
    pub delay: Option<Value>,
    /// Its `async`.
    pub background: Option<Value>,
    pub poll: Option<Value>,
    /// The topics that a handler listens to.
    pub listen: Vec<Value>,
    /// Whether it is a handler, or was included by one.
    pub is_handler: bool,
    /// In KubeKey, the variables that this step writes in place of calling a module.
    pub defines: Vec<Layer>,
    /// In KubeKey, whether it stands for a play's `gather_facts`.
    pub is_gathering: bool,
}

/// What a task loops over.
#[derive(Debug)]
pub(crate) struct Loop {
    /// The lookup after `with_`, or none for `loop`.
    pub lookup: Option<String>,
    /// The list, or the lookup's terms.
    pub items: Value,
}

/// The options of `loop_control`, as written.
#[derive(Debug, Default)]
pub(crate) struct LoopControl {
    pub loop_var: Option<Value>,
    pub index_var: Option<Value>,
    pub label: Option<Value>,
    pub pause: Option<Value>,
    pub extended: Option<Value>,
    pub extended_allitems: Option<Value>,
    pub break_when: Vec<Value>,
}

impl Task {
    /// Its include or import, if it is one.
    pub fn include(&self) -> Option<&Include> {
        self.include.as_ref()
    }

    /// Whether it is an `import_tasks` or `import_role`, which runs nothing itself.
    pub fn is_import(&self) -> bool {
        self.include().is_some_and(|include| include.is_static)
    }

    pub(super) fn parse(written: &Value, outer: &Frame, is_handler: bool) -> Result<Self> {
        let fields = as_map(written, "a task")?;
        let mut task = Self {
            origin: written.origin(),
            written: written.clone(),
            frame: outer.clone(),
            is_handler,
            ..Self::default()
        };
        // What is no keyword must be the module.
        let mut others = Vec::new();
        for (key, value) in fields.iter() {
            if !task.frame.take(key, value)? && !task.take(key, value)? {
                others.push((key, value));
            }
        }
        task.call = match others[..] {
            [] => return Err(Error::syntax("this task names no module").at(task.origin)),
            [(key, value)] => task.parse_call(key, value, fields)?,
            [(first, _), (second, _), ..] => return Err(two_modules(first, second)),
        };
        task.include = Include::parse(&task, fields, outer)?;
        if let Some(include) = &task.include
            && !include.is_static
        {
            // An include's `vars` beat `set_fact` for its own name and conditions too.
            task.frame.parameters.clone_from(&include.inherited.parameters);
            if include.kind == IncludeKind::Role {
                task.frame.repeat_role_parameters();
            }
        }
        Ok(task)
    }

    fn parse_call(&mut self, key: &Value, value: &Value, fields: &Map) -> Result<Call> {
        let args = fields.get("args").unwrap_or(&Value::NULL);
        match key.as_str() {
            Some("action") => Call::parse_action(value, args),
            Some("local_action") => {
                self.frame.keywords.add(Keyword::DelegateTo, &"localhost".into())?;
                Call::parse_action(value, args)
            }
            _ => Call::parse(key, value, args),
        }
    }

    /// Takes one field if it is a keyword that only tasks have, and says whether it was.
    fn take(&mut self, key: &Value, value: &Value) -> Result<bool> {
        let name = key.as_str().unwrap_or_default();
        let number = || -> Result<Option<Value>> {
            keywords::check(value, name, Shape::Number)?;
            Ok(given(value))
        };
        match name {
            "args" => {}
            "name" => self.name = value.clone(),
            "async" => self.background = number()?,
            "poll" => self.poll = number()?,
            "retries" => self.retries = number()?,
            "delay" => self.delay = number()?,
            "changed_when" => self.changed_when = value.one_or_many().to_vec(),
            "failed_when" => self.failed_when = value.one_or_many().to_vec(),
            "until" => self.until = value.one_or_many().to_vec(),
            "listen" if self.is_handler => self.listen = value.one_or_many().to_vec(),
            "listen" => return Err(Error::syntax("only a handler takes 'listen'").at(key.origin())),
            "loop_control" => self.loop_control = LoopControl::parse(value)?,
            "loop" | "register" if value.is_null() => {}
            "register" => {
                check_variable_name(value)?;
                self.register = Some(as_key(value));
            }
            _ if name == "loop" || name.starts_with("with_") => {
                self.take_loop(name, value).map_err(|error| error.at(key.origin()))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_loop(&mut self, keyword: &str, items: &Value) -> Result<()> {
        if self.repeat.is_some() {
            return Err(Error::syntax(format!("'{keyword}' is this task's second loop")));
        }
        if items.is_null() {
            return Err(Error::syntax(format!("'{keyword}' needs a value")));
        }
        let lookup = keyword.strip_prefix("with_").map(str::to_owned);
        self.repeat = Some(Loop { lookup, items: items.clone() });
        Ok(())
    }
}

/// One of the two is most likely a misspelt keyword.
fn two_modules(first: &Value, second: &Value) -> Error {
    let known = || keywords::names().chain(TASK_KEYWORDS.iter().copied());
    let origin = second.origin();
    let (first, second) = (first.shown(), second.shown());
    let message =
        format!("a task takes one module, but neither '{first}' nor '{second}' is a task keyword");
    Error::syntax(message).at(origin).suggesting(&first, known()).suggesting(&second, known())
}

impl LoopControl {
    fn parse(written: &Value) -> Result<Self> {
        let mut control = Self::default();
        for (key, value) in as_map(written, "'loop_control'")?.iter() {
            match key.as_str().unwrap_or_default() {
                "loop_var" => control.loop_var = given(&as_key(value)),
                "index_var" => control.index_var = given(&as_key(value)),
                "label" => control.label = given(value),
                "pause" => control.pause = given(value),
                "extended" => control.extended = given(value),
                "extended_allitems" => control.extended_allitems = given(value),
                "break_when" => control.break_when = value.one_or_many().to_vec(),
                _ => {
                    let message = format!("loop_control has no option '{}'", key.shown());
                    return Err(Error::syntax(message).at(key.origin()));
                }
            }
        }
        Ok(control)
    }
}
