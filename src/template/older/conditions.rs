//! Before 2.19 a condition is rendered as a template first, and may come to any value.

use arcstr::ArcStr;

use super::{Conversion, Older, not_followed};
use crate::error::Result;
use crate::template::Runtime;
use crate::template::syntax::Form;
use crate::template::tree::{Action, Expr, Template};
use crate::value::Value;
use crate::value::python::truthy;

impl Older<'_, '_> {
    /// Whether a `when` holds.
    pub fn holds(self, condition: &Value) -> Result<bool> {
        let Some(source) = condition.as_written() else {
            return Ok(condition.is_null() || truthy(condition));
        };
        if source.is_empty() {
            return Ok(true);
        }
        let session = self.runtime.session;
        // A template inside quotes needs no second reading, so its text stays text.
        if !condition.is_pending() || session.compile(source, Form::Condition).is_ok() {
            return self.is_true(source);
        }
        let expression = self.spliced(&*session.compile(source, Form::Inline)?)?;
        if expression.is_empty() { Ok(false) } else { self.is_true(&expression.into()) }
    }

    fn is_true(self, expression: &ArcStr) -> Result<bool> {
        let runtime = Runtime::new(self.runtime.variables).converting(Conversion::Condition);
        let template = runtime.session.compile(&expression.trim().into(), Form::Condition)?;
        runtime.truthy(&runtime.run(&template)?)
    }

    /// The expression that a condition's template writes.
    fn spliced(self, template: &Template) -> Result<String> {
        let runtime = Runtime::new(self.runtime.variables).converting(Conversion::Never);
        let only_writes =
            |action: &Action| matches!(action, Action::Emit(_) | Action::ReadEarly(_));
        if !template.body.iter().all(|statement| only_writes(&statement.action)) {
            return as_code(&runtime, &runtime.run(template)?);
        }
        let mut expression = String::new();
        for statement in &template.body {
            match &statement.action {
                Action::Emit(Expr::Constant(text)) => expression += &text.text(),
                Action::Emit(part) => expression += &as_code(&runtime, &runtime.operand(part)?)?,
                Action::ReadEarly(reads) => self.read_early(reads)?,
                _ => {}
            }
        }
        Ok(expression)
    }

    /// A template between quotes, which in a condition comes to text.
    pub(in crate::template) fn embedded(self, rendered: Value) -> Result<Value> {
        if self.conversion != Conversion::Condition {
            return Ok(rendered);
        }
        let text = if rendered.is_null() { "".into() } else { self.runtime.text(&rendered)? };
        Ok(Value::from(text).secret_if(rendered.holds_secret()))
    }
}

/// Text that may have come from a host is never run, unless it is a plain truth value or number.
fn as_code(runtime: &Runtime, part: &Value) -> Result<String> {
    if part.is_null() {
        return Ok(String::new());
    }
    let text = runtime.text(part)?;
    let is_constant = matches!(text.trim(), "" | "true" | "false" | "True" | "False")
        || text.trim().parse::<i64>().is_ok();
    let is_safe = is_constant || part.as_str().is_none() || part.is_trusted();
    if !is_safe || (part.holds_secret() && !is_constant) {
        return Err(not_followed("a condition that is put together from computed text")
            .with_hint("write it without {{ }}"));
    }
    Ok(text.into_owned())
}
