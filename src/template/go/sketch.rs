//! Helpers for the renders that look at a template before a run.

use gotmpl::parse::{Expr, ListNode, Node, PipeNode};

use crate::error::{Error, ErrorKind};
use crate::template::session::with_stack;

/// The functions that change their first argument.
pub(super) const CHANGING: [&str; 6] =
    ["set", "unset", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];

/// The locals that `node` may assign or change in place.
pub(super) fn changed_locals<'t>(node: &'t Node, names: &mut Vec<&'t str>) {
    match node {
        Node::Action(action) => in_pipe(&action.pipe, names),
        Node::List(list) => in_list(list, names),
        Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
            in_pipe(&branch.pipe, names);
            in_list(&branch.body, names);
            if let Some(otherwise) = &branch.else_body {
                in_list(otherwise, names);
            }
        }
        _ => {}
    }
}

fn in_list<'t>(list: &'t ListNode, names: &mut Vec<&'t str>) {
    for node in &list.nodes {
        with_stack(|| changed_locals(node, names));
    }
}

fn in_pipe<'t>(pipe: &'t PipeNode, names: &mut Vec<&'t str>) {
    if pipe.is_assign {
        names.extend(pipe.decl.iter().map(|name| name.as_str()));
    }
    for command in &pipe.commands {
        if let [Expr::Identifier(_, function), Expr::Variable(_, name, _), ..] = &command.args[..]
            && CHANGING.contains(&function.as_str())
            && name != "$"
        {
            names.push(name);
        }
        for operand in &command.args {
            if let Expr::Pipe(_, inner) = operand {
                in_pipe(inner, names);
            }
        }
    }
}

/// The error for an action that prints `<no value>`.
pub(super) fn no_value(pipe: &PipeNode) -> Error {
    let subject = match pipe.commands.last().map(|command| command.args.as_slice()) {
        Some([Expr::Field(_, fields)]) => format!("'.{}'", fields.join(".")),
        Some([Expr::Variable(_, name, fields)]) if fields.is_empty() => format!("'{name}'"),
        Some([Expr::Variable(_, name, fields)]) => format!("'{name}.{}'", fields.join(".")),
        _ => "a value".to_owned(),
    };
    Error::new(
        ErrorKind::Undefined,
        format!("{subject} is missing or null, and prints as <no value>"),
    )
}
