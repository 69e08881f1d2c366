//! Go's `text/template` as KubeKey runs it, with sprig's functions and KubeKey's own.
//!
//! `gotmpl` parses. The tree is walked here, so that reads are recorded and lazy, secrets stay
//! secrets, and the limits hold as they do for Jinja.

mod execute;
mod functions;
mod json;
mod made_files;
mod print;
mod printf;
mod quoting;
mod reader;
mod references;
mod shared_ranges;
mod sketch;
mod syntax;
mod toml;
mod value;
mod yaml;

use arcstr::ArcStr;

use super::{Form, Variables};
use crate::error::{ErrorKind, Result};
use crate::format::parse_json;
use crate::limits::Limits;
use crate::value::{Origin, Value};
use execute::Execution;
pub(crate) use execute::Manner;
pub(crate) use functions::parse_duration;
pub(crate) use made_files::MadeFiles;
pub(crate) use reader::GroupLists;
use reader::Reader;
pub(crate) use references::references;
pub(super) use shared_ranges::SharedRanges;
pub(super) use syntax::GoTemplate;
pub(crate) use syntax::Located;

/// Whether KubeKey takes `text` for a template at all.
pub(crate) fn is_template(text: &str) -> bool {
    text.contains("{{") && text.contains("}}")
}

/// Whether `text` is a Go template that can't be Jinja, as `{{ .name }}` is.
pub(crate) fn is_only_go(text: &ArcStr, variables: &dyn Variables) -> bool {
    let session = variables.session();
    let fails_as_jinja = |kind| matches!(kind, ErrorKind::Syntax | ErrorKind::Unsupported);
    // To Go, Jinja's statements are plain text, so a broken one must not pass for Go.
    is_template(text)
        && !text.contains("{%")
        && !text.contains("{#")
        && session.compile(text, Form::Inline).is_err_and(|error| fails_as_jinja(error.kind()))
        && session.compile_go(text).is_ok()
}

/// What `template` prints. It is a secret if the template is, or reads one.
///
/// A template whose origin has no line is a whole file, and an error gets its line within it.
/// `unlisted` is a host that can be named in `.hostvars`, but that a range over it passes by.
pub(crate) fn render(
    template: &Value,
    variables: &dyn Variables,
    unlisted: Option<usize>,
) -> Result<Value> {
    render_as(Manner::Exact, template, variables, unlisted)
}

/// Like [`render`], in any manner.
pub(crate) fn render_as(
    manner: Manner,
    template: &Value,
    variables: &dyn Variables,
    unlisted: Option<usize>,
) -> Result<Value> {
    let source = match template.as_written() {
        Some(source) if is_template(source) => source,
        _ => return Ok(template.clone().into_plain()),
    };
    let session = variables.session();
    let reader = Reader::new(variables, unlisted);
    let printed = session.compile_go(source).and_then(|parsed| {
        let execution = Execution::new(&reader, &parsed);
        session
            .nested(|| execution.run(&parsed, reader.root(), manner))
            .map_err(|error| Located { error, line: execution.line() })
    });
    let is_secret = template.is_secret() || reader.has_read_secret();
    match printed {
        Ok(text) => {
            let is_secret = is_secret || template.holds_secret();
            Ok(Value::from(text).at(template.origin()).secret_if(is_secret))
        }
        Err(Located { error, line }) => {
            let origin = template.origin();
            let place = if origin.line().is_none() { origin.source().line(line) } else { origin };
            Err(super::withheld_if(is_secret, error, "a template").at(place))
        }
    }
}

/// Printed text as KubeKey stores it: valid JSON becomes that value, and all else stays text.
pub(crate) fn typed(printed: Value, limits: &Limits) -> Value {
    let Some(text) = printed.as_str() else { return printed };
    // Our own reader also takes what only Python calls JSON, such as `NaN`.
    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
        return printed;
    }
    match parse_json(text, printed.origin().source(), limits) {
        Ok(value) => placed(&value.into_plain(), printed.origin()).secret_if(printed.is_secret()),
        Err(_) => printed,
    }
}

fn placed(value: &Value, origin: Origin) -> Value {
    value.map_children(|child| placed(child, origin)).at(origin)
}
