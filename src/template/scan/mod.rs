//! Rewrites Jinja2 source into the subset that minijinja parses as Jinja2 would.
//!
//! Text and literals move to a table and leave their index behind, so that delimiters, whitespace
//! control, escapes and big integers follow Jinja2's rules here and never meet minijinja's lexer.

mod tokens;

use std::cmp::Reverse;
use std::fmt::Write;
use std::ops::Range;

use super::syntax::{Form, Syntax};
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use crate::value::Value;

/// What `{% do expression %}` assigns to: minijinja's own `do` takes only calls.
const DISCARD: &str = "__do__";

/// Operators chain into a tree as deep as the chain is long, at less stack per level than brackets.
const OPERATORS_PER_NESTING_LEVEL: usize = 5;

#[derive(Default)]
pub(super) struct Scanned {
    pub source: String,
    pub constants: Vec<Value>,
    /// Each tag, by its offset in `source`.
    pub tags: Vec<Tag>,
    /// The tokens inside tags, without those that the scan adds.
    pub tokens: Vec<Token>,
    /// The offsets of each `-` that stands for a unary `+`.
    pub pluses: Vec<usize>,
    /// An upper bound on the depth of the syntax tree.
    pub depth: usize,
    /// The line that the scan has reached.
    pub line: usize,
    /// Whether it has met something like `{{ .name }}`.
    pub looks_like_go: bool,
}

pub(super) struct Token {
    /// Its bytes in the scanned source.
    pub scanned: Range<usize>,
    /// Its bytes in the text that was scanned.
    pub written: Range<usize>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tag {
    offset: usize,
    pub line: usize,
    /// Whether it ends in `with context` or `without context`.
    pub context: Option<bool>,
    /// Whether it is a block that is marked `scoped`.
    pub is_scoped: bool,
}

impl Scanned {
    /// The value of a literal. Every number in the scanned source is an index into `constants`.
    pub fn constant(&self, parsed: &minijinja::Value) -> Value {
        match parsed.as_usize() {
            Some(index) if parsed.is_number() => {
                self.constants.get(index).cloned().unwrap_or_default()
            }
            _ if parsed.is_none() => Value::NULL,
            _ => parsed.is_true().into(),
        }
    }

    /// Whether the `-` at `offset` stands for a unary `+`.
    pub fn is_plus(&self, offset: usize) -> bool {
        self.pluses.binary_search(&offset).is_ok()
    }

    pub fn tag_at(&self, offset: usize) -> Tag {
        let after = self.tags.partition_point(|tag| tag.offset <= offset);
        self.tags.get(after.saturating_sub(1)).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Block,
    Variable,
    Comment,
    LineStatement,
    LineComment,
}

pub(super) struct Scanner<'a> {
    pub syntax: &'a Syntax,
    pub form: Form,
    pub limits: &'a Limits,
    /// The value of `jinja2_extensions`.
    pub extensions: &'a [String],
    /// The length of the whole text, of which `rest` is the end.
    pub length: usize,
    pub rest: &'a str,
    pub out: &'a mut Scanned,
}

impl<'a> Scanner<'a> {
    pub fn scan(mut self) -> Result<()> {
        if matches!(self.form, Form::Expression | Form::Condition) {
            return self.output_tag(None);
        }
        let whole = self.rest;
        let mut previous = '\n';
        let mut branches = 0;
        while let Some((at, opener, length)) = self.next_opener(previous) {
            let text = self.advance(at);
            self.advance(length);
            self.text_before_tag(text, opener, previous == '\n');
            match opener {
                Opener::Variable => self.output_tag(Some(&self.syntax.variable.1))?,
                Opener::Comment => self.comment()?,
                Opener::Block | Opener::LineStatement => self.block_tag(opener, &mut branches)?,
                Opener::LineComment => {
                    self.advance(self.rest.find('\n').unwrap_or(self.rest.len()));
                }
            }
            previous = whole[..whole.len() - self.rest.len()].chars().next_back().unwrap_or('\n');
        }
        self.text(self.rest);
        Ok(())
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(length);
        self.out.line += passed.bytes().filter(|byte| *byte == b'\n').count();
        self.rest = rest;
        passed
    }

    fn advance_to(&mut self, rest: &str) -> &'a str {
        self.advance(self.rest.len() - rest.len())
    }

    /// Where the next tag starts, its kind, and the length of its delimiter with any blanks that
    /// belong to it. `previous` is the character before the rest.
    fn next_opener(&self, mut previous: char) -> Option<(usize, Opener, usize)> {
        let Syntax { block, variable, comment, line_statement, line_comment, .. } = self.syntax;
        let mut openers = vec![
            (Opener::Block, &block.0),
            (Opener::Variable, &variable.0),
            (Opener::Comment, &comment.0),
        ];
        openers.extend(line_statement.iter().map(|prefix| (Opener::LineStatement, prefix)));
        openers.extend(line_comment.iter().map(|prefix| (Opener::LineComment, prefix)));
        // One delimiter may be the start of another.
        openers.sort_by_key(|(_, start)| Reverse(start.len()));
        for (at, character) in self.rest.char_indices() {
            let here = &self.rest[at..];
            for (opener, start) in &openers {
                let tag = match opener {
                    Opener::Block | Opener::Variable | Opener::Comment => here,
                    Opener::LineStatement if previous == '\n' => {
                        here.trim_start_matches([' ', '\t', '\x0b'])
                    }
                    Opener::LineComment if previous == '\n' || !previous.is_whitespace() => {
                        here.trim_start_matches(|c: char| c.is_whitespace() && c != '\n')
                    }
                    Opener::LineStatement | Opener::LineComment => continue,
                };
                if let Some(inside) = tag.strip_prefix(start.as_str()) {
                    return Some((at, *opener, here.len() - inside.len()));
                }
            }
            previous = character;
        }
        None
    }

    /// Emits `text`, less the whitespace that the tag being opened takes away.
    fn text_before_tag(&mut self, mut text: &str, opener: Opener, starts_line: bool) {
        if self.rest.starts_with(['-', '+']) {
            if self.advance(1) == "-" {
                text = text.trim_end();
            }
        } else if opener != Opener::Variable && self.syntax.lstrip_blocks {
            let line_start = text.rfind('\n').map_or(0, |at| at + 1);
            if (line_start > 0 || starts_line) && text[line_start..].trim().is_empty() {
                text = &text[..line_start];
            }
        }
        self.text(text);
    }

    fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.out.source.push_str("{{");
            let text = if self.syntax.newline == "\n" {
                text.into()
            } else {
                text.replace('\n', &self.syntax.newline).into()
            };
            self.constant(text);
            self.out.source.push_str("}}");
        }
    }

    fn constant(&mut self, value: Value) {
        let _ = write!(self.out.source, " {} ", self.out.constants.len());
        self.out.constants.push(value);
    }

    /// What follows the closing delimiter at the start of `text`, less the whitespace that it takes
    /// away.
    fn after_closer<'t>(&self, text: &'t str, closer: &str, opener: Opener) -> Option<&'t str> {
        let after_sign = |sign: char| text.strip_prefix(sign)?.strip_prefix(closer);
        let is_block = opener != Opener::Variable;
        if let Some(rest) = after_sign('-') {
            return Some(rest.trim_start());
        }
        if is_block && let Some(rest) = after_sign('+') {
            return Some(rest);
        }
        let rest = text.strip_prefix(closer)?;
        match rest.strip_prefix('\n') {
            Some(trimmed) if is_block && self.syntax.trim_blocks => Some(trimmed),
            _ => Some(rest),
        }
    }

    fn comment(&mut self) -> Result<()> {
        let closer = &self.syntax.comment.1;
        let Some(mut end) = self.rest.find(closer) else {
            return Err(Error::syntax(format!("a comment has no closing {closer}")));
        };
        if self.rest[..end].ends_with(['-', '+']) {
            end -= 1;
        }
        let after = self.after_closer(&self.rest[end..], closer, Opener::Comment);
        self.advance_to(after.unwrap_or_default());
        Ok(())
    }

    /// Copies a `raw` block's content as text. False if the tag being opened isn't `raw`.
    fn raw_block(&mut self) -> Result<bool> {
        let (start, closer) = &self.syntax.block;
        let Some(tail) = self.rest.trim_start().strip_prefix("raw").map(str::trim_start) else {
            return Ok(false);
        };
        // Unlike every other tag, `raw` keeps the newline after it.
        let Some(body) =
            tail.strip_prefix(closer).or_else(|| self.after_closer(tail, closer, Opener::Variable))
        else {
            return Ok(false);
        };
        let starts_line = self.advance_to(body).ends_with('\n');
        let end = body.match_indices(start).find_map(|(at, _)| {
            let tag = &body[at + start.len()..];
            let tail =
                tag.strip_prefix(['-', '+']).unwrap_or(tag).trim_start().strip_prefix("endraw")?;
            Some((at, self.after_closer(tail.trim_start(), closer, Opener::Block)?))
        });
        let (at, after) = end.ok_or_else(|| Error::syntax("a raw block has no endraw"))?;
        let text = self.advance(at);
        self.advance(start.len());
        self.text_before_tag(text, Opener::Block, starts_line);
        self.advance_to(after);
        Ok(true)
    }

    fn open_tag(&mut self, start: &str) {
        self.out.tags.push(Tag {
            offset: self.out.source.len(),
            line: self.out.line,
            ..Tag::default()
        });
        // One line per tag lets the line of a syntax error name the tag.
        let _ = writeln!(self.out.source, "{start}");
    }

    /// The brackets make a bare tuple parse.
    fn output_tag(&mut self, closer: Option<&str>) -> Result<()> {
        self.open_tag("{{(");
        let start = self.out.source.len();
        self.tokens(closer, Opener::Variable, false)?;
        if self.out.source.len() == start {
            return Err(Error::syntax("an expression is empty"));
        }
        self.out.source.push_str(")}}");
        Ok(())
    }

    /// `branches` counts the `elif` tags that may be open, each of which nests in the one before
    /// it.
    fn block_tag(&mut self, opener: Opener, branches: &mut usize) -> Result<()> {
        if opener == Opener::Block && self.raw_block()? {
            return Ok(());
        }
        self.open_tag("{% ");
        self.advance_to(self.rest.trim_start());
        let keyword = self.word();
        match keyword {
            "do" => self.require_extension(keyword, "jinja2.ext.do")?,
            "break" | "continue" => self.require_extension(keyword, "jinja2.ext.loopcontrols")?,
            "if" => *branches = branches.saturating_sub(1),
            "elif" => *branches += 1,
            _ => {}
        }
        self.deepen(*branches)?;
        let _ = if keyword == "do" {
            write!(self.out.source, "set {DISCARD} = ")
        } else {
            write!(self.out.source, "{keyword} ")
        };
        self.tokens(Some(&self.syntax.block.1), opener, keyword == "for")?;
        let source = &mut self.out.source;
        // Jinja2 allows Python's colon at the end of a tag that opens a body.
        if source.ends_with(": ") && !keyword.starts_with("end") {
            source.truncate(source.len() - 2);
        }
        // minijinja passes over these words, and leaves them out of its tree.
        if let Some(tag) = self.out.tags.last_mut() {
            tag.is_scoped = keyword == "block" && source[tag.offset..].contains(" scoped ");
            if source.ends_with(" with context ") {
                tag.context = Some(true);
            } else if source.ends_with(" without context ") {
                tag.context = Some(false);
            }
        }
        source.push_str("%}");
        Ok(())
    }

    fn require_extension(&self, keyword: &str, extension: &str) -> Result<()> {
        if self.extensions.iter().any(|enabled| enabled.contains(extension)) {
            return Ok(());
        }
        Err(Error::syntax(format!("the tag '{keyword}' needs an extension"))
            .with_hint(format!("add {extension} to jinja2_extensions in ansible.cfg")))
    }

    fn word(&mut self) -> &'a str {
        self.advance_to(self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'))
    }

    fn deepen(&mut self, operators: usize) -> Result<()> {
        self.out.depth = self.out.depth.max(operators);
        self.limits.check(Limit::Nesting, operators / OPERATORS_PER_NESTING_LEVEL)
    }
}
