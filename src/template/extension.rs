//! How a template that reads its own variable tries to extend it.

use super::tree::{Action, Expr, Template};
use crate::python::Operator;

impl Template {
    /// The merge policy that would do what the template means to do with the variable `name`.
    pub fn intended_policy(&self, name: &str) -> Option<&'static str> {
        self.body.iter().find_map(|statement| match &statement.action {
            Action::Emit(expr) => policy(expr, name),
            _ => None,
        })
    }
}

fn policy(expr: &Expr, name: &str) -> Option<&'static str> {
    match expr {
        Expr::Filter(filter, ..) if filter.name == "combine" => Some("deep"),
        Expr::Filter(filter, ..) if matches!(filter.name, "union" | "unique") => Some("union"),
        Expr::Filter(_, input, _) => policy(input, name),
        Expr::Binary(Operator::Add, parts) if starts_from(&parts[1], name) => Some("prepend"),
        Expr::Binary(Operator::Add, _) => Some("append"),
        _ => None,
    }
}

/// Whether it is the variable, or a part or a filtered form of it.
fn starts_from(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Name(read) => read == name,
        Expr::Attribute(inner, _) | Expr::Filter(_, inner, _) => starts_from(inner, name),
        Expr::Item(parts) | Expr::Default(parts) => starts_from(&parts[0], name),
        _ => false,
    }
}
