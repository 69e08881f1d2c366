//! Loaded values as Go's `%v` prints them.

use super::value::GoValue;

pub(super) fn print(value: &GoValue) -> String {
    match value {
        GoValue::Missing | GoValue::Nil => "<nil>".to_owned(),
        GoValue::Bool(flag) => flag.to_string(),
        GoValue::Int(number) | GoValue::Int64(number) => number.to_string(),
        GoValue::Float(number) => general_float(*number, None),
        GoValue::Text(text) => text.to_string(),
        GoValue::List(_) | GoValue::Dict(_) => container(value, print),
        GoValue::Addresses(addresses) => addresses.to_string(),
        GoValue::Version(version) => version.to_string(),
        GoValue::Time(time) => super::functions::print_time(time),
    }
}

/// A list as `[a b]` or a map as `map[k:v]`, with `part` printing each key and item.
pub(super) fn container(value: &GoValue, part: impl Fn(&GoValue) -> String) -> String {
    match value {
        GoValue::List(list) => {
            format!("[{}]", list.items.iter().map(part).collect::<Vec<_>>().join(" "))
        }
        GoValue::Dict(dict) => {
            let mut entries = Vec::new();
            for (key, item) in dict.loaded().iter() {
                entries.push(format!("{}:{}", part(&GoValue::Text(key.clone())), part(item)));
            }
            format!("map[{}]", entries.join(" "))
        }
        _ => part(value),
    }
}

/// Go's `fmt.Sprint`, which puts a space between two values unless either is text.
pub(super) fn print_all(values: &[GoValue]) -> String {
    let is_text = |value: &GoValue| matches!(value, GoValue::Text(_));
    let mut text = String::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && !is_text(value) && !is_text(&values[index - 1]) {
            text.push(' ');
        }
        text.push_str(&print(value));
    }
    text
}

/// `%g`, with that many significant digits or else as few as tell the number from all others.
pub(super) fn general_float(number: f64, digits: Option<usize>) -> String {
    if let Some(word) = word_for(number) {
        return word.to_owned();
    }
    let rounded = match digits {
        Some(digits) => format!("{number:.*e}", digits.max(1) - 1).parse().unwrap_or(number),
        None => number,
    };
    let exponent_from = digits.unwrap_or(6).max(1);
    if (-4..exponent_from as i32).contains(&exponent(rounded)) {
        rounded.to_string()
    } else {
        scientific_float(rounded, None)
    }
}

/// `%e`, whose exponent has a sign and at least two digits.
pub(super) fn scientific_float(number: f64, decimals: Option<usize>) -> String {
    let text = match decimals {
        Some(decimals) => format!("{number:.decimals$e}"),
        None => format!("{number:e}"),
    };
    match text.split_once('e') {
        Some((digits, power)) => format!("{digits}e{:+03}", power.parse::<i32>().unwrap_or(0)),
        None => text,
    }
}

pub(super) fn word_for(number: f64) -> Option<&'static str> {
    match number {
        _ if number.is_nan() => Some("NaN"),
        f64::INFINITY => Some("+Inf"),
        f64::NEG_INFINITY => Some("-Inf"),
        _ => None,
    }
}

/// The power of ten of the first digit.
pub(super) fn exponent(number: f64) -> i32 {
    let text = format!("{number:e}");
    text.split_once('e').and_then(|(_, power)| power.parse().ok()).unwrap_or(0)
}
