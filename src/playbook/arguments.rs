//! Checks a role's arguments against its `argument_specs`.

use crate::error::Error;
use crate::value::{Kind, Map, Origin, Step, Value, VarPath, python};

/// How `given` breaks the `options` of `spec`. Each error names its variable. Other variables are
/// ignored.
pub(crate) fn argument_errors(spec: &Value, given: &Map) -> Vec<Error> {
    let mut errors = Vec::new();
    if let Some(options) = spec.get("options").and_then(Value::as_map) {
        let path_of = |name: &Value| VarPath::variable(name.shown());
        check_options(options, given, Origin::default(), &path_of, &mut errors);
    }
    errors
}

/// An option's aliases, then its name.
pub(crate) fn option_names(name: &Value, option: &Value) -> Vec<Value> {
    let mut names = option.get("aliases").unwrap_or(&Value::NULL).one_or_many().to_vec();
    names.push(name.clone());
    names
}

/// `origin` is where `given` was written, and `path_of` gives the path of one of its entries.
fn check_options(
    options: &Map,
    given: &Map,
    origin: Origin,
    path_of: &dyn Fn(&Value) -> VarPath,
    errors: &mut Vec<Error>,
) {
    for (name, option) in options.iter() {
        let path = path_of(name);
        match option_names(name, option).iter().find_map(|name| given.get_key(name)) {
            Some(value) => check_option(option, value, &path, errors),
            None if is_required(option) => {
                errors.push(violation(&path, "is required").at(origin).at(name.origin()));
            }
            None => {}
        }
    }
}

fn check_option(option: &Value, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let may_be_null = !is_required(option) && option.get("default").is_none_or(Value::is_null);
    let kind = option.get("type").and_then(Value::as_str).unwrap_or("str");
    if value.is_null() && may_be_null {
        check_choice(option, value, path, errors);
    } else if kind == "list" {
        check_list(option, value, path, errors);
    } else {
        check_item(option, kind, value, path, errors);
    }
}

fn check_list(option: &Value, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let part = |text: &str| Value::from(text).at(value.origin());
    let items = match value.kind() {
        Kind::List(items) => items.to_vec(),
        Kind::Str(text) => text.split(',').map(part).collect(),
        _ if python::float(value).is_some() => vec![part(&value.text())],
        _ => {
            errors.push(wrong_type("list", value, path));
            return;
        }
    };
    let kind = option.get("elements").and_then(Value::as_str).unwrap_or("raw");
    for (index, item) in (0..).zip(items) {
        let item = item.secret_if(value.is_secret());
        check_item(option, kind, &item, &path.join(Step::Index(index)), errors);
    }
}

fn check_item(option: &Value, kind: &str, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let Some(converted) = convert(kind, value) else {
        errors.push(wrong_type(kind, value, path));
        return;
    };
    check_choice(option, &converted.at(value.origin()).secret_if(value.is_secret()), path, errors);
    if kind != "dict" {
        return;
    }
    let inner = suboption_errors(option, value, path);
    if value.is_secret() && !inner.is_empty() {
        // They would name its keys and quote its values.
        errors.push(violation(path, "is a secret that doesn't fit its options").at(value.origin()));
    } else {
        errors.extend(inner);
    }
}

/// Unlike a role's variables, a map may hold nothing but its options.
fn suboption_errors(option: &Value, value: &Value, path: &VarPath) -> Vec<Error> {
    let mut errors = Vec::new();
    let (Some(options), Some(given)) =
        (option.get("options").and_then(Value::as_map), value.as_map())
    else {
        return errors;
    };
    let path_of = |name: &Value| path.join(Step::Key(name.shown().into()));
    check_options(options, given, value.origin(), &path_of, &mut errors);
    let known: Vec<_> =
        options.iter().flat_map(|(name, option)| option_names(name, option)).collect();
    for key in given.keys() {
        if !known.contains(key) {
            let error = violation(&path_of(key), "is not an option").at(key.origin());
            errors.push(error.suggesting(&key.shown(), known.iter().map(Value::shown)));
        }
    }
    errors
}

fn check_choice(option: &Value, value: &Value, path: &VarPath, errors: &mut Vec<Error>) {
    let Some(choices) = option.get("choices").filter(|choices| choices.as_list().is_some()) else {
        return;
    };
    let fits = |choice: &Value| match value.as_str() {
        // YAML has turned an unquoted yes or no into a boolean, which still matches the word.
        Some("True") if python::boolean(choice) == Some(true) => true,
        Some("False") if python::boolean(choice) == Some(false) => true,
        _ => python::equal(choice, value),
    };
    if !choices.children().any(fits) {
        let problem = format!("must be one of {}, not {value:?}", choices.shown());
        errors.push(violation(path, &problem).at(value.origin()));
    }
}

/// The value as Ansible converts it to `kind`, if it can.
fn convert(kind: &str, value: &Value) -> Option<Value> {
    let text = value.as_str();
    let number: Option<f64> = match text {
        Some(text) => text.trim().parse().ok(),
        None => python::float(value),
    };
    let is_list = value.as_list().is_some();
    let is_map = value.as_map().is_some();
    let is_accepted = match kind {
        "str" | "path" if value.is_null() => return Some("".into()),
        "str" | "path" => return Some(value.text().into()),
        "bool" => return python::boolean(value).map(Value::from),
        "float" => return number.map(Value::from),
        "int" => return number.filter(|number| number.fract() == 0.0).map(Value::from),
        "list" => text.is_some() || is_list || number.is_some(),
        "dict" => is_map || text.is_some_and(|text| text.starts_with('{') || text.contains('=')),
        "json" | "jsonarg" => text.is_some() || is_list || is_map,
        "bytes" | "bits" => value.text().starts_with(|c: char| c.is_ascii_digit() || c == '.'),
        _ => true,
    };
    if is_accepted { Some(value.clone()) } else { None }
}

fn is_required(option: &Value) -> bool {
    option.get("required").is_some_and(python::truthy)
}

fn wrong_type(kind: &str, value: &Value, path: &VarPath) -> Error {
    violation(path, &format!("must be of type {kind}, not {value:?}")).at(value.origin())
}

fn violation(path: &VarPath, problem: &str) -> Error {
    Error::invalid(format!("{path} {problem}")).in_variable(path.name().as_str())
}
