//! Finds the variables and plugins in an expression.

use arcstr::ArcStr;
use minijinja::machinery::ast;

use super::operands::Arguments;
use super::statements::Walker;
use super::{Branch, Guard, Operand, PluginCall, Span, VariableRead};
use crate::error::PluginKind;
use crate::template::globals;
use crate::template::plugins::builtin_name;
use crate::value::{Step, Value};

impl<'a> Walker<'a> {
    /// `guard` is what catches the expression's value if that is undefined.
    pub fn expr(&mut self, expr: &ast::Expr<'a>, guard: Option<Guard>) {
        use ast::Expr::*;
        match expr {
            Const(_) | List(_) | Tuple(_) | Map(_) if self.embeds() => {
                self.operand(expr, None, true);
            }
            Const(_) => {}
            Var(_) | GetAttr(_) | GetItem(_) => self.path(expr, Vec::new(), guard),
            Call(_) if self.get_call(expr).is_some() => self.path(expr, Vec::new(), guard),
            Call(call) => self.call(expr, call, guard),
            Filter(filter) => self.filter(expr, filter, guard),
            Test(test) => self.test(expr, test),
            Slice(slice) => {
                self.expr(&slice.expr, guard);
                for bound in [&slice.start, &slice.stop, &slice.step] {
                    self.optional(bound.as_ref());
                }
            }
            List(list) => self.all(&list.items),
            Tuple(tuple) => self.all(&tuple.items),
            Map(map) => {
                self.all(&map.keys);
                self.all(&map.values);
            }
            UnaryOp(unary) => self.expr(&unary.expr, None),
            BinOp(binary) => self.binary(binary),
            Compare(chain) => {
                self.expr(&chain.expr, None);
                for link in &chain.ops {
                    self.expr(&link.expr, None);
                }
            }
            IfExpr(choice) => {
                self.expr(&choice.test_expr, None);
                self.assuming(&choice.test_expr, true, |this| this.expr(&choice.true_expr, guard));
                if let Some(otherwise) = &choice.false_expr {
                    self.assuming(&choice.test_expr, false, |this| this.expr(otherwise, guard));
                }
            }
        }
    }

    pub fn optional(&mut self, expr: Option<&ast::Expr<'a>>) {
        if let Some(expr) = expr {
            self.expr(expr, None);
        }
    }

    fn all(&mut self, items: &[ast::Expr<'a>]) {
        for item in items {
            self.expr(item, None);
        }
    }

    fn binary(&mut self, binary: &ast::BinOp<'a>) {
        let ast::BinOp { op, left, right } = binary;
        match op {
            ast::BinOpKind::ScAnd | ast::BinOpKind::ScOr => {
                self.expr(left, None);
                let holds = matches!(op, ast::BinOpKind::ScAnd);
                self.assuming(left, holds, |this| this.expr(right, None));
            }
            ast::BinOpKind::In if self.is_variable_map(right) => {
                let name = self.operand(left, None, false);
                self.path(right, vec![name], Some(Guard::Test));
            }
            ast::BinOpKind::In if self.is_variable(right, "group_names") => {
                let group = self.operand(left, None, false);
                self.found.groups.push(group);
                self.expr(right, None);
            }
            ast::BinOpKind::In => {
                self.expr(left, None);
                self.keys_of(right);
            }
            _ => {
                self.expr(left, None);
                self.expr(right, None);
            }
        }
    }

    /// An expression of which only the keys matter. Those of `hostvars` are no variables.
    pub fn keys_of(&mut self, expr: &ast::Expr<'a>) {
        if !self.is_variable(expr, "hostvars") {
            self.expr(expr, None);
        }
    }

    fn is_variable(&self, expr: &ast::Expr, name: &str) -> bool {
        matches!(expr, ast::Expr::Var(variable) if variable.id == name && !self.is_local(name))
    }

    /// Whether it is `vars`, or one host's entry of `hostvars`.
    fn is_variable_map(&self, expr: &ast::Expr) -> bool {
        match expr {
            ast::Expr::GetAttr(get) => self.is_variable(&get.expr, "hostvars"),
            ast::Expr::GetItem(get) => self.is_variable(&get.expr, "hostvars"),
            _ => self.is_variable(expr, "vars"),
        }
    }

    /// The map, the key and the further arguments of `map.get(key, …)`.
    fn get_call<'e>(
        &self,
        expr: &'e ast::Expr<'a>,
    ) -> Option<(&'e ast::Expr<'a>, &'e ast::Expr<'a>, &'e [ast::CallArg<'a>])> {
        let ast::Expr::Call(call) = expr else { return None };
        match (&call.expr, call.args.as_slice()) {
            (ast::Expr::GetAttr(method), [ast::CallArg::Pos(key), rest @ ..])
                if method.name == "get" =>
            {
                Some((&method.expr, key, rest))
            }
            _ => None,
        }
    }

    /// Follows `a.b[c].get(d)` down to where it starts. `keys` come after it, the last one first.
    fn path(&mut self, mut expr: &ast::Expr<'a>, mut keys: Vec<Operand>, mut guard: Option<Guard>) {
        loop {
            expr = match expr {
                ast::Expr::GetAttr(get) => {
                    keys.push(Operand::word(get.name, self.spans.trailing_name(get.span())));
                    &get.expr
                }
                ast::Expr::GetItem(get) => {
                    keys.push(self.operand(&get.subscript_expr, None, false));
                    &get.expr
                }
                _ if let Some((map, key, fallback)) = self.get_call(expr) => {
                    keys.push(self.operand(key, None, false));
                    self.arguments(fallback, false);
                    if self.is_variable_map(map) {
                        guard = guard.or(Some(Guard::Default));
                    }
                    map
                }
                ast::Expr::Var(variable) => {
                    return self.name(variable.id, self.spans.of(expr), keys, guard);
                }
                _ => return self.expr(expr, guard),
            };
        }
    }

    fn name(&mut self, name: &'a str, span: Span, mut keys: Vec<Operand>, guard: Option<Guard>) {
        if self.is_local(name) {
            self.local_reads += 1;
            return;
        }
        let through_hostvars = name == "hostvars";
        let name = match name {
            "omit" => return,
            "hostvars" | "vars" => {
                if through_hostvars {
                    keys.pop();
                }
                keys.pop().unwrap_or_else(|| Operand::unknown(span))
            }
            _ => {
                self.note_read(name);
                Operand::word(name, span)
            }
        };
        let keys = keys.iter().rev().map(|key| key.constant.as_ref().and_then(as_step)).collect();
        self.read(name, keys, through_hostvars, guard);
    }

    fn read(
        &mut self,
        name: Operand,
        keys: Vec<Option<Step>>,
        through_hostvars: bool,
        guard: Option<Guard>,
    ) {
        let branches = self.branches.clone();
        let mut read = VariableRead { name, keys, through_hostvars, guard, branches };
        let is_known = |name: &str| self.known_to_exist.iter().any(|known| known == name);
        if read.guard.is_none() && !read.through_hostvars && read.name.text().is_some_and(is_known)
        {
            read.guard = Some(Guard::Branch);
        }
        self.found.variables.push(read);
    }

    fn call(&mut self, whole: &ast::Expr<'a>, call: &ast::Call<'a>, guard: Option<Guard>) {
        match &call.expr {
            ast::Expr::Var(function) if !self.is_local(function.id) => match function.id {
                "lookup" | "query" | "q" => return self.lookup(whole, &call.args, guard),
                name if globals::find(name).is_some() => {}
                _ => self.expr(&call.expr, guard),
            },
            ast::Expr::GetAttr(method) if self.is_variable(&method.expr, "dict") => {}
            ast::Expr::GetAttr(method) if method.name == "keys" => self.keys_of(&method.expr),
            ast::Expr::GetAttr(method) => self.expr(&method.expr, guard),
            callee => self.expr(callee, guard),
        }
        self.arguments(&call.args, self.embeds());
    }

    fn lookup(&mut self, whole: &ast::Expr<'a>, given: &[ast::CallArg<'a>], guard: Option<Guard>) {
        let Arguments { mut positional, named } = self.arguments(given, true);
        if positional.is_empty() {
            return;
        }
        let (name, span) = (positional.remove(0), self.spans.of(whole));
        let has_default = named.iter().any(|(option, _)| option == "default");
        let guard = if has_default { Some(Guard::Default) } else { guard };
        let names = match name.text().map(builtin_name) {
            Some("vars") => positional.clone(),
            Some("varnames") => vec![Operand::unknown(span.clone())],
            _ => Vec::new(),
        };
        for name in names {
            self.read(name, Vec::new(), false, guard);
        }
        self.plugin(PluginKind::Lookup, name, Arguments { positional, named }, span);
    }

    fn filter(
        &mut self,
        whole: &ast::Expr<'a>,
        filter: &ast::Spanned<ast::Filter<'a>>,
        guard: Option<Guard>,
    ) {
        let written = filter.name.replace(' ', "");
        let name = builtin_name(&written);
        if let Some(input) = &filter.expr {
            // A filter hands an undefined input on, so a later `default` still catches it.
            match name {
                "default" | "d" => self.expr(input, Some(Guard::Default)),
                "mandatory" => self.expr(input, None),
                "list" | "length" | "count" if self.is_variable(input, "hostvars") => {}
                _ => self.expr(input, guard),
            }
        }
        let span = self.spans.of(whole);
        let arguments = self.filter_arguments(name, &filter.args, guard);
        // These take the name of another plugin, and then its arguments.
        let applied = match name {
            "map" => Some((PluginKind::Filter, 0)),
            "select" | "reject" => Some((PluginKind::Test, 0)),
            "selectattr" | "rejectattr" => Some((PluginKind::Test, 1)),
            _ => None,
        };
        if let Some((kind, position)) = applied
            && let Some([applied, rest @ ..]) = arguments.positional.get(position..)
        {
            let rest = Arguments { positional: rest.to_vec(), named: arguments.named.clone() };
            self.plugin(kind, applied.clone(), rest, span.clone());
        }
        let name = Operand::word(&written, self.spans.leading_name(filter.span(), filter.name));
        self.plugin(PluginKind::Filter, name, arguments, span);
    }

    /// `extract(hostvars, 'name')`, alone or under `map`, reads one variable and not all of them.
    fn filter_arguments(
        &mut self,
        filter: &str,
        given: &[ast::CallArg<'a>],
        guard: Option<Guard>,
    ) -> Arguments {
        use ast::CallArg::Pos;
        let is_extract = |name: &ast::Expr| {
            let name = self.constant(name, false).unwrap_or_default();
            name.as_str().map(builtin_name) == Some("extract")
        };
        let (applied, container, keys) = match (filter, given) {
            ("extract", [Pos(container), Pos(keys)]) => (None, container, keys),
            ("map", [Pos(name), Pos(container), Pos(keys)]) if is_extract(name) => {
                (Some(name), container, keys)
            }
            _ => return self.arguments(given, self.embeds()),
        };
        if !self.is_variable(container, "hostvars") {
            return self.arguments(given, self.embeds());
        }
        let steps = match keys {
            ast::Expr::List(list) => list.items.as_slice(),
            key => std::slice::from_ref(key),
        };
        let local_reads = self.local_reads;
        let mut path: Vec<_> =
            steps.iter().rev().map(|key| self.operand(key, None, false)).collect();
        let reads_local = self.local_reads > local_reads;
        path.push(Operand::unknown(self.spans.of(container)));
        self.path(container, path, guard);
        let mut positional = Vec::new();
        for argument in applied.into_iter().chain([container, keys]) {
            positional.push(self.described(argument, reads_local));
        }
        Arguments { positional, named: Vec::new() }
    }

    fn test(&mut self, whole: &ast::Expr<'a>, test: &ast::Spanned<ast::Test<'a>>) {
        let written = test.name.replace(' ', "");
        let guard = match builtin_name(&written) {
            "defined" | "undefined" => Some(Guard::Test),
            _ => None,
        };
        self.expr(&test.expr, guard);
        let arguments = self.arguments(&test.args, self.embeds());
        let name = Operand::word(&written, self.spans.leading_name(test.span(), test.name));
        self.plugin(PluginKind::Test, name, arguments, self.spans.of(whole));
    }

    fn plugin(&mut self, kind: PluginKind, name: Operand, arguments: Arguments, span: Span) {
        let Arguments { positional: arguments, named: options } = arguments;
        self.found.plugins.push(PluginCall { kind, name, arguments, options, span });
    }

    /// Walks what runs only if `condition` came out as `holds`.
    pub fn assuming(
        &mut self,
        condition: &ast::Expr<'a>,
        holds: bool,
        walk: impl FnOnce(&mut Self),
    ) {
        let known_before = self.known_to_exist.len();
        self.learn(condition, holds);
        self.branches.push(Branch { test: self.spans.of(condition), holds });
        walk(self);
        self.branches.pop();
        self.known_to_exist.truncate(known_before);
    }

    fn learn(&mut self, condition: &ast::Expr<'a>, holds: bool) {
        use ast::Expr::*;
        match condition {
            UnaryOp(unary) if matches!(unary.op, ast::UnaryOpKind::Not) => {
                self.learn(&unary.expr, !holds);
            }
            BinOp(binary) => match (&binary.op, holds) {
                (ast::BinOpKind::ScAnd, true) | (ast::BinOpKind::ScOr, false) => {
                    self.learn(&binary.left, holds);
                    self.learn(&binary.right, holds);
                }
                (ast::BinOpKind::In, true) if self.is_variable(&binary.right, "vars") => {
                    let name = self.constant(&binary.left, false).unwrap_or_default();
                    self.known_to_exist.extend(name.as_written().cloned());
                }
                _ => {}
            },
            Test(test)
                if matches!((test.name, holds), ("defined", true) | ("undefined", false)) =>
            {
                self.known_to_exist.extend(root_name(&test.expr));
            }
            // `name | default(false) | bool` is true only if there is such a variable.
            Filter(filter) if let (Some(input), true) = (&filter.expr, holds) => {
                match (filter.name, filter.args.as_slice()) {
                    ("bool", []) => self.learn(input, true),
                    ("default" | "d", [ast::CallArg::Pos(fallback)]) if self.is_false(fallback) => {
                        self.known_to_exist.extend(root_name(input));
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn is_false(&self, expr: &ast::Expr) -> bool {
        self.constant(expr, false).is_some_and(|value| !crate::value::python::truthy(&value))
    }
}

/// The name that `a.b[c]` starts with.
fn root_name(expr: &ast::Expr) -> Option<ArcStr> {
    match expr {
        ast::Expr::Var(variable) => Some(variable.id.into()),
        ast::Expr::GetAttr(get) => root_name(&get.expr),
        ast::Expr::GetItem(get) => root_name(&get.expr),
        _ => None,
    }
}

fn as_step(key: &Value) -> Option<Step> {
    match key.as_i64() {
        Some(index) => Some(Step::Index(index)),
        None => key.as_written().cloned().map(Step::Key),
    }
}
