//! `package`, `service` and `dnf`, which choose a module by the host's facts.

use crate::error::{Error, Result};
use crate::remote::modules::support::{map, warn};
use crate::remote::request::Request;
use crate::remote::{Call, Settings};
use crate::template::builtin_name;
use crate::value::{Map, Value};

/// Options of `service` that mean nothing to systemd.
const NOT_FOR_SYSTEMD: [&str; 5] = ["pattern", "runlevel", "sleep", "arguments", "args"];

pub(super) fn package(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let choices = [args.remove("use"), request.shell.vars.value("ansible_package_use")?];
    match manager(request, &choices, "pkg_mgr")?.as_str() {
        "" | "unknown" | "package" => Err(Error::invalid("the host's package manager isn't known")
            .with_hint("name its module in 'use'")),
        module => hand_over(request, module, &args),
    }
}

pub(super) fn dnf(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let choices = [args.remove("use"), args.remove("use_backend")];
    let module = match manager(request, &choices, "pkg_mgr")?.as_str() {
        "dnf5" => "dnf5",
        "dnf" | "dnf4" | "yum" | "yum4" => "dnf",
        other => {
            return Err(Error::invalid(format!(
                "dnf can't be used where the package manager is '{other}'"
            )));
        }
    };
    request.with_args(&args).run_builtin(module)
}

pub(super) fn service(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    let module = manager(request, &[args.remove("use")], "service_mgr")?.to_lowercase();
    let Call { folders, collections, .. } = request.call;
    // Ansible's own `service` knows the managers that have no module.
    if builtin_name(&module) == "service"
        || request.catalog.find(&module, folders, collections).is_err()
    {
        return request.with_args(&args).run_builtin("service");
    }
    let mut dropped = Vec::new();
    if builtin_name(&module).starts_with("systemd") {
        for name in NOT_FOR_SYSTEMD {
            if args.remove(name).is_some() {
                dropped.push(name);
            }
        }
    }
    let mut result = hand_over(request, &module, &args)?;
    for name in dropped {
        warn(&mut result, format!("systemd has no use for the option '{name}'"));
    }
    Ok(result)
}

fn hand_over(request: Request<'_>, module: &str, args: &Map) -> Result<Map> {
    let mut all = request.call.vars.module_defaults(module)?;
    all.extend(args.iter());
    request.for_module(module, &all).run()
}

/// The first of `choices` that names a manager, or else the host's fact `fact_name`.
fn manager(request: Request<'_>, choices: &[Option<Value>], fact_name: &str) -> Result<String> {
    for choice in choices.iter().flatten() {
        if !choice.is_null() && choice.text() != "auto" {
            return Ok(request.shell.vars.note_text(choice));
        }
    }
    if let Some(facts) = request.shell.vars.value("ansible_facts")?
        && let Some(known) = facts.get(fact_name)
    {
        return Ok(known.text().into_owned());
    }
    request.shell.remember(fact_name, || gather_one(request, fact_name))
}

/// A fact whose subset has the same name.
fn gather_one(request: Request<'_>, name: &str) -> Result<String> {
    let fact = format!("ansible_{name}");
    let args = map! {"gather_subset": format!("!all,!min,{name}"), "filter": &fact};
    let settings = Settings { background: None, ..request.call.settings.clone() };
    let call = Call { module: "setup", args: &args, settings: &settings, ..request.call };
    let result = Request { call, ..request }.run_native("setup")?;
    match result.get("ansible_facts").and_then(|facts| facts.get(&fact)) {
        Some(value) => Ok(value.text().into_owned()),
        None => Ok(String::new()),
    }
}
