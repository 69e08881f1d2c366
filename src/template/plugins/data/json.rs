//! `to_json`, `from_json` and their kin.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::format::{JsonOptions, parse_plain_json, python_json};
use crate::python::{Args, count, decode, expected, given, markup, string};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::{Kind, Source, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("to_json", to_json),
    Filter::new("to_nice_json", to_nice_json),
    Filter::new("tojson", to_html_safe_json),
    Filter::new("from_json", from_json),
];

/// The keys by which Ansible marks its own types in JSON. `from_json` refuses them.
const RESERVED_KEYS: [&str; 3] = ["__ansible_unsafe", "__ansible_vault", "__ansible_type"];

fn to_json(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [profile, _vault_to_text, _preprocess_unsafe] = Args::positional(args.positional)
        .bind(["profile", "vault_to_text", "preprocess_unsafe"])?;
    check_profile(profile)?;
    let mut options = defaults(runtime);
    for (name, argument) in args.named {
        set_option(runtime, &mut options, name, argument)?;
    }
    Ok(python_json(value, &options)?.into())
}

fn to_nice_json(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let mut options =
        JsonOptions { indent: Some("    ".into()), sort_keys: true, ..defaults(runtime) };
    let by_position = ["indent", "sort_keys"];
    Args::positional(args.positional).bind(by_position)?;
    let by_name = args.named.iter().map(|(name, argument)| (name.as_str(), argument));
    for (name, argument) in by_position.into_iter().zip(args.positional).chain(by_name) {
        if name != "separators" {
            set_option(runtime, &mut options, name, argument)?;
        }
    }
    options.separators = Some((",".into(), ": ".into()));
    Ok(python_json(value, &options)?.into())
}

fn to_html_safe_json(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [indent] = args.bind(["indent"])?;
    let indent = indentation(runtime, indent)?;
    let options = JsonOptions {
        indent,
        sort_keys: true,
        as_ansible: false,
        converts_keys: false,
        ..defaults(runtime)
    };
    let mut json = python_json(value, &options)?;
    for special in ['<', '>', '&', '\''] {
        json = json.replace(special, &format!("\\u{:04x}", u32::from(special)));
    }
    Ok(markup::new(json))
}

fn defaults(runtime: &Runtime) -> JsonOptions {
    let converts_keys = runtime.older().is_none();
    JsonOptions { converts_keys, limits: *runtime.limits(), ..JsonOptions::default() }
}

fn set_option(
    runtime: &Runtime,
    options: &mut JsonOptions,
    name: &str,
    argument: &Value,
) -> Result<()> {
    match name {
        "indent" => options.indent = indentation(runtime, Some(argument))?,
        "sort_keys" => options.sort_keys = python::truthy(argument),
        "ensure_ascii" => options.ensure_ascii = python::truthy(argument),
        "allow_nan" => options.allow_nan = python::truthy(argument),
        "separators" if argument.is_null() => {}
        "separators" => match &*runtime.iterate(argument)? {
            [comma, colon] => {
                options.separators = Some((string(comma)?.into(), string(colon)?.into()))
            }
            _ => return Err(Error::template("'separators' takes two strings")),
        },
        "profile" => check_profile(Some(argument))?,
        // These change nothing in Ansible either.
        "skipkeys" | "check_circular" | "default" | "vault_to_text" | "preprocess_unsafe" => {}
        _ => return Err(Error::template(format!("it has no argument '{name}'"))),
    }
    Ok(())
}

fn indentation(runtime: &Runtime, indent: Option<&Value>) -> Result<Option<Cow<'static, str>>> {
    let Some(indent) = given(indent) else { return Ok(None) };
    if let Some(text) = indent.as_str() {
        return Ok(Some(text.to_owned().into()));
    }
    let width = count(indent)?;
    runtime.check_size(width)?;
    Ok(Some(" ".repeat(width).into()))
}

fn check_profile(profile: Option<&Value>) -> Result<()> {
    match given(profile).map(string).transpose()? {
        None | Some("tagless") => Ok(()),
        Some(other) => Err(Error::unsupported(format!(
            "kkvars has only the JSON profile 'tagless', not '{other}'"
        ))),
    }
}

fn from_json(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [profile, _strict] = args.bind(["profile", "strict"])?;
    let is_inventory = given(profile).and_then(Value::as_str) == Some("inventory_legacy");
    if !is_inventory {
        check_profile(profile)?;
    }
    let text = match value.kind() {
        Kind::Str(text) if text.starts_with('\u{feff}') => {
            return Err(Error::template("invalid JSON: it starts with a byte order mark"));
        }
        Kind::Str(text) => Cow::Borrowed(text.as_str()),
        Kind::Bytes(bytes) => decode(bytes, "utf-8", "strict")?.into(),
        _ => return Err(expected("text", value)),
    };
    let mut parsed = parse_plain_json(&text, Source::default(), runtime.limits())?;
    if is_inventory {
        parsed = without_unsafe_marks(&parsed);
    }
    if text.contains("__ansible_") && has_reserved_key(&parsed) {
        return Err(Error::template(format!(
            "the JSON may not have the keys {}",
            RESERVED_KEYS.join(", ")
        )));
    }
    Ok(parsed)
}

/// `ansible-inventory` wraps the text that is no template. Here none is.
fn without_unsafe_marks(value: &Value) -> Value {
    match value.get("__ansible_unsafe") {
        Some(text) => text.clone(),
        None => value.map_children(without_unsafe_marks),
    }
}

fn has_reserved_key(value: &Value) -> bool {
    RESERVED_KEYS.iter().any(|key| value.get(key).is_some())
        || value.children().any(has_reserved_key)
}
