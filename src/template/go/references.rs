//! What a Go template may read, in branches that are not taken too.

use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, PipeNode, SmolStr};

use super::syntax::{GoTemplate, Located};
use crate::template::session::with_stack;
use crate::template::{Operand, Part, References, Span, VariableRead};
use crate::value::{Step, Value};

/// The variables that `source` names. The span of each is its first name, without the dot.
pub(crate) fn references(source: &str) -> Result<References, Located> {
    let template = with_stack(|| GoTemplate::parse(source))?;
    let mut finder = Finder { source, locals: Vec::new(), found: References::default() };
    // What `define` names is nearly always given all the variables.
    for body in template.named.iter().map(|(_, body)| &**body).chain([&template.body]) {
        finder.locals = vec![("$", Meaning::OwnVariables)];
        finder.list(body, Meaning::OwnVariables);
    }
    for node in &template.body.nodes {
        finder.found.output.push(match node {
            Node::Text(text) => Part::Text((&*text.text).into()),
            _ => Part::Unknown,
        });
    }
    finder.found.variables.sort_by_key(|read| read.name.span.start);
    Ok(finder.found)
}

/// What an expression stands for, as far as its text tells.
#[derive(Clone, Copy)]
enum Meaning {
    OwnVariables,
    Hostvars,
    /// One host in `.hostvars`.
    PeerVariables,
    /// The read with this index, which a further key makes longer.
    Read(usize),
    Other,
}

impl Meaning {
    /// What is left of it in a local or in the dot. A read ends there, as one of the whole value.
    fn kept(self) -> Self {
        if matches!(self, Self::Read(_)) { Self::Other } else { self }
    }
}

struct Finder<'t> {
    source: &'t str,
    locals: Vec<(&'t str, Meaning)>,
    found: References,
}

impl<'t> Finder<'t> {
    fn list(&mut self, list: &'t ListNode, dot: Meaning) {
        for node in &list.nodes {
            with_stack(|| self.node(node, dot));
        }
    }

    fn node(&mut self, node: &'t Node, dot: Meaning) {
        let outer = self.locals.len();
        match node {
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => return,
            Node::List(list) => return self.list(list, dot),
            Node::Action(action) => {
                self.pipe(&action.pipe, dot);
                return;
            }
            Node::Template(call) => {
                if let Some(pipe) = &call.pipe {
                    self.pipe(pipe, dot);
                }
            }
            Node::If(branch) => {
                self.pipe(&branch.pipe, dot);
                self.bodies(branch, dot, dot);
            }
            Node::With(branch) => {
                let inner = self.pipe(&branch.pipe, dot).kept();
                self.bodies(branch, inner, dot);
            }
            Node::Range(branch) => {
                let item = match self.pipe(&branch.pipe, dot) {
                    Meaning::Hostvars => Meaning::PeerVariables,
                    _ => Meaning::Other,
                };
                for (index, name) in branch.pipe.decl.iter().rev().enumerate() {
                    self.locals.push((name, if index == 0 { item } else { Meaning::Other }));
                }
                self.bodies(branch, item, dot);
            }
        }
        self.locals.truncate(outer);
    }

    fn bodies(&mut self, branch: &'t BranchNode, inner_dot: Meaning, dot: Meaning) {
        self.list(&branch.body, inner_dot);
        if let Some(otherwise) = &branch.else_body {
            self.list(otherwise, dot);
        }
    }

    fn pipe(&mut self, pipe: &'t PipeNode, dot: Meaning) -> Meaning {
        let mut meaning = Meaning::Other;
        for command in &pipe.commands {
            meaning = self.command(command, dot);
        }
        for name in &pipe.decl {
            self.locals.push((name, meaning.kept()));
        }
        meaning
    }

    fn command(&mut self, command: &'t CommandNode, dot: Meaning) -> Meaning {
        match command.args.as_slice() {
            [Expr::Identifier(_, function), container, keys @ ..]
                if matches!(function.as_str(), "index" | "get" | "hasKey") =>
            {
                let mut meaning = self.operand(container, dot);
                for key in keys {
                    self.operand(key, dot);
                    let at = key.pos().offset;
                    meaning = match key {
                        Expr::String(_, name) => self.key(meaning, Some(name), at),
                        _ => self.key(meaning, None, at),
                    };
                }
                meaning
            }
            [only] => self.operand(only, dot),
            operands => {
                for operand in operands {
                    self.operand(operand, dot);
                }
                Meaning::Other
            }
        }
    }

    fn operand(&mut self, operand: &'t Expr, dot: Meaning) -> Meaning {
        let at = operand.pos().offset;
        match operand {
            Expr::Dot(_) => dot,
            Expr::Field(_, fields) => self.fields(dot, fields, at),
            Expr::Variable(_, name, fields) => {
                let local = self.locals.iter().rfind(|(known, _)| *known == name.as_str());
                let start = local.map_or(Meaning::Other, |(_, meaning)| *meaning);
                self.fields(start, fields, at + name.len())
            }
            Expr::Chain(_, inner, fields) => {
                let start = self.operand(inner, dot);
                let end = self.source.get(at..).and_then(|rest| rest.find(")."));
                self.fields(start, fields, at + end.unwrap_or(0))
            }
            Expr::Pipe(_, pipe) => with_stack(|| self.pipe(pipe, dot)),
            Expr::String(_, text) if super::is_template(text) => {
                self.stored_template(text, at);
                Meaning::Other
            }
            _ => Meaning::Other,
        }
    }

    /// A template inside a string is there for `tpl`, which is often given all the variables.
    fn stored_template(&mut self, text: &str, at: usize) {
        for mut read in references(text).unwrap_or_default().variables {
            let name = read.name.text().unwrap_or_default();
            read.name.span = self.span_of(name, at + read.name.span.start);
            self.found.variables.push(read);
        }
    }

    fn fields(&mut self, mut meaning: Meaning, fields: &[SmolStr], mut at: usize) -> Meaning {
        for name in fields {
            meaning = self.key(meaning, Some(name), at);
            at += 1 + name.len();
        }
        meaning
    }

    /// One step into `container`, which is written at or soon after `at`. `None` is computed.
    fn key(&mut self, container: Meaning, name: Option<&str>, at: usize) -> Meaning {
        match container {
            Meaning::OwnVariables if name == Some("hostvars") => Meaning::Hostvars,
            Meaning::Hostvars => Meaning::PeerVariables,
            Meaning::OwnVariables | Meaning::PeerVariables => {
                let part = name.map_or(Part::Unknown, |name| Part::Text(name.into()));
                let span = self.span_of(name.unwrap_or_default(), at);
                self.found.variables.push(VariableRead {
                    name: Operand { span, constant: name.map(Value::from), parts: vec![part] },
                    keys: Vec::new(),
                    through_hostvars: matches!(container, Meaning::PeerVariables),
                    guard: None,
                    branches: Vec::new(),
                });
                Meaning::Read(self.found.variables.len() - 1)
            }
            Meaning::Read(index) => {
                self.found.variables[index].keys.push(name.map(|name| Step::Key(name.into())));
                container
            }
            Meaning::Other => Meaning::Other,
        }
    }

    fn span_of(&self, name: &str, from: usize) -> Span {
        match self.source.get(from..).and_then(|rest| rest.find(name)) {
            Some(offset) => from + offset..from + offset + name.len(),
            None => from..from,
        }
    }
}
