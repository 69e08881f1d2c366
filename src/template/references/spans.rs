//! Where a piece of the syntax tree stands in the source as it was written.
//!
//! minijinja's offsets are into the scanned source, and only those at which a node ends are exact.

use minijinja::machinery::{self, ast};

use super::Span;
use crate::template::parse::Parsed;
use crate::template::scan::{Scanned, Token};

pub(super) struct Spans<'a> {
    scanned: &'a Scanned,
    /// The length of the `#jinja2:` line.
    header: usize,
    /// Where the scanner saw a newline that was written as CRLF.
    shortened: Vec<usize>,
}

impl<'a> Spans<'a> {
    pub fn new(source: &str, parsed: &Parsed<'a>) -> Self {
        let newlines = parsed.text.match_indices("\r\n").enumerate();
        Self {
            scanned: parsed.scanned,
            header: source.len() - parsed.text.len(),
            shortened: newlines.map(|(earlier, (at, _))| at - earlier).collect(),
        }
    }

    /// A whole expression, with the brackets that it needs to stand alone.
    pub fn of(&self, expr: &ast::Expr) -> Span {
        let (mut first, mut end) =
            self.tokens(self.start_of(expr), expr.span().end_offset as usize);
        let tokens = &self.scanned.tokens;
        let (mut open, mut unopened) = (0, 0);
        for token in tokens.get(first..end).unwrap_or_default() {
            match self.text_of(token) {
                "(" => open += 1,
                ")" if open > 0 => open -= 1,
                ")" => unopened += 1,
                _ => {}
            }
        }
        first = first.saturating_sub(unopened);
        end = (end + open).min(tokens.len());
        self.written(first, end)
    }

    /// The name with which the node of a filter or a test starts.
    pub fn leading_name(&self, node: machinery::Span, name: &str) -> Span {
        let start = node.start_offset as usize;
        let (first, end) = self.tokens(start, start + name.len());
        self.written(first, end)
    }

    /// The name with which the node of an attribute ends.
    pub fn trailing_name(&self, node: machinery::Span) -> Span {
        let (_, end) = self.tokens(0, node.end_offset as usize);
        self.written(end.saturating_sub(1), end)
    }

    fn start_of(&self, expr: &ast::Expr) -> usize {
        let own = expr.span().start_offset as usize;
        let leftmost = match expr {
            ast::Expr::GetAttr(get) => &get.expr,
            ast::Expr::GetItem(get) => &get.expr,
            ast::Expr::Slice(slice) => &slice.expr,
            ast::Expr::Call(call) => &call.expr,
            ast::Expr::Test(test) => &test.expr,
            ast::Expr::BinOp(binary) => &binary.left,
            ast::Expr::Compare(chain) => &chain.expr,
            ast::Expr::IfExpr(choice) => &choice.true_expr,
            ast::Expr::Filter(filter) if let Some(input) = &filter.expr => input,
            ast::Expr::UnaryOp(unary) => {
                // `a not in b` and `a is not b` are negations too, and have no sign in front.
                let operand = self.start_of(&unary.expr);
                let rest = self.scanned.source.get(own..).unwrap_or_default();
                let has_sign = rest.starts_with("not ") || rest.starts_with('-');
                return if has_sign { own.min(operand) } else { operand };
            }
            _ => return own,
        };
        self.start_of(leftmost)
    }

    fn text_of(&self, token: &Token) -> &str {
        self.scanned.source.get(token.scanned.clone()).unwrap_or_default().trim()
    }

    /// The first token between two scanned offsets, and the one after the last.
    fn tokens(&self, start: usize, end: usize) -> (usize, usize) {
        let tokens = &self.scanned.tokens;
        (
            tokens.partition_point(|token| token.scanned.end <= start),
            tokens.partition_point(|token| token.scanned.start < end),
        )
    }

    fn written(&self, first: usize, end: usize) -> Span {
        let tokens = self.scanned.tokens.get(first..end).unwrap_or_default();
        match (tokens.first(), tokens.last()) {
            (Some(first), Some(last)) => {
                self.offset(first.written.start)..self.offset(last.written.end)
            }
            _ => 0..0,
        }
    }

    fn offset(&self, seen: usize) -> usize {
        self.header + seen + self.shortened.partition_point(|newline| *newline < seen)
    }
}
