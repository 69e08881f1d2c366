//! A module's name and arguments, in each of the ways that a task can spell them.

use arcstr::ArcStr;

use super::{builtin_name, wrong_type};
use crate::error::Result;
use crate::format;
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

/// A module and its arguments, not yet rendered.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The module's name as written. After `action`, it may be a template.
    pub module: Value,
    /// The named arguments. Free-form text is under [`Call::FREE_FORM`].
    pub args: Map,
    /// Templates that give a whole map of arguments. `args` wins over them.
    pub templated_args: Vec<Value>,
}

impl Call {
    /// The argument that holds free-form text, such as a command line.
    pub const FREE_FORM: &str = "_raw_params";

    /// The module's name without `ansible.builtin.`.
    pub fn name(&self) -> &str {
        builtin_name(self.module.as_written().map_or("", ArcStr::as_str))
    }

    /// The folder that `with_first_found` looks in first, which goes by the module's name.
    #[cfg(any(feature = "run", feature = "localize"))]
    pub(crate) fn subfolder(&self) -> &'static str {
        let kinds = [("template", "templates"), ("var", "vars")];
        kinds
            .iter()
            .find(|(word, _)| self.name().contains(word))
            .map_or("files", |(_, folder)| folder)
    }

    /// `module: arguments`, with the task's `args` keyword beneath.
    pub(super) fn parse(module: &Value, arguments: &Value, args_keyword: &Value) -> Result<Self> {
        let mut call = Self { module: module.clone(), ..Self::default() };
        call.add_map(args_keyword, "'args'")?;
        match arguments.kind() {
            Kind::Str(_) | Kind::Template(_) => call.add_words(arguments)?,
            Kind::Map(_) | Kind::Null => call.add_map(arguments, "")?,
            Kind::Vault(_) if COMMAND_LINE.contains(&call.name()) => {
                drop(call.args.insert(Self::FREE_FORM, arguments))
            }
            _ => {
                return Err(wrong_type(
                    arguments,
                    &format!("the arguments of '{module}'"),
                    "text or a map",
                ));
            }
        }
        Ok(call)
    }

    /// `action: module arguments`, or a map with the key `module`.
    pub(super) fn parse_action(action: &Value, args_keyword: &Value) -> Result<Self> {
        let line = action.get("module").unwrap_or(action);
        let text = line
            .as_written()
            .ok_or_else(|| wrong_type(line, "'action'", "text or a map with 'module'"))?
            .trim();
        let name_from = if text.starts_with("{{") { text.find("}}").unwrap_or(0) } else { 0 };
        let end = text.char_indices().find(|(at, c)| *at >= name_from && c.is_whitespace());
        let (module, words) = text.split_at(end.map_or(text.len(), |(at, _)| at));
        let mut call =
            Self::parse(&like(line, module), &like(line, words.trim_start()), args_keyword)?;
        for (key, value) in action.as_map().into_iter().flat_map(Map::iter) {
            match key.as_str() {
                Some("module") => {}
                Some("args") if value.as_written().is_some() => call.add_words(value)?,
                Some("args") => call.add_map(value, "'args'")?,
                _ => drop(call.args.insert(key, value)),
            }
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

    fn add_words(&mut self, words: &Value) -> Result<()> {
        let text = words.as_written().map_or("", ArcStr::as_str);
        let is_command = COMMAND_LINE.contains(&self.name());
        let parsed = if is_command {
            format::parse_command_line(text)
        } else {
            format::parse_key_values(text)
        };
        let parsed = parsed.map_err(|error| error.at(words.origin()))?;
        for (key, value) in parsed.pairs.iter() {
            let value = value.as_written().map_or_else(|| value.clone(), |text| like(words, text));
            self.args.insert(key.clone().at(words.origin()), value);
        }
        if parsed.free_form.is_empty() {
            return Ok(());
        }
        let rest = like(words, &parsed.free_form);
        if rest.is_pending()
            && !is_command
            && !matches!(self.name(), "meta" | "include_vars" | "include_tasks" | "import_tasks")
        {
            self.templated_args.push(rest);
        } else {
            self.args.insert(Self::FREE_FORM, rest);
        }
        Ok(())
    }
}

/// A part of `whole`, with its place and secrecy. Parts of `!unsafe` text stay plain.
fn like(whole: &Value, part: &str) -> Value {
    let part = if whole.is_trusted() { Value::template(part) } else { part.into() };
    part.at(whole.origin()).secret_if(whole.is_secret())
}
