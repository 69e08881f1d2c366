//! sprig's regular expressions, in Go's RE2 syntax.

use regex::{NoExpand, Regex};

use super::{Call, Function, fixed};
use crate::error::Result;
use crate::template::go::value::{GoValue, TEXT_LIST};

/// Compiling one costs about as much as this many steps of a template.
const COMPILING_WORK: usize = 500;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("regexMatch", 2, |call| {
        let (pattern, text) = (call.text(0)?, call.text(1)?);
        call.reserve(COMPILING_WORK, 0)?;
        // sprig takes a pattern that doesn't compile for one that doesn't match.
        Ok(Regex::new(&translated(pattern)).is_ok_and(|regex| regex.is_match(text)).into())
    }),
    fixed("mustRegexMatch", 2, |call| Ok(compiled(call)?.is_match(call.text(1)?).into())),
    fixed("regexFind mustRegexFind", 2, |call| {
        Ok(compiled(call)?.find(call.text(1)?).map_or("", |found| found.as_str()).into())
    }),
    fixed("regexFindAll mustRegexFindAll", 3, find_all),
    fixed("regexReplaceAll mustRegexReplaceAll", 3, |call| {
        Ok(for_replacing(call)?.replace_all(call.text(1)?, call.text(2)?).as_ref().into())
    }),
    fixed("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3, |call| {
        Ok(for_replacing(call)?.replace_all(call.text(1)?, NoExpand(call.text(2)?)).as_ref().into())
    }),
    fixed("regexSplit mustRegexSplit", 3, split),
    fixed("regexQuoteMeta", 1, |call| {
        let mut quoted = String::new();
        for c in call.text(0)?.chars() {
            if r"\.+*?()|[]{}^$".contains(c) {
                quoted.push('\\');
            }
            quoted.push(c);
        }
        Ok(quoted.into())
    }),
];

fn compiled(call: &Call) -> Result<Regex> {
    call.reserve(COMPILING_WORK, 0)?;
    Regex::new(&translated(call.text(0)?)).map_err(|cause| call.error(cause))
}

fn for_replacing(call: &Call) -> Result<Regex> {
    let regex = compiled(call)?;
    let (text, new) = (call.text(1)?, call.text(2)?);
    let literal_size = regex.find_iter(text).count().saturating_mul(new.len());
    let copied_size = new.matches('$').count().saturating_mul(text.len());
    call.reserve(text.len() / 8, literal_size.saturating_add(copied_size))?;
    Ok(regex)
}

/// The third argument, where a negative number means no bound.
fn most(call: &Call) -> Result<usize> {
    Ok(usize::try_from(call.int(2)?).unwrap_or(usize::MAX))
}

fn find_all(call: &Call) -> Result<GoValue> {
    let regex = compiled(call)?;
    let found: Vec<_> = regex.find_iter(call.text(1)?).take(most(call)?).collect();
    if found.is_empty() {
        return Ok(GoValue::nil_list(TEXT_LIST));
    }
    Ok(GoValue::texts(found.iter().map(|found| found.as_str())))
}

/// Unlike Rust's, it makes no empty part from an empty match at either end.
fn split(call: &Call) -> Result<GoValue> {
    let (regex, text, most) = (compiled(call)?, call.text(1)?, most(call)?);
    if most == 0 {
        return Ok(GoValue::nil_list(TEXT_LIST));
    }
    let mut parts = Vec::new();
    let mut start = 0;
    for found in regex.find_iter(text) {
        if parts.len() + 1 == most {
            break;
        }
        if !found.is_empty() || (found.start() > 0 && found.start() < text.len()) {
            parts.push(&text[start..found.start()]);
            start = found.end();
        }
    }
    parts.push(&text[start..]);
    Ok(GoValue::texts(parts))
}

/// In Go `\d`, `\w`, `\s` and `\b` are ASCII, and more signs stand for themselves than in Rust.
fn translated(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    let mut is_in_class = false;
    while let Some(c) = rest.chars().next() {
        let after = &rest[c.len_utf8()..];
        rest = match c {
            '\\' => translate_escape(after, &mut out),
            '[' if is_in_class && after.starts_with(':') => copy_through(rest, ":]", &mut out),
            '[' if !is_in_class => {
                is_in_class = true;
                // A closing bracket that comes first is a member.
                let opening = ["[^]", "[]", "["].into_iter().find(|start| rest.starts_with(start));
                copy_through(rest, opening.unwrap_or("["), &mut out)
            }
            '{' if !is_in_class && is_count(after) => copy_through(rest, "}", &mut out),
            _ => {
                if c == '{' || (is_in_class && "[&~".contains(c)) {
                    out.push('\\');
                }
                is_in_class &= c != ']';
                out.push(c);
                after
            }
        };
    }
    out
}

/// Takes what follows a backslash, and returns the rest.
fn translate_escape<'p>(escape: &'p str, out: &mut String) -> &'p str {
    let mut chars = escape.chars();
    match chars.next() {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[[:word:]]"),
        Some('W') => out.push_str("[[:^word:]]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some(sign @ ('<' | '>')) => out.push(sign),
        Some('Q') => {
            let (literal, rest) = chars.as_str().split_once(r"\E").unwrap_or((chars.as_str(), ""));
            out.push_str(&regex::escape(literal));
            return rest;
        }
        Some('p' | 'P' | 'x') if chars.as_str().starts_with('{') => {
            out.push('\\');
            return copy_through(escape, "}", out);
        }
        other => {
            out.push('\\');
            out.extend(other);
        }
    }
    chars.as_str()
}

fn copy_through<'p>(text: &'p str, end: &str, out: &mut String) -> &'p str {
    let length = text.find(end).map_or(text.len(), |at| at + end.len());
    out.push_str(&text[..length]);
    &text[length..]
}

/// Whether the text after a `{` makes it a count, as in `{2,5}`.
fn is_count(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}
