//! `chattr` flags and SELinux contexts for the files that `copy` and `template` write.

use crate::error::Result;
use crate::remote::modules::support::map;
use crate::remote::pool::Request;
use crate::value::{Map, Value, python};

const OPTIONS: [&str; 6] = ["attributes", "attr", "seuser", "serole", "setype", "selevel"];

/// Whether [`write_then_label`] can stand in for a native module that refused the request.
pub(crate) fn can_label(request: Request<'_>, name: &str) -> bool {
    ["copy", "template"].contains(&name)
        && OPTIONS.iter().any(|option| request.call.args.contains(option))
        && request.pool.catalog.stands_alone("file")
}

/// Writes with the native module, and leaves the rest to Ansible's `file`.
pub(crate) fn write_then_label(request: Request<'_>, name: &str) -> Result<Map> {
    let mut args = request.call.args.clone();
    let mut labels: Map =
        OPTIONS.into_iter().filter_map(|option| Some((option, args.remove(option)?))).collect();
    let mut result = request.for_module(request.call.module, &args).run_native(name)?;
    let is = |result: &Map, field| result.get(field).is_some_and(python::truthy);
    let is_kept =
        args.get("force").and_then(python::boolean) == Some(false) && !is(&result, "changed");
    let is_unwritten =
        is(&result, "failed") || (request.call.settings.check && is(&result, "changed"));
    if is_kept || is_unwritten {
        return Ok(result);
    }
    let is_folder = !result.contains("checksum")
        || result.get("state").and_then(Value::as_str) == Some("directory");
    labels.extend(map! {"path": result.get("dest").cloned(), "recurse": is_folder}.cloned());
    let labelled = request.for_module("file", &labels).run_builtin("file")?;
    if is(&labelled, "failed") {
        return Ok(labelled);
    }
    result.insert("changed", is(&result, "changed") || is(&labelled, "changed"));
    Ok(result)
}
