//! Ansible's `key=value` shorthand, as in `-e` and in a task's arguments.

use crate::error::{Error, Result};
use crate::value::{Map, Value};

/// The parts of a `key=value` string.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyValues {
    /// Every value is text or a template.
    pub pairs: Map,
    /// The words that aren't pairs.
    pub free_form: String,
}

/// Splits text such as `a=1 b="x y" c={{ d | e }}`.
pub fn parse_key_values(text: &str) -> Result<KeyValues> {
    parse_chosen_key_values(text, |_| true)
}

/// Splits the line of `command` or `shell`, in which only the module's own options are pairs.
pub(crate) fn parse_command_line(text: &str) -> Result<KeyValues> {
    const OPTIONS: &[&str] = &[
        "creates",
        "removes",
        "chdir",
        "executable",
        "warn",
        "stdin",
        "stdin_add_newline",
        "strip_empty_ends",
    ];
    parse_chosen_key_values(text, |key| OPTIONS.contains(&key))
}

fn parse_chosen_key_values(text: &str, is_chosen: impl Fn(&str) -> bool) -> Result<KeyValues> {
    let mut parsed = KeyValues::default();
    for written in words(text)? {
        let word = unescape(&written)?;
        let free = match split_pair(&word) {
            Some((key, value)) if is_chosen(key) => {
                parsed.pairs.insert(key.trim(), Value::template(unquote(value.trim())));
                continue;
            }
            None if word.contains('=') => word.replace("\\=", "="),
            _ => written,
        };
        if !parsed.free_form.is_empty() && !parsed.free_form.ends_with('\n') {
            parsed.free_form.push(' ');
        }
        parsed.free_form.push_str(&free);
    }
    Ok(parsed)
}

/// Splits at the first `=` that follows a key and has no backslash before it.
fn split_pair(word: &str) -> Option<(&str, &str)> {
    for (at, _) in word.match_indices('=') {
        let key = &word[..at];
        if !key.is_empty() && !key.ends_with('\\') {
            return Some((key, &word[at + 1..]));
        }
    }
    None
}

const JINJA_TAGS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];

/// The quotes and Jinja tags that are open, inside which a space doesn't end a word.
#[derive(Default, PartialEq)]
struct OpenQuotes {
    quote: Option<char>,
    /// How many of each of [`JINJA_TAGS`].
    tags: [usize; 3],
}

impl OpenQuotes {
    fn is_open(&self) -> bool {
        *self != Self::default()
    }

    fn scan(&mut self, piece: &str) {
        for (at, c) in piece.char_indices() {
            if matches!(c, '"' | '\'') && !piece[..at].ends_with('\\') {
                self.quote = match self.quote {
                    None => Some(c),
                    Some(open) if open == c => None,
                    other => other,
                };
            }
        }
        for (depth, (open, close)) in self.tags.iter_mut().zip(JINJA_TAGS) {
            *depth += piece.matches(open).count();
            *depth = depth.saturating_sub(piece.matches(close).count());
        }
    }
}

/// Each word keeps the line break or the extra spaces after it, so that a script keeps its layout.
fn words(text: &str) -> Result<Vec<String>> {
    fn extend_last(words: &mut Vec<String>, more: &str) {
        match words.last_mut() {
            Some(last) => last.push_str(more),
            None => words.push(more.to_owned()),
        }
    }
    let (mut words, mut quotes) = (Vec::new(), OpenQuotes::default());
    let mut lines = text.split('\n').peekable();
    while let Some(line) = lines.next() {
        let mut is_continued = false;
        for (index, piece) in line.split(' ').enumerate() {
            if piece == "\\" && quotes.quote.is_none() {
                is_continued = true;
            } else if quotes.is_open() || (piece.is_empty() && index > 0) {
                extend_last(&mut words, if index > 0 { " " } else { "" });
                extend_last(&mut words, piece);
            } else if !piece.is_empty() {
                words.push(piece.to_owned());
            }
            quotes.scan(piece);
        }
        if lines.peek().is_some() && !is_continued {
            extend_last(&mut words, "\n");
        }
    }
    if quotes.is_open() {
        return Err(Error::syntax(
            "a quote or a Jinja tag is never closed in these key=value arguments",
        ));
    }
    Ok(words)
}

/// `text` without the quotes around it, as Ansible strips them from an argument or a setting.
pub(crate) fn unquote(text: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some(inside) = rest.strip_suffix(quote)
            && !inside.ends_with('\\')
        {
            return inside;
        }
    }
    text
}

fn unescape(mut word: &str) -> Result<String> {
    let mut out = String::with_capacity(word.len());
    while let Some((before, escape)) = word.split_once('\\') {
        if escape.starts_with("N{") {
            return Err(Error::unsupported(
                "kkvars does not know characters by name, as in \\N{...}",
            ));
        }
        // A backslash that starts no escape stands for itself.
        let (escaped, rest) = super::literal::escaped_char(escape).unwrap_or(('\\', escape));
        out.push_str(before);
        out.push(escaped);
        word = rest;
    }
    Ok(out + word)
}
