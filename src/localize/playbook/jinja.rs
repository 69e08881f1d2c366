//! Finds lookups and includes in Jinja's source, in branches that are not taken too.

use std::sync::LazyLock;

use regex::Regex;

static COMMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw").ok());
static LOOKUP: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"\b(?:lookup|query|q)\s*\(\s*['"]([\w.]+)['"]\s*,?"#).ok());
static INCLUDE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let tail = r"(\s+ignore\s+missing)?(?:\s+(?:as|import|with|without)\s[^%]*)?\s*[-+]?%\}";
    Regex::new(&format!(r"(?s)\{{%[-+]?\s*(?:include|import|from|extends)\s+(.+?){tail}")).ok()
});

/// `source` with its comments and raw blocks blanked, and its lines where they were.
pub(super) fn without_comments(source: &str) -> std::borrow::Cow<'_, str> {
    let line_breaks = |found: &regex::Captures| "\n".repeat(found[0].matches('\n').count());
    COMMENT.as_ref().map_or(source.into(), |comment| comment.replace_all(source, line_breaks))
}

fn lines_before(source: &str, at: usize) -> usize {
    source.bytes().take(at).filter(|byte| *byte == b'\n').count()
}

pub(super) struct Lookup<'s> {
    pub name: &'s str,
    /// Expressions, without the options that are given by name.
    pub terms: Vec<&'s str>,
    /// Everything after the name.
    pub arguments: String,
    pub lines_before: usize,
}

pub(super) fn lookups(source: &str) -> impl Iterator<Item = Lookup<'_>> {
    LOOKUP.iter().flat_map(|lookup| lookup.captures_iter(source)).filter_map(|found| {
        let arguments = split_outside(source.get(found.get(0)?.end()..)?, &[',']);
        let is_option = |argument: &str| {
            argument
                .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == ' ')
                .starts_with('=')
        };
        Some(Lookup {
            name: crate::playbook::builtin_name(found.get(1)?.as_str()),
            terms: arguments
                .iter()
                .map(|term| term.trim())
                .filter(|term| !term.is_empty() && !is_option(term))
                .collect(),
            arguments: arguments.join(","),
            lines_before: lines_before(source, found.get(0)?.start()),
        })
    })
}

pub(super) struct Include<'s> {
    pub name: &'s str,
    pub is_optional: bool,
    pub lines_before: usize,
}

pub(super) fn includes(source: &str) -> impl Iterator<Item = Include<'_>> {
    INCLUDE.iter().flat_map(|include| include.captures_iter(source)).filter_map(|found| {
        let lines_before = lines_before(source, found.get(0)?.start());
        Some(Include {
            name: found.get(1)?.as_str(),
            is_optional: found.get(2).is_some(),
            lines_before,
        })
    })
}

/// Splits at the separators that are outside quotes and brackets, and stops at a bracket that closes the text.
pub(super) fn split_outside<'s>(text: &'s str, separators: &[char]) -> Vec<&'s str> {
    let (mut parts, mut start, mut end) = (Vec::new(), 0, text.len());
    let (mut depth, mut quote) = (0_usize, None);
    for (at, c) in text.char_indices() {
        match (quote, c) {
            (Some(open), _) => quote = Some(open).filter(|open| *open != c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth == 0 => {
                end = at;
                break;
            }
            (None, ')' | ']' | '}') => depth -= 1,
            (None, _) if depth == 0 && separators.contains(&c) => {
                parts.extend(text.get(start..at));
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    parts.extend(text.get(start..end));
    parts
}
