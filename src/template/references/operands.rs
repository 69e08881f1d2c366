//! Describes a name or an argument: its value if that is constant, or else the terms that make it.

use arcstr::ArcStr;
use minijinja::machinery::ast;

use super::statements::Walker;
use super::{Guard, Operand, Part, Span};
use crate::template::{Form, Template};
use crate::value::{Map, Value};

#[derive(Default)]
pub(super) struct Arguments {
    pub positional: Vec<Operand>,
    pub named: Vec<(ArcStr, Operand)>,
}

impl Operand {
    pub(super) fn word(word: &str, span: Span) -> Self {
        let word = ArcStr::from(word);
        Self { span, constant: Some(Value::from(&word)), parts: vec![Part::Text(word)] }
    }

    pub(super) fn unknown(span: Span) -> Self {
        Self { span, constant: None, parts: vec![Part::Unknown] }
    }
}

impl<'a> Walker<'a> {
    /// Whether every string literal is a template, as in a condition.
    pub fn embeds(&self) -> bool {
        self.form == Form::Condition
    }

    /// With `embeds`, a string literal among the arguments by position is a template.
    pub fn arguments(&mut self, given: &[ast::CallArg<'a>], embeds: bool) -> Arguments {
        let mut arguments = Arguments::default();
        for argument in given {
            match argument {
                ast::CallArg::Pos(value) => {
                    arguments.positional.push(self.operand(value, None, embeds));
                }
                ast::CallArg::Kwarg(name, value) => {
                    arguments
                        .named
                        .push(((*name).into(), self.operand(value, None, self.embeds())));
                }
                ast::CallArg::PosSplat(values) => {
                    self.expr(values, None);
                    arguments.positional.push(Operand::unknown(self.spans.of(values)));
                }
                ast::CallArg::KwargSplat(values) => self.expr(values, None),
            }
        }
        arguments
    }

    /// Walks `expr` and describes it.
    pub fn operand(&mut self, expr: &ast::Expr<'a>, guard: Option<Guard>, embeds: bool) -> Operand {
        let mut parts = Vec::new();
        self.terms(expr, guard, embeds, &mut parts);
        Operand { span: self.spans.of(expr), constant: self.constant(expr, embeds), parts }
    }

    /// Describes an expression that is walked in another way.
    pub fn described(&self, expr: &ast::Expr<'a>, reads_local: bool) -> Operand {
        let parts = vec![self.part(expr, reads_local)];
        Operand { span: self.spans.of(expr), constant: self.constant(expr, false), parts }
    }

    fn terms(
        &mut self,
        expr: &ast::Expr<'a>,
        guard: Option<Guard>,
        embeds: bool,
        parts: &mut Vec<Part>,
    ) {
        let local_reads = self.local_reads;
        match expr {
            ast::Expr::BinOp(sum) if self.joins_text(sum) => {
                self.terms(&sum.left, None, self.embeds(), parts);
                return self.terms(&sum.right, None, self.embeds(), parts);
            }
            ast::Expr::Const(literal) => {
                let value = self.scanned.constant(&literal.value);
                if let Some(template) = value.as_str()
                    && embeds
                    && Value::template(template).is_pending()
                {
                    return parts.extend(self.embedded(template, self.spans.of(expr)));
                }
            }
            ast::Expr::List(list) => self.items(&list.items, embeds),
            ast::Expr::Tuple(tuple) => self.items(&tuple.items, embeds),
            ast::Expr::Map(map) => {
                self.items(&map.keys, self.embeds());
                self.items(&map.values, embeds);
            }
            _ => self.expr(expr, guard),
        }
        parts.push(self.part(expr, self.local_reads > local_reads));
    }

    fn items(&mut self, items: &[ast::Expr<'a>], embeds: bool) {
        for item in items {
            self.terms(item, None, embeds, &mut Vec::new());
        }
    }

    /// `+` may add numbers or lists, so it counts only where a string is among the terms.
    fn joins_text(&self, sum: &ast::BinOp) -> bool {
        let is_text = |term: &ast::Expr| match term {
            ast::Expr::Const(literal) => self.scanned.constant(&literal.value).as_str().is_some(),
            ast::Expr::BinOp(inner) => self.joins_text(inner),
            _ => false,
        };
        match sum.op {
            ast::BinOpKind::Concat => true,
            ast::BinOpKind::Add => is_text(&sum.right) || is_text(&sum.left),
            _ => false,
        }
    }

    fn part(&self, expr: &ast::Expr, reads_local: bool) -> Part {
        if let ast::Expr::Const(literal) = expr
            && let Some(text) = self.scanned.constant(&literal.value).as_written()
        {
            return Part::Text(text.clone());
        }
        match self.source.get(self.spans.of(expr)) {
            Some(source) if !reads_local => Part::Expression(source.into()),
            _ => Part::Unknown,
        }
    }

    /// Walks the template in the string literal at `literal`, and gives what it writes.
    fn embedded(&mut self, template: &str, literal: Span) -> Vec<Part> {
        // One that doesn't parse fails only if it is used, and then reads nothing.
        let Ok(mut inner) = Template::references(template, Form::Inline, self.loader) else {
            return vec![Part::Unknown];
        };
        let output = std::mem::take(&mut inner.output);
        let content = literal.start + 1..literal.end.saturating_sub(1);
        if self.source.get(content.clone()) == Some(template) {
            self.found.absorb(inner, |span| content.start + span.start..content.start + span.end);
        } else {
            // Escapes have moved its characters, so the literal as a whole is the nearest place.
            self.found.absorb(inner, |_| literal.clone());
        }
        output
    }

    /// The value of an expression that is made of literals alone.
    pub fn constant(&self, expr: &ast::Expr, embeds: bool) -> Option<Value> {
        let all = |items: &[ast::Expr]| -> Option<Vec<Value>> {
            items.iter().map(|item| self.constant(item, embeds)).collect()
        };
        match expr {
            ast::Expr::Const(literal) => {
                let value = self.scanned.constant(&literal.value);
                match value.as_str() {
                    Some(text) if embeds && Value::template(text).is_pending() => None,
                    _ => Some(value),
                }
            }
            ast::Expr::List(list) => Some(all(&list.items)?.into()),
            ast::Expr::Tuple(tuple) => Some(all(&tuple.items)?.into()),
            ast::Expr::Map(map) => {
                Some(Map::from_iter(all(&map.keys)?.into_iter().zip(all(&map.values)?)).into())
            }
            ast::Expr::UnaryOp(unary) if matches!(unary.op, ast::UnaryOpKind::Neg) => {
                let number = self.constant(&unary.expr, embeds)?.as_i64()?;
                let is_plus = self.scanned.is_plus(unary.span().start_offset as usize);
                Some(if is_plus { number } else { number.checked_neg()? }.into())
            }
            ast::Expr::BinOp(sum)
                if matches!(sum.op, ast::BinOpKind::Add | ast::BinOpKind::Concat) =>
            {
                let right = self.constant(&sum.right, self.embeds())?;
                let left = self.constant(&sum.left, self.embeds())?;
                Some([left.as_str()?, right.as_str()?].concat().into())
            }
            _ => None,
        }
    }
}
