//! The `version` test. Each scheme turns a version into a list that sorts as the version does.

use std::cmp::Ordering;

use crate::error::{Error, Result};
use crate::python::regex::{Flags, Match, Regex};
use crate::python::{Args, given, parse_int};
use crate::template::Runtime;
use crate::template::plugins::Test;
use crate::template::plugins::arguments::{if_truthy, is_on, text_or};
use crate::value::{Value, python};

pub(super) const TESTS: &[Test] =
    &[Test::new("version", version), Test::new("version_compare", version)];

fn version(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [other, operator, strict, scheme] =
        args.bind(["version", "operator", "strict", "version_type"])?;
    let other = other.ok_or_else(|| Args::missing("version"))?;
    if given(strict).is_some() && given(scheme).is_some() {
        return Err(Error::template("it takes strict or version_type, not both"));
    }
    if !python::truthy(value) || !python::truthy(other) {
        return Err(Error::template("a version can't be empty"));
    }
    let key = match text_or(if_truthy(scheme), "loose")? {
        _ if is_on(strict) => strict_key,
        "loose" => |_: &Runtime, text: &str| Ok(loose_key(text)),
        "strict" => strict_key,
        "semver" | "semantic" => semantic_key,
        "pep440" => pep440_key,
        _ => {
            return Err(Error::template(
                "version_type must be loose, strict, semver, semantic or pep440",
            ));
        }
    };
    let holds = match text_or(operator, "eq")? {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        unknown => {
            return Err(Error::template(format!(
                "'{unknown}' is not an operator such as >= or ge"
            )));
        }
    };
    let (a, b) = (runtime.text(value)?, runtime.text(other)?);
    let order = python::compare(&key(runtime, &a)?, &key(runtime, &b)?).map_err(|_| {
        Error::template(format!(
            "'{a}' and '{b}' can't be compared: one has a number where the other has text"
        ))
    })?;
    Ok(order.is_some_and(holds))
}

/// Runs of digits as numbers, and runs of small letters or of anything else as text. Dots only
/// separate.
pub(crate) fn loose_key(text: &str) -> Value {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let runs =
        text.split('.').flat_map(|part| part.as_bytes().chunk_by(|a, b| class(a) == class(b)));
    runs.map(String::from_utf8_lossy)
        .map(|run| parse_int(&run, 10).unwrap_or_else(|| run.into()))
        .collect()
}

fn parse<'t>(runtime: &Runtime, text: &'t str, scheme: &str, pattern: &str) -> Result<Match<'t>> {
    let found = Regex::new(pattern, Flags::default(), runtime.limits())?.match_start(text)?;
    found.ok_or_else(|| Error::template(format!("'{text}' is not a {scheme} version")))
}

/// A number that is 0 if it is left out.
fn number(digits: Option<&str>) -> Value {
    digits.and_then(|digits| parse_int(digits, 10)).unwrap_or(0.into())
}

/// Names and numbers in one order, with the numbers either before or after the names.
fn mixed<'t>(parts: impl Iterator<Item = &'t str>, numbers_first: bool) -> Value {
    let ranked = |part: &str| {
        if part.bytes().all(|byte| byte.is_ascii_digit()) {
            vec![(!numbers_first).into(), number(Some(part))]
        } else {
            vec![numbers_first.into(), part.into()]
        }
    };
    parts.map(ranked).collect()
}

fn strict_key(runtime: &Runtime, text: &str) -> Result<Value> {
    let found = parse(runtime, text, "strict", r"(?a)(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$")?;
    let [major, minor, patch, serial] = [1, 2, 3, 5].map(|group| number(found.group(group)));
    Ok(vec![major, minor, patch, found.group(4).unwrap_or("final").into(), serial].into())
}

fn semantic_key(runtime: &Runtime, text: &str) -> Result<Value> {
    const NUMBER: &str = r"(0|[1-9]\d*)";
    const LABEL: &str = r"(?:0|[1-9]\d*|\d*[A-Za-z-][\dA-Za-z-]*)";
    const BUILD: &str = r"[\dA-Za-z-]+";
    let pattern = format!(
        r"(?a){NUMBER}\.{NUMBER}\.{NUMBER}(?:-({LABEL}(?:\.{LABEL})*))?(?:\+{BUILD}(?:\.{BUILD})*)?$"
    );
    let found = parse(runtime, text, "semantic", &pattern)?;
    let [major, minor, patch] = [1, 2, 3].map(|group| number(found.group(group)));
    // A release comes after its pre-releases.
    let is_release = found.group(4).is_none();
    let labels = mixed(found.group(4).into_iter().flat_map(|labels| labels.split('.')), true);
    Ok(vec![major, minor, patch, is_release.into(), labels].into())
}

fn pep440_key(runtime: &Runtime, text: &str) -> Result<Value> {
    const PATTERN: &str = r"(?ax) v? (?:(\d+)!)? (\d+(?:\.\d+)*)
        (?:[-_.]? (alpha|a|beta|b|preview|pre|rc|c) [-_.]? (\d+)?)?
        (-(\d+) | [-_.]? (?:post|rev|r) [-_.]? (\d+)?)?
        ([-_.]? dev [-_.]? (\d+)?)?
        (?:\+([a-z\d]+(?:[-_.][a-z\d]+)*))? $";
    let text = text.trim().to_ascii_lowercase();
    let found = parse(runtime, &text, "PEP 440", PATTERN)?;
    let [epoch, release, phase, phase_number] = [1, 2, 3, 4].map(|group| found.group(group));
    let [post, bare_post_number, post_number] = [5, 6, 7].map(|group| found.group(group));
    let [dev, dev_number, local] = [8, 9, 10].map(|group| found.group(group));

    let mut release: Vec<_> =
        release.unwrap_or_default().split('.').map(Some).map(number).collect();
    // 1.0 is 1.0.0.
    while release.pop_if(|last| last.as_i64() == Some(0)).is_some() {}
    let phase = match phase {
        None if dev.is_some() && post.is_none() => 0,
        Some("a" | "alpha") => 1,
        Some("b" | "beta") => 2,
        Some(_) => 3,
        None => 4,
    };
    let key = [
        number(epoch),
        release.into(),
        phase.into(),
        number(phase_number),
        post.is_some().into(),
        number(bare_post_number.or(post_number)),
        dev.is_none().into(),
        number(dev_number),
        mixed(local.into_iter().flat_map(|local| local.split(['-', '_', '.'])), false),
    ];
    Ok(key.into_iter().collect())
}
