//! What the native modules share.

pub mod attributes;
pub mod ending;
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
use crate::python::raw_bytes;
use crate::remote::Task;
use crate::remote::secrets::SecretTexts;
use crate::remote::transport::{ConnectionVars, PluginOption};
use crate::value::{Map, Value};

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

    /// Adds the details that it lacks, if the failure is the module's own.
    pub fn also_with(mut self, mut more: Map) -> Self {
        if let Some(details) = &mut self.details {
            more.extend(details.iter());
            **details = more;
        }
        self
    }

    /// The failed task's result, if the failure is the module's own.
    fn report(self, secrets: &SecretTexts) -> Result<Map> {
        let error = secrets.mask_error(self.error);
        let Some(mut result) = self.details else { return Err(error) };
        result.insert("changed", false);
        result.insert("failed", true);
        result.insert("msg", error.to_string());
        Ok(*result)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_modules_own = error.kind() == ErrorKind::Invalid && !error.origin().is_known();
        let details = if is_modules_own { Some(Box::default()) } else { None };
        Self { error, details }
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
    let mut warnings: Vec<_> = earlier.children().cloned().collect();
    warnings.push(warning.into());
    result.insert("warnings", warnings);
}

/// Bytes from the host as plain text.
pub fn text(bytes: &[u8], secret: bool) -> Value {
    Value::from(raw_bytes::to_text(bytes)).secret_if(secret)
}

/// Fails a task whose module answered with bytes that aren't UTF-8, unless the settings allow that.
pub fn require_utf8(vars: &ConnectionVars<'_>) -> Result<()> {
    const STRICT: PluginOption = PluginOption {
        env: &["ANSIBLE_MODULE_STRICT_UTF8_RESPONSE"],
        ini: &["defaults.module_strict_utf8_response"],
        ..PluginOption::NOWHERE
    };
    if !vars.flag(&STRICT, true)? {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Io, "the module ran, but its output is not valid UTF-8")
        .with_hint("pipe the output through base64, or set module_strict_utf8_response to false"))
}

/// Runs a module on checked options, and hides any secret option that its result or error repeats.
pub fn run(
    task: &Task<'_>,
    name: &'static str,
    spec: Spec,
    module: fn(&Task<'_>, &Options) -> Outcome,
) -> Result<Map> {
    let mut secrets = SecretTexts::default();
    for value in task.args.values() {
        secrets.add(value);
    }
    let mut result = match Options::parse(name, spec, task.args) {
        Ok(options) => {
            let mut result = module(task, &options).or_else(|failure| failure.report(&secrets))?;
            result.insert("invocation", options.invocation(task.args));
            result
        }
        Err(error) => Failure::from(error).report(&secrets)?,
    };
    if !secrets.is_empty() {
        for value in result.values_mut() {
            *value = secrets.mark(value);
        }
    }
    Ok(result)
}
