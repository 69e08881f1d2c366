//! `replace`: substitutes every match of a pattern in a file, or in a part of it.

use super::super::support::options::{Options, Spec};
use super::super::support::{Outcome, attributes, failure, map, write};
use super::{Document, PATH_OPTION, compile};
use crate::error::Result;
use crate::python::regex::Flags;
use crate::remote::Task;
use crate::template::python::{decode, encode};

pub const OPTIONS: Spec =
    &[PATH_OPTION, "regexp replace after before encoding", attributes::OPTIONS, write::OPTIONS];

/// A byte that isn't UTF-8 stands in the text as this plus its value, in a plane for private use.
const STRAY_BYTES: u32 = 0x10_ff00;

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let regex = compile(
        task,
        "regexp",
        &options.required("regexp")?,
        Flags { multiline: true, ..Flags::default() },
    )?;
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

    let mut section = text.as_str();
    if let Some(pattern) = section_pattern(options) {
        let Some(found) = find_section(task, &pattern, &text)? else {
            let message =
                format!("Pattern for before/after params did not match the given file: {pattern}");
            return Ok(map! {"changed": false, "rc": 0, "msg": message});
        };
        section = found;
    }
    let replaced = regex.replace(section, &options.text_or("replace", ""), 0);
    let (replaced, count) =
        replaced.map_err(|error| failure(format!("can't replace: {}", error.message())))?;

    let mut result = map! {"rc": 0};
    let saved = if replaced == section {
        document.save(None, "")?
    } else {
        let start = section.as_ptr().addr() - text.as_ptr().addr();
        let edited = [&text[..start], &replaced, &text[start + section.len()..]].concat();
        let new = if has_stray_bytes {
            without_stray_bytes(&edited)
        } else {
            encode(&edited, &encoding, "strict")?
        };
        let sides =
            if has_stray_bytes { [original, &new] } else { [text.as_bytes(), edited.as_bytes()] };
        result.extend(task.settings.diff.then(|| ("diff", document.diff(sides, ""))));
        document.save(Some(&new), &format!("{count} replacements made"))?
    };
    result.extend(map! {"changed": saved.changed, "msg": saved.message}.cloned());
    result.extend(saved.backup.map(|backup| ("backup_file", backup)));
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

fn find_section<'t>(task: &Task<'_>, pattern: &str, text: &'t str) -> Result<Option<&'t str>> {
    let regex =
        compile(task, "after' or 'before", pattern, Flags { dot_all: true, ..Flags::default() })?;
    Ok(regex.search(text)?.and_then(|found| found.group(regex.group_named("subsection")?)))
}

fn with_stray_bytes(bytes: &[u8]) -> String {
    let stray = |byte: &u8| char::from_u32(STRAY_BYTES + u32::from(*byte));
    bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(stray)))
        .collect()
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
