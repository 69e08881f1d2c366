//! sprig's versions. Their constraints are those of Go's Masterminds/semver, not Cargo's.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use semver::{BuildMetadata, Prerelease};

use super::{Call, Function, fixed};
use crate::error::Result;
use crate::template::go::value::GoValue;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("semver", 1, |call| Ok(GoValue::Version(Rc::new(version_in(call, 0)?)))),
    fixed("semverCompare", 2, compare),
];

pub(in crate::template::go) struct Version {
    pub original: String,
    /// The parts that are left out, or are wildcards, are 0.
    full: semver::Version,
    /// How many of major, minor and patch are written as numbers.
    given: usize,
}

impl Version {
    fn parse(text: &str, allows_wildcards: bool) -> Option<Self> {
        let rest = text.strip_prefix('v').unwrap_or(text);
        let (rest, build) = rest.split_once('+').unwrap_or((rest, ""));
        let (rest, pre) = rest.split_once('-').unwrap_or((rest, ""));
        let mut numbers = Vec::new();
        for part in rest.split('.') {
            if allows_wildcards && matches!(part, "x" | "X" | "*") {
                break;
            }
            numbers.push(part.parse::<u64>().ok()?);
        }
        if numbers.len() > 3 || text.ends_with(['-', '+']) {
            return None;
        }
        let number = |index: usize| numbers.get(index).copied().unwrap_or(0);
        let mut full = semver::Version::new(number(0), number(1), number(2));
        full.pre = Prerelease::new(pre).ok()?;
        full.build = BuildMetadata::new(build).ok()?;
        Some(Self { original: text.to_owned(), full, given: numbers.len() })
    }

    fn numbers(&self) -> [u64; 3] {
        [self.full.major, self.full.minor, self.full.patch]
    }

    fn order(&self, other: &Self) -> Ordering {
        self.full.cmp_precedence(&other.full)
    }

    /// The order of the first `count` numbers alone.
    fn order_up_to(&self, other: &Self, count: usize) -> Ordering {
        self.numbers()[..count].cmp(&other.numbers()[..count])
    }

    fn meets(&self, operator: &str, bound: &Self) -> Option<bool> {
        let order = self.order(bound);
        let is_partial = bound.given < 3;
        // `1.30` stands for every 1.30.x.
        let rough_order =
            if is_partial { self.order_up_to(bound, bound.given.max(1)) } else { order };
        let shares = |count| order.is_ge() && self.order_up_to(bound, count).is_eq();
        Some(match operator {
            "" | "=" if is_partial => shares(bound.given),
            "" | "=" => order.is_eq(),
            "!=" => rough_order.is_ne(),
            ">" if bound.given == 0 => order.is_gt(),
            ">" => rough_order.is_gt(),
            "<=" | "=<" => rough_order.is_le(),
            "<" => order.is_lt(),
            ">=" | "=>" => order.is_ge(),
            "~" | "~>" if !is_partial && bound.numbers() == [0; 3] => order.is_ge(),
            "~" | "~>" => shares(bound.given.min(2)),
            "^" => {
                let leading_zeros = bound.numbers().iter().take_while(|part| **part == 0).count();
                shares((leading_zeros + 1).min(if bound.given == 0 { 3 } else { bound.given }))
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.full.fmt(f)
    }
}

fn version_in(call: &Call, index: usize) -> Result<Version> {
    let text = call.text(index)?;
    Version::parse(text, false).ok_or_else(|| call.error(format!("'{text}' is no version")))
}

fn compare(call: &Call) -> Result<GoValue> {
    let (constraints, version) = (call.text(0)?, version_in(call, 1)?);
    let mut is_met = false;
    for alternative in constraints.split("||") {
        let Some(meets_all) = meets_all(&version, alternative) else {
            return Err(call.error(format!("'{constraints}' is no constraint on versions")));
        };
        is_met |= meets_all;
    }
    Ok(is_met.into())
}

/// `None` if the constraints don't parse.
fn meets_all(version: &Version, constraints: &str) -> Option<bool> {
    let is_operator = |c: char| "=!<>~^".contains(c);
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let mut is_met = true;
    let mut takes_prereleases = false;
    let mut rest = constraints.trim();
    let mut ends_range = false;
    loop {
        let (mut operator, after) = rest.split_at(rest.find(|c| !is_operator(c))?);
        let after = after.trim_start();
        let (bound, after) = after.split_at(after.find(is_separator).unwrap_or(after.len()));
        rest = after.trim_start_matches(is_separator);
        // `A - B` is `>= A, <= B`.
        if std::mem::take(&mut ends_range) {
            operator = "<=";
        } else if let Some(end) = rest.strip_prefix("- ") {
            (operator, rest, ends_range) = (">=", end.trim_start(), true);
        }
        let bound = Version::parse(bound, true)?;
        takes_prereleases |= !bound.full.pre.is_empty();
        is_met &= version.meets(operator, &bound)?;
        if rest.is_empty() {
            return Some(is_met && (takes_prereleases || version.full.pre.is_empty()));
        }
    }
}

pub(super) fn method(version: &Version, call: &Call) -> Result<GoValue> {
    let number = |number: u64| GoValue::Int64(number.try_into().unwrap_or(i64::MAX));
    let order = || match call.any(0) {
        GoValue::Version(other) => Ok(version.order(other)),
        _ => Err(call.wrong_type(0, "a version")),
    };
    Ok(match call.name {
        "Major" => number(version.full.major),
        "Minor" => number(version.full.minor),
        "Patch" => number(version.full.patch),
        "Prerelease" => version.full.pre.as_str().into(),
        "Metadata" => version.full.build.as_str().into(),
        "Original" => version.original.as_str().into(),
        "String" => version.to_string().into(),
        "Compare" => GoValue::Int(order()? as i64),
        "LessThan" => order()?.is_lt().into(),
        "GreaterThan" => order()?.is_gt().into(),
        "Equal" => order()?.is_eq().into(),
        _ => return Err(call.error("kkvars knows no such field of a version")),
    })
}
