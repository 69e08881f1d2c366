//! KubeKey's own functions, but for those on addresses and data formats.

use super::{Call, Function, fixed, lists};
use crate::error::Result;
use crate::template::go::print::print;
use crate::template::go::quoting::unquote;
use crate::template::go::value::{Entries, GROUPS_DICT, GoValue, TEXT_LIST};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("tpl", 2, |call| Ok(call.execution.run_text(call.text(0)?, call.any(1).clone())?.into())),
    fixed("include", 2, |call| {
        Ok(call.execution.run_named(call.text(0)?, call.any(1).clone())?.into())
    }),
    fixed("pow", 2, |call| Ok(GoValue::Float(call.float(0)?.powf(call.float(1)?)))),
    fixed("subtractList", 2, |call| {
        Ok(lists::without(call, &items_or_none(call, 0)?, &items_or_none(call, 1)?)?.into())
    }),
    fixed("getStringSlice", 2, group),
    fixed("fileExists", 1, |call| Ok(file_exists(call)?.into())),
    fixed("unquote", 1, |call| match call.any(0) {
        GoValue::Text(text) => Ok(unquote(text).unwrap_or_else(|| text.to_string()).into()),
        _ => Ok("".into()),
    }),
    fixed("toBool", 1, to_bool),
    fixed("toLowerByteUnit", 1, |call| Ok(lower_byte_unit(call.text(0)?).into())),
    fixed("mapToNamedStringArgs", 1, named_arguments),
];

fn file_exists(call: &Call) -> Result<bool> {
    let (path, session) = (call.text(0)?, call.reader().session());
    if path.is_empty() {
        return Ok(false);
    }
    if session.loader.metadata(path)?.is_some() {
        return Ok(true);
    }
    session.made_files.map_or(Ok(false), |made| made.has(&session.loader.absolute(path)))
}

fn items_or_none(call: &Call, index: usize) -> Result<Vec<GoValue>> {
    if call.any(index).is_nil() {
        Ok(Vec::new())
    } else {
        Ok(call.loaded_list(index)?.items.clone())
    }
}

fn group(call: &Call) -> Result<GoValue> {
    let hosts = match call.any(0) {
        GoValue::Missing | GoValue::Nil => None,
        GoValue::Dict(groups) if groups.type_name == GROUPS_DICT => {
            call.reader().entry(groups, call.text(1)?)?
        }
        _ => return Err(call.wrong_type(0, ".groups")),
    };
    Ok(hosts.unwrap_or_else(|| GoValue::nil_list(TEXT_LIST)))
}

fn to_bool(call: &Call) -> Result<GoValue> {
    match call.any(0) {
        GoValue::Text(text) => match text.as_str() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
            _ => Err(call.error(format!("'{text}' is neither true nor false"))),
        },
        GoValue::Bool(_) | GoValue::Int(_) | GoValue::Int64(_) | GoValue::Float(_) => {
            Ok(call.reader().is_true(call.any(0))?.into())
        }
        _ => Err(call.wrong_type(0, "a bool, a number or a string")),
    }
}

/// `5Mi` becomes `5m`, as Docker writes it. Any other form stays.
fn lower_byte_unit(size: &str) -> String {
    let unit = size.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &size[..size.len() - unit.len()];
    match unit {
        "Ki" | "Mi" | "Gi" | "Ti" | "Pi" | "Ei" if !number.is_empty() => {
            format!("{number}{}", unit[..1].to_lowercase())
        }
        _ => size.to_owned(),
    }
}

fn named_arguments(call: &Call) -> Result<GoValue> {
    let mut arguments = Vec::new();
    for (name, value) in call.entries(0)? {
        let value = print(&call.reader().load(&value)?);
        let entries = [("name".into(), GoValue::Text(name)), ("value".into(), value.into())];
        arguments.push(call.reader().dict(Entries::from(entries)));
    }
    Ok(arguments.into())
}
