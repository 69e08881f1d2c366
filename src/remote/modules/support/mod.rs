//! What the native modules share.

pub mod attributes;
pub mod mode;
pub mod options;
pub mod shell;
pub mod source;
pub mod status;
pub mod tree;
pub mod words;
pub mod write;

use options::{Options, Spec};

use crate::error::{Error, ErrorKind, Result};
use crate::remote::Task;
use crate::value::{MASK, Map, Value, python};

/// A map from names to anything that converts into a value.
macro_rules! map {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::value::Map::from_iter([$(($key, $crate::value::Value::from($value))),*])
    };
}
pub(crate) use map;

pub type Outcome<T = Map> = Result<T, Failure>;

/// Why a module failed, and what else its result holds.
pub struct Failure {
    error: Error,
    /// `None` for a fault of the controller or the connection, which `failed_when` can't overrule.
    details: Option<Box<Map>>,
}

impl Failure {
    pub fn with(self, details: Map) -> Self {
        Self { details: Some(Box::new(details)), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_modules_own = error.kind() == ErrorKind::Invalid && !error.origin().is_known();
        Self { error, details: is_modules_own.then(Box::default) }
    }
}

pub fn failure(message: impl Into<String>) -> Failure {
    Error::invalid(message).into()
}

pub fn skipped(message: impl Into<String>) -> Map {
    map! {"changed": false, "skipped": true, "msg": message.into()}
}

pub fn warn(result: &mut Map, warning: impl Into<Value>) {
    let earlier = result.remove("warnings").unwrap_or_default();
    result
        .insert("warnings", earlier.children().cloned().chain([warning.into()]).collect::<Value>());
}

/// Bytes from the host as plain text.
pub fn text(bytes: &[u8], secret: bool) -> Value {
    Value::from(String::from_utf8_lossy(bytes)).secret_if(secret)
}

/// Runs a module on checked options, and hides any secret option that its result or error repeats.
pub fn run(
    task: &Task<'_>,
    name: &'static str,
    spec: Spec,
    module: fn(&Task<'_>, &Options) -> Outcome,
) -> Result<Map> {
    let mut secrets = Vec::new();
    task.args.values().for_each(|value| collect_secrets(value, false, &mut secrets));
    let masked = |error: Error| match secrets.iter().any(|secret| error.message().contains(secret))
    {
        true => {
            let message = secrets
                .iter()
                .fold(error.message().to_owned(), |text, secret| text.replace(secret, MASK));
            error.reworded(message)
        }
        false => error,
    };
    let options = Options::parse(name, spec, task.args).map_err(Failure::from);
    let invocation = options.as_ref().ok().map(|options| options.invocation(task.args));
    let mut result = match options.and_then(|options| module(task, &options)) {
        Ok(result) => result,
        Err(Failure { error, details: None }) => return Err(masked(error)),
        Err(Failure { error, details: Some(mut result) }) => {
            result.extend(
                map! {"changed": false, "failed": true, "msg": masked(error).to_string()}.cloned(),
            );
            *result
        }
    };
    result.extend(invocation.map(|invocation| ("invocation", invocation)));
    if !secrets.is_empty() {
        result.values_mut().for_each(|value| *value = mark_secrets(value, &secrets));
    }
    Ok(result)
}

fn collect_secrets(value: &Value, inside_secret: bool, secrets: &mut Vec<String>) {
    let secret = inside_secret || value.is_secret();
    if value.as_list().is_some() || value.as_map().is_some() {
        value.children().for_each(|child| collect_secrets(child, secret, secrets));
    } else if secret && value.as_bool().is_none() {
        secrets.extend(Some(python::text(value).into_owned()).filter(|text| !text.is_empty()));
    }
}

fn mark_secrets(value: &Value, secrets: &[String]) -> Value {
    match value.as_str() {
        Some(text) => value.clone().secret_if(secrets.iter().any(|secret| text.contains(secret))),
        None => value.map_children(|child| mark_secrets(child, secrets)),
    }
}
