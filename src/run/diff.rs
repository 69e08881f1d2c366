//! A module's `diff` as text.

use similar::TextDiff;

use super::json_text;
use crate::value::Value;

/// One entry of `diff`, with `context` unchanged lines around each change.
pub(super) fn unified(diff: &Value, context: usize) -> String {
    let mut text = String::new();
    for (field, side) in [("dst_binary", "the file"), ("src_binary", "the source")] {
        if diff.get(field).is_some() {
            text += &format!("diff skipped: {side} is binary\n");
        }
    }
    for (field, side) in [("dst_larger", "the file"), ("src_larger", "the source")] {
        if let Some(size) = diff.get(field) {
            text += &format!("diff skipped: {side} is larger than {} bytes\n", size.text());
        }
    }
    if let (Some(before), Some(after)) = (diff.get("before"), diff.get("after")) {
        let (before, after) = (content(before), content(after));
        text += &TextDiff::from_lines(&before, &after)
            .unified_diff()
            .context_radius(context)
            .header(&header(diff, "before"), &header(diff, "after"))
            .to_string();
    }
    if let Some(prepared) = diff.get("prepared") {
        text += prepared.text().trim_end();
        text += "\n";
    }
    text
}

fn content(side: &Value) -> String {
    if side.is_null() {
        String::new()
    } else if side.as_map().is_some() {
        json_text(side, true) + "\n"
    } else {
        side.text().into_owned()
    }
}

fn header(diff: &Value, side: &str) -> String {
    match diff.get(&format!("{side}_header")) {
        Some(name) => format!("{side}: {}", name.text()),
        None => side.to_owned(),
    }
}
