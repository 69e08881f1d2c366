//! `validate_argument_spec`.

use super::{Job, fields};
use crate::error::Result;
use crate::playbook::{argument_errors, one_or_many};
use crate::value::{Map, Value};

pub(super) fn run(job: &mut Job) -> Result<Map> {
    let written = job.required("argument_spec")?;
    let (no_entries, spec) = (Map::new(), job.map("argument_spec")?);
    let spec = spec.unwrap_or(&no_entries);
    let mut given = job.map("provided_arguments")?.cloned().unwrap_or_default();
    for (name, option) in spec.iter() {
        let aliases = option.get("aliases").map(one_or_many).unwrap_or_default();
        if given.get_key(name).is_none()
            && !aliases.iter().any(|alias| given.get_key(alias).is_some())
        {
            given.extend(job.scope.variable(&name.to_string())?.map(|value| (name, value)));
        }
    }
    let context = (
        "validate_args_context",
        job.option("validate_args_context").cloned().unwrap_or_else(|| Map::new().into()),
    );
    let errors = argument_errors(&fields([("options", written.clone())]).into(), &given);
    let names = spec.iter().flat_map(|(name, option)| {
        option.get("aliases").map(one_or_many).unwrap_or_default().iter().chain([name])
    });
    let unknown = given.keys().filter(|key| !names.clone().any(|name| name == *key));
    let unknown = unknown.map(|key| format!("'{key}' is not an option"));
    let faults: Vec<_> =
        errors.iter().map(|error| error.message().to_owned()).chain(unknown).collect();
    if faults.is_empty() {
        return Ok(fields([
            context,
            ("changed", false.into()),
            ("msg", "The arg spec validation passed".into()),
        ]));
    }
    Ok(fields([
        context,
        ("failed", true.into()),
        ("msg", format!("Validation of arguments failed:\n{}", faults.join("\n")).into()),
        ("argument_spec_data", written.clone()),
        ("argument_errors", faults.into_iter().collect::<Value>()),
    ]))
}
