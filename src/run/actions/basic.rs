//! `debug`, `assert` and `fail`.

use crate::error::{Error, ErrorKind, Result};
use crate::flow::actions::{Input, fields};
use crate::flow::keywords::{first_false, mismatch};
use crate::run::Runner;
use crate::run::item::ItemResult;
use crate::store::Scope;
use crate::template::{Form, Runtime};
use crate::value::{Kind, Map, Value};

pub(super) fn debug(input: Input, runner: &Runner, result: &mut ItemResult) -> Result<Map> {
    if input.args.contains("msg") && input.args.contains("var") {
        return Err(Error::invalid("debug takes 'msg' or 'var', but not both"));
    }
    if input.number("verbosity")?.unwrap_or(0.0) > runner.options.verbosity.into() {
        return Ok(fields([
            ("skipped_reason", "Verbosity threshold not met.".into()),
            ("skipped", true.into()),
        ]));
    }
    result.is_prominent = true;
    let Some(var) = input.option("var") else {
        return Ok(fields([("msg", or_else(input.args.get("msg"), "Hello world!"))]));
    };

    refuse_computed(var, "var")?;
    let Some(expression) = var.as_str() else { return Err(mismatch(var, "var", "an expression")) };
    let mut faults = Vec::new();
    let evaluated = Runtime::new(input.scope).evaluate(&expression.into(), Form::Expression);
    let value = match evaluated.map_err(|error| input.scope.explained(error.at(var.origin()))) {
        Ok(value) if matches!(value.kind(), Kind::Omit) => {
            faults.push(Error::invalid("the value is 'omit', so a placeholder is shown"));
            "<<Omit>>".into()
        }
        Ok(value) => value,
        Err(error) if error.kind() != ErrorKind::Undefined => return Err(error),
        Err(error) => match input.scope.definitions(expression).first() {
            Some(winner) => as_far_as_defined(input.scope, &winner.value, &mut faults),
            None => placeholder(error, &mut faults),
        },
    };
    let mut fields = Map::from_iter([(var, value)]);
    if !faults.is_empty() {
        fields.insert("warnings", faults.iter().map(Error::message).collect::<Value>());
    }
    Ok(fields)
}

/// Renders each scalar in `written`, with a placeholder for each that fails.
fn as_far_as_defined(scope: &Scope, written: &Value, faults: &mut Vec<Error>) -> Value {
    match (scope.render(written), written.kind()) {
        (Ok(value), _) => value,
        (Err(_), Kind::List(_) | Kind::Map(_)) => {
            written.map_children(|child| as_far_as_defined(scope, child, faults))
        }
        (Err(error), _) => placeholder(error, faults),
    }
}

fn placeholder(error: Error, faults: &mut Vec<Error>) -> Value {
    let text = format!("<< error 1 - {} >>", error.message());
    faults.push(error);
    text.into()
}

pub(super) fn assert(input: Input, result: &mut ItemResult) -> Result<Map> {
    let false_condition = false_assertion(input.scope, input.required("that")?)?;
    result.is_prominent = input.flag("quiet")? != Some(true);
    let Some(condition) = false_condition else {
        let message = or_else(input.option("success_msg"), "All assertions passed");
        return Ok(fields([("changed", false.into()), ("msg", message)]));
    };
    Ok(fields([
        ("failed", true.into()),
        ("evaluated_to", false.into()),
        ("assertion", condition),
        ("msg", or_else(input.option("fail_msg").or(input.option("msg")), "Assertion failed")),
    ]))
}

/// The first condition under `that` which doesn't hold.
fn false_assertion(scope: &Scope, written: &Value) -> Result<Option<Value>> {
    let mut conditions = written.clone();
    // A template may give the list of conditions. If it fails, it is reported below as a condition.
    if written.as_written().is_some_and(|text| text.starts_with("{{"))
        && let Ok(rendered) = scope.render(written)
    {
        match rendered.kind() {
            Kind::List(_) => conditions = rendered,
            Kind::Bool(true) => return Ok(None),
            Kind::Bool(false) => return Ok(Some(written.clone().into_plain())),
            _ => {}
        }
    }
    for condition in conditions.one_or_many() {
        refuse_computed(condition, "that")?;
    }
    first_false(scope, conditions.one_or_many(), "that")
}

pub(super) fn fail(input: Input) -> Map {
    let message = or_else(input.args.get("msg"), "Failed as requested from task");
    fields([("failed", true.into()), ("msg", message)])
}

/// Refuses to evaluate text that was computed or came from a host.
fn refuse_computed(expression: &Value, option: &str) -> Result<()> {
    if expression.as_str().is_none() || expression.is_trusted() {
        return Ok(());
    }
    let message =
        format!("'{option}' was given computed text, which is never evaluated as an expression");
    Err(Error::new(ErrorKind::Refused, message))
}

fn or_else(message: Option<&Value>, default: &str) -> Value {
    match message {
        Some(message) => message.clone(),
        None => default.into(),
    }
}
