//! `validate_argument_spec`.

use crate::error::Result;
use crate::flow::actions::{Input, fields};
use crate::playbook::{argument_errors, option_names};
use crate::value::{Map, Value};

pub(super) fn validate(input: Input) -> Result<Map> {
    let written_spec = input.required("argument_spec")?;
    let mut given = input.map("provided_arguments")?;
    let mut known_names = Vec::new();
    for (name, option) in input.map("argument_spec")?.iter() {
        let names = option_names(name, option);
        // An option that isn't a parameter may be any variable of the host.
        if !names.iter().any(|name| given.get_key(name).is_some())
            && let Some(value) = input.scope.variable(&name.text())?
        {
            given.insert(name, value);
        }
        known_names.extend(names);
    }

    let mut faults = Vec::new();
    for error in argument_errors(&fields([("options", written_spec.clone())]).into(), &given) {
        faults.push(error.message().to_owned());
    }
    for name in given.keys() {
        if !known_names.contains(name) {
            faults.push(format!("'{}' is not an option", name.shown()));
        }
    }

    let context = match input.option("validate_args_context") {
        Some(context) => context.clone(),
        None => Map::new().into(),
    };
    if faults.is_empty() {
        return Ok(fields([
            ("validate_args_context", context),
            ("changed", false.into()),
            ("msg", "The arg spec validation passed".into()),
        ]));
    }
    Ok(fields([
        ("validate_args_context", context),
        ("failed", true.into()),
        ("msg", format!("Validation of arguments failed:\n{}", faults.join("\n")).into()),
        ("argument_spec_data", written_spec.clone()),
        ("argument_errors", faults.into_iter().collect::<Value>()),
    ]))
}
