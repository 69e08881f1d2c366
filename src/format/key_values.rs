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
        let equals = word
            .match_indices('=')
            .map(|(at, _)| at)
            .find(|at| *at > 0 && !word[..*at].ends_with('\\'));
        let free = match equals.map(|at| (&word[..at], &word[at + 1..])) {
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

/// The quotes and Jinja tags that are open, inside which a space doesn't end a word.
#[derive(Default, PartialEq)]
struct Enclosure {
    quote: Option<char>,
    tags: [usize; 3],
}

impl Enclosure {
    fn is_open(&self) -> bool {
        *self != Self::default()
    }

    fn pass(&mut self, piece: &str) {
        for (at, c) in piece.char_indices() {
            if matches!(c, '"' | '\'') && !piece[..at].ends_with('\\') {
                self.quote = match self.quote {
                    None => Some(c),
                    open => open.filter(|open| *open != c),
                };
            }
        }
        for (depth, (open, close)) in
            self.tags.iter_mut().zip([("{{", "}}"), ("{%", "%}"), ("{#", "#}")])
        {
            *depth =
                (*depth + piece.matches(open).count()).saturating_sub(piece.matches(close).count());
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
    let (mut words, mut enclosure) = (Vec::new(), Enclosure::default());
    let mut lines = text.split('\n').peekable();
    while let Some(line) = lines.next() {
        let mut is_continued = false;
        for (index, piece) in line.split(' ').enumerate() {
            if piece == "\\" && enclosure.quote.is_none() {
                is_continued = true;
            } else if enclosure.is_open() || (piece.is_empty() && index > 0) {
                extend_last(&mut words, if index > 0 { " " } else { "" });
                extend_last(&mut words, piece);
            } else if !piece.is_empty() {
                words.push(piece.to_owned());
            }
            enclosure.pass(piece);
        }
        if lines.peek().is_some() && !is_continued {
            extend_last(&mut words, "\n");
        }
    }
    if enclosure.is_open() {
        return Err(Error::syntax(
            "a quote or a Jinja tag is never closed in these key=value arguments",
        ));
    }
    Ok(words)
}

fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).filter(|inside| !inside.ends_with('\\')).unwrap_or(text)
}

fn unescape(mut word: &str) -> Result<String> {
    let mut out = String::with_capacity(word.len());
    while let Some((before, escape)) = word.split_once('\\') {
        if escape.starts_with("N{") {
            return Err(Error::unsupported(
                "kkvars does not know characters by name, as in \\N{...}",
            ));
        }
        let c;
        (c, word) = super::literal::escaped_char(escape).unwrap_or(('\\', escape));
        out.push_str(before);
        out.push(c);
    }
    Ok(out + word)
}
