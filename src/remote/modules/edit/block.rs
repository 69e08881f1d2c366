//! `blockinfile`: adds, updates or removes the lines between two markers.

use super::super::support::options::{Options, Spec};
use super::super::support::{Outcome, attributes, map, write};
use super::{Document, PATH_OPTION, byte_regex, byte_text};
use crate::error::Result;
use crate::remote::Task;

pub const OPTIONS: Spec = &[
    PATH_OPTION,
    "state block|content marker marker_begin marker_end insertafter insertbefore create append_newline prepend_newline",
    attributes::OPTIONS,
    write::OPTIONS,
];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    options.exclusive(&["insertbefore", "insertafter"])?;
    let present = options.choice("state", &["present", "absent"])? == "present";
    let document = Document::open(task, options)?;
    match document.content {
        None if !options.flag("create", false)? => return Err(document.absent()),
        None if !present => {
            return Ok(
                map! {"changed": false, "msg": format!("File {} not present", document.node.path)},
            );
        }
        _ => {}
    }
    let marker = |name, default| {
        let marker = options.text_or("marker", "# {mark} ANSIBLE MANAGED BLOCK");
        byte_text(marker.replace("{mark}", &options.text_or(name, default)) + "\n")
    };
    let (begin, end) = (marker("marker_begin", "BEGIN"), marker("marker_end", "END"));
    let original = byte_text(document.bytes());
    let mut lines = split_lines(&original);

    let last = |marker: &String| lines.iter().rposition(|line| line == marker);
    let mut at = match (last(&begin), last(&end)) {
        (Some(first), Some(second)) => {
            lines.drain(first.min(second)..=first.max(second));
            first.min(second)
        }
        _ => insertion_point(task, options, &original, &lines)?.min(lines.len()),
    };
    if let Some(previous) = lines[..at].last_mut().filter(|line| !line.ends_with('\n')) {
        previous.push('\n');
    }
    if present
        && options.flag("prepend_newline", false)?
        && lines[..at].last().is_some_and(|line| line != "\n")
    {
        lines.insert(at, "\n".to_owned());
        at += 1;
    }
    if present
        && options.flag("append_newline", false)?
        && lines.get(at).is_some_and(|line| line != "\n")
    {
        lines.insert(at, "\n".to_owned());
    }
    let block = options.filled("block").filter(|_| present).map(byte_text);
    if let Some(block) = &block {
        lines.insert(
            at,
            format!("{begin}{block}{}{end}", if block.ends_with('\n') { "" } else { "\n" }),
        );
    }

    let message = match (&document.content, block) {
        (None, _) => Some("File created"),
        _ if lines.concat() == original => None,
        (_, None) => Some("Block removed"),
        (_, Some(_)) => Some("Block inserted"),
    };
    let (mut result, backup) = document.save_lines(&lines, message)?;
    result.extend(backup.map(|backup| ("backup_file", backup)));
    Ok(result)
}

/// Lines with their ends, which are `\n`, `\r\n` or a lone `\r`.
fn split_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in text.split_inclusive(['\n', '\r']) {
        match lines.last_mut() {
            Some(last) if piece == "\n" && last.ends_with('\r') => last.push('\n'),
            _ => lines.push(piece.to_owned()),
        }
    }
    lines
}

/// How many lines come before a new block.
fn insertion_point(
    task: &Task<'_>,
    options: &Options,
    text: &str,
    lines: &[String],
) -> Result<usize> {
    let (name, pattern, after) = match (options.text("insertafter"), options.text("insertbefore")) {
        (Some(pattern), _) if pattern != "EOF" => ("insertafter", pattern, true),
        (_, Some(pattern)) if pattern == "BOF" => return Ok(0),
        (_, Some(pattern)) => ("insertbefore", pattern, false),
        _ => return Ok(lines.len()),
    };
    let regex = byte_regex(task, name, &pattern)?;
    let mut anchor = None;
    if is_multiline(&pattern) {
        let edge = regex
            .search(text)?
            .map(|found| if after { found.range().end } else { found.range().start });
        anchor = edge.map(|edge| text[..edge].matches('\n').count());
    } else {
        for (index, line) in lines.iter().enumerate() {
            anchor = regex.search(line)?.map(|_| index).or(anchor);
        }
    }
    Ok(anchor.map_or(lines.len(), |index| index + usize::from(after)))
}

/// Whether a pattern starts with flags such as `(?m)`, and so is matched against the whole file.
fn is_multiline(mut pattern: &str) -> bool {
    while let Some((flags, rest)) = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
    {
        if !flags.chars().all(|flag| flag.is_ascii_alphabetic()) {
            break;
        } else if flags.contains('m') {
            return true;
        }
        pattern = rest;
    }
    false
}
