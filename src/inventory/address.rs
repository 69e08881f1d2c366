//! The way that sources name hosts: `name`, `name:port`, `[address]:port` and ranges such as `web[01:20]`.

use std::net::Ipv6Addr;

use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The name and the port, if the text is a valid host name or IP address with or without a port.
pub(super) fn parse(text: &str, allow_ranges: bool) -> Option<(&str, Option<i64>)> {
    let with_port =
        text.rsplit_once(':').filter(|(_, port)| is_digits(port)).and_then(|(host, port)| {
            let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let has_one_colon = || outside_brackets(host).is_some_and(|rest| !rest.contains(':'));
            Some((bracketed.or_else(|| has_one_colon().then_some(host))?, port.parse().ok()))
        });
    let (host, port) = with_port.unwrap_or((text, None));
    let sample = if allow_ranges { with_ranges_filled(host)? } else { host.to_owned() };
    (is_host_name(&sample) || sample.parse::<Ipv6Addr>().is_ok())
        .then_some((host, port.filter(|port| *port != 0)))
}

/// Like [`parse`], but any other text is a name as it stands.
pub(crate) fn split_port(text: &str, allow_ranges: bool) -> (&str, Option<i64>) {
    text.bytes()
        .any(|byte| byte == b':')
        .then(|| parse(text, allow_ranges))
        .flatten()
        .unwrap_or((text, None))
}

/// The name up to its first dot, unless it is an IP address.
pub(super) fn short_name(name: &str) -> &str {
    let is_byte = |part: &str| part.len() <= 3 && is_digits(part) && part.parse::<u8>().is_ok();
    let is_address = || {
        (name.split('.').all(is_byte) && name.split('.').count() == 4)
            || name.parse::<Ipv6Addr>().is_ok()
    };
    name.split_once('.').filter(|_| !is_address()).map_or(name, |(short, _)| short)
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
        (is_bound(first) && is_bound(last) && is_digits(step)).then_some("0")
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
    names.iter_mut().for_each(|name| name.push_str(rest));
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
    let steps = |first: i128, last: i128| {
        let (span, step) = (last + 1 - first, i128::from(step));
        let count = match step.signum() {
            0 => return Err(Error::syntax("the step can't be 0")),
            sign => (span + step - sign) / step,
        };
        limits.check(Limit::HostRange, usize::try_from(count.max(0)).unwrap_or(usize::MAX))?;
        Ok((0..count).map(move |index| first + index * step))
    };
    match (LETTERS.find(first), LETTERS.find(last)) {
        (Some(first), Some(last)) if first > last => {
            Err(Error::syntax("the first letter comes after the last"))
        }
        (Some(first), Some(last)) => {
            let letter =
                |index: i128| LETTERS.chars().nth(usize::try_from(index).ok()?).map(String::from);
            Ok(steps(first as i128, last as i128)?.filter_map(letter).collect())
        }
        _ => Ok(steps(number(first)?.into(), number(last)?.into())?
            .map(|item| format!("{item:0width$}"))
            .collect()),
    }
}
