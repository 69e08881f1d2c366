//! Python's literals, which type the values of an INI inventory.

use super::entries::{integer, map_of};
use super::with_stack;
use crate::limits::{Limit, Limits};
use crate::value::{Kind, Map, Value, python};

/// What `ast.literal_eval` makes of `text`, if it is a literal. Text that holds Jinja is a template.
///
/// As in Ansible's inventories, tuples and sets become lists, and bytes, complex numbers and `...` become text.
pub(crate) fn parse_python_literal(text: &str, limits: &Limits) -> Option<Value> {
    let mut reader = Reader { rest: text, depth: 0, limits };
    let (items, has_comma) =
        reader.items(None, Reader::value).filter(|(items, _)| !items.is_empty())?;
    Some(storable(&parenthesized(items, has_comma)?))
}

fn parenthesized(mut items: Vec<Value>, has_comma: bool) -> Option<Value> {
    if has_comma || items.is_empty() { Some(Value::tuple(items)) } else { items.pop() }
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

/// `digits` without its underscores, each of which must come between two digits or after the base's prefix.
fn without_separators(digits: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let separates = |at: usize| {
        digits[at + 1..].starts_with(is_digit) && (at == 0 || digits[..at].ends_with(is_digit))
    };
    digits.match_indices('_').all(|(at, _)| separates(at)).then(|| digits.replace('_', ""))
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
}

impl<'a> Reader<'a> {
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\u{c}', '\r', '\n']);
            let Some(comment) = self.rest.strip_prefix('#') else { return };
            self.rest = comment.trim_start_matches(|c| c != '\n');
        }
    }

    fn skip(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// The items up to `close` or the end of the text, and whether a comma came among them.
    fn items<T>(
        &mut self,
        close: Option<&str>,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<(Vec<T>, bool)> {
        self.limits.check(Limit::Nesting, self.depth).ok()?;
        self.depth += 1;
        let (mut items, mut commas) = (Vec::new(), 0);
        loop {
            self.skip_blanks();
            if close.map_or(self.rest.is_empty(), |close| self.skip(close)) {
                self.depth -= 1;
                return Some((items, commas > 0));
            }
            if commas < items.len() {
                return None;
            }
            items.push(with_stack(|| item(self))?);
            commas += usize::from(self.skip(","));
        }
    }

    fn value(&mut self) -> Option<Value> {
        let sign = self.sign();
        if let Some(size) = self.imaginary() {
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
            _ => return sign.is_none().then_some(value),
        };
        match self.sign() {
            Some(sign) => Some(complex(python::float(&real)?, sign * self.imaginary()?)),
            None => Some(real),
        }
    }

    fn sign(&mut self) -> Option<f64> {
        if self.skip("-") { Some(-1.0) } else { self.skip("+").then_some(1.0) }
    }

    fn imaginary(&mut self) -> Option<f64> {
        self.skip_blanks();
        let (written, rest) = self.number_token();
        let digits = written.strip_suffix(['j', 'J']).filter(|_| self.is_at_number())?;
        let size = without_separators(digits, 10)?.parse().ok()?;
        self.rest = rest;
        Some(size)
    }

    fn is_at_number(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.')
    }

    fn unsigned(&mut self) -> Option<Value> {
        for (word, value) in [("True", true.into()), ("False", false.into()), ("None", Value::NULL)]
        {
            if self.skip(word) {
                return Some(value);
            }
        }
        if self.skip("...") {
            Some("...".into())
        } else if self.skip("set") {
            (self.skip("(") && self.skip(")")).then(|| Vec::new().into())
        } else if self.skip("[") {
            Some(self.items(Some("]"), Self::value)?.0.into())
        } else if self.skip("(") {
            let (items, has_comma) = self.items(Some(")"), Self::value)?;
            parenthesized(items, has_comma)
        } else if self.skip("{") {
            self.dict_or_set()
        } else if self.is_at_number() {
            self.number()
        } else {
            self.strings()
        }
    }

    fn dict_or_set(&mut self) -> Option<Value> {
        let (entries, _) = self.items(Some("}"), |reader| {
            let key = reader.value().filter(python::is_hashable)?;
            Some((key, if reader.skip(":") { Some(reader.value()?) } else { None }))
        })?;
        if entries.first().is_some_and(|(_, value)| value.is_none()) {
            let members =
                entries.into_iter().map(|(key, value)| value.is_none().then_some((key, true)));
            return Some(members.collect::<Option<Map>>()?.keys().collect());
        }
        let entries: Option<Vec<_>> =
            entries.into_iter().map(|(key, value)| Some((key, value?))).collect();
        Some(map_of(&entries?).into())
    }

    fn number_token(&self) -> (&'a str, &'a str) {
        let mut previous = 0;
        let belongs = |byte: &u8| {
            let follows_e = std::mem::replace(&mut previous, *byte).eq_ignore_ascii_case(&b'e');
            byte.is_ascii_alphanumeric()
                || matches!(byte, b'.' | b'_')
                || (follows_e && matches!(byte, b'-' | b'+'))
        };
        self.rest.split_at(self.rest.bytes().take_while(belongs).count())
    }

    fn number(&mut self) -> Option<Value> {
        let written;
        (written, self.rest) = self.number_token();
        let (radix, digits) = match written.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &written[2..]),
            [b'0', b'o' | b'O', ..] => (8, &written[2..]),
            [b'0', b'b' | b'B', ..] => (2, &written[2..]),
            _ => (10, written),
        };
        let bare = without_separators(digits, radix)?;
        if bare.chars().all(|c| c.is_digit(radix)) {
            let is_old_octal = radix == 10 && bare.starts_with('0') && bare.contains(|c| c != '0');
            integer(&bare, radix).filter(|_| !is_old_octal)
        } else {
            bare.parse::<f64>().ok().filter(|_| radix == 10).map(Value::from)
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
            text += &self.string().filter(|(_, also_bytes)| *also_bytes == is_bytes)?.0;
        }
        if is_bytes {
            text.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>().map(Value::bytes)
        } else {
            Some(text.into())
        }
    }

    fn string(&mut self) -> Option<(String, bool)> {
        let (prefix, quoted) =
            self.rest.split_at(self.rest.bytes().take(3).position(|byte| b"\"'".contains(&byte))?);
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
            let c = chars
                .next()
                .filter(|c| (!is_bytes || c.is_ascii()) && (*c != '\n' || quote.len() > 1))?;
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

/// The character that a Python escape stands for and the text after it, given the text after the backslash.
pub(super) fn escaped_char(escape: &str) -> Option<(char, &str)> {
    let (letter, rest) = escape.split_at_checked(1)?;
    let from_hex = |length| {
        let (digits, rest) =
            rest.split_at_checked(length).filter(|(digits, _)| !digits.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
    };
    match letter {
        "x" => from_hex(2),
        "u" => from_hex(4),
        "U" => from_hex(8),
        _ => Some(("\\'\"\x07\x08\x0c\n\r\t\x0b".chars().nth("\\'\"abfnrtv".find(letter)?)?, rest)),
    }
}

fn octal_char(escape: &str) -> Option<(char, &str)> {
    let (digits, rest) = escape
        .split_at(escape.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count());
    Some((char::from_u32(u32::from_str_radix(digits, 8).ok()?)?, rest))
}
