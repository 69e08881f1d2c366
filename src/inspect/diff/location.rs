//! Where a side is read from. That shows in values such as `inventory_dir`, and is no change.

use std::borrow::Cow;
use std::path::Path;

use crate::value::{Kind, Value};

pub(super) struct Location {
    root: String,
    copy: Option<CopiedFolder>,
}

struct CopiedFolder {
    path: String,
    original: String,
}

impl Location {
    /// `copied` holds a folder, and the one that it stands for.
    pub fn new(root: &Path, copied: Option<[&Path; 2]>) -> Self {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let copy = copied
            .map(|[path, original]| CopiedFolder { path: text(path), original: text(original) });
        let mut location = Self { root: text(root), copy };
        location.root = location.restored_text(&location.root).into_owned();
        location
    }

    /// Whether `text` on this side says what `other_text` says on the `other` side.
    pub fn means_the_same(&self, text: &str, other: &Self, other_text: &str) -> bool {
        let (text, other_text) = (self.restored_text(text), other.restored_text(other_text));
        text == other_text
            || (text.contains(&self.root) && text.replace(&self.root, &other.root) == other_text)
    }

    /// `value` with the original's path in place of the copy's.
    pub fn restored(&self, value: &Value) -> Value {
        if self.copy.is_none() {
            return value.clone();
        }
        match value.kind() {
            Kind::Str(text) => match self.restored_text(text) {
                Cow::Owned(text) => {
                    Value::from(text).at(value.origin()).secret_if(value.is_secret())
                }
                Cow::Borrowed(_) => value.clone(),
            },
            _ => value.map_children(|child| self.restored(child)),
        }
    }

    /// `value` as it would be on the `other` side.
    pub fn moved(&self, value: &Value, other: &Self) -> Value {
        let Some(text) = value.as_str() else {
            return value.map_children(|child| self.moved(child, other));
        };
        let moved = self.restored_text(text).replace(&self.root, &other.root);
        Value::from(moved).at(value.origin()).secret_if(value.is_secret())
    }

    fn restored_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.copy {
            Some(copy) if text.contains(&copy.path) => {
                text.replace(&copy.path, &copy.original).into()
            }
            _ => text.into(),
        }
    }
}
