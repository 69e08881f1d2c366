//! `blockinfile`: adds, updates or removes the lines between two markers.

use super::{Document, PATH_OPTION, byte_regex, byte_text};
use crate::error::Result;
use crate::remote::Task;
use crate::remote::modules::support::options::{Options, Spec};
use crate::remote::modules::support::{Outcome, attributes, map, write};

pub const OPTIONS: Spec = &[
    PATH_OPTION,
    "state block|content marker marker_begin marker_end insertafter insertbefore",
    "create append_newline prepend_newline",
    attributes::OPTIONS,
    write::OPTIONS,
];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    options.exclusive(&["insertbefore", "insertafter"])?;
    let present = options.choice("state", &["present", "absent"])? == "present";
    let document = Document::open(task, options)?;
    if document.content.is_none() {
        if !options.flag("create", false)? {
            return Err(document.absent());
        }
        if !present {
            let message = format!("File {} not present", document.node.path);
            return Ok(map! {"changed": false, "msg": message});
        }
    }
    let begin = marker(options, "marker_begin", "BEGIN");
    let end = marker(options, "marker_end", "END");
    let original = byte_text(document.bytes());
    let mut lines = split_lines(&original);

    let mut at = match remove_block(&mut lines, &begin, &end) {
        Some(position) => position,
        None => insertion_point(task, options, &original, &lines)?.min(lines.len()),
    };
    if let Some(previous) = lines[..at].last_mut()
        && !previous.ends_with('\n')
    {
        previous.push('\n');
    }
    let mut block = None;
    if present {
        let is_filled = |line: Option<&String>| line.is_some_and(|line| line != "\n");
        if options.flag("prepend_newline", false)? && is_filled(lines[..at].last()) {
            lines.insert(at, "\n".to_owned());
            at += 1;
        }
        if options.flag("append_newline", false)? && is_filled(lines.get(at)) {
            lines.insert(at, "\n".to_owned());
        }
        block = options.filled("block").map(byte_text);
    }
    if let Some(block) = &block {
        let line_end = if block.ends_with('\n') { "" } else { "\n" };
        lines.insert(at, format!("{begin}{block}{line_end}{end}"));
    }

    let message = match (&document.content, block) {
        (None, _) => Some("File created"),
        _ if lines.concat() == original => None,
        (_, None) => Some("Block removed"),
        (_, Some(_)) => Some("Block inserted"),
    };
    let (mut result, backup) = document.save_lines(&lines, message)?;
    if let Some(backup) = backup {
        result.insert("backup_file", backup);
    }
    Ok(result)
}

/// The line that the option `name` completes.
fn marker(options: &Options, name: &str, default: &str) -> String {
    let marker = options.text_or("marker", "# {mark} ANSIBLE MANAGED BLOCK");
    byte_text(marker.replace("{mark}", &options.text_or(name, default)) + "\n")
}

/// Removes the last block, whichever of its markers comes first, and says where it was.
fn remove_block(lines: &mut Vec<String>, begin: &str, end: &str) -> Option<usize> {
    let begin = lines.iter().rposition(|line| line == begin)?;
    let end = lines.iter().rposition(|line| line == end)?;
    lines.drain(begin.min(end)..=begin.max(end));
    Some(begin.min(end))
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
        if let Some(found) = regex.search(text)? {
            let edge = if after { found.range().end } else { found.range().start };
            anchor = Some(text[..edge].matches('\n').count());
        }
    } else {
        for (index, line) in lines.iter().enumerate() {
            if regex.search(line)?.is_some() {
                anchor = Some(index);
            }
        }
    }
    Ok(match anchor {
        Some(index) if after => index + 1,
        Some(index) => index,
        None => lines.len(),
    })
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
