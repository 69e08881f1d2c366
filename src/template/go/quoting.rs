//! Go's string literals.

use gotmpl::parse::{Expr, Node, Number, Parser};

/// Go's `strconv.Quote`.
pub(super) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' => quoted.push_str("\\\""),
            '\\' => quoted.push_str("\\\\"),
            '\x07' => quoted.push_str("\\a"),
            '\x08' => quoted.push_str("\\b"),
            '\x0c' => quoted.push_str("\\f"),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '\x0b' => quoted.push_str("\\v"),
            _ if c.is_ascii_control() => quoted.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ if is_invisible(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted.push('"');
    quoted
}

pub(super) fn quote_char(c: char) -> String {
    match c {
        '"' => "'\"'".to_owned(),
        '\'' => r"'\''".to_owned(),
        _ => quote(&c.to_string()).replace('"', "'"),
    }
}

fn is_invisible(c: char) -> bool {
    let is_format =
        matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}');
    c != ' ' && (c.is_control() || c.is_whitespace() || is_format)
}

/// Go's `strconv.Unquote`: the content, if `text` is one literal and nothing else.
pub(super) fn unquote(text: &str) -> Option<String> {
    let quote = text.chars().next().filter(|c| "\"'`".contains(*c))?;
    if !text.ends_with(quote) {
        return None;
    }
    // A template's literals are Go's own, so its parser knows every escape.
    let action = format!("{{{{{text}}}}}");
    let (parsed, _) = Parser::new(&action, "{{", "}}").and_then(Parser::parse).ok()?;
    let [Node::Action(action)] = parsed.nodes.as_slice() else { return None };
    let [command] = action.pipe.commands.as_slice() else { return None };
    match command.args.as_slice() {
        [Expr::String(_, content)] => Some(content.to_string()),
        [Expr::Number(_, Number::Int(code))] => {
            Some(char::from_u32(u32::try_from(*code).ok()?)?.to_string())
        }
        _ => None,
    }
}
