//! Takes Jinja source to minijinja's syntax tree.

use std::borrow::Cow;
use std::sync::Arc;

use minijinja::machinery::{self, ast};

use super::scan::{Scanned, Scanner};
use super::syntax::{Form, HEADER, Syntax};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limit, Limits};
use crate::project::Loader;

/// minijinja's parser stops at this many brackets or blocks, and never in a chain of operators.
const PARSER_DEPTH: usize = 150;
const PARSER_STACK: usize = 128 << 10;
const STACK_PER_LEVEL: usize = 48 << 10;

/// An error, and the line of the source that it is on.
#[derive(Clone)]
pub(super) struct Failure {
    pub error: Error,
    pub line: usize,
}

pub(super) struct Parsed<'a> {
    pub body: &'a [ast::Stmt<'a>],
    pub scanned: &'a Scanned,
    /// The syntax that was asked for, with the `#jinja2:` line applied.
    pub syntax: Arc<Syntax>,
    /// The source without that line.
    pub text: &'a str,
}

/// Parses `source` and gives the tree to `visit`, on a stack that is deep enough to walk it.
pub(super) fn parse<T>(
    source: &str,
    form: Form,
    mut syntax: Arc<Syntax>,
    loader: &Loader,
    visit: impl FnOnce(Parsed) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let limits = loader.limits();
    let mut scanned = Scanned { line: 1, ..Scanned::default() };
    let mut text = source;
    if source.starts_with(HEADER) {
        let rest = Arc::make_mut(&mut syntax).read_header(source, limits);
        text = rest.map_err(|error| Failure { error, line: 1 })?;
        scanned.line = 2;
    }
    let normalized = with_unix_newlines(text);
    let rest = match normalized.strip_suffix('\n') {
        Some(trimmed) if !syntax.keep_trailing_newline => trimmed,
        _ => &normalized,
    };
    let scanner = Scanner {
        syntax: &syntax,
        form,
        limits,
        extensions: &loader.config().jinja2_extensions,
        length: rest.len(),
        rest,
        out: &mut scanned,
    };
    if let Err(error) = scanner.scan() {
        let line = scanned.tags.last().map_or(scanned.line, |tag| tag.line);
        return Err(Failure { error: naming_go(error, &scanned), line });
    }

    let levels = scanned.depth + scanned.tags.len().min(PARSER_DEPTH);
    let stack = PARSER_STACK + STACK_PER_LEVEL * levels;
    stacker::maybe_grow(stack, stack, || {
        match machinery::parse(&scanned.source, "", Default::default()) {
            Ok(ast::Stmt::Template(root)) => {
                visit(Parsed { body: &root.children, scanned: &scanned, syntax, text })
            }
            Ok(_) => Err(Failure { error: Error::syntax("not a template"), line: 1 }),
            Err(error) => Err(parser_failure(&error, &scanned, limits)),
        }
    })
}

fn with_unix_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

fn parser_failure(error: &minijinja::Error, scanned: &Scanned, limits: &Limits) -> Failure {
    // The scanned source has one line for each tag, and the first tag's content is on line 2.
    let tag = error.line().and_then(|line| scanned.tags.get(line.saturating_sub(2)));
    let detail = error.detail().unwrap_or("it doesn't parse");
    let error = if detail.contains("recursion") {
        limits.exceeded(Limit::Nesting)
    } else {
        Error::syntax(format!("the template has a syntax error: {detail}"))
    };
    Failure { error: naming_go(error, scanned), line: tag.map_or(scanned.line, |tag| tag.line) }
}

/// KubeKey's own playbooks are written in Go's templates, which fail here as a syntax error.
fn naming_go(error: Error, scanned: &Scanned) -> Error {
    if !scanned.looks_like_go || error.kind() != ErrorKind::Syntax {
        return error;
    }
    let message = "Go templates such as {{ .name }} aren't supported yet";
    Error::syntax(format!("{message} ({})", error.message()))
        .with_hint("write Jinja, as in {{ name }}, or keep it as text with {% raw %} or !unsafe")
}
