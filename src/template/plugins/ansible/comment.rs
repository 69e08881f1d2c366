//! The `comment` filter.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::python::{Args, count, string, strings, to_int};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::text_or;
use crate::value::{Value, python};

pub(super) const FILTERS: &[Filter] = &[Filter::new("comment", comment)];

/// Each style's name, first line, start of every line, and last line.
const STYLES: [[&str; 4]; 5] = [
    ["plain", "", "# ", ""],
    ["erlang", "", "% ", ""],
    ["c", "", "// ", ""],
    ["cblock", "/*", " * ", " */"],
    ["xml", "<!--", " - ", "-->"],
];

fn comment(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    // Ansible ignores options that it doesn't know.
    let [style] = Args::positional(args.positional).bind(["style"])?;
    let style = text_or(style.or(args.keyword("style")), "plain")?;
    let Some([_, beginning, decoration, end]) =
        STYLES.into_iter().find(|[name, ..]| *name == style)
    else {
        let known = STYLES.map(|[name, ..]| name);
        return Err(
            Error::template(format!("there is no style '{style}'")).suggesting(style, known)
        );
    };
    let newline = text_or(args.keyword("newline"), "\n")?;
    let decoration = text_or(args.keyword("decoration"), decoration)?;
    let bare = strings::strip(decoration, None, false, true);
    let mut out = String::new();

    let beginning = optional_line(runtime, args.keyword("beginning"), beginning)?;
    if !beginning.is_empty() {
        out.extend([&*beginning, newline]);
    }
    let prefix = optional_line(runtime, args.keyword("prefix"), bare)?;
    if !prefix.is_empty() {
        let line =
            if prefix == newline { newline.to_owned() } else { format!("{prefix}{newline}") };
        // Unlike the other count, this one may be written as text.
        let times = args.keyword("prefix_count").map(to_int).transpose()?;
        out += &repeated(runtime, &line, times.as_ref())?;
    }

    let decorated = format!("{newline}{decoration}");
    let lines = strings::replace(runtime, string(value)?, newline, &decorated, -1)?;
    let (blank, trimmed) = (format!("{decoration}{newline}"), format!("{bare}{newline}"));
    out += &format!("{decoration}{lines}").replace(&blank, &trimmed);

    let postfix = format!("{newline}{}", text_or(args.keyword("postfix"), bare)?);
    out += &repeated(runtime, &postfix, args.keyword("postfix_count"))?;
    let end = optional_line(runtime, args.keyword("end"), end)?;
    if !end.is_empty() {
        out.extend([newline, &end]);
    }
    Ok(out.into())
}

/// Any false value leaves the line out, which is empty text here.
fn optional_line<'v>(
    runtime: &Runtime,
    given: Option<&'v Value>,
    usual: &'v str,
) -> Result<Cow<'v, str>> {
    match given {
        Some(given) if python::truthy(given) => runtime.text(given),
        Some(_) => Ok("".into()),
        None => Ok(usual.into()),
    }
}

fn repeated(runtime: &Runtime, line: &str, times: Option<&Value>) -> Result<String> {
    let times = count(times.unwrap_or(&1.into()))?;
    runtime.check_size(line.len().saturating_mul(times))?;
    Ok(line.repeat(times))
}
