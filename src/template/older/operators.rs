//! The operators and constants whose answers were others before 2.19.

use super::{Older, not_followed};
use crate::error::Result;
use crate::python::Operator;
use crate::template::tree::{Argument, Expr};
use crate::value::{Kind, Value};

impl Older<'_, '_> {
    /// Jinja works out constants as it compiles, and writes a negative one without its brackets.
    /// So Python reads `(-2) ** n` as `-(2 ** n)`.
    pub(in crate::template) fn check_power(self, operands: &[Expr; 2], base: &Value) -> Result<()> {
        let is_negative = match base.kind() {
            Kind::Int(number) => *number < 0,
            Kind::Float(number) => number.is_sign_negative(),
            Kind::BigInt(_) => base.text().starts_with('-'),
            _ => false,
        };
        if is_negative && is_constant(&operands[0]) && !is_constant(&operands[1]) {
            return Err(not_followed("a negative constant to a computed power"));
        }
        Ok(())
    }

    /// Fails if `expr`, which came to `value`, is a constant that Jinja can't write.
    pub(in crate::template) fn check_folded(self, expr: &Expr, value: &Value) -> Result<()> {
        if is_constant(expr) { check_constant(value) } else { Ok(()) }
    }

    /// `%` with nothing to fill in gives the very same text, which may be one that stays text.
    pub(in crate::template) fn result(
        self,
        operator: Operator,
        left: &Value,
        result: Value,
    ) -> Value {
        if operator == Operator::Remainder && left.is_verbatim() && *left == result {
            result.verbatim_if(true)
        } else {
            result
        }
    }
}

/// Jinja writes infinity and NaN into its code as names, which Python mostly fails on.
pub(in crate::template) fn check_constant(value: &Value) -> Result<()> {
    if matches!(value.kind(), Kind::Float(number) if !number.is_finite()) {
        return Err(not_followed("infinity or NaN that is made from constants"));
    }
    value.children().try_for_each(check_constant)
}

fn is_constant(expression: &Expr) -> bool {
    match expression {
        Expr::Constant(_) => true,
        Expr::Negative(operand) | Expr::Positive(operand) => is_constant(operand),
        Expr::Binary(_, operands) => operands.iter().all(is_constant),
        Expr::Filter(_, input, arguments) => {
            let is_constant_argument = |argument: &Argument| match argument {
                Argument::Positional(value) | Argument::Named(_, value) => is_constant(value),
                _ => false,
            };
            is_constant(input) && arguments.iter().all(is_constant_argument)
        }
        _ => false,
    }
}
