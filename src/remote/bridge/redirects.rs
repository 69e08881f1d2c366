//! `module_utils` that have moved, as the `plugin_routing` of a `runtime.yml` tells.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::value::{Value, python};

/// The names that `code` may import from right below any `module_utils`. One too many only sends
/// code that isn't used.
pub(super) fn utilities_in(code: &[u8]) -> BTreeSet<String> {
    const PACKAGE: &[u8] = b"module_utils";
    let mut names = BTreeSet::new();
    for start in memmem::find_iter(code, PACKAGE) {
        let rest = code.get(start + PACKAGE.len()..).unwrap_or_default();
        if let Some(dotted) = rest.strip_prefix(b".") {
            names.extend(words(dotted).next());
        } else if let Some(listed) = rest.trim_ascii_start().strip_prefix(b"import ") {
            let end = if listed.trim_ascii_start().starts_with(b"(") { b')' } else { b'\n' };
            names.extend(words(listed.split(|byte| *byte == end).next().unwrap_or_default()));
        }
    }
    names
}

fn words(code: &[u8]) -> impl Iterator<Item = String> {
    let words = code.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter(|word| !word.is_empty()).map(|word| String::from_utf8_lossy(word).into_owned())
}

/// The path and code of a file in `package` for each redirect at or below one of `names`. Importing
/// the file gives the module that it has moved to.
pub(super) fn stand_ins(
    runtime: &Value,
    package: &str,
    names: &[&String],
) -> Vec<(String, String)> {
    let mut files = Vec::new();
    let routes = runtime.get("plugin_routing").and_then(|routing| routing.get("module_utils"));
    let Some(routes) = routes.and_then(Value::as_map) else { return files };
    for (name, route) in routes.iter() {
        let name = name.text();
        let top = name.split('.').next().unwrap_or_default();
        if names.iter().any(|wanted| *wanted == top)
            && let Some(target) = route.get("redirect").and_then(Value::as_str)
        {
            let target = python::repr(&full_name(target).into());
            let code = format!(
                "import importlib, sys\nsys.modules[__name__] = importlib.import_module({target})\n"
            );
            files.push((format!("{package}/{}.py", name.replace('.', "/")), code));
        }
    }
    files
}

/// A redirect's target is a Python name, or `namespace.collection.name`.
fn full_name(target: &str) -> String {
    match target.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["ansible", "builtin", name] => format!("ansible.module_utils.{name}"),
        ["ansible_collections", ..] | ["ansible", "module_utils", _] => target.to_owned(),
        [namespace, collection, name] => {
            format!("ansible_collections.{namespace}.{collection}.plugins.module_utils.{name}")
        }
        _ => target.to_owned(),
    }
}
