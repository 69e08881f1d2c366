//! `chattr` flags and SELinux contexts for the files that `copy` and `template` write.

use super::flag;
use crate::error::Result;
use crate::remote::request::Request;
use crate::value::{Map, Value, python};

const OPTIONS: [&str; 6] = ["attributes", "attr", "seuser", "serole", "setype", "selevel"];

/// Whether [`write_then_label`] can stand in for a native module that refused the request.
pub(crate) fn can_label(request: Request<'_>, name: &str) -> bool {
    ["copy", "template"].contains(&name)
        && OPTIONS.iter().any(|option| request.call.args.contains(option))
        && request.catalog.stands_alone("file")
}

/// Writes with the native module, and leaves the rest to Ansible's `file`.
pub(crate) fn write_then_label(request: Request<'_>, name: &str) -> Result<Map> {
    let mut args = request.call.args.clone();
    let mut labels = Map::new();
    for option in OPTIONS {
        if let Some(value) = args.remove(option) {
            labels.insert(option, value);
        }
    }
    let mut result = request.with_args(&args).run_native(name)?;
    let is_changed = is_set(&result, "changed");
    let is_kept = flag(&args, "force") == Some(false) && !is_changed;
    let is_unwritten = is_set(&result, "failed") || (request.call.settings.check && is_changed);
    if is_kept || is_unwritten {
        return Ok(result);
    }
    let is_folder = !result.contains("checksum")
        || result.get("state").and_then(Value::as_str) == Some("directory");
    labels.insert("path", result.get("dest"));
    labels.insert("recurse", is_folder);
    let labelled = request.for_module("file", &labels).run_builtin("file")?;
    if is_set(&labelled, "failed") {
        return Ok(labelled);
    }
    result.insert("changed", is_changed || is_set(&labelled, "changed"));
    Ok(result)
}

fn is_set(result: &Map, field: &str) -> bool {
    result.get(field).is_some_and(python::truthy)
}
