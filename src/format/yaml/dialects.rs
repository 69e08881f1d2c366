//! The types that other tools give to scalars without quotes.

use super::scalar::Type;
use crate::value::Value;

/// Whose types YAML's plain scalars get in [`Spellings`](crate::format::Spellings). With either,
/// a date stays text, since nothing computes with it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scalars {
    /// YAML 1.1: `on` is true, and `1e3` is text.
    #[default]
    Ansible,
    /// `on` is text, and `1e3` is a number.
    Kustomize,
}

impl Scalars {
    pub(in crate::format) fn reader(self) -> fn(&str) -> Value {
        match self {
            Self::Ansible => ansible_scalar,
            Self::Kustomize => kustomize_scalar,
        }
    }
}

fn ansible_scalar(text: &str) -> Value {
    match Type::implied_by(text) {
        Type::Timestamp => text.into(),
        // What only looks like its type, such as `0x_`, is passed on for its reader to judge.
        implied => implied.construct(text).unwrap_or_else(|_| text.into()),
    }
}

fn kustomize_scalar(text: &str) -> Value {
    match text {
        "" => Value::blank(),
        "~" | "null" | "Null" | "NULL" => Value::NULL,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => go_number(text).unwrap_or_else(|| text.into()),
    }
}

/// The finite number that Go reads in `written`, as it is after a trip through JSON.
pub(crate) fn go_number(written: &str) -> Option<Value> {
    if !written.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) {
        return None;
    }
    let text = written.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a second sign here.
    if !digits.starts_with('+')
        && let Ok(size) = u64::from_str_radix(digits, radix)
    {
        let size = i128::from(size);
        return Some(Value::from(if text.starts_with('-') { -size } else { size }));
    }
    let number: f64 = text.parse().ok()?;
    if !number.is_finite() {
        None
    } else if number.fract() == 0.0 && number.abs() < 1e15 {
        // Go writes 2.0 as 2.
        Some(Value::from(number as i64))
    } else {
        Some(number.into())
    }
}
