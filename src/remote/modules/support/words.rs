//! Users' text as shell words that stay text.

use crate::error::{Error, Result};
use crate::remote::quote;

/// A word for exactly these bytes, which need not be UTF-8.
pub fn literal(text: impl AsRef<[u8]>) -> String {
    let mut word = String::new();
    for chunk in text.as_ref().utf8_chunks() {
        word.push_str(&quote(chunk.valid()));
        for byte in chunk.invalid() {
            word += &format!("\"$(printf '\\{byte:o}')\"");
        }
    }
    if word.is_empty() { quote("") } else { word }
}

/// A word for a path, which no program takes for an option.
pub fn operand(path: impl AsRef<[u8]>) -> String {
    let prefix = if matches!(path.as_ref().first(), Some(b'-' | b'!' | b'(')) { "./" } else { "" };
    format!("{prefix}{}", literal(path))
}

/// A word in which the host expands `~` and its environment's variables, as Ansible does in a path.
pub fn expanded(text: &str) -> String {
    expand(text, quote)
}

/// Like [`expanded`], for a pattern that the host matches against its files.
pub fn pattern(text: &str) -> String {
    expand(text, quote_but_wildcards)
}

fn quote_but_wildcards(text: &str) -> String {
    let mut word = String::new();
    for c in text.chars() {
        if c.is_ascii_alphanumeric() || "*?[]!-/.".contains(c) {
            word.push(c);
        } else {
            word += &quote(&c.to_string());
        }
    }
    word
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// `protect` makes a shell word of the parts that aren't expanded.
fn expand(text: &str, protect: fn(&str) -> String) -> String {
    let (home, mut rest) = split_home(text);
    let mut word = home.to_owned();
    while let Some((before, after)) = rest.split_once('$') {
        let (name, length) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some((name, _)) => (name, name.len() + "{}".len()),
            None => {
                let name = after.split(|c| !is_in_name(c)).next().unwrap_or_default();
                (name, name.len())
            }
        };
        // A variable that isn't set stays as it was written.
        let written = format!("${}", &after[..length]);
        word += &protect(before);
        if name.chars().all(is_in_name) && name.starts_with(|c: char| !c.is_ascii_digit()) {
            word += &format!("\"$(k_env {name} {})\"", quote(&written));
        } else {
            word += &protect(&written);
        }
        rest = &after[length..];
    }
    if !rest.is_empty() {
        word += &protect(rest);
    }
    if word.is_empty() { quote("") } else { word }
}

/// A leading `~/` or `~user/`, which is safe without quotes, and the rest.
fn split_home(text: &str) -> (&str, &str) {
    let first = text.split_inclusive('/').next().unwrap_or_default();
    // To some shells, `~-` and `~1` are folders that they have been in.
    if let Some(user) = first.strip_prefix('~')
        && !user.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && user.chars().all(|c| is_in_name(c) || "-./".contains(c))
    {
        return text.split_at(first.len());
    }
    ("", text)
}

/// The words of a command line, as Python's `shlex.split` finds them: `#` and `$` mean nothing.
pub fn split(mut line: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    while let Some((word, rest)) = split_first(line)? {
        words.push(word);
        line = rest;
    }
    Ok(words)
}

/// The first word of a command line, and the text after it.
pub fn split_first(line: &str) -> Result<Option<(String, &str)>> {
    const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];
    let mut chars = line.trim_start_matches(SPACE).chars();
    if chars.as_str().is_empty() {
        return Ok(None);
    }
    let unfinished = || Error::invalid("the command ends inside a quotation or after a backslash");
    let (mut word, mut open) = (String::new(), None);
    while let Some(c) = chars.next() {
        match (open, c) {
            (None, _) if SPACE.contains(&c) => break,
            (None, '\'' | '"') => open = Some(c),
            (Some(mark), _) if mark == c => open = None,
            (None | Some('"'), '\\') => {
                let next = chars.next().ok_or_else(unfinished)?;
                if open.is_some() && !matches!(next, '"' | '\\') {
                    word.push('\\');
                }
                word.push(next);
            }
            _ => word.push(c),
        }
    }
    if open.is_some() { Err(unfinished()) } else { Ok(Some((word, chars.as_str()))) }
}

/// The folder that holds `path`.
pub fn parent(path: &[u8]) -> &[u8] {
    match path.iter().rposition(|byte| *byte == b'/') {
        Some(slash) => &path[..slash.max(1)],
        None => b".",
    }
}

/// What follows the last slash.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn join(folder: impl AsRef<[u8]>, name: impl AsRef<[u8]>) -> Vec<u8> {
    let folder = folder.as_ref();
    [folder.strip_suffix(b"/").unwrap_or(folder), b"/", name.as_ref()].concat()
}

/// A pattern with `*`, `?` and `[...]` for a whole name. One that isn't well formed stands for
/// itself.
pub struct Wildcard(glob::Pattern);

impl Wildcard {
    pub fn new(text: &str) -> Self {
        // To the glob crate, `**` is about folders.
        let mut chars: Vec<_> = text.chars().collect();
        chars.dedup_by(|next, previous| (*next, *previous) == ('*', '*'));
        match glob::Pattern::new(&String::from_iter(chars)) {
            Ok(pattern) => Self(pattern),
            Err(_) => Self(glob::Pattern::new(&glob::Pattern::escape(text)).unwrap_or_default()),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(name)
    }
}
