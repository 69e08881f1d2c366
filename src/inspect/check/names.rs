//! Names that a template completes, such as `os_{{ ansible_os_family }}`.

use foldhash::HashSet;

use crate::project::Loader;
use crate::template::{Form, Part, Template};
use crate::value::{Kind, Value};

/// A name, as far as it is known before a run.
#[derive(Default)]
pub(super) struct Name {
    pub start: String,
    /// Whether a template completes it.
    pub has_gap: bool,
}

impl Name {
    /// The names in a text such as `web, rack_{{ rack }}`.
    pub fn list(parts: &[Part]) -> Vec<Self> {
        let (mut names, mut current) = (Vec::new(), Self::default());
        for part in parts {
            let Part::Text(text) = part else {
                current.has_gap = true;
                continue;
            };
            for (at, piece) in text.split(',').enumerate() {
                if at > 0 {
                    names.push(std::mem::take(&mut current));
                }
                current.push(piece);
            }
        }
        names.push(current);
        for name in &mut names {
            let start = if name.has_gap { name.start.trim_start() } else { name.start.trim() };
            name.start = start.to_owned();
        }
        names
    }

    fn push(&mut self, text: &str) {
        if !self.has_gap {
            self.start.push_str(text);
        }
    }
}

#[derive(Default)]
pub(super) struct Names {
    pub whole: HashSet<String>,
    pub starts: HashSet<String>,
}

impl Names {
    pub fn add(&mut self, name: Name) {
        let set = if name.has_gap { &mut self.starts } else { &mut self.whole };
        set.insert(name.start);
    }

    pub fn has(&self, name: &str) -> bool {
        self.whole.contains(name) || self.starts.iter().any(|start| name.starts_with(start))
    }

    pub fn is_empty(&self) -> bool {
        self.whole.is_empty() && self.starts.is_empty()
    }
}

/// The text that a value comes to, with a gap for each expression.
pub(super) fn parts_of(value: &Value, loader: &Loader) -> Vec<Part> {
    let Kind::Template(source) = value.kind() else {
        return vec![Part::Text(value.text().as_ref().into())];
    };
    match Template::references(source, Form::Inline, loader) {
        Ok(references) => references.output,
        Err(_) => vec![Part::Unknown],
    }
}
