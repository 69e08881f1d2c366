//! Checks a role's arguments against its `argument_specs`.

use crate::error::Error;
use crate::value::{Kind, Map, Step, Value, VarPath, python};

/// How `given` breaks the `options` of `spec`. Each error names its variable. Other variables are ignored.
pub(crate) fn argument_errors(spec: &Value, given: &Map) -> Vec<Error> {
    let mut errors = Vec::new();
    check_options(spec, given, None, &mut errors);
    errors
}

fn check_options(
    spec: &Value,
    given: &Map,
    parent: Option<(&VarPath, &Value)>,
    errors: &mut Vec<Error>,
) {
    let Some(options) = spec.get("options").and_then(Value::as_map) else { return };
    let path_of = |name: &Value| match parent {
        Some((path, _)) => path.join(Step::Key(name.to_string().into())),
        None => VarPath::variable(name.to_string()),
    };
    let names_of = |name: &Value, option: &Value| -> Vec<Value> {
        option.get("aliases").into_iter().flat_map(Value::children).chain([name]).cloned().collect()
    };
    for (name, option) in options.iter() {
        let path = path_of(name);
        match names_of(name, option).iter().find_map(|name| given.get_key(name)) {
            Some(value) => check_option(option, value, &path, errors),
            None if is_required(option) => {
                let origin = parent.map(|(_, map)| map.origin()).unwrap_or_default();
                errors.push(violation(&path, "is required").at(origin).at(name.origin()));
            }
            None => {}
        }
    }
    if parent.is_some() {
        let known: Vec<Value> =
            options.iter().flat_map(|(name, option)| names_of(name, option)).collect();
        for key in given.keys().filter(|key| !known.contains(key)) {
            let error = violation(&path_of(key), "is not an option").at(key.origin());
            errors.push(error.suggesting(&key.to_string(), known.iter().map(Value::to_string)));
        }
    }
}

fn is_required(option: &Value) -> bool {
    option.get("required").is_some_and(python::truthy)
}

fn violation(path: &VarPath, problem: &str) -> Error {
    Error::invalid(format!("{path} {problem}")).in_variable(path.name().as_str())
}

fn check_option(option: &Value, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let may_be_null = !is_required(option) && option.get("default").is_none_or(Value::is_null);
    let kind = option.get("type").and_then(Value::as_str).unwrap_or("str");
    if value.is_null() && may_be_null {
        return check_choice(option, value, path, errors);
    }
    if kind != "list" {
        return check_item(option, kind, value, path, errors);
    }
    let items: Vec<Value> = match value.kind() {
        Kind::List(items) => items.to_vec(),
        Kind::Str(text) => {
            text.split(',').map(|item| Value::from(item).at(value.origin())).collect()
        }
        _ if python::float(value).is_some() => {
            vec![Value::from(python::text(value)).at(value.origin())]
        }
        _ => return errors.push(wrong_type(kind, value, path)),
    };
    let kind = option.get("elements").and_then(Value::as_str).unwrap_or("raw");
    for (index, item) in (0..).zip(items) {
        check_item(
            option,
            kind,
            &item.secret_if(value.is_secret()),
            &path.join(Step::Index(index)),
            errors,
        );
    }
}

fn check_item(option: &Value, kind: &str, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let Some(converted) = convert(kind, value) else {
        return errors.push(wrong_type(kind, value, path));
    };
    check_choice(option, &converted.at(value.origin()).secret_if(value.is_secret()), path, errors);
    if let Some(map) = value.as_map().filter(|_| kind == "dict") {
        let before = errors.len();
        check_options(option, map, Some((path, value)), errors);
        if value.is_secret() && errors.len() > before {
            errors.truncate(before);
            errors.push(
                violation(path, "is a secret that doesn't fit its options").at(value.origin()),
            );
        }
    }
}

fn wrong_type(kind: &str, value: &Value, path: &VarPath) -> Error {
    violation(path, &format!("must be of type {kind}, not {value:?}")).at(value.origin())
}

fn check_choice(option: &Value, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let Some(choices) = option.get("choices").filter(|choices| choices.as_list().is_some()) else {
        return;
    };
    // YAML has turned an unquoted yes or no into a boolean, which still matches the word.
    let truth =
        value.as_str().filter(|text| matches!(*text, "True" | "False")).map(|text| text == "True");
    let fits = |choice: &Value| {
        python::equal(choice, value) || (truth.is_some() && python::boolean(choice) == truth)
    };
    if !choices.children().any(fits) {
        errors.push(
            violation(path, &format!("must be one of {choices}, not {value:?}")).at(value.origin()),
        );
    }
}

/// The value as Ansible converts it to `kind`, if it can.
fn convert(kind: &str, value: &Value) -> Option<Value> {
    let text = value.as_str();
    let number = || python::float(value).or_else(|| text?.trim().parse().ok());
    let accepted = match kind {
        "str" | "path" => {
            return Some(if value.is_null() { "".into() } else { python::text(value).into() });
        }
        "bool" => return python::boolean(value).map(Value::from),
        "int" | "float" => {
            return number()
                .filter(|number| kind == "float" || number.fract() == 0.0)
                .map(Value::from);
        }
        "list" => text.is_some() || value.as_list().is_some() || number().is_some(),
        "dict" => {
            value.as_map().is_some()
                || text.is_some_and(|text| text.starts_with('{') || text.contains('='))
        }
        "json" | "jsonarg" => {
            text.is_some() || value.as_list().is_some() || value.as_map().is_some()
        }
        "bytes" | "bits" => {
            python::text(value).starts_with(|c: char| c.is_ascii_digit() || c == '.')
        }
        _ => true,
    };
    accepted.then(|| value.clone())
}
