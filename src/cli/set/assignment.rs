//! `PATH=VALUE`, whose value is stored as it was typed.

use anyhow::{Result, bail, ensure};
use kkvars::format::{parse_yaml, write_yaml};
use kkvars::value::{Kind, Source, Step};
use kkvars::{Limit, Limits, Map, Value, VarPath};

/// A value that starts with one of these is YAML, and ends with the other.
const YAML_DELIMITERS: [(char, char); 4] = [('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\'')];

/// `a.b=1` as the node `{a: {b: 1}}`.
pub fn parse(text: &str, limits: &Limits) -> Result<Value> {
    let Some((path, value)) = split(text) else {
        bail!("expected PATH=VALUE, such as app.port=81");
    };
    ensure!(path.steps().len() < limits.get(Limit::Nesting), "the path is past the nesting limit");
    let origin = Source::named("the command line").line(0);
    let mut node = parse_value(value, origin.source(), limits)?.at(origin);
    for step in path.steps().iter().rev().chain([&Step::Key(path.name().clone())]) {
        ensure!(
            matches!(step, Step::Key(_)),
            "a merge can't address an index; set the whole list, or give it a keyed rule"
        );
        node = Value::from(Map::from_iter([(step, node)])).at(origin);
    }
    Ok(node)
}

/// A quoted key may hold an equals sign, so the first one isn't always the end of the path.
fn split(text: &str) -> Option<(VarPath, &str)> {
    for (at, _) in text.match_indices('=') {
        if let Ok(path) = text[..at].parse() {
            return Some((path, &text[at + 1..]));
        }
    }
    None
}

fn parse_value(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    if text.starts_with("{{") || text.starts_with("{%") {
        return Ok(Value::template(text));
    }
    for (opening, closing) in YAML_DELIMITERS {
        if text.starts_with(opening) {
            // YAML would drop what follows as a comment.
            ensure!(
                text.trim_end().ends_with(closing),
                "a value that starts with {opening} is YAML, and must end with {closing}; \
                 if it is text, put it in quotes"
            );
            return Ok(parse_yaml(text, source, limits)?);
        }
    }
    if text.contains("{{") || text.contains("{%") {
        return Ok(Value::template(text));
    }
    match parse_yaml(text, source, limits) {
        Ok(scalar) if prints_back_as(&scalar, text) => Ok(scalar),
        _ => Ok(text.into()),
    }
}

/// Whether it is a number, boolean or null that loses nothing of what was typed.
fn prints_back_as(scalar: &Value, typed: &str) -> bool {
    match scalar.kind() {
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) => {}
        Kind::Float(number) if number.is_finite() => {}
        _ => return false,
    }
    let mut printed = String::new();
    write_yaml(&mut printed, scalar);
    printed.trim_end() == typed
}
