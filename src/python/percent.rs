//! `text % values`.

use super::codecs::escape_non_ascii;
use super::containers::tuple_items;
use super::spec::{Spec, take, take_number};
use super::strings::{character, from_code};
use super::{Budget, count, expected, index, repr, to_float, truncate};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

pub(crate) fn percent(budget: &dyn Budget, format: &str, values: &Value) -> Result<String> {
    let mut unused = tuple_items(values).iter();
    let (mut out, mut rest) = (String::with_capacity(format.len()), format);
    while let Some((literal, tail)) = rest.split_once('%') {
        out.push_str(literal);
        rest = tail;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        if take(&mut rest, "(").is_some() {
            let key = take_key(&mut rest).ok_or_else(cut_short)?;
            let map = values
                .as_map()
                .ok_or_else(|| expected("a dict for a format with names", values))?;
            let value = map
                .get(key)
                .ok_or_else(|| Error::template(format!("the format needs a value for '{key}'")))?;
            unused = std::slice::from_ref(value).iter();
        }
        let mut next =
            || unused.next().ok_or_else(|| Error::template("the format needs more values"));
        let spec = take_spec(&mut rest, &mut next)?;
        out.push_str(&convert(budget, spec, next()?)?);
        budget.check_size(out.len())?;
    }
    // Python takes anything with a subscript for a dict, whose entries need not be used.
    let may_be_unused =
        matches!(values.kind(), Kind::Map(_) | Kind::List(_) | Kind::Bytes(_) | Kind::Failed(_))
            && !values.is_tuple();
    if unused.len() > 0 && !may_be_unused {
        return Err(Error::template("there are more values than the format has places for"));
    }
    Ok(out + rest)
}

fn cut_short() -> Error {
    Error::template("the format ends in the middle of a % field")
}

fn take_key<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut depth = 1_isize;
    let (key, tail) = rest.split_once(|c| {
        depth += isize::from(c == '(') - isize::from(c == ')');
        depth == 0
    })?;
    *rest = tail;
    Some(key)
}

fn take_spec<'a>(rest: &mut &str, next: &mut impl FnMut() -> Result<&'a Value>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| take(rest, "-+ #0")).collect();
    let mut left = flags.contains('-');
    let width = match take(rest, "*") {
        Some(_) => {
            let width = index(next()?)?;
            left |= width < 0;
            usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX)
        }
        None => take_number(rest).unwrap_or(0),
    };
    let precision = match take(rest, ".") {
        Some(_) if take(rest, "*").is_some() => Some(count(next()?)?),
        Some(_) => Some(take_number(rest).unwrap_or(0)),
        None => None,
    };
    take(rest, "hlL");
    let mut chars = rest.chars();
    let kind = chars.next().ok_or_else(cut_short)?;
    *rest = chars.as_str();
    let zeros = flags.contains('0') && !left && !matches!(kind, 's' | 'r' | 'a' | 'c');
    Ok(Spec {
        align: match (left, zeros) {
            (true, _) => Some('<'),
            (false, false) => Some('>'),
            (false, true) => None,
        },
        sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
        alternate: flags.contains('#'),
        zeros,
        width,
        precision,
        kind: Some(kind),
        ..Spec::default()
    })
}

fn convert(budget: &dyn Budget, spec: Spec, value: &Value) -> Result<String> {
    let integer = |value: &Value| {
        python::big_integer(value).ok_or_else(|| expected("an integer to format", value))
    };
    match (spec.kind.unwrap_or_default(), value.kind()) {
        ('s', _) => spec.text(budget, &super::text(value)?),
        ('r', _) => spec.text(budget, &repr(value)?),
        ('a', _) => spec.text(budget, &escape_non_ascii(&repr(value)?)),
        ('c', kind) => {
            let c = if matches!(kind, Kind::Str(_)) { character(value) } else { from_code(value) }?;
            Spec { precision: None, ..spec }.text(budget, &c.to_string())
        }
        ('d' | 'i' | 'u', Kind::Float(number)) => {
            spec.integer(budget, &integer(&truncate(*number)?)?)
        }
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', _) => spec.integer(budget, &integer(value)?),
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', Kind::Str(_) | Kind::Bytes(_)) => {
            Err(expected("a number to format", value))
        }
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => spec.float(budget, to_float(value)?),
        (other, _) => Err(Error::template(format!("'%{other}' is not a format"))),
    }
}
