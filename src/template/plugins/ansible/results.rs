//! Tests of a task's registered result.

use crate::error::{Error, Result};
use crate::python::{Args, expected};
use crate::template::Runtime;
use crate::template::plugins::{Input, Test};
use crate::value::Value;

const fn test(name: &'static str, run: fn(&Runtime, &Value, Args) -> Result<bool>) -> Test {
    Test::new(name, run).taking(Input::Shallow).structural()
}

pub(super) const TESTS: &[Test] = &[
    test("failed", failed),
    test("failure", failed),
    test("succeeded", succeeded),
    test("success", succeeded),
    test("successful", succeeded),
    test("changed", changed),
    test("change", changed),
    test("skipped", skipped),
    test("skip", skipped),
    test("unreachable", unreachable),
    test("reachable", |runtime, result, args| Ok(!unreachable(runtime, result, args)?)),
    test("timedout", timed_out).since(18),
    // A task that isn't asynchronous has both started and finished.
    test("started", |runtime, result, args| {
        Ok(flag(runtime, result, args, "started")?.unwrap_or(true))
    }),
    test("finished", |runtime, result, args| {
        Ok(flag(runtime, result, args, "finished")?.unwrap_or(true))
    }),
];

fn flag(runtime: &Runtime, result: &Value, args: Args, name: &str) -> Result<Option<bool>> {
    args.bind([])?;
    let fields = result.as_map().ok_or_else(|| expected("a task's result", result))?;
    fields.get(name).map(|flag| runtime.truthy(flag)).transpose()
}

fn failed(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    Ok(flag(runtime, result, args, "failed")? == Some(true))
}

fn succeeded(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    Ok(!failed(runtime, result, args)?)
}

fn skipped(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    Ok(flag(runtime, result, args, "skipped")? == Some(true))
}

fn unreachable(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    Ok(flag(runtime, result, args, "unreachable")? == Some(true))
}

/// A loop's result that doesn't say so itself is changed if any of its items is.
fn changed(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    if let Some(changed) = flag(runtime, result, args, "changed")? {
        return Ok(changed);
    }
    let Some(items) = result.get("results").and_then(Value::as_list) else { return Ok(false) };
    let first = items
        .first()
        .ok_or_else(|| Error::template("the result has neither 'changed' nor any 'results'"))?;
    // A module may give a list of its own under that name.
    if first.as_map().is_none() {
        return Ok(false);
    }
    for item in items {
        if flag(runtime, item, args, "changed")? == Some(true) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn timed_out(runtime: &Runtime, result: &Value, args: Args) -> Result<bool> {
    match (flag(runtime, result, args, "timedout")?, result.get("timedout")) {
        (Some(true), Some(details)) => Ok(flag(runtime, details, args, "period")? == Some(true)),
        _ => Ok(false),
    }
}
