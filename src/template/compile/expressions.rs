//! Lowers expressions.

use std::collections::HashSet;

use minijinja::machinery::ast;

use super::Lowering;
use crate::error::{Error, Result};
use crate::python::Operator;
use crate::template::mutation::MUTATING_METHODS;
use crate::template::older;
use crate::template::plugins::{B64DECODE_TO_BYTES, FILTERS, Found, PythonPlugin, TESTS};
use crate::template::syntax::Form;
use crate::template::tree::{Argument, Arguments, Comparison, Expr};
use crate::value::{Value, permanent};

impl<'a> Lowering<'a> {
    pub(super) fn boxed(&mut self, expr: &ast::Expr<'a>) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub(super) fn optional(&mut self, expr: Option<&ast::Expr<'a>>) -> Result<Option<Expr>> {
        expr.map(|expr| self.expr(expr)).transpose()
    }

    fn pair(&mut self, left: &ast::Expr<'a>, right: &ast::Expr<'a>) -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([self.expr(left)?, self.expr(right)?]))
    }

    fn all(&mut self, items: &[ast::Expr<'a>]) -> Result<Vec<Expr>> {
        items.iter().map(|item| self.expr(item)).collect()
    }

    pub(super) fn expr(&mut self, expr: &ast::Expr<'a>) -> Result<Expr> {
        use ast::Expr::*;
        Ok(match expr {
            Const(constant) => self.constant(constant)?,
            Var(variable) => self.variable(variable.id),
            GetAttr(get) => {
                let base = self.boxed(&get.expr)?;
                self.mentions.push(get.name);
                self.mutates |= MUTATING_METHODS.contains(&get.name);
                Expr::Attribute(base, get.name.into())
            }
            GetItem(get) => Expr::Item(self.pair(&get.expr, &get.subscript_expr)?),
            Slice(slice) => self.slice(slice)?,
            List(list) => Expr::List(self.all(&list.items)?),
            Tuple(tuple) => Expr::Tuple(self.all(&tuple.items)?),
            Map(map) => {
                let (keys, values) = (self.all(&map.keys)?, self.all(&map.values)?);
                Expr::Map(keys.into_iter().zip(values).collect())
            }
            UnaryOp(unary) => {
                let is_plus = self.scanned.is_plus(unary.span().start_offset as usize);
                let operand = self.boxed(&unary.expr)?;
                match unary.op {
                    ast::UnaryOpKind::Not => Expr::Not(operand),
                    ast::UnaryOpKind::Neg if is_plus => Expr::Positive(operand),
                    ast::UnaryOpKind::Neg => Expr::Negative(operand),
                }
            }
            BinOp(operation) => self.operation(operation)?,
            Compare(chain) => {
                let (first, mut links) = (self.boxed(&chain.expr)?, Vec::new());
                for link in &chain.ops {
                    links.push((comparison(&link.op), self.expr(&link.expr)?));
                }
                Expr::Compare(first, links)
            }
            IfExpr(choice) => self.within(true, |this| {
                Ok(Expr::Conditional {
                    condition: this.boxed(&choice.test_expr)?,
                    then: this.boxed(&choice.true_expr)?,
                    otherwise: this.optional(choice.false_expr.as_ref())?.map(Box::new),
                })
            })?,
            Filter(filter) => match self.optional(filter.expr.as_ref())? {
                Some(input) => self.filter(filter, input)?,
                None => return Err(Error::syntax("a filter has no input")),
            },
            Test(test) => self.test(test)?,
            Call(call) => self.call(call)?,
        })
    }

    fn operation(&mut self, operation: &ast::BinOp<'a>) -> Result<Expr> {
        let left = self.expr(&operation.left)?;
        let outer = self.is_optional;
        self.is_optional |= matches!(operation.op, ast::BinOpKind::ScAnd | ast::BinOpKind::ScOr);
        let right = self.expr(&operation.right);
        self.is_optional = outer;
        Ok(binary(&operation.op, Box::new([left, right?])))
    }

    fn constant(&self, constant: &ast::Const) -> Result<Expr> {
        let value = self.scanned.constant(&constant.value);
        if self.loader.has_older_templates() {
            older::check_constant(&value)?;
        }
        value.make_permanent();
        let mut constant = Expr::Constant(value);
        if self.form == Form::Condition {
            embed(&mut constant);
        }
        Ok(constant)
    }

    fn variable(&mut self, name: &'a str) -> Expr {
        self.mentions.push(name);
        self.note_name(name);
        if self.scopes == 0 {
            self.top_names.push(name);
        } else {
            self.inner_names.push(name);
        }
        Expr::Name(permanent(name))
    }

    fn slice(&mut self, slice: &ast::Slice<'a>) -> Result<Expr> {
        let sequence = self.expr(&slice.expr)?;
        let mut bound = |bound: &Option<ast::Expr<'a>>| match bound {
            Some(bound) => self.expr(bound),
            None => Ok(Expr::Constant(Value::NULL)),
        };
        let parts = [sequence, bound(&slice.start)?, bound(&slice.stop)?, bound(&slice.step)?];
        Ok(Expr::Slice(Box::new(parts)))
    }

    fn call(&mut self, call: &ast::Call<'a>) -> Result<Expr> {
        let (callee, mut arguments) = (self.boxed(&call.expr)?, self.arguments(&call.args)?);
        if let Expr::Name(name) = &*callee
            && matches!(name.as_str(), "lookup" | "query" | "q")
        {
            for argument in &mut arguments {
                if let Argument::Positional(term) = argument {
                    embed(term);
                }
            }
        }
        Ok(Expr::Call(callee, arguments))
    }

    fn test(&mut self, test: &ast::Spanned<ast::Test<'a>>) -> Result<Expr> {
        self.check_test_syntax(test)?;
        let (input, arguments) = (self.boxed(&test.expr)?, self.arguments(&test.args)?);
        // The scan puts a space after each dot of a collection's name.
        let name = test.name.replace(' ', "");
        let test = match TESTS.find(&name, self.loader) {
            Ok(Found::Native(test)) => test,
            Ok(Found::Python(test)) => return Ok(self.python_call(test, input, arguments)),
            Err(error) => return self.unknown(error),
        };
        Ok(match test.name {
            "defined" if arguments.is_empty() => Expr::Defined(input),
            "undefined" if arguments.is_empty() => Expr::Not(Box::new(Expr::Defined(input))),
            _ => Expr::Test(test, input, arguments),
        })
    }

    /// Refuses what minijinja parses and Jinja2 doesn't.
    fn check_test_syntax(&self, test: &ast::Spanned<ast::Test<'a>>) -> Result<()> {
        let error = |what: &str| Error::syntax(format!("the template has a syntax error: {what}"));
        if let ast::Expr::Test(inner) = &test.expr
            && self.word_after(inner) == Some("is")
        {
            return Err(error("one test follows another without brackets"));
        }
        if let [ast::CallArg::Pos(ast::Expr::UnaryOp(signed))] = test.args.as_slice()
            && let Some(before) = self.scanned.source.get(..signed.span().start_offset as usize)
            && before.trim_end().ends_with(test.name)
        {
            return Err(error("a test's argument starts with a sign")
                .with_hint("put the argument in brackets"));
        }
        if self.word_after(test) == Some("if") {
            return Err(error("'if' is taken for the test's argument")
                .with_hint("put the test in brackets"));
        }
        Ok(())
    }

    /// The word that follows a test with no arguments, which Jinja2 reads as one.
    fn word_after(&self, test: &ast::Spanned<ast::Test<'a>>) -> Option<&'a str> {
        let end = test.span().end_offset as usize;
        let (before, after) = self.scanned.source.split_at_checked(end)?;
        if !test.args.is_empty() || !before.ends_with(test.name) {
            return None;
        }
        after.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()
    }

    pub(super) fn filter(&mut self, filter: &ast::Filter<'a>, mut input: Expr) -> Result<Expr> {
        let name = filter.name.replace(' ', "");
        let mut arguments = self.arguments(&filter.args)?;
        let filter = match FILTERS.find(&name, self.loader) {
            Ok(Found::Native(filter)) => filter,
            Ok(Found::Python(filter)) => {
                return Ok(self.python_call(filter, input.into(), arguments));
            }
            Err(error) => return self.unknown(error),
        };
        if let ("default" | "d", [Argument::Positional(_)]) = (filter.name, arguments.as_slice())
            && let Some(Argument::Positional(fallback)) = arguments.pop()
        {
            return Ok(Expr::Default(Box::new([input, fallback])));
        }
        // Python keeps binary data in text as lone surrogates, which Rust's text can't hold. So
        // where it goes straight back to bytes, it stays bytes.
        if let ("hash", _) | ("md5" | "sha1" | "checksum" | "b64encode", []) =
            (filter.name, arguments.as_slice())
            && let Expr::Filter(earlier, _, options) = &mut input
            && earlier.name == "b64decode"
            && options.is_empty()
        {
            *earlier = &B64DECODE_TO_BYTES;
        }
        Ok(Expr::Filter(filter, Box::new(input), arguments))
    }

    fn python_call(
        &mut self,
        plugin: PythonPlugin,
        input: Box<Expr>,
        arguments: Arguments,
    ) -> Expr {
        // One whose file is known surely exists.
        if plugin.file.is_none()
            && (self.may_be_skipped() || self.scopes > 0)
            && let Some(reads) = &mut self.early_reads
        {
            reads.plugins.push(plugin.clone());
        }
        Expr::Python(plugin.into(), input, arguments)
    }

    /// From ansible-core 2.19 on, a plugin that doesn't exist fails in a branch only if that is
    /// taken.
    fn unknown(&self, error: Error) -> Result<Expr> {
        if self.in_branch && !self.loader.has_older_templates() {
            Ok(Expr::Unknown(error))
        } else {
            Err(error)
        }
    }

    pub(super) fn arguments(&mut self, arguments: &[ast::CallArg<'a>]) -> Result<Arguments> {
        let mut lowered = Vec::with_capacity(arguments.len());
        let mut names = HashSet::new();
        for argument in arguments {
            lowered.push(match argument {
                ast::CallArg::Pos(value) => Argument::Positional(self.expr(value)?),
                ast::CallArg::Kwarg(name, _) if !names.insert(*name) => {
                    return Err(Error::syntax(format!("the argument '{name}' is given twice")));
                }
                ast::CallArg::Kwarg(name, value) => {
                    Argument::Named((*name).into(), self.expr(value)?)
                }
                ast::CallArg::PosSplat(values) => Argument::Spread(self.expr(values)?),
                ast::CallArg::KwargSplat(values) => Argument::SpreadNamed(self.expr(values)?),
            });
        }
        Ok(lowered)
    }
}

/// Makes templates of the string literals in `expr` that hold Jinja.
fn embed(expr: &mut Expr) {
    match expr {
        Expr::Constant(constant) => {
            if let Some(template) = constant.as_str().map(Value::template)
                && template.is_pending()
            {
                *expr = Expr::Embedded(template);
            }
        }
        Expr::List(items) | Expr::Tuple(items) => {
            for item in items {
                embed(item);
            }
        }
        Expr::Map(entries) => {
            for (_, item) in entries {
                embed(item);
            }
        }
        _ => {}
    }
}

fn binary(operator: &ast::BinOpKind, operands: Box<[Expr; 2]>) -> Expr {
    use ast::BinOpKind::*;
    let compare = |comparison, [left, right]: [Expr; 2]| {
        Expr::Compare(Box::new(left), vec![(comparison, right)])
    };
    match operator {
        Eq => compare(Comparison::Equal, *operands),
        Ne => compare(Comparison::NotEqual, *operands),
        Lt => compare(Comparison::Less, *operands),
        Lte => compare(Comparison::LessOrEqual, *operands),
        Gt => compare(Comparison::Greater, *operands),
        Gte => compare(Comparison::GreaterOrEqual, *operands),
        In => compare(Comparison::In, *operands),
        ScAnd => Expr::And(operands),
        ScOr => Expr::Or(operands),
        Concat => Expr::Concat(operands),
        Add => Expr::Binary(Operator::Add, operands),
        Sub => Expr::Binary(Operator::Subtract, operands),
        Mul => Expr::Binary(Operator::Multiply, operands),
        Div => Expr::Binary(Operator::Divide, operands),
        FloorDiv => Expr::Binary(Operator::FloorDivide, operands),
        Rem => Expr::Binary(Operator::Remainder, operands),
        Pow => Expr::Binary(Operator::Power, operands),
    }
}

fn comparison(operator: &ast::CompareOpKind) -> Comparison {
    use ast::CompareOpKind::*;
    match operator {
        Eq => Comparison::Equal,
        Ne => Comparison::NotEqual,
        Lt => Comparison::Less,
        Lte => Comparison::LessOrEqual,
        Gt => Comparison::Greater,
        Gte => Comparison::GreaterOrEqual,
        In => Comparison::In,
        NotIn => Comparison::NotIn,
    }
}
