//! `module_utils` that have moved, as the `plugin_routing` of a `runtime.yml` tells.

use crate::value::{Value, python};

/// A file that gives, when it is imported, the module that it has moved to.
pub(super) struct StandIn {
    pub path: String,
    /// The full Python name of that module.
    pub target: String,
}

impl StandIn {
    pub fn code(&self) -> String {
        let target = python::repr(&self.target.as_str().into());
        format!(
            "import importlib, sys\nsys.modules[__name__] = importlib.import_module({target})\n"
        )
    }
}

/// One in the folder `package` for each redirect at or below one of `names`.
pub(super) fn stand_ins(runtime: &Value, package: &str, names: &[&String]) -> Vec<StandIn> {
    let mut files = Vec::new();
    let routes = runtime.get("plugin_routing").and_then(|routing| routing.get("module_utils"));
    let Some(routes) = routes.and_then(Value::as_map) else { return files };
    for (name, route) in routes.iter() {
        let name = name.text();
        let top = name.split('.').next().unwrap_or_default();
        if names.iter().any(|wanted| *wanted == top)
            && let Some(target) = route.get("redirect").and_then(Value::as_str)
        {
            let path = format!("{package}/{}.py", name.replace('.', "/"));
            files.push(StandIn { path, target: full_name(target) });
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
