//! Which tasks `--tags` and `--skip-tags` select.

use std::collections::BTreeSet;

use super::Options;
use crate::error::Result;
use crate::playbook::{Frame, Keyword, one_or_many};
use crate::value::Value;

/// The tags in `frame`. `render` is called only for those that are templates.
pub(super) fn of(
    frame: &Frame,
    render: impl Fn(&Value) -> Result<Value>,
) -> Result<BTreeSet<String>> {
    let mut tags = BTreeSet::new();
    for written in frame.keywords.all(Keyword::Tags) {
        let rendered = if written.is_pending() {
            render(written).map_err(|error| error.context("in 'tags'"))?
        } else {
            written.clone()
        };
        tags.extend(one_or_many(&rendered).iter().map(Value::to_string));
    }
    Ok(tags)
}

pub(super) fn selects(options: &Options, tags: &BTreeSet<String>) -> bool {
    let matches = |asked: &str| match asked {
        "untagged" if tags.is_empty() => true,
        "tagged" => !tags.is_empty(),
        tag => tags.contains(tag),
    };
    let (always, never) = (tags.contains("always"), tags.contains("never"));
    let wanted = |asked: &String| match asked.as_str() {
        "all" => !never,
        "tagged" if never => false,
        tag => matches(tag),
    };
    let is_wanted =
        always || if options.tags.is_empty() { !never } else { options.tags.iter().any(wanted) };
    let is_skipped = if options.skip_tags.iter().any(|tag| tag == "all") {
        !always || options.skip_tags.iter().any(|tag| tag == "always")
    } else {
        options.skip_tags.iter().any(|tag| matches(tag))
    };
    is_wanted && !is_skipped
}
