//! What the commands that print for people share: styles, lists, trees and values on one line.

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use kkvars::Value;
use kkvars::value::MASK;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const PLACE: Style = AnsiColor::Cyan.on_default();

/// How many names a list shows before it gives a count.
const MOST_NAMES: usize = 8;

/// Users' text in a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", visible(&text.to_string()))
}

/// Text with its control characters written out, so that it stays on its line and can't drive
/// the terminal.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_control =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_control(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// A value on one line, as JSON, so that its type shows. Mask it first.
pub fn inline(value: &Value) -> String {
    if let Some(map) = value.as_map() {
        let entries: Vec<String> =
            map.iter().map(|(key, item)| format!("{}: {}", inline(key), inline(item))).collect();
        format!("{{{}}}", entries.join(", "))
    } else if let Some(items) = value.as_list() {
        let items: Vec<String> = items.iter().map(inline).collect();
        format!("[{}]", items.join(", "))
    } else if value.as_str() == Some(MASK) {
        // Quotes would say that the secret is text.
        MASK.to_owned()
    } else {
        let mut text = String::new();
        kkvars::format::write_json(&mut text, value, 0);
        visible(&text).into_owned()
    }
}

/// A line of a file, without its line break. A tab can do no harm, and is often meant.
pub fn file_line(line: &str) -> String {
    let line = line.strip_suffix('\n').unwrap_or(line);
    line.split('\t').map(visible).collect::<Vec<_>>().join("\t")
}

/// A written file's path, or its text as written if only a run knows it. Mask it first.
pub fn file_path(path: &Value) -> String {
    path.get("__unresolved").unwrap_or(path).text().into_owned()
}

/// The first `width` characters of `text`, and an ellipsis if there are more.
pub fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The first few of `names`, or `all` of them, each through `show`, and how many more there are.
pub fn some_of<N>(names: &[N], all: bool, show: impl Fn(&N) -> String) -> String {
    // "and 1 more" would take the room of the name itself.
    let shown = if all || names.len() <= MOST_NAMES + 1 { names.len() } else { MOST_NAMES };
    let list = names.iter().take(shown).map(show).collect::<Vec<_>>().join(", ");
    if shown < names.len() { format!("{list} and {} more", names.len() - shown) } else { list }
}

/// "1 host" or "2 hosts".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The lines that lead to an item of a tree.
#[derive(Clone, Copy)]
pub struct Branch {
    /// What stands before the item.
    pub connector: &'static str,
    /// What stands before each line under it.
    pub indent: &'static str,
}

impl Branch {
    pub const ROOT: Self = Self { connector: "", indent: "" };

    pub fn new(is_last: bool) -> Self {
        if is_last {
            Self { connector: "└─ ", indent: "   " }
        } else {
            Self { connector: "├─ ", indent: "│  " }
        }
    }
}

/// Text that Markdown shows as it is. Each ASCII symbol becomes a numeric entity, which starts
/// with `opening`, unless it is `harmless` or only joins two words.
pub fn with_entities(text: &str, opening: &str, harmless: &str) -> String {
    let characters: Vec<char> = visible(text).chars().collect();
    let mut escaped = String::new();
    for (at, &character) in characters.iter().enumerate() {
        let is_symbol = character.is_ascii_punctuation() || character == ' ';
        if !is_symbol || harmless.contains(character) || joins_words(&characters, at) {
            escaped.push(character);
        } else {
            escaped.push_str(&format!("{opening}{};", u32::from(character)));
        }
    }
    escaped
}

/// Inside a name these start no emphasis, list or rule. Only the dot of `www.` starts a link.
fn joins_words(characters: &[char], at: usize) -> bool {
    let (before, after) = (&characters[..at], &characters[at + 1..]);
    let follows_word = before.last().is_some_and(|&c| c.is_alphanumeric() || c == ']');
    let precedes_word = after.first().is_some_and(|c| c.is_alphanumeric());
    match characters[at] {
        '.' if before.ends_with(&['w'; 3]) => false,
        '.' | '-' => follows_word && precedes_word,
        '_' => follows_word && precedes_word && !before.ends_with(&[']']),
        _ => false,
    }
}
