//! The `comment` filter.

use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter};
use crate::template::python::{count, string, strings, to_int};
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
    let style = style.or(args.keyword("style")).map_or(Ok("plain"), string)?;
    let Some([_, beginning, decoration, end]) =
        STYLES.into_iter().find(|[name, ..]| *name == style)
    else {
        let known = STYLES.map(|[name, ..]| name);
        return Err(
            Error::template(format!("there is no style '{style}'")).suggesting(style, known)
        );
    };
    let option = |name, default| args.keyword(name).map_or(Ok(default), string);
    let optional_line = |name, default| match args.keyword(name) {
        Some(given) if !python::truthy(given) => Ok("".into()),
        Some(given) => runtime.text(given),
        None => Ok(std::borrow::Cow::Borrowed(default)),
    };
    let repeated = |name, line: String| {
        let times = match args.keyword(name) {
            Some(times) if name == "prefix_count" => count(&to_int(times)?)?,
            times => times.map_or(Ok(1), count)?,
        };
        runtime.check_size(line.len().saturating_mul(times))?;
        Ok::<_, Error>(line.repeat(times))
    };
    let (newline, decoration) = (option("newline", "\n")?, option("decoration", decoration)?);
    let bare = strings::strip(decoration, None, false, true);

    let mut out = match &*optional_line("beginning", beginning)? {
        "" => String::new(),
        line => format!("{line}{newline}"),
    };
    out += &match &*optional_line("prefix", bare)? {
        "" => String::new(),
        line if line == newline => repeated("prefix_count", newline.to_owned())?,
        line => repeated("prefix_count", format!("{line}{newline}"))?,
    };
    let lines =
        strings::replace(runtime, string(value)?, newline, &format!("{newline}{decoration}"), -1)?;
    let (blank, trimmed) = (format!("{decoration}{newline}"), format!("{bare}{newline}"));
    out += &format!("{decoration}{lines}").replace(&blank, &trimmed);
    out += &repeated("postfix_count", format!("{newline}{}", option("postfix", bare)?))?;
    match &*optional_line("end", end)? {
        "" => {}
        line => out.extend([newline, line]),
    }
    Ok(out.into())
}
