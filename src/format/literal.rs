//! Python's literals, which type the values of an INI inventory and, before ansible-core 2.19,
//! what a template writes.

use super::entries::{integer, map_of};
use super::{skip_prefix, with_stack};
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Value, python};

/// What `ast.literal_eval` makes of `text`, if it is a literal. Text that holds Jinja is a
/// template.
///
/// As in Ansible's inventories, tuples and sets become lists, and bytes, complex numbers and `...`
/// become text.
pub(crate) fn parse_python_literal(text: &str, limits: &Limits) -> Option<Value> {
    let mut reader = Reader::new(text, limits);
    let items = reader.items(None, Reader::value)?;
    if items.values.is_empty() {
        return None;
    }
    Some(storable(&items.into_tuple_or_only()?))
}

/// What a template's text is to Python.
pub(crate) enum Rendered {
    Text,
    Literal(Value),
    /// A literal that holds a set, a complex number or `...`, which no value stands for.
    Exotic,
}

/// Reads `text` exactly as Python does. With `takes_json_words`, `true`, `false` and `null` count
/// too.
pub(crate) fn parse_rendered_literal(
    text: &str,
    takes_json_words: bool,
    limits: &Limits,
) -> Rendered {
    let mut first_line = text;
    while let Some((line, rest)) = first_line.split_once('\n')
        && is_blank_line(line)
    {
        first_line = rest;
    }
    if first_line.starts_with([' ', '\t']) {
        return Rendered::Text;
    }
    let mut reader =
        Reader { takes_json_words, is_one_line: true, ..Reader::new(first_line, limits) };
    let Some(items) = reader.items(None, Reader::value) else { return Rendered::Text };
    match items {
        _ if reader.met_exotic => Rendered::Exotic,
        items if items.values.is_empty() => Rendered::Text,
        items => items.into_tuple_or_only().map_or(Rendered::Text, Rendered::Literal),
    }
}

fn is_blank_line(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '\u{c}', '\r']);
    line.is_empty() || line.starts_with('#')
}

/// What stands between two brackets.
struct Items<T> {
    values: Vec<T>,
    has_comma: bool,
}

impl Items<Value> {
    /// `(1,)` and `()` are tuples, but `(1)` is 1.
    fn into_tuple_or_only(mut self) -> Option<Value> {
        if self.has_comma || self.values.is_empty() {
            Some(Value::tuple(self.values))
        } else {
            self.values.pop()
        }
    }
}

/// The text that Python prints for a complex number.
fn complex(real: f64, imaginary: f64) -> Value {
    let sign = if imaginary < 0.0 { "" } else { "+" };
    if real.to_bits() == 0 {
        format!("{}j", short_float(imaginary + 0.0)).into()
    } else {
        format!("({}{sign}{}j)", short_float(real), short_float(imaginary + 0.0)).into()
    }
}

fn short_float(number: f64) -> String {
    python::float_repr(number).trim_end_matches(".0").to_owned()
}

/// `digits` without its underscores, each of which must come between two digits or after the base's
/// prefix.
fn without_separators(digits: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let separates = |at: usize| {
        digits[at + 1..].starts_with(is_digit) && (at == 0 || digits[..at].ends_with(is_digit))
    };
    let is_valid = digits.match_indices('_').all(|(at, _)| separates(at));
    if is_valid { Some(digits.replace('_', "")) } else { None }
}

fn storable(value: &Value) -> Value {
    match value.kind() {
        Kind::Str(text) => Value::template(text.clone()),
        Kind::Bytes(bytes) => Value::template(String::from_utf8_lossy(bytes)),
        Kind::List(items) => items.iter().map(storable).collect(),
        _ => value.map_children(storable),
    }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
    limits: &'a Limits,
    takes_json_words: bool,
    /// Whether a line break outside brackets ends the literal.
    is_one_line: bool,
    met_exotic: bool,
}

impl<'a> Reader<'a> {
    fn new(rest: &'a str, limits: &'a Limits) -> Self {
        Self {
            rest,
            depth: 0,
            limits,
            takes_json_words: false,
            is_one_line: false,
            met_exotic: false,
        }
    }

    /// To Python, spaces alone on the last line are an indent.
    fn is_at_end(&self) -> bool {
        let ends_in_indent = self.rest.rsplit_once('\n').is_some_and(|(_, last)| {
            !last.is_empty() && last.trim_start_matches([' ', '\t']).is_empty()
        });
        !ends_in_indent && self.rest.split('\n').all(is_blank_line)
    }

    fn skip_blanks(&mut self) {
        if self.is_one_line && self.depth <= 1 {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\u{c}']);
            return;
        }
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\u{c}', '\r', '\n']);
            let Some(comment) = self.rest.strip_prefix('#') else { return };
            self.rest = comment.trim_start_matches(|c| c != '\n');
        }
    }

    fn skip(&mut self, token: &str) -> bool {
        self.skip_blanks();
        skip_prefix(&mut self.rest, token)
    }

    /// The items up to `close` or the end of the text.
    fn items<T>(
        &mut self,
        close: Option<&str>,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Items<T>> {
        self.limits.check(Limit::Nesting, self.depth).ok()?;
        self.depth += 1;
        let (mut items, mut commas) = (Vec::new(), 0);
        loop {
            self.skip_blanks();
            let is_closed = match close {
                Some(close) => self.skip(close),
                None => self.is_at_end(),
            };
            if is_closed {
                self.depth -= 1;
                return Some(Items { values: items, has_comma: commas > 0 });
            }
            if commas < items.len() {
                return None;
            }
            items.push(with_stack(|| item(self))?);
            if self.skip(",") {
                commas += 1;
            }
        }
    }

    fn value(&mut self) -> Option<Value> {
        let sign = self.sign();
        if let Some(size) = self.imaginary() {
            self.met_exotic = true;
            return Some(if sign == Some(-1.0) {
                complex(-0.0, -size)
            } else {
                complex(0.0, size)
            });
        }
        let value = self.unsigned()?;
        let real = match value.kind() {
            Kind::Float(size) => (sign.unwrap_or(1.0) * size).into(),
            Kind::Int(_) | Kind::BigInt(_) if sign == Some(-1.0) => {
                (-python::big_integer(&value)?).into()
            }
            Kind::Int(_) | Kind::BigInt(_) => value,
            // Only a number takes a sign.
            _ if sign.is_some() => return None,
            _ => return Some(value),
        };
        match self.sign() {
            Some(sign) => {
                self.met_exotic = true;
                Some(complex(python::float(&real)?, sign * self.imaginary()?))
            }
            None => Some(real),
        }
    }

    fn sign(&mut self) -> Option<f64> {
        if self.skip("-") {
            Some(-1.0)
        } else if self.skip("+") {
            Some(1.0)
        } else {
            None
        }
    }

    fn imaginary(&mut self) -> Option<f64> {
        self.skip_blanks();
        if !self.is_at_number() {
            return None;
        }
        let (written, rest) = self.number_token();
        let digits = written.strip_suffix(['j', 'J'])?;
        let size = without_separators(digits, 10)?.parse().ok()?;
        self.rest = rest;
        Some(size)
    }

    fn is_at_number(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.')
    }

    fn unsigned(&mut self) -> Option<Value> {
        let words = [
            ("True", "true", true.into()),
            ("False", "false", false.into()),
            ("None", "null", Value::NULL),
        ];
        for (word, json_word, value) in words {
            if self.skip(word) || (self.takes_json_words && self.skip(json_word)) {
                return Some(value);
            }
        }
        if self.skip("...") {
            self.met_exotic = true;
            Some("...".into())
        } else if self.skip("set") {
            self.met_exotic = true;
            if self.skip("(") && self.skip(")") { Some(Vec::new().into()) } else { None }
        } else if self.skip("[") {
            Some(self.items(Some("]"), Self::value)?.values.into())
        } else if self.skip("(") {
            self.items(Some(")"), Self::value)?.into_tuple_or_only()
        } else if self.skip("{") {
            self.dict_or_set()
        } else if self.is_at_number() {
            self.number()
        } else {
            self.strings()
        }
    }

    fn dict_or_set(&mut self) -> Option<Value> {
        let (mut members, mut entries) = (Map::new(), Vec::new());
        for (key, value) in self.items(Some("}"), Self::entry_or_member)?.values {
            match value {
                Some(value) => entries.push((key, value)),
                None => {
                    members.insert(key, Value::NULL);
                }
            }
        }
        if members.is_empty() {
            Some(map_of(&entries).into())
        } else if entries.is_empty() {
            self.met_exotic = true;
            Some(members.keys().collect())
        } else {
            None
        }
    }

    /// `key: value`, or a set's member, which has no value.
    fn entry_or_member(&mut self) -> Option<(Value, Option<Value>)> {
        let key = self.value().filter(python::is_hashable)?;
        let value = if self.skip(":") { Some(self.value()?) } else { None };
        Some((key, value))
    }

    /// What could be one number, and the text after it.
    fn number_token(&self) -> (&'a str, &'a str) {
        let mut length = 0;
        let mut follows_e = false;
        for byte in self.rest.bytes() {
            let is_exponent_sign = follows_e && matches!(byte, b'-' | b'+');
            if !byte.is_ascii_alphanumeric() && !matches!(byte, b'.' | b'_') && !is_exponent_sign {
                break;
            }
            follows_e = matches!(byte, b'e' | b'E');
            length += 1;
        }
        self.rest.split_at(length)
    }

    fn number(&mut self) -> Option<Value> {
        let (written, rest) = self.number_token();
        self.rest = rest;
        let (radix, digits) = match written.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &written[2..]),
            [b'0', b'o' | b'O', ..] => (8, &written[2..]),
            [b'0', b'b' | b'B', ..] => (2, &written[2..]),
            _ => (10, written),
        };
        let bare = without_separators(digits, radix)?;
        if bare.chars().all(|c| c.is_digit(radix)) {
            let is_old_octal = radix == 10 && bare.starts_with('0') && bare.contains(|c| c != '0');
            if is_old_octal { None } else { integer(&bare, radix) }
        } else if radix == 10 {
            Some(bare.parse::<f64>().ok()?.into())
        } else {
            None
        }
    }

    /// Strings side by side are one.
    fn strings(&mut self) -> Option<Value> {
        let (mut text, is_bytes) = self.string()?;
        loop {
            self.skip_blanks();
            if !self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '"' | '\''))
            {
                break;
            }
            let (more, is_more_bytes) = self.string()?;
            if is_more_bytes != is_bytes {
                return None;
            }
            text += &more;
        }
        if is_bytes {
            text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>().map(Value::bytes)
        } else {
            Some(text.into())
        }
    }

    /// One string's content, and whether it is a `bytes` literal.
    fn string(&mut self) -> Option<(String, bool)> {
        let prefix_length = self.rest.bytes().take(3).position(|byte| b"\"'".contains(&byte))?;
        let (prefix, quoted) = self.rest.split_at(prefix_length);
        let (is_raw, is_bytes) = match prefix.to_ascii_lowercase().as_str() {
            "" | "u" => (false, false),
            "r" => (true, false),
            "b" => (false, true),
            "br" | "rb" => (true, true),
            _ => return None,
        };
        let quote =
            ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| quoted.starts_with(quote))?;
        let (mut rest, mut text) = (&quoted[quote.len()..], String::new());
        while !rest.starts_with(quote) {
            let mut chars = rest.chars();
            let c = chars.next()?;
            if (is_bytes && !c.is_ascii()) || (c == '\n' && quote.len() == 1) {
                return None;
            }
            rest = chars.as_str();
            if c != '\\' {
                text.push(c);
            } else if is_raw || (is_bytes && rest.starts_with(['u', 'U', 'N'])) {
                text.extend([c, chars.next()?]);
                rest = chars.as_str();
            } else if let Some((escaped, after)) = escaped_char(rest).or_else(|| octal_char(rest)) {
                text.push(escaped);
                rest = after;
            } else if rest.starts_with(['x', 'u', 'U', 'N']) {
                return None;
            } else {
                text.push(c);
            }
        }
        self.rest = &rest[quote.len()..];
        Some((text, is_bytes))
    }
}

/// The character that a Python escape stands for and the text after it, given the text after the
/// backslash.
pub(super) fn escaped_char(escape: &str) -> Option<(char, &str)> {
    let (letter, rest) = escape.split_at_checked(1)?;
    let escaped = match letter {
        "x" => return hex_char(rest, 2),
        "u" => return hex_char(rest, 4),
        "U" => return hex_char(rest, 8),
        "\\" => '\\',
        "'" => '\'',
        "\"" => '"',
        "a" => '\x07',
        "b" => '\x08',
        "f" => '\x0c',
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "v" => '\x0b',
        _ => return None,
    };
    Some((escaped, rest))
}

fn hex_char(text: &str, length: usize) -> Option<(char, &str)> {
    let (digits, rest) = text.split_at_checked(length)?;
    // Rust would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}

fn octal_char(escape: &str) -> Option<(char, &str)> {
    let length = escape.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    let (digits, rest) = escape.split_at(length);
    Some((char::from_u32(u32::from_str_radix(digits, 8).ok()?)?, rest))
}
