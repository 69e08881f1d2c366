//! The references in a KubeKey project's files. Its settings are deep inside a few maps, so each
//! is also kept under its dotted path.

use std::ops::Range;

use super::{Reader, glob_of_parts};
use crate::inspect::origin_of;
use crate::inspect::refs::files::Content;
use crate::inspect::refs::{Holder, Reference};
use crate::playbook::kubekey::documents;
use crate::template::go::{self, Located};
use crate::template::{References, VariableRead};
use crate::value::{Map, Origin, Step, Value};

impl Reader<'_> {
    pub(super) fn kubekey_file(&mut self, content: &Content) {
        if let Content::Template(_) = content {
            let start = self.source.line(0);
            return self.go_template(self.text, start, Holder::Template, |_, span| Some(span));
        }
        let Ok(document) = documents::parse(&self.text.into(), self.source, self.loader) else {
            return self.unread(self.text, self.source.line(1));
        };
        match content {
            _ if document.as_list().is_some() => self.kubekey_entries(&document),
            Content::Variables(holder) => self.kubekey_variables(&document, *holder),
            Content::Metadata => {
                self.kubekey_entries(document.get("dependencies").unwrap_or(&Value::NULL));
            }
            _ => {}
        }
    }

    /// A list of plays, roles, blocks or tasks.
    fn kubekey_entries(&mut self, list: &Value) {
        for (key, value) in list.children().filter_map(Value::as_map).flat_map(Map::iter) {
            self.kubekey_field(&key.text(), value);
        }
    }

    fn kubekey_field(&mut self, key: &str, value: &Value) {
        let option = |name| value.get(name).unwrap_or(&Value::NULL);
        match key {
            "name" | "include_tasks" => {}
            "block" | "rescue" | "always" | "tasks" | "pre_tasks" | "post_tasks" | "roles" => {
                self.kubekey_entries(value);
            }
            "when" | "failed_when" => self.go_conditions(value, Holder::Condition),
            "vars" => self.kubekey_variables(value, Holder::Variables),
            "set_fact" => self.kubekey_variables(value, Holder::Task),
            "register" if let Some(name) = value.as_str() => self.define(name, value, Holder::Task),
            "add_hostvars" => {
                self.go_templates(option("hosts"), Holder::Task);
                self.kubekey_variables(option("vars"), Holder::Task);
            }
            "assert" => {
                self.go_conditions(option("that"), Holder::Condition);
                self.go_templates(option("fail_msg"), Holder::Task);
                self.go_templates(option("success_msg"), Holder::Task);
            }
            "debug" if value.get("var").is_some() => {
                self.go_conditions(option("var"), Holder::Task)
            }
            "vars_files" => {
                for name in value.children().filter_map(Value::as_written) {
                    let glob = go::references(name).map(|found| glob_of_parts(&found.output));
                    self.mention(glob.unwrap_or_default(), Content::Variables(Holder::Variables));
                }
                self.go_templates(value, Holder::Task);
            }
            _ => self.go_templates(value, Holder::Task),
        }
    }

    fn kubekey_variables(&mut self, vars: &Value, holder: Holder) {
        for (key, value) in vars.as_map().into_iter().flat_map(Map::iter) {
            self.kubekey_variable(key, value, holder);
            self.go_templates(value, holder);
        }
    }

    pub(super) fn kubekey_variable(&mut self, key: &Value, value: &Value, holder: Holder) {
        let definition = self.kubekey_definition(key.text().into_owned(), key, value, holder);
        self.keys_inside(&definition.name, value, holder);
        self.found.references.push(definition);
    }

    fn keys_inside(&mut self, path: &str, value: &Value, holder: Holder) {
        if value.is_secret() {
            return;
        }
        for (key, item) in value.as_map().into_iter().flat_map(Map::iter) {
            let inner = format!("{path}.{}", key.text());
            self.keys_inside(&inner, item, holder);
            let definition = self.kubekey_definition(inner, key, item, holder);
            self.found.paths.push(definition);
        }
    }

    fn kubekey_definition(
        &self,
        name: String,
        key: &Value,
        value: &Value,
        holder: Holder,
    ) -> Reference {
        let key = key.clone().at(origin_of(key, value));
        let span = self.occurrence(self.bytes_of(&key), &key.text(), 0);
        let (origin, span) = self.place(span, key.origin());
        Reference { is_definition: true, ..Reference::new(name, holder, origin, span) }
    }

    fn go_conditions(&mut self, conditions: &Value, holder: Holder) {
        for condition in conditions.one_or_many() {
            match condition.as_str() {
                Some(bare) => self.go_scalar(condition, &format!("{{{{ {bare} }}}}"), holder),
                None => self.go_templates(condition, holder),
            }
        }
    }

    fn go_templates(&mut self, value: &Value, holder: Holder) {
        match value.as_written() {
            Some(source) if value.is_pending() => self.go_scalar(value, source, holder),
            _ => {
                for child in value.children() {
                    self.go_templates(child, holder);
                }
            }
        }
    }

    fn go_scalar(&mut self, value: &Value, source: &str, holder: Holder) {
        // Quotes, escapes and folding move the text, but keep the order of its words.
        let bytes = self.bytes_of(value);
        self.go_template(source, value.origin(), holder, |this, span| {
            let word = source.get(span.clone()).filter(|word| !word.is_empty())?;
            this.occurrence(bytes.clone(), word, source.get(..span.start)?.matches(word).count())
        });
    }

    /// `locate` turns a span of the template into one of the file.
    fn go_template(
        &mut self,
        source: &str,
        start: Origin,
        holder: Holder,
        locate: impl Fn(&Self, Range<usize>) -> Option<Range<usize>>,
    ) {
        let found = if go::is_template(source) {
            go::references(source)
        } else {
            Ok(References::default())
        };
        let reads = match found {
            Ok(references) => references.variables,
            Err(Located { error, line }) => {
                self.unread(source, start);
                if !self.is_secret {
                    let place = if start.line().is_some() { start } else { self.source.line(line) };
                    self.found.faults.push(error.at(place));
                }
                return;
            }
        };
        for read in reads {
            let (origin, span) = self.place(locate(self, read.name.span.clone()), start);
            let name = read.name.text().unwrap_or("*").to_owned();
            let through_hostvars = read.through_hostvars;
            let used = Reference { through_hostvars, ..Reference::new(name, holder, origin, span) };
            self.found.paths.push(Reference { name: dotted(&read), ..used.clone() });
            self.found.references.push(used);
        }
    }
}

/// A read's path, as far as it is written out.
fn dotted(read: &VariableRead) -> String {
    let mut path = read.name.text().unwrap_or("*").to_owned();
    for key in &read.keys {
        let Some(Step::Key(key)) = key else { break };
        path.push('.');
        path.push_str(key);
    }
    path
}
