//! The way that sources name hosts: `name`, `name:port`, `[address]:port` and ranges such as
//! `web[01:20]`.

use std::net::Ipv6Addr;

use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The name and the port, if the text is a valid host name or IP address with or without a port.
pub(super) fn parse(text: &str, allow_ranges: bool) -> Option<(&str, Option<i64>)> {
    let (host, port) = host_and_port(text).unwrap_or((text, None));
    let sample = if allow_ranges { with_ranges_filled(host)? } else { host.to_owned() };
    if !is_host_name(&sample) && sample.parse::<Ipv6Addr>().is_err() {
        return None;
    }
    Some((host, port.filter(|port| *port != 0)))
}

/// The parts of `host:port` or `[host]:port`. The last colon of a bare IPv6 address parts nothing.
fn host_and_port(text: &str) -> Option<(&str, Option<i64>)> {
    let (host, digits) = text.rsplit_once(':')?;
    if !is_digits(digits) {
        return None;
    }
    let port = digits.parse().ok();
    if let Some(rest) = host.strip_prefix('[')
        && let Some(inside) = rest.strip_suffix(']')
    {
        return Some((inside, port));
    }
    if outside_brackets(host)?.contains(':') { None } else { Some((host, port)) }
}

/// Like [`parse`], but any other text is a name as it stands.
pub(crate) fn split_port(text: &str, allow_ranges: bool) -> (&str, Option<i64>) {
    if !text.contains(':') {
        return (text, None);
    }
    parse(text, allow_ranges).unwrap_or((text, None))
}

/// The name up to its first dot, unless it is an IP address.
pub(crate) fn short_name(name: &str) -> &str {
    match name.split_once('.') {
        Some((short, _)) if !is_ipv4(name) && name.parse::<Ipv6Addr>().is_err() => short,
        _ => name,
    }
}

/// Unlike `Ipv4Addr`, Ansible allows leading zeros.
fn is_ipv4(text: &str) -> bool {
    let is_byte = |part: &str| part.len() <= 3 && is_digits(part) && part.parse::<u8>().is_ok();
    text.split('.').all(is_byte) && text.split('.').count() == 4
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_host_name(text: &str) -> bool {
    text.split('.').all(|label| {
        label.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
            && !label.starts_with('-')
            && label.ends_with(char::is_alphanumeric)
    })
}

fn outside_brackets(text: &str) -> Option<String> {
    replace_brackets(text, |_| Some(""))
}

/// The text with a digit in place of each well-formed range.
fn with_ranges_filled(text: &str) -> Option<String> {
    replace_brackets(text, |range| {
        let (first, rest) = range.split_once(':')?;
        let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
        let is_bound = |bound: &str| {
            let is_letter = bound.len() == 1 && LETTERS.contains(bound);
            is_letter || (!bound.is_empty() && bound.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        if is_bound(first) && is_bound(last) && is_digits(step) { Some("0") } else { None }
    })
}

fn replace_brackets(
    mut text: &str,
    replacement: impl Fn(&str) -> Option<&'static str>,
) -> Option<String> {
    let mut replaced = String::new();
    while let Some((before, rest)) = text.split_once('[') {
        let (inside, after) = rest.split_once(']')?;
        replaced.extend([before, replacement(inside)?]);
        text = after;
    }
    Some(replaced + text)
}

/// Every name that the ranges in `pattern` stand for. The leftmost range changes slowest.
pub(super) fn expand(pattern: &str, limits: &Limits) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((before, opened)) = rest.split_once('[') {
        let (range, after) =
            opened.split_once(']').ok_or_else(|| Error::syntax("a host range lacks its ']'"))?;
        let items = range_items(range, limits)
            .map_err(|error| error.context(format!("the host range [{range}]")))?;
        let count = names.len().saturating_mul(items.len());
        limits.check(Limit::HostRange, count)?;
        limits.check(Limit::ValueSize, count.saturating_mul(pattern.len()))?;
        names = names
            .iter()
            .flat_map(|name| items.iter().map(move |item| format!("{name}{before}{item}")))
            .collect();
        rest = after;
    }
    for name in &mut names {
        name.push_str(rest);
    }
    Ok(names)
}

fn range_items(range: &str, limits: &Limits) -> Result<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] if !last.is_empty() => (first, last, "1"),
        [first, last, step] if !last.is_empty() => (first, last, step),
        _ => return Err(Error::syntax("expected [first:last] or [first:last:step]")),
    };
    let first = if first.is_empty() { "0" } else { first };
    let number = |text: &str| {
        text.trim().parse::<i64>().map_err(|_| Error::syntax(format!("'{text}' is not a number")))
    };
    let step = number(step)?;
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err(Error::syntax(
            "when the first number has leading zeros, the last needs as many digits",
        ));
    }
    if let (Some(first), Some(last)) = (LETTERS.find(first), LETTERS.find(last)) {
        if first > last {
            return Err(Error::syntax("the first letter comes after the last"));
        }
        let letter = |index: i128| LETTERS.chars().nth(usize::try_from(index).ok()?);
        let indexes = steps(first as i128, last as i128, step.into(), limits)?;
        return Ok(indexes.filter_map(letter).map(String::from).collect());
    }
    let numbers = steps(number(first)?.into(), number(last)?.into(), step.into(), limits)?;
    Ok(numbers.map(|item| format!("{item:0width$}")).collect())
}

/// Python's `range(first, last + 1, step)`.
fn steps(
    first: i128,
    last: i128,
    step: i128,
    limits: &Limits,
) -> Result<impl Iterator<Item = i128> + use<>> {
    if step == 0 {
        return Err(Error::syntax("the step can't be 0"));
    }
    let count = (last + 1 - first + step - step.signum()) / step;
    limits.check(Limit::HostRange, usize::try_from(count.max(0)).unwrap_or(usize::MAX))?;
    Ok((0..count).map(move |index| first + index * step))
}
