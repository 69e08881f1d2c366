//! Which keywords do something in KubeKey, and where.

use super::documents::as_text;
use crate::error::{Error, Result};
use crate::playbook::syntax::{as_list, wrong_type};
use crate::playbook::{Frame, Keyword};
use crate::value::{Kind, Map, Value, python};

/// Something that takes keywords.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    /// As a message calls it.
    pub name: &'static str,
    /// All others have no effect. KubeKey ignores `no_log` too, and kkvars doesn't.
    pub keywords: &'static [&'static str],
}

pub(super) const IMPORT: Holder =
    Holder { name: "import_playbook", keywords: &["name", "import_playbook"] };

pub(super) const PLAY: Holder = Holder {
    name: "a play",
    keywords: &[
        "name",
        "hosts",
        "gather_facts",
        "serial",
        "run_once",
        "vars",
        "vars_files",
        "tags",
        "no_log",
        "pre_tasks",
        "roles",
        "tasks",
        "post_tasks",
    ],
};

pub(super) const ROLE: Holder =
    Holder { name: "a role", keywords: &["name", "role", "vars", "when", "tags", "no_log"] };

pub(super) const BLOCK: Holder = Holder {
    name: "a block",
    keywords: &["name", "block", "rescue", "always", "vars", "when", "tags", "run_once", "no_log"],
};

pub(super) const INCLUDE: Holder = Holder {
    name: "include_tasks",
    keywords: &["name", "include_tasks", "vars", "when", "tags", "run_once", "no_log"],
};

pub(super) const TASK: Holder = Holder {
    name: "a task",
    keywords: &[
        "name",
        "vars",
        "when",
        "tags",
        "run_once",
        "no_log",
        "loop",
        "register",
        "register_type",
        "retries",
        "ignore_errors",
        "failed_when",
        "delegate_to",
    ],
};

impl Holder {
    /// Those of `fields` that do something. A warning for each of the others joins `idle`.
    pub fn effective(self, fields: &Map, idle: &mut Vec<Error>) -> Map {
        let mut effective = Map::new();
        for (key, value) in fields.iter() {
            if !self.keywords.contains(&&*key.text()) {
                let name = key.shown();
                let message = format!("'{name}' has no effect on {} in KubeKey", self.name);
                idle.push(
                    Error::invalid(message).at(key.origin()).suggesting(&name, self.keywords),
                );
            } else if !value.is_null() {
                effective.insert(key, value);
            }
        }
        effective
    }
}

/// `outer` with the keywords among `fields` that a frame keeps.
pub(super) fn inner_frame(outer: &Frame, fields: &Map) -> Result<Frame> {
    let mut frame = outer.clone();
    if let Some(when) = fields.get("when") {
        frame.keywords.add(Keyword::When, &conditions(when, "'when'")?.into())?;
    }
    if let Some(tags) = fields.get("tags") {
        let tags = as_list(tags, "'tags'")?.iter().map(|tag| as_text(tag, "a tag"));
        frame.keywords.add(Keyword::Tags, &tags.collect::<Result<Value>>()?.into_plain())?;
    }
    // Nothing inside can turn one of these off again.
    for keyword in [Keyword::RunOnce, Keyword::NoLog, Keyword::IgnoreErrors] {
        if is_on(fields, keyword.name())? {
            frame.keywords.add(keyword, &true.into())?;
        }
    }
    if let Some(delegate) = fields.get("delegate_to") {
        frame.keywords.add(Keyword::DelegateTo, &as_text(delegate, "'delegate_to'")?)?;
    }
    Ok(frame)
}

/// Whether a flag is there and true. It can't be a template.
pub(super) fn is_on(fields: &Map, name: &str) -> Result<bool> {
    let Some(written) = fields.get(name) else { return Ok(false) };
    let flag = written.clone().into_plain();
    python::boolean(&flag).ok_or_else(|| wrong_type(&flag, &format!("'{name}'"), "true or false"))
}

/// Each condition as a template. One without braces gets them.
pub(super) fn conditions(written: &Value, what: &str) -> Result<Vec<Value>> {
    let mut conditions = Vec::new();
    for condition in written.one_or_many() {
        let text = as_text(condition, what)?;
        conditions.push(match text.kind() {
            Kind::Str(bare) => {
                let braced = Value::template(format!("{{{{ {bare} }}}}"));
                braced.at(text.origin()).secret_if(text.is_secret())
            }
            _ => text,
        });
    }
    Ok(conditions)
}
