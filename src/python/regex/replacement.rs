//! The replacement text of `re.sub`, with its references to groups.

use super::cursor::{Cursor, control_escape};
use super::{Match, Regex};
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};

enum Piece {
    Char(char),
    Group(usize),
}

pub(super) struct Replacement(Vec<Piece>);

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::syntax(format!("the replacement is not valid: {cause}"))
}

impl Replacement {
    pub fn parse(text: &str, regex: &Regex) -> Result<Self> {
        let mut cursor = Cursor(text);
        let mut pieces = Vec::new();
        while let Some(c) = cursor.next() {
            let piece = if c == '\\' { Self::escape(&mut cursor, regex)? } else { Piece::Char(c) };
            match piece {
                Piece::Group(number) if number > regex.groups() => {
                    return Err(bad(format!("there is no group {number}")));
                }
                piece => pieces.push(piece),
            }
        }
        Ok(Self(pieces))
    }

    fn escape(cursor: &mut Cursor, regex: &Regex) -> Result<Piece> {
        if let Some(code) = cursor.octal_escape() {
            return u8::try_from(code)
                .map(|code| Piece::Char(code.into()))
                .map_err(|_| bad("an octal escape is too big"));
        }
        if let Ok(number) = cursor.digits(10, 2).parse() {
            return Ok(Piece::Group(number));
        }
        if cursor.eat("g<") {
            let name = cursor.until('>').ok_or_else(|| bad("\\g< has no >"))?;
            let number = name.trim().parse().ok().or_else(|| regex.group_named(name));
            return number
                .map(Piece::Group)
                .ok_or_else(|| bad(format!("there is no group '{name}'")));
        }
        let Some(next) = cursor.peek() else { return Err(bad("it ends with a backslash")) };
        let escaped = match control_escape(next) {
            Some(control) => control,
            None if next == '\\' => next,
            None if next.is_ascii_alphabetic() => {
                return Err(bad(format!("\\{next} is not a known escape")));
            }
            None => return Ok(Piece::Char('\\')),
        };
        cursor.next();
        Ok(Piece::Char(escaped))
    }

    pub fn write(&self, found: &Match, limits: &Limits, out: &mut String) -> Result<()> {
        for piece in &self.0 {
            match piece {
                Piece::Char(c) => out.push(*c),
                Piece::Group(number) => out.push_str(found.group(*number).unwrap_or_default()),
            }
            limits.check(Limit::ValueSize, out.len())?;
        }
        Ok(())
    }
}
