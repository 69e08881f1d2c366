//! Parses a Go template, and refuses what Go's parser refuses and `gotmpl`'s lets pass.

use std::sync::Arc;

use gotmpl::TemplateError;
use gotmpl::parse::{
    BranchNode, CommandNode, DefineNode, Expr, ListNode, Node, Parser, PipeNode, Pos,
};

use super::functions;
use crate::error::{Cause, Error, PluginKind};

pub(crate) struct GoTemplate {
    pub(super) body: ListNode,
    /// What `define` and `block` name.
    pub(super) named: Vec<(String, Arc<ListNode>)>,
}

/// A failure, with its line within the template's own text.
#[derive(Clone)]
pub(crate) struct Located {
    pub error: Error,
    pub line: usize,
}

type Checked = Result<(), Located>;

impl GoTemplate {
    pub(crate) fn parse(source: &str) -> Result<Self, Located> {
        let (body, defines) = parse_balanced(source)?;
        refuse_spaced_comments(source)?;
        Checker::new(source).list(&body)?;
        let mut named: Vec<(String, Arc<ListNode>)> = Vec::new();
        for define in defines {
            Checker::new(source).list(&define.body)?;
            let is_taken = |(name, body): &(String, Arc<ListNode>)| {
                *name == define.name && !body.is_empty_tree()
            };
            if !named.iter().any(is_taken) {
                named.push((define.name.to_string(), Arc::new(define.body)));
            } else if !define.body.is_empty_tree() {
                refusal(define.pos, format!("the template '{}' is defined twice", define.name))?;
            }
        }
        Ok(Self { body, named })
    }
}

/// `gotmpl` ends a block at the end of the text, and the text at a stray `end`. So one more action
/// is appended, which comes out as the last node only if the blocks balance.
fn parse_balanced(source: &str) -> Result<(ListNode, Vec<DefineNode>), Located> {
    let extended = format!("{source}{{{{0}}}}");
    let parsed = Parser::new(&extended, "{{", "}}").and_then(Parser::parse);
    let (mut body, defines) = parsed.map_err(|failure| match failure {
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            Located { error: Error::syntax(message), line }
        }
        other => Located { error: Error::syntax(other.to_string()), line: 1 },
    })?;
    match body.nodes.pop() {
        Some(Node::Action(last)) if last.pipe.pos.offset >= source.len() => Ok((body, defines)),
        _ => {
            let error =
                Error::syntax("an {{ end }} is missing, or an {{ end }} or {{ else }} is stray");
            Err(Located { error, line: source.lines().count() })
        }
    }
}

/// A comment must touch its braces. Inside a string or a comment the same characters are fine, and
/// so spoiling them there leaves the template readable.
fn refuse_spaced_comments(source: &str) -> Checked {
    if !source.contains("{{ /*") {
        return Ok(());
    }
    match parse_balanced(&source.replace("{{ /*", "{{ ?*")) {
        Ok(_) => Ok(()),
        Err(Located { line, .. }) => {
            Err(Located { error: Error::syntax("a comment starts with {{/* or {{- /*"), line })
        }
    }
}

struct Checker<'t> {
    source: &'t str,
    declared: Vec<&'t str>,
    open_ranges: usize,
}

fn refusal(at: Pos, message: String) -> Checked {
    Err(Located { error: Error::syntax(message), line: at.line })
}

impl<'t> Checker<'t> {
    fn new(source: &'t str) -> Self {
        Self { source, declared: vec!["$"], open_ranges: 0 }
    }

    fn list(&mut self, list: &'t ListNode) -> Checked {
        for node in &list.nodes {
            match node {
                Node::Text(_) | Node::Define(_) => {}
                Node::List(list) => self.list(list)?,
                Node::Action(action) => self.pipe(&action.pipe)?,
                Node::If(branch) | Node::With(branch) => self.branch(branch, 0)?,
                Node::Range(branch) => self.branch(branch, 1)?,
                Node::Template(call) => {
                    if let Some(pipe) = &call.pipe {
                        self.pipe(pipe)?;
                    }
                }
                Node::Break(at) | Node::Continue(at) if self.open_ranges == 0 => {
                    return refusal(*at, "break and continue belong inside a range".to_owned());
                }
                Node::Break(_) | Node::Continue(_) => {}
            }
        }
        Ok(())
    }

    fn branch(&mut self, branch: &'t BranchNode, new_ranges: usize) -> Checked {
        let outer = self.declared.len();
        self.pipe(&branch.pipe)?;
        self.open_ranges += new_ranges;
        self.list(&branch.body)?;
        self.open_ranges -= new_ranges;
        if let Some(otherwise) = &branch.else_body {
            self.list(otherwise)?;
        }
        self.declared.truncate(outer);
        Ok(())
    }

    fn pipe(&mut self, pipe: &'t PipeNode) -> Checked {
        if pipe.commands.is_empty() {
            return refusal(pipe.pos, "a value is missing between {{ and }}".to_owned());
        }
        self.declared.extend(pipe.decl.iter().map(|name| name.as_str()));
        for (stage, command) in pipe.commands.iter().enumerate() {
            let is_constant = matches!(
                command.args.first(),
                Some(
                    Expr::Bool(..)
                        | Expr::Dot(_)
                        | Expr::Nil(_)
                        | Expr::Number(..)
                        | Expr::String(..)
                )
            );
            if stage > 0 && is_constant {
                return refusal(command.pos, "only a function can follow a |".to_owned());
            }
            self.command(command)?;
        }
        Ok(())
    }

    fn command(&mut self, command: &'t CommandNode) -> Checked {
        for (index, operand) in command.args.iter().enumerate() {
            let at = operand.pos();
            let before = self.source.get(..at.offset).unwrap_or_default();
            if index > 0 && !before.ends_with(char::is_whitespace) {
                let hint =
                    "write .list.0 as (index .list 0), .a-b as (index . \"a-b\"), f(x) as (f x)";
                let error = Error::syntax("operands need a space between them").with_hint(hint);
                return Err(Located { error, line: at.line });
            }
            self.operand(operand)?;
        }
        Ok(())
    }

    fn operand(&mut self, operand: &'t Expr) -> Checked {
        match operand {
            Expr::Identifier(at, name) if functions::find(name).is_none() => {
                let cause =
                    Cause::UnknownPlugin { kind: PluginKind::Filter, name: name.to_string() };
                let error = Error::unsupported(format!("there is no function named '{name}'"))
                    .with_cause(cause)
                    .suggesting(name, functions::names());
                Err(Located { error, line: at.line })
            }
            Expr::Variable(at, name, _) if !self.declared.contains(&name.as_str()) => {
                refusal(*at, format!("the variable {name} is not declared here"))
            }
            Expr::Pipe(_, pipe) => self.pipe(pipe),
            Expr::Chain(_, inner, _) => self.operand(inner),
            _ => Ok(()),
        }
    }
}
