//! `replace`: substitutes every match of a pattern in a file, or in a part of it.

use super::{Document, PATH_OPTION, compile};
use crate::error::Result;
use crate::python::regex::Flags;
use crate::python::{decode, encode};
use crate::remote::Task;
use crate::remote::modules::support::options::{Options, Spec};
use crate::remote::modules::support::{Outcome, attributes, failure, map, write};
use std::ops::Range;

pub const OPTIONS: Spec =
    &[PATH_OPTION, "regexp replace after before encoding", attributes::OPTIONS, write::OPTIONS];

/// A byte that isn't UTF-8 stands in the text as this plus its value, in a plane for private use.
const STRAY_BYTES: u32 = 0x10_ff00;

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let flags = Flags { multiline: true, ..Flags::default() };
    let regex = compile(task, "regexp", &options.required("regexp")?, flags)?;
    let document = Document::open(task, options)?;
    let original = document.content.as_deref().ok_or_else(|| document.absent())?;
    let encoding = options.text_or("encoding", "utf-8");
    let (text, has_stray_bytes) = match decode(original, &encoding, "strict") {
        Ok(text) => (text, false),
        Err(_) if encoding.to_lowercase().replace('-', "") == "utf8" => {
            (with_stray_bytes(original), true)
        }
        Err(error) => return Err(error.into()),
    };

    let mut range = 0..text.len();
    if let Some(pattern) = section_pattern(options) {
        let Some(found) = find_section(task, &pattern, &text)? else {
            let message =
                format!("Pattern for before/after params did not match the given file: {pattern}");
            return Ok(map! {"changed": false, "rc": 0, "msg": message});
        };
        range = found;
    }
    let section = &text[range.clone()];
    let replaced = regex.replace(section, &options.text_or("replace", ""), 0);
    let (replaced, count) =
        replaced.map_err(|error| failure(format!("can't replace: {}", error.message())))?;

    let mut result = map! {"rc": 0};
    let saved = if replaced == section {
        document.save(None, "")?
    } else {
        let edited = [&text[..range.start], &replaced, &text[range.end..]].concat();
        let new = if has_stray_bytes {
            without_stray_bytes(&edited)
        } else {
            encode(&edited, &encoding, "strict")?
        };
        if task.settings.diff && has_stray_bytes {
            result.insert("diff", document.diff(original, &new, ""));
        } else if task.settings.diff {
            result.insert("diff", document.diff(text.as_bytes(), edited.as_bytes(), ""));
        }
        document.save(Some(&new), &format!("{count} replacements made"))?
    };
    result.insert("changed", saved.changed);
    result.insert("msg", saved.message);
    if let Some(backup) = saved.backup {
        result.insert("backup_file", backup);
    }
    Ok(result)
}

/// With both ends given the part is the shortest one, and with one end the longest.
fn section_pattern(options: &Options) -> Option<String> {
    match (options.filled("after"), options.filled("before")) {
        (None, None) => None,
        (Some(after), Some(before)) => Some(format!("{after}(?P<subsection>.*?){before}")),
        (after, before) => Some(format!(
            "{}(?P<subsection>.*){}",
            after.unwrap_or_default(),
            before.unwrap_or_default()
        )),
    }
}

fn find_section(task: &Task<'_>, pattern: &str, text: &str) -> Result<Option<Range<usize>>> {
    let flags = Flags { dot_all: true, ..Flags::default() };
    let regex = compile(task, "after' or 'before", pattern, flags)?;
    let (Some(found), Some(group)) = (regex.search(text)?, regex.group_named("subsection")) else {
        return Ok(None);
    };
    let Some(section) = found.group(group) else { return Ok(None) };
    // The group is a slice of `text`.
    let start = section.as_ptr().addr() - text.as_ptr().addr();
    Ok(Some(start..start + section.len()))
}

fn with_stray_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            text.extend(char::from_u32(STRAY_BYTES + u32::from(*byte)));
        }
    }
    text
}

fn without_stray_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(STRAY_BYTES).and_then(|byte| u8::try_from(byte).ok()) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}
