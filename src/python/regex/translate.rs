//! Reads a pattern in Python's syntax, and writes one that means the same to `fancy-regex`.

use std::fmt::{Display, Write};

use super::Flags;
use super::cursor::{Cursor, control_escape};
use crate::error::{Error, Result};

/// What is known of the text to search. The usual text allows a smaller and faster program.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub ascii: bool,
    pub ends_in_newline: bool,
}

impl Subject {
    pub fn of(text: &str) -> Self {
        Self { ascii: text.is_ascii(), ends_in_newline: text.ends_with('\n') }
    }
}

pub(super) struct Translation {
    pub pattern: String,
    pub names: Vec<Option<String>>,
}

pub(super) fn translate(pattern: &str, flags: Flags, subject: Subject) -> Result<Translation> {
    let mut parser = Parser {
        rest: Cursor(pattern),
        out: String::new(),
        subject,
        names: Vec::new(),
        widths: Vec::new(),
    };
    let mut mode = Mode { flags, verbose: false, ascii: false, depth: 0 };
    parser.global_flags(&mut mode)?;
    if mode.flags.ignore_case {
        parser.out.push_str("(?i)");
    }
    parser.alternatives(mode)?;
    if parser.rest.peek().is_some() {
        return Err(bad("a ) closes nothing"));
    }
    Ok(Translation { pattern: parser.out, names: parser.names })
}

fn bad(cause: impl Display) -> Error {
    Error::syntax(format!("the regular expression is not valid: {cause}"))
}

#[derive(Clone, Copy)]
struct Mode {
    flags: Flags,
    verbose: bool,
    ascii: bool,
    depth: usize,
}

impl Mode {
    fn set(&mut self, letters: &str, on: bool) -> Option<()> {
        for letter in letters.chars() {
            match letter {
                'i' => self.flags.ignore_case = on,
                'm' => self.flags.multiline = on,
                's' => self.flags.dot_all = on,
                'x' => self.verbose = on,
                'a' | 'u' if on => self.ascii = letter == 'a',
                _ => return None,
            }
        }
        Some(())
    }
}

/// How many characters a part matches, if that never varies. A look-behind needs to know.
type Width = Option<usize>;

/// What an escape or a member of a class stands for.
enum Member {
    Char(u32),
    Class(String),
}

/// Python takes these for one letter when it ignores case, and Unicode's folding doesn't.
const EVERY_I: &str = "[iIİı]";
const DEEPEST_GROUP: usize = 60;
const LAST_OCTAL: u32 = 0o377;

struct Parser<'a> {
    rest: Cursor<'a>,
    out: String,
    subject: Subject,
    names: Vec<Option<String>>,
    /// The width of each group, once it is closed.
    widths: Vec<Option<Width>>,
}

impl Parser<'_> {
    fn global_flags(&mut self, mode: &mut Mode) -> Result<()> {
        loop {
            self.skip_comments(*mode)?;
            let (mut ahead, mut changed) = (self.rest, *mode);
            let letters = if ahead.eat("(?") { ahead.until(')') } else { None };
            let Some(letters) = letters else { return Ok(()) };
            if letters.is_empty() || changed.set(letters, true).is_none() {
                return Ok(());
            }
            (self.rest, *mode) = (ahead, changed);
        }
    }

    fn skip_comments(&mut self, mode: Mode) -> Result<()> {
        loop {
            if self.rest.eat("(?#") {
                self.rest.until(')').ok_or_else(|| bad("a comment is not closed"))?;
            } else if mode.verbose && self.rest.eat("#") {
                self.rest.0 = self.rest.0.split_once('\n').map_or("", |(_, rest)| rest);
            } else if mode.verbose && matches!(self.rest.peek(), Some(' ' | '\t'..='\r')) {
                self.rest.next();
            } else {
                return Ok(());
            }
        }
    }

    fn alternatives(&mut self, mode: Mode) -> Result<Width> {
        let mut width = self.sequence(mode)?;
        while self.rest.eat("|") {
            self.out.push('|');
            if self.sequence(mode)? != width {
                width = None;
            }
        }
        Ok(width)
    }

    fn sequence(&mut self, mode: Mode) -> Result<Width> {
        let mut total: Width = Some(0);
        loop {
            self.skip_comments(mode)?;
            if matches!(self.rest.peek(), None | Some('|' | ')')) {
                return Ok(total);
            }
            if self.repeat()?.is_some() {
                return Err(bad("a repeat has nothing to apply to"));
            }
            let width = if self.anchor(mode) { Some(0) } else { self.repeated_atom(mode)? };
            total = total.zip(width).map(|(total, width)| total.saturating_add(width));
        }
    }

    fn repeated_atom(&mut self, mode: Mode) -> Result<Width> {
        let width = self.atom(mode)?;
        self.skip_comments(mode)?;
        let Some((least, most)) = self.repeat()? else { return Ok(width) };
        let _ = write!(
            self.out,
            "{{{least},{}}}",
            most.map(|most| most.to_string()).unwrap_or_default()
        );
        self.out.extend(["?", "+"].into_iter().find(|manner| self.rest.eat(manner)));
        Ok(width
            .filter(|width| *width == 0 || most == Some(least))
            .map(|width| width.saturating_mul(least as usize)))
    }

    /// The bounds of a repeat, if one is next. A brace that doesn't start one is an ordinary
    /// character.
    fn repeat(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        let mut ahead = self.rest;
        let bounds = match ahead.next() {
            Some('*') => (0, None),
            Some('+') => (1, None),
            Some('?') => (0, Some(1)),
            Some('{') if ahead.peek() != Some('}') => {
                let least = ahead.digits(10, usize::MAX);
                let most = if ahead.eat(",") { ahead.digits(10, usize::MAX) } else { least };
                if !ahead.eat("}") {
                    return Ok(None);
                }
                let count = |digits: &str| match digits {
                    "" => Ok(None),
                    _ => digits.parse().map(Some).map_err(|_| bad("a repeat is too big")),
                };
                (count(least)?.unwrap_or(0), count(most)?)
            }
            _ => return Ok(None),
        };
        if bounds.1.is_some_and(|most| most < bounds.0) {
            return Err(bad("a repeat's bounds are the wrong way round"));
        }
        self.rest = ahead;
        Ok(Some(bounds))
    }

    fn anchor(&mut self, mode: Mode) -> bool {
        let Some(anchor) =
            ["^", "$", r"\A", r"\Z", r"\b", r"\B"].into_iter().find(|text| self.rest.eat(text))
        else {
            return false;
        };
        let word = self.named_class('w', mode);
        let edge = format!("(?<={word})(?!{word})|(?<!{word})(?={word})");
        let _ = match anchor {
            "^" | "$" if mode.flags.multiline => write!(self.out, "(?m:{anchor})"),
            "^" | r"\A" => self.out.write_str(r"\A"),
            "$" if self.subject.ends_in_newline => self.out.write_str(r"(?=\n?\z)"),
            "$" | r"\Z" => self.out.write_str(r"\z"),
            r"\b" if self.subject.ascii => self.out.write_str(r"\b"),
            r"\b" => write!(self.out, "(?:{edge})"),
            _ => write!(self.out, r"(?!\A\z|{edge})"),
        };
        true
    }

    fn atom(&mut self, mode: Mode) -> Result<Width> {
        match self.rest.next().unwrap_or_default() {
            '(' => return self.group(mode),
            '[' => self.class(mode)?,
            '.' => self.out.push_str(if mode.flags.dot_all { "(?s:.)" } else { "." }),
            '\\' if { self.rest }.octal_escape().is_none()
                && matches!(self.rest.peek(), Some('1'..='9')) =>
            {
                let number = self.rest.digits(10, 2).parse().ok();
                return self.backreference(number);
            }
            '\\' => {
                let member = self.escape(mode)?;
                self.write_alone(&member, mode);
            }
            c => self.write_alone(&Member::Char(c.into()), mode),
        }
        Ok(Some(1))
    }

    fn write(&mut self, member: &Member) {
        let _ = match member {
            Member::Class(class) => self.out.write_str(class),
            // Half of a surrogate pair is in no text.
            Member::Char(0xd800..=0xdfff) => self.out.write_str(r"[^\s\S]"),
            Member::Char(code) => write!(self.out, r"\x{{{code:x}}}"),
        };
    }

    fn write_alone(&mut self, member: &Member, mode: Mode) {
        if self.folds_an_i(member, member, mode) {
            self.out.push_str(EVERY_I)
        } else {
            self.write(member)
        }
    }

    /// Whether a range that ignores case holds one of [`EVERY_I`], where that can show.
    fn folds_an_i(&self, first: &Member, last: &Member, mode: Mode) -> bool {
        let (&Member::Char(first), &Member::Char(last)) = (first, last) else { return false };
        let letters = if self.subject.ascii { "İı" } else { "iIİı" };
        mode.flags.ignore_case
            && !mode.ascii
            && letters.chars().any(|letter| (first..=last).contains(&letter.into()))
    }

    fn named_class(&self, letter: char, mode: Mode) -> String {
        let members = match (letter.to_ascii_lowercase(), mode.ascii || self.subject.ascii) {
            ('d', true) => "0-9",
            ('d', false) => r"\p{Nd}",
            ('w', true) => "0-9A-Za-z_",
            ('w', false) => r"\p{L}\p{N}_",
            _ if mode.ascii => r"\t-\r\x20",
            (_, true) => r"\t-\r\x1c-\x20",
            (_, false) => r"\s\x1c-\x1f",
        };
        format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })
    }

    fn escape(&mut self, mode: Mode) -> Result<Member> {
        if let Ok(code) = u32::from_str_radix(self.rest.digits(8, 3), 8) {
            return if code <= LAST_OCTAL {
                Ok(Member::Char(code))
            } else {
                Err(bad("an octal escape is too big"))
            };
        }
        let letter = self.rest.next().ok_or_else(|| bad("it ends with a backslash"))?;
        let hex_digits = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => {
                return Ok(Member::Class(self.named_class(letter, mode)));
            }
            'N' => {
                return Err(Error::unsupported("characters by name, \\N{...}, are not supported"));
            }
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ if let Some(control) = control_escape(letter) => {
                return Ok(Member::Char(control.into()));
            }
            _ if letter.is_ascii_alphanumeric() => {
                return Err(bad(format!("\\{letter} is not a known escape")));
            }
            _ => return Ok(Member::Char(letter.into())),
        };
        let digits = self.rest.digits(16, hex_digits);
        match u32::from_str_radix(digits, 16) {
            Ok(code) if digits.len() == hex_digits && code <= char::MAX.into() => {
                Ok(Member::Char(code))
            }
            _ => Err(bad(format!("\\{letter}{digits} is not a character"))),
        }
    }

    fn class(&mut self, mode: Mode) -> Result<()> {
        self.out.push_str(if self.rest.eat("^") { "[^" } else { "[" });
        loop {
            let first = self.class_member(mode)?;
            self.write(&first);
            let mut has_an_i = self.folds_an_i(&first, &first, mode);
            if !self.rest.0.starts_with("-]") && self.rest.eat("-") {
                let last = self.class_member(mode)?;
                if !matches!((&first, &last), (Member::Char(first), Member::Char(last)) if first <= last)
                {
                    return Err(bad("a class has a range that is out of order"));
                }
                if matches!(first, Member::Char(0xd800..=0xdfff))
                    || matches!(last, Member::Char(0xd800..=0xdfff))
                {
                    return Err(Error::unsupported("a range of surrogates is not supported"));
                }
                self.out.push('-');
                self.write(&last);
                has_an_i = self.folds_an_i(&first, &last, mode);
            }
            if has_an_i {
                self.out.push_str(EVERY_I);
            }
            if self.rest.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self, mode: Mode) -> Result<Member> {
        match self.rest.next().ok_or_else(|| bad("a [ is not closed"))? {
            '\\' => self.escape(mode),
            c => Ok(Member::Char(c.into())),
        }
    }

    fn number_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
    }

    fn backreference(&mut self, number: Option<usize>) -> Result<Width> {
        let index = number.and_then(|number| number.checked_sub(1));
        let (Some(number), Some(&Some(width))) = (number, index.and_then(|at| self.widths.get(at)))
        else {
            return Err(bad("it refers to a group that is not before it"));
        };
        let _ = write!(self.out, r"(?:\{number})");
        Ok(width)
    }

    fn name(&mut self, end: char) -> Result<String> {
        self.rest
            .until(end)
            .map(str::to_owned)
            .ok_or_else(|| bad(format!("a group's name has no {end}")))
    }

    fn group(&mut self, mut mode: Mode) -> Result<Width> {
        mode.depth += 1;
        if mode.depth > DEEPEST_GROUP {
            return Err(Error::unsupported(format!("groups nest more than {DEEPEST_GROUP} deep")));
        }
        if !self.rest.eat("?") {
            return self.capture(None, mode);
        }
        if self.rest.eat("P<") {
            let name = self.name('>')?;
            let is_identifier = name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            if !is_identifier || self.number_of(&name).is_some() {
                return Err(bad(format!("a group can't be named '{name}'")));
            }
            return self.capture(Some(name), mode);
        }
        if self.rest.eat("P=") {
            let name = self.name(')')?;
            return self.backreference(self.number_of(&name));
        }
        if self.rest.eat("(") {
            return self.conditional(mode);
        }
        if let Some(kind) = ["=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.rest.eat(kind))
        {
            let _ = write!(self.out, "(?{kind}");
            return match (kind, self.body(mode)?) {
                (">", width) => Ok(width),
                ("<=" | "<!", None) => Err(bad("a look-behind must have one length")),
                _ => Ok(Some(0)),
            };
        }
        let letters = self.rest.until(':').unwrap_or("?");
        let (on, off) = letters.split_once('-').unwrap_or((letters, ""));
        mode.set(on, true).and_then(|()| mode.set(off, false)).ok_or_else(|| {
            bad("a (? starts no known kind of group")
                .with_hint("flags such as (?i) go at the very start")
        })?;
        self.out.push_str(if mode.flags.ignore_case { "(?i:" } else { "(?-i:" });
        self.body(mode)
    }

    fn capture(&mut self, name: Option<String>, mode: Mode) -> Result<Width> {
        let index = self.names.len();
        self.names.push(name);
        self.widths.push(None);
        self.out.push('(');
        let width = self.body(mode)?;
        self.widths[index] = Some(width);
        Ok(width)
    }

    fn conditional(&mut self, mode: Mode) -> Result<Width> {
        let name = self.name(')')?;
        let number =
            name.parse().ok().filter(|number| *number > 0).or_else(|| self.number_of(&name));
        let number = number.ok_or_else(|| bad(format!("there is no group '{name}'")))?;
        let _ = write!(self.out, "(?({number})");
        let then = self.sequence(mode)?;
        self.out.push('|');
        let otherwise = if self.rest.eat("|") { self.sequence(mode)? } else { Some(0) };
        self.close()?;
        Ok(if then == otherwise { then } else { None })
    }

    fn body(&mut self, mode: Mode) -> Result<Width> {
        let width = self.alternatives(mode)?;
        self.close()?;
        Ok(width)
    }

    fn close(&mut self) -> Result<()> {
        self.out.push(')');
        if self.rest.eat(")") { Ok(()) } else { Err(bad("a ( is not closed")) }
    }
}
