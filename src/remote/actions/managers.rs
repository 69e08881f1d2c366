//! `package`, `service` and `dnf`, which choose a module by the host's facts.

use crate::error::{Error, Result};
use crate::remote::modules::support::{map, warn};
use crate::remote::pool::Request;
use crate::remote::{Call, Settings, short_name};
use crate::value::{Map, Value, python};

/// Options of `service` that mean nothing to systemd.
const NOT_FOR_SYSTEMD: [&str; 5] = ["pattern", "runlevel", "sleep", "arguments", "args"];

pub(super) fn package(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let chosen = choice(args.remove("use"))
        .or(choice(request.shell.lookup.value(&["ansible_package_use"])?));
    match chosen.map_or_else(|| fact(request, "pkg_mgr"), Ok)?.as_str() {
        "" | "unknown" | "package" => Err(Error::invalid("the host's package manager isn't known")
            .with_hint("name its module in 'use'")),
        module => hand_over(request, module, &args),
    }
}

pub(super) fn dnf(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let [alias, backend] = ["use", "use_backend"].map(|name| choice(args.remove(name)));
    let module = match alias.or(backend).map_or_else(|| fact(request, "pkg_mgr"), Ok)?.as_str() {
        "dnf5" => "dnf5",
        "dnf" | "dnf4" | "yum" | "yum4" => "dnf",
        other => {
            return Err(Error::invalid(format!(
                "dnf can't be used where the package manager is '{other}'"
            )));
        }
    };
    request.for_module(request.call.module, &args).run_builtin(module)
}

pub(super) fn service(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let module =
        choice(args.remove("use")).map_or_else(|| fact(request, "service_mgr"), Ok)?.to_lowercase();
    let Call { folders, collections, .. } = request.call;
    if short_name(&module) == "service"
        || request.pool.catalog.find(&module, folders, collections).is_err()
    {
        return request.for_module(request.call.module, &args).run_builtin("service");
    }
    let is_systemd = short_name(&module).starts_with("systemd");
    let dropped: Vec<_> = NOT_FOR_SYSTEMD
        .into_iter()
        .filter(|name| is_systemd && args.remove(name).is_some())
        .collect();
    let mut result = hand_over(request, &module, &args)?;
    for name in dropped {
        warn(&mut result, format!("systemd has no use for the option '{name}'"));
    }
    Ok(result)
}

fn hand_over(request: Request<'_>, module: &str, args: &Map) -> Result<Map> {
    let mut all = request.call.vars.module_defaults(module)?;
    all.extend(args.cloned());
    request.for_module(module, &all).run()
}

fn choice(value: Option<Value>) -> Option<String> {
    value
        .filter(|value| !value.is_null())
        .map(|value| python::text(&value).into_owned())
        .filter(|name| name != "auto")
}

/// A fact of the host, gathered now if it hasn't been.
fn fact(request: Request<'_>, name: &str) -> Result<String> {
    if let Some(known) =
        request.shell.lookup.value(&["ansible_facts"])?.as_ref().and_then(|facts| facts.get(name))
    {
        return Ok(python::text(known).into_owned());
    }
    request.shell.remember(name, || {
        let name = format!("ansible_{name}");
        let args = map! {"gather_subset": "!all", "filter": &name};
        let settings = Settings { background: None, ..request.call.settings.clone() };
        let call = Call { module: "setup", args: &args, settings: &settings, ..request.call };
        let result = Request { call, ..request }.run_native("setup")?;
        let found = result.get("ansible_facts").and_then(|facts| facts.get(&name));
        Ok(found.map(|value| python::text(value).into_owned()).unwrap_or_default())
    })
}
