//! A module's name and arguments, in each of the ways that a task can spell them.

use super::syntax::wrong_type;
use crate::error::Result;
use crate::format;
use crate::template::builtin_name;
use crate::value::{Kind, Map, Value};

/// Modules whose arguments are a command line.
const COMMAND_LINE: &[&str] = &[
    "command",
    "shell",
    "script",
    "raw",
    "win_command",
    "win_shell",
    "ansible.windows.win_command",
    "ansible.windows.win_shell",
];

/// Other modules whose free-form text is an argument, and not a template for all of them.
const TAKES_ONE_NAME: &[&str] = &["meta", "include_vars", "include_tasks", "import_tasks"];

/// A module and its arguments, not yet rendered.
#[derive(Clone, Debug, Default)]
pub(crate) struct Call {
    /// The module's name as written. After `action`, it may be a template.
    pub module: Value,
    /// The named arguments. Free-form text is under [`Call::FREE_FORM`].
    pub args: Map,
    /// Templates that give a whole map of arguments. `args` wins over them.
    pub templated_args: Vec<Value>,
    /// The one of them that is written as free-form text, which an action plugin may take as such.
    pub templated_words: Option<Value>,
}

impl Call {
    /// The argument that holds free-form text, such as a command line.
    pub const FREE_FORM: &str = "_raw_params";

    /// The module's name without `ansible.builtin.`.
    pub fn name(&self) -> &str {
        match self.module.as_written() {
            Some(name) => builtin_name(name),
            None => "",
        }
    }

    /// The folder that `with_first_found` looks in first, which goes by the module's name.
    pub fn subfolder(&self) -> &'static str {
        if self.name().contains("template") {
            "templates"
        } else if self.name().contains("var") {
            "vars"
        } else {
            "files"
        }
    }

    /// `module: arguments`, with the task's `args` keyword beneath.
    pub(super) fn parse(module: &Value, arguments: &Value, args_keyword: &Value) -> Result<Self> {
        let mut call = Self { module: module.clone(), ..Self::default() };
        call.add_map(args_keyword, "'args'")?;
        match arguments.kind() {
            Kind::Str(_) | Kind::Template(_) => call.add_words(arguments)?,
            Kind::Map(_) | Kind::Null => call.add_map(arguments, "")?,
            Kind::Vault(_) if COMMAND_LINE.contains(&call.name()) => {
                call.args.insert(Self::FREE_FORM, arguments);
            }
            _ => {
                let what = format!("the arguments of '{}'", module.shown());
                return Err(wrong_type(arguments, &what, "text or a map"));
            }
        }
        Ok(call)
    }

    /// `action: module arguments`, or a map with the key `module`.
    pub(super) fn parse_action(action: &Value, args_keyword: &Value) -> Result<Self> {
        let line = action.get("module").unwrap_or(action);
        let Some(text) = line.as_written() else {
            return Err(wrong_type(line, "'action'", "text or a map with 'module'"));
        };
        let (module, words) = split_module(text.trim());
        let mut call = Self { module: part_of(line, module), ..Self::default() };
        call.add_map(args_keyword, "'args'")?;
        // The map's own keys give way to the words after the module, and those to its `args`.
        for (key, value) in action.as_map().into_iter().flat_map(Map::iter) {
            if !matches!(key.as_str(), Some("module" | "args")) {
                call.args.insert(key, value);
            }
        }
        call.add_words(&part_of(line, words))?;
        match action.get("args") {
            Some(args) if args.as_written().is_some() => call.add_words(args)?,
            Some(args) => call.add_map(args, "'args'")?,
            None => {}
        }
        Ok(call)
    }

    fn add_map(&mut self, arguments: &Value, what: &str) -> Result<()> {
        match arguments.kind() {
            Kind::Null => {}
            Kind::Map(map) => self.args.extend(map.cloned()),
            Kind::Template(_) => self.templated_args.push(arguments.clone()),
            _ => return Err(wrong_type(arguments, what, "a map")),
        }
        Ok(())
    }

    /// Takes arguments that are written as `key=value` words, with or without free-form text.
    fn add_words(&mut self, words: &Value) -> Result<()> {
        let is_command = COMMAND_LINE.contains(&self.name());
        let parsed = if is_command {
            format::parse_command_line(&words.text())
        } else {
            format::parse_key_values(&words.text())
        };
        let parsed = parsed.map_err(|error| error.at(words.origin()))?;
        for (key, value) in parsed.pairs.iter() {
            let value = match value.as_written() {
                Some(text) => part_of(words, text),
                None => value.clone(),
            };
            self.args.insert(key.clone().at(words.origin()), value);
        }
        if parsed.free_form.is_empty() {
            return Ok(());
        }
        let rest = part_of(words, &parsed.free_form);
        if rest.is_pending() && !is_command && !TAKES_ONE_NAME.contains(&self.name()) {
            self.templated_args.push(rest.clone());
            self.templated_words = Some(rest);
        } else {
            self.args.insert(Self::FREE_FORM, rest);
        }
        Ok(())
    }
}

/// The module's name in the text of `action`, and the words after it. A name in braces may hold
/// spaces.
fn split_module(line: &str) -> (&str, &str) {
    let braces_end = if line.starts_with("{{") { line.find("}}").unwrap_or(0) } else { 0 };
    match line[braces_end..].find(char::is_whitespace) {
        Some(space) => (&line[..braces_end + space], line[braces_end + space..].trim_start()),
        None => (line, ""),
    }
}

/// A part of `whole`, with its place and secrecy. Parts of `!unsafe` text stay plain.
fn part_of(whole: &Value, part: &str) -> Value {
    let part = if whole.is_trusted() { Value::template(part) } else { part.into() };
    part.at(whole.origin()).secret_if(whole.is_secret())
}
