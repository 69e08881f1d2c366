//! Copies the tokens inside one tag.

use std::fmt::Write;

use super::{Opener, Scanner, Token};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::template::literal;
use crate::template::syntax::Form;

/// The kind of the token before the current one.
#[derive(Clone, Copy, PartialEq)]
enum Previous {
    Operand,
    Operator,
    Dot,
}

/// A loop's sequence gets brackets, so that a bare tuple parses. It stands between `in` and `if`,
/// `recursive` or the end.
#[derive(Clone, Copy, PartialEq)]
enum Sequence {
    Ahead,
    Open,
    None,
}

struct Bracket {
    closer: char,
    /// The depth at which its items start.
    depth: usize,
}

/// How far the scan of a tag has come.
struct Progress {
    previous: Previous,
    sequence: Sequence,
    brackets: Vec<Bracket>,
    /// How many operators and brackets the current token is under.
    depth: usize,
}

impl Scanner<'_> {
    /// Copies tokens up to `closer`, or up to the end if there is none.
    pub(super) fn tokens(
        &mut self,
        closer: Option<&str>,
        opener: Opener,
        is_loop: bool,
    ) -> Result<()> {
        let mut tag = Progress {
            previous: Previous::Operator,
            sequence: if is_loop { Sequence::Ahead } else { Sequence::None },
            brackets: Vec::new(),
            depth: 0,
        };
        let mut deepest = 0;
        loop {
            if tag.brackets.is_empty() && self.close_tag(closer, opener) {
                self.close_sequence(&mut tag);
                return Ok(());
            }
            let follows_space = !self.advance_to(self.rest.trim_start()).is_empty();
            let Some(first) = self.rest.chars().next() else {
                let missing = match tag.brackets.last() {
                    Some(bracket) => &bracket.closer.to_string(),
                    None => closer.unwrap_or_default(),
                };
                return Err(Error::syntax(format!("a closing {missing} is missing")));
            };
            if opener == Opener::Variable && (follows_space || tag.previous == Previous::Operator) {
                self.out.looks_like_go |= starts_go_name(self.rest);
            }
            self.token(first, opener, &mut tag)?;
            // A chain that starts with a bracket adds its length to the depth inside that bracket.
            deepest = deepest.max(tag.depth);
            self.deepen(if tag.brackets.is_empty() { tag.depth + deepest } else { tag.depth })?;
        }
    }

    /// Passes the end of the tag, if that comes next.
    fn close_tag(&mut self, closer: Option<&str>, opener: Opener) -> bool {
        let next = self.rest.trim_start();
        let after = match closer {
            None if next.is_empty() => Some(next),
            None => None,
            Some(_) if opener == Opener::LineStatement => after_blank_lines(self.rest),
            Some(closer) => self.after_closer(next, closer, opener),
        };
        let Some(after) = after else { return false };
        self.advance_to(after);
        true
    }

    fn close_sequence(&mut self, tag: &mut Progress) {
        if tag.sequence == Sequence::Open && tag.brackets.is_empty() {
            self.out.source.push_str(") ");
            tag.sequence = Sequence::None;
        }
    }

    fn token(&mut self, first: char, opener: Opener, tag: &mut Progress) -> Result<()> {
        let (scanned_start, before) = (self.out.source.len(), self.rest);
        let after_dot = tag.previous == Previous::Dot;
        tag.previous = match first {
            '"' | '\'' if !after_dot => {
                self.strings(opener)?;
                Previous::Operand
            }
            '0'..='9' => {
                let (number, rest) = literal::number(self.rest, after_dot)?;
                self.advance_to(rest);
                self.constant(number);
                Previous::Operand
            }
            _ if first.is_alphabetic() || first == '_' => self.name_or_keyword(tag),
            _ => self.symbol(first, tag)?,
        };
        let start = self.length - before.len();
        let length = before[..before.len() - self.rest.len()].trim_end().len();
        let scanned = scanned_start..self.out.source.len();
        self.out.tokens.push(Token { scanned, written: start..start + length });
        Ok(())
    }

    fn name_or_keyword(&mut self, tag: &mut Progress) -> Previous {
        let word = self.word();
        if matches!(word, "if" | "recursive") && tag.previous == Previous::Operand {
            self.close_sequence(tag);
        }
        let _ = write!(self.out.source, "{word} ");
        if word == "in" && tag.sequence == Sequence::Ahead && tag.brackets.is_empty() {
            self.out.source.push('(');
            tag.sequence = Sequence::Open;
        }
        let is_operator = matches!(word, "and" | "or" | "not" | "in" | "is" | "if" | "else");
        if is_operator && tag.previous != Previous::Dot {
            tag.depth += 1;
            return Previous::Operator;
        }
        Previous::Operand
    }

    fn symbol(&mut self, first: char, tag: &mut Progress) -> Result<Previous> {
        const PAIRS: [&str; 6] = ["**", "//", "==", "!=", "<=", ">="];
        let is_pair = PAIRS.iter().any(|pair| self.rest.starts_with(pair));
        let mut symbol = self.advance(if is_pair { 2 } else { first.len_utf8() });
        let mut kind = Previous::Operator;
        tag.depth += 1;
        match first {
            '(' => self.open_bracket(')', tag)?,
            '[' => self.open_bracket(']', tag)?,
            '{' => self.open_bracket('}', tag)?,
            ')' | ']' | '}' => match tag.brackets.pop() {
                Some(bracket) if bracket.closer == first => {
                    tag.depth = bracket.depth;
                    kind = Previous::Operand;
                }
                _ => return Err(Error::syntax(format!("this {first} closes nothing"))),
            },
            ',' => tag.depth = tag.brackets.last().map_or(0, |bracket| bracket.depth),
            '.' => kind = Previous::Dot,
            // minijinja has no unary plus.
            '+' if tag.previous != Previous::Operand => {
                self.out.pluses.push(self.out.source.len());
                symbol = "-";
            }
            ':' => self.close_sequence(tag),
            '+' | '-' | '*' | '/' | '%' | '~' | '|' | '=' | '<' | '>' | '!' => {}
            _ => return Err(Error::syntax(format!("the character {first} makes no sense here"))),
        }
        let _ = write!(self.out.source, "{symbol} ");
        Ok(kind)
    }

    fn open_bracket(&self, closer: char, tag: &mut Progress) -> Result<()> {
        tag.brackets.push(Bracket { closer, depth: tag.depth });
        self.limits.check(Limit::Nesting, tag.brackets.len())
    }

    /// Reads adjacent string literals as one.
    fn strings(&mut self, opener: Opener) -> Result<()> {
        let keeps_backslashes =
            opener == Opener::Variable && matches!(self.form, Form::Inline | Form::Expression);
        let mut text = String::new();
        while self.rest.starts_with(['"', '\'']) {
            let (raw, rest) = literal::string(self.rest)?;
            let raw = raw.replace('\n', &self.syntax.newline);
            if keeps_backslashes {
                text.push_str(&raw);
            } else {
                literal::unescape(&raw, &mut text)?;
            }
            let ends_line = opener == Opener::LineStatement && after_blank_lines(rest).is_some();
            self.advance_to(if ends_line { rest } else { rest.trim_start() });
        }
        self.constant(text.into());
        Ok(())
    }
}

/// Whether `text` starts with `.name` or `$name`, as Go's templates write a field and a variable.
fn starts_go_name(text: &str) -> bool {
    text.strip_prefix(['.', '$'])
        .is_some_and(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

/// What follows a line statement, if it ends at the start of `text`. Blank lines go with it.
fn after_blank_lines(text: &str) -> Option<&str> {
    let next = text.trim_start();
    if next.is_empty() {
        return Some(next);
    }
    let last_break = text[..text.len() - next.len()].rfind('\n')?;
    Some(&text[last_break + 1..])
}
