//! Which tasks `--tags` and `--skip-tags` select.

use super::items_of;
use crate::error::Result;
use crate::playbook::{Frame, Keyword};
use crate::value::Value;

/// A task's own and inherited tags, rendered.
pub(crate) struct Tags(Vec<Value>);

impl Tags {
    /// The tags in `frame`. `render` is called only for those that are templates.
    pub fn of(frame: &Frame, render: impl Fn(&Value) -> Result<Value>) -> Result<Self> {
        let mut tags = Vec::new();
        for written in frame.keywords.all(Keyword::Tags) {
            if written.is_pending() {
                let rendered = render(written).map_err(|error| error.context("in 'tags'"))?;
                tags.extend(items_of(&rendered));
            } else {
                tags.extend(items_of(written));
            }
        }
        Ok(Self(tags))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        self.0.iter()
    }

    fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|tag| tag.text() == name)
    }

    fn answers_to(&self, asked: &str) -> bool {
        match asked {
            "untagged" if self.0.is_empty() => true,
            "tagged" => !self.0.is_empty(),
            name => self.contains(name),
        }
    }
}

/// What `--tags` and `--skip-tags` ask for.
#[derive(Clone, Copy)]
pub(crate) struct TagFilter<'a> {
    /// The tags to run; all if empty.
    pub run: &'a [String],
    pub skip: &'a [String],
}

impl TagFilter<'_> {
    pub fn selects(self, tags: &Tags) -> bool {
        self.asks_for(tags) && !self.skips(tags)
    }

    fn asks_for(self, tags: &Tags) -> bool {
        if tags.contains("always") {
            return true;
        }
        let is_never = tags.contains("never");
        if self.run.is_empty() {
            return !is_never;
        }
        self.run.iter().any(|asked| match asked.as_str() {
            "all" => !is_never,
            "tagged" if is_never => false,
            asked => tags.answers_to(asked),
        })
    }

    fn skips(self, tags: &Tags) -> bool {
        let is_given = |name: &str| self.skip.iter().any(|asked| asked == name);
        if is_given("all") {
            return !tags.contains("always") || is_given("always");
        }
        self.skip.iter().any(|asked| tags.answers_to(asked))
    }
}
