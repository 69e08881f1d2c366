//! The references in plays, tasks and a role's metadata.

use super::Holder;
use super::files::Content;
use super::reader::{DELIMITERS, Reader, glob_of};
use crate::format;
use crate::playbook::{Call, is_keyword};
use crate::template::{Form, Guard, builtin_name};
use crate::value::{Map, Value};

/// The arguments of `add_host` that are no variables.
const HOST_OPTIONS: [&str; 6] = ["name", "host", "hostname", "groups", "group", "groupname"];

impl Reader<'_> {
    /// A list of plays, blocks or tasks. Their keywords don't clash, so one reader does for all.
    pub fn tasks(&mut self, list: &Value) {
        for fields in list.children().filter_map(Value::as_map) {
            for (key, value) in fields.iter() {
                self.field(builtin_name(&key.text()), value);
            }
        }
    }

    pub fn metadata(&mut self, document: &Value) {
        if let Some(dependencies) = document.get("dependencies") {
            self.roles(dependencies);
        }
        for entry_point in document.get("argument_specs").into_iter().flat_map(Value::children) {
            for key in
                entry_point.get("options").and_then(Value::as_map).into_iter().flat_map(Map::keys)
            {
                self.define(&key.text(), key, Holder::ArgumentSpec);
            }
        }
    }

    fn field(&mut self, key: &str, value: &Value) {
        match key {
            "block" | "rescue" | "always" | "tasks" | "pre_tasks" | "post_tasks" | "handlers" => {
                self.tasks(value);
            }
            "when" | "changed_when" | "failed_when" | "until" | "break_when" => {
                for condition in value.one_or_many() {
                    self.scalar(condition, Form::Condition, Holder::Condition);
                }
            }
            "hosts" => {
                self.host_pattern(value);
                self.templates(value, Holder::Task);
            }
            "roles" => self.roles(value),
            "vars" => self.variables(value, Holder::Variables),
            "register" | "loop_var" | "index_var" => self.define_named(value, Holder::Task),
            "loop_control" | "apply" => {
                for (key, value) in value.as_map().into_iter().flat_map(Map::iter) {
                    self.field(&key.text(), value);
                }
            }
            "vars_prompt" => {
                for name in value.one_or_many().iter().filter_map(|prompt| prompt.get("name")) {
                    self.define_named(name, Holder::Variables);
                }
                self.templates(value, Holder::Task);
            }
            "vars_files" => {
                for name in value.one_or_many().iter().flat_map(Value::one_or_many) {
                    self.mention_file(name, Content::Variables(Holder::Variables));
                }
                self.templates(value, Holder::Task);
            }
            module => self.call(module, value),
        }
    }

    fn roles(&mut self, list: &Value) {
        for role in list.children() {
            let Some(fields) = role.as_map() else {
                self.templates(role, Holder::Task);
                continue;
            };
            for (key, value) in fields.iter() {
                let name = key.text();
                if matches!(&*name, "role" | "name" | "vars")
                    || key.as_str().is_some_and(is_keyword)
                {
                    self.field(&name, value);
                } else {
                    self.variable(key, value, Holder::Parameter);
                }
            }
        }
    }

    /// A module with its arguments, or a keyword that is only rendered.
    fn call(&mut self, module: &str, written: &Value) {
        if written.as_map().is_none() {
            self.templates(written, Holder::Task);
        }
        let args = arguments(module, written);
        for (key, value) in args.iter() {
            // The words of `a=b` have no place of their own.
            let within = if written.as_map().is_some() { key } else { written };
            match (module, &*key.text()) {
                ("assert", "that") => self.field("when", value),
                ("debug", "var") if !value.is_pending() => self.shown_variable(value),
                ("include_tasks" | "include_role", "apply") => self.field("apply", value),
                _ if written.as_map().is_some() => self.templates(value, Holder::Task),
                _ => {}
            }
            match (module, &*key.text()) {
                ("set_fact", "cacheable" | Call::FREE_FORM) => {}
                ("add_host", name) if HOST_OPTIONS.contains(&name) => {}
                ("set_fact" | "add_host", name) => self.define(name, within, Holder::Task),
                ("include_vars", "name") => self.define_named(value, Holder::Task),
                ("include_vars", "file" | Call::FREE_FORM) => {
                    self.mention_file(value, Content::Variables(Holder::Variables));
                }
                ("include_vars", "dir") => {
                    let files = format!("{}/*", glob_of(value, self.loader).trim_end_matches('/'));
                    self.mention(files, Content::Variables(Holder::Variables));
                }
                ("template", "src") => {
                    let is_delimiter =
                        |(key, _): &(Value, Value)| DELIMITERS.contains(&&*key.text());
                    let settings = args.cloned().filter(is_delimiter).collect();
                    self.mention_file(value, Content::Template(Some(settings)));
                }
                _ => {}
            }
        }
    }

    /// `debug` doesn't fail on a variable that is missing.
    fn shown_variable(&mut self, expression: &Value) {
        let first = self.found.references.len();
        self.scalar(expression, Form::Expression, Holder::Task);
        for reference in &mut self.found.references[first..] {
            reference.guard = Some(Guard::Default);
        }
    }

    fn define_named(&mut self, name: &Value, holder: Holder) {
        if let Some(text) = name.as_written() {
            self.define(text, name, holder);
        }
    }

    fn mention_file(&mut self, name: &Value, content: Content) {
        self.mention(glob_of(name, self.loader), content);
    }
}

/// The arguments as a map, also where a module that matters here has them as `key=value` words.
fn arguments(module: &str, written: &Value) -> Map {
    if let Some(map) = written.as_map() {
        return map.clone();
    }
    let mut args = Map::new();
    if matches!(module, "set_fact" | "add_host" | "include_vars" | "template" | "debug" | "assert")
        && let Some(words) = written.as_written()
        && let Ok(parsed) = format::parse_key_values(words)
    {
        let placed = |text: &str| Value::template(text).at(written.origin());
        args.extend(parsed.pairs.cloned().map(|(key, value)| (key, placed(&value.text()))));
        if !parsed.free_form.is_empty() {
            args.insert(Call::FREE_FORM, placed(&parsed.free_form));
        }
    }
    args
}
