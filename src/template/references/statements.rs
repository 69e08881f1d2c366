//! Walks statements, and keeps track of which names are the template's own.

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};
use minijinja::machinery::ast;

use super::spans::Spans;
use super::{Branch, FileUse, Part, References};
use crate::project::Loader;
use crate::template::Form;
use crate::template::parse::Parsed;
use crate::template::scan::Scanned;

pub(super) struct Walker<'a> {
    pub source: &'a str,
    pub form: Form,
    pub scanned: &'a Scanned,
    pub spans: Spans<'a>,
    pub loader: &'a Loader,
    pub found: References,
    /// The variables that the conditions around this place have shown to exist.
    pub known_to_exist: Vec<ArcStr>,
    /// The branches around this place.
    pub branches: Vec<Branch>,
    /// How often a local has been read so far.
    pub local_reads: usize,
    /// The names that are certainly set, in each open scope or branch.
    locals: Vec<HashSet<&'a str>>,
    /// How many loops, macros and other scopes are open. A branch is no scope.
    scopes: usize,
    /// The names that the top level has read.
    read_at_top: HashSet<&'a str>,
    /// Where inner scopes have read each name, as indexes into `found.variables`.
    read_inside: HashMap<&'a str, Vec<usize>>,
    /// Those of them that turned out to be of a name that the top level sets later.
    set_later: HashSet<usize>,
}

impl<'a> Walker<'a> {
    pub fn new(source: &'a str, form: Form, parsed: &Parsed<'a>, loader: &'a Loader) -> Self {
        Self {
            source,
            form,
            scanned: parsed.scanned,
            spans: Spans::new(source, parsed),
            loader,
            found: References::default(),
            known_to_exist: Vec::new(),
            branches: Vec::new(),
            local_reads: 0,
            locals: vec![HashSet::from_iter(["self"])],
            scopes: 0,
            read_at_top: HashSet::default(),
            read_inside: HashMap::default(),
            set_later: HashSet::default(),
        }
    }

    pub fn walk(mut self, body: &[ast::Stmt<'a>]) -> References {
        for statement in body {
            match statement {
                ast::Stmt::EmitExpr(emit) => {
                    let parts = self.operand(&emit.expr, None, self.embeds()).parts;
                    self.found.output.extend(parts);
                }
                ast::Stmt::Set(_) | ast::Stmt::SetBlock(_) | ast::Stmt::Macro(_) => {
                    self.statement(statement);
                }
                _ => {
                    self.statement(statement);
                    self.found.output.push(Part::Unknown);
                }
            }
        }
        for (index, read) in std::mem::take(&mut self.found.variables).into_iter().enumerate() {
            if !self.set_later.contains(&index) {
                self.found.variables.push(read);
            }
        }
        self.found.sort();
        self.found
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|scope| scope.contains(name))
    }

    /// Notes that the next entry of `found.variables` is a read of the bare `name`.
    pub fn note_read(&mut self, name: &'a str) {
        if self.scopes == 0 {
            self.read_at_top.insert(name);
        } else {
            self.read_inside.entry(name).or_default().push(self.found.variables.len());
        }
    }

    fn body(&mut self, statements: &[ast::Stmt<'a>]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &ast::Stmt<'a>) {
        use ast::Stmt::*;
        match statement {
            EmitExpr(emit) => self.expr(&emit.expr, None),
            IfCond(branch) => self.branches(branch),
            ForLoop(each) => self.for_loop(each),
            Set(set) => {
                self.expr(&set.expr, None);
                self.assign(&set.target);
            }
            SetBlock(set) => {
                self.scope(&[], |this| this.body(&set.body));
                self.optional(set.filter.as_ref());
                self.assign(&set.target);
            }
            FilterBlock(block) => {
                self.scope(&[], |this| this.body(&block.body));
                self.expr(&block.filter, None);
            }
            WithBlock(with) => {
                for (_, value) in &with.assignments {
                    self.expr(value, None);
                }
                self.scope(&[], |this| {
                    for (target, _) in &with.assignments {
                        this.assign(target);
                    }
                    this.body(&with.body);
                });
            }
            AutoEscape(block) => self.scope(&[], |this| this.body(&block.body)),
            Block(block) => self.scope(&["super"], |this| this.body(&block.body)),
            Macro(definition) => {
                self.bind(definition.name);
                self.macro_body(definition);
            }
            CallBlock(block) => {
                self.expr(&block.call.expr, None);
                self.arguments(&block.call.args, self.embeds());
                self.macro_body(&block.macro_decl);
            }
            Extends(parent) => self.file(&parent.name, false),
            Include(include) => self.file(&include.name, include.ignore_missing),
            Import(import) => {
                self.file(&import.expr, false);
                self.assign(&import.name);
            }
            FromImport(import) => {
                self.file(&import.expr, false);
                for (own, alias) in &import.names {
                    self.assign(alias.as_ref().unwrap_or(own));
                }
            }
            Break(_) | Continue(_) | Template(_) | EmitRaw(_) | Do(_) => {}
        }
    }

    /// A name stays a variable's unless both branches set it.
    fn branches(&mut self, branch: &ast::IfCond<'a>) {
        self.expr(&branch.expr, None);
        let [then, otherwise] =
            [(true, &branch.true_body), (false, &branch.false_body)].map(|(holds, body)| {
                self.locals.push(HashSet::default());
                self.assuming(&branch.expr, holds, |this| this.body(body));
                self.locals.pop().unwrap_or_default()
            });
        let in_one = then.symmetric_difference(&otherwise);
        self.found.possible_locals.extend(in_one.map(|name| ArcStr::from(*name)));
        if let Some(outer) = self.locals.last_mut() {
            outer.extend(then.intersection(&otherwise));
        }
    }

    fn for_loop(&mut self, each: &ast::ForLoop<'a>) {
        self.keys_of(&each.iter);
        self.branches.push(Branch { test: self.spans.of(&each.iter), holds: true });
        self.scope(&["loop"], |this| {
            this.assign(&each.target);
            match &each.filter_expr {
                Some(filter) => {
                    this.expr(filter, None);
                    this.assuming(filter, true, |this| this.body(&each.body));
                }
                None => this.body(&each.body),
            }
        });
        self.branches.pop();
        self.scope(&[], |this| this.body(&each.else_body));
    }

    fn macro_body(&mut self, definition: &ast::Macro<'a>) {
        self.scope(&["varargs", "kwargs", "caller"], |this| {
            for parameter in &definition.args {
                this.assign(parameter);
            }
            for default in &definition.defaults {
                this.expr(default, None);
            }
            this.body(&definition.body);
        });
    }

    fn file(&mut self, name: &ast::Expr<'a>, is_optional: bool) {
        let name = self.operand(name, None, false);
        self.found.files.push(FileUse { name, is_optional });
    }

    fn scope(&mut self, names: &[&'a str], walk: impl FnOnce(&mut Self)) {
        self.locals.push(names.iter().copied().collect());
        self.scopes += 1;
        walk(self);
        self.scopes -= 1;
        self.locals.pop();
    }

    fn assign(&mut self, target: &ast::Expr<'a>) {
        match target {
            ast::Expr::Var(variable) => self.bind(variable.id),
            ast::Expr::List(targets) => {
                for target in &targets.items {
                    self.assign(target);
                }
            }
            ast::Expr::GetAttr(attribute) => self.expr(&attribute.expr, None),
            _ => {}
        }
    }

    /// If the top level starts by setting a name, even the macros above that see the local.
    fn bind(&mut self, name: &'a str) {
        self.found.locals.push(name.into());
        if self.locals.len() == 1 && !self.read_at_top.contains(name) {
            self.set_later.extend(self.read_inside.remove(name).unwrap_or_default());
        }
        if let Some(scope) = self.locals.last_mut() {
            scope.insert(name);
        }
    }
}
