//! What the commands that print for people share: styles, and text that is safe on a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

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

/// Writes to stdout, with its colours only on a terminal that wants them.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(anstream::stdout().lock().write_all(text.as_bytes())?)
}

/// Users' text in a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", visible(&text.to_string()))
}

/// Text with its control characters written out, so that it stays on its line and can't drive the terminal.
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
    let join = |items: Vec<String>| items.join(", ");
    if let Some(map) = value.as_map() {
        format!(
            "{{{}}}",
            join(
                map.iter()
                    .map(|(key, item)| format!("{}: {}", inline(key), inline(item)))
                    .collect()
            )
        )
    } else if let Some(items) = value.as_list() {
        format!("[{}]", join(items.iter().map(inline).collect()))
    } else if value.as_str() == Some(MASK) {
        MASK.to_owned()
    } else {
        let mut text = String::new();
        kkvars::format::write_json(&mut text, value, 0);
        visible(&text).into_owned()
    }
}

/// The first few of `names`, each through `show`, and how many more there are.
pub fn some_of<N>(names: &[N], all: bool, show: impl Fn(&N) -> String) -> String {
    let shown = if all || names.len() <= MOST_NAMES + 1 { names.len() } else { MOST_NAMES };
    let list = names.iter().take(shown).map(show).collect::<Vec<_>>().join(", ");
    if shown < names.len() { format!("{list} and {} more", names.len() - shown) } else { list }
}

/// "1 host" or "2 hosts".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The connector for an item of a tree, and the indent for what is under it.
pub fn branch(is_last: bool) -> (&'static str, &'static str) {
    if is_last { ("└─ ", "   ") } else { ("├─ ", "│  ") }
}

/// Text with a numeric entity, which starts with `opening`, for each ASCII symbol that isn't `harmless`.
pub fn with_entities(text: &str, opening: &str, harmless: &str) -> String {
    let characters: Vec<char> = visible(text).chars().collect();
    let is_letter = |at: Option<usize>| {
        at.and_then(|at| characters.get(at)).is_some_and(|c| c.is_alphanumeric())
    };
    let written = |(at, c): (usize, &char)| {
        // Within a word, an underscore starts no emphasis.
        let is_in_word = *c == '_' && is_letter(at.checked_sub(1)) && is_letter(Some(at + 1));
        let is_safe = !c.is_ascii_punctuation() || harmless.contains(*c) || is_in_word;
        if is_safe { c.to_string() } else { format!("{opening}{};", u32::from(*c)) }
    };
    characters.iter().enumerate().map(written).collect()
}
