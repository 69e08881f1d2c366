//! `debug`, `assert` and `fail`.

use super::{Job, fields};
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::one_or_many;
use crate::run::keywords::{first_false, mismatch};
use crate::value::{Kind, Map, Value};

pub(super) fn debug(job: &mut Job) -> Result<Map> {
    if job.args.contains("msg") && job.args.contains("var") {
        return Err(Error::invalid("debug takes 'msg' or 'var', but not both"));
    }
    if job.number("verbosity")?.unwrap_or(0.0) > job.step.batch.runner.options.verbosity.into() {
        return Ok(fields([
            ("skipped_reason", "Verbosity threshold not met.".into()),
            ("skipped", true.into()),
        ]));
    }
    job.turn.is_prominent = true;
    let Some(var) = job.option("var") else {
        return Ok(fields([(
            "msg",
            job.args.get("msg").cloned().unwrap_or_else(|| "Hello world!".into()),
        )]));
    };
    let expression = written_by_user(var, "var")?
        .as_str()
        .ok_or_else(|| mismatch(var, "var", "an expression"))?;
    let value = match job.scope.evaluate(expression, var.origin()) {
        Err(error) if error.kind() == ErrorKind::Undefined => {
            let definitions = job.scope.definitions(expression);
            let written = definitions.first().map(|definition| &definition.value);
            written
                .map_or_else(|| placeholder(job, error), |written| as_far_as_defined(job, written))
        }
        value => value?,
    };
    Ok(Map::from_iter([(var, value)]))
}

fn as_far_as_defined(job: &Job, written: &Value) -> Value {
    job.scope.render(written).unwrap_or_else(|error| match written.kind() {
        Kind::List(_) | Kind::Map(_) => written.map_children(|child| as_far_as_defined(job, child)),
        _ => placeholder(job, error),
    })
}

fn placeholder(job: &Job, error: Error) -> Value {
    let text = format!("<< error 1 - {} >>", error.message());
    if !job.turn.no_log {
        job.step.batch.runner.loader.warn(error);
    }
    text.into()
}

/// Refuses to evaluate text that was computed or came from a host.
fn written_by_user<'v>(expression: &'v Value, option: &str) -> Result<&'v Value> {
    if expression.as_str().is_none() || expression.is_trusted() {
        return Ok(expression);
    }
    Err(Error::new(
        ErrorKind::Refused,
        format!("'{option}' was given computed text, which is never evaluated as an expression"),
    ))
}

pub(super) fn assert(job: &mut Job) -> Result<Map> {
    let written = job.required("that")?;
    let list = written
        .as_written()
        .filter(|text| text.starts_with("{{"))
        .and_then(|_| job.scope.render(written).ok());
    let conditions =
        one_or_many(list.as_ref().filter(|list| list.as_list().is_some()).unwrap_or(written));
    conditions.iter().try_for_each(|condition| written_by_user(condition, "that").map(drop))?;
    let false_one = first_false(job.scope, conditions, "that")?;
    job.turn.is_prominent = job.flag("quiet")? != Some(true);
    let message =
        |given: Option<&Value>, otherwise: &str| given.cloned().unwrap_or_else(|| otherwise.into());
    Ok(match false_one {
        None => fields([
            ("changed", false.into()),
            ("msg", message(job.option("success_msg"), "All assertions passed")),
        ]),
        Some(condition) => fields([
            ("failed", true.into()),
            ("evaluated_to", false.into()),
            ("assertion", condition),
            ("msg", message(job.option("fail_msg").or(job.option("msg")), "Assertion failed")),
        ]),
    })
}

pub(super) fn fail(job: &mut Job) -> Result<Map> {
    let message =
        job.args.get("msg").cloned().unwrap_or_else(|| "Failed as requested from task".into());
    Ok(fields([("failed", true.into()), ("msg", message)]))
}
