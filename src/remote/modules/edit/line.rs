//! `lineinfile`: makes sure that one line is in a file, or that no line matches.

use std::sync::Arc;

use super::{Document, PATH_OPTION, byte_regex, byte_text};
use crate::error::Result;
use crate::python::regex::Regex;
use crate::remote::Task;
use crate::remote::modules::support::options::{Options, Spec};
use crate::remote::modules::support::{Outcome, attributes, failure, map, warn, write};

pub const OPTIONS: Spec = &[
    PATH_OPTION,
    "state line|value regexp|regex search_string insertafter insertbefore",
    "backrefs create firstmatch",
    attributes::OPTIONS,
    write::OPTIONS,
];

/// Which lines a task is about.
enum Selector {
    Pattern(Arc<Regex>),
    Containing(String),
    Equal(String),
}

impl Selector {
    fn matches(&self, line: &str) -> Result<bool> {
        Ok(match self {
            Self::Pattern(regex) => regex.search(line)?.is_some(),
            Self::Containing(text) => line.contains(text),
            Self::Equal(text) => bare(line) == text,
        })
    }
}

/// Where a line that the file lacks goes.
enum InsertAt {
    Start,
    End,
    After(Arc<Regex>),
    Before(Arc<Regex>),
}

/// What `state: present` asks for.
struct Wanted {
    line: String,
    selector: Option<Selector>,
    insert_at: InsertAt,
    backrefs: bool,
    first_match: bool,
}

fn bare(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    for pair in [
        ["insertbefore", "insertafter"],
        ["regexp", "search_string"],
        ["backrefs", "search_string"],
    ] {
        options.exclusive(&pair)?;
    }
    let selector = match (options.text("regexp"), options.text("search_string")) {
        (Some(pattern), _) => Some(Selector::Pattern(byte_regex(task, "regexp", &pattern)?)),
        (_, text) => text.map(|text| Selector::Containing(byte_text(text))),
    };
    let mut result = match options.choice("state", &["present", "absent"])? {
        "present" => add(task, options, selector)?,
        _ => remove(task, options, selector)?,
    };
    for name in ["regexp", "search_string"] {
        if options.text(name).as_deref() == Some("") {
            warn(&mut result, format!("'{name}' is empty, so it matches every line"));
        }
    }
    Ok(result)
}

fn lines(document: &Document<'_>) -> Vec<String> {
    document.bytes().split_inclusive(|byte| *byte == b'\n').map(byte_text).collect()
}

fn finish(document: &Document<'_>, lines: &[String], message: Option<&str>) -> Outcome {
    let (mut result, backup) = document.save_lines(lines, message)?;
    result.insert("backup", backup.unwrap_or_default());
    Ok(result)
}

fn remove(task: &Task<'_>, options: &Options, selector: Option<Selector>) -> Outcome {
    let selector = selector.or(options.text("line").map(|line| Selector::Equal(byte_text(line))));
    let selector = selector
        .ok_or_else(|| failure("state=absent needs 'line', 'regexp' or 'search_string'"))?;
    let document = Document::open(task, options)?;
    if document.content.is_none() {
        return Ok(map! {"changed": false, "msg": "file not present"});
    }
    let mut kept = Vec::new();
    let mut found = 0_usize;
    for line in lines(&document) {
        if selector.matches(&line)? {
            found += 1;
        } else {
            kept.push(line);
        }
    }
    let message = format!("{found} line(s) removed");
    let mut result = finish(&document, &kept, if found > 0 { Some(&message) } else { None })?;
    result.insert("found", found);
    Ok(result)
}

fn add(task: &Task<'_>, options: &Options, selector: Option<Selector>) -> Outcome {
    let backrefs = options.flag("backrefs", false)?;
    if backrefs && !options.has("regexp") {
        return Err(failure("'backrefs' needs 'regexp'"));
    }
    let insert_at =
        match (options.filled("insertafter").as_deref(), options.filled("insertbefore").as_deref())
        {
            (Some("BOF"), _) | (_, Some("BOF")) => InsertAt::Start,
            (Some("EOF"), _) | (None, None) => InsertAt::End,
            (Some(pattern), _) => InsertAt::After(byte_regex(task, "insertafter", pattern)?),
            (_, Some(pattern)) => InsertAt::Before(byte_regex(task, "insertbefore", pattern)?),
        };
    let line = byte_text(options.required("line")?);
    let wanted = Wanted {
        line,
        selector,
        insert_at,
        backrefs,
        first_match: options.flag("firstmatch", false)?,
    };
    let document = Document::open(task, options)?;
    if document.content.is_none() && !options.flag("create", false)? {
        return Err(document.absent());
    }
    let mut lines = lines(&document);
    let message = wanted.apply(&mut lines)?;
    finish(&document, &lines, message)
}

impl Wanted {
    /// Edits the lines, and says how if that changed them.
    fn apply(&self, lines: &mut Vec<String>) -> Result<Option<&'static str>> {
        let selected = self.selected(lines)?;
        let (equal, anchor) =
            if selected.is_none() { self.equal_and_anchor(lines)? } else { (None, None) };
        if let Some(old) = selected.or(equal).and_then(|index| lines.get_mut(index)) {
            let mut new = self.replacement(old)?;
            if !new.ends_with('\n') {
                new.push('\n');
            }
            if new == *old {
                return Ok(None);
            }
            *old = new;
            return Ok(Some("line replaced"));
        }
        if self.backrefs {
            return Ok(None);
        }
        let index = match (&self.insert_at, anchor) {
            (InsertAt::Start, _) => 0,
            (InsertAt::Before(_), Some(anchor)) => anchor,
            (_, Some(anchor))
                if lines.get(anchor + 1).is_some_and(|next| bare(next) == self.line) =>
            {
                return Ok(None);
            }
            (_, Some(anchor)) => anchor + 1,
            (_, None) => {
                if let Some(last) = lines.last_mut()
                    && !last.ends_with(['\n', '\r'])
                {
                    last.push('\n');
                }
                lines.len()
            }
        };
        lines.insert(index, format!("{}\n", self.line));
        Ok(Some("line added"))
    }

    fn selected(&self, lines: &[String]) -> Result<Option<usize>> {
        let Some(selector) = &self.selector else { return Ok(None) };
        let mut selected = None;
        for (index, line) in lines.iter().enumerate() {
            if selector.matches(line)? {
                selected = Some(index);
                if self.first_match {
                    break;
                }
            }
        }
        Ok(selected)
    }

    /// A line that is already the wanted one, and the line to insert beside. `firstmatch` ends the
    /// search for both.
    fn equal_and_anchor(&self, lines: &[String]) -> Result<(Option<usize>, Option<usize>)> {
        let (mut equal, mut anchor) = (None, None);
        for (index, line) in lines.iter().enumerate() {
            if bare(line) == self.line {
                equal = Some(index);
            } else if let InsertAt::After(regex) | InsertAt::Before(regex) = &self.insert_at
                && regex.search(line)?.is_some()
            {
                anchor = Some(index);
                if self.first_match {
                    break;
                }
            }
        }
        Ok((equal, anchor))
    }

    fn replacement(&self, old: &str) -> Result<String> {
        if self.backrefs
            && let Some(Selector::Pattern(regex)) = &self.selector
            && let Some(found) = regex.search(old)?
        {
            return regex.expand(&found, &self.line);
        }
        Ok(self.line.clone())
    }
}
