//! Filters that change or lay out text.

use super::sequences::len;
use super::{pprint, switch, wordwrap};
use crate::error::{Error, Result};
use crate::python::{self, Args, Operator, binary, chars, given, markup, string, strings};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::{Map, Value};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("string", to_text),
    Filter::new("lower", |runtime, value, args| recase(runtime, value, args, str::to_lowercase)),
    Filter::new("upper", |runtime, value, args| recase(runtime, value, args, str::to_uppercase)),
    Filter::new("capitalize", |runtime, value, args| {
        recase(runtime, value, args, chars::capitalize)
    }),
    Filter::new("title", title),
    Filter::new("trim", trim),
    Filter::new("center", center),
    Filter::new("replace", replace),
    Filter::new("format", format),
    Filter::new("indent", indent),
    Filter::new("truncate", truncate),
    Filter::new("wordcount", wordcount),
    Filter::new("wordwrap", wordwrap::wordwrap),
    Filter::new("pprint", pprint::pprint),
];

fn as_text(runtime: &Runtime, value: &Value) -> Result<Value> {
    if value.as_str().is_some() { Ok(value.clone()) } else { runtime.text(value).map(Value::from) }
}

fn to_text(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    as_text(runtime, value)
}

fn recase(
    runtime: &Runtime,
    value: &Value,
    args: Args,
    change: fn(&str) -> String,
) -> Result<Value> {
    args.bind([])?;
    Ok(markup::like(value, change(&runtime.text(value)?)))
}

/// Unlike Python's method, it starts a word only after a space, a hyphen or an opening bracket.
fn title(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let mut out = String::new();
    for word in runtime.text(value)?.split_inclusive(|c| chars::is_space(c) || "-({[<".contains(c))
    {
        let mut letters = word.chars();
        out.extend(letters.next().into_iter().flat_map(char::to_uppercase));
        out.push_str(&letters.as_str().to_lowercase());
    }
    Ok(out.into())
}

fn trim(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [unwanted] = args.bind(["chars"])?;
    let unwanted = given(unwanted).map(string).transpose()?;
    Ok(markup::like(value, strings::strip(&runtime.text(value)?, unwanted, true, true)))
}

fn center(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width] = args.bind(["width"])?;
    let width = [width.cloned().unwrap_or_else(|| 80.into())];
    python::call_method(runtime, &as_text(runtime, value)?, "center", Args::positional(&width))
}

fn replace(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [old, new, most] = args.bind(["old", "new", "count"])?;
    let old = runtime.text(old.ok_or_else(|| Args::missing("old"))?)?;
    let new = runtime.text(new.ok_or_else(|| Args::missing("new"))?)?;
    let most = python::index(given(most).unwrap_or(&(-1).into()))?;
    strings::replace(runtime, &runtime.text(value)?, &old, &new, most).map(Value::from)
}

fn format(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let values = match (args.positional, args.named) {
        (positional, []) => Value::tuple(positional),
        ([], named) => named.iter().cloned().collect::<Map>().into(),
        _ => return Err(Error::template("it takes values by position or by name, but not both")),
    };
    binary(runtime, Operator::Remainder, &as_text(runtime, value)?, &values)
}

fn indent(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => strings::pad(runtime, "", ' ', python::count(width.unwrap_or(&4.into()))?, 0)?,
    };
    let (first, blank) = (switch(runtime, first, false)?, switch(runtime, blank, false)?);
    // The added break keeps a final one, which splitting into lines would drop.
    let text = format!("{}\n", string(value)?);
    let mut out = String::with_capacity(text.len());
    for (number, line) in strings::lines(&text, false, chars::is_line_break).enumerate() {
        if number > 0 {
            out.push('\n');
        }
        let is_indented = if number == 0 { first } else { blank || !line.is_empty() };
        if is_indented {
            runtime.check_size(out.len() + margin.len())?;
            out.push_str(&margin);
        }
        out.push_str(line);
    }
    Ok(markup::like(value, out))
}

fn truncate(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [length, kill_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    // These stay values, since Jinja takes floats, and lists for the text and its ending.
    let length = length.cloned().unwrap_or(255.into());
    let end = end.cloned().unwrap_or("...".into());
    let leeway = given(leeway).cloned().unwrap_or(5.into());
    let room = binary(runtime, Operator::Subtract, &length, &len(runtime, &end)?.into())?;
    if python::less(&room, &0.into())? || python::less(&leeway, &0.into())? {
        return Err(Error::template(
            "the length must leave room for the ending, and the leeway can't be negative",
        ));
    }
    let longest = binary(runtime, Operator::Add, &length, &leeway)?;
    if !python::less(&longest, &len(runtime, value)?.into())? {
        return Ok(value.clone());
    }
    let mut kept = python::slice(value, &Value::NULL, &room, &Value::NULL)?;
    if !switch(runtime, kill_words, false)?
        && let Some((whole_words, _)) = string(&kept)?.rsplit_once(' ')
    {
        kept = markup::like(value, whole_words);
    }
    binary(runtime, Operator::Add, &kept, &end)
}

fn wordcount(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let text = runtime.text(value)?;
    let words = text.split(|c| !chars::is_word(c)).filter(|word| !word.is_empty());
    Ok(words.count().into())
}
