//! The `sequence` lookup.

use std::sync::LazyLock;

use regex::Regex;

use super::options::Options;
use crate::error::{Error, Result};
use crate::format::parse_key_values;
use crate::python::{Args, percent, string};
use crate::template::Runtime;
use crate::value::Value;

const OPTIONS: [&str; 5] = ["start", "end", "stride", "format", "count"];

pub(super) fn sequence(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut results = Vec::new();
    if args.positional.is_empty() && !args.named.is_empty() {
        generate(runtime, &Options::of(args), &mut results)?;
    }
    for term in args.positional {
        let mut options = Options::of(args);
        read_term(string(term)?, &mut options)?;
        generate(runtime, &options, &mut results)?;
    }
    Ok(results)
}

/// A term is `[START-]END[/STRIDE][:FORMAT]`, or `key=value` pairs.
fn read_term(term: &str, options: &mut Options) -> Result<()> {
    static SHORT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^(?:(?<start>[0-9]+)-)?(?<end>[0-9]+)(?:/(?<stride>[0-9]+))?(?::(?<format>.+))?$";
        Regex::new(pattern).expect("a constant pattern")
    });
    if let Some(parts) = SHORT.captures(term) {
        for name in OPTIONS {
            if let Some(part) = parts.name(name) {
                options.set(name, part.as_str());
            }
        }
        return Ok(());
    }
    let parsed = parse_key_values(term)?;
    if !parsed.free_form.is_empty() {
        return Err(Error::template(format!(
            "'{}' is neither a range nor an option",
            parsed.free_form
        )));
    }
    options.set_inline(&parsed.pairs, &OPTIONS)
}

fn generate(runtime: &Runtime, options: &Options, results: &mut Vec<Value>) -> Result<()> {
    let integer = |name| options.integer(name).map(|number| number.map(i128::from));
    let (start, stride) = (integer("start")?.unwrap_or(1), integer("stride")?.unwrap_or(1));
    let format = options.text_or("format", "%d");
    if format.matches('%').count() != 1 {
        return Err(Error::template(format!("the format '{format}' must have exactly one %")));
    }
    let end = match (integer("end")?, integer("count")?) {
        (Some(end), None) => end,
        (None, Some(0)) => return Ok(()),
        // Counting down, this overshoots, as it does in Ansible.
        (None, Some(count)) => start + count * stride - 1,
        _ => return Err(Error::template("it needs either 'end' or 'count'")),
    };
    if stride == 0 {
        return Ok(());
    }
    if (end - start).signum() == -stride.signum() {
        return Err(Error::template(format!(
            "a stride of {stride} never gets from {start} to {end}"
        )));
    }
    let steps = (end - start) / stride;
    runtime.charge(usize::try_from(steps).unwrap_or(usize::MAX))?;
    let mut size = 0;
    for step in 0..=steps {
        let text = percent(runtime, &format, &(start + step * stride).into())?;
        size += text.len() + size_of::<Value>();
        runtime.check_size(size)?;
        results.push(text.into());
    }
    Ok(())
}
