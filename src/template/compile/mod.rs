//! Lowers the parser's tree into a [`Template`].

mod expressions;

use std::sync::Arc;

use arcstr::ArcStr;
use minijinja::machinery::{Span, ast};

use super::older::{self, EarlyReads};
use super::parse::{Failure, Parsed, parse};
use super::scan::{Scanned, Tag};
use super::syntax::{Form, Syntax};
use super::tree::{Action, Body, Expr, Imported, Loop, Macro, Statement, Target, Template};
use crate::error::{Error, Result};
use crate::project::Loader;

/// The attributes of `loop` that say nothing of the items to come.
const LOOKS_BACK: [&str; 8] =
    ["index", "index0", "first", "previtem", "cycle", "changed", "depth", "depth0"];

pub(super) fn compile(
    source: &str,
    form: Form,
    syntax: Arc<Syntax>,
    loader: &Loader,
) -> Result<Template, Failure> {
    parse(source, form, syntax, loader, |Parsed { body, scanned, syntax, text }| {
        let mut lowering = Lowering::new(scanned, form, loader);
        let body = lowering
            .with_early_reads(body)
            .map_err(|error| Failure { error, line: lowering.line })?;
        let mutates = lowering.mutates;
        let mentions_own_file =
            mutates || lowering.mentions.iter().any(|name| name.starts_with("template_"));
        Ok(Template {
            body,
            plain: if syntax.occurs_in(source) { None } else { Some(source.into()) },
            sole_name: older::sole_name(source, form),
            blocks: lowering.blocks,
            set_later: lowering.set_later,
            mutates,
            mentions_own_file,
            reads_clock: lowering.mentions.contains(&"template_run_date"),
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
    /// Whether this is the right side of `and` or `or`, or the default of a macro's parameter.
    is_optional: bool,
    /// Those of the innermost scope, before ansible-core 2.19.
    early_reads: Option<EarlyReads>,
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
            is_optional: false,
            early_reads: None,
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
        let body = self.within(false, |this| this.with_early_reads(statements));
        self.scopes -= 1;
        body
    }

    /// The body of a scope. Before ansible-core 2.19, that starts with its early reads.
    fn with_early_reads(&mut self, statements: &[ast::Stmt<'a>]) -> Result<Body> {
        if !self.loader.has_older_templates() {
            return self.body(statements);
        }
        let line = self.line;
        let mut outer = self.early_reads.replace(EarlyReads::default());
        let mut body = self.body(statements)?;
        let mut own = self.early_reads.take().unwrap_or_default();
        if let Some(outer) = &mut outer {
            outer.plugins.append(&mut own.plugins);
        }
        self.early_reads = outer;
        if !own.is_empty() {
            body.insert(0, Statement { line, action: Action::ReadEarly(Box::new(own)) });
        }
        Ok(body)
    }

    fn may_be_skipped(&self) -> bool {
        self.in_branch || self.is_optional
    }

    /// Notes that the scope reads or sets a name here.
    fn note_name(&mut self, name: &str) {
        let may_be_skipped = self.may_be_skipped();
        if let Some(reads) = &mut self.early_reads {
            reads.note_name(name, may_be_skipped);
        }
    }

    /// Notes the names that an assignment sets. One in a branch is read too, in case that is skipped.
    fn note_target(&mut self, target: &Target) {
        match target {
            Target::Name(name) | Target::Attribute(name, _) => self.note_name(name),
            Target::Unpack(parts) => parts.iter().for_each(|part| self.note_target(part)),
        }
    }

    /// Jinja2 looks up a host's variable for the whole template, unless its top level starts by
    /// setting that name.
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
        let target = target(written)?;
        self.note_target(&target);
        Ok(Action::Set(target, value))
    }

    fn statement(&mut self, statement: &ast::Stmt<'a>) -> Result<Statement> {
        let tag = self.scanned.tag_at(span_of(statement).start_offset as usize);
        self.line = tag.line;
        Ok(Statement { line: tag.line, action: self.action(statement, tag)? })
    }

    fn action(&mut self, statement: &ast::Stmt<'a>, tag: Tag) -> Result<Action> {
        use ast::Stmt::*;
        // Another file may change what this one hands it.
        self.mutates |= matches!(statement, Extends(_) | Include(_) | Import(_) | FromImport(_));
        Ok(match statement {
            EmitExpr(emit) => Action::Emit(self.expr(&emit.expr)?),
            IfCond(branch) => self.within(true, |this| {
                Ok(Action::If {
                    condition: this.expr(&branch.expr)?,
                    then: this.body(&branch.true_body)?,
                    otherwise: this.body(&branch.false_body)?,
                })
            })?,
            ForLoop(each) => Action::For(Arc::new(self.for_loop(each)?)),
            Set(set) => {
                let value = self.expr(&set.expr)?;
                self.assignment(value, &set.target)?
            }
            SetBlock(set) => {
                let value = self.capture(set.filter.as_ref(), &set.body)?;
                self.assignment(value, &set.target)?
            }
            FilterBlock(block) => Action::Emit(self.capture(Some(&block.filter), &block.body)?),
            WithBlock(with) => {
                let mut assignments = Vec::new();
                for (name, value) in &with.assignments {
                    assignments.push((target(name)?, self.expr(value)?));
                }
                Action::With(assignments, self.scope(&with.body)?)
            }
            // Ansible's way of joining output leaves no place for escaping.
            AutoEscape(block) => Action::With(Vec::new(), self.scope(&block.body)?),
            Macro(definition) => Action::Macro(self.definition(definition)?),
            CallBlock(block) => Action::CallBlock(
                self.boxed(&block.call.expr)?,
                self.arguments(&block.call.args)?,
                self.definition(&block.macro_decl)?,
            ),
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
            FromImport(import) => Action::Import {
                name: self.expr(&import.expr)?,
                binds: imported_names(import)?,
                with_context: tag.context == Some(true),
            },
            Break(_) => Action::Break,
            Continue(_) => Action::Continue,
            Template(_) | EmitRaw(_) | Do(_) => return Err(Error::syntax("a tag is out of place")),
        })
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'a>) -> Result<Loop> {
        let sequence = self.expr(&each.iter)?;
        let filter = self.optional(each.filter_expr.as_ref())?;
        let start = self.mentions.len();
        let body = self.scope(&each.body)?;
        let mentions = &self.mentions[start..];
        let uses = mentions.iter().filter(|name| **name == "loop").count();
        let looks_back = |pair: &&[&str]| pair[0] == "loop" && LOOKS_BACK.contains(&pair[1]);
        let looks_ahead = mentions.windows(2).filter(looks_back).count() < uses;
        Ok(Loop {
            target: target(&each.target)?,
            sequence,
            filter,
            body,
            otherwise: self.scope(&each.else_body)?,
            recursive: each.recursive,
            uses_loop: each.recursive || uses > 0,
            looks_ahead,
        })
    }

    fn definition(&mut self, definition: &ast::Macro<'a>) -> Result<Arc<Macro>> {
        // The defaults belong to the last parameters.
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let mut parameters = Vec::new();
        let outer = std::mem::replace(&mut self.is_optional, true);
        for (index, parameter) in definition.args.iter().enumerate() {
            let default = index.checked_sub(required).and_then(|at| definition.defaults.get(at));
            parameters.push((name(parameter)?, self.optional(default)?));
        }
        self.is_optional = outer;
        self.note_name(definition.name);
        let start = self.mentions.len();
        let body = self.scope(&definition.body)?;
        let mentions = &self.mentions[start..];
        Ok(Arc::new(Macro {
            name: definition.name.into(),
            parameters,
            body,
            takes_varargs: mentions.contains(&"varargs"),
            takes_kwargs: mentions.contains(&"kwargs"),
            takes_caller: mentions.contains(&"caller"),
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
}

fn imported_names(import: &ast::FromImport) -> Result<Imported> {
    let mut names = Vec::new();
    for (own, alias) in &import.names {
        names.push((name(own)?, name(alias.as_ref().unwrap_or(own))?));
    }
    Ok(Imported::Names(names))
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
