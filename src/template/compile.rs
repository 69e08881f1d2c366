//! Parses a template with minijinja, and lowers the result into a [`Template`].

use std::sync::Arc;

use arcstr::ArcStr;
use minijinja::machinery::{Span, ast};

use super::mutation::MUTATING_METHODS;
use super::parse::{Failure, Parsed, parse};
use super::plugins::{B64DECODE_TO_BYTES, FILTERS, Registry, TESTS};
use super::scan::Scanned;
use super::syntax::{Form, Syntax};
use super::tree::{
    Action, Argument, Arguments, Body, Comparison, Expr, Imported, Loop, Macro, Statement, Target,
    Template,
};
use crate::error::{Error, Result};
use crate::project::Loader;
use crate::python::Operator;
use crate::value::{Value, permanent};

pub(super) fn compile(
    source: &str,
    form: Form,
    syntax: Arc<Syntax>,
    loader: &Loader,
) -> Result<Template, Failure> {
    parse(source, form, syntax, loader, |Parsed { body, scanned, syntax, text }| {
        let mut lowering = Lowering::new(scanned, form, loader);
        let body = lowering.body(body).map_err(|error| Failure { error, line: lowering.line })?;
        let mutates = lowering.mutates;
        let mentions_own_file =
            mutates || lowering.mentions.iter().any(|name| name.starts_with("template_"));
        Ok(Template {
            body,
            plain: if syntax.occurs_in(source) { None } else { Some(source.into()) },
            blocks: lowering.blocks,
            set_later: lowering.set_later,
            mutates,
            mentions_own_file,
            final_newlines: text.len() - text.trim_end_matches('\n').len(),
            syntax,
        })
    })
}

struct Lowering<'a> {
    scanned: &'a Scanned,
    form: Form,
    loader: &'a Loader,
    line: usize,
    blocks: Vec<(ArcStr, Arc<Body>)>,
    mutates: bool,
    /// Jinja2 lets an unknown filter pass inside an `if` until it runs.
    in_branch: bool,
    /// Every name and attribute met so far, so that a loop or macro can see what its body uses.
    mentions: Vec<&'a str>,
    /// How many loops, macros and other scopes are open.
    scopes: usize,
    /// The names that the top level has read or set so far.
    top_names: Vec<&'a str>,
    /// The names that inner scopes have read so far.
    inner_names: Vec<&'a str>,
    set_later: Vec<ArcStr>,
}

impl<'a> Lowering<'a> {
    fn new(scanned: &'a Scanned, form: Form, loader: &'a Loader) -> Self {
        Self {
            scanned,
            form,
            loader,
            line: 1,
            blocks: Vec::new(),
            mutates: false,
            in_branch: false,
            mentions: Vec::new(),
            scopes: 0,
            top_names: Vec::new(),
            inner_names: Vec::new(),
            set_later: Vec::new(),
        }
    }

    fn within<T>(
        &mut self,
        in_branch: bool,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.in_branch, in_branch);
        let lowered = lower(self);
        self.in_branch = outer;
        lowered
    }

    fn body(&mut self, statements: &[ast::Stmt<'a>]) -> Result<Body> {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    fn scope(&mut self, statements: &[ast::Stmt<'a>]) -> Result<Body> {
        self.scopes += 1;
        let body = self.within(false, |this| this.body(statements));
        self.scopes -= 1;
        body
    }

    /// Jinja2 looks up a host's variable for the whole template, unless its top level starts by setting that name.
    fn assignment(&mut self, value: Expr, written: &ast::Expr<'a>) -> Result<Action> {
        if let (ast::Expr::Var(name), 0) = (written, self.scopes) {
            if !self.in_branch
                && !self.top_names.contains(&name.id)
                && self.inner_names.contains(&name.id)
            {
                self.set_later.push(name.id.into());
            }
            self.top_names.push(name.id);
        }
        Ok(Action::Set(target(written)?, value))
    }

    fn statement(&mut self, statement: &ast::Stmt<'a>) -> Result<Statement> {
        use ast::Stmt::*;
        let tag = self.scanned.tag_at(span_of(statement).start_offset as usize);
        self.line = tag.line;
        self.mutates |= matches!(statement, Extends(_) | Include(_) | Import(_) | FromImport(_));
        let action = match statement {
            EmitExpr(emit) => Action::Emit(self.expr(&emit.expr)?),
            IfCond(branch) => self.within(true, |this| {
                let condition = this.expr(&branch.expr)?;
                Ok(Action::If {
                    condition,
                    then: this.body(&branch.true_body)?,
                    otherwise: this.body(&branch.false_body)?,
                })
            })?,
            ForLoop(each) => Action::For(Arc::new(self.for_loop(each)?)),
            Set(set) => {
                self.expr(&set.expr).and_then(|value| self.assignment(value, &set.target))?
            }
            SetBlock(set) => self
                .capture(set.filter.as_ref(), &set.body)
                .and_then(|value| self.assignment(value, &set.target))?,
            FilterBlock(block) => Action::Emit(self.capture(Some(&block.filter), &block.body)?),
            WithBlock(with) => {
                let pairs = with
                    .assignments
                    .iter()
                    .map(|(name, value)| Ok((target(name)?, self.expr(value)?)));
                Action::With(pairs.collect::<Result<_>>()?, self.scope(&with.body)?)
            }
            // Ansible's way of joining output leaves no place for escaping.
            AutoEscape(block) => Action::With(Vec::new(), self.scope(&block.body)?),
            Macro(definition) => Action::Macro(self.definition(definition)?),
            CallBlock(block) => {
                let (callee, arguments) =
                    (self.boxed(&block.call.expr)?, self.arguments(&block.call.args)?);
                Action::CallBlock(callee, arguments, self.definition(&block.macro_decl)?)
            }
            Block(block) => {
                let body = self.scope(&block.body)?;
                self.blocks.push((block.name.into(), Arc::new(body)));
                Action::Block { name: block.name.into(), is_scoped: tag.is_scoped }
            }
            Extends(parent) => Action::Extends(self.expr(&parent.name)?),
            Include(include) => Action::Include {
                name: self.expr(&include.name)?,
                optional: include.ignore_missing,
                with_context: tag.context != Some(false),
            },
            Import(import) => Action::Import {
                name: self.expr(&import.expr)?,
                binds: Imported::Module(name(&import.name)?),
                with_context: tag.context == Some(true),
            },
            FromImport(import) => {
                let names = import
                    .names
                    .iter()
                    .map(|(own, alias)| Ok((name(own)?, name(alias.as_ref().unwrap_or(own))?)));
                Action::Import {
                    name: self.expr(&import.expr)?,
                    binds: Imported::Names(names.collect::<Result<_>>()?),
                    with_context: tag.context == Some(true),
                }
            }
            Break(_) => Action::Break,
            Continue(_) => Action::Continue,
            Template(_) | EmitRaw(_) | Do(_) => return Err(Error::syntax("a tag is out of place")),
        };
        Ok(Statement { line: tag.line, action })
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'a>) -> Result<Loop> {
        let sequence = self.expr(&each.iter)?;
        let filter = each.filter_expr.as_ref().map(|filter| self.expr(filter)).transpose()?;
        let start = self.mentions.len();
        let body = self.scope(&each.body)?;
        let mentions = &self.mentions[start..];
        let uses_loop = each.recursive || mentions.contains(&"loop");
        let looks_back = |pair: &[&str]| {
            matches!(
                pair,
                [
                    "loop",
                    "index"
                        | "index0"
                        | "first"
                        | "previtem"
                        | "cycle"
                        | "changed"
                        | "depth"
                        | "depth0"
                ]
            )
        };
        let uses = mentions.iter().filter(|name| **name == "loop").count();
        let looks_ahead = mentions.windows(2).filter(|pair| looks_back(pair)).count() < uses;
        let (target, otherwise) = (target(&each.target)?, self.scope(&each.else_body)?);
        Ok(Loop {
            target,
            sequence,
            filter,
            body,
            otherwise,
            recursive: each.recursive,
            uses_loop,
            looks_ahead,
        })
    }

    fn definition(&mut self, definition: &ast::Macro<'a>) -> Result<Arc<Macro>> {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let defaults =
            std::iter::repeat_n(None, required).chain(definition.defaults.iter().map(Some));
        let parameters = definition.args.iter().zip(defaults).map(|(parameter, default)| {
            Ok((name(parameter)?, default.map(|default| self.expr(default)).transpose()?))
        });
        let parameters = parameters.collect::<Result<_>>()?;
        let start = self.mentions.len();
        let body = self.scope(&definition.body)?;
        let [takes_varargs, takes_kwargs, takes_caller] = ["varargs", "kwargs", "caller"]
            .map(|special| self.mentions[start..].contains(&special));
        Ok(Arc::new(Macro {
            name: definition.name.into(),
            parameters,
            body,
            takes_varargs,
            takes_kwargs,
            takes_caller,
        }))
    }

    /// A block's output, through the chain of filters that has no input of its own.
    fn capture(&mut self, filters: Option<&ast::Expr<'a>>, body: &[ast::Stmt<'a>]) -> Result<Expr> {
        let Some(ast::Expr::Filter(filter)) = filters else {
            return Ok(Expr::Capture(self.scope(body)?));
        };
        let input = self.capture(filter.expr.as_ref(), body)?;
        self.filter(filter, input)
    }

    fn boxed(&mut self, expr: &ast::Expr<'a>) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    fn pair(&mut self, left: &ast::Expr<'a>, right: &ast::Expr<'a>) -> Result<Box<[Expr; 2]>> {
        Ok(Box::new([self.expr(left)?, self.expr(right)?]))
    }

    fn all(&mut self, items: &[ast::Expr<'a>]) -> Result<Vec<Expr>> {
        items.iter().map(|item| self.expr(item)).collect()
    }

    fn expr(&mut self, expr: &ast::Expr<'a>) -> Result<Expr> {
        use ast::Expr::*;
        Ok(match expr {
            Const(constant) => {
                let value = self.scanned.constant(&constant.value);
                value.make_permanent();
                let mut constant = Expr::Constant(value);
                if self.form == Form::Condition {
                    embed(&mut constant);
                }
                constant
            }
            Var(variable) => {
                self.mentions.push(variable.id);
                if self.scopes == 0 { &mut self.top_names } else { &mut self.inner_names }
                    .push(variable.id);
                Expr::Name(permanent(variable.id))
            }
            GetAttr(get) => {
                let base = self.boxed(&get.expr)?;
                self.mentions.push(get.name);
                self.mutates |= MUTATING_METHODS.contains(&get.name);
                Expr::Attribute(base, get.name.into())
            }
            GetItem(get) => Expr::Item(self.pair(&get.expr, &get.subscript_expr)?),
            Slice(slice) => {
                let mut part = |part: Option<&ast::Expr<'a>>| {
                    part.map_or(Ok(Expr::Constant(Value::NULL)), |part| self.expr(part))
                };
                let sequence = part(Some(&slice.expr))?;
                Expr::Slice(Box::new([
                    sequence,
                    part(slice.start.as_ref())?,
                    part(slice.stop.as_ref())?,
                    part(slice.step.as_ref())?,
                ]))
            }
            List(list) => Expr::List(self.all(&list.items)?),
            Tuple(tuple) => Expr::Tuple(self.all(&tuple.items)?),
            Map(map) => {
                Expr::Map(self.all(&map.keys)?.into_iter().zip(self.all(&map.values)?).collect())
            }
            UnaryOp(unary) => {
                let is_plus = self.scanned.is_plus(unary.span().start_offset as usize);
                match unary.op {
                    ast::UnaryOpKind::Not => Expr::Not(self.boxed(&unary.expr)?),
                    ast::UnaryOpKind::Neg if is_plus => Expr::Positive(self.boxed(&unary.expr)?),
                    ast::UnaryOpKind::Neg => Expr::Negative(self.boxed(&unary.expr)?),
                }
            }
            BinOp(binary) => binary_expr(&binary.op, self.pair(&binary.left, &binary.right)?),
            Compare(chain) => {
                let first = self.boxed(&chain.expr)?;
                let rest =
                    chain.ops.iter().map(|link| Ok((comparison(&link.op), self.expr(&link.expr)?)));
                Expr::Compare(first, rest.collect::<Result<_>>()?)
            }
            IfExpr(choice) => self.within(true, |this| {
                let (condition, then) =
                    (this.boxed(&choice.test_expr)?, this.boxed(&choice.true_expr)?);
                let otherwise = choice
                    .false_expr
                    .as_ref()
                    .map(|otherwise| this.boxed(otherwise))
                    .transpose()?;
                Ok(Expr::Conditional { condition, then, otherwise })
            })?,
            Filter(filter) => {
                let input = self.expr(
                    filter.expr.as_ref().ok_or_else(|| Error::syntax("a filter has no input"))?,
                )?;
                self.filter(filter, input)?
            }
            Test(test) => {
                if let Test(inner) = &test.expr
                    && self.word_after(inner) == Some("is")
                {
                    return Err(Error::syntax(
                        "the template has a syntax error: one test follows another without brackets",
                    ));
                }
                if let ([ast::CallArg::Pos(UnaryOp(signed))], Some(source)) = (
                    test.args.as_slice(),
                    self.scanned.source.get(..test.span().end_offset as usize),
                ) && source
                    .get(..signed.span().start_offset as usize)
                    .is_some_and(|before| before.trim_end().ends_with(test.name))
                {
                    return Err(Error::syntax(
                        "the template has a syntax error: a test's argument starts with a sign",
                    )
                    .with_hint("put the argument in brackets"));
                }
                if self.word_after(test) == Some("if") {
                    return Err(Error::syntax(
                        "the template has a syntax error: 'if' is taken for the test's argument",
                    )
                    .with_hint("put the test in brackets"));
                }
                let (input, arguments) = (self.boxed(&test.expr)?, self.arguments(&test.args)?);
                let name = test.name.replace(' ', "");
                match TESTS.find(&name, self.loader) {
                    Ok(test) if arguments.is_empty() && test.name == "defined" => {
                        Expr::Defined(input)
                    }
                    Ok(test) if arguments.is_empty() && test.name == "undefined" => {
                        Expr::Not(Box::new(Expr::Defined(input)))
                    }
                    Ok(test) => Expr::Test(test, input, arguments),
                    Err(error) => self.unknown(&TESTS, &name, error)?,
                }
            }
            Call(call) => {
                let (callee, mut arguments) =
                    (self.boxed(&call.expr)?, self.arguments(&call.args)?);
                if matches!(&*callee, Expr::Name(name) if matches!(name.as_str(), "lookup" | "query" | "q"))
                {
                    for argument in &mut arguments {
                        if let Argument::Positional(term) = argument {
                            embed(term);
                        }
                    }
                }
                Expr::Call(callee, arguments)
            }
        })
    }

    /// The word that follows a test with no arguments, which Jinja2 reads as one.
    fn word_after(&self, test: &ast::Spanned<ast::Test<'a>>) -> Option<&'a str> {
        let (before, after) =
            self.scanned.source.split_at_checked(test.span().end_offset as usize)?;
        let mut words = after.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().filter(|_| test.args.is_empty() && before.ends_with(test.name))
    }

    fn filter(&mut self, filter: &ast::Filter<'a>, mut input: Expr) -> Result<Expr> {
        let name = filter.name.replace(' ', "");
        let mut arguments = self.arguments(&filter.args)?;
        let filter = match FILTERS.find(&name, self.loader) {
            Ok(filter) => filter,
            Err(error) => return self.unknown(&FILTERS, &name, error),
        };
        if matches!(
            (filter.name, arguments.as_slice()),
            ("default" | "d", [Argument::Positional(_)])
        ) && let Some(Argument::Positional(fallback)) = arguments.pop()
        {
            return Ok(Expr::Default(Box::new([input, fallback])));
        }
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

    /// A Python plugin may well exist in Ansible, so it fails only if it runs.
    fn unknown<F>(&self, plugins: &Registry<F>, name: &str, error: Error) -> Result<Expr> {
        if self.in_branch || plugins.may_be_python(name, self.loader) {
            Ok(Expr::Unknown(error))
        } else {
            Err(error)
        }
    }

    fn arguments(&mut self, arguments: &[ast::CallArg<'a>]) -> Result<Arguments> {
        let lower = |argument: &ast::CallArg<'a>| match argument {
            ast::CallArg::Pos(value) => self.expr(value).map(Argument::Positional),
            ast::CallArg::Kwarg(name, value) => {
                Ok(Argument::Named((*name).into(), self.expr(value)?))
            }
            ast::CallArg::PosSplat(values) => self.expr(values).map(Argument::Spread),
            ast::CallArg::KwargSplat(values) => self.expr(values).map(Argument::SpreadNamed),
        };
        arguments.iter().map(lower).collect()
    }
}

/// Makes templates of the string literals in `expr` that hold Jinja.
fn embed(expr: &mut Expr) {
    match expr {
        Expr::Constant(constant) => {
            if let Some(template) = constant.as_str().map(Value::template).filter(Value::is_pending)
            {
                *expr = Expr::Embedded(template);
            }
        }
        Expr::List(items) | Expr::Tuple(items) => items.iter_mut().for_each(embed),
        Expr::Map(entries) => entries.iter_mut().for_each(|(_, item)| embed(item)),
        _ => {}
    }
}

fn binary_expr(operator: &ast::BinOpKind, operands: Box<[Expr; 2]>) -> Expr {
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

fn name(expr: &ast::Expr) -> Result<ArcStr> {
    match expr {
        ast::Expr::Var(variable) => Ok(variable.id.into()),
        _ => Err(Error::syntax("a name was expected")),
    }
}

fn target(expr: &ast::Expr) -> Result<Target> {
    match expr {
        ast::Expr::GetAttr(get) => Ok(Target::Attribute(name(&get.expr)?, get.name.into())),
        ast::Expr::List(list) => {
            list.items.iter().map(target).collect::<Result<_>>().map(Target::Unpack)
        }
        _ => name(expr).map(Target::Name),
    }
}

fn span_of(statement: &ast::Stmt) -> Span {
    macro_rules! span_of_any {
        ($($variant:ident)+) => {
            match statement { $(ast::Stmt::$variant(inner) => inner.span(),)+ }
        };
    }
    span_of_any!(
        Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock Block Import
        FromImport Extends Include Macro CallBlock Continue Break Do
    )
}
