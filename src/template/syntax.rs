//! The delimiters and whitespace rules that a template is read with.

use crate::error::{Error, Result};
use crate::format;
use crate::limits::Limits;
use crate::value::{Map, Value};

/// Starts a first line that changes the syntax.
pub(super) const HEADER: &str = "#jinja2:";

/// What a piece of Jinja source is, which decides how its string literals read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// A variable's value. A backslash inside `{{ }}` is literal.
    Inline,
    /// A template file.
    File,
    /// An expression without delimiters, read as if it stood in an inline `{{ }}`.
    Expression,
    /// A `when` condition. A backslash escapes, and string literals may hold templates.
    Condition,
}

/// Whether a condition is written as a template, `{{ … }}`, and not as an expression.
pub(crate) fn is_braced(condition: &str) -> bool {
    let condition = condition.trim();
    condition.starts_with('{')
        && condition.ends_with('}')
        && Value::template(condition).is_pending()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Syntax {
    pub block: (String, String),
    pub variable: (String, String),
    pub comment: (String, String),
    /// What makes a whole line a block tag.
    pub line_statement: Option<String>,
    /// What makes the rest of a line a comment.
    pub line_comment: Option<String>,
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub keep_trailing_newline: bool,
    pub newline: String,
}

impl Default for Syntax {
    fn default() -> Self {
        let pair = |start: &str, end: &str| (start.to_owned(), end.to_owned());
        Self {
            block: pair("{%", "%}"),
            variable: pair("{{", "}}"),
            comment: pair("{#", "#}"),
            line_statement: None,
            line_comment: None,
            trim_blocks: true,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n".to_owned(),
        }
    }
}

impl Syntax {
    /// The default syntax with `settings`, named as Jinja names them, applied.
    pub fn with(settings: &Map) -> Result<Self> {
        let mut syntax = Self::default();
        for (name, value) in settings.iter() {
            syntax.set(&name.text(), value)?;
        }
        Ok(syntax)
    }

    /// Whether `source` holds any Jinja.
    pub fn occurs_in(&self, source: &str) -> bool {
        let starts = [&self.block.0, &self.variable.0, &self.comment.0, HEADER];
        starts.iter().any(|start| source.contains(start))
            || self.line_statement.iter().chain(&self.line_comment).any(|it| source.contains(it))
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let wrong =
            |expected| Error::syntax(format!("the template setting '{name}' must be {expected}"));
        let text = || match value.as_written() {
            Some(text) if !text.is_empty() => Ok(text.to_string()),
            _ => Err(wrong("text")),
        };
        let optional_text = || if value.is_null() { Ok(None) } else { text().map(Some) };
        let flag = || value.as_bool().ok_or(wrong("True or False"));
        match name {
            "block_start_string" => self.block.0 = text()?,
            "block_end_string" => self.block.1 = text()?,
            "variable_start_string" => self.variable.0 = text()?,
            "variable_end_string" => self.variable.1 = text()?,
            "comment_start_string" => self.comment.0 = text()?,
            "comment_end_string" => self.comment.1 = text()?,
            "trim_blocks" => self.trim_blocks = flag()?,
            "lstrip_blocks" => self.lstrip_blocks = flag()?,
            "keep_trailing_newline" => self.keep_trailing_newline = flag()?,
            "newline_sequence" => match text()?.as_str() {
                newline @ ("\n" | "\r" | "\r\n") => self.newline = newline.to_owned(),
                _ => return Err(wrong("\\n, \\r or \\r\\n")),
            },
            "line_statement_prefix" => self.line_statement = optional_text()?,
            "line_comment_prefix" => self.line_comment = optional_text()?,
            _ => return Err(Error::syntax(format!("'{name}' is not a template setting"))),
        }
        Ok(())
    }

    /// Applies a `#jinja2:` first line, if `source` has one, and returns the rest.
    pub fn read_header<'s>(&mut self, source: &'s str, limits: &Limits) -> Result<&'s str> {
        let Some(header) = source.strip_prefix(HEADER) else { return Ok(source) };
        let (line, rest) = header
            .split_once('\n')
            .ok_or_else(|| Error::syntax("nothing follows the #jinja2 line"))?;
        for setting in line.split(',') {
            let invalid = || {
                Error::syntax(format!(
                    "'{}' in the #jinja2 line is not NAME: VALUE",
                    setting.trim()
                ))
            };
            let (name, literal) = setting.split_once(':').ok_or_else(invalid)?;
            let value = format::parse_python_literal(literal.trim(), limits).ok_or_else(invalid)?;
            self.set(name.trim(), &value)?;
        }
        let starts = [&self.block.0, &self.variable.0, &self.comment.0];
        if starts[0] == starts[1] || starts[0] == starts[2] || starts[1] == starts[2] {
            return Err(Error::syntax(
                "blocks, variables and comments need different start strings",
            ));
        }
        Ok(rest)
    }
}
